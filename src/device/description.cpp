// Device descriptions as JSON. docs/devices.md defines the format.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>

#include "device/device.h"
#include "device/json_object.h"
#include "support/error.h"
#include "support/suggest.h"

namespace tegula::device {
namespace {

constexpr int format_version = 2;
constexpr std::size_t largest_file = 1 << 20;

struct BuiltIn {
    std::string_view name;
    std::string_view text;
};
// clang-format off
constexpr std::array<BuiltIn, 7> built_ins = {{
    {"h100",
#include "h100.json.inc"
    }, {"h200",
#include "h200.json.inc"
    }, {"a100",
#include "a100.json.inc"
    }, {"v100",
#include "v100.json.inc"
    }, {"t4",
#include "t4.json.inc"
    }, {"rtx4090",
#include "rtx4090.json.inc"
    }, {"mi250x",
#include "mi250x.json.inc"
    }}};
// clang-format on

// One list of fields serves both reading and writing. A field that format 1 lacks is optional.

template <class Visit>
void fields(CacheLevel& cache, Visit& field) {
    field("bytes", cache.bytes);
    field("shared_by", cache.shared_by);
    field("bandwidth", cache.bandwidth);
}

template <class Visit>
void fields(Cpu& cpu, Visit& field) {
    field("cores", cpu.cores);
    field("clock_hz", cpu.clock_hz);
    field("vector_bytes", cpu.vector_bytes);
    field("vector_registers", cpu.vector_registers);
    field("vector_ops_per_cycle", cpu.vector_ops_per_cycle);
    field("loads_per_cycle", cpu.loads_per_cycle);
    field("stores_per_cycle", cpu.stores_per_cycle);
    field("cache_line_bytes", cpu.cache_line_bytes);
    field("caches", cpu.caches);
    field("core_memory_bandwidth", cpu.core_memory_bandwidth);
    field("memory_bandwidth", cpu.memory_bandwidth);
    field("launch_seconds", cpu.launch_seconds);
}

template <class Visit>
void fields(Gpu& gpu, Visit& field) {
    field("architecture", gpu.architecture);
    field("multiprocessors", gpu.multiprocessors);
    field("clock_hz", gpu.clock_hz);
    field("warp_size", gpu.warp_size);
    field("max_threads_per_block", gpu.max_threads_per_block);
    field("max_threads_per_multiprocessor", gpu.max_threads_per_multiprocessor);
    field("max_blocks_per_multiprocessor", gpu.max_blocks_per_multiprocessor);
    field("registers_per_multiprocessor", gpu.registers_per_multiprocessor);
    field("max_registers_per_thread", gpu.max_registers_per_thread);
    field("shared_bytes_per_multiprocessor", gpu.shared_bytes_per_multiprocessor);
    field("max_shared_bytes_per_block", gpu.max_shared_bytes_per_block);
    field("shared_bytes_per_cycle", gpu.shared_bytes_per_cycle);
    field("f32_ops_per_cycle", gpu.f32_ops_per_cycle);
    field("f64_ops_per_cycle", gpu.f64_ops_per_cycle);
    field("l2_bytes", gpu.l2_bytes);
    field("l2_bandwidth", gpu.l2_bandwidth);
    field("memory_bytes", gpu.memory_bytes);
    field("memory_bandwidth", gpu.memory_bandwidth);
    field("memory_latency_seconds", gpu.memory_latency_seconds);
    field("launch_seconds", gpu.launch_seconds);
    if (field.wants("barrier_cycles")) field("barrier_cycles", gpu.barrier_cycles);
}

template <class Visit>
void fields(Calibration& calibration, Visit& field) {
    field("identity", calibration.identity);
    field("date", calibration.date);
    field("threads_per_core", calibration.threads_per_core);
}

struct Writer {
    Json object = Json::object();

    static bool wants(const char*) { return true; }

