#pragma once

// The objects that --json prints. Scripts read them, so a field is never renamed or taken away.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "aot/aot.h"
#include "calibrate/calibrate.h"
#include "cli/graph_outline.h"
#include "cli/timing.h"
#include "cluster/cut.h"
#include "driver/driver.h"
#include "io/convert.h"
#include "runtime/backend.h"

namespace tegula::cli {

struct RunOutcome {
    double seconds = 0;
    bool compiled = false;
    driver::Target target = driver::Target::Cpu;
    std::vector<std::string> names;  ///< Of the results, in the kernel's order.
    NamedArrays results;
    std::map<std::string, io::Summary> summaries;  ///< Of the streamed results that no file takes, which have no data.
    int ranks = 1;
    std::string schedule;  ///< Of the cut between several.
};

/// One run of a pattern.
struct MatchOutcome {
    std::string path;
    std::optional<RunOutcome> run;
    std::string error;  ///< If there is no `run`.
};

struct BenchOutcome {
    driver::Target target = driver::Target::Cpu;
    std::string device;
    Timing timing;
    std::vector<Timing> sweep;
    int ranks = 1;
};

struct CalibrateOutcome {
    driver::Target target = driver::Target::Cpu;
    std::string file;
    calibrate::Measurement measurement;
};

struct DeviceList {
    device::Device cpu;
    runtime::Inventory cuda;
    runtime::Inventory opencl;
    std::vector<std::pair<std::string, device::Device>> built_in;
};

struct CheckedFile {
    std::string path;
    std::vector<std::string> kernels;
};

std::string run_json(const RunOutcome& outcome);
std::string matches_json(const std::vector<MatchOutcome>& outcomes);
/// From the objects of several lists of runs, that of all of them.
std::string joined_matches_json(const std::vector<std::string>& objects);
std::string forecast_json(const cluster::Forecast& forecast);
std::string network_json(const network::Link& link, int ranks, int nodes, const std::string& file);
std::string explain_json(const plan::Report& report);
std::string explain_graph_json(const plan::Report& report, std::int64_t iterations,
                               const std::vector<OutlineRow>& rows);
std::string source_json(const std::string& source);
std::string bench_json(const BenchOutcome& outcome);
std::string compile_json(const aot::Sources& sources, const std::vector<std::string>& paths);
std::string calibrate_json(const CalibrateOutcome& outcome);
std::string check_json(const std::vector<CheckedFile>& files);
std::string devices_json(const DeviceList& devices);

}  // namespace tegula::cli
