// The OpenBLAS calls that a fused map and reduction replace.

#include <cblas.h>

#include "call.h"

namespace baseline {

inline void axpy_dot(const Call& call) {
    constexpr int N = sizes[0];
    const float *w = call.argument("w", N), *v = call.argument("v", N), *u = call.argument("u", N);
    float* z = allocate(N);
    float along = 0;
    call.measure({{z, N}, {&along, 1}}, [&] {
        cblas_scopy(N, w, 1, z, 1);
        cblas_saxpy(N, -0.5F, v, 1, z, 1);
        along = cblas_sdot(N, u, 1, z, 1);
    });
}

inline void bicg(const Call& call) {
    constexpr int M = sizes[0], N = sizes[1];
    const float *A = call.argument("A", long{M} * N), *p = call.argument("p", N), *r = call.argument("r", M);
    float *q = allocate(M), *s = allocate(N);
    call.measure({{q, M}, {s, N}}, [=] {
        cblas_sgemv(CblasRowMajor, CblasNoTrans, M, N, 1, A, N, p, 1, 0, q, 1);
        cblas_sgemv(CblasRowMajor, CblasTrans, M, N, 1, A, N, r, 1, 0, s, 1);
    });
}

}  // namespace baseline

BASELINE_MAIN
