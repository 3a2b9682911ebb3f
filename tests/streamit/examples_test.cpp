// Each example against its definition, worked out here in doubles.

#include <algorithm>
#include <complex>
#include <numbers>

#include "streamit/harness.h"

namespace tegula::test {
namespace {

constexpr double pi = std::numbers::pi;
/// Neither a multiple of a vector nor of a warp.
constexpr std::size_t blocks = 37;

void check(const std::string& name, const Words& input, const Words& wanted, double tolerance = 0,
           bool everyday = false) {
    for (const driver::Target target : targets(everyday)) {
        SCOPED_TRACE(driver::name_of(target));
        expect_words(run(file_text("examples/streamit/" + name + ".str"), input, {target}).output, wanted, tolerance);
    }
}

/// The dot products of `weights` with windows that start `step` apart.
Words slide(const Words& signal, const Words& weights, std::size_t step = 1) {
    Words sums;
    for (std::size_t first = 0; first + weights.size() <= signal.size(); first += step) {
        sums.push_back(0);
        for (std::size_t k = 0; k < weights.size(); ++k) sums.back() += weights[k] * signal[first + k];
    }
    return sums;
}

Words tabulate(int count, const std::function<double(int)>& entry) {
    Words table;
    for (int i = 0; i < count; ++i) table.push_back(entry(i));
    return table;
}

TEST(StreamItExamples, Dct) {
    const Words input = noise(64 * blocks, -128, 127, 128);
    const auto wave = [](int k, int i) {
        return (k == 0 ? std::sqrt(0.125) : 0.5) * std::cos(pi * k * (2 * i + 1) / 16);
    };
    check("dct", input,
          tabulate(64 * blocks,
                   [&](int at) {
                       double sum = 0;
                       for (int i = 0; i < 64; ++i)
                           sum += input[at / 64 * 64 + i] * wave(at / 8 % 8, i / 8) * wave(at % 8, i % 8);
                       return sum;
                   }),
          1e-5);
}

TEST(StreamItExamples, Fft) {
    const Words input = noise(128 * blocks, -128, 127, 128);
    check("fft", input,
          tabulate(128 * blocks,
                   [&](int at) {
                       std::complex<double> sum;
                       for (int i = 0, word = at / 128 * 128; i < 64; ++i, word += 2)
                           sum += std::complex(input[word], input[word + 1]) *
                                  std::polar(1.0, -pi / 32 * (i * (at >> 1) % 64));
                       return at % 2 == 0 ? sum.real() : sum.imag();
                   }),
          5e-5);
}

TEST(StreamItExamples, MatrixProduct) {
    const Words input = noise(128 * blocks, -9, 9);
    check("matrix_product", input, tabulate(64 * blocks, [&](int at) {
              double sum = 0;
              for (int k = 0, a = at / 64 * 128; k < 8; ++k)
                  sum += input[a + at / 8 % 8 * 8 + k] * input[a + 64 + 8 * k + at % 8];
              return sum;
          }));
}

TEST(StreamItExamples, Sorts) {
    const Words input = noise(32 * blocks, -40, 40);
    Words sorted = input;
    for (auto block = sorted.begin(); block != sorted.end(); block += 32) std::sort(block, block + 32);
    check("bitonic_sort", input, sorted, 0, true);
    check("merge_sort", input, sorted);
}

TEST(StreamItExamples, Histogram) {
    const Words input = noise(64 * blocks, -20, 280, 256);
    Words counts(16 * blocks);
    for (std::size_t i = 0; i < input.size(); ++i)
        ++counts[i / 64 * 16 + std::clamp(static_cast<int>(16 * input[i]), 0, 15)];
    check("histogram", input, counts);
}

TEST(StreamItExamples, BlackScholes) {
    const Words input = noise(3 * blocks, 16, 640, 64);
    const auto normal = [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; };
    Words prices;
    for (std::size_t i = 0; i < input.size(); i += 3) {
        const double discounted = input[i + 1] * std::exp(-0.02 * input[i + 2]);
        const double spread = 0.3 * std::sqrt(input[i + 2]);
        const double d1 = std::log(input[i] / discounted) / spread + spread / 2;
        prices.push_back(input[i] * normal(d1) - discounted * normal(d1 - spread));
        prices.push_back(discounted * normal(spread - d1) - input[i] * normal(-d1));
    }
    check("black_scholes", input, prices, 1e-5);
}

TEST(StreamItExamples, FilterBank) {
    const Words input = noise(63 + 8 * blocks, -128, 127, 128);
    Words sum(8 * blocks);
    for (int band = 0; band < 8; ++band) {
        const auto weights = [&](double phase) {
            return tabulate(32, [&](int k) {
                return std::sin(pi * (k + 0.5) / 32) / 8 * std::cos(pi / 8 * (band + 0.5) * (k - 15.5) + phase);
            });
        };
        const double phase = band % 2 == 0 ? pi / 4 : -pi / 4;
        Words kept = slide(input, weights(phase));
        for (std::size_t i = 0; i < kept.size(); ++i) kept[i] *= i % 8 == 0 ? 1 : 0;
        const Words restored = slide(kept, weights(-phase));
        for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += restored[i];
    }
    check("filter_bank", input, sum, 1e-5);
}

TEST(StreamItExamples, FmRadio) {
    constexpr int pairs = 5 * (64 + blocks) + 59;
    const auto angle = [](int t) { return 8 * std::sin(t / 40.0); };
    const auto low_pass = [](double cutoff) {
        return tabulate(64, [&](int k) {
            return std::sin(2 * pi * cutoff * (k - 31.5)) / (pi * (k - 31.5)) *
                   (0.54 - 0.46 * std::cos(2 * pi * k / 63));
        });
    };
    const Words i = slide(tabulate(pairs, [&](int t) { return std::cos(angle(t)); }), low_pass(1 / 12.0), 5);
    const Words q = slide(tabulate(pairs, [&](int t) { return std::sin(angle(t)); }), low_pass(1 / 12.0), 5);
    const Words sound = tabulate(
        63 + blocks, [&](int t) { return std::arg(std::complex(i[t + 1], q[t + 1]) / std::complex(i[t], q[t])) / pi; });
    Words sum(blocks);
    for (int band = 0; band < 6; ++band) {
        const Words upper = slide(sound, low_pass((500 << band) / 48000.0));
        const Words lower = slide(sound, low_pass((250 << band) / 48000.0));
        for (std::size_t t = 0; t < blocks; ++t) sum[t] += (1 - 0.1 * band) * (upper[t] - lower[t]);
    }
    check("fm_radio",
          tabulate(2 * pairs, [&](int at) { return at % 2 == 0 ? std::cos(angle(at / 2)) : std::sin(angle(at / 2)); }),
          sum, 1e-5);
}

}  // namespace
}  // namespace tegula::test
