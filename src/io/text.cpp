// Numbers as text. A file is read twice, first for its layout, so that the values go straight into their array.

#include <fmt/core.h>

#include "io/codecs.h"
#include "io/convert.h"
#include "io/fields.h"
#include "io/lines.h"
#include "io/number.h"
#include "io/pieces.h"
#include "io/quote.h"
#include "io/survey.h"

namespace tegula::io {
namespace {

constexpr std::size_t none = std::string_view::npos;

/// Such as "12,500", which a writer that groups thousands could have made.
bool could_be_thousands(std::string_view field, char mark) {
    const std::string_view digits = field.substr(field.find_first_of("0123456789,."));
    const std::size_t at = digits.find(mark);
    return at >= 1 && at <= 3 && digits.size() == at + 4 && digits[0] != '0' &&
           digits.find_first_not_of("0123456789", at + 1) == none;
}

class TableReader {
public:
    /// A table may have an unknown number of rows.
    TableReader(Input& input, const Table& table, std::int64_t last_columns, const Request& request)
        : input_(input), table_(table), last_columns_(last_columns), request_(request), lines_(input) {}

    /// Reads up to `count` values, and gives how many there were.
    std::int64_t read(std::byte* to, std::int64_t count) {
        const int width = byte_size(request_.type);
        for (std::int64_t done = 0; done < count; ++done, to += width) {
            if (column_ == fields_.size() && !next_row()) return done;
            value(column_++, to);
        }
        return count;
    }

    /// Checks the length of every row that is left, and tells of any doubt about the values that were read.
    void finish() {
        while (next_row()) {
        }
        // Points are in doubt only beside semicolons, which come from lands where they group thousands.
        const std::string& doubted = table_.separator == ';' && with_comma_.empty() ? with_point_ : with_comma_;
        if (doubted.empty() || !all_could_be_thousands_) return;
        request_.notices.warn(
            fmt::format("in {}, {} and its like are read as decimals, not as thousands", input_.name(), doubted));
    }

private:
    [[noreturn]] void refuse(std::string_view cause) const { refuse_line(input_, lines_.number(), cause); }

    bool next_row() {
        if (rows_ == table_.rows) return false;
        while (const auto line = lines_.next()) {
            const std::string_view row = content_of(*line);
            if (row.empty() || lines_.number() < table_.first_line) continue;
            split(row, table_.separator, fields_);
            column_ = 0;
            if (std::ssize(fields_) != (++rows_ == table_.rows ? last_columns_ : table_.columns)) refuse_length();
            return true;
        }
        if (table_.rows != unknown_length) input_.fail("it changed while it was being read");
        return false;
    }

    [[noreturn]] void refuse_length() const {
        for (std::size_t column = 0; column < fields_.size(); ++column) {
            if (!is_number(plain_spelling(fields_[column]))) refuse(not_a_number(fields_[column], column));
        }
        refuse(fmt::format("it has {} value{}, but line {} has {} (a missing value can be written as nan)",
                           fields_.size(), fields_.size() == 1 ? "" : "s", table_.first_line, table_.columns));
    }

    void value(std::size_t column, std::byte* to) {
        const std::string_view field = fields_[column];
        Parsed parsed = parse_number(field, request_.type, to);
        if (parsed == Parsed::NotANumber) {
            if (field.find(',') != none) check_decimal_comma(field);
            parsed = parse_number(plain_spelling(field), request_.type, to);
        }
        if (parsed == Parsed::NotANumber) refuse(not_a_number(field, column));
        if (parsed == Parsed::DoesNotFit) refuse(does_not_fit(quote_excerpt(field), request_));
        if (field.find('.') != none) note_mark(field, '.', with_point_);
        if (!with_point_.empty() && !with_comma_.empty()) {
            input_.fail(
                fmt::format("{} has a point and {} has a comma; use one decimal mark, and no thousands separator",
                            with_point_, with_comma_));
        }
    }

    void check_decimal_comma(std::string_view field) {
        const std::size_t comma = field.find(',');
        const bool second_mark = field.find('.') != none || (field.rfind(',') != comma && !is_complex(request_.type));
        const bool whole_thousands = !is_float(part_type(request_.type)) && field.size() - comma == 4;
        if (table_.separator == ',' || second_mark || whole_thousands) {
            refuse(
                fmt::format("{} may hold a decimal comma or a thousands separator; write it with a decimal point "
                            "and no separator",
                            quote_excerpt(field)));
        }
        note_mark(field, ',', with_comma_);
    }

