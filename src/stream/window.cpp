#include "stream/window.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/fold.h"

namespace tegula::stream {
namespace {

using namespace ir;
using Mark = Window::Mark;

/// The marks that every window has. Its origin, its start and that of the next are counted in periods.
enum Fixed : std::uint8_t { Origin, Start, NextStart, IsFirst, IsLast, HasEarlier, Length, FixedMarks };

constexpr std::int64_t far = std::int64_t{1} << 61;
/// A loop in a cell that may take more turns than this could hang on the cells that are wrong.
constexpr std::int64_t most_blind_turns = 1 << 20;
constexpr std::int64_t most_carried_copies = 1 << 24;

void append(Block& to, Block more) { std::ranges::move(more, std::back_inserter(to)); }

/// Gives the call's size a value, and its streamed parameters their shapes.
void set_length(Call& call, VarId size, std::int64_t length) {
    call.arguments[call.kernel[size].name] = Array::of(Scalar::integer(Type::I64, length));
    for (const VarId input : call.kernel.inputs) {
        const std::vector<ExprId>& shape = call.kernel[input].shape;
        if (!shape.empty() && reads_of(call.kernel, shape[0]).contains(size))
            call.arguments[call.kernel[input].name] = outline_of(call.kernel, call.arguments, input);
    }
}

class WindowWriter {
public:
    WindowWriter(Call& call, const Flow& flow, std::vector<std::string>& carried, std::vector<Mark>& marks)
        : call_(call),
          kernel_(call.kernel),
          build_(kernel_),
          intervals_(call),
          flow_(flow),
          carried_(carried),
          marks_(marks),
          table_(kernel_.add(Var{Window::marks_name, Type::I64, {build_.index(0)}, Role::Input})) {}

    void write(const Block& body) {
        Block written = block(body);
        append(declarations_, std::move(written));
        kernel_.body = std::move(declarations_);
        const std::int64_t count = FixedMarks + std::ssize(marks_);
        kernel_[table_].shape = {build_.index(count)};
        kernel_.inputs.push_back(table_);
        call_.arguments[Window::marks_name] = Array::zeros(Type::I64, {count});
    }

private:
    /// A loop around the statement in hand.
    struct Turn {
        ExprId number;
        std::int64_t count = 0;
        bool in_order = false;
    };

    /// What the size stands for.
    enum class End : std::uint8_t { Declared, Window };

    ExprId fixed(Fixed mark) { return build_.load(table_, {build_.index(mark)}); }
    ExprId flag(Fixed mark) { return build_.convert(Type::Bool, fixed(mark)); }
    ExprId entries(Fixed periods, Fraction rate) {
        return build_.mul(fixed(periods), build_.index(index_at(rate, flow_.period)));
    }
    ExprId less(ExprId a, ExprId b) { return build_.binary(Op::Lt, a, b); }

    /// A mark that has a margin for each turn of the Fors around the statement.
    ExprId mark(Mark::Kind kind, Fraction rate, const std::vector<Fraction>& margins) {
        const ExprId first = build_.index(FixedMarks + std::ssize(marks_));
        const bool same = std::ranges::count(margins, margins.front()) == std::ssize(margins);
        for (std::size_t i = 0; i < (same ? 1 : margins.size()); ++i) marks_.push_back({kind, rate, margins[i]});
        ExprId visit = build_.index(0);
        for (const Turn& turn : turns_) {
            if (turn.in_order && !same) visit = build_.add(build_.mul(visit, build_.index(turn.count)), turn.number);
        }
        return build_.load(table_, {build_.add(first, visit)});
    }

