"""The `linalg` module, against NumPy."""

import re
from collections.abc import Iterator
from typing import Any

from harness import TARGETS, Array, ModuleCase, noise, np, parameters, run, type_of

# Each type with an order. Those up to 4 unroll wholly, and the others keep loops.
KINDS = (("f4", 3), ("f8", 6), ("c8", 4), ("c16", 2), ("f4", 1), ("f8", 11))
BATCH = 13


def adjoint(a: Array) -> Array:
    return a.conj().swapaxes(-1, -2)


def wide(a: Array) -> Array:
    return a.astype(np.result_type(a, "f8"))


def unitary(dtype: Any, count: int, n: int, seed: int = 1) -> Array:
    return np.linalg.qr(wide(noise(dtype, count, n, n, seed=seed)))[0]


def regular(dtype: Any, n: int, count: int = BATCH) -> Array:
    """Matrices whose condition number is 4."""
    return ((unitary(dtype, count, n) * np.linspace(0.5, 2, n)) @ unitary(dtype, count, n, 2)).astype(dtype)


def hermitian(dtype: Any, values: Array, count: int = BATCH) -> Array:
    q = unitary(dtype, count, len(values))
    a = (q * values) @ adjoint(q)
    return ((a + adjoint(a)) / 2).astype(dtype)


def spoiled_above(a: Array) -> Array:
    return np.where(np.tri(a.shape[-1], dtype=bool), a, np.nan)


def mapped(body: str, like: dict[str, Array], **arguments: Array) -> Iterator[list[Array]]:
    """Runs `body` for each element e of the first axis. Its results have the types and shapes of `like`."""
    count = len(next(iter(arguments.values())))
    known = set(re.findall(r"N\d+", parameters(arguments, True)))
    results = ", ".join(f"{name}: {type_of(value, True)}" for name, value in like.items())
    results = re.sub(r"N(\d+)", lambda size: size[0] if size[0] in known else size[1], results)
    signature = f"({parameters(arguments, True)}) -> ({results})"
    for target in TARGETS:
        yield run(f"import linalg\nkernel test{signature} {{ each e: N{count} {{ {body} }} }}", like, target, arguments)


class Case(ModuleCase):
    module = "linalg"

    def check_each(self, calls: dict[str, Array], **arguments: Array) -> None:
        """Each call, made for each element e, gives its array. The arguments' first sets the precision."""
        single = np.finfo(next(iter(arguments.values())).dtype).bits == 32
        like = {
            f"out{i}": value.astype(np.result_type("f4" if single else "f8", 1j if np.iscomplexobj(value) else 1))
            for i, value in enumerate(calls.values())
        }
        body = "\n".join(f"{name}[e] = linalg.{call}" for name, call in zip(like, calls, strict=True))
        for results in mapped(body, like, **arguments):
            for (call, expected), actual in zip(calls.items(), results, strict=True):
                with self.subTest(call, arguments=parameters(arguments)):
                    self.assertEqual(actual.shape, expected.shape)
                    for got, wanted in zip(actual, expected, strict=True):
                        self.assert_close(got, wanted, 64)


