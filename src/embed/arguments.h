#pragma once

// What passes between a kernel and the program that calls it.

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "support/array.h"

namespace tegula::embed {

/// Where an array lies: the number of a CUDA device, or this.
constexpr int on_host = -1;

/// A caller's array, or a scalar if it has no axes. It is used in place if it is contiguous, aligned, of the
/// parameter's type and on the device that runs the call; otherwise it is converted. A value that the type cannot hold
/// is an Error, except that floats narrow.
struct View {
    enum class Encoding : std::uint8_t {
        Native,
        Swapped,      ///< The other byte order.
        Half,         ///< IEEE floats of 16 bits; `type` is F32.
        SwappedHalf,  ///< Both.
        Brain,        ///< bfloat16; `type` is F32.
    };

    Type type = Type::F32;
    Shape shape;
    void* data = nullptr;  ///< May be null if the call is only planned.
    Shape strides;         ///< In bytes, of any sign. Empty for row-major order.
    int gpu = on_host;
    Encoding encoding = Encoding::Native;
};

/// A number with no type of its own, like a literal: a bool, an i64, a u64 or an f64.
struct Number {
    Scalar real;
    std::optional<double> imaginary;
};

/// Nothing, a value, or a border mode as the command line writes it.
using Argument = std::variant<std::monostate, View, Number, std::string>;

/// One for each of a kernel's parameters, and then for each of its sizes. Those left off the end are not given.
using Arguments = std::vector<Argument>;

/// A result: a row-major array that is its holder's alone. Any thread may drop it, at any time.
struct Tensor {
    Type type = Type::F32;
    Shape shape;
    std::shared_ptr<void> memory;  ///< Null if the result went to a place that the caller gave.
    int gpu = on_host;
};

}  // namespace tegula::embed