    /// Takes the window's origin out of an operation where that is exact, so that it cancels in subscripts.
    ExprId without_origin(Expr node) {
        if (node.args.size() != 2 || kernel_[node.args[0]].type != Type::I64) return build_.make(std::move(node));
        const ExprId origin = fixed(Origin);
        const auto periods = [&](ExprId expr) { return affine(kernel_, expr).coefficient(origin); };
        const auto shifted = [&](ExprId expr, std::int64_t by) {
            return build_.add(expr, build_.mul(origin, build_.index(by)));
        };
        if (node.op == Op::Mul && periods(node.args[0]) == 0) std::swap(node.args[0], node.args[1]);
        const std::int64_t left = periods(node.args[0]);
        const std::int64_t right = periods(node.args[1]);
        const auto known = reads_of(kernel_, node.args[1]).contains(flow_.size)
                               ? std::nullopt
                               : known_value(kernel_, call_.arguments, node.args[1]);
        const std::int64_t factor = known ? known->as_int() : 0;
        // A large factor is a hash or a phase step. Its value must stay out of the code.
        const bool scales = factor > 0 && factor <= 1 << 24 && std::abs(left) < std::int64_t{1} << 32;
        const bool divides = scales && left % factor == 0;
        const bool compares = node.op == Op::Lt || node.op == Op::Le || node.op == Op::Eq || node.op == Op::Ne;
        std::optional<std::int64_t> moved;
        if (in_position_ && scales && node.op == Op::Mul) moved = left * factor;
        if (divides && node.op == Op::FloorDiv && in_position_) moved = left / factor;
        if (divides && node.op == Op::Mod && in_position_) moved = 0;
        if (in_position_ && left == right && (compares || node.op == Op::Min || node.op == Op::Max))
            moved = compares ? 0 : left;
        if (left == 0 || !moved) return build_.make(std::move(node));
        node.args = {shifted(node.args[0], -left), shifted(node.args[1], -right)};
        const ExprId local = build_.make(std::move(node));
        return *moved == 0 ? local : shifted(local, *moved);
    }

    /// Subscripts count from the window's origin.
    void place(VarId var, std::vector<ExprId>& operands, End end) {
        const bool outer = in_position_;
        for (std::size_t i = 0; i < operands.size(); ++i) {
            in_position_ = i < kernel_[var].shape.size();
            operands[i] = value(operands[i], end);
        }
        in_position_ = outer;
        if (const auto array = flow_.arrays.find(var); array != flow_.arrays.end()) {
            ExprId& subscript = operands[array->second.axis];
            subscript = build_.sub(subscript, entries(Origin, array->second.extent.rate));
        }
    }

    /// The expression's value in the whole call.
    ExprId value(ExprId id, End end) {
        const std::tuple key{id, end, in_position_};
        if (const auto done = values_.find(key); done != values_.end()) return done->second;
        Expr node = kernel_[id];
        if (node.var == flow_.size) return end == End::Window ? build_.add(id, entries(Origin, 1)) : fixed(Length);
        if (node.op == Op::Read && rates_.contains(node.var))
            return build_.add(id, entries(Origin, rates_.at(node.var)));
        if (node.op == Op::Load && flow_.head_loads.contains(id) && !at_start_) {
            for (ExprId& arg : node.args) arg = value(arg, end);
            node.var = heads_.at(node.var);
            return values_[key] = build_.make(std::move(node));
        }
        if (node.op == Op::Load) {
            place(node.var, node.args, end);
            return values_[key] = build_.make(std::move(node));
        }
        const bool tests_end = flow_.end_tests.contains(id);
        const bool outer = std::exchange(in_position_, in_position_ || tests_end);
        for (ExprId& arg : node.args) arg = value(arg, tests_end ? End::Window : end);
        const ExprId result = node.args == kernel_[id].args ? id : without_origin(std::move(node));
        in_position_ = outer;
        return values_[key] = result;
    }

    /// The statement's own expressions, rewritten.
    void rewrite_own(Stmt& stmt) {
        const End end = at_end_ ? End::Window : End::Declared;
        if (auto* store = as<Store>(stmt)) {
            place(store->var, store->subscripts, end);
            store->value = value(store->value, end);
            return;
        }
        for (ExprId* expr : exprs_of(stmt)) *expr = value(*expr, end);
    }

