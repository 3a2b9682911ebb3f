#pragma once

#include <filesystem>

#include "syntax/ast.h"

namespace tegula::syntax {

/// A parsed file, with what it declares and imports by name.
struct Module {
    std::string name;
    std::shared_ptr<const SourceFile> source;
    ast::File file;
    std::map<std::string, const ast::Function*> functions;
    std::map<std::string, const ast::Stmt*> constants;  ///< The file-level `let` that declares each.
    std::map<std::string, const Module*> imports;
};

/// The text of a source file. Throws an Error if it cannot be read.
std::string read_source(const std::filesystem::path& path);

/// Parses a file and all that it imports. Each module comes after its imports, so the file itself is the last.
std::vector<std::unique_ptr<const Module>> load_modules(SourceFile source);

/// The keys of a map, to suggest from.
template <class Map>
std::vector<std::string> names_in(const Map& map) {
    std::vector<std::string> names;
    names.reserve(map.size());
    for (const auto& entry : map) names.emplace_back(entry.first);
    return names;
}

}  // namespace tegula::syntax
