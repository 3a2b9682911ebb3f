#include "io/result_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/pieces.h"
#include "io/quote.h"

namespace tegula::io {

void ResultFiles::add(const std::string& name, const Array& outline, const std::string& where, std::int64_t rate) {
    // A folder is a DICOM series only to a reader.
    if (std::error_code ignored; where != "-" && std::filesystem::is_directory(where, ignored)) {
        throw Error(fmt::format("cannot write {}: it is a folder", quote(where)));
    }
    const Location location = locate(where);
    const Format& format = *location.format;
    auto output = std::make_unique<Output>(location.path);
    if (const std::string obstacle = format.obstacle ? format.obstacle(format, outline) : ""; !obstacle.empty()) {
        output->fail(fmt::format("'{}' is {}, and {}", name, format_type(outline.type, outline.shape), obstacle));
    }
    if (format.kind == Format::Kind::Sound && rate == 0) {
        output->fail(fmt::format(
            "'{}' has no sample rate, since no argument is a sound of its length; give one with --rate", name));
    }
    for (const Entry& other : entries_) {
        if (!output->file().empty() && output->file() == other.output->file()) {
            throw UsageError(fmt::format("{} is named for both '{}' and '{}'", output->name(), other.name, name));
        }
    }
    entries_.push_back({name, &format, outline.shape, std::move(output), rate});
}

bool ResultFiles::takes(const std::string& name) const { return std::ranges::count(entries_, name, &Entry::name) > 0; }

bool ResultFiles::uses_standard_output() const {
    return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.output->is_standard(); });
}

bool ResultFiles::has_flat_picture() const {
    return std::ranges::any_of(entries_, [](const Entry& entry) {
        return entry.format->kind == Format::Kind::Picture && entry.shape.size() == 2;
    });
}

std::vector<Shape> ResultFiles::scan_shapes() const {
    std::vector<Shape> shapes;
    for (const Entry& entry : entries_) {
        if (entry.format->kind == Format::Kind::Scan) shapes.push_back(entry.shape);
    }
    return shapes;
}

bool ResultFiles::has_sound(const std::string& name) const {
    return std::ranges::any_of(
        entries_, [&](const Entry& entry) { return entry.name == name && entry.format->kind == Format::Kind::Sound; });
}

std::vector<ResultFiles::Writer> ResultFiles::piece_writers(const std::string& name) {
    std::vector<Writer> writers;
    for (Entry& entry : entries_) {
        if (entry.name != name) continue;
        const auto shares_pipe = [&](const Entry& other) {
            return other.in_pieces && other.output->is_standard() && entry.output->is_standard();
        };
        if (std::ranges::any_of(entries_, shares_pipe))
            throw UsageError("two streamed results cannot share standard output");
        entry.in_pieces = true;
        writers.emplace_back([&entry](const Array& outline, WriteOptions options) {
            options.rate = entry.rate;
            write_pieces(*entry.output, *entry.format, outline, options);
            entry.output->finish();
        });
    }
    return writers;
}

std::vector<Output*> ResultFiles::hand_over_npy(const std::string& name) {
    std::vector<Output*> outputs;
    for (Entry& entry : entries_) {
        if (entry.name != name || entry.format->kind != Format::Kind::Array || entry.output->file().empty()) continue;
        entry.in_pieces = true;
        outputs.push_back(entry.output.get());
    }
    return outputs;
}

bool ResultFiles::awaits(const std::string& name) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.name == name && !entry.in_pieces; });
}

void ResultFiles::write(const NamedArrays& results, const WriteOptions& options) {
    // What goes down a pipe cannot be taken back, so it goes last.
    for (const bool direct : {false, true}) {
        for (const Entry& entry : entries_) {
            if (entry.output->file().empty() != direct || entry.in_pieces) continue;
            WriteOptions own = options;
            own.rate = entry.rate;
            entry.format->write(*entry.output, *entry.format, results.at(entry.name), own);
            entry.output->finish();
        }
    }
}

void ResultFiles::commit() {
    for (const Entry& entry : entries_) entry.output->commit();
}

}  // namespace tegula::io
