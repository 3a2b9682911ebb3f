"""`run --checkpoint` under mpirun."""

import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
from launching import TEGULA, finish, needs_mpi, output, refusal, slow, start

pytest_plugins = ["surroundings"]
pytestmark = needs_mpi

# Every cell and every step counts towards the results, which are exact.
STIR = """
kernel stir(u: u32[H, W], gain: u32[H, W], steps: i32) -> (u, traces: u32[steps, 2]) {
    let before = u
    border wrap on u
    for t: steps {
        let next[y: H, x: W] = before[y, x] + gain[y, x] * u[y-1, x] + 5 * u[y+1, x] + u[y, x-1] + (u[y, x+1] >> 1)
        before = u
        u = next
        traces[t, r: 2] = u[r * (H - 1), 3]
    }
}
"""
SAVED = Path("saves/tegula.checkpoint")
CALL = ("run", "stir.teg", "u=u.npy", "gain=gain.npy", "steps=3000", "--target", "interp", "-q")
FILES = ("-o", "u=later.npy", "-o", "traces=traces.npy")
OFTEN = ("--checkpoint", "saves", "--checkpoint-every", "0")


def saved_turn() -> int:
    found = re.search(rb'"next":(\d+)', SAVED.read_bytes()) if SAVED.exists() else None
    return int(found[1]) if found else -1


def start_and_see_a_save(ranks: int) -> subprocess.Popen[bytes]:
    before = saved_turn()
    process = start(ranks, TEGULA, *CALL, *FILES, *OFTEN, *(("--schedule", "halo=2") if ranks else ()))
    while saved_turn() == before:
        assert process.poll() is None, finish(process)
        time.sleep(0.001)
    return process


def children(process: subprocess.Popen[bytes]) -> list[int]:
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


@slow
def test_a_killed_run_resumes_on_any_number_of_ranks() -> None:
    Path("stir.teg").write_text(STIR)
    u, gain = np.random.default_rng(0).integers(0, 2**32, (2, 11, 6), np.uint32)
    np.save("u.npy", u)
    np.save("gain.npy", gain)
    output(0, *CALL, "-o", "u=unbroken.npy", "-o", "traces=unbroken_traces.npy")

    for ranks in (3, 0):
        process = start_and_see_a_save(ranks)
        time.sleep(random.uniform(0, 0.02))
        os.kill(random.choice(children(process)) if ranks else process.pid, signal.SIGKILL)
        assert finish(process)[0] != 0

    process = start_and_see_a_save(2)
    os.kill(children(process)[-1], signal.SIGTERM)
    status, _, err = finish(process)
    assert status == 1
    assert err.count(f"stopped at t = {saved_turn()},") == 1, err
    assert not Path("later.npy").exists()

    gain[-1, -1] += 1
    np.save("gain.npy", gain)
    assert "'gain' had other values" in refusal(2, *CALL, *OFTEN)
    gain[-1, -1] -= 1
    np.save("gain.npy", np.asfortranarray(gain))

    output(4, *CALL, *FILES, "--checkpoint", "saves")
    np.testing.assert_array_equal(np.load("later.npy"), np.load("unbroken.npy"))
    np.testing.assert_array_equal(np.load("traces.npy"), np.load("unbroken_traces.npy"))
    assert not list(SAVED.parent.iterdir())


# The first loop never pauses. Only the whole program shows that the second reads nearby cells.
DRIFT = """
kernel drift(u: u32[H, W], steps: i32) -> (u) {
    let shift: i32[3]
    for k: 3 { shift[k] = i32(k - 1) }
    border wrap on u
    for t: steps { u[y: H, x: W] = 3 * u[y + shift[0], x + shift[1]] + (u[y + shift[1], x + shift[2]] >> 1) + u32(t) }
}
"""


@slow
def test_the_same_command_resumes_and_warns_of_a_loop_with_no_pause() -> None:
    Path("drift.teg").write_text(DRIFT)
    np.save("u.npy", np.random.default_rng(0).integers(0, 2**32, (11, 6), np.uint32))
    call = ("run", "drift.teg", "u=u.npy", "steps=20000", "--target", "cpu")
    output(0, *call, "-q", "-o", "u=unbroken.npy")
    command = (TEGULA, *call, "-o", "u=later.npy", "--schedule", "ranks=2x1 halo=2", "--checkpoint", "saves")

    process = start(2, *command, "--checkpoint-every", "0")
    while saved_turn() < 0:
        assert process.poll() is None, finish(process)
        time.sleep(0.001)
    os.kill(children(process)[-1], signal.SIGTERM)
    status, _, err = finish(process)
    assert status == 1
    assert err.count("warning: ") == err.count("the loop over 'k' never pauses") == 1, err

    status, _, err = finish(start(2, *command))
    assert status == 0, err
    assert "resuming from" in err
    assert "warning" not in err
    np.testing.assert_array_equal(np.load("later.npy"), np.load("unbroken.npy"))
