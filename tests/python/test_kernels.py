"""Kernels as Python functions."""

import inspect
import pickle
import pydoc
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tegula
from kernels import PROGRAM, ROOT, assert_close, heat, heat_in_numpy, interpreted, mix, noise, pick, smooth


def command(*words: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([sys.executable, "-B", "-m", "tegula", *words], capture_output=True, text=True, check=False)


def test_a_kernel_has_its_signature_and_comment() -> None:
    assert str(inspect.signature(heat)) == "(u: f32[H, W], steps: i32 = 3, alpha: f32 = 0.2) -> (u)"
    assert inspect.signature(heat).parameters["alpha"].default == 0.2
    assert heat.__name__ == "heat"
    assert str(heat.options(threads=1).__doc__).endswith("\n\nHeat diffusion.\nThe rim keeps its values.")
    assert "The rim keeps its values." in pydoc.render_doc(heat)
    assert "\n" not in str(mix.__doc__)
    assert "heat" in dir(PROGRAM)

    bound = inspect.signature(smooth).bind([1, 2, 4])
    bound.apply_defaults()
    assert interpreted(smooth)(*bound.args).y.tolist() == [4, 9, 10]


def test_names_and_orders_that_python_lacks() -> None:
    kernel = tegula.compile("kernel f(lambda: f32 = 1, self: f32) -> (in: f32, _b: f32) { in = lambda - self }").f
    assert str(inspect.signature(kernel)).startswith("(lambda_: f32 = 1, *, self: f32)")
    assert interpreted(kernel)(lambda_=5, self=2).in_ == 3
    assert interpreted(kernel)(5, 2) == (3, 0)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {"u": [[1]], "step": 2}, "kernel 'heat' has no parameter 'step'; did you mean 'steps'"),
        (([[1]],), {"out": None}, "has no parameter 'out'"),
        (([[1]],), {"u": [[1]]}, "'u' is given twice"),
        (([[1]], 1, 2, 3), {}, "takes 3 arguments, but is given 4"),
        ((), {}, "needs a value for 'u'"),
    ],
)
def test_a_wrong_call_is_a_type_error_too(args: Any, kwargs: Any, message: str) -> None:
    with pytest.raises(tegula.Error, match=message) as raised:
        heat(*args, **kwargs)
    assert isinstance(raised.value, TypeError)
    assert type(pickle.loads(pickle.dumps(raised.value))) is tegula.UsageError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "gpu"}, "the target must be auto, cpu"),
        ({"target": 1}, "target must be a str"),
        ({"schedule": "dept=4"}, "dept"),
        ({"device": "h1000"}, "h1000"),
        ({"threads": 0}, "threads must be a whole number, 1 or more"),
        ({"threads": 10**6}, "from 1 to 4096"),
        ({"gpu": 0.5}, "gpu must be a whole number"),
    ],
)
def test_wrong_options_are_refused_at_once(options: Any, message: str) -> None:
    with pytest.raises(tegula.Error, match=message):
        heat.options(**options)


def test_errors_are_the_command_lines(tmp_path: Path) -> None:
    path = tmp_path / "wrong.teg"
    path.write_text("kernel f(a: f32[N]) -> (b: f32[N]) {\n    b[i: N] = a[i + 1]\n}\n")
    with pytest.raises(tegula.Error) as raised:
        interpreted(tegula.load(path).f)([1, 2])
    assert f"{raised.value}\n" == command("run", str(path), "a=[1,2]", "--target", "interp").stderr

    with pytest.raises(tegula.Error, match=r"^<source>:1:21: error: unknown name 'b'"):
        tegula.compile("kernel f(a: f32) =  b")
    with pytest.raises(tegula.Error, match="cannot read .*missing.teg"):
        tegula.load(tmp_path / "missing.teg")
    with pytest.raises(tegula.Error, match="the size 'H' is 2 on axis 0 of 'a', but 3 on axis 0 of 'b'"):
        mix(noise(2, 2), noise(3, 2))
    with pytest.raises(AttributeError, match="has no kernel 'hot'; it has heat, mix"):
        _ = PROGRAM.hot


def test_a_failed_call_leaves_the_kernel_sound() -> None:
    with pytest.raises(tegula.Error, match="reads index 3"):
        pick([5, 6, 7], [0, 3])
    assert pick([5, 6, 7], [0, 2]).tolist() == [5, 7]


