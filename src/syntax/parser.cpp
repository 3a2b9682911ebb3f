#include "syntax/parser.h"

#include <fmt/core.h>

#include "support/suggest.h"
#include "syntax/diagnostic.h"
#include "syntax/expression_parser.h"

namespace tegula::syntax {
namespace {

using OperatorKind = ast::Operator::Kind;

constexpr std::pair<std::string_view, OperatorKind> compound_operators[] = {
    {"+=", OperatorKind::Add}, {"-=", OperatorKind::Sub}, {"*=", OperatorKind::Mul}, {"/=", OperatorKind::Div}};

/// What to say of a statement that starts with `word` and is no assignment.
std::string statement_advice(const std::string& word) {
    if (word == "return") return "; there is no 'return': assign to the function's results";
    if (word == "while") return "; there is no 'while': write a 'for' with a limit, and 'break'";
    if (word == "continue") return "; there is no 'continue': put the rest of the loop under an 'if'";
    if (word == "elif") return "; write 'else if'";
    if (word == "var" || word == "const" || word == "auto") return "; declare a variable with 'let'";
    if (word == "fn" || word == "kernel") return "; functions do not nest, so a '}' may be missing before this one";
    return word.size() < 3 ? "" : did_you_mean(word, {"let", "for", "each", "else", "break", "assert", "border"});
}

class Parser : ExpressionParser {
public:
    using ExpressionParser::ExpressionParser;

    ast::File file() {
        ast::File file;
        while (!at(Token::Kind::End)) {
            if (accept(";")) continue;
            if (accept("import")) {
                file.imports.push_back(import_of());
            } else if (at("let")) {
                const Nested nested(*this);
                file.lets.push_back(statement());
            } else if (at("kernel") || at("fn")) {
                file.functions.push_back(function());
            } else {
                expected("'kernel', 'fn', 'let' or 'import'",
                         at(Token::Kind::Name) ? did_you_mean(peek().text, {"kernel", "fn", "let", "import"}) : "");
            }
        }
        return file;
    }

private:
    ast::Import import_of() {
        if (!at(Token::Kind::String)) return {name("a module's name, or a file's in quotes")};
        const ast::Name path{string_value(peek()), here()};
        take();
        expect("as", "and a name for the imported file");
        return {name("a name for the imported file"), path};
    }

    ast::Function function() {
        declarations_.clear();
        declared_.clear();
        assignments_.clear();
        callees_.clear();
        ast::Function function{.is_kernel = take().text == "kernel", .name = name("the function's name")};
        if (!at("(")) expected("'(' and the parameters");
        bracketed([&] { function.parameters.push_back(parameter()); }, true);
        if (accept("=")) {
            const Nested nested(*this);
            function.value = expression();
        } else {
            if (!accept("->")) expected("'->' and the results, or '=' and a value");
            if (!at("(")) expected("'('", "; results have names, as in '-> (out: f32[N])'");
            bracketed([&] { function.results.push_back(result()); });
            function.body = block();
        }
        function.assignments = std::move(assignments_);
        function.callees = std::move(callees_);
        for (const ast::Parameter& parameter : function.parameters)
            function.parameter_names.insert(parameter.name.text);
        return function;
    }

    ast::Parameter parameter() {
        ast::Parameter parameter{declared(name("a parameter's name"))};
        expect(":", "and the parameter's type");
        parameter.type = type();
        if (accept("=")) parameter.default_value = expression();
        return parameter;
    }

    ast::Result result() {
        ast::Name result = name("a result's name");
        if (!accept(":")) return {result};
        return {declared(result), type()};
    }

    ast::TypeExpr type() {
        ast::TypeExpr type{name("a type")};
        if (at("[")) bracketed([&] { type.axes.push_back(expression()); });
        return type;
    }

    /// A second declaration of a visible name is an error if it is ever checked, so the first one stands.
    ast::Name declared(ast::Name name) {
        if (declarations_.emplace(name.text, name.place.offset).second) declared_.push_back(name.text);
        return name;
    }

    ast::Block block() {
        const Nested nested(*this);
        const Place opening = here();
        if (!accept("{")) expected("'{'", at("=") ? "; compare with '=='" : "");
        const std::size_t outer_names = declared_.size();
        ast::Block block;
        while (!at("}") && !at(Token::Kind::End)) {
            if (!accept(";")) block.push_back(statement());
        }
        close(opening);
        for (; declared_.size() > outer_names; declared_.pop_back()) declarations_.erase(declared_.back());
        return block;
    }

