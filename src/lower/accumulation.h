#pragma once

#include "lower/kernel_writer.h"
#include "plan/accumulation.h"

namespace tegula::lower {

/// The copies of a stage's shared arrays that its tasks add to. See plan/accumulation.h.
class PrivateCopies {
public:
    /// There are none unless the plan has them.
    PrivateCopies(KernelWriter& out, const prepare::Stage& stage);

    bool has(ir::VarId array) const { return copies_.contains(array); }
    /// Sets the task's copies to zero.
    void clear();
    /// Sends a store to the task's copy.
    void redirect(ir::Store& store);
    /// On a GPU, adds the block's copies to the arrays.
    void hand_in();
    /// On a CPU, what follows the stage: a kernel that adds the copies of its tasks to the arrays, in a fixed order.
    void merge(ir::ExprId tasks, int vector_bytes, Lowered& lowered, HostSteps& steps);

private:
    struct Copy {
        ir::VarId storage;
        ir::ExprId size;
        ir::ExprId start;  ///< Of the task's part of the storage.
    };

    /// From one task's copy to the next.
    ir::ExprId pitch(ir::VarId array);
    /// Shares out the elements of a copy among the task's threads.
    void each_element(const Copy& copy, const std::function<void(ir::ExprId)>& body);

    KernelWriter& out_;
    std::string name_;
    std::map<ir::VarId, Copy> copies_;
};

}  // namespace tegula::lower
