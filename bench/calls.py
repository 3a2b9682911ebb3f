"""The benchmark programs that are one call with no time loop: their arguments, sizes and goals."""

import json
import math
import random
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from workloads import BENCH, EXAMPLES, Shape

# For each of Tegula's types: NumPy's name, the array module's letter, and the numbers in an element.
TYPES = {
    "u8": ("uint8", "B", 1),
    "u16": ("uint16", "H", 1),
    "i32": ("int32", "i", 1),
    "f32": ("float32", "f", 1),
    "f64": ("float64", "d", 1),
    "c64": ("complex64", "f", 2),
}
PERIOD = 100_003  # Noise repeats after this many numbers, so that large arrays are quick to make.

# Gives numbers for an array of some shape, which repeat until it is full.
Fill = Callable[[random.Random, Shape], list[float]]


def noise(low: float = 0) -> Fill:
    return lambda source, _: [low + source.random() for _ in range(PERIOD)]


UNIT_NOISE = noise()


def levels(count: int) -> Fill:
    return lambda source, _: [source.randrange(count) for _ in range(PERIOD)]


def low_pass(_: random.Random, shape: Shape) -> list[float]:
    window = [math.sin(math.pi * (k + 1) / (shape[0] + 1)) ** 2 for k in range(shape[0])]
    return [weight / sum(window) for weight in window]


def positive_definite(source: random.Random, shape: Shape) -> list[float]:
    order = range(shape[-1])
    values = []
    for _ in range(1009):
        half = [[source.random() for _ in order] for _ in order]
        values += [half[max(i, j)][min(i, j)] + len(order) * (i == j) for i in order for j in order]
    return values


def modulated(source: random.Random, _: Shape) -> list[float]:
    """A noisy carrier, whose phase never turns so far between samples that rounding could change its sign."""
    phases = [40 * math.sin(2 * math.pi * 20 * n / PERIOD) for n in range(PERIOD)]
    return [part(phase) + 0.2 * (source.random() - 0.5) for phase in phases for part in (math.cos, math.sin)]


def options(source: random.Random, _: Shape) -> list[float]:
    """Spot prices, strike prices and years to expiry."""
    return [source.uniform(*span) for _ in range(PERIOD) for span in ((5, 30), (1, 100), (0.25, 10))]


@dataclass(frozen=True)
class Argument:
    type: str
    shape: tuple[str | int, ...]
    fill: Fill = UNIT_NOISE


@dataclass(frozen=True)
class Call:
    name: str
    sizes: dict[str, int]
    arguments: dict[str, Argument]
    results: tuple[str, ...]
    # The baselines, each with the speed-up wanted over it.
    goals: dict[str, float | None] = field(default_factory=dict)
    result_type: str = "f32"
    bandwidth_goal: float | None = None  # In percent.
    is_streamit: bool = False

    @property
    def program(self) -> Path:
        return (
            EXAMPLES / "streamit" / f"{self.name}.str" if self.is_streamit else BENCH / "programs" / f"{self.name}.teg"
        )

    @property
    def extents(self) -> str:
        return "x".join(str(extent) for extent in self.sizes.values())

    def shape_of(self, argument: Argument) -> Shape:
        return tuple(self.sizes[extent] if isinstance(extent, str) else extent for extent in argument.shape)

    def write_arguments(self, folder: Path) -> None:
        layouts = {}
        for name, argument in self.arguments.items():
            kind, letter, parts = TYPES[argument.type]
            shape = self.shape_of(argument)
            period = array(letter, argument.fill(random.Random(name), shape))
            whole, rest = divmod(parts * math.prod(shape), len(period))
            with (folder / name).open("wb") as file:
                for part in [*[period] * whole, period[:rest]]:
                    part.tofile(file)
            layouts[name] = (kind, shape)
        (folder / "arguments.json").write_text(json.dumps(layouts))

    def tegula_arguments(self, folder: Path) -> list[str]:
        files = [f"{name}={argument.type}:{folder / name}" for name, argument in self.arguments.items()]
        sizes = [] if self.is_streamit else [f"{name}={size}" for name, size in self.sizes.items()]
        return [str(self.program), *sizes, *files]


def picture(name: str, img: Argument, loops: float | None = None, side: int = 4096) -> Call:
    goals: dict[str, float | None] = {"halide": None, "opencv": None} if side == 4096 else {}
    goals |= {"loops": loops} if loops else {}
    return Call(name, {"H": side, "W": side}, {"img": img}, ("out",), goals | {"unfused": 0.95}, img.type)


def matrices(order: int | str, kind: str = "f32") -> Argument:
    return Argument(kind, ("E", order, order))