class Products(Case):
    def test_products_and_norms(self) -> None:
        for dtype in ("f4", "c16"):
            a, b = noise(dtype, BATCH, 2, 3), noise(dtype, BATCH, 3, 4)
            u, v, w = noise(dtype, BATCH, 3), noise(dtype, BATCH, 3, seed=2), noise(dtype, BATCH, 2)
            calls = {
                "matmul(a[e], b[e])": a @ b,
                "matvec(a[e], v[e])": np.einsum("eij,ej->ei", a, v),
                "vecmat(w[e], a[e])": np.einsum("ei,eij->ej", w, a),
                "transpose(a[e])": a.swapaxes(1, 2),
                "adjoint(a[e])": adjoint(a),
                "diagonal(b[e])": b.diagonal(0, 1, 2),
                "from_diagonal(u[e])": u[:, None] * np.eye(3),
                "outer(w[e], v[e])": w[:, :, None] * v[:, None],
                "cross(u[e], v[e])": np.cross(u, v),
                "dot(u[e], v[e])": (wide(u) * v).sum(1),
                "vdot(u[e], v[e])": (wide(u).conj() * v).sum(1),
                "trace(linalg.outer(u[e], v[e]))": (wide(u) * v).sum(1),
                "norm(u[e])": np.linalg.norm(u, axis=1),
                "norm_1(u[e])": np.linalg.norm(u, 1, axis=1),
                "norm_inf(u[e])": np.linalg.norm(u, np.inf, axis=1),
                "normalise(u[e])": u / np.linalg.norm(u, axis=1, keepdims=True),
                "frobenius(b[e])": np.linalg.norm(b, axis=(1, 2)),
                "matrix_norm_1(b[e])": np.linalg.norm(b, 1, axis=(1, 2)),
                "matrix_norm_inf(b[e])": np.linalg.norm(b, np.inf, axis=(1, 2)),
            }
            self.check_each(calls, a=a, b=b, u=u, v=v, w=w)

    def test_types_follow_the_arguments(self) -> None:
        a, z = noise("f4", 3, 3), noise("c16", 3)
        self.check_call("matvec(a, z)", a @ z, "c16", a=a, z=z)
        self.check_call("norm(z)", np.linalg.norm(z), "f8", z=z)
        self.check_call("identity(2)", np.eye(2), "f4", a=a)
        self.check_call("identity(2)", np.eye(2), "f8", z=z)
        self.check_call("norm([3, 4])", 5, "f4")
        whole = np.arange(200, 206, dtype="u1").reshape(2, 3)
        for product in self.evaluate("matmul(a, linalg.transpose(a))", a=whole):
            np.testing.assert_array_equal(product, whole.astype("i4") @ whole.T, strict=True)

    def test_integers_become_floats_where_they_must(self) -> None:
        a, b = np.array([[200, 30], [30, 90]], "u1"), np.array([7, 250], "u1")
        for call, expected in (
            ("normalise(b)", b / np.linalg.norm(b)),
            ("det(a)", np.linalg.det(a)),
            ("solve(a, b)", np.linalg.solve(a, b)),
            ("least_squares(a, b)", np.linalg.solve(a, b)),
            ("solve_lower(a, b)", np.linalg.solve(np.tril(a), b)),
            ("cholesky(a)", np.linalg.cholesky(a)),
            ("eigvalsh(a)", np.linalg.eigvalsh(a)),
        ):
            self.check_call(call, expected, "f4", a=a, b=b)

    def test_norms_of_nothing_are_0(self) -> None:
        for name in ("norm", "norm_1", "norm_inf"):
            self.check_call(f"{name}(v)", 0, "f4", v=np.zeros(0, "f4"))

    def test_norms_neither_overflow_nor_underflow(self) -> None:
        for dtype, reach in (("f4", 36), ("c16", 305)):
            scales = np.append(np.logspace(-reach, reach, 41), 0)
            v = wide(noise(dtype, 3)) * np.ones((len(scales), 1))
            length = np.linalg.norm(v[0])
            calls = {
                "norm(v[e])": length * scales,
                "frobenius([v[e], v[e]])": 2**0.5 * length * scales,
                "normalise(v[e])": v / length * (scales[:, None] > 0),
            }
            self.check_each(calls, v=(v * scales[:, None]).astype(dtype))

    def test_shapes_that_do_not_fit_are_refused(self) -> None:
        a = noise("f4", 2, 3)
        self.check_refused("matmul(a, a)", "'b' of 'matmul' needs length 3", a=a)
        self.check_refused("inverse(a)", "'a' of 'inverse' needs length 2", a=a)
        self.check_refused("least_squares(a, [1, 2])", "at least as many rows as columns", a=a)


