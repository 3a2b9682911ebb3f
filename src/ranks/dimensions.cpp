// Choosing what is cut: the indices of the heaviest stage, and all the axes and indices that move with them.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "ranks/placement.h"
#include "support/memory.h"

namespace tegula::ranks {
namespace {

using namespace ir;

constexpr std::size_t most_dimensions = 3;
/// The stages whose indices are tried as dimensions.
constexpr std::size_t most_attempts = 5;
/// Arrays share a level if they are read this far from a stage's cell, or an eighth of their length.
constexpr std::int64_t near_offset = 64;

/// A stage is light beside one with this many times its cells, unless all are so small that their sizes say nothing.
constexpr double light_share = 16;
constexpr double least_telling_cells = 1 << 20;

/// Sets of members, where no set may have two members of one holder.
class Classes {
public:
    /// An axis of an array, or a range of a stage, whose number is then negated.
    using Member = std::pair<std::int64_t, std::size_t>;

    Member root(Member member) const {
        for (auto parent = parents_.find(member); parent != parents_.end(); parent = parents_.find(member))
            member = parent->second;
        return member;
    }

    void join(Member a, Member b) {
        a = root(a);
        b = root(b);
        if (holders_of(a).size() < holders_of(b).size()) std::swap(a, b);
        std::set<std::int64_t>& kept = holders_of(a);
        if (std::ranges::any_of(holders_of(b), [&](std::int64_t holder) { return kept.contains(holder); })) return;
        kept.merge(holders_of(b));
        parents_[b] = a;
    }

private:
    std::set<std::int64_t>& holders_of(Member root) {
        return holders_.try_emplace(root, std::set{root.first}).first->second;
    }

    std::map<Member, Member> parents_;
    std::map<Member, std::set<std::int64_t>> holders_;
};

struct Refusal : Error {
    using Error::Error;
};

[[noreturn]] void refuse(const Survey& survey, const Fault& fault) {
    if (fault.stage == nullptr || !fault.stage->place.file) {
        throw Refusal(fmt::format("kernel '{}' cannot be split between ranks, since {} {}; run it on one rank",
                                  survey.kernel().name, fault.stage == nullptr ? "it" : "a statement", fault.reason));
    }
    throw Refusal(fault.stage->place,
                  fmt::format("this statement cannot be split between ranks, since it {}; run the kernel on one rank",
                              fault.reason));
}

class Chooser {
public:
    /// `attempt` counts the main stages that have been tried in vain.
    Chooser(Survey& survey, std::size_t attempt)
        : attempt_(attempt),
          survey_(survey),
          kernel_(survey.call.kernel),
          subscripts_(survey),
          placer_{survey, subscripts_} {
        for (const Stage& stage : survey.stages) {
            if (stage.is_in_loop) placer_.read_in_loops.insert(stage.reads.begin(), stage.reads.end());
        }
        find_families();
        join_classes();
    }

    /// Gives the survey its dimensions. If that needs loads fetched first, and it `may_fetch`, it rewrites the call
    /// instead, and says that the survey must be made again.
    bool choose(bool may_fetch) {
        const std::vector<Candidate> candidates = find_candidates();
        std::optional<Fault> first_fault;
        std::map<const Stmt*, std::set<ExprId>> to_fetch;
        for (const Candidate& candidate : candidates) {
            if (survey_.dimensions.size() == most_dimensions) break;
            try {
                std::vector<Placed> all;
                for (const Stage& stage : survey_.stages) {
                    all.push_back(placer_.place(stage, candidate));
                    if (!may_fetch && !all.back().to_fetch.empty())
                        throw Fault{&stage, "reads cells at places that depend on data"};
                }
                for (std::size_t i = 0; i < all.size(); ++i) {
                    if (!all[i].to_fetch.empty()) to_fetch[survey_.stages[i].stmt].merge(all[i].to_fetch);
                }
                add_dimension(candidate.dimension, std::move(all));
            } catch (const Fault& fault) {
                if (!first_fault) first_fault = fault;
            }
        }
        if (survey_.dimensions.empty()) refuse(survey_, first_fault.value());
        if (to_fetch.empty()) {
            drop_wasteful_dimensions();
            refuse_whole_grids();
            if (attempt_ > 0) require_largest_cut();
            return false;
        }
        fetch(kernel_.body, to_fetch);
        return true;
    }

private:
    Classes::Member member_of(VarId array, std::size_t axis) const {
        return {families_.root({array.index, 0}).first, axis};
    }
    Classes::Member member_of(const Stage& stage, std::size_t range) const {
        return {-1 - (&stage - survey_.stages.data()), range};
    }

