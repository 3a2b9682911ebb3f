#include "report/markup.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tegula::report {
namespace {

/// The bytes of the printable character that starts the text; 0 if none does.
std::size_t character_length(std::string_view text) {
    const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0; };
    const int first = byte(0);
    if (first < 0x80) return (first >= 0x20 && first != 0x7f) || first == '\n' || first == '\t' ? 1 : 0;
    const std::size_t length = first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 0;
    // The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF.
    if (byte(1) < (first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80)) return 0;
    if (byte(1) > (first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf)) return 0;
    for (std::size_t i = 2; i < length; ++i) {
        if ((byte(i) & 0xc0) != 0x80) return 0;
    }
    return length;
}

std::string point_list(const std::vector<Point>& points) {
    std::string text;
    for (const Point& point : points) text += fmt::format("{}{:.1f},{:.1f}", text.empty() ? "" : " ", point.x, point.y);
    return text;
}

Html tip_of(const std::string& tip) { return tip.empty() ? Html() : element("title", tip); }

std::string styled(std::string_view tag, std::string_view style) { return fmt::format("{}.{}", tag, style); }

}  // namespace

Html::Html(const std::string& text) {
    for (std::size_t at = 0; at < text.size();) {
        const std::size_t length = character_length(std::string_view(text).substr(at));
        switch (text[at]) {
            case '&': markup_ += "&amp;"; break;
            case '<': markup_ += "&lt;"; break;
            case '>': markup_ += "&gt;"; break;
            case '"': markup_ += "&quot;"; break;
            default: length == 0 ? markup_.append("&#xfffd;") : markup_.append(text, at, length);
        }
        at += std::max<std::size_t>(length, 1);
    }
}

Html Html::raw(std::string markup) {
    Html html;
    html.markup_ = std::move(markup);
    return html;
}

Html& Html::operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
}

Attribute::Attribute(const char* key, double number)
    : name(key), value(fmt::format("{}", std::round(number * 10) / 10)) {}

Html element(std::string_view kind, const Html& content, const std::vector<Attribute>& attributes) {
    const std::string_view tag = kind.substr(0, kind.find('.'));
    std::string classes;
    for (const char letter : kind.substr(tag.size())) classes += letter == '.' ? " tg-" : std::string(1, letter);
    std::string opening = classes.empty() ? "" : fmt::format(" class=\"{}\"", classes.substr(1));
    for (const Attribute& attribute : attributes)
        opening += fmt::format(" {}=\"{}\"", attribute.name, Html(attribute.value).str());
    return Html::raw(fmt::format("<{0}{1}>{2}</{0}>", tag, opening, content.str()));
}

Html table_of(const Table& rows, std::size_t marked) {
    Html head;
    Html body;
    for (std::size_t i = 0; i < rows.size(); ++i) {
        Html cells;
        for (const std::string& cell : rows[i]) cells += element(i == 0 ? "th" : "td", cell);
        (i == 0 ? head : body) += element(i > 0 && i == marked ? "tr.marked" : "tr", cells);
    }
    return element("div.scrolls", element("table", element("thead", head) + element("tbody", body)),
                   {{"tabindex", 0.0}});
}

Html meter(std::string_view colour, double share) {
    const double percent = share > 0 ? 100 * std::min(share, 1.0) : 0;
    return element("span.meter",
                   element(styled("span", colour), {}, {{"style", fmt::format("width:{:.1f}%", percent)}}));
}

Html legend(const std::vector<Swatch>& swatches) {
    Html items;
    for (const Swatch& swatch : swatches)
        items += element("span", element(styled("span.swatch", swatch.colour)) + swatch.meaning);
    return element("div.legend", items);
}

void Drawing::box(std::string_view style, Point corner, Point opposite, const std::string& tip) {
    add(element(styled("rect", style), tip_of(tip),
                {{"x", std::min(corner.x, opposite.x)},
                 {"y", std::min(corner.y, opposite.y)},
                 {"width", std::abs(corner.x - opposite.x)},
                 {"height", std::abs(corner.y - opposite.y)}}));
}

void Drawing::line(std::string_view style, const std::vector<Point>& points) {
    add(element(styled("polyline", style), {}, {{"points", point_list(points)}}));
}

void Drawing::polygon(std::string_view style, const std::vector<Point>& points, const std::string& tip) {
    add(element(styled("polygon", style), tip_of(tip), {{"points", point_list(points)}}));
}

void Drawing::dot(std::string_view style, Point centre, double radius, const std::string& tip) {
    add(element(styled("circle", style), tip_of(tip), {{"cx", centre.x}, {"cy", centre.y}, {"r", radius}}));
}

void Drawing::text(std::string_view style, Point at, const std::string& words) {
    add(element(styled("text", style), words, {{"x", at.x}, {"y", at.y}}));
}

Html Drawing::finish(std::string_view kind) const {
    return element(kind, shapes_,
                   {{"viewBox", fmt::format("0 0 {:.0f} {:.0f}", width_, height_)},
                    {"width", std::round(width_)},
                    {"height", std::round(height_)},
                    {"role", "img"},
                    {"aria-label", summary_}});
}

Html figure(const std::string& heading, const Html& content, const std::string& caption) {
    return element("figure.card",
                   element("h3", heading) + content + (caption.empty() ? Html() : element("figcaption", caption)));
}

}  // namespace tegula::report
