// The operations that C lacks, in the subset that C++, CUDA and OpenCL C share.

#define TG_INTEGER_FUNCTIONS(S, U)                                     \
    TG_INLINE S floor_div_##S(S a, S b) {                              \
        if (b == 0 || b == -1) return b == 0 ? 0 : (S)(0 - (U)a);      \
        return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);     \
    }                                                                  \
    TG_INLINE S floor_mod_##S(S a, S b) {                              \
        if (b == 0 || b == -1) return 0;                               \
        const S rest = a % b;                                          \
        return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;   \
    }                                                                  \
    TG_INLINE U floor_div_##U(U a, U b) { return b == 0 ? 0 : a / b; } \
    TG_INLINE U floor_mod_##U(U a, U b) { return b == 0 ? 0 : a % b; } \
    TG_INLINE U power_##U(U base, U exponent) {                        \
        U result = 1;                                                  \
        for (; exponent != 0; exponent >>= 1, base *= base) {          \
            if ((exponent & 1) != 0) result *= base;                   \
        }                                                              \
        return result;                                                 \
    }                                                                  \
    TG_INLINE S power_##S(S base, S exponent) { return exponent < 0 ? 0 : (S)power_##U((U)base, (U)exponent); }
TG_INTEGER_FUNCTIONS(i32, u32)
TG_INTEGER_FUNCTIONS(i64, u64)

#define TG_FLOAT_FUNCTIONS(T)                                                                           \
    TG_INLINE T floor_mod_##T(T a, T b) {                                                               \
        const T rest = TG_##T(fmod)(a, b);                                                              \
        if (rest == 0) return TG_##T(copysign)((T)0, b);                                                \
        return (rest < 0) != (b < 0) ? rest + b : rest;                                                 \
    }                                                                                                   \
    TG_INLINE T floor_div_##T(T a, T b) {                                                               \
        if (b == 0) return a / b;                                                                       \
        const T rest = TG_##T(fmod)(a, b);                                                              \
        const T quotient = TG_##T(rint)((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0); \
        return quotient == 0 ? TG_##T(copysign)((T)0, a / b) : quotient;                                \
    }
TG_FLOAT_FUNCTIONS(f32)
#ifdef TG_HAS_F64
TG_FLOAT_FUNCTIONS(f64)
#endif

// Where each border sends the subscript i on an axis of n > 0 cells. Division is left to those far outside.
TG_INLINE bool in_range(i64 i, i64 n) { return (u64)i < (u64)n; }
TG_INLINE i64 nearest(i64 i, i64 n) { return i < 0 ? 0 : i < n ? i : n - 1; }

TG_OUTLINE i64 fold_back(i64 i, i64 n, i64 period, i64 turn) {
    const i64 phase = floor_mod_i64(i, period);
    return phase < n ? phase : turn - phase;
}

TG_INLINE i64 wrap(i64 i, i64 n) {
    const i64 once = i < 0 ? i + n : i < n ? i : i - n;
    return in_range(once, n) ? once : fold_back(i, n, n, 0);
}

TG_INLINE i64 reflect(i64 i, i64 n) {
    const i64 once = i < 0 ? ~i : i < n ? i : 2 * n - 1 - i;
    return in_range(once, n) ? once : fold_back(i, n, 2 * n, 2 * n - 1);
}

TG_INLINE i64 mirror(i64 i, i64 n) {
    const i64 once = i < 0 ? (i64)(0 - (u64)i) : i < n ? i : 2 * n - 2 - i;
    return in_range(once, n) ? once : fold_back(i, n, 2 * n - 2, 2 * n - 2);
}

/// Records the call's first failure.
TG_OUTLINE void fail(TG_GLOBAL i64* record, u32 site, i64 axis, i64 index, i64 extent) {
    if (swap_if_u32((TG_GLOBAL u32*)record, 0, site) != 0) return;
    record[1] = axis;
    record[2] = index;
    record[3] = extent;
}

// Signed arithmetic that wraps.
#define TG_WRAPPING(S, U)                                      \
    TG_INLINE S add_##S(S a, S b) { return (S)((U)a + (U)b); } \
    TG_INLINE S sub_##S(S a, S b) { return (S)((U)a - (U)b); } \
    TG_INLINE S mul_##S(S a, S b) { return (S)((U)a * (U)b); }
TG_WRAPPING(i32, u32)
TG_WRAPPING(i64, u64)

#ifdef TG_GPU
/// Adds to one of the small integers in a word, and leaves its neighbours alone.
TG_INLINE void add_within_word(TG_GLOBAL u32* word, u32 shift, u32 mask, u32 value) {
    for (u32 guess = 0;;) {
        const u32 sum = ((guess >> shift) + value) & mask;
        const u32 seen = swap_if_u32(word, guess, (guess & ~(mask << shift)) | sum << shift);
        if (seen == guess) return;
        guess = seen;
    }
}

TG_INLINE void add_shared_u8(TG_GLOBAL u8* array, i64 index, u8 value) {
    add_within_word((TG_GLOBAL u32*)array + index / 4, 8 * (u32)(index % 4), 0xFF, value);
}

TG_INLINE void add_shared_u16(TG_GLOBAL u16* array, i64 index, u16 value) {
    add_within_word((TG_GLOBAL u32*)array + index / 2, 16 * (u32)(index % 2), 0xFFFF, value);
}
#endif
