#include "streamit/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "streamit/printing.h"
#include "support/suggest.h"
#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using syntax::fail;
using Access = Variable::Access;

constexpr std::size_t most_nodes = 100'000;
constexpr std::size_t longest_greeting = 16 << 20;

/// Runs code in which every value is known.
struct Interpreter {
    explicit Interpreter(World& world) : world(world), code(kernel), machine(code, nullptr, world.steps_left) {}

    Evaluator evaluator(std::vector<VariablePtr> scope = {}) {
        Evaluator result(world, machine, std::move(scope));
        result.surroundings.print = [this](const Piece& piece, const Place& place) {
            if (world.greeting.size() > longest_greeting) fail(place, "too much is printed before the first firing");
            append(piece, world.greeting);
        };
        return result;
    }

    World& world;
    ir::Kernel kernel;
    Code code;
    Machine machine;
};

/// Where a tape meets a stream. A void end has no node.
struct End {
    int node = -1;
    const DataType* type = nullptr;
    std::int64_t rate = 0;
    std::int64_t offset = 0;

    explicit operator bool() const { return node >= 0; }
};

struct Child {
    std::string name;
    Place place;
    End input;
    End output;
};

/// A `split` or a `join`.
struct Junction {
    const Statement* statement = nullptr;
    std::vector<std::int64_t> weights;

    std::int64_t weight(std::size_t branch) const {
        return weights.empty() ? 1 : weights[weights.size() == 1 ? 0 : branch];
    }
};

/// What the body of a composite has said so far.
struct Wiring {
    const Stream& stream;
    std::string name;
    int first_node = 0;  ///< A split-join's splitter, or a loop's joiner.
    int splitter = -1;   ///< Of a loop.
    std::vector<Child> children;
    std::optional<Child> loop_back;
    Junction split;
    Junction join;
    std::vector<std::pair<Value, Place>> enqueued;
};

class GraphBuilder {
public:
    explicit GraphBuilder(World& world) : world_(world), interpreter_(world) {
        for (const Stream& stream : world.source.streams) streams_[stream.name] = &stream;
    }

    Graph run(const Stream& top) {
        graph_.name = top.name;
        graph_.place = top.place;
        Evaluator outside = interpreter_.evaluator();
        const DataType* input = outside.resolve(*top.input);
        const Child reader = input->words > 0 ? built_in(Node::Kind::Reader, "input", top.place, input) : Child{};
        const Child whole = instantiate(top, graph_.name, top.place, outside);
        if (reader.output && !whole.input) fail(top.place, fmt::format("'{}' never takes its input", top.name));
        if (reader.output) connect(reader.output, whole.input, whole);
        if (whole.output) {
            const Child writer = built_in(Node::Kind::Writer, "output", top.place, whole.output.type);
            connect(whole.output, writer.input, writer);
        }
        return std::move(graph_);
    }

private:
    const DataType* nothing() const { return world_.types.of(DataType::Kind::Void); }

    int add(Node node, bool listed = true) {
        if (graph_.nodes.size() == most_nodes)
            fail(node.place, fmt::format("the graph has more than the limit of {} nodes", most_nodes));
        const int number = static_cast<int>(graph_.nodes.size());
        node.loop = loop_;
        if (listed) graph_.outline.push_back({depth_, node.name, number});
        graph_.nodes.push_back(std::move(node));
        return number;
    }

    Child ends_of(int number) const {
        const Node& node = graph_.nodes[number];
        for (const DataType* item : {node.input_type, node.output_type}) {
            if (item != nothing() && item->words == 0)
                fail(node.place, fmt::format("a tape cannot carry {}, which is empty", item->name));
        }
        return {node.name, node.place,
                node.input_type == nothing() ? End{} : End{number, node.input_type, node.work.pop},
                node.output_type == nothing() ? End{} : End{number, node.output_type, node.work.push}};
    }

    Child built_in(Node::Kind kind, std::string name, const Place& place, const DataType* item, bool listed = true) {
        const std::int64_t pop = kind == Node::Kind::Reader ? 0 : 1;
        const std::int64_t push = kind == Node::Kind::Writer ? 0 : 1;
        return ends_of(add({.kind = kind,
                            .name = std::move(name),
                            .place = place,
                            .input_type = pop > 0 ? item : nothing(),
                            .output_type = push > 0 ? item : nothing(),
                            .work = {pop, pop, push}},
                           listed));
    }

