#include "syntax/modules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "support/suggest.h"
#include "syntax/diagnostic.h"
#include "syntax/parser.h"

namespace tegula::syntax {
namespace {

namespace fs = std::filesystem;

/// The source of a module of the standard library.
SourceFile standard_module(const ast::Name& name) {
    static constexpr std::string_view dsp =
#include "dsp.teg.inc"
        ;
    static constexpr std::string_view image =
#include "image.teg.inc"
        ;
    static constexpr std::string_view linalg =
#include "linalg.teg.inc"
        ;
    static constexpr std::string_view random =
#include "random.teg.inc"
        ;
    static const std::map<std::string, std::string_view> sources = {
        {"dsp", dsp}, {"image", image}, {"linalg", linalg}, {"random", random}};
    const auto found = sources.find(name.text);
    if (found != sources.end()) return {fmt::format("<{}>", name.text), std::string(found->second)};
    std::string advice = did_you_mean(name.text, names_in(sources));
    if (advice.empty()) advice = fmt::format("; to load a file, write: import \"{0}.teg\" as {0}", name.text);
    fail(name.place, fmt::format("unknown module '{}'{}", name.text, advice));
}

/// One spelling for all the paths to a file.
std::string identity_of(const std::string& name) {
    std::error_code error;
    const fs::path path = fs::weakly_canonical(name, error);
    return error ? name : path.string();
}

void declare_once(std::map<std::string, Place>& places, const ast::Name& name, std::string_view what) {
    const auto [earlier, is_new] = places.emplace(name.text, name.place);
    if (is_new) return;
    fail(name.place, fmt::format("there is already {} named '{}'; rename one of them", what, name.text),
         {{earlier->second, "the first is here"}});
}

void index_names(Module& module) {
    std::map<std::string, Place> functions;
    for (const ast::Function& function : module.file.functions) {
        declare_once(functions, function.name, "a function");
        module.functions[function.name.text] = &function;
    }
    std::map<std::string, Place> constants;
    for (const ast::Stmt& stmt : module.file.lets) {
        for (const ast::Name& name : std::get<ast::Let>(stmt.node).names) {
            declare_once(constants, name, "a constant");
            module.constants[name.text] = &stmt;
        }
    }
}

class Loader {
public:
    std::vector<std::unique_ptr<const Module>> modules;

    const Module* load(SourceFile source) {
        if (source.text.size() > max_source_bytes) {
            throw Error(fmt::format("'{}' is larger than 1 MiB, the limit for a source file", source.name));
        }
        const std::string identity = identity_of(source.name);
        loaded_[identity] = nullptr;
        auto module = std::make_unique<Module>();
        module->name = source.name;
        module->source = std::make_shared<const SourceFile>(std::move(source));
        module->file = parse_file(module->source);
        index_names(*module);
        std::map<std::string, Place> aliases;
        for (const ast::Import& entry : module->file.imports) {
            declare_once(aliases, entry.alias, "an import");
            module->imports[entry.alias.text] = entry.path ? load_file(*entry.path) : load_standard(entry.alias);
        }
        return loaded_[identity] = modules.emplace_back(std::move(module)).get();
    }

private:
    const Module* load_standard(const ast::Name& name) {
        const SourceFile source = standard_module(name);
        return load_once(source.name, name.place, [&] { return source.text; });
    }

    const Module* load_file(const ast::Name& path) {
        const std::string name = (fs::path(path.place.file->name).parent_path() / path.text).string();
        return load_once(name, path.place, [&] {
            // A pipe or a terminal would wait for ever.
            std::error_code error;
            if (fs::is_other(name, error)) throw Error(fmt::format("cannot import '{}': it is not a plain file", name));
            return read_source(name);
        });
    }

    template <class Read>
    const Module* load_once(const std::string& name, const Place& place, const Read& read) {
        if (const auto found = loaded_.find(identity_of(name)); found != loaded_.end()) {
            if (found->second != nullptr) return found->second;
            fail(place, fmt::format("imports form a cycle through '{}'; move what the files share into another", name));
        }
        if (loaded_.size() - modules.size() > max_nesting) {
            fail(place, fmt::format("imports are nested more than {} deep, which is the limit", max_nesting));
        }
        try {
            return load({name, read()});
        } catch (const Error& error) {
            fail(place, error.message());
        } catch (Diagnostic& diagnostic) {
            diagnostic.callers.push_back({place, "imported from here"});
            throw;
        }
    }

    /// Null for a module whose imports are still being loaded.
    std::map<std::string, const Module*> loaded_;
};

}  // namespace

std::string read_source(const fs::path& path) {
    const auto refusal = [&] {
        return Error(fmt::format("cannot read '{}': {}", path.string(), std::strerror(errno)));
    };
    const auto close = [](std::FILE* file) { std::fclose(file); };
    const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
    if (!file) throw refusal();
    // One byte past the limit is enough to refuse the file.
    std::string text(max_source_bytes + 1, '\0');
    text.resize(std::fread(text.data(), 1, text.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw refusal();
    text.shrink_to_fit();
    return text;
}

std::vector<std::unique_ptr<const Module>> load_modules(SourceFile source) {
    Loader loader;
    loader.load(std::move(source));
    return std::move(loader.modules);
}

}  // namespace tegula::syntax