    template <class Value>
    void operator()(const char* key, const Value& value) {
        object[key] = value;
    }
    void operator()(const char* key, std::vector<CacheLevel>& caches) {
        for (CacheLevel& cache : caches) {
            Writer level;
            fields(cache, level);
            object[key].push_back(level.object);
        }
    }
    void operator()(const char* key, Calibration calibration) {
        Writer part;
        fields(calibration, part);
        object[key] = part.object;
    }
};

/// Takes the fields of one JSON object. `path` goes before their names in messages.
class Reader {
public:
    Reader(const Json& object, std::string origin, std::string path = "")
        : object_(object), origin_(std::move(origin)), path_(std::move(path)) {}

    void operator()(const char* key, int& value) { value = static_cast<int>(whole(key, 1 << 24)); }
    void operator()(const char* key, std::int64_t& value) { value = whole(key, std::int64_t{1} << 50); }

    void operator()(const char* key, double& value) {
        value = number(key);
        require(value > 0, key, "a positive number");
        require(value >= 1e-15 && value <= 1e18, key, "between 1e-15 and 1e18");
    }

    void operator()(const char* key, std::string& value) {
        const Json& found = take(key);
        value = found.is_string() ? found.get<std::string>() : "";
        require(!value.empty(), key, "some text");
    }

    void operator()(const char* key, std::vector<CacheLevel>& caches) {
        const Json& list = take(key);
        const auto is_object = [](const Json& entry) { return entry.is_object(); };
        require(list.is_array() && list.size() >= 2 && std::all_of(list.begin(), list.end(), is_object), key,
                "a list of at least two objects");
        for (const Json& entry : list) {
            Reader level(entry, origin_, fmt::format("{}[{}].", key, caches.size()));
            fields(caches.emplace_back(), level);
            level.refuse_others();
        }
    }

    void operator()(const char* key, Calibration& calibration) {
        const Json& found = take(key);
        require(found.is_object(), key, "an object");
        Reader part(found, origin_, fmt::format("{}.", key));
        fields(calibration, part);
        part.refuse_others();
    }

    /// Whether an optional field is there.
    bool wants(const char* key) {
        ignore(key);
        return object_.contains(key);
    }

    void ignore(const char* key) { known_.emplace_back(key); }

    void require(bool holds, const char* key, std::string_view wanted) const {
        if (holds) return;
        const Json& found = object_.at(key);
        const std::string is = found.is_primitive() ? ", but is " + found.dump().substr(0, 40) : "";
        fail(fmt::format("'{}{}' must be {}{}", path_, key, wanted, is));
    }

    void refuse_others() const {
        for (const auto& entry : object_.items()) {
            if (std::ranges::count(known_, entry.key()) > 0) continue;
            fail(fmt::format("unknown field '{}{}'{}", path_, entry.key(), did_you_mean(entry.key(), known_)));
        }
    }

    [[noreturn]] void fail(const std::string& cause) const { throw Error(origin_ + ": " + cause); }

private:
    const Json& take(const char* key) {
        if (!object_.contains(key)) fail(fmt::format("the field '{}{}' is missing", path_, key));
        known_.emplace_back(key);
        return object_.at(key);
    }

    /// Zero for anything else, which no field allows.
    double number(const char* key) {
        const Json& found = take(key);
        return found.is_number() ? found.get<double>() : 0;
    }

    std::int64_t whole(const char* key, std::int64_t most) {
        const double value = number(key);
        require(value >= 1 && value == std::floor(value), key, "a positive whole number");
        require(value <= static_cast<double>(most), key, fmt::format("at most {}", most));
        return static_cast<std::int64_t>(value);
    }

