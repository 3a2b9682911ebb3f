#include "streamit/runs.h"

#include <algorithm>
#include <deque>

#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using namespace ir;

class RunWriter {
public:
    RunWriter(Analysis& analysis, Code& code, const Run& run)
        : analysis_(analysis),
          code_(code),
          run_(run),
          node_(analysis.graph.nodes[run.members[0].node]),
          behaviour_(analysis.behaviours[run.members[0].node]),
          rates_(word_rates(node_, run.first)),
          window_(code, node_.input_type->storage, rates_.peek) {}

    void write() {
        std::vector<std::int64_t> members;
        for (std::int64_t member = 0; member < std::ssize(run_.members); ++member)
            members.insert(members.end(), run_.members[member].firings.size(), member);
        const Formula member_of(code_, members);
        window_.shuns_strides = run_.shuns_strides;
        fill(window_, run_.input, rates_.pop, rates_.peek);
        for (const Finder& output : run_.outputs)
            fill(outputs_.emplace_back(code_, pushed_type(node_), rates_.push), output, rates_.push, rates_.push);
        Rows log(code_, Type::F64, behaviour_.log_words);
        if (run_.log) fill(log, run_.log, behaviour_.log_words, behaviour_.log_words);

        Block body = code_.capture([&] {
            code_.repeat(std::ssize(members), [&](const Atom& turn) {
                const Atom member = code_.atom(member_of.at(code_, code_.index(turn)), 0, std::ssize(run_.members) - 1);
                const Pushed pushed = fire(turn, member);
                each_word(*pushed.items, [&](const Atom& word, const Atom& value) {
                    for (Rows& output : outputs_) output.store(turn, word, value);
                    if (run_.keep) run_.keep(word.lo, value);
                });
                if (run_.log)
                    each_word(*pushed.log, [&](const Atom& word, const Atom& value) { log.store(turn, word, value); });
            });
        });
        std::ranges::move(window_.gathering, std::back_inserter(code_.out));
        std::ranges::move(body, std::back_inserter(code_.out));
    }

private:
    void fill(Rows& rows, const Finder& find, std::int64_t step, std::int64_t length) const {
        std::vector<Spot> previous;
        for (const auto& [node, firings] : run_.members) {
            std::vector<Spot> spots;
            for (std::int64_t word = firings.front() * step; word < firings.back() * step + length; ++word)
                spots.push_back(find(node, word));
            // The branches of a duplicating splitter read the same words.
            if (spots != previous) rows.spots.insert(rows.spots.end(), spots.begin(), spots.end());
            const std::int64_t start = std::ssize(rows.spots) - std::ssize(spots);
            for (const std::int64_t firing : firings) rows.starts.push_back(start + (firing - firings.front()) * step);
            previous = std::move(spots);
        }
    }

    void each_word(const Variable& from, const std::function<void(const Atom& word, const Atom& value)>& visit) {
        const auto one = [&](const Atom& word) {
            visit(word, from.array
                            ? code_.named(code_.atom(code_.build.load(from.array, {code_.index(word)})), from.name)
                            : from.at(word.lo));
        };
        if (from.array && !run_.keep && from.type->words > most_moved_singly / 2)
            return code_.repeat(from.type->words, one);
        for (std::int64_t word = 0; word < from.type->words; ++word) one(Atom::integer(word));
    }

    /// A variable whose words are those of the member's.
    VariablePtr merged(std::size_t number, const Atom& member) {
        std::vector<const Variable*> all;
        for (const Turns& turns : run_.members)
            all.push_back(analysis_.graph.nodes[turns.node].variables[number].get());
        const std::int64_t words = all[0]->type->words;
        const auto agree = [all](std::int64_t word) {
            return std::ranges::all_of(
                all, [&](const Variable* other) { return other->at(word).same_as(all[0]->at(word)); });
        };
        std::int64_t same = all.size() == 1 ? words : 0;
        while (same < words && agree(same)) ++same;
        if (same == words) return node_.variables[number];
        Variable result{all[0]->name, all[0]->type, all[0]->origin, Variable::Access::Watched};
        result.source = [this, all, words, agree, member, table = VarId{}](const Atom& word) mutable {
            if (word.known() && agree(word.lo)) return all[0]->at(word.lo);
            if (!table) {
                std::vector<Scalar> entries;
                for (const Variable* variable : all) {
                    for (std::int64_t at = 0; at < words; ++at) entries.push_back(variable->at(at).value);
                }
                table = code_.table(all[0]->name, std::move(entries));
            }
            const ExprId row = code_.build.mul(code_.index(member), code_.build.index(words));
            return code_.entry(table, code_.build.add(row, code_.index(word)), word.known() || code_.is_wide(word));
        };
        return std::make_shared<Variable>(std::move(result));
    }

    Pushed fire(const Atom& turn, const Atom& member) {
        Firing firing{node_, behaviour_, run_.first, run_.longest_unrolled};
        for (std::size_t i = 0; i < node_.variables.size(); ++i) firing.variables.push_back(merged(i, member));
        firing.window = [&](const Atom& word) { return window_.load(turn, word); };
        firing.state = [&](std::size_t variable) {
            std::vector<std::int64_t> starts;
            for (const Turns& turns : run_.members) starts.push_back(run_.state(turns.node, variable).second);
            return Home{run_.state(run_.members[0].node, variable).first,
                        Formula(code_, std::move(starts)).at(code_, code_.index(member))};
        };
        return write_firing(analysis_.world, code_, firing);
    }

    Analysis& analysis_;
    Code& code_;
    const Run& run_;
    const Node& node_;
    const Behaviour& behaviour_;
    WordRates rates_;
    Rows window_;
    std::deque<Rows> outputs_;
};

}  // namespace

void write_run(Analysis& analysis, Code& code, const Run& run) {
    const std::int64_t usual = Lessons().longest_unrolled;
    try {
        return RunWriter(analysis, code, run).write();
    } catch (const syntax::Diagnostic&) {
        // What differs between the members, or between a loop's turns, may be needed as a constant.
        if ((run.members.size() == 1 && run.longest_unrolled == usual) || analysis.world.steps_left < 0) throw;
    }
    Run alone = run;
    alone.longest_unrolled = usual;
    for (const Turns& member : run.members) {
        alone.members = {member};
        RunWriter(analysis, code, alone).write();
    }
}

}  // namespace tegula::streamit
