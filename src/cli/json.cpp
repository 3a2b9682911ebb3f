#include "cli/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace tegula::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string text_of(const Json& object) { return object.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json scalar_json(Scalar value) {
    if (value.type == Type::Bool) return value.bits != 0;
    if (is_unsigned(value.type)) return value.bits;
    if (is_signed(value.type)) return value.as_int();
    return std::isfinite(value.as_double()) ? Json(value.as_double()) : Json(to_string(value));
}

Json result_json(const Array& result) {
    if (!result.shape.empty()) return {{"dtype", type_name(result.type)}, {"shape", result.shape}};
    if (!is_complex(result.type)) return scalar_json(result.at(0));
    return Json::array({scalar_json(result.at(0)), scalar_json(result.at(1))});
}

Json kernel_json(const plan::KernelReport& kernel) {
    Json object = {
        {"stages", kernel.stages},        {"tiling", kernel.tiling},
        {"depth", kernel.depth},          {"tile", kernel.tile},
        {"launches", kernel.launches},    {"predicted_seconds", kernel.predicted_seconds},
        {"bound", kernel.bound},          {"global_bytes", std::llround(std::min(kernel.global_bytes, 9e18))},
        {"redundancy", kernel.redundancy}};
    object["inlined"] = kernel.inlined;
    if (kernel.gpu) {
        object["block"] = kernel.gpu->block;
        object["coarsen"] = kernel.gpu->coarsen;
        object["memory"] = kernel.gpu->memory;
        object["shared_bytes"] = kernel.gpu->shared_bytes;
        object["registers"] = kernel.gpu->registers;
        object["team"] = kernel.gpu->team;
        object["staged"] = kernel.gpu->staged;
    } else {
        object["vectors"] = kernel.vectors;
        object["lanes"] = kernel.lanes;
    }
    return object;
}

Json timing_json(const Timing& timing) {
    return {{"seconds", timing.median_seconds},
            {"best_seconds", timing.best_seconds},
            {"predicted_seconds", timing.predicted_seconds},
            {"schedule", timing.schedule},
            {"runs", timing.runs}};
}

Json description_json(const device::Device& device) { return Json::parse(device::to_json(device)); }

Json inventory_json(const runtime::Inventory& inventory) {
    Json object = {{"devices", Json::array()}};
    for (const device::Device& device : inventory.devices) {
        const std::size_t number = object["devices"].size();
        object["devices"].push_back(
            {{"number", number}, {"name", device.name}, {"description", description_json(device)}});
    }
    if (inventory.devices.empty()) object["why_none"] = inventory.why_none;
    return object;
}

Json outcome_json(const RunOutcome& outcome) {
    Json results = Json::object();
    for (const std::string& name : outcome.names) results[name] = result_json(outcome.results.at(name));
    Json object = {{"seconds", outcome.seconds},
                   {"compiled", outcome.compiled},
                   {"target", driver::name_of(outcome.target)},
                   {"results", results}};
    if (outcome.ranks > 1) object.update({{"ranks", outcome.ranks}, {"schedule", outcome.schedule}});
    return object;
}

Json link_json(const network::Link& link) {
    Json object = Json::parse(network::to_json(link));
    object["origin"] = link.origin;
    return object;
}

Json extreme_json(const plan::Extreme& extreme) {
    return {{"kernels", extreme.kernels}, {"predicted_seconds", extreme.predicted_seconds}};
}

Json report_json(const plan::Report& report) {
    Json object = {{"device", report.device},
                   {"calibration", report.calibration.empty() ? Json() : Json(report.calibration)},
                   {"plan_seconds", report.plan_seconds},
                   {"predicted_seconds", report.predicted_seconds},
                   {"plain_seconds", report.plain_seconds},
                   {"fuse_none", extreme_json(report.unfused)},
                   {"fuse_all", extreme_json(report.fused)},
                   {"schedule", report.schedule},
                   {"kernels", Json::array()},
                   {"candidates", Json::array()},
                   {"dropped_pins", Json::array()}};
    for (const plan::KernelReport& kernel : report.kernels) object["kernels"].push_back(kernel_json(kernel));
    for (const plan::Candidate& candidate : report.candidates) {
        object["candidates"].push_back(
            {{"schedule", candidate.schedule}, {"predicted_seconds", candidate.predicted_seconds}});
    }
    for (const plan::DroppedPin& dropped : report.dropped_pins) {
        object["dropped_pins"].push_back({{"pin", dropped.pin}, {"where", dropped.where}, {"reason", dropped.reason}});
    }
    return object;
}

}  // namespace

std::string run_json(const RunOutcome& outcome) { return text_of(outcome_json(outcome)); }

std::string matches_json(const std::vector<MatchOutcome>& outcomes) {
    Json runs = Json::array();
    double seconds = 0;
    bool compiled = false;
    for (const MatchOutcome& outcome : outcomes) {
        Json object = {{"path", outcome.path}};
        object.update(outcome.run ? outcome_json(*outcome.run) : Json{{"error", outcome.error}});
        runs.push_back(object);
        seconds += outcome.run ? outcome.run->seconds : 0;
        compiled |= outcome.run && outcome.run->compiled;
    }
    return text_of({{"seconds", seconds}, {"compiled", compiled}, {"runs", runs}});
}

