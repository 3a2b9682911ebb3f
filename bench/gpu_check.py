"""Tests and times Tegula on an NVIDIA GPU. The status is 1 if there is no GPU, or if any check fails."""

import argparse
import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import call_bench
import calls
import gpu_tests
import sweeps
import workloads
from call_sides import by_name
from gpu_tests import SANITIZED_SCHEDULES, SANITIZER_TOOLS, SCHEDULES, VARIANTS, Failures, Tester
from sides import (
    Baseline,
    BenchError,
    Runner,
    Tegula,
    Unavailable,
    check_same,
    milliseconds,
    named_by_arguments,
    print_row,
    run_script,
    verdict,
    write_json,
)
from workloads import BENCH, Case

LIBRARIES = ("torch", "jax", "cupy")
RUNS = 3
CANDIDATES = 12
MOST_PROCESSES = 8
# The shares of the time by which the sanitizer, and then the work that only saves time later, must have ended.
SANITIZER_ENDS, PREPARING_ENDS = 0.35, 0.45

# A step of wave3d reads three f32 arrays and writes one.
WAVE_BYTES_PER_UPDATE = 16
WAVE_GOAL_PERCENT = 80

Result = TypeVar("Result")


@dataclass
class Check:
    options: argparse.Namespace
    runner: Runner
    tegula: Tegula
    probe: list[str]
    report: dict[str, Any]
    failures: Failures = field(default_factory=Failures)
    # The baselines and workloads whose results are known to agree with Tegula's.
    agreed: set[tuple[str, str]] = field(default_factory=set)

    def attempt(self, what: str, work: Callable[[], Result]) -> Result | None:
        """Work that fails is a failure of the check. Work for which no time is left is only left out."""
        try:
            return work()
        except Unavailable as reason:
            self.report.setdefault("left_out", []).append(f"{what}: {reason}")
        except BenchError as error:
            self.failures.add(what, error)
        return None

    def together(self, jobs: list[Callable[[], Result]], ends: float = 1) -> list[Result]:
        """Runs jobs that are not timed, until the share `ends` of the check's time has passed."""
        deadline = self.runner.deadline or 0
        self.runner.deadline = deadline - (1 - ends) * self.options.seconds
        with ThreadPoolExecutor(min(MOST_PROCESSES, len(os.sched_getaffinity(0)))) as pool:
            try:
                results = list(pool.map(lambda job: job(), jobs))
            except BaseException:
                self.runner.stop()
                raise
        self.runner.deadline = deadline
        return results

    def test(self) -> None:
        tester = Tester(self.runner, self.probe, self.failures)
        quick = self.options.quick
        trials = gpu_tests.example_trials(SCHEDULES[:1] if quick else SCHEDULES)
        trials += [] if quick else gpu_tests.large_trials()
        rows = [row for part in self.together([partial(tester.compare, trial) for trial in trials]) for row in part]
        self.report["examples"] = rows
        print(f"Examples against the CPU: {tally([row['status'] for row in rows])}", flush=True)

        sanitizer = gpu_tests.find_sanitizer()
        if sanitizer is None or not self.report["gpu_measurement"]:
            statuses = dict.fromkeys(SANITIZER_TOOLS, "needs a GPU" if sanitizer else "not installed")
        else:
            trials = gpu_tests.example_trials(SCHEDULES[:1] if quick else SANITIZED_SCHEDULES)
            jobs = [(tool, trial) for trial in trials for tool in SANITIZER_TOOLS]
            found = self.together([partial(tester.sanitize, sanitizer, *job) for job in jobs], SANITIZER_ENDS)
            statuses = {tool: tally(found[i :: len(SANITIZER_TOOLS)]) for i, tool in enumerate(SANITIZER_TOOLS)}
        self.report["sanitizer"] = statuses
        print("compute-sanitizer: " + "; ".join(f"{tool}: {status}" for tool, status in statuses.items()), flush=True)

    def calibrate(self) -> Tegula:
        words = ["--seconds", "1" if self.options.quick else "4"]
        done = self.attempt("calibrate", lambda: self.tegula.calibrate(self.options.build, *words))
        if done is None:
            return self.tegula
        self.report["calibration"] = done[1]
        print("Calibration, measured and default:")
        for constant in done[1]["constants"]:
            print_row(
                [f"  {constant['name']}", f"{constant['measured'] or 0:.3g}", f"{constant['default']:.3g}"], (24, 9, 0)
            )
        return done[0]

    def agree(self, baseline: Baseline, case: Case) -> None:
        if (baseline.name, case.workload.name) not in self.agreed:
            check_same(self.tegula, baseline, case.workload)
            self.agreed.add((baseline.name, case.workload.name))

    def prepare(self, calibrated: Tegula, baselines: list[Baseline], cases: list[Case], swept: list[Case]) -> None:
        """Compiling takes longer than the timed runs, so it is done first, on all cores. A fault shows again later."""

        def quietly(work: Callable[[], object]) -> None:
            with suppress(BenchError):
                work()

        jobs: list[Callable[[], object]] = [partial(self.sweep, calibrated, case, 1) for case in swept]
        jobs += [partial(self.agree, baseline, case) for baseline in baselines for case in cases]
        jobs += [partial(self.variant, case, pin) for case in swept for pin in ("", *VARIANTS)]
        compiling = [baseline for baseline in baselines if baseline.name == "torch"]
        jobs += [partial(side.measure, replace(case, steps=2), 1) for side in compiling for case in cases]
        self.together([partial(quietly, job) for job in jobs], PREPARING_ENDS)

    def variant(self, case: Case, pin: str) -> dict[str, Any]:
        report = self.tegula.measure(case, RUNS, *(["--schedule", pin] if pin else []))
        return case.as_json() | {key: report[key] for key in ("seconds", "predicted_seconds", "schedule")}

    def time_variants(self, cases: list[Case]) -> None:
        widths = (8, 11, 16, 10, 10, 0)
        print()
        print_row(["workload", "size", "pin", "measured", "predicted", "schedule"], widths)
        self.report["variants"] = []
        for case in cases:
            for pin in ("", *VARIANTS):
                if row := self.attempt(f"timing {case.workload.name} {pin}".strip(), partial(self.variant, case, pin)):
                    self.report["variants"].append(row | {"pin": pin})
                    times = [milliseconds(row["seconds"]), milliseconds(row["predicted_seconds"])]
                    print_row([case.workload.name, case.extents, pin, *times, row["schedule"]], widths)

    def sweep(self, calibrated: Tegula, case: Case, runs: int | None) -> sweeps.Sweep:
        count = 3 if self.options.quick else CANDIDATES
        return sweeps.run_sweep(calibrated, case.workload.name, case.extents, case.tegula_arguments(), count, runs)

    def judge_model(self, calibrated: Tegula, cases: list[Case]) -> None:
        print()
        sweeps.print_heading()
        found = []
        runs = RUNS if self.options.quick else None
        for case in cases:
            if sweep := self.attempt(f"the sweep of {case.workload.name}", partial(self.sweep, calibrated, case, runs)):
                found.append(sweep)
                sweeps.print_sweep(sweep)
        if found:
            self.report["model"] = {"figures": sweeps.figures(found), "sweeps": found}
            sweeps.print_figures(found)

    def time_tegula(self, cases: list[Case]) -> None:
        size = 4 * math.prod(cases[0].shape)
        copy = self.attempt("the copy", lambda: float(self.runner.output([*self.probe, "copy", str(size)])))
        if copy:
            self.report["copy_bytes_per_second"] = 2 * size / copy
            print(f"Device copy: {2 * size / copy / 1e9:.0f} GB/s, read and written", flush=True)
        self.report["benchmarks"] = []
        for case in cases:
            row = self.attempt(f"timing {case.workload.name}", partial(self.variant, case, "")) or case.as_json()
            if copy and "seconds" in row and case.workload is workloads.WAVE3D:
                row["bandwidth_fraction"] = WAVE_BYTES_PER_UPDATE * case.updates / row["seconds"] / (2 * size / copy)
            self.report["benchmarks"].append(row | {"baselines": {}})

    def time_baseline(self, baseline: Baseline, cases: list[Case]) -> None:
        print(f"Timing {baseline.name}", flush=True)
        for case, row in zip(cases, self.report["benchmarks"], strict=True):
            if "seconds" not in row:
                continue
            try:
                self.agree(baseline, case)
                # CuPy fuses nothing, and one of its runs takes seconds.
                seconds = baseline.measure(case, 1 if baseline.name == "cupy" else RUNS)
                row["baselines"][baseline.name] = {"seconds": seconds, "ratio": seconds / row["seconds"]}
            except Unavailable as reason:
                row["baselines"][baseline.name] = {"skipped": str(reason)}
            except BenchError as error:
                # Another project's library may be broken here, which says nothing of Tegula.
                if baseline.name == "plain":
                    self.failures.add(f"the plain kernel of {case.workload.name}", error)
                row["baselines"][baseline.name] = {"skipped": "failed", "error": str(error)}

    def time_calls(self) -> None:
        real = self.report["gpu_measurement"]
        script = [self.options.python, str(BENCH / "baselines" / "with_batches.py"), "torch", "gpu" if real else "cpu"]
        bench = call_bench.CallBench(self.tegula, {"torch": by_name(*script)}, [*self.options.libraries, "plain"], 1, 7)
        with_goals = real and not self.options.quick
        for table, listed in (("calls", calls.GPU_CALLS), ("streamit", calls.GPU_GRAPHS)):
            call_bench.print_heading(table)
            self.report[table] = []
            for call in listed:
                if self.options.quick:
                    most = 200 if "W" in call.sizes else 3840
                    call = replace(call, sizes={name: min(size, most) for name, size in call.sizes.items()})
                if row := self.attempt(f"timing {call.name} {call.extents}", partial(bench.compare, call)):
                    if copy := self.report.get("copy_bytes_per_second"):
                        row["bandwidth_fraction"] = row["bytes"] / row["seconds"] / copy
                    self.report[table].append(row)
                    call_bench.print_call(call, row, with_goals)
        if with_goals:
            call_bench.print_means(self.report["streamit"])

    def run(self) -> None:
        """What matters most comes first, in case the time runs out."""
        cases, swept = list(workloads.GPU_CASES), list(workloads.GPU_SWEEP_CASES)
        if self.options.quick:
            cases = swept = [Case(case.workload, workloads.like_square(case.workload, 96), 6) for case in cases]
        real = self.report["gpu_measurement"]
        script = [self.options.python, str(BENCH / "baselines" / "with_arrays.py")]
        plain = Baseline(self.runner, "plain", named_by_arguments(*self.probe, "plain"))
        libraries = [
            Baseline(self.runner, name, named_by_arguments(*script, name, "gpu" if real else "cpu"))
            for name in self.options.libraries
        ]
        self.test()
        calibrated = self.calibrate()
        self.prepare(calibrated, [plain, *libraries], cases, swept)
        self.time_tegula(cases)
        self.time_baseline(plain, cases)
        self.time_calls()
        self.judge_model(calibrated, swept)
        self.time_variants(swept)
        for library in libraries:
            self.time_baseline(library, cases)
        print_table(self.report["benchmarks"], [plain, *libraries], real and not self.options.quick)
        for what in self.report.get("left_out", []):
            print(f"Left out {what}")


