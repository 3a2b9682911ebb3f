#include "driver/repertoire.h"

#include <algorithm>
#include <cmath>

#include "driver/any_size.h"
#include "driver/jobs.h"
#include "support/overloaded.h"

namespace tegula::driver {
namespace {

using namespace ir;

constexpr std::int64_t most_own_modules = 3;
constexpr std::size_t most_families = 64;
constexpr std::size_t most_scales = 32;
constexpr std::size_t most_variants = 8;
/// A shared plan may be predicted to take this many times as long as the best, at the call that steered both.
constexpr double tolerated_slowdown = 1.25;
/// Calls share a plan if their arrays differ by less than a factor of 2^3, or all have fewer than 2^16 elements.
constexpr int scale_bits = 3;
constexpr int least_scale = 16;

/// Text that two checked kernels have in common only if they are the same in every part.
class Identity {
public:
    explicit Identity(const Kernel& kernel) : text(kernel.name), kernel_(kernel) {
        for (ExprId id{0}; id.index < kernel.expr_count(); ++id.index) {
            const Expr& expr = kernel[id];
            add(expr.op, expr.type, expr.value.bits, expr.var, expr.latest, expr.args, expr.borders, expr.site);
        }
        for (VarId id{0}; id.index < kernel.var_count(); ++id.index) {
            const Var& var = kernel[id];
            add(var.name, var.type, var.shape, var.role, var.complex, var.data, var.starts_unset, var.rolled);
        }
        add(kernel.inputs, kernel.body);
        for (const Result& result : kernel.results) add(result.name, result.var);
    }

    std::string text;

private:
    template <class... Parts>
    void add(const Parts&... parts) {
        (put(parts), ...);
    }

    template <class Number>
    requires std::is_scalar_v<Number>
    void put(Number number) { text.append(reinterpret_cast<const char*>(&number), sizeof number); }
    template <class Item>
    void put(const std::vector<Item>& items) {
        put(items.size());
        for (const Item& item : items) put(item);
    }
    void put(const std::string& name) { text.append(name).push_back('\0'); }
    void put(Scalar value) { put(value.bits); }
    void put(ExprId id) { put(id.index); }
    void put(VarId id) { put(id.index); }
    void put(const Range& range) { add(range.var, range.begin, range.end, range.step); }
    void put(SiteId id) {
        put(id.index);
        if (!id) return;
        const Site& site = kernel_[id];
        add(site.kind, site.text, site.hidden_axes, site.axes, reinterpret_cast<std::uintptr_t>(site.place.file.get()),
            site.place.offset);
    }
    void put(const Stmt& stmt) {
        put(stmt.node().index());
        std::visit(Overloaded{
                       [&](const Let& let) { add(let.var, let.value); },
                       [&](const Declare& declare) { add(declare.var); },
                       [&](const Store& store) {
                           add(store.var, store.subscripts, store.value, store.update, store.borders, store.site);
                       },
                       [&](const Copy& copy) { add(copy.to, copy.from); },
                       [&](const For& loop) { add(loop.range, loop.body); },
                       [&](const Each& each) { add(each.ranges, each.body); },
                       [&](const If& branch) { add(branch.condition, branch.then, branch.otherwise); },
                       [&](const Assert& check) { add(check.condition, check.site, check.details); },
                       [](const Break&) {},
                       [](const Hint&) { internal_error("a checked kernel holds a hint"); },
                   },
                   stmt.node());
    }

    const Kernel& kernel_;
};

/// The rough size of the call's arrays, and of each integer that shapes none. Nothing if an array is empty.
std::optional<std::vector<int>> scale_of(const Call& call) {
    const Kernel& kernel = call.kernel;
    std::vector<VarId> arrays = kernel.inputs;
    for (const Result& result : kernel.results) arrays.push_back(result.var);
    VarSet sizes;
    double most = 0;
    for (const VarId array : arrays) {
        double elements = 1;
        for (const std::int64_t extent : shape_of(kernel, call.arguments, array))
            elements *= static_cast<double>(extent);
        if (elements == 0) return std::nullopt;
        most = std::max(most, elements);
        for (const ExprId extent : kernel[array].shape) sizes.merge(reads_of(kernel, extent));
    }
    std::vector<int> scale{std::max(std::ilogb(most) - least_scale + scale_bits, 0) / scale_bits};
    for (const VarId input : kernel.inputs) {
        if (!kernel[input].shape.empty() || !is_integer(kernel[input].type) || sizes.contains(input)) continue;
        // An integer with no value may change between runs, so its calls share only plans that were made without it.
        const Array& given = call.arguments.at(kernel[input].name);
        scale.push_back(given.data ? std::ilogb(1 + std::abs(given.at(0).as_double())) : -1);
    }
    return scale;
}

}  // namespace

std::unique_ptr<ResidentJob> Repertoire::shared_job(Machine& machine, const Call& call, const plan::Schedule& pins,
                                                    Variants& variants) {
    const auto admits = [&](const auto& variant) { return admit(*variant, call.arguments).has_value(); };
    if (std::ranges::none_of(variants, admits)) add_variants(machine, call, pins, variants);
    const auto found = std::ranges::find_if(variants, admits);
    if (found == variants.end()) return nullptr;
    return variant_job(machine.shared_from_this(), *found, admit(**found, call.arguments).value());
}

void Repertoire::add_variants(Machine& machine, const Call& call, const plan::Schedule& pins, Variants& variants) {
    if (variants.size() >= most_variants) variants.clear();
    std::vector<Variant> found = plan_for_any_size(call, machine.target(), machine.device(), pins);
    const double best = found.front().planned->plan.report.predicted_seconds;
    for (Variant& variant : found) {
        if (variant.planned->plan.report.predicted_seconds > tolerated_slowdown * best) continue;
        // The call's arrays are not to be kept alive.
        for (auto& [name, argument] : variant.planned->program->call.arguments) {
            if (!argument.shape.empty()) argument.data.reset();
        }
        variants.push_back(std::make_shared<const Variant>(std::move(variant)));
    }
}

std::unique_ptr<ResidentJob> Repertoire::prepare(Machine& machine, const Call& call, const plan::Schedule& pins) {
    if (machine.target() == Target::Interp) return machine.prepare(call, pins);
    const std::string key = Identity(call.kernel).text + to_string(pins);
    if (families_.size() >= most_families && !families_.contains(key)) families_.clear();
    Family& family = families_[key];
    const auto scale = family.own_modules >= most_own_modules ? scale_of(call) : std::nullopt;
    if (scale) {
        if (family.by_scale.size() >= most_scales && !family.by_scale.contains(*scale)) family.by_scale.clear();
        if (auto job = shared_job(machine, call, pins, family.by_scale[*scale])) return job;
    }
    const std::int64_t loads = machine.loads();
    std::unique_ptr<ResidentJob> job = machine.prepare(call, pins);
    family.own_modules += machine.loads() > loads ? 1 : 0;
    return job;
}

}  // namespace tegula::driver