std::string joined_matches_json(const std::vector<std::string>& objects) {
    Json whole = Json::parse(matches_json({}));
    for (const std::string& text : objects) {
        const Json object = Json::parse(text);
        whole["seconds"] = whole["seconds"].get<double>() + object["seconds"].get<double>();
        whole["compiled"] = whole["compiled"].get<bool>() || object["compiled"].get<bool>();
        for (const Json& run : object["runs"]) whole["runs"].push_back(run);
    }
    return text_of(whole);
}

std::string forecast_json(const cluster::Forecast& forecast) {
    const cluster::Estimate& chosen = forecast.cut.chosen();
    const cluster::Cost& cost = chosen.cost;
    const auto count = [](double value) { return std::llround(std::min(value, 9e18)); };
    Json axes = Json::array();
    for (const ranks::Axis& axis : forecast.axes) axes.push_back(axis.name);
    Json object = report_json(forecast.report);
    object.update({{"ranks", forecast.count},
                   {"axes", axes},
                   {"grid", chosen.choice.grid},
                   {"halo", chosen.choice.halo},
                   {"overlap", chosen.choice.overlaps},
                   {"efficiency", forecast.efficiency()},
                   {"one_rank_seconds", forecast.one_rank_seconds},
                   {"compute_seconds", cost.compute_seconds},
                   {"copy_seconds", cost.copy_seconds},
                   {"exchange_seconds", cost.exchange_seconds},
                   {"hidden_seconds", cost.hidden_seconds},
                   {"join_seconds", cost.join_seconds},
                   {"messages", count(cost.messages)},
                   {"message_bytes", count(cost.message_bytes)},
                   {"rank_bytes", chosen.bytes},
                   {"network", link_json(forecast.link)}});
    return text_of(object);
}

std::string network_json(const network::Link& link, int ranks, int nodes, const std::string& file) {
    const Json description = link_json(link);
    Json constants = Json::array();
    for (const char* name : {"latency_seconds", "overhead_seconds", "bandwidth"})
        constants.push_back({{"name", name}, {"measured", description[name]}, {"default", nullptr}});
    return text_of(
        {{"ranks", ranks}, {"nodes", nodes}, {"file", file}, {"constants", constants}, {"network", description}});
}

std::string explain_json(const plan::Report& report) { return text_of(report_json(report)); }

std::string explain_graph_json(const plan::Report& report, std::int64_t iterations,
                               const std::vector<OutlineRow>& rows) {
    Json object = report_json(report);
    object["iterations"] = iterations;
    for (const OutlineRow& row : rows) {
        Json line = {{"name", row.name}, {"depth", row.depth}};
        if (row.rates) {
            line.update({{"pop", row.rates->pop},
                         {"peek", row.rates->peek},
                         {"push", row.rates->push},
                         {"start", row.start_firings},
                         {"steady", row.steady_firings},
                         {"region", row.region > 0 ? Json(row.region) : Json()},
                         {"place", row.place},
                         {"manner", row.manner}});
        }
        object["graph"].push_back(line);
    }
    return text_of(object);
}

std::string source_json(const std::string& source) { return text_of({{"source", source}}); }

std::string bench_json(const BenchOutcome& outcome) {
    Json object = timing_json(outcome.timing);
    if (outcome.target == driver::Target::Interp) object["predicted_seconds"] = nullptr;
    object["target"] = driver::name_of(outcome.target);
    if (outcome.ranks > 1) object["ranks"] = outcome.ranks;
    for (const Timing& timing : outcome.sweep) object["sweep"].push_back(timing_json(timing));
    return text_of(object);
}

std::string calibrate_json(const CalibrateOutcome& outcome) {
    Json constants = Json::array();
    for (const calibrate::Constant& constant : outcome.measurement.constants) {
        constants.push_back({{"name", constant.name},
                             {"measured", constant.why_unmeasured.empty() ? Json(constant.value) : Json()},
                             {"default", constant.assumed}});
    }
    return text_of({{"target", driver::name_of(outcome.target)},
                    {"file", outcome.file},
                    {"constants", constants},
                    {"description", description_json(outcome.measurement.device)}});
}

std::string compile_json(const aot::Sources& sources, const std::vector<std::string>& paths) {
    return text_of({{"function", sources.function},
                    {"target", driver::name_of(sources.target)},
                    {"files", paths},
                    {"schedule", sources.report.schedule},
                    {"predicted_seconds", sources.report.predicted_seconds},
                    {"specialised", sources.specialised}});
}

std::string check_json(const std::vector<CheckedFile>& files) {
    Json list = Json::array();
    for (const CheckedFile& file : files) list.push_back({{"path", file.path}, {"kernels", file.kernels}});
    return text_of({{"files", list}});
}

std::string devices_json(const DeviceList& devices) {
    Json built_in = Json::object();
    for (const auto& [name, device] : devices.built_in) built_in[name] = description_json(device);
    return text_of({{"cpu", description_json(devices.cpu)},
                    {"cuda", inventory_json(devices.cuda)},
                    {"opencl", inventory_json(devices.opencl)},
                    {"built_in", built_in}});
}

}  // namespace tegula::cli
