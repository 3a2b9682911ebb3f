"""Histograms, sums and colour, against NumPy and OpenCV."""

from harness import np
from pictures import Case, cv2, ndimage, picture

COLOUR = (5, 7, 3)


class Levels(Case):
    def test_histogram(self) -> None:
        a = picture("u1")
        self.check("histogram(a)", np.bincount(a.ravel(), minlength=256), a=a)
        a = picture("u2")
        self.check("histogram(a)", np.bincount(a.ravel(), minlength=65536), a=a)
        self.check("histogram(a, 1024)", np.bincount(a.ravel() >> 6, minlength=1024), a=a >> 6)

    def test_values_outside_the_levels_are_refused(self) -> None:
        self.check_refused("histogram(a, 100)", "not below `levels`", a=picture("u1"))
        self.check_refused("equalise(a, 257)", "cannot hold that many levels", a=picture("u1"))
        self.check_refused("otsu(a)", "a pixel is negative", a=picture("i1"))

    def test_histogram_between(self) -> None:
        a = picture("f4")
        a[0, :4] = 0.25, 0.75, np.nan, np.inf
        self.check("histogram_between(a, 10, 0.25, 0.75)", np.histogram(a, 10, (0.25, 0.75))[0], a=a)
        a = picture("u1", (20, 30))
        self.check("histogram_between(a, 30, 10, 220)", np.histogram(a, 30, (10, 220))[0], a=a)

    def test_equalise(self) -> None:
        for a in (picture("u1", (9, 12)) // 3 + 20, np.full((3, 4), 9, "u1")):
            self.check("equalise(a)", cv2.equalizeHist(a), a=a)

    def test_equalise_fills_the_levels_given(self) -> None:
        a = np.array([[700, 30], [31, 500]], "u2")
        self.check("equalise(a, 1024)", np.array([[1023, 0], [341, 682]], "u2"), a=a)

    def test_otsu(self) -> None:
        for call, a in (
            ("otsu(a)", ndimage.uniform_filter(picture("u1"), 2)),
            ("otsu(a)", np.full((3, 4), 9, "u1")),
            ("otsu(a, 1024)", picture("u2") >> 6),
        ):
            self.check(call, np.array(cv2.threshold(a, 0, 1, cv2.THRESH_OTSU)[0], a.dtype), a=a)

    def test_window_level(self) -> None:
        a = picture("i2") // 64
        self.check("window_level(a, 400, 40)", np.interp(a, (-160, 240), (0, 255)), "u1", a=a)

    def test_integral(self) -> None:
        for dtype, total in (("u1", "i8"), ("u2", "i8"), ("f4", "f4"), ("f8", "f8")):
            a = picture(dtype)
            self.check("integral(a)", cv2.integral(a, sdepth=cv2.CV_64F).astype(total), a=a)


class Colour(Case):
    def test_grey(self) -> None:
        for dtype in ("u1", "u2", "f4"):
            a = picture(dtype, COLOUR)
            self.check("rgb_to_grey(a)", cv2.cvtColor(a.astype("f4"), cv2.COLOR_RGB2GRAY), dtype, a=a)
        a = picture("u1")
        self.check("grey_to_rgb(a)", cv2.cvtColor(a, cv2.COLOR_GRAY2RGB), a=a)

    def test_ycbcr(self) -> None:
        # OpenCV puts Cr first, and has the factors to three places.
        for dtype, within in (("u1", 1), ("u2", 33), ("f4", 5e-4)):
            a = picture(dtype, COLOUR)
            self.check("rgb_to_ycbcr(a)", cv2.cvtColor(a, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]], within=within, a=a)
            self.check("ycbcr_to_rgb(a)", cv2.cvtColor(a, cv2.COLOR_YCrCb2RGB), within=within, a=a[..., [0, 2, 1]])
        a = picture("f8", COLOUR)
        self.check("ycbcr_to_rgb(image.rgb_to_ycbcr(a))", a, a=a)

    def test_hsv(self) -> None:
        a = picture("u1", COLOUR)
        a[0, :3] = (0, 0, 0), (9, 9, 9), (255, 255, 0)
        hsv = cv2.cvtColor(a.astype("f4"), cv2.COLOR_RGB2HSV)
        self.check("rgb_to_hsv(a)", hsv, a=a)
        self.check("hsv_to_rgb(a)", cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), a=hsv)
