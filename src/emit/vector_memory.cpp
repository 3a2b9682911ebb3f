#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "emit/operations.h"
#include "emit/vector_loop.h"
#include "ir/fold.h"

namespace tegula::emit {

using namespace ir;

VectorLoop::Address VectorLoop::address_of(ExprId index) {
    Affine base = affine(kernel_, index);
    Affine rest{std::exchange(base.constant, 0)};
    const auto varies = [&](const auto& term) { return variation_.varies(term.first); };
    std::ranges::copy_if(base.terms, std::back_inserter(rest.terms), varies);
    std::erase_if(base.terms, varies);
    return {build_.make(base), rest};
}

std::string VectorLoop::row(VarId array, ExprId base) {
    return out_.remember(build_.load(array, {base}), Form::Pointer, "auto", true,
                         [&] { return fmt::format("{} + {}", out_.name_of(array), out_.scalar(base)); });
}

void VectorLoop::find_rows() {
    const auto find_row = [&](VarId array, ExprId index) {
        if (variation_.varies(array) || !variation_.varies(index)) return;
        const ExprId base = address_of(index).base;
        if (out_.is_fixed_here(base)) row(array, base);
    };
    walk(loop_.body, [&](const Stmt& stmt) {
        const auto* store = as<Store>(stmt);
        if (store != nullptr && !store->subscripts.empty()) find_row(store->var, store->subscripts[0]);
    });
    for (const ExprId id : all_exprs(kernel_, loop_.body)) {
        if (kernel_[id].op == Op::Load) find_row(kernel_[id].var, kernel_[id].args[0]);
    }
}

/// The loads of a tile's rows that every turn makes, and that the next makes again, in order along each row.
std::vector<VectorLoop::Carried> VectorLoop::repeated_loads() {
    std::vector<ExprId> roots;
    for (const Stmt& stmt : loop_.body) std::ranges::copy(exprs_of(stmt), std::back_inserter(roots));
    const decltype(Affine::terms) along_row{{build_.read(loop_.range.var), 1}};
    std::map<std::tuple<VarId, ExprId, std::int64_t>, ExprId> loads;
    for (const ExprId id : all_exprs(kernel_, roots)) {
        const Expr& load = kernel_[id];
        if (load.op != Op::Load || load.type == Type::Bool || variation_.varies(load.var) || out_.is_argument(load.var))
            continue;
        const Address address = address_of(load.args[0]);
        if (address.rest.terms == along_row && out_.is_fixed_here(address.base))
            loads[{load.var, address.base, address.rest.constant}] = id;
    }
    std::vector<Carried> repeated;
    for (auto [place, id] : std::vector<std::pair<decltype(loads)::key_type, ExprId>>(loads.begin(), loads.end())) {
        std::get<2>(place) += loop_.range.step;
        if (loads.contains(place)) repeated.push_back({id, loads.at(place)});
    }
    return repeated;
}

/// Turns are independent, so no store of one can change what the next loads.
void VectorLoop::start_carrying(const std::string& begin, const std::string& end) {
    if (!loop_.masked) carried_ = repeated_loads();
    if (std::ssize(carried_) > plan::most_carried_vectors(loop_.lanes * mask_bytes())) carried_.clear();
    for (const Carried& one : carried_) {
        const Expr& load = kernel_[one.load];
        const Address address = address_of(load.args[0]);
        const std::string start = row(load.var, address.base);
        in_registers_[one.load] = out_.fresh_name("kept");
        out_.line(fmt::format("{0} {1} = {2} < {3} ? load<{0}>({4} + ({2} + {5})) : {0}{{}};", type_of(load.type),
                              in_registers_[one.load], begin, end, start, address.rest.constant));
    }
}

void VectorLoop::load_ahead() {
    for (const Carried& one : carried_) {
        if (in_registers_.contains(one.ahead)) continue;
        const std::string name = in_registers_[one.ahead] = out_.fresh_name("ahead");
        out_.line(fmt::format("{} const {} = held({});", type_of(kernel_[one.ahead].type), name, load(one.ahead)));
    }
}

void VectorLoop::carry() {
    for (const Carried& one : carried_)
        out_.line(fmt::format("{} = {};", in_registers_.at(one.load), in_registers_.at(one.ahead)));
}

/// The Remap by which a load takes consecutive elements of an argument's row under a border, if it does.
const Expr* VectorLoop::remapped_run(const Expr& load) {
    if (load.op != Op::Load || !out_.is_argument(load.var)) return nullptr;
    const Affine rest = address_of(load.args[0]).rest;
    if (rest.terms.size() != 1 || rest.terms.front().second != 1) return nullptr;
    const Expr& term = kernel_[rest.terms.front().first];
    return term.op == Op::Remap && variation_.stride(term.args[0]) == 1 && !variation_.varies(term.args[1]) ? &term
                                                                                                            : nullptr;
}

/// A Select that is a load under a constant border; nothing if it is any other.
std::string VectorLoop::load_or_fill(const Expr& select) {
    const Expr& test = kernel_[select.args[0]];
    const Expr& load = kernel_[select.args[1]];
    const Expr* run = select.type == Type::Bool ? nullptr : remapped_run(load);
    if (run == nullptr || test.op != Op::InRange || test.args != run->args) return "";
    const auto [base, rest] = address_of(load.args[0]);
    const auto [window, offset] = window_of(test);
    return fmt::format("load_or_fill({} + {}, {}, {}, {}, {}, {})", row(load.var, base), rest.constant,
                       out_.scalar(test.args[0]), out_.scalar(test.args[1]), window, offset, vector(select.args[2]));
}

/// A load such as a[x // 2], in which neighbouring lanes share elements; nothing if it is any other.
std::string VectorLoop::load_repeating(const Expr& load) {
    const auto [base, rest] = address_of(load.args[0]);
    if (loop_.masked || rest.terms.size() != 1 || rest.terms.front().second != 1) return "";
    const auto rate = variation_.fractional_stride(rest.terms.front().first);
    if (!rate) return "";
    return fmt::format("blocks::load_repeating<{}, {}, {}>({} + {}, {})", stored_type_of(load.type), rate->step,
                       rate->divisor, row(load.var, base), rest.constant, out_.scalar(rate->numerator));
}

/// From one of the cell's own arrays, whose elements are vectors.
std::string VectorLoop::load_own(const Expr& load) {
    const std::string& array = out_.name_of(load.var);
    if (!variation_.varies(load.args[0])) return fmt::format("{}[{}]", array, out_.scalar(load.args[0]));
    return by_lanes(type_of(load.type), fmt::format("{}[{}][lane]", array, in_lane(load.args[0])),
                    masks_.counts_differ ? chosen() : "");
}

std::string VectorLoop::load(ExprId id) {
    const Expr& expr = kernel_[id];
    if (variation_.varies(expr.var)) return load_own(expr);
    const auto [base, rest] = address_of(expr.args[0]);
    const std::string start = row(expr.var, base);
    const std::string type = stored_type_of(expr.type);
    const ExprId offset = build_.make(rest);
    std::string loaded;
    if (variation_.stride(offset) == 1) {
        loaded = loop_.masked ? fmt::format("load_first<{}>({} + {}, count)", type, start, out_.scalar(offset))
                              : fmt::format("load<{}>({} + {})", type, start, out_.scalar(offset));
    } else if (const Expr* term = remapped_run(expr)) {
        loaded = fmt::format("load_bordered<{}, {}>({} + {}, {}, {})", type, border_function(term->borders[0]), start,
                             rest.constant, out_.scalar(term->args[0]), out_.scalar(term->args[1]));
    }
    if (loaded.empty()) loaded = load_interleaved(expr);
    if (loaded.empty()) loaded = load_repeating(expr);
    if (loaded.empty()) loaded = gather(expr);
    if (loaded.empty())
        loaded = by_lanes(type, fmt::format("{}[{}]", start, in_lane(offset)), masks_.counts_differ ? chosen() : "");
    return expr.type == Type::Bool ? fmt::format("(Mask)(convert<Mask>({}) != 0)", loaded) : loaded;
}

void VectorLoop::write(const Store& store) {
    if (hold_back(store)) return;
    store_held(store.var);
    const Type type = kernel_[store.var].type;
    const auto [base, rest] = address_of(store.subscripts[0]);
    const std::string start = row(store.var, base);
    const ExprId offset = build_.make(rest);
    if (variation_.stride(offset) != 1 || !chosen().empty()) {
        const std::string target = fmt::format("{}[{}]", start, in_lane(offset));
        const std::string value = out_.updated(store.update, type, target, in_lane(store.value));
        return out_.line(fmt::format("{} {} = {};", each_lane(chosen()), target, value));
    }
    const ExprId combined =
        store.update == Update::Set
            ? store.value
            : build_.binary(operation_of(store.update), build_.load(store.var, store.subscripts), store.value);
    std::string value = vector(combined);
    if (type == Type::Bool) value = fmt::format("convert<{}>(-{})", stored_type_of(type), value);
    const char* function = loop_.masked                               ? "store_first"
                           : store.manner == Store::Manner::Streaming ? "store_streaming"
                                                                      : "store";
    out_.line(
        fmt::format("{}({} + {}, {}{});", function, start, out_.scalar(offset), value, loop_.masked ? ", count" : ""));
}

}  // namespace tegula::emit
