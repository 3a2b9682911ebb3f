#pragma once

#include <functional>

#include "aot/interface.h"
#include "aot/magnitudes.h"

namespace tegula::aot {

/// The body of one function of the host, as it is written. What depends only on the arguments is declared at its top,
/// when first needed.
class HostFunction {
public:
    /// `derived` are the kernel's inputs that the interface lacks.
    HostFunction(const Interface& interface, const ir::Kernel& kernel, const std::vector<ir::Let>& derived = {});

    /// Indented as the statements here are.
    std::string indented(const std::string& text) const { return std::string(4 * depth_, ' ') + text; }
    void line(const std::string& text) { lines(indented(text)); }
    void lines(const std::string& text);
    /// Prints "head {", what `body` prints, and then `tail`.
    void block(const std::string& head, const std::function<void()>& body, const std::string& tail = "}");
    /// The loop of a range around what `body` prints. It also ends when the call fails.
    void loop(const ir::Range& range, const std::function<void()>& body);

    /// An expression. If it is long it gets a name, like `hint`.
    std::string value(ir::ExprId id, const std::string& hint = "");
    std::string operand_of_comparison(ir::ExprId id) { return operand(id, Level::Sum); }
    /// The terms of a conjunction.
    Words conditions(ir::ExprId id);
    /// The run-time's Array for a variable in the device's memory.
    std::string array(ir::VarId var);
    /// The size of a variable.
    std::string bytes(ir::VarId var);

    /// The sizes and scalars that it has used, in order.
    std::vector<Argument> used_arguments() const;
    std::string body() const { return top_ + (top_.empty() || statements_.empty() ? "" : "\n") + statements_; }

private:
    friend std::string formula(const Interface& interface, const ir::Kernel& kernel, ir::ExprId id);

    /// How tightly an operator binds.
    enum class Level : std::uint8_t { Choice, Or, And, Comparison, Sum, Product, Atom };
    struct Text {
        std::string text;
        Level level = Level::Atom;
    };

    Text text_of(ir::ExprId id, const std::string& hint = "");
    std::string operand(ir::ExprId id, Level least);
    Text spell(ir::ExprId id);
    std::optional<Text> spell_plainly(ir::ExprId id);
    std::string read(ir::VarId var);
    std::string declare(ir::ExprId id, const std::string& hint, const std::string& text);
    ir::ExprId without_idle_max(ir::ExprId id) const;
    bool is_fixed(ir::ExprId id) const;

    const Interface& interface_;
    const ir::Kernel& kernel_;
    Names names_;
    Magnitudes magnitudes_;
    std::map<ir::VarId, ir::ExprId> derived_;
    std::map<ir::VarId, std::string> vars_;
    std::map<ir::ExprId, std::string> fixed_;
    std::map<ir::ExprId, std::string> in_statement_;
    std::set<std::string> used_;
    std::string top_;
    std::string statements_;
    int depth_ = 1;
    bool is_for_reading_ = false;
};

/// An extent as a comment gives it.
std::string formula(const Interface& interface, const ir::Kernel& kernel, ir::ExprId id);

}  // namespace tegula::aot
