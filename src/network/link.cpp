// Links as text: presets, --network, and the stored file. docs/mpi.md defines them.

#include "network/link.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>
#include <sstream>

#include "device/calibration.h"
#include "device/json_object.h"
#include "support/error.h"
#include "support/suggest.h"

namespace tegula::network {
namespace {

constexpr int link_format = 1;

/// Round figures for one rank on each node, or for `node`, for ranks that share one.
const std::array<Link, 4> presets = {{{0.5e-6, 0.2e-6, 5e9, false, "node"},
                                      {1.5e-6, 0.3e-6, 12e9, true, "infiniband"},
                                      {25e-6, 5e-6, 1.1e9, true, "ethernet"},
                                      {60e-6, 10e-6, 0.115e9, true, "gigabit"}}};

struct Unit {
    std::string_view name;
    double factor;
};
constexpr std::array<Unit, 6> time_units = {
    {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"µs", 1e-6}, {"ns", 1e-9}}};
constexpr std::array<Unit, 9> rate_units = {{{"", 1},
                                             {"B/s", 1},
                                             {"kB/s", 1e3},
                                             {"MB/s", 1e6},
                                             {"GB/s", 1e9},
                                             {"Mbit/s", 1e6 / 8},
                                             {"Gbit/s", 1e9 / 8},
                                             {"Mbps", 1e6 / 8},
                                             {"Gbps", 1e9 / 8}}};

bool is_time(double seconds) { return seconds >= 0 && seconds <= 1e3; }
bool is_rate(double bandwidth) { return bandwidth >= 1 && bandwidth <= 1e18; }

/// Negative unless the text is a number and one of the units.
double quantity(std::string_view text, std::span<const Unit> units) {
    double number = 0;
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
    for (const Unit& unit : units) {
        if (fault == std::errc() && text.substr(end - text.data()) == unit.name) return number * unit.factor;
    }
    return -1;
}

void set_term(Link& link, const std::string& key, const std::string& value) {
    if (key == "bandwidth") {
        link.bandwidth = quantity(value, rate_units);
        if (is_rate(link.bandwidth)) return;
        throw UsageError(fmt::format("--network: bandwidth takes a rate, such as 12GB/s or 10Gbit/s, not '{}'", value));
    }
    if (key != "latency" && key != "overhead") {
        throw UsageError(fmt::format("--network: unknown key '{}' (known: latency, overhead, bandwidth){}", key,
                                     did_you_mean(key, {"latency", "overhead", "bandwidth"})));
    }
    if (!is_time((key == "latency" ? link.latency_seconds : link.overhead_seconds) = quantity(value, time_units)))
        throw UsageError(fmt::format("--network: {} takes a time, such as 2us or 1ms, not '{}'", key, value));
}

Link link_named(const std::string& word) {
    for (const Link& preset : presets) {
        if (preset.origin == word) return preset;
    }
    if (std::error_code ignored; word.ends_with(".json") || std::filesystem::is_regular_file(word, ignored))
        return read_link(word);
    throw UsageError(
        fmt::format("--network takes {}, a JSON file or such as \"latency=2us bandwidth=12GB/s\", not '{}'{}",
                    fmt::join(preset_names(), ", "), word, did_you_mean(word, preset_names())));
}

}  // namespace

std::vector<std::string> preset_names() {
    std::vector<std::string> names;
    names.reserve(presets.size());
    for (const Link& preset : presets) names.push_back(preset.origin);
    return names;
}

Link parse_link(const std::string& text) {
    if (text.ends_with(".json")) return read_link(text);
    std::string spaced = text;
    std::replace(spaced.begin(), spaced.end(), ',', ' ');
    std::istringstream words(spaced);
    Link link{.latency_seconds = -1};
    bool is_first = true;
    for (std::string word; words >> word; is_first = false) {
        const std::size_t sign = word.find('=');
        if (is_first && sign == std::string::npos) {
            link = link_named(word);
            continue;
        }
        set_term(link, word.substr(0, sign), sign == std::string::npos ? "" : word.substr(sign + 1));
        link.origin = "stated";
    }
    if (link.latency_seconds < 0 || link.bandwidth == 0)
        throw UsageError(
            "--network needs a preset, or both a latency and a bandwidth: \"latency=2us bandwidth=12GB/s\"");
    return link;
}

std::filesystem::path link_file(int nodes) {
    const std::filesystem::path folder = device::calibration_folder();
    return folder.empty() ? folder : folder / (nodes > 1 ? "network-between-nodes.json" : "network-within-node.json");
}

std::string to_json(const Link& link) {
    const nlohmann::ordered_json object = {{"format", link_format},
                                           {"latency_seconds", link.latency_seconds},
                                           {"overhead_seconds", link.overhead_seconds},
                                           {"bandwidth", link.bandwidth},
                                           {"offloaded", link.offloaded}};
    return object.dump(2) + "\n";
}

Link read_link(const std::filesystem::path& file) {
    const std::string origin = fmt::format("network description '{}'", file.string());
    const auto refuse = [&](const std::string& cause) { return Error(origin + ": " + cause); };
    constexpr std::uintmax_t largest = 1 << 16;
    std::error_code fault;
    if (std::filesystem::file_size(file, fault) > largest) throw refuse(fault ? fault.message() : "it is too large");
    std::ifstream stream(file);
    if (!stream) throw refuse("it cannot be read");
    const device::Json object = device::parse_object(std::string(std::istreambuf_iterator<char>(stream), {}), origin);
    const auto number = [&](const char* key, bool (*is_sound)(double)) {
        if (!object.contains(key)) throw refuse(fmt::format("'{}' is missing", key));
        if (!object[key].is_number()) throw refuse(fmt::format("'{}' must be a number", key));
        if (!is_sound(object[key].get<double>())) throw refuse(fmt::format("'{}' is out of range", key));
        return object[key].get<double>();
    };
    if (number("format", is_rate) > link_format) throw refuse("it is from a later version of Tegula");
    return {number("latency_seconds", is_time),
            object.contains("overhead_seconds") ? number("overhead_seconds", is_time) : 0, number("bandwidth", is_rate),
            !object.contains("offloaded") || object["offloaded"] != false, file};
}

std::optional<Link> stored_link(int nodes, const std::function<void(const std::string&)>& warn) {
    const std::filesystem::path file = link_file(nodes);
    if (std::error_code ignored; !std::filesystem::exists(file, ignored)) return std::nullopt;
    try {
        return read_link(file);
    } catch (const Error& error) {
        if (warn) warn(error.message() + "; it is not used, until 'tegula calibrate' under mpirun replaces it");
        return std::nullopt;
    }
}

Link usual_link(const std::function<void(const std::string&)>& warn) {
    for (const int nodes : {2, 1}) {
        if (const std::optional<Link> stored = stored_link(nodes, warn)) return *stored;
    }
    return link_named("infiniband");
}

}  // namespace tegula::network
