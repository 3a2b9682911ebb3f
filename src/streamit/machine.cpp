#include "streamit/machine.h"

#include <fmt/core.h>

#include <algorithm>

#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using namespace ir;

/// In a firing, a larger variable is never kept as atoms.
constexpr std::int64_t most_atoms = 512;
/// The limit on steps so limits memory too.
constexpr std::int64_t steps_per_atom = 6;
/// In operations: the code for a subscript that may differ between the lanes of a vector.
constexpr std::int64_t gather_cost = 60;
/// More words than this are copied by a loop.
constexpr std::int64_t most_copied_singly = 128;

/// Only a subscript that has already failed leads there.
bool lies_outside(const Atom& word, const Variable& variable) {
    return variable.type->words == 0 || (word.known() && !word.within(0, variable.type->words - 1));
}

/// The Stores of an arm that otherwise only computes, and never loads what it stores.
std::optional<std::vector<Store>> plain_stores(const Kernel& kernel, const Block& arm) {
    std::vector<Store> stores;
    for (const Stmt& stmt : arm) {
        if (as<Store>(stmt) == nullptr && as<Let>(stmt) == nullptr) return std::nullopt;
        if (const auto* store = as<Store>(stmt)) stores.push_back(*store);
    }
    const VarSet read = stores.empty() ? VarSet{} : reads_of(kernel, arm);
    if (std::ranges::any_of(stores, [&](const Store& store) { return read.contains(store.var); })) return std::nullopt;
    return stores;
}

/// Arms that only compute, and store to the same places, need no branch: both run, and each value is chosen from two.
bool run_both_arms(Code& code, const If& choice) {
    const auto chosen = plain_stores(code.kernel, choice.then);
    const auto others = plain_stores(code.kernel, choice.otherwise);
    const auto same_place = [](const Store& a, const Store& b) {
        return a.var == b.var && a.subscripts == b.subscripts;
    };
    if (!chosen || !others || !std::ranges::equal(*chosen, *others, same_place)) return false;
    for (const Block* arm : {&choice.then, &choice.otherwise})
        std::ranges::copy_if(*arm, std::back_inserter(code.out),
                             [](const Stmt& stmt) { return as<Let>(stmt) != nullptr; });
    for (std::size_t i = 0; i < chosen->size(); ++i) {
        Store store = (*chosen)[i];
        store.value = code.build.select(choice.condition, store.value, (*others)[i].value);
        code.out.emplace_back(std::move(store));
    }
    return true;
}

}  // namespace

void Machine::spend(std::int64_t steps, const Place& place) {
    if ((steps_left_ -= steps) >= 0) return;
    syntax::fail(place, "compiling has taken too many steps by this point; does a loop or a recursion never end?");
}

VariablePtr Machine::declare(Name name, const DataType* type, const void* origin, bool starts_unset) {
    auto variable = std::make_shared<Variable>(Variable{name, type, origin, Variable::Access::Free, births_++});
    if (lessons_ != nullptr && (type->words > most_atoms || lessons_->in_memory.contains(origin))) {
        variable->array = code.array(name, type->storage, type->words, starts_unset);
        variable->base = code.build.index(0);
    }
    return variable;
}

void Machine::learn(std::set<const void*>& lesson, const Variable& variable) {
    lesson.insert(variable.origin);
    spoilt = true;
}

Atom Machine::unknown(Type type) { return code.atom(code.build.read(code.variable("unknown", type, Role::Value))); }

Atom Machine::load(const VariablePtr& variable, const Atom& word) {
    const Variable& from = *variable;
    if (lies_outside(word, from)) return Atom::zero(from.type->storage);
    if (!word.known() && !code.is_wide(word)) code.cost += gather_cost;
    if (from.source) return from.source(word);
    if (from.array) {
        ++code.cost;
        return code.named(code.atom(code.build.load(from.array, {code.build.add(from.base, code.index(word))})),
                          from.name);
    }
    if (word.known()) {
        Atom value = from.at(word.lo);
        read_inherited = read_inherited || value.inherited;
        value.inherited = false;
        return value;
    }
    if (from.atoms.empty()) return from.at(0);
    VarId table = tables_.contains(&from) ? tables_.at(&from) : VarId{};
    if (!table) {
        if (!std::ranges::all_of(from.atoms, &Atom::known)) {
            learn(lessons_->in_memory, from);
            return unknown(from.type->storage);
        }
        std::vector<Scalar> entries;
        for (const Atom& atom : from.atoms) entries.push_back(atom.value);
        table = code.table(from.name, std::move(entries));
        if (from.access != Variable::Access::Free) tables_[&from] = table;
    }
    return code.entry(table, code.index(word), code.is_wide(word));
}

