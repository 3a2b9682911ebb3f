#include "cluster/reshare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "cluster/runs.h"
#include "support/error.h"

namespace tegula::cluster {
namespace {

constexpr int reshare_tag = network::tag_limit - 2;
constexpr std::int64_t slab_bytes = 4 << 20;

std::int64_t cells_in(const Box& box) { return Array{Type::U8, shape_of(box)}.size(); }

Box common(Box a, const Box& b) {
    for (std::size_t axis = 0; axis < a.size(); ++axis)
        a[axis] = {std::max(a[axis].begin, b[axis].begin), std::min(a[axis].end, b[axis].end)};
    return a;
}

std::vector<Box> boxes_of(const ranks::Region& region) {
    std::vector<Box> boxes(1);
    for (const ranks::Cells& cells : region) {
        std::vector<Box> longer;
        for (const Box& box : boxes) {
            for (const ranks::Span span : cells.spans()) longer.emplace_back(box).push_back(span);
        }
        boxes = std::move(longer);
    }
    return boxes;
}

void put_box(const Array& values, const Box& box, const ranks::Part& part) {
    ranks::Region within;
    for (std::size_t axis = 0; axis < box.size(); ++axis) {
        const std::int64_t first = part.region[axis].before(box[axis].begin);
        within.emplace_back(ranks::Span{first, first + box[axis].size()});
    }
    const int width = byte_size(values.type);
    const std::byte* from = values.data.get();
    Runs runs(part.values.shape, within);
    for (ranks::Span run = runs.next(); !run.empty(); run = runs.next()) {
        std::memcpy(part.values.data.get() + run.begin * width, from, run.size() * width);
        from += run.size() * width;
    }
}

void copy_box(const Box& box, const BoxReader& read, const ranks::Part& part) {
    const std::int64_t row_bytes = cells_in(box) / box[0].size() * byte_size(part.values.type);
    const std::int64_t rows = slab_bytes / row_bytes + 1;
    for (Box slab = box; slab[0].begin < box[0].end; slab[0].begin = slab[0].end) {
        slab[0].end = std::min(slab[0].begin + rows, box[0].end);
        put_box(read(slab), slab, part);
    }
}

/// Of the ranks that hold the same box as `holder`, the one from which `taker` has it.
int source_of(const std::vector<Box>& held, int holder, int taker) {
    if (held[taker] == held[holder]) return taker;
    return static_cast<int>(std::find(held.begin(), held.end(), held[holder]) - held.begin());
}

/// Each rank compares its own box with the rest.
void check_cover(const std::vector<Box>& held, int rank, const Shape& whole, const std::string& name) {
    for (int other = rank + 1; other < std::ssize(held); ++other) {
        if (held[other] != held[rank] && cells_in(common(held[rank], held[other])) > 0)
            throw Error(fmt::format("the parts of '{}' on ranks {} and {} overlap", name, rank, other));
    }
    std::vector<Shape> distinct;
    for (const Box& box : held) {
        Shape& key = distinct.emplace_back(1, cells_in(box));
        for (const ranks::Span span : box) key.insert(key.end(), {span.begin, span.end});
    }
    std::sort(distinct.begin(), distinct.end());
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    std::int64_t cells = 0;
    for (const Shape& key : distinct) cells += key[0];
    if (cells < Array{Type::U8, whole}.size()) {
        throw Error(
            fmt::format("the parts of '{}' hold only {} of the cells of [{}]", name, cells, fmt::join(whole, ", ")));
    }
}

}  // namespace

Shape shape_of(const Box& box) {
    Shape shape;
    for (const ranks::Span span : box) shape.push_back(span.size());
    return shape;
}

void fill_part(const ranks::Part& part, const BoxReader& read) {
    for (const Box& box : boxes_of(part.region)) copy_box(box, read, part);
}

std::vector<std::vector<Box>> all_gather_boxes(network::Communicator& network, const std::vector<Box>& mine) {
    // Each box is its number of axes, and then their spans.
    Shape numbers;
    for (const Box& box : mine) {
        numbers.push_back(std::ssize(box));
        for (const ranks::Span span : box) numbers.insert(numbers.end(), {span.begin, span.end});
    }
    std::vector<std::vector<Box>> all;
    for (const std::string& bytes :
         network.all_gather({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(std::int64_t)})) {
        numbers.resize(bytes.size() / sizeof(std::int64_t));
        std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(numbers.data()));
        std::vector<Box>& boxes = all.emplace_back();
        for (auto next = numbers.begin(); next != numbers.end();) {
            for (ranks::Span& span : boxes.emplace_back(*next++)) {
                span = {next[0], next[1]};
                next += 2;
            }
        }
    }
    return all;
}

void reshare(network::Communicator& network, const std::vector<Box>& held, const BoxReader& read,
             const ranks::Part& part, const std::string& name) {
    const int me = network.rank();
    network.together([&] { check_cover(held, me, part.whole, name); });
    const std::vector<std::vector<Box>> needed = all_gather_boxes(network, boxes_of(part.region));
    const auto buffer_of = [](const Array& array) {
        return network::Buffer{array.data, static_cast<std::size_t>(array.bytes())};
    };
    const auto shared = [&](int holder, int taker) {
        std::vector<Box> boxes;
        for (const Box& box : needed[taker]) {
            Box both = common(box, held[holder]);
            if (cells_in(both) > 0 && source_of(held, holder, taker) == holder) boxes.push_back(std::move(both));
        }
        return boxes;
    };
    for (const Box& box : shared(me, me)) copy_box(box, read, part);
    // In each round a rank sends to one other and receives from one, so that it holds little more than its part.
    for (int shift = 1; shift < network.size(); ++shift) {
        const int to = (me + shift) % network.size();
        const int from = (me - shift + network.size()) % network.size();
        std::vector<network::Transfer> sends;
        for (const Box& box : shared(me, to)) sends.push_back(network.send(to, reshare_tag, buffer_of(read(box))));
        for (const Box& box : shared(from, me)) {
            const Array values = Array::zeros(part.values.type, shape_of(box), fmt::format("a part of '{}'", name));
            network.wait(network.receive(from, reshare_tag, buffer_of(values)));
            put_box(values, box, part);
        }
        network.wait(sends);
    }
}

}  // namespace tegula::cluster
