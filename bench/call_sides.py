"""The sides of a comparison of single calls. All read the same files, and the code that is timed is the code checked."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calls import TYPES, Call
from sides import BenchError, Runner, Tegula

# The checked elements are those near either end and a sample of the rest, since Python is slow.
ENDS, STRIDE = 30_000, 211
TOLERANCE = 1e-4  # As a share of the largest value; integers must be equal.

# OpenCV's bilateral filter has a round window, and its median repeats the edge: the tolerance, and the rim left out.
DIFFERENCES = {("opencv", "bilateral"): (0.15, 0), ("opencv", "despeckle"): (0, 1)}


@dataclass
class Side:
    """`command` gives the start of a command line that goes on with RUNS FOLDER [RESULT]; see baselines/protocol.py."""

    runner: Runner
    name: str
    command: Callable[[Call], list[str]]

    def measure(self, call: Call, folder: Path, runs: int, *result: str) -> float:
        return float(self.runner.output([*self.command(call), str(runs), str(folder), *result]).split()[-1])

    def check(self, call: Call, folder: Path, ours: "list[array[Any]]") -> None:
        self.measure(call, folder, 1, str(folder / "theirs"))
        check_results(self.name, call, ours, (folder / "theirs").read_bytes())


def check_results(side: str, call: Call, ours: "list[array[Any]]", written: bytes) -> None:
    """Raises unless the results that another side has written are `ours`."""
    theirs = array(ours[0].typecode, written)
    exact = theirs.typecode not in "fd"
    tolerance, rim = DIFFERENCES.get((side, call.name), (0 if exact else TOLERANCE, 0))
    # Tegula ends a stream graph with its last whole steady state, which is within a few hundred items of the end.
    spare = len(theirs) - sum(len(part) for part in ours)
    same = spare == 0 or (call.is_streamit and spare > 0 and not any(theirs[len(ours[0]) + 1000 :]))
    start = 0
    for part in ours:
        places = checked_places(call, len(part), rim)
        allowed = tolerance * max(abs(part[at]) for at in places)
        same = same and all(abs(part[at] - theirs[start + at]) <= allowed for at in places)
        start += len(part)
    if not same:
        raise BenchError(f"{side} and Tegula compute different results for {call.name}")


def checked_places(call: Call, count: int, rim: int) -> list[int]:
    places = [*range(min(ENDS, count)), *range(0, count, STRIDE), *range(max(count - ENDS, 0), count)]
    if rim == 0:
        return places
    height, width = call.sizes.values()
    return [at for at in places if rim <= at // width < height - rim and rim <= at % width < width - rim]


def tegula_results(tegula: Tegula, call: Call, folder: Path, *words: str) -> "list[array[Any]]":
    files = {name: folder / f"{name}.result" for name in call.results}
    outputs = [f"--output={name}={call.result_type}:{file}" for name, file in files.items()]
    tegula.report("run", *call.tegula_arguments(folder), *outputs, *words)
    return [array(TYPES[call.result_type][1], file.read_bytes()) for file in files.values()]


def time_tegula(tegula: Tegula, call: Call, folder: Path, runs: int, *words: str) -> dict[str, Any]:
    return tegula.report("bench", *call.tegula_arguments(folder), "--runs", str(runs), *words)


def by_name(*start: str) -> Callable[[Call], list[str]]:
    """The command of a baseline that takes the workload as an argument."""
    return lambda call: [*start, call.name]
