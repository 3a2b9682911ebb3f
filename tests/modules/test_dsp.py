"""The `dsp` module, against SciPy."""

import importlib
from fractions import Fraction
from typing import Any

from harness import EXHAUSTIVE, TARGETS, ModuleCase, noise, np, run

signal = importlib.import_module("scipy.signal")
fft = importlib.import_module("scipy.fft")

# An argument that makes the kernel's default float f64.
DOUBLE = {"double": np.zeros(1)}


def complex_of(dtype: Any) -> Any:
    return np.result_type(dtype, "c8")


class Case(ModuleCase):
    module = "dsp"


class Design(Case):
    def test_windows(self) -> None:
        for name in ("hann", "hamming", "blackman"):
            window = getattr(signal.windows, name)
            self.check_call(f"{name}(n)", window(51), "f4", n=np.int64(51))
            self.check_call(f"{name}(16, true)", window(16, sym=False), "f8", **DOUBLE)
        for n in (0, 1, 2):
            self.check_call(f"hamming({n})", signal.windows.hamming(n), "f4")
        self.check_call("kaiser(33, beta)", signal.windows.kaiser(33, 8.6), "f4", beta=np.float32(8.6))
        self.check_call("kaiser(12, 50, true)", signal.windows.kaiser(12, 50, sym=False), "f8", **DOUBLE)

    def test_fir_design(self) -> None:
        for name, count, edges in (
            ("lowpass", 64, [0.1]),
            ("lowpass", 1, [0.3]),
            ("highpass", 31, [0.2]),
            ("bandpass", 40, [0.1, 0.25]),
            ("bandstop", 101, [0.05, 0.4]),
        ):
            expected = signal.firwin(count, edges, pass_zero=name, fs=1)
            self.check_call(f"{name}(dsp.hamming({count}), {str(edges)[1:-1]})", expected, "f4")
            self.check_call(f"{name}(w, {str(edges)[1:-1]})", expected, "f8", w=signal.windows.hamming(count))

    def test_butterworth(self) -> None:
        for kind in ("lowpass", "highpass"):
            for order in (1, 4, 7):
                expected = signal.sosfreqz(signal.butter(order, 0.12, kind, output="sos", fs=1))[1]
                for sections in self.evaluate(f"butterworth_{kind}({order}, cutoff)", cutoff=np.float64(0.12)):
                    self.assert_close(signal.sosfreqz(sections)[1], expected, 200)

    def test_bad_parameters_are_refused(self) -> None:
        x = noise("f4", 9)
        for call, message in (
            ("lowpass(x, 1000)", "between 0 and 0.5"),
            ("highpass(dsp.hann(8), 0.1)", "odd number of taps"),
            ("bandpass(x, 0.3, 0.2)", "low < high"),
            ("kaiser(5, 60)", "beta must be"),
            ("butterworth_lowpass(0, 0.1)", "order must be above 0"),
            ("decimate(x, x, 0)", "factor must be above 0"),
            ("resample(x, x, 2, -1)", "factors must be above 0"),
            ("biquads(x, [[1.0, 0, 0, 0, 0, 0]])", "a0 of a section"),
            ("block_dc(x, 1)", "pole must be"),
            ("mix(x, 1, 0)", "sample rate must be above 0"),
            ("mix(x, nan, 1)", "frequency must be finite"),
            ("spectrogram(x, dsp.hann(4), 0)", "hop must be above 0"),
            ("dct(c64(x))", "for real signals"),
            ("idct(c64(x))", "for real signals"),
            ("irfft(x, 9)", "n // 2 . 1 frequencies"),
        ):
            self.check_refused(call, message, x=x)


