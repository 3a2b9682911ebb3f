"""Runs the real command under mpirun, in the current folder."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

BUILD = Path(os.environ.get("TEGULA_BUILD", Path(__file__).resolve().parents[2] / "build")).resolve()
TEGULA = str(BUILD / "bin" / "tegula")
INTERPRETED = ("--target", "interp")

slow = pytest.mark.skipif(os.environ.get("TEGULA_TEST_SLOW") != "1", reason="slow; set TEGULA_TEST_SLOW=1")
needs_mpi = pytest.mark.skipif(
    not shutil.which("mpirun") or not (BUILD / "bin" / "tegula-mpi.so").exists(),
    reason="no MPI; install openmpi-bin and libopenmpi-dev, and build again",
)

KERNELS = """
kernel heat(u: f32[H, W], steps: i32) -> (u, total: f32) {
    border wrap
    for t: steps { u[y: H, x: W] = 0.25 * (u[y-1, x] + u[y+1, x] + u[y, x-1] + u[y, x+1]) }
    total = sum[y: H, x: W](u[y, x])
}
kernel plate(u: f32[H, W], steps: i32) -> (u) {
    for t: steps { u[y: 1..H-1, x: 1..W-1] = 0.25 * (u[y-1, x] + u[y+1, x] + u[y, x-1] + u[y, x+1]) }
}
kernel twice(a: i16[H, W]) -> (b: i16[H, W], c: c64[H, W]) {
    b = i16(2 * a)
    c[y: H, x: W] = complex(f32(a[y, x]), f32(y))
}
kernel look(a: i32[N], table: f32[4]) -> (b: f32[N]) { b[i: N] = table[a[i]] }
kernel running(a: f32[N]) -> (b: f32[N]) {
    for i: 1..N { b[i] = b[i-1] + a[i] }
}
"""


def heat(u: NDArray[Any], steps: int) -> NDArray[Any]:
    for _ in range(steps):
        u = 0.25 * (np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1))
    return u


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).random(shape, np.float32)


def start(ranks: int, *words: str, before: Sequence[str] = ()) -> subprocess.Popen[bytes]:
    """`before` goes between mpirun and the command. With no ranks there is no mpirun."""
    launcher = ["mpirun", "-n", str(ranks)] if ranks else []
    pipe = subprocess.PIPE
    return subprocess.Popen([*launcher, *before, *words], stdin=pipe, stdout=pipe, stderr=pipe)


def finish(process: subprocess.Popen[bytes], given: bytes = b"") -> tuple[int, bytes, str]:
    try:
        out, err = process.communicate(given, timeout=120)
    except subprocess.TimeoutExpired:
        process.terminate()  # Unlike SIGKILL, this lets mpirun end its ranks.
        process.wait()
        raise
    return process.returncode, out, err.decode()


def output(ranks: int, *words: str, before: Sequence[str] = (), given: bytes = b"") -> str:
    """Of a command that must succeed, with nothing on standard error."""
    status, out, err = finish(start(ranks, TEGULA, *words, before=before), given)
    assert (status, err) == (0, "")
    return out.decode()


def refusal(ranks: int, *words: str, status: int = 1, before: Sequence[str] = ()) -> str:
    """The one message of a command that must fail, and leave the folder as it was."""
    files = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    got, out, err = finish(start(ranks, TEGULA, *words, before=before))
    assert (got, out) == (status, b""), err
    assert err.count("error: ") == 1, err
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == files
    return err


def on_rank(rank: int, setting: str) -> list[str]:
    """For `before`: runs a shell command first, on one rank."""
    return ["sh", "-c", f'[ "$OMPI_COMM_WORLD_RANK" != {rank} ] || {setting}; exec "$0" "$@"']


def shimmed(*settings: str) -> list[str]:
    """For `before`: see bench/harness/slow_network.cpp."""
    return ["env", f"LD_PRELOAD={BUILD}/slow_network.so", *settings]
