// NumPy's .npy: a magic string, a version, a header that is a Python dictionary, and the elements.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "io/binary.h"
#include "io/codecs.h"
#include "io/pieces.h"
#include "io/quote.h"

namespace tegula::io {
namespace {

/// NumPy's codes, in the order of Type.
constexpr std::array<std::string_view, 13> type_codes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                         "u4", "u8", "f4", "f8", "c8", "c16"};

class HeaderParser {
public:
    HeaderParser(std::string_view text, const Input& input) : rest_(text), input_(input) {}

    Encoding parse() {
        std::set<std::string_view> keys;
        expect("{");
        items("}", [&] {
            const std::string_view key = string();
            if (!keys.insert(key).second) damaged();
            expect(":");
            value(key);
        });
        if (keys.size() != 3) input_.fail("its npy header lacks one of 'descr', 'fortran_order' and 'shape'");
        return encoding_;
    }

private:
    [[noreturn]] void damaged() const { input_.fail("its npy header is damaged near " + quote_excerpt(rest_)); }

    bool take(std::string_view word) {
        rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
        if (!rest_.starts_with(word)) return false;
        rest_.remove_prefix(word.size());
        return true;
    }

    void expect(std::string_view word) {
        if (!take(word)) damaged();
    }

    template <class Item>
    void items(std::string_view close, Item item) {
        while (!take(close)) {
            item();
            if (!take(",")) return expect(close);
        }
    }

    std::string_view string() {
        const char mark = take("'") ? '\'' : take("\"") ? '"' : '\0';
        const std::size_t end = rest_.find(mark);
        if (mark == '\0' || end == std::string_view::npos) damaged();
        const std::string_view text = rest_.substr(0, end);
        rest_.remove_prefix(end + 1);
        return text;
    }

    void value(std::string_view key) {
        if (key == "descr") {
            element_type();
        } else if (key == "fortran_order") {
            encoding_.column_major = take("True");
            if (!encoding_.column_major) expect("False");
        } else if (key == "shape") {
            expect("(");
            items(")", [&] { extent(); });
        } else {
            input_.fail("its npy header has the unknown key " + quote_excerpt(key));
        }
    }

    void extent() {
        constexpr std::size_t most_axes = 64;  // NumPy's own limit.
        std::int64_t extent = 0;
        const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
        if (error != std::errc() || extent < 0 || encoding_.shape.size() == most_axes) damaged();
        rest_.remove_prefix(end - rest_.data());
        take("L");  // Python 2 marked long integers.
        encoding_.shape.push_back(extent);
    }

    void element_type() {
        if (take("[")) input_.fail("it holds records; save one field as a plain array");
        const std::string_view whole = string();
        const std::string_view code = whole.substr(whole.find_first_of("<>|=") == 0 ? 1 : 0);
        encoding_.big_endian = whole.starts_with('>');
        encoding_.half = code == "f2";
        const auto* found = std::ranges::find(type_codes, encoding_.half ? "f4" : code);
        if (found == type_codes.end()) {
            input_.fail(
                fmt::format("its dtype {} is not a bool, an integer, or a float or complex of up to double "
                            "precision",
                            quote_excerpt(whole)));
        }
        encoding_.type = static_cast<Type>(found - type_codes.begin());
    }

    std::string_view rest_;
    const Input& input_;
    Encoding encoding_;
};

std::string header_bytes(Input& input, std::int64_t count) {
    std::string bytes(count, '\0');
    if (input.read(bytes.data(), count) < count) input.fail("it is truncated: it ends inside its npy header");
    return bytes;
}

std::string read_header(Input& input) {
    constexpr std::int64_t longest_header = 1 << 20;
    std::string magic(npy_magic.size(), '\0');
    magic.resize(input.read(magic.data(), std::ssize(magic)));
    if (magic.empty()) input.fail("it is empty");
    if (!npy_magic.starts_with(magic)) input.fail("it is not an npy file");
    const int version = static_cast<unsigned char>(header_bytes(input, 2)[0]);
    if (version < 1 || version > 3) input.fail(fmt::format("npy version {} is not supported, only 1 to 3", version));
    const Type length_type = version == 1 ? Type::U16 : Type::U32;
    const std::int64_t length = Scalar::load(length_type, header_bytes(input, byte_size(length_type)).data()).as_int();
    if (length > longest_header) input.fail(fmt::format("its npy header is damaged: it claims {} bytes", length));
    return header_bytes(input, length);
}

std::string header_of(Type type, const Shape& shape, bool roomy) {
    constexpr std::size_t alignment = 64;
    constexpr std::size_t preamble = npy_magic.size() + 4;
    constexpr std::size_t most_digits = 19;
    std::string header =
        fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", byte_size(type) == 1 ? '|' : '<',
                    type_codes[static_cast<int>(type)], fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
    if (roomy) header.append(most_digits - std::to_string(shape[0]).size(), ' ');
    header.append(alignment - 1 - (preamble + header.size()) % alignment, ' ');
    header += '\n';
    const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                            static_cast<char>(header.size() >> 8)};
    return std::string(npy_magic) + version_and_length + header;
}

}  // namespace

Array read_npy(Input& input, const Format&, const Request& request) {
    const std::string header = read_header(input);
    return read_elements(input, HeaderParser(header, input).parse(), Layout::Shaped, request);
}

std::string npy_header(Type type, const Shape& shape) { return header_of(type, shape, false); }

void write_npy(Output& output, const Format&, const Array& array, const WriteOptions& options) {
    // A header that is written again at the end has room for any length.
    const bool may_change = options.next_piece && !output.file().empty();
    const std::string first = header_of(array.type, array.shape, may_change);
    output.write(first);
    const Shape shape =
        each_piece(array, options, [&](const Array& piece) { output.write(piece.data.get(), piece.bytes()); });
    if (shape != array.shape) output.write_at(0, header_of(array.type, shape, true).data(), std::ssize(first));
}

}  // namespace tegula::io
