"""The `random` module: the published vectors, the formulas of docs/random.md, and the same bits everywhere."""

import importlib
import unittest

from harness import TARGETS, Array, ModuleCase, example, np, run

stats = importlib.import_module("scipy.stats")

# The Philox4x32-10 lines of `kat_vectors` in Random123, by D. E. Shaw Research: counter, key and result.
KNOWN_ANSWERS = (
    ("00000000 00000000 00000000 00000000", "00000000 00000000", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff ffffffff ffffffff ffffffff", "ffffffff ffffffff", "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    ("243f6a88 85a308d3 13198a2e 03707344", "a4093822 299f31d0", "d16cfe09 94fdcceb 5001e420 24126ea1"),
)

DRAWS = {
    "bits": "u32[count, 4]",
    "uniform": "f32[count]",
    "uniform4": "f32[count, 4]",
    "uniform_f64": "f64[count]",
    "uniform2_f64": "f64[count, 2]",
    "normal": "f32[count]",
    "normal4": "f32[count, 4]",
    "normal_f64": "f64[count]",
    "normal2_f64": "f64[count, 2]",
    "below": "u32[count]",
}
LIMIT = 4000000007


def words(text: str) -> Array:
    return np.array([int(word, 16) for word in text.split()], "u4")


def draw(target: str, count: int, *options: str) -> dict[str, Array]:
    """What each function gives for that many indexes, which cross 2 ** 32."""
    results = ", ".join(f"{name}: {kind}" for name, kind in DRAWS.items())
    body = "\n".join(f"{name}[i: count] = random.{name}(seed, 0xfffffff0 + i, 3)" for name in DRAWS)
    program = f"import random\nkernel test(count: i64, seed: u64) -> ({results}) {{ {body} }}"
    arguments = {"count": np.int64(count), "seed": np.uint64(0xFEDCBA9876543210)}
    return dict(zip(DRAWS, run(program.replace("below(", f"below({LIMIT}, "), DRAWS, target, arguments, *options)))


def box_muller(u: Array, turns: Array) -> Array:
    point = np.sqrt(-2 * np.log(u)) * np.exp(2j * np.pi * turns)
    return np.stack([point.real, point.imag], -1).reshape(len(u), -1)


class Numbers(ModuleCase):
    module = "random"
    sized = False
    drawn: dict[str, Array]

    @classmethod
    def setUpClass(cls) -> None:
        cls.drawn = draw("interp", 1009)

    def test_known_answers(self) -> None:
        for counter, key, expected in KNOWN_ANSWERS:
            for actual in self.evaluate("philox(counter, key)", counter=words(counter), key=words(key)):
                np.testing.assert_array_equal(actual, words(expected), strict=True)

    def test_seed_index_and_stream_fill_the_key_and_the_counter(self) -> None:
        for actual in self.evaluate("bits(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e)"):
            np.testing.assert_array_equal(actual, words(KNOWN_ANSWERS[2][2]))

    def test_uniform_numbers_are_the_upper_bits(self) -> None:
        bits = self.drawn["bits"].astype("u8")
        long = bits[:, ::2] << 32 | bits[:, 1::2]
        np.testing.assert_array_equal(self.drawn["uniform4"], (bits >> 8) / 2**24)
        np.testing.assert_array_equal(self.drawn["uniform2_f64"], (long >> 11) / 2**53)
        self.assertEqual(self.drawn["below"].tolist(), [int(fraction) * LIMIT >> 64 for fraction in long[:, 0]])

    def test_normal_numbers_are_box_and_mullers(self) -> None:
        bits = self.drawn["bits"]
        u = (bits[:, ::2].astype("f4") + np.float32(0.5)).astype("f8") / 2**32
        self.assert_close(self.drawn["normal4"], box_muller(u, bits[:, 1::2] / 2**32), 2)
        u, turns = bits[:, 0] / 2**32 + (bits[:, 1] + 0.5) / 2**64, bits[:, 2] / 2**32 + bits[:, 3] / 2**64
        self.assert_close(self.drawn["normal2_f64"], box_muller(u, turns), 8)

    def test_the_radius_from_the_least_fraction_to_the_greatest(self) -> None:
        for dtype, least, digits, terms in (("f4", 33, 6, 5), ("f8", 65, 7, 10)):
            u = np.append(np.exp2(-np.linspace(0, least, 300)), 1 - np.finfo(dtype).epsneg).astype(dtype)
            kind = f"f{8 * u.itemsize}[N]"
            body = f"r[i: N] = random._radius(u[i], {digits}, {terms})"
            for target in TARGETS:
                (r,) = run(f"import random\nkernel test(u: {kind}) -> (r: {kind}) {{ {body} }}", "r", target, {"u": u})
                np.testing.assert_allclose(r, np.sqrt(-2 * np.log(u.astype("f8"))), rtol=3 * np.finfo(dtype).eps)

    def test_one_number_is_the_first_of_its_block(self) -> None:
        for name in ("uniform", "normal"):
            np.testing.assert_array_equal(self.drawn[name], self.drawn[f"{name}4"][:, 0])
            np.testing.assert_array_equal(self.drawn[f"{name}_f64"], self.drawn[f"{name}2_f64"][:, 0])

    def test_distributions(self) -> None:
        for name in ("uniform4", "uniform2_f64", "normal4", "normal2_f64"):
            values = self.drawn[name]
            self.assertGreater(stats.kstest(values.ravel(), "norm" if "norm" in name else "uniform").pvalue, 0.01)
            np.testing.assert_allclose(np.corrcoef(values.T), np.eye(values.shape[1]), atol=0.1)

    @unittest.skipIf(TARGETS == ("interp",), "compiling takes long; TEGULA_TEST_ALL=1 runs it")
    def test_every_target_and_plan_gives_the_same_bits(self) -> None:
        expected = draw("interp", 20011)
        for target in sorted(set(TARGETS) - {"interp"}):
            for schedule in ("fuse=none", "fuse=all"):
                for name, actual in draw(target, 20011, "--schedule", schedule).items():
                    np.testing.assert_array_equal(actual, expected[name], f"{name}, {target}, {schedule}")


class Example(unittest.TestCase):
    def test_option_prices_match_their_closed_forms(self) -> None:
        def call(mean: float, variance: float) -> float:
            """The price, at the example's defaults, of a call on a value whose logarithm is normal."""
            low = (mean - np.log(100)) / variance**0.5
            worth = np.exp(mean + variance / 2) * stats.norm.cdf(low + variance**0.5) - 100 * stats.norm.cdf(low)
            return float(np.exp(-0.05) * worth)

        drift, times = 0.05 - 0.2**2 / 2, np.arange(1, 7) / 6
        european = call(np.log(100) + drift, 0.2**2)
        geometric = call(np.log(100) + drift * times.mean(), 0.2**2 * np.minimum.outer(times, times).mean())
        for price, error in example("random/options", "price error", paths=np.int64(3001), dates=np.int32(6)):
            np.testing.assert_array_less(error, 0.3)
            np.testing.assert_array_less(np.abs(price[:2] - [european, geometric]), 3 * error[:2])
            self.assertTrue(price[1] < price[2] < 1.05 * price[1])
