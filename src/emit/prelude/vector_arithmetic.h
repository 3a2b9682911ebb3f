// Conversions, choices and arithmetic on vectors. Needs vector.h and avx512.h.

/// As C converts each lane. g++ falls back on scalars unless the width at most doubles or halves.
template <class To, class From>
TG_INLINE To convert(From value) {
    constexpr int from = sizeof(Element<From>);
    constexpr int to = sizeof(Element<To>);
    if constexpr (is_float<Element<From>> || from == to || (is_float<Element<To>> && from >= 4)) {
#if defined(__AVX512VL__) && !defined(__clang__)
        if constexpr (is_float<Element<From>> && is_float<Element<To>> && sizeof(To) + sizeof(From) == 96)
            return avx512::convert_floats(value);
#endif
        return __builtin_convertvector(value, To);
    } else if constexpr (is_float<Element<To>>) {
        return __builtin_convertvector(convert<Integers<From, 4>>(value), To);
#if defined(__AVX512VL__) && !defined(__clang__)
    } else if constexpr (sizeof(To) == 64 && from < to) {
        return avx512::widen<To>(value);
    } else if constexpr (from > to && (sizeof(From) == 64 || (sizeof(From) == 32 && from == 2 * to))) {
        return avx512::narrow<To>(value);
#endif
#if defined(__AVX2__) && !defined(__clang__)
    } else if constexpr (sizeof(To) == 32 && from < to) {
        const auto low = in_low_bytes(value);
#define TG_WIDEN(narrow, wide, letters, Part)                                            \
    if constexpr (from == (narrow) && to == (wide)) {                                    \
        const auto part = (Vector<Part, 16 / (narrow)>)low;                              \
        return is_signed<Element<From>> ? (To)__builtin_ia32_pmovsx##letters##256(part)  \
                                        : (To)__builtin_ia32_pmovzx##letters##256(part); \
    }
        TG_WIDEN(1, 2, bw, char)
        TG_WIDEN(1, 4, bd, char)
        TG_WIDEN(1, 8, bq, char)
        TG_WIDEN(2, 4, wd, short)
        TG_WIDEN(2, 8, wq, short)
        TG_WIDEN(4, 8, dq, int)
#endif
    } else if constexpr (to == 2 * from || from == 2 * to) {
        return __builtin_convertvector(value, To);
    } else {
        return convert<To>(convert<Integers<From, (from < to ? 2 * from : from / 2), is_signed<Element<From>>>>(value));
    }
}

template <class M, class V>
TG_INLINE V choose(M mask, V chosen, V otherwise) {
    return convert<Integers<V>>(mask) < 0 ? chosen : otherwise;
}

template <class M>
TG_INLINE bool any(M mask) {
#if defined(__AVX512VL__) && !defined(__clang__)
    if constexpr (sizeof(M) == 64) return __builtin_ia32_cvtb2mask512((Vector<char, 64>)mask) != 0;
#endif
#ifdef __AVX2__
    if constexpr (sizeof(M) == 32) return __builtin_ia32_pmovmskb256((Vector<char, 32>)mask) != 0;
#endif
#ifdef __SSE2__
    if constexpr (sizeof(M) == 16) return __builtin_ia32_pmovmskb128((Vector<char, 16>)mask) != 0;
#endif
    if constexpr (sizeof(M) == 64) {
        const auto words = (Vector<u64, 8>)mask;
        return any(Vector<u64, 4>{words[0], words[1], words[2], words[3]} |
                   Vector<u64, 4>{words[4], words[5], words[6], words[7]});
    }
    Element<M> all = 0;
    TG_EACH_LANE(lanes_of<M>) all |= mask[lane];
    return all != 0;
}

/// `value`, or a NaN where `from` is one. Written as a choice, a deep network of these stalls g++.
template <class V>
TG_INLINE V pass_nan(V from, V value) {
    return (V)((Integers<V>)value | ((Integers<V>)from & (from != from)));  // NOLINT(misc-redundant-expression)
}

