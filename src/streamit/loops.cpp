// A loop is unrolled while that is possible and short. Otherwise it becomes a For of the IR.

#include <algorithm>
#include <utility>

#include "streamit/machine.h"

namespace tegula::streamit {
namespace {

using namespace ir;

/// A loop that writes no code, such as one that only pops, is still rolled after this many steps of compiling.
constexpr std::int64_t most_unrolled_steps = 60'000;
/// A rolled loop counts as this many operations, so that a loop around it is not unrolled far.
constexpr std::int64_t loop_cost = 60;
/// A loop that writes a larger variable has it in memory.
constexpr std::int64_t most_carried_words = 4;
/// The turns of a loop with no known bound, for what it prints.
constexpr std::int64_t guessed_turns = 256;
constexpr std::int64_t most_turns = 1 << 24;
constexpr std::int64_t endless = std::int64_t{1} << 62;

}  // namespace

/// Trial turns find the words that change, and those among them that step by a constant. If the test then compares such
/// a word with a fixed one, the loop is *counted*: those words are sums of its counter, before it and after.
class Machine::RolledLoop {
public:
    RolledLoop(Machine& machine, const LoopParts& parts) : machine_(machine), code_(machine.code), parts_(parts) {}

    void write() {
        ++machine_.uncertainty_;
        while (try_turn()) {
        }
        const std::optional<Atom> count = closing_ > 0 ? std::optional(count_turns()) : std::nullopt;
        if (!count || !count->is(0)) write_loop(count);
        --machine_.uncertainty_;
    }

private:
    struct Carried {
        Slot start;
        VarId symbol;  ///< Its value at the top of a trial turn.
        std::optional<std::int64_t> step;
        VarId holder;
    };

    /// Says whether it found more words that change.
    bool try_turn() {
        const Mark before = machine_.mark();
        const VarId first_new{code_.kernel.var_count()};
        for (auto& [key, word] : carried_) {
            const Type type = word.start.value.type();
            word.symbol = code_.variable("trial", type == Type::I32 ? Type::I64 : type, Role::Value);
            // Bounds decide no value, and these keep sums wide.
            Atom symbol = code_.atom(code_.build.read(word.symbol), 0, 0);
            symbol.inherited = word.start.value.inherited;
            machine_.set(word.start.variable, word.start.word, symbol);
        }
        const Mark top = machine_.mark();
        const auto sides = parts_.sides();
        const bool pure = machine_.journal_.size() == top.journal && code_.out.size() == top.statements;
        machine_.undo(top);
        parts_.test();
        leaves_ = !parts_.turn().is(0);

        const std::size_t known = carried_.size();
        for (const auto& [key, end] : machine_.undo(before)) {
            if (end.variable->type->words > most_carried_words) {
                machine_.learn(machine_.lessons_->in_memory, *end.variable);
                continue;
            }
            const Atom start = end.variable->at(end.word);
            Carried& word = carried_.try_emplace(key, Carried{{end.variable, end.word, start}}).first->second;
            word.step.reset();
            if (word.symbol && code_.is_wide(end.value))
                word.step = integer_of(code_.kernel, code_.build.sub(end.value.expr, code_.build.read(word.symbol)));
        }
        const auto low = sides && pure ? step_of(sides->first, first_new) : std::nullopt;
        const auto high = sides && pure ? step_of(sides->second, first_new) : std::nullopt;
        closing_ = low && high ? *low - *high : 0;
        return carried_.size() > known;
    }

    /// How much a side of the test grows in each turn, if it is fixed or a stepping word plus a constant.
    std::optional<std::int64_t> step_of(const Atom& side, VarId first_new) {
        if (side.known()) return 0;
        const VarSet reads = reads_of(code_.kernel, side.expr);
        const auto is_fixed = [&](VarId var) { return var < first_new || code_.kernel[var].role == Role::Table; };
        if (std::ranges::all_of(reads, is_fixed)) return 0;
        for (const auto& [key, word] : carried_) {
            if (word.step && code_.is_wide(side) &&
                integer_of(code_.kernel, code_.build.sub(side.expr, code_.build.read(word.symbol)))) {
                return word.step;
            }
        }
        return std::nullopt;
    }

