#include "streamit/firing.h"

#include <fmt/core.h>

#include <algorithm>

#include "streamit/printing.h"
#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using ir::Op;
using TypeKind = DataType::Kind;

/// The most that one firing may print, in numbers and texts.
constexpr std::int64_t most_log_entries = 1 << 18;

/// One attempt at a firing. With no `state`, it is a trial, and what earlier firings left is unknown.
class Attempt {
public:
    Attempt(World& world, Code& code, const Firing& firing, Lessons& lessons)
        : machine(code, &lessons, world.steps_left),
          world_(world),
          code_(code),
          firing_(firing),
          node_(firing.node),
          rates_(node_.rates(firing.first)),
          lessons_(lessons) {}

    Machine machine;

    Pushed write() {
        const DataType* item = node_.kind == Node::Kind::Writer ? node_.input_type : node_.output_type;
        const std::int64_t count = node_.kind == Node::Kind::Writer ? 1 : rates_.push;
        pushed_.items = machine.declare("pushed", world_.types.array(item, count, node_.place), &rates_, true);
        window_ =
            std::make_shared<Variable>(Variable{.name = "window",
                                                .type = world_.types.array(node_.input_type, rates_.peek, node_.place),
                                                .access = Variable::Access::Fixed,
                                                .source = firing_.window});
        if (node_.filter != nullptr) {
            run(firing_.first && node_.prework ? *node_.filter->prework : *node_.filter->work);
        } else {
            copy(pushed_.items, firing_.first && node_.prework ? node_.variables[0] : window_);
        }
        return pushed_;
    }

private:
    static Atom first_word() { return Atom::integer(0); }
    VariablePtr counter(Name name) { return machine.declare(name, world_.types.of(TypeKind::Int), nullptr); }
    Atom value_of(const VariablePtr& counter) { return machine.load(counter, first_word()); }
    void advance(const VariablePtr& counter) {
        machine.store(counter, first_word(), code_.binary(Op::Add, value_of(counter), Atom::integer(1)), node_.place);
    }

    void copy(const VariablePtr& to, const VariablePtr& from) {
        machine.each_word(to->type->words, node_.place,
                          [&](const Atom& word) { machine.store(to, word, machine.load(from, word), node_.place); });
    }

    /// What a variable that the firing writes starts as.
    VariablePtr own_copy(std::size_t number) {
        const VariablePtr& given = firing_.variables[number];
        const bool is_state = firing_.state && firing_.behaviour.is_state[number];
        const std::size_t statements = code_.out.size();
        VariablePtr own = machine.declare(given->name, given->type, given->origin, true);
        if (is_state) {
            const Home home = firing_.state(number);
            VariablePtr kept = std::make_shared<Variable>(
                Variable{.name = given->name, .type = given->type, .array = home.array, .base = home.base});
            if (own->array) {
                code_.out.resize(statements);
                return kept;
            }
            copy(own, kept);
            write_backs_.emplace_back(kept, own);
        } else if (firing_.state) {
            copy(own, given);
        } else if (own->array) {
            machine.read_inherited = true;
        } else {
            for (std::int64_t word = 0; word < own->type->words; ++word) {
                own->atoms.push_back(
                    code_.atom(code_.build.read(code_.variable(own->name, own->type->storage, ir::Role::Value))));
                own->atoms.back().inherited = true;
            }
        }
        return own;
    }

    Value item_of(const VariablePtr& tape, const Atom& position) {
        const DataType* item = tape->type->element;
        return {item, code_.binary(Op::Mul, position, Atom::integer(item->words)), {}, tape};
    }

    Value peek(const Atom& distance, bool pops, const Place& place) {
        const Atom wanted = code_.binary(Op::Add, value_of(pops_), distance);
        if (node_.input_type->words == 0) syntax::fail(place, fmt::format("'{}' has no input to read", node_.name));
        if (pops) advance(pops_);
        return item_of(window_, machine.checked(wanted, rates_.peek, place, [&] {
            return pops ? fmt::format("'{}' pops more than the {} that it declares", node_.name, rates_.pop)
                        : fmt::format("'{}' peeks outside its window of {}, which starts where the firing did",
                                      node_.name, syntax::count_of(rates_.peek, "item"));
        }));
    }

