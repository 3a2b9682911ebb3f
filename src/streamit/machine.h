#pragma once

// Variables and control flow over atoms. With every value known this is an interpreter, which builds the graph and
// runs each `init`. In a firing, what depends on the tapes is left behind as IR.

#include <functional>
#include <memory>
#include <set>

#include "streamit/code.h"
#include "streamit/types.h"

namespace tegula::streamit {

/// Its words are atoms, or lie in an array of the IR, or come from a function.
struct Variable {
    enum class Access : std::uint8_t {
        Free,
        Fixed,    ///< A write is an error.
        Watched,  ///< A field that is taken to be constant until a firing is seen to write it.
    };

    Name name;
    const DataType* type = nullptr;
    const void* origin = nullptr;  ///< Its declaration, which is the same in every attempt at a firing.
    Access access = Access::Free;
    std::uint64_t birth = 0;  ///< Later variables have larger numbers.

    std::vector<Atom> atoms;  ///< In the type's storage. Empty for all zeros.
    ir::VarId array;
    ir::ExprId base;
    std::function<Atom(const Atom& word)> source;

    Atom at(std::int64_t word) const { return atoms.empty() ? Atom::zero(type->storage) : atoms[word]; }
};
using VariablePtr = std::shared_ptr<Variable>;

/// What failed attempts at a firing have taught. It only grows, so the attempts end.
struct Lessons {
    std::set<const void*> in_memory;  ///< The variables that must be arrays of the IR.
    std::set<const void*> written;    ///< The watched variables that change.
    std::set<const void*> rolled;     ///< The loops that cannot be unrolled, or are too long.
    std::int64_t longest_unrolled = 400;
};

/// One loop of the program. Each function may be called many times, and its effects taken back.
struct LoopParts {
    const void* origin = nullptr;
    /// Whether to take another turn.
    std::function<Atom()> test;
    /// If the test compares two ints: the one that must be less, and the other.
    std::function<std::optional<std::pair<Atom, Atom>>()> sides;
    bool or_equal = false;
    /// Takes a turn, and gives whether the loop is left.
    std::function<Atom()> turn;
};

class Machine {
public:
    /// Without `lessons`, every value must be known. `steps_left` is shared by all of a program's machines.
    Machine(Code& code, Lessons* lessons, std::int64_t& steps_left)
        : code(code), lessons_(lessons), steps_left_(steps_left) {}

    Code& code;
    /// This attempt has learnt a lesson, and its code is of no use.
    bool spoilt = false;
    bool read_inherited = false;
    /// The most words that the firing may log for printing.
    std::int64_t logged = 0;

    /// Counts work against the limit on compiling.
    void spend(std::int64_t steps, const Place& place);
    /// How often the code that is now being written may run in one firing, or a guess.
    std::int64_t turns() const { return turns_; }

    /// All zeros, unless it is an array of the IR and `starts_unset`.
    VariablePtr declare(Name name, const DataType* type, const void* origin, bool starts_unset = false);
    /// In the variable's storage type.
    Atom load(const VariablePtr& variable, const Atom& word);
    void store(const VariablePtr& variable, const Atom& word, const Atom& value, const Place& place);
    /// Calls `body` with each int below `count`, in a loop if they are many.
    void each_word(std::int64_t count, const Place& place, const std::function<void(const Atom&)>& body);

    /// Fails now if `holds` is surely false and surely reached; else the run fails when it is false.
    void require(const Atom& holds, const Place& place, const std::function<std::string()>& complaint);
    /// `index`, which is required to lie in 0 .. count - 1, and is moved there if it does not.
    Atom checked(const Atom& index, std::int64_t count, const Place& place,
                 const std::function<std::string()>& complaint);

    void branch(const Atom& condition, const std::function<void()>& then, const std::function<void()>& otherwise);
    void loop(const LoopParts& parts, const Place& place);

private:
    /// One word of a variable, and a value for it.
    struct Slot {
        VariablePtr variable;
        std::int64_t word = 0;
        Atom value;
    };
    /// By the variable's birth and the word.
    using Slots = std::map<std::pair<std::uint64_t, std::int64_t>, Slot>;
    struct Mark {
        std::size_t journal = 0;
        std::uint64_t births = 0;
        std::size_t statements = 0;
        std::int64_t cost = 0;
        std::int64_t logged = 0;
    };
    class RolledLoop;

    void set(const VariablePtr& variable, std::int64_t word, const Atom& value);
    void learn(std::set<const void*>& lesson, const Variable& variable);
    Atom unknown(Type type);

    Mark mark() const;
    /// Gives the older variables their values back, and says what they had become.
    Slots restore(const Mark& mark);
    /// The same, and takes the code back too.
    Slots undo(const Mark& mark);
    bool unroll(const LoopParts& parts, const Place& place);

    Lessons* lessons_;
    std::int64_t& steps_left_;
    std::uint64_t births_ = 1;
    std::vector<Slot> journal_;  ///< The values that writes have replaced.
    int uncertainty_ = 0;        ///< The branches and loops around, which may not run.
    std::int64_t turns_ = 1;
    std::map<const Variable*, ir::VarId> tables_;
};

}  // namespace tegula::streamit