class Solves(Case):
    def test_general_systems(self) -> None:
        for dtype, n in KINDS:
            a, b, many = regular(dtype, n), noise(dtype, BATCH, n), noise(dtype, BATCH, n, 5)
            a[0] = np.eye(n)[::-1]
            calls = {
                "solve(a[e], b[e])": np.linalg.solve(wide(a), b[..., None])[..., 0],
                "solve_columns(a[e], many[e])": np.linalg.solve(wide(a), many),
                "inverse(a[e])": np.linalg.inv(wide(a)),
                "det(a[e])": np.linalg.det(wide(a)),
                "log_abs_det(4 * a[e])": np.linalg.slogdet(4 * wide(a))[1],
            }
            self.check_each(calls, a=a, b=b, many=many)

    def test_lu(self) -> None:
        body = """let (f, p) = linalg.lu(a[e])
            factors[e] = f; order[e] = p; x[e] = linalg.lu_solve(f, p, b[e])"""
        for dtype, n in KINDS:
            a, b = regular(dtype, n), noise(dtype, BATCH, n)
            for factors, order, x in mapped(body, {"factors": a, "order": b.real.astype("i4"), "x": b}, a=a, b=b):
                lower = np.tril(factors, -1) + np.eye(n, dtype=dtype)
                self.assert_close(lower @ np.triu(factors), np.take_along_axis(a, order[..., None], 1))
                np.testing.assert_array_equal(np.sort(order), np.tile(np.arange(n), (BATCH, 1)))
                self.assertLessEqual(np.abs(lower).max(), 1.42 if a.dtype.kind == "c" else 1)
                self.assert_close(x, np.linalg.solve(wide(a), b[..., None])[..., 0])

    def test_cholesky_and_triangles(self) -> None:
        for dtype, n in KINDS:
            a, b = hermitian(dtype, np.linspace(1, 4, n)), noise(dtype, BATCH, n)
            lower = np.linalg.cholesky(wide(a))
            calls = {
                "cholesky(a[e])": lower,
                "cholesky_solve(linalg.cholesky(a[e]), b[e])": np.linalg.solve(wide(a), b[..., None])[..., 0],
                "solve_lower(a[e], b[e])": np.linalg.solve(np.tril(wide(a)), b[..., None])[..., 0],
                "solve_upper(linalg.adjoint(a[e]), b[e])": np.linalg.solve(np.triu(wide(a)), b[..., None])[..., 0],
            }
            self.check_each(calls, a=spoiled_above(a), b=b)

    def test_qr(self) -> None:
        for dtype, m, n in (("f4", 3, 3), ("f8", 7, 4), ("c8", 2, 4), ("c16", 5, 5), ("f4", 1, 1)):
            a, k = noise(dtype, BATCH, m, n), min(m, n)
            a[0], a[1], a[2], a[3, :, 0] = 0, 1, np.eye(m, n), 0
            a[4] *= 1e-30
            a[5] *= 1e30
            body = "let (left, right) = linalg.qr(a[e]); q[e] = left; r[e] = right"
            for q, r in mapped(body, {"q": a[:, :, :k], "r": a[:, :k]}, a=a):
                self.assert_close(adjoint(q) @ q, np.tile(np.eye(k), (BATCH, 1, 1)))
                np.testing.assert_array_equal(r, np.triu(r))
                np.testing.assert_array_equal(r.diagonal(0, 1, 2), np.abs(r.diagonal(0, 1, 2).real))
                for e in range(BATCH):
                    self.assert_close(q[e] @ r[e], a[e])

    def test_least_squares(self) -> None:
        for dtype, m, n in (("f4", 5, 2), ("c16", 7, 3)):
            a, b = regular(dtype, m)[:, :, :n], noise(dtype, BATCH, m)
            best = [np.linalg.lstsq(wide(a[e]), b[e])[0] for e in range(BATCH)]
            self.check_each({"least_squares(a[e], b[e])": np.array(best)}, a=a, b=b)

    def test_scale_does_not_matter(self) -> None:
        scales = np.logspace(-30, 30, BATCH)[:, None, None]
        a = (hermitian("f8", [1, 2, 3]) * scales).astype("f4")
        calls = {
            "inverse(a[e])": np.linalg.inv(wide(a)),
            "cholesky(a[e])": np.linalg.cholesky(wide(a)),
            "log_abs_det(a[e])": np.linalg.slogdet(wide(a))[1],
        }
        self.check_each(calls, a=a)

    def test_one_matrix_outside_any_each(self) -> None:
        for n in (3, 19):
            a, b = hermitian("f8", np.linspace(1, 4, n), 1)[0], noise("f8", n)
            self.check_call("solve(a, b)", np.linalg.solve(a, b), "f8", a=a, b=b)
            self.check_call("least_squares(a, b)", np.linalg.solve(a, b), "f8", a=a, b=b)
            self.check_call("cholesky(a)", np.linalg.cholesky(a), "f8", a=a)
            self.check_call("eigvalsh(a)", np.linalg.eigvalsh(a), "f8", a=a)


