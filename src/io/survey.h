#pragma once

#include "io/format.h"

namespace tegula::io {

/// Where the numbers of a text file are.
struct Table {
    std::int64_t first_line = 0;
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::int64_t last_columns = 0;  ///< A list that was wrapped may end in a short row.
    char separator = ' ';
};

/// Goes through a seekable input once, to skip its titles, count its rows and settle its separator. What could be
/// read in two ways is an Error that names the line. Of a pipe, it sees only the first `most_rows`.
Table survey(Input& input, const Format& format, const Request& request, std::int64_t most_rows = INT64_MAX);

/// Throws an Error that names the file and the line.
[[noreturn]] void refuse_line(const Input& input, std::int64_t line, std::string_view cause);

/// Such as "column 2 is empty" or "'n/a' is not a number".
std::string not_a_number(std::string_view field, std::size_t column);

}  // namespace tegula::io
