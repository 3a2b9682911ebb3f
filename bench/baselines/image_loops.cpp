// Image filters as OpenMP loops: a pass for each stage that has neighbours, with no tests in the interior.

#include <cmath>

#include "call.h"

namespace baseline {

constexpr long H = sizes[0], W = sizes[1];

inline const float* nearest_row(const float* picture, long y) { return picture + std::clamp(y, 0L, H - 1) * W; }

/// Runs `cell(x, column)` along a row, where `column(dx)` is the nearest column to `x + dx`.
template <long reach, class Cell>
inline void across(Cell cell) {
    const auto at_edge = [&](long x) { cell(x, [x](long dx) { return std::clamp(x + dx, 0L, W - 1); }); };
    for (long x = 0; x < reach; ++x) at_edge(x);
#pragma omp simd
    for (long x = reach; x < W - reach; ++x) cell(x, [x](long dx) { return x + dx; });
    for (long x = W - reach; x < W; ++x) at_edge(x);
}

inline void unsharp(const Call& call) {
    const float* img = call.argument("img", H * W);
    float* rows = allocate(H * W);
    float* out = allocate(H * W);
    std::array<float, 7> weights{};
    float norm = 0;
    for (int k = -3; k <= 3; ++k) norm += weights[k + 3] = std::exp(static_cast<float>(k * k) / -4.5F);
    for (float& weight : weights) weight /= norm;
    call.measure({{out, H * W}}, [=] {
#pragma omp parallel for firstprivate(weights)
        for (long y = 0; y < H; ++y) {
            Source from = img + y * W;
            Destination to = rows + y * W;
            across<3>([=](long x, auto column) {
                float total = 0;
#pragma GCC unroll 7
                for (long k = 0; k < 7; ++k) total += weights[k] * from[column(k - 3)];
                to[x] = total;
            });
        }
#pragma omp parallel for firstprivate(weights)
        for (long y = 0; y < H; ++y) {
            std::array<const float*, 7> window{};
            for (long k = 0; k < 7; ++k) window[k] = nearest_row(rows, y + k - 3);
            Source sharp = img + y * W;
            Destination to = out + y * W;
#pragma omp simd
            for (long x = 0; x < W; ++x) {
                float smooth = 0;
#pragma GCC unroll 7
                for (long k = 0; k < 7; ++k) smooth += weights[k] * window[k][x];
                to[x] = sharp[x] + 0.8F * (sharp[x] - smooth);
            }
        }
    });
}

inline void harris(const Call& call) {
    const float* img = call.argument("img", H * W);
    float* along_x = allocate(H * W);
    float* along_y = allocate(H * W);
    float* out = allocate(H * W);
    call.measure({{out, H * W}}, [=] {
#pragma omp parallel for
        for (long y = 0; y < H; ++y) {
            Source above = nearest_row(img, y - 1), here = img + y * W, below = nearest_row(img, y + 1);
            Destination to_x = along_x + y * W, to_y = along_y + y * W;
            across<1>([=](long x, auto column) {
                const long left = column(-1), right = column(1);
                const float falling = below[right] - above[left], rising = above[right] - below[left];
                to_x[x] = falling + rising + 2 * (here[right] - here[left]);
                to_y[x] = falling - rising + 2 * (below[x] - above[x]);
            });
        }
#pragma omp parallel for
        for (long y = 0; y < H; ++y) {
            const std::array xs{nearest_row(along_x, y - 1), nearest_row(along_x, y), nearest_row(along_x, y + 1)};
            const std::array ys{nearest_row(along_y, y - 1), nearest_row(along_y, y), nearest_row(along_y, y + 1)};
            Destination to = out + y * W;
            across<1>([=](long x, auto column) {
                float a = 0, b = 0, c = 0;
#pragma GCC unroll 9
                for (long k = 0; k < 9; ++k) {
                    const float gx = xs[k / 3][column(k % 3 - 1)], gy = ys[k / 3][column(k % 3 - 1)];
                    a += gx * gx;
                    b += gx * gy;
                    c += gy * gy;
                }
                to[x] = a * c - b * b - 0.04F * (a + c) * (a + c);
            });
        }
    });
}

/// The window's loops are outside the row's, so that the compiler calls a vector `exp`.
inline void bilateral(const Call& call) {
    constexpr long radius = 3;
    const float* img = call.argument("img", H * W);
    float* out = allocate(H * W);
    call.measure({{out, H * W}}, [=] {
#pragma omp parallel for
        for (long y = 0; y < H; ++y) {
            std::array<float, W> weighted{}, norm{};
            Source here = img + y * W;
            for (long dy = -radius; dy <= radius; ++dy) {
                Source others = nearest_row(img, y + dy);
                for (long dx = -radius; dx <= radius; ++dx) {
                    const float distance = static_cast<float>(dy * dy + dx * dx) / 8;
                    across<radius>([&](long x, auto column) {
                        const float other = others[column(dx)], contrast = other - here[x];
                        const float weight = std::exp(-distance - 50 * contrast * contrast);
                        weighted[x] += weight * other;
                        norm[x] += weight;
                    });
                }
            }
            for (long x = 0; x < W; ++x) out[y * W + x] = weighted[x] / norm[x];
        }
    });
}

}  // namespace baseline

BASELINE_MAIN