    /// Arrays that are copied to each other are cut alike.
    void find_families() {
        VarSet locals;
        for (const Stage& stage : survey_.stages) locals.insert(stage.locals.begin(), stage.locals.end());
        VarSet vars = locals_of(kernel_.body);
        vars.insert(kernel_.inputs.begin(), kernel_.inputs.end());
        for (const VarId var : vars) {
            if (!kernel_[var].shape.empty() && !locals.contains(var)) arrays_.push_back(var);
        }
        walk(kernel_.body, [&](const Stmt& stmt) {
            const auto* copy = as<Copy>(stmt);
            if (copy != nullptr && !locals.contains(copy->to) && !locals.contains(copy->from)) {
                families_.join({copy->to.index, 0}, {copy->from.index, 0});
                if (kernel_[copy->from].role == Role::Table) tables_.insert(copy->from);
            }
        });
    }

    void join_classes() {
        struct Link {
            std::tuple<int, bool, double> weight;
            Classes::Member index;
            Classes::Member axis;
        };
        std::vector<Link> links;
        for (const Stage& stage : survey_.stages) {
            for (const Access& access : stage.accesses) {
                const auto is_kin = [&](VarId table) { return member_of(table, 0) == member_of(access.array, 0); };
                if (std::ranges::any_of(tables_, is_kin)) continue;
                for (std::size_t axis = 0; axis < access.subscripts.size(); ++axis) {
                    const auto range = subscripts_.followed(stage, access, axis);
                    if (!range) continue;
                    links.push_back({{subscripts_.large_axes(access.array), !access.load, stage.cells},
                                     member_of(stage, *range),
                                     member_of(access.array, axis)});
                }
            }
        }
        std::ranges::stable_sort(links, std::greater<>(), &Link::weight);
        for (const Link& link : links) classes_.join(link.index, link.axis);
    }

    /// First, of the stages with much of the work, the one with most axes. Each later one has other indices.
    const Stage& main_stage() const {
        std::vector<const Stage*> stages;
        double most_cells = 0;
        for (const Stage& stage : survey_.stages) {
            if (!stage.ranges.empty()) most_cells = std::max(most_cells, stages.emplace_back(&stage)->cells);
        }
        std::ranges::stable_sort(stages, std::greater<>(), [&](const Stage* stage) {
            const bool is_heavy = most_cells < least_telling_cells || stage->cells * light_share >= most_cells;
            return std::tuple{is_heavy, subscripts_.large_ranges(*stage), stage->cells};
        });
        std::set<std::set<Classes::Member>> seen;
        for (const Stage* stage : stages) {
            std::set<Classes::Member> indices;
            for (std::size_t i = 0; i < stage->ranges.size(); ++i) indices.insert(classes_.root(member_of(*stage, i)));
            const bool may_lead = seen.empty() || subscripts_.large_ranges(*stage) > 0;
            if (may_lead && seen.insert(indices).second && seen.size() > attempt_) return *stage;
        }
        const auto has_place = [](const Stage& stage) { return stage.place.file != nullptr; };
        const auto first = std::ranges::find_if(survey_.stages, has_place);
        refuse(survey_, first != survey_.stages.end() ? Fault{&*first, "runs in order, one element at a time"}
                                                      : Fault{nullptr, "has no statement over many cells"});
    }

    /// A later choice of main stage will do only if it shares out the data.
    void require_largest_cut() const {
        double largest = 0;
        double largest_cut = 0;
        for (const VarId array : arrays_) {
            if (kernel_[array].role != Role::Input) continue;
            largest = std::max(largest, placer_.bytes_of(array));
            if (survey_.is_cut(array)) largest_cut = std::max(largest_cut, placer_.bytes_of(array));
        }
        if (largest_cut == 0 || largest_cut < largest) refuse(survey_, {nullptr, "leaves its largest parameter whole"});
    }

    /// The stage's ranges that run over a grid. Others run over a window, so its arrays say how many there are.
    std::vector<std::size_t> grid_ranges(const Stage& stage) {
        const int large_ranges = subscripts_.large_ranges(stage);
        int most_axes = 0;
        for (const Access& access : stage.accesses)
            most_axes = std::max(most_axes, subscripts_.large_axes(access.array));
        placer_.grid_rank = most_axes > 0 ? std::min(large_ranges, most_axes) : large_ranges;
        std::vector<std::size_t> ranges;
        for (std::size_t i = 0; i < stage.ranges.size(); ++i) {
            if (large_ranges == 0 || subscripts_.is_large(stage.ranges[i])) ranges.push_back(i);
        }
        const auto length = [&](std::size_t i) { return survey_.intervals.most_iterations(stage.ranges[i]); };
        std::ranges::stable_sort(ranges, std::greater<>(), length);
        if (large_ranges > placer_.grid_rank) ranges.resize(placer_.grid_rank);
        std::ranges::sort(ranges);
        return ranges;
    }

