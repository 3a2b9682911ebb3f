#include "ranks/cells.h"

#include <algorithm>

namespace tegula::ranks {

std::int64_t Cells::size() const {
    std::int64_t count = 0;
    for (const Span span : spans_) count += span.size();
    return count;
}

Span Cells::hull() const { return empty() ? Span{} : Span{spans_.front().begin, spans_.back().end}; }

bool Cells::contains(const Cells& other) const { return (*this & other) == other; }

std::int64_t Cells::before(std::int64_t cell) const {
    std::int64_t count = 0;
    for (const Span span : spans_) count += Span{span.begin, std::min(span.end, cell)}.size();
    return count;
}

void Cells::add(Span span) {
    if (span.empty()) return;
    const auto first = std::ranges::find_if(spans_, [&](Span other) { return other.end >= span.begin; });
    auto last = first;
    for (; last != spans_.end() && last->begin <= span.end; ++last)
        span = {std::min(span.begin, last->begin), std::max(span.end, last->end)};
    spans_.insert(spans_.erase(first, last), span);
}

void Cells::add(const Cells& other) {
    if (&other == this) return;
    for (const Span span : other.spans_) add(span);
}

Cells Cells::operator&(const Cells& other) const {
    Cells both;
    for (const Span a : spans_) {
        for (const Span b : other.spans_) both.add({std::max(a.begin, b.begin), std::min(a.end, b.end)});
    }
    return both;
}

Shape shape_of(const Region& region) {
    Shape shape;
    for (const Cells& cells : region) shape.push_back(cells.size());
    return shape;
}

std::int64_t size_of(const Region& region) {
    std::int64_t count = 1;
    for (const Cells& cells : region) count *= cells.size();
    return count;
}

}  // namespace tegula::ranks
