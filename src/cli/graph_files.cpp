#include "cli/graph_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/quote.h"

namespace tegula::cli {
namespace {

using streamit::DataType;
using streamit::Node;

constexpr std::int64_t piece_bytes = 64 << 10;

/// The array in which a file of a known format holds items, with no entries yet.
Array outline_of(const DataType* item) {
    Array outline{item->storage, {0}};
    for (; item->kind == DataType::Kind::Array; item = item->element) outline.shape.push_back(item->length);
    if (item->kind == DataType::Kind::Record) outline.shape.push_back(item->words);
    if (item->kind == DataType::Kind::Complex) outline.type = Type::C64;
    if (item->kind <= DataType::Kind::Bit) outline.type = Type::Bool;
    return outline;
}

bool holds_only_doubles(const DataType* item) {
    if (item->kind == DataType::Kind::Array) return holds_only_doubles(item->element);
    if (item->kind != DataType::Kind::Record) return item->kind == DataType::Kind::Double;
    return std::ranges::all_of(item->members, holds_only_doubles, &DataType::Member::type);
}

/// StreamIt's own files are plain words, or packed bits.
Array raw_outline(const Node& node, const DataType* item) {
    while (item->kind == DataType::Kind::Array) item = item->element;
    if (item->storage == Type::F64 && !holds_only_doubles(item))
        throw Error(node.place, fmt::format("a file cannot hold {}, whose numbers differ in type", item->name));
    return {item->kind == DataType::Kind::Bit ? Type::U8 : item->storage, {0}};
}

std::string raw_path(const Node& node, Type type) { return fmt::format("{}:{}", type_name(type), node.path); }

template <class To, class From>
Array converted(Type type, const From* from, std::int64_t count) {
    Array result = Array::zeros(type, {count});
    std::transform(from, from + count, result.as<To>(), [](From value) { return static_cast<To>(value); });
    return result;
}

}  // namespace

GraphReaders::GraphReaders(const streamit::Graph& graph, const std::string& input, const io::Notices& notices,
                           const Stop& stop)
    : stop_(stop) {
    for (int number = 0; number < std::ssize(graph.nodes); ++number) {
        const Node& node = graph.nodes[number];
        if (node.kind != Node::Kind::Reader || (node.path.empty() && input.empty())) continue;
        const bool own = node.path.empty();
        const Array outline = own ? outline_of(node.output_type) : raw_outline(node, node.output_type);
        io::Request request{.name = node.name, .type = outline.type, .axes = {{"N"}}, .notices = notices};
        for (std::size_t axis = 1; axis < outline.shape.size(); ++axis)
            request.axes.push_back({std::to_string(outline.shape[axis]), outline.shape[axis]});
        request.hear_rate = [this](std::int64_t rate) { sample_rate_ = rate; };
        const std::int64_t item_bytes = node.output_type->words * byte_size(node.output_type->storage);
        try {
            readers_[number] = {std::make_unique<Feed>(own ? input : raw_path(node, outline.type), request,
                                                       piece_bytes / item_bytes + 1, stop.descriptor()),
                                own ? 1 : node.output_type->words, outline.type == Type::U8};
        } catch (const Error& error) {
            stop.raise();
            if (own) throw;
            throw Error(node.place, error.message());
        }
    }
}

Array GraphReaders::take(Reader& reader, std::int64_t entries) {
    const Array taken = entries > 0 ? reader.feed->take(entries) : Array{reader.feed->outline().type, {0}};
    if (taken.shape[0] < entries && !stop_.is_raised()) reader.feed->check();
    if (taken.size() == 0) return Array::zeros(taken.type == Type::Bool ? Type::I32 : part_type(taken.type), {0});
    if (taken.type == Type::Bool) return converted<std::int32_t>(Type::I32, taken.as<std::uint8_t>(), taken.size());
    return {part_type(taken.type), {taken.bytes() / byte_size(part_type(taken.type))}, taken.data};
}

Array GraphReaders::read(int node, std::int64_t items) {
    Reader& reader = readers_.at(node);
    const std::int64_t entries = items * reader.entries_per_item;
    if (!reader.packed) return take(reader, entries);
    std::vector<std::int32_t>& bits = reader.spare_bits;
    const Array bytes = take(reader, (entries - std::ssize(bits) + 7) / 8);
    for (std::int64_t i = 0; i < 8 * bytes.size(); ++i)
        bits.push_back(bytes.as<std::uint8_t>()[i / 8] >> (7 - i % 8) & 1);
    Array words = converted<std::int32_t>(Type::I32, bits.data(), std::min(entries, std::ssize(bits)));
    bits.erase(bits.begin(), bits.begin() + words.size());
    return words;
}

std::optional<std::int64_t> GraphReaders::length(int node) const {
    const auto found = readers_.find(node);
    if (found == readers_.end() || found->second.feed->outline().shape[0] == io::unknown_length) return std::nullopt;
    return found->second.feed->outline().shape[0] * (found->second.packed ? 8 : 1) / found->second.entries_per_item;
}

bool GraphReaders::has_pipe() const {
    return std::ranges::any_of(readers_, [&](const auto& entry) { return !length(entry.first); });
}

GraphWriters::GraphWriters(const streamit::Graph& graph, const Options& options, std::int64_t sample_rate,
                           const io::Notices& notices, const Stop& stop)
    : write_options_{options.colormap, notices, std::nullopt, options.spacing} {
    bool has_output = false;
    for (int number = 0; number < std::ssize(graph.nodes); ++number) {
        const Node& node = graph.nodes[number];
        if (node.kind != Node::Kind::Writer) continue;
        Writer& writer = writers_[number];
        writer.own = node.path.empty();
        writer.name = writer.own ? node.name : fmt::format("{} {}", node.name, number);
        writer.outline = writer.own ? outline_of(node.input_type) : raw_outline(node, node.input_type);
        writer.packed = writer.outline.type == Type::U8;
        has_output = has_output || writer.own;
        Array sample = writer.outline;
        sample.shape[0] = 1;
        if (!writer.own) files_.add(writer.name, sample, raw_path(node, sample.type));
        for (const std::string& word : writer.own ? options.outputs : std::vector<std::string>{}) {
            const auto assignment = split_assignment(word);
            if (assignment && assignment->first != writer.name)
                throw UsageError(
                    fmt::format("'{}' has no result {}; it gives output", graph.name, io::quote(assignment->first)));
            if (assignment && assignment->second.empty())
                throw UsageError(fmt::format("-o {} has no path", io::quote(word)));
            files_.add(writer.name, sample, assignment ? assignment->second : word,
                       options.rate > 0 ? options.rate : sample_rate);
        }
    }
    if (!has_output && !options.outputs.empty())
        throw UsageError(fmt::format("the output of '{}' is void, so there is nothing for -o to write", graph.name));
    if (options.json && files_.uses_standard_output())
        throw UsageError("--json and a result cannot share standard output");
    for (auto& [number, writer] : writers_) {
        Array endless = writer.outline;
        endless.shape[0] = io::unknown_length;
        for (io::ResultFiles::Writer& one : files_.piece_writers(writer.name))
            writer.drains.emplace_back(std::move(one), endless, write_options_, [&stop] { stop.raise(); });
    }
}

void GraphWriters::put(Writer& writer, const Array& piece) {
    if (writer.drains.empty())
        writer.summary = io::combine(writer.summary, writer.outline.size(), io::summarise(piece), piece.size());
    writer.outline.shape[0] += piece.shape[0];
    for (Drain& drain : writer.drains) drain.put(piece);
}

void GraphWriters::put_bits(Writer& writer) {
    std::vector<bool>& bits = writer.spare_bits;
    const Array bytes = Array::zeros(Type::U8, {std::ssize(bits) / 8});
    for (std::int64_t i = 0; i < 8 * bytes.size(); ++i) bytes.as<std::uint8_t>()[i / 8] |= bits[i] ? 0x80U >> i % 8 : 0;
    bits.erase(bits.begin(), bits.begin() + 8 * bytes.size());
    put(writer, bytes);
}

void GraphWriters::write(int node, const Array& words) {
    Writer& writer = writers_.at(node);
    if (writer.packed) {
        writer.spare_bits.insert(writer.spare_bits.end(), words.as<std::int32_t>(),
                                 words.as<std::int32_t>() + words.size());
        return put_bits(writer);
    }
    const Array stored = writer.outline.type == Type::Bool
                             ? converted<std::uint8_t>(Type::Bool, words.as<std::int32_t>(), words.size())
                             : words;
    Array piece{writer.outline.type, writer.outline.shape, stored.data};
    piece.shape[0] = 1;
    piece.shape[0] = stored.bytes() / piece.bytes();
    put(writer, piece);
}

void GraphWriters::finish(RunOutcome& outcome) {
    NamedArrays outlines;
    for (auto& [number, writer] : writers_) {
        if (!writer.spare_bits.empty()) {
            writer.spare_bits.resize(8);
            put_bits(writer);
        }
        for (Drain& drain : writer.drains) drain.finish();
        outlines[writer.name] = writer.outline;
        if (!writer.own) continue;
        outcome.names = {writer.name};
        outcome.results[writer.name] = writer.outline;
        outcome.summaries[writer.name] = writer.summary;
    }
    files_.write(outlines, write_options_);
    without_interruption([&] { files_.commit(); });
}

}  // namespace tegula::cli
