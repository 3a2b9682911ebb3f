"""The machine's processor, and C++ baselines compiled for it."""

import hashlib
import os
import platform
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sides import Runner, Unavailable
from workloads import BENCH

FLAGS = ("-std=c++20", "-O3", "-march=native", "-ffast-math", "-fopenmp", "-DNDEBUG")


def processor() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return names[0].partition(":")[2].strip() if names else platform.machine()


@dataclass
class Compiler:
    runner: Runner
    folder: Path  # Keeps the programs.

    def program(self, file: str, definitions: dict[str, str], package: str = "") -> list[str]:
        """The command that runs a file of baselines/. `package` is a library, as pkg-config names it."""
        source = BENCH / "baselines" / file
        compiler = shlex.split(os.environ.get("CXX", "g++"))
        macros = [f"-D{name}={value}" for name, value in definitions.items()]
        command = [*compiler, *FLAGS, *macros, str(source), *self.flags_of(package)]
        texts = [path.read_text() for path in (source, *sorted(source.parent.glob("*.h")))]
        key = hashlib.sha256(repr((command, processor(), texts)).encode()).hexdigest()[:12]
        binary = self.folder / f"{definitions['WORKLOAD']}-{key}"
        if not binary.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.runner.output([*command, "-o", f"{binary}.new"])
            Path(f"{binary}.new").replace(binary)
        return [str(binary)]

    def flags_of(self, package: str) -> Sequence[str]:
        if not package:
            return ()
        found = self.runner.attempt(["env", "pkg-config", "--cflags", "--libs", package])
        if found.returncode != 0:
            raise Unavailable("not installed")
        return shlex.split(found.stdout)