/// a < b ? a : b, and so b if either is a NaN.
template <class V>
TG_INLINE V lesser(V a, V b) {
#if defined(__AVX512VL__) && !defined(__clang__)
    if constexpr (is_float<Element<V>> && sizeof(V) == 64) return avx512::lesser(a, b);
#endif
#ifdef __AVX__
    if constexpr (is_float<Element<V>> && sizeof(V) == 32 && lanes_of<V> == 8) return __builtin_ia32_minps256(a, b);
    if constexpr (is_float<Element<V>> && sizeof(V) == 32 && lanes_of<V> == 4) return __builtin_ia32_minpd256(a, b);
#endif
    return a < b ? a : b;
}

/// a > b ? a : b.
template <class V>
TG_INLINE V greater(V a, V b) {
#if defined(__AVX512VL__) && !defined(__clang__)
    if constexpr (is_float<Element<V>> && sizeof(V) == 64) return avx512::greater(a, b);
#endif
#ifdef __AVX__
    if constexpr (is_float<Element<V>> && sizeof(V) == 32 && lanes_of<V> == 8) return __builtin_ia32_maxps256(a, b);
    if constexpr (is_float<Element<V>> && sizeof(V) == 32 && lanes_of<V> == 4) return __builtin_ia32_maxpd256(a, b);
#endif
    return a > b ? a : b;
}

template <class V>
TG_INLINE V least(V a, V b) {
    const V less = lesser(a, b);
    if constexpr (is_float<Element<V>>) return pass_nan(a, less);
    return less;
}

template <class V>
TG_INLINE V greatest(V a, V b) {
    const V more = greater(a, b);
    if constexpr (is_float<Element<V>>) return pass_nan(a, more);
    return more;
}

template <class V>
TG_INLINE V magnitude(V value) {
    if constexpr (is_float<Element<V>>) return (V)((Integers<V>)value & ~(Integers<V>)-V{});
    return value < 0 ? -value : value;
}

/// For 64-bit lanes whose upper halves are 0. One instruction does it, where a whole product takes seven.
template <class V>
TG_INLINE V product_of_words(V a, V b) {
    using Words [[maybe_unused]] = Vector<int, 2 * lanes_of<V>>;
#if defined(__AVX512VL__) && !defined(__clang__)
    if constexpr (sizeof(V) == 64) return (V)__builtin_ia32_pmuludq512_mask((Words)a, (Words)b, avx512::Words{}, 0xFF);
#endif
#ifdef __AVX2__
    if constexpr (sizeof(V) == 32) return (V)__builtin_ia32_pmuludq256((Words)a, (Words)b);
#endif
#ifdef __SSE2__
    if constexpr (sizeof(V) == 16) return (V)__builtin_ia32_pmuludq128((Words)a, (Words)b);
#endif
    return a * b;
}

/// For a divisor above zero.
template <class V>
TG_INLINE V floor_div(V value, Element<V> divisor) {
    const V sign = (V)(value < 0);
    return ((value ^ sign) / splat<V>(divisor)) ^ sign;
}

/// From floats to integers whose range from `low` to `high` an i32 holds.
template <class To, class From>
TG_INLINE To saturate(From value, i32 low, i32 high) {
    // The limits of narrower integers are exact as floats.
    if constexpr (sizeof(Element<To>) < 4) {
        const From number = low == 0 ? value : value == value ? value : From{};  // NOLINT(misc-redundant-expression)
        return convert<To>(convert<Integers<From, 4>>(lesser(greater(number, splat<From>(low)), splat<From>(high))));
    }
    const auto too_high = value >= (Element<From>)high;
    const From above = value < (Element<From>)low ? splat<From>(low) : value;
    const From inside = (value == value) & ~too_high ? above : From{};  // NOLINT(misc-redundant-expression)
    return convert<To>(choose(too_high, splat<Integers<From, 4>>(high), convert<Integers<From, 4>>(inside)));
}
