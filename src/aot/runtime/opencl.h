// The first device of the arrays' context, through OpenCL 1.2.

/// What the first call on a context leaves for the others, which take turns with it.
struct Workspace {
    Workspace* next;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernels[kernel_count + 1];
    Block* blocks;
    void* record;
};

pthread_mutex_t workspaces_lock = PTHREAD_MUTEX_INITIALIZER;
Workspace* workspaces = nullptr;

int status_of(cl_int error) {
    const bool is_full =
        error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY || error == CL_INVALID_BUFFER_SIZE;
    return error == CL_SUCCESS ? TEGULA_OK : is_full ? TEGULA_NO_MEMORY : TEGULA_DEVICE_ERROR;
}

class Device {
public:
    static constexpr int launches_between_checks = 64;

    static bool can_read(const void*) { return true; }
    /// Kernels update small integers by whole words.
    static bool can_write(const void*, i64 bytes) { return bytes % 4 == 0; }
    static void free_memory(void* memory, i64) { clReleaseMemObject((cl_mem)memory); }

    int locate(void* memory, i64 bytes, Location& location) {
        const auto tells = [&](cl_mem_info what, auto& value) {
            return clGetMemObjectInfo((cl_mem)memory, what, sizeof value, &value, nullptr) == CL_SUCCESS;
        };
        cl_context context = nullptr;
        cl_mem whole = nullptr;
        size_t size = 0;
        size_t offset = 0;
        if (!tells(CL_MEM_CONTEXT, context) || !tells(CL_MEM_ASSOCIATED_MEMOBJECT, whole) ||
            !tells(CL_MEM_SIZE, size) || !tells(CL_MEM_OFFSET, offset) || size < (size_t)bytes ||
            (context_ != nullptr && context != context_))
            return TEGULA_BAD_POINTER;
        context_ = context;
        location = {whole != nullptr ? whole : memory, offset};
        return TEGULA_OK;
    }

    int open() {
        pthread_mutex_lock(&workspaces_lock);
        if (context_ == nullptr) return all_empty;
        workspace_ = workspaces;
        while (workspace_ != nullptr && workspace_->context != context_) workspace_ = workspace_->next;
        if (workspace_ == nullptr) {
            if ((workspace_ = (Workspace*)calloc(1, sizeof(Workspace))) == nullptr) return TEGULA_NO_MEMORY;
            clRetainContext(workspace_->context = context_);
            workspace_->next = workspaces;
            workspaces = workspace_;
        }
        int status = workspace_->program == nullptr ? build() : TEGULA_OK;
        if (status == TEGULA_OK && record() == nullptr)
            status = allocate(workspace_->record, record_words * sizeof(i64));
        return status == TEGULA_OK && has_record ? clear(record(), record_words * sizeof(i64)) : status;
    }

    int close(int status) {
        const int finished = workspace_ != nullptr && queue() != nullptr ? status_of(clFinish(queue())) : status;
        while (workspace_ != nullptr && blocks() != nullptr && (!keeps_memory || status == TEGULA_NO_MEMORY)) {
            Block* block = blocks();
            blocks() = block->next;
            free_block(block, free_memory);
        }
        pthread_mutex_unlock(&workspaces_lock);
        return status == all_empty ? TEGULA_OK : status != TEGULA_OK ? status : finished;
    }

    Block*& blocks() { return workspace_->blocks; }
    void* record() { return workspace_->record; }

