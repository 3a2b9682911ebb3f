// A stand-in for the CUDA driver, with one device that runs blocks on the host. It is as strict as it can be: memory
// starts dirty and ends at a guard page, calls need a current context, and a kernel's fault sticks to the context.
//
// Environment variables, read at each call, make it misbehave:
//   STAND_IN_FAULT            no_device, refused_launch, refused_graph or kernel_fault
//   STAND_IN_DRIVER_VERSION   such as 12040; the default is 13000
//   STAND_IN_CAPABILITY       such as 120; the default is 90
//   STAND_IN_MOST_BLOCKS      in one launch; the default is 2^31 - 1
//   STAND_IN_MEMORY           in bytes; the default is 8 GiB

#include "driver.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>

#include "block.h"
#include "image.h"
#include "runtime/host_compiler.h"
#include "runtime/system.h"

using namespace tegula::runtime;
using namespace tegula::runtime::cuda;
using stand_in::counts;
using stand_in::health;
using stand_in::invalid_value;
using stand_in::simulates;

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define DECLARE(name, parameters) extern "C" int name parameters;
TEGULA_CUDA_DRIVER_FUNCTIONS(DECLARE)

namespace {

constexpr int invalid_device = 101;
constexpr int invalid_image = 200;
constexpr int invalid_context = 201;
constexpr int no_binary_for_gpu = 209;
constexpr int not_found = 500;
constexpr int illegal_address = 700;
constexpr int out_of_resources = 701;
constexpr int misaligned_address = 716;
constexpr int launch_failed = 719;

constexpr std::size_t page = 64 << 10;
constexpr unsigned char dirt = 0xFF;

struct Allocation {
    std::size_t bytes = 0;
    char* mapping = nullptr;
    std::size_t mapped_bytes = 0;
};

struct Function {
    std::weak_ptr<void> library;
    void (*entry)(void**) = nullptr;
    std::size_t arity = 0;
    unsigned shared_bytes = 48 << 10;
};

struct Module {
    std::shared_ptr<void> library;
    std::deque<Function> functions;
    std::vector<Address> globals;
};

struct Context {
    int references = 0;
    int fault = Success;
    std::map<Address, Allocation> allocations;
    std::size_t bytes_held = 0;
} primary;
thread_local void* current = nullptr;

template <class Number>
Number knob(const char* name, Number otherwise) {
    const std::string value = environment(name);
    return value.empty() ? otherwise : static_cast<Number>(std::stoll(value));
}

int capability() { return knob("STAND_IN_CAPABILITY", 90); }
int driver_version() { return knob("STAND_IN_DRIVER_VERSION", 13000); }
unsigned most_blocks() { return knob("STAND_IN_MOST_BLOCKS", INT_MAX); }
std::size_t total_bytes() { return knob("STAND_IN_MEMORY", std::size_t{8} << 30); }

template <class Value>
int give(Value* to, Value value) {
    *to = value;
    return Success;
}

/// Null unless the bytes lie within one allocation.
char* device_bytes(Address address, std::size_t bytes) {
    auto after = primary.allocations.upper_bound(address);
    if (after == primary.allocations.begin()) return nullptr;
    const auto& [start, allocation] = *--after;
    return address + bytes <= start + allocation.bytes ? reinterpret_cast<char*>(address) : nullptr;
}

int transfer(void* to, const void* from, std::size_t bytes) {
    if (health() != Success) return health();
    if (to == nullptr || from == nullptr) return invalid_value;
    std::memcpy(to, from, bytes);
    return Success;
}

template <class Result>
Result call(void* library, const char* name) {
    return reinterpret_cast<Result (*)()>(dlsym(library, name))();
}

int run_grid(const Function& function, unsigned blocks, stand_in::Index block_size, unsigned shared_bytes,
             void** arguments) {
    void* library = function.library.lock().get();
    auto& machine = *call<stand_in::Machine*>(library, "stand_in_registers");
    auto* shared = call<unsigned char*>(library, "stand_in_shared_memory");
    machine.block_size = block_size;
    machine.grid_size = {blocks, 1, 1};
    std::memset(shared + shared_bytes, dirt, stand_in::shared_margin);
    const stand_in::FaultCatcher catcher;
    for (machine.block = {}; machine.block.x < blocks; ++machine.block.x) {
        std::memset(shared, dirt, shared_bytes);
        switch (run_block(machine, function.entry, arguments)) {
            case stand_in::Ending::Finished: break;
            case stand_in::Ending::Diverged: return launch_failed;
            case stand_in::Ending::Misaligned: return misaligned_address;
            case stand_in::Ending::OutOfBounds: return illegal_address;
        }
    }
    const auto untouched = std::count(shared + shared_bytes, shared + shared_bytes + stand_in::shared_margin, dirt);
    return untouched == stand_in::shared_margin ? Success : illegal_address;
}

}  // namespace

