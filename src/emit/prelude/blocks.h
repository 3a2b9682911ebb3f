// Moves between vectors and elements that lie a constant stride apart. They work in blocks of 16 bytes, within which
// shuffles are cheap.

namespace blocks {

template <class T>
using Block = Vector<T, 16 / sizeof(T)>;

/// `picks` number the lanes of `a`, and then those of `b`. Floats have the richer instructions.
template <int... picks, class V>
TG_INLINE V shuffle(V a, V b) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, picks...);
#else
    const Integers<V> order = {picks...};
    if constexpr (sizeof(Element<V>) == 4) {
        return (V)__builtin_shuffle((Vector<f32, lanes_of<V>>)a, (Vector<f32, lanes_of<V>>)b, order);
    } else if constexpr (sizeof(Element<V>) == 8) {
        return (V)__builtin_shuffle((Vector<f64, lanes_of<V>>)a, (Vector<f64, lanes_of<V>>)b, order);
    } else {
        return __builtin_shuffle(a, b, order);
    }
#endif
}

/// `count` lanes from `first` on, which is a multiple of it.
template <int first, int count, class V>
TG_INLINE Vector<Element<V>, count> part(V value) {
    using Part = Vector<Element<V>, count>;
    if constexpr (sizeof(Part) < 16) {
        constexpr int slots = lanes_of<Block<Element<V>>>;
        using Word = decltype(integer_of<sizeof(Part), true>());
        const Word word = ((Block<Word>)part<first - first % slots, slots>(value))[first % slots / count];
        return __builtin_bit_cast(Part, word);
#if defined(__AVX__) && !defined(__clang__)
    } else if constexpr (sizeof(V) == 32 && first > 0) {
        return (Part)__builtin_ia32_vextractf128_ps256((Vector<f32, 8>)value, 1);
#endif
    } else {
        return load<Part>((const Element<V>*)&value + first);
    }
}

/// A vector of at least a block, which starts with `value`.
template <class V>
TG_INLINE auto widen(V value) {
    if constexpr (sizeof(V) < 16) {
        return (Block<Element<V>>)in_low_bytes(value);
    } else {
        return value;
    }
}

/// Each block starts with `count` elements, from `distance` past those of the block before.
template <int blocks, int count, class T>
TG_INLINE auto load_each(const T* address, i64 distance) {
    if constexpr (blocks == 1) {
        return widen(load<Vector<T, count>>(address));
    } else {
        return join(load_each<blocks / 2, count>(address, distance),
                    load_each<blocks / 2, count>(address + blocks / 2 * distance, distance));
    }
}

/// For a load whose lanes advance by step / divisor < 1 elements. It takes two pieces: one from the first lane's
/// element on, and one that ends at the last lane's. Each is put in half a vector.
template <class W, int lanes, int step, int divisor>
struct Repeats {
    static constexpr int piece = 1 << (31 - __builtin_clz(step * (lanes - 1) / divisor + 1));

    /// By the remainder of the first lane's division.
    Element<Integers<W>> picks[divisor][lanes_of<W>] = {};  // NOLINT(modernize-avoid-c-arrays)

    static constexpr int second_piece(int phase) { return (phase + step * (lanes - 1)) / divisor + 1 - piece; }

    constexpr Repeats() {
        for (int phase = 0; phase < divisor; ++phase) {
            for (int lane = 0; lane < lanes; ++lane) {
                const int place = (phase + step * lane) / divisor;
                picks[phase][lane] = place < piece ? place : lanes_of<W> / 2 + place - second_piece(phase);
            }
        }
    }
};
template <class Table>
constexpr Table table_of{};

