"""The filters over windows, against SciPy and OpenCV."""

import unittest
from collections.abc import Iterator
from typing import Any

from harness import TARGETS, Array, np
from pictures import BORDERS, Case, cv2, ndimage, picture

VOLUME = (4, 5, 7)
SOBEL = np.outer([1, 2, 1], [-1, 0, 1])
SCHARR = np.outer([3, 10, 3], [-1, 0, 1])


def variants(shape: tuple[int, ...] = (9, 13)) -> Iterator[tuple[Array, str, dict[str, Any]]]:
    """Every border, each with a picture of another type."""
    for dtype, (edge, mode) in zip(("f4", "u2", "f8", "i2", "u1"), BORDERS.items(), strict=True):
        yield picture(dtype, shape), edge, mode


def widened(a: Array) -> Array:
    return a if a.dtype.kind == "f" else a.astype("i4")


class Masks(Case):
    def test_correlate_and_convolve(self) -> None:
        mask = picture("i1", (3, 4))
        for a, edge, mode in variants():
            self.check(f"correlate(a, m, {edge})", ndimage.correlate(widened(a), mask, **mode), a=a, m=mask)
            self.check(f"convolve(a, m, {edge})", ndimage.convolve(widened(a), mask, **mode), a=a, m=mask)

    def test_a_written_mask_of_floats_gives_floats(self) -> None:
        a = picture("u1")
        self.check("convolve(a, [[0.5, 1], [2, -3]])", ndimage.convolve(a.astype("f4"), [[0.5, 1], [2, -3]]), a=a)

    def test_separable(self) -> None:
        for a, edge, mode in variants():
            rows = ndimage.correlate1d(widened(a), [1, -2, 5, 3], 1, **mode)
            expected = ndimage.correlate1d(rows, [2, 7, 1], 0, **mode)
            self.check(f"correlate_separable(a, [2, 7, 1], [1, -2, 5, 3], {edge})", expected, a=a)


