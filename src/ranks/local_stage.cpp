#include "ranks/local_stage.h"

#include <algorithm>

#include "ir/fold.h"

namespace tegula::ranks {
namespace {

using namespace ir;

/// A range that leaves out up to this many cells at an end leaves out as many at a cut, and so needs no border there.
/// Likewise the windows of two scales are out of step by a constant in the code, up to this.
constexpr std::int64_t thin = 64;

class StageLocaliser {
public:
    StageLocaliser(Call& call, const Layout& layout, std::map<std::size_t, Frame>& frames, const Stage& stage)
        : call_(call), kernel_(call.kernel), build_(kernel_), layout_(layout), frames_(frames), stage_(stage) {}

    Block localise() {
        const auto is_idle = [&](const auto& entry) {
            const Placement& placement = stage_.along[entry.first];
            // Every rank clears what the owner of a listed position sets.
            const bool clears = !placement.range && !placement.totals.empty() && layout_.owns();
            return entry.second.demand().computed(stage_).empty() && !clears;
        };
        if (std::ranges::any_of(frames_, is_idle)) return {};

        Block block{*stage_.stmt};
        auto* each = as<Each>(block.front());
        for (auto& [dimension, frame] : frames_) {
            const Placement& placement = stage_.along[dimension];
            if (!placement.range) continue;
            const ExprId origin = frame.origin_at_place(placement.level, placement.anchor);
            cells_[stage_.ranges[*placement.range].var] = build_.add(placement.anchor, origin);
        }
        for (auto& [dimension, frame] : frames_) {
            const Placement& placement = stage_.along[dimension];
            if (placement.range) place_range(dimension, each->ranges[*placement.range]);
            if (placement.anchor && !placement.range) place_position(dimension);
        }
        Block& body = each != nullptr ? each->body : block;
        body = statements(std::move(body));
        if (runs_ != build_.boolean(true)) body = {If{runs_, std::move(body)}};
        return block;
    }

private:
    void require(ExprId condition) { runs_ = build_.binary(Op::And, runs_, condition); }

    std::optional<std::int64_t> known(ExprId expr) const {
        const auto value = known_value(kernel_, call_.arguments, expr);
        return value ? std::optional(std::clamp(value->as_int(), -far_away, far_away)) : std::nullopt;
    }

    void place_range(std::size_t dimension, Range& range) {
        Frame& frame = frames_.at(dimension);
        const Placement& placement = stage_.along[dimension];
        const std::size_t level = placement.level;
        const Cells computed = frame.demand().computed(stage_);
        const Cells own = frame.demand().share().own(level);
        const ExprId cell = cells_.at(range.var);
        const auto begin = known(range.begin);
        const auto end = known(range.end);
        const bool only_totals =
            std::ranges::none_of(stage_.writes, [&](VarId var) { return frame.dimension().arrays.contains(var); });

        Cells cells = frame.window(level) & placement.cells;
        if (begin && end && (only_totals || (stage_.is_wary && computed.spans().size() == 1))) cells = computed;
        owned_[dimension] = own.contains(cells) ? build_.boolean(true) : frame.is_among(cell, own);
        if (stage_.is_wary && cells != computed) require(frame.is_among(cell, computed));

        const bool keeps_stride = begin && end && cells.spans().size() == 1;
        if (range.step > 1 && !keeps_stride) {
            const ExprId past = build_.binary(Op::Mod, build_.sub(cell, range.begin), build_.index(range.step));
            require(build_.binary(Op::Eq, past, build_.index(0)));
            range.step = 1;
        }
        if (!begin || !end) {
            range.begin = frame.place(level, range.begin);
            range.end = frame.place(level, range.end);
            return;
        }
        const Span hull = cells.hull();
        const std::int64_t extent = frame.dimension().levels[level].end;
        std::int64_t first = frame.place(level, hull.begin);
        std::int64_t last = frame.place(level, hull.end);
        if (range.step > 1) {
            first += remap(Border::Wrap, *begin - hull.begin, range.step);
        } else if (*begin > first && *begin <= std::min(thin, frame.place(level, computed.hull().begin))) {
            first = *begin;
        }
        const std::int64_t rim = frame.place(level, extent) - (extent - *end);
        if (extent - *end <= thin && rim < last && rim >= frame.place(level, computed.hull().end)) last = rim;
        range.begin = frame.mark(level, first, *begin > extent - *begin && *begin > thin);
        range.end = frame.mark(level, last, !integer_of(kernel_, range.end) || *end > thin);
    }

