#include "emit/vector_loop.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "emit/operations.h"
#include "ir/fold.h"

namespace tegula::emit {
namespace {

using namespace ir;

constexpr int few_sums = 16;

bool names_sum(const Kernel& kernel, const Stmt& stmt) {
    const auto* let = as<Let>(stmt);
    return let != nullptr && is_float(kernel[let->var].type) &&
           (kernel[let->value].op == Op::Add || kernel[let->value].op == Op::Sub);
}

std::string both(const std::string& mask, const std::string& other) {
    return mask.empty() ? other : other.empty() ? mask : fmt::format("({} & {})", mask, other);
}

/// Whether running an arm for no lane costs less than a branch that is hard to predict.
bool is_light(const Block& arm) {
    return std::ranges::all_of(arm, [](const Stmt& stmt) {
        return as<Break>(stmt) != nullptr || (as<Store>(stmt) != nullptr && as<Store>(stmt)->subscripts.empty());
    });
}

}  // namespace

VectorLoop::VectorLoop(Printer& printer, const For& loop)
    : out_(printer),
      kernel_(printer.kernel),
      build_(kernel_),
      loop_(loop),
      variation_(kernel_, loop.range.var, loop.body) {}

void VectorLoop::print() {
    const std::string begin = out_.scalar(loop_.range.begin);
    const std::string end = out_.scalar(loop_.range.end, true);
    out_.hoist(loop_);
    out_.braces("", [&] {
        out_.line(fmt::format("using Mask [[maybe_unused]] = Vector<i{}, {}>;", 8 * mask_bytes(), loop_.lanes));
        start_totals();
        find_rows();
        start_carrying(begin, end);
        const std::string x = out_.fresh_name("x");
        out_.braces(fmt::format("for (i64 {0} = {1}; {0} < {2}; {0} += {3})", x, begin, end, loop_.range.step), [&] {
            out_.define(loop_.range.var, x);
            if (loop_.masked) {
                out_.line(
                    fmt::format("const int count = {0} - {1} < {2} ? (int)({0} - {1}) : {2};", end, x, loop_.lanes));
            }
            out_.in_vector_loop = true;
            load_ahead();
            block(loop_.body);
            carry();
            out_.in_vector_loop = false;
        });
        for (const auto& [var, total] : totals_) {
            const Type type = kernel_[var].type;
            const std::string& name = out_.name_of(var);
            out_.line(fmt::format("TG_EACH_LANE({}) {} = {};", loop_.lanes, name,
                                  out_.updated(total.update, type, name, lane_of(total.name, type))));
        }
    });
}

int VectorLoop::mask_bytes() {
    int widest = 1;
    for (const ExprId id : all_exprs(kernel_, loop_.body)) {
        const VarId var = kernel_[id].var;
        if (kernel_[id].type != Type::I64 || kernel_[id].op == Op::Load ||
            (var && kernel_[var].role == Role::Mutable)) {
            widest = std::max(widest, variation_.varies(id) ? byte_size(kernel_[id].type) : 1);
        }
    }
    return std::min(widest, 64 / loop_.lanes);
}

void VectorLoop::start_totals() {
    walk(loop_.body, [&](const Stmt& stmt) {
        const auto* store = as<Store>(stmt);
        if (store == nullptr || !store->subscripts.empty() || variation_.varies(store->var) ||
            totals_.contains(store->var))
            return;
        const Type type = kernel_[store->var].type;
        const Total& total = totals_[store->var] = {out_.fresh_name("total"), store->update};
        out_.line(fmt::format("{} {} = {};", type_of(type), total.name,
                              splat(type, literal(identity_of(total.update, type)))));
    });
}

std::string VectorLoop::chosen() const { return both(masks_.live, masks_.taken); }

std::string VectorLoop::active() const {
    return both(chosen(), loop_.masked && masks_.live.empty() ? "(Mask)(iota<Mask>() < splat<Mask>(count))" : "");
}

void VectorLoop::block(const Block& body) {
    find_interleaved_loads(body);
    // g++ would undo the order in which sums are interleaved with each other, or with exponentials.
    const auto is_sum = [&](const Stmt& stmt) { return names_sum(kernel_, stmt); };
    const auto is_exponential = [&](const Stmt& stmt) {
        return as<Let>(stmt) != nullptr && kernel_[as<Let>(stmt)->value].op == Op::Exp;
    };
    const bool keeps_order = loop_.range.step > loop_.lanes || std::ranges::count_if(body, is_sum) > few_sums ||
                             std::ranges::any_of(body, is_exponential);
    for (std::span<const Stmt> rest = body; !rest.empty();) {
        const std::size_t in_step = define_exponentials(rest);
        if (in_step == 0) {
            store_before(rest.front());
            statement(rest.front(), keeps_order && is_sum(rest.front()));
        }
        rest = rest.subspan(std::max<std::size_t>(1, in_step));
    }
    store_held();
}

void VectorLoop::nested(const std::string& head, const std::function<void()>& body) {
    auto outer = std::exchange(loads_, {});
    out_.braces(head, body);
    loads_ = std::move(outer);
    forget_loads();
}

void VectorLoop::statement(const Stmt& stmt, bool in_order) {
    if (const auto* let = as<Let>(stmt); let != nullptr && variation_.varies(let->var)) {
        const std::string value = in_order ? "held(" + vector(let->value) + ")" : vector(let->value);
        out_.line(fmt::format("{} const {} = {};", type_of(kernel_[let->var].type), out_.define(let->var), value));
    } else if (const auto* node = as<Declare>(stmt)) {
        declare(node->var);
    } else if (const auto* store = as<Store>(stmt)) {
        if (variation_.varies(store->var) || store->subscripts.empty()) {
            assign(*store);
        } else {
            write(*store);
            forget_loads();
        }
        out_.forget_changing();
    } else if (const auto* inner = as<For>(stmt)) {
        repeat(*inner);
    } else if (const auto* branch = as<If>(stmt)) {
        choose(*branch);
    } else if (const auto* check = as<Assert>(stmt)) {
        require(*check);
    } else if (as<Break>(stmt) != nullptr) {
        leave();
    } else {
        out_.block({stmt});
    }
}

void VectorLoop::declare(VarId var) {
    const Var& info = kernel_[var];
    const std::string extent =
        info.shape.empty() ? "" : fmt::format("[{}]", std::max<std::int64_t>(1, kernel_[info.shape[0]].value.as_int()));
    out_.line(fmt::format("{} {}{}{};", type_of(info.type), out_.define(var), extent, info.starts_unset ? "" : "{}"));
    depths_[var] = masks_.depth;
}

/// A store to one of the cell's own variables, or to a total.
void VectorLoop::assign(const Store& store) {
    const Type type = kernel_[store.var].type;
    const bool is_total = totals_.contains(store.var);
    std::string target = is_total ? totals_.at(store.var).name : out_.name_of(store.var);
    if (!store.subscripts.empty() && variation_.varies(store.subscripts[0])) {
        target += "[" + in_lane(store.subscripts[0]) + "]";
        const std::string value = out_.updated(store.update, type, lane_of(target, type), in_lane(store.value));
        return out_.line(fmt::format("{} {}[lane] = {}{};", each_lane(chosen()), target, value,
                                     type == Type::Bool ? " ? -1 : 0" : ""));
    }
    if (!store.subscripts.empty()) target += "[" + out_.scalar(store.subscripts[0]) + "]";
    std::string value = vector(store.value);
    if (store.update != Update::Set) value = combine(operation_of(store.update), type, target, value);
    // A variable that was declared under the same masks is never seen in the lanes that they leave out.
    const std::string mask = is_total ? active() : depths_.at(store.var) == masks_.depth ? "" : chosen();
    out_.line(mask.empty() ? fmt::format("{} = {};", target, value)
                           : fmt::format("{0} = choose({1}, {2}, {0});", target, mask, value));
}

void VectorLoop::choose(const If& branch) {
    if (!variation_.varies(branch.condition)) {
        nested(fmt::format("if ({})", out_.scalar(branch.condition)), [&] { block(branch.then); });
        if (!branch.otherwise.empty()) nested("else", [&] { block(branch.otherwise); });
        return;
    }
    const std::string condition = vector(branch.condition, true);
    const Masks outer = masks_;
    ++masks_.depth;
    for (const Block* arm : {&branch.then, &branch.otherwise}) {
        if (arm->empty()) continue;
        masks_.taken = out_.fresh_name("taken");
        out_.line(fmt::format("Mask const {} = {};", masks_.taken,
                              both((arm == &branch.then ? "" : "~") + condition, outer.taken)));
        nested(is_light(*arm) ? "" : fmt::format("if (any({}))", active()), [&] { block(*arm); });
    }
    masks_ = outer;
    if (masks_.in_own_loop && masks_.taken.empty() && (breaks_out(branch.then) || breaks_out(branch.otherwise)))
        out_.line(fmt::format("if (!any({})) break;", masks_.live));
}

void VectorLoop::repeat(const For& loop) {
    const Masks outer = masks_;
    masks_.in_own_loop = variation_.diverges(loop);
    if (masks_.in_own_loop) {
        repeat_under_mask(loop);
    } else {
        // The bounds are scalars, so they print no shuffles.
        auto loads = std::exchange(loads_, {});
        out_.loop(loop, [&] { block(loop.body); });
        loads_ = std::move(loads);
        forget_loads();
    }
    masks_ = outer;
}

/// A loop that lanes leave at different times runs until the last has left. Its counter is a scalar if all start
/// together.
void VectorLoop::repeat_under_mask(const For& loop) {
    const Range& range = loop.range;
    const bool apart = variation_.varies(range.var);
    const bool ends_apart = apart || variation_.varies(range.end);
    const ExprId bound = ends_apart && !apart ? narrowest_end(kernel_, range) : range.end;
    const Type type = kernel_[bound].type;
    const std::string begin = apart ? vector(range.begin) : out_.scalar(range.begin);
    const std::string end = ends_apart ? vector(bound, true) : out_.scalar(bound, true);
    const std::string live = out_.fresh_name("live");
    out_.line(fmt::format("Mask {} = {};", live, active().empty() ? "~Mask{}" : active()));
    masks_ = {live, "", true, masks_.counts_differ || apart, masks_.depth + 1};

    const std::string counter = out_.fresh_name(kernel_[range.var].name);
    const char before = range.step > 0 ? '<' : '>';
    nested(fmt::format("for ({0} {1} = {2}; {3}; {1} += {4})", apart ? type_of(Type::I64) : "i64", counter, begin,
                       ends_apart ? "" : fmt::format("{} {} {}", counter, before, end),
                       literal(Scalar::integer(Type::I64, range.step))),
           [&] {
               out_.define(range.var, counter);
               if (ends_apart) {
                   out_.line(fmt::format("{} &= convert<Mask>({} {} {});", live, apart ? counter : splat(type, counter),
                                         before, end));
                   out_.line(fmt::format("if (!any({})) break;", live));
               }
               block(loop.body);
           });
}

void VectorLoop::leave() {
    const bool some_stay = masks_.in_own_loop && !masks_.taken.empty();
    out_.line(some_stay ? fmt::format("{} &= ~{};", masks_.live, masks_.taken) : "break;");
}

void VectorLoop::require(const Assert& check) {
    const std::string failed = out_.fresh_name("failed");
    const std::string condition = vector(check.condition);
    out_.line(fmt::format("Mask const {} = {};", failed, both("~" + condition, active())));
    nested(fmt::format("if (any({}))", failed), [&] {
        std::vector<std::string> details;
        for (const ExprId detail : check.details) details.push_back(in_lane(detail));
        out_.line("int lane = 0;");
        out_.line(fmt::format("while ({}[lane] == 0) ++lane;", failed));
        out_.failure(check, details);
    });
}

void print_vector_loop(Printer& printer, const For& loop) { VectorLoop(printer, loop).print(); }

}  // namespace tegula::emit