    ast::Stmt statement() {
        ast::Stmt stmt{here()};
        if (accept("let")) {
            stmt.node = let();
        } else if (accept("for")) {
            ast::Index counter = index();
            if (at(",")) fail(here(), "a 'for' has one index variable; nest two loops, or use 'each'");
            stmt.node = ast::For{std::move(counter), block()};
        } else if (accept("each")) {
            stmt.node = each();
        } else if (accept("if")) {
            stmt.node = branches();
        } else if (accept("break")) {
            stmt.node = ast::Break{};
        } else if (accept("assert")) {
            stmt.node = assertion();
        } else if (at("border") && at(Token::Kind::Name, 1)) {
            stmt.node = border();
        } else {
            stmt.node = assign();
        }
        stmt.place = since(stmt.place);
        return stmt;
    }

    ast::Let let() {
        ast::Let let{.unpacks = at("(")};
        const auto add_name = [&] { let.names.push_back(declared(name("a variable's name"))); };
        if (let.unpacks) {
            bracketed(add_name);
        } else {
            add_name();
            if (at("[")) {
                bracketed([&] { let.indexes.push_back(index()); });
            } else if (accept(":")) {
                let.type = type();
                if (!at("=")) return let;
            }
        }
        expect("=", "and a value");
        let.value = expression();
        return let;
    }

    ast::Each each() {
        ast::Each each;
        do each.indexes.push_back(index());
        while (accept(","));
        each.body = block();
        return each;
    }

    ast::If branches() {
        ast::If branch;
        do {
            ast::Expr condition = expression();
            branch.arms.push_back({std::move(condition), block()});
            if (!accept("else")) return branch;
        } while (accept("if"));
        branch.otherwise = block();
        return branch;
    }

    ast::Assert assertion() {
        ast::Assert assertion{expression()};
        if (accept(",")) {
            if (!at(Token::Kind::String)) expected("a message in double quotes");
            assertion.message = string_value(take());
        }
        return assertion;
    }

    ast::Border border() {
        take();
        ast::Border border;
        do {
            if (!at(Token::Kind::Name)) expected("a border mode");
            border.modes.push_back(primary());
        } while (accept(","));
        if (at("on") && at(Token::Kind::Name, 1)) {
            take();
            do border.arrays.push_back(name("an array's name"));
            while (accept(","));
        }
        return border;
    }

    ast::Assign assign() {
        if (!at(Token::Kind::Name)) expected("a statement");
        ast::Assign assign{name("a statement")};
        if (at("[")) bracketed([&] { add_subscript(assign); });
        assign.access = since(assign.target.place);
        for (const auto& [text, op] : compound_operators) {
            if (at(text)) assign.compound = {op, here()};
        }
        if (!assign.compound && !at("=")) refuse_assignment(assign);
        take();
        assign.value = expression();
        if (const auto found = declarations_.find(assign.target.text); found != declarations_.end()) {
            assignments_.emplace(found->second, assign.access);
        }
        return assign;
    }

    void add_subscript(ast::Assign& assign) {
        if (!at_index()) return assign.subscripts.push_back(expression());
        const ast::Name& counter = assign.indexes.emplace_back(index()).name;
        assign.subscripts.push_back({ast::Expr::Kind::Name, counter.place, counter});
    }

    [[noreturn]] void refuse_assignment(const ast::Assign& assign) const {
        if (at(Token::Kind::Symbol) && peek().text.find_first_of("%/*&|^<>") == 0 && at("=", 1)) {
            fail(here(), fmt::format("there is no '{0}='; write 'x = x {0} ...'", peek().text));
        }
        const std::string advice = assign.subscripts.empty() && !at("(") ? statement_advice(assign.target.text) : "";
        if (!advice.empty())
            fail(assign.access, fmt::format("'{}' does not start a statement{}", assign.target.text, advice));
        expected(fmt::format("'=', '+=', '-=', '*=' or '/=' after {}", quote(assign.access, "the left side")),
                 at("(")   ? "; a call changes nothing, so assign its result"
                 : at("[") ? "; put all the subscripts of a left side in one pair of brackets"
                           : "");
    }

    /// The offsets of the visible variables, and their names in order.
    std::map<std::string, std::uint32_t> declarations_;
    std::vector<std::string> declared_;
    std::map<std::uint32_t, Place> assignments_;
};

}  // namespace

ast::File parse_file(const std::shared_ptr<const SourceFile>& file) { return Parser(file).file(); }

}  // namespace tegula::syntax