namespace stand_in {

Counts counts;

bool simulates(std::string_view fault) { return environment("STAND_IN_FAULT") == fault; }
int health() { return current == &primary && primary.references > 0 ? primary.fault : invalid_context; }

int KernelCall::take(const KernelNode& launch) {
    if (health() != Success) return health();
    if (simulates("refused_launch")) return out_of_resources;
    const auto& function = *static_cast<Function*>(launch.function);
    const unsigned threads = launch.block_x * launch.block_y;
    const bool fits = launch.grid_x > 0 && launch.grid_x <= most_blocks() &&
                      launch.grid_y * launch.grid_z * launch.block_z == 1 && threads > 0 && threads <= 1024;
    if (!fits || launch.shared_bytes > function.shared_bytes || launch.extra != nullptr) return invalid_value;
    node = launch;
    library = function.library;
    arguments.resize(function.arity);
    for (std::size_t i = 0; i < arguments.size(); ++i) std::memcpy(&arguments[i], launch.arguments[i], 8);
    return Success;
}

void KernelCall::run() {
    if (primary.fault != Success) return;
    std::vector<void*> addresses;
    for (std::uint64_t& argument : arguments) addresses.push_back(&argument);
    primary.fault = simulates("kernel_fault")
                        ? illegal_address
                        : run_grid(*static_cast<Function*>(node.function), node.grid_x, {node.block_x, node.block_y, 1},
                                   node.shared_bytes, addresses.data());
}

}  // namespace stand_in

extern "C" stand_in::Counts* stand_in_counts() { return &counts; }

int cuInit(unsigned) { return simulates("no_device") ? NoDevice : Success; }
int cuDriverGetVersion(int* version) { return give(version, driver_version()); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int number) { return number == 0 ? give(device, 0) : invalid_device; }
int cuDeviceTotalMem_v2(std::size_t* bytes, int) { return give(bytes, total_bytes()); }

int cuGetErrorString(int status, const char** text) {
    switch (status) {
        case invalid_value: return give(text, "invalid argument");
        case invalid_image: return give(text, "invalid image");
        case not_found: return give(text, "symbol not found");
        case illegal_address: return give(text, "illegal memory access");
        case out_of_resources: return give(text, "too many resources requested");
        case misaligned_address: return give(text, "misaligned address");
        case launch_failed: return give(text, "the threads of a block reached different barriers");
        default: return invalid_value;
    }
}

int cuDeviceGetName(char* name, int length, int) {
    std::snprintf(name, length, "CUDA stand-in (not a GPU)");
    return Success;
}

int cuDeviceGetAttribute(int* value, int attribute, int) {
    switch (attribute) {
        case CapabilityMajor: return give(value, capability() / 10);
        case CapabilityMinor: return give(value, capability() % 10);
        case MaxBlocksAlongX: return give<int>(value, static_cast<int>(most_blocks()));
        case Multiprocessors: return give(value, 66);
        case ClockKilohertz: return give(value, 1'500'000);
        case MemoryClockKilohertz: return give(value, 1'000'000);
        case MemoryBusBits: return give(value, 4096);
        case MaxSharedBytesPerBlock: return give<int>(value, stand_in::max_shared_bytes);
        case SharedBytesPerMultiprocessor: return give<int>(value, stand_in::max_shared_bytes + 1024);
        default: return invalid_value;
    }
}

int cuDevicePrimaryCtxRetain(void** context, int) {
    ++primary.references;
    return give<void*>(context, &primary);
}

int cuDevicePrimaryCtxRelease_v2(int) {
    if (--primary.references == 0) primary.fault = Success;
    return Success;
}

int cuCtxGetCurrent(void** context) { return give(context, current); }
int cuCtxSetCurrent(void* context) { return give(&current, context); }

int cuCtxSynchronize() {
    ++counts.waits;
    return health();
}

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
    *free = total_bytes() - primary.bytes_held;
    return give(total, total_bytes());
}

int cuMemAlloc_v2(Address* address, std::size_t bytes) {
    if (health() != Success) return health();
    if (bytes == 0) return invalid_value;
    if (bytes > total_bytes() - primary.bytes_held) return OutOfMemory;
    const std::size_t usable = (bytes + page - 1) / page * page;
    void* mapping = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return OutOfMemory;
    char* first = static_cast<char*>(mapping) + page;
    mprotect(first, usable, PROT_READ | PROT_WRITE);
    char* start = first + (usable - bytes) / 16 * 16;
    std::memset(start, dirt, bytes);
    *address = reinterpret_cast<Address>(start);
    primary.allocations[*address] = {bytes, static_cast<char*>(mapping), usable + 2 * page};
    primary.bytes_held += bytes;
    return Success;
}

int cuMemFree_v2(Address address) {
    const auto found = primary.allocations.find(address);
    if (health() == invalid_context || found == primary.allocations.end()) return invalid_value;
    munmap(found->second.mapping, found->second.mapped_bytes);
    primary.bytes_held -= found->second.bytes;
    primary.allocations.erase(found);
    return Success;
}