def tally(statuses: list[str]) -> str:
    return ", ".join(f"{count} {status}" for status, count in Counter(statuses).items())


def goal_text(row: dict[str, Any]) -> str:
    if "bandwidth_fraction" in row:
        percent = 100 * row["bandwidth_fraction"]
        return f"{verdict(percent, WAVE_GOAL_PERCENT, '%')}: {percent:.0f}% of bandwidth"
    plain = row["baselines"]["plain"]
    return verdict(plain["ratio"], row["goal"]) if "ratio" in plain else ""


def print_table(rows: list[dict[str, Any]], baselines: list[Baseline], with_goals: bool) -> None:
    widths = [8, 11, 10, 10, *[19] * len(baselines), 0]
    names = [f"over {baseline.name}" for baseline in baselines]
    print()
    print_row(["workload", "size", "Tegula", "predicted", *names, "goal on an H100" if with_goals else ""], widths)
    for row in rows:
        if "seconds" not in row:
            continue
        ratios = [
            side.get("skipped") or f"{side['ratio']:.2f}x, {milliseconds(side['seconds'])}"
            for side in row["baselines"].values()
        ]
        size = "x".join(str(extent) for extent in row["shape"])
        times = [milliseconds(row["seconds"]), milliseconds(row["predicted_seconds"])]
        print_row([row["workload"], size, *times, *ratios, goal_text(row) if with_goals else ""], widths)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="the folder that holds bin/tegula")
    parser.add_argument("--target", choices=("cuda", "opencl"), default="cuda", help="opencl rehearses without a GPU")
    parser.add_argument("--gpu", type=int, default=0, help="the device, as `tegula devices` numbers them")
    parser.add_argument("--quick", action="store_true", help="small grids and few schedules")
    parser.add_argument("--libraries", nargs="*", choices=(*LIBRARIES, "numpy"), default=LIBRARIES)
    parser.add_argument("--seconds", type=float, default=450, help="what is not done by then is left out")
    parser.add_argument("--python", default=sys.executable, help="the Python that has the libraries")
    parser.add_argument("--json", type=Path, help="where the figures go; BUILD/gpu-check.json by default")
    return parser.parse_args()