def test_a_dropped_pin_is_a_warning() -> None:
    with pytest.warns(RuntimeWarning, match="block=32 is dropped") as heard:
        pick.options(schedule="block=32")([5, 6, 7], [0, 2])
    assert heard[0].filename == __file__


def test_the_command_is_in_the_package() -> None:
    assert command("--version").stdout.split()[-1] == tegula.__version__
    assert command("run", "--no-such-flag").returncode == 2


def test_explain(tmp_path: Path) -> None:
    kernel = heat.options(device="h100", schedule="depth=4")
    plan = kernel.explain(H=512, W=512, steps=16)
    assert plan.kernels[0].depth == 4 and plan.kernels[0].launches == 4 and plan.predicted_seconds > 0
    assert plan.candidates[0].schedule == plan.schedule == kernel.explain(np.empty((512, 512)), 16).schedule
    assert str(plan).startswith("Plan for heat on ")
    assert "__global__" in plan.source()
    assert "<svg" in plan._repr_html_()
    plan.save(tmp_path / "plan.html")
    assert (tmp_path / "plan.html").read_text().lower().startswith("<!doctype html")
    assert tegula.image.box.explain(H=64, W=64).kernels
    with pytest.raises(tegula.Error, match="size 'W' is unknown"):
        heat.explain(H=4)


@pytest.mark.parametrize("target", ["interp", pytest.param("cpu", marks=pytest.mark.slow)])
def test_a_stream_gives_what_one_call_does(target: Any) -> None:
    signal, taps = noise(5000).astype("f8"), noise(7)
    whole = interpreted(smooth)(signal, taps)
    stream = smooth.options(target=target).stream(taps=taps)
    taps[:] = 0
    with pytest.raises(tegula.Error, match=r"entries of 'x' must be f32\[N\], but are f32\[2, 2\]"):
        stream.push(noise(2, 2))
    pieces = [stream.push(piece) for piece in np.split(signal, [1, 1, 100, 4000])]
    assert all(piece.peak is None for piece in pieces)
    last = stream.flush()
    assert_close(np.concatenate([piece.y for piece in [*pieces, last]]), whole.y)
    assert last.peak == whole.peak
    with pytest.raises(tegula.Error, match="the stream has ended"):
        stream.push(signal)


def test_streams_of_functions_and_of_nothing() -> None:
    stream = interpreted(tegula.dsp.fir).stream(taps=[1, 1])
    assert np.concatenate([stream.push([1j, 2]), stream.push(x=[3]), stream.flush()]).tolist() == [1j, 2 + 1j, 5]
    assert interpreted(smooth).stream().flush().y.shape == (0,)
    with pytest.raises(tegula.Error, match="'x' comes in pieces"):
        smooth.stream(x=[1])
    with pytest.raises(tegula.Error, match="cannot be streamed"):
        interpreted(mix).stream().push(noise(2, 2), noise(2, 2))


def test_pickles_need_no_file(tmp_path: Path) -> None:
    path = tmp_path / "gone.teg"
    path.write_text("kernel f(a: i32) -> (twice: i32, square: i32) { twice = 2 * a; square = a * a }")
    pickled = pickle.dumps(interpreted(tegula.load(path).f))
    path.unlink()
    assert pickle.loads(pickle.dumps(pickle.loads(pickled)(3))).square == 9
    plans = tegula.statistics().plans
    pickle.loads(pickled)(3)
    assert tegula.statistics().plans == plans
    assert pickle.loads(pickle.dumps(interpreted(tegula.linalg.trace)))(np.eye(2)) == 2


def test_functions_take_their_types_from_the_arguments() -> None:
    from tegula import dsp, image, linalg

    a = noise(4, 4) + np.eye(4, dtype="f4")
    assert_close(interpreted(linalg.inverse)(a), np.linalg.inv(a))
    for left, right, result in (("f4", "f4", "f4"), ("f4", "f8", "f8"), ("u1", "u1", "i4"), ("c8", "f8", "c16")):
        assert interpreted(linalg.matmul)(a.astype(left), a.astype(right)).dtype == result
    assert interpreted(linalg.eigh)(a + a.T)._fields == ("values", "vectors")
    assert interpreted(dsp.lowpass)(noise(5), 0.2).dtype == "f4"
    assert interpreted(dsp.kaiser)(8, 5.0).dtype == "f8"
    assert interpreted(image.histogram)(np.zeros((2, 2), "u1")).shape == (256,)
    assert "_zero" not in str(inspect.signature(linalg.matmul))


