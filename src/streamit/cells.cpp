#include "streamit/cells.h"

#include <numeric>

#include "streamit/runs.h"

namespace tegula::streamit {
namespace {

using namespace ir;

/// So much of a serial region's state is taken out of memory while its cells run.
constexpr std::int64_t most_held_words = 512;
constexpr std::int64_t largest_held_variable = 32;
/// A bundle that pushes more in a cell keeps its words in an array.
constexpr std::int64_t most_pushed_atoms = 1024;

class CellWriter {
public:
    CellWriter(Analysis& analysis, const Layout& layout, const Region& region, Code& code, const CellContext& context)
        : analysis_(analysis),
          routes_(analysis.routes),
          layout_(layout),
          region_(region),
          code_(code),
          context_(context),
          in_lanes_(!region.serial && !layout.options.gpu) {}

    void write() {
        if (region_.serial) hold_state();
        Block body = code_.capture([&] {
            if (region_.loop >= 0) return write_loop();
            for (const int bundle : region_.bundles) write_bundle(bundle);
        });
        const Place& place = analysis_.graph.nodes[layout_.bundles[region_.bundles[0]].members[0]].place;
        code_.put(region_.serial ? Stmt(For{context_.cells, std::move(body)})
                                 : Each{{context_.cells}, std::move(body), place});
        for (const auto& [key, array] : held_) move_state(key.first, key.second, false);
    }

private:
    /// What a bundle has pushed in this cell, member after member.
    struct Local {
        std::vector<Atom> atoms;
        Shelf shelf;
    };

    // State.

    void hold_state() {
        std::int64_t room = most_held_words;
        for (const int number : region_.bundles) {
            const Bundle& bundle = layout_.bundles[number];
            if (bundle.rolled && bundle.members.size() > 1) continue;
            for (const int node : bundle.members) {
                const std::vector<VariablePtr>& variables = analysis_.graph.nodes[node].variables;
                for (std::size_t i = 0; i < variables.size(); ++i) {
                    const DataType* type = variables[i]->type;
                    if (!analysis_.behaviours[node].is_state[i] || type->words > std::min(room, largest_held_variable))
                        continue;
                    room -= type->words;
                    held_[{node, i}] = code_.array(variables[i]->name, type->storage, type->words, true);
                    move_state(node, i, true);
                }
            }
        }
    }

    void move_state(int node, std::size_t variable, bool takes) {
        Builder& build = code_.build;
        const DataType* type = analysis_.graph.nodes[node].variables[variable]->type;
        const VarId held = held_.at({node, variable});
        const VarId kept = context_.state_array(type->storage);
        for (std::int64_t word = 0; word < type->words; ++word) {
            const std::vector<ExprId> here = {build.index(word)};
            const std::vector<ExprId> there = {build.index(context_.state.offset(node, variable) + word)};
            code_.put(takes ? Builder::store(held, here, build.load(kept, there))
                            : Builder::store(kept, there, build.load(held, here)));
        }
    }

    std::pair<VarId, std::int64_t> state_of(int node, std::size_t variable) const {
        if (const auto held = held_.find({node, variable}); held != held_.end()) return {held->second, 0};
        return {context_.state_array(analysis_.graph.nodes[node].variables[variable]->type->storage),
                context_.state.offset(node, variable)};
    }

    // Words.

    std::int64_t cell_words(int node) const { return routes_.steady_words(node) / region_.cells; }

    const Shelf* shelf_of(int tape) {
        const auto known = shelves_.find(tape);
        return &(known != shelves_.end() ? known : shelves_.emplace(tape, context_.shelf(tape)).first)->second;
    }

    Spot on_tape(int number, int node, std::int64_t word) {
        const std::int64_t phases = layout_.tapes[number].phases;
        const std::int64_t phase = (word % phases + phases) % phases;
        return {shelf_of(number), static_cast<std::int32_t>(layout_.member_of[node] * phases + phase),
                static_cast<std::int32_t>((word - phase) / phases)};
    }

    Spot in_local(const Local& local, int node, std::int64_t word) const {
        const std::int64_t place = layout_.member_of[node] * cell_words(node) + word;
        return local.shelf.array ? Spot{&local.shelf, 0, static_cast<std::int32_t>(place)}
                                 : Spot{.atom = local.atoms[place]};
    }

    Spot input(int node, std::int64_t word) {
        const Origin from = routes_.steady_origin(node, word);
        const Type type = analysis_.graph.nodes[node].input_type->storage;
        if (from.node < 0) return {.atom = Atom::of({type, static_cast<std::uint64_t>(from.word)})};
        // Nothing reads the words of a worker that does not run.
        const int bundle = layout_.bundle_of[from.node];
        if (bundle < 0) return {.atom = Atom::zero(type)};
        return locals_.contains(bundle) ? in_local(locals_.at(bundle), from.node, from.word)
                                        : on_tape(layout_.bundles[bundle].items, from.node, from.word);
    }