    Value push(const Place& place) {
        if (node_.output_type->words == 0)
            syntax::fail(place, fmt::format("'{}' has no output to push to", node_.name));
        const Atom position = machine.checked(value_of(pushes_), rates_.push, place, [&] {
            return fmt::format("'{}' pushes more than the {} that it declares", node_.name, rates_.push);
        });
        advance(pushes_);
        return item_of(pushed_.items, position);
    }

    void print(const Piece& piece, const Place& place) {
        machine.logged += machine.turns();
        if (!pushed_.log) return;
        const std::int64_t room = pushed_.log->type->words / 2;
        const Atom entry = machine.checked(value_of(prints_), room, place, [&] {
            return fmt::format("'{}' prints more than {} items in one firing; give its loops fixed bounds", node_.name,
                               room);
        });
        advance(prints_);
        const Atom word = code_.binary(Op::Mul, entry, Atom::integer(2));
        machine.store(pushed_.log, code_.binary(Op::Add, word, Atom::integer(1)), Atom::integer(tag_of(piece, world_)),
                      place);
        machine.store(pushed_.log, code_.binary(Op::Add, word, Atom::integer(2)), piece.number, place);
    }

    void check_count(const VariablePtr& counter, std::int64_t declared, Name verb, const Place& place) {
        const Atom count = value_of(counter);
        machine.require(code_.binary(Op::Eq, count, Atom::integer(declared)), place, [&] {
            return count.known()
                       ? fmt::format("'{}' {} {} in a firing, but declares {}", node_.name, verb,
                                     syntax::count_of(count.lo, "item"), declared)
                       : fmt::format("'{}' {} other than the {} that it declares", node_.name, verb, declared);
        });
    }

    void run(const Function& function) {
        Evaluator evaluator(world_, machine, firing_.variables);
        Surroundings& around = evaluator.surroundings;
        for (std::size_t i = 0; i < evaluator.scope.size(); ++i) {
            if (lessons_.written.contains(evaluator.scope[i]->origin)) evaluator.scope[i] = own_copy(i);
            if (evaluator.scope[i]->name == firing_counter) around.firings = evaluator.scope[i];
        }
        if (const std::int64_t words = firing_.behaviour.log_words; words > 0) {
            pushed_.log =
                machine.declare("printed", world_.types.array(world_.types.of(TypeKind::Double), words, node_.place),
                                &node_.name, true);
        }
        pops_ = counter("pops");
        pushes_ = counter("pushes");
        prints_ = counter("prints");
        around.peek = [&](const Atom& distance, bool pops, const Place& place) { return peek(distance, pops, place); };
        around.push = [&](const Place& place) { return push(place); };
        around.print = [&](const Piece& piece, const Place& place) { print(piece, place); };
        around.item = node_.input_type;
        around.helpers = &node_.filter->helpers;
        evaluator.run(function.body);

        check_count(pops_, rates_.pop, "pops", function.place);
        check_count(pushes_, rates_.push, "pushes", function.place);
        if (around.firings) advance(around.firings);
        if (pushed_.log) machine.store(pushed_.log, first_word(), value_of(prints_), function.place);
        for (const auto& [kept, own] : write_backs_) copy(kept, own);
    }

    World& world_;
    Code& code_;
    const Firing& firing_;
    const Node& node_;
    const Rates& rates_;
    Lessons& lessons_;
    VariablePtr window_;
    Pushed pushed_;
    VariablePtr pops_;
    VariablePtr pushes_;
    VariablePtr prints_;
    std::vector<std::pair<VariablePtr, VariablePtr>> write_backs_;
};

struct Outcome {
    Pushed pushed;
    bool read_inherited = false;
    std::int64_t logged = 0;
};

Outcome attempt_until_sound(World& world, Code& code, const Firing& firing, Lessons& lessons) {
    const std::size_t statements = code.out.size();
    const std::int64_t cost = code.cost;
    for (;;) {
        Attempt attempt(world, code, firing, lessons);
        try {
            const Pushed pushed = attempt.write();
            if (!attempt.machine.spoilt) return {pushed, attempt.machine.read_inherited, attempt.machine.logged};
        } catch (const syntax::Diagnostic&) {
            // It may have come of a write that was left out.
            if (!attempt.machine.spoilt || world.steps_left < 0) throw;
        }
        code.out.resize(statements);
        code.cost = cost;
    }
}

/// Tries firings with a symbol for each word of the window.
class Trial {
public:
    Trial(World& world, const Node& node, Behaviour& behaviour)
        : world_(world), node_(node), behaviour_(behaviour), code_(kernel_) {}

