#include "ranks/variables.h"

#include "interp/interp.h"
#include "ir/fold.h"

namespace tegula::ranks {

using namespace ir;

LocalJob::LocalJob(driver::Machine& machine, LocalCall call) : local(std::move(call)) {
    if (!local.has_arrays) return;
    job = machine.prepare(local.call);
    local.call = {};
}

Scalar Variables::scalar(VarId var) const {
    const Var& info = kernel()[var];
    if (info.role == Role::Input) return layout_->division().survey->call.arguments.at(info.name).at(0);
    const auto found = scalars_.find(var);
    return found != scalars_.end() ? found->second : Scalar::integer(info.type, 0);
}

driver::Value Variables::allocate(VarId var) const {
    const Var& info = kernel()[var];
    const Type type = !info.complex ? info.type : info.type == Type::F32 ? Type::C64 : Type::C128;
    return machine_->allocate(type, shape_of(layout_->window(var)), "this rank's part of '" + info.name + "'");
}

driver::Value& Variables::array(VarId var) {
    if (const auto found = arrays_.find(var); found != arrays_.end()) return found->second;
    driver::Value value = allocate(var);
    const std::vector<Scalar>& table = kernel()[var].data;
    if (table.empty()) {
        machine_->backend().clear(value.memory.get(), value.bytes());
    } else {
        const Array entries = Array::zeros(value.type, value.shape);
        for (std::int64_t i = 0; i < std::ssize(table); ++i) entries.set(i, table[i]);
        machine_->backend().upload(value.memory.get(), entries.data.get(), entries.bytes());
    }
    return arrays_[var] = std::move(value);
}

Array Variables::on_host(VarId var) {
    return kernel()[var].shape.empty() ? Array::of(scalar(var)) : machine_->download(array(var));
}

void Variables::set(VarId var, const Array& values) {
    if (kernel()[var].shape.empty()) return set(var, values.at(0));
    forget(var);
    driver::Value value = allocate(var);
    machine_->backend().upload(value.memory.get(), values.data.get(), values.bytes());
    set(var, std::move(value));
}

void Variables::forget(VarId var) {
    scalars_.erase(var);
    arrays_.erase(var);
}

/// A listed position may be worked out again from a parameter, after the program's last use of that.
bool Variables::outlives(VarId var, const VarSet& live) const {
    return live.contains(var) || (kernel()[var].role == Role::Input && !layout_->division().survey->is_cut(var));
}

void Variables::keep_only(const VarSet& live) {
    std::erase_if(arrays_, [&](const auto& entry) { return !outlives(entry.first, live); });
}

Scalar Variables::evaluate(ExprId expr) const {
    return ir::evaluate(kernel(), expr, [&](const Expr& leaf, std::span<const Scalar>) { return scalar(leaf.var); })
        .value();
}

void Variables::run(LocalJob& job, const VarSet& live, const driver::Progress& progress) {
    LocalCall& local = job.local;
    const auto scalar_of = [&](VarId var) { return scalar(var == local.first ? local.counter : var); };
    if (!job.job) {
        for (const auto& [var, name] : local.arguments) local.call.arguments[name] = Array::of(scalar_of(var));
        const NamedArrays results = interp::run(local.call);
        for (const auto& [var, name] : local.results) set(var, results.at(name).at(0));
        return;
    }
    try {
        for (const auto& [var, name] : local.arguments) {
            if (var == local.first || kernel()[var].shape.empty()) {
                job.job->set_float(name, scalar_of(var));
            } else if (local.results.contains(var) || !outlives(var, live)) {
                job.job->give_argument(name, std::move(array(var)));
                arrays_.erase(var);
            } else {
                job.job->lend_argument(name, array(var));
            }
        }
        for (const auto& [var, name] : local.results) arrays_.erase(var);
        job.job->run(progress);
        for (const auto& [var, name] : local.results) {
            driver::Value result = job.job->take_result(name);
            kernel()[var].shape.empty() ? set(var, machine_->download(result).at(0)) : set(var, std::move(result));
        }
    } catch (...) {
        job.job->release();
        throw;
    }
    job.job->release();
}

}  // namespace tegula::ranks
