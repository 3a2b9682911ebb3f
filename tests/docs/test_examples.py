"""Every example in the manual, against an installed copy of the build."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from blocks import ROOT, examples_of, pages
from samples import SAMPLES


@pytest.fixture(scope="module")
def outcomes_of(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", os.environ["TEGULA_BUILD"], "--prefix", prefix], check=True)
    settings = {
        "PATH": os.pathsep.join([f"{prefix}/bin", str(Path(sys.executable).parent), os.environ["PATH"]]),
        "CMAKE_PREFIX_PATH": str(prefix),
        "BUILD": os.environ["TEGULA_BUILD"],
        "TEGULA_CACHE": os.environ["TEGULA_BUILD"] + "/docs-cache",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_mpi_yield_when_idle": "1",
    }

    @cache
    def run(page):
        folder = tmp_path_factory.mktemp(page.stem)
        shutil.copytree(ROOT / "examples", folder / "examples")
        if page.name in SAMPLES:
            SAMPLES[page.name](folder)
        report = folder.with_suffix(".json")
        done = subprocess.run(
            [sys.executable, "-B", Path(__file__).with_name("run_page.py"), page, report],
            cwd=folder,
            env=os.environ | {"TEGULA_CALIBRATIONS": str(folder / "calibrations"), "IPYTHONDIR": str(folder)},
            timeout=600,
            check=False,
        )
        return json.loads(report.read_text()) if done.returncode == 0 else {}

    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        yield run


@pytest.mark.parametrize("block", [block for page in pages() for block in examples_of(page)], ids=str)
def test_example(outcomes_of, block):
    state, why = outcomes_of(block.page).get(str(block.line), ("failed", "the page's interpreter crashed"))
    if state == "skipped":
        pytest.skip(why)
    assert state == "passed", why


def test_the_runner_sees_each_kind_of_fault(outcomes_of, tmp_path):
    faults = [
        ("teg", "kernel k( {"),
        ("sh", "false\ntrue"),
        ("console", "$ echo 1\n2"),
        ("console", "$ false"),
        ("python", "assert False"),
        ("pycon", ">>> 1\n2"),
        ("c", "int unnamed;"),
        ("", "no language"),
    ]
    page = tmp_path / "faulty.md"
    blocks = [f"```{language}\n{text}\n```\n" for language, text in faults]
    page.write_text("".join(blocks) + "<!-- not run: it builds -->\n```sh\nmake no-such-target\n```\n")
    assert [state for state, _ in outcomes_of(page).values()] == ["failed"] * (len(faults) + 1)
