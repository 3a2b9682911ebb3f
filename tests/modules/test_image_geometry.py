"""Resizing, warps, regions and pyramids, against SciPy and OpenCV."""

from harness import np
from pictures import BORDERS, Case, cv2, ndimage, picture

# SciPy's interpolation has its own names for two of the borders.
BETWEEN = {**BORDERS, "wrap": {"mode": "grid-wrap"}, "constant(7)": {"mode": "grid-constant", "cval": 7}}
BINOMIAL = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256


class Resize(Case):
    def test_nearest(self) -> None:
        a = picture("u1")
        for height, width in ((20, 5), (4, 31)):
            expected = ndimage.zoom(a, (height / 9, width / 13), order=0, mode="nearest", grid_mode=True)
            self.check(f"resize_nearest(a, {height}, {width})", expected, a=a)

    def test_curves(self) -> None:
        for name, curve in (("linear", cv2.INTER_LINEAR), ("cubic", cv2.INTER_CUBIC), ("lanczos", cv2.INTER_LANCZOS4)):
            for dtype, height, width in (("f4", 20, 5), ("u1", 4, 31), ("u2", 9, 13)):
                a = picture(dtype)
                expected = cv2.resize(a.astype("f4"), (width, height), interpolation=curve)
                self.check(f"resize_{name}(a, h, w)", expected, dtype, a=a, h=np.int32(height), w=np.int32(width))

    def test_borders(self) -> None:
        a = picture("f8")
        for edge, mode in BETWEEN.items():
            self.check(
                f"resize_linear(a, 27, 26, {edge})", ndimage.zoom(a, (3, 2), order=1, grid_mode=True, **mode), a=a
            )


class Warps(Case):
    def test_affine(self) -> None:
        matrix = np.array([[0.9, -0.4, 1.3], [0.35, 1.1, -2.6]])
        for dtype, (edge, mode) in zip(("f8", "u1", "f4", "i2", "u2"), BETWEEN.items(), strict=True):
            a = picture(dtype)
            expected = ndimage.affine_transform(a.astype("f8"), matrix, output_shape=(11, 12), order=1, **mode)
            self.check(f"warp_affine(a, m, 11, 12, {edge})", expected, dtype, a=a, m=matrix)

    def test_a_matrix_of_integers(self) -> None:
        a = picture("u1", (6, 6))
        self.check("warp_affine(a, [[0, 1, 0], [-1, 0, 5]])", np.rot90(a), a=a)

    def test_sample(self) -> None:
        a = picture("u1")
        for y, x in ((2.25, 7.5), (-3.5, 1e12)):
            expected = ndimage.map_coordinates(a.astype("f4"), [[y], [min(x, 99)]], order=1, mode="nearest")[0]
            self.check("sample(a, y, x)", expected, a=a, y=np.float32(y), x=np.float32(x))


class Regions(Case):
    def test_crop(self) -> None:
        a = picture("u2")
        self.check("crop(a, 2, 3, 4, 5)", a[2:6, 3:8], a=a)
        self.check("crop(a, -2, 10, 4, 5)", np.pad(a, 2)[:4, 12:], a=a)
        self.check("crop(a, -2, -3, 13, 19, mirror)", cv2.copyMakeBorder(a, 2, 2, 3, 3, cv2.BORDER_REFLECT_101), a=a)

    def test_paste(self) -> None:
        a, patch = picture("u1"), picture("u1", (3, 4), seed=2)
        for top, left in ((2, 5), (-1, 11), (8, -2), (12, 0)):
            expected = np.pad(a, 9)
            expected[top + 9 : top + 12, left + 9 : left + 13] = patch
            self.check("paste(a, p, y, x)", expected[9:-9, 9:-9], a=a, p=patch, y=np.int32(top), x=np.int32(left))


class Pyramids(Case):
    def test_down(self) -> None:
        a = picture("f4", (9, 12))
        self.check("pyramid_down(a)", cv2.pyrDown(a), a=a)
        a = picture("u2", (8, 13))
        for edge, mode in BORDERS.items():
            expected = ndimage.correlate(a.astype("f8"), BINOMIAL, **mode)[::2, ::2]
            self.check(f"pyramid_down(a, {edge})", expected, a.dtype, a=a)

    def test_up(self) -> None:
        a = picture("f4", (5, 6))
        # OpenCV mirrors the fine picture, which differs in the last two rows and columns.
        self.check("pyramid_up(a, 8, 10)", cv2.pyrUp(a)[:8, :10], a=a)
        a = picture("u1", (5, 6))
        for edge, padding in (
            ("nearest", "edge"),
            ("wrap", "wrap"),
            ("mirror", "reflect"),
            ("constant(0)", "constant"),
        ):
            spread = np.kron(np.pad(a, 1, padding), [[4.0, 0], [0, 0]])
            self.check(f"pyramid_up(a, 9, 12, {edge})", ndimage.correlate(spread, BINOMIAL)[2:11, 2:14], a.dtype, a=a)
