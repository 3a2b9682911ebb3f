"""The CPU benchmark's tables of single calls: pictures, maps and signals."""

import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import calls
from call_sides import Side, by_name, check_results, tegula_results, time_tegula
from calls import Call
from native import Compiler
from rounds import alternate, ratio_text, summary
from sides import Tegula, Unavailable, milliseconds, print_row, verdict
from workloads import BENCH

RUNS = 7
WIDTHS = (15, 14, 10, 8, 34, 0)
BASELINES = (
    "loops",
    "fused",
    "unfused",
    "halide",
    "opencv",
    "eigen",
    "openblas",
    "numpy",
    "jax",
    "volk",
    "scipy",
    "firing",
)
# The baselines that are Tegula itself.
PINNED = {"unfused": "fuse=none", "plain": "fuse=none memory=global"}
LOOPS = {"images": "image_loops.cpp", "maps": "map_loops.cpp", "signals": "signal_loops.cpp"}


Commands = dict[str, Callable[[Call], list[str]]]


def commands_for(table: str, compiler: Compiler, python: str) -> Commands:
    def compiled(file: str, package: str = "", suffix: str = "") -> Callable[[Call], list[str]]:
        return lambda call: compiler.program(
            file, {"WORKLOAD": call.name + suffix, "SIZES": call.extents.replace("x", ",")}, package
        )

    def script(name: str, *options: str) -> Callable[[Call], list[str]]:
        # OpenMP's binding would hold all the threads of a library that has its own pool to one core.
        return by_name("env", "-u", "OMP_PROC_BIND", python, "-B", str(BENCH / "baselines" / name), *options)

    def openblas(call: Call) -> list[str]:
        return ["env", "-u", "OMP_PROC_BIND", *compiled("with_blas.cpp", "openblas")(call)]

    return {
        "loops": compiled(LOOPS.get(table, "")),
        "firing": compiled("stream_graphs.cpp"),
        "fused": compiled("map_loops.cpp", suffix="_fused"),
        "eigen": compiled("with_eigen.cpp", "eigen3"),
        "openblas": openblas,
        "volk": compiled("with_volk.cpp", "volk"),
        "halide": script("with_halide.py", str(compiler.folder / "halide")),
        "opencv": script("with_opencv.py"),
        "numpy": script("with_batches.py", "numpy", "cpu"),
        "jax": script("with_batches.py", "jax", "cpu"),
        "scipy": script("with_scipy.py"),
    }


@dataclass
class CallBench:
    tegula: Tegula
    commands: Commands
    baselines: Sequence[str]
    rounds: int
    runs: int

    def compare(self, call: Call) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            return self.compare_in(Path(folder), call)

    def compare_in(self, folder: Path, call: Call) -> dict[str, Any]:
        call.write_arguments(folder)
        ours = tegula_results(self.tegula, call, folder)

        def own_time(*words: str) -> float:
            return float(time_tegula(self.tegula, call, folder, self.runs, *words)["seconds"])

        sides: dict[str, Callable[[], float]] = {"tegula": own_time}
        found: dict[str, Any] = {name: {} for name in call.goals if name in self.baselines}
        for name in found:
            if name in PINNED:
                pinned = tegula_results(self.tegula, call, folder, "--schedule", PINNED[name])
                check_results(PINNED[name], call, ours, b"".join(pinned))
                sides[name] = partial(own_time, "--schedule", PINNED[name])
                continue
            side = Side(self.tegula.runner, name, self.commands[name])
            try:
                side.check(call, folder, ours)
                sides[name] = partial(side.measure, call, folder, self.runs)
            except Unavailable as reason:
                found[name] = {"skipped": str(reason)}
        times = alternate(sides, self.rounds)
        own = times.pop("tegula")
        found |= {name: summary(theirs, own) | {"goal": call.goals[name]} for name, theirs in times.items()}
        row = {"workload": call.name, "sizes": call.sizes, "seconds": statistics.median(own), "rounds": own}
        moved = sum((folder / name).stat().st_size for name in call.arguments)
        moved += sum(len(part) * part.itemsize for part in ours)
        return row | {"bytes": moved, "baselines": found}

    def table(self, title: str, chosen: Sequence[Call]) -> list[dict[str, Any]]:
        print_heading(title)
        rows = []
        for call in chosen:
            rows.append(self.compare(call))
            print_call(call, rows[-1])
        return rows


def print_heading(title: str) -> None:
    print(f"\n{title.capitalize()}")
    print_row(["workload", "size", "Tegula", "baseline", "ratio (range), its time", "goal"], WIDTHS)


def print_call(call: Call, row: dict[str, Any], with_goals: bool = True) -> None:
    lines = [
        [name, ratio_text(found), verdict(found["ratio"], found["goal"]) if with_goals and "ratio" in found else ""]
        for name, found in row["baselines"].items()
    ]
    if "bandwidth_fraction" in row:
        percent = 100 * row["bandwidth_fraction"]
        goal = verdict(percent, call.bandwidth_goal, "%") if with_goals else ""
        lines.append(["copy", f"{percent:.0f}% of its bandwidth", goal])
    head = [call.name, call.extents, milliseconds(row["seconds"])]
    for line in lines or [["", "", ""]]:
        print_row([*head, *line], WIDTHS)
        head = ["", "", ""]


def ratios_over(baseline: str, rows: list[dict[str, Any]]) -> list[float]:
    return [row["baselines"][baseline]["ratio"] for row in rows if "ratio" in row["baselines"].get(baseline, {})]


def print_mean(baseline: str, rows: list[dict[str, Any]], goal: float) -> None:
    if ratios := ratios_over(baseline, rows):
        mean = statistics.geometric_mean(ratios)
        print(f"Geometric mean of {len(ratios)} over {baseline}: {mean:.2f}x; {verdict(mean, goal)}")


def print_means(rows: list[dict[str, Any]]) -> None:
    for baseline, goal in calls.MEAN_GOALS.items():
        print_mean(baseline, rows, goal)
    if ratios := [ratio for baseline in ("halide", "opencv") for ratio in ratios_over(baseline, rows)]:
        print(f"Least over either: {min(ratios):.2f}x; {verdict(min(ratios), calls.IMAGE_LEAST_GOAL)}")
