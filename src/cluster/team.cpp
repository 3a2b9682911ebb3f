#include "cluster/team.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "network/values.h"
#include "runtime/backend.h"

namespace tegula::cluster {

driver::Options Team::settle(driver::Options options, bool gpu_is_given) const {
    options.target = driver::resolve_target(options, true);
    if (options.threads == 0) options.threads = placement_.cores;
    options.sharing = {placement_.local_ranks, placement_.on_last_cache};
    const bool is_cuda = options.target == driver::Target::Cuda;
    if (!gpu_is_given && (is_cuda || options.target == driver::Target::OpenCl)) {
        const auto gpus =
            static_cast<int>((is_cuda ? runtime::cuda_devices() : runtime::opencl_devices()).devices.size());
        options.gpu = placement_.local_rank % std::max(gpus, 1);
    }
    return options;
}

const network::Link& Team::link(const driver::Options& options) {
    if (link_) return *link_;
    // If a failure cut one rank short, it alone would measure again in the next call.
    network::Link found;
    network_.together([&] { found = network::link_at_hand(network_, placement_.nodes, options.warn); });
    return link_.emplace(found);
}

Team::Agreed Team::choose(const ranks::Split& split, const driver::Options& options) {
    const network::Link& wire = link(options);
    Agreed agreed;
    std::string lines;
    if (leads()) {
        const Cut cut = choose_cut(split, network_.size(), device_of_rank(options), wire, options.schedule);
        agreed.report = report_of(cut, options);
        for (const plan::Candidate& candidate : agreed.report.candidates)
            lines += fmt::format("{} {}\n", candidate.predicted_seconds, candidate.schedule);
    }
    std::istringstream heard(network_.broadcast_text(0, lines));
    heard.imbue(std::locale::classic());
    plan::Report& report = agreed.report;
    report.candidates.clear();
    for (plan::Candidate one; heard >> one.predicted_seconds >> std::ws && std::getline(heard, one.schedule);)
        report.candidates.push_back(one);
    report.schedule = report.candidates.at(0).schedule;
    report.predicted_seconds = report.candidates[0].predicted_seconds;
    const plan::Schedule pins = plan::parse_schedule(report.schedule);
    agreed.choice = {pins.ranks, pins.halo.value_or(1), pins.overlap.value_or(false)};
    return agreed;
}

void Team::require_same(const std::string& text, const std::string& what) {
    const std::vector<std::size_t> digests = network::all_gather_values(network_, std::hash<std::string>()(text));
    const auto other = std::find_if(digests.begin(), digests.end(), [&](std::size_t one) { return one != digests[0]; });
    if (other != digests.end())
        throw Error(fmt::format("ranks 0 and {} were given different {}", other - digests.begin(), what));
}

double Team::greatest(double mine) {
    const std::vector<double> all = network::all_gather_values(network_, mine);
    return *std::max_element(all.begin(), all.end());
}

std::string outline_text(const ir::Call& call) {
    std::string text = fmt::format("{} {}", call.kernel.name, call.kernel.body.size());
    for (const auto& [name, array] : call.arguments) {
        text += fmt::format(" {}: {}", name, format_type(array.type, array.shape));
        if (array.shape.empty() && array.data) text.append(array.as<char>(), array.bytes());
    }
    return text;
}

}  // namespace tegula::cluster