    /// With no members yet, and with its tapes as its outputs.
    Run run_of(const Bundle& bundle) {
        Run run{.shuns_strides = in_lanes_, .longest_unrolled = layout_.longest_unrolled};
        run.input = [this](int node, std::int64_t word) { return input(node, word); };
        const auto writer = [this](int tape) {
            return [this, tape](int node, std::int64_t word) { return on_tape(tape, node, word); };
        };
        if (bundle.items >= 0) run.outputs.emplace_back(writer(bundle.items));
        if (bundle.log >= 0) run.log = writer(bundle.log);
        run.state = [this](int node, std::size_t variable) { return state_of(node, variable); };
        return run;
    }

    // Firings.

    void write_loop() {
        for (const Burst& burst : analysis_.schedule.loop_orders.at(region_.loop)) {
            if (!routes_.runs(burst.node)) continue;
            Run run = run_of(layout_.bundles[layout_.bundle_of[burst.node]]);
            run.members = {{burst.node, std::vector<std::int64_t>(burst.count)}};
            std::iota(run.members[0].firings.begin(), run.members[0].firings.end(), burst.first);
            write_run(analysis_, code_, run);
        }
    }

    std::vector<Turns> live_firings(const Bundle& bundle) const {
        std::vector<Turns> members;
        for (const int node : bundle.members) {
            members.push_back({node});
            for (std::int64_t firing = 0; firing < analysis_.schedule.steady[node] / region_.cells; ++firing) {
                if (routes_.demand(node).live[firing]) members.back().firings.push_back(firing);
            }
        }
        return members;
    }

    void write_bundle(int number) {
        const Bundle& bundle = layout_.bundles[number];
        const Node& first = analysis_.graph.nodes[bundle.members[0]];
        const std::int64_t push = word_rates(first).push;
        const std::int64_t words = std::ssize(bundle.members) * cell_words(bundle.members[0]);
        Run run = run_of(bundle);
        // Stores that lie apart for neighbouring cells go out together, at constant places, and so as whole vectors.
        const bool defers = in_lanes_ && bundle.rolled && bundle.items >= 0 && shelf_of(bundle.items)->strided &&
                            words <= most_moved_singly;
        if (defers) run.outputs.clear();
        Local& local = locals_[number];
        const bool in_array = bundle.rolled || words > most_pushed_atoms || push > most_moved_singly;
        if ((bundle.read_inside || defers) && in_array) {
            local.shelf = {
                code_.array(first.filter != nullptr ? first.filter->name : "items", pushed_type(first), words, true),
                code_.build.index(0)};
            run.outputs.emplace_back([&](int node, std::int64_t word) { return in_local(local, node, word); });
        } else if (bundle.read_inside) {
            local.atoms.resize(words, Atom::zero(pushed_type(first)));
        }

        const std::vector<Turns> members = live_firings(bundle);
        if (bundle.rolled) {
            run.members = members;
            write_run(analysis_, code_, run);
            if (defers) send_out(bundle, members, local);
            return;
        }
        for (const Turns& turns : members) {
            for (const std::int64_t firing : turns.firings) {
                run.members = {{turns.node, {firing}}};
                const std::int64_t start = layout_.member_of[turns.node] * cell_words(turns.node) + firing * push;
                if (!local.atoms.empty())
                    run.keep = [&](std::int64_t word, const Atom& value) { local.atoms[start + word] = value; };
                write_run(analysis_, code_, run);
            }
        }
    }

    void send_out(const Bundle& bundle, const std::vector<Turns>& members, const Local& local) {
        const Node& first = analysis_.graph.nodes[bundle.members[0]];
        const std::int64_t push = word_rates(first).push;
        for (const Turns& turns : members) {
            for (const std::int64_t firing : turns.firings) {
                for (std::int64_t word = firing * push; word < (firing + 1) * push; ++word)
                    put_at(code_, on_tape(bundle.items, turns.node, word),
                           value_at(code_, in_local(local, turns.node, word)));
            }
        }
    }

    Analysis& analysis_;
    const Routes& routes_;
    const Layout& layout_;
    const Region& region_;
    Code& code_;
    const CellContext& context_;
    bool in_lanes_;
    std::map<int, Shelf> shelves_;
    std::map<int, Local> locals_;
    std::map<std::pair<int, std::size_t>, VarId> held_;
};

}  // namespace

void write_cells(Analysis& analysis, const Layout& layout, const Region& region, Code& code,
                 const CellContext& context) {
    CellWriter(analysis, layout, region, code, context).write();
}

}  // namespace tegula::streamit