class Filters(Case):
    def test_fir_and_decimation(self) -> None:
        for dtype, n, count in (("f4", 211, 17), ("c8", 101, 70), ("f8", 3, 8), ("f4", 1, 1)):
            x, taps = noise(dtype, n), noise("f4", count)
            expected = signal.lfilter(taps.astype("f8"), 1, x)
            self.check_call("fir(x, taps)", expected, dtype, x=x, taps=taps)
            self.check_call("decimate(x, taps, factor)", expected[::5], dtype, x=x, taps=taps, factor=np.int32(5))

    def test_integer_samples_and_complex_taps(self) -> None:
        x, taps = (1000 * noise("f4", 50)).astype("i2"), noise("c8", 7)
        self.check_call("fir(x, taps)", signal.lfilter(taps, 1, x), "c8", x=x, taps=taps)

    def test_resampling(self) -> None:
        for dtype, up, down, count in (("f4", 3, 2, 31), ("c16", 2, 7, 20), ("f4", 147, 160, 900), ("f8", 4, 1, 9)):
            x, taps = noise(dtype, 101), noise("f4", count)
            expected = signal.upfirdn(up * taps.astype("f8"), x, up, down)[: -(-101 * up // down)]
            self.check_call(f"resample(x, taps, {up}, {down})", expected, dtype, x=x, taps=taps)

    def test_biquads(self) -> None:
        sos = signal.ellip(5, 1, 40, 0.3, output="sos")
        for dtype, part in (("f4", "f4"), ("c16", "f8")):
            x, sections = noise(dtype, 211, 3), (sos * [[1], [2], [-4]]).astype(part)
            expected = signal.sosfilt(sos.astype(part).astype("f8"), x, axis=0)
            self.check_call("biquads(x, sections)", expected[:, 0], dtype, x=x[:, 0], sections=sections)
            self.check_call("biquads_channels(x, sections)", expected, dtype, x=x, sections=sections)

    def test_block_dc(self) -> None:
        x = 5 + noise("c8", 300)
        self.check_call("block_dc(x, 0.95)", signal.lfilter([1, -1], [1, -0.95], x), "c8", x=x)
        x = (100 * x.real).astype("i2")
        self.check_call("block_dc(x, 0.95)", signal.lfilter([1, -1], [1, -0.95], x), "f4", x=x)

    def test_no_samples_give_none(self) -> None:
        x = np.zeros(0, "f4")
        for call in ("decimate(x, [1.0, 2], 3)", "resample(x, [1.0, 2], 3, 2)", "block_dc(x)", "fm_demodulate(x)"):
            self.check_call(call, x, "f4", x=x)
        self.check_call("fft(x)", x, "c8", x=x)


class Radio(Case):
    def test_the_oscillators_phase_is_exact_far_from_the_start(self) -> None:
        for frequency, rate, first in (
            (1000, 48000, 0),
            (1000, 48000, 10**12),
            (-123456.789, 2.4e6, 10**12 + 7),
            (0.001, 44100.5, -(10**12)),
            (7e9, 3, 2**32 - 9),
        ):
            turns = [float(Fraction(frequency) / Fraction(rate) * (first + n) % 1) for n in range(37)]
            expected = np.exp(2j * np.pi * np.array(turns))
            arguments = {"f": np.float64(frequency), "rate": np.float64(rate), "first": np.int64(first)}
            self.check_call("oscillator(37, f, rate, first)", expected, "c8", 4, **arguments)
            self.check_call("oscillator(37, f, rate, first, 2.0)", 2 * expected, "c16", 8, **arguments)

    def test_mix(self) -> None:
        for dtype in ("f4", "c8", "c16"):
            x = noise(dtype, 101)
            self.check_call(
                "mix(x, -3, 16)", x * np.exp(-2j * np.pi * (3 * np.arange(101) % 16) / 16), complex_of(dtype), x=x
            )

    def test_fm_demodulation(self) -> None:
        swing = np.append(0, 3 * np.sin(np.arange(100) / 7))
        z = (1 + np.arange(101)) * np.exp(1j * (2 + swing.cumsum()))
        self.check_call("fm_demodulate(z)", swing, "f4", z=z.astype("c8"))
        self.check_call("fm_demodulate(z)", np.zeros(3), "f4", z=np.array([0, -1 - 1j, 0], "c8"))

    def test_am_demodulation(self) -> None:
        n = np.arange(1500)
        voice = 0.5 * np.sin(n / 2)
        for heard in self.evaluate("am_demodulate(z, 0.99)", z=((1 + voice) * np.exp(0.9j * n)).astype("c8")):
            np.testing.assert_allclose(heard[1000:], voice[1000:], atol=0.015)


class Transforms(Case):
    def test_fft_of_every_kind_of_length(self) -> None:
        for dtype, n in (("c8", 1), ("c8", 2), ("c16", 32), ("c8", 256), ("c16", 210), ("c8", 11), ("c16", 202)):
            z = noise(dtype, n)
            self.check_call("fft(z)", fft.fft(z.astype("c16")), dtype, 8, z=z)
            self.check_call("ifft(z)", fft.ifft(z.astype("c16")), dtype, 8, z=z)

    def test_a_long_signal(self) -> None:
        z = noise("c8", 1 << 17 if EXHAUSTIVE else 4096)
        self.check_call("fft(z)", fft.fft(z.astype("c16")), "c8", 8, z=z)

    def test_real_transforms(self) -> None:
        for dtype, n in (("f4", 1), ("f8", 2), ("f4", 128), ("f8", 45), ("f8", 26)):
            x = noise(dtype, 3, n)
            spectra = fft.rfft(x)
            self.check_call("rfft_rows(x)", spectra, complex_of(dtype), 8, x=x)
            self.check_call(f"irfft_rows(z, {n})", x, dtype, 8, z=spectra)
        x = np.arange(12, dtype="i2")
        self.check_call("fft(x)", fft.fft(x), "c8", x=x)
        self.check_call("irfft(dsp.rfft(x))", x, "f4", x=x)

    def test_dct(self) -> None:
        for dtype, n in (("f4", 8), ("f8", 1), ("f8", 15), ("f4", 44)):
            x = noise(dtype, 5, n)
            self.check_call("dct_rows(x)", fft.dct(x, norm="ortho"), dtype, 8, x=x)
            self.check_call("idct(x)", fft.idct(x[0], norm="ortho"), dtype, 8, x=x[0])

    def test_a_transform_for_each_cell(self) -> None:
        program = """import dsp
            kernel test(z: c64[E, N]) -> (spectra: c64[E, N], cosines: f32[E, N]) {
                spectra[e: E] = dsp.fft(z[e])
                cosines[e: E] = dsp.dct(real(z[e]))
            }"""
        for n in (8, 256):
            z = noise("c8", 11, n)
            for target in TARGETS:
                spectra, cosines = run(program, ["spectra", "cosines"], target, {"z": z})
                self.assert_close(spectra, fft.fft(z), 8)
                self.assert_close(cosines, fft.dct(z.real, norm="ortho"), 8)

    def test_spectrogram(self) -> None:
        for dtype, n, hop in (("f4", 256, 100), ("f8", 30, 45), ("c8", 16, 16)):
            x, window = noise(dtype, 701), signal.get_window("hann", n)
            part = x.real.dtype
            options = {"window": window, "noverlap": n - 1, "detrend": False, "scaling": "spectrum", "mode": "complex"}
            spectra = window.sum() * signal.spectrogram(x, return_onesided=x.dtype.kind == "f", **options)[2].T[::hop]
            self.check_call(f"stft(x, dsp.hann({n}, true), {hop})", spectra, complex_of(dtype), x=x)
            self.check_call(f"spectrogram(x, w, {hop})", np.abs(spectra) ** 2, part, x=x, w=window.astype(part))
        self.check_call("spectrogram(x, dsp.hann(16), 4)", np.zeros((0, 9)), "f4", x=noise("f4", 15))
