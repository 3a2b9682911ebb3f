"""The part of the GPU check that is not timed, and so runs several processes at once."""

import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from calls import GPU_CALLS
from sides import Runner, Unavailable
from workloads import EXAMPLES

VARIANTS = ("memory=global", "memory=readonly", "memory=shared", "memory=registers", "tiling=hex")
SCHEDULES = (
    "",
    "tiling=ghost depth=3 tile=8x32 memory=shared",
    "tiling=ghost depth=3 memory=registers",
    "tiling=hex depth=4",
    "fuse=none tiling=none memory=global",
    "memory=readonly",
    "tiling=ghost depth=2 block=64x2",
)
SANITIZED_SCHEDULES = SCHEDULES[:4]
SANITIZER_TOOLS = ("memcheck", "racecheck")


@dataclass(frozen=True)
class Trial:
    program: Path
    words: str  # Its sizes and scalars; arrays are seeded.
    schedules: tuple[str, ...]


def example_trials(schedules: tuple[str, ...]) -> list[Trial]:
    """Each example, and each other program that is timed, with the small arguments of its "# try:" line."""
    trials = []
    for program in sorted([*EXAMPLES.glob("*.teg"), *{call.program for call in GPU_CALLS}]):
        words = program.read_text().partition("# try:")[2].partition("\n")[0].strip()
        trials.append(Trial(program, words, schedules))
    return trials


def large_trials() -> list[Trial]:
    """Grids with many interior blocks and several deep passes, which small arguments never reach."""
    calls = {
        "heat2d": "H=4099 W=5003 steps=67",
        "hotspot": "H=3001 W=4096 steps=67 cap=0.5 gx=0.2 gy=0.15 gz=0.01",
        "heat3d": "D=200 H=259 W=300 steps=21",
        "wave3d": "D=160 H=200 W=259 steps=9",
    }
    return [Trial(EXAMPLES / f"{name}.teg", words, ("", *VARIANTS)) for name, words in calls.items()]


def find_sanitizer() -> str | None:
    toolkits = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    folders = [os.environ.get("PATH", ""), *(f"{toolkit}/bin" for toolkit in toolkits if toolkit)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


@dataclass
class Failures:
    names: list[str] = field(default_factory=list)

    def add(self, what: str, details: object) -> None:
        self.names.append(what)
        print(f"FAILED: {what}\n{details}", file=sys.stderr, flush=True)


@dataclass
class Tester:
    runner: Runner
    probe: list[str]
    failures: Failures

    def command(self, trial: Trial) -> list[str]:
        return [*self.probe, "compare", str(trial.program), trial.words, *trial.schedules]

    def compare(self, trial: Trial) -> list[dict[str, str]]:
        """Gives a row for each schedule. One that does not finish has failed."""
        name = trial.program.stem
        statuses: list[str] = []
        try:
            done = self.runner.attempt(self.command(trial))
            statuses = done.stdout.split()
            if done.returncode != 0 or statuses != ["passed"] * len(trial.schedules):
                self.failures.add(f"{name} with {trial.words}", done.stderr or f"status {done.returncode}")
        except Unavailable as reason:
            self.failures.add(f"{name} with {trial.words}", reason)
        statuses += ["unfinished"] * len(trial.schedules)
        return [
            {"example": name, "arguments": trial.words, "schedule": schedule, "status": status}
            for schedule, status in zip(trial.schedules, statuses, strict=False)
        ]

    def sanitize(self, sanitizer: str, tool: str, trial: Trial) -> str:
        # Tegula handles the calls that the driver refuses. In a pack, the probe is the child of a script.
        options = ["--error-exitcode", "1", "--report-api-errors", "no", "--target-processes", "all"]
        try:
            done = self.runner.attempt([sanitizer, "--tool", tool, *options, *self.command(trial)])
        except Unavailable as reason:
            return str(reason)
        if done.returncode != 0:
            self.failures.add(f"{tool} of {trial.program.stem}", done.stdout[-4000:] + done.stderr[-4000:])
        return "passed" if done.returncode == 0 else "failed"
