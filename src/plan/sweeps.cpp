// Which of a pipeline's stages are inlined, and which share a loop.

#include <algorithm>
#include <numeric>

#include "plan/arithmetic.h"
#include "plan/pipeline.h"

namespace tegula::plan {
namespace {

using Node = Pipeline::Node;
using Sweep = Pipeline::Sweep;
using Value = Pipeline::Value;

/// In expressions. A larger loop spills more than inlining saves, and is slow to compile.
constexpr int largest_sweep = 160;
constexpr std::size_t most_sites = 32;
/// More would make a loop too large.
constexpr std::int64_t most_phases = 4;

/// Where a sweep reads a node: the offset from the place that matches its own cell.
struct Site {
    int sweep = 0;
    OnAxes<double> offsets{};

    bool operator==(const Site&) const = default;
};

double effort_of(const Work& work) {
    return work.operations + work.loads + work.shifted_loads +
           8 * (work.scalar_operations + work.gathers - work.interleaved) + 3 * work.interleaved;
}

/// Takes the nodes last first, so that each is placed knowing where it is read. Sweeps are numbered that way too, until
/// the end.
class SweepChooser {
public:
    SweepChooser(const ir::Kernel& kernel, Pipeline& pipeline, double keeping, bool in_vectors)
        : kernel_(kernel),
          pipeline_(pipeline),
          sweeps_(pipeline.sweeps),
          keeping_(keeping),
          in_vectors_(in_vectors),
          last_(pipeline.rank() - 1),
          readers_(pipeline.nodes.size()) {}

    void choose() {
        std::vector<int> sweep_of(pipeline_.nodes.size());
        for (int index = static_cast<int>(pipeline_.nodes.size()); index-- > 0;) {
            Node& node = pipeline_.nodes[index];
            node.inlined = should_inline(index);
            if (!node.inlined) readers_[index].sites = {{sweep_of[index] = sweep_for(index)}};
            place(index);
        }
        for (const auto& [value, is_flat] : read_flat_) {
            if (value.node == Value::in_memory || pipeline_.nodes[value.node].inlined) continue;
            pipeline_.layers.push_back({value, static_cast<int>(sweeps_.size()) - 1 - sweep_of[value.node],
                                        is_flat || is_flat_sweep(sweeps_[sweep_of[value.node]])});
        }
        for (Sweep& sweep : sweeps_) count_transfers(sweep);
        std::ranges::reverse(sweeps_);
    }

private:
    struct Readers {
        std::vector<Site> sites;
        int earliest = -1;       ///< The first sweep to run that reads the node.
        bool irregular = false;  ///< The sites are not known, or too many.
    };

    bool is_flat_sweep(const Sweep& sweep) const { return in_vectors_ && pipeline_.head(sweep).link->channels > 1; }

    /// The phases that a sweep needs on an axis if it is to hold a node.
    std::int64_t phases_for(const Sweep& sweep, const Node& node, std::size_t axis) const {
        const std::int64_t own = pipeline_.head(sweep).rates[axis];
        std::int64_t phases =
            std::lcm(axis == 0 ? sweep.row_phases : sweep.phases, own / std::gcd(own, node.rates[axis]));
        for (const Link::Use& use : node.link->uses) {
            const std::int64_t over = own * use.reach[axis].divisor;
            phases = std::lcm(phases, over / std::gcd(over, node.rates[axis] * use.reach[axis].scale));
            if (phases > most_phases) break;
        }
        return std::min(phases, most_phases + 1);
    }

