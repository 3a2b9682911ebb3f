#include <algorithm>

#include "prepare/passes.h"
#include "prepare/widths.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// Whether the low bits of the result follow from the low bits of the operands.
bool is_modular(Op op) {
    return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg || op == Op::Not || op == Op::And ||
           op == Op::Or || op == Op::Xor || op == Op::Select;
}

/// Vectors of bytes cannot multiply, divide or shift.
int least_bytes_for(Op op) {
    return op == Op::Mul || op == Op::FloorDiv || op == Op::Mod || op == Op::Pow || op == Op::Shl || op == Op::Shr ? 2
                                                                                                                   : 1;
}

/// One type for each width in which to work out low bits, so that all users of a value share it.
Type wrapping_type(int bytes) { return bytes == 1 ? Type::U8 : bytes == 2 ? Type::I16 : Type::I32; }

class Narrower {
public:
    Narrower(Kernel& kernel, Intervals& intervals, Widths& widths)
        : kernel_(kernel), build_(kernel), intervals_(intervals), widths_(widths) {}

    void run() {
        run(kernel_.body, false);
        if (!lets_.empty()) kernel_.body = substitution(kernel_, lets_)(std::move(kernel_.body));
    }

private:
    /// Subscripts and ranges are left alone: footprints are read from their i64 sums.
    void run(Block& block, bool in_stage) {
        for (Stmt& stmt : block) {
            if (in_stage && as<Store>(stmt) != nullptr) as<Store>(stmt)->value = narrowed(as<Store>(stmt)->value);
            if (in_stage && as<Let>(stmt) != nullptr) narrow_let(*as<Let>(stmt));
            if (in_stage && as<If>(stmt) != nullptr) as<If>(stmt)->condition = narrowed(as<If>(stmt)->condition);
            if (auto* check = as<Assert>(stmt); in_stage && check != nullptr)
                check->condition = narrowed(check->condition);
            for (Block* inner : blocks_of(stmt)) run(*inner, in_stage || as<Each>(stmt) != nullptr);
        }
    }

    /// A Let that only widens a value names the narrow one instead.
    void narrow_let(Let& let) {
        widths_.define(let);
        let.value = narrowed(let.value);
        const Expr& node = kernel_[let.value];
        if (node.op != Op::Convert || !is_integer(node.type)) return;
        const Type type = kernel_[node.args[0]].type;
        if (!is_integer(type) || byte_size(type) >= byte_size(node.type)) return;
        const VarId old = let.var;
        let = {kernel_.add(Var{kernel_[old].name, type, {}, Role::Value}), node.args[0]};
        widths_.define(let);
        lets_[old] = build_.convert(node.type, build_.read(let.var));
    }

    ExprId narrowed(ExprId id) {
        if (const auto done = done_.find(id); done != done_.end()) return done->second;
        const ExprId result = rebuild(id);
        return done_[id] = result;
    }

    /// The low bits of an integer, in a wrapping type no wider than its own.
    ExprId low_bits(ExprId id, Type type) {
        if (const auto done = low_bits_.find({id, type}); done != low_bits_.end()) return done->second;
        Expr node = kernel_[id];
        const int bytes = byte_size(type);
        ExprId result;
        if (node.op == Op::Convert && is_integer(kernel_[node.args[0]].type) &&
            byte_size(kernel_[node.args[0]].type) >= bytes) {
            result = low_bits(node.args[0], type);
        } else if (is_modular(node.op) && byte_size(node.type) > bytes && least_bytes_for(node.op) <= bytes &&
                   !is_index_sum(id) && byte_size(widths_.holding({id}, least_bytes_for(node.op))) >= bytes) {
            for (ExprId& arg : node.args) arg = kernel_[arg].type == Type::Bool ? narrowed(arg) : low_bits(arg, type);
            node.type = type;
            result = build_.make(std::move(node));
        } else {
            result = build_.convert(type, narrowed(id));
        }
        return low_bits_[{id, type}] = result;
    }

    /// An i64 sum of indices whose value is too wide to narrow is better left whole, as a vector's lanes count it up.
    bool is_index_sum(ExprId id) {
        if (kernel_[id].type != Type::I64 || widths_.holding({id}, 4) != Type::I64) return false;
        return std::ranges::all_of(affine(kernel_, id).terms,
                                   [&](const auto& term) { return kernel_[term.first].op == Op::Read; });
    }

    /// |a - b|, and a sum or difference that saturates, in the unsigned type of a and b.
    ExprId without_widening(const Expr& node) {
        const Expr& sum = kernel_[node.args[0]];
        if (sum.op != Op::Sub && (sum.op != Op::Add || node.op == Op::Abs)) return {};
        const Type type = widths_.holding(sum.args, 1);
        if (!is_unsigned(type) || !is_signed(sum.type) || byte_size(sum.type) <= byte_size(type) ||
            (node.op == Op::Saturate && node.type != type)) {
            return {};
        }
        const ExprId a = build_.convert(type, narrowed(sum.args[0]));
        const ExprId b = build_.convert(type, narrowed(sum.args[1]));
        if (sum.op == Op::Add) return build_.add(build_.min(a, build_.unary(Op::Not, b)), b);
        return build_.convert(node.type, build_.sub(build_.max(a, b), node.op == Op::Abs ? build_.min(a, b) : b));
    }

