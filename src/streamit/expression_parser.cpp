#include "streamit/expression_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numbers>

#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using syntax::fail;
using ExpressionKind = Expression::Kind;

/// A chain such as a long sum nests to its left without brackets.
constexpr int tallest_expression = 600;

constexpr std::array<Name, 9> primitive_types = {"boolean", "bit",    "int",    "float", "double",
                                                 "complex", "float2", "float3", "float4"};
constexpr std::array<Name, 29> keywords = {
    "add",      "body",         "break",      "continue", "do",      "duplicate", "else",  "enqueue",
    "false",    "feedbackloop", "filter",     "for",      "if",      "init",      "join",  "loop",
    "pipeline", "pi",           "roundrobin", "return",   "prework", "static",    "split", "stateful",
    "struct",   "splitjoin",    "true",       "while",    "work"};

struct Infix {
    Name text;
    Operator op;
    int level;  ///< Higher binds tighter.
};
constexpr std::array<Infix, 18> infixes = {{{"||", Operator::Or, 1},
                                            {"&&", Operator::And, 2},
                                            {"&", Operator::BitAnd, 3},
                                            {"|", Operator::BitOr, 3},
                                            {"^", Operator::BitXor, 3},
                                            {"==", Operator::Equal, 4},
                                            {"!=", Operator::Unequal, 4},
                                            {"<", Operator::Less, 5},
                                            {"<=", Operator::AtMost, 5},
                                            {">", Operator::Greater, 5},
                                            {">=", Operator::AtLeast, 5},
                                            {"+", Operator::Add, 6},
                                            {"-", Operator::Subtract, 6},
                                            {"*", Operator::Multiply, 7},
                                            {"/", Operator::Divide, 7},
                                            {"%", Operator::Remainder, 7},
                                            {"<<", Operator::ShiftLeft, 7},
                                            {">>", Operator::ShiftRight, 7}}};

const Infix* infix(Name text) {
    const auto* found = std::ranges::find(infixes, text, &Infix::text);
    return found == infixes.end() ? nullptr : found;
}

bool is_primitive(Name word) { return std::ranges::count(primitive_types, word) > 0; }
bool is_free_word(const Token& token) {
    return token.kind == Token::Kind::Word && std::ranges::count(keywords, token.text) == 0;
}

}  // namespace

ExpressionParser::Level::Level(ExpressionParser& parser) : depth_(parser.depth_) {
    if (depth_ == syntax::max_nesting)
        fail(parser.ahead().place, fmt::format("this is nested more than {} deep", syntax::max_nesting));
    ++depth_;
}

const Token& ExpressionParser::ahead(std::size_t distance) const {
    return tokens_[std::min(next_ + distance, tokens_.size() - 1)];
}

const Token& ExpressionParser::take() {
    const Token& token = ahead();
    if (token.kind != Token::Kind::End) ++next_;
    return token;
}

bool ExpressionParser::accept(Name text) {
    const bool found = at(text);
    if (found) take();
    return found;
}

const Token& ExpressionParser::expect(Name text) {
    if (!at(text)) expected(fmt::format("'{}'", text));
    return take();
}

const Token& ExpressionParser::name(const char* what) {
    if (!is_free_word(ahead()) || is_primitive(ahead().text)) expected(what);
    return take();
}

void ExpressionParser::expected(const std::string& what) const {
    const Token& found = ahead();
    fail(found.place, fmt::format("expected {}, but found {}", what,
                                  found.kind == Token::Kind::End ? "the end of the file" : syntax::quote(found.place)));
}

void ExpressionParser::refuse_messages() const {
    fail(ahead().place, "teleport messages (portals) are not supported; send the value along a tape");
}

std::set<Name> ExpressionParser::words_since(std::size_t position) const {
    std::set<Name> words;
    for (; position < next_; ++position) {
        if (tokens_[position].kind == Token::Kind::Word) words.insert(tokens_[position].text);
    }
    return words;
}

std::size_t ExpressionParser::type_length() const {
    if (at("portal") && at("<", 1)) refuse_messages();
    if (!is_free_word(ahead())) return 0;
    std::size_t length = 1;
    for (int open = 0; open > 0 || at("[", length); ++length) {
        if (ahead(length).kind == Token::Kind::End) return 0;
        open += at("[", length) ? 1 : at("]", length) ? -1 : 0;
    }
    return length;
}

TypeName ExpressionParser::type() {
    if (type_length() == 0) expected("a type");
    const Token& first = take();
    TypeName result{first.place, first.text};
    while (accept("[")) {
        if (at("]")) expected("the array's length");
        if (result.extents.size() == syntax::max_axes)
            fail(ahead().place, fmt::format("an array may have at most {} axes", syntax::max_axes));
        result.extents.push_back(expression());
        expect("]");
    }
    return result;
}

