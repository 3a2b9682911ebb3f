"""Stencils, image pipelines and maps, planned from a model and compiled for the CPU or a GPU.

program = tegula.load("heat.teg")
later = program.heat(u, steps=100)
blurred = tegula.image.gaussian(picture, sigma=2)
"""

import importlib
from typing import TYPE_CHECKING, NamedTuple

from . import _core
from ._errors import Error, UsageError
from ._explanation import Explanation
from ._kernel import Kernel, Stream
from ._magic import load_ipython_extension, register_if_in_ipython
from ._program import Program, compile, load
from ._ranks import Part

__all__ = [
    "Error",
    "Explanation",
    "Kernel",
    "Part",
    "Program",
    "Statistics",
    "Stream",
    "UsageError",
    "compile",
    "dsp",
    "image",
    "linalg",
    "load",
    "load_ipython_extension",
    "random",
    "release",
    "statistics",
]
__version__: str = _core.version

if TYPE_CHECKING:
    from . import dsp, image, linalg, random
else:

    def __getattr__(name):
        if name in __all__:
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


class Statistics(NamedTuple):
    """What calls have needed since the process began. Streams are not counted."""

    plans: int
    """Calls that were planned, since their types, shapes, integers or borders were new."""
    modules: int
    """Those whose code was not loaded yet."""
    compilations: int
    """Those whose code was not in the disk cache either."""
    copies: int
    """Array arguments that were converted, or moved to another device."""


def statistics() -> Statistics:
    """Count the plans, compilations and copies so far."""
    return Statistics(*_core.statistics())


def release() -> None:
    """Free the plans, threads and memory that are kept for later calls."""
    _core.release()


register_if_in_ipython()
