#include "embed/binder.h"

#include <fmt/format.h>

#include <algorithm>

#include "embed/borders.h"
#include "embed/layout.h"
#include "embed/session.h"
#include "io/quote.h"
#include "syntax/conversions.h"

namespace tegula::embed {
namespace {

using Parameter = syntax::Declaration::Parameter;

template <class Value>
void append(std::string& key, const Value& value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

Array array_of(const Number& number) {
    if (!number.imaginary) return Array::of(number.real);
    Array array = Array::zeros(Type::C128, {});
    array.set(0, Scalar::real(Type::F64, number.real.as_double()));
    array.set(1, Scalar::real(Type::F64, *number.imaginary));
    return array;
}

/// As in NumPy, a number takes the type of an array beside it, unless that is of a lesser kind.
Type beside(const Number& number, Type type) {
    const bool has_fraction = is_float(number.real.type);
    if (is_float(part_type(type))) return number.imaginary ? syntax::promoted(type, Type::C64) : type;
    if (has_fraction) return number.imaginary ? Type::C128 : Type::F64;
    return type == Type::Bool ? number.real.type : type;
}

/// Nothing unless it is one of the usual cases.
std::optional<Scalar> quick_scalar(const Number& number, Type type) {
    if (number.imaginary || is_complex(type)) return std::nullopt;
    if (is_float(type)) return Scalar::real(type, number.real.as_double());
    if (is_float(number.real.type) || number.real.as_int() < 0) return std::nullopt;
    const Scalar wrapped = Scalar::integer(type, number.real.as_int());
    return wrapped.bits == number.real.bits ? std::optional(wrapped) : std::nullopt;
}

[[noreturn]] void refuse(const Parameter& parameter, const Argument& argument) {
    const auto* view = std::get_if<View>(&argument);
    const auto* text = std::get_if<std::string>(&argument);
    const std::string given = view != nullptr   ? format_type(view->type, view->shape)
                              : text != nullptr ? "the text " + io::quote(*text)
                                                : "a number";
    const std::string wanted =
        parameter.is_border ? "nearest, wrap, reflect, mirror or constant(NUMBER)" : parameter.type_text;
    throw Error(fmt::format("'{}' must be {}, but is {}", parameter.name, wanted, given));
}

bool is_given(const Binder::Bound& bound) { return bound.array != nullptr || bound.scalar || bound.border != nullptr; }

}  // namespace

Binder::Binder(const Kernel& kernel, const Arguments& arguments, bool runs)
    : kernel_(kernel),
      declaration_(kernel.declaration_),
      bound_(declaration_.parameters.size() + declaration_.sizes.size()) {
    if (arguments.size() > bound_.size())
        throw UsageError(fmt::format("kernel '{}' is given too many arguments", declaration_.name));
    bind_type_variables(arguments);
    const std::size_t count = declaration_.parameters.size();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (std::holds_alternative<std::monostate>(arguments[i])) continue;
        if (i < count) {
            bind(declaration_.parameters[i], arguments[i], bound_[i]);
        } else {
            bind({declaration_.sizes[i - count], "i64", "i64", Type::I64}, arguments[i], bound_[i]);
        }
    }
    check_complete(runs);
}

void Binder::bind_type_variables(const Arguments& arguments) {
    if (declaration_.is_kernel) return;
    const std::size_t count = std::min(arguments.size(), declaration_.parameters.size());
    for (const bool numbers : {false, true}) {
        for (std::size_t i = 0; i < count; ++i) {
            const Parameter& parameter = declaration_.parameters[i];
            if (parameter.type || parameter.is_border) continue;
            const auto* view = numbers ? nullptr : std::get_if<View>(&arguments[i]);
            const auto* number = numbers ? std::get_if<Number>(&arguments[i]) : nullptr;
            if (view == nullptr && number == nullptr) continue;
            Type& type = type_variables_.try_emplace(parameter.element, Type::Bool).first->second;
            type = view != nullptr ? syntax::promoted(type, view->type) : beside(*number, type);
        }
    }
}

void Binder::bind(const Parameter& parameter, const Argument& argument, Bound& bound) {
    bound.border = std::get_if<std::string>(&argument);
    if (parameter.is_border != (bound.border != nullptr)) refuse(parameter, argument);
    if (parameter.is_border) return;
    bound.type = parameter.type ? *parameter.type : type_variables_.at(parameter.element);
    const auto* view = std::get_if<View>(&argument);
    if ((view != nullptr ? view->shape.size() : 0) != parameter.axes.size()) refuse(parameter, argument);
    if (!parameter.axes.empty()) {
        bound.array = view;
        return;
    }
    const auto* number = std::get_if<Number>(&argument);
    if (number != nullptr) bound.scalar = quick_scalar(*number, bound.type);
    if (bound.scalar) return;
    const Array literal = number != nullptr ? array_of(*number) : Array{};
    const Array value = fetch(number != nullptr ? view_of(literal) : *view, bound.type, parameter.name);
    if (is_complex(bound.type)) {
        bound.array = &complexes_.emplace_back(value, view_of(value)).second;
    } else {
        bound.scalar = value.at(0);
    }
}

void Binder::check_complete(bool runs) {
    std::vector<std::string> missing;
    for (std::size_t i = 0; i < declaration_.parameters.size(); ++i) {
        const Parameter& parameter = declaration_.parameters[i];
        if (is_given(bound_[i]) || !parameter.default_text.empty()) continue;
        if (runs || parameter.is_border) {
            missing.push_back(io::quote(parameter.name));
            continue;
        }
        const Type type =
            parameter.type ? *parameter.type : type_variables_.try_emplace(parameter.element, Type::F32).first->second;
        if (!parameter.axes.empty()) continue;
        if (is_float(part_type(type))) {
            bind(parameter, Number{Scalar::integer(Type::I64, 1)}, bound_[i]);
        } else {
            missing.push_back(io::quote(parameter.name));
        }
    }
    if (!missing.empty())
        throw UsageError(fmt::format("kernel '{}' needs a value for {}", declaration_.name, fmt::join(missing, ", ")));
}

std::string Binder::key() const {
    std::string key;
    key.reserve(32 * (bound_.size() + 1));
    append(key, kernel_.id_);
    for (const Bound& bound : bound_) {
        append(key, is_given(bound));
        append(key, bound.type);
        if (bound.array != nullptr) {
            for (const std::int64_t extent : bound.array->shape) append(key, extent);
        }
        if (bound.border != nullptr) {
            append(key, bound.border->size());
            key += *bound.border;
        }
    }
    return key;
}

void Binder::add_integers(std::string& key, const std::vector<bool>& loose) const {
    for (std::size_t i = 0; i < bound_.size(); ++i) {
        if (!bound_[i].scalar || is_float(bound_[i].type)) continue;
        append(key, loose[i]);
        if (!loose[i]) append(key, bound_[i].scalar->bits);
    }
}

std::string Binder::floats_key() const {
    bool matter = false;
    for (std::size_t i = 0; i < declaration_.parameters.size(); ++i)
        matter = matter || (declaration_.parameters[i].default_is_derived && !is_given(bound_[i]));
    std::string key;
    for (const Bound& bound : bound_) {
        if (matter && bound.scalar && is_float(bound.type)) append(key, bound.scalar->bits);
    }
    return key;
}

syntax::Arguments Binder::outlines() const {
    syntax::Arguments arguments;
    const std::size_t count = declaration_.parameters.size();
    for (std::size_t i = 0; i < bound_.size(); ++i) {
        const Bound& bound = bound_[i];
        const std::string& name = i < count ? declaration_.parameters[i].name : declaration_.sizes[i - count];
        if (bound.array != nullptr) {
            arguments.values[name] = {bound.type, bound.array->shape};
        } else if (bound.scalar && i < count) {
            arguments.values[name] = Array::of(*bound.scalar);
        } else if (bound.scalar) {
            arguments.sizes[name] = bound.scalar->as_int();
        } else if (bound.border != nullptr) {
            set_border(arguments, name, *bound.border);
        }
    }
    return arguments;
}

ir::Call Binder::call(std::set<std::string>* consulted) const {
    return program().bind(declaration_.name, outlines(), consulted);
}

}  // namespace tegula::embed
