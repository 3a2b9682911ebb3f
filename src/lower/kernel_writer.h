#pragma once

#include <algorithm>
#include <functional>

#include "lower/lowered.h"

namespace tegula::lower {

/// From `begin` up to, but not including, `end`.
struct Extent {
    ir::ExprId begin;
    ir::ExprId end;
};
using Box = std::vector<Extent>;
using Cell = std::vector<ir::ExprId>;

/// Writes one device kernel and the launch that runs it. Statements go to the innermost open block.
class KernelWriter : public ir::Builder {
public:
    KernelWriter(prepare::Program& program, const plan::KernelPlan& plan, bool on_gpu, const std::string& name);

    prepare::Program& program;
    const plan::KernelPlan& plan;
    const bool on_gpu;

    ir::ExprId task() { return read(device_.task); }
    ir::ExprId thread_x() { return on_gpu ? read(device_.thread_x) : index(0); }
    ir::ExprId thread_y() { return on_gpu ? read(device_.thread_y) : index(0); }
    /// The thread's number in its block; each 32 in turn are a warp.
    ir::ExprId thread() {
        return plan.block_y == 1 ? thread_x() : add(thread_x(), mul(thread_y(), index(plan.block_x)));
    }
    /// Only if `plan.shuffles`, and the block is whole warps. See ir::Op::Shuffle.
    ir::ExprId shuffle(ir::ExprId value, std::int64_t distance) {
        return let("lane", make({ir::Op::Shuffle, kernel[value].type, {value, index(distance)}}));
    }

    /// A value that the host works out at each launch, unless it is a constant.
    ir::ExprId argument(const std::string& name, ir::ExprId value);
    /// A value that reaches the kernel as an argument even if it is a constant, so that the code does not depend on it.
    ir::ExprId setting(const std::string& name, ir::ExprId value);
    ir::ExprId setting(const std::string& name, std::int64_t value) { return setting(name, index(value)); }

    /// Gives the kernel a buffer for a variable's next value. Stores to the variable go there.
    void write_to(ir::VarId var, BufferArgument::Use use, ir::VarId donor = {});
    /// Makes loads of the variable see that buffer too.
    void read_own_writes(ir::VarId var) { old_buffers_[var] = new_buffers_.at(var); }
    /// The buffer that holds a variable's value from before the launch.
    ir::VarId old_buffer(ir::VarId var);
    ir::VarId new_buffer(ir::VarId var) const { return new_buffers_.at(var); }
    /// Declares a flat array of the thread's own, all zeros.
    ir::VarId private_array(const std::string& name, Type type, std::int64_t size) {
        const ir::VarId array = flat_array(name, type, index(size));
        put(ir::Declare{array});
        return array;
    }
    /// The variable's memory, for a kernel that may reach the same memory by another buffer, and change it.
    ir::VarId shared_buffer(ir::VarId var);
    /// Stands for one of some shared buffers, by its number, until the end of the open block.
    ir::VarId alias(std::vector<ir::VarId> buffers, ir::ExprId choice);
    /// Keeps an array that the body declares in memory, each thread's at an offset.
    void keep_in_workspace(ir::VarId array, ir::VarId workspace, ir::ExprId offset);
    /// Makes loads and stores of an array go to a flat buffer, where its first element would lie at `offset`.
    void keep_in(ir::VarId array, ir::VarId buffer, ir::ExprId offset) { homes_[array] = {buffer, offset}; }
    ir::VarId scratch(const std::string& name, Type type, ir::ExprId byte_offset);
    void set_scratch_bytes(std::int64_t bytes) { launch_.scratch_bytes = std::max(launch_.scratch_bytes, bytes); }

    /// Turns accesses of the program's arrays into accesses of flat buffers, with their borders spelt out.
    ir::Block flatten(ir::Block block);
    ir::ExprId flat_index(ir::VarId array, const Cell& subscripts);
    /// The sum of products, multiplied out so that neighbouring cells share terms.
    ir::ExprId dot(const Cell& subscripts, const Cell& strides);
    ir::ExprId product(const Cell& factors);
    ir::ExprId floor_div(ir::ExprId a, ir::ExprId b) { return binary(ir::Op::FloorDiv, a, b); }
    ir::ExprId ceil_div(ir::ExprId a, ir::ExprId b) { return plus(floor_div(plus(a, -1), b), 1); }
    ir::ExprId round_down(ir::ExprId value, std::int64_t power_of_two);
    ir::ExprId round_up(ir::ExprId value, std::int64_t power_of_two);
    ir::ExprId plus(ir::ExprId value, std::int64_t more) { return add(value, index(more)); }
    ir::ExprId less(ir::ExprId a, ir::ExprId b) { return binary(ir::Op::Lt, a, b); }
    ir::ExprId both(ir::ExprId a, ir::ExprId b) { return binary(ir::Op::And, a, b); }
    ir::ExprId holds(Extent extent, ir::ExprId position);
    ir::ExprId has_cells(const Box& box);

    ir::VarId counter(const std::string& name) { return kernel.add(ir::Var{name, Type::I64, {}, ir::Role::Index}); }
    /// A scalar of the kernel's own, which starts at a value.
    ir::VarId variable(const std::string& name, ir::ExprId start);
    /// Names a value, unless it is trivial.
    ir::ExprId let(const std::string& name, ir::ExprId value);
    void put(ir::Stmt stmt) { block_.push_back(std::move(stmt)); }
    void put_all(ir::Block block);
    void barrier();
    /// What `fill` puts, as a block of its own.
    ir::Block capture(const std::function<void()>& fill);
    void when(ir::ExprId condition, const std::function<void()>& then, const std::function<void()>& otherwise = {});
    void loop(const std::string& name, Extent extent, std::int64_t step, const std::function<void(ir::ExprId)>& body);

    /// The tile with a number, in row-major order, of a grid whose extents the host works out; and how many there are.
    Box tile_box(ir::ExprId number, const Cell& grid);
    ir::ExprId tile_count(const Cell& grid);

    /// Adds the kernel to `lowered`, and gives its launch.
    Launch finish(ir::ExprId tasks, Lowered& lowered);

private:
    ir::VarId add_buffer(ir::VarId var, BufferArgument argument);
    ir::VarId flat_array(const std::string& name, Type type, ir::ExprId size);
    ir::ExprId flatten(const ir::Expr& node);
    void flatten(ir::Stmt stmt, ir::Rewriter& rewrite);
    void flatten(const ir::Declare& declare);
    bool is_private_scalar(ir::VarId var) const;

    /// Where the elements of an array that the kernel declares are kept.
    struct Home {
        ir::VarId buffer;
        ir::ExprId offset;
        bool in_workspace = false;
    };

    DeviceKernel device_;
    Launch launch_;
    ir::Block block_;
    std::map<ir::VarId, ir::VarId> old_buffers_;
    std::map<ir::VarId, ir::VarId> new_buffers_;
    std::map<ir::VarId, ir::VarId> shared_buffers_;
    std::map<ir::VarId, Home> homes_;
    std::map<ir::ExprId, ir::ExprId> arguments_;
    ir::VarSet flat_;    ///< Arrays that need no more flattening.
    ir::VarSet locals_;  ///< Scalars that the kernel introduces.
};

/// A load with its borders spelt out: `load_at` gets subscripts that are inside the extents.
ir::ExprId apply_borders(ir::Builder& build, Cell subscripts, const Cell& extents,
                         const std::vector<ir::Border>& borders, const Cell& fills,
                         const std::function<ir::ExprId(const Cell&)>& load_at);

}  // namespace tegula::lower
