// `explain` and `calibrate` for several ranks.

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/ranks.h"
#include "cli/signals.h"
#include "cli/table.h"
#include "io/output.h"
#include "report/page.h"
#include "support/memory.h"

namespace tegula::cli {
namespace {

network::Link link_to_explain(const Options& options) {
    if (!options.network.empty()) return network::parse_link(options.network);
    if (options.team != nullptr && options.ranks == 0) return options.team->link(options.driver);
    return network::usual_link(options.driver.warn);
}

std::string format_rate(double bandwidth) { return fmt::format("{:.3g} GB/s", bandwidth / 1e9); }

}  // namespace

std::string describe_forecast(const std::string& kernel, const cluster::Forecast& forecast) {
    const cluster::Estimate& chosen = forecast.cut.chosen();
    const cluster::Cost& cost = chosen.cost;
    const network::Link& link = forecast.link;
    std::vector<std::string> cuts;
    for (std::size_t i = 0; i < forecast.axes.size(); ++i) {
        const ranks::Axis& axis = forecast.axes[i];
        const std::int64_t parts = chosen.choice.grid[i];
        if (parts > 1)
            cuts.push_back(
                fmt::format("{} in {} parts of up to {}", axis.name, parts, (axis.extent + parts - 1) / parts));
    }
    const std::string messages = fmt::format("{:.0f} message{} of {} in all", cost.messages,
                                             cost.messages == 1 ? "" : "s", format_bytes(cost.message_bytes));
    const std::vector<Row> rows = {
        {"grid", fmt::format("{}{}{}", report::format_extents(chosen.choice.grid), cuts.empty() ? "" : ": ",
                             fmt::join(cuts, ", "))},
        {"halo", report::counted(chosen.choice.halo, "step")},
        {"arrays", format_bytes(static_cast<double>(chosen.bytes)) + " on each rank, with halos"},
        {"computing", format_seconds(cost.compute_seconds)},
        {"copying", format_seconds(cost.copy_seconds)},
        {"exchanging",
         fmt::format("{}, for {}{}", format_seconds(cost.exchange_seconds), messages,
                     cost.hidden_seconds > 0 ? "; work hides another " + format_seconds(cost.hidden_seconds) : "")},
        {"joining", format_seconds(cost.join_seconds)}};
    const plan::Report& report = forecast.report;
    return fmt::format(
        "Plan for {} on {}, each {}, found in {}\nNetwork: {}: latency {}, overhead {}, {}\nSchedule: {}\n\n{}\n"
        "Predicted time: {}, an efficiency of {:.3g}% beside {} on one rank\n{}",
        kernel, report::counted(forecast.count, "rank"), report.device, format_seconds(report.plan_seconds),
        link.origin, format_seconds(link.latency_seconds), format_seconds(link.overhead_seconds),
        format_rate(link.bandwidth), report.schedule, format_table(rows), format_seconds(report.predicted_seconds),
        100 * forecast.efficiency(), format_seconds(forecast.one_rank_seconds),
        describe_choices("A rank's costliest call", report));
}

void explain_ranks(const Options& options, Console& console) {
    if (is_streamit(options.program)) throw UsageError("a StreamIt program cannot be split between ranks");
    const network::Link link = link_to_explain(options);
    const cluster::Team* team = options.team;
    if (team != nullptr && !team->leads()) return;
    driver::Options driver = options.driver;
    if (team != nullptr && driver.device.empty()) driver = team->settle(driver, options.gpu_is_given);
    const std::int64_t count = options.ranks > 0 || team == nullptr ? options.ranks : team->network().size();

    const ir::Call call = load_call(options, console.notices());
    console.begin("planning");
    const cluster::Forecast forecast = cluster::forecast(call, count, link, driver);
    const ir::Call& main_call = forecast.cut.chosen().main_call ? *forecast.cut.chosen().main_call : call;
    driver = cluster::within_rank(driver);
    if (write_page(
            options, [&] { return report::document(main_call, driver); }, console))
        return;
    if (options.source) {
        const std::string source = driver::generated_source(main_call, driver);
        return console.print(options.json ? source_json(source) : source);
    }
    console.print(options.json ? forecast_json(forecast) : describe_forecast(call.kernel.name, forecast));
}

void calibrate_network(const Options& options, Console& console) {
    cluster::Team& team = *options.team;
    const int nodes = team.placement().nodes;
    std::optional<io::Output> output;
    if (team.leads()) output.emplace(writable_calibration(network::link_file(nodes)));

    console.begin("measuring");
    const network::Link link = network::measure_link(team.network(), nodes, options.seconds > 0 ? options.seconds : 1);
    if (!output) return;
    without_interruption([&] {
        output->write(network::to_json(link));
        output->finish();
        output->commit();
    });
    const std::string file = network::link_file(nodes);
    const std::vector<Row> rows = {{"latency", format_seconds(link.latency_seconds)},
                                   {"overhead", format_seconds(link.overhead_seconds)},
                                   {"bandwidth", format_rate(link.bandwidth)}};
    console.print(options.json
                      ? network_json(link, team.network().size(), nodes, file)
                      : fmt::format("The network between {} ranks on {}\n{}Saved as {}\n", team.network().size(),
                                    report::counted(nodes, "node"), format_table(rows), file));
}

}  // namespace tegula::cli
