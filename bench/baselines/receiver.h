#pragma once

// The signal workloads, over a library's filter and discriminator.

#include "call.h"

namespace baseline {

constexpr long N = sizes[0], K = sizes[1];

/// The first outputs of a filter, whose windows reach before the signal. Gives their number. A sample is `parts`
/// floats.
template <long step, long parts>
long filter_start(Source signal, Source taps, Destination kept) {
    constexpr long count = (K + step - 1) / step;
    for (long at = 0; at < count * parts; ++at) {
        const long newest = at / parts * step;
        kept[at] = 0;
        for (long k = 0; k <= std::min(newest, K - 1); ++k)
            kept[at] += taps[k] * signal[(newest - k) * parts + at % parts];
    }
    return count;
}

template <class Library>
void fir_with(const Call& call) {
    const float *x = call.argument("x", N), *taps = call.argument("taps", K);
    float* y = allocate(N);
    call.measure({{y, N}}, [=] { Library::template filter<1, 1>(x, taps, y, N); });
}

/// Both filters have K taps.
template <class Library>
void fm_with(const Call& call) {
    constexpr long middle = (N + 4) / 5, last = (N + 19) / 20;
    const float *iq = call.argument("iq", 2 * N), *channel = call.argument("channel", K);
    const float* voice = call.argument("voice", K);
    float *narrow = allocate(2 * middle), *turn = allocate(middle), *audio = allocate(last);
    call.measure({{audio, last}}, [=] {
        Library::template filter<5, 2>(iq, channel, narrow, middle);
        Library::discriminate(narrow, turn, middle);
        Library::template filter<4, 1>(turn, voice, audio, last);
    });
}

}  // namespace baseline
