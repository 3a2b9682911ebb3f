#include "calibrate/calibrate.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/signals.h"
#include "cli/table.h"
#include "device/calibration.h"
#include "io/output.h"

namespace tegula::cli {
namespace {

namespace fs = std::filesystem;

constexpr int usual_seconds = 8;

std::unique_ptr<runtime::Backend> open_backend(driver::Target target, const driver::Options& options) {
    if (target == driver::Target::Interp)
        throw UsageError("the interpreter has no model to calibrate; choose another --target");
    if (target == driver::Target::Cuda) return runtime::open_cuda(options.gpu);
    if (target == driver::Target::OpenCl) return runtime::open_opencl(options.gpu);
    if (options.threads > device::usable_cores()) {
        throw UsageError(fmt::format("{} threads cannot be measured on the {} cores that this process may use",
                                     options.threads, device::usable_cores()));
    }
    return runtime::open_cpu({options.threads});
}

/// Only this device's own calibration is ever replaced. Any other file in its place is kept under a new name.
void set_aside_stranger(const fs::path& file, const device::Device& at_hand, Console& console) {
    std::error_code fault;
    if (!fs::exists(file, fault)) return;
    try {
        device::read_calibration(file, at_hand);
    } catch (const Error& error) {
        std::string kept;
        for (int number = 1; kept.empty() || fs::exists(kept, fault); ++number)
            kept = fmt::format("{}.kept-{}", file.string(), number);
        fs::rename(file, kept, fault);
        if (fault) throw Error(fmt::format("{}; and it cannot be renamed: {}", error.message(), fault.message()));
        console.warn(fmt::format("{}; it is kept as '{}'", error.message(), kept));
    }
}

std::string format_constant(const std::string& name, double value) {
    if (name.ends_with("seconds")) return format_seconds(value);
    if (name.ends_with("bandwidth")) return fmt::format("{:.4g} GB/s", value / 1e9);
    return name.ends_with("hz") ? fmt::format("{:.3g} GHz", value / 1e9) : fmt::format("{:.3g}", value);
}

std::string describe(const CalibrateOutcome& outcome) {
    std::vector<Row> rows = {{"constant", "measured", "default"}};
    for (const calibrate::Constant& constant : outcome.measurement.constants) {
        rows.push_back({constant.name,
                        constant.why_unmeasured.empty() ? format_constant(constant.name, constant.value) : "-",
                        format_constant(constant.name, constant.assumed)});
    }
    const device::Device& device = outcome.measurement.device;
    const int threads = device.cpu() != nullptr ? device.cpu()->cores : 0;
    return fmt::format("{} on {}{}\n{}Saved as {}\n", device.name, driver::name_of(outcome.target),
                       threads > 0 ? fmt::format(", {} thread{}", threads, threads == 1 ? "" : "s") : "",
                       format_table(rows), outcome.file);
}

}  // namespace

fs::path writable_calibration(fs::path file) {
    if (file.empty()) throw Error("there is nowhere to keep a calibration; set TEGULA_CALIBRATIONS to a folder");
    std::error_code fault;
    fs::create_directories(file.parent_path(), fault);
    if (fault || access(file.parent_path().c_str(), W_OK | X_OK) != 0) {
        throw Error(fmt::format("cannot write in '{}': {}; set TEGULA_CALIBRATIONS to another folder",
                                file.parent_path().string(), fault ? fault.message() : std::strerror(errno)));
    }
    return file;
}

void calibrate(const Options& options, Console& console) {
    driver::Target target = options.driver.target;
    if (target == driver::Target::Auto)
        target = runtime::cuda_devices().devices.empty() ? driver::Target::Cpu : driver::Target::Cuda;
    const std::unique_ptr<runtime::Backend> backend = open_backend(target, options.driver);
    const device::Device at_hand = backend->describe();
    const fs::path file = writable_calibration(device::calibration_file(at_hand));

    console.begin("measuring");
    const CalibrateOutcome outcome{
        target, file,
        calibrate::measure(*backend, at_hand, options.seconds > 0 ? options.seconds : usual_seconds,
                           [&](double fraction) { console.advance(fraction); })};
    for (const calibrate::Constant& constant : outcome.measurement.constants) {
        if (constant.why_unmeasured.empty()) continue;
        console.warn(fmt::format("{} keeps its default, since {}", constant.name, constant.why_unmeasured));
    }
    without_interruption([&] {
        set_aside_stranger(file, at_hand, console);
        io::Output output(file);
        output.write(device::to_json(outcome.measurement.device));
        output.finish();
        output.commit();
    });
    console.print(options.json ? calibrate_json(outcome) : describe(outcome));
}

}  // namespace tegula::cli
