"""A fault on one rank ends all of them, with one message and no partial output."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from launching import INTERPRETED, TEGULA, finish, needs_mpi, noise, on_rank, refusal, slow, start

pytest_plugins = ["surroundings"]
pytestmark = needs_mpi


def test_a_bad_value_in_one_part_is_told_as_by_one_process() -> None:
    a = np.zeros((9, 4), np.float32, order="F")
    a[7, 2] = 0.5
    np.save("a.npy", a)
    Path("b.npy").write_text("what was there")
    words = ["run", "k.teg:twice", "a=a.npy", "-o", "b=b.npy", *INTERPRETED]
    alone = refusal(0, *words)
    assert "0.5 at [7, 2]" in alone
    assert refusal(3, *words).startswith(alone)


def test_a_failed_check_in_one_part_is_told_as_by_one_process() -> None:
    np.save("a.npy", np.array([0] * 70 + [4] + [1] * 9, np.int32))
    words = ["run", "k.teg:look", "a=a.npy", "table=[1,2,3,4]", "-o", "b.npy", *INTERPRETED]
    assert refusal(3, *words).startswith(refusal(0, *words))


@slow
def test_over_tcp_no_rank_reports_the_end_of_another() -> None:
    words = ["run", "k.teg:plate", "u=absent.npy", "steps=1", *INTERPRETED]
    alone = refusal(0, *words)
    for _ in range(8):
        assert refusal(2, *words, before=["--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo"]) == alone


@slow
@pytest.mark.parametrize(
    ("rank", "setting", "message"),
    [
        (1, "cd other", "cannot read 'u.npy'"),
        (1, "set -- $@ --threads 0", "--threads takes"),
        (1, "cd wider", "ranks 0 and 1 were given different"),
        (0, "ulimit -f 10000", "cannot write 'out.npy': File too large"),
        (1, "ulimit -f 10000", "cannot write 'out.npy': File too large"),
    ],
)
def test_one_rank_differs(rank: int, setting: str, message: str) -> None:
    for folder in ("other", "wider"):
        os.mkdir(folder)
        os.link("k.teg", f"{folder}/k.teg")
    np.save("u.npy", noise(2048, 1024))
    np.save("wider/u.npy", noise(4, 9))
    words = ["run", "k.teg:plate", "u=u.npy", "steps=1", "-o", "out.npy"]
    status = 2 if "--threads" in setting else 1
    assert message in refusal(2, *words, before=on_rank(rank, setting), status=status)


@slow
def test_too_large_a_grid_and_a_program_that_cannot_be_split() -> None:
    assert "not enough memory" in refusal(2, "bench", "k.teg:plate", "H=3000000", "W=3000000", "steps=1")
    assert refusal(2, "run", "k.teg:running", "a=[1,2,3,4]", "-o", "b.npy").startswith("k.teg:")


@slow
def test_an_interruption_leaves_nothing() -> None:
    np.save("u.npy", noise(64, 64))
    words = ["run", "k.teg:plate", "u=u.npy", "steps=2000000000", "-o", "out.npy", "--schedule", "halo=4"]
    process = start(2, TEGULA, *words)
    time.sleep(2)
    process.send_signal(signal.SIGINT)
    status, out, _ = finish(process)
    assert status != 0
    assert (out, sorted(os.listdir())) == (b"", ["k.teg", "u.npy"])
