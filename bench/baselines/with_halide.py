"""Halide's pipelines under each of its autoschedulers for CPUs. The fastest counts.

usage: with_halide.py CACHE WORKLOAD RUNS FOLDER [RESULT]

Scheduling takes up to minutes, so each pipeline is compiled ahead of time into the folder CACHE.
"""

import ctypes
import hashlib
import inspect
import os
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import halide_pipelines
from protocol import Simulation, median_time, need, serve_call

hl = need("halide")
numpy = need("numpy")
AUTOSCHEDULERS = ("Adams2019", "Mullapudi2016", "Li2018")
THREADS = os.environ.get("OMP_NUM_THREADS", str(os.cpu_count()))


class Buffer(ctypes.Structure):
    """Halide's halide_buffer_t."""

    _fields_ = (
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type", ctypes.c_uint8 * 4),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.POINTER(ctypes.c_int32)),
        ("padding", ctypes.c_void_p),
    )


def buffer_of(picture: Any) -> Buffer:
    height, width = picture.shape
    kind = (ctypes.c_uint8 * 4)(2 if picture.dtype.kind == "f" else 1, 8 * picture.itemsize, 1, 0)
    axes = (ctypes.c_int32 * 8)(0, width, 1, 0, 0, height, width, 0)
    return Buffer(host=picture.ctypes.data, type=kind, dimensions=2, dim=axes)


def build(workload: str, picture: Any, autoscheduler: str, library: Path) -> None:
    hl.load_plugin(str(next(Path(hl.install_dir()).glob(f"lib*/libautoschedule_{autoscheduler.lower()}.so"))))
    height, width = picture.shape
    img = hl.ImageParam(hl.Buffer(picture).type(), 2, "img")
    out = halide_pipelines.PIPELINES[workload](halide_pipelines.stage(img[hl.Var("x"), hl.Var("y")]), (width, height))
    for side in (img, out.output_buffer()):
        side.dim(0).set_bounds(0, width).dim(1).set_bounds(0, height).set_stride(width)
    for side in (img, out):
        side.set_estimates([hl.Range(0, width), hl.Range(0, height)])
    pipeline, target = hl.Pipeline(out), hl.get_host_target()
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(autoscheduler, {"parallelism": THREADS}))
    code, unfinished = library.with_suffix(".o"), library.with_suffix(".new")
    pipeline.compile_to_object(str(code), [img], "pipeline", target)
    subprocess.run([*shlex.split(os.environ.get("CXX", "g++")), "-shared", code, "-o", unfinished], check=True)
    unfinished.replace(library)


def prepare(cache: Path, workload: str, arguments: dict[str, Any]) -> list[Simulation]:
    os.environ["HL_NUM_THREADS"] = THREADS
    picture = arguments["img"].reshape(len(arguments["img"]), -1)
    sources = [inspect.getsource(part) for part in (build, halide_pipelines)]
    key = hashlib.sha256(repr((sources, picture.shape, THREADS, str(hl.get_host_target()))).encode()).hexdigest()[:12]
    cache.mkdir(parents=True, exist_ok=True)

    def scheduled(autoscheduler: str) -> Simulation:
        library = cache.resolve() / f"{workload}-{key}-{autoscheduler}.so"
        if not library.exists():
            build(workload, picture, autoscheduler, library)
        call = ctypes.CDLL(str(library)).pipeline
        out = numpy.empty_like(picture)
        buffers = [ctypes.pointer(buffer_of(array)) for array in (picture, out)]

        def run() -> None:
            if call(*buffers) != 0:
                sys.exit(f"error: the pipeline that {autoscheduler} scheduled failed")

        return Simulation(lambda: None, run, lambda: out)

    ways = [scheduled(name) for name in AUTOSCHEDULERS]
    trials = [(way, median_time(way, 3)) for way in ways]
    # Halide 21 gets harris wrong under Adams2019, so each is held to the plainest schedule, which is the last.
    plain = ways[-1].result()
    allowed = 1e-4 * abs(plain).max()
    trials = [(way, seconds) for way, seconds in trials if numpy.allclose(way.result(), plain, 0, allowed)]
    # One that takes three times as long as another is not worth more runs.
    return [way for way, seconds in trials if seconds < 3 * min(best for _, best in trials)]


if __name__ == "__main__":
    serve_call(sys.argv[2:], partial(prepare, Path(sys.argv[1])))
