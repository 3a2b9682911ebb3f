"""What the commands give on several ranks."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from launching import INTERPRETED, TEGULA, finish, heat, needs_mpi, noise, output, refusal, shimmed, slow, start

pytest_plugins = ["surroundings"]
pytestmark = needs_mpi


def test_a_compiled_run_gives_one_report_and_one_file() -> None:
    np.save("u.npy", u := noise(37, 41))
    words = ["run", "k.teg:heat", "u=u.npy", "steps=9", "-o", "a:b.npy", "--json", "--schedule", "ranks=2x2 halo=4"]
    report = json.loads(output(4, *words))
    assert (report["ranks"], report["schedule"][:16]) == (4, "ranks=2x2 halo=4")
    assert report["results"]["total"] == pytest.approx(u.sum(), rel=1e-5)
    np.testing.assert_allclose(np.load("a:b.npy"), heat(u, 9), rtol=1e-5)
    assert sorted(os.listdir()) == ["a:b.npy", "k.teg", "u.npy"]


@pytest.mark.parametrize(
    ("stored", "order", "grid"),
    [
        (">f8", "F", "3x1"),
        pytest.param("<f2", "C", "1x3", marks=slow),
        pytest.param(">i2", "F", "1x3", marks=slow),
    ],
)
def test_files_and_summaries_are_those_of_one_process(stored: str, order: str, grid: str) -> None:
    a = np.arange(-1000, 1000).reshape(2, 1000).astype(stored)
    np.save("a.npy", np.asfortranarray(a) if order == "F" else a)
    words = ["run", "k.teg:twice", "a=a.npy", *INTERPRETED]
    alone = output(0, *words, "-o", "b=one.npy", "-o", "b=one.csv")
    assert output(3, *words, "-o", "b=three.npy", "-o", "b=three.csv", "--schedule", f"ranks={grid}") == alone
    assert "magnitude min" in alone
    for kind in ("npy", "csv"):
        assert Path(f"three.{kind}").read_bytes() == Path(f"one.{kind}").read_bytes()


@slow
def test_pipes_and_pictures_pass_through_the_first_rank() -> None:
    np.save("a.npy", np.arange(60, dtype=np.uint8).reshape(6, 10))
    output(2, "run", "k.teg:twice", "a=npy:-", "-o", "b=b.pgm", *INTERPRETED, given=Path("a.npy").read_bytes())
    status, out, _ = finish(start(3, TEGULA, "run", "k.teg:twice", "a=b.pgm", "-o", "b=npy:-", *INTERPRETED))
    Path("out.npy").write_bytes(out)
    assert status == 0
    np.testing.assert_array_equal(np.load("out.npy"), 4 * np.load("a.npy"))


@slow
def test_a_pattern_is_dealt_out() -> None:
    for number in range(4):
        np.save(f"in{number}.npy", np.full((2, 2), number, np.float32))
    Path("in2.npy").write_text("not an array")
    words = ["run", "k.teg:heat", "u=in*.npy", "steps=1", "-o", "out/{}.npy", *INTERPRETED]
    status, out, err = finish(start(3, TEGULA, *words))
    assert (status, out.decode()) == (1, "in0.npy: total = 0\nin1.npy: total = 4\nin3.npy: total = 12\n"), err
    assert (err.count("not an npy file"), err.count("1 of 4 runs failed")) == (1, 1)
    assert sorted(os.listdir("out")) == ["in0.npy", "in1.npy", "in3.npy"]


def test_a_halo_of_h_steps_sends_one_in_h_as_many_messages() -> None:
    np.save("u.npy", noise(64, 8))

    def messages(halo: int) -> int:
        """A stated network is not measured, and collectives have the highest tags. The first halo is read."""
        words = ["run", "k.teg:plate", "u=u.npy", "steps=48", "--json", "--network", "node", *INTERPRETED]
        output(2, *words, "--schedule", f"ranks=2 halo={halo}", before=shimmed(f"MESSAGE_LOG=log{halo}-"))
        return 1 + sum(int(line.split()[0]) < 30000 for line in Path(f"log{halo}-0").read_text().splitlines())

    assert (messages(1), messages(8)) == (48, 6)


def test_delayed_messages_mean_a_deep_halo() -> None:
    words = ["explain", "k.teg:plate", "H=1024", "W=1024", "steps=256", "--json"]
    plan = json.loads(output(2, *words, before=shimmed("DELAY_MICROSECONDS=1000")))
    assert plan["network"]["origin"] == "measured at start"
    assert plan["halo"] >= 32


@slow
def test_calibration_serves_later_plans(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TEGULA_CALIBRATIONS", "calibrations")
    report = json.loads(output(2, "calibrate", "--json", before=shimmed("DELAY_MICROSECONDS=200")))
    assert report["network"]["overhead_seconds"] >= 200e-6
    # On a busy machine, the check at the start could overrule a quicker one.
    stored = json.loads(Path(report["file"]).read_text()) | {"latency_seconds": 10}
    Path(report["file"]).write_text(json.dumps(stored))
    for ranks, more in ((2, []), (0, ["--ranks", "9"])):
        plan = json.loads(output(ranks, "explain", "k.teg:plate", "H=99", "W=99", "steps=9", "--json", *more))
        assert plan["network"] == report["network"] | {"latency_seconds": 10, "origin": report["file"]}


@slow
def test_other_commands_speak_once() -> None:
    assert output(2, "--version") == output(0, "--version")
    assert output(2, "check", "k.teg", "--json") == output(0, "check", "k.teg", "--json")
    report = json.loads(output(2, "bench", "k.teg:plate", "H=64", "W=64", "steps=8", "--sweep", "2", "--json"))
    assert (report["ranks"], len(report["sweep"])) == (2, 2)
    assert "--stream cannot" in refusal(2, "run", "k.teg:running", "a=[1]", "--stream", "1", status=2)


@slow
def test_no_rank_holds_the_whole_grid() -> None:
    side, ranks = 8192, 4
    np.lib.format.open_memmap("u.npy", "w+", np.float32, (side, side)).flush()
    words = ["run", "k.teg:plate", "u=u.npy", "steps=8", "-o", "out.npy", "--schedule", "halo=4"]
    output(ranks, *words)  # The compiler is not to count.
    watch = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); print(resource.getrusage(-1)[2])"
    status, out, _ = finish(start(0, sys.executable, "-c", watch, "mpirun", "-n", str(ranks), TEGULA, *words))
    argument_and_result = 2 * 4 * side**2 // ranks
    assert status == 0
    assert 1024 * int(out) < argument_and_result + (100 << 20) < 4 * side**2
