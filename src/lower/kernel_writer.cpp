#include "lower/kernel_writer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/selection.h"
#include "lower/operators.h"

namespace tegula::lower {

using namespace ir;
using Use = BufferArgument::Use;

KernelWriter::KernelWriter(prepare::Program& program, const plan::KernelPlan& plan, bool on_gpu,
                           const std::string& name)
    : Builder(program.call.kernel), program(program), plan(plan), on_gpu(on_gpu) {
    device_.name = name;
    device_.task = counter("task");
    device_.thread_x = counter("thread");
    device_.thread_y = counter("thread");
    device_.threads = plan.block_x * plan.block_y;
    device_.resident_blocks = plan.resident_blocks;
    device_.step = plan.first;
    device_.reads_through_cache = plan.memory != plan::GpuMemory::Global;
    locals_ = {device_.task, device_.thread_x, device_.thread_y};
    launch_.block_x = plan.block_x;
    launch_.block_y = plan.block_y;
    launch_.predicted_seconds = plan.cost.seconds / std::max(1.0, plan.cost.launches);
}

ExprId KernelWriter::argument(const std::string& name, ExprId value) {
    const bool is_passed_anyway = kernel[value].op == Op::Read && !prepare::in_memory(kernel, kernel[value].var);
    if (kernel[value].op == Op::Const || is_passed_anyway) return value;
    const auto [entry, is_new] = arguments_.try_emplace(value);
    if (is_new) entry->second = setting(name, value);
    return entry->second;
}

ExprId KernelWriter::setting(const std::string& name, ExprId value) {
    device_.scalars.push_back(kernel.add(Var{name, kernel[value].type, {}, Role::Input}));
    launch_.scalars.push_back(value);
    return read(device_.scalars.back());
}

VarId KernelWriter::flat_array(const std::string& name, Type type, ExprId size) {
    const VarId array = kernel.add(Var{name, type, {size}});
    flat_.insert(array);
    return array;
}

VarId KernelWriter::add_buffer(VarId var, BufferArgument argument) {
    const VarId buffer = flat_array(kernel[var].name, kernel[var].type, product(kernel[var].shape));
    device_.buffers.push_back({buffer});
    launch_.buffers.push_back(argument);
    return buffer;
}

void KernelWriter::write_to(VarId var, Use use, VarId donor) { new_buffers_[var] = add_buffer(var, {use, var, donor}); }

VarId KernelWriter::old_buffer(VarId var) {
    if (!old_buffers_.contains(var)) old_buffers_[var] = add_buffer(var, {Use::Read, var});
    return old_buffers_.at(var);
}

VarId KernelWriter::shared_buffer(VarId var) {
    if (!shared_buffers_.contains(var)) shared_buffers_[var] = add_buffer(var, {Use::Shared, var});
    return shared_buffers_.at(var);
}

VarId KernelWriter::alias(std::vector<VarId> buffers, ExprId choice) {
    const Var first = kernel[buffers.front()];
    const VarId chosen = flat_array(first.name, first.type, first.shape.front());
    buffers.insert(buffers.begin(), chosen);
    put(Hint{Hint::Kind::Alias, std::move(buffers), {choice}});
    return chosen;
}

void KernelWriter::keep_in_workspace(VarId array, VarId workspace, ExprId offset) {
    write_to(workspace, Use::Replace);
    homes_[array] = {new_buffers_.at(workspace), offset, true};
}

VarId KernelWriter::scratch(const std::string& name, Type type, ExprId byte_offset) {
    device_.scratch.push_back({flat_array(name, type, index(0)), byte_offset});
    return device_.scratch.back().var;
}

ExprId KernelWriter::product(const Cell& factors) {
    ExprId result = index(1);
    for (const ExprId factor : factors) result = mul(result, factor);
    return result;
}

ExprId KernelWriter::dot(const Cell& subscripts, const Cell& strides) {
    ExprId sum = index(0);
    for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
        Affine subscript = affine(kernel, subscripts[axis]);
        const ExprId offset = index(std::exchange(subscript.constant, 0));
        sum = add(sum, add(mul(make(subscript), strides[axis]), mul(offset, strides[axis])));
    }
    return sum;
}

ExprId KernelWriter::flat_index(VarId array, const Cell& subscripts) {
    const Cell& shape = kernel[array].shape;
    Cell strides(shape.size(), index(1));
    for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = mul(strides[axis], shape[axis]);
    return dot(subscripts, strides);
}

