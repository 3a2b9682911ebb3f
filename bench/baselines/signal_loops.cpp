// Filters as OpenMP loops. The taps are reversed and their count is constant, so each output is one unrolled product
// of vectors.

#include <cmath>

#include "receiver.h"

namespace baseline {

struct Loops {
    template <long step, long parts>
    static void filter(Source signal, Source taps, Destination kept, long count) {
        float backwards[K * parts];
        for (long at = 0; at < K * parts; ++at) backwards[at] = taps[K - 1 - at / parts];
        const long start = filter_start<step, parts>(signal, taps, kept);
#pragma omp parallel for firstprivate(backwards)
        for (long n = start; n < count; ++n) {
            Source oldest = signal + (n * step - K + 1) * parts;
            float totals[parts] = {};
            for (long k = 0; k < K; ++k) {
                for (long p = 0; p < parts; ++p) totals[p] += backwards[k * parts + p] * oldest[k * parts + p];
            }
            for (long p = 0; p < parts; ++p) kept[n * parts + p] = totals[p];
        }
    }

    static void discriminate(Source z, Destination turn, long count) {
#pragma omp parallel for simd
        for (long n = 1; n < count; ++n) {
            Source pair = z + 2 * n - 2;
            turn[n] = std::atan2(pair[3] * pair[0] - pair[2] * pair[1], pair[2] * pair[0] + pair[3] * pair[1]);
        }
    }
};

inline void fir(const Call& call) { fir_with<Loops>(call); }
inline void fm(const Call& call) { fm_with<Loops>(call); }

}  // namespace baseline

BASELINE_MAIN