template <class... Operands>
Expression ExpressionParser::finish(Expression node, const Place& first, Operands... operands) const {
    node.place = syntax::span(first, tokens_[next_ - 1].place);
    (node.operands.push_back(std::move(operands)), ...);
    for (const Expression& operand : node.operands) node.height = std::max(node.height, operand.height + 1);
    if (node.height > tallest_expression)
        fail(first, fmt::format("this expression chains more than {} operations; split it", tallest_expression));
    return node;
}

Expression ExpressionParser::expression() {
    const Level level(*this);
    const Place& first = ahead().place;
    Expression left = binary(1);
    if (accept("?")) {
        Expression chosen = expression();
        expect(":");
        Expression otherwise = expression();
        return finish({ExpressionKind::Choice}, first, std::move(left), std::move(chosen), std::move(otherwise));
    }
    if (ahead().kind != Token::Kind::Symbol || !ahead().text.ends_with('=')) return left;
    const Name sign = take().text;
    const Infix* combined = infix(sign.substr(0, sign.size() - 1));
    Expression value = initialiser();
    return finish({.kind = ExpressionKind::Assignment, .op = combined != nullptr ? combined->op : Operator::None},
                  first, std::move(left), std::move(value));
}

Expression ExpressionParser::initialiser() {
    if (!at("{")) return expression();
    const Level level(*this);
    const Place& first = take().place;
    Expression list{ExpressionKind::Initialiser};
    while (!accept("}")) {
        list.operands.push_back(initialiser());
        if (!at("}")) expect(",");
    }
    return finish(std::move(list), first);
}

std::vector<Expression> ExpressionParser::arguments() {
    std::vector<Expression> list;
    expect("(");
    while (!accept(")")) {
        if (!list.empty() && !accept(",")) expected("',' or ')'");
        list.push_back(expression());
    }
    return list;
}

Expression ExpressionParser::binary(int least_level) {
    const Place& first = ahead().place;
    Expression left = unary();
    for (const Infix* next = infix(ahead().text); next != nullptr && next->level >= least_level;
         next = infix(ahead().text)) {
        take();
        Expression right = binary(next->level + 1);
        left = finish({.kind = ExpressionKind::Binary, .op = next->op}, first, std::move(left), std::move(right));
    }
    return left;
}

Expression ExpressionParser::unary() {
    const Place& first = ahead().place;
    Expression node{ExpressionKind::Unary};
    if (at("(") && is_primitive(ahead(1).text) && at(")", 2)) {
        take();
        node = {.kind = ExpressionKind::Cast, .name = take().text};
    } else if (at("++") || at("--")) {
        node = {.kind = ExpressionKind::StepBefore, .op = at("++") ? Operator::Add : Operator::Subtract};
    } else if (at("-") || at("!") || at("~") || at("+")) {
        node.op = at("-")   ? Operator::Negate
                  : at("!") ? Operator::Not
                  : at("~") ? Operator::Complement
                            : Operator::None;
    } else {
        return postfix();
    }
    take();
    const Level level(*this);
    Expression operand = unary();
    return finish(std::move(node), first, std::move(operand));
}

Expression ExpressionParser::postfix() {
    const Place& first = ahead().place;
    Expression value = primary();
    for (;;) {
        if (accept("[")) {
            Expression subscript = expression();
            expect("]");
            value = finish({ExpressionKind::Element}, first, std::move(value), std::move(subscript));
        } else if (accept(".")) {
            if (at("(", 1)) fail(ahead().place, "teleport messages and native functions are not supported");
            const Name member = name("a member's name").text;
            value = finish({.kind = ExpressionKind::Member, .name = member}, first, std::move(value));
        } else if (at("++") || at("--")) {
            const Operator op = take().text == "++" ? Operator::Add : Operator::Subtract;
            value = finish({.kind = ExpressionKind::StepAfter, .op = op}, first, std::move(value));
        } else {
            return value;
        }
    }
}

Expression ExpressionParser::primary() {
    const Token& token = ahead();
    if (accept("(")) {
        Expression inner = expression();
        expect(")");
        return inner;
    }
    Expression node{ExpressionKind::Number, token.place, token.text, Operator::None, token.value};
    if (at("true") || at("false")) {
        node.value = Scalar::boolean(at("true"));
    } else if (at("pi")) {
        node.value = Scalar::real(Type::F32, std::numbers::pi);
    } else if (token.kind == Token::Kind::Imaginary || token.kind == Token::Kind::Text) {
        node.kind = token.kind == Token::Kind::Text ? ExpressionKind::Text : ExpressionKind::Imaginary;
    } else if (is_free_word(token) && (at("(", 1) || !is_primitive(token.text))) {
        node.kind = at("(", 1) ? ExpressionKind::Call : ExpressionKind::Variable;
    } else if (token.kind != Token::Kind::Number) {
        expected("a value");
    }
    take();
    if (node.kind == ExpressionKind::Call) node.operands = arguments();
    return finish(std::move(node), token.place);
}

}  // namespace tegula::streamit