    void connect(const End& from, const End& to, const Child& taker) {
        if (from.type != to.type) {
            fail(taker.place, fmt::format("'{}' takes {}, but is given {}", taker.name, to ? to.type->name : "void",
                                          from ? from.type->name : "void"));
        }
        if (!from) return;
        graph_.nodes[from.node].outputs.push_back(static_cast<int>(graph_.edges.size()));
        graph_.nodes[to.node].inputs.push_back(static_cast<int>(graph_.edges.size()));
        graph_.edges.push_back({from.node, to.node, from.type, from.rate, to.rate, from.offset, to.offset});
    }

    // Children.

    Child child(const Statement& statement, Evaluator& outer) {
        if (statement.anonymous) return anonymous(*statement.anonymous, outer);
        const auto found = streams_.find(statement.name);
        if (found == streams_.end()) return standard_child(statement, outer);
        const Stream& stream = *found->second;
        if (statement.expressions.size() != stream.parameters.size()) {
            fail(statement.place,
                 fmt::format("'{}' takes {}, but is given {}", stream.name,
                             syntax::count_of(stream.parameters.size(), "argument"), statement.expressions.size()));
        }
        Evaluator inner = interpreter_.evaluator();
        std::vector<std::string> shown;
        for (std::size_t i = 0; i < stream.parameters.size(); ++i) {
            const Value argument = outer.evaluate(statement.expressions[i]);
            inner.bind(stream.parameters[i], argument, statement.expressions[i].place);
            shown.push_back(argument.type->is_real() ? to_string(argument.atom.value) : argument.type->name);
        }
        const std::string name =
            shown.empty() ? std::string(stream.name) : fmt::format("{}({})", stream.name, fmt::join(shown, ", "));
        try {
            return instantiate(stream, name, statement.place, inner);
        } catch (syntax::Diagnostic& fault) {
            fault.callers.push_back({statement.place, fmt::format("'{}' is added here", name)});
            throw;
        }
    }

    Child anonymous(const Stream& stream, Evaluator& outer) {
        constexpr std::array<Name, 4> kinds = {"filter", "pipeline", "splitjoin", "feedbackloop"};
        Evaluator inner = interpreter_.evaluator();
        for (const VariablePtr& variable : outer.scope) {
            const bool is_filter = stream.kind == Stream::Kind::Filter;
            // Its types may use names that its body does not.
            if (is_filter && variable->type->words > 1 && !stream.mentions.contains(variable->name)) continue;
            interpreter_.machine.spend(is_filter ? std::ssize(variable->atoms) : 1, stream.place);
            inner.scope.push_back(is_filter ? std::make_shared<Variable>(*variable) : variable);
        }
        const Name kind = kinds[static_cast<std::size_t>(stream.kind)];
        return instantiate(stream, fmt::format("{} at line {}", kind, line_of(stream)), stream.place, inner);
    }

    int line_of(const Stream& stream) {
        const auto [entry, is_new] = lines_.try_emplace(&stream);
        if (is_new) entry->second = stream.place.line();
        return entry->second;
    }

    Child standard_child(const Statement& statement, Evaluator& outer) {
        const Name name = statement.name;
        std::vector<std::string> known = {"Identity", "FileReader", "FileWriter"};
        if (std::ranges::count(known, name) == 0) {
            for (const auto& [other, stream] : streams_) known.emplace_back(other);
            fail(statement.place, fmt::format("there is no stream '{}'{}", name, did_you_mean(name, known)));
        }
        const bool copies = name == "Identity";
        const DataType* item = statement.item ? outer.resolve(*statement.item) : nothing();
        const Value path = statement.expressions.size() == 1 ? outer.evaluate(statement.expressions[0]) : Value{};
        const bool has_path = path.pieces.size() == 1 && !path.pieces[0].text.empty();
        if (item == nothing() || (copies ? !statement.expressions.empty() : !has_path))
            fail(statement.place, fmt::format("write this as {}<TYPE>{}", name, copies ? "" : "(\"PATH\")"));
        const bool reads = name == "FileReader";
        Child result = built_in(copies  ? Node::Kind::Copy
                                : reads ? Node::Kind::Reader
                                        : Node::Kind::Writer,
                                fmt::format("{}<{}>", name, item->name), statement.place, item);
        if (!copies)
            graph_.nodes.back().path = reads ? find_file(path.pieces[0].text, statement.place) : path.pieces[0].text;
        return result;
    }

