#include "stream/entries.h"

#include <cstring>

namespace tegula::stream {
namespace {

std::int64_t entry_bytes(const Array& array) {
    return Array{array.type, Shape(array.shape.begin() + 1, array.shape.end())}.bytes();
}

}  // namespace

Array with_entries(Array outline, std::int64_t count) {
    outline.shape[0] = count;
    return Array::zeros(outline.type, outline.shape, "a chunk of the stream");
}

Array slice(Array array, std::int64_t first, std::int64_t end) {
    array.data = {array.data, array.data.get() + first * entry_bytes(array)};
    array.shape[0] = end - first;
    return array;
}

void copy_entries(const Array& to, std::int64_t first, const Array& from) {
    if (from.bytes() > 0) std::memmove(to.data.get() + first * entry_bytes(to), from.data.get(), from.bytes());
}

Array joined(const std::vector<Array>& pieces) {
    if (pieces.size() == 1) return pieces.front();
    std::int64_t count = 0;
    for (const Array& piece : pieces) count += piece.shape[0];
    Array all = with_entries(pieces.front(), count);
    count = 0;
    for (const Array& piece : pieces) {
        copy_entries(all, count, piece);
        count += piece.shape[0];
    }
    return all;
}

}  // namespace tegula::stream
