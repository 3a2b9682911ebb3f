#include "syntax/program.h"

#include <fmt/core.h>

#include "support/suggest.h"
#include "syntax/checker.h"
#include "syntax/diagnostic.h"
#include "syntax/lexer.h"

namespace tegula::syntax {
namespace {

/// Turns the front end's diagnostics into the errors that callers know.
template <class Action>
auto reporting(const Action& action) {
    try {
        return action();
    } catch (const Diagnostic& diagnostic) {
        throw diagnostic.to_error();
    }
}

const ast::Function& find_kernel(const Module& module, const std::vector<std::string>& kernels, const std::string& name,
                                 bool takes_functions) {
    const auto found = module.functions.find(name.empty() && kernels.size() == 1 ? kernels[0] : name);
    if (found != module.functions.end() && (takes_functions || found->second->is_kernel)) return *found->second;
    if (found != module.functions.end())
        throw UsageError(fmt::format("'{}' is an 'fn', but only a 'kernel' is an entry point", name));
    if (kernels.empty() && name.empty())
        throw Error(
            fmt::format("'{}' has no kernel; define one with 'kernel NAME(...) -> (...) {{ ... }}'", module.name));
    std::string list;
    for (const std::string& kernel : kernels) list += (list.empty() ? "" : ", ") + kernel;
    if (name.empty())
        throw UsageError(
            fmt::format("'{0}' has several kernels ({1}); name one, as in '{0}:{2}'", module.name, list, kernels[0]));
    const std::string advice = did_you_mean(name, kernels);
    throw UsageError(fmt::format("'{}' has no kernel '{}'{}", module.name, name,
                                 advice.empty() && !list.empty() ? "; it has " + list : advice));
}

}  // namespace

struct Program::Modules {
    ModuleList list;
};

Program Program::load(const std::filesystem::path& path) { return parse(read_source(path), path.string()); }

Program Program::parse(std::string text, std::string name) {
    Program program;
    program.modules_ = std::make_shared<Modules>(Modules{reporting([&] {
        return load_modules({std::move(name), std::move(text)});
    })});
    return program;
}

Program Program::standard(const std::string& name) {
    ModuleList list = reporting([&] { return load_modules({"<import>", "import " + name}); });
    list.pop_back();
    Program program;
    program.modules_ = std::make_shared<Modules>(Modules{std::move(list)});
    return program;
}

Program Program::with_types(std::map<std::string, Type> type_variables) const {
    Program program = *this;
    program.type_variables_ = std::move(type_variables);
    return program;
}

std::string Program::comment() const { return head_comment(*modules_->list.back()->source); }

std::vector<Declaration> Program::declarations() const { return declarations_of(*modules_->list.back()); }

std::vector<std::string> Program::kernels() const {
    std::vector<std::string> names;
    for (const ast::Function& function : modules_->list.back()->file.functions) {
        if (function.is_kernel) names.push_back(function.name.text);
    }
    return names;
}

std::string Program::words() const {
    std::set<const Module*> standard;
    for (const auto& module : modules_->list) {
        for (const ast::Import& entry : module->file.imports) {
            if (!entry.path) standard.insert(module->imports.at(entry.alias.text));
        }
    }
    std::string words;
    for (const auto& module : modules_->list) {
        if (standard.contains(module.get())) continue;
        for (const Token& token : tokenize(module->source)) words.append(token.text) += '\n';
    }
    return words;
}

std::vector<std::string> Program::files() const {
    std::vector<std::string> names;
    for (const auto& module : modules_->list) {
        if (!module->name.starts_with('<') || !module->name.ends_with('>')) names.push_back(module->name);
    }
    return names;
}

Signature Program::signature(const std::string& kernel) const {
    const ast::Function& function = find_kernel(*modules_->list.back(), kernels(), kernel, type_variables_.has_value());
    return reporting([&] { return Checker(modules_->list, type_variables_).signature(function); });
}

ir::Call Program::bind(const std::string& kernel, const Arguments& arguments, std::set<std::string>* consulted) const {
    const ast::Function& function = find_kernel(*modules_->list.back(), kernels(), kernel, type_variables_.has_value());
    ir::Call call = reporting([&] {
        // Defaults are worked out apart, so that they leave no trace in the kernel.
        NamedArrays values =
            Checker(modules_->list, type_variables_, consulted).complete_arguments(function, arguments);
        return Checker(modules_->list, type_variables_, consulted).make_call(function, arguments, std::move(values));
    });
    ir::check_shapes(call);
    return call;
}

void Program::check() const {
    reporting([&] { Checker(modules_->list).check_all(modules_->list.size()); });
}

void Program::check_own() const {
    reporting([&] { Checker(modules_->list).check_all(1); });
}

}  // namespace tegula::syntax
