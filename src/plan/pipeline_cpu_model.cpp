#include <algorithm>
#include <numeric>

#include "plan/arithmetic.h"
#include "plan/cpu_costs.h"
#include "plan/pipeline_model.h"

namespace tegula::plan {
namespace {

using namespace cpu_constants;
using Sweep = Pipeline::Sweep;

/// In operations: a store to a layer, and a share of its loop.
constexpr double keeping_operations = 3;
/// To find a row's addresses, and to enter and leave the loops of its middle and its ends.
constexpr double sweep_row_cycles = 130;
/// The most expressions in one turn of a sweep's loop.
constexpr int largest_turn = 200;
/// Four rows of a cell of more expressions than this outgrow the registers.
constexpr int smallest_cell = 16;
/// In bytes. No smaller vector has a streaming store.
constexpr std::int64_t narrowest_stream = 16;
/// A plain stage keeps a window's costly terms for the rows below, and a sweep works them out again. So a window of
/// more operations than this is taken to be that much slower here.
constexpr double costly_window = 300;
constexpr double unshared_slowdown = 1.4;
/// Narrower tiles spend too much on the ends of their rows.
constexpr std::int64_t narrowest_tile = 512;

class CpuPipelineModel {
public:
    CpuPipelineModel(prepare::Program& program, Pipeline pipeline, const device::Cpu& cpu)
        : program_(program), kernel_(program.call.kernel), costs_(cpu), cpu_(cpu), last_(pipeline.rank() - 1) {
        choose_sweeps(kernel_, pipeline, keeping_operations, true);
        const Traffic whole = traffic_of(program, pipeline, pipeline.grid);
        plan_.streams_results = whole.inputs + whole.outputs > real(cpu.caches.back().bytes) / 2;
        plan_.layout.rows_per_round = 1;
        for (Sweep& sweep : pipeline.sweeps) choose_shape(pipeline, sweep);
        for (std::size_t i = pipeline.sweeps.size(); i-- > 1;) join(pipeline, i - 1);
        find_margins(pipeline);
        for (const Sweep& sweep : pipeline.sweeps) plan_.vectors.push_back(sweep.shape);
        plan_.pipeline = std::make_shared<const Pipeline>(std::move(pipeline));
    }