    /// Runs `body` for each cell of a shape.
    template <class Body>
    Block each_cell(const std::vector<ExprId>& shape, const Body& body) {
        Each each;
        std::vector<ExprId> cell;
        for (const ExprId extent : shape) {
            each.ranges.push_back({kernel_.add(Var{"i", Type::I64, {}, Role::Index}), build_.index(0), extent});
            cell.push_back(build_.read(each.ranges.back().var));
        }
        each.body = body(cell);
        return shape.empty() ? std::move(each.body) : Block{std::move(each)};
    }

    /// A parameter and a result that hold an array for each turn of the loops around the statement.
    struct Keeper {
        VarId before;
        VarId after;
        std::vector<ExprId> turn;

        std::vector<ExprId> at(const std::vector<ExprId>& cell) const {
            std::vector<ExprId> subscripts = turn;
            subscripts.insert(subscripts.end(), cell.begin(), cell.end());
            return subscripts;
        }
    };

    Keeper keeper(VarId var, Scalar first, const std::vector<ExprId>& shape) {
        Var kept{fmt::format("{} carried {}", kernel_[var].name, carried_.size()), first.type, {build_.index(1)}};
        Keeper keeper{.turn = {build_.index(0)}};
        Wide copies = 1;
        for (const Turn& turn : turns_) {
            if ((copies *= turn.count) > most_carried_copies) {
                throw Error(fmt::format("kernel '{}' cannot be streamed: the loops around '{}' take too many steps",
                                        kernel_.name, kernel_[var].name));
            }
            kept.shape.push_back(build_.index(turn.count));
            keeper.turn.push_back(turn.number);
        }
        kept.shape.insert(kept.shape.end(), shape.begin(), shape.end());
        keeper.after = kernel_.add(kept);
        kept.role = Role::Input;
        keeper.before = kernel_.add(kept);
        kernel_.inputs.push_back(keeper.before);
        kernel_.results.push_back({kept.name, keeper.after});
        declarations_.emplace_back(Declare{keeper.after});
        carried_.push_back(kept.name);
        const Array start = Array::zeros(first.type, shape_of(kernel_, call_.arguments, keeper.before));
        for (std::int64_t i = 0; first.bits != 0 && i < start.size(); ++i) start.set(i, first);
        call_.arguments[kept.name] = start;
        return keeper;
    }

    Scalar zero_of(VarId var) const { return Scalar::integer(kernel_[var].type, 0); }

    VarId declare_like(VarId var, std::vector<ExprId> shape, Block& out) {
        const VarId made = kernel_.add(Var{kernel_[var].name, kernel_[var].type, std::move(shape)});
        out.emplace_back(Declare{made});
        return made;
    }

    void carry_state(VarId var, Block& before, Block& after) {
        const std::vector<ExprId> shape = kernel_[var].shape;
        const Keeper kept = keeper(var, zero_of(var), shape);
        append(before, each_cell(shape, [&](const auto& cell) {
                   const ExprId earlier = build_.load(kept.before, kept.at(cell));
                   return Block{
                       Builder::store(var, cell, build_.select(flag(HasEarlier), earlier, build_.load(var, cell)))};
               }));
        append(after, each_cell(shape, [&](const auto& cell) {
                   return Block{Builder::store(kept.after, kept.at(cell), build_.load(var, cell))};
               }));
    }

    /// The window's cells start from nothing. A sum in f32 is carried in f64, or a long stream would stall it.
    void carry_total(VarId var, Update update, Block& before, Block& after) {
        const std::vector<ExprId> shape = kernel_[var].shape;
        const Type type = kernel_[var].type;
        const Type wide = update == Update::Add && type == Type::F32 ? Type::F64 : type;
        const Keeper kept = keeper(var, identity_of(update, wide), shape);
        const VarId saved = declare_like(var, shape, before);
        append(before, each_cell(shape, [&](const auto& cell) {
                   return Block{Builder::store(saved, cell, build_.load(var, cell)),
                                Builder::store(var, cell, build_.constant(identity_of(update, type)))};
               }));
        append(after, each_cell(shape, [&](const auto& cell) {
                   const auto join = [&](ExprId a, VarId b) {
                       return build_.binary(operation_of(update), a, build_.convert(wide, build_.load(b, cell)));
                   };
                   const ExprId total = join(build_.load(kept.before, kept.at(cell)), var);
                   return Block{Builder::store(kept.after, kept.at(cell), total),
                                Builder::store(var, cell, build_.convert(type, join(total, saved)))};
               }));
    }