    std::string name_of(const Dimension& dimension, const Range& range) const {
        const auto first = dimension.arrays.begin();
        const VarSet sizes =
            reads_of(kernel_, dimension.arrays.empty() ? range.end : kernel_[first->first].shape[first->second.axis]);
        return kernel_[sizes.size() == 1 ? *sizes.begin() : range.var].name;
    }

    std::vector<Candidate> find_candidates() {
        const Stage& main = main_stage();
        std::vector<Candidate> candidates;
        for (const std::size_t i : grid_ranges(main)) {
            Dimension& dimension = candidates.emplace_back(candidate_of(classes_.root(member_of(main, i)))).dimension;
            dimension.name = name_of(dimension, main.ranges[i]);
        }
        // The order of the axes in memory, which the order of the indices need not be.
        for (const Access& access : main.accesses) {
            const auto has_array = [&](const Candidate& one) { return one.dimension.arrays.contains(access.array); };
            if (!std::ranges::all_of(candidates, has_array)) continue;
            std::ranges::stable_sort(candidates, {},
                                     [&](const Candidate& one) { return one.dimension.arrays.at(access.array).axis; });
            break;
        }
        return candidates;
    }

    Candidate candidate_of(Classes::Member root) {
        Candidate candidate;
        for (const VarId array : arrays_) {
            for (std::size_t axis = 0; axis < kernel_[array].shape.size(); ++axis) {
                if (classes_.root(member_of(array, axis)) != root) continue;
                candidate.dimension.arrays[array] = {axis, 0, survey_.intervals.extent(array, axis)};
                placer_.cut.insert(array);
            }
        }
        for (const Stage& stage : survey_.stages) {
            for (std::size_t range = 0; range < stage.ranges.size(); ++range) {
                if (classes_.root(member_of(stage, range)) == root) candidate.ranges[&stage] = range;
            }
        }
        return candidate;
    }

    /// Joins each stage's index with the arrays that it touches near its cells.
    Classes find_levels(const Dimension& dimension, std::vector<Placed>& all) const {
        std::set<Classes::Member> whole;
        for (const Placed& placed : all) {
            for (const VarId array : placed.held_whole) whole.insert(member_of(array, 0));
        }
        Classes levels;
        for (std::size_t i = 0; i < all.size(); ++i) {
            const Stage& stage = survey_.stages[i];
            for (Footprint& footprint : all[i].placement.footprints) {
                const VarId array = stage.accesses[footprint.access].array;
                const std::int64_t reach = std::max(near_offset, dimension.arrays.at(array).extent / 8);
                footprint.is_near = all[i].placement.range && footprint.kind == Footprint::Kind::Offset &&
                                    Cells(Span{-reach, reach + 1}).contains(footprint.cells) &&
                                    !whole.contains(member_of(array, 0));
                if (footprint.is_near) levels.join(member_of(stage, 0), member_of(array, 0));
            }
        }
        return levels;
    }

    void add_dimension(Dimension dimension, std::vector<Placed> all) {
        const Classes levels = find_levels(dimension, all);
        std::map<Classes::Member, std::size_t> numbers;
        const auto level_of = [&](Classes::Member member, Span cells) {
            const auto [entry, is_new] = numbers.try_emplace(levels.root(member), dimension.levels.size());
            if (is_new) dimension.levels.push_back(cells);
            return entry->second;
        };
        for (auto& [array, member] : dimension.arrays) {
            member.level = level_of(member_of(array, 0), {});
            dimension.levels[member.level].end = std::max(dimension.levels[member.level].end, member.extent);
        }
        for (std::size_t i = 0; i < all.size(); ++i) {
            Stage& stage = survey_.stages[i];
            Placement& placement = stage.along.emplace_back(std::move(all[i].placement));
            if (placement.range) placement.level = level_of(member_of(stage, 0), placement.cells);
            for (const Footprint& footprint : placement.footprints) {
                if (!placement.range && footprint.kind == Footprint::Kind::Offset)
                    placement.level = dimension.arrays.at(stage.accesses[footprint.access].array).level;
            }
        }
        survey_.dimensions.push_back(std::move(dimension));
    }

    /// If some dimensions cut every grid that their stages read, those that do not are given up.
    void drop_wasteful_dimensions() {
        std::vector<std::size_t> wasteful;
        for (std::size_t i = survey_.dimensions.size(); i-- > 0;) {
            const auto leaves_whole = [&](const Access& access) {
                return access.load && survey_.is_cut(access.array) &&
                       !survey_.dimensions[i].arrays.contains(access.array) &&
                       subscripts_.large_axes(access.array) >= placer_.grid_rank;
            };
            const auto is_wasteful = [&](const Stage& stage) {
                return stage.along[i].range && std::ranges::any_of(stage.accesses, leaves_whole);
            };
            if (std::ranges::any_of(survey_.stages, is_wasteful)) wasteful.push_back(i);
        }
        if (wasteful.size() == survey_.dimensions.size()) return;
        for (const std::size_t i : wasteful) {
            survey_.dimensions.erase(survey_.dimensions.begin() + static_cast<std::ptrdiff_t>(i));
            for (Stage& stage : survey_.stages) stage.along.erase(stage.along.begin() + static_cast<std::ptrdiff_t>(i));
        }
    }

