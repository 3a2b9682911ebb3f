#include "plan/gpu_registers.h"

#include <algorithm>

#include "plan/arithmetic.h"
#include "prepare/accesses.h"

namespace tegula::plan {
namespace {

using namespace ir;

// Beside those of a cell's values.
constexpr double plain_registers = 20;
constexpr double axis_registers = 2;
constexpr double reduction_registers = 12;
constexpr double staged_registers = 14;
constexpr double tile_registers = 32;
constexpr double time_loop_registers = 16;
constexpr double layer_registers = 4;
constexpr double member_registers = 5;  ///< In a time loop, whose boxes are worked out ahead of it.
constexpr double most_layers = 4;       ///< Or members, that add any.
constexpr double loop_registers = 8;
constexpr double call_registers = 4;
constexpr double hoisted_share = 1.7;  ///< Hoisted values bring their own operands and addresses.
constexpr double early_loads = 20;     ///< The most words that a compiler loads long before their use.
/// Beyond a few live values, the compiler saves up to this many by a better order.
constexpr double few_values = 12;
constexpr double reordering = 12;
/// The compiler is left this much more than the cell may need.
constexpr double headroom = 1.15;
constexpr double loop_headroom = 1.5;

double words_for(const Pressure& cell, double loads) {
    return std::max(cell.live, std::min(loads, early_loads)) + hoisted_share * cell.hoisted + cell.arrays +
           (cell.loops ? loop_registers : 0) + (cell.calls ? call_registers : 0);
}

/// What a cell's loops need depends on how they are unrolled, so they are not held to the estimate.
void set_registers(const GpuCosts& costs, double most, double likely, bool loops, KernelPlan& plan) {
    const int threads = plan.block_x * plan.block_y;
    const double allowed = std::min<double>(headroom * most, costs.gpu.max_registers_per_thread);
    plan.resident_blocks = loops ? 1 : costs.resident_blocks(threads, static_cast<int>(allowed), 0);
    plan.registers = static_cast<int>(std::min<double>(likely, costs.register_limit(threads, plan.resident_blocks)));
}

double words_of(Type type) { return type == Type::Bool ? 0 : std::max(1, byte_size(type) / 4); }

bool has_slow_path(const Kernel& kernel, const Expr& expr) {
    if (expr.op == Op::FloorDiv || expr.op == Op::Mod) return !integer_of(kernel, expr.args[1]);
    return (expr.op >= Op::Sqrt && expr.op <= Op::Tanh) || expr.op == Op::Div || expr.op == Op::Pow ||
           expr.op == Op::Atan2 || expr.op == Op::Hypot;
}

/// Numbers the values in the order in which they are printed, and finds how long each lives.
class Lifetimes {
public:
    Lifetimes(const Kernel& kernel, const Block& body, VarSet indices, const Member* member, VarId time)
        : kernel_(kernel), locals_(locals_of(body)), varying_(std::move(indices)), member_(member), time_(time) {
        visit(body);
    }

    Pressure pressure() {
        std::vector<double> changes(now_ + 2);
        for (const Life& life : lives_) {
            changes[life.first] += life.words;
            changes[life.last + 1] -= life.words;
        }
        double live = 0;
        for (const double change : changes) pressure_.live = std::max(pressure_.live, live += change);
        pressure_.arrays = static_cast<double>(arrays_.size());
        return pressure_;
    }

private:
    struct Life {
        std::size_t first = 0;
        std::size_t last = 0;
        double words = 0;
    };
    struct Value {
        bool varies = false;
        bool uses_time = false;
        bool is_free = true;  ///< A constant or an argument, which an instruction can name.
        std::optional<std::size_t> life;
    };

    std::size_t start_life(double words) {
        lives_.push_back({++now_, now_, words});
        return lives_.size() - 1;
    }

    void use(Value& value, Type type) {
        if (value.life) lives_[*value.life].last = std::max(lives_[*value.life].last, now_);
        if (value.varies || value.is_free) return;
        pressure_.hoisted += words_of(type);
        if (value.uses_time) pressure_.per_step += words_of(type);
        value.is_free = true;
    }

    Value& visit(ExprId id) {
        const Expr& expr = kernel_[id];
        if (const auto local = variables_.find(expr.var); local != variables_.end() && expr.op == Op::Read)
            return local->second;
        if (const auto known = values_.find(id); known != values_.end()) return known->second;
        Value value{varying_.contains(expr.var) || locals_.contains(expr.var), time_ && expr.var == time_};
        if (expr.op == Op::Load && member_ != nullptr && member_->reads.contains(key_of(expr)))
            return values_[id] = {true};
        for (const ExprId arg : expr.args) {
            value.varies = visit(arg).varies || value.varies;
            value.uses_time = value.uses_time || visit(arg).uses_time;
        }
        value.is_free = expr.args.empty() && (!expr.var || !prepare::in_memory(kernel_, expr.var));
        if (!value.varies) {
            value.is_free = value.is_free || expr.type == Type::I64 || (expr.op == Op::Load && !value.uses_time);
            return values_[id] = value;
        }
        for (const ExprId arg : expr.args) use(visit(arg), kernel_[arg].type);
        for (const ExprId arg : expr.args) {
            const bool is_index = expr.op == Op::Load || expr.type == Type::I64;
            pressure_.positions =
                pressure_.positions || (!is_index && kernel_[arg].type == Type::I64 && visit(arg).varies);
        }
        pressure_.calls = pressure_.calls || has_slow_path(kernel_, expr);
        if (expr.op == Op::Load && variables_.contains(expr.var)) use(variables_.at(expr.var), expr.type);
        if (expr.op == Op::Load && !locals_.contains(expr.var)) {
            pressure_.loaded += std::max(1.0, words_of(expr.type));
            arrays_.insert(expr.var);
        }
        // Subscripts mostly fold into their accesses.
        value.life = start_life(expr.type == Type::I64 && expr.op != Op::Load ? 0 : words_of(expr.type));
        return values_[id] = value;
    }

