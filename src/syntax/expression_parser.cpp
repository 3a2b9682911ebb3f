#include "syntax/expression_parser.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/suggest.h"
#include "syntax/diagnostic.h"

namespace tegula::syntax {
namespace {

using ast::Expr;
using OperatorKind = ast::Operator::Kind;

enum Precedence {
    disjunction,
    conjunction,
    negation,
    comparison,
    bit_or,
    bit_xor,
    bit_and,
    shift,
    sum,
    product,
    sign,
    exponent
};

struct Spelling {
    std::string_view text;
    OperatorKind op;
    Precedence precedence;
};

constexpr Spelling binary_operators[] = {{"or", OperatorKind::Or, disjunction}, {"and", OperatorKind::And, conjunction},
                                         {"==", OperatorKind::Eq, comparison},  {"!=", OperatorKind::Ne, comparison},
                                         {"<", OperatorKind::Lt, comparison},   {"<=", OperatorKind::Le, comparison},
                                         {">", OperatorKind::Gt, comparison},   {">=", OperatorKind::Ge, comparison},
                                         {"|", OperatorKind::BitOr, bit_or},    {"^", OperatorKind::BitXor, bit_xor},
                                         {"&", OperatorKind::BitAnd, bit_and},  {"<<", OperatorKind::Shl, shift},
                                         {">>", OperatorKind::Shr, shift},      {"+", OperatorKind::Add, sum},
                                         {"-", OperatorKind::Sub, sum},         {"*", OperatorKind::Mul, product},
                                         {"/", OperatorKind::Div, product},     {"//", OperatorKind::FloorDiv, product},
                                         {"%", OperatorKind::Mod, product},     {"**", OperatorKind::Pow, exponent}};

constexpr Spelling unary_operators[] = {{"not", OperatorKind::Not, negation},
                                        {"-", OperatorKind::Sub, sign},
                                        {"+", OperatorKind::Add, sign},
                                        {"~", OperatorKind::Invert, sign}};

template <std::size_t count>
const Spelling* find(const Spelling (&table)[count], const Token& token, int weakest) {
    if (token.kind != Token::Kind::Symbol) return nullptr;
    const Spelling* found = std::ranges::find(table, token.text, &Spelling::text);
    return found != std::end(table) && found->precedence >= weakest ? found : nullptr;
}

const std::vector<std::string>& reduction_names() {
    static const std::vector<std::string> names = {"sum", "prod", "min", "max", "median"};
    return names;
}

std::string_view partner_of(std::string_view bracket) { return bracket == "(" ? ")" : bracket == "[" ? "]" : "}"; }

/// Makes `expr` the first operand of a new node, unless it is such a node already.
void extend(Expr& expr, Expr::Kind kind) {
    if (expr.kind == kind) return;
    Expr outer{kind, expr.place};
    outer.operands.push_back(std::move(expr));
    expr = std::move(outer);
}

}  // namespace

ExpressionParser::Nested::Nested(ExpressionParser& parser) : parser_(parser) {
    // A function's body is level 0.
    if (parser.depth_ > max_nesting) {
        fail(parser.here(),
             fmt::format("this is nested more than {} deep, which is the limit; name some parts with 'let'",
                         max_nesting));
    }
    ++parser.depth_;
}

Place ExpressionParser::place_of(const Token& token) const {
    return {file_, static_cast<std::uint32_t>(token.text.data() - file_->text.data()),
            static_cast<std::uint32_t>(token.text.size())};
}

Place ExpressionParser::since(const Place& start) const { return span(start, place_of(tokens_[at_ - 1])); }

bool ExpressionParser::accept(std::string_view text) {
    if (!at(text)) return false;
    take();
    return true;
}

void ExpressionParser::expect(std::string_view text, std::string_view context) {
    if (!accept(text)) expected(fmt::format("'{}' {}", text, context));
}

void ExpressionParser::expected(std::string_view wanted, std::string_view advice) const {
    const std::string found = at(Token::Kind::End) ? "the end of the file" : quote(here(), "something else");
    if (advice.empty() && at("//")) advice = "; a comment starts with '#'";
    fail(here(), fmt::format("expected {}, but found {}{}", wanted, found, advice));
}

void ExpressionParser::close(const Place& opening, std::string_view wanted) {
    const std::string_view partner = partner_of(opening.text());
    if (accept(partner)) return;
    try {
        const bool slices = partner == "]" && (at(":") || at("..") || at("..="));
        expected(fmt::format("{}'{}'", wanted, partner),
                 slices ? "; a range needs a name, and stands on the left side, as in 'b[i: 1..N] = a[i]'" : "");
    } catch (Diagnostic& diagnostic) {
        diagnostic.notes.push_back({opening, fmt::format("to close this '{}'", opening.text())});
        throw;
    }
}

void ExpressionParser::bracketed(const std::function<void()>& item, bool may_be_empty) {
    const Nested nested(*this);
    const Place opening = here();
    const std::string_view partner = partner_of(take().text);
    if (!may_be_empty || !at(partner)) {
        do item();
        while (accept(",") && !at(partner));
    }
    close(opening, "',' or ");
}

ast::Name ExpressionParser::name(std::string_view what) {
    if (!at(Token::Kind::Name)) {
        const bool reserved = at(Token::Kind::Symbol) && peek().text[0] >= 'a' && peek().text[0] <= 'z';
        expected(what, reserved ? ", which is a reserved word" : "");
    }
    const Place place = here();
    return {std::string(take().text), place};
}

Expr ExpressionParser::binary(int weakest) {
    Expr left = unary(weakest);
    bool compared = false;
    while (const Spelling* spelling = find(binary_operators, peek(), weakest)) {
        if (compared && spelling->precedence == comparison) {
            fail(here(), "comparisons do not chain; join them with 'and', as in 'a < b and b < c'");
        }
        compared = spelling->precedence == comparison;
        extend(left, Expr::Kind::Chain);
        left.operators.push_back({spelling->op, here()});
        take();
        if (spelling->op == OperatorKind::Pow) {
            const Nested nested(*this);
            left.operands.push_back(binary(sign));
        } else {
            left.operands.push_back(binary(spelling->precedence + 1));
        }
        left.place = since(left.place);
    }
    return left;
}

Expr ExpressionParser::unary(int weakest) {
    const Spelling* spelling = find(unary_operators, peek(), weakest);
    if (spelling == nullptr) return subscripted();
    const Nested nested(*this);
    Expr expr{Expr::Kind::Unary, here()};
    expr.operators.push_back({spelling->op, here()});
    take();
    expr.operands.push_back(binary(spelling->precedence));
    expr.place = since(expr.place);
    return expr;
}

Expr ExpressionParser::subscripted() {
    Expr expr = primary();
    while (at("[")) {
        if (at_index(1)) {
            fail(expr.place,
                 fmt::format(
                     "{} is not a reduction (sum, prod, min, max or median), so its subscripts cannot be ranges{}",
                     quote(expr.place), did_you_mean(expr.place.text(), reduction_names())));
        }
        extend(expr, Expr::Kind::Subscript);
        bracketed([&] { expr.operands.push_back(expression()); });
        expr.place = since(expr.place);
    }
    return expr;
}

Expr ExpressionParser::primary() {
    const Place start = here();
    Expr expr{Expr::Kind::Number};
    if (at(Token::Kind::Number)) {
        expr.number = take().number;
    } else if (at(Token::Kind::Name)) {
        expr = named();
    } else if (at("[")) {
        expr.kind = Expr::Kind::List;
        bracketed([&] { expr.operands.push_back(expression()); });
    } else if (at("(")) {
        const Nested nested(*this);
        take();
        expr = expression();
        close(start);
    } else {
        expected("an expression", at("not")  ? "; put it in parentheses here"
                                  : at("if") ? "; choose a value with 'where(c, a, b)'"
                                             : "");
    }
    expr.place = since(start);
    return expr;
}

Expr ExpressionParser::named() {
    Expr expr{.kind = Expr::Kind::Name, .name = name("a name")};
    if (at("[") && at_index(1) && std::ranges::count(reduction_names(), expr.name.text) > 0) {
        expr.kind = Expr::Kind::Reduction;
        bracketed([&] { expr.indexes.push_back(index()); });
        const Nested nested(*this);
        const Place opening = here();
        expect("(", "and the value to reduce");
        expr.operands.push_back(expression());
        close(opening);
        return expr;
    }
    if (accept(".")) {
        expr.name.text += "." + name("the name of a function").text;
        expr.name.place = since(expr.name.place);
        if (!at("(")) expected("'('", "; only the functions of an imported module are named with '.'");
    }
    if (at("(")) {
        expr.kind = Expr::Kind::Call;
        callees_.insert(expr.name.text);
        bracketed(
            [&] {
                if (at(Token::Kind::Name) && at("=", 1)) fail(here(), "arguments are given in order, not by name");
                expr.operands.push_back(expression());
            },
            true);
    }
    return expr;
}

ast::Index ExpressionParser::index() {
    ast::Index index{name("an index variable")};
    if (!accept(":")) expected("':' and a range", fmt::format("; write '{0}: n' or '{0}: a..b'", index.name.text));
    index.end = std::make_unique<Expr>(expression());
    if (at("..") || at("..=")) {
        index.inclusive = take().text == "..=";
        index.begin = std::move(index.end);
        index.end = std::make_unique<Expr>(expression());
    }
    if (at("by")) {
        if (!index.begin) fail(here(), "a range with 'by' needs its start; write '0..n by s'");
        take();
        index.step = std::make_unique<Expr>(expression());
    }
    return index;
}

}  // namespace tegula::syntax
