"""Each program of examples/image does its job on a made-up scene whose truth is known."""

from collections.abc import Iterator

from harness import ROOT, Array, np, run
from pictures import Case, cv2, ndimage, picture


def results(example: str, result: str, **arguments: Array) -> Iterator[Array]:
    for target in Case.targets:
        yield run(ROOT / "examples" / "image" / f"{example}.teg", [result], target, arguments)[0]


def texture(shape: tuple[int, int], sigma: float) -> Array:
    """Smooth noise from 0 to 1."""
    return cv2.normalize(ndimage.gaussian_filter(picture("f4", shape), sigma), None, 0, 1, cv2.NORM_MINMAX)


class Examples(Case):
    def test_enhancement_with_a_power_of_1_gives_the_picture_back(self) -> None:
        xray = picture("u2", (13, 18))
        for same in results("enhance", "enhanced", xray=xray, power=np.float32(1)):
            np.testing.assert_array_equal(same, xray)

    def test_enhancement_raises_faint_detail_more_than_strong(self) -> None:
        xray = np.full((15, 40), 20000, "u2")
        xray[7, 8] += 100
        xray[7, 32] += 8000
        for enhanced in results("enhance", "enhanced", xray=xray, scales=np.int32(2)):
            self.assertGreater(enhanced[7, 8], 20250)
            self.assertLess(enhanced[7, 32], 28000)

    def test_angiography_leaves_only_the_vessel(self) -> None:
        body = 5000 + 30000 * texture((26, 30), 1.5)
        agent = np.zeros((20, 24))
        agent[:, 10:13] = 0.3
        arguments = {"mask": body[3:23, 3:27].astype("u2"), "live": (body[5:25, 2:26] * np.exp(-agent)).astype("u2")}
        for shift in results("angiography", "shift", **arguments):
            self.assertEqual(shift.tolist(), [2, -1])
        for vessels in results("angiography", "vessels", **arguments):
            np.testing.assert_allclose(vessels[:-3, 2:], 127.5 - 255 * agent[:-3, 2:], atol=0.6)

    def test_diffusion_removes_speckle_and_keeps_the_edge(self) -> None:
        scene = np.full((12, 20), 50, "f4")
        scene[:, 10:] = 200
        noisy = scene * (0.7 + 0.6 * picture("f4", scene.shape))
        for smooth in results("speckle", "smooth", picture=noisy, side=np.int32(8), steps=np.int32(30)):
            self.assertLess((smooth / scene).std(), (noisy / scene).std() / 2)
            self.assertGreater((smooth[:, 10] - smooth[:, 9]).mean(), 120)
            self.assertAlmostEqual(smooth.mean(), noisy.mean(), delta=0.01)

    def test_flow_finds_a_motion_of_several_pixels(self) -> None:
        scene = 255 * texture((44, 48), 2)
        first, second = scene[6:-6, 6:-6], ndimage.shift(scene, (2.5, -1.75))[6:-6, 6:-6]
        for flow in results("flow", "flow", first=first, second=second, scales=np.int32(2)):
            error = np.hypot(flow[0] - 2.5, flow[1] + 1.75)[8:-8, 8:-8]
            self.assertLess(error.mean(), 0.1)
            self.assertLess(error.max(), 0.3)
