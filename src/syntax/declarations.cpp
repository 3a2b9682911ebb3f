// Functions as their source presents them, for those who call them from another language.

#include <algorithm>

#include "syntax/checker.h"

namespace tegula::syntax {
namespace {

std::vector<std::string_view> lines_of(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
        const std::string_view line = text.substr(0, end);
        lines.push_back(line.substr(std::min(line.find_first_not_of(" \t"), line.size())));
        text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    }
    return lines;
}

bool is_comment(std::string_view line) { return line.starts_with('#'); }

std::string comment_text(std::span<const std::string_view> lines) {
    std::string text;
    for (const std::string_view line : lines) text.append(line.substr(line.starts_with("# ") ? 2 : 1)).push_back('\n');
    if (!text.empty()) text.pop_back();
    return text;
}

std::string type_as_written(const ast::TypeExpr& type) {
    std::string text = type.element.text;
    for (const ast::Expr& axis : type.axes)
        text.append(&axis == type.axes.data() ? "[" : ", ").append(axis.place.text());
    return type.axes.empty() ? text : text + "]";
}

Declaration::Parameter declared(const Module& module, const ast::Function& function, const ast::Parameter& source) {
    Declaration::Parameter parameter{source.name.text, type_as_written(source.type), source.type.element.text,
                                     type_named(source.type.element.text), source.is_border()};
    for (const ast::Expr& axis : source.type.axes) {
        const bool is_number = axis.kind == ast::Expr::Kind::Number;
        parameter.axes.push_back({is_size(module, function, axis) ? axis.name.text : "",
                                  is_number ? std::optional(axis.number.as_int()) : std::nullopt,
                                  std::string(axis.place.text())});
    }
    if (source.default_value) {
        parameter.default_text = source.default_value->place.text();
        parameter.default_is_derived = mentions(*source.default_value, function.parameter_names);
    }
    return parameter;
}

}  // namespace

std::string head_comment(const SourceFile& source) {
    const std::vector<std::string_view> lines = lines_of(source.text);
    const auto first = std::ranges::find_if_not(lines, &std::string_view::empty);
    return comment_text({first, std::find_if_not(first, lines.end(), is_comment)});
}

std::vector<Declaration> declarations_of(const Module& module) {
    const std::vector<std::string_view> lines = lines_of(module.source->text);
    std::vector<Declaration> declarations;
    auto line = lines.begin();
    for (const ast::Function& function : module.file.functions) {
        const char* name = function.name.place.text().data();
        while (line + 1 != lines.end() && (line + 1)->data() <= name) ++line;
        auto first = line;
        while (first != lines.begin() && is_comment(first[-1])) --first;
        Declaration declaration{function.name.text, function.is_kernel, comment_text({first, line})};
        std::string parameters;
        for (const ast::Parameter& written : function.parameters) {
            const auto& parameter = declaration.parameters.emplace_back(declared(module, function, written));
            parameters += (parameters.empty() ? "" : ", ") + parameter.name + ": " + parameter.type_text;
            if (written.default_value) parameters += " = " + parameter.default_text;
            for (const Axis& axis : parameter.axes) {
                if (!axis.size.empty() && std::ranges::count(declaration.sizes, axis.size) == 0)
                    declaration.sizes.push_back(axis.size);
            }
        }
        std::string results;
        for (const ast::Result& result : function.results) {
            declaration.results.push_back(result.name.text);
            results += (results.empty() ? "" : ", ") + result.name.text;
            if (result.type) results += ": " + type_as_written(*result.type);
        }
        if (function.value) declaration.results = {"result"};
        declaration.text = declaration.name + "(" + parameters + ")" + (function.value ? "" : " -> (" + results + ")");
        declarations.push_back(std::move(declaration));
    }
    return declarations;
}

}  // namespace tegula::syntax
