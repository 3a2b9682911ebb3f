#pragma once

#include "streamit/ast.h"

namespace tegula::streamit {

struct Token {
    enum class Kind : std::uint8_t { Word, Number, Imaginary, Text, Symbol, End };
    Kind kind = Kind::End;
    Name text;
    Place place;
    Scalar value;
};

/// The file's tokens, and then End. Throws a Diagnostic.
std::vector<Token> tokenise(const std::shared_ptr<const SourceFile>& file);

/// What a Text token stands for.
std::string unquote(Name literal);

}  // namespace tegula::streamit
