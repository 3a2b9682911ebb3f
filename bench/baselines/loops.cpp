// The loops that a careful programmer would write with OpenMP: no tiling and no intrinsics, but constant extents,
// restrict pointers, huge pages and no tests in the interior. The benchmark compiles this once for each workload and
// size, with -O3 -march=native -ffast-math -fopenmp -DWORKLOAD=heat2d -DEXTENTS=1,8192,8192.
//
// usage: loops STEPS RUNS [FOLDER]
// Prints the median seconds of RUNS runs. With a folder, it reads 0.f32 and 1.f32 from it and writes result.f32: the
// field, and then any traces.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "harness.h"

#ifndef WORKLOAD
#define WORKLOAD heat2d
#define EXTENTS 1, 256, 256
#endif

namespace {

using baseline::allocate;

constexpr long extents[] = {EXTENTS};
constexpr long D = extents[0], H = extents[1], W = extents[2];

using Source = const float* __restrict;
using Destination = float* __restrict;

/// One step from `u` into `next`, which holds the field of the step before; `given` is the read-only array.
using Step = void (*)(Source u, Destination next, Source given);

struct Workload {
    Step step;
    long rim = 0;             ///< Zeros stored around the field.
    bool has_survey = false;  ///< Sources fire and receivers record after each step.
};

void jacobi1d_step(Source u, Destination next, Source) {
#pragma omp parallel for simd
    for (long x = 1; x < W - 1; ++x) next[x] = (1.0F / 3) * (u[x - 1] + u[x] + u[x + 1]);
}

void heat2d_step(Source u, Destination next, Source) {
#pragma omp parallel for
    for (long y = 1; y < H - 1; ++y) {
        for (long x = 1; x < W - 1; ++x) {
            const long at = y * W + x;
            next[at] = u[at] + 0.2F * (u[at - W] + u[at + W] + u[at - 1] + u[at + 1] - 4 * u[at]);
        }
    }
}

void hotspot_step(Source temp, Destination next, Source power) {
    constexpr float cap = 0.5F, gx = 0.2F, gy = 0.15F, gz = 0.01F, ambient = 80;
#pragma omp parallel for
    for (long y = 0; y < H; ++y) {
        Source above = temp + std::max(y - 1, 0L) * W;
        Source row = temp + y * W;
        Source below = temp + std::min(y + 1, H - 1) * W;
        Source heating = power + y * W;
        Destination out = next + y * W;
        const auto update = [=](long left, long x, long right) {
            const float along_y = above[x] + below[x] - 2 * row[x];
            const float along_x = row[left] + row[right] - 2 * row[x];
            out[x] = row[x] + cap * (heating[x] + gy * along_y + gx * along_x + gz * (ambient - row[x]));
        };
        update(0, 0, 1);
#pragma omp simd
        for (long x = 1; x < W - 1; ++x) update(x - 1, x, x + 1);
        update(W - 2, W - 1, W - 1);
    }
}

void heat3d_step(Source u, Destination next, Source) {
#pragma omp parallel for
    for (long z = 1; z < D - 1; ++z) {
        for (long y = 1; y < H - 1; ++y) {
            for (long x = 1; x < W - 1; ++x) {
                const long at = (z * H + y) * W + x;
                next[at] = u[at] + 0.1F * (u[at - H * W] + u[at + H * W] + u[at - W] + u[at + W] + u[at - 1] +
                                           u[at + 1] - 6 * u[at]);
            }
        }
    }
}

constexpr long wave_radius = 4;

void wave3d_step(Source u, Destination next, Source c2) {
    constexpr long row = W + 2 * wave_radius;
    constexpr long slice = row * (H + 2 * wave_radius);
    constexpr float weights[] = {-205.0F / 72, 8.0F / 5, -1.0F / 5, 8.0F / 315, -1.0F / 560};
#pragma omp parallel for
    for (long z = 0; z < D; ++z) {
        for (long y = 0; y < H; ++y) {
#pragma omp simd
            for (long x = 0; x < W; ++x) {
                const long at = z * slice + y * row + x + wave_radius * (slice + row + 1);
                float curvature = 3 * weights[0] * u[at];
#pragma GCC unroll 4
                for (long r = 1; r <= wave_radius; ++r) {
                    curvature += weights[r] * (u[at - r * slice] + u[at + r * slice] + u[at - r * row] +
                                               u[at + r * row] + u[at - r] + u[at + r]);
                }
                next[at] = 2 * u[at] - next[at] + 0.1F * c2[(z * H + y) * W + x] * curvature;
            }
        }
    }
}

[[maybe_unused]] constexpr Workload jacobi1d{jacobi1d_step}, heat2d{heat2d_step}, hotspot{hotspot_step},
    heat3d{heat3d_step}, wave3d{wave3d_step, wave_radius}, shot{wave3d_step, wave_radius, true};

constexpr Workload workload = WORKLOAD;
constexpr long rim = workload.rim;
constexpr long stored_cells = (D + 2 * rim) * (H + 2 * rim) * (W + 2 * rim);

/// Calls `visit` on each row of an array that is stored with `border` cells around it.
template <class Visit>
void for_rows(float* array, long border, Visit visit) {
    for (long z = border; z < D + border; ++z) {
        for (long y = border; y < H + border; ++y)
            visit(array + (z * (H + 2 * border) + y) * (W + 2 * border) + border);
    }
}

/// The positions in the field of `side` by `side` points over one plane, as survey.py has them.
std::vector<long> lattice(long z, long side) {
    std::vector<long> points;
    for (long y = 1; workload.has_survey && y < 2 * side; y += 2) {
        const long row = (z + rim) * (H + 2 * rim) + y * H / (2 * side) + rim;
        for (long x = 1; x < 2 * side; x += 2) points.push_back(row * (W + 2 * rim) + x * W / (2 * side) + rim);
    }
    return points;
}

float* load(const std::string& folder, int number, long border) {
    float* array = allocate(stored_cells);
    if (folder.empty()) {
        std::minstd_rand next(number + 1);
        for_rows(array, border, [&](float* row) { std::generate_n(row, W, [&] { return (next() >> 7) * 0x1p-24F; }); });
    } else {
        std::ifstream file(folder + "/" + std::to_string(number) + ".f32", std::ios::binary);
        for_rows(array, border, [&](float* row) { file.read(reinterpret_cast<char*>(row), W * sizeof(float)); });
    }
    return array;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 3 || std::atoi(argv[2]) < 1) {
        std::fputs("usage: loops STEPS RUNS [FOLDER]\n", stderr);
        return 2;
    }
    const int steps = std::atoi(argv[1]);
    const int runs = std::atoi(argv[2]);
    const std::string folder = argc > 3 ? argv[3] : "";
    const float* start = load(folder, 0, rim);
    float* u = allocate(stored_cells);
    float* next = allocate(stored_cells);
    const float* given = load(folder, 1, 0);
    const std::vector<long> sources = lattice(D / 4, 2);
    const std::vector<long> receivers = lattice(D / 8, 32);
    std::vector<float> traces(steps * receivers.size());

    const auto reset = [&] {
        std::copy_n(start, stored_cells, u);
        std::copy_n(start, stored_cells, next);
    };
    const auto run = [&] {
        for (int t = 0; t < steps; ++t) {
            workload.step(u, next, given);
            std::swap(u, next);
            for (const long at : sources) u[at] += std::cos(0.3F * static_cast<float>(t));
            for (std::size_t r = 0; r < receivers.size(); ++r) traces[t * receivers.size() + r] = u[receivers[r]];
        }
    };
    baseline::print_time(runs, run, reset);

    if (!folder.empty()) {
        std::ofstream file(folder + "/result.f32", std::ios::binary);
        for_rows(u, rim, [&](float* row) { file.write(reinterpret_cast<char*>(row), W * sizeof(float)); });
        file.write(reinterpret_cast<char*>(traces.data()), std::ssize(traces) * long{sizeof(float)});
    }
}
