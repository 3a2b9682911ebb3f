// What the run-time of every target starts from. Like the rest of it, this is C++14 and needs only the C library.

constexpr i64 most_bytes = i64{1} << 60;
constexpr int record_words = 5;

i64 min(i64 a, i64 b) { return a < b ? a : b; }

i64 max(i64 a, i64 b) { return a > b ? a : b; }

i32 clamp_to_i32(i64 value) { return (i32)min(max(value, INT32_MIN), INT32_MAX); }

/// The next value of a loop's counter, which must not wrap.
i64 next_turn(i64 counter, i64 step) {
    return step > 0 ? min(counter, INT64_MAX - step) + step : max(counter, INT64_MIN - step) + step;
}

/// Keeps a product from fusing with a sum, so that a size comes out the same on every processor.
template <class T>
T rounded(T value) {
    const volatile T kept = value;
    return kept;
}

bool are_sizes(std::initializer_list<i64> sizes) {
    for (const i64 size : sizes) {
        if (size < 0 || size > i64{1} << 48) return false;
    }
    return true;
}

/// The bytes of an array, or `most_bytes` if it has more.
template <class T>
i64 bytes_of(std::initializer_list<i64> shape) {
    i64 bytes = sizeof(T);
    for (const i64 extent : shape)
        bytes = extent < 0 || (extent > 0 && bytes > most_bytes / extent) ? most_bytes : bytes * extent;
    return bytes;
}

/// A scalar on its way to a kernel.
struct Word {
    i64 bits = 0;

    template <class Integer>
    Word(Integer value) : bits((i64)value) {}
    Word(float value) {
        u32 word = 0;
        memcpy(&word, &value, sizeof word);
        bits = word;
    }
    Word(double value) { memcpy(&bits, &value, sizeof bits); }
};

/// The tasks of one launch: on a GPU, its blocks.
struct Grid {
    i64 tasks;
    i64 scratch_bytes = 0;
    int block_x = 1;
    int block_y = 1;
};

/// Where some memory starts, in a form that tells whether two stretches overlap.
struct Location {
    const void* whole;
    u64 offset;
};

/// A stretch of the device's memory, which several arrays may share.
struct Block {
    void* memory = nullptr;
    i64 bytes = 0;
    int holders = 0;
    bool writable = false;
    i64 last_use = 0;  ///< By the call's clock.

    // Of a temporary, which is kept from call to call.
    Block* next = nullptr;
    void* own = nullptr;
    i64 capacity = -1;
    bool claimed = false;         ///< By this call.
    const void* table = nullptr;  ///< The constants that it holds for good.
    void* home = nullptr;         ///< The caller's memory for the result that it ends up with.
    i64 home_busy_until = 0;      ///< A parameter that lies there is still needed.
};

void free_block(Block* block, void (*free_memory)(void*, i64)) {
    if (block->own != nullptr) free_memory(block->own, block->capacity);
    free(block);
}
