#pragma once

#include "streamit/lexer.h"

namespace tegula::streamit {

/// A cursor over tokens, and the part of the grammar that holds no statements.
class ExpressionParser {
public:
    explicit ExpressionParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

protected:
    /// One level of nesting, for as long as it lives.
    class Level {
    public:
        explicit Level(ExpressionParser& parser);
        Level(const Level&) = delete;
        Level& operator=(const Level&) = delete;
        ~Level() { --depth_; }

    private:
        std::size_t& depth_;
    };

    const Token& ahead(std::size_t distance = 0) const;
    bool at(Name text, std::size_t distance = 0) const { return ahead(distance).text == text; }
    const Token& take();
    bool accept(Name text);
    const Token& expect(Name text);
    /// A word that is not reserved.
    const Token& name(const char* what);
    [[noreturn]] void expected(const std::string& what) const;
    [[noreturn]] void refuse_messages() const;

    /// The words among the last tokens, back to an earlier `position`.
    std::set<Name> words_since(std::size_t position) const;
    std::size_t position() const { return next_; }

    /// How many tokens the type that starts here has; 0 if none can.
    std::size_t type_length() const;
    TypeName type();

    Expression expression();
    /// An expression, or elements in braces.
    Expression initialiser();
    /// In parentheses.
    std::vector<Expression> arguments();

private:
    Expression binary(int least_level);
    Expression unary();
    Expression postfix();
    Expression primary();
    /// Completes a node that started at `first` and ends at the last token taken.
    template <class... Operands>
    Expression finish(Expression node, const Place& first, Operands... operands) const;

    std::vector<Token> tokens_;
    std::size_t next_ = 0;
    std::size_t depth_ = 0;
};

}  // namespace tegula::streamit
