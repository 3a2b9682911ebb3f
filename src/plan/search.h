#pragma once

#include "plan/hex_model.h"
#include "plan/pipeline.h"
#include "plan/step_graph.h"

namespace tegula::plan {

/// A choice of kernels that covers some steps.
struct Cover {
    struct Kernel {
        KernelPlan plan;
        double runs = 1;  ///< How often the loops around it run it.
        std::vector<std::string> stages;
        /// Other ways to run the same steps as one kernel, best first, with the plan itself: the best of all, and
        /// the best of each tiling at each depth.
        std::vector<KernelPlan> rivals;
    };
    std::vector<Kernel> kernels;
    std::vector<DroppedPin> dropped;
    double seconds = 0;
    /// The steps that run in place of each block's, and of the part of a block that is being covered. They belong to
    /// the program or to the Search.
    using Orders = std::map<const prepare::Steps*, Covered>;
    Orders orders;
    Covered order;

    /// Adds all but the `order` of a cover that runs so many times.
    void append(Cover more, double runs = 1);
};

/// Whether there is a loop among the steps, and so a choice of tilings.
bool has_loop(const prepare::Steps& steps);

/// Finds the cheapest cover of a program's steps by kernels. It keeps its analyses, so a second search is quick.
class Search {
public:
    Search(prepare::Program& program, const device::Device& device, std::vector<KernelPlan> spilled);

    /// Each kernel of the result has up to `rivals` of them.
    Cover cover(const Schedule& pins, std::size_t rivals);

private:
    using Analysis = std::variant<GroupCounts, Obstacle>;

    /// Several steps as one kernel would run them: as one merged stage, or else as they are, for a tile.
    struct Fusion {
        Covered covered;
        prepare::Steps steps;
        ir::VarSet outputs;
        bool is_merged = false;
    };
    struct Remembered {
        Cover cover;
        std::size_t rivals = 0;
    };

    Cover cover_steps(const prepare::Steps& steps);
    Cover cover_graph(std::span<const prepare::Step> steps);
    std::vector<NodeSet> choose_groups(const StepGraph& graph);
    std::vector<NodeSet> runs_of(const StepGraph& graph);
    const Fusion& fuse(const StepGraph& graph, const NodeSet& nodes);
    bool is_legal(const Fusion& fusion);
    /// It has no kernel if none can run the steps.
    Cover cover_group(const Fusion& fusion);
    Cover cover_node(const Covered& steps);
    /// What `find` gives under the present pins, for steps that hold no loop.
    Cover remembered(const Covered& steps, bool with_fusion, const std::function<Cover()>& find);

    Cover cover_step(const prepare::Step& step);
    Cover cover_stage(const prepare::Step& step, const Covered& covered);
    Cover cover_loop(const prepare::Step& step);
    /// `body` covers one step of it.
    Cover cover_loop(const prepare::Step& step, const Cover& body);
    /// With `form`, the kernel is one that has the same code.
    std::optional<Cover> tile_loop(const prepare::Step& step, double steps, const KernelPlan* form,
                                   std::string& why_not);

    /// Steps for which one kernel is sought.
    struct Subject {
        const prepare::Step* first = nullptr;
        std::size_t step_count = 1;
        Covered covered;
        std::string where;
        bool insist = false;  ///< Pins that leave no plan are dropped.
        const KernelPlan* form = nullptr;
    };
    using Offers = std::function<void(const Schedule&, const Model::Offer&)>;

    /// Null if the steps are none.
    const std::shared_ptr<const Filter>& filter_of(const prepare::Step& first, std::size_t count);
    /// The subject as a filter, if that is cheaper than `other`, or `other` has no kernel.
    Cover or_filter(Cover other, Subject subject);
    /// The runs of two or more consecutive nodes that could each be part of a pipeline.
    std::vector<NodeSet> chains_of(const StepGraph& graph);
    /// The parts of a chain that are worth costing.
    std::vector<NodeSet> pipeline_runs(const StepGraph& graph, const NodeSet& chain);
    /// It has no kernel if the steps are no pipeline, or no tile fits.
    Cover cover_pipeline(Subject subject, const Covered& steps, const ir::VarSet& outputs);

    std::optional<Cover> tile(const Subject& subject, const GroupCounts& counts, double steps);
    /// Offers a loop's hexagons, if they are legal and the pins allow them.
    void offer_hexagons(const prepare::Step& loop, double steps, const Schedule& pins, const Model::Offer& offer);
    /// The best of what is offered under the pins.
    std::optional<Cover> choose(const Subject& subject, const Schedule& pins, const Offers& offers) const;
    /// The same with no pin dropped: the best plan and its rivals.
    std::vector<KernelPlan> rank(const Subject& subject, const Schedule& pins, const Offers& offers) const;
    bool would_spill(const Subject& subject, const KernelPlan& plan) const;

    const Analysis& analyse(const prepare::Step& first, std::size_t count, bool as_loop);
    using HexAnalysis = std::variant<std::shared_ptr<const Hexagons>, Obstacle>;
    const HexAnalysis& analyse_hexagons(const prepare::Step& loop);

    prepare::Program& program_;
    std::unique_ptr<Model> model_;
    const device::Cpu* cpu_;
    const device::Gpu* gpu_;
    std::vector<KernelPlan> spilled_;
    Schedule pins_;
    std::size_t rivals_ = 1;
    std::map<const prepare::Step*, StepGraph> graphs_;
    std::map<Covered, Fusion> fusions_;
    PipelineFinder pipelines_{program_};
    std::map<std::tuple<Covered, bool, std::string>, Remembered> covers_;
    std::map<const prepare::Step*, StageCounts> stages_;
    std::map<std::tuple<const prepare::Step*, std::size_t, bool>, Analysis> groups_;
    std::map<const prepare::Step*, HexAnalysis> hexagons_;
    std::map<std::pair<const prepare::Step*, std::size_t>, std::shared_ptr<const Filter>> filters_;
};

}  // namespace tegula::plan