    int allocate(void*& memory, i64 bytes) {
        cl_int error = CL_SUCCESS;
        memory = clCreateBuffer(context_, CL_MEM_READ_WRITE, (size_t)bytes, nullptr, &error);
        return status_of(error);
    }
    int copy(void* to, void* from, i64 bytes) {
        return added(clEnqueueCopyBuffer(queue(), (cl_mem)from, (cl_mem)to, 0, 0, (size_t)bytes, 0, nullptr, nullptr));
    }
    int upload(void* to, const void* from, i64 bytes) {
        return added(clEnqueueWriteBuffer(queue(), (cl_mem)to, CL_TRUE, 0, (size_t)bytes, from, 0, nullptr, nullptr));
    }
    int download(void* to, void* from, i64 bytes) {
        return added(clEnqueueReadBuffer(queue(), (cl_mem)from, CL_TRUE, 0, (size_t)bytes, to, 0, nullptr, nullptr));
    }
    int clear(void* memory, i64 bytes) {
        if (bytes == 0) return TEGULA_OK;
        // A longer pattern fills faster, but must divide the length.
        const char zeros[16] = {};
        const size_t pattern = (size_t)min(sizeof zeros, bytes & -bytes);
        return added(
            clEnqueueFillBuffer(queue(), (cl_mem)memory, zeros, pattern, 0, (size_t)bytes, 0, nullptr, nullptr));
    }
    int fill_constant(const void*, void*, i64) { return TEGULA_OK; }

    int launch(int number, Grid grid, void** buffers, int buffer_count, i64* scalars, int scalar_count) {
        cl_int error = CL_SUCCESS;
        cl_kernel& kernel = workspace_->kernels[number];
        if (kernel == nullptr) kernel = clCreateKernel(workspace_->program, kernel_names[number], &error);
        const auto pass = [&](int position, size_t size, const void* value) {
            if (error == CL_SUCCESS) error = clSetKernelArg(kernel, (cl_uint)position, size, value);
        };
        for (int i = 0; i < buffer_count; ++i) pass(i, sizeof(cl_mem), &buffers[i]);
        for (int i = 0; i < scalar_count; ++i) pass(buffer_count + i, sizeof(i64), &scalars[i]);
        pass(buffer_count + scalar_count + 1, (size_t)max(grid.scratch_bytes, 16), nullptr);
        // Drivers count a launch's threads in 32 bits.
        const i64 most = INT32_MAX / (grid.block_x * grid.block_y);
        for (i64 first_task = 0; first_task < grid.tasks; first_task += most) {
            pass(buffer_count + scalar_count, sizeof first_task, &first_task);
            const size_t block[] = {(size_t)grid.block_x, (size_t)grid.block_y};
            const size_t all[] = {block[0] * (size_t)min(grid.tasks - first_task, most), block[1]};
            if (error == CL_SUCCESS)
                error = clEnqueueNDRangeKernel(queue(), kernel, 2, nullptr, all, block, 0, nullptr, nullptr);
        }
        return added(error);
    }

private:
    /// With no buffer there is no context, and nothing to compute.
    static constexpr int all_empty = -1;

    cl_command_queue queue() const { return workspace_->queue; }

    /// A waiting command holds memory, so the host never runs far ahead.
    int added(cl_int error) {
        if (error == CL_SUCCESS && ++commands_ % 32 == 1)
            error = commands_ % 512 == 481 ? clFinish(queue()) : clFlush(queue());
        return status_of(error);
    }

    int build() {
        cl_device_id devices[256];
        cl_int error = clGetContextInfo(context_, CL_CONTEXT_DEVICES, sizeof devices, devices, nullptr);
        if (error == CL_SUCCESS && queue() == nullptr)
            workspace_->queue = clCreateCommandQueue(context_, devices[0], 0, &error);
        if (error != CL_SUCCESS) return status_of(error);
        cl_device_fp_config floats = 0;
        clGetDeviceInfo(devices[0], CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, nullptr);
        const char* options = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0
                                  ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                                  : "-cl-std=CL1.2 -w";
        const char* text = kernel_source;
        cl_program program = clCreateProgramWithSource(context_, 1, &text, nullptr, &error);
        if (error != CL_SUCCESS) return status_of(error);
        error = clBuildProgram(program, 1, devices, options, nullptr, nullptr);
        if (error == CL_SUCCESS) workspace_->program = program;
        if (error != CL_SUCCESS) clReleaseProgram(program);
        return status_of(error);
    }

    cl_context context_ = nullptr;
    Workspace* workspace_ = nullptr;
    i64 commands_ = 0;
};