    void run(bool first) {
        code_.out.clear();
        code_.cost = 0;
        symbols_.clear();
        anywhere_ = false;
        const Firing firing{.node = node_,
                            .behaviour = behaviour_,
                            .first = first,
                            .variables = node_.variables,
                            .window = [this](const Atom& word) { return symbol(word); }};
        outcome_ = attempt_until_sound(world_, code_, firing, behaviour_.lessons);
        behaviour_.stateful = behaviour_.stateful || outcome_.read_inherited;
        if (outcome_.logged > 0)
            behaviour_.log_words = std::max(behaviour_.log_words, 1 + 2 * std::min(outcome_.logged, most_log_entries));
    }

    /// From the latest run.
    void describe() {
        const WordRates rates = word_rates(node_);
        behaviour_.can_fail = ir::contains<ir::Assert>(code_.out);
        behaviour_.has_loops = anywhere_ || ir::contains<ir::For>(code_.out);
        behaviour_.cost = code_.cost + 1;
        ir::walk(code_.out, [&](const ir::Stmt& stmt) {
            const auto* declare = ir::as<ir::Declare>(stmt);
            if (declare == nullptr || kernel_[declare->var].shape.empty()) return;
            behaviour_.array_words += kernel_[kernel_[declare->var].shape[0]].value.as_int();
            behaviour_.has_loops = true;
        });
        if (!anywhere_ && std::ssize(symbols_) < rates.peek) {
            behaviour_.reads.resize(rates.peek);
            for (const auto& [word, atom] : symbols_) behaviour_.reads[word] = true;
        }
        if (behaviour_.stateful || behaviour_.can_fail || behaviour_.has_loops || behaviour_.log_words > 0 ||
            node_.prework)
            return;
        std::map<ir::ExprId, std::int64_t> words;
        for (const auto& [word, atom] : symbols_) words[atom.expr] = word;
        std::vector<Passed> passes;
        for (std::int64_t word = 0; word < rates.push; ++word) {
            const Atom atom = outcome_.pushed.items->at(word);
            if (!atom.known() && !words.contains(atom.expr)) return;
            passes.push_back({atom.known() ? -1 : words.at(atom.expr), atom.value});
        }
        behaviour_.passes = std::move(passes);
    }

private:
    Atom symbol(const Atom& word) {
        anywhere_ = anywhere_ || !word.known();
        if (word.known() && symbols_.contains(word.lo)) return symbols_.at(word.lo);
        const Atom fresh =
            code_.atom(code_.build.read(code_.variable("item", node_.input_type->storage, ir::Role::Value)));
        if (word.known()) symbols_[word.lo] = fresh;
        return fresh;
    }

    World& world_;
    const Node& node_;
    Behaviour& behaviour_;
    ir::Kernel kernel_;
    Code code_;
    std::map<std::int64_t, Atom> symbols_;
    bool anywhere_ = false;  ///< Some peek's place is not a constant.
    Outcome outcome_;
};

}  // namespace

WordRates word_rates(const Node& node, bool first_firing) {
    const Rates& rates = node.rates(first_firing);
    const std::int64_t words = node.input_type->words;
    return {rates.pop * words, rates.peek * words,
            node.kind == Node::Kind::Writer ? words : rates.push * node.output_type->words};
}

Type pushed_type(const Node& node) {
    return (node.kind == Node::Kind::Writer ? node.input_type : node.output_type)->storage;
}

Behaviour study(World& world, const Node& node) {
    Behaviour behaviour{.cost = 1};
    if (node.filter != nullptr) {
        Trial trial(world, node, behaviour);
        // What one of the two writes, the other cannot take for a constant.
        for (std::size_t known = -1; known != behaviour.lessons.written.size();) {
            known = behaviour.lessons.written.size();
            if (node.prework) trial.run(true);
            trial.run(false);
            if (!node.prework) break;
        }
        trial.describe();
    }
    for (const VariablePtr& variable : node.variables)
        behaviour.is_state.push_back(behaviour.stateful && behaviour.lessons.written.contains(variable->origin));
    return behaviour;
}

Pushed write_firing(World& world, Code& code, const Firing& firing) {
    Lessons lessons = firing.behaviour.lessons;
    lessons.longest_unrolled = firing.longest_unrolled;
    return attempt_until_sound(world, code, firing, lessons).pushed;
}

}  // namespace tegula::streamit
