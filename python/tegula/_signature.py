"""A kernel's parameters and results in Python's terms."""

import collections
import functools
import keyword
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import inspect

    from ._kernel import Function


class AsWritten:
    """A type or a default that only the language can read. As an argument, it asks for the default."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


def _python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def _default(text: str, type_text: str) -> Any:
    if type_text == "border":
        return text if text in ("nearest", "wrap", "reflect", "mirror") else AsWritten(text)
    if text in ("true", "false"):
        return text == "true"
    # The type of a literal that is given for a type variable differs between the two languages.
    if type_text.islower() and "[" not in type_text and text.lstrip("-")[:1].isdigit():
        for number in (int, float):
            try:
                return number(text)
            except ValueError:
                pass
    return AsWritten(text)


def signature_of(function: "Function") -> "inspect.Signature":
    from inspect import Parameter, Signature

    parameters: list[Parameter] = []
    by_position = True
    for name, type_text, default in function.parameters:
        if name.startswith("_") and default and not function.is_kernel:
            by_position = False
            continue
        # Python has no positional parameter without a default after one that has.
        by_position = by_position and (bool(default) or all(one.default is one.empty for one in parameters))
        parameters.append(
            Parameter(
                _python_name(name),
                Parameter.POSITIONAL_OR_KEYWORD if by_position else Parameter.KEYWORD_ONLY,
                default=_default(default, type_text) if default else Parameter.empty,
                annotation=AsWritten(type_text),
            )
        )
    results = function.text.partition(") -> ")[2]
    return Signature(parameters, return_annotation=AsWritten(results) if results else Signature.empty)


def _restore_results(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return results_type(name, fields)(*values)


@functools.cache
def results_type(name: str, fields: tuple[str, ...]) -> Any:
    """A named tuple that can be pickled, although no module holds its class."""
    namedtuple: Any = collections.namedtuple
    made = namedtuple(_python_name(name), map(_python_name, fields), rename=True)
    made.__reduce__ = lambda self: (_restore_results, (name, fields, tuple(self)))
    return made
