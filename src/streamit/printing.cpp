#include "streamit/printing.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace tegula::streamit {
namespace {

using TypeKind = DataType::Kind;

constexpr std::int64_t endings = 3;
constexpr auto first_text = static_cast<std::int64_t>(TypeKind::Text);

template <class Float>
void append_float(Float value, std::string& text) {
    if (!std::isfinite(value)) {
        text += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
        return;
    }
    const Float size = std::abs(value);
    const bool plain = size == 0 || (size >= static_cast<Float>(1e-3) && size < static_cast<Float>(1e7));
    std::array<char, 48> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                    plain ? std::chars_format::fixed : std::chars_format::scientific)
                          .ptr;
    const Name all(digits.data(), end - digits.data());
    const Name mantissa = all.substr(0, all.find('e'));
    text.append(mantissa).append(mantissa.find('.') == Name::npos ? ".0" : "");
    if (plain) return;
    const Name exponent = all.substr(mantissa.size() + 2);
    text.append(all[mantissa.size() + 1] == '-' ? "E-" : "E").append(exponent.substr(exponent.find_first_not_of('0')));
}

void append_number(TypeKind kind, double value, std::string& text) {
    if (kind == TypeKind::Float) return append_float(static_cast<float>(value), text);
    if (kind == TypeKind::Double) return append_float(value, text);
    text += kind != TypeKind::Boolean ? std::to_string(static_cast<std::int32_t>(value))
            : value != 0              ? "true"
                                      : "false";
}

}  // namespace

std::int64_t tag_of(const Piece& piece, World& world) {
    auto what = static_cast<std::int64_t>(piece.type->kind);
    if (what == first_text) {
        const auto known = std::ranges::find(world.texts, piece.text);
        what += known - world.texts.begin();
        if (known == world.texts.end()) world.texts.push_back(piece.text);
    }
    return endings * what + static_cast<std::int64_t>(piece.ending);
}

void append(const Piece& piece, std::string& text) {
    if (piece.type->is_real()) append_number(piece.type->kind, piece.number.value.as_double(), text);
    text.append(piece.text).append(piece.ending == Piece::Ending::Line ? "\n" : "");
}

std::int64_t append_log(const double* log, const World& world, std::int64_t room, std::string& text) {
    std::int64_t count = 0;
    for (std::int64_t entry = 0; entry < static_cast<std::int64_t>(log[0]) && count < room; ++entry) {
        const auto tag = static_cast<std::int64_t>(log[1 + 2 * entry]);
        if (tag / endings >= first_text) {
            text += world.texts[tag / endings - first_text];
        } else {
            append_number(static_cast<TypeKind>(tag / endings), log[2 + 2 * entry], text);
        }
        const auto ending = static_cast<Piece::Ending>(tag % endings);
        if (ending == Piece::Ending::Line) text += '\n';
        if (ending != Piece::Ending::None) ++count;
    }
    return count;
}

}  // namespace tegula::streamit
