"""Small stand-ins for the reader's own files, for the reference pages whose examples name some."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom


def convert(folder: Path, array: np.ndarray, *paths: str) -> None:
    axes = ", ".join("ABC"[: array.ndim])
    (folder / "same.teg").write_text(f"kernel same(a: u8[{axes}]) -> (a) {{}}")
    np.save(folder / "same.npy", array)
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        command = ["tegula", "run", "same.teg", "a=same.npy", "--target", "interp", "-o", path]
        subprocess.run(command, cwd=folder, check=True)


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(1).integers(0, 256, shape, dtype=np.uint8)


def write_series(folder: Path, volume: np.ndarray) -> None:
    folder.mkdir(parents=True)
    series = pydicom.uid.generate_uid()
    for z, pixels in enumerate(volume):
        image = pydicom.Dataset()
        image.SOPClassUID = pydicom.uid.CTImageStorage
        image.SeriesInstanceUID = series
        image.ImagePositionPatient = [0, 0, z]
        image.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        image.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 16)
        image.save_as(folder / f"{z}.dcm", enforce_file_format=True)


def for_files(folder: Path) -> None:
    convert(folder, noise(70, 90), "plate.png", "in/a.png", "in/b.png")
    noise(512, 512).astype("<f4").tofile(folder / "dump.bin")
    np.savetxt(folder / "temp_512", noise(512 * 512), fmt="%d")
    write_series(folder / "study/ct", noise(4, 10, 12))
    write_series(folder / "patients/17/ct", noise(4, 10, 12))
    convert(folder, noise(4, 10, 12) % 2, "masks/17_ct.nii.gz")
    (folder / "smooth.teg").write_text("import image\nkernel smooth(volume: f32[D, H, W]) = image.box3d(volume)")
    (folder / "shrink.teg").write_text("""
        kernel shrink(volume: f32[D, H, W]) -> (small: f32[D // 2, H // 2, W // 2]) {
            small[z: D // 2, y: H // 2, x: W // 2] = volume[2 * z, 2 * y, 2 * x]
        }""")
    (folder / "measure.teg").write_text("""
        kernel measure(volume: f32[D, H, W], mask: u8[D, H, W]) = sum[z: D, y: H, x: W](volume[z, y, x] * mask[z, y, x])
        """)


def for_streams(folder: Path) -> None:
    convert(folder, noise(700, 90), "huge.tif")
    noise(200_000).tofile(folder / "capture.cu8")


def for_streamit(folder: Path) -> None:
    np.save(folder / "samples.npy", noise(4096).astype(np.complex64))
    (folder / "Main.str").write_text("void->void pipeline Main { add Count(); add Print(); }")
    (folder / "Sources.str").write_text("void->int filter Count { int n; work push 1 { push(n++); } }")
    (folder / "Filters.str").write_text("int->void filter Print { work pop 1 { println(pop()); } }")


SAMPLES: dict[str, Callable[[Path], None]] = {
    "files.md": for_files,
    "streams.md": for_streams,
    "streamit.md": for_streamit,
}
