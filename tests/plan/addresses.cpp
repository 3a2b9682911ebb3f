#include "addresses.h"

#include <algorithm>

#include "ir/fold.h"
#include "lower/passes.h"

namespace tegula::test {
namespace {

using namespace ir;

constexpr std::int64_t sector_bytes = 32;
constexpr int warp = 32;
constexpr int banks = 32;

/// One access by a warp: the array, the statement, the load in it, and the counters of the loops around it.
using Request = std::tuple<VarId, const Stmt*, ExprId, std::vector<std::int64_t>>;
struct Touch {
    int lane = 0;
    std::int64_t byte = 0;
    int bytes = 0;
};
using Requests = std::map<Request, std::vector<Touch>>;

class Thread {
public:
    Thread(const Kernel& kernel, std::unordered_map<VarId, Scalar> scalars, int lane, Requests& requests)
        : kernel_(kernel), scalars_(std::move(scalars)), lane_(lane), requests_(requests) {}

    /// Says whether it met a Break.
    bool run(const Block& block) {
        return std::ranges::any_of(block, [&](const Stmt& stmt) {
            stmt_ = &stmt;
            known_.clear();
            return std::visit([&](const auto& node) { return run(node); }, stmt.node());
        });
    }

private:
    void touch(VarId array, ExprId load, std::int64_t element, int elements = 1) {
        const int bytes = byte_size(kernel_[array].type);
        if (!own_.contains(array))
            requests_[{array, stmt_, load, turns_}].push_back({lane_, element * bytes, elements * bytes});
    }

    Scalar value(ExprId id) {
        const Expr& expr = kernel_[id];
        if (expr.op == Op::Const) return expr.value;
        if (expr.op == Op::Read) return scalars_.at(expr.var);
        if (const auto known = known_.find(id); known != known_.end()) return known->second;
        std::vector<Scalar> args;
        for (const ExprId arg : expr.args) args.push_back(value(arg));
        if (expr.op == Op::Load) touch(expr.var, id, args[0].as_int());
        return known_[id] = expr.op == Op::Load      ? Scalar::integer(expr.type, 0)
                            : expr.op == Op::Shuffle ? args[0]
                            : expr.op == Op::Remap
                                ? Scalar::integer(Type::I64, remap(expr.borders[0], args[0].as_int(), args[1].as_int()))
                                : fold(expr.op, expr.type, args);
    }

    bool run(const Let& let) {
        scalars_[let.var] = value(let.value);
        return false;
    }

    bool run(const Declare& declare) {
        own_.insert(declare.var);
        scalars_[declare.var] = Scalar::integer(kernel_[declare.var].type, 0);
        return false;
    }

    bool run(const Store& store) {
        const Scalar stored = value(store.value);
        if (!store.subscripts.empty()) {
            touch(store.var, {}, value(store.subscripts[0]).as_int());
            return false;
        }
        Scalar& held = scalars_.at(store.var);
        held = store.update == Update::Set ? stored
                                           : fold(operation_of(store.update), held.type, std::array{held, stored});
        return false;
    }

    bool run(const For& loop) {
        const std::int64_t end = value(loop.range.end).as_int();
        std::int64_t at = value(loop.range.begin).as_int();
        turns_.push_back(0);
        for (; loop.range.step > 0 ? at < end : at > end; at += loop.range.step, ++turns_.back()) {
            scalars_[loop.range.var] = Scalar::integer(Type::I64, at);
            if (run(loop.body)) break;
        }
        turns_.pop_back();
        return false;
    }

    bool run(const Hint& hint) {
        for (std::size_t i = 0; hint.kind == Hint::Kind::WideCopy && i < hint.arrays.size(); ++i)
            touch(hint.arrays[i], {}, value(hint.args[i]).as_int(), hint.lanes);
        return false;
    }

    bool run(const If& branch) { return run(value(branch.condition).bits != 0 ? branch.then : branch.otherwise); }
    static bool run(const Break&) { return true; }
    static bool run(const Assert&) { return false; }
    static bool run(const Copy&) { internal_error("a kernel holds a Copy"); }
    static bool run(const Each&) { internal_error("a kernel holds an Each"); }

