// The instructions of AVX-512 that g++ does not find by itself. Every processor with VL also has BW and DQ.

#if defined(__AVX512VL__) && !defined(__clang__)
namespace avx512 {

using Words = Vector<long long, 8>;

/// The last argument of an instruction that rounds: as the processor is set to.
constexpr int as_set = 4;

template <class V>
TG_INLINE V from_low_bytes(Vector<long long, 2> block) {
    if constexpr (sizeof(V) == 16) {
        return (V)block;
    } else {
        return __builtin_bit_cast(V, (decltype(integer_of<sizeof(V), true>()))block[0]);
    }
}

/// The lower or the upper half of 64 bytes.
template <int upper, class V>
TG_INLINE auto half(V value) {
    using Half = Vector<Element<V>, lanes_of<V> / 2>;
    return (Half)__builtin_ia32_extracti64x4_mask((Words)value, upper, Vector<long long, 4>{}, -1);
}

/// From integers to 64 bytes of wider ones.
template <class To, class From>
TG_INLINE To widen(From value) {
#define TG_WIDEN_512(Narrow, Wide, letters, source)                                                     \
    if constexpr (sizeof(Element<From>) == sizeof(Narrow) && sizeof(Element<To>) == sizeof(Wide)) {     \
        const auto part = (Vector<Narrow, sizeof(source) / sizeof(Narrow)>)(source);                    \
        const Vector<Wide, lanes_of<To>> none{};                                                        \
        return is_signed<Element<From>> ? (To)__builtin_ia32_pmovsx##letters##512_mask(part, none, -1)  \
                                        : (To)__builtin_ia32_pmovzx##letters##512_mask(part, none, -1); \
    }
    TG_WIDEN_512(char, short, bw, value)
    TG_WIDEN_512(char, int, bd, value)
    TG_WIDEN_512(char, long long, bq, in_low_bytes(value))
    TG_WIDEN_512(short, int, wd, value)
    TG_WIDEN_512(short, long long, wq, value)
    TG_WIDEN_512(int, long long, dq, value)
}

/// From 64 bytes of integers to narrower ones, or from 32 to those of half the width.
template <class To, class From>
TG_INLINE To narrow(From value) {
#define TG_NARROW(bytes, Wide, Narrow, name)                                                                 \
    if constexpr (sizeof(From) == (bytes) && sizeof(Element<From>) == sizeof(Wide) &&                        \
                  sizeof(Element<To>) == sizeof(Narrow)) {                                                   \
        const Vector<Narrow, (sizeof(To) < 16 ? 16 : sizeof(To)) / sizeof(Narrow)> none{};                   \
        const auto result = __builtin_ia32_pmov##name##_mask((Vector<Wide, lanes_of<From>>)value, none, -1); \
        if constexpr (sizeof(To) < 16) {                                                                     \
            return from_low_bytes<To>((Vector<long long, 2>)result);                                         \
        } else {                                                                                             \
            return (To)result;                                                                               \
        }                                                                                                    \
    }
    TG_NARROW(64, short, char, wb512)
    TG_NARROW(64, int, char, db512)
    TG_NARROW(64, int, short, dw512)
    TG_NARROW(64, long long, char, qb512)
    TG_NARROW(64, long long, short, qw512)
    TG_NARROW(64, long long, int, qd512)
    TG_NARROW(32, short, char, wb256)
    TG_NARROW(32, int, short, dw256)
    TG_NARROW(32, long long, int, qd256)
}

/// Eight floats to the other width.
template <class V>
TG_INLINE auto convert_floats(V value) {
    if constexpr (sizeof(V) == 32) {
        return __builtin_ia32_cvtps2pd512_mask(value, Vector<f64, 8>{}, -1, as_set);
    } else {
        return __builtin_ia32_cvtpd2ps512_mask(value, Vector<f32, 8>{}, -1, as_set);
    }
}

#define TG_ON_FLOATS(name, ...)                                                 \
    if constexpr (lanes_of<V> == 16) {                                          \
        return __builtin_ia32_##name##ps512_mask(__VA_ARGS__, V{}, -1, as_set); \
    } else {                                                                    \
        return __builtin_ia32_##name##pd512_mask(__VA_ARGS__, V{}, -1, as_set); \
    }

template <class V>
TG_INLINE V lesser(V a, V b) {
    TG_ON_FLOATS(min, a, b);
}

template <class V>
TG_INLINE V greater(V a, V b) {
    TG_ON_FLOATS(max, a, b);
}

/// For a count from 1 to 64.
TG_INLINE u64 first_bits(int count) { return ~u64{0} >> (64 - count); }

#define TG_FOR_ELEMENTS(ACCESS, bits) \
    ACCESS(char, qi, bits)            \
    ACCESS(short, hi, bits)           \
    ACCESS(int, si, bits)             \
    ACCESS(long long, di, bits)

/// Touches only the elements whose bits are set; the other lanes are those of `fill`.
template <class V, class T>
TG_INLINE V load(const T* address, u64 bits, V fill) {
#define TG_LOAD(Lane, letters, width)                                                                                  \
    if constexpr (sizeof(T) == sizeof(Lane) && 8 * sizeof(V) == (width))                                               \
        return (V)__builtin_ia32_loaddqu##letters##width##_mask((const Lane*)address, (Vector<Lane, lanes_of<V>>)fill, \
                                                                bits);
    TG_FOR_ELEMENTS(TG_LOAD, 512)
    TG_FOR_ELEMENTS(TG_LOAD, 256)
    TG_FOR_ELEMENTS(TG_LOAD, 128)
    if constexpr (sizeof(V) < 16) {
        const auto block = (Vector<Element<V>, 16 / sizeof(T)>)in_low_bytes(fill);
        return from_low_bytes<V>((Vector<long long, 2>)load(address, bits & first_bits(lanes_of<V>), block));
    }
}

template <class V, class T>
TG_INLINE void store(T* address, u64 bits, V value) {
#define TG_STORE(Lane, letters, width)                                   \
    if constexpr (sizeof(T) == sizeof(Lane) && 8 * sizeof(V) == (width)) \
        __builtin_ia32_storedqu##letters##width##_mask((Lane*)address, (Vector<Lane, lanes_of<V>>)value, bits);
    TG_FOR_ELEMENTS(TG_STORE, 512)
    TG_FOR_ELEMENTS(TG_STORE, 256)
    TG_FOR_ELEMENTS(TG_STORE, 128)
    if constexpr (sizeof(V) < 16)
        store(address, bits & first_bits(lanes_of<V>), (Vector<Element<V>, 16 / sizeof(T)>)in_low_bytes(value));
}

}  // namespace avx512
#endif
