// Maps of small matrices as OpenMP loops, with constant orders.

#include <cmath>

#include "call.h"

namespace baseline {

constexpr long E = sizes[0];

template <long rows, long columns>
inline void multiply(Source square, Source other, Destination product) {
    for (long i = 0; i < rows; ++i) {
        for (long j = 0; j < columns; ++j) {
            float total = 0;
            for (long k = 0; k < rows; ++k) total += square[i * rows + k] * other[k * columns + j];
            product[i * columns + j] = total;
        }
    }
}

inline float length_of(Source v) { return std::sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]); }

template <class Element>
inline void for_elements(Element element) {
#pragma omp parallel for firstprivate(element)
    for (long e = 0; e < E; ++e) element(e);
}

/// A loop for each of the program's six maps.
inline void chain(const Call& call) {
    const float *A = call.argument("A", E * 9), *B = call.argument("B", E * 9), *v = call.argument("v", E * 3);
    const float *C = call.argument("C", E * 25), *D = call.argument("D", E * 25);
    float *small = allocate(E * 9), *moved = allocate(E * 3), *length = allocate(E);
    float *large = allocate(E * 25), *shifted = allocate(E * 25), *F = allocate(E * 25);
    call.measure({{F, E * 25}}, [=] {
        for_elements([=](long e) { multiply<3, 3>(A + e * 9, B + e * 9, small + e * 9); });
        for_elements([=](long e) { multiply<3, 1>(small + e * 9, v + e * 3, moved + e * 3); });
        for_elements([=](long e) { length[e] = length_of(moved + e * 3); });
        for_elements([=](long e) { multiply<5, 5>(C + e * 25, D + e * 25, large + e * 25); });
#pragma omp parallel for simd
        for (long at = 0; at < E * 25; ++at) shifted[at] = large[at] + C[at];
        for_elements([=](long e) {
            const float factor = length[e];
#pragma omp simd
            for (long at = e * 25; at < e * 25 + 25; ++at) F[at] = factor * shifted[at];
        });
    });
}

inline void chain_fused(const Call& call) {
    const float *A = call.argument("A", E * 9), *B = call.argument("B", E * 9), *v = call.argument("v", E * 3);
    const float *C = call.argument("C", E * 25), *D = call.argument("D", E * 25);
    float* F = allocate(E * 25);
    call.measure({{F, E * 25}}, [=] {
        for_elements([=](long e) {
            float small[9], moved[3], large[25];
            multiply<3, 3>(A + e * 9, B + e * 9, small);
            multiply<3, 1>(small, v + e * 3, moved);
            multiply<5, 5>(C + e * 25, D + e * 25, large);
            const float length = length_of(moved);
            Source added = C + e * 25;
            Destination to = F + e * 25;
            for (long at = 0; at < 25; ++at) to[at] = length * (large[at] + added[at]);
        });
    });
}

template <long N>
inline void solve_one(const double* __restrict a, const double* __restrict b, double* __restrict x) {
    double lower[N][N], y[N];
    for (long j = 0; j < N; ++j) {
        for (long i = j; i < N; ++i) {
            double left = a[i * N + j];
            for (long k = 0; k < j; ++k) left -= lower[i][k] * lower[j][k];
            lower[i][j] = i == j ? std::sqrt(left) : left / lower[j][j];
        }
    }
    for (long i = 0; i < N; ++i) {
        double left = b[i];
        for (long k = 0; k < i; ++k) left -= lower[i][k] * y[k];
        y[i] = left / lower[i][i];
    }
    for (long i = N - 1; i >= 0; --i) {
        double left = y[i];
        for (long k = i + 1; k < N; ++k) left -= lower[k][i] * y[k];
        x[i] = y[i] = left / lower[i][i];
    }
}

inline void solve(const Call& call) {
    constexpr long N = std::max(sizes[1], 1L);
    const double *A = call.argument<double>("A", E * N * N), *b = call.argument<double>("b", E * N);
    auto* x = allocate<double>(E * N);
    call.measure<double>({{x, E * N}},
                         [=] { for_elements([=](long e) { solve_one<N>(A + e * N * N, b + e * N, x + e * N); }); });
}

}  // namespace baseline

BASELINE_MAIN
