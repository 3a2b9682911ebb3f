#include "lower/operators.h"

#include <algorithm>
#include <span>
#include <unordered_set>

#include "ir/lanes.h"

namespace tegula::lower {
namespace {

using namespace ir;

/// Each needs three registers, and the next run's arguments one more.
constexpr std::size_t exponentials_together = 4;
/// A kernel's parameters must stay within what OpenCL promises, 1 KiB.
constexpr std::size_t most_scalar_arguments = 96;

void each_vector_loop(Block& block, const std::function<void(For&)>& visit) {
    edit(block, [&](Stmt& stmt) {
        if (as<For>(stmt) != nullptr && as<For>(stmt)->lanes > 1) visit(*as<For>(stmt));
    });
}

class ExponentialBatcher {
public:
    ExponentialBatcher(Kernel& kernel, const For& loop, VarId ring)
        : kernel_(kernel), variation_(kernel, loop.range.var, loop.body), ring_(ring) {}

    void run(Block& block) {
        Block out;
        for (std::size_t first = 0; first < block.size();) {
            for (Block* inner : blocks_of(block[first])) run(*inner);
            const std::span<Stmt> statements(&block[first], independent_statements(block, first));
            schedule(statements, out);
            first += statements.size();
        }
        block = std::move(out);
    }

private:
    static ExprId* value_of(Stmt& stmt) {
        if (auto* let = as<Let>(stmt)) return &let->value;
        return as<Store>(stmt) != nullptr ? &as<Store>(stmt)->value : nullptr;
    }

    /// How many statements have values that could all be worked out before the first of them.
    std::size_t independent_statements(Block& block, std::size_t first) const {
        VarSet changed;
        std::size_t end = first;
        while (end < block.size() && value_of(block[end]) != nullptr &&
               std::ranges::none_of(reads_of(kernel_, *value_of(block[end])),
                                    [&](VarId var) { return changed.contains(var); })) {
            const Stmt& stmt = block[end++];
            if (stores_to_ring(stmt)) continue;
            if (as<Store>(stmt) != nullptr && !as<Store>(stmt)->subscripts.empty()) break;
            changed.insert(as<Let>(stmt) != nullptr ? as<Let>(stmt)->var : as<Store>(stmt)->var);
        }
        return std::max<std::size_t>(1, end - first);
    }

    bool is_exponential(ExprId id) {
        return kernel_[id].op == Op::Exp && kernel_[id].type == Type::F32 && variation_.varies(id);
    }

    /// The longest chain of exponentials in an expression. Lists them in the order of their use.
    int depth_of(ExprId id, std::unordered_map<ExprId, int>& depths, std::vector<ExprId>& exponentials) {
        if (const auto known = depths.find(id); known != depths.end()) return known->second;
        int depth = 0;
        for (const ExprId arg : kernel_[id].args) depth = std::max(depth, depth_of(arg, depths, exponentials));
        if (is_exponential(id)) exponentials.push_back(id);
        return depths[id] = depth + (is_exponential(id) ? 1 : 0);
    }

    bool stores_to_ring(const Stmt& stmt) const { return as<Store>(stmt) != nullptr && as<Store>(stmt)->var == ring_; }

    /// What to name, in order: each run of exponentials, and then the sums that it completes. The first run is empty.
    /// `after` gets the last run that each expression needs.
    std::vector<std::vector<ExprId>> runs_of(const std::vector<ExprId>& roots, const std::vector<ExprId>& exponentials,
                                             const std::unordered_map<ExprId, int>& depths,
                                             std::unordered_map<ExprId, std::size_t>& after) {
        std::vector<std::vector<ExprId>> runs(1);
        for (const ExprId id : exponentials) {
            if (runs.back().size() % exponentials_together == 0 || depths.at(runs.back().front()) != depths.at(id))
                runs.emplace_back();
            runs.back().push_back(id);
            after[id] = runs.size() - 1;
        }
        // Taking them by height interleaves the chains of several sums.
        std::vector<ExprId> exprs = all_exprs(kernel_, roots);
        std::ranges::stable_sort(exprs, {}, [&](ExprId id) { return kernel_.height(id); });
        const std::vector<ExprId> arguments = all_exprs(kernel_, exponentials);
        for (const ExprId id : exprs) {
            const Expr& node = kernel_[id];
            std::size_t& last = after[id];
            for (const ExprId arg : node.args) last = std::max(last, after.at(arg));
            if ((node.op == Op::Add || node.op == Op::Sub) && is_float(node.type) &&
                (last > 0 ||
                 (ring_ && variation_.varies(id) && !std::binary_search(arguments.begin(), arguments.end(), id)))) {
                runs[last].push_back(id);
            }
        }
        return runs;
    }