    bool should_inline(int index) const {
        const Node& node = pipeline_.nodes[index];
        const Link& link = *node.link;
        const Readers& readers = readers_[index];
        if (!node.outputs.empty() || link.formula.empty() || readers.irregular) return false;
        const auto width = [&](const Work& work) { return in_vectors_ ? real(work.widest) : 1.0; };
        double inlined = 0;
        double kept = link.cells * (effort_of(link.work) + keeping_) * width(link.work);
        std::map<int, int> copies;
        for (const Site& site : readers.sites) ++copies[site.sweep];
        for (const auto& [number, count] : copies) {
            const Sweep& sweep = sweeps_[number];
            const Link& head = *pipeline_.head(sweep).link;
            const bool is_trivial = link.work.size <= 1;
            if (sweep.work.size + count * link.work.size > largest_sweep && !is_trivial) return false;
            if (in_vectors_ && (!sweep.work.vectorises || (head.channels > 1 && link.channels != head.channels) ||
                                phases_for(sweep, node, last_) > most_phases))
                return false;
            const double widest = std::max(width(sweep.work), width(link.work));
            inlined += head.cells *
                       (count * effort_of(link.work) * widest + effort_of(sweep.work) * (widest - width(sweep.work)));
            kept += head.cells * count * width(sweep.work);
        }
        return inlined <= kept;
    }

    /// Nodes that read the same values, or feed the same sweep, share a sweep. They then share their loads, and what is
    /// inlined into them.
    int sweep_for(int index) {
        const Node& node = pipeline_.nodes[index];
        const Link& link = *node.link;
        for (int number = readers_[index].earliest + 1; number < std::ssize(sweeps_); ++number) {
            const Sweep& sweep = sweeps_[number];
            const Node& head = pipeline_.head(sweep);
            const bool alike = head.rates == node.rates && head.link->extents == link.extents &&
                               head.link->sizes == link.sizes && head.outputs.empty() == node.outputs.empty() &&
                               head.link->channels == link.channels && sweep.work.widest == link.work.widest &&
                               sweep.work.vectorises == link.work.vectorises;
            const auto shares = [&](const Sweep::Part& part) {
                const std::vector<Value>& sources = pipeline_.nodes[part.node].sources;
                return std::ranges::find_first_of(sources, node.sources) != sources.end() ||
                       (node.outputs.empty() && readers_[part.node].earliest == readers_[index].earliest);
            };
            if (alike && sweep.work.size + link.work.size <= largest_sweep &&
                std::ranges::any_of(sweep.parts, shares) && phases_for(sweep, node, last_) <= most_phases)
                return number;
        }
        sweeps_.push_back({{{index, 0}}});
        return static_cast<int>(sweeps_.size()) - 1;
    }

    void place(int index) {
        const Node& node = pipeline_.nodes[index];
        const Link& link = *node.link;
        for (const Site& site : readers_[index].sites) {
            Sweep& sweep = sweeps_[site.sweep];
            if (sweep.parts.back().node != index) sweep.parts.push_back({index, 0});
            ++sweep.parts.back().copies;
            add_work(sweep.work, node, is_flat_sweep(sweep) ? 1 : link.channels);
            if (in_vectors_) {
                sweep.phases = phases_for(sweep, node, last_);
                sweep.row_phases = phases_for(sweep, node, 0);
            }
            for (std::size_t use = 0; use < link.uses.size(); ++use) {
                const Value source = node.sources[use];
                read_flat_[source] = read_flat_[source] || is_flat_sweep(sweep);
                if (source.node != Value::in_memory) add_sites(readers_[source.node], site, link.uses[use]);
            }
        }
    }

    static void add_sites(Readers& readers, const Site& from, const Link::Use& use) {
        readers.earliest = std::max(readers.earliest, from.sweep);
        readers.irregular = readers.irregular || use.places.empty();
        for (std::size_t i = 0; i < use.places.size() && !readers.irregular; ++i) {
            Site site = from;
            for (std::size_t axis = 0; axis < site.offsets.size(); ++axis) {
                const AxisReach& reach = use.reach[axis];
                site.offsets[axis] =
                    (real(reach.scale) * from.offsets[axis] + real(use.places[i][axis])) / real(reach.divisor);
            }
            if (std::ranges::count(readers.sites, site) == 0) readers.sites.push_back(site);
            readers.irregular = readers.sites.size() > most_sites;
        }
    }