    Child instantiate(const Stream& stream, const std::string& name, const Place& place, Evaluator& inner) {
        const DataType* input = stream.input ? inner.resolve(*stream.input) : nullptr;
        const DataType* output = stream.output ? inner.resolve(*stream.output) : nullptr;
        if (stream.kind == Stream::Kind::Filter)
            return filter({.name = name, .place = place, .input_type = input, .output_type = output, .filter = &stream},
                          inner);
        Child result = composite(stream, name, inner);
        result.name = name;
        result.place = place;
        for (const auto& [declared, end] : {std::pair(input, result.input), std::pair(output, result.output)}) {
            if (declared == nullptr || !end || declared == end.type) continue;
            fail(stream.place, fmt::format("'{}' is declared {}->{}, but what it holds has {} at that end", name,
                                           input->name, output->name, end.type->name));
        }
        return result;
    }

    // Filters.

    Child filter(Node node, Evaluator& inner) {
        const Stream& stream = *node.filter;
        inner.surroundings.helpers = &stream.helpers;
        for (const Declaration& field : stream.fields) inner.declare(field);
        if (stream.init) inner.run(stream.init->body);
        node.work = rates_of(*stream.work, node, inner);
        if (stream.prework) node.prework = rates_of(*stream.prework, node, inner);
        for (const VariablePtr& variable : inner.scope) {
            variable->access = Access::Watched;
            if (stream.mentions.contains(variable->name)) node.variables.push_back(variable);
        }
        if (stream.mentions.contains("iter")) {
            node.variables.push_back(
                interpreter_.machine.declare(firing_counter, world_.types.of(DataType::Kind::Int), &stream));
            node.variables.back()->access = Access::Watched;
        }
        return ends_of(add(std::move(node)));
    }

    Rates rates_of(const Function& function, const Node& node, Evaluator& inner) const {
        const auto rate = [&](const std::optional<Expression>& given, const DataType* item) -> std::int64_t {
            if (!given) return 0;
            const std::int64_t count = inner.constant(*given, "a rate");
            if (count < 0) fail(given->place, fmt::format("a rate of '{}' cannot be {}", node.name, count));
            if (count > 0 && item == nothing())
                fail(given->place, fmt::format("'{}' has no tape there: that end is void", node.name));
            if (count * item->words > most_words)
                fail(given->place,
                     fmt::format("this rate of '{}' is over the limit of {} numbers", node.name, most_words));
            return count;
        };
        const std::int64_t pop = rate(function.pop, node.input_type);
        return {pop, std::max(pop, rate(function.peek, node.input_type)), rate(function.push, node.output_type)};
    }

    // Composites.

    Child composite(const Stream& stream, const std::string& name, Evaluator& inner) {
        graph_.outline.push_back({depth_++, name});
        Wiring wiring{stream, name};
        const bool loops = stream.kind == Stream::Kind::FeedbackLoop;
        // A loop reads one plain tape, whatever comes before it. That tape's type is not yet known.
        const int entrance =
            loops && loop_ < 0 ? add({Node::Kind::Copy, "entrance of " + name, stream.place}, false) : -1;
        const int outer_loop = std::exchange(loop_, entrance >= 0 ? entrance : loop_);
        if (stream.kind != Stream::Kind::Pipeline) wiring.first_node = junction(loops ? "joiner" : "splitter", wiring);
        inner.surroundings.wire = [&](const Statement& statement) { wire(statement, wiring, inner); };
        inner.run(stream.body);
        Child result = loops                                    ? close_loop(wiring, inner)
                       : stream.kind == Stream::Kind::SplitJoin ? close_split_join(wiring)
                                                                : close_pipeline(wiring);
        loop_ = outer_loop;
        --depth_;
        if (entrance < 0) return result;
        Node& copy = graph_.nodes[entrance];
        copy.input_type = copy.output_type = result.input ? result.input.type : nothing();
        if (!result.input) return result;
        copy.work = {1, 1, 1};
        const Child ends = ends_of(entrance);
        connect(ends.output, std::exchange(result.input, ends.input), ends);
        return result;
    }

    int junction(Name kind, const Wiring& wiring) {
        return add({kind == "joiner" ? Node::Kind::Joiner : Node::Kind::Splitter,
                    fmt::format("the {} of {}", kind, wiring.name), wiring.stream.place});
    }

