#pragma once

// The checker walks the syntax of a kernel, inlining every call, and writes IR as it goes. Its methods are spread over
// the files that the comments below name.

#include <span>
#include <utility>

#include "syntax/emitter.h"
#include "syntax/frame.h"
#include "syntax/precompute.h"
#include "syntax/program.h"

namespace tegula::syntax {

using ModuleList = std::vector<std::unique_ptr<const Module>>;

/// Gives a variable another value for as long as this lives.
template <class T>
class Setting {
public:
    Setting(T& variable, std::type_identity_t<T> value)
        : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
    Setting(const Setting&) = delete;
    Setting& operator=(const Setting&) = delete;
    ~Setting() { variable_ = std::move(saved_); }

private:
    T& variable_;
    T saved_;
};

/// Every method throws a Diagnostic for a fault in the program.
class Checker {
public:
    /// Works out the file-level `let`s. The kernel is in the last of the modules.
    /// `entry_types` binds the type variables of an `fn` that is the entry point. `consulted` is as for `bind`.
    explicit Checker(const ModuleList& modules, std::optional<std::map<std::string, Type>> entry_types = {},
                     std::set<std::string>* consulted = nullptr);

    // entry.cpp

    Signature signature(const ast::Function& kernel);
    /// A value for each size, and for each parameter but those whose default must be computed by the kernel.
    NamedArrays complete_arguments(const ast::Function& kernel, const Arguments& arguments);
    /// `values` comes from `complete_arguments`. This uses the checker up.
    ir::Call make_call(const ast::Function& kernel, const Arguments& arguments, NamedArrays values);
    /// Checks the functions of so many of the last modules.
    void check_all(std::size_t count);

private:
    /// What a parameter is given.
    struct Argument {
        Place place;
        Value value;
        BorderMode mode;
    };

    struct Callee {
        const Module* module = nullptr;
        const ast::Function* function = nullptr;
    };

    // entry.cpp: a kernel seen from outside.
    void open_kernel(const Arguments& arguments);
    Value add_input(const std::string& name, Type type, const Extents& shape);
    void add_parameter(const ast::Parameter& parameter, const Arguments& arguments);
    Value kernel_default(const ast::Parameter& parameter, const Extents& extents);
    void check_alone(const Module& module, const ast::Function& function, Type type_variables);
    void check_generic(const Module& module, const ast::Function& function);

    // names.cpp
    Variable* find_variable(const ast::Name& name);
    Variable& variable(const ast::Name& name);
    Value read_variable(const Variable& variable, const Place& place);
    Value named_value(const ast::Name& name);
    Variable& file_constant(const Module& module, const ast::Stmt& stmt, const ast::Name& name);
    std::optional<Type> find_type(const std::string& name) const;
    Type element_type(const ast::Name& name) const;
    Callee find_function(const ast::Name& name) const;
    [[noreturn]] void refuse_function(const ast::Name& name);

    // expressions.cpp
    Value value(const ast::Expr& expr);
    Value value_of_kind(const ast::Expr& expr);
    Value chain(const ast::Expr& expr);
    Value logical(const ast::Operator& op, const Value& left, const ast::Expr& right);
    Value list(const ast::Expr& expr);
    Value scalar(const ast::Expr& expr, std::string_view subject);
    ir::ExprId condition(const ast::Expr& expr);
    ir::ExprId integer(const ast::Expr& expr, std::string_view subject);
    ir::ExprId extent(const ast::Expr& expr);
    Extents shape(const ast::TypeExpr& type);
    void note_consulted(ir::ExprId expr) const;
    /// Works an expression of sizes and integer parameters out for this call; nothing if there is no call.
    std::optional<Scalar> value_in_call(ir::ExprId expr) const;
    /// The same for a value that shapes the kernel, which then requires it of every call.
    std::optional<Scalar> fixed_value(ir::ExprId expr);
    /// A range, with a new variable that is not yet in scope.
    ir::Range range(const ast::Index& index, bool may_descend);
    std::int64_t step(const ast::Expr& expr, bool may_descend);
    void declare_index(const ast::Name& name, ir::ExprId value);
    void check_stack(const Place& place) const;

