"""Arrays on a GPU, by DLPack. The driver is the stand-in, which runs kernels on the host and checks every address."""

import ctypes
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import tegula
from kernels import assert_close, heat, heat_in_numpy, interpreted, mix, noise, run_script, smooth

pytestmark = pytest.mark.skipif(
    "cuda-stand-in" not in os.environ.get("LD_LIBRARY_PATH", ""), reason="the CUDA stand-in is not on LD_LIBRARY_PATH"
)

CPU, CUDA = 1, 2


def with_device(capsule: Any, kind: int) -> Any:
    """The stand-in's addresses are the host's too, so a tensor moves by its label alone."""
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    device = ctypes.c_int32.from_address(tensor + ctypes.sizeof(ctypes.c_void_p))
    assert device.value == CPU + CUDA - kind
    device.value = kind
    return capsule


class GpuArray:
    """An array of a library that has queued work on a stream of its own, which ends when a consumer waits for it."""

    def __init__(self, cells: Any, queued: Any = None) -> None:
        self.cells, self.queued = cells, queued
        self.streams: list[int | None] = []

    @staticmethod
    def of(values: Any, offset: int = 0) -> "GpuArray":
        address = ctypes.c_uint64()
        size = ctypes.c_size_t(values.nbytes + offset)
        assert ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(address), size) == 0
        memory = (ctypes.c_char * values.nbytes).from_address(address.value + offset)
        return GpuArray(np.frombuffer(memory, values.dtype).reshape(values.shape), values)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, 0

    def __dlpack__(self, stream: int | None = None) -> Any:
        self.streams.append(stream)
        if self.queued is not None and stream != -1:
            self.cells[...], self.queued = self.queued, None
        return with_device(self.cells.__dlpack__(), CUDA)


def from_dlpack(result: Any) -> GpuArray:
    """This module is the library of GpuArray."""

    class Relabelled:
        def __dlpack__(self, **_: Any) -> Any:
            return with_device(result.__dlpack__(stream=0x7F00), CPU)

    assert result.__dlpack_device__() == (CUDA, 0)
    # NumPy would not export what it has imported in this way, since it takes that to be read-only.
    cells = np.from_dlpack(Relabelled())
    memory: Any = (ctypes.c_char * cells.nbytes).from_address(cells.ctypes.data)
    memory.owner = cells
    return GpuArray(np.frombuffer(memory, cells.dtype).reshape(cells.shape))


@pytest.fixture(autouse=True)
def context() -> Iterator[Any]:
    driver = ctypes.CDLL("libcuda.so.1")
    primary = ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(primary), 0) == 0 and driver.cuCtxSetCurrent(primary) == 0
    yield driver


def test_arrays_stay_on_the_gpu() -> None:
    a, b = GpuArray.of(noise(37, 53)), GpuArray.of(noise(37, 53))
    copies = tegula.statistics().copies
    turned, total = mix(a, b)
    assert_close(turned.cells, noise(37, 53) + 2 * noise(37, 53)[::-1, ::-1])
    assert_close(total.cells, noise(37, 53).sum())
    assert a.streams == b.streams == [1]

    assert mix.options(out=(b, None))(turned, b).turned is b
    assert_close(b.cells, turned.cells + 2 * noise(37, 53)[::-1, ::-1])
    assert tegula.statistics().copies == copies


def test_other_arrays_are_converted_or_moved() -> None:
    values = noise(37, 53)
    expected = values + 3 * values[::-1, ::-1]
    turned_over = GpuArray.of(values.T.astype("f8")[::-1])
    turned_over.__dlpack__()
    strided = GpuArray(turned_over.cells[::-1].T)
    k = GpuArray.of(np.array(3))
    assert_close(mix(strided, values, k).turned.cells, expected)
    assert_close(mix(GpuArray.of(values, offset=4), strided, 3).turned.cells, expected)
    assert_close(mix(values, strided, 3).turned, expected)
    assert_close(mix.options(target="cuda")(values, values, 3).turned, expected)
    assert_close(interpreted(mix)(strided, values, 3).turned.cells, expected)

    on_host, on_gpu = np.empty_like(values), GpuArray.of(values)
    mix.options(out=(on_host, None))(strided, values, 3)
    mix.options(out=(on_gpu, None))(values, values, 3)
    assert_close([on_host, on_gpu.cells], [expected, expected])
    with pytest.raises(tegula.Error, match="contiguous, since it is on a GPU"):
        mix.options(out=(GpuArray(GpuArray.of(values.T).cells.T), None))(values, values)


@pytest.mark.slow
def test_wide_loads_of_an_array_that_is_not_aligned() -> None:
    kernel = heat.options(device="h100", schedule="tiling=ghost memory=registers coarsen=4")
    u = GpuArray.of(noise(40, 256), offset=4)
    assert "TG_WIDE_LOAD(f32" in kernel.explain(u, 4).source()
    kernel.options(out=u)(u, 4)
    assert_close(u.cells, heat_in_numpy(noise(40, 256), 4))


@pytest.mark.slow
def test_taps_that_change_in_place() -> None:
    """Constant memory keeps a copy of them."""
    x, taps = GpuArray.of(noise(300)), GpuArray.of(noise(5))
    for _ in range(2):
        assert_close(smooth(x, taps).y.cells, interpreted(smooth)(x.cells, taps.cells).y)
        taps.cells += 1


def test_the_threads_context_stays_as_it_was(context: Any) -> None:
    a = GpuArray.of(noise(37, 53))
    other, current = ctypes.c_void_p(0x1234), ctypes.c_void_p()
    context.cuCtxSetCurrent(other)
    results = mix(a, a)
    tegula.release()
    del results
    context.cuCtxGetCurrent(ctypes.byref(current))
    assert current.value == other.value


def test_an_inherited_context_is_an_error() -> None:
    done = run_script("""
        import os
        from kernels import *
        a = noise(37, 53)
        expected = mix.options(target="cuda")(a, a).turned
        if os.fork() == 0:
            assert_close(mix(a, a).turned, expected)
            tegula.release()
            mix.options(target="cuda")(a, a)
        os.wait()
    """)
    assert "tegula.Error: error: the target 'cuda' was opened before this process was forked" in done.stderr
