#include "streamit/state.h"

#include "streamit/kernels.h"

namespace tegula::streamit {

using namespace ir;

State::State(const Analysis& analysis) {
    for (int node = 0; node < std::ssize(analysis.graph.nodes); ++node) {
        const std::vector<VariablePtr>& variables = analysis.graph.nodes[node].variables;
        for (std::size_t i = 0; i < variables.size(); ++i) {
            if (!analysis.behaviours[node].is_state[i]) continue;
            std::int64_t& size = sizes_[variables[i]->type->storage];
            offsets_[{node, i}] = size;
            size += variables[i]->type->words;
        }
    }
}

std::string State::name_of(Type type) { return std::string(type_name(type)) + " state"; }

VarId State::array(Type type, Code& code, Block& preamble) {
    VarId& known = arrays_[type];
    if (!known) known = carried_array(name_of(type), type, {code.build.index(sizes_.at(type))}, code, preamble);
    return known;
}

VarId carried_array(const std::string& name, Type type, const std::vector<ExprId>& shape, Code& code, Block& preamble) {
    Kernel& kernel = code.kernel;
    const VarId before = kernel.add(Var{std::string(carried_prefix) + name, type, shape, Role::Input});
    const VarId array = kernel.add(Var{name, type, shape});
    kernel.inputs.push_back(before);
    kernel.results.push_back({name, array});
    preamble.emplace_back(Declare{array});
    preamble.emplace_back(Copy{array, before});
    return array;
}

NamedArrays initial_state(const Analysis& analysis) {
    const State state(analysis);
    NamedArrays arrays;
    for (const auto& [type, words] : state.sizes())
        arrays[State::name_of(type)] = Array::zeros(type, {words}, "the filters' fields");
    for (int node = 0; node < std::ssize(analysis.graph.nodes); ++node) {
        const std::vector<VariablePtr>& variables = analysis.graph.nodes[node].variables;
        for (std::size_t i = 0; i < variables.size(); ++i) {
            if (!analysis.behaviours[node].is_state[i]) continue;
            const Array& array = arrays.at(State::name_of(variables[i]->type->storage));
            std::int64_t word = state.offset(node, i);
            for (const Atom& atom : variables[i]->atoms) array.set(word++, atom.value);
        }
    }
    return arrays;
}

}  // namespace tegula::streamit
