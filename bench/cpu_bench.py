"""Times Tegula beside its baselines on the CPU, alternating the sides, and prints the ratios."""

import argparse
import math
import os
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import call_bench
import calls
import rank_bench
import workloads
from native import Compiler, processor
from rounds import alternate, ratio_text, summary
from sides import (
    Baseline,
    Runner,
    Tegula,
    Unavailable,
    check_same,
    milliseconds,
    named_by_arguments,
    positive,
    print_row,
    run_script,
    verdict,
    write_json,
)
from workloads import BENCH, WORKLOADS, Case

STENCIL_BASELINES = ("loops", "devito", "numba")
BASELINES = tuple(dict.fromkeys((*STENCIL_BASELINES, *call_bench.BASELINES)))
TABLES = ("large", "sweep", *calls.TABLES, "ranks")
NAMES = tuple(dict.fromkeys((*WORKLOADS, *(call.name for table in calls.TABLES.values() for call in table))))


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cores


def compiled_loops(compiler: Compiler, case: Case) -> list[str]:
    extents = ",".join(str(extent) for extent in (1, 1, *case.shape)[-3:])
    return compiler.program("loops.cpp", {"WORKLOAD": case.workload.name, "EXTENTS": extents})


def runs_for(case: Case) -> int:
    """Short calls are repeated more, since one interruption weighs more on them."""
    return max(3, min(101, 2_000_000_000 // max(case.updates, 1))) | 1


@dataclass
class Bench:
    tegula: Tegula
    rounds: int
    runs: int | None
    # For each baseline and workload that has been checked: why it cannot run, or nothing.
    obstacles: dict[tuple[str, str], str] = field(default_factory=dict)

    def obstacle(self, baseline: Baseline, case: Case) -> str:
        key = (baseline.name, case.workload.name)
        if key not in self.obstacles:
            try:
                check_same(self.tegula, baseline, case.workload)
                self.obstacles[key] = ""
            except Unavailable as reason:
                self.obstacles[key] = str(reason)
        return self.obstacles[key]

    def compare(self, case: Case, baselines: list[Baseline]) -> dict[str, Any]:
        runs = self.runs or runs_for(case)
        reports: list[dict[str, Any]] = []

        def time_tegula() -> float:
            reports.append(self.tegula.measure(case, runs))
            return float(reports[-1]["seconds"])

        sides: dict[str, Callable[[], float]] = {"tegula": time_tegula}
        sides |= {side.name: partial(side.measure, case, runs) for side in baselines if not self.obstacle(side, case)}
        rounds = alternate(sides, self.rounds)

        def outcome(baseline: Baseline) -> dict[str, Any]:
            if baseline.name not in rounds:
                return {"skipped": self.obstacle(baseline, case)}
            return summary(rounds[baseline.name], rounds["tegula"])

        return case.as_json() | {
            "seconds": statistics.median(rounds["tegula"]),
            "rounds": rounds["tegula"],
            "predicted_seconds": reports[0]["predicted_seconds"],
            "schedule": reports[0]["schedule"],
            "baselines": {baseline.name: outcome(baseline) for baseline in baselines},
        }

    def table(self, title: str, cases: list[Case], baselines: list[Baseline]) -> list[dict[str, Any]]:
        widths = [8, 11, 5, 10, 10, *[30] * len(baselines), 32 if len(baselines) > 1 else 12, 0]
        print(f"\n{title}")
        names = [f"over {baseline.name} (range), its time" for baseline in baselines]
        print_row(["workload", "size", "steps", "Tegula", "predicted", *names, "goal", "schedule"], widths)
        rows = []
        for case in cases:
            row = self.compare(case, baselines)
            times = [milliseconds(row["seconds"]), milliseconds(row["predicted_seconds"])]
            ratios = [ratio_text(found) for found in row["baselines"].values()]
            goal = goals_text(case, row["baselines"])
            print_row(
                [case.workload.name, case.extents, str(case.steps), *times, *ratios, goal, row["schedule"]], widths
            )
            rows.append(row)
        return rows


def goals_text(case: Case, summaries: dict[str, Any]) -> str:
    goals = (("loops", "", case.goal), ("devito", "Devito ", case.devito_goal))
    return ", ".join(
        label + verdict(summaries[name]["ratio"], goal)
        for name, label, goal in goals
        if goal is not None and "ratio" in summaries.get(name, {})
    )


def shape(text: str) -> tuple[int, ...]:
    extents = tuple(int(extent) for extent in text.split("x"))
    if min(extents) < 2:
        raise ValueError
    return extents


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="the folder that holds bin/tegula")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--baselines", nargs="*", choices=BASELINES, default=BASELINES)
    parser.add_argument("--sizes", nargs="+", type=shape, help="of the sweep and the ranks: sides, or such as 90x700")
    parser.add_argument("--steps", type=positive, help="in place of each case's own number")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--runs", type=positive, help="timed calls of each side in a round")
    parser.add_argument("--threads", type=positive, default=usable_cores())
    parser.add_argument("--schedule", help="pins for Tegula")
    parser.add_argument("--calibrate", action="store_true", help="plan with rates measured now, not the defaults")
    parser.add_argument("--python", default=sys.executable, help="the Python that has the baselines' libraries")
    parser.add_argument("--json", type=Path, help="where the figures go; BUILD/bench.json by default")
    return parser.parse_args()


def chosen_cases(options: argparse.Namespace, table: str) -> list[Case]:
    if table == "large":
        cases = [case for case in workloads.CPU_CASES if case.workload.name in options.workloads]
        return (
            [replace(case, steps=options.steps, goal=None, devito_goal=None) for case in cases]
            if options.steps
            else cases
        )
    if table == "ranks":
        cases = [case for case in rank_bench.CASES if case.workload.name in options.workloads]
        if options.sizes:
            steps = {case.workload: case.steps for case in cases}
            sized = (case for case in chosen_cases(options, "sweep") if case.workload in steps)
            cases = [replace(case, steps=steps[case.workload]) for case in sized]
        return [replace(case, steps=options.steps or case.steps) for case in cases]
    cases = []
    for workload in (WORKLOADS[name] for name in options.workloads if name in WORKLOADS):
        for size in options.sizes or [(side,) for side in workloads.SWEEP_SIDES]:
            extents = workloads.like_square(workload, size[0]) if len(size) == 1 else size
            if len(extents) == len(workload.sizes):
                cases.append(Case(workload, extents, options.steps or workloads.SWEEP_STEPS, workloads.SWEEP_GOAL))
    return cases


def main() -> None:
    options = parse_options()
    threads = str(options.threads)
    os.environ.update(OMP_NUM_THREADS=threads, NUMBA_NUM_THREADS=threads)
    if options.threads == len(os.sched_getaffinity(0)):
        # Two OpenMP threads that start on one core spin against each other, which would flatter Tegula.
        os.environ.setdefault("OMP_PROC_BIND", "true")
    runner = Runner()
    pins = ["--schedule", options.schedule] if options.schedule else []
    tegula = Tegula(runner, options.build / "bin" / "tegula", ["--target", "cpu", "--threads", threads, *pins])
    if options.calibrate:
        tegula = tegula.calibrate(options.build)[0]
    compiler = Compiler(runner, options.build / "loops")
    commands: dict[str, Callable[[Case], list[str]]] = {"loops": partial(compiled_loops, compiler)}
    for name in ("devito", "numba"):
        commands[name] = named_by_arguments(options.python, str(BENCH / "baselines" / f"with_{name}.py"))
    baselines = [Baseline(runner, name, commands[name]) for name in options.baselines if name in commands]
    bench = Bench(tegula, options.rounds, options.runs)

    report: dict[str, Any] = {"processor": processor(), "threads": options.threads, "calibrated": options.calibrate}
    print(f"{processor()}, {threads} threads. A ratio is the baseline's time over Tegula's: the median of the rounds.")
    if "large" in options.tables and (cases := chosen_cases(options, "large")):
        report["large"] = bench.table("Large grids", cases, baselines)
    if "sweep" in options.tables and (cases := chosen_cases(options, "sweep")):
        loops = [baseline for baseline in baselines if baseline.name == "loops"]
        report["sweep"] = bench.table("Sweep of sizes", cases, loops)
    runs = options.runs or call_bench.RUNS
    for table, listed in calls.TABLES.items():
        if table in options.tables and (chosen := [call for call in listed if call.name in options.workloads]):
            peers = call_bench.commands_for(table, compiler, options.python)
            single = call_bench.CallBench(tegula, peers, options.baselines, options.rounds, runs)
            report[table] = single.table(table, chosen)
            call_bench.print_means(report[table])
    if "ranks" in options.tables and (cases := chosen_cases(options, "ranks")):
        with_devito = "devito" in options.baselines
        split = rank_bench.RankBench(
            tegula, options.build, options.python, with_devito, options.rounds, options.runs or 3
        )
        report["ranks"] = split.table(cases, rank_bench.DELAY_CASE if "heat2d" in options.workloads else None)
    write_json(options.json or options.build / "bench.json", report)


if __name__ == "__main__":
    run_script(main)
