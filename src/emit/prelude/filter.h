// The inner loop of a filter: a weighted sum over a sliding window. Needs vector.h.
//
// Two taps that lie a whole vector apart use the same loads for neighbouring vectors of sums. So a block of sums stays
// in registers, and takes such taps a few at a time: four of them need 13 loads for 40 multiply-adds.

/// These two are those of plan/filter.h.
constexpr int filter_block = 10;
constexpr int filter_sharing = 4;

template <class T>
struct TapGroup {
    i64 offset;
    T weights[filter_sharing];  // NOLINT(modernize-avoid-c-arrays)
};

template <int taps, class V, class T>
TG_INLINE void add_taps(V* sums, const T* samples, const TapGroup<T>* group, const TapGroup<T>* end) {
    for (; group < end; ++group) {
        const T* first = samples + group->offset;
        asm("" : "+r"(first));  // Or g++ keeps a register for each load's offset, and adds it in.
        V weights[taps];        // NOLINT(modernize-avoid-c-arrays)
        _Pragma("GCC unroll 4") for (int tap = 0; tap < taps; ++tap) weights[tap] = splat<V>(group->weights[tap]);
        _Pragma("GCC unroll 16") for (int at = 0; at < filter_block + taps - 1; ++at) {
            const V loaded = load<V>(first + at * lanes_of<V>);
            const V sample = taps > 1 ? held(loaded) : loaded;
            _Pragma("GCC unroll 4") for (int tap = taps - 1; tap >= 0; --tap) {
                if (at >= tap && at - tap < filter_block) sums[at - tap] += weights[tap] * sample;
            }
        }
    }
}

/// Memory that will be needed soon, which is asked for a few lines at a time.
struct Ahead {
    const char* next;
    const char* end;
    i64 share;

    template <class T>
    Ahead(const T* first, i64 count, i64 turns)
        : next((const char*)first), end((const char*)(first + count)), share((end - next) / turns + 1) {}

    __attribute__((always_inline)) void fetch() {
        for (const char* stop = end - next < share ? end : next + share; next < stop; next += 64)
            __builtin_prefetch(next, 0, 2);
    }
};

/// The lanes of `low` but its first, and then the first of `high`.
template <class V>
TG_INLINE V down_a_lane(V low, V high) {
#ifdef __clang__
    V moved;
    TG_EACH_LANE(lanes_of<V>) moved[lane] = lane + 1 < lanes_of<V> ? low[lane + 1] : high[0];
    return moved;
#else
    return __builtin_shuffle(low, high, iota<Integers<V>>() + 1);
#endif
}

constexpr int common_divisor(int a, int b) { return b == 0 ? a : common_divisor(b, a % b); }

/// A `correlate` whose taps all start within the first vector of their rows. Every load is aligned, and the sums move
/// down a lane between taps instead. They so need one vector more than a block, which a row's pitch allows for.
template <class V, int stride, int gap, class T>
TG_INLINE void correlate_aligned(T* sums, const T* rows, const T* weights, Ahead& reads, Ahead& writes, i64 count,
                                 i64 pitch, int first, int taps, bool adds) {
    constexpr int lanes = lanes_of<V>;
    const int lags = (first + gap * (taps - 1)) / stride + 1;
    // A burst of requests would stall the loads behind it.
    reads.share = reads.share / lags + 1;
    writes.share = writes.share / lags + 1;
    for (i64 m = 0; m < count; m += i64{filter_block} * lanes) {
        V totals[filter_block + 1] = {};  // NOLINT(modernize-avoid-c-arrays)
        const T* weight = weights + taps;
        int row = (first + gap * (taps - 1)) % stride;
        for (int lag = lags - 1;; --lag, row += stride) {
            reads.fetch();
            writes.fetch();
            for (; row >= 0 && weight > weights; row -= gap) {
                const T* samples = rows + row * pitch + m;
                asm("" : "+r"(samples));
                const V factor = splat<V>(*--weight);
                TG_EACH_LANE(filter_block + 1) totals[lane] += factor * load<V>(samples + lane * lanes);
            }
            if (lag == 0) break;
            TG_EACH_LANE(filter_block + 1)
            totals[lane] = down_a_lane(totals[lane], totals[lane < filter_block ? lane + 1 : lane]);
        }
        TG_EACH_LANE(filter_block) {
            T* place = sums + m + i64{lane} * lanes;
            store(place, adds ? load<V>(place) + totals[lane] : totals[lane]);
        }
    }
}

/// sums[m] = the sum over j < taps of weights[j] * sample(stride * m + first + gap * j), for m < count and on to the
/// end of that block. With `adds`, that is added to what is there. sample(i) is rows[i % stride * pitch + i / stride].
template <int lanes, int stride, int gap, class T, class A, class B>
TG_OUTLINE void correlate(T* sums, const T* rows, const T* weights, const A* read_next, const B* written_next,
                          i64 count, i64 pitch, i64 first, i64 taps, i64 adds, i64 read_count, i64 written_count) {
    using V = Vector<T, lanes>;
    constexpr int common = common_divisor(stride, gap);
    // Taps that are `cycle` apart lie in one row, `spacing` apart.
    constexpr int cycle = stride / common;
    constexpr int spacing = gap / common;
    constexpr int apart = lanes % spacing == 0 ? cycle * (lanes / spacing) : 0;
    constexpr int batch = 256;
    constexpr i64 block = i64{filter_block} * lanes;
    Ahead reads(read_next, read_count, count / block + 1);
    Ahead writes(written_next, written_count, count / block + 1);

    // So few taps share no loads, and an unaligned vector of 64 bytes always crosses a line.
    if constexpr (sizeof(V) == 64 && stride >= 2 * gap) {
        if (taps > 0 && first + gap * (taps - 1) < i64{stride} * lanes)
            return correlate_aligned<V, stride, gap>(sums, rows, weights, reads, writes, count, pitch, first, taps,
                                                     adds);
    }

    TapGroup<T> groups[filter_sharing][batch];  // NOLINT(modernize-avoid-c-arrays)
    i64 tap = 0;
    do {
        TapGroup<T>* ends[] = {groups[0], groups[1], groups[2], groups[3]};  // NOLINT(modernize-avoid-c-arrays)
        for (int made = 0; made < batch && tap < taps; ++made) {
            int size = 1;
            while (apart > 0 && size < filter_sharing && tap + i64{size} * apart < taps) ++size;
            TapGroup<T>& group = *ends[size - 1]++;
            const u64 at = first + gap * tap;
            group.offset = at % stride * pitch + at / stride;
            for (int i = 0; i < size; ++i) group.weights[i] = weights[tap + i64{i} * apart];
            ++tap;
            if constexpr (apart > 0) tap += tap % apart == 0 ? i64{filter_sharing - 1} * apart : 0;
        }
        for (i64 m = 0; m < count; m += block) {
            V totals[filter_block];  // NOLINT(modernize-avoid-c-arrays)
            TG_EACH_LANE(filter_block) totals[lane] = adds != 0 ? load<V>(sums + m + i64{lane} * lanes) : V{};
            reads.fetch();
            add_taps<4>(totals, rows + m, groups[3], ends[3]);
            add_taps<3>(totals, rows + m, groups[2], ends[2]);
            add_taps<2>(totals, rows + m, groups[1], ends[1]);
            writes.fetch();
            add_taps<1>(totals, rows + m, groups[0], ends[0]);
            TG_EACH_LANE(filter_block) store(sums + m + i64{lane} * lanes, totals[lane]);
        }
        adds = 1;
    } while (tap < taps);
}
