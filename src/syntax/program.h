#pragma once

// The front end: from `.teg` text to a checked kernel.

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/call.h"

namespace tegula::syntax {

/// One axis of a parameter: a size that stands alone, a constant, or (with neither set) some other expression.
struct Axis {
    std::string size;
    std::optional<std::int64_t> constant;
    std::string text;  ///< As written.
};

struct Parameter {
    std::string name;
    bool is_border = false;
    Type type = Type::F32;
    std::vector<Axis> axes;
    bool has_default = false;
};

/// What a caller must know of a kernel in order to read its arguments.
struct Signature {
    std::string name;
    std::vector<Parameter> parameters;
    std::vector<std::string> sizes;  ///< In order of first appearance.
};

/// A kernel or a function as it is written.
struct Declaration {
    struct Parameter {
        std::string name;
        std::string type_text;     ///< Such as "T[H, W]".
        std::string element;       ///< Such as "T".
        std::optional<Type> type;  ///< Nothing for a type variable or a border.
        bool is_border = false;
        std::vector<Axis> axes;
        std::string default_text;         ///< Empty if it has none.
        bool default_is_derived = false;  ///< From other parameters.
    };
    std::string name;
    bool is_kernel = false;
    std::string comment;  ///< The lines directly above it, without their marks.
    std::vector<Parameter> parameters;
    std::vector<std::string> sizes;
    std::vector<std::string> results;
    std::string text;  ///< Its whole signature, on one line.
};

/// What a caller gives. Arrays have their parameter's type; they may lack data if the call is only planned.
struct Arguments {
    NamedArrays values;
    std::map<std::string, std::int64_t> sizes;
    std::map<std::string, ir::Border> borders;
    /// The `v` of a border that is given as `constant(v)`: an i64 or an f64, which acts as a literal. 0 if left out.
    std::map<std::string, Scalar> border_fills;
};

/// A parsed file with its imports.
class Program {
public:
    static Program load(const std::filesystem::path& path);
    /// `name` stands for the file in messages, and imports are found beside it.
    static Program parse(std::string text, std::string name);
    /// A module of the standard library, as a program of its own.
    static Program standard(const std::string& name);

    /// The same program, in which an `fn` too is an entry point, with these for its type variables. One that is left
    /// out follows from a default.
    Program with_types(std::map<std::string, Type> type_variables) const;

    /// The comment that the file starts with.
    std::string comment() const;
    /// The file's own kernels and functions, in order.
    std::vector<Declaration> declarations() const;

    /// The names of the file's own kernels, in order.
    std::vector<std::string> kernels() const;

    /// The tokens of the file and of those that it imports, each on a line. So comments, layout, the file's name and
    /// the standard modules' text make no difference.
    std::string words() const;

    /// The names of the file and of the files that it imports, without the standard library.
    std::vector<std::string> files() const;

    /// An empty name picks the file's only kernel; an unknown or ambiguous one is a UsageError.
    Signature signature(const std::string& kernel) const;

    /// Checks the kernel and joins it with its arguments: binds sizes, fills in defaults, and compares shapes.
    /// An array parameter that is left out, but whose axes follow from `arguments`, gets an array with no data.
    /// `consulted` gets the inputs whose values decided what the kernel or a default is.
    ir::Call bind(const std::string& kernel, const Arguments& arguments,
                  std::set<std::string>* consulted = nullptr) const;

    /// Checks as much of every function as can be checked with no arguments.
    void check() const;
    /// The same, but of its imports only what it calls.
    void check_own() const;

private:
    struct Modules;
    std::shared_ptr<const Modules> modules_;
    std::optional<std::map<std::string, Type>> type_variables_;
};

}  // namespace tegula::syntax