    void offer_tiles(const Schedule& pins, const Model::Offer& offer) {
        const Pipeline& pipeline = *plan_.pipeline;
        std::vector<Extents> choices;
        for (std::size_t axis = 0; axis <= last_; ++axis) {
            const std::int64_t extent = pipeline.grid[axis];
            const std::int64_t unit = pipeline.finest[axis];
            choices.push_back(axis == 0       ? costs_.shares(extent, unit * plan_.layout.rows_per_round)
                              : axis == last_ ? costs_.cuts(extent, narrowest_tile, 16 * narrowest_tile, unit * 64)
                                              : costs_.cuts(extent, 8, 128, unit));
        }
        const double most_bytes =
            pins.tile.empty() ? std::max(scratch_budget / cpu_.cores, costs_.capacity(1)) : largest_scratch;
        each_tile(choices, pins.tile, [&](const Extents& tile) {
            plan_.tile = whole_tile(pipeline, tile);
            plan_.layout.bytes = place_layers(kernel_, pipeline, plan_.tile, plan_.layout.rows_per_round).bytes;
            if (real(plan_.layout.bytes) > most_bytes) return;
            plan_.cost = cost();
            offer(plan_);
        });
    }

private:
    /// Rows that share loads are computed together, unless they are streamed: two such streams into one array can be
    /// three times slower than one. A stream is best filled a line at once, and each of several must be.
    void choose_shape(const Pipeline& pipeline, Sweep& sweep) {
        const Pipeline::Node& head = pipeline.head(sweep);
        const Work& work = sweep.work;
        VectorShape& shape = sweep.shape = costs_.vector_shape(work, false);
        if (shape.lanes == 1) {
            sweep.phases = 1;
            return;
        }
        std::int64_t line_columns = 1;
        std::int64_t streams = 0;
        bool rows_align = true;
        bool may_stream = plan_.streams_results;
        for (const Sweep::Part& part : sweep.parts) {
            for (const auto& [array, holder] : pipeline.nodes[part.node].outputs) {
                const std::vector<std::size_t>& axes = write_of(pipeline, {part.node, array}).axes;
                const std::int64_t between = components_of(kernel_, array, axes, true);
                const std::int64_t bytes = byte_size(kernel_[array].type);
                const std::int64_t stored = bytes * shape.lanes * sweep.phases * between / head.link->channels;
                line_columns = std::max(line_columns,
                                        cpu_.cache_line_bytes / std::gcd<std::int64_t>(stored, cpu_.cache_line_bytes));
                rows_align = rows_align && head.link->extents[last_] * between * bytes % cpu_.cache_line_bytes == 0;
                streams += components_of(kernel_, array, axes) / between;
                may_stream = may_stream && bytes * shape.lanes >= narrowest_stream;
            }
        }
        if (!may_stream) streams = 0;
        const auto fits = [&](std::int64_t vectors) { return vectors * sweep.phases * work.size <= largest_turn; };

        if (streams == 0 && (work.shared_loads + work.shared_shifted_loads > 0 || sweep.row_phases > 1)) {
            for (const int rows : {2, work.size <= smallest_cell && work.stores == 1 ? 4 : 2}) {
                if (rows % sweep.row_phases == 0 && fits(rows)) shape.rows = rows;
            }
        }
        if (streams > 0 && fits(line_columns)) shape.columns = static_cast<int>(line_columns);
        if (shape.rows * shape.columns == 1 && fits(4)) shape.columns = 2;
        sweep.streams = streams == 1 || (streams > 1 && shape.columns % line_columns == 0 && rows_align);
        plan_.layout.rows_per_round = std::max<std::int64_t>(
            plan_.layout.rows_per_round, shape.rows / std::gcd<std::int64_t>(shape.rows, head.rates[0]));
    }

    /// One loop for two sweeps spreads their loads from memory and their streaming stores among all their work.
    void join(Pipeline& pipeline, std::size_t index) const {
        Sweep& sweep = pipeline.sweeps[index];
        const Sweep& next = pipeline.sweeps[index + 1];
        const Pipeline::Node& head = pipeline.head(sweep);
        const bool alike = head.rates == pipeline.head(next).rates &&
                           head.link->channels == pipeline.head(next).link->channels &&
                           sweep.shape.lanes == next.shape.lanes && sweep.phases == 1 && next.phases == 1;
        if (!alike || last_ > 1 || next.joins_next || sweep.shape.lanes == 1 || !head.outputs.empty() ||
            sweep.shape.rows > next.shape.rows ||
            (sweep.work.size + next.work.size) * next.shape.rows * next.shape.columns > largest_turn)
            return;
        for (const Sweep::Part& part : next.parts) {
            const Pipeline::Node& node = pipeline.nodes[part.node];
            for (std::size_t i = 0; i < node.sources.size(); ++i) {
                const int source = node.sources[i].node;
                const OnAxes<AxisReach>& reach = node.link->uses[i].reach;
                const auto resamples = [](const AxisReach& one) { return one.scale != 1 || one.divisor != 1; };
                const bool matters =
                    source != Pipeline::Value::in_memory &&
                    (pipeline.nodes[source].inlined || std::ranges::count(sweep.parts, source, &Sweep::Part::node) > 0);
                if (matters &&
                    (std::ranges::any_of(reach, resamples) || reach[last_].least != 0 || reach[last_].most != 0))
                    return;
            }
        }
        sweep.shape = next.shape;
        sweep.joins_next = true;
    }