    void place_position(std::size_t dimension) {
        Frame& frame = frames_.at(dimension);
        const Placement& placement = stage_.along[dimension];
        ExprId position = expression(placement.anchor);
        if (placement.period > 0)
            position = build_.remap(placement.fold, position, frame.input("period", placement.period));
        owned_[dimension] = frame.is_among(position, frame.demand().share().own(placement.level));
        if (stage_.is_wary) require(frame.is_among(position, frame.demand().computed(stage_)));
    }

    /// Whether the cell is the rank's own along those dimensions where the stage has an anchor; for a variable, along
    /// those where it is a total.
    ExprId is_own(VarId total = {}) {
        ExprId own = build_.boolean(true);
        for (const auto& [dimension, owned] : owned_) {
            if (!total || stage_.along[dimension].totals.contains(total)) own = build_.binary(Op::And, own, owned);
        }
        return own;
    }

    Block statements(Block block) {
        Block out;
        for (Stmt& stmt : block) {
            if (auto* store = as<Store>(stmt)) {
                add_store(std::move(*store), out);
                continue;
            }
            for (ExprId* expr : exprs_of(stmt)) *expr = expression(*expr);
            for (Block* inner : blocks_of(stmt)) *inner = statements(std::move(*inner));
            if (auto* check = as<Assert>(stmt)) {
                if (!layout_.owns()) continue;
                check->condition = build_.binary(Op::Or, build_.unary(Op::Not, is_own()), check->condition);
            }
            out.push_back(std::move(stmt));
        }
        return out;
    }

    const Footprint& footprint_of(std::size_t dimension, VarId array, const std::vector<ExprId>& subscripts,
                                  ExprId load) const {
        return *std::ranges::find_if(stage_.along[dimension].footprints, [&](const Footprint& footprint) {
            const Access& access = stage_.accesses[footprint.access];
            return access.array == array && access.load == load && access.subscripts == subscripts;
        });
    }

    void add_store(Store store, Block& out) {
        const std::vector<ExprId> subscripts = store.subscripts;
        for (ExprId& subscript : store.subscripts) subscript = expression(subscript);
        store.value = expression(store.value);
        ExprId lands = build_.boolean(true);
        std::optional<Update> join;
        for (auto& [dimension, frame] : frames_) {
            const auto total = stage_.along[dimension].totals.find(store.var);
            if (total != stage_.along[dimension].totals.end()) join = total->second;
            if (!frame.dimension().arrays.contains(store.var)) continue;
            const Footprint& footprint = footprint_of(dimension, store.var, subscripts, {});
            ExprId& subscript = store.subscripts[footprint.axis];
            const Cells window = frame.demand().window(store.var);
            if (window.empty()) return;
            if (const auto cell = fixed_cell(footprint)) {
                if (!window.contains(Span{*cell, *cell + 1})) return;
                subscript = fixed_place(frame, store.var, *cell);
            } else if (footprint.is_near && footprint.cells == Span{0, 1}) {
                subscript = stage_.along[dimension].anchor;
            } else if (window.spans().size() == 1) {
                subscript = shifted(dimension, footprint, subscript);
                lands = build_.binary(Op::And, lands,
                                      build_.binary(Op::InRange, subscript, kernel_[store.var].shape[footprint.axis]));
            } else {
                lands = build_.binary(Op::And, lands, frame.is_among(subscript, window));
                subscript = build_.sub(subscript, frame.origin_at_cell(store.var, subscript));
            }
        }
        if (join && !layout_.owns()) return;
        if (join && store.update == Update::Set) {
            const ExprId cleared = build_.constant(empty_share(kernel_[store.var], *join));
            store.value = build_.select(is_own(store.var), store.value, cleared);
        } else if (join) {
            lands = build_.binary(Op::And, lands, is_own(store.var));
        }
        out.push_back(lands == build_.boolean(true) ? Stmt(std::move(store)) : Stmt(If{lands, {std::move(store)}}));
    }

    std::optional<std::int64_t> fixed_cell(const Footprint& footprint) const {
        if (footprint.kind != Footprint::Kind::Fixed) return std::nullopt;
        return known(stage_.accesses[footprint.access].closed[footprint.axis]);
    }

    ExprId fixed_place(Frame& frame, VarId array, std::int64_t cell) {
        const Dimension::Member& member = frame.dimension().arrays.at(array);
        return frame.mark(member.level, frame.place(member.level, cell), cell > thin || cell >= member.extent - cell);
    }

