"""The sides of a comparison. Each runs in a process of its own, so that no thread pool idles beside another."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workloads import Case, Workload, small_case

UNAVAILABLE = 3  # The status of a baseline that cannot run here; see baselines/protocol.py.


class BenchError(Exception):
    """A side failed, or computed something else."""


class Unavailable(BenchError):
    """A side cannot run here, which is no failure."""


def end_group(leader: int) -> None:
    """A command's children go with it, or they would slow whatever is timed next."""
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


@dataclass
class Runner:
    """Runs commands, giving up on them at `deadline`, a value of time.monotonic()."""

    deadline: float | None = None
    running: set[int] = field(default_factory=set)

    def attempt(self, command: Sequence[str]) -> subprocess.CompletedProcess[str]:
        limit = None if self.deadline is None else self.deadline - time.monotonic()
        if limit is not None and limit <= 0:
            raise Unavailable("out of time")
        try:
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdout=pipe, stderr=pipe, errors="replace", start_new_session=True)
        except OSError as error:
            raise BenchError(f"cannot run {command[0]}: {error.strerror}") from None
        with process:
            self.running.add(process.pid)
            try:
                out, err = process.communicate(timeout=limit)
            except subprocess.TimeoutExpired:
                raise Unavailable("out of time") from None
            finally:
                self.running.discard(process.pid)
                if process.returncode is None:
                    end_group(process.pid)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def stop(self) -> None:
        """Ends what other threads are running, and lets them start no more."""
        self.deadline = 0
        for leader in list(self.running):
            end_group(leader)

    def output(self, command: Sequence[str]) -> str:
        done = self.attempt(command)
        if done.returncode == UNAVAILABLE:
            raise Unavailable(done.stderr.strip().splitlines()[-1])
        if done.returncode != 0:
            raise BenchError(f"{shlex.join(command)} ended with status {done.returncode}:\n{done.stderr.strip()}")
        return done.stdout


@dataclass
class Tegula:
    runner: Runner
    binary: Path
    options: list[str]
    calibrations: str = "none"  # Their folder. The user's own are never read or written.
    launcher: Sequence[str] = ()

    def command(self, *words: str) -> list[str]:
        start = ["env", f"TEGULA_CALIBRATIONS={self.calibrations}", *self.launcher, str(self.binary)]
        return [*start, *words, *self.options, "--json"]

    def report(self, *words: str) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self.runner.output(self.command(*words)))
        return report

    def calibrate(self, folder: Path, *words: str) -> tuple["Tegula", dict[str, Any]]:
        """Gives a side that plans with rates measured now, and those rates. They are kept in `folder`/calibrations."""
        side = replace(self, calibrations=str(folder.resolve() / "calibrations"))
        shutil.rmtree(side.calibrations, ignore_errors=True)
        pairs = zip(self.options[::2], self.options[1::2], strict=True)
        device = [word for pair in pairs if pair[0] in ("--target", "--gpu", "--threads") for word in pair]
        report = replace(side, options=device).report("calibrate", *words)
        for constant in report["constants"]:
            if constant["measured"] is None:
                print(f"The machine is too busy to measure {constant['name']}.", flush=True)
        return side, report

    def measure(self, case: Case, runs: int, *words: str) -> dict[str, Any]:
        return self.report("bench", *case.tegula_arguments(), "--runs", str(runs), *words)

    def compute(self, case: Case, folder: Path) -> None:
        inputs = [f"{name}={folder}/{number}.f32" for number, name in enumerate(case.workload.arrays)]
        files = {name: folder / f"{name}.f32" for name in (case.workload.arrays[0], *case.workload.records)}
        self.report("run", *case.tegula_arguments(), *inputs, *(f"--output={name}={to}" for name, to in files.items()))
        (folder / "result.f32").write_bytes(b"".join(file.read_bytes() for file in files.values()))


@dataclass
class Baseline:
    """`command` gives the start of a command line that goes on with STEPS RUNS [FOLDER]; see baselines/protocol.py."""

    runner: Runner
    name: str
    command: Callable[[Case], list[str]]

    def measure(self, case: Case, runs: int) -> float:
        return float(self.runner.output([*self.command(case), str(case.steps), str(runs)]).split()[-1])

    def compute(self, case: Case, folder: Path) -> None:
        self.runner.output([*self.command(case), str(case.steps), "1", str(folder)])


def named_by_arguments(*start: str) -> Callable[[Case], list[str]]:
    """The command of a baseline that takes the workload and the shape as arguments."""
    return lambda case: [*start, case.workload.name, case.extents]


def check_same(tegula: Tegula, baseline: Baseline, workload: Workload) -> None:
    """Raises unless both sides give the same result on a small grid."""
    case = small_case(workload)
    results = []
    for side in (baseline, tegula):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for number in range(2):
                noise = random.Random(number)
                values = array("f", (noise.random() for _ in range(case.updates // case.steps)))
                (folder / f"{number}.f32").write_bytes(values.tobytes())
            side.compute(case, folder)
            results.append(array("f", (folder / "result.f32").read_bytes()))
    theirs, ours = results
    allowed = 1e-4 * max(abs(value) for value in ours)
    if len(theirs) != len(ours) or not all(abs(a - b) <= allowed for a, b in zip(theirs, ours, strict=True)):
        raise BenchError(f"{baseline.name} and Tegula compute different results for {workload.name}")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def run_script(main: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.{1 if seconds >= 0.01 else 3}f} ms"


def verdict(value: float, goal: float | None, unit: str = "x") -> str:
    return "" if goal is None else f"{goal:g}{unit} {'met' if value >= goal else 'MISSED'}"


def print_row(cells: Sequence[str], widths: Sequence[int]) -> None:
    print("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip(), flush=True)


def write_json(path: Path, report: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(report, indent=2) + "\n")
    print(f"\nWrote {path}")
