"""A plan, to read or to look at."""

import os
from types import SimpleNamespace

from . import _core


class Explanation:
    """The plan for a call, and why it won. It prints as `tegula explain` does, and draws itself in a notebook.

    Its attributes are the fields of `tegula explain --json`.
    """

    device: str
    plan_seconds: float
    predicted_seconds: float
    schedule: str
    kernels: list[SimpleNamespace]
    candidates: list[SimpleNamespace]
    dropped_pins: list[SimpleNamespace]

    def __init__(self, plan: _core.Plan) -> None:
        """Use `Kernel.explain`."""
        import json

        self._plan = plan
        vars(self).update(vars(json.loads(plan.json(), object_hook=lambda fields: SimpleNamespace(**fields))))

    def source(self) -> str:
        """The generated code."""
        return self._plan.source()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page that `tegula explain --html` does."""
        page = self._plan.document()
        with open(path, "w", encoding="utf-8") as file:
            file.write(page)

    def __repr__(self) -> str:
        return self._plan.text().rstrip("\n")

    def _repr_html_(self) -> str:
        return self._plan.fragment()