    void note_mark(std::string_view field, char mark, std::string& first) {
        if (first.empty()) first = fmt::format("{} on line {}", quote_excerpt(field), lines_.number());
        all_could_be_thousands_ = all_could_be_thousands_ && could_be_thousands(field, mark);
    }

    Input& input_;
    const Table& table_;
    std::int64_t last_columns_;
    const Request& request_;
    Lines lines_;
    std::int64_t rows_ = 0;
    std::size_t column_ = 0;
    std::vector<std::string_view> fields_;
    std::string with_point_;  ///< The first value with each decimal mark.
    std::string with_comma_;
    bool all_could_be_thousands_ = true;
};

/// The shape of the values as stored. A short last row is allowed only in a flat list of the stated length.
Shape stored_shape(const Table& table, const Request& request) {
    if (table.rows == 0) return {0};
    const std::int64_t count = (table.rows - 1) * table.columns + table.last_columns;
    const std::optional<Shape> shape = request.shape();
    const bool wrapped =
        table.last_columns < table.columns && request.sizes_given && shape && Array{Type::U8, *shape}.size() == count;
    return wrapped ? Shape{count} : Shape{table.rows, table.columns};
}

Array read_values(Input& input, const Table& table, std::int64_t last_columns, const Shape& shape,
                  const Request& request) {
    TableReader reader(input, table, last_columns, request);
    Array array = read_in_order(
        input, shape, request, [&](std::byte* to, std::int64_t, std::int64_t count) { return reader.read(to, count); },
        [&](std::int64_t) { input.fail("it changed while it was being read"); });
    reader.finish();
    return array;
}

/// The first rows of a pipe show how all are laid out. Nothing if it has no more than those.
std::optional<Array> read_pipe(Input& input, const Format& format, const Request& request) {
    constexpr std::int64_t first_rows = 2;
    input.hold_start();
    Table table = survey(input, format, request, first_rows);
    if (table.rows < first_rows) return std::nullopt;
    input.let_go();
    table.rows = unknown_length;
    const bool is_table = request.axes.size() == 2 && (table.columns > 1 || !request.axes[1].extent);
    const Shape shape = is_table ? Shape{unknown_length, table.columns} : shape_of_pipe(input, request);
    if (table.columns > 1 && (shape.size() == 1 || shape.back() != table.columns))
        throw Error(fmt::format("{}, but {} holds rows of {} values", request.describe(), input.name(), table.columns));
    return read_values(input, table, table.columns, shape, request);
}

}  // namespace

Array read_text(Input& input, const Format& format, const Request& request) {
    if (request.pieces != nullptr && !input.remaining()) {
        if (const std::optional<Array> outline = read_pipe(input, format, request)) return *outline;
    }
    input.make_seekable();
    const Table table = survey(input, format, request);
    const Shape stored = stored_shape(table, request);
    const bool flat = stored.size() == 1;
    const std::int64_t last_columns = flat ? table.last_columns : table.columns;
    const auto check_rows = [&] { TableReader(input, table, last_columns, request).finish(); };
    Shape shape;
    try {
        // A table with more cells than the file has bytes is ragged, and must not be given memory.
        input.rewind();
        if (table.rows > 0 && table.columns > input.remaining().value() / table.rows) check_rows();
        shape = fit_shape(stored, flat ? Layout::Flat : Layout::Table, request, input.name());
    } catch (const Error&) {
        check_rows();  // A row of another length is the likelier cause, and has a line to name.
        throw;
    }
    return read_values(input, table, last_columns, shape, request);
}

void write_text(Output& output, const Format& format, const Array& array, const WriteOptions& options) {
    constexpr std::size_t block_bytes = 1 << 16;
    const char separator = format.name == "csv" ? ',' : format.name == "tsv" ? '\t' : ' ';
    const std::int64_t columns = array.shape.size() > 1 ? array.shape.back() : 1;
    each_piece(array, options, [&](const Array& piece) {
        Elements elements = elements_of(piece, 0, piece.size());
        if (elements.type == Type::Bool) elements.type = Type::U8;
        std::string text;
        for (std::int64_t i = 0; i < elements.size; ++i) {
            text += format_element(elements, i);
            text += (i + 1) % columns == 0 ? '\n' : separator;
            if (text.size() < block_bytes) continue;
            output.write(text);
            text.clear();
        }
        output.write(text);
    });
}

}  // namespace tegula::io