    const Json& object_;
    std::string origin_;
    std::string path_;
    std::vector<std::string> known_;
};

Cpu read_cpu(Reader& reader) {
    Cpu cpu;
    fields(cpu, reader);
    reader.require(cpu.vector_bytes == 16 || cpu.vector_bytes == 32 || cpu.vector_bytes == 64, "vector_bytes",
                   "16, 32 or 64");
    reader.require(std::has_single_bit(static_cast<unsigned>(cpu.cache_line_bytes)), "cache_line_bytes",
                   "a power of two");
    return cpu;
}

Gpu read_gpu(Reader& reader) {
    Gpu gpu;
    fields(gpu, reader);
    reader.require(gpu.warp_size <= gpu.max_threads_per_block, "warp_size", "at most max_threads_per_block");
    reader.require(gpu.max_threads_per_block <= gpu.max_threads_per_multiprocessor, "max_threads_per_block",
                   "at most max_threads_per_multiprocessor");
    reader.require(gpu.max_shared_bytes_per_block <= gpu.shared_bytes_per_multiprocessor, "max_shared_bytes_per_block",
                   "at most shared_bytes_per_multiprocessor");
    return gpu;
}

Device parse(std::string_view text, const std::string& name) {
    const std::string origin = fmt::format("device description '{}'", name);
    const Json object = parse_object(text, origin);
    Reader reader(object, origin);
    int version = 0;
    reader("format", version);
    if (version > format_version) {
        reader.fail(fmt::format("it has format {}, and this version of Tegula reads up to format {}; upgrade Tegula",
                                version, format_version));
    }
    Device device;
    std::string kind;
    reader("name", device.name);
    reader("kind", kind);
    reader.require(kind == "cpu" || kind == "gpu", "kind", R"("cpu" or "gpu")");
    if (kind == "cpu") {
        device.hardware = read_cpu(reader);
    } else {
        device.hardware = read_gpu(reader);
    }
    if (reader.wants("calibration")) reader("calibration", device.calibration.emplace(Calibration{.file = name}));
    reader.ignore("about");
    reader.ignore("sources");
    reader.refuse_others();
    return device;
}

std::string read_description(const std::string& path) {
    const auto refuse = [&](std::string_view cause) {
        return Error(fmt::format("cannot read the device description '{}': {}", path, cause));
    };
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
    if (!file) throw refuse(std::strerror(errno));
    std::string text(largest_file + 1, '\0');
    text.resize(std::fread(text.data(), 1, text.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw refuse(std::strerror(errno));
    if (text.size() > largest_file) throw refuse("it is larger than 1 MiB");
    return text;
}

}  // namespace

std::vector<std::string> built_in_names() {
    std::vector<std::string> names;
    for (const BuiltIn& built_in : built_ins) names.emplace_back(built_in.name);
    return names;
}

Device find(const std::string& name_or_file) {
    std::string name = name_or_file;
    for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    for (const BuiltIn& built_in : built_ins) {
        if (built_in.name == name) return parse(built_in.text, name);
    }
    std::error_code ignored;
    if (name.ends_with(".json") || name.find('/') != std::string::npos ||
        std::filesystem::exists(name_or_file, ignored)) {
        return parse(read_description(name_or_file), name_or_file);
    }
    const std::vector<std::string> names = built_in_names();
    throw UsageError(fmt::format("unknown device '{}' (give one of {}, or a JSON file){}", name_or_file,
                                 fmt::join(names, ", "), did_you_mean(name, names)));
}

Gpu nearest_built_in(int major, int minor) {
    const int capability = 10 * major + minor;
    const char* name = capability == 60 || capability == 70 || capability == 72 ? "v100"
                       : capability < 80                                        ? "t4"
                       : capability == 80                                       ? "a100"
                       : major == 9 || major == 10                              ? "h100"
                                                                                : "rtx4090";
    return std::get<Gpu>(find(name).hardware);
}

std::string to_json(const Device& device) {
    Writer writer;
    writer("format", format_version);
    writer("name", device.name);
    writer("kind", device.cpu() != nullptr ? "cpu" : "gpu");
    std::visit([&](auto hardware) { fields(hardware, writer); }, device.hardware);
    if (device.calibration) writer("calibration", *device.calibration);
    return writer.object.dump(4, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tegula::device