    void schedule(std::span<Stmt> statements, Block& out) {
        std::vector<ExprId> roots;
        std::vector<ExprId> exponentials;
        std::unordered_map<ExprId, int> depths;
        for (Stmt& stmt : statements) {
            if (value_of(stmt) == nullptr) continue;
            roots.push_back(*value_of(stmt));
            depth_of(roots.back(), depths, exponentials);
        }
        if (exponentials.size() < 2) {
            std::ranges::move(statements, std::back_inserter(out));
            return;
        }
        std::ranges::stable_sort(exponentials, {}, [&](ExprId id) { return depths.at(id); });
        std::unordered_map<ExprId, std::size_t> after;
        const std::vector<std::vector<ExprId>> runs = runs_of(roots, exponentials, depths, after);

        std::unordered_map<ExprId, ExprId> done;
        const std::function<ExprId(ExprId)> rebuilt = [&](ExprId id) {
            if (const auto known = done.find(id); known != done.end()) return known->second;
            Expr node = kernel_[id];
            for (ExprId& arg : node.args) arg = rebuilt(arg);
            return done[id] = kernel_.add(std::move(node));
        };
        const auto put = [&](Stmt stmt) {
            *value_of(stmt) = rebuilt(*value_of(stmt));
            out.push_back(std::move(stmt));
        };
        for (std::size_t run = 0; run < runs.size(); ++run) {
            for (const ExprId id : runs[run]) {
                const char* name = kernel_[id].op == Op::Exp ? "exp" : "sum";
                const VarId var = kernel_.add(Var{name, kernel_[id].type, {}, Role::Value});
                put(Let{var, id});
                done[id] = Builder(kernel_).read(var);
            }
            for (Stmt& stmt : statements) {
                if (stores_to_ring(stmt) && after.at(*value_of(stmt)) == run) put(stmt);
            }
        }
        for (const Stmt& stmt : statements) {
            if (!stores_to_ring(stmt)) put(stmt);
        }
    }