def choose_device(options: argparse.Namespace) -> str:
    """Gives the number for Tegula. A card is chosen through the environment, so that the libraries use it too."""
    if options.target != "cuda" or options.gpu == 0:
        return str(options.gpu)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = "".join(visible.split(",")[options.gpu :][:1]) if visible else str(options.gpu)
    return "0"


def set_environment() -> None:
    # JAX would take three quarters of the card's memory, while other processes need it.
    os.environ.update(TEGULA_CALIBRATIONS="none", XLA_PYTHON_CLIENT_PREALLOCATE="false")
    # A machine with no toolkit may still have the NVRTC that came with a Python library.
    wheels = [str(found.parent) for folder in sys.path for found in Path(folder).glob("nvidia/*/lib/libnvrtc.so.*")]
    if wheels:
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *wheels]))


def main() -> None:
    options = parse_options()
    cuda = options.target == "cuda"
    number = choose_device(options)
    set_environment()
    runner = Runner(time.monotonic() + options.seconds)
    probe = [str(options.build / "bin" / "gpu_probe"), options.target, number]
    found = runner.attempt([*probe, "name"])
    if found.returncode != 0:
        missing = "NVIDIA GPU" if cuda else "OpenCL device"
        raise BenchError(f"no usable {missing}, so nothing was checked: {found.stderr.strip().removeprefix('error: ')}")
    name = found.stdout.strip()
    report: dict[str, Any] = {
        "device": name,
        "target": options.target,
        "gpu_measurement": cuda and "not a GPU" not in name,
    }
    print(name)
    if not report["gpu_measurement"]:
        print("This is a rehearsal. Its times are NOT GPU measurements.")

    flags = ["--target", options.target, "--gpu", number, *([] if cuda else ["--device", "h100"])]
    check = Check(options, runner, Tegula(runner, options.build / "bin" / "tegula", flags), probe, report)
    try:
        check.run()
    finally:
        write_json(options.json or options.build / "gpu-check.json", report | {"failures": check.failures.names})
    if check.failures.names:
        raise BenchError("these checks failed: " + "; ".join(check.failures.names))


if __name__ == "__main__":
    run_script(main)
