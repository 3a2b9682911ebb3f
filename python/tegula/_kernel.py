"""Kernels as Python functions."""

import operator
import os
from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from . import _core
from ._errors import UsageError
from ._explanation import Explanation
from ._ranks import Part, check_communicator, run_on_ranks
from ._signature import results_type, signature_of

if TYPE_CHECKING:
    import inspect

    from ._program import Program

Target = Literal["auto", "cpu", "cuda", "opencl", "interp"]


class Function(NamedTuple):
    """A kernel or an `fn`, as its program declares it."""

    program: "Program"
    entry: _core.Entry
    name: str
    is_kernel: bool
    text: str
    comment: str
    parameters: list[tuple[str, str, str]]
    results: list[str]

    def gather(self, values: list[Any]) -> Any:
        """One result as it is, and several as a named tuple."""
        if len(values) == 1:
            return values[0]
        return results_type(self.name, tuple(self.results))(*values) if values else None


def _whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not least <= operator.index(value) < 2**31:
        raise UsageError(f"error: {name} must be a whole number, {least} or more, not {value!r}")
    return operator.index(value)


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise UsageError(f"error: {name} must be a str, not {value!r}")
    return value


def _settings_for(chosen: Mapping[str, Any]) -> _core.Settings:
    device = chosen.get("device", "")
    return _core.Settings(
        _text("target", chosen.get("target", "auto")),
        os.fsencode(device if isinstance(device, os.PathLike) else _text("device", device)),
        _whole("gpu", chosen["gpu"], 0) if "gpu" in chosen else None,
        _whole("threads", chosen["threads"], 1) if "threads" in chosen else 0,
        _text("schedule", chosen.get("schedule", "")),
    )


def _places_for(function: Function, out: Any) -> tuple[Any, ...]:
    """An array or None for each result."""
    names = function.results
    if isinstance(out, dict):
        for unknown in out.keys() - names:
            raise UsageError(f"error: kernel {function.name!r} has no result {unknown!r}; it has {', '.join(names)}")
        out = [out.get(name) for name in names]
    places = tuple(out) if isinstance(out, (tuple, list)) else (out,)
    if len(places) != len(names):
        raise UsageError(
            f"error: out needs an array or None for each result of {function.name!r} ({', '.join(names)}), "
            f"but has {len(places)}"
        )
    arrays = [(name, place) for name, place in zip(names, places, strict=True) if isinstance(place, np.ndarray)]
    for (name, place), (other_name, other) in combinations(arrays, 2):
        if np.shares_memory(place, other):
            raise UsageError(f"error: the arrays for {name!r} and {other_name!r} overlap")
    return places


_USUAL_SETTINGS = _settings_for({})


class Kernel:
    """A kernel or an `fn`, called with arrays and numbers. It gives its result, or a named tuple of several."""

    def __init__(
        self,
        function: Function,
        chosen: Mapping[str, Any] = {},
        settings: _core.Settings = _USUAL_SETTINGS,
        out: tuple[Any, ...] = (),
    ) -> None:
        """Kernels come from a Program."""
        self._function = function
        self._chosen = chosen
        self._settings = settings
        self._out = out
        self.__name__ = self.__qualname__ = function.name
        self.__doc__ = f"{function.text}\n\n{function.comment}" if function.comment else function.text

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._chosen and self._is_split(args, kwargs):
            comm, parts = self._chosen["comm"], self._chosen.get("parts", False)
            results = run_on_ranks(self._function, self._settings, comm, parts, self._out, args, kwargs)
        else:
            results = self._function.entry.run(self._settings, self._out, args, kwargs)
        return results[0] if len(results) == 1 else self._function.gather(results)

    def _rank_count(self) -> int:
        if "comm" not in self._chosen:
            return 1
        check_communicator(self._chosen["comm"])
        return int(self._chosen["comm"].Get_size())

    def _is_split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """One rank with whole arrays needs no MPI, and takes any kernel."""
        if "comm" not in self._chosen:
            if self._chosen.get("parts"):
                raise UsageError("error: parts needs a communicator; give one as comm")
            return False
        has_parts = self._chosen.get("parts") or any(isinstance(value, Part) for value in (*args, *kwargs.values()))
        return bool(has_parts) or self._rank_count() > 1

    def options(
        self,
        *,
        target: Target | None = None,
        device: str | os.PathLike[str] | None = None,
        gpu: int | None = None,
        schedule: str | None = None,
        threads: int | None = None,
        out: Any = None,
        comm: Any = None,
        parts: bool | None = None,
    ) -> "Kernel":
        """The same kernel with these choices, which are those of the command line. Earlier ones stay.

        `out` is an array to fill, or for several results a tuple or a dict of them. They may be the arguments.

        `comm` is an mpi4py communicator, whose ranks then share each call. An array argument is the same whole array on
        all of them, or a `Part` on each. Results are whole on every rank, or with `parts`, a `Part` of each array.
        """
        chosen, settings = self._chosen, self._settings
        if (target, device, gpu, schedule, threads).count(None) < 5:
            given = {"target": target, "device": device, "gpu": gpu, "schedule": schedule, "threads": threads}
            chosen = {**chosen, **{name: value for name, value in given.items() if value is not None}}
            settings = _settings_for(chosen)
        if comm is not None:
            check_communicator(comm)
            chosen = {**chosen, "comm": comm}
        if parts is not None:
            chosen = {**chosen, "parts": bool(parts)}
        return Kernel(self._function, chosen, settings, self._out if out is None else _places_for(self._function, out))

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        """The plan for such a call, which is not run. Sizes, such as `H=4096`, may stand for arrays."""
        return Explanation(self._function.entry.explain(self._settings, args, kwargs, self._rank_count()))

    def stream(self, /, **kwargs: Any) -> "Stream":
        """Start a call whose first array comes in pieces, cut along its first axis. Give the other arguments here."""
        if self._out:
            raise UsageError("error: a stream cannot fill the arrays of out")
        if self._rank_count() > 1:
            raise UsageError("error: a stream cannot be split between ranks")
        return Stream(self._function, _core.Stream(self._function.entry, self._settings, (), kwargs))

    @property
    def __signature__(self) -> "inspect.Signature":
        return signature_of(self._function)

    def __repr__(self) -> str:
        chosen = "".join(f" {name}={value!r}" for name, value in self._chosen.items())
        return f"<tegula {'kernel' if self._function.is_kernel else 'fn'} {self._function.text}{chosen}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._out:
            raise UsageError("error: a kernel with out cannot be pickled, since it would fill a copy")
        return _restore, (self._function.program, self._function.name, dict(self._chosen))


def _restore(program: "Program", name: str, chosen: dict[str, Any]) -> Kernel:
    return program[name].options(**chosen)


class Stream:
    """A call that takes its input in pieces, and gives what a call in one piece would. See `Kernel.stream`."""

    def __init__(self, function: Function, stream: _core.Stream) -> None:
        self._function = function
        self._stream = stream

    def push(self, /, *args: Any, **kwargs: Any) -> Any:
        """Take the next entries of each streamed array, and give the entries of the results that they settle.

        A result that does not grow with the input is None until `flush`.
        """
        return self._function.gather(self._stream.push(args, kwargs))

    def flush(self) -> Any:
        """End the input, and give the rest of every result."""
        return self._function.gather(self._stream.flush())
