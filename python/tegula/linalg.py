"""Small dense matrices: the standard module `linalg`."""

from typing import TYPE_CHECKING

from ._program import Kernel, export_standard

export_standard("linalg", globals())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Kernel: ...