    /// For one tile.
    double sweep_seconds(const Sweep& sweep) const {
        const Pipeline& pipeline = *plan_.pipeline;
        const Link& head = *pipeline.head(sweep).link;
        const Work& work = sweep.work;
        double rows = 1;
        for (std::size_t axis = 0; axis < last_; ++axis) rows *= swept_extent(pipeline, sweep, plan_.tile, axis);
        const double width = swept_extent(pipeline, sweep, plan_.tile, last_);
        double edge_cells = 0;
        for (const Sweep::Part& part : sweep.parts) {
            for (const Link::Use& use : pipeline.nodes[part.node].link->uses)
                edge_cells = std::max(edge_cells, real(use.edge_cells) * width / real(head.extents[last_]));
        }
        const double lanes = sweep.shape.lanes;
        const double vector = real(sweep.phases) * lanes;
        edge_cells = width * real(head.channels) < vector + edge_cells ? width : edge_cells;
        const double scalar = (work.operations + work.scalar_operations + work.loads + work.shifted_loads +
                               work.gathers + 4 * work.bordered_loads) /
                              cpu_.vector_ops_per_cycle;
        const double cycles = sweep_row_cycles + real(head.channels) * edge_cells * scalar +
                              (width * real(head.channels) + vector) *
                                  costs_.cycles_per_cell(work, {sweep.shape.lanes, sweep.shape.rows});
        // Rows that are computed together fetch each row that they read once.
        const double fetched_rows = work.loads + work.stores - (1 - 1.0 / sweep.shape.rows) * work.shared_loads;
        const double bytes = width * real(head.channels) * work.widest * fetched_rows;
        // The second cache keeps up with the loops, so only what comes from further away counts.
        const double near =
            costs_.seconds_per_byte(costs_.capacity(std::min<std::size_t>(1, cpu_.caches.size() - 1)), cpu_.cores);
        const bool is_costly = work.operations > costly_window && work.shared_loads + work.shared_shifted_loads > 0;
        return rows *
               ((is_costly ? unshared_slowdown : 1) * cycles / cpu_.clock_hz +
                exposed * bytes * std::max(0.0, costs_.seconds_per_byte(real(plan_.layout.bytes), cpu_.cores) - near));
    }

    Cost cost() const {
        const Pipeline& pipeline = *plan_.pipeline;
        const Spread cores = costs_.spread(pipeline.grid, plan_.tile, 0);
        const Traffic traffic = traffic_of(program_, pipeline, plan_.tile);
        double seconds = 0;
        for (const Sweep& sweep : pipeline.sweeps) seconds += sweep_seconds(sweep);
        const double short_rows = 1 + restart_cells / unbroken_cells(pipeline.grid, plan_.tile);
        const double moved = traffic.fetched * short_rows + traffic.outputs * (pipeline.sweeps.back().streams ? 1 : 2);

        Cost cost{.launches = 1, .global_bytes = traffic.fetched + traffic.outputs, .redundancy = traffic.redundancy};
        cost.compute_seconds = cores.load * cores.tiles * seconds;
        cost.memory_seconds =
            cores.load * moved * costs_.array_seconds_per_byte(traffic.inputs + traffic.outputs, cores);
        cost.latency_seconds = cores.launch_seconds + cores.load * cores.tiles * round_cycles / cpu_.clock_hz;
        cost.seconds = cost.latency_seconds + overlapped(cost.compute_seconds, cost.memory_seconds, exposed);
        return cost;
    }

    prepare::Program& program_;
    const ir::Kernel& kernel_;
    CpuCosts costs_;
    const device::Cpu& cpu_;
    std::size_t last_;
    KernelPlan plan_;
};

}  // namespace

void pipeline_plans(prepare::Program& program, Pipeline pipeline, const device::Cpu& cpu, const Schedule& pins,
                    const Model::Offer& offer) {
    CpuPipelineModel(program, std::move(pipeline), cpu).offer_tiles(pins, offer);
}

}  // namespace tegula::plan
