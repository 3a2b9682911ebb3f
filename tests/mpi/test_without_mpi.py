"""What needs neither a launcher nor the plug-in."""

import json
from pathlib import Path

import numpy as np
import pytest
from launching import INTERPRETED, output, refusal

pytest_plugins = ["surroundings"]


def test_explain_needs_no_mpi() -> None:
    words = ["explain", "k.teg:plate", "H=1000000", "W=1000000", "steps=99", "--ranks", "1000000"]
    plan = json.loads(output(0, *words, "--network", "ethernet", "--json"))
    assert (np.prod(plan["grid"]), plan["network"]["origin"]) == (1000000, "ethernet")
    assert plan["efficiency"] == pytest.approx(plan["one_rank_seconds"] / plan["predicted_seconds"] / 1e6)
    assert plan["schedule"] in output(0, *words, "--network", "ethernet")
    assert "did you mean 'ethernet'" in refusal(0, *words, "--network", "etherent", status=2)


def test_without_a_plugin_the_first_rank_says_so() -> None:
    words = ["run", "k.teg:running", "a=[1,2]", "-o", "b.npy", *INTERPRETED]
    missing = ["env", "TEGULA_MPI=./missing.so"]
    for launch in (["PMI_RANK=0", "PMI_SIZE=2"], ["SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=2"], ["PMIX_RANK=0"]):
        assert "cannot run on several ranks" in refusal(0, *words, before=[*missing, *launch])
    assert output(0, *words, before=[*missing, "PMI_RANK=1", "PMI_SIZE=2"]) == ""
    assert not Path("b.npy").exists()
    for alone in (
        ["SLURM_PROCID=0", "SLURM_NTASKS=2"],
        ["PMI_RANK=0", "PMI_SIZE=1"],
        ["PMIX_RANK=1", "TEGULA_MPI=off"],
    ):
        output(0, *words, before=[*missing, *alone])
        Path("b.npy").unlink()
