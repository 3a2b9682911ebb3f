"""Calls that the ranks of an mpi4py communicator make together."""

import functools
import operator
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _core
from ._errors import UsageError

if TYPE_CHECKING:
    from ._kernel import Function


@dataclass(frozen=True, eq=False)
class Part:
    """One rank's box of a larger array. With only `values`, the ranks' parts are stacked along the first axis."""

    values: Any
    origin: tuple[int, ...] = ()
    """Where the first of the values lies in the whole."""
    shape: tuple[int, ...] = ()
    """Of the whole."""

    def __post_init__(self) -> None:
        for name in ("origin", "shape"):
            try:
                numbers = tuple(operator.index(number) for number in getattr(self, name))
            except TypeError:
                numbers = (-1,)
            if not all(0 <= number < 2**62 for number in numbers):
                raise UsageError(f"error: a part's {name} is whole numbers, 0 or more, not {getattr(self, name)!r}")
            object.__setattr__(self, name, numbers)
        if len(self.origin) != len(self.shape):
            raise UsageError("error: a part needs both an origin and a shape, of the same length, or neither")

    @property
    def slices(self) -> tuple[slice, ...]:
        """The index of these values in the whole: `whole[part.slices] = part.values`."""
        if not self.origin:
            raise UsageError("error: a part with no origin has no slices")
        return tuple(slice(start, start + size) for start, size in zip(self.origin, self.values.shape, strict=True))


def check_communicator(comm: Any) -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm) or not comm:
        raise UsageError(f"error: comm must be an mpi4py communicator such as MPI.COMM_WORLD, not {comm!r}")


@functools.cache
def _key() -> int:
    return int(sys.modules["mpi4py.MPI"].Comm.Create_keyval())


def _ranks_of(comm: Any) -> _core.Ranks:
    """Tegula's copy of the communicator, which lasts as long as the original."""
    check_communicator(comm)
    ranks: _core.Ranks | None = comm.Get_attr(_key())
    if ranks is None:
        ranks = _core.Ranks(comm.py2f())
        comm.Set_attr(_key(), ranks)
    return ranks


def run_on_ranks(
    function: "Function",
    settings: _core.Settings,
    comm: Any,
    gives_parts: bool,
    out: tuple[Any, ...],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> list[Any]:
    names = (name for name, _, _ in function.parameters)
    named = (*zip(names, args, strict=False), *kwargs.items())
    parts = {name: (value.origin, value.shape) for name, value in named if isinstance(value, Part)}
    args = tuple(value.values if isinstance(value, Part) else value for value in args)
    kwargs = {name: value.values if isinstance(value, Part) else value for name, value in kwargs.items()}
    results = _ranks_of(comm).run(function.entry, settings, out, args, kwargs, parts, gives_parts)
    return [
        Part(value, tuple(origin), tuple(shape)) if gives_parts and shape else value for value, origin, shape in results
    ]
