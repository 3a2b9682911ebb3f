"""Arguments of every layout and type, and where results go."""

import array
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import tegula
from kernels import assert_close, heat, heat_in_numpy, interpreted, mix, noise, pick, same, smooth


def at_offset(values: Any, offset: int) -> Any:
    """A copy that starts so many bytes after a multiple of 64."""
    room = np.zeros(values.nbytes + 128, np.uint8)
    start = -room.ctypes.data % 64 + offset
    copy = room[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


def read_only(values: Any) -> Any:
    values.flags.writeable = False
    return values


def in_records(values: Any) -> Any:
    records = np.zeros(values.shape, [("flag", "u1"), ("value", "f4")])
    records["value"] = values
    return records["value"]


LAYOUTS: dict[str, tuple[Callable[[], Any], int]] = {
    "contiguous": (lambda: noise(37, 53), 0),
    "read-only": (lambda: read_only(noise(37, 53)), 0),
    "aligned to elements": (lambda: at_offset(noise(37, 53), 4), 0),
    "some rows": (lambda: noise(50, 53)[5:42], 0),
    "memoryview": (lambda: memoryview(noise(37, 53)), 0),
    "masked nowhere": (lambda: np.ma.masked_greater(noise(37, 53), 2), 0),
    "Fortran": (lambda: np.asfortranarray(noise(37, 53)), 1),
    "sliced": (lambda: noise(80, 170)[3:77:2, 5:164:3], 1),
    "some columns": (lambda: noise(37, 60)[:, 2:55], 1),
    "negative strides": (lambda: noise(37, 53)[::-1, ::-1], 1),
    "broadcast": (lambda: np.broadcast_to(noise(53), (37, 53)), 1),
    "unaligned": (lambda: at_offset(noise(37, 53), 1), 1),
    "field of records": (lambda: in_records(noise(37, 53)), 1),
    "byte-swapped": (lambda: noise(37, 53).astype(np.dtype("f4").newbyteorder()), 1),
    "f64": (lambda: noise(37, 53).astype("f8"), 1),
    "f16": (lambda: noise(37, 53).astype("f2"), 1),
    "long double": (lambda: noise(37, 53).astype(np.longdouble), 1),
    "integers": (lambda: (100 * noise(37, 53)).astype("i8"), 1),
    "objects": (lambda: noise(37, 53).astype(object), 1),
    "lists": (lambda: noise(37, 53).tolist(), 1),
    "all at once": (lambda: read_only(at_offset(noise(106, 37).astype(">f8"), 3)[::-2].T), 1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_right_result(layout: str) -> None:
    make, copies = LAYOUTS[layout]
    u = make()
    before = tegula.statistics().copies
    result = heat(u)
    assert tegula.statistics().copies - before == copies
    assert type(result) is np.ndarray and result.dtype == np.float32 and result.flags.writeable
    assert_close(result, heat_in_numpy(make()))
    assert np.array_equal(u, make())


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"])
def test_every_type_in_every_order_of_axes(dtype: str) -> None:
    values = 200 * noise(3, 34, 70) - (0 if dtype[0] == "u" else 100)
    values = values + 1j * values[::-1] if dtype[0] == "c" else values > 0 if dtype == "?" else values
    for order, axes in itertools.product("<>", itertools.permutations(range(3))):
        given = values.astype(order + dtype).transpose(axes)[:, ::-1]
        result = interpreted(same)(given)
        assert result.dtype == ("f4" if dtype == "f2" else dtype)
        assert np.array_equal(result, given)


def test_every_half_float() -> None:
    halves = np.arange(1 << 16).astype("u2").view("f2").reshape(1, 1, -1)
    assert np.array_equal(interpreted(same)(halves), halves.astype("f4"), equal_nan=True)


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (1, 1), (2, 3)])
def test_arrays_with_few_elements(shape: tuple[int, int]) -> None:
    assert_close(interpreted(heat)(noise(*shape)), noise(*shape))


def test_empty_arrays_in_compiled_code() -> None:
    assert pick([], []).shape == (0,)
    with pytest.raises(tegula.Error, match="reads index 0"):
        pick([], [0])


def test_one_array_passed_twice() -> None:
    a = noise(37, 53)
    turned, total = mix(a, a)
    assert_close(turned, a + 2 * a[::-1, ::-1])
    assert_close(total, a.sum())
    assert type(total) is np.float32


def test_results_share_no_memory() -> None:
    u = noise(37, 53)
    assert not np.shares_memory(interpreted(heat)(u, 0), u)
    kept = [(heat(u, alpha=alpha), alpha) for alpha in (0.05, 0.1, 0.15, 0.2)]
    tegula.release()
    for result, alpha in kept:
        assert_close(result, heat_in_numpy(u, alpha=alpha))


@pytest.mark.parametrize("target", ["cpu", "interp"])
def test_out_may_be_anywhere(target: Any) -> None:
    a, b = noise(37, 53), noise(37, 53)[::-1].copy()
    expected = a + 2 * b[::-1, ::-1]
    kernel = mix.options(target=target)
    for place in (np.empty_like(a), np.empty((53, 37), "f4").T, at_offset(a, 1), np.empty((74, 53), "f4")[::-2]):
        assert kernel.options(out=(place, None))(a, b).turned is place
        assert_close(place, expected)

    for overwritten in range(2):
        arguments = [a.copy(), b.copy()]
        total = np.zeros((), "f4")
        kernel.options(out={"turned": arguments[overwritten], "total": total})(*arguments)
        assert_close(arguments[overwritten], expected)
        assert_close(total, a.sum())

    both = a.copy()
    kernel.options(out=(both, None))(both, both)
    assert_close(both, a + 2 * a[::-1, ::-1])

    rows = np.concatenate([a, a[:1]])
    kernel.options(out=(rows[1:], None))(rows[:-1], b)
    assert_close(rows[1:], expected)


@pytest.mark.parametrize("target", ["cpu", "interp"])
def test_places_do_not_spoil_other_results(target: Any) -> None:
    kernel = tegula.compile("kernel f(x: f32[N]) -> (y: f32[N], x) { y = 2 * x }").f.options(target=target)
    x = np.arange(4, dtype="f4")
    assert kernel.options(out=(x[::-1], None))(x).x.tolist() == [0, 1, 2, 3]
    assert x.tolist() == [6, 4, 2, 0]

    pairs = np.zeros((4, 2), "f4")
    kernel.options(out=(pairs[:, 0], pairs[:, 1]))(x)
    assert pairs.tolist() == [[12, 6], [8, 4], [4, 2], [0, 0]]
    for places in ((x, x), (x[::-1], x)):
        with pytest.raises(tegula.UsageError, match="'y' and 'x' overlap"):
            kernel.options(out=places)


def test_a_list_keeps_all_64_bits() -> None:
    same = interpreted(tegula.compile("kernel same(x: u64[N]) -> (x) {}").same)
    for keys in ([2**63 + 1, 1], [2**64 - 1, 0]):
        assert same(keys).tolist() == keys


def test_steps_in_place() -> None:
    u = noise(37, 53)
    step = heat.options(out=u)
    for _ in range(5):
        assert step(u) is u
    assert_close(u, heat_in_numpy(noise(37, 53), 15))


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (np.zeros((3, 4), "f4"), r"result 'u' must be f32\[3, 3\], but is f32\[3, 4\]"),
        (np.zeros((3, 3), "f8"), r"must be f32\[3, 3\], but is f64\[3, 3\]"),
        (np.zeros((3, 3), np.dtype("f4").newbyteorder()), "byte order"),
        (np.zeros((3, 3), "f2"), "must be f32"),
        (np.zeros((3, 3), object), "holds object"),
        (read_only(np.zeros((3, 3), "f4")), "read-only"),
        (bytes(36), "read-only"),
        (np.ma.zeros((3, 3), "f4"), "masked"),
        (1.5, "this float cannot take the result 'u'"),
        ((None, None), "an array or None for each result"),
        ({"v": None}, "has no result 'v'"),
    ],
)
def test_a_wrong_out_is_refused(place: Any, message: str) -> None:
    with pytest.raises(tegula.Error, match=message):
        interpreted(heat).options(out=place)(noise(3, 3))