    /// An element of a streamed array, or 0 past its end.
    ExprId load_or_zero(VarId var, std::vector<ExprId> cell) {
        std::vector<Border> borders(cell.size(), Border::Inside);
        borders[flow_.arrays.at(var).axis] = Border::Constant;
        cell.push_back(build_.constant(zero_of(var)));
        return build_.make({.op = Op::Load, .type = kernel_[var].type, .args = cell, .var = var, .borders = borders});
    }

    void carry_history(const Carry& carry, Block& before, Block& after) {
        const VarId var = carry.var;
        const std::size_t axis = flow_.arrays.at(var).axis;
        const Fraction rate = flow_.arrays.at(var).extent.rate;
        std::vector<ExprId> shape = kernel_[var].shape;
        const Fraction overlap =
            Fraction(flow_.history) + flow_.period - *std::min_element(carry.lags.begin(), carry.lags.end());
        shape[axis] = build_.index(std::max<std::int64_t>(1, index_at(rate, overlap)));
        const Keeper kept = keeper(var, zero_of(var), shape);
        const auto from = [&](Fixed start, std::vector<ExprId> cell) {
            cell[axis] = build_.add(cell[axis], build_.sub(entries(start, rate), entries(Origin, rate)));
            return cell;
        };
        const ExprId done = mark(Mark::Kind::Done, rate, carry.lags);
        append(before, each_cell(shape, [&](const auto& cell) {
                   const std::vector<ExprId> to = from(Start, cell);
                   Store store = Builder::store(var, to, build_.load(kept.before, kept.at(cell)));
                   return Block{If{less(to[axis], build_.min(done, kernel_[var].shape[axis])), {std::move(store)}}};
               }));
        append(after, each_cell(shape, [&](const auto& cell) {
                   return Block{Builder::store(kept.after, kept.at(cell), load_or_zero(var, from(NextStart, cell)))};
               }));
    }

    void carry_head(const Carry& carry, Block& before) {
        std::vector<ExprId> shape = kernel_[carry.var].shape;
        shape[flow_.arrays.at(carry.var).axis] = build_.index(carry.entries);
        const Keeper kept = keeper(carry.var, zero_of(carry.var), shape);
        const VarId head = heads_[carry.var] = declare_like(carry.var, shape, before);
        append(before, each_cell(shape, [&](const auto& cell) {
                   const ExprId entry = build_.select(flag(HasEarlier), build_.load(kept.before, kept.at(cell)),
                                                      load_or_zero(carry.var, cell));
                   return Block{Builder::store(head, cell, entry), Builder::store(kept.after, kept.at(cell), entry)};
               }));
    }

    /// Whether cells that see wrong values could fail the call, or never end.
    bool may_go_wrong(const Stmt& stmt) {
        bool risky = false;
        const auto check = [&](VarId var, const std::vector<ExprId>& subscripts, const std::vector<Border>& borders) {
            for (std::size_t axis = 0; axis < borders.size(); ++axis) {
                if (borders[axis] == Border::Inside || borders[axis] == Border::Constant) continue;
                risky = risky || intervals_.extent(var, axis) == 0 ||
                        (borders[axis] == Border::Checked && !intervals_.inside(subscripts[axis], var, axis));
            }
        };
        const auto visit = [&](const Stmt& inner) {
            for (const ExprId id : all_exprs(kernel_, exprs_of(inner)))
                check(kernel_[id].var, kernel_[id].args, kernel_[id].borders);
            if (const auto* store = as<Store>(inner)) check(store->var, store->subscripts, store->borders);
            if (const auto* let = as<Let>(inner)) intervals_.define(*let);
            risky = risky || as<Assert>(inner) != nullptr;
            for (const Range& range : ranges_of(inner)) {
                intervals_.define(range);
                risky = risky || (&inner != &stmt && intervals_.most_iterations(range) > most_blind_turns);
            }
        };
        visit(stmt);
        walk(*blocks_of(stmt).front(), visit);
        return risky;
    }

