#pragma once

// HTML and SVG, built so that text cannot be taken for markup.

#include <string>
#include <string_view>
#include <vector>

namespace tegula::report {

/// A piece of a page. Whatever is not made by `element` or `raw` is text, and is escaped on its way in. Bytes that are
/// not UTF-8 are replaced.
class Html {
public:
    Html() = default;
    Html(const std::string& text);
    Html(const char* text) : Html(std::string(text)) {}
    /// Only for what is written in Tegula's own source.
    static Html raw(std::string markup);

    Html& operator+=(const Html& more);
    friend Html operator+(Html first, const Html& second) { return first += second; }

    const std::string& str() const { return markup_; }

private:
    std::string markup_;
};

struct Attribute {
    Attribute(const char* key, std::string text) : name(key), value(std::move(text)) {}
    Attribute(const char* key, double number);

    const char* name;
    std::string value;
};

/// `kind` is the tag and its classes, such as "div.card.wide". Each class gets the prefix "tg-", so that it means
/// nothing to a notebook's styles.
Html element(std::string_view kind, const Html& content = {}, const std::vector<Attribute>& attributes = {});

/// Rows of cells, of which the first holds the headings.
using Table = std::vector<std::vector<std::string>>;

/// It scrolls if it is large. The row `marked`, unless that is 0, stands out.
Html table_of(const Table& rows, std::size_t marked = 0);

/// A bar whose length is a share of its track's.
Html meter(std::string_view colour, double share);

struct Swatch {
    std::string colour;  ///< A class.
    std::string meaning;
};
Html legend(const std::vector<Swatch>& swatches);

struct Point {
    double x = 0;
    double y = 0;
};

/// A drawing that scales to the width of its place.
class Drawing {
public:
    /// `summary` is for those who cannot see it.
    Drawing(double width, double height, std::string summary)
        : width_(width), height_(height), summary_(std::move(summary)) {}

    // `style` is classes, such as "label.end". A `tip` shows when the pointer rests on the shape.
    void box(std::string_view style, Point corner, Point opposite, const std::string& tip = "");
    void line(std::string_view style, const std::vector<Point>& points);
    void polygon(std::string_view style, const std::vector<Point>& points, const std::string& tip = "");
    void dot(std::string_view style, Point centre, double radius, const std::string& tip = "");
    /// `at` is on the text's middle line.
    void text(std::string_view style, Point at, const std::string& words);
    void add(const Html& shape) { shapes_ += shape; }

    Html finish(std::string_view kind = "svg.drawing") const;

private:
    double width_;
    double height_;
    std::string summary_;
    Html shapes_;
};

/// A card with a heading and, under its content, a caption.
Html figure(const std::string& heading, const Html& content, const std::string& caption);

}  // namespace tegula::report
