"""Filters, transforms and windows for signals: the standard module `dsp`."""

from typing import TYPE_CHECKING

from ._program import Kernel, export_standard

export_standard("dsp", globals())

if TYPE_CHECKING:

    def __getattr__(name: str) -> Kernel: ...