    /// Its bounds are clipped to an int's, but `end_` is exact.
    Atom count_turns() {
        const auto [low, high] = parts_.sides().value_or(std::pair<Atom, Atom>{});
        const std::int64_t extra = closing_ - (parts_.or_equal ? 0 : 1);
        const auto turns = [&](std::int64_t gap) { return std::max<std::int64_t>(0, gap + extra) / closing_; };
        Builder& build = code_.build;
        const ExprId gap = build.add(build.sub(code_.index(high), code_.index(low)), build.index(extra));
        end_ = build.max(build.binary(Op::FloorDiv, gap, build.index(closing_)), build.index(0));
        most_ = turns(std::int64_t{high.hi} - low.lo);
        if (most_ > Code::most_int) return code_.atom(build.convert(Type::I32, end_));
        return code_.atom(end_, turns(std::int64_t{high.lo} - low.hi), most_);
    }

    Atom after_turns(const Carried& word, const Atom& turns) {
        return code_.binary(Op::Add, word.start.value,
                            code_.binary(Op::Mul, turns, Atom::integer(word.step.value_or(0))));
    }

    void put(const Carried& word, Atom value) {
        value = code_.named(value, word.start.variable->name);
        value.inherited = word.start.value.inherited;
        machine_.set(word.start.variable, word.start.word, value);
    }

    void keep_words() {
        for (const auto& [key, word] : carried_) {
            if (word.holder)
                code_.put(Builder::store(word.holder, {}, code_.expr(word.start.variable->at(word.start.word))));
        }
    }

    void leave_if(const Atom& condition) {
        if (condition.is(0)) return;
        Block leave = code_.capture([&] {
            keep_words();
            code_.put(Break{});
        });
        code_.put(If{code_.expr(condition), std::move(leave)});
    }

    void write_loop(const std::optional<Atom>& count) {
        for (auto& [key, word] : carried_) {
            if (!count) word.step.reset();
            if (word.step && !leaves_) continue;
            word.holder = code_.variable(word.start.variable->name, word.start.value.type(), Role::Mutable);
            code_.put(Declare{word.holder});
        }
        keep_words();
        const auto held = [&](const Carried& word) { return code_.atom(code_.build.read(word.holder)); };
        const VarId counter = code_.variable("turn", Type::I64, Role::Index);
        code_.kernel[counter].rolled = true;
        const bool bounded = count && most_ <= Code::most_int;
        const ExprId position = code_.build.read(counter);
        const Atom turn = bounded ? code_.atom(position, 0, std::max<std::int64_t>(0, most_ - 1))
                                  : code_.atom(code_.build.convert(Type::I32, position));
        const std::int64_t outer = machine_.turns_;
        machine_.turns_ = std::min(most_turns, outer * (bounded && most_ <= most_turns ? most_ : guessed_turns));
        const Mark before = machine_.mark();
        Block body = code_.capture([&] {
            for (const auto& [key, word] : carried_) put(word, word.step ? after_turns(word, turn) : held(word));
            if (!count) leave_if(code_.unary(Op::Not, parts_.test()));
            leave_if(parts_.turn());
            keep_words();
        });
        machine_.restore(before);
        machine_.turns_ = outer;
        const ExprId end = count ? end_ : code_.build.index(endless);
        if (!body.empty()) {
            code_.put(For{{counter, code_.build.index(0), end}, std::move(body)});
            code_.cost += loop_cost;
        }
        for (const auto& [key, word] : carried_)
            put(word, word.holder || !count ? held(word) : after_turns(word, *count));
    }

    Machine& machine_;
    Code& code_;
    const LoopParts& parts_;
    std::map<Slots::key_type, Carried> carried_;
    bool leaves_ = false;
    std::int64_t closing_ = 0;  ///< By how much each turn brings the two sides of the test together.
    ExprId end_;
    std::int64_t most_ = 0;
};

bool Machine::unroll(const LoopParts& parts, const Place& place) {
    const std::int64_t last_cost = code.cost + (lessons_ != nullptr ? lessons_->longest_unrolled : 0);
    const std::int64_t last_step = steps_left_ - most_unrolled_steps;
    for (int turn = 0;; ++turn) {
        spend(1, place);
        const Atom again = parts.test();
        if (again.is(0)) return true;
        const bool too_long = lessons_ != nullptr && turn > 0 && (code.cost > last_cost || steps_left_ < last_step);
        if (!again.known() || too_long) return false;
        const Atom leaves = parts.turn();
        if (!leaves.is(0)) return leaves.known();
    }
}

void Machine::loop(const LoopParts& parts, const Place& place) {
    if (lessons_ == nullptr || !lessons_->rolled.contains(parts.origin)) {
        const Mark before = mark();
        if (unroll(parts, place)) return;
        undo(before);
        lessons_->rolled.insert(parts.origin);
    }
    RolledLoop(*this, parts).write();
}

}  // namespace tegula::streamit
