"""Being a guest in Python's process: threads, forks, signals, floating-point state and memory."""

import ctypes
import ctypes.util
import gc
import platform
import resource
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tegula
from kernels import assert_close, heat, heat_in_numpy, interpreted, mix, noise, pick, run_script


def test_calls_from_8_threads_at_once() -> None:
    start = threading.Barrier(8)

    def work(number: int) -> None:
        u = noise(37, 53) + number
        expected = heat_in_numpy(u, alpha=number / 40)
        start.wait()
        for turn in range(100):
            assert_close(heat(u, alpha=number / 40), expected)
            if turn == 10 * number:
                tegula.release()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_multiprocessing_after_the_parent_has_run(method: str) -> None:
    done = run_script(f"""
        import multiprocessing
        from kernels import *
        kernel = heat.options(threads=2, schedule="tiling=none tile=16x64")
        pictures = [noise(200, 300) + i for i in range(4)]
        expected = [kernel(picture) for picture in pictures]
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            assert np.array_equal(pool.map(kernel, pictures), expected)
    """)
    assert done.returncode == 0, done.stderr


def test_forks_while_other_threads_plan_and_run() -> None:
    done = run_script("""
        import os, threading
        from kernels import *
        kernel = heat.options(threads=2, schedule="tiling=none tile=16x64")
        u = noise(200, 300)
        expected = kernel(u)

        def work(plans):
            for steps in range(10**9):
                kernel(u, 4 + steps % 1000 if plans else 3)

        for plans in (False, True):
            threading.Thread(target=work, args=[plans], daemon=True).start()
        for _ in range(8):
            child = os.fork()
            if child == 0:
                os._exit(not np.array_equal(kernel(kernel(u, 1), 2), expected))
            assert os.waitpid(child, 0)[1] == 0
    """)
    # The process also ends cleanly with those threads at work.
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("target", ["cpu", "interp"])
def test_ctrl_c_ends_a_long_time_loop(target: str) -> None:
    # The timer's thread runs only if the call has released the GIL.
    done = run_script(f"""
        import os, signal, threading
        from kernels import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kernel = heat.options(target={target!r})
        u = noise(37, 53)
        for _ in range(2):
            def interrupt():
                while tegula.statistics().plans == 0:
                    threading.Event().wait(0.01)
                os.kill(os.getpid(), signal.SIGINT)
            threading.Timer(0.1, interrupt).start()
            try:
                kernel(u, 2**31 - 1)
            except KeyboardInterrupt:
                print("interrupted")
        assert_close(kernel(u), heat_in_numpy(u))
    """)
    assert (done.returncode, done.stdout) == (0, 2 * "interrupted\n"), done.stderr


@pytest.mark.parametrize("cells", [1, pytest.param(1000, marks=pytest.mark.slow)])
def test_ctrl_c_ends_a_loop_inside_one_launch(cells: int) -> None:
    done = run_script(f"""
        import signal
        from kernels import *
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        orbit = tegula.compile(
            "kernel f(x: f32[N], steps: i64) -> (y: f32[N]) {{"
            "    each i: N {{ let z = x[i]; for t: steps {{ z = cos(z) }}; y[i] = z }} }}"
        ).f
        x = noise({cells})
        orbit(x, 100)
        for _ in range(2):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                orbit(x, 10**15)
            except KeyboardInterrupt:
                print("interrupted")
        assert_close(orbit(x, 100), np.full({cells}, 0.7390851))
    """)
    assert (done.returncode, done.stdout) == (0, 2 * "interrupted\n"), done.stderr


def test_floating_point_flags_and_modes_stay_as_they_were() -> None:
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    every_flag = 0x3F
    huge, tiny = np.full((37, 53), 1e300), np.full((37, 53), 1e-300)
    ordinary = noise(37, 53).astype("f8") / 3
    expected = mix(ordinary, ordinary, 0.1).turned
    subnormal = sys.float_info.min / 4
    upward = 0x800 if "x86" in platform.machine() else 0x400000

    def environment() -> tuple[int, int]:
        return libm.fetestexcept(every_flag), libm.fegetround()

    for kernel in (mix, interpreted(mix)):
        kernel(huge, tiny)
        for flags in (0, 0x4):
            libm.feclearexcept(every_flag)
            libm.feraiseexcept(flags)
            before = environment()
            kernel(huge, tiny, 0.1)
            assert environment() == before
    assert subnormal * 2 > subnormal > 0

    assert libm.fesetround(upward) == 0
    try:
        rounded = mix(ordinary, ordinary, 0.1).turned
        assert libm.fegetround() == upward
    finally:
        libm.fesetround(0)
    assert np.array_equal(rounded, expected)