    const Kernel& kernel_;
    std::unordered_map<VarId, Scalar> scalars_;
    int lane_;
    Requests& requests_;
    VarSet own_;
    const Stmt* stmt_ = nullptr;
    std::vector<std::int64_t> turns_;
    std::unordered_map<ExprId, Scalar> known_;
};

void count_sectors(const std::vector<Touch>& touches, Addresses& found) {
    std::set<std::int64_t> sectors;
    std::set<std::int64_t> starts;
    for (const Touch& touch : touches) {
        starts.insert(touch.byte);
        sectors.insert({touch.byte / sector_bytes, (touch.byte + touch.bytes - 1) / sector_bytes});
    }
    const std::int64_t fewest = (std::ssize(starts) * touches.front().bytes + sector_bytes - 1) / sector_bytes;
    ++found.global_requests;
    found.extra_sectors = std::max(found.extra_sectors, std::ssize(sectors) - fewest);
    found.bytes += static_cast<double>(sector_bytes * std::ssize(sectors));
}

/// The banks serve a warp's accesses of 8 bytes in two halves.
void count_banks(const std::vector<Touch>& touches, Addresses& found) {
    std::map<std::pair<int, std::int64_t>, std::set<std::int64_t>> words;
    for (const Touch& touch : touches) {
        for (std::int64_t word = touch.byte / 4; 4 * word < touch.byte + touch.bytes; ++word)
            words[{touch.lane * std::max(4, touch.bytes) / (4 * banks), word % banks}].insert(word);
    }
    ++found.shared_requests;
    for (const auto& [bank, asked] : words) found.bank_ways = std::max(found.bank_ways, std::ssize(asked));
}

void run_block(const ir::Call& call, const lower::DeviceKernel& device, const lower::Launch& launch, Addresses& found) {
    const auto on_host = [&](ExprId expr) {
        return evaluate(call.kernel, expr,
                        [&](const Expr& leaf, std::span<const Scalar>) -> std::optional<Scalar> {
                            const Var& var = call.kernel[leaf.var];
                            return var.role == Role::Input ? call.arguments.at(var.name).at(0)
                                                           : Scalar::integer(leaf.type, 0);
                        })
            .value();
    };
    std::unordered_map<VarId, Scalar> scalars;
    for (std::size_t i = 0; i < device.scalars.size(); ++i) scalars[device.scalars[i]] = on_host(launch.scalars[i]);
    scalars[device.task] = Scalar::integer(Type::I64, on_host(launch.tasks).as_int() / 2);
    for (int first = 0; first < device.threads; first += warp) {
        Requests requests;
        for (int thread = first; thread < std::min(first + warp, device.threads); ++thread) {
            scalars[device.thread_x] = Scalar::integer(Type::I64, thread % launch.block_x);
            scalars[device.thread_y] = Scalar::integer(Type::I64, thread / launch.block_x);
            Thread(call.kernel, scalars, thread - first, requests).run(device.body);
        }
        for (const auto& [request, touches] : requests) {
            const VarId array = std::get<VarId>(request);
            const auto buffer = std::ranges::find(device.buffers, array, &lower::DeviceKernel::Buffer::var);
            if (buffer == device.buffers.end()) {
                count_banks(touches, found);
            } else if (!buffer->place) {
                count_sectors(touches, found);
            }
        }
    }
}

}  // namespace

Addresses addresses_of(const ir::Call& call, const std::string& schedule) {
    driver::Planned planned(call, device::find("h100"), plan::parse_schedule(schedule));
    planned.print(driver::Target::Cuda);
    Addresses found;
    for (const auto& [number, launches] : lower::launches_in(planned.lowered.host)) {
        const lower::DeviceKernel& device = planned.lowered.kernels[number];
        if (device.step == nullptr || device.threads == 1) continue;
        run_block(planned.program->call, device, *launches.front(), found);
        found.cells += static_cast<double>(planned.plan.kernels.at(device.step).tile.front());
    }
    return found;
}

}  // namespace tegula::test
