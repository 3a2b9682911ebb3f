"""The workloads as whole-array expressions, for torch.compile, JAX and CuPy.

usage: with_arrays.py torch|jax|cupy|numpy gpu|cpu WORKLOAD SHAPE STEPS RUNS [FOLDER]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from protocol import AMBIENT, CAP, GX, GY, GZ, WAVE_WEIGHTS, Simulation, give_up, need, serve

# The field, and for a wave also the field of the step before.
State = tuple[Any, ...]
Step = Callable[[State, Any], State]


def repeated(step: Step, steps: int) -> Step:
    def run(state: State, given: Any) -> State:
        for _ in range(steps):
            state = step(state, given)
        return state

    return run


@dataclass
class Library:
    upload: Callable[[Any], Any]
    download: Callable[[Any], Any]
    pad: Callable[[Any, int, str], Any]
    wait: Callable[[Any], None]
    loop: Callable[[Step, int], Step] = repeated


def torch_library(gpu: bool) -> Library:
    torch = need("torch")
    if gpu and not torch.cuda.is_available():
        give_up("installed without GPU support")

    def pad(u: Any, width: int, mode: str) -> Any:
        return torch.nn.functional.pad(u[None], (width,) * (2 * u.ndim), "replicate" if mode == "edge" else mode)[0]

    return Library(
        upload=lambda array: torch.from_numpy(array).to("cuda" if gpu else "cpu"),
        download=lambda array: array.cpu().numpy(),
        pad=pad,
        wait=lambda _: torch.cuda.synchronize() if gpu else None,
        loop=lambda step, steps: repeated(torch.compile(step, dynamic=False), steps),
    )


def jax_library(gpu: bool) -> Library:
    jax = need("jax")
    if gpu and jax.default_backend() != "gpu":
        give_up("installed without GPU support")

    def loop(step: Step, steps: int) -> Step:
        # Two steps a turn let the buffers alternate; with one, each step ends in a copy.
        compiled: Step = jax.jit(
            lambda state, given: jax.lax.fori_loop(0, steps, lambda _, now: step(now, given), state, unroll=2)
        )
        return compiled

    return Library(jax.device_put, jax.device_get, need("jax.numpy").pad, jax.block_until_ready, loop)


def cupy_library(gpu: bool) -> Library:
    cupy = need("cupy")
    if not gpu:
        give_up("needs a GPU")
    return Library(cupy.asarray, cupy.asnumpy, cupy.pad, lambda _: cupy.cuda.Device().synchronize())


def numpy_library(_: bool) -> Library:
    numpy = need("numpy")
    return Library(numpy.asarray, numpy.asarray, numpy.pad, lambda _: None)


LIBRARIES: dict[str, Callable[[bool], Library]] = {
    "torch": torch_library,
    "jax": jax_library,
    "cupy": cupy_library,
    "numpy": numpy_library,
}


def shifted(u: Any, rim: int, axis: int = 0, distance: int = 0) -> Any:
    """The part of `u` inside its rim, moved along an axis."""
    moves = [distance if other == axis else 0 for other in range(u.ndim)]
    return u[tuple(slice(rim + move, extent - rim + move) for move, extent in zip(moves, u.shape, strict=True))]


def pair(u: Any, rim: int, axis: int, distance: int = 1) -> Any:
    return shifted(u, rim, axis, -distance) + shifted(u, rim, axis, distance)


def step_of(workload: str, library: Library) -> Step:
    def heat(state: State, _: Any) -> State:
        (u,) = state
        curvature = sum(pair(u, 1, axis) for axis in range(u.ndim)) - 2 * u.ndim * shifted(u, 1)
        return (u + library.pad((0.2 if u.ndim == 2 else 0.1) * curvature, 1, "constant"),)

    def hotspot(state: State, power: Any) -> State:
        (u,) = state
        padded = library.pad(u, 1, "edge")
        flow = GY * (pair(padded, 1, 0) - 2 * u) + GX * (pair(padded, 1, 1) - 2 * u)
        return (u + CAP * (power + flow + GZ * (AMBIENT - u)),)

    def wave(state: State, c2: Any) -> State:
        u, earlier = state
        padded = library.pad(u, 4, "constant")
        curvature = 3 * WAVE_WEIGHTS[0] * u
        for r in range(1, 5):
            curvature = curvature + WAVE_WEIGHTS[r] * sum(pair(padded, 4, axis, r) for axis in range(3))
        return 2 * u - earlier + 0.1 * c2 * curvature, u

    return {"heat2d": heat, "heat3d": heat, "hotspot": hotspot, "wave3d": wave}[workload]


def prepare(library: Library, workload: str, field: Any, given: Any, steps: int) -> Simulation:
    start = tuple(library.upload(field) for _ in range(2 if workload == "wave3d" else 1))
    on_device = library.upload(given)
    advance = library.loop(step_of(workload, library), steps)
    end = start

    def run() -> None:
        nonlocal end
        end = advance(start, on_device)
        library.wait(end)

    return Simulation(lambda: None, run, lambda: library.download(end[0]))


if __name__ == "__main__":
    serve(sys.argv[3:], partial(prepare, LIBRARIES[sys.argv[1]](sys.argv[2] == "gpu")))