    /// The place of a cell of an array. Between scales it is written with no origins, where those nearly cancel.
    ExprId shifted(std::size_t dimension, const Footprint& footprint, ExprId cell) {
        Frame& frame = frames_.at(dimension);
        const Placement& placement = stage_.along[dimension];
        const Access& access = stage_.accesses[footprint.access];
        const ExprId plain = build_.sub(cell, frame.origin_at_cell(access.array, cell));
        if (!placement.range || footprint.kind == Footprint::Kind::Fixed) return plain;
        const ExprId origin = build_.sub(cells_.at(kernel_[placement.anchor].var), placement.anchor);
        const auto from = known(origin);
        const auto to = known(build_.sub(cell, plain));
        if (!from || !to || frame.window(placement.level).spans().size() > 1 ||
            frame.demand().window(access.array).spans().size() > 1)
            return plain;

        Affine sum = affine(kernel_, cell);
        const auto cancel = [&](Affine terms, std::int64_t scale) -> ExprId {
            const prepare::Wide step = terms.coefficient(origin);
            const prepare::Wide gap = step * *from - prepare::Wide{scale} * *to;
            if (step == 0 || gap < -thin || gap > thin) return {};
            std::erase_if(terms.terms, [&](const auto& term) { return term.first == origin; });
            return build_.add(build_.make(terms), build_.index(static_cast<std::int64_t>(gap)));
        };
        if (const ExprId direct = cancel(sum, 1)) return direct;
        for (auto term = sum.terms.begin(); term != sum.terms.end(); ++term) {
            const Expr& quotient = kernel_[term->first];
            const auto divisor = quotient.op == Op::FloorDiv ? integer_of(kernel_, quotient.args[1]) : std::nullopt;
            if (term->second != 1 || divisor.value_or(0) < 1) continue;
            const ExprId numerator = cancel(affine(kernel_, quotient.args[0]), *divisor);
            if (!numerator) continue;
            sum.terms.erase(term);
            return build_.add(build_.make(sum), build_.binary(Op::FloorDiv, numerator, quotient.args[1]));
        }
        return plain;
    }

    ExprId local_load(ExprId id, Expr load) {
        const std::vector<ExprId> subscripts(kernel_[id].args.begin(),
                                             kernel_[id].args.begin() + std::ssize(load.borders));
        for (auto& [dimension, frame] : frames_) {
            if (!frame.dimension().arrays.contains(load.var)) continue;
            const Placement& placement = stage_.along[dimension];
            const Footprint& footprint = footprint_of(dimension, load.var, subscripts, id);
            const std::int64_t extent = frame.dimension().arrays.at(load.var).extent;
            ExprId& subscript = load.args[footprint.axis];
            Border& border = load.borders[footprint.axis];
            if (border != Border::Constant && frame.demand().window(load.var).empty()) return build_.zero(load.type);
            if (footprint.is_near && footprint.cells == Span{0, 1}) {
                subscript = placement.anchor;
                continue;
            }
            const auto cell = fixed_cell(footprint);
            if (border == Border::Inside) border = Border::Nearest;
            if (footprint.is_near) {
                subscript =
                    build_.add(build_.sub(subscript, cells_.at(kernel_[placement.anchor].var)), placement.anchor);
            } else if (cell && *cell >= 0 && *cell < extent) {
                subscript = fixed_place(frame, load.var, *cell);
            } else {
                if (placement.period > 0 && footprint.kind == Footprint::Kind::Offset)
                    subscript =
                        build_.remap(std::exchange(border, Border::Nearest), subscript, frame.input("period", extent));
                subscript = shifted(dimension, footprint, subscript);
            }
        }
        return build_.make(std::move(load));
    }

    /// The expression's own value, from the rank's windows.
    ExprId expression(ExprId id) {
        Expr node = kernel_[id];
        if (node.op == Op::Read && cells_.contains(node.var)) return cells_.at(node.var);
        if (node.args.empty()) return id;
        if (const auto done = done_.find(id); done != done_.end()) return done->second;
        for (ExprId& arg : node.args) arg = expression(arg);
        return done_[id] = node.op == Op::Load ? local_load(id, std::move(node)) : build_.make(std::move(node));
    }

    Call& call_;
    Kernel& kernel_;
    Builder build_;
    const Layout& layout_;
    std::map<std::size_t, Frame>& frames_;
    const Stage& stage_;

    /// The stage's indices now count places. This is the cell that each stands for.
    std::map<VarId, ExprId> cells_;
    std::map<std::size_t, ExprId> owned_;
    ExprId runs_ = build_.boolean(true);
    std::unordered_map<ExprId, ExprId> done_;
};

}  // namespace

Scalar empty_share(const Var& total, Update update) {
    // Only a negative zero leaves the sign of a recorded zero as it is.
    const bool keeps_signs = update == Update::Add && is_float(total.type) && !total.shape.empty();
    return keeps_signs ? Scalar::real(total.type, -0.0) : identity_of(update, total.type);
}

Block local_stage(Call& call, const Layout& layout, std::map<std::size_t, Frame>& frames, const Stage& stage) {
    return StageLocaliser(call, layout, frames, stage).localise();
}

}  // namespace tegula::ranks