    /// An array that is not cut is held whole by every rank. That suits tables and lists, but not a grid.
    void refuse_whole_grids() const {
        std::set<ExprId> cut_extents;
        double largest = 0;
        for (const Dimension& dimension : survey_.dimensions) {
            for (const auto& [array, member] : dimension.arrays) {
                cut_extents.insert(kernel_[array].shape[member.axis]);
                largest = std::max(largest, placer_.bytes_of(array));
            }
        }
        const auto is_cut_extent = [&](ExprId id) { return subscripts_.is_large(id) && cut_extents.contains(id); };
        for (const Stage& stage : survey_.stages) {
            const auto has_index = [](const Placement& placement) { return placement.range.has_value(); };
            for (const Access& access : stage.accesses) {
                if (survey_.is_cut(access.array) || subscripts_.large_axes(access.array) < placer_.grid_rank) continue;
                const std::string& name = kernel_[access.array].name;
                const auto roams = [&](ExprId subscript) {
                    return std::ranges::any_of(reads_of(kernel_, subscript),
                                               [&](VarId var) { return stage.locals.contains(var); });
                };
                if (std::ranges::any_of(stage.along, has_index) && std::ranges::any_of(access.closed, roams) &&
                    std::ranges::count_if(kernel_[access.array].shape, is_cut_extent) >=
                        std::ssize(survey_.dimensions)) {
                    refuse(survey_, {&stage, fmt::format("{} '{}' at places that do not follow its cells",
                                                         access.load ? "reads" : "writes", name)});
                }
                if (const double bytes = placer_.bytes_of(access.array);
                    bytes > std::max(largest_uncut_bytes, largest / 2) && access.load) {
                    refuse(survey_, {&stage, fmt::format("reads '{}', whose {} every rank would have to hold", name,
                                                         format_bytes(bytes))});
                }
            }
        }
    }

    void fetch(Block& block, const std::map<const Stmt*, std::set<ExprId>>& wanted) {
        Block out;
        for (Stmt& stmt : block) {
            const auto loads = wanted.find(&stmt);
            if (loads == wanted.end()) {
                for (Block* inner : blocks_of(stmt)) fetch(*inner, wanted);
                out.push_back(stmt);
                continue;
            }
            const Stage& stage = *survey_.stage_at(stmt);
            std::map<ExprId, ExprId> fetched;
            for (const Access& access : stage.accesses) {
                if (!loads->second.contains(access.load)) continue;
                auto [statements, load] = placer_.fetch(stage, access).value();
                std::ranges::move(statements, std::back_inserter(out));
                fetched[access.load] = load;
            }
            out.push_back(Rewriter(kernel_,
                                   [&](const Expr& node) {
                                       const auto found =
                                           node.op == Op::Load ? fetched.find(kernel_.add(node)) : fetched.end();
                                       return found == fetched.end() ? ExprId{} : found->second;
                                   })(Block{stmt})
                              .front());
        }
        block = std::move(out);
    }

    std::size_t attempt_;
    Survey& survey_;
    Kernel& kernel_;
    Subscripts subscripts_;
    Placer placer_;
    std::vector<VarId> arrays_;  ///< Those declared outside stages, and the parameters.
    VarSet tables_;              ///< Those that are copied. A table is never cut.
    Classes families_;
    Classes classes_;
};

std::shared_ptr<const Survey> with_dimensions(const Normalised& normalised, std::size_t attempt) {
    auto survey = std::make_shared<Survey>(normalised);
    if (!Chooser(*survey, attempt).choose(true)) return survey;
    survey = std::make_shared<Survey>(static_cast<const Normalised&>(*survey));
    Chooser(*survey, attempt).choose(false);
    return survey;
}

}  // namespace

std::shared_ptr<const Survey> survey_of(const Call& call) {
    std::optional<Error> first_refusal;
    for (const bool frees_sums : {false, true}) {
        const Normalised normalised = normalise(call, frees_sums);
        for (std::size_t attempt = 0; attempt < most_attempts; ++attempt) {
            try {
                return with_dimensions(normalised, attempt);
            } catch (const Refusal& refusal) {
                if (!first_refusal) first_refusal = refusal;
            }
        }
    }
    throw Error(first_refusal.value());
}

}  // namespace tegula::ranks
