#include "embed/borders.h"

#include <fmt/core.h>

#include "io/number.h"
#include "io/quote.h"

namespace tegula::embed {
namespace {

/// The `v` of "constant(v)": an integer if it is written as one, as a literal in a program is.
std::optional<Scalar> parse_fill(std::string_view text) {
    constexpr std::string_view start = "constant(";
    if (!text.starts_with(start) || !text.ends_with(')')) return std::nullopt;
    const std::string_view number = text.substr(start.size(), text.size() - start.size() - 1);
    for (const Type type : {Type::I64, Type::F64}) {
        Scalar fill{type};
        if (type == Type::I64 && number.find('.') != std::string_view::npos) continue;
        if (io::parse_number(number, type, reinterpret_cast<std::byte*>(&fill.bits)) == io::Parsed::Value) return fill;
    }
    return std::nullopt;
}

ir::Border parse_border(const std::string& name, const std::string& text) {
    if (text == "nearest") return ir::Border::Nearest;
    if (text == "wrap") return ir::Border::Wrap;
    if (text == "reflect") return ir::Border::Reflect;
    if (text == "mirror") return ir::Border::Mirror;
    if (text == "constant" || parse_fill(text)) return ir::Border::Constant;
    throw UsageError(fmt::format("the border '{}' must be nearest, wrap, reflect, mirror or constant(NUMBER), not {}",
                                 name, io::quote(text)));
}

}  // namespace

void set_border(syntax::Arguments& arguments, const std::string& name, const std::string& text) {
    arguments.borders[name] = parse_border(name, text);
    if (const auto fill = parse_fill(text)) arguments.border_fills[name] = *fill;
}

}  // namespace tegula::embed
