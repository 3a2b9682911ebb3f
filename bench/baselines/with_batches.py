"""Maps of small matrices as batched calls. On a GPU, torch's products are cuBLAS's strided, batched ones.

usage: with_batches.py numpy|jax|torch gpu|cpu WORKLOAD RUNS FOLDER [RESULT]
"""

import sys
from functools import partial
from typing import Any

from protocol import Simulation, need, returning, serve_call
from with_arrays import LIBRARIES


def chain(_: Any, A: Any, B: Any, v: Any, C: Any, D: Any) -> Any:
    moved = A @ B @ v[..., None]
    return (moved.mT @ moved) ** 0.5 * (C @ D + C)


def sandwich(_: Any, P: Any, Q: Any) -> Any:
    return P @ Q @ P.mT


def solve(module: Any, A: Any, b: Any) -> Any:
    return module.linalg.solve(A, b[..., None])


def prepare(name: str, gpu: bool, workload: str, arguments: dict[str, Any]) -> list[Simulation]:
    library = LIBRARIES[name](gpu)
    formulas: dict[str, Any] = {"chain": chain, "sandwich": sandwich, "solve": solve}
    formula = partial(formulas[workload], need("jax.numpy" if name == "jax" else name))
    if name == "jax":
        need("jax").config.update("jax_enable_x64", True)
        formula = need("jax").jit(formula)
    arrays = [library.upload(array) for array in arguments.values()]

    def compute() -> Any:
        result = formula(*arrays)
        library.wait(result)
        return result

    return [returning(compute, library.download)]


if __name__ == "__main__":
    serve_call(sys.argv[3:], partial(prepare, sys.argv[1], sys.argv[2] == "gpu"))
