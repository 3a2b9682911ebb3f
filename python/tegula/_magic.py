"""The `%%tegula` cell of IPython and Jupyter."""

import sys
from typing import Any

from ._errors import UsageError
from ._program import compile


def load_ipython_extension(shell: Any) -> None:
    """Register `%%tegula`. IPython calls this for `%load_ext tegula`."""

    def tegula(line: str, cell: str) -> None:
        """Define the cell's kernels and functions as variables. `%%tegula NAME` defines one Program instead."""
        name = line.strip()
        if name and not name.isidentifier():
            raise UsageError(f"error: %%tegula takes a name for the program, or nothing, not {name!r}")
        # The first line stands for the magic's own, so that messages count lines as the editor does.
        program = compile("\n" + cell, "<cell>")
        shell.push({name: program} if name else {function: program[function] for function in program})

    shell.register_magic_function(tegula, magic_kind="cell")


def register_if_in_ipython() -> None:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell is not None:
        load_ipython_extension(shell)
