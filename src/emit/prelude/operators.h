// The f32 exponential and atan2, and gathers.

namespace operators {

/// Makes the compiler finish a value here. Left to itself it takes one chain of operations at a time.
template <class V>
TG_INLINE V pinned(V value) {
#ifdef __AVX__
    if constexpr (sizeof(V) == 32 || sizeof(V) == __BIGGEST_ALIGNMENT__) asm volatile("" : "+v"(value));
#endif
    return value;
}

template <class V, int count>
struct Several {
    V at[count];  // NOLINT(modernize-avoid-c-arrays)
};

#if defined(__AVX512VL__) && !defined(__clang__)
template <class V>
constexpr bool scales = sizeof(V) == 64;

/// value * 2^n, for a whole n.
template <class V>
TG_INLINE V scaled(V value, V n) {
    return __builtin_ia32_scalefps512_mask(value, n, V{}, -1, avx512::as_set);
}
#else
template <class V>
constexpr bool scales = false;
template <class V>
V scaled(V value, V n);
#endif

/// exp(factor * x) of several vectors in step, within 3 ulp. The factor is a power of two, or minus one of those.
/// Each is 2^n exp(r), where n is the whole number nearest to the argument over log 2.
template <bool never_positive, class V, int count>
TG_INLINE Several<V, count> exp(f32 factor, Several<V, count> x) {
    using Bits = Integers<V, 4, false>;
    Several<V, count> biased;
    Several<V, count> p;
    const auto in_step = [](V value) __attribute__((always_inline)) { return count > 1 ? pinned(value) : value; };
    const auto constant = [&](f32 value) __attribute__((always_inline)) { return in_step(splat<V>(value)); };
#define TG_STEP(to, value) TG_EACH_LANE(count)(to).at[lane] = in_step(value)
    // Beyond these the result is 0 or infinite. A NaN passes through.
    const V least = constant((never_positive && !scales<V> ? -88.0F : -104.0F) / factor);
    TG_STEP(x, factor > 0 ? greater(least, x.at[lane]) : lesser(least, x.at[lane]));
    if constexpr (!never_positive) {
        const V most = constant(89.0F / factor);
        TG_STEP(x, factor > 0 ? lesser(most, x.at[lane]) : greater(most, x.at[lane]));
    }
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits, with the bias of one or two exponents.
    const V rounder = constant(12582912.0F + (never_positive ? 127 : 254));
    const V log2_e = constant(1.44269504F * factor);
    TG_STEP(biased, x.at[lane] * log2_e + rounder);
    TG_STEP(p, biased.at[lane] - rounder);
    [[maybe_unused]] const Several<V, count> n = p;
    // The first part of log 2 is short enough for its product with n to be exact.
    const V log_2 = constant(0.693145751953125F / factor);
    TG_STEP(x, x.at[lane] - p.at[lane] * log_2);
    const V rest_of_log_2 = constant(1.42860677e-6F / factor);
    TG_STEP(x, x.at[lane] - p.at[lane] * rest_of_log_2);
    // Of the polynomials of degree 5 that give 1 at 0, this has the least relative error: 9.2e-8.
    const f32 square = factor * factor;
    const V c5 = constant(0.008290231F * square * square * factor);
    const V c4 = constant(0.041898392F * square * square);
    TG_STEP(p, x.at[lane] * c5 + c4);
    const V c3 = constant(0.1666764F * square * factor);
    TG_STEP(p, p.at[lane] * x.at[lane] + c3);
    const V c2 = constant(0.49999145F * square);
    TG_STEP(p, p.at[lane] * x.at[lane] + c2);
    const V c1 = constant(0.9999997F * factor);
    TG_STEP(p, p.at[lane] * x.at[lane] + c1);
    const V one = constant(1);
    TG_STEP(p, p.at[lane] * x.at[lane] + one);
    if constexpr (scales<V>) {
        TG_STEP(p, scaled(p.at[lane], n.at[lane]));
    } else if constexpr (never_positive) {
        TG_STEP(p, p.at[lane] * (V)((Bits)biased.at[lane] << 23));
    } else {
        // 2^128 is no float, so the power comes in two halves.
        TG_STEP(x, (V)((Bits)biased.at[lane] >> 1 << 23));
        TG_STEP(p, p.at[lane] * x.at[lane] * (V)(((Bits)biased.at[lane] << 23) - (Bits)x.at[lane]));
    }
#undef TG_STEP
    return p;
}

/// Within 3 ulp. The angle is found in the first octant, and then reflected.
template <class V>
TG_INLINE V atan2(V y, V x) {
    using Bits = Integers<V, 4, true>;
    const V across = (V)((Bits)x & 0x7fffffff);
    const V up = (V)((Bits)y & 0x7fffffff);
    const V lower = lesser(across, up);
    const V higher = greater(up, across);
    // A NaN is in one of those two. Two zeros or two infinities have no quotient.
    const V t = across == up ? (up == 0 ? V{} : splat<V>(1.0F)) : lower / higher;
    // Of the odd polynomials of degree 17 that start with t, this has the least relative error: 1.7e-8.
    const V s = t * t;
    const V s2 = s * s;
    const V high = (0.002920688F * s - 0.016367912F) * s2 + (0.043211836F * s - 0.075522125F);
    const V p = (high * s2 + (0.10666004F * s - 0.14211056F)) * s2 + (0.19993773F * s - 0.33333153F);
    V angle = t * s * p + t;
    angle = up > across ? 1.57079637F - angle : angle;
    angle = (Bits)x < 0 ? 3.14159274F - angle : angle;
    return (V)((Bits)angle | ((Bits)y ^ (Bits)up));
}

template <class V, class T, class Index, int... lanes>
TG_INLINE V gather_lanes(const T* array, const Index* at) {
    if constexpr (sizeof...(lanes) == lanes_of<V>) {
        return V{array[at[lanes]]...};
    } else {
        return gather_lanes<V, T, Index, lanes..., sizeof...(lanes)>(array, at);
    }
}

/// The elements at some indices. Those go through memory, which is quicker than taking a vector apart.
template <class V, class T, class Indices>
TG_INLINE V gather(const T* array, Indices indices) {
    Several<Element<Indices>, lanes_of<V>> kept;
#if defined(__AVX512VL__) && !defined(__clang__)
    // Intel's cores cannot forward the upper half of a 64-byte store to a short load, and 16 addresses spill.
    if constexpr (sizeof(Indices) == 64 && sizeof(V) >= 32) {
        using Half = Vector<Element<V>, lanes_of<V> / 2>;
        const Half low = gather<Half>(array, avx512::half<0>(indices));
        return join(low, gather<Half>(array, avx512::half<1>(indices)));
    } else if constexpr (sizeof(Indices) == 64) {
        store(kept.at, avx512::half<0>(indices));
        store(kept.at + lanes_of<V> / 2, avx512::half<1>(indices));
    } else {
        store(kept.at, indices);
    }
#else
    store(kept.at, indices);
#endif
    asm("" : "+m"(kept));
    return gather_lanes<V>(array, kept.at);
}

/// The same from a table of 256 bytes.
template <class V, class T, class Indices>
TG_INLINE V look_up(const T* table, Indices indices) {
#if defined(__AVX512VBMI__) && !defined(__clang__)
    if constexpr (sizeof(V) == 64) {
        const V low = __builtin_shuffle(load<V>(table), load<V>(table + 64), indices);
        const V high = __builtin_shuffle(load<V>(table + 128), load<V>(table + 192), indices);
        return (Integers<V>)indices < 0 ? high : low;
    }
#endif
#if defined(__AVX512VL__) && !defined(__clang__)
    if constexpr (sizeof(V) == 64) {
        using Half = Vector<Element<V>, 32>;
        return join(look_up<Half>(table, avx512::half<0>(indices)), look_up<Half>(table, avx512::half<1>(indices)));
    }
#endif
#if defined(__AVX2__) && !defined(__clang__)
    if constexpr (sizeof(V) == 32) {
        using Bytes = Vector<char, 32>;
        Bytes found{};
        // A shuffle takes 16 entries, and gives 0 for an index from 128 up.
        TG_EACH_LANE(16) {
            const auto part = __builtin_ia32_vbroadcastsi256(load<Vector<long long, 2>>(table + 16 * lane));
            found |=
                __builtin_ia32_pshufb256((Bytes)part, __builtin_ia32_paddusb256((Bytes)indices, splat<Bytes>(112)));
            indices = held(indices - 16);
        }
        return (V)found;
    }
#endif
    return gather<V>(table, indices);
}

}  // namespace operators
