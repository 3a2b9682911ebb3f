#pragma once

// The meaning of StreamIt's statements and expressions, on a Machine. Types are checked as the code runs.

#include "streamit/machine.h"

namespace tegula::streamit {

/// A number, or a text, that is part of a string.
struct Piece {
    const DataType* type = nullptr;
    Atom number;
    std::string text;
    /// Of the last piece that a call prints.
    enum class Ending : std::uint8_t { None, Item, Line } ending = Ending::None;
};

struct Value {
    const DataType* type = nullptr;
    /// A real number, or a real part. Of an array or a struct: its first word in `variable`.
    Atom atom;
    Atom imaginary;
    VariablePtr variable;
    std::vector<Piece> pieces;
};

/// What all of a program's code shares.
struct World {
    const Source& source;
    std::int64_t steps_left = 0;
    Types types;
    std::map<Name, VariablePtr> statics;
    int depth = 0;  ///< Of the statements and expressions that are being run.
    /// The texts that filters print.
    std::vector<std::string> texts;
    /// What was printed while the graph was built.
    std::string greeting;
};

/// What code can do beyond computing. A function that is not set is not allowed.
struct Surroundings {
    /// Gives a variable and the item's first word in it.
    std::function<Value(const Atom& distance, bool pops, const Place& place)> peek;
    /// Likewise, for the item to be written.
    std::function<Value(const Place& place)> push;
    std::function<void(const Piece& piece, const Place& place)> print;
    std::function<void(const Statement& statement)> wire;
    const DataType* item = nullptr;  ///< What `peek` gives.
    VariablePtr firings;             ///< What `iter()` gives.
    const std::vector<Function>* helpers = nullptr;
};

/// A file to read: in the working folder, or else beside the source that names it at `place`.
std::string find_file(const std::string& path, const Place& place);

class Evaluator {
public:
    Evaluator(World& world, Machine& machine, std::vector<VariablePtr> scope = {})
        : scope(std::move(scope)), world_(world), machine_(machine), code_(machine.code) {}

    /// The visible variables, innermost last.
    std::vector<VariablePtr> scope;
    Surroundings surroundings;

    const DataType* resolve(const TypeName& name);
    Value evaluate(const Expression& expression);
    /// An int that is known while compiling.
    std::int64_t constant(const Expression& expression, const char* what);

    void declare(const Declaration& declaration);
    /// Declares a parameter with its argument's value.
    void bind(const Declaration& parameter, const Value& argument, const Place& place);
    void execute(const Statement& statement);
    /// Runs the body of `init`, `work` or a composite.
    void run(const Statement& body);

    /// The value at a place in a variable.
    Value fetch(Value where);
    void assign(const Value& where, const Value& value, const Place& place);

private:
    /// The values of `escape_`.
    enum Escape : std::uint8_t { Stays, Continues, Breaks, Returns };
    /// Bounds the depth of the C++ stack.
    class Descent {
    public:
        Descent(Evaluator& evaluator, const Place& place);
        Descent(const Descent&) = delete;
        Descent& operator=(const Descent&) = delete;
        ~Descent() { --world_.depth; }

    private:
        World& world_;
    };

    const DataType* type(DataType::Kind kind) const { return world_.types.of(kind); }

    // statements.cpp
    void introduce(const Declaration& declaration);
    void initialise(const Value& where, const Expression& value);
    void block(const std::vector<Statement>& statements);
    void scoped(const Statement& statement);
    void loop(const Statement& statement);
    Atom escape() { return machine_.load(escape_, Atom::integer(0)); }
    void set_escape(const Atom& value) { machine_.store(escape_, Atom::integer(0), value, {}); }
    void unless_escaped(const std::function<void()>& work);
    Value call(const Function& helper, const Expression& site);

    // expressions.cpp
    /// A variable, an element or a member, as a place in a variable.
    Value locate(const Expression& expression);
    Value variable(const Expression& expression);
    Value element(const Expression& expression);
    Value member(const Expression& expression);
    Value assignment(const Expression& expression);
    Value choice(const Expression& expression);
    /// Without running it, as for the arm of a `?` that is passed over.
    const DataType* type_of(const Expression& expression);
    Value logic(const Expression& expression);
    Atom truth(const Expression& expression);
    Atom integer(const Expression& expression);
    /// A value that no variable holds yet, in one of its own.
    Value temporary(const DataType* type, const void* origin);
    /// An array or a struct is a place in a variable. This gives it as it is now, whatever is written later.
    Value snapshot(const Value& value, const Expression& origin);
    /// The value of one of an expression's operands, which those after it cannot change.
    Value operand(const Expression& expression, std::size_t which);
    bool may_write(const Expression& expression) const;

    // operators.cpp
    Value converted(const Value& value, const DataType* to, const Place& place, bool cast = false);
    Value unary(const Expression& expression);
    Value binary(Operator op, const Value& left, const Value& right, const Expression& site);
    Value real_operation(Operator op, const DataType* common, const Atom& left, const Atom& right, const Place& place);
    Value complex_operation(Operator op, const Value& left, const Value& right, const Place& place);
    Value vector_operation(Operator op, const Value& left, const Value& right, const Expression& site);
    std::vector<Piece> pieces_of(const Value& value, const Place& place);

    // functions.cpp
    Value call(const Expression& site);
    /// Of those with the name, the one whose parameters are nearest to the arguments. Null if there is none.
    const Function* helper_for(const Expression& site);
    const DataType* type_of_call(const Expression& site, const DataType* widest_argument);
    Value tape_function(const Expression& site);
    Value print(const Expression& site);
    Value vector(const Expression& site);
    Value array_from_file(const Expression& site);
    Value real_function(const Expression& site, const std::vector<Value>& arguments);
    Value complex_function(const Expression& site, const Value& argument);

    World& world_;
    Machine& machine_;
    Code& code_;
    /// Of the function that is running: why its statements are being skipped, its result, and what it sees of `scope`.
    VariablePtr escape_;
    Value result_;
    std::size_t shared_scope_ = 0;
};

}  // namespace tegula::streamit
