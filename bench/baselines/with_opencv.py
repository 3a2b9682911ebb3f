"""The image workloads from OpenCV's own filters, into arrays that are made beforehand."""

import os
import sys
from collections.abc import Callable
from typing import Any

from protocol import Simulation, need, returning, serve_call

cv2 = need("cv2")
numpy = need("numpy")
NEAREST = cv2.BORDER_REPLICATE


def enhancer(shape: tuple[int, ...], below: int) -> Callable[[Any], Any]:
    """One level of `multiresolution`, with those below it. The extents must be even."""
    if below == 0:
        return lambda level: level
    half = (shape[0] // 2, shape[1] // 2)
    coarse = numpy.empty(half, numpy.float32)
    work, detail, out = (numpy.empty(shape, numpy.float32) for _ in range(3))
    weights = numpy.array([0.25, 0.5, 0.25], numpy.float32)
    enhance_coarse = enhancer(half, below - 1)

    def grow(small: Any) -> Any:
        cv2.resize(small, shape[::-1], work, interpolation=cv2.INTER_NEAREST)
        return cv2.sepFilter2D(work, -1, 2 * weights[::2], 2 * weights[::2], out, (0, 0), 0, NEAREST)

    def enhance(level: Any) -> Any:
        cv2.sepFilter2D(level, -1, weights, weights, work, borderType=NEAREST)
        cv2.resize(work, half[::-1], coarse, interpolation=cv2.INTER_NEAREST)
        cv2.subtract(level, grow(coarse), detail)
        cv2.divide(detail, cv2.add(cv2.absdiff(detail, 0, work), 1, work), detail, 2)
        return cv2.add(grow(enhance_coarse(coarse)), detail, out)

    return enhance


def prepare(workload: str, arguments: dict[str, Any]) -> list[Simulation]:
    cv2.setNumThreads(int(os.environ.get("OMP_NUM_THREADS", "-1")))
    img = arguments["img"]
    out = numpy.empty_like(img)
    if workload == "multiresolution":
        enhance = enhancer(img.shape, 4)
        return [returning(lambda: enhance(img))]
    if workload == "harris":
        # OpenCV divides each gradient by 12.
        return [returning(lambda: cv2.cornerHarris(img, 3, 3, 0.04, out, NEAREST), lambda found: found * 12**4)]
    filters: dict[str, Callable[[], Any]] = {
        "unsharp": lambda: cv2.addWeighted(
            img, 1.8, cv2.GaussianBlur(img, (7, 7), 1.5, out, borderType=NEAREST), -0.8, 0, out
        ),
        "binomial": lambda: cv2.GaussianBlur(img, (5, 5), 0, out),
        "bilateral": lambda: cv2.bilateralFilter(img, 7, 0.1, 2, out, NEAREST),
        "despeckle": lambda: cv2.medianBlur(img, 5, out),
        "opening": lambda: cv2.morphologyEx(img, cv2.MORPH_OPEN, numpy.ones((5, 5), numpy.uint8), out),
    }
    return [returning(filters[workload])]


if __name__ == "__main__":
    serve_call(sys.argv[1:], prepare)
