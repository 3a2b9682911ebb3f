"""What a call from Python costs beside its kernel: one step of heat diffusion on a 16x16 array."""

import argparse
import json
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tegula

SOURCE = Path(__file__).parents[1] / "examples/heat2d.teg"


def best_seconds(call: Callable[[], object], calls: int) -> float:
    call()
    return min(timeit.repeat(call, number=calls, repeat=20)) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1000, help="in each of 20 rounds, of which the best counts")
    calls = parser.parse_args().calls

    words = [sys.executable, "-m", "tegula", "bench", str(SOURCE), "H=16", "W=16", "steps=1", "--target=cpu", "--json"]
    kernel = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)["best_seconds"]
    heat = tegula.load(SOURCE).heat2d
    u = np.ones((16, 16), np.float32)
    doubles = u.astype(np.float64)
    in_place = heat.options(out=u)

    def in_numpy() -> None:
        u[1:-1, 1:-1] += 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])

    cases: dict[str, Callable[[], object]] = {
        "heat(u, 1)": lambda: heat(u, 1),
        "heat(u, steps=1, alpha=0.1)": lambda: heat(u, steps=1, alpha=0.1),
        "with out=u": lambda: in_place(u, 1),
        "with an f64 array": lambda: heat(doubles, 1),
        "the same step in NumPy": in_numpy,
    }
    print(f"{'the kernel, by tegula bench':30}{1e6 * kernel:6.1f} us")
    for name, call in cases.items():
        print(f"{name:30}{1e6 * best_seconds(call, calls):6.1f} us")


if __name__ == "__main__":
    main()
