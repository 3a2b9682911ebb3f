// Filters from VOLK's kernels, a dot product for each output, with OpenMP over the outputs.

#include <volk/volk.h>

#include "receiver.h"

namespace baseline {

struct Volk {
    template <long step, long parts>
    static void filter(Source signal, Source taps, Destination kept, long count) {
        alignas(64) float backwards[K];
        std::reverse_copy(taps, taps + K, backwards);
        const long start = filter_start<step, parts>(signal, taps, kept);
#pragma omp parallel for
        for (long n = start; n < count; ++n) {
            const float* oldest = signal + (n * step - K + 1) * parts;
            if constexpr (parts == 1) {
                volk_32f_x2_dot_prod_32f(kept + n, oldest, backwards, K);
            } else {
                volk_32fc_32f_dot_prod_32fc(reinterpret_cast<lv_32fc_t*>(kept) + n,
                                            reinterpret_cast<const lv_32fc_t*>(oldest), backwards, K);
            }
        }
    }

    static void discriminate(Source z, Destination turn, long count) {
        constexpr long block = 1024;
        const auto* samples = reinterpret_cast<const lv_32fc_t*>(z);
#pragma omp parallel for
        for (long n = 1; n < count; n += block) {
            alignas(64) lv_32fc_t products[block];
            const auto length = static_cast<unsigned>(std::min(block, count - n));
            volk_32fc_x2_multiply_conjugate_32fc(products, samples + n, samples + n - 1, length);
            volk_32fc_s32f_atan2_32f(turn + n, products, 1, length);
        }
    }
};

inline void fir(const Call& call) { fir_with<Volk>(call); }
inline void fm(const Call& call) { fm_with<Volk>(call); }

}  // namespace baseline

BASELINE_MAIN