    /// Only the cells that this window settles run a recurrence, or add to a total.
    Block sweep(Stmt stmt, const Sweep& sweep) {
        const Range range = ranges_of(stmt)[sweep.range];
        rates_[range.var] = sweep.rate;
        Block& body = *blocks_of(stmt).front();
        rewrite_own(stmt);
        edit(body, [&](Stmt& inner) { rewrite_own(inner); });

        std::vector<Fraction> lags;
        std::vector<Fraction> spoilt;
        for (const Margins& visit : sweep.visits) {
            lags.push_back(visit.lag);
            spoilt.push_back(visit.spoilt);
        }
        const ExprId done = mark(Mark::Kind::Done, sweep.rate, lags);
        const ExprId settled = mark(Mark::Kind::Settled, sweep.rate, lags);
        const auto only_from = [&](ExprId first, Block guarded) {
            const ExprId cell = build_.read(range.var);
            return If{build_.binary(Op::And, build_.binary(Op::Le, first, cell), less(cell, settled)),
                      std::move(guarded)};
        };
        if (auto* loop = as<For>(stmt)) {
            loop->range = range;
            if (range.step == 1) {
                loop->range = {range.var, build_.max(range.begin, done), build_.min(range.end, settled)};
            } else {
                body = {only_from(done, std::move(body))};
            }
            return breaks_out(body) ? remember_break(std::move(*loop)) : Block{std::move(stmt)};
        }
        as<Each>(stmt)->ranges[sweep.range] = range;
        const bool risky = may_go_wrong(stmt);
        const VarSet locals = locals_of(body);
        const std::function<void(Block&)> guard_totals = [&](Block& block) {
            for (Stmt& inner : block) {
                for (Block* nested : blocks_of(inner)) guard_totals(*nested);
                const auto* store = as<Store>(inner);
                if (store != nullptr && !locals.contains(store->var) && !flow_.arrays.contains(store->var))
                    inner = only_from(done, {*store});
            }
        };
        guard_totals(body);
        if (risky) body = {only_from(mark(Mark::Kind::Right, sweep.rate, spoilt), std::move(body))};
        return {std::move(stmt)};
    }

    Block remember_break(For loop) {
        const VarId left = kernel_.add(Var{"left", Type::Bool});
        const std::function<void(Block&)> note = [&](Block& block) {
            for (std::size_t i = 0; i < block.size(); ++i) {
                if (as<If>(block[i]) != nullptr)
                    std::ranges::for_each(blocks_of(block[i]), [&](Block* arm) { note(*arm); });
                if (as<Break>(block[i]) == nullptr) continue;
                block.insert(block.begin() + static_cast<std::ptrdiff_t>(i++),
                             Builder::store(left, {}, build_.boolean(true)));
            }
        };
        note(loop.body);
        Block out{Declare{left}};
        Block after;
        carry_state(left, out, after);
        out.emplace_back(If{build_.unary(Op::Not, build_.read(left)), {std::move(loop)}});
        append(out, std::move(after));
        return out;
    }

    /// A statement that does not run along the stream.
    Stmt plain(const Stmt& original) {
        Stmt stmt = original;
        rewrite_own(stmt);
        if (const auto* let = as<Let>(stmt)) intervals_.define(*let);
        const std::size_t depth = turns_.size();
        for (const Range& range : ranges_of(stmt)) {
            intervals_.define(range);
            const ExprId passed = build_.sub(build_.read(range.var), range.begin);
            turns_.push_back({build_.binary(Op::FloorDiv, passed, build_.index(range.step)),
                              std::max<std::int64_t>(1, flow_.turns.at(&original)[turns_.size() - depth]),
                              as<For>(stmt) != nullptr});
        }
        const std::vector<const Block*> inner = blocks_of(original);
        for (std::size_t i = 0; i < inner.size(); ++i) *blocks_of(stmt)[i] = block(*inner[i]);
        turns_.resize(depth);
        return stmt;
    }