def test_a_default_follows_the_float_that_it_is_made_from() -> None:
    ndimage = pytest.importorskip("scipy.ndimage")
    picture = noise(20, 30)
    gaussian = interpreted(tegula.image.gaussian)
    plans = tegula.statistics().plans
    for sigma in (1, 1.01, 2, 1.02, 2, 1):
        assert_close(gaussian(picture, sigma=sigma), ndimage.gaussian_filter(picture, sigma))
    assert tegula.statistics().plans - plans == 2

    scaled = tegula.compile("kernel f(a: f32, b: f32 = 2 * a, z: c64 = complex(1, 2)) = a + b * z").f
    assert [scaled(1), scaled(2), scaled(1, z=3j), scaled(1, 5), scaled(1)] == [3 + 4j, 6 + 8j, 1 + 6j, 6 + 10j, 3 + 4j]


def sample_for(annotation: str, element: str) -> Any:
    """Some argument for a standard function, with `element` for its type variables."""
    name, _, axes = annotation.rstrip("]").partition("[")
    dtype = element if name[0].isupper() else {"bool": "?"}.get(name) or f"{name[0]}{int(name[1:]) // 8}"
    shape = [int(axis) if axis.isdigit() else 4 for axis in axes.split(", ") if axis]
    values = 1 + 2 * noise(*shape) if shape else np.float32(2)
    return np.asarray(values + 3 * np.eye(4) * (dtype[0] == "f") if shape == [4, 4] else values).astype(dtype)


@pytest.mark.parametrize("element", ["f4", "f8", "u1"])
@pytest.mark.parametrize("module", ["dsp", "image", "linalg", "random"])
def test_every_standard_function_gives_what_it_does_in_a_kernel(module: str, element: str) -> None:
    compared = 0
    for name in getattr(tegula, module).__all__:
        function = getattr(getattr(tegula, module), name)
        needed = [one for one in inspect.signature(function).parameters.values() if one.default is one.empty]
        arguments = [sample_for(repr(one.annotation), element) for one in needed]
        parameters = ", ".join(
            f"p{i}: {value.dtype.kind}{8 * value.itemsize}{list(value.shape) or ''}"
            for i, value in enumerate(arguments)
        )
        call = f"{module}.{name}({', '.join(f'p{i}' for i in range(len(needed)))})"
        results = re.sub(r"\[.*?\]", "", function.__doc__.split("\n")[0].partition("->")[2]).count(",") + 1
        if results > 1:
            continue
        try:
            wrapper = tegula.compile(f"import {module}\nkernel f({parameters}) = {call}").f
            expected = interpreted(wrapper)(*arguments)
        except tegula.Error:
            continue
        actual = interpreted(function)(*arguments)
        assert actual.dtype == expected.dtype, name
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, err_msg=name)
        compared += 1
    assert compared > len(getattr(tegula, module).__all__) / 2


def test_the_heat_example() -> None:
    assert_close(
        interpreted(tegula.load(ROOT / "examples/heat2d.teg").heat2d)(noise(9, 9), 3), heat_in_numpy(noise(9, 9))
    )


@pytest.mark.slow
def test_the_cell_magic(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = pytest.importorskip("IPython").InteractiveShell()
    assert shell.run_cell("%load_ext tegula").success
    assert shell.run_cell("%%tegula\nkernel twice(a: i32) = 2 * a").success
    assert shell.run_cell("%%tegula mine\nkernel thrice(a: i32) = 3 * a").success
    assert interpreted(shell.user_ns["twice"])(4) == 8
    assert interpreted(shell.user_ns["mine"].thrice)(4) == 12
    assert "thrice" not in shell.user_ns
    assert str(shell.run_cell("%%tegula\nkernel f(a: i32) = b").error_in_exec).startswith("<cell>:2:20: error: ")
    formats, _ = shell.display_formatter.format(heat.explain(H=64, W=64))
    assert "<svg" in formats["text/html"] and formats["text/plain"].startswith("Plan for heat")
