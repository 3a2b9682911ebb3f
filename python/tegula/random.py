"""Counter-based random numbers: the standard module `random`."""

from typing import TYPE_CHECKING

from ._program import Kernel, export_standard

export_standard("random", globals())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Kernel: ...
