"""The arrays of other libraries. The extension itself reads only NumPy's, and DLPack capsules."""

import sys
from typing import Any

import numpy as np
from numpy import ndarray

from ._errors import Error
from ._signature import AsWritten

__all__ = ["adapt", "ndarray", "wrap"]

# DLPack's numbers for devices: the CPU and CUDA's pinned memory; CUDA and its managed memory.
_ON_HOST = (1, 3)
_ON_CUDA = (2, 13)
# Kernels run on CUDA's legacy default stream. The producer makes that wait for its own work.
_LEGACY_STREAM = 1
# Their arrays never change, although their capsules do not say so.
_IMMUTABLE_LIBRARIES = ("jax", "jaxlib", "tensorflow")


def _libraries_of(value: Any) -> list[str]:
    return [str(kind.__module__).partition(".")[0] for kind in type(value).__mro__]


def _capsule(value: Any, name: str, writes: bool) -> Any:
    kind = value.__dlpack_device__()[0]
    if kind not in _ON_HOST + _ON_CUDA:
        raise Error(f"error: {name!r} is on a device that is neither the host nor CUDA's; move it to the host")
    # PyTorch negates and conjugates by a flag, which DLPack lacks.
    if "torch" in _libraries_of(value) and (value.is_neg() or value.is_conj()):
        if writes:
            raise Error(f"error: the array for {name!r} is a negated or conjugated view, and cannot be filled")
        value = value.resolve_neg().resolve_conj()
    stream = {"stream": _LEGACY_STREAM} if kind in _ON_CUDA else {}
    try:
        return value.__dlpack__(max_version=(1, 1), copy=False if writes else None, **stream)
    except TypeError:
        return value.__dlpack__(**stream)


def _numeric(array: Any, name: str) -> Any:
    """The array in a type that the extension reads."""
    if array.dtype == object:
        array = np.array(array.tolist()).reshape(array.shape)
    if array.dtype.char in "?bBhHiIlLqQefdFD":
        return array
    if array.dtype.kind in "fc" or (array.dtype.kind == "V" and np.can_cast(array.dtype, np.float64)):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    raise Error(f"error: {name!r} must hold numbers, but holds {array.dtype.name}")


def _as_numpy(value: Any) -> Any:
    return np.asarray(memoryview(value) if isinstance(value, bytes) else value)


def _exact_integers(items: Any, rounded: Any) -> Any:
    """NumPy rounds a list to floats if only some of its integers need 64 unsigned bits."""
    exact = np.array(items, dtype=object)
    fits = all(isinstance(item, (int, np.integer)) and 0 <= int(item) < 2**64 for item in exact.flat)
    return exact.astype(np.uint64) if fits else rounded


def _argument(value: Any, name: str) -> Any:
    if isinstance(value, AsWritten):
        return None
    if "numpy.ma" in sys.modules and np.ma.isMaskedArray(value) and np.ma.is_masked(value):
        raise Error(f"error: {name!r} has masked elements, and kernels know no masks; use its method filled")
    if hasattr(value, "__dlpack__") and not isinstance(value, ndarray):
        return _capsule(value, name, False)
    array = _as_numpy(value)
    if isinstance(value, (list, tuple)) and array.dtype == np.float64 and array.size and array.max() >= 2.0**63:
        array = _exact_integers(value, array)
    if array.dtype == object and array.ndim == 0 and not isinstance(value, ndarray):
        raise Error(f"error: {name!r} must be an array or a number, not a {type(value).__name__}")
    return _numeric(array, name)


def _place(value: Any, name: str) -> Any:
    if any(library in _IMMUTABLE_LIBRARIES for library in _libraries_of(value)):
        raise Error(f"error: the array for {name!r} is read-only")
    if hasattr(value, "__dlpack__") and not isinstance(value, ndarray):
        return _capsule(value, name, True)
    if "numpy.ma" in sys.modules and np.ma.isMaskedArray(value):
        raise Error(f"error: the array for {name!r} is masked, and kernels know no masks")
    array = np.asarray(value if isinstance(value, ndarray) else memoryview(value))
    if not array.flags.writeable:
        raise Error(f"error: the array for {name!r} is read-only")
    if _numeric(array, name) is not array:
        raise Error(f"error: the array for {name!r} holds {array.dtype.name}, which no result does")
    return array


def adapt(value: Any, name: str, writes: bool) -> Any:
    """A NumPy array or a DLPack capsule, or None for an argument that asks for its default."""
    try:
        return _place(value, name) if writes else _argument(value, name)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        role = "take the result" if writes else "be the argument"
        raise Error(f"error: this {type(value).__name__} cannot {role} {name!r}: {cause}") from cause


def wrap(result: Any, like: Any) -> Any:
    """A result, which has DLPack and on the host the buffer protocol, as an array of the library of `like`."""
    if hasattr(like, "__dlpack__") and not isinstance(like, ndarray):
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(result)
        for library in _libraries_of(like):
            if hasattr(sys.modules.get(library), "from_dlpack"):
                return sys.modules[library].from_dlpack(result)
    return np.asarray(result)[()] if result.__dlpack_device__()[0] in _ON_HOST else result