/// The elements row[(numerator + step * lane) // divisor].
template <class V, int step, int divisor, class T>
TG_INLINE V load_repeating(const T* row, i64 numerator) {
    using W = decltype(widen(V{}));
    using Table = Repeats<W, lanes_of<V>, step, divisor>;
    const i64 first =
        (divisor & (divisor - 1)) == 0 ? numerator >> __builtin_ctz(divisor) : floor_div_i64(numerator, divisor);
    const int phase = (int)(numerator - first * divisor);
    const auto low = widen(load<Vector<T, Table::piece>>(row + first));
    const auto high = widen(load<Vector<T, Table::piece>>(row + first + Table::second_piece(phase)));
    W both;
    if constexpr (sizeof(W) == 16) {
        both = (W)shuffle<0, 2>((Block<f64>)low, (Block<f64>)high);
    } else if constexpr (2 * sizeof(low) == sizeof(W)) {
        both = join(low, high);
    } else {
        both = join(join(low, low), join(high, high));
    }
    const auto picks = load<Integers<W>>(table_of<Table>.picks[phase]);
#ifdef __clang__
    W spread;
    _Pragma("GCC unroll 64") for (int lane = 0; lane < lanes_of<W>; ++lane) spread[lane] = both[picks[lane]];
#else
    const W spread = __builtin_shuffle(both, picks);
#endif
    if constexpr (sizeof(V) < 16) {
        return part<0, lanes_of<V>>(spread);
    } else {
        return spread;
    }
}

/// Copies `bytes` for each of `count` lanes, which lie `distance` bytes apart, and clears those of the rest.
TG_OUTLINE __attribute__((cold)) void copy_lanes(void* to, const void* from, i64 distance, i64 bytes, int count,
                                                 int lanes) {
    if (distance == bytes) {
        if (count < lanes) __builtin_memset((u8*)to + count * bytes, 0, (lanes - count) * bytes);
        __builtin_memcpy(to, from, count * bytes);
        return;
    }
    for (int lane = count; lane < lanes; ++lane) __builtin_memset((u8*)to + lane * distance, 0, bytes);
    for (int lane = 0; lane < count; ++lane)
        __builtin_memcpy((u8*)to + lane * distance, (const u8*)from + lane * distance, bytes);
}

/// The least power of two from 64 to 4096 that is no less than `bytes`, if there is one.
constexpr i64 alignment_for(i64 bytes) {
    return bytes <= 64 ? 64 : bytes > 2048 ? 4096 : 2 * alignment_for((bytes + 1) / 2);
}

/// Stands in for the elements `stride * lane + offset` of an array, with offsets from `least` to `most`, where only the
/// first `count` lanes have any.
template <class T, int lanes, i64 stride, i64 least, i64 most>
struct Spare {
    static constexpr i64 size = sizeof(T);
    static constexpr i64 span = most - least + 1;
    static constexpr i64 last_lane = (stride < 0 ? -stride : stride) * (lanes - 1);

    /// So that it spans no more pages than it must, wherever the stack lies: one store across two can halve a loop's
    /// speed.
    static constexpr i64 alignment = alignment_for((last_lane + span) * size);

    alignas(alignment) T elements[last_lane + span];  // NOLINT(modernize-avoid-c-arrays)

    /// The address may lie outside `elements`, so it is hidden from the compiler.
    __attribute__((always_inline)) T* start() {
        T* first = elements + (stride < 0 ? last_lane : 0);
        if constexpr (least != 0) asm("" : "+r"(first));
        return first - least;
    }

    __attribute__((always_inline)) const T* source(const T* array, int count) {
        if (count == lanes) return array;
        copy_lanes(start() + least, array + least, stride * size, span * size, count, lanes);
        return start();
    }

    __attribute__((always_inline)) T* target(T* array, int count) { return count == lanes ? array : start(); }

    /// Follows the stores to `target`.
    __attribute__((always_inline)) void finish(T* array, int count) {
        if (count < lanes) copy_lanes(array + least, start() + least, stride * size, span * size, count, count);
    }

    /// Follows stores to `start` that leave no gaps, and sends them past the caches.
    __attribute__((always_inline)) void stream(T* array, int count) {
        if (count < lanes) return finish(array, count);
        // They were stored a block at a time, and a wider load would wait for them to reach the cache.
        constexpr int piece = lanes < lanes_of<Block<T>> ? lanes : lanes_of<Block<T>>;
        _Pragma("GCC unroll 64") for (int i = 0; i < stride * lanes; i += piece) {
            store_streaming(array + least + i, load<Vector<T, piece>>(elements + i));
        }
    }
};

}  // namespace blocks
