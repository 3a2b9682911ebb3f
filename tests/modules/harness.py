"""Runs Tegula programs on NumPy arrays, on each target under test."""

import importlib
import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

# The linters run without this package.
np = importlib.import_module("numpy")

Array = Any

ROOT = Path(__file__).resolve().parents[2]
TEGULA = os.environ.get("TEGULA", str(ROOT / "build" / "bin" / "tegula"))
ENVIRONMENT = {**os.environ, "TEGULA_CALIBRATIONS": "none"}
EXHAUSTIVE = os.environ.get("TEGULA_TEST_ALL") == "1"

# OpenCL runs the plan for a large GPU on whatever device is at hand.
OPTIONS = {
    "interp": ["--target", "interp"],
    "cpu": ["--target", "cpu"],
    "opencl": ["--target", "opencl", "--device", "h100"],
}


def chosen_targets() -> tuple[str, ...]:
    if "TEGULA_TEST_TARGETS" in os.environ:
        return tuple(os.environ["TEGULA_TEST_TARGETS"].split())
    if not EXHAUSTIVE:
        return ("interp",)
    found = subprocess.run([TEGULA, "devices", "--json"], capture_output=True, env=ENVIRONMENT, check=True)
    return tuple(OPTIONS) if json.loads(found.stdout)["opencl"]["devices"] else ("interp", "cpu")


TARGETS = chosen_targets()


def noise(dtype: Any, *shape: int, seed: int = 1) -> Array:
    """Normal numbers of a float or complex type."""
    parts = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def type_of(value: Array, sized: bool = False) -> str:
    """Its type in Tegula. If `sized`, each extent is a size, such as N7, rather than a constant."""
    element = "bool" if value.dtype == bool else f"{value.dtype.kind}{8 * value.dtype.itemsize}"
    axes = ", ".join(f"N{extent}" if sized else str(extent) for extent in value.shape)
    return f"{element}[{axes}]" if value.ndim else element


def parameters(arguments: dict[str, Array], sized: bool = False) -> str:
    return ", ".join(f"{name}: {type_of(value, sized)}" for name, value in arguments.items())


class Refused(Exception):
    """Tegula ended with an error, whose message this holds."""


def tegula(words: Iterable[str | Path], piped: bytes = b"") -> bytes:
    """What the command prints."""
    command = [TEGULA, *map(str, words)]
    done = subprocess.run(command, input=piped, capture_output=True, env=ENVIRONMENT, timeout=300, check=False)
    if done.returncode == 1:
        raise Refused(done.stderr.decode())
    assert done.returncode == 0, f"status {done.returncode}: {done.stderr.decode()}"
    return done.stdout


def run(
    program: str | Path, results: Iterable[str], target: str, arguments: dict[str, Array], *options: str
) -> list[Array]:
    """Some results of a program, which is given as its text or its file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(program, str):
            (folder / "test.teg").write_text(program)
            program = folder / "test.teg"
        words = ["run", str(program), *OPTIONS[target], *options]
        for parameter, value in arguments.items():
            np.save(folder / f"{parameter}.npy", value)
            words.append(f"{parameter}={folder}/{parameter}.npy")
        paths = {result: folder / f"{result}.result.npy" for result in results}
        for result, path in paths.items():
            words += ["-o", f"{result}={path}"]
        tegula(words)
        return [np.load(path) for path in paths.values()]


def example(name: str, results: str, **arguments: Array) -> Iterator[list[Array]]:
    """The results, named in one string, of examples/NAME.teg on each target."""
    for target in TARGETS:
        yield run(ROOT / "examples" / f"{name}.teg", results.split(), target, arguments)


class ModuleCase(unittest.TestCase):
    module = ""
    targets = TARGETS
    # Whether arrays have sizes, as a kernel's usually do, or constant extents.
    sized = True

    def evaluate(self, call: str, *options: str, **arguments: Array) -> Iterator[Array]:
        """The value of `MODULE.CALL` on each target."""
        program = f"import {self.module}\nkernel test({parameters(arguments, self.sized)}) = {self.module}.{call}\n"
        for target in self.targets:
            yield run(program, ["result"], target, arguments, *options)[0]

    def assert_close(self, actual: Array, expected: Array, ulps: float = 32) -> None:
        """They differ by no more than that many units in the last place of the largest finite value expected."""
        self.assertEqual(actual.shape, np.shape(expected))
        sizes = np.abs(np.atleast_1d(expected))
        within = ulps * float(np.finfo(actual.dtype).eps) * float(sizes[np.isfinite(sizes)].max(initial=0))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=within)

    def check_call(self, call: str, expected: Array, dtype: Any, ulps: float = 32, **arguments: Array) -> None:
        """`MODULE.CALL` has the float or complex type `dtype`, and is close to `expected`."""
        with self.subTest(call, arguments=parameters(arguments)):
            for actual in self.evaluate(call, **arguments):
                self.assertEqual(actual.dtype, dtype)
                self.assert_close(actual, expected, ulps)

    def check_refused(self, call: str, message: str, **arguments: Array) -> None:
        with self.subTest(call), self.assertRaisesRegex(Refused, f"error: .*{message}"):
            list(self.evaluate(call, **arguments))
