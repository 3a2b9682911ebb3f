"""Filters for pictures and volumes: the standard module `image`."""

from typing import TYPE_CHECKING

from ._program import Kernel, export_standard

export_standard("image", globals())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Kernel: ...