GREY = Argument("f32", ("H", "W"))
UNSHARP, HARRIS = picture("unsharp", GREY, 2), picture("harris", GREY, 2)
IMAGES = (
    UNSHARP,
    picture("binomial", Argument("u8", ("H", "W", 3), levels(256))),
    HARRIS,
    picture("bilateral", GREY),
    picture("despeckle", Argument("u16", ("H", "W"), levels(65536))),
    picture("opening", Argument("u8", ("H", "W"), levels(256))),
    picture("multiresolution", GREY),
    picture("bilateral", GREY, 1.5, 2048),
)

CHAIN = Call(
    "chain",
    {"E": 1 << 20},
    {"A": matrices(3), "B": matrices(3), "v": Argument("f32", ("E", 3)), "C": matrices(5), "D": matrices(5)},
    ("F",),
    {"loops": 2.6, "fused": 1, "eigen": 1.8, "numpy": None, "jax": None},
)
SANDWICH = Call(
    "sandwich", {"E": 1 << 16, "N": 16}, {"P": matrices("N"), "Q": matrices("N")}, ("R",), {"numpy": None, "jax": None}
)
VECTOR = Argument("f32", ("N",), noise(-0.5))
MAPS = (
    CHAIN,
    Call(
        "solve",
        {"E": 200_000, "N": 6},
        {"A": Argument("f64", ("E", "N", "N"), positive_definite), "b": Argument("f64", ("E", "N"))},
        ("x",),
        {"loops": 3, "eigen": 3, "numpy": None, "jax": None},
        "f64",
    ),
    SANDWICH,
    Call("axpy_dot", {"N": 1 << 25}, {"w": VECTOR, "v": VECTOR, "u": VECTOR}, ("z", "along"), {"openblas": 1.3}),
    Call(
        "bicg",
        {"M": 8192, "N": 8192},
        {"A": Argument("f32", ("M", "N")), "p": VECTOR, "r": Argument("f32", ("M",))},
        ("q", "s"),
        {"openblas": 1.3},
    ),
)

SIGNALS = (
    Call(
        "fir",
        {"N": 1 << 24, "K": 64},
        {"x": VECTOR, "taps": Argument("f32", ("K",), low_pass)},
        ("y",),
        {"loops": 1.5, "volk": 3, "scipy": None},
    ),
    Call(
        "fm",
        {"N": 1 << 24, "K": 64, "L": 64},
        {
            "iq": Argument("c64", ("N",), modulated),
            "channel": Argument("f32", ("K",), low_pass),
            "voice": Argument("f32", ("L",), low_pass),
        },
        ("audio",),
        {"loops": 1.3, "volk": 3, "scipy": None},
    ),
)


def graph(name: str, takes: str = "f32", fill: Fill = UNIT_NOISE, gives: str = "") -> Call:
    arguments = {"input": Argument(takes, ("N",), fill)}
    return Call(name, {"N": 15 << 18}, arguments, ("output",), {"firing": 1}, gives or takes, is_streamit=True)


GRAPHS = (
    graph("dct"),
    graph("fft", "c64"),
    graph("matrix_product"),
    graph("bitonic_sort", "i32", levels(1 << 31)),
    graph("merge_sort", "i32", levels(1 << 31)),
    graph("histogram", gives="i32"),
    graph("black_scholes", fill=options),
    graph("filter_bank"),
    graph("fm_radio", fill=modulated),
)

# For the geometric mean of the speed-ups over a baseline. Over "plain", it is that of the StreamIt examples on a GPU.
MEAN_GOALS = {"halide": 1.5, "opencv": 2, "firing": 4, "plain": 3.2}
IMAGE_LEAST_GOAL = 0.8  # Over the faster library.

# On an H100, for which the goals are. That of the pictures is a share of a copy's bandwidth.
GPU_CALLS = (
    replace(UNSHARP, sizes={"H": 16384, "W": 16384}, goals={}, bandwidth_goal=80),
    replace(HARRIS, sizes={"H": 16384, "W": 16384}, goals={}, bandwidth_goal=80),
    replace(CHAIN, sizes={"E": 1 << 22}, goals={"torch": 2.5}),
    replace(SANDWICH, sizes={"E": 1 << 18, "N": 16}, goals={"torch": None}),
    replace(SANDWICH, sizes={"E": 1 << 16, "N": 32}, goals={"torch": None}),
    *(replace(call, sizes=call.sizes | {"N": 1 << 26}, goals={"plain": None}) for call in SIGNALS),
)
GPU_GRAPHS = tuple(replace(call, sizes={"N": 15 << 22}, goals={"plain": None}) for call in GRAPHS)

TABLES = {"images": IMAGES, "maps": MAPS, "signals": SIGNALS, "streamit": GRAPHS}
