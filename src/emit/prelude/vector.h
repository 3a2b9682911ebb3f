// Vectors for generated C++, through the extension that g++ and Clang share. A mask is a vector of signed integers that
// are 0 or -1. Where the portable form compiles badly, a function names the instruction.

template <class T, int lanes>
struct VectorOf {
    typedef T Type __attribute__((vector_size(sizeof(T) * lanes)));  // NOLINT(modernize-use-using)
};
template <class T, int lanes>
using Vector = typename VectorOf<T, lanes>::Type;

template <class T>
T decayed(T);
template <class V>
using Element = decltype(decayed(V{}[0]));
template <class V>
constexpr int lanes_of = sizeof(V) / sizeof(Element<V>);
template <class T>
constexpr bool is_float = T(0.5) != T(0);
template <class T>
constexpr bool is_signed = T(-1) < T(0);

template <int bytes, bool sign>
constexpr auto integer_of() {
    if constexpr (bytes == 1 && sign) return i8{};
    if constexpr (bytes == 2 && sign) return i16{};
    if constexpr (bytes == 4 && sign) return i32{};
    if constexpr (bytes == 8 && sign) return i64{};
    if constexpr (bytes == 1 && !sign) return u8{};
    if constexpr (bytes == 2 && !sign) return u16{};
    if constexpr (bytes == 4 && !sign) return u32{};
    if constexpr (bytes == 8 && !sign) return u64{};
}
template <class V, int bytes = sizeof(Element<V>), bool sign = true>
using Integers = Vector<decltype(integer_of<bytes, sign>()), lanes_of<V>>;

#define TG_EACH_LANE(count) _Pragma("GCC unroll 16") for (int lane = 0; lane < (count); ++lane)

template <class V>
TG_INLINE V splat(Element<V> value) {
    return value - V{};
}

/// 0, 1, 2 ...
template <class V>
TG_INLINE V iota() {
    V result{};
    _Pragma("GCC unroll 64") for (int lane = 0; lane < lanes_of<V>; ++lane) result[lane] = lane;
    return result;
}

/// A vector of up to 16 bytes, at the start of one of 16.
template <class V>
TG_INLINE Vector<long long, 2> in_low_bytes(V value) {
    if constexpr (sizeof(V) == 16) {
        return (Vector<long long, 2>)value;
    } else if constexpr (sizeof(V) == 8) {
        return Vector<long long, 2>{__builtin_bit_cast(long long, value)};
    } else {
        return (Vector<long long, 2>)Vector<u32, 4>{
            __builtin_bit_cast(decltype(integer_of<sizeof(V), false>()), value)};
    }
}

/// Two vectors of at least 16 bytes as one.
template <class V>
TG_INLINE auto join(V low, V high) {
    using Both = Vector<Element<V>, 2 * lanes_of<V>>;
#if defined(__AVX__) && !defined(__clang__)
    if constexpr (sizeof(V) == 16) {
        return (Both)__builtin_ia32_vinsertf128_ps256(__builtin_ia32_ps256_ps((Vector<f32, 4>)low),
                                                      (Vector<f32, 4>)high, 1);
    }
#endif
#if defined(__AVX512VL__) && !defined(__clang__)
    if constexpr (sizeof(V) == 32) {
        const auto first = __builtin_ia32_pd512_256pd((Vector<f64, 4>)low);
        return (Both)__builtin_ia32_insertf64x4_mask(first, (Vector<f64, 4>)high, 1, first, 0xFF);
    }
#endif
    Both both{};
    _Pragma("GCC unroll 32") for (int lane = 0; lane < lanes_of<V>; ++lane) {
        both[lane] = low[lane];
        both[lanes_of<V> + lane] = high[lane];
    }
    return both;
}
