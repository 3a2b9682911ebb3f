#include <algorithm>

#include "ir/walk.h"
#include "prepare/passes.h"

namespace tegula::prepare {
namespace {

using namespace ir;

/// The largest window or matrix order worth a compilation of its own.
constexpr std::int64_t largest_specialised = 64;

/// The parts that variables play in a kernel.
struct Roles {
    VarSet windows;     ///< In a cell's ranges or the shapes of its arrays.
    VarSet subscripts;  ///< In a cell's subscripts.
    VarSet extents;     ///< In the ranges of a stage.
    VarSet step_counts;
    VarSet sliding;  ///< In the length of a window that moves with the cell.
};

void add_reads(const Kernel& kernel, const std::vector<ExprId>& exprs, VarSet& vars) {
    for (const ExprId expr : exprs) vars.merge(reads_of(kernel, expr));
}

void find_cell_roles(const Kernel& kernel, const Block& cell, Roles& roles) {
    VarSet in_subscripts;
    for (const ExprId id : all_exprs(kernel, cell)) {
        if (kernel[id].op == Op::Load) add_reads(kernel, kernel[id].args, in_subscripts);
    }
    walk(cell, [&](const Stmt& stmt) {
        if (const auto* declare = as<Declare>(stmt)) add_reads(kernel, kernel[declare->var].shape, roles.windows);
        // A loop whose counter picks no element is an iteration limit rather than a window.
        const auto* loop = as<For>(stmt);
        if (as<Each>(stmt) != nullptr || (loop != nullptr && in_subscripts.contains(loop->range.var))) {
            add_reads(kernel, exprs_of(stmt), roles.windows);
        }
    });
    roles.subscripts.merge(in_subscripts);
}

void find_sliding(Kernel& kernel, const Each& stage, Roles& roles) {
    Rewriter without_data(
        kernel, [&](const Expr& node) { return node.op == Op::Load ? Builder(kernel).zero(node.type) : ExprId{}; });
    std::vector<VarSet> subscripts;
    for (const ExprId id : all_exprs(kernel, stage.body)) {
        for (std::size_t axis = 0; kernel[id].op == Op::Load && axis < kernel[id].borders.size(); ++axis)
            subscripts.push_back(reads_of(kernel, without_data(kernel[id].args[axis])));
    }
    const auto note = [&](const Range& window) {
        const auto slides = [&](const VarSet& used) {
            return used.contains(window.var) &&
                   std::ranges::any_of(stage.ranges, [&](const Range& range) { return used.contains(range.var); });
        };
        const ExprId length = Builder(kernel).sub(window.end, window.begin);
        // One as long as the grid, as in a circular convolution, is no window.
        if (std::ranges::any_of(subscripts, slides) && std::ranges::count(stage.ranges, length, &Range::end) == 0)
            add_reads(kernel, {length}, roles.sliding);
    };
    walk(stage.body, [&](const Stmt& stmt) {
        if (const auto* loop = as<For>(stmt)) note(loop->range);
        if (const auto* each = as<Each>(stmt)) std::ranges::for_each(each->ranges, note);
    });
}

/// Whether some parameter is a list of square matrices of this size.
bool is_matrix_order(const Kernel& kernel, VarId size) {
    const auto is_size = [&](ExprId extent) { return kernel[extent].var == size; };
    return std::ranges::any_of(kernel.inputs, [&](VarId input) {
        const std::vector<ExprId>& shape = kernel[input].shape;
        return std::ranges::count_if(shape, is_size) > 1 && !is_size(shape.front());
    });
}

void find_roles(Kernel& kernel, const Block& block, bool with_sliding, Roles& roles) {
    for (const Stmt& stmt : block) {
        if (const auto* each = as<Each>(stmt)) {
            add_reads(kernel, exprs_of(stmt), roles.extents);
            find_cell_roles(kernel, each->body, roles);
            if (with_sliding) find_sliding(kernel, *each, roles);
            continue;
        }
        if (as<For>(stmt) != nullptr) add_reads(kernel, exprs_of(stmt), roles.step_counts);
        for (const Block* inner : blocks_of(stmt)) find_roles(kernel, *inner, with_sliding, roles);
    }
}

void rewrite_all(Kernel& kernel, Rewriter rewrite) {
    kernel.body = rewrite(std::move(kernel.body));
    for (VarId var{0}; var.index < kernel.var_count(); ++var.index) {
        for (ExprId& extent : kernel[var].shape) extent = rewrite(extent);
    }
}

void inline_indices(Kernel& kernel, Block& block, std::map<VarId, ExprId>& values, Rewriter& rewrite) {
    Block kept;
    for (Stmt& stmt : block) {
        for (ExprId* expr : exprs_of(stmt)) *expr = rewrite(*expr);
        for (Block* inner : blocks_of(stmt)) inline_indices(kernel, *inner, values, rewrite);
        const auto* let = as<Let>(stmt);
        const bool inlined = let != nullptr && is_integer(kernel[let->var].type) && !kernel.can_fail(let->value) &&
                             kernel.tree_size(let->value) <= 32 &&
                             std::ranges::none_of(reads_of(kernel, let->value),
                                                  [&](VarId var) { return kernel[var].role == Role::Mutable; });
        if (inlined) {
            values[let->var] = let->value;
        } else {
            kept.push_back(std::move(stmt));
        }
    }
    block = std::move(kept);
}

}  // namespace

void inline_indices(Kernel& kernel) {
    std::map<VarId, ExprId> values;
    Rewriter rewrite(kernel, [&](const Expr& node) {
        const auto found = node.op == Op::Read ? values.find(node.var) : values.end();
        return found == values.end() ? ExprId{} : found->second;
    });
    inline_indices(kernel, kernel.body, values, rewrite);
}

std::vector<Let> name_rounded_sizes(Call& call) {
    Kernel& kernel = call.kernel;
    std::vector<Let> named;
    rewrite_all(kernel, Rewriter(kernel, [&](const Expr& node) {
                    if (node.op != Op::Saturate || !is_float(kernel[node.args[0]].type)) return ExprId{};
                    const ExprId id = kernel.add(node);
                    const bool from_sizes = std::ranges::all_of(reads_of(kernel, id), [&](VarId var) {
                        return kernel[var].role == Role::Input && !is_float(kernel[var].type);
                    });
                    const auto value = from_sizes ? known_value(kernel, call.arguments, id) : std::nullopt;
                    if (!value || kernel[node.args[0]].op == Op::Const) return ExprId{};
                    const std::string name = "size " + std::to_string(kernel.inputs.size());
                    kernel.inputs.push_back(kernel.add(Var{name, node.type, {}, Role::Input}));
                    call.arguments[name] = Array::of(*value);
                    named.push_back({kernel.inputs.back(), id});
                    return Builder(kernel).read(kernel.inputs.back());
                }));
    return named;
}

void specialise(Program& program) {
    Call& call = program.call;
    Kernel& kernel = call.kernel;
    Roles roles;
    find_roles(kernel, kernel.body, program.intervals.serves_other_calls(), roles);
    VarSet sizes;
    for (const VarId input : kernel.inputs) add_reads(kernel, kernel[input].shape, sizes);
    for (const Result& result : kernel.results) add_reads(kernel, kernel[result.var].shape, sizes);

    std::map<VarId, ExprId> constants;
    for (const VarId input : kernel.inputs) {
        const Array& given = call.arguments.at(kernel[input].name);
        if (!given.shape.empty() || !is_integer(given.type) || !given.data || roles.step_counts.contains(input))
            continue;
        const bool grid_extent = sizes.contains(input) && roles.extents.contains(input);
        const bool shapes_a_cell = roles.windows.contains(input) || (roles.subscripts.contains(input) && !grid_extent);
        if (!shapes_a_cell || std::abs(given.at(0).as_double()) > largest_specialised) continue;
        const ExprId read = Builder(kernel).read(input);
        const Interval value{wide(given.at(0)), wide(given.at(0))};
        if (roles.sliding.contains(input) || is_matrix_order(kernel, input)) {
            program.intervals.refuse_unless(read, value);
        } else if (!program.intervals.within(read, value, Basis::Values)) {
            continue;
        }
        constants[input] = Builder(kernel).constant(given.at(0));
        program.specialised[kernel[input].name] = given.at(0);
    }
    rewrite_all(kernel, substitution(kernel, std::move(constants)));
    program.derived = name_rounded_sizes(call);
}

}  // namespace tegula::prepare
