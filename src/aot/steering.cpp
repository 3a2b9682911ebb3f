#include "aot/steering.h"

#include <fmt/format.h>

#include <algorithm>

namespace tegula::aot {
namespace {

/// For a step count, or a size of a lesser array.
constexpr std::int64_t typical_count = 100;

/// An error that the values which were filled in may have caused.
class Unsteered : public Error {
public:
    Unsteered(const Error& error, const Words& chosen)
        : Error(error),
          text_(fmt::format("{}\nnote: this is with {}, for want of a value; give others as NAME=VALUE", error.what(),
                            fmt::join(chosen, " "))) {}
    const char* what() const noexcept override { return text_.c_str(); }

private:
    std::string text_;
};

std::int64_t sized_axes(const syntax::Parameter& parameter) {
    return std::ranges::count_if(parameter.axes, [&](const syntax::Axis& axis) { return !axis.size.empty(); });
}

/// The array with the most sizes gets some millions of elements, unless all sizes are to be `alike`.
void choose_sizes(const syntax::Signature& signature, bool alike, syntax::Arguments& arguments,
                  std::set<std::string>& chosen) {
    std::set<std::string> known;
    for (const auto& [name, size] : arguments.sizes) known.insert(name);
    const syntax::Parameter* largest = nullptr;
    for (const syntax::Parameter& parameter : signature.parameters) {
        const bool has_value = parameter.has_default || arguments.values.contains(parameter.name);
        for (const syntax::Axis& axis : parameter.axes) {
            if (has_value) known.insert(axis.size);
        }
        if (largest == nullptr || sized_axes(parameter) > sized_axes(*largest)) largest = &parameter;
    }
    for (const std::string& size : signature.sizes) {
        if (known.contains(size)) continue;
        const std::int64_t axes = sized_axes(*largest);
        const bool is_of_largest = std::ranges::count(largest->axes, size, &syntax::Axis::size) > 0 && axes <= 3;
        arguments.sizes[size] = alike || !is_of_largest ? typical_count : axes == 1 ? 1 << 22 : axes == 2 ? 2048 : 256;
        chosen.insert(size);
    }
}

Array typical_value(Type type) {
    if (is_complex(type)) return Array::zeros(type, {});
    return Array::of(Scalar::integer(type, is_integer(type) ? typical_count : 1));
}

/// A default that is worked out from other arguments is no input, but the function takes every parameter.
bool replace_computed_defaults(const syntax::Signature& signature, const ir::Call& call, syntax::Arguments& arguments) {
    bool replaces = false;
    for (const syntax::Parameter& parameter : signature.parameters) {
        if (parameter.is_border || call.arguments.contains(parameter.name)) continue;
        Array value = parameter.axes.empty() ? typical_value(parameter.type) : Array{parameter.type};
        for (const syntax::Axis& axis : parameter.axes) {
            if (axis.size.empty() && !axis.constant)
                throw UsageError(
                    fmt::format("kernel '{}' needs an example of '{}' to plan for", signature.name, parameter.name));
            value.shape.push_back(axis.constant ? *axis.constant : call.arguments.at(axis.size).at(0).as_int());
        }
        arguments.values[parameter.name] = value;
        replaces = true;
    }
    return replaces;
}

Words integers_of(const syntax::Signature& signature, const NamedArrays& values, const std::set<std::string>* only) {
    Words names = signature.sizes;
    for (const syntax::Parameter& parameter : signature.parameters) {
        if (!parameter.is_border && parameter.axes.empty() && is_integer(parameter.type))
            names.push_back(parameter.name);
    }
    Words words;
    for (const std::string& name : names) {
        if (only == nullptr || only->contains(name))
            words.push_back(fmt::format("{}={}", name, to_string(values.at(name).at(0))));
    }
    return words;
}

Steering steer_with(const syntax::Program& program, const syntax::Signature& signature, syntax::Arguments given,
                    bool alike) {
    std::set<std::string> chosen;
    choose_sizes(signature, alike, given, chosen);
    for (const syntax::Parameter& parameter : signature.parameters) {
        if (parameter.is_border || parameter.has_default || !parameter.axes.empty()) continue;
        if (given.values.emplace(parameter.name, typical_value(parameter.type)).second) chosen.insert(parameter.name);
    }
    NamedArrays known = given.values;
    for (const auto& [name, size] : given.sizes) known[name] = Array::of(Scalar::integer(Type::I64, size));
    Steering steering{.chosen = integers_of(signature, known, &chosen)};
    try {
        steering.call = program.bind(signature.name, given);
        if (replace_computed_defaults(signature, steering.call, given))
            steering.call = program.bind(signature.name, given);
    } catch (const UsageError&) {
        throw;
    } catch (const Error& error) {
        if (steering.chosen.empty()) throw;
        throw Unsteered(error, steering.chosen);
    }
    for (auto& [name, value] : steering.call.arguments) {
        if (!value.shape.empty()) value.data.reset();
    }
    steering.values = integers_of(signature, steering.call.arguments, nullptr);
    return steering;
}

}  // namespace

Steering steer(const syntax::Program& program, const syntax::Signature& signature, const syntax::Arguments& given) {
    try {
        return steer_with(program, signature, given, false);
    } catch (const Unsteered&) {
        // The kernel may need two sizes to be equal.
        return steer_with(program, signature, given, true);
    }
}

}  // namespace tegula::aot
