#pragma once

// A kernel as a C function: its arguments, its statuses and its header.

#include <map>

#include "aot/text.h"
#include "driver/driver.h"
#include "syntax/program.h"

namespace tegula::aot {

/// The status of the check at site 0.
constexpr int first_check = 100;

struct Argument {
    enum class Kind : std::uint8_t { Size, Scalar, Array, Result };
    Kind kind = Kind::Size;
    std::string name;  ///< The user's.
    std::string c_name;
    std::string c_type;
    ir::VarId var;  ///< In the checked kernel.
};

struct Interface {
    std::string function;
    driver::Target target = driver::Target::Cpu;
    Words sizes;
    std::string comment;                  ///< The one above the kernel.
    std::vector<Argument> arguments;      ///< In order. CUDA's stream is not among them.
    Names names;                          ///< Those of the arguments are taken.
    std::map<int, std::string> messages;  ///< Of the statuses that are this kernel's own.

    /// Such as "int64_t H", for each argument and the stream.
    Words declarations() const;
    Words c_names() const;
};

/// Throws a UsageError if C cannot have a function of that name.
Interface make_interface(const syntax::Signature& signature, const ir::Kernel& kernel, const std::string& function,
                         driver::Target target);

/// "FILE:LINE:COLUMN: MESSAGE", with no folder.
std::string located(const Place& place, const std::string& message);

/// What a failed check at that site says.
std::string message_of(const ir::Site& site);

/// `origin` is a comment's sentence, and `specialised` the values that the function insists on, if any.
std::string header_text(const Interface& interface, const ir::Kernel& kernel, const std::string& origin,
                        const std::string& specialised);

}  // namespace tegula::aot