def test_integers_convert_exactly_or_not_at_all() -> None:
    kernel = interpreted(pick)
    for at in ([2, 0], [2.0, 0.0], b"\2\0", bytearray([2, 0]), array.array("i", [2, 0]), range(2, -1, -2)):
        assert kernel([5, 6, 7], at).tolist() == [7, 5]
    for at, value in (([0, 256], "256"), ([0, -1], "-1"), ([0, 0.5], "0.5"), ([0, np.nan], "nan")):
        with pytest.raises(tegula.Error, match=rf"{value} at \[1\] does not fit 'at', whose type u8 holds whole"):
            kernel([5, 6, 7], at)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (noise(3), r"'u' must be f32\[H, W\], but is f32\[3\]"),
        (np.float64(1), r"'u' must be f32\[H, W\], but is f64$"),
        (1.0, "but is a number"),
        ("plate.png", "but is the text 'plate.png'"),
        (None, "needs a value for 'u'"),
        ([[1, 2], [3]], "this list cannot be the argument 'u'"),
        ([["a"]], "'u' must hold numbers, but holds str"),
        ([[None]], "'u' must hold numbers, but holds object"),
        (np.zeros((2, 2), "M8[s]"), "must hold numbers, but holds datetime64"),
        (np.zeros((2, 2), "f4,f4"), "must hold numbers"),
        ({}, "must be an array or a number, not a dict"),
        (np.ma.masked_less(noise(3, 3), 0.5), "has masked elements"),
        ([[1, 2j]], r"at \[0, 1\] does not fit 'u', whose type f32 holds no imaginary part"),
        (np.broadcast_to(np.float32(0), (1 << 30, 1 << 30)), "not enough memory"),
    ],
)
def test_a_wrong_array_is_refused(value: Any, message: str) -> None:
    with pytest.raises(tegula.Error, match=message):
        interpreted(heat)(value)


