// What generated CUDA needs before scalar.h. NVRTC has no standard headers.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define TG_INLINE static __device__ __forceinline__
#define TG_OUTLINE static __device__ __forceinline__
#define TG_GLOBAL
#define TG_HAS_F64 1
#define TG_f32(function) function##f
#define TG_f64(function) function

TG_INLINE f32 f32_from_bits(u32 bits) { return __int_as_float((i32)bits); }
TG_INLINE f64 f64_from_bits(u64 bits) { return __longlong_as_double((i64)bits); }

// Copies N elements between a thread's own array and an address in memory that is a multiple of their size.
template <class T, int N>
struct __align__(sizeof(T) * N) Wide {
    T cells[N];
};
#define TG_WIDE_LOAD(T, N, to, from) { const Wide<T, N> wide = *(const Wide<T, N>*)(from); for (int i = 0; i < N; ++i) (to)[i] = wide.cells[i]; }
#define TG_WIDE_STORE(T, N, to, from) { Wide<T, N> wide; for (int i = 0; i < N; ++i) wide.cells[i] = (from)[i]; *(Wide<T, N>*)(to) = wide; }

TG_INLINE u32 swap_if_u32(u32* word, u32 expected, u32 value) { return atomicCAS(word, expected, value); }
TG_INLINE void add_shared_u32(u32* array, i64 index, u32 value) { atomicAdd(array + index, value); }
TG_INLINE void add_shared_u64(u64* array, i64 index, u64 value) { atomicAdd(array + index, value); }
TG_INLINE void add_shared_f32(f32* array, i64 index, f32 value) { atomicAdd(array + index, value); }
TG_INLINE void add_shared_f64(f64* array, i64 index, f64 value) { atomicAdd(array + index, value); }
#define TG_GPU 1
