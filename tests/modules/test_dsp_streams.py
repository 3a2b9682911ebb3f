"""The `dsp` module under --stream, and the radio of examples/dsp on a pipe."""

import importlib
import tempfile
import unittest
from pathlib import Path

from harness import OPTIONS, ROOT, TARGETS, ModuleCase, noise, np, tegula

wavfile = importlib.import_module("scipy.io.wavfile")


class Streams(ModuleCase):
    module = "dsp"

    def test_chunks_give_what_one_piece_does(self) -> None:
        x = noise("c8", 151)
        for call, samples in (
            ("decimate(x, dsp.lowpass(dsp.kaiser(21, 5), 0.1), 4)", x),
            ("resample(x, dsp.lowpass(dsp.hann(31), 0.1), 3, 5)", x),
            ("biquads(x, dsp.butterworth_highpass(3, 0.2))", x),
            ("biquads_channels(x, dsp.butterworth_lowpass(4, 0.2))", noise("f4", 151, 2)),
            ("fm_demodulate(dsp.mix(x, 7, 100, 1000000000000))", x),
            ("am_demodulate(x, 0.9)", x),
            ("spectrogram(real(x), dsp.hann(32, true), 10)", x),
            ("stft(x, dsp.hann(11), 13)", x),
        ):
            wholes = list(self.evaluate(call, x=samples))
            for chunk in ("1", "37"):
                with self.subTest(call, chunk=chunk):
                    for streamed, whole in zip(self.evaluate(call, "--stream", chunk, x=samples), wholes, strict=True):
                        self.assert_close(streamed, whole, 8)


class Radio(unittest.TestCase):
    def test_two_tones_come_through_a_pipe_beside_a_stronger_station(self) -> None:
        seconds = np.arange(18000) / 1.2e6
        tones = {1000: 0.5, 4000: 0.25}
        phase = sum(level * 75e3 / tone * np.sin(2 * np.pi * tone * seconds) for tone, level in tones.items())
        iq = 0.3 * np.exp(1j * (phase - 2 * np.pi * 250e3 * seconds)) + 0.6 * np.exp(2j * np.pi * 150e3 * seconds)
        recording = np.round(127.5 + 127.5 * iq.view("f8")).astype("u1").tobytes()
        for target in TARGETS:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "radio.wav"
                words = ["iq=cu8:-", "offset=-250e3", "--stream", "4099", "--rate", "48000", *OPTIONS[target]]
                tegula(["run", ROOT / "examples" / "dsp" / "fm_radio.teg", *words, "-o", path], recording)
                rate, audio = wavfile.read(path)
            self.assertEqual((rate, audio.shape), (48000, (720,)))
            # After the filters have settled, 480 samples put 100 Hz in each bin.
            levels = np.abs(np.fft.rfft(audio[-480:])) / 240
            expected = np.zeros(241)
            for tone, level in tones.items():
                expected[tone // 100] = level / np.hypot(1, 2 * np.pi * tone * 75e-6)
            np.testing.assert_allclose(levels, expected, atol=0.004)
