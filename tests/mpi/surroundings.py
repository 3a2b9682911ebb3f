"""These tests start real ranks. They need TEGULA_BUILD, and those of Python also the package on PYTHONPATH."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest
from launching import BUILD, KERNELS

SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    # Shared memory and loopback only, which also saves a search for other networks.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SETTINGS.items():
            patch.setenv(name, value)
        patch.setenv("TEGULA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TEGULA_CALIBRATIONS", "none")
        yield


@pytest.fixture(autouse=True)
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    Path("k.teg").write_text(KERNELS)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: runs only with TEGULA_TEST_SLOW=1")
    config.addinivalue_line("markers", "without_mpi: needs no launcher and no plug-in")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("slow") and os.environ.get("TEGULA_TEST_SLOW") != "1":
        pytest.skip("slow; set TEGULA_TEST_SLOW=1")
    has_mpi = shutil.which("mpirun") and (BUILD / "bin" / "tegula-mpi.so").exists()
    if not has_mpi and not item.get_closest_marker("without_mpi"):
        pytest.skip("no MPI; install openmpi-bin and libopenmpi-dev, and build again")
