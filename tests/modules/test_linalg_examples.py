"""Each program of examples/linalg, against the textbook's formulas in NumPy."""

from harness import Array, ModuleCase, example, noise, np


def covariances(*shape: int) -> Array:
    roots = noise("f4", *shape, shape[-1])
    return roots @ roots.swapaxes(-1, -2) + np.eye(shape[-1], dtype="f4")


class Examples(ModuleCase):
    def test_kalman_step(self) -> None:
        x, p, z = noise("f4", 11, 4), covariances(11, 4), noise("f4", 11, 2)
        f, q, h, r = noise("f4", 4, 4), covariances(4), noise("f4", 2, 4), covariances(2)
        ahead, spread = x @ f.T, f @ p.astype("f8") @ f.T + q
        gain = spread @ h.T @ np.linalg.inv(h @ spread @ h.T + r)
        model = {"motion": f, "drift": q, "sensor": h, "error": r}
        for state, covariance in example(
            "linalg/kalman", "state covariance", state=x, covariance=p, measured=z, **model
        ):
            self.assert_close(state, ahead + np.einsum("eij,ej->ei", gain, z - ahead @ h.T), 200)
            self.assert_close(covariance, spread - gain @ h @ spread, 200)

    def test_stiffness_gives_the_energy_of_a_uniform_strain(self) -> None:
        points = noise("f8", 9, 3)
        corners = (np.arange(5)[:, None] + [0, 1, 3, 4]).astype("i4")
        volumes = np.abs(np.linalg.det(points[corners[:, 1:]] - points[corners[:, :1]])) / 6
        # Both of Lamé's constants are 1.
        material = {"young": np.float64(2.5), "poisson": np.float64(0.25)}
        for (k,) in example("linalg/stiffness", "k", points=points, corners=corners, **material):
            self.assert_close(k, k.swapaxes(1, 2))
            # These are as many motions as a symmetric 12x12 matrix has entries.
            for motion in noise("f8", 78, 4, 3):
                moved = (points @ motion[:3] + motion[3])[corners].reshape(5, 12)
                strain = (motion[:3] + motion[:3].T) / 2
                energy = volumes * (np.trace(strain) ** 2 + 2 * (strain**2).sum())
                np.testing.assert_allclose(np.einsum("ei,eij,ej->e", moved, k, moved), energy, rtol=1e-9)

    def test_anisotropy(self) -> None:
        full = 1e-9 * covariances(2, 3, 7, 3)
        full[0, 0, :3] = np.zeros((3, 3)), 3e-9 * np.eye(3), np.diag([0, 1e-9, 0])
        values, vectors = np.linalg.eigh(full[1].astype("f8"))
        expected = np.sqrt(1.5 * 3 * values.var(-1) / (values**2).sum(-1))
        for fraction, direction in example(
            "linalg/anisotropy", "fraction direction", tensors=full.reshape(2, 3, 7, 9)[..., [0, 1, 2, 4, 5, 8]]
        ):
            self.assert_close(fraction[0, 0, :3], [0, 0, 1])
            self.assert_close(fraction[1], expected)
            self.assert_close(np.abs((direction[1] * vectors[..., 2]).sum(-1)).astype("f4"), np.ones((3, 7)))

    def test_conjugate_gradients(self) -> None:
        n = 101
        columns = ((np.arange(n)[:, None] + [-10, -1, 0, 1, 10]) % n).astype("i4")
        entries = np.tile([-1, -1, 4.5, -1, -1], (n, 1))
        a = np.zeros((n, n))
        np.put_along_axis(a, columns, entries, 1)
        for b in (noise("f8", n), np.zeros(n)):
            for x, steps in example("linalg/conjugate_gradients", "x steps", entries=entries, columns=columns, b=b):
                np.testing.assert_allclose(x, np.linalg.solve(a, b), atol=1e-8)
                self.assertLess(steps, 50)
