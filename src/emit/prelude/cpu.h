// What generated C++ needs before scalar.h. It includes no header, because those take longer than the kernels do.

using i8 = __INT8_TYPE__;
using i16 = __INT16_TYPE__;
using i32 = __INT32_TYPE__;
using i64 = __INT64_TYPE__;
using u8 = __UINT8_TYPE__;
using u16 = __UINT16_TYPE__;
using u32 = __UINT32_TYPE__;
using u64 = __UINT64_TYPE__;
using f32 = float;
using f64 = double;

#define TG_INLINE static inline __attribute__((always_inline, unused))
#define TG_OUTLINE static __attribute__((noinline, unused))
#define TG_GLOBAL
#define TG_HAS_F64 1
#define TG_f32(function) __builtin_##function##f
#define TG_f64(function) __builtin_##function

TG_INLINE f32 f32_from_bits(u32 bits) { return __builtin_bit_cast(f32, bits); }
TG_INLINE f64 f64_from_bits(u64 bits) { return __builtin_bit_cast(f64, bits); }

TG_INLINE u32 swap_if_u32(u32* word, u32 expected, u32 value) {
    return __sync_val_compare_and_swap(word, expected, value);
}

/// A store that may collide with another thread's.
template <class T>
TG_INLINE void store_shared(T* address, T value) {
    __atomic_store(address, &value, __ATOMIC_RELAXED);
}
