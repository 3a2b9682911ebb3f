"""The image workloads in Halide. Sizes and parameters are constants, and square windows are taken apart by hand."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

from protocol import need

hl = need("halide")
x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")
Size = tuple[int, int]  # Width and height.


def stage(value: Any, *variables: Any) -> Any:
    func = hl.Func()
    func[variables or (x, y)] = value
    return func


def total(terms: Iterable[Any]) -> Any:
    return reduce(lambda a, b: a + b, terms)


def bounds(size: Size) -> list[Any]:
    return [hl.Range(0, extent) for extent in size]


def nearest(func: Any, size: Size) -> Any:
    return hl.BoundaryConditions.repeat_edge(func, bounds(size))


def separable(func: Any, weights: list[float]) -> Any:
    taps = [(hl.f32(weight), k - len(weights) // 2) for k, weight in enumerate(weights)]
    rows = stage(total(weight * func[x + k, y] for weight, k in taps))
    return stage(total(weight * rows[x, y + k] for weight, k in taps))


def unsharp(img: Any, size: Size) -> Any:
    bell = [math.exp(-0.5 * (k / 1.5) ** 2) for k in range(-3, 4)]
    smooth = separable(nearest(img, size), [value / sum(bell) for value in bell])
    return stage(img[x, y] + hl.f32(0.8) * (img[x, y] - smooth[x, y]))


def binomial(img: Any, size: Size) -> Any:
    """A row is one run of bytes, which the autoschedulers vectorise far better than an axis of three colours."""
    width, height = size[0] // 3, size[1]
    taps = list(zip((1, 4, 6, 4, 1), range(-2, 3), strict=True))
    column = hl.select(x < 0, x % 3 - x // 3 * 3, x >= 3 * width, (2 * width - 2 - x // 3) * 3 + x % 3, hl.likely(x))
    beside = stage(img[hl.clamp(column, 0, 3 * width - 1), y])
    inside = hl.BoundaryConditions.mirror_interior(beside, [hl.Range(hl.Expr(), hl.Expr()), hl.Range(0, height)])
    rows = stage(total(weight * hl.u16(inside[x + 3 * k, y]) for weight, k in taps))
    return stage(hl.u8((total(weight * rows[x, y + k] for weight, k in taps) + 128) >> 8))


def harris(img: Any, size: Size) -> Any:
    at = nearest(img, size)
    taps = ((1, -1), (2, 0), (1, 1))
    across = stage(total(weight * (at[x + 1, y + k] - at[x - 1, y + k]) for weight, k in taps))
    down = stage(total(weight * (at[x + k, y + 1] - at[x + k, y - 1]) for weight, k in taps))

    def window_sum(one: Any, other: Any) -> Any:
        product = nearest(stage(one[x, y] * other[x, y]), size)
        return stage(total(product[x + dx, y + dy] for dy in (-1, 0, 1) for dx in (-1, 0, 1)))[x, y]

    a, b, d = window_sum(across, across), window_sum(across, down), window_sum(down, down)
    return stage(a * d - b * b - hl.f32(0.04) * (a + d) * (a + d))


def bilateral(img: Any, size: Size) -> Any:
    at = nearest(img, size)
    weighted, weights = [], []
    for dy in range(-3, 4):
        for dx in range(-3, 4):
            contrast = at[x + dx, y + dy] - at[x, y]
            weights.append(hl.exp(hl.f32(-(dx * dx + dy * dy) / 8) - 50 * contrast * contrast))
            weighted.append(weights[-1] * at[x + dx, y + dy])
    return stage(total(weighted) / total(weights))


def exchanges(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange: the pairs to put in order, one after another, to sort `count` values."""
    top = 1 << (count - 1).bit_length() - 1
    for p in (top >> shift for shift in range(top.bit_length())):
        q, r, distance = top, 0, p
        while distance > 0:
            yield from ((i, i + distance) for i in range(count - distance) if i & p == r)
            distance, q, r = q - p, q // 2, p


def despeckle(img: Any, size: Size) -> Any:
    at = hl.BoundaryConditions.mirror_image(img, bounds(size))
    values = [at[x + dx, y + dy] for dy in range(-2, 3) for dx in range(-2, 3)]
    for i, j in exchanges(len(values)):
        values[i], values[j] = hl.min(values[i], values[j]), hl.max(values[i], values[j])
    return stage(values[len(values) // 2])


def opening(img: Any, size: Size) -> Any:
    def extreme(pick: Callable[[Any, Any], Any], func: Any, outside: int) -> Any:
        at = hl.BoundaryConditions.constant_exterior(func, hl.u8(outside), bounds(size))
        rows = stage(reduce(pick, (at[x + k, y] for k in range(-2, 3))))
        return stage(reduce(pick, (rows[x, y + k] for k in range(-2, 3))))

    return extreme(hl.max, extreme(hl.min, img, 255), 0)


def multiresolution(level: Any, size: Size, below: int = 4) -> Any:
    if below == 0:
        return level
    half = ((size[0] + 1) // 2, (size[1] + 1) // 2)

    def grow(small: Any) -> Any:
        at = nearest(small, half)
        return stage(hl.f32(0.25) * total(at[(x + dx) // 2, (y + dy) // 2] for dy in (0, 1) for dx in (0, 1)))[x, y]

    coarse = stage(separable(nearest(level, size), [0.25, 0.5, 0.25])[2 * x, 2 * y])
    detail = stage(level[x, y] - grow(coarse))[x, y]
    return stage(grow(multiresolution(coarse, half, below - 1)) + 2 * detail / (1 + hl.abs(detail)))


PIPELINES: dict[str, Callable[[Any, Size], Any]] = {
    pipeline.__name__: pipeline
    for pipeline in (unsharp, binomial, harris, bilateral, despeckle, opening, multiresolution)
}