def test_scalars_of_every_kind() -> None:
    u = noise(5, 5)
    for steps in (1, 1.0, True, np.int8(1), np.array(1), np.float64(1), np.array(1, ">i8"), 1 + 0j):
        assert_close(interpreted(heat)(u, steps, np.float16(0.25)), heat_in_numpy(u, 1, 0.25))
    for wrong in (1.5, 2**31, -(2**31) - 1, 2**63, 2**70, float("inf")):
        with pytest.raises(tegula.Error, match="does not fit 'steps'"):
            heat(u, wrong)
    with pytest.raises(tegula.Error, match="too large for any type"):
        heat(u, 10**400)
    with pytest.raises(tegula.Error, match=r"'steps' must be i32, but is i64\[1\]"):
        heat(u, [1])


def test_borders_and_default_arrays() -> None:
    kernel = interpreted(smooth)
    assert kernel([1, 2, 4]).y.tolist() == [4, 9, 10]
    assert kernel([1, 2, 4], edge="wrap").y.tolist() == [8, 9, 11]
    assert kernel([1, 2, 4], edge="constant(10)").y.tolist() == [14, 9, 20]
    assert kernel([1, 2, 4], [1, 0, 0], "constant(0.5)").y.tolist() == [0.5, 1, 2]
    assert kernel([1, 2, 4]).y.tolist() == [4, 9, 10]
    for wrong in ("wrapped", 0):
        with pytest.raises(tegula.Error, match="'edge' must be nearest, wrap"):
            kernel([1], edge=wrong)


def check_library(make: Callable[[Any], Any]) -> None:
    u = make(noise(37, 53))
    before = tegula.statistics().copies
    turned, total = mix(u, noise(37, 53))
    assert tegula.statistics().copies == before
    assert type(turned) is type(u) and type(total) is type(u) and total.shape == ()
    assert_close(np.from_dlpack(turned), noise(37, 53) + 2 * noise(37, 53)[::-1, ::-1])
    assert type(mix(noise(37, 53), u).turned) is np.ndarray
    assert_close(np.from_dlpack(heat(make(noise(53, 37)).T)), heat_in_numpy(noise(53, 37).T))
    for dtype in ("?", "u1", "i4", "c8"):
        values = (3 * noise(2, 3, 4)).astype("u1").astype(dtype)
        assert np.from_dlpack(interpreted(same)(make(values))).tolist() == values.tolist()


def test_the_array_api() -> None:
    xp = pytest.importorskip("array_api_strict")
    check_library(xp.asarray)
    place = xp.zeros((37, 53), dtype=xp.float32)
    assert heat.options(out=place)(noise(37, 53)) is place
    assert_close(np.from_dlpack(place), heat_in_numpy(noise(37, 53)))


@pytest.mark.slow
def test_jax() -> None:
    jnp = pytest.importorskip("jax.numpy")
    check_library(jnp.asarray)
    assert interpreted(same)(jnp.full((1, 1, 1), 1.5, jnp.bfloat16)).tolist() == [[[1.5]]]
    assert interpreted(same)(np.full((1, 1, 1), 1.5, jnp.bfloat16)).tolist() == [[[1.5]]]
    assert interpreted(tegula.image.integral)(jnp.ones((2, 2), "u1")).max() == 4
    with pytest.raises(tegula.Error, match="read-only"):
        heat.options(out=jnp.zeros((37, 53)))(noise(37, 53))


@pytest.mark.slow
def test_pytorch() -> None:
    torch = pytest.importorskip("torch")
    check_library(torch.from_numpy)
    u = torch.from_numpy(noise(37, 53))
    assert heat.options(out=u)(u) is u
    assert_close(u.numpy(), heat_in_numpy(noise(37, 53)))
    z = torch.full((1, 1, 1), 1 + 2j)
    assert interpreted(same)(z.conj()).item() == 1 - 2j
    assert interpreted(same)(z.conj().imag).item() == -2
    assert interpreted(same)(z.imag.bfloat16()).item() == 2
    with pytest.raises(tegula.Error, match="detach"):
        heat(torch.zeros((3, 3), requires_grad=True))
