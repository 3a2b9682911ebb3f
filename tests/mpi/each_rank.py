"""What every rank of test_communicators.py does."""

import numpy as np
import pytest
import tegula
from launching import KERNELS, heat, noise
from mpi4py import MPI

comm = MPI.COMM_WORLD
program = tegula.compile(KERNELS)
shared = program.heat.options(comm=comm, target="interp")
u = noise(13, 17)
later = heat(u, 5)


def whole_arrays() -> None:
    for given in (u, np.asfortranarray(u, ">f8"), u.tolist()):
        result = shared(given, steps=5)
        np.testing.assert_allclose(result.u, later, rtol=1e-5)
        assert result.total == pytest.approx(u.sum(), rel=1e-5)
    filled = u.copy()
    shared.options(target="cpu", out={"u": filled})(filled, 5)
    np.testing.assert_allclose(filled, later, rtol=1e-5)
    assert f"{comm.size} ranks" in str(shared.options(target="cpu").explain(u, 5))


def parts() -> None:
    rows = np.array_split(u, [1, 1])[comm.rank]
    first = shared.options(parts=True, schedule="ranks=1x3")(tegula.Part(rows), steps=2).u
    second = shared.options(parts=True, schedule="ranks=3x1")(u=first, steps=3).u
    assert second.shape == u.shape
    assert comm.allreduce(second.values.size) == u.size
    np.testing.assert_allclose(second.values, later[second.slices], rtol=1e-5)


def faults() -> None:
    """Each leaves the communicator fit for the next call."""
    last = comm.rank == comm.size - 1
    with pytest.raises(tegula.Error, match="different kernels, shapes, numbers"):
        shared(u, steps=4 if last else 5)
    with pytest.raises(tegula.Error, match="'u'"):
        shared(object() if last else u, steps=5)
    with pytest.raises(tegula.Error, match="not of one array"):
        shared(tegula.Part(u[:, 1:] if last else u), steps=5)
    with pytest.raises(tegula.Error, match="index 4"):
        program.look.options(comm=comm, target="interp")([0] * 50 + [4], [1, 2, 3, 4])
    with pytest.raises(tegula.UsageError, match="mpi4py communicator"):
        shared.options(comm=3)


def smaller_communicators() -> None:
    group = comm.Split(comm.rank // 2)
    np.testing.assert_allclose(shared.options(comm=group)(u + group.size, 5).u, later + group.size, rtol=1e-5)
    group.Free()


for check in (faults, whole_arrays, parts, smaller_communicators):
    check()