    Kernel& kernel_;
    Variation variation_;
    VarId ring_;
};

bool is_batched(const Kernel& kernel, const Block& body) {
    const auto names_one = [&](const Stmt& stmt) {
        return as<Let>(stmt) != nullptr && kernel[as<Let>(stmt)->value].op == Op::Exp;
    };
    const auto both = [&](const Stmt& first, const Stmt& second) { return names_one(first) && names_one(second); };
    return std::ranges::adjacent_find(body, both) != body.end();
}

/// A sum of products modulo 2^32, if all of it that differs by lane comes from narrower integers.
ExprId in_32_bits(Builder& build, Variation& variation, ExprId id) {
    const Expr& node = build.kernel[id];
    if (!variation.varies(id) || variation.stride(id)) return build.convert(Type::I32, id);
    if (node.op == Op::Convert && byte_size(build.kernel[node.args[0]].type) <= 4) return build.convert(Type::I32, id);
    if (node.op != Op::Add && node.op != Op::Sub && node.op != Op::Mul) return {};
    const ExprId left = in_32_bits(build, variation, node.args[0]);
    const ExprId right = left ? in_32_bits(build, variation, node.args[1]) : ExprId{};
    return right ? build.binary(node.op, left, right) : ExprId{};
}

/// Whether an index adds up two or more widened values that differ by lane, or scales one by a variable.
bool has_lane_arithmetic(const Kernel& kernel, Variation& variation, ExprId index) {
    int gathered = 0;
    for (const auto& [term, coefficient] : affine(kernel, index).terms) {
        if (variation.varies(term) && !variation.stride(term)) gathered += kernel[term].op == Op::Convert ? 1 : 2;
    }
    return gathered > 1;
}

bool is_worth_hoisting(const Expr& node) {
    return is_float(node.type) && ((node.op >= Op::Sqrt && node.op <= Op::Tanh) || node.op == Op::Div ||
                                   node.op == Op::Pow || node.op == Op::Atan2 || node.op == Op::Hypot);
}

}  // namespace

void batch_exponentials(Kernel& kernel, Block& body, VarId ring) {
    each_vector_loop(body, [&](For& loop) {
        if (std::ranges::count(all_exprs(kernel, loop.body), Op::Exp, [&](ExprId id) { return kernel[id].op; }) > 1 &&
            !is_batched(kernel, loop.body))
            ExponentialBatcher(kernel, loop, ring).run(loop.body);
    });
}

void narrow_gathers(prepare::Program& program, Block& body) {
    Kernel& kernel = program.call.kernel;
    Builder build(kernel);
    each_vector_loop(body, [&](For& loop) {
        if (loop.lanes < 4) return;
        Variation variation(kernel, loop.range.var, loop.body);
        loop.body = Rewriter(kernel, [&](Expr node) {
            if (node.op != Op::Load || variation.varies(node.var) ||
                !has_lane_arithmetic(kernel, variation, node.args[0])) {
                return ExprId{};
            }
            const ExprId size = kernel[node.var].shape.at(0);
            const bool is_sized = program.intervals.estimate.of(size).hi > 0;
            const ExprId index = is_sized ? in_32_bits(build, variation, node.args[0]) : ExprId{};
            if (!index || !program.intervals.within(size, {INT64_MIN, INT32_MAX}, prepare::Basis::Widths))
                return ExprId{};
            node.args[0] = build.convert(Type::I64, index);
            return kernel.add(std::move(node));
        })(std::move(loop.body));
    });
}

void hoist_to_host(Kernel& kernel, DeviceKernel& device, Launch& launch) {
    VarSet parameters;
    for (const VarId input : kernel.inputs) {
        if (kernel[input].shape.empty()) parameters.insert(input);
    }
    std::unordered_set<ExprId> fixed;
    std::unordered_set<ExprId> costly;
    std::set<ExprId> largest;
    for (const ExprId id : all_exprs(kernel, device.body)) {
        const Expr& node = kernel[id];
        const auto is_worth_it = [&](ExprId arg) { return costly.contains(arg); };
        if (node.op < Op::Remap && (!node.var || parameters.contains(node.var)) &&
            std::ranges::all_of(node.args, [&](ExprId arg) { return fixed.contains(arg); })) {
            fixed.insert(id);
            if (is_worth_hoisting(node) || std::ranges::any_of(node.args, is_worth_it)) costly.insert(id);
        } else {
            std::ranges::copy_if(node.args, std::inserter(largest, largest.end()), is_worth_it);
        }
    }
    std::unordered_map<ExprId, ExprId> passed;
    for (const ExprId id : largest) {
        if (device.scalars.size() + device.buffers.size() >= most_scalar_arguments) break;
        device.scalars.push_back(kernel.add(Var{"fixed", kernel[id].type, {}, Role::Input}));
        launch.scalars.push_back(id);
        passed[id] = Builder(kernel).read(device.scalars.back());
    }
    if (passed.empty()) return;
    const std::function<ExprId(ExprId)> rebuilt = [&](ExprId id) {
        if (const auto known = passed.find(id); known != passed.end()) return known->second;
        Expr node = kernel[id];
        for (ExprId& arg : node.args) arg = rebuilt(arg);
        return passed[id] = kernel.add(std::move(node));
    };
    edit(device.body, [&](Stmt& stmt) {
        for (ExprId* expr : exprs_of(stmt)) *expr = rebuilt(*expr);
    });
}

}  // namespace tegula::lower