int cuMemcpyHtoD_v2(Address to, const void* from, std::size_t bytes) {
    return transfer(device_bytes(to, bytes), from, bytes);
}

// Another thread makes these, so they leave the table of allocations alone. A guard page catches an overrun.
int cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t bytes, void* stream) {
    if (current == nullptr) return invalid_context;
    if (stream != nullptr) ++counts.uploads_on_other_streams;
    std::memcpy(reinterpret_cast<void*>(to), from, bytes);
    return Success;
}

int cuStreamCreate(void** stream, unsigned flags) {
    // Any other kind would wait for the kernels.
    constexpr unsigned non_blocking = 1;
    return flags == non_blocking ? give<void*>(stream, &primary) : invalid_value;
}

int cuStreamSynchronize(void*) { return Success; }

int cuStreamDestroy_v2(void*) { return Success; }

int cuMemcpyDtoH_v2(void* to, Address from, std::size_t bytes) {
    ++counts.waits;
    return transfer(to, device_bytes(from, bytes), bytes);
}

int cuMemcpyDtoD_v2(Address to, Address from, std::size_t bytes) {
    return transfer(device_bytes(to, bytes), device_bytes(from, bytes), bytes);
}

int cuMemcpy2DUnaligned_v2(const RowsCopy* copy) {
    if (copy->to.kind == RowsEnd::Host) ++counts.waits;
    if (std::min(copy->to.pitch, copy->from.pitch) < copy->bytes) return invalid_value;
    for (std::size_t row = 0; row < copy->count; ++row) {
        const auto start = [&](const RowsEnd& end) {
            const std::size_t offset = (end.first_row + row) * end.pitch + end.first_byte;
            return end.kind == RowsEnd::Host ? static_cast<char*>(end.host) + offset
                                             : device_bytes(end.device + offset, copy->bytes);
        };
        if (const int status = transfer(start(copy->to), start(copy->from), copy->bytes); status != Success)
            return status;
    }
    return Success;
}

int cuMemsetD8_v2(Address to, unsigned char value, std::size_t bytes) {
    if (health() != Success) return health();
    char* start = device_bytes(to, bytes);
    if (start == nullptr) return invalid_value;
    std::memset(start, value, bytes);
    return Success;
}

int cuModuleLoadData(void** module, const void* image) {
    if (health() != Success) return health();
    stand_in::ImageHeader header;
    std::memcpy(&header, image, sizeof header);
    if (header.magic != stand_in::ImageHeader::expected_magic) return invalid_image;
    if (header.toolkit_version > driver_version()) return invalid_image;
    if (header.is_ptx ? header.capability > capability() : header.capability != capability()) return no_binary_for_gpu;
    const std::string library(static_cast<const char*>(image) + sizeof header, header.library_bytes);
    return give<void*>(module, new Module{load_library({library})});
}

int cuModuleUnload(void* module) {
    for (const Address global : static_cast<Module*>(module)->globals) primary.allocations.erase(global);
    delete static_cast<Module*>(module);
    return Success;
}

int cuModuleGetFunction(void** function, void* handle, const char* name) {
    auto& module = *static_cast<Module*>(handle);
    void* entry = dlsym(module.library.get(), (stand_in::entry_prefix + std::string(name)).c_str());
    if (entry == nullptr) return not_found;
    const auto arity = call<unsigned>(module.library.get(), (stand_in::arity_prefix + std::string(name)).c_str());
    module.functions.push_back({module.library, reinterpret_cast<void (*)(void**)>(entry), arity});
    return give<void*>(function, &module.functions.back());
}

int cuModuleGetGlobal_v2(Address* address, std::size_t* bytes, void* handle, const char* name) {
    if (health() != Success) return health();
    auto& module = *static_cast<Module*>(handle);
    void* start = dlsym(module.library.get(), name);
    Dl_info file{};
    void* symbol = nullptr;
    if (start == nullptr || dladdr1(start, &file, &symbol, RTLD_DL_SYMENT) == 0) return not_found;
    *bytes = static_cast<ElfW(Sym)*>(symbol)->st_size;
    module.globals.push_back(reinterpret_cast<Address>(start));
    primary.allocations[module.globals.back()] = {*bytes};
    return give(address, module.globals.back());
}

int cuFuncSetAttribute(void* function, int attribute, int value) {
    const auto bytes = static_cast<unsigned>(value);
    if (attribute != MaxDynamicSharedBytes || bytes > stand_in::max_shared_bytes) return invalid_value;
    return give(&static_cast<Function*>(function)->shared_bytes, bytes);
}

int cuLaunchKernel(void* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, void* stream, void** arguments, void** extra) {
    if (stream != nullptr) return invalid_value;
    stand_in::KernelCall launch;
    const int status =
        launch.take({handle, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, arguments, extra});
    if (status != Success) return status;
    ++counts.launches;
    launch.run();
    return Success;
}
