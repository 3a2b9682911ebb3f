"""Programs: where kernels come from."""

import functools
import os
from collections.abc import Iterator
from typing import Any

from . import _core
from ._errors import UsageError
from ._kernel import Function, Kernel

__all__ = ["Kernel", "Program", "compile", "export_standard", "load"]


class Program:
    """The kernels and functions of one file, as attributes and as items."""

    def __init__(self, name: str, text: bytes | None) -> None:
        """Use `load` or `compile`. With no text it is a standard module."""
        self.__name = name
        # Another process may have another working folder, and finds imports by this.
        self.__origin = (name if text is None or name.startswith("<") else os.path.abspath(name), text)
        self.__doc__, functions = _core.standard(name) if text is None else _core.parse(text, os.fsencode(name))
        self.__kernels = {entry[1]: Kernel(Function(self, *entry)) for entry in functions}
        vars(self).update({name: self.__kernels[name] for name in self})

    def __getitem__(self, name: str) -> Kernel:
        if name not in self.__kernels:
            raise KeyError(self.__complaint(name))
        return self.__kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(self.__complaint(name), name=name, obj=self)

    def __iter__(self) -> Iterator[str]:
        """The names that do not start with an underscore."""
        return (name for name in self.__kernels if not name.startswith("_"))

    def __repr__(self) -> str:
        return f"<tegula.Program {self.__name!r}: {', '.join(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_program, self.__origin

    def __complaint(self, name: str) -> str:
        return f"{self.__name!r} has no kernel {name!r}; it has {', '.join(self) or 'none'}"


@functools.lru_cache(maxsize=32)
def _shared_program(name: str, text: bytes | None) -> Program:
    """A worker is sent the same kernel with every task, and should plan it once."""
    return Program(name, text)


def load(path: str | os.PathLike[str]) -> Program:
    """Read and check a `.teg` file. Its kernels are compiled when they are called."""
    name = os.fsdecode(path)
    if name.lower().endswith(".str"):
        raise UsageError(f"error: {name!r} is a StreamIt program, which only the tegula command runs")
    if "\0" in name:
        raise UsageError(f"error: {name!r} is no file's name")
    return Program(name, _core.read_source(os.fsencode(name)))


def compile(source: str, name: str = "<source>") -> Program:
    """Check a program's text. `name` stands for it in messages, and its imports are found beside that."""
    if not isinstance(source, str):
        raise UsageError(f"error: the source must be a str, not {type(source).__name__}; tegula.load reads a file")
    return Program(name, source.encode(errors="surrogatepass"))


def export_standard(name: str, namespace: dict[str, Any]) -> None:
    program = _shared_program(name, None)
    namespace.update({function: program[function] for function in program}, __all__=list(program))