def test_new_floats_do_not_plan_again() -> None:
    u = noise(37, 53)
    heat(u)
    plans = tegula.statistics().plans
    for alpha in (0, 0.01, 0.1, 0.25):
        assert_close(heat(u, alpha=alpha), heat_in_numpy(u, alpha=alpha))
    assert tegula.statistics().plans == plans


def test_an_integer_plans_again_only_if_it_shapes_the_work() -> None:
    program = tegula.compile("""
        kernel row(table: i32[R, C], at: i32, add: i32) -> (out: i32[C]) { out[i: C] = table[at, i] + add }
        fn halved(x: i32, times: i32) -> (y: i32) { if times == 0 { y = x } else { y = halved(x // 2, times - 1) } }
        kernel decided(x: i32, times: i32, a: i32, b: i32 = 2 * a) = halved(x, times) + b
    """)
    table = np.arange(300, dtype="i4").reshape(6, 50)
    plans = tegula.statistics().plans
    for at in range(6):
        assert np.array_equal(program.row(table, at, -(10**at)), table[at] - 10**at)
    assert tegula.statistics().plans - plans == 1
    with pytest.raises(tegula.Error, match="reads index 6"):
        program.row(table, 6, 0)
    for x, times, a in ((64, 1, 0), (32, 1, 0), (32, 2, 0), (32, 2, 5), (1 << 30, 1, 0)):
        assert program.decided(x, times, a) == (x >> times) + 2 * a


def test_new_shapes_and_step_counts_do_not_compile_each_time() -> None:
    before = tegula.statistics()
    for turn in range(40):
        u = noise(70 + 3 * turn, 300 - 5 * turn)
        assert_close(heat(u, 2 + turn % 7), heat_in_numpy(u, 2 + turn % 7))
    after = tegula.statistics()
    assert after.plans - before.plans == 40
    assert after.modules - before.modules <= 3


def test_new_shapes_share_plans_while_a_seed_changes() -> None:
    kernel = tegula.compile("""kernel f(x: i32[N], taps: i32[K], seed: i32) -> (y: i32[N]) {
        border wrap
        y[i: N] = sum[k: K](taps[k] * x[i + k + seed]) + seed
    }""").f
    for count in (1, 2, 3, 4, 5, 4):
        for seed in (0, 3, -50):
            x = np.arange(20 + count + seed % 7, dtype="i4")
            expected = sum(np.roll(x, -k - seed) for k in range(count)) + seed
            assert np.array_equal(kernel(x, np.ones(count, "i4"), seed), expected)


def heap_bytes() -> int:
    class Usage(ctypes.Structure):
        _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Usage
    usage = mallinfo()
    mapped, allocated = usage.field4, usage.field7
    return int(mapped + allocated)


def test_100000_calls_leak_nothing() -> None:
    u, place = noise(16, 16), noise(16, 16)
    doubles, table, outside = u.astype("f8"), noise(3), np.array([0, 3], "u1")

    def work(calls: int) -> tuple[int, int, int]:
        for call in range(calls // 100):
            for _ in range(96):
                heat(u, 1, alpha=call / 1e4)
            heat(doubles, 1)
            heat(memoryview(u), 1)
            heat.options(out=place)(u, 1)
            try:
                pick(table, outside)
            except tegula.Error:
                pass
        gc.collect()
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return heap_bytes(), sys.getallocatedblocks(), sum(map(sys.getrefcount, (u, place, doubles, table)))

    before = work(1000)
    after = work(100_000)
    assert after[0] - before[0] < 8000 and after[1] - before[1] < 100 and after[2] == before[2]


def test_no_argument_is_kept() -> None:
    u, place = noise(37, 53), noise(37, 53)
    watchers = [weakref.ref(u), weakref.ref(place)]
    heat.options(out=place)(u)
    del u, place
    assert [watcher() for watcher in watchers] == [None, None]


def test_a_large_call_touches_no_new_memory() -> None:
    """A copy of an argument, or a fresh block for the result, would."""
    table, at = noise(3), np.zeros(1 << 24, "u1")
    for _ in range(3):
        pick(table, at)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(4):
        pick(table, at)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 32


def test_idle_memory_is_given_back() -> None:
    def resident_bytes() -> int:
        with open("/proc/self/statm") as counts:
            return int(counts.read().split()[1]) * resource.getpagesize()

    table, at = noise(3), np.ones(1 << 24, "u1")
    for idle in (tegula.release, lambda: [pick(table, at[:2]) for _ in range(40)]):
        pick(table, at)
        before = resident_bytes()
        idle()
        assert before - resident_bytes() > 3 * at.nbytes
