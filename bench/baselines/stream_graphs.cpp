// The graphs of examples/streamit, filter for filter.

#include <cmath>
#include <complex>
#include <numbers>

#include "firing.h"

namespace baseline {

using std::numbers::pi;
using Floats = Tape<float>*;
using Ints = Tape<int>*;
using Complex = std::complex<float>;

template <long n>
Floats transpose(Graph& graph, Floats in) {
    return graph.split_join<n, 1, n>(in, [&](long, Floats column) { return graph.identity(column); });
}

template <long count>
Floats sum(Graph& graph, Floats in) {
    return graph.filter<float, count, 1>(in, [](const float* from, float* to) {
        float total = 0;
        for (long i = 0; i < count; ++i) total += from[i];
        *to = total;
    });
}

template <long taps, long pop, class Weight>
Floats convolve(Graph& graph, Floats in, Weight weight) {
    std::array<float, taps> weights{};
    for (long k = 0; k < taps; ++k) weights[k] = weight(static_cast<double>(k));
    return graph.filter<float, pop, 1, taps>(in, [weights](const float* from, float* to) {
        float total = 0;
        for (long k = 0; k < taps; ++k) total += weights[k] * from[k];
        *to = total;
    });
}

inline void dct(const Call& call) {
    float basis[8][8];  // By position and then frequency, so that a row's transform is a sum of vectors.
    for (int i = 0; i < 8; ++i) {
        for (int k = 0; k < 8; ++k)
            basis[i][k] = std::sqrt(k == 0 ? 0.125 : 0.25) * std::cos(pi * k * (2 * i + 1) / 16);
    }
    const auto transform = [basis](const float* from, float* to) {
#pragma omp simd
        for (int k = 0; k < 8; ++k) {
            float total = 0;
            for (int i = 0; i < 8; ++i) total += basis[i][k] * from[i];
            to[k] = total;
        }
    };
    Graph::measure<float>(call, [&](Graph& graph, Floats items) {
        for (int pass = 0; pass < 2; ++pass) {
            items = graph.split_join<8, 8, 8>(
                items, [&](long, Floats row) { return graph.filter<float, 8, 8>(row, transform); });
            items = transpose<8>(graph, items);
        }
        return items;
    });
}

template <long size>
Tape<Complex>* fft_of(Graph& graph, Tape<Complex>* items) {
    constexpr long half = size / 2;
    if constexpr (size > 2) {
        items = graph.filter<Complex, size, size>(items, [](const Complex* from, Complex* to) {
            for (long i = 0; i < half; ++i) {
                to[i] = from[2 * i];
                to[half + i] = from[2 * i + 1];
            }
        });
        items = fft_of<half>(graph, items);
    }
    std::array<Complex, half> twiddles{};
    for (long k = 0; k < half; ++k) twiddles[k] = Complex(std::polar(1.0, -pi * k / half));
    return graph.filter<Complex, size, size>(items, [twiddles](const Complex* from, Complex* to) {
        for (long k = 0; k < half; ++k) {
            const Complex turned = twiddles[k] * from[half + k];
            to[k] = from[k] + turned;
            to[half + k] = from[k] - turned;
        }
    });
}

inline void fft(const Call& call) { Graph::measure<Complex>(call, fft_of<64>); }

template <long length, long times>
Floats repeat(Graph& graph, Floats in) {
    return graph.split_join<times, 0, length>(in, [&](long, Floats same) { return graph.identity(same); });
}

inline void matrix_product(const Call& call) {
    Graph::measure<float>(call, [](Graph& graph, Floats in) {
        Floats pairs = graph.split_join<2, 64, 1>(in, [&](long way, Floats matrix) {
            return way == 0 ? repeat<8, 8>(graph, matrix) : repeat<64, 8>(graph, transpose<8>(graph, matrix));
        });
        return graph.filter<float, 16, 1>(pairs, [](const float* from, float* to) {
            float total = 0;
            for (long i = 0; i < 8; ++i) total += from[2 * i] * from[2 * i + 1];
            *to = total;
        });
    });
}

template <long n, bool rising>
Ints bitonic_merge(Graph& graph, Ints items) {
    items = graph.split_join<n / 2, 1, 1>(items, [&](long, Ints pair) {
        return graph.filter<int, 2, 2>(pair, [](const int* from, int* to) {
            to[rising ? 0 : 1] = std::min(from[0], from[1]);
            to[rising ? 1 : 0] = std::max(from[0], from[1]);
        });
    });
    if constexpr (n > 2) {
        items = graph.split_join<2, n / 2, n / 2>(
            items, [&](long, Ints half) { return bitonic_merge<n / 2, rising>(graph, half); });
    }
    return items;
}

template <long n, bool rising>
Ints bitonic(Graph& graph, Ints items) {
    if constexpr (n > 2) {
        items = graph.split_join<2, n / 2, n / 2>(items, [&](long way, Ints half) {
            return way == 0 ? bitonic<n / 2, true>(graph, half) : bitonic<n / 2, false>(graph, half);
        });
    }
    return bitonic_merge<n, rising>(graph, items);
}

inline void bitonic_sort(const Call& call) { Graph::measure<int>(call, bitonic<32, true>); }

/// The merges take no branch, which random items would defeat.
template <int run>
Ints merged(Graph& graph, Ints items) {
    if constexpr (run > 1) items = merged<run / 2>(graph, items);
    return graph.filter<int, 2 * run, 2 * run>(items, [](const int* from, int* to) {
        int left = 0, right = run;
        for (int i = 0; i < 2 * run; ++i) {
            const int a = from[std::min(left, run - 1)], b = from[std::min(right, 2 * run - 1)];
            const int first = int{right == 2 * run} | (int{left < run} & int{a <= b});
            to[i] = first != 0 ? a : b;
            left += first;
            right += 1 - first;
        }
    });
}

inline void merge_sort(const Call& call) { Graph::measure<int>(call, merged<16>); }

inline void histogram(const Call& call) {
    Graph::measure<float>(call, [](Graph& graph, Floats in) {
        Ints bins = graph.filter<int, 1, 1>(
            in, [](const float* from, int* to) { *to = std::clamp(static_cast<int>(*from * 16), 0, 15); });
        return graph.split_join<16, 0, 1>(bins, [&](int bin, Ints same) {
            return graph.filter<int, 64, 1>(same, [bin](const int* from, int* to) {
                int count = 0;
                for (long i = 0; i < 64; ++i) count += int{from[i] == bin};
                *to = count;
            });
        });
    });
}

inline void black_scholes(const Call& call) {
    constexpr float rate = 0.02F, volatility = 0.3F;
    const auto terms = [](const float* from, float* to) {
        const float spot = from[0], strike = from[1], years = from[2], spread = volatility * std::sqrt(years);
        to[0] = spot;
        to[1] = strike * std::exp(-rate * years);
        to[2] = (std::log(spot / strike) + (rate + volatility * volatility / 2) * years) / spread;
        to[3] = to[2] - spread;
    };
    const auto normal = [](const float* from, float* to) {
        const float x = *from, t = 1 / (1 + 0.2316419F * std::abs(x));
        const float series =
            t * (0.31938153F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
        const float tail = 0.39894228F * std::exp(-0.5F * x * x) * series;
        *to = x > 0 ? 1 - tail : tail;
    };
    const auto price = [](const float* from, float* to) {
        to[0] = from[0] * from[2] - from[1] * from[3];
        to[1] = to[0] - from[0] + from[1];
    };
    Graph::measure<float>(call, [&](Graph& graph, Floats in) {
        Floats factors = graph.split_join<2, 2, 2>(graph.filter<float, 3, 4>(in, terms), [&](long way, Floats pair) {
            return way == 0 ? graph.identity(pair) : graph.filter<float, 1, 1>(pair, normal);
        });
        return graph.filter<float, 4, 2>(factors, price);
    });
}

Floats band_filter(Graph& graph, Floats in, long band, int side) {
    const double phase = (band % 2 == 0 ? side : -side) * pi / 4;
    return convolve<32, 1>(graph, in, [=](double k) {
        return std::sin(pi * (k + 0.5) / 32) / 8 * std::cos(pi / 8 * (band + 0.5) * (k - 15.5) + phase);
    });
}

inline void filter_bank(const Call& call) {
    Graph::measure<float>(call, [](Graph& graph, Floats in) {
        return sum<8>(graph, graph.split_join<8, 0, 1>(in, [&](long band, Floats items) {
            items = band_filter(graph, items, band, 1);
            items = graph.filter<float, 8, 1>(items, [](const float* from, float* to) { *to = *from; });
            items = graph.filter<float, 1, 8>(items, [](const float* from, float* to) {
                for (long i = 0; i < 8; ++i) to[i] = i == 0 ? *from : 0;
            });
            return band_filter(graph, items, band, -1);
        }));
    });
}

template <long decimation>
Floats low_pass(Graph& graph, Floats in, double cutoff) {
    return convolve<64, decimation>(graph, in, [=](double k) {
        const double t = k - 31.5;
        return std::sin(2 * pi * cutoff * t) / (pi * t) * (0.54 - 0.46 * std::cos(2 * pi * k / 63));
    });
}

inline void fm_radio(const Call& call) {
    Graph::measure<float>(call, [](Graph& graph, Floats items) {
        items = graph.split_join<2, 1, 1>(items, [&](long, Floats part) { return low_pass<5>(graph, part, 1.0 / 12); });
        items = graph.filter<float, 2, 1, 4>(items, [](const float* z, float* to) {
            *to = std::atan2(z[0] * z[3] - z[1] * z[2], z[0] * z[2] + z[1] * z[3]) / static_cast<float>(pi);
        });
        return sum<6>(graph, graph.split_join<6, 0, 1>(items, [&](long band, Floats sound) {
            const double low = (250 << band) / 48000.0;
            const float gain = 1 - 0.1F * band;
            Floats edges = graph.split_join<2, 0, 1>(
                sound, [&](long way, Floats same) { return low_pass<1>(graph, same, way == 0 ? 2 * low : low); });
            return graph.filter<float, 2, 1>(
                edges, [gain](const float* from, float* to) { *to = gain * (from[0] - from[1]); });
        }));
    });
}

}  // namespace baseline

BASELINE_MAIN