ExprId KernelWriter::round_down(ExprId value, std::int64_t power_of_two) {
    return power_of_two == 1 ? value : binary(Op::And, value, index(-power_of_two));
}

ExprId KernelWriter::round_up(ExprId value, std::int64_t power_of_two) {
    return round_down(plus(value, power_of_two - 1), power_of_two);
}

ExprId KernelWriter::holds(Extent extent, ExprId position) {
    return both(binary(Op::Le, extent.begin, position), less(position, extent.end));
}

ExprId KernelWriter::has_cells(const Box& box) {
    ExprId result = boolean(true);
    for (const Extent& extent : box) result = both(result, less(extent.begin, extent.end));
    return result;
}

VarId KernelWriter::variable(const std::string& name, ExprId start) {
    const VarId var = kernel.add(Var{name, kernel[start].type});
    locals_.insert(var);
    put_all({Declare{var}, store(var, {}, start)});
    return var;
}

ExprId KernelWriter::let(const std::string& name, ExprId value) {
    if (kernel[value].op == Op::Const ||
        (kernel[value].op == Op::Read && kernel[kernel[value].var].role != Role::Mutable)) {
        return value;
    }
    const VarId var = kernel.add(Var{name, kernel[value].type, {}, Role::Value});
    locals_.insert(var);
    put(Let{var, value});
    return read(var);
}

void KernelWriter::put_all(Block block) { std::ranges::move(block, std::back_inserter(block_)); }

void KernelWriter::barrier() {
    if (on_gpu) put(Hint{Hint::Kind::Barrier});
}

Block KernelWriter::capture(const std::function<void()>& fill) {
    Block outer = std::exchange(block_, {});
    if (fill) fill();
    return std::exchange(block_, std::move(outer));
}

void KernelWriter::when(ExprId condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
    if (const auto known = integer_of(kernel, condition)) return put_all(capture(*known != 0 ? then : otherwise));
    If branch{condition, capture(then), capture(otherwise)};
    if (!branch.then.empty() || !branch.otherwise.empty()) put(std::move(branch));
}

void KernelWriter::loop(const std::string& name, Extent extent, std::int64_t step,
                        const std::function<void(ExprId)>& body) {
    const VarId var = counter(name);
    put(For{{var, extent.begin, extent.end, step}, capture([&] { body(read(var)); })});
}

Box KernelWriter::tile_box(ExprId number, const Cell& grid) {
    // A GPU divides 32-bit numbers much faster.
    std::vector<Range> starts;
    for (std::size_t axis = 0; axis < grid.size(); ++axis)
        starts.push_back({{}, index(0), grid[axis], plan.tile[axis]});
    const bool are_few = on_gpu && plan.workers == 0 && grid.size() > 1 &&
                         program.intervals.has_at_most(starts, UINT32_MAX, prepare::Basis::Widths);
    const Type type = are_few ? Type::U32 : Type::U64;
    Box box(grid.size());
    for (std::size_t axis = grid.size(); axis-- > 0;) {
        ExprId place = number;
        if (axis > 0) {
            const ExprId tiles = setting("tiles", ceil_div(grid[axis], index(plan.tile[axis])));
            number = let("rest", convert(Type::I64, floor_div(convert(type, place), convert(type, tiles))));
            place = sub(place, mul(number, tiles));
        }
        const ExprId extent = setting("tile", plan.tile[axis]);
        box[axis].begin = let("start", mul(place, extent));
        box[axis].end = let("stop", min(add(box[axis].begin, extent), argument("grid", grid[axis])));
    }
    return box;
}

ExprId KernelWriter::tile_count(const Cell& grid) {
    Cell tiles;
    for (std::size_t axis = 0; axis < grid.size(); ++axis)
        tiles.push_back(ceil_div(grid[axis], index(plan.tile[axis])));
    return product(tiles);
}

ExprId apply_borders(Builder& build, Cell subscripts, const Cell& extents, const std::vector<Border>& borders,
                     const Cell& fills, const std::function<ExprId(const Cell&)>& load_at) {
    Cell inside(subscripts.size());
    for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
        if (borders[axis] == Border::Inside) continue;
        const bool constant = borders[axis] == Border::Constant;
        if (constant) inside[axis] = build.binary(Op::InRange, subscripts[axis], extents[axis]);
        subscripts[axis] = build.remap(constant ? Border::Nearest : borders[axis], subscripts[axis], extents[axis]);
    }
    ExprId value = load_at(subscripts);
    for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
        if (inside[axis]) value = build.select(inside[axis], value, fills[axis]);
    }
    return value;
}

