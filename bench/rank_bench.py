"""The table of runs under MPI: two ranks beside one process and beside Devito, their memory, and a slow network."""

import math
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rounds import alternate, ratio_text, summary
from sides import (
    Baseline,
    Tegula,
    Unavailable,
    check_same,
    milliseconds,
    named_by_arguments,
    print_row,
    verdict,
)
from workloads import BENCH, CPU_CASES, HEAT2D, HEAT3D, Case

RANKS = 2
CASES = tuple(case for case in CPU_CASES if case.workload in (HEAT2D, HEAT3D))
DEVITO_MODES = ("basic", "diag", "diag2", "overlap", "overlap2", "full")
PROCESS_GOAL = 0.85
SPARE_MIB = 100

DELAY_CASE = Case(HEAT2D, (1024, 1024), 256)
DELAY_MICROSECONDS = 1000
DELAY_GOAL = 3

# Runs a command, and then prints the peak KiB of the largest process under it.
WATCHER = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)"""


def launcher() -> list[str]:
    as_root = ["OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"] if os.geteuid() == 0 else []
    return ["env", *as_root, "mpirun", "-n", str(RANKS)]


def with_threads(tegula: Tegula, threads: int) -> Tegula:
    options = list(tegula.options)
    options[options.index("--threads") + 1] = str(threads)
    return replace(tegula, options=options)


def write_zeros(path: Path, shape: tuple[int, ...]) -> None:
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    with path.open("wb") as file:
        file.write(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode())
        file.truncate(file.tell() + 4 * math.prod(shape))


@dataclass
class RankBench:
    tegula: Tegula
    build: Path
    python: str
    with_devito: bool
    rounds: int
    runs: int

    @property
    def ranks(self) -> Tegula:
        return replace(with_threads(self.tegula, 1), launcher=launcher())

    def best_devito(self, case: Case) -> tuple[str, Baseline]:
        """Its fastest mode of exchange, from one trial of each."""
        script = (self.python, str(BENCH / "baselines" / "with_devito.py"))
        if self.tegula.runner.attempt([self.python, "-c", "import devito, mpi4py"]).returncode != 0:
            raise Unavailable("not installed")
        sides = {
            mode: Baseline(
                self.tegula.runner,
                "devito",
                named_by_arguments("env", f"DEVITO_MPI={mode}", "OMP_NUM_THREADS=1", *launcher(), *script),
            )
            for mode in DEVITO_MODES
        }
        mode = min(sides, key=lambda mode: sides[mode].measure(case, 1))
        check_same(self.ranks, sides[mode], case.workload)
        return mode, sides[mode]

    def memory(self, case: Case, schedule: str) -> dict[str, float]:
        """Of a run from one npy file to another, in MiB."""
        with tempfile.TemporaryDirectory(dir=self.build) as folder:
            write_zeros(Path(folder, "in.npy"), case.shape)
            words = ["run", *case.tegula_arguments(), f"u={folder}/in.npy", "-o", f"{folder}/out.npy"]
            pinned = replace(self.ranks, options=[*self.ranks.options[:4], "--schedule", schedule])
            pinned.report(*words)  # The compiler is not to count.
            peak = self.tegula.runner.output([sys.executable, "-c", WATCHER, *pinned.command(*words)]).split()[-1]
        pinned = replace(pinned, launcher=())
        held = pinned.report("explain", *case.tegula_arguments(), "--ranks", str(RANKS))["rank_bytes"] / 2**20
        share = 2 * 4 * math.prod(case.shape) / RANKS / 2**20
        return {"peak": int(peak) / 1024, "share": share, "halos": max(0, held - share)}

    def compare(self, case: Case) -> dict[str, Any]:
        reports: list[dict[str, Any]] = []

        def time_ranks() -> float:
            reports.append(self.ranks.measure(case, self.runs))
            return float(reports[-1]["seconds"])

        sides: dict[str, Callable[[], float]] = {
            "ranks": time_ranks,
            "process": lambda: float(with_threads(self.tegula, RANKS).measure(case, self.runs)["seconds"]),
        }
        devito: dict[str, Any] = {"skipped": "left out"}
        try:
            if self.with_devito:
                mode, baseline = self.best_devito(case)
                sides["devito"] = partial(baseline.measure, case, self.runs)
                devito = {"mode": mode}
        except Unavailable as reason:
            devito = {"skipped": str(reason)}
        rounds = alternate(sides, self.rounds)
        return case.as_json() | {
            "goal": PROCESS_GOAL,
            "seconds": statistics.median(rounds["ranks"]),
            "rounds": rounds["ranks"],
            "predicted_seconds": reports[0]["predicted_seconds"],
            "schedule": reports[0]["schedule"],
            "process": summary(rounds["process"], rounds["ranks"]),
            "devito": devito | (summary(rounds["devito"], rounds["ranks"]) if "devito" in rounds else {}),
            "memory_mib": self.memory(case, reports[0]["schedule"]),
        }

    def delayed(self, case: Case) -> dict[str, Any]:
        """The model's choice beside halo=1, when every message is held up and nothing was calibrated."""
        self.tegula.runner.output(["cmake", "--build", str(self.build), "--target", "slow_network"])
        shim = ["env", f"LD_PRELOAD={self.build.resolve()}/slow_network.so", f"DELAY_MICROSECONDS={DELAY_MICROSECONDS}"]
        chosen = replace(self.ranks, launcher=[*launcher(), *shim], options=self.ranks.options[:4])
        shallow = replace(chosen, options=[*chosen.options, "--schedule", "halo=1"])
        schedules: list[str] = []

        def time_chosen() -> float:
            report = chosen.measure(case, self.runs)
            schedules.append(report["schedule"])
            return float(report["seconds"])

        sides = {"chosen": time_chosen, "shallow": lambda: float(shallow.measure(case, self.runs)["seconds"])}
        rounds = alternate(sides, self.rounds)
        return case.as_json() | {
            "goal": DELAY_GOAL,
            "seconds": statistics.median(rounds["chosen"]),
            "schedule": schedules[0],
            "shallow": summary(rounds["shallow"], rounds["chosen"]),
        }

    def table(self, cases: list[Case], delay_case: Case | None) -> dict[str, Any]:
        print(f"\n{RANKS} ranks of one thread")
        if shutil.which("mpirun") is None or not (self.build / "bin" / "tegula-mpi.so").exists():
            print("Skipped: MPI is not installed, or this build was made without it.")
            return {"skipped": "no MPI"}
        if len(os.sched_getaffinity(0)) < RANKS:
            print(f"Skipped: it needs {RANKS} cores.")
            return {"skipped": "too few cores"}
        widths = [8, 11, 5, 10, 10, 30, 40, 28, 40, 0]
        heads = ["workload", "size", "steps", "ranks", "predicted", f"over {RANKS} threads (range)"]
        print_row([*heads, "over Devito (range), mode", "peak (share + halos), MiB", "goal", "schedule"], widths)
        rows = []
        for case in cases:
            rows.append(row := self.compare(case))
            devito, memory = row["devito"], row["memory_mib"]
            fits = memory["peak"] <= memory["share"] + memory["halos"] + SPARE_MIB
            goals = [verdict(row["process"]["ratio"], PROCESS_GOAL), f"memory {'met' if fits else 'MISSED'}"]
            goals += ["Devito " + verdict(devito["ratio"], 1)] if "ratio" in devito else []
            cells = [case.workload.name, case.extents, str(case.steps)]
            cells += [milliseconds(row["seconds"]), milliseconds(row["predicted_seconds"]), ratio_text(row["process"])]
            cells += [ratio_text(devito) + (f", {devito['mode']}" if "mode" in devito else "")]
            cells += [f"{memory['peak']:.0f} ({memory['share']:.0f} + {memory['halos']:.0f})"]
            print_row([*cells, ", ".join(goals), row["schedule"]], widths)
        if delay_case is None:
            return {"rows": rows}
        delayed = self.delayed(delay_case)
        print(
            f"With {DELAY_MICROSECONDS / 1000:g} ms added to each message, {delay_case.steps} steps of heat2d "
            f"{delay_case.extents} take {milliseconds(delayed['seconds'])} under {delayed['schedule']}. "
            f"Over halo=1: {ratio_text(delayed['shallow'])}; {verdict(delayed['shallow']['ratio'], DELAY_GOAL)}."
        )
        return {"rows": rows, "delayed": delayed}
