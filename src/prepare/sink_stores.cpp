#include <algorithm>

#include "prepare/accesses.h"
#include "prepare/passes.h"

namespace tegula::prepare {
namespace {

using namespace ir;

using Scalars = std::map<std::vector<ExprId>, VarId>;

void redirect_stores(Block& block, VarId array, const Scalars& elements) {
    for (Stmt& stmt : block) {
        auto* store = as<Store>(stmt);
        if (store != nullptr && store->var == array) {
            *store = Builder::store(elements.at(store->subscripts), {}, store->value, store->update);
        }
        for (Block* inner : blocks_of(stmt)) redirect_stores(*inner, array, elements);
    }
}

void sink(Kernel& kernel, Block& cell, VarId array) {
    Builder build(kernel);
    Scalars elements;
    for (const Store* store : stores_to(cell, array)) {
        if (!elements.contains(store->subscripts)) {
            elements[store->subscripts] = kernel.add(Var{kernel[array].name, kernel[array].type});
        }
    }
    redirect_stores(cell, array, elements);
    cell = Rewriter(kernel, [&](const Expr& node) {
        const auto element = node.var == array && node.latest ? elements.find(node.args) : elements.end();
        return element == elements.end() ? ExprId{} : build.read(element->second);
    })(std::move(cell));
    for (const auto& [subscripts, element] : elements) {
        cell.insert(cell.begin(), {Declare{element}, Builder::store(element, {}, build.load(array, subscripts))});
        cell.emplace_back(Builder::store(array, subscripts, build.read(element)));
    }
}

void sink_in(Kernel& kernel, Intervals& intervals, Block& block) {
    for (Stmt& stmt : block) {
        auto* each = as<Each>(stmt);
        if (each == nullptr) {
            for (Block* inner : blocks_of(stmt)) sink_in(kernel, intervals, *inner);
            continue;
        }
        const VarSet locals = locals_of(each->body);
        for (const VarId var : writes_of(each->body)) {
            if (!locals.contains(var) && Accesses(kernel, intervals, each->ranges, each->body).dense_axes(var)) {
                sink(kernel, each->body, var);
            }
        }
    }
}

}  // namespace

void sink_stores(Kernel& kernel, Intervals& intervals) { sink_in(kernel, intervals, kernel.body); }

}  // namespace tegula::prepare