bool KernelWriter::is_private_scalar(VarId var) const {
    return kernel[var].shape.empty() && (locals_.contains(var) || !prepare::in_memory(kernel, var));
}

ExprId KernelWriter::flatten(const Expr& node) {
    if (!node.var || flat_.contains(node.var) || is_private_scalar(node.var)) return {};
    const auto rank = std::ssize(node.borders);
    Cell fills;
    auto next_fill = node.args.begin() + rank;
    for (const Border border : node.borders) fills.push_back(border == Border::Constant ? *next_fill++ : ExprId{});
    const Home home = homes_.contains(node.var)
                          ? homes_.at(node.var)
                          : Home{node.latest ? new_buffers_.at(node.var) : old_buffer(node.var), index(0)};
    return apply_borders(
        *this, {node.args.begin(), node.args.begin() + rank}, kernel[node.var].shape, node.borders, fills,
        [&](const Cell& inside) { return load(home.buffer, {add(home.offset, flat_index(node.var, inside))}); });
}

void KernelWriter::flatten(const Declare& declare) {
    const Var& info = kernel[declare.var];
    if (info.shape.empty() || flat_.contains(declare.var)) return put(declare);
    const ExprId size = product(info.shape);
    const auto home = homes_.find(declare.var);
    if (home == homes_.end() || !home->second.in_workspace) {
        homes_[declare.var] = {flat_array(info.name, info.type, size), index(0)};
        kernel[homes_.at(declare.var).buffer].starts_unset = info.starts_unset;
        return put(Declare{homes_.at(declare.var).buffer});
    }
    if (info.starts_unset) return;
    loop("i", {index(0), size}, 1,
         [&](ExprId i) { put(store(home->second.buffer, {add(home->second.offset, i)}, zero(info.type))); });
}

void KernelWriter::flatten(Stmt stmt, Rewriter& rewrite) {
    if (const auto* declare = as<Declare>(stmt)) return flatten(*declare);
    for (ExprId* expr : exprs_of(stmt)) *expr = rewrite(*expr);
    for (Block* inner : blocks_of(stmt)) {
        *inner = capture([&] {
            for (Stmt& part : *inner) flatten(std::move(part), rewrite);
        });
    }
    auto* write = as<Store>(stmt);
    if (write != nullptr && !flat_.contains(write->var) && !is_private_scalar(write->var)) {
        const Home home =
            homes_.contains(write->var) ? homes_.at(write->var) : Home{new_buffers_.at(write->var), index(0)};
        write->subscripts = {add(home.offset, flat_index(write->var, write->subscripts))};
        write->borders = {Border::Inside};
        write->var = home.buffer;
    }
    put(std::move(stmt));
}

Block KernelWriter::flatten(Block block) {
    locals_.merge(locals_of(block));
    Rewriter rewrite(kernel, [&](const Expr& node) { return flatten(node); });
    return capture([&] {
        for (Stmt& stmt : block) flatten(std::move(stmt), rewrite);
    });
}

Launch KernelWriter::finish(ExprId tasks, Lowered& lowered) {
    device_.body = flatten(std::exchange(block_, {}));
    share_selections(kernel, device_.body);
    narrow_gathers(program, device_.body);
    batch_exponentials(kernel, device_.body);
    if (on_gpu) hoist_to_host(kernel, device_, launch_);
    for (const VarId var : reads_of(kernel, device_.body)) {
        if (!kernel[var].shape.empty() || locals_.contains(var) || std::ranges::count(device_.scalars, var) > 0)
            continue;
        device_.scalars.push_back(var);
        launch_.scalars.push_back(read(var));
    }
    for (std::size_t i = 0; i < device_.buffers.size(); ++i) {
        const VarId var = launch_.buffers[i].var;
        device_.buffers[i].constant = launch_.buffers[i].use == Use::Read &&
                                      std::ranges::none_of(launch_.buffers, [&](const BufferArgument& other) {
                                          return other.donor == var || (other.use == Use::Update && other.var == var);
                                      });
    }
    if (contains<Assert>(device_.body)) {
        device_.failure = flat_array("failure", Type::I64, index(failure_words));
        device_.buffers.push_back({device_.failure});
        launch_.buffers.push_back({Use::Failure});
    }
    launch_.kernel = static_cast<int>(lowered.kernels.size());
    launch_.tasks = tasks;
    lowered.kernels.push_back(std::move(device_));
    return std::move(launch_);
}

}  // namespace tegula::lower
