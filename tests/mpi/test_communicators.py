import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from launching import finish, needs_mpi, slow, start

pytest_plugins = ["surroundings"]
pytestmark = needs_mpi


@slow
@pytest.mark.skipif(not find_spec("mpi4py") or not find_spec("tegula"), reason="needs mpi4py and the Python package")
def test_calls_on_a_communicator() -> None:
    # Under `-m mpi4py`, a failed assertion on one rank ends the others.
    status, _, err = finish(start(3, sys.executable, "-B", "-m", "mpi4py", str(Path(__file__).parent / "each_rank.py")))
    assert status == 0, err