    Block statement(const Stmt& stmt) {
        if (const auto found = flow_.sweeps.find(&stmt); found != flow_.sweeps.end()) return sweep(stmt, found->second);
        const bool waits = !at_end_ && flow_.at_end.contains(&stmt);
        at_start_ = flow_.at_start.contains(&stmt);
        at_end_ = at_end_ || waits;
        Stmt written = plain(stmt);
        at_end_ = at_end_ && !waits;
        if (std::exchange(at_start_, false)) return {If{flag(IsFirst), {std::move(written)}}};
        auto* let = as<Let>(written);
        if (waits && let != nullptr)
            let->value = build_.select(flag(IsLast), let->value, build_.zero(kernel_[let->var].type));
        if (waits && let == nullptr) return {If{flag(IsLast), {std::move(written)}}};
        return {std::move(written)};
    }

    Block block(const Block& body) {
        Block out;
        for (const Stmt& stmt : body) {
            const auto outer_heads = heads_;
            Block after;
            const auto carries = flow_.carries.find(&stmt);
            for (const Carry& carry : carries == flow_.carries.end() ? std::vector<Carry>{} : carries->second) {
                if (carry.kind == Carry::Kind::State) carry_state(carry.var, out, after);
                if (carry.kind == Carry::Kind::Total) carry_total(carry.var, carry.update, out, after);
                if (carry.kind == Carry::Kind::History) carry_history(carry, out, after);
                if (carry.kind == Carry::Kind::Head) carry_head(carry, out);
            }
            values_.clear();
            append(out, statement(stmt));
            append(out, std::move(after));
            heads_ = outer_heads;
        }
        return out;
    }

    Call& call_;
    Kernel& kernel_;
    Builder build_;
    prepare::Intervals intervals_;
    const Flow& flow_;
    std::vector<std::string>& carried_;
    std::vector<Mark>& marks_;
    VarId table_;

    Block declarations_;
    std::vector<Turn> turns_;
    std::map<VarId, Fraction> rates_;  ///< Of the counters of sweeps.
    std::map<VarId, VarId> heads_;
    std::map<std::tuple<ExprId, End, bool>, ExprId> values_;
    bool at_start_ = false;
    bool at_end_ = false;
    bool in_position_ = false;  ///< The expression in hand is part of a subscript or of an end test.
};

}  // namespace

Window::Window(const Call& whole, const Flow& flow, std::int64_t length)
    : call_(whole), size_(flow.size), period_(flow.period) {
    set_length(call_, size_, length);
    WindowWriter(call_, flow, carried_, marks_).write(whole.kernel.body);
}

Call Window::call(std::int64_t length) const {
    Call call = call_;
    set_length(call, size_, length);
    return call;
}

Array Window::marks(const Span& span) const {
    const Array table = Array::zeros(Type::I64, {FixedMarks + std::ssize(marks_)});
    auto* marks = table.as<std::int64_t>();
    marks[Origin] = span.origin / period_;
    marks[Start] = span.start / period_;
    marks[NextStart] = span.next_start / period_;
    marks[IsFirst] = span.start == 0 ? 1 : 0;
    marks[IsLast] = span.last ? 1 : 0;
    marks[HasEarlier] = span.earlier ? 1 : 0;
    marks[Length] = span.length;
    marks += FixedMarks;
    for (const Mark& mark : marks_) {
        const auto at = [&](Fraction time) { return index_at(mark.rate, time - span.origin); };
        if (mark.kind == Mark::Kind::Right) *marks++ = span.start == 0 ? -far : at(mark.margin + span.start);
        if (mark.kind == Mark::Kind::Done) *marks++ = span.earlier ? at(-mark.margin + *span.earlier) : -far;
        if (mark.kind == Mark::Kind::Settled) *marks++ = span.last ? far : at(-mark.margin + span.reached);
    }
    return table;
}

}  // namespace tegula::stream