    static void add_work(Work& total, const Node& node, std::int64_t times) {
        const Work& work = node.link->work;
        for (const auto term : {&Work::operations, &Work::scalar_operations, &Work::double_operations, &Work::loads,
                                &Work::shifted_loads, &Work::gathers, &Work::interleaved, &Work::far_interleaved,
                                &Work::bordered_loads, &Work::shared_loads, &Work::shared_shifted_loads})
            total.*term += real(times) * work.*term;
        // An inlined value is neither stored nor loaded again.
        if (node.inlined) {
            const double saved = real(times) * work.stores;
            const double aligned = std::min(saved, total.loads);
            total.loads -= aligned;
            total.shifted_loads = std::max(0.0, total.shifted_loads - (saved - aligned));
            total.shared_loads = std::min(total.shared_loads, total.loads);
            total.shared_shifted_loads = std::min(total.shared_shifted_loads, total.shifted_loads);
        } else {
            total.stores += real(times) * work.stores;
        }
        total.size += static_cast<int>(times) * work.size;
        total.widest = std::max(total.widest, work.widest);
        total.vectorises = total.vectorises && work.vectorises;
    }

    /// The elements between two cells of a value's row, as a sweep sees them.
    std::int64_t spacing_of(const Sweep& sweep, Value value, const std::vector<std::size_t>& axes) const {
        const auto layer = std::ranges::find(pipeline_.layers, value, &Pipeline::Layer::value);
        const bool apart = is_flat_sweep(sweep) || (layer != pipeline_.layers.end() && !layer->interleaved);
        return apart ? 1 : components_of(kernel_, value.array, axes, true);
    }

    /// Adds the shuffles of the loads and stores whose elements are not consecutive.
    void count_transfers(Sweep& sweep) const {
        const bool has_phases = sweep.phases <= most_phases;
        if (!has_phases) sweep.phases = 1;
        if (sweep.row_phases > most_phases) sweep.row_phases = 1;
        if (!in_vectors_) return;
        const auto count = [&](double accesses, double stride) {
            if (stride == 1) return;
            sweep.work.gathers += accesses;
            sweep.work.interleaved += accesses;
        };
        for (const Sweep::Part& part : sweep.parts) {
            const Node& node = pipeline_.nodes[part.node];
            const double pace = real(sweep.phases * node.rates[last_]) / real(pipeline_.head(sweep).rates[last_]);
            for (std::size_t i = 0; i < node.sources.size(); ++i) {
                const Link::Use& use = node.link->uses[i];
                const Value source = node.sources[i];
                if (use.axes.empty() || (source.node != Value::in_memory && pipeline_.nodes[source.node].inlined))
                    continue;
                const double cells = pace * real(use.reach[last_].scale) / real(use.reach[last_].divisor);
                count(real(part.copies * use.loads) / real(is_flat_sweep(sweep) ? node.link->channels : 1),
                      cells < 1 ? cells : cells * real(spacing_of(sweep, source, use.axes)));
            }
            if (node.inlined) continue;
            const prepare::Write& write = node.link->stage.writes.front();
            count(node.link->work.stores, real(sweep.phases * spacing_of(sweep, {part.node, write.var}, write.axes)));
        }
    }

    const ir::Kernel& kernel_;
    Pipeline& pipeline_;
    std::vector<Sweep>& sweeps_;
    double keeping_;
    bool in_vectors_;
    std::size_t last_;
    std::vector<Readers> readers_;
    std::map<Value, bool> read_flat_;  ///< For each value that is read: whether a flat sweep does so.
};

}  // namespace

void choose_sweeps(const ir::Kernel& kernel, Pipeline& pipeline, double keeping, bool in_vectors) {
    SweepChooser(kernel, pipeline, keeping, in_vectors).choose();
}

}  // namespace tegula::plan
