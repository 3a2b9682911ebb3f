"""These tests need the package on PYTHONPATH. Those of CUDA also need the stand-in on LD_LIBRARY_PATH."""

import os
from collections.abc import Iterator

import pytest


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEGULA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("TEGULA_CALIBRATIONS", str(tmp_path_factory.mktemp("calibrations")))
        patch.delenv("TEGULA_NVRTC", raising=False)
        yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: runs only with TEGULA_TEST_SLOW=1")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("slow") and os.environ.get("TEGULA_TEST_SLOW") != "1":
        pytest.skip("slow; set TEGULA_TEST_SLOW=1")