    void wire(const Statement& statement, Wiring& wiring, Evaluator& inner) {
        using Kind = Statement::Kind;
        const bool loops = wiring.stream.kind == Stream::Kind::FeedbackLoop;
        const bool joins = statement.kind == Kind::Split || statement.kind == Kind::Join;
        if (joins ? wiring.stream.kind == Stream::Kind::Pipeline : loops == (statement.kind == Kind::Add))
            fail(statement.place, fmt::format("this statement has no place in '{}'", wiring.name));
        const auto once = [&](bool given) {
            if (given)
                fail(statement.place,
                     fmt::format("'{}' already has this part; a loop's body comes first", wiring.name));
        };
        if (joins) {
            Junction& junction = statement.kind == Kind::Split ? wiring.split : wiring.join;
            if (std::exchange(junction.statement, &statement) != nullptr)
                fail(statement.place, fmt::format("'{}' already has one of these", wiring.name));
            for (const Expression& weight : statement.expressions) {
                junction.weights.push_back(inner.constant(weight, "a weight"));
                if (junction.weights.back() < 0 || statement.name == "duplicate")
                    fail(weight.place,
                         fmt::format("'{}' cannot have the weight {}", statement.name, junction.weights.back()));
            }
        } else if (statement.kind == Kind::Enqueue) {
            Value item = inner.evaluate(statement.expressions[0]);
            interpreter_.machine.spend(32 + (item.variable ? 8 * std::ssize(item.variable->atoms) : 0),
                                       statement.place);
            if (item.variable) item.variable = std::make_shared<Variable>(*item.variable);
            wiring.enqueued.emplace_back(std::move(item), statement.place);
        } else if (statement.kind == Kind::LoopBack) {
            once(wiring.loop_back.has_value());
            wiring.splitter = junction("splitter", wiring);
            wiring.loop_back = child(statement, inner);
        } else {
            once(loops && (wiring.loop_back || !wiring.children.empty()));
            wiring.children.push_back(child(statement, inner));
        }
    }

    Child close_pipeline(const Wiring& wiring) {
        const std::vector<Child>& children = wiring.children;
        if (children.empty()) fail(wiring.stream.place, fmt::format("'{}' adds no stream", wiring.name));
        for (std::size_t i = 1; i < children.size(); ++i)
            connect(children[i - 1].output, children[i].input, children[i]);
        return {.input = children.front().input, .output = children.back().output};
    }

    /// Joins a splitter or a joiner to the ends of its branches, and gives its other end. A branch with no node, but a
    /// type, is a loop's outside, and gets the junction's end in its place.
    End attach(int number, const Junction& junction, const Wiring& wiring, std::vector<Child>& branches) {
        const bool splits = graph_.nodes[number].kind != Node::Kind::Joiner;
        if (junction.statement == nullptr)
            fail(wiring.stream.place, fmt::format("'{}' has no '{}'", wiring.name, splits ? "split" : "join"));
        const Place& place = graph_.nodes[number].place = junction.statement->place;
        if (junction.weights.size() > 1 && junction.weights.size() != branches.size()) {
            fail(place, fmt::format("this has {} weights, but '{}' has {}", junction.weights.size(), wiring.name,
                                    syntax::count_of(branches.size(), "branch", "branches")));
        }
        const bool duplicates = junction.statement->name == "duplicate";
        if (duplicates) graph_.nodes[number].kind = Node::Kind::Duplicator;
        End whole;
        for (std::size_t i = 0; i < branches.size(); ++i) {
            End& end = splits ? branches[i].input : branches[i].output;
            if (end.type == nullptr && junction.weights.size() > 1 && junction.weight(i) > 0)
                fail(place, fmt::format("'{}' is void at this end, so its weight must be 0", branches[i].name));
            if (end.type == nullptr) continue;
            const End port{number, whole ? whole.type : end.type, junction.weight(i), duplicates ? 0 : whole.rate};
            whole = {number, port.type, port.offset + port.rate};
            if (!end) {
                end = port;
            } else {
                splits ? connect(port, end, branches[i])
                       : connect(end, port, {graph_.nodes[number].name, branches[i].place});
            }
        }
        graph_.nodes[number].work = {whole.rate, whole.rate, whole.rate};
        return whole;
    }

    Child close_split_join(Wiring& wiring) {
        if (wiring.children.empty()) fail(wiring.stream.place, fmt::format("'{}' adds no stream", wiring.name));
        const End input = attach(wiring.first_node, wiring.split, wiring, wiring.children);
        return {.input = input, .output = attach(junction("joiner", wiring), wiring.join, wiring, wiring.children)};
    }

