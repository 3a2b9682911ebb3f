// Loads and stores of vectors. Needs vector_arithmetic.h.

/// A bit for each of 64 places from `first` on, which is set if the place lies in a row of n.
TG_INLINE u64 bits_in_row(i64 first, i64 n) {
    const u64 before = first > 0 ? 0 : first < -64 ? 64 : -first;
    const u64 until = n - first < 0 ? 0 : n - first > 64 ? 64 : n - first;
    return (u64)((until < 64 ? u64{1} << until : 0) - 1) & ~((before < 64 ? u64{1} << before : 0) - 1);
}

/// Where a row of n elements lies, as seen from a vector whose first lane is at `first`.
template <class M>
struct Window {
    M before;
    M until;
    u64 bits;  ///< Of the places from 16 before the first lane on.

    __attribute__((always_inline)) Window(i64 first, i64 n)
        : before(near(~first)), until(near(n - first)), bits(bits_in_row(first - 16, n)) {}

    /// The mask of the lanes that lie in the row when they move by an offset from -16 to 16.
    __attribute__((always_inline)) M holds(int offset) const {
        const M at = iota<M>() + splat<M>(offset);
        return (M)((at > before) & (until > at));
    }

    __attribute__((always_inline)) static M near(i64 distance) {
        constexpr i64 far = 96;
        i64 limited = distance < far ? distance : far;
        asm("" : "+r"(limited));  // Or g++ turns both limits into branches, and copies the code after them.
        return splat<M>(limited > -far ? limited : -far);
    }
};

template <class V>
struct __attribute__((packed, may_alias)) Unaligned {
    V value;
};

template <class V, class T>
TG_INLINE V load(const T* address) {
    return ((const Unaligned<V>*)address)->value;
}

/// Keeps a loaded vector in a register. g++ would rather load it again for each use, and loads are what is scarce.
template <class V>
TG_INLINE V held(V value) {
#if defined(__AVX__) && !defined(__clang__)
    if constexpr (sizeof(V) == 32 || sizeof(V) == __BIGGEST_ALIGNMENT__) asm("" : "+v"(value));
#endif
    return value;
}

/// Hides how a lane's integer was worked out. Where each lane comes down to a comparison, g++ 12 vectorises them and
/// leaves -1 for 1.
template <class T>
TG_INLINE T opaque(T value) {
#ifndef __clang__
    asm("" : "+r"(value));
#endif
    return value;
}

template <class V, class T>
TG_INLINE void store(T* address, V value) {
    ((Unaligned<V>*)address)->value = value;
}

template <class V, class T>
TG_OUTLINE V load_lanes(const T* address, int count) {
    V value{};
    for (int lane = 0; lane < count; ++lane) value[lane] = address[lane];
    return value;
}

#if defined(__AVX2__) && !defined(__SANITIZE_ADDRESS__)
template <class V>
constexpr bool has_masked_load = sizeof(Element<V>) >= 4 && sizeof(V) >= 32;

/// Touches only the elements that the mask selects; the other lanes are zero.
template <class V, class T>
TG_INLINE V load_masked(const T* address, Integers<V> mask) {
    if constexpr (sizeof(V) == 64) {
        using Half = Vector<T, lanes_of<V> / 2>;
        V both;
        for (int half = 0; half < 2; ++half) {
            store((Half*)&both + half,
                  load_masked<Half>(address + half * lanes_of<Half>, load<Integers<Half>>((Half*)&mask + half)));
        }
        return both;
    } else if constexpr (sizeof(T) == 4) {
        return (V)__builtin_ia32_maskloadd256((const Vector<int, 8>*)address, (Vector<int, 8>)mask);
    } else {
        return (V)__builtin_ia32_maskloadq256((const Vector<long long, 4>*)address, (Vector<long long, 4>)mask);
    }
}
#else
template <class V>
constexpr bool has_masked_load = false;
template <class V, class T>
V load_masked(const T* address, Integers<V> mask);
#endif

/// Touches only the first `count` elements; the other lanes are zero.
template <class V, class T>
TG_INLINE V load_first(const T* address, int count) {
#if defined(__AVX512VL__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
    if constexpr (sizeof(V) <= 64) return avx512::load(address, avx512::first_bits(count), V{});
#endif
    if constexpr (has_masked_load<V>) return load_masked<V>(address, iota<Integers<V>>() < splat<Integers<V>>(count));
    return count == lanes_of<V> ? load<V>(address) : load_lanes<V>(address, count);
}

/// AVX2's masked stores are slower than this on some cores.
template <class V, class T>
TG_INLINE void store_first(T* address, V value, int count) {
#if defined(__AVX512VL__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
    if constexpr (sizeof(V) <= 64) return avx512::store(address, avx512::first_bits(count), value);
#endif
    if (count == lanes_of<V>) return store(address, value);
    const T* lanes = (const T*)&value;
    _Pragma("GCC unroll 6") for (int part = lanes_of<V> / 2; part > 0; part /= 2) {
        if ((count & part) == 0) continue;
        __builtin_memcpy(address, lanes, part * sizeof(T));
        address += part;
        lanes += part;
    }
}