    // subscripts.cpp: elements, sub-arrays and borders.
    Value subscripted(const ast::Expr& expr);
    std::vector<ir::ExprId> subscripts(const Value& array, const std::string& name, std::span<const ast::Expr> exprs);
    ir::SiteId access_site(ir::Site::Kind kind, const Place& place, const std::string& name, const Value& array,
                           const std::string& fill_fault);
    /// The mode of each of the first `count` axes; none if no border covers the array. Then `fill_fault` says why the
    /// latest `constant` that was meant for it does not.
    std::vector<const BorderMode*> covering_modes(const Variable* variable, const Value& array, std::size_t count,
                                                  std::string& fill_fault);
    /// Moves a u64 subscript that no i64 can hold to another outside the array, which a periodic border treats alike.
    void keep_phase(Storage& storage, const std::vector<const BorderMode*>& modes);
    Value bordered_load(const Storage& storage, const std::vector<const BorderMode*>& modes);
    void check_prefix(const Value& array);
    BorderMode border_mode(const ast::Expr& expr);
    void check(const ast::Border& border);

    // reductions.cpp
    Value reduction(const ast::Expr& expr);
    Value median(const ast::Expr& expr);
    std::int64_t median_count(const ast::Index& index, const ir::Range& range);
    Value middle_of(const Storage& samples, std::int64_t count, const Place& place);

    // calls.cpp
    Value call(const ast::Expr& expr);
    Value builtin_call(const ast::Expr& expr);
    std::vector<Value> inline_call(const Callee& callee, const ast::Expr& expr);
    std::vector<Value> inline_function(const Callee& callee, std::vector<Argument> arguments, const Place& place);
    void bind_type_variables(const std::vector<Argument>& arguments);
    void bind_sizes(const ast::Parameter& parameter, const Argument& argument);
    void bind_parameter(const ast::Parameter& parameter, const Argument& argument);
    void match_shape(const ast::Parameter& parameter, Argument argument);
    Argument default_argument(const ast::Parameter& parameter);
    void set_default_float();
    /// Declares the results and checks the body, once the parameters are declared.
    std::vector<Value> function_body();
    bool is_recursive();

    // statements.cpp
    void block(const ast::Block& block);
    void statement(const ast::Stmt& stmt);
    void check(const ast::Let& let);
    void check(const ast::Break& stop);
    void check(const ast::Assert& assertion);
    void check(const ast::For& loop);
    void check(const ast::Each& each);
    void check(const ast::If& branch);
    void define(const ast::Name& name, const Value& value);
    void unpack(const ast::Let& let);
    Value array_of_cells(const ast::Let& let);
    void each_cell(const std::vector<ast::Index>& indexes, const std::function<void()>& body);

    // assignments.cpp
    void check(const ast::Assign& assign);
    const Variable& assignable(const ast::Name& name);
    void write(const ast::Assign& assign);

    const ModuleList& modules_;
    std::optional<std::map<std::string, Type>> entry_types_;
    std::set<std::string>* consulted_;
    Emitter out_;
    Precomputer precompute_{out_};
    Frame* frame_ = nullptr;
    /// The values of the inputs; nothing when there is no call, and the program is only checked.
    std::optional<NamedArrays> values_;

    std::map<std::pair<const Module*, std::string>, Variable> file_constants_;
    std::set<const ast::Stmt*> started_lets_;
    /// What the file-level `let`s need at run time.
    ir::Block prologue_;

    std::vector<const ast::Function*> call_stack_;
    std::set<const ast::Function*> inlined_;
    std::map<const ast::Function*, bool> recursive_;

    /// Where each index variable stays below, if it starts at 0 or above.
    std::map<ir::VarId, ir::ExprId> index_limits_;
    std::set<ir::VarId> sizes_;
    /// Of the functions that `check_all` has finished.
    std::size_t total_operations_ = 0;
    const void* stack_base_ = __builtin_frame_address(0);
};

/// Whether this axis of a parameter is a size standing alone.
bool is_size(const Module& module, const ast::Function& function, const ast::Expr& axis);
/// Whether a type's name has the form of a type variable.
bool is_type_variable(const std::string& name);
/// Whether an expression uses any of these names.
bool mentions(const ast::Expr& expr, const std::set<std::string>& names);

// declarations.cpp
std::string head_comment(const SourceFile& source);
std::vector<Declaration> declarations_of(const Module& module);

}  // namespace tegula::syntax