void Machine::store(const VariablePtr& variable, const Atom& word, const Atom& value, const Place& place) {
    const Variable& to = *variable;
    if (to.access == Variable::Access::Fixed)
        syntax::fail(place, fmt::format("'{}' cannot be changed here; copy it to a variable", to.name));
    if (to.access == Variable::Access::Watched) return learn(lessons_->written, to);
    if (lies_outside(word, to)) return;
    const Atom stored = code.convert(to.type->storage, value);
    if (!word.known() && !code.is_wide(word)) code.cost += gather_cost;
    if (to.array)
        return code.put(Builder::store(to.array, {code.build.add(to.base, code.index(word))}, code.expr(stored)));
    if (!word.known()) return learn(lessons_->in_memory, to);
    if (to.atoms.empty()) spend(steps_per_atom * to.type->words, place);
    set(variable, word.lo, code.named(stored, to.name));
}

void Machine::set(const VariablePtr& variable, std::int64_t word, const Atom& value) {
    std::vector<Atom>& atoms = variable->atoms;
    if (atoms.empty()) atoms.resize(variable->type->words, Atom::zero(variable->type->storage));
    if (lessons_ != nullptr) journal_.push_back({variable, word, atoms[word]});
    atoms[word] = value;
}

void Machine::each_word(std::int64_t count, const Place& place, const std::function<void(const Atom&)>& body) {
    if (lessons_ != nullptr && count > most_copied_singly) return code.repeat(count, body);
    spend(count, place);
    for (std::int64_t word = 0; word < count; ++word) body(Atom::integer(word));
}

void Machine::require(const Atom& holds, const Place& place, const std::function<std::string()>& complaint) {
    if (holds.is(1)) return;
    if (holds.known() && uncertainty_ == 0) syntax::fail(place, complaint());
    code.put(Assert{code.expr(holds), code.kernel.add(Site{Site::Kind::Assertion, place, complaint()})});
}

Atom Machine::checked(const Atom& index, std::int64_t count, const Place& place,
                      const std::function<std::string()>& complaint) {
    if (index.within(0, count - 1)) return index;
    const Atom first = Atom::integer(0);
    const Atom last = Atom::integer(std::max<std::int64_t>(0, count - 1));
    const Atom moved = code.named(code.binary(Op::Min, code.binary(Op::Max, index, first), last), "subscript");
    require(count > 0 ? code.binary(Op::Eq, moved, index) : Atom::zero(Type::Bool), place, complaint);
    return count > 1 ? moved : first;
}

Machine::Mark Machine::mark() const { return {journal_.size(), births_, code.out.size(), code.cost, logged}; }

Machine::Slots Machine::restore(const Mark& mark) {
    Slots changed;
    for (; journal_.size() > mark.journal; journal_.pop_back()) {
        const auto& [variable, word, old] = journal_.back();
        if (variable->birth < mark.births)
            changed.try_emplace({variable->birth, word}, Slot{variable, word, variable->atoms[word]});
        variable->atoms[word] = old;
    }
    return changed;
}

Machine::Slots Machine::undo(const Mark& mark) {
    code.out.resize(mark.statements);
    code.cost = mark.cost;
    logged = mark.logged;
    return restore(mark);
}

void Machine::branch(const Atom& condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
    if (condition.known()) return condition.is(0) ? otherwise() : then();
    const Mark before = mark();
    ++uncertainty_;
    If choice{condition.expr, code.capture(then)};
    Slots chosen = restore(before);
    choice.otherwise = code.capture(otherwise);
    Slots others = restore(before);
    --uncertainty_;
    for (const auto& [key, slot] : chosen) others.try_emplace(key, Slot{.value = slot.variable->at(slot.word)});
    for (const auto& [key, slot] : others) {
        if (slot.variable) chosen.try_emplace(key, Slot{slot.variable, slot.word, slot.variable->at(slot.word)});
    }

    const bool pure = run_both_arms(code, choice);
    std::vector<Slot> merged;
    for (const auto& [key, slot] : chosen) {
        const Atom& a = slot.value;
        const Atom& b = others.at(key).value;
        Atom value = a;
        if (!a.same_as(b) && pure) {
            value = code.select(condition, a, b);
        } else if (!a.same_as(b)) {
            const VarId var = code.variable(slot.variable->name, a.type(), Role::Mutable);
            code.put(Declare{var});
            choice.then.emplace_back(Builder::store(var, {}, code.expr(a)));
            choice.otherwise.emplace_back(Builder::store(var, {}, code.expr(b)));
            // It stays 0 in the lanes of a vector that take neither arm.
            value = code.atom(code.build.read(var), std::min({a.lo, b.lo, 0}), std::max({a.hi, b.hi, 0}));
        }
        value.inherited = a.inherited || b.inherited;
        merged.push_back({slot.variable, slot.word, value});
    }
    if (!pure) code.put(std::move(choice));
    for (const Slot& slot : merged) set(slot.variable, slot.word, code.named(slot.value, slot.variable->name));
}

}  // namespace tegula::streamit
