#include "streamit/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "syntax/diagnostic.h"

namespace tegula::streamit {
namespace {

using syntax::fail;

/// Longest first.
constexpr std::array<Name, 19> long_symbols = {
    "<<=", ">>=", "->", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<", ">>", "<=", ">=", "==", "!="};
constexpr Name short_symbols = "+-*/%&|^~!<>=?:;,.(){}[]";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool in_word(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' || is_digit(letter);
}

class Lexer {
public:
    explicit Lexer(const std::shared_ptr<const SourceFile>& file) : file_(file), text_(file->text) {}

    std::vector<Token> run() {
        if (text_.starts_with("\xEF\xBB\xBF")) at_ = 3;
        std::vector<Token> tokens;
        for (skip_space(); at_ < text_.size(); skip_space()) {
            start_ = at_;
            Token token = next();
            token.text = so_far();
            token.place = place();
            tokens.push_back(std::move(token));
        }
        start_ = at_;
        tokens.push_back({Token::Kind::End, "", place()});
        return tokens;
    }

private:
    char ahead(std::size_t distance = 0) const { return at_ + distance < text_.size() ? text_[at_ + distance] : '\0'; }
    Name so_far() const { return text_.substr(start_, at_ - start_); }
    Place place() const {
        return {file_, static_cast<std::uint32_t>(start_), static_cast<std::uint32_t>(at_ - start_)};
    }

    void skip(bool (*fits)(char)) {
        while (fits(ahead())) ++at_;
    }

    void skip_space() {
        while (at_ < text_.size()) {
            if (Name(" \t\r\n\f").find(ahead()) != Name::npos) {
                ++at_;
            } else if (ahead() == '/' && ahead(1) == '/') {
                at_ = std::min(text_.size(), text_.find_first_of("\r\n", at_));
            } else if (ahead() == '/' && ahead(1) == '*') {
                start_ = std::exchange(at_, at_ + 2);
                const std::size_t end = text_.find("*/", at_);
                if (end == Name::npos) fail(place(), "this comment never ends; close it with '*/'");
                at_ = end + 2;
            } else {
                return;
            }
        }
    }

    Token next() {
        if (is_digit(ahead()) || (ahead() == '.' && is_digit(ahead(1)))) return number();
        if (in_word(ahead())) {
            skip(in_word);
            return {Token::Kind::Word};
        }
        if (ahead() == '"') return text();
        const Name rest = text_.substr(at_);
        const auto* symbol = std::ranges::find_if(long_symbols, [&](Name one) { return rest.starts_with(one); });
        const bool logical = rest.starts_with("&&") || rest.starts_with("||");
        at_ += symbol != long_symbols.end() ? symbol->size() : logical ? 2 : 1;
        if (short_symbols.find(rest[0]) == Name::npos) fail(place(), "this character has no meaning in StreamIt");
        return {Token::Kind::Symbol};
    }

    Token text() {
        for (++at_; ahead() != '"'; ++at_) {
            if (ahead() == '\\') ++at_;
            at_ = std::min(at_, text_.size());
            if (at_ == text_.size() || ahead() == '\n' || ahead() == '\r')
                fail(place(), "this string never ends; close it with '\"' on its line");
        }
        ++at_;
        return {Token::Kind::Text};
    }

    /// All 32 bits may be given, as in 0xFFFFFFFF and -2147483648.
    Token integer(Name digits, int base) const {
        std::uint32_t value = 0;
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
        if (error == std::errc::invalid_argument || end != digits.data() + digits.size())
            fail(place(), "this is not a number");
        if (error != std::errc()) fail(place(), "this number is too large for an int");
        return {.kind = Token::Kind::Number, .value = Scalar::integer(Type::I32, value)};
    }

    Token number() {
        if (ahead() == '0' && (ahead(1) == 'x' || ahead(1) == 'X')) {
            skip(in_word);
            return integer(so_far().substr(2), 16);
        }
        skip(is_digit);
        const std::size_t whole_end = at_;
        if (ahead() == '.') ++at_;
        skip(is_digit);
        const std::size_t sign = ahead(1) == '+' || ahead(1) == '-' ? 1 : 0;
        if ((ahead() == 'e' || ahead() == 'E') && is_digit(ahead(1 + sign))) at_ += 1 + sign;
        skip(is_digit);
        const Name digits = so_far();
        skip(in_word);
        const Name suffix = so_far().substr(digits.size());
        if (!suffix.empty() && suffix != "f" && suffix != "F" && suffix != "i") fail(place(), "this is not a number");
        double value = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc() ||
            std::isinf(static_cast<float>(value))) {
            fail(place(), "this number is outside the range of a float");
        }
        // A whole number that no int holds can still be a float's value.
        if (at_ == whole_end && value <= 0x1p31) return integer(digits, 10);
        return {.kind = suffix == "i" ? Token::Kind::Imaginary : Token::Kind::Number,
                .value = Scalar::real(Type::F32, value)};
    }

    std::shared_ptr<const SourceFile> file_;
    Name text_;
    std::size_t start_ = 0;
    std::size_t at_ = 0;
};

}  // namespace

std::vector<Token> tokenise(const std::shared_ptr<const SourceFile>& file) { return Lexer(file).run(); }

std::string unquote(Name literal) {
    std::string text;
    for (std::size_t at = 1; at + 1 < literal.size(); ++at) {
        const bool escaped = literal[at] == '\\';
        const char letter = literal[escaped ? ++at : at];
        const std::size_t control = escaped ? Name("nrtbf").find(letter) : Name::npos;
        text += control == Name::npos ? letter : Name("\n\r\t\b\f")[control];
    }
    return text;
}

}  // namespace tegula::streamit
