#include "environment.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "runtime/backend.h"

namespace tegula::property {
namespace {

std::string crash_note;
std::array<struct sigaction, NSIG> earlier_actions;

/// Hands the signal on when it recurs, so that a sanitizer still gets to report it.
void report_crash(int signal) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, crash_note.data(), crash_note.size());
    sigaction(signal, &earlier_actions[signal], nullptr);
}

class Setup : public testing::Environment {
    void SetUp() override {
        // Random programs would only litter the user's own cache.
        setenv("TEGULA_CACHE", TEGULA_BINARY_DIR "/property-cache", 0);
        setenv("POCL_CACHE_DIR", TEGULA_BINARY_DIR "/property-cache/pocl", 0);
        // Some tests run this program again, and it must then run all that they ask for.
        unsetenv("GTEST_TOTAL_SHARDS");
        unsetenv("GTEST_SHARD_INDEX");
        struct sigaction action {};
        action.sa_handler = report_crash;
        for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
            sigaction(signal, &action, &earlier_actions[signal]);
        }
    }
};

[[maybe_unused]] const auto* const setup = testing::AddGlobalTestEnvironment(new Setup);

}  // namespace

std::string setting(const char* name, const std::string& otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

std::int64_t number_setting(const char* name, std::int64_t otherwise) {
    return std::stoll(setting(name, std::to_string(otherwise)));
}

std::string why_missing(driver::Target target) {
    if (target != driver::Target::Cuda && target != driver::Target::OpenCl) return "";
    const auto inventory = target == driver::Target::Cuda ? runtime::cuda_devices() : runtime::opencl_devices();
    return inventory.devices.empty() ? "no device: " + inventory.why_none : "";
}

std::string odd_processor(int vector_bytes) {
    return TEGULA_SOURCE_DIR "/tests/property/processors/vectors-" + std::to_string(vector_bytes) + ".json";
}

void note_for_crash(const std::string& note) { crash_note = "\nCrashed in:\n" + note + "\n"; }

}  // namespace tegula::property
