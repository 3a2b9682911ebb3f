"""What every Python baseline shares: its command line, its inputs and its timing.

usage: BASELINE [OPTION ...] WORKLOAD SHAPE STEPS RUNS [FOLDER]    a stencil
       BASELINE [OPTION ...] WORKLOAD RUNS FOLDER [RESULT]         a single call

It prints the median seconds of RUNS runs after a warm-up. With a folder, a stencil reads 0.f32 and 1.f32 from there and
writes result.f32: the field, and then any traces. A call reads the arrays that FOLDER/arguments.json lists, and writes
its result's bytes to RESULT. A library that is not installed ends it with status 3.
"""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

UNAVAILABLE = 3
WAVE_WEIGHTS = (-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560)
CAP, GX, GY, GZ, AMBIENT = 0.5, 0.2, 0.15, 0.01, 80.0


def give_up(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(UNAVAILABLE)


def need(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        give_up("not installed")


@dataclass
class Simulation:
    """Only `run` is timed, and it must wait for its work. `result` gives a NumPy array."""

    reset: Callable[[], None]
    run: Callable[[], None]
    result: Callable[[], Any]
    reports: bool = True  # Of several ranks, one does.


def median_time(simulation: Simulation, runs: int) -> float:
    seconds = []
    for _ in range(1 + runs):
        simulation.reset()
        began = time.perf_counter()
        simulation.run()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[1:])


def serve(arguments: list[str], prepare: Callable[[str, Any, Any, int], Simulation]) -> None:
    """`prepare` takes the workload's name, its field, its read-only array and the number of steps."""
    numpy = need("numpy")
    workload, extents, steps, runs, *folder = arguments
    shape = tuple(int(extent) for extent in extents.split("x"))
    if folder:
        arrays = [numpy.fromfile(Path(folder[0], f"{i}.f32"), numpy.float32).reshape(shape) for i in range(2)]
    else:
        arrays = [numpy.random.default_rng(i).random(shape, numpy.float32) for i in range(2)]
    simulation = prepare(workload, arrays[0], arrays[1], int(steps))
    seconds = median_time(simulation, int(runs))
    result = simulation.result() if folder else None
    if not simulation.reports:
        return
    print(seconds)
    if folder:
        numpy.ascontiguousarray(result, numpy.float32).tofile(Path(folder[0], "result.f32"))


def serve_call(arguments: list[str], prepare: Callable[[str, dict[str, Any]], list[Simulation]]) -> None:
    """`prepare` takes the workload's name and its arguments, and gives the ways to compute it. The fastest counts."""
    numpy = need("numpy")
    workload, runs, folder, *result = arguments
    layouts = json.loads(Path(folder, "arguments.json").read_text())
    arrays = {name: numpy.fromfile(Path(folder, name), kind).reshape(shape) for name, (kind, shape) in layouts.items()}
    ways = prepare(workload, arrays)
    seconds = [median_time(way, int(runs)) for way in ways]
    print(min(seconds))
    if result:
        numpy.ascontiguousarray(ways[seconds.index(min(seconds))].result()).tofile(result[0])


def returning(compute: Callable[[], Any], download: Callable[[Any], Any] = lambda value: value) -> Simulation:
    """A call whose result is the value of `compute`. The last result is freed before the clock starts."""
    held: list[Any] = []
    return Simulation(held.clear, lambda: held.append(compute()), lambda: download(held[-1]))
