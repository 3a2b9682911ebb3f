// What generated OpenCL C needs before scalar.h.

typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;

#define TG_INLINE static inline __attribute__((unused))
#define TG_OUTLINE static inline __attribute__((unused))
#define TG_GLOBAL __global
#define TG_f32(function) function
#define TG_f64(function) function
#define TG_GPU 1

TG_INLINE f32 f32_from_bits(u32 bits) { return as_float(bits); }

// Copies N elements between a thread's own array and an address in memory that is a multiple of their size.
#define TG_WIDE_LOAD(T, N, to, from) vstore##N(*(__global const TG_WIDE_##T(N)*)(from), 0, to)
#define TG_WIDE_STORE(T, N, to, from) *(__global TG_WIDE_##T(N)*)(to) = vload##N(0, from)
#define TG_WIDE_i8(N) char##N
#define TG_WIDE_i16(N) short##N
#define TG_WIDE_i32(N) int##N
#define TG_WIDE_i64(N) long##N
#define TG_WIDE_u8(N) uchar##N
#define TG_WIDE_u16(N) ushort##N
#define TG_WIDE_u32(N) uint##N
#define TG_WIDE_u64(N) ulong##N
#define TG_WIDE_f32(N) float##N
#define TG_WIDE_f64(N) double##N

TG_INLINE u32 swap_if_u32(__global u32* word, u32 expected, u32 value) { return atomic_cmpxchg(word, expected, value); }

// Atomic additions, in global memory and in a block's own.
#define TG_ADD_INTEGER(name, space, T, add) \
    TG_INLINE void add_##name##_##T(space T* array, i64 index, T value) { add(array + index, value); }
#define TG_ADD_FLOAT(name, space, T, Bits, as_bits, swap_if)                                                     \
    TG_INLINE void add_##name##_##T(space T* array, i64 index, T value) {                                        \
        for (Bits guess = 0;;) {                                                                                 \
            const Bits seen = swap_if((space Bits*)array + index, guess, as_bits(T##_from_bits(guess) + value)); \
            if (seen == guess) return;                                                                           \
            guess = seen;                                                                                        \
        }                                                                                                        \
    }
TG_ADD_INTEGER(shared, __global, u32, atomic_add)
TG_ADD_INTEGER(local, __local, u32, atomic_add)
TG_ADD_FLOAT(shared, __global, f32, u32, as_uint, atomic_cmpxchg)
TG_ADD_FLOAT(local, __local, f32, u32, as_uint, atomic_cmpxchg)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define TG_HAS_F64 1
typedef double f64;
TG_INLINE f64 f64_from_bits(u64 bits) { return as_double(bits); }
#endif

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
TG_ADD_INTEGER(shared, __global, u64, atom_add)
TG_ADD_INTEGER(local, __local, u64, atom_add)
#ifdef cl_khr_fp64
TG_ADD_FLOAT(shared, __global, f64, u64, as_ulong, atom_cmpxchg)
TG_ADD_FLOAT(local, __local, f64, u64, as_ulong, atom_cmpxchg)
#endif
#endif
