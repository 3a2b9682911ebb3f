#pragma once

// Where the fields that change are kept between firings.

#include "streamit/layout.h"

namespace tegula::streamit {

class State {
public:
    explicit State(const Analysis& analysis);

    static std::string name_of(Type type);
    /// The words of each type.
    const std::map<Type, std::int64_t>& sizes() const { return sizes_; }
    std::int64_t offset(int node, std::size_t variable) const { return offsets_.at({node, variable}); }

    /// Makes the array of this type an input and a result of the kernel, once. What starts it goes to `preamble`.
    ir::VarId array(Type type, Code& code, ir::Block& preamble);

private:
    std::map<Type, std::int64_t> sizes_;
    std::map<std::pair<int, std::size_t>, std::int64_t> offsets_;
    std::map<Type, ir::VarId> arrays_;
};

/// An array that is a result, and starts as what it was in the call before.
ir::VarId carried_array(const std::string& name, Type type, const std::vector<ir::ExprId>& shape, Code& code,
                        ir::Block& preamble);

}  // namespace tegula::streamit