    Child close_loop(Wiring& wiring, Evaluator& inner) {
        if (wiring.splitter < 0) wiring.splitter = junction("splitter", wiring);
        const Child* body = wiring.children.empty() ? nullptr : wiring.children.data();
        const Child* back = wiring.loop_back ? &*wiring.loop_back : nullptr;
        const DataType* joined = body != nullptr       ? body->input.type
                                 : back != nullptr     ? back->output.type
                                 : wiring.stream.input ? inner.resolve(*wiring.stream.input)
                                                       : nullptr;
        const DataType* split = body != nullptr ? body->output.type : joined;
        if (joined == nullptr || joined == nothing() || split == nullptr)
            fail(wiring.stream.place, fmt::format("the body of '{}' must take items and give items", wiring.name));
        const Child queue =
            built_in(Node::Kind::Copy, "the queue of " + wiring.name, wiring.stream.place, joined, false);
        enqueue(graph_.nodes.back(), wiring.enqueued, inner);
        if (back != nullptr) connect(back->output, queue.input, queue);

        const auto outside = [](const Junction& junction, const DataType* item) {
            return End{-1, junction.weight(0) > 0 ? item : nullptr};
        };
        std::vector<Child> sources = {{.output = outside(wiring.join, joined)}, queue};
        std::vector<Child> sinks = {{.input = outside(wiring.split, split)}, back != nullptr ? *back : queue};
        const End into_body = attach(wiring.first_node, wiring.join, wiring, sources);
        const End out_of_body = attach(wiring.splitter, wiring.split, wiring, sinks);
        if (body != nullptr) connect(into_body, body->input, *body);
        connect(body != nullptr ? body->output : into_body, out_of_body,
                {graph_.nodes[wiring.splitter].name, queue.place});
        return {.input = sources[0].output, .output = sinks[0].input};
    }

    void enqueue(Node& queue, const std::vector<std::pair<Value, Place>>& items, Evaluator& inner) {
        const DataType* row = world_.types.array(queue.output_type, std::ssize(items), queue.place);
        const VariablePtr held = interpreter_.machine.declare("queue", row, nullptr);
        for (std::int64_t i = 0; i < row->length; ++i)
            inner.assign({row->element, Atom::integer(i * row->element->words), {}, held}, items[i].first,
                         items[i].second);
        queue.prework = Rates{0, 0, row->length};
        queue.variables = {held};
        held->access = Access::Fixed;
    }

    World& world_;
    Interpreter interpreter_;
    std::map<Name, const Stream*> streams_;
    std::map<const Stream*, int> lines_;
    Graph graph_;
    int depth_ = 0;
    int loop_ = -1;
};

void declare_record(const Record& record, World& world, Evaluator& evaluator, std::set<Name>& open) {
    if (!open.insert(record.name).second || open.size() > syntax::max_nesting)
        fail(record.place, fmt::format("'{}' holds itself, or structs that are nested too deep", record.name));
    std::vector<DataType::Member> members;
    for (const Declaration& member : record.members) {
        const auto inner = std::ranges::find(world.source.records, member.type.name, &Record::name);
        if (inner != world.source.records.end() && world.types.named(inner->name) == nullptr)
            declare_record(*inner, world, evaluator, open);
        members.push_back({member.name, evaluator.resolve(member.type)});
        if (member.value || members.back().type->kind == DataType::Kind::Void)
            fail(member.place, "a struct's member can have no initial value, and cannot be void");
    }
    world.types.add_record(record.name, std::move(members), record.place);
    open.erase(record.name);
}

}  // namespace

void set_up(World& world) {
    Interpreter interpreter(world);
    Evaluator evaluator = interpreter.evaluator();
    const auto declare_records = [&](std::optional<Name> only) {
        std::set<Name> open;
        for (const Record& record : world.source.records) {
            if (record.name == only.value_or(record.name) && world.types.named(record.name) == nullptr)
                declare_record(record, world, evaluator, open);
        }
    };
    // A struct's arrays may take their lengths from static variables, which may themselves be structs.
    for (const Statement& statement : world.source.statics) {
        const bool declares = statement.kind == Statement::Kind::Declare;
        if (declares) declare_records(statement.declarations[0].type.name);
        declares ? evaluator.execute(statement) : evaluator.run(statement);
    }
    declare_records(std::nullopt);
    for (const VariablePtr& variable : evaluator.scope) {
        variable->access = Access::Fixed;
        world.statics[variable->name] = variable;
    }
}

Graph build_graph(World& world, const Stream& top) { return GraphBuilder(world).run(top); }

}  // namespace tegula::streamit
