"""The few kernels that the tests share, since each takes a while to compile."""

import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import tegula

ROOT = Path(__file__).parents[2]

PROGRAM = tegula.compile("""
# Heat diffusion.
# The rim keeps its values.
kernel heat(u: f32[H, W], steps: i32 = 3, alpha: f32 = 0.2) -> (u) {
    for t: steps {
        u[y: 1..H-1, x: 1..W-1] += alpha * (u[y-1, x] + u[y+1, x] + u[y, x-1] + u[y, x+1] - 4 * u[y, x])
    }
}

kernel mix(a: f32[H, W], b: f32[H, W], k: f32 = 2) -> (turned: f32[H, W], total: f32) {
    turned[y: H, x: W] = a[y, x] + k * b[H - 1 - y, W - 1 - x]
    total = sum[y: H, x: W](a[y, x])
}

kernel pick(table: f32[K], at: u8[N]) -> (picked: f32[N]) {
    picked[i: N] = table[at[i]]
}

kernel smooth(x: f32[N], taps: f32[K] = [1, 2, 1], edge: border = constant(0)) -> (y: f32[N], peak: f32) {
    border edge
    y[i: N] = sum[k: K](taps[k] * x[i + k - K // 2])
    peak = max[i: N](x[i])
}

fn same(a: T[A, B, C]) = a
""")
heat, mix, pick, smooth, same = (PROGRAM[name] for name in PROGRAM)


def interpreted(kernel: tegula.Kernel) -> tegula.Kernel:
    return kernel.options(target="interp")


def noise(*shape: int) -> Any:
    return np.random.default_rng(shape).random(shape, dtype=np.float32)


def heat_in_numpy(start: Any, steps: int = 3, alpha: float = 0.2) -> Any:
    u = np.array(start, dtype=np.float64)
    for _ in range(steps):
        u[1:-1, 1:-1] += alpha * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
    return u


def assert_close(actual: Any, expected: Any) -> None:
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-6)


def run_script(text: str) -> "subprocess.CompletedProcess[str]":
    """In a process of its own, which can import this module. One that hangs is an error."""
    return subprocess.run(
        [sys.executable, "-B", "-c", textwrap.dedent(text)],
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