template <class V, i64 (*border)(i64, i64), class T>
TG_OUTLINE V load_across_edge(const T* row, i64 first, i64 n) {
    constexpr int lanes = lanes_of<V>;
#ifndef __clang__
    if (n >= lanes && first > -lanes && first < n) {
        using Picks = Integers<V>;
        const bool left = first < 0;
        const Picks at = iota<Picks>() + splat<Picks>(left ? first : first - (n - lanes));
        if constexpr (border == wrap) {
            return __builtin_shuffle(load<V>(row + n - lanes), load<V>(row), at + splat<Picks>(left ? lanes : 0));
        }
        constexpr int repeat = border == reflect ? 1 : 0;
        const Picks before = border == nearest ? Picks{} : splat<Picks>(-repeat) - at;
        const Picks after = border == nearest ? splat<Picks>(lanes - 1) : splat<Picks>(2 * lanes - 2 + repeat) - at;
        return __builtin_shuffle(load<V>(left ? row : row + n - lanes), at < 0                      ? before
                                                                        : at >= splat<Picks>(lanes) ? after
                                                                                                    : at);
    }
#endif
    V value{};
    for (int lane = 0; lane < lanes; ++lane) value[lane] = row[border(first + lane, n)];
    return value;
}

/// The elements from `first` on of a row of n, under a border.
template <class V, i64 (*border)(i64, i64), class T>
TG_INLINE V load_bordered(const T* row, i64 first, i64 n) {
    return first >= 0 && first <= n - lanes_of<V> ? load<V>(row + first) : load_across_edge<V, border>(row, first, n);
}

/// The same under a constant border. `first` lies `offset` past the window's.
template <class V, class M, class T>
TG_INLINE V load_or_fill(const T* row, i64 first, i64 n, const Window<M>& window, int offset, V fill) {
#if defined(__AVX512VL__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
    if constexpr (sizeof(V) <= 64)
        return avx512::load(row + first, lanes_of<V> <= 32 ? window.bits >> (16 + offset) : bits_in_row(first, n),
                            fill);
#endif
    const M inside = window.holds(offset);
    if constexpr (has_masked_load<V>) {
        const auto mask = convert<Integers<V>>(inside);
        return (V)((Integers<V>)load_masked<V>(row + first, mask) | ((Integers<V>)fill & ~mask));
    }
    return choose(inside, load_bordered<V, nearest>(row, first, n), fill);
}

/// Swaps the blocks of `width` lanes that lie off the diagonal of two vectors.
template <int width, class V>
TG_INLINE void swap_blocks(V& upper, V& lower) {
    const V a = upper;
    const V b = lower;
#ifdef __clang__
    TG_EACH_LANE(lanes_of<V>) {
        upper[lane] = (lane & width) != 0 ? b[lane ^ width] : a[lane];
        lower[lane] = (lane & width) != 0 ? b[lane] : a[lane ^ width];
    }
#else
    const auto at = iota<Integers<V>>();
    const auto picks = (at & width) != 0 ? at + (lanes_of<V> - width) : at;
    upper = __builtin_shuffle(a, b, picks);
    lower = __builtin_shuffle(a, b, picks + width);
#endif
}

template <int width, class V>
TG_INLINE void transpose(V* rows) {
    TG_EACH_LANE(lanes_of<V>) {
        if ((lane & width) == 0) swap_blocks<width>(rows[lane], rows[lane + width]);
    }
    if constexpr (width > 1) transpose<width / 2>(rows);
}

/// Moves `length` >= lanes elements of each strip, in squares. The last square may overlap the one before.
template <int lanes, bool into_strips, class T>
TG_INLINE void move_strips(T* row, T* strips, i64 length) {
    using V = Vector<T, lanes>;
    for (i64 next = 0; next < length; next += lanes) {
        const i64 first = next < length - lanes ? next : length - lanes;
        V square[lanes];  // NOLINT(modernize-avoid-c-arrays)
        TG_EACH_LANE(lanes)
        square[lane] = load<V>(into_strips ? row + lane * length + first : strips + (first + lane) * lanes);
        transpose<lanes / 2>(square);
        TG_EACH_LANE(lanes)
        store(into_strips ? strips + (first + lane) * lanes : row + lane * length + first, square[lane]);
    }
}

template <int lanes, class T>
TG_OUTLINE void to_strips(const T* row, T* strips, i64 length) {
    move_strips<lanes, true>(const_cast<T*>(row), strips, length);
}

template <int lanes, class T>
TG_OUTLINE void from_strips(T* row, T* strips, i64 length) {
    move_strips<lanes, false>(row, strips, length);
}

/// A store that leaves the caches alone, where the processor has one. `finish_streaming` must follow.
template <class V, class T>
TG_INLINE void store_streaming(T* address, V value) {
#if defined(__SSE2__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    using Words = Vector<long long, sizeof(V) / 8>;
    if ((u64)address % sizeof(V) == 0) {
#ifdef __clang__
        return __builtin_nontemporal_store((Words)value, (Words*)address);
#else
        if constexpr (sizeof(V) == 16) return __builtin_ia32_movntdq((Words*)address, (Words)value);
#ifdef __AVX__
        if constexpr (sizeof(V) == 32) return __builtin_ia32_movntdq256((Words*)address, (Words)value);
#endif
#ifdef __AVX512F__
        if constexpr (sizeof(V) == 64) return __builtin_ia32_movntdq512((Words*)address, (Words)value);
#endif
#endif
    }
    // A caller's array from malloc is aligned only so far.
    if constexpr (sizeof(V) > 16) {
        if ((u64)address % 16 == 0) {
            const auto words = (Words)value;
            TG_EACH_LANE((int)sizeof(V) / 16) {
                store_streaming((long long*)address + 2 * lane,
                                Vector<long long, 2>{words[2 * lane], words[2 * lane + 1]});
            }
            return;
        }
    }
#endif
    store(address, value);
}

TG_INLINE void finish_streaming() {
#ifdef __SSE2__
    __builtin_ia32_sfence();
#endif
}
