"""What the tests of the `image` module share."""

import importlib
from typing import Any

from harness import Array, ModuleCase, np, parameters

# The linters run without these packages.
ndimage = importlib.import_module("scipy.ndimage")
cv2 = importlib.import_module("cv2")

# Each border as Tegula spells it, and as SciPy does.
BORDERS: dict[str, dict[str, Any]] = {
    **{mode: {"mode": mode} for mode in ("nearest", "wrap", "reflect", "mirror")},
    "constant(7)": {"mode": "constant", "cval": 7},
}


def picture(dtype: str, shape: tuple[int, ...] = (9, 13), seed: int = 1) -> Array:
    """Noise over the whole range of an integer type, or from 0 to 1."""
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.random(shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


class Case(ModuleCase):
    module = "image"
    sized = False

    def check(self, call: str, expected: Array, dtype: Any = None, within: float = 0, **arguments: Array) -> None:
        """`image.CALL` has the shape of `expected`, the type `dtype` or that of `expected`, and its values.

        Real values that are expected of an integer type are saturated, and may be rounded either way only at a half.
        """
        dtype = np.dtype(dtype or expected.dtype)
        if dtype.kind == "f":
            within += 32 * np.finfo(dtype).eps * np.nanmax(np.abs(expected))
        elif expected.dtype.kind == "f":
            expected = np.clip(expected, np.iinfo(dtype).min, np.iinfo(dtype).max)
            within += 0.5 + 8 * np.finfo("f4").eps * np.abs(expected).max()
        with self.subTest(call, arguments=parameters(arguments)):
            for actual in self.evaluate(call, **arguments):
                self.assertEqual((actual.dtype, actual.shape), (dtype, expected.shape))
                np.testing.assert_allclose(actual.astype("f8"), expected.astype("f8"), rtol=0, atol=within)
