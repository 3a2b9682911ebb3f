#include "emit/printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "emit/operations.h"
#include "ir/fold.h"

namespace tegula::emit {
namespace {

using namespace ir;

/// Longer expressions are named even if they are used once, to keep lines readable.
constexpr std::size_t longest_inline = 72;

/// Whether threads wait for each other in the block, at a barrier or a shuffle.
bool waits(const Kernel& kernel, const Block& block) {
    bool found = false;
    walk(block, [&](const Stmt& stmt) {
        const auto* hint = as<Hint>(stmt);
        const auto* let = as<Let>(stmt);
        found = found || (let != nullptr && kernel[let->value].op == Op::Shuffle) ||
                (hint != nullptr && (hint->kind == Hint::Kind::Barrier || hint->kind == Hint::Kind::MemoryBarrier));
    });
    return found;
}

}  // namespace

Printer::Printer(Kernel& kernel, const lower::DeviceKernel& device, Dialect dialect, std::set<Type> wrapped)
    : kernel(kernel),
      device_(device),
      dialect_(dialect),
      wrapped_(std::move(wrapped)),
      threads_wait_(waits(kernel, device.body)) {
    for (const ExprId id : all_exprs(kernel, device.body)) {
        for (const ExprId arg : kernel[id].args) ++uses_[arg];
    }
    walk(device.body, [&](const Stmt& stmt) {
        for (const ExprId id : exprs_of(stmt)) ++uses_[id];
        const auto* hint = as<Hint>(stmt);
        if (hint != nullptr && hint->kind == Hint::Kind::Alias) aliases_.insert(hint->arrays[0]);
    });
}

void Printer::line(const std::string& text) { text_.append(4 * scopes_.size(), ' ').append(text).push_back('\n'); }

void Printer::braces(const std::string& head, const std::function<void()>& body) {
    line(head.empty() ? "{" : head + " {");
    forget_changing();
    scopes_.emplace_back();
    body();
    for (const Key& key : scopes_.back().names) fixed_names_.erase(key);
    for (const VarId var : scopes_.back().vars) vars_.erase(var);
    scopes_.pop_back();
    forget_changing();
    line("}");
}

std::string Printer::fresh_name(const std::string& hint) {
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    std::string name;
    for (const char c : hint.substr(0, 24)) {
        if (is_letter(c) || (!name.empty() && c >= '0' && c <= '9')) name += c;
    }
    return fmt::format("{}_{}", name.empty() ? "v" : name, ++name_count_);
}

std::string Printer::define(VarId var, const std::string& name) {
    scopes_.back().vars.push_back(var);
    return vars_[var] = name.empty() ? fresh_name(kernel[var].name) : name;
}

const std::string& Printer::name_of(VarId var) const {
    const auto found = vars_.find(var);
    if (found == vars_.end()) internal_error(fmt::format("'{}' is used out of its scope", kernel[var].name));
    return found->second;
}

bool Printer::can_change(ExprId id) {
    if (const auto known = changes_.find(id); known != changes_.end()) return known->second;
    const Expr& expr = kernel[id];
    const auto is_constant = [&](const lower::DeviceKernel::Buffer& buffer) {
        return buffer.var == expr.var && buffer.constant;
    };
    const bool changes =
        (expr.var && kernel[expr.var].role == Role::Mutable && std::ranges::none_of(device_.buffers, is_constant)) ||
        std::ranges::any_of(expr.args, [&](ExprId arg) { return can_change(arg); });
    return changes_[id] = changes;
}

std::string Printer::remember(ExprId id, Form form, const std::string& type, bool named,
                              const std::function<std::string()>& spell) {
    const bool changes = form == Form::Pointer ? can_change(kernel[id].args[0]) : can_change(id);
    auto& names = changes ? changing_names_ : fixed_names_;
    if (const auto known = names.find({id, form}); known != names.end()) return known->second;
    const std::string text = spell();
    if (!named && !is_shared(id) && (text.size() <= longest_inline || id == being_named_)) return text;
    const std::string name = fresh_name(form == Form::Pointer ? "row" : "t");
    line(fmt::format("{} const {} = {};", type, name, text));
    if (!changes) scopes_.back().names.emplace_back(id, form);
    return names[{id, form}] = name;
}

std::string Printer::element(VarId array, ExprId index) {
    if (const auto constant = integer_of(kernel, index)) return fmt::format("{}[{}]", name_of(array), *constant);
    // The sum is inside the array, so it cannot overflow, and a GPU's compiler may fold its constant into the access.
    const Expr& sum = kernel[index];
    const auto offset = dialect_ != Dialect::Cpp && sum.op == Op::Add ? integer_of(kernel, sum.args[1]) : std::nullopt;
    if (!offset || *offset < -(1 << 30) || *offset > 1 << 30)
        return fmt::format("{}[{}]", name_of(array), scalar(index));
    return fmt::format("{}[{} {} {}]", name_of(array), scalar(sum.args[0]), *offset < 0 ? '-' : '+', std::abs(*offset));
}

std::string Printer::scalar(ExprId id, bool named) {
    const Expr& expr = kernel[id];
    if (expr.op == Op::Const) return literal(expr.value);
    if (expr.op == Op::Read) return name_of(expr.var);
    return remember(id, Form::Scalar, std::string(type_name(expr.type)), named, [&] {
        if (expr.op == Op::Load) {
            const std::string loaded = element(expr.var, expr.args[0]);
            return expr.type == Type::Bool ? "(" + loaded + " != 0)" : loaded;
        }
        std::vector<std::string> args;
        for (const ExprId arg : expr.args) args.push_back(scalar(arg, repeats_operands(expr)));
        return applied(expr, args);
    });
}

bool Printer::in_scratch(VarId array) const {
    return std::ranges::count(device_.scratch, array, &lower::DeviceKernel::Scratch::var) > 0;
}

bool Printer::is_argument(VarId array) const {
    return aliases_.contains(array) ||
           std::ranges::count(device_.buffers, array, &lower::DeviceKernel::Buffer::var) > 0;
}

bool Printer::is_fixed_here(ExprId id) {
    return !can_change(id) && std::ranges::all_of(reads_of(kernel, id), [&](VarId var) { return vars_.contains(var); });
}

void Printer::hoist(const For& loop) {
    if (dialect_ != Dialect::Cpp || in_vector_loop) return;
    // What stands under an If may be unsafe without it.
    std::vector<ExprId> roots;
    const std::function<void(const Block&)> collect = [&](const Block& body) {
        for (const Stmt& stmt : body) {
            std::ranges::copy(exprs_of(stmt), std::back_inserter(roots));
            if (const auto* inner = as<For>(stmt)) collect(inner->body);
        }
    };
    collect(loop.body);
    std::unordered_set<ExprId> fixed;
    std::set<ExprId> largest;
    for (const ExprId id : all_exprs(kernel, roots)) {
        const Expr& expr = kernel[id];
        const auto is_fixed = [&](ExprId arg) { return fixed.contains(arg); };
        if (!can_change(id) && (!expr.var || vars_.contains(expr.var)) && std::ranges::all_of(expr.args, is_fixed)) {
            fixed.insert(id);
        } else {
            std::ranges::copy_if(expr.args, std::inserter(largest, largest.end()), is_fixed);
        }
    }
    std::ranges::copy_if(roots, std::inserter(largest, largest.end()), [&](ExprId id) { return fixed.contains(id); });
    // Sums of indices are left to the C++ compiler, which can weigh them against its registers.
    for (const ExprId id : largest) {
        const auto is_costly = [&](ExprId part) { return kernel[part].op == Op::Load || is_float(kernel[part].type); };
        if (std::ranges::any_of(all_exprs(kernel, std::vector{id}), is_costly)) scalar(id, true);
    }
}

void Printer::block(const Block& body) {
    for (auto stmt = body.begin(); stmt != body.end(); ++stmt) {
        const auto* declare = as<Declare>(*stmt);
        const auto* first = declare != nullptr && stmt + 1 != body.end() ? as<Store>(*(stmt + 1)) : nullptr;
        if (first != nullptr && first->var == declare->var && first->subscripts.empty() &&
            first->update == Update::Set && !reads_of(kernel, first->value).contains(first->var)) {
            const std::string value = scalar(first->value);
            line(fmt::format("{} {} = {};", type_name(kernel[first->var].type), define(first->var), value));
            ++stmt;
        } else {
            std::visit([&](const auto& node) { statement(node); }, stmt->node());
        }
    }
}

void Printer::statement(const Let& let) {
    const ExprId outer = std::exchange(being_named_, let.value);
    const std::string value = scalar(let.value);
    being_named_ = outer;
    line(fmt::format("{} const {} = {};", type_name(kernel[let.var].type), define(let.var), value));
}

void Printer::statement(const Declare& declare) {
    const Var& var = kernel[declare.var];
    if (var.shape.empty()) return line(fmt::format("{} {} = 0;", type_name(var.type), define(declare.var)));
    const std::int64_t size = std::max<std::int64_t>(1, kernel[var.shape[0]].value.as_int());
    line(fmt::format("{} {}[{}]{};", stored_type(var.type), define(declare.var), size,
                     var.starts_unset ? "" : " = {0}"));
}

std::string Printer::applied(const Expr& expr, const std::vector<std::string>& args) const {
    // CUDA's spelling of integer arithmetic wraps with no help from the compiler.
    return operation(kernel, expr, args, wrapped_.contains(expr.type) ? Dialect::Cuda : dialect_);
}

std::string Printer::updated(Update update, Type type, const std::string& old, const std::string& value) const {
    return update == Update::Set ? value : applied({operation_of(update), type}, {old, value});
}

void Printer::statement(const Store& store) {
    const Type type = kernel[store.var].type;
    const std::string value = scalar(store.value, store.update == Update::Min || store.update == Update::Max);
    const std::string target = store.subscripts.empty() ? name_of(store.var) : element(store.var, store.subscripts[0]);
    if (store.manner == Store::Manner::Atomic && store.update == Update::Add) {
        const std::string bits = is_float(type) ? stored_type(type) : fmt::format("u{}", 8 * byte_size(type));
        const bool local = dialect_ == Dialect::OpenCl && in_scratch(store.var);
        line(fmt::format("add_{4}_{0}(({5} {0}*){1}, {2}, ({0}){3});", bits, name_of(store.var),
                         scalar(store.subscripts[0]), value, local ? "local" : "shared",
                         local ? "__local" : "TG_GLOBAL"));
    } else if (store.manner == Store::Manner::Atomic && dialect_ == Dialect::Cpp) {
        line(fmt::format("store_shared<{}>(&{}, {});", stored_type(type), target, value));
    } else {
        line(fmt::format("{} = {};", target, updated(store.update, type, target, value)));
    }
    forget_changing();
}

void Printer::statement(const For& node) {
    if (node.lanes > 1) return print_vector_loop(*this, node);
    loop(node, [&] { block(node.body); });
}

void Printer::loop(const For& loop, const std::function<void()>& body) {
    const Range& range = loop.range;
    const std::string begin = scalar(range.begin);
    const std::string end = scalar(range.end, true);
    hoist(loop);
    // Unrolling gains little where the loads are from shared memory or a hexagon's buffers, or where the plan has seen
    // to it, and makes the kernel spill.
    const auto is_scratch = [&](VarId var) { return in_scratch(var) || aliases_.contains(var); };
    const auto is_unrolled = [](const Stmt& stmt) { return as<For>(stmt) != nullptr && as<For>(stmt)->unrolled; };
    if (dialect_ == Dialect::Cuda && (loop.unrolled || std::ranges::any_of(loop.body, is_unrolled) ||
                                      std::ranges::any_of(reads_of(kernel, loop.body), is_scratch)))
        line(loop.unrolled ? "#pragma unroll" : "#pragma unroll 1");
    const std::string counter = fresh_name(kernel[range.var].name);
    // PoCL miscompiles loops that some threads leave early, so in OpenCL a thread that has failed carries on.
    const bool escapes = dialect_ == Dialect::Cuda && threads_wait_ && after_failure_.empty() &&
                         contains<Assert>(loop.body) && !waits(kernel, loop.body);
    if (escapes) after_failure_ = fresh_name("failed");
    braces(fmt::format("for (i64 {0} = {1}; {0} {2} {3}; {0} += {4})", counter, begin, range.step > 0 ? '<' : '>', end,
                       literal(Scalar::integer(Type::I64, range.step))),
           [&] {
               define(range.var, counter);
               body();
           });
    if (escapes) line(std::exchange(after_failure_, {}) + ":;");
}

void Printer::statement(const If& branch) {
    if (const auto known = integer_of(kernel, branch.condition))
        return block(*known != 0 ? branch.then : branch.otherwise);
    // A loop that streams is long. Unless g++ is told so, it gives the registers to short loops that are nested deeper.
    const auto streams = [](const Stmt& stmt) {
        return as<For>(stmt) != nullptr && std::ranges::any_of(as<For>(stmt)->body, [](const Stmt& inner) {
                   return as<Store>(inner) != nullptr && as<Store>(inner)->manner == Store::Manner::Streaming;
               });
    };
    std::string condition = scalar(branch.condition);
    if (dialect_ == Dialect::Cpp && branch.otherwise.empty() && std::ranges::any_of(branch.then, streams))
        condition = fmt::format("__builtin_expect({}, 1)", condition);
    braces(fmt::format("if ({})", condition), [&] { block(branch.then); });
    if (!branch.otherwise.empty()) braces("else", [&] { block(branch.otherwise); });
}

void Printer::failure(const Assert& check, const std::vector<std::string>& details) {
    line(fmt::format("fail({}, {}, {});", name_of(device_.failure), check.site.index + 1,
                     details.empty() ? "0, 0, 0" : fmt::format("{}", fmt::join(details, ", "))));
    if (!threads_wait_) line("return;");
    if (!after_failure_.empty()) line(fmt::format("goto {};", after_failure_));
}

void Printer::statement(const Assert& check) {
    braces(fmt::format("if (!{})", scalar(check.condition)), [&] {
        std::vector<std::string> details;
        for (const ExprId detail : check.details) details.push_back(scalar(detail));
        failure(check, details);
    });
}

void Printer::statement(const Hint& hint) {
    if (hint.kind == Hint::Kind::Prefetch) {
        return line(fmt::format("__builtin_prefetch(&{}, 0, 2);", element(hint.arrays[0], hint.args[0])));
    }
    if (hint.kind == Hint::Kind::Barrier) {
        line(dialect_ == Dialect::Cuda ? "__syncthreads();" : "barrier(CLK_LOCAL_MEM_FENCE);");
    } else if (hint.kind == Hint::Kind::MemoryBarrier) {
        line(dialect_ == Dialect::Cuda ? "__syncthreads();" : "barrier(CLK_GLOBAL_MEM_FENCE);");
    } else if (hint.kind == Hint::Kind::Alias) {
        std::string chosen;
        for (std::size_t i = 1; i + 1 < hint.arrays.size(); ++i)
            chosen += fmt::format("{} == {} ? {} : ", scalar(hint.args[0], true), i - 1, name_of(hint.arrays[i]));
        line(fmt::format("{}{}* const {} = {}{};", dialect_ == Dialect::OpenCl ? "__global " : "",
                         stored_type(kernel[hint.arrays[0]].type), define(hint.arrays[0]), chosen,
                         name_of(hint.arrays.back())));
    } else if (hint.kind == Hint::Kind::Correlate) {
        // An index into each array, the other arguments, and two constants.
        std::vector<std::string> args;
        for (std::size_t i = 0; i + 2 < hint.args.size(); ++i)
            args.push_back((i < hint.arrays.size() ? name_of(hint.arrays[i]) + " + " : "") + scalar(hint.args[i]));
        line(fmt::format("correlate<{}, {}, {}>({});", hint.lanes, scalar(hint.args.end()[-2]),
                         scalar(hint.args.back()), fmt::join(args, ", ")));
    } else if (hint.kind == Hint::Kind::WideCopy) {
        const std::string to = element(hint.arrays[0], hint.args[0]);
        const std::string from = element(hint.arrays[1], hint.args[1]);
        line(fmt::format("TG_WIDE_{}({}, {}, &{}, &{});", is_argument(hint.arrays[0]) ? "STORE" : "LOAD",
                         stored_type(kernel[hint.arrays[0]].type), hint.lanes, to, from));
    } else {
        const std::string row = element(hint.arrays[0], hint.args[0]);
        const std::string strips = element(hint.arrays[1], hint.args[1]);
        line(fmt::format("{}_strips<{}>(&{}, &{}, {});", hint.kind == Hint::Kind::ToStrips ? "to" : "from", hint.lanes,
                         row, strips, scalar(hint.args[2])));
    }
    forget_changing();
}

}  // namespace tegula::emit