    /// A subscript that is one widened value has no footprint to keep.
    ExprId with_narrow_gathers(Expr load) {
        for (std::size_t axis = 0; axis < load.borders.size(); ++axis) {
            const Expr& subscript = kernel_[load.args[axis]];
            if (subscript.op == Op::Convert && kernel_[subscript.args[0]].type == Type::I32 &&
                load.borders[axis] == Border::Inside) {
                load.args[axis] = build_.convert(Type::I64, narrowed(subscript.args[0]));
            }
        }
        return kernel_.add(std::move(load));
    }

    /// An i32 plus a small constant, stopping at the ends of i32. Near those, all round to the same f32.
    ExprId near_i32(ExprId id) {
        constexpr std::int64_t same_float = 64;
        const Affine sum = affine(kernel_, id);
        if (sum.terms.size() != 1 || sum.terms[0].second != 1 || sum.constant < -same_float ||
            sum.constant > same_float || widths_.holding({id}, 4) != Type::I64) {
            return {};
        }
        const Expr& term = kernel_[sum.terms[0].first];
        if (term.op != Op::Convert || kernel_[term.args[0]].type != Type::I32) return {};
        const auto i32 = [&](std::int64_t value) { return build_.constant(Scalar::integer(Type::I32, value)); };
        const ExprId value = narrowed(term.args[0]);
        return build_.add(sum.constant > 0 ? build_.min(value, i32(INT32_MAX - sum.constant))
                                           : build_.max(value, i32(INT32_MIN - sum.constant)),
                          i32(sum.constant));
    }

    ExprId rebuild(ExprId id) {
        Expr node = kernel_[id];
        if (node.args.empty() || node.op == Op::InRange || node.op == Op::Remap) return id;
        if (node.op == Op::Load) return with_narrow_gathers(std::move(node));
        if (node.op == Op::Convert && node.type == Type::F32 && kernel_[node.args[0]].type == Type::I64) {
            if (const ExprId same = near_i32(node.args[0])) return build_.convert(Type::F32, same);
        }
        const Type operand = kernel_[node.args.back()].type;
        if (is_integer(operand) && (node.op == Op::Abs || node.op == Op::Saturate)) {
            if (const ExprId same = without_widening(node)) return same;
        }
        if (node.op == Op::Saturate && is_integer(operand) && !widths_.depends_on_call(node.args[0]) &&
            intervals_.sure().of(node.args[0]).within(Interval::of_type(node.type))) {
            node.op = Op::Convert;
        }
        if (is_integer(node.type) && is_integer(operand) && node.op == Op::Convert &&
            byte_size(node.type) < byte_size(operand)) {
            return build_.convert(node.type, low_bits(node.args[0], wrapping_type(byte_size(node.type))));
        }
        if (is_integer(node.type) && is_modular(node.op)) {
            const Type type = widths_.holding({id}, least_bytes_for(node.op));
            if (byte_size(type) < byte_size(node.type))
                return build_.convert(node.type, build_.convert(type, low_bits(id, wrapping_type(byte_size(type)))));
        }
        return with_narrow_operands(id, std::move(node));
    }

    /// An operation that needs its operands whole, in the narrowest type that holds them and its result.
    ExprId with_narrow_operands(ExprId id, Expr node) {
        const std::size_t first = node.op == Op::Select ? 1 : 0;
        std::vector<ExprId> values(node.args.begin() + static_cast<std::ptrdiff_t>(first), node.args.end());
        const Type operand = kernel_[values[0]].type;
        const bool changes_type = operand != node.type;
        if (!changes_type) values.push_back(id);
        const bool sees_width = node.op == Op::Shl || node.op == Op::Shr;
        const Type type = widths_.holding(values, least_bytes_for(node.op));
        const bool narrows =
            byte_size(type) < byte_size(operand) &&
            (!sees_width || intervals_.within(node.args[1], {0, 8 * byte_size(type) - 1}, Basis::Widths));
        for (std::size_t i = 0; i < node.args.size(); ++i) {
            node.args[i] = narrowed(node.args[i]);
            if (narrows && i >= first) node.args[i] = build_.convert(type, node.args[i]);
        }
        if (!narrows || changes_type) return build_.make(std::move(node));
        const Type wide = node.type;
        node.type = type;
        return build_.convert(wide, build_.make(std::move(node)));
    }

    Kernel& kernel_;
    Builder build_;
    Intervals& intervals_;
    Widths& widths_;
    std::unordered_map<ExprId, ExprId> done_;
    std::map<std::pair<ExprId, Type>, ExprId> low_bits_;
    std::map<VarId, ExprId> lets_;  ///< What stands for each Let that has become narrower.
};

}  // namespace

void narrow(Kernel& kernel, Intervals& intervals) {
    Widths widths(kernel, intervals);
    narrow_variables(kernel, intervals, widths);
    Narrower(kernel, intervals, widths).run();
}

}  // namespace tegula::prepare
