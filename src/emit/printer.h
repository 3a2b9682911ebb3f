#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "emit/emit.h"

namespace tegula::emit {

/// Prints the body of one kernel as C. An expression that is used more than once is computed once, under a name that
/// serves until its block ends or, if it reads something that can change, until the next store.
class Printer {
public:
    Printer(ir::Kernel& kernel, const lower::DeviceKernel& device, Dialect dialect, std::set<Type> wrapped);

    ir::Kernel& kernel;
    /// Some variables are vectors here, so an expression cannot be taken for a scalar.
    bool in_vector_loop = false;

    std::string take_text() { return std::move(text_); }
    void line(const std::string& text);
    /// Prints "head {", what `body` prints, and "}".
    void braces(const std::string& head, const std::function<void()>& body);

    /// A name that nothing else has, and that is safe in C whatever `hint` holds.
    std::string fresh_name(const std::string& hint);
    /// Brings a variable into scope, and gives its name.
    std::string define(ir::VarId var, const std::string& name = "");
    const std::string& name_of(ir::VarId var) const;

    /// The forms in which an expression can be printed.
    enum class Form : std::uint8_t { Scalar, Vector, Pointer, Window };
    /// The name of an expression in some form, if it has one here. Otherwise `spell` gives its text, which gets a name
    /// of the C type `type` if `named` is set or if it is needed again.
    std::string remember(ir::ExprId id, Form form, const std::string& type, bool named,
                         const std::function<std::string()>& spell);

    std::string scalar(ir::ExprId id, bool named = false);
    void block(const ir::Block& body);
    /// Prints a scalar For around what `body` prints.
    void loop(const ir::For& loop, const std::function<void()>& body);
    /// Memory or a variable has changed.
    void forget_changing() { changing_names_.clear(); }
    /// Computes ahead of a loop what does not change in it.
    void hoist(const ir::For& loop);
    /// Whether an expression has several uses.
    bool is_shared(ir::ExprId id) { return uses_[id] > 1; }
    /// Whether an array is one of the kernel's buffers, rather than part of a tile.
    bool is_argument(ir::VarId array) const;
    /// Whether an expression reads something that a store may change.
    bool can_change(ir::ExprId id);
    /// Whether an expression can be computed here, once and for all.
    bool is_fixed_here(ir::ExprId id);

    /// Prints the statements that end the task at a failed Assert, given its details.
    void failure(const ir::Assert& check, const std::vector<std::string>& details);
    /// An operation on scalars.
    std::string applied(const ir::Expr& expr, const std::vector<std::string>& args) const;
    std::string updated(ir::Update update, Type type, const std::string& old, const std::string& value) const;

private:
    using Key = std::pair<ir::ExprId, Form>;
    struct Scope {
        std::vector<Key> names;
        std::vector<ir::VarId> vars;
    };

    bool in_scratch(ir::VarId array) const;
    std::string element(ir::VarId array, ir::ExprId index);
    void statement(const ir::Let& let);
    void statement(const ir::Declare& declare);
    void statement(const ir::Store& store);
    void statement(const ir::For& node);
    void statement(const ir::If& branch);
    void statement(const ir::Assert& check);
    void statement(const ir::Hint& hint);
    void statement(const ir::Break&) { line("break;"); }
    void statement(const ir::Copy&) { internal_error("a Copy in a lowered kernel"); }
    void statement(const ir::Each&) { internal_error("an Each in a lowered kernel"); }

    const lower::DeviceKernel& device_;
    Dialect dialect_;
    std::set<Type> wrapped_;
    ir::VarSet aliases_;
    bool threads_wait_;          ///< For each other, so none may leave early.
    std::string after_failure_;  ///< The label past the loops that a thread which fails may leave.
    std::string text_;
    int name_count_ = 0;
    ir::ExprId being_named_;  ///< The value of the Let at hand, which needs no name of its own.
    std::vector<Scope> scopes_{1};
    std::unordered_map<ir::VarId, std::string> vars_;
    std::map<Key, std::string> fixed_names_;
    std::map<Key, std::string> changing_names_;
    std::unordered_map<ir::ExprId, int> uses_;
    std::unordered_map<ir::ExprId, bool> changes_;
};

/// Prints a For that has lanes, in C++ vectors.
void print_vector_loop(Printer& printer, const ir::For& loop);

}  // namespace tegula::emit