    void visit(const Block& block) {
        for (const Stmt& stmt : block) {
            if (const auto* let = as<Let>(stmt)) {
                variables_[let->var] = visit(let->value);
                continue;
            }
            for (const ExprId id : exprs_of(stmt)) visit(id);
            for (const ExprId id : exprs_of(stmt)) use(visit(id), kernel_[id].type);
            if (const auto* declare = as<Declare>(stmt)) {
                const double size = static_cast<double>(prepare::constant_size(kernel_, declare->var).value_or(0));
                // A larger array is indexed by loops, and so lives in memory.
                variables_[declare->var] = {
                    .varies = true, .life = start_life(size > 32 ? 2 : size * words_of(kernel_[declare->var].type))};
            }
            if (const auto* store = as<Store>(stmt); store != nullptr && store->var && !locals_.contains(store->var))
                arrays_.insert(store->var);
            const std::size_t start = now_;
            for (const Block* inner : blocks_of(stmt)) visit(*inner);
            if (as<For>(stmt) == nullptr) continue;
            pressure_.loops = true;
            for (Life& life : lives_) {
                if (life.first <= start && life.last > start) life.last = now_;
            }
            lives_.push_back({start, now_, 2});
        }
    }

    const Kernel& kernel_;
    VarSet locals_;
    VarSet varying_;
    const Member* member_;
    VarId time_;
    Pressure pressure_;
    std::size_t now_ = 0;
    std::vector<Life> lives_;
    std::unordered_map<ExprId, Value> values_;
    std::unordered_map<VarId, Value> variables_;
    VarSet arrays_;
};

}  // namespace

Pressure pressure_of(prepare::Program& program, const prepare::Stage& stage) {
    const Kernel& kernel = program.call.kernel;
    // One thread hoists nothing.
    VarSet indices = stage.ranges.empty() ? prepare::inputs_of(kernel, stage) : VarSet{};
    for (const Range& range : stage.ranges) indices.insert(range.var);
    return Lifetimes(kernel, stage.body, std::move(indices), nullptr, {}).pressure();
}

Pressure pressure_of(prepare::Program& program, const Group& group, const Member& member) {
    VarSet indices;
    for (const Member::Span& span : member.spans) {
        if (span.var) indices.insert(span.var);
    }
    return Lifetimes(program.call.kernel, whole_body(member), std::move(indices), &member,
                     group.loop != nullptr ? group.loop->range.var : VarId{})
        .pressure();
}

void set_serial_registers(const GpuCosts& costs, const Pressure& cell, KernelPlan& plan) {
    // From Ampere on, each access names a descriptor, and the compiler spends registers more freely.
    const std::string& architecture = costs.gpu.architecture;
    const bool is_frugal = architecture.size() == 5 && architecture < "sm_80";
    const double words = words_for(cell, cell.loaded) - cell.arrays + (plan.tile.empty() ? 0 : plain_registers);
    plan.registers = static_cast<int>(
        std::min<double>(is_frugal ? 5 + 0.5 * words : 7 + 2 * words, costs.gpu.max_registers_per_thread));
}

void set_plain_registers(const GpuCosts& costs, const StageCounts& counts, const Pressure& cell, KernelPlan& plan) {
    const double most = plain_registers + axis_registers * real(std::ssize(counts.grid)) +
                        words_for(cell, cell.loaded) + (counts.reduces ? reduction_registers : 0);
    set_registers(costs, most, most - std::clamp(0.8 * (cell.live - few_values), 0.0, reordering), cell.loops, plan);
}

double set_staged_registers(const GpuCosts& costs, const StageCounts& counts, const Pressure& thread, double prefetched,
                            KernelPlan& plan) {
    const int threads = plan.block_x * plan.block_y;
    const double needed = staged_registers + (counts.reduces ? reduction_registers : 0) +
                          std::max(prefetched, words_for(thread, thread.loaded) - thread.arrays);
    const double allowed =
        std::min<double>((thread.loops ? loop_headroom : headroom) * needed, costs.gpu.max_registers_per_thread);
    plan.resident_blocks = costs.resident_blocks(threads, static_cast<int>(allowed), plan.layout.bytes);
    plan.registers = static_cast<int>(std::min<double>(needed, costs.register_limit(threads, plan.resident_blocks)));
    return needed;
}

void set_shared_tile_registers(prepare::Program& program, const GpuCosts& costs, KernelPlan& plan) {
    const Group& group = *plan.group;
    double words = 0;
    bool loops = false;
    for (const Member& member : group.members) {
        const Pressure cell = pressure_of(program, group, member);
        words = std::max(words, words_for(cell, cell.loaded + real(std::ssize(member.reads))));
        loops = loops || cell.loops;
    }
    words += tile_registers + 2 * axis_registers * real(std::ssize(group.grid)) +
             layer_registers * std::min(most_layers, real(std::ssize(group.layers)));
    if (group.loop != nullptr)
        words += time_loop_registers + member_registers * std::min(most_layers, real(std::ssize(group.members)) - 1);
    set_registers(costs, words, words, loops, plan);
}

}  // namespace tegula::plan
