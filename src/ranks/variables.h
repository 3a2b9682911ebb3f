#pragma once

// A rank's variables between pieces, and the jobs that pass them on.

#include "driver/machine.h"
#include "ranks/local.h"
#include "ranks/transfer.h"

namespace tegula::ranks {

/// A piece, ready to run. One that only sets scalars is interpreted.
struct LocalJob {
    LocalJob(driver::Machine& machine, LocalCall call);

    LocalCall local;
    std::unique_ptr<driver::ResidentJob> job;
};

class Variables {
public:
    Variables(const Layout& layout, driver::Machine& machine) : layout_(&layout), machine_(&machine) {}

    const Layout& layout() const { return *layout_; }
    bool has(ir::VarId var) const { return arrays_.contains(var); }
    /// A variable that has not been set, or has been declared since, is all zeros.
    Scalar scalar(ir::VarId var) const;
    driver::Value& array(ir::VarId var);
    Holder holder(ir::VarId var) { return {array(var).memory.get(), layout_->window(var), false, array(var).memory}; }
    /// A scalar too is an Array here. On a CPU, these two share the memory.
    Array on_host(ir::VarId var);
    void set(ir::VarId var, const Array& values);

    void set(ir::VarId var, Scalar value) { scalars_[var] = value; }
    void set(ir::VarId var, driver::Value value) { arrays_[var] = std::move(value); }
    /// Memory for the window, which holds anything.
    driver::Value allocate(ir::VarId var) const;
    void forget(ir::VarId var);
    /// Gives back the memory of the other arrays.
    void keep_only(const ir::VarSet& live);

    /// An expression of scalars.
    Scalar evaluate(ir::ExprId expr) const;

    /// Runs a job on these variables and keeps its results. It may write over the arrays that it sets, and over those
    /// that are not `live` after it.
    void run(LocalJob& job, const ir::VarSet& live, const driver::Progress& progress);

private:
    const ir::Kernel& kernel() const { return layout_->division().survey->kernel(); }
    bool outlives(ir::VarId var, const ir::VarSet& live) const;

    const Layout* layout_;
    driver::Machine* machine_;
    std::map<ir::VarId, Scalar> scalars_;
    std::map<ir::VarId, driver::Value> arrays_;
};

}  // namespace tegula::ranks
