// The float functions on vectors. Each is a loop over the lanes, unless the processor or glibc has it whole.
// TG_GLIBC is the minor version of the glibc 2 that the code will run with, or 0.

#define TG_BY_LANES(name, ...)                                                          \
    template <class V>                                                                  \
    TG_INLINE V vector_##name(V a, [[maybe_unused]] V b = V{}) {                        \
        TG_EACH_LANE(lanes_of<V>) {                                                     \
            if constexpr (sizeof(Element<V>) == 4) a[lane] = TG_f32(name)(__VA_ARGS__); \
            if constexpr (sizeof(Element<V>) == 8) a[lane] = TG_f64(name)(__VA_ARGS__); \
        }                                                                               \
        return a;                                                                       \
    }
#define TG_UNARY(name) TG_BY_LANES(name, a[lane])
#define TG_BINARY(name) TG_BY_LANES(name, a[lane], b[lane])

// clang-format off
TG_UNARY(sqrt) TG_UNARY(floor) TG_UNARY(ceil) TG_UNARY(rint)
TG_UNARY(exp) TG_UNARY(log) TG_UNARY(sin) TG_UNARY(cos) TG_BINARY(pow)
TG_UNARY(log2) TG_UNARY(log10) TG_UNARY(tan) TG_UNARY(asin) TG_UNARY(acos) TG_UNARY(atan)
TG_UNARY(sinh) TG_UNARY(cosh) TG_UNARY(tanh) TG_BINARY(atan2) TG_BINARY(hypot)

#define TG_INSTRUCTIONS(V, suffix)                                                \
    TG_INLINE V vector_sqrt(V a) { return __builtin_ia32_sqrt##suffix(a); }       \
    TG_INLINE V vector_rint(V a) { return __builtin_ia32_round##suffix(a, 8); }   \
    TG_INLINE V vector_floor(V a) { return __builtin_ia32_round##suffix(a, 9); }  \
    TG_INLINE V vector_ceil(V a) { return __builtin_ia32_round##suffix(a, 10); }

// The names are those of the x86-64 vector function ABI.
#define TG_LIBRARY_1(name, V, isa, f)           \
    extern "C" V _ZGV##isa##v_##name##f(V) __attribute__((const, nothrow)); \
    TG_INLINE V vector_##name(V a) { return _ZGV##isa##v_##name##f(a); }
#define TG_LIBRARY_2(name, V, isa, f)               \
    extern "C" V _ZGV##isa##vv_##name##f(V, V) __attribute__((const, nothrow)); \
    TG_INLINE V vector_##name(V a, V b) { return _ZGV##isa##vv_##name##f(a, b); }
#define TG_SINCE_22(...) \
    TG_LIBRARY_1(exp, __VA_ARGS__) TG_LIBRARY_1(log, __VA_ARGS__) TG_LIBRARY_1(sin, __VA_ARGS__) \
    TG_LIBRARY_1(cos, __VA_ARGS__) TG_LIBRARY_2(pow, __VA_ARGS__)
#define TG_SINCE_35(...) \
    TG_LIBRARY_1(log2, __VA_ARGS__) TG_LIBRARY_1(log10, __VA_ARGS__) TG_LIBRARY_1(tan, __VA_ARGS__) \
    TG_LIBRARY_1(asin, __VA_ARGS__) TG_LIBRARY_1(acos, __VA_ARGS__) TG_LIBRARY_1(atan, __VA_ARGS__) \
    TG_LIBRARY_1(sinh, __VA_ARGS__) TG_LIBRARY_1(cosh, __VA_ARGS__) TG_LIBRARY_1(tanh, __VA_ARGS__) \
    TG_LIBRARY_2(atan2, __VA_ARGS__) TG_LIBRARY_2(hypot, __VA_ARGS__)
// clang-format on

#if defined(__x86_64__) && TG_GLIBC >= 35
#define TG_LIBRARY(...) TG_SINCE_22(__VA_ARGS__) TG_SINCE_35(__VA_ARGS__)
#elif defined(__x86_64__) && TG_GLIBC >= 22
#define TG_LIBRARY(...) TG_SINCE_22(__VA_ARGS__)
#else
#define TG_LIBRARY(...)
#endif

#ifdef __SSE4_1__
            using Floats4 = Vector<f32, 4>;
using Doubles2 = Vector<f64, 2>;
TG_INSTRUCTIONS(Floats4, ps)
TG_INSTRUCTIONS(Doubles2, pd)
TG_LIBRARY(Floats4, bN4, f)
TG_LIBRARY(Doubles2, bN2, )
#endif

#ifdef __AVX2__
using Floats8 = Vector<f32, 8>;
using Doubles4 = Vector<f64, 4>;
TG_INSTRUCTIONS(Floats8, ps256)
TG_INSTRUCTIONS(Doubles4, pd256)
TG_LIBRARY(Floats8, dN8, f)
TG_LIBRARY(Doubles4, dN4, )
#endif

#ifdef __AVX512F__
using Floats16 = Vector<f32, 16>;
using Doubles8 = Vector<f64, 8>;
#if defined(__AVX512VL__) && !defined(__clang__)
#define TG_INSTRUCTIONS_512(V, suffix)                                                                            \
    TG_INLINE V vector_sqrt(V a) { return __builtin_ia32_sqrt##suffix##512_mask(a, a, -1, avx512::as_set); }      \
    TG_INLINE V vector_rint(V a) { return __builtin_ia32_rndscale##suffix##_mask(a, 8, a, -1, avx512::as_set); }  \
    TG_INLINE V vector_floor(V a) { return __builtin_ia32_rndscale##suffix##_mask(a, 9, a, -1, avx512::as_set); } \
    TG_INLINE V vector_ceil(V a) { return __builtin_ia32_rndscale##suffix##_mask(a, 10, a, -1, avx512::as_set); }
TG_INSTRUCTIONS_512(Floats16, ps)
TG_INSTRUCTIONS_512(Doubles8, pd)
#endif
TG_LIBRARY(Floats16, eN16, f)
TG_LIBRARY(Doubles8, eN8, )
#endif
