#include "report/words.h"

#include <fmt/format.h>

#include <array>

namespace tegula::report {

std::string format_seconds(double seconds) {
    constexpr std::array units = {"s", "ms", "us", "ns"};
    if (seconds >= 100 || seconds == 0) return fmt::format("{:.0f} s", seconds);
    std::size_t unit = 0;
    for (; seconds < 0.9995 && unit + 1 < units.size(); ++unit) seconds *= 1000;
    return fmt::format("{:.3g} {}", seconds, units[unit]);
}

std::string format_extents(const std::vector<std::int64_t>& values) {
    return values.empty() ? "-" : fmt::format("{}", fmt::join(values, "x"));
}

std::string stage_list(const std::vector<std::string>& stages) {
    constexpr std::size_t most_stages = 6;
    if (stages.size() <= most_stages) return fmt::format("{}", fmt::join(stages, " + "));
    return fmt::format("{} + ... + {} ({} stages)", fmt::join(stages.begin(), stages.begin() + most_stages / 2, " + "),
                       stages.back(), stages.size());
}

std::string variant_of(const plan::GpuReport& gpu) {
    if (gpu.staged.empty() && gpu.team == 1) return "-";
    std::string text = gpu.team == 1    ? "a thread"
                       : gpu.team == 32 ? "a warp"
                                        : fmt::format("a row of {} threads", gpu.team);
    text += gpu.coarsen == 1 ? " per cell" : fmt::format(" per run of {} cells", gpu.coarsen);
    if (gpu.copiers > 0) text += fmt::format(", {} more to copy", gpu.copiers);
    return gpu.staged.empty() ? text : fmt::format("{}; stages {}", text, stage_list(gpu.staged));
}

std::string counted(std::int64_t count, const std::string& noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tegula::report
