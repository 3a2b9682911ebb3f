// The processor as a device.

constexpr i64 huge_page = 2 << 20;

/// Null if the machine has no such memory. The system would grant any mapping, and kill the process that fills it.
void* allocate_bytes(i64 bytes) {
    void* memory = nullptr;
    if (bytes < huge_page / 2) return posix_memalign(&memory, 64, (size_t)bytes) == 0 ? memory : nullptr;
    if (bytes / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES)) return nullptr;
    const size_t length = (size_t)(bytes + 3 * huge_page);
    memory = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
    madvise(memory, length, MADV_HUGEPAGE);
#endif
    // Arrays start at different offsets in their pages, so that equal indices do not share a cache set.
    static u64 count = 0;
    const u64 stagger = (1 + __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) % 16) * 17 * 64;
    char* const start = (char*)memory + (0 - (uintptr_t)memory) % huge_page + stagger;
    memcpy(start - sizeof memory, &memory, sizeof memory);
    return start;
}

void free_bytes(void* start, i64 bytes) {
    if (bytes < huge_page / 2) return free(start);
    void* mapping = nullptr;
    memcpy(&mapping, (char*)start - sizeof mapping, sizeof mapping);
    munmap(mapping, (size_t)(bytes + 3 * huge_page));
}

/// What one call leaves for the next, which so pays no page faults.
struct Workspace {
    Block* blocks;
    void* scratch;
    i64 scratch_bytes;
};

/// One for each of as many calls as have run at once.
Workspace* idle_workspaces[16];

void discard(Workspace* workspace) {
    if (workspace == nullptr) return;
    while (Block* block = workspace->blocks) {
        workspace->blocks = block->next;
        free_block(block, free_bytes);
    }
    free_bytes(workspace->scratch, workspace->scratch_bytes);
    free(workspace);
}

__attribute__((destructor)) void discard_workspaces() {
    for (Workspace*& idle : idle_workspaces) discard(__atomic_exchange_n(&idle, nullptr, __ATOMIC_ACQUIRE));
}

class Device {
public:
    static constexpr int launches_between_checks = 1;

    static bool can_read(const void*) { return true; }
    static bool can_write(const void*, i64) { return true; }
    static void free_memory(void* memory, i64 bytes) { free_bytes(memory, bytes); }

    int locate(void* memory, i64, Location& location) {
        location = {nullptr, (uintptr_t)memory};
        return TEGULA_OK;
    }

    int open() {
        callers_floats_ = float_mode();
        set_float_mode(plain_floats);
        for (Workspace*& idle : idle_workspaces) {
            if (workspace_ == nullptr) workspace_ = __atomic_exchange_n(&idle, nullptr, __ATOMIC_ACQUIRE);
        }
        if (workspace_ == nullptr) workspace_ = (Workspace*)calloc(1, sizeof(Workspace));
        return workspace_ != nullptr ? TEGULA_OK : TEGULA_NO_MEMORY;
    }

    int close(int status) {
        for (Workspace*& idle : idle_workspaces) {
            if (!keeps_memory || status == TEGULA_NO_MEMORY || workspace_ == nullptr) break;
            workspace_ = __atomic_exchange_n(&idle, workspace_, __ATOMIC_ACQ_REL);
        }
        discard(workspace_);
        set_float_mode(callers_floats_);
        return status;
    }

    Block*& blocks() { return workspace_->blocks; }
    void* record() { return record_; }

    int allocate(void*& memory, i64 bytes) {
        return (memory = allocate_bytes(bytes)) != nullptr ? TEGULA_OK : TEGULA_NO_MEMORY;
    }
    int upload(void* to, const void* from, i64 bytes) { return copy(to, const_cast<void*>(from), bytes); }
    int download(void* to, void* from, i64 bytes) { return copy(to, from, bytes); }
    int clear(void* memory, i64 bytes) { return copy(memory, nullptr, bytes); }
    int fill_constant(const void*, void*, i64) { return TEGULA_OK; }

    /// From null, it clears. A share of less than half a megabyte is done sooner than a thread wakes.
    int copy(void* to, void* from, i64 bytes) {
        const int hands = gather(bytes >> 19);
        void* const buffers[] = {to, from};
        const i64 lengths[] = {bytes, (bytes / hands / 4096 + 1) * 4096};
        share_out({copy_share, buffers, lengths, hands, hands, nullptr, 0});
        return TEGULA_OK;
    }

    template <class Kernel>
    int launch(Kernel kernel, Grid grid, void** buffers, int, i64* scalars, int) {
        const int hands = gather(grid.tasks);
        // In small pages, scattered over physical memory, a tile would use the second cache's sets unevenly.
        const i64 unit = grid.scratch_bytes > huge_page / 32 ? huge_page : 128;
        const i64 each = (grid.scratch_bytes / unit + 1) * unit;
        if (workspace_->scratch_bytes < hands * each) {
            free_bytes(workspace_->scratch, workspace_->scratch_bytes);
            workspace_->scratch = allocate_bytes(hands * each);
            workspace_->scratch_bytes = workspace_->scratch != nullptr ? hands * each : 0;
        }
        char* const scratch = (char*)workspace_->scratch;
        share_out({kernel, buffers, scalars, scratch != nullptr ? grid.tasks : 0, hands, scratch, each});
        return scratch != nullptr ? TEGULA_OK : TEGULA_NO_MEMORY;
    }

private:
    static void copy_share(void* const* buffers, const i64* lengths, i64 task, void*) {
        const i64 first = min(task * lengths[1], lengths[0]);
        const size_t bytes = (size_t)min(lengths[1], lengths[0] - first);
        if (buffers[1] != nullptr) memcpy((char*)buffers[0] + first, (char*)buffers[1] + first, bytes);
        if (buffers[1] == nullptr) memset((char*)buffers[0] + first, 0, bytes);
    }

    u64 callers_floats_ = 0;
    Workspace* workspace_ = nullptr;
    i64 record_[record_words] = {};
};
