#include "streamit/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "streamit/parser.h"
#include "support/suggest.h"
#include "syntax/diagnostic.h"
#include "syntax/modules.h"

namespace tegula::streamit {
namespace {

template <class Declared>
void check_names(const std::vector<Declared>& all) {
    std::map<Name, Place> seen;
    for (const Declared& one : all) {
        const auto [earlier, is_new] = seen.emplace(one.name, one.place);
        if (!is_new)
            syntax::fail(one.place, fmt::format("'{}' is declared twice", one.name),
                         {{earlier->second, "it is first declared here"}});
    }
}

}  // namespace

ir::Call Compiled::call(std::size_t part, std::int64_t iterations) const {
    ir::Call result{parts[part], {{"iterations", Array::of(Scalar::integer(Type::I64, iterations))}}};
    for (const ir::VarId input : result.kernel.inputs)
        result.arguments.try_emplace(result.kernel[input].name, ir::outline_of(result.kernel, result.arguments, input));
    return result;
}

Program Program::load(const std::vector<std::string>& paths) {
    std::vector<SourceFile> files;
    for (const std::string& path : paths) files.push_back({path, syntax::read_source(path)});
    return parse(std::move(files));
}

Program Program::parse(std::vector<SourceFile> files) try {
    Program program;
    program.first_file_ = files.front().name;
    auto source = std::make_shared<Source>();
    for (SourceFile& text : files) {
        const auto file = std::make_shared<const SourceFile>(std::move(text));
        if (file->text.size() > syntax::max_source_bytes)
            syntax::fail({file}, fmt::format("a source file may hold at most {} bytes", syntax::max_source_bytes));
        streamit::parse(file, *source);
    }
    check_names(source->streams);
    check_names(source->records);
    program.source_ = std::move(source);
    return program;
} catch (const syntax::Diagnostic& fault) {
    throw fault.to_error();
}

std::vector<std::string> Program::roots() const {
    std::vector<std::string> whole;
    std::vector<std::string> open;
    for (const Stream& stream : source_->streams) {
        if (source_->added.contains(stream.name) || !stream.parameters.empty()) continue;
        (stream.input->name == "void" && stream.output->name == "void" ? whole : open).emplace_back(stream.name);
    }
    return whole.empty() ? open : whole;
}

const Stream& Program::top(const std::string& name) const {
    const std::vector<std::string> all = roots();
    const std::string stem = std::filesystem::path(first_file_).stem().string();
    const std::string chosen = !name.empty()                       ? name
                               : all.size() == 1                   ? all[0]
                               : std::ranges::count(all, stem) > 0 ? stem
                                                                   : "";
    if (chosen.empty() && all.empty())
        throw Error(
            fmt::format("'{}' has no top-level stream: one with no parameters that no other adds", first_file_));
    if (chosen.empty()) {
        throw UsageError(fmt::format("'{0}' has the top-level streams {1}; pick one, as in {0}:{2}", first_file_,
                                     fmt::join(all, ", "), all[0]));
    }
    const auto found = std::ranges::find(source_->streams, chosen, &Stream::name);
    if (found == source_->streams.end())
        throw UsageError(fmt::format("'{}' has no stream '{}'{}", first_file_, chosen, did_you_mean(chosen, all)));
    if (!found->parameters.empty())
        throw UsageError(
            fmt::format("'{}' has parameters; add it to a pipeline that gives them, and run that", chosen));
    return *found;
}

Compiled Program::compile(const std::string& name, const LayoutOptions& options, std::int64_t most_steps) const try {
    Compiled result{std::make_unique<Analysis>(source_, top(name), most_steps)};
    result.layout = lay_out(*result.analysis, options);
    result.start_up = start_up_kernel(*result.analysis);
    for (int part = 0; part < std::ssize(result.layout.parts); ++part)
        result.parts.push_back(steady_kernel(*result.analysis, result.layout, part));
    return result;
} catch (const syntax::Diagnostic& fault) {
    throw fault.to_error();
}

}  // namespace tegula::streamit
