#pragma once

// The printer of a For that has lanes. vector_loop.cpp has its statements and masks, vector_expressions.cpp its
// arithmetic, and vector_memory.cpp its loads and stores.

#include <memory>
#include <span>

#include "emit/printer.h"
#include "emit/shuffles.h"
#include "ir/lanes.h"

namespace tegula::emit {

/// What is the same in every lane stays scalar. An expression with a constant stride is spelt, as a scalar, by its
/// first lane. A bool is a mask as wide as the loop's widest type.
class VectorLoop {
public:
    VectorLoop(Printer& printer, const ir::For& loop);

    void print();

private:
    using Form = Printer::Form;

    /// A scalar from outside the loop that its cells update, and the vector that gathers their updates.
    struct Total {
        std::string name;
        ir::Update update = ir::Update::Add;
    };

    /// A flat index as a part that is the same in every lane, and the rest.
    struct Address {
        ir::ExprId base;
        ir::Affine rest;
    };

    /// A load that the turn before made too, as `ahead`.
    struct Carried {
        ir::ExprId load;
        ir::ExprId ahead;
    };

    /// Elements that lie a constant stride apart from lane to lane, other than 1, and differ by constant offsets.
    struct Interleaving {
        ir::VarId array;
        ir::ExprId base;
        std::int64_t stride = 0;

        auto key() const { return std::tie(array, base, stride); }
        bool operator<(const Interleaving& other) const { return key() < other.key(); }
    };

    /// The loads of one Interleaving that a block makes, which share their shuffles.
    struct InterleavedLoads {
        std::set<std::int64_t> offsets;
        bool can_change = false;
        std::shared_ptr<Shuffles> shuffles;  ///< Once some are printed, with the `pointer` that they read.
        std::string pointer;
    };

    /// Stores of one Interleaving, held back so that they can leave together.
    struct InterleavedStores {
        Interleaving where;
        std::map<std::int64_t, std::string> values;
        bool streaming = false;
    };

    /// Which lanes' effects count. Each name is of a mask, or empty if there is no such limit.
    struct Masks {
        std::string live;            ///< Those that have not left the nearest loop that lanes leave one by one.
        std::string taken;           ///< By the Ifs inside that loop.
        bool in_own_loop = false;    ///< That loop is the nearest of all.
        bool counts_differ = false;  ///< A counter differs by lane, and so may be out of its range in those left out.
        int depth = 0;               ///< How many such loops and Ifs lie around.
    };

    // vector_loop.cpp
    int mask_bytes();
    void start_totals();
    /// The lanes that the Ifs and loops around leave; and those of them that hold cells. Empty if all.
    std::string chosen() const;
    std::string active() const;
    void block(const ir::Block& body);
    /// Prints "head {", what `body` prints, and "}". Shuffles are not shared across the braces.
    void nested(const std::string& head, const std::function<void()>& body);
    /// With `in_order`, the compiler may not move a Let down to its use.
    void statement(const ir::Stmt& stmt, bool in_order);
    void declare(ir::VarId var);
    void assign(const ir::Store& store);
    void choose(const ir::If& branch);
    void repeat(const ir::For& loop);
    void repeat_under_mask(const ir::For& loop);
    void leave();
    void require(const ir::Assert& check);