class Smoothing(Case):
    def test_gaussian(self) -> None:
        for name, shape in (("gaussian", (9, 13)), ("gaussian3d", VOLUME)):
            for a, edge, mode in variants(shape):
                expected = ndimage.gaussian_filter(a.astype("f8"), 1.25, radius=3, **mode)
                self.check(f"{name}(a, 1.25, 3, {edge})", expected, a.dtype, a=a)

    def test_the_radius_follows_from_a_constant_sigma(self) -> None:
        a = picture("f8")
        for sigma in (0, 0.75, 2):
            self.check(f"gaussian(a, {sigma})", ndimage.gaussian_filter(a, sigma), a=a)

    def test_sigma_and_radius_may_be_arguments(self) -> None:
        a = picture("f4")
        expected = ndimage.gaussian_filter(a, 1.5, radius=2)
        self.check("gaussian(a, s, r)", expected, a=a, s=np.float32(1.5), r=np.int32(2))

    def test_box(self) -> None:
        for name, shape in (("box", (9, 13)), ("box3d", VOLUME)):
            for a, edge, mode in variants(shape):
                self.check(f"{name}(a, 2, {edge})", ndimage.uniform_filter(a.astype("f8"), 5, **mode), a.dtype, a=a)

    def test_bilateral(self) -> None:
        y, x = np.mgrid[-2:3, -2:3]
        disc = y * y + x * x <= 4

        def mean(window: Array, sigma: float) -> Array:
            step = (window - window[len(window) // 2]) / sigma
            return np.average(window, weights=np.exp(-0.5 * ((y * y + x * x)[disc] / 1.5**2 + step**2)))

        for a, edge, mode in variants():
            sigma = 0.25 if a.dtype.kind == "f" else np.iinfo(a.dtype).max // 4
            expected = ndimage.generic_filter(a.astype("f8"), mean, footprint=disc, extra_arguments=(sigma,), **mode)
            self.check(f"bilateral(a, 1.5, {sigma}, 2, {edge})", expected, a.dtype, a=a)
        a = picture("u1")
        self.check("bilateral(a, 2, 40, 3, mirror)", cv2.bilateralFilter(a, 7, 40, 2), within=1, a=a)

    def test_unsharp(self) -> None:
        for a, edge, mode in variants():
            expected = a + 1.5 * (a - ndimage.gaussian_filter(a.astype("f8"), 1, radius=2, **mode))
            self.check(f"unsharp(a, 1, 1.5, 2, {edge})", expected, a.dtype, a=a)


class Ranks(Case):
    def compare(self, name: str, reference: Any) -> None:
        for suffix, shape, radius in (("", (9, 13), 2), ("3d", VOLUME, 1)):
            for a, edge, mode in variants(shape):
                self.check(f"{name}{suffix}(a, {radius}, {edge})", reference(a, size=2 * radius + 1, **mode), a=a)

    def test_median(self) -> None:
        self.compare("median", ndimage.median_filter)

    def test_erode(self) -> None:
        self.compare("erode", ndimage.grey_erosion)

    def test_dilate(self) -> None:
        self.compare("dilate", ndimage.grey_dilation)

    def test_opening(self) -> None:
        self.compare("opening", ndimage.grey_opening)

    def test_closing(self) -> None:
        self.compare("closing", ndimage.grey_closing)

    def test_masks_of_bool(self) -> None:
        a = picture("f4") < 0.8
        self.check("opening(a, 1, constant(false))", ndimage.binary_opening(a, np.ones((3, 3))), a=a)


class Derivatives(Case):
    def test_sobel_and_scharr(self) -> None:
        for name, mask in (("sobel_x", SOBEL), ("sobel_y", SOBEL.T), ("scharr_x", SCHARR), ("scharr_y", SCHARR.T)):
            for a, edge, mode in variants():
                self.check(f"{name}(a, {edge})", ndimage.correlate(widened(a), mask, **mode), a=a)

    def test_laplacian(self) -> None:
        for a, edge, mode in variants():
            self.check(f"laplacian(a, {edge})", ndimage.laplace(widened(a), **mode), a=a)

    def test_harris(self) -> None:
        for dtype, radius, edge, mode in (
            ("f4", 1, "mirror", cv2.BORDER_REFLECT_101),
            ("u1", 2, "reflect", cv2.BORDER_REFLECT),
        ):
            a = picture(dtype)
            expected = cv2.cornerHarris(a.astype("f4"), 2 * radius + 1, 3, 0.05, borderType=mode)
            self.check(f"harris(a, {radius}, 0.05, {edge})", expected, a=a)

    def test_canny(self) -> None:
        for seed in (1, 2):
            a = ndimage.gaussian_filter(picture("u1", (20, 24), seed), 1)
            expected = cv2.Canny(a, 40, 130, L2gradient=True) > 0
            strong, weak = (np.count_nonzero(cv2.Canny(a, t, t, L2gradient=True)) for t in (130, 40))
            self.assertTrue(0 < strong < expected.sum() < weak)
            self.check("canny(a, 40, 130)", expected, a=a)

    def test_canny_follows_a_long_weak_edge(self) -> None:
        a = np.zeros((6, 40), "u1")
        a[3:] = np.linspace(60, 20, 40)
        expected = cv2.Canny(a, 50, 230, L2gradient=True) > 0
        self.assertTrue(expected[:, -1].any())
        self.check("canny(a, 50, 230)", expected, a=a)


@unittest.skipUnless("cpu" in TARGETS, "compiling takes long; TEGULA_TEST_ALL=1 runs it")
class WholeVectorsAndTiles(Case):
    def test_filters(self) -> None:
        a, f = picture("u1", (75, 211)), picture("f4", (75, 211))
        self.check("gaussian(a, 1.5)", ndimage.gaussian_filter(a.astype("f8"), 1.5), a.dtype, a=a)
        self.check("bilateral(a, 2, 40, 2, mirror)", cv2.bilateralFilter(a, 5, 40, 2), within=1, a=a)
        self.check("median(a)", ndimage.median_filter(a, 3), a=a)
        self.check("opening(a, 2)", ndimage.grey_opening(a, 5), a=a)
        self.check("sobel_x(a)", ndimage.sobel(widened(a)), a=a)
        self.check("harris(a, 1, 0.04, mirror)", cv2.cornerHarris(f, 3, 3, 0.04), a=f)
        self.check("canny(a, 300, 700)", cv2.Canny(a, 300, 700, L2gradient=True) > 0, a=a)
        self.check("pyramid_down(a)", cv2.pyrDown(f), a=f)

    def test_a_radius_larger_than_a_threads_rows(self) -> None:
        a = picture("f4", (48, 150))
        self.check("box(a, 30)", ndimage.uniform_filter(a, 61), a=a)
        self.check("erode(a, 30)", ndimage.minimum_filter(a, 61), a=a)


class KnownFaults(Case):
    def test_white_stays_white(self) -> None:
        a = np.full((6, 7), 65535, "u2")
        for call in (
            "gaussian(a, 0.8)",
            "gaussian(a, 3)",
            "box(a, 1)",
            "box(a, 5)",
            "bilateral(a, 2, 100)",
            "unsharp(a, 1)",
        ):
            self.check(call, a, a=a)
        for name in ("resize_linear", "resize_cubic", "resize_lanczos", "pyramid_up"):
            self.check(f"{name}(a, 11, 13)", np.full((11, 13), 65535, "u2"), a=a)
        self.check("pyramid_down(a)", a[::2, ::2], a=a)
        for call in ("gaussian3d(a, 1.3)", "box3d(a, 3)"):
            self.check(call, a[None], a=a[None])

    def test_sobel_of_8_bits_reaches_1020(self) -> None:
        a = np.tile(np.array([0, 0, 255, 255, 0, 0], "u1"), (3, 1))
        expected = np.tile(np.array([0, 1020, 1020, -1020, -1020, 0], "i4"), (3, 1))
        self.check("sobel_x(a)", expected, a=a)
        self.check("sobel_y(a)", expected.T, a=a.T)

    def test_a_nan_spoils_only_its_windows(self) -> None:
        clean = picture("f4", (12, 21))
        a = clean.copy()
        a[4, 6] = a[11, 20] = np.nan
        spoiled = ndimage.maximum_filter(np.isnan(a), 5)
        for call, expected in (
            ("box(a, 2)", ndimage.uniform_filter(clean, 5)),
            ("gaussian(a, 1, 2)", ndimage.gaussian_filter(clean, 1, radius=2)),
            ("erode(a, 2)", ndimage.minimum_filter(clean, 5)),
            ("dilate(a, 2)", ndimage.maximum_filter(clean, 5)),
            ("median(a, 2)", ndimage.median_filter(clean, 5)),
        ):
            self.check(call, np.where(spoiled, np.nan, expected), a=a)

    def test_a_radius_larger_than_the_picture(self) -> None:
        for shape in ((1, 1), (3, 4)):
            for a, edge, mode in variants(shape):
                self.check(f"box(a, 9, {edge})", ndimage.uniform_filter(a.astype("f8"), 19, **mode), a.dtype, a=a)

    def test_senseless_arguments_are_refused(self) -> None:
        a = picture("u1")
        for call in ("gaussian(a, 1, r)", "box(a, r)", "erode(a, r)", "dilate(a, r)", "bilateral(a, 1, 1, r)"):
            self.check_refused(call, "the radius must not be negative", a=a, r=np.int32(-1))
        self.check_refused("gaussian(a, -1, 2)", "sigma must not be negative", a=a)
        self.check_refused("bilateral(a, 1, 0)", "both sigmas must be above 0", a=a)
        self.check_refused("canny(a, 9, 3)", "low <= high", a=a)
        self.check_refused("sobel_x(a)", "would wrap", a=picture("u4"))
