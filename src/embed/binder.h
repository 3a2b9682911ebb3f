#pragma once

#include <list>

#include "embed/embed.h"

namespace tegula::embed {

/// One call's arguments, matched with the parameters. Making it costs far less than checking the kernel.
class Binder {
public:
    /// Unless it `runs`, sizes may stand for arrays, and floats may be left out.
    Binder(const Kernel& kernel, const Arguments& arguments, bool runs);

    struct Bound {
        Type type = Type::F32;
        const View* array = nullptr;   ///< An array or a complex scalar, of any type.
        std::optional<Scalar> scalar;  ///< Or a value of `type`.
        const std::string* border = nullptr;
    };
    /// For each parameter, and then each size.
    const std::vector<Bound>& bound() const { return bound_; }

    /// Equal for calls that differ only in their numbers.
    std::string key() const;
    /// Adds the integers and bools to a key, but for those of the `loose` parameters.
    void add_integers(std::string& key, const std::vector<bool>& loose) const;
    /// The floats that a default may have been worked out from.
    std::string floats_key() const;

    /// Its arrays have no data, but for defaults.
    ir::Call call(std::set<std::string>* consulted = nullptr) const;
    /// The same call in the front end's terms, and the program that takes those.
    syntax::Arguments outlines() const;
    syntax::Program program() const { return kernel_.program_.with_types(type_variables_); }

private:
    void bind_type_variables(const Arguments& arguments);
    void bind(const syntax::Declaration::Parameter& parameter, const Argument& argument, Bound& bound);
    void check_complete(bool runs);

    const Kernel& kernel_;
    const syntax::Declaration& declaration_;
    std::map<std::string, Type> type_variables_;
    std::vector<Bound> bound_;
    std::list<std::pair<Array, View>> complexes_;
};

}  // namespace tegula::embed