class Eigenproblem(Case):
    def check_eigh(self, a: Array) -> None:
        body = "let (w, v) = linalg.eigh(a[e]); values[e] = w; vectors[e] = v"
        for values, vectors in mapped(body, {"values": a[:, 0].real, "vectors": a}, a=spoiled_above(a)):
            for e, matrix in enumerate(wide(a)):
                with self.subTest(type_of(a), element=e):
                    self.assert_close(values[e], np.linalg.eigvalsh(matrix))
                    self.assert_close(adjoint(vectors[e]) @ vectors[e], np.eye(len(matrix)))
                    self.assert_close((vectors[e] * values[e]) @ adjoint(vectors[e]), matrix, 64)

    def test_any_matrices(self) -> None:
        for dtype, n in KINDS:
            a = noise(dtype, BATCH, n, n)
            self.check_eigh(a + adjoint(a))

    def test_repeated_and_close_values(self) -> None:
        for dtype, n in KINDS[:3]:
            plain = [np.eye(n), np.zeros((n, n)), np.ones((n, n)), np.eye(n)[::-1], np.diag(np.arange(n, 0, -1))]
            spectra = [np.ones(n), np.arange(n) // 2, 1 + 1e-7 * np.arange(n), 1e-9 ** np.arange(n)]
            self.check_eigh(np.concatenate([np.array(plain, dtype), *(hermitian(dtype, w, 2) for w in spectra)]))

    def test_scale_does_not_matter(self) -> None:
        for dtype, reach in (("f4", 33), ("c16", 300)):
            scales = np.logspace(-reach, reach, 67)[:, None, None]
            self.check_eigh((wide(hermitian(dtype, [-1, 2, 3], 67)) * scales).astype(dtype))


class Batches(Case):
    body = """inverse[e] = linalg.inverse(a[e]); det[e] = linalg.det(a[e]); lower[e] = linalg.cholesky(a[e])
        let (w, v) = linalg.eigh(a[e]); values[e] = w; vectors[e] = v
        let (left, right) = linalg.qr(a[e]); r[e] = right"""

    def results(self, a: Array) -> Iterator[list[Array]]:
        like = {"inverse": a, "det": a[:, 0, 0], "lower": a, "values": a[:, 0], "vectors": a, "r": a}
        return mapped(self.body, like, a=a)

    def test_a_bad_element_spoils_only_its_own_results(self) -> None:
        clean = hermitian("f4", [1, 2, 3], 37)
        a = clean.copy()
        a[2], a[9], a[10, 2, 1], a[36, 1, 1] = 0, 1, np.nan, np.inf
        good = np.setdiff1d(np.arange(37), [2, 9, 10, 36])
        for expected, actual in zip(self.results(clean), self.results(a), strict=True):
            for wanted, got in zip(expected, actual, strict=True):
                np.testing.assert_array_equal(got[good], wanted[good])
            inverse, det, lower, values, vectors, _ = actual
            np.testing.assert_array_equal(det[[2, 9, 10]], [0, 0, np.nan])
            for e in (2, 9, 10):
                self.assertFalse(np.isfinite(inverse[e]).all() or np.isfinite(lower[e]).all())
            self.assertTrue(np.isnan(values[[10, 36]]).all() and np.isnan(vectors[[10, 36]]).all())

    def test_batches_of_0_and_1(self) -> None:
        for count in (0, 1):
            a = hermitian("f4", [1, 2, 3], 1)[:count]
            for inverse, det, lower, values, _, r in self.results(a):
                self.assert_close(inverse, np.linalg.inv(a))
                self.assert_close(det, np.full(count, 6))
                self.assert_close(lower, np.linalg.cholesky(a))
                self.assert_close(values, np.tile([1, 2, 3], (count, 1)))
                self.assert_close(adjoint(r) @ r, a @ a)
