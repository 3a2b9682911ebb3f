// The current GPU as a device, through the CUDA runtime.

/// What one call leaves for the next on the same GPU. Calls take turns with it, on the host and on the GPU.
struct Workspace {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    Block* blocks = nullptr;
    void* record = nullptr;
    cudaEvent_t finished = nullptr;
};

constexpr int most_gpus = 64;
Workspace workspaces[most_gpus];

int status_of(cudaError_t error) {
    return error == cudaSuccess                 ? TEGULA_OK
           : error == cudaErrorMemoryAllocation ? TEGULA_NO_MEMORY
                                                : TEGULA_DEVICE_ERROR;
}

class Device {
public:
    static constexpr int launches_between_checks = 64;

    explicit Device(void* stream) : stream_((cudaStream_t)stream) {}

    /// Kernels move 16 bytes at once, and update small integers by whole words. A scalar may lie on the host.
    static bool can_read(const void* memory) { return (uintptr_t)memory % 16 == 0; }
    static bool can_write(const void* memory, i64 bytes) { return can_read(memory) && bytes % 4 == 0 && bytes > 16; }
    static void free_memory(void* memory, i64) { cudaFree(memory); }

    int locate(void* memory, i64, Location& location) {
        location = {nullptr, (uintptr_t)memory};
        return TEGULA_OK;
    }

    int open() {
        int gpu = 0;
        if (cudaGetDevice(&gpu) != cudaSuccess || gpu >= most_gpus) return TEGULA_DEVICE_ERROR;
        workspace_ = &workspaces[gpu];
        pthread_mutex_lock(&workspace_->lock);
        cudaEvent_t& finished = workspace_->finished;
        int status = status_of(finished == nullptr ? cudaEventCreateWithFlags(&finished, cudaEventDisableTiming)
                                                   : cudaStreamWaitEvent(stream_, finished, 0));
        if (status == TEGULA_OK && record() == nullptr)
            status = allocate(workspace_->record, record_words * sizeof(i64));
        return status == TEGULA_OK && has_record ? clear(record(), record_words * sizeof(i64)) : status;
    }

    int close(int status) {
        if (workspace_ == nullptr) return status;
        const int recorded =
            workspace_->finished != nullptr ? status_of(cudaEventRecord(workspace_->finished, stream_)) : status;
        while (blocks() != nullptr && (!keeps_memory || status == TEGULA_NO_MEMORY)) {
            Block* block = blocks();
            blocks() = block->next;
            free_block(block, free_memory);
        }
        pthread_mutex_unlock(&workspace_->lock);
        return status != TEGULA_OK ? status : recorded;
    }

    Block*& blocks() { return workspace_->blocks; }
    void* record() { return workspace_->record; }

    int allocate(void*& memory, i64 bytes) {
        const int status = status_of(cudaMalloc(&memory, (size_t)bytes));
        if (status != TEGULA_OK) memory = nullptr;
        return status;
    }
    int copy(void* to, const void* from, i64 bytes) {
        return status_of(cudaMemcpyAsync(to, from, (size_t)bytes, cudaMemcpyDefault, stream_));
    }
    int upload(void* to, const void* from, i64 bytes) { return copy(to, from, bytes); }
    int download(void* to, void* from, i64 bytes) {
        const int status = copy(to, from, bytes);
        return status != TEGULA_OK ? status : status_of(cudaStreamSynchronize(stream_));
    }
    int clear(void* memory, i64 bytes) { return status_of(cudaMemsetAsync(memory, 0, (size_t)bytes, stream_)); }
    int fill_constant(const void* symbol, void* from, i64 bytes) {
        return status_of(cudaMemcpyToSymbolAsync(symbol, from, (size_t)bytes, 0, cudaMemcpyDeviceToDevice, stream_));
    }

    template <class Kernel>
    int launch(Kernel kernel, Grid grid, void** buffers, int buffer_count, i64* scalars, int scalar_count) {
        void* arguments[most_buffers + most_scalars + 1];
        for (int i = 0; i < buffer_count; ++i) arguments[i] = &buffers[i];
        for (int i = 0; i <= scalar_count; ++i) arguments[buffer_count + i] = &scalars[i];
        cudaError_t error = cudaSuccess;
        // A kernel must ask before it uses more shared memory than this.
        if (grid.scratch_bytes > 48 << 10)
            error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)grid.scratch_bytes);
        i64& first_task = scalars[scalar_count];
        for (first_task = 0; first_task < grid.tasks && error == cudaSuccess; first_task += INT32_MAX) {
            const dim3 blocks((unsigned)min(grid.tasks - first_task, INT32_MAX));
            error = cudaLaunchKernel(kernel, blocks, dim3(grid.block_x, grid.block_y), arguments,
                                     (size_t)grid.scratch_bytes, stream_);
        }
        return status_of(error);
    }

private:
    cudaStream_t stream_;
    Workspace* workspace_ = nullptr;
};
