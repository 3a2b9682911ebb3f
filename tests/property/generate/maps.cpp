// Random graphs of maps over one batch of small elements, with the reductions that follow them. All is in i32, so that
// every plan gives the same bits.

#include <algorithm>

#include "generate/draft.h"

namespace tegula::property {
namespace {

/// An array with one element for each cell: a number, a vector or a matrix.
struct Batch {
    std::string name;
    std::vector<int> element;

    std::string type(const std::string& cells) const {
        std::vector<std::string> axes{cells};
        for (const int extent : element) axes.push_back(std::to_string(extent));
        return fill("i32[$]", {join(axes)});
    }
};

class MapGraph {
public:
    explicit MapGraph(Choices& choices)
        : choices_(choices), planar_(choices.chance(40)), order_(choices.number({3, 2, 1, 5, 9, 12})) {
        draft_.sample.extents = planar_ ? std::vector<std::string>{"H", "W"} : std::vector<std::string>{"W"};
        for (int more = choices.between(1, 3); more > 0; --more) {
            batches_.push_back({draft_.fresh("given"), any_element()});
            draft_.parameters.push_back(batches_.back().name + ": " + batches_.back().type(cells()));
        }
        draft_.scalar_parameter("k", "i32", "3");
    }

    Sample generate() {
        const bool repeats = choices_.chance(15);
        const std::size_t outside = batches_.size();
        if (repeats) draft_.open("for turn: k");
        for (int more = choices_.between(2, 9); more > 0; --more) add_statement();
        if (repeats) {
            update(batches_.front());
            batches_.resize(outside);
            scalars_ = {"k"};
            draft_.close();
        }
        for (const Batch& batch : batches_) {
            if (&batch != &batches_.back() && !choices_.chance(30)) continue;
            draft_.line(fill("$ = $", {result(batch.type(cells())), batch.name}));
        }
        return draft_.finish("");
    }

private:
    std::string cells() const { return planar_ ? "H, W" : "W"; }
    std::string cell() const { return planar_ ? "y, x" : "x"; }
    std::string ranges() const { return planar_ ? "y: H, x: W" : "x: W"; }
    std::string some_ranges() {
        return (planar_ ? "y: H, " : "") + choices_.word({"x: W", "x: W", "x: W", "x: 1..W", "x: 0..W by 2"});
    }

    std::vector<int> any_element() { return std::vector<int>(choices_.number({0, 0, 1, 1, planar_ ? 0 : 2}), order_); }

    std::string result(const std::string& type) {
        const std::string name = draft_.fresh("out");
        draft_.results.push_back(name + ": " + type);
        return name;
    }

    const Batch& recent() { return choices_.chance(50) ? batches_[choices_.below(batches_.size())] : batches_.back(); }

    /// One number of some array, mostly from the cell's own element. `indices` run over the element's axes.
    std::string load(const std::vector<std::string>& indices) {
        const Batch& batch = recent();
        std::vector<std::string> at{cell()};
        if (choices_.feature("neighbours", 30) && choices_.chance(15))
            at = {planar_ ? "y, W - 1 - x" : "min(x + 1, W - 1)"};
        for (const int extent : batch.element) {
            const int kind = choices_.below(10);
            at.push_back(kind < 7 && !indices.empty() ? choices_.among(indices)
                         : kind == 9                  ? fill("$ % $", {load({}), extent})
                                                      : std::to_string(choices_.below(extent)));
        }
        return fill("$[$]", {batch.name, join(at)});
    }

    std::string value(std::vector<std::string> indices, int depth = 2) {
        const Choices::Part part(choices_);
        switch (depth == 0 ? 0 : choices_.below(7)) {
            case 1: return fill("($ + $)", {value(indices, depth - 1), choices_.among(scalars_)});
            case 2:
            case 3: return fill("($ $ $)", {value(indices, depth - 1), choices_.word({"+", "*", "^"}), load(indices)});
            case 4:
                indices.push_back(draft_.fresh("r"));
                return fill("i32(max[$: $]($))", {indices.back(), order_, value(indices, 0) + " * " + load(indices)});
            default: return load(indices);
        }
    }

    /// Names indices for an element's axes, and gives their ranges, each after a comma.
    std::string element_ranges(const Batch& batch, std::vector<std::string>& indices) {
        std::string text;
        for (const int extent : batch.element) {
            indices.push_back(draft_.fresh("c"));
            text += fill(", $: $", {indices.back(), extent});
        }
        return text;
    }