    // vector_expressions.cpp
    std::string type_of(Type type) const;
    std::string stored_type_of(Type type) const { return type_of(type == Type::Bool ? Type::U8 : type); }
    static std::string lane_of(const std::string& vector, Type type);
    /// A scalar as the lane of a vector holds it.
    static std::string as_lane(const std::string& value, Type type);
    std::string splat(Type type, const std::string& value) const;
    std::string vector(ir::ExprId id, bool named = false);
    /// An expression's value in the lane `lane`.
    std::string in_lane(ir::ExprId id);
    std::string operation_in_lane(const ir::Expr& expr);
    /// The head of a loop over the lanes that hold cells; with a mask, over those of them in it.
    std::string each_lane(const std::string& mask = "") const;
    /// A vector filled one lane at a time.
    std::string by_lanes(const std::string& type, const std::string& value, const std::string& mask = "");
    static std::string combine(ir::Op op, Type type, const std::string& a, const std::string& b);
    /// An operation on whole vectors; nothing if they do not have it.
    std::string whole_operation(const ir::Expr& expr);
    std::string conversion(const ir::Expr& expr);
    std::string division(const ir::Expr& expr);
    std::string comparison(const ir::Expr& expr);
    std::string shift(const ir::Expr& expr);
    std::string product(const ir::Expr& expr);
    /// For an InRange of consecutive lanes: the name of a `Window`, and the lanes' offset from it.
    std::pair<std::string, std::int64_t> window_of(const ir::Expr& test);
    std::string in_range(const ir::Expr& test);

    // vector_memory.cpp
    Address address_of(ir::ExprId index);
    std::string row(ir::VarId array, ir::ExprId base);
    /// Finds the rows that the loop runs along, ahead of it.
    void find_rows();
    std::vector<Carried> repeated_loads();
    void start_carrying(const std::string& begin, const std::string& end);
    void load_ahead();
    void carry();
    std::string load(ir::ExprId id);
    std::string load_own(const ir::Expr& load);
    const ir::Expr* remapped_run(const ir::Expr& load);
    std::string load_or_fill(const ir::Expr& select);
    std::string load_repeating(const ir::Expr& load);
    void write(const ir::Store& store);

    // vector_interleaving.cpp
    std::optional<Interleaving> interleaving_of(ir::VarId array, ir::ExprId index);
    /// The first lane's element at offset 0.
    std::string first_element(const Interleaving& where);
    /// Finds the loads of a block's own statements that shuffles serve.
    void find_interleaved_loads(const ir::Block& body);
    void start_loading(const Interleaving& where, InterleavedLoads& loads);
    /// Nothing if shuffles do not serve the load.
    std::string load_interleaved(const ir::Expr& load);
    /// Says whether it took the store.
    bool hold_back(const ir::Store& store);
    /// Prints the stores that are held back, unless the statement can come before them.
    void store_before(const ir::Stmt& stmt);
    /// Those to one array, or to all.
    void store_held(ir::VarId array = {});
    void store_interleaved(const InterleavedStores& stores);
    /// Memory may have changed.
    void forget_loads();

    // vector_operators.cpp
    /// The arguments of some exponentials, less a factor that they share.
    std::vector<ir::ExprId> exponential_arguments(std::span<const ir::ExprId> exponentials, double& factor);
    /// A call that gives them all.
    std::string exponentials(std::span<const ir::ExprId> together);
    /// The values of the first statements, if they are Lets of exponentials that need nothing `defined`. Adds to that.
    std::vector<ir::ExprId> exponentials_at(std::span<const ir::Stmt> statements, ir::VarSet& defined);
    /// Prints such Lets in step, if there are several, and says how many.
    std::size_t define_exponentials(std::span<const ir::Stmt> statements);
    /// Nothing unless it is a Select of the lesser or the greater of two floats.
    std::string sorting_step(const ir::Expr& select);
    /// Nothing unless a vector holds the load's indices.
    std::string gather(const ir::Expr& load);

    Printer& out_;
    ir::Kernel& kernel_;
    ir::Builder build_;
    const ir::For& loop_;
    ir::Variation variation_;
    Masks masks_;
    std::map<ir::VarId, int> depths_;  ///< Of the masks, where each of the cell's variables is declared.
    std::map<ir::VarId, Total> totals_;
    std::vector<Carried> carried_;
    std::map<ir::ExprId, std::string> in_registers_;
    std::map<Interleaving, InterleavedLoads> loads_;  ///< Of the block at hand.
    std::vector<InterleavedStores> held_;
};

}  // namespace tegula::emit
