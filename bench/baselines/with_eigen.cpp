// Maps of small matrices in fixed-size Eigen types, fused by hand in one OpenMP loop.

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include "call.h"

namespace baseline {

constexpr long E = sizes[0];

template <class T, int order>
auto matrix(T* all, long e) {
    using Matrix = Eigen::Matrix<std::remove_const_t<T>, order, order, Eigen::RowMajor>;
    return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>>(all + e * order * order);
}

inline void chain(const Call& call) {
    const float *A = call.argument("A", E * 9), *B = call.argument("B", E * 9), *v = call.argument("v", E * 3);
    const float *C = call.argument("C", E * 25), *D = call.argument("D", E * 25);
    float* F = allocate(E * 25);
    call.measure({{F, E * 25}}, [=] {
#pragma omp parallel for
        for (long e = 0; e < E; ++e) {
            const Eigen::Map<const Eigen::Vector3f> vector(v + e * 3);
            const float length = (matrix<const float, 3>(A, e) * matrix<const float, 3>(B, e) * vector).norm();
            const auto c = matrix<const float, 5>(C, e);
            matrix<float, 5>(F, e).noalias() = length * (c.lazyProduct(matrix<const float, 5>(D, e)) + c);
        }
    });
}

inline void solve(const Call& call) {
    constexpr int N = std::clamp(sizes[1], 2L, 32L);
    using Vector = Eigen::Matrix<double, N, 1>;
    const double *A = call.argument<double>("A", E * N * N), *b = call.argument<double>("b", E * N);
    auto* x = allocate<double>(E * N);
    call.measure<double>({{x, E * N}}, [=] {
#pragma omp parallel for
        for (long e = 0; e < E; ++e) {
            // The matrices are symmetric, so Eigen's own order of columns serves.
            const Eigen::Map<const Eigen::Matrix<double, N, N>> a(A + e * N * N);
            Eigen::Map<Vector>(x + e * N) = a.llt().solve(Eigen::Map<const Vector>(b + e * N));
        }
    });
}

}  // namespace baseline

BASELINE_MAIN
