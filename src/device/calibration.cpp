#include "device/calibration.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>

#include "support/error.h"

namespace tegula::device {
namespace {

namespace fs = std::filesystem;

fs::path path_in(const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr ? value : "";
}

/// Rates come from the measurement, and all else from the machine as it is now.
void take_rates(Cpu& cpu, const Cpu& measured, int measured_threads_per_core) {
    const double share = static_cast<double>(measured_threads_per_core) / threads_per_core(cpu.cores);
    cpu.clock_hz = measured.clock_hz;
    for (const auto rate : {&Cpu::vector_ops_per_cycle, &Cpu::loads_per_cycle, &Cpu::stores_per_cycle}) {
        cpu.*rate = share * measured.*rate;
    }
    for (std::size_t level = 0; level < cpu.caches.size(); ++level) {
        cpu.caches[level].bandwidth = share * measured.caches[level].bandwidth;
    }
    cpu.core_memory_bandwidth = measured.core_memory_bandwidth;
    // Of more threads than were measured, it is known only that they draw no less.
    const double all = std::max(measured.memory_bandwidth, cpu.cores > measured.cores ? cpu.memory_bandwidth : 0);
    cpu.memory_bandwidth = cpu.cores == measured.cores ? all : std::min(all, cpu.cores * cpu.core_memory_bandwidth);
    if (measured.cores > 1) {
        cpu.launch_seconds = measured.launch_seconds * (std::log2(2.0 * cpu.cores) / std::log2(2.0 * measured.cores));
    }
}

void take_rates(Gpu& gpu, const Gpu& measured) {
    for (const auto rate : {&Gpu::clock_hz, &Gpu::shared_bytes_per_cycle, &Gpu::f32_ops_per_cycle,
                            &Gpu::f64_ops_per_cycle, &Gpu::l2_bandwidth, &Gpu::memory_bandwidth,
                            &Gpu::memory_latency_seconds, &Gpu::launch_seconds, &Gpu::barrier_cycles}) {
        gpu.*rate = measured.*rate;
    }
}

}  // namespace

std::string identity_of(const Device& at_hand) {
    if (const Gpu* gpu = at_hand.gpu()) {
        return fmt::format("{}, {}, {} multiprocessors", at_hand.name, gpu->architecture, gpu->multiprocessors);
    }
    // A virtual machine may give one name to processors of several generations.
    std::string identity =
        fmt::format("{}, model {}, {}-bit, caches", at_hand.name, host_cpu_model(), 8 * at_hand.cpu()->vector_bytes);
    for (const CacheLevel& cache : at_hand.cpu()->caches) identity += fmt::format(" {}K", cache.bytes >> 10);
    return identity;
}

fs::path calibration_folder() {
    if (const fs::path chosen = path_in("TEGULA_CALIBRATIONS"); !chosen.empty()) return chosen == "none" ? "" : chosen;
    if (const fs::path data = path_in("XDG_DATA_HOME"); data.is_absolute()) return data / "tegula/calibrations";
    if (const fs::path home = path_in("HOME"); !home.empty()) return home / ".local/share/tegula/calibrations";
    return {};
}

fs::path calibration_file(const Device& at_hand) {
    constexpr std::size_t longest_name = 200;
    std::string name;
    for (const unsigned char letter : identity_of(at_hand)) {
        if (letter < 128 && std::isalnum(letter) != 0) {
            name += static_cast<char>(std::tolower(letter));
        } else if (!name.empty() && name.back() != '-') {
            name += '-';
        }
    }
    name.erase(0, name.size() - std::min(name.size(), longest_name));
    const fs::path folder = calibration_folder();
    return folder.empty() ? folder : folder / (name + ".json");
}

Device read_calibration(const fs::path& file, const Device& at_hand) {
    const auto refuse = [&](const std::string& cause) {
        return Error(fmt::format("device description '{}': {}", file.string(), cause));
    };
    if (std::error_code ignored; !fs::is_regular_file(file, ignored)) throw refuse("it is not a file");
    Device stored = find(file);
    if (!stored.calibration) throw refuse("it is not a calibration");
    if (stored.calibration->identity != identity_of(at_hand)) {
        throw refuse(fmt::format("it was measured on '{}', and this is '{}'", stored.calibration->identity,
                                 identity_of(at_hand)));
    }
    if (stored.hardware.index() != at_hand.hardware.index() ||
        (stored.cpu() != nullptr && stored.cpu()->caches.size() != at_hand.cpu()->caches.size())) {
        throw refuse("its kind or its caches are not this device's");
    }
    return stored;
}

Device calibrated(const Device& at_hand, const Warn& warn) {
    const fs::path file = calibration_file(at_hand);
    if (std::error_code ignored; !fs::exists(file, ignored)) return at_hand;
    try {
        const Device stored = read_calibration(file, at_hand);
        Device device = at_hand;
        device.calibration = stored.calibration;
        if (Cpu* cpu = std::get_if<Cpu>(&device.hardware)) {
            take_rates(*cpu, *stored.cpu(), stored.calibration.value().threads_per_core);
            device.calibration.value().threads_per_core = threads_per_core(cpu->cores);
        } else {
            take_rates(std::get<Gpu>(device.hardware), *stored.gpu());
        }
        return device;
    } catch (const Error& error) {
        if (warn) warn(error.message() + "; the default rates are used, until 'tegula calibrate' measures new ones");
        return at_hand;
    }
}

}  // namespace tegula::device