    void define() {
        const Batch batch{draft_.fresh("made"), any_element()};
        if (choices_.chance(20)) {
            draft_.line(fill("let $: $", {batch.name, batch.type(cells())}));
            update(batch);
        } else {
            std::vector<std::string> indices;
            const std::string inner = element_ranges(batch, indices);
            draft_.line(fill("let $[$$] = $", {batch.name, ranges(), inner, value(indices)}));
        }
        batches_.push_back(batch);
    }

    /// Changes all or part of each element, in one statement or by a cell's own loops.
    void update(const Batch& batch) {
        const std::string how = choices_.word({"=", "+=", "*="});
        std::vector<std::string> indices;
        if (choices_.chance(50)) {
            const std::string inner = element_ranges(batch, indices);
            return draft_.line(fill("$[$$] $ $", {batch.name, some_ranges(), inner, how, value(indices)}));
        }
        draft_.open("each " + some_ranges());
        const std::string term = draft_.fresh("term");
        draft_.line(fill("let $ = $", {term, value({})}));
        std::vector<std::string> at{cell()};
        int depth = 1;
        for (const int extent : batch.element) {
            const int kind = choices_.below(4);
            at.push_back(kind < 2 ? draft_.fresh("c") : kind == 2 ? "0" : fill("$ % $", {term, extent}));
            if (kind >= 2) continue;
            draft_.open(fill("for $: $..$", {at.back(), kind, extent}));
            ++depth;
        }
        const std::string store =
            fill("$[$] $ $ + i32($)", {batch.name, join(at), how, term, at.size() > 1 ? at.back() : "x"});
        draft_.line(choices_.chance(25) ? fill("if $ > 0 { $ }", {term, store}) : store);
        while (depth-- > 0) draft_.close();
    }

    void rename() {
        const Batch from = recent();
        const Batch to = recent();
        if (to.element == from.element)
            return draft_.line(fill("$ = $$", {to.name, from.name, choices_.word({"", " + 1"})}));
        batches_.push_back({draft_.fresh("same"), from.element});
        draft_.line(fill("let $ = $", {batches_.back().name, from.name}));
    }

    std::string total(const std::string& over) {
        const std::string kind = choices_.word({"sum", "sum", "max", "min"});
        return fill(kind == "sum" ? "i32($[$]($ & 255))" : "$[$]($)", {kind, over, value({})});
    }

    void reduce() {
        const std::string name = draft_.fresh("total");
        draft_.line(fill("let $ = $", {name, total(planar_ && choices_.chance(30) ? "x: W, y: H" : some_ranges())}));
        draft_.line(fill("$ = $", {result("i32"), name}));
        if (choices_.chance(40)) scalars_.push_back(name);
    }

    /// Totals along rows or columns, or over all cells for each place in an element.
    void project() {
        const bool of_rows = choices_.chance(50);
        const std::string kept = !planar_ ? fill("c: $", {order_}) : of_rows ? "y: H" : "x: W";
        const std::string name = result(fill("i32[$]", {kept.substr(3)}));
        if (choices_.chance(25)) {
            draft_.line(fill("each $$ { $[$] += $ }",
                             {ranges(), planar_ ? "" : ", " + kept, name, kept.substr(0, 1), value({})}));
        } else if (!planar_) {
            draft_.line(fill("$[$] = i32(sum[x: W]($ & 255))", {name, kept, value({"c"})}));
        } else {
            draft_.line(fill("$[$] = $$", {name, kept, total(of_rows ? "x: W" : "y: H"),
                                           choices_.word({"", " + k", " ^ " + total(of_rows ? "x: W" : "y: H")})}));
        }
    }

    void add_statement() {
        const Choices::Part part(choices_);
        switch (choices_.below(12)) {
            case 4:
            case 5: return update(Batch(recent()));
            case 6: return rename();
            case 7:
            case 8: return reduce();
            case 9:
            case 10: return project();
            case 11: return draft_.line(fill("each $ { $[$ & 3] += 1 }", {ranges(), result("i32[4]"), value({})}));
            default: return define();
        }
    }

    Choices& choices_;
    bool planar_;
    int order_;  ///< The extent of every axis of an element.
    Draft draft_;
    std::vector<Batch> batches_;
    std::vector<std::string> scalars_{"k"};
};

}  // namespace

Sample maps_program(Choices& choices) { return MapGraph(choices).generate(); }

}  // namespace tegula::property
