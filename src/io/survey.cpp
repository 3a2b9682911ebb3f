#include "io/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/fields.h"
#include "io/lines.h"
#include "io/number.h"
#include "io/quote.h"

namespace tegula::io {
namespace {

constexpr std::size_t none = std::string_view::npos;

struct Row {
    std::int64_t line = 0;
    std::string text;
};

bool spells_number(std::string_view field) { return is_number(plain_spelling(field)); }

bool is_numeric(std::string_view row) { return std::ranges::all_of(split(row, separator_of(row)), spells_number); }

/// What the rows say about a file like "1,5 / 2,25", which is either two columns or one with decimal commas.
struct CommaEvidence {
    bool one_column_possible = true;
    std::int64_t rows_with_comma = 0;
    bool leading_zero = false;  ///< As in "1,05": no one writes an integer so.
    Row example;

    void add(std::string_view row, std::int64_t line) {
        if (!one_column_possible) return;
        const std::size_t comma = row.find(',');
        one_column_possible = row.find_first_of(". \t;") == none && comma == row.rfind(',') && !row.ends_with(',');
        if (comma == none || !one_column_possible) return;
        if (rows_with_comma++ == 0) example = {line, std::string(row)};
        one_column_possible = row[comma + 1] >= '0' && row[comma + 1] <= '9';
        leading_zero |= row[comma + 1] == '0' && row.size() > comma + 2;
    }
};

class Surveyor {
public:
    Surveyor(Input& input, const Format& format, const Request& request)
        : input_(input), format_(format), request_(request) {}

    Table run(std::int64_t most_rows) {
        Lines lines(input_);
        while (const auto line = lines.next()) {
            if (const std::string_view row = content_of(*line); !row.empty()) add(row, lines.number());
            if (table_.rows == most_rows) break;
        }
        if (table_.rows == 0) return without_numbers();
        table_.separator = separator();
        table_.columns = std::ssize(split(first_, table_.separator));
        table_.last_columns = std::ssize(split(last_, table_.separator));
        check_titles();
        return table_;
    }

private:
    void add(std::string_view row, std::int64_t line) {
        if (table_.rows == 0 && !is_numeric(row)) return add_title(row, line);
        if (table_.rows++ == 0) {
            table_.first_line = line;
            first_ = row;
        }
        last_ = row;
        commas_.add(row, line);
    }

    /// Keeps the rows since the last one that holds only names: they may be data with a flaw.
    void add_title(std::string_view row, std::int64_t line) {
        constexpr std::size_t most_kept = 100;
        header_ = row;
        if (std::ranges::none_of(split(row, separator_of(row)), resembles_value)) return doubtful_.clear();
        if (doubtful_.size() < most_kept) doubtful_.push_back({line, std::string(row)});
    }

    [[noreturn]] void refuse_row(const Row& row, char separator, std::string_view advice) const {
        const std::vector<std::string_view> fields = split(row.text, separator);
        const auto flaw = std::ranges::find_if_not(fields, spells_number);
        refuse_line(input_, row.line,
                    not_a_number(flaw == fields.end() ? row.text : *flaw, flaw - fields.begin()) + std::string(advice));
    }

    Table without_numbers() const {
        if (!doubtful_.empty()) refuse_row(doubtful_.front(), separator_of(doubtful_.front().text), "");
        const bool expected = std::ranges::any_of(request_.axes, [](const Axis& axis) { return axis.extent == 0; });
        if (!expected) input_.fail("it holds no numbers");
        return {};
    }

    /// A row that looks like those below it but for a bad value must not be skipped as a title.
    void check_titles() const {
        for (const Row& row : doubtful_) {
            const std::vector<std::string_view> fields = split(row.text, table_.separator);
            const std::int64_t values = std::ranges::count_if(fields, resembles_value);
            const bool as_wide = std::ssize(fields) == table_.columns;
            // "12 kg" and "about 12.5" above one column, but not "Run 12".
            const bool annotated =
                table_.columns == 1 && fields.size() == 2 && std::ranges::any_of(fields, [](std::string_view field) {
                    return spells_number(field) && field.find_first_of(".,") != none;
                });
            const bool mostly_values = table_.columns > 1 && 2 * values > std::ssize(fields);
            if ((as_wide && 2 * values >= table_.columns) || mostly_values || annotated) {
                refuse_row(row, table_.separator, "; if the line is a title, start it with '#'");
            }
        }
    }

    char separator() const {
        if (!commas_.one_column_possible || commas_.rows_with_comma == 0) return separator_of(first_);
        if (!wants_one_column()) return ',';
        const bool certain =
            commas_.leading_zero || format_.name == "tsv" || (!header_.empty() && format_.name == "csv");
        const std::string example = quote_excerpt(commas_.example.text);
        if (!certain && format_.name == "csv" && commas_.rows_with_comma == table_.rows) {
            refuse_line(input_, commas_.example.line,
                        fmt::format("{} is two values, but {}; if that is a decimal comma, put 'tsv:' before the path",
                                    example, request_.describe()));
        }
        if (!certain) {
            request_.notices.warn(fmt::format("{} is read as one column with decimal commas, such as {} on line {}",
                                              input_.name(), example, commas_.example.line));
        }
        return white_space;
    }

    /// Whether one column suits the parameter where two do not.
    bool wants_one_column() const {
        if (!is_float(part_type(request_.type))) return false;
        if (format_.name == "csv" && split(header_, ',').size() == 2) return false;
        if (const auto shape = request_.shape()) return Array{Type::U8, *shape}.size() == table_.rows;
        return request_.axes.size() == 1 && (table_.rows > 1 || format_.name == "tsv");
    }

    Input& input_;
    const Format& format_;
    const Request& request_;
    Table table_;
    std::string header_;
    std::vector<Row> doubtful_;
    std::string first_;
    std::string last_;
    CommaEvidence commas_;
};

}  // namespace

Table survey(Input& input, const Format& format, const Request& request, std::int64_t most_rows) {
    return Surveyor(input, format, request).run(most_rows);
}

void refuse_line(const Input& input, std::int64_t line, std::string_view cause) {
    input.fail(fmt::format("line {}: {}", line, cause));
}

std::string not_a_number(std::string_view field, std::size_t column) {
    if (field.empty()) return fmt::format("column {} is empty (a missing value can be written as nan)", column + 1);
    return quote_excerpt(field) + " is not a number";
}

}  // namespace tegula::io
