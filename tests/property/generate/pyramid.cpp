// Random pipelines whose stages all set whole pictures or volumes: pyramids, diamonds and colour, under every border.
// Every value is a whole number, so that all plans agree exactly.

#include <algorithm>

#include "generate/draft.h"

namespace tegula::property {
namespace {

struct Picture {
    std::string name;
    std::string type;
    std::vector<int> shrinks;  ///< By how much it is smaller than the input, on each axis.
    int channels = 0;          ///< None if it is grey.
    bool planar = false;
};

class PyramidWriter {
public:
    explicit PyramidWriter(Choices& choices)
        : choices_(choices),
          rank_(choices.number({2, 2, 2, 2, 3})),
          channels_(choices.feature("colour", 45) ? choices.number({3, 3, 2, 4}) : 0),
          factor_(choices.feature("resampling", 70) ? choices.number({2, 2, 2, 3}) : 1) {}

    Sample write() {
        for (int axis = 0; axis < rank_; ++axis) draft_.sample.extents.push_back(size(axis));
        pictures_.push_back({"img", any_type(), std::vector<int>(rank_, 1), channels_});
        draft_.parameters.push_back(fill("img: $[$]", {pictures_[0].type, axes(pictures_[0], Form::Shape)}));
        draft_.scalar_parameter("shift", "i32", std::to_string(choices_.number({0, 1, -2, 70})));
        draft_.preamble = "let taps = [2, -1, 4, 3, -3]\n\n";
        for (int more = choices_.between(1, 7); more > 0; --more) add_stage();
        if (choices_.chance(35)) give_back(pictures_[1 + choices_.below(pictures_.size() - 1)]);
        give_back(pictures_.back());
        return draft_.finish("");
    }

private:
    enum class Form : std::uint8_t { Shape, Ranges };

    std::string size(int axis) const { return std::string(1, "DHW"[3 - rank_ + axis]); }
    std::string index(int axis) const { return std::string(1, "zyx"[3 - rank_ + axis]); }
    std::string any_type() { return choices_.word({"i32", "u8", "f32", "i16", "i32", "u16", "f64"}); }

    static std::string with_channel(const Picture& picture, std::vector<std::string> items,
                                    const std::string& channel) {
        if (picture.channels > 0) items.insert(picture.planar ? items.begin() : items.end(), channel);
        return join(items);
    }

    std::string axes(const Picture& picture, Form form) const {
        std::vector<std::string> items;
        for (int axis = 0; axis < rank_; ++axis) {
            const int by = picture.shrinks[axis];
            items.push_back((form == Form::Ranges ? index(axis) + ": " : "") +
                            (by == 1 ? size(axis) : fill("($ + $) // $", {size(axis), by - 1, by})));
        }
        return with_channel(picture, items, fill("$$", {form == Form::Ranges ? "c: " : "", picture.channels}));
    }

    std::string subscript(int axis, int own, int other, const std::string& offset) {
        if (own == other) return index(axis) + offset;
        if (own > other) return fill("$ * $$", {own / other, index(axis), offset});
        return choices_.chance(50) ? fill("$ // $$", {index(axis), other / own, offset})
                                   : fill("($$) // $", {index(axis), offset, other / own});
    }

    std::string term(const Picture& target, const Picture& source) {
        const Choices::Part part(choices_);
        const int kind = choices_.below(8);
        const int along = choices_.below(rank_);
        std::vector<std::string> subscripts;
        for (int axis = 0; axis < rank_; ++axis) {
            const std::string offset = kind < 2                     ? ""
                                       : axis == along && kind < 5  ? " + k"
                                       : axis == along && kind == 5 ? " + shift"
                                                                    : plus("", choices_.number({0, 0, 1, -1, 2, -5}));
            subscripts.push_back(subscript(axis, target.shrinks[axis], source.shrinks[axis], offset));
        }
        const std::string channel = target.channels > 0 && !(choices_.feature("mixing", 40) && choices_.chance(30))
                                        ? "c"
                                        : std::to_string(choices_.below(std::max(1, source.channels)));
        const std::string value = fill("i32($[$])", {source.name, with_channel(source, subscripts, channel)});
        if (kind == 2) return fill("max[k: -1..=1]($)", {value});
        if (kind == 3) return fill("i32(sum[k: -2..=2](taps[k + 2] * ($ & 1023)))", {value});
        if (kind == 4) return fill("min[k: -$..2]($)", {choices_.chance(20) ? "W // 9" : "1", value});
        if (kind == 6 && target.channels == 0) return fill("where($ % 2 == 0, $, 3)", {index(along), value});
        return kind == 7 && choices_.chance(30) ? fill("i32(taps[$ & 3])", {value}) : value;
    }

    std::string mode() {
        const std::string chosen = choices_.word({"nearest", "reflect", "mirror", "constant(7)", "constant(0)"});
        return choices_.feature("wrap", 15) && choices_.chance(30) ? "wrap" : chosen;
    }

    void add_stage() {
        const Choices::Part part(choices_);
        const Picture last = pictures_.back();
        Picture next{draft_.fresh("stage"), any_type(), last.shrinks, last.channels};
        const int direction = choices_.number({0, 1, -1, 1, -1});
        for (int& by : next.shrinks) {
            if (!choices_.chance(20))
                by = direction > 0 ? by * factor_ : direction < 0 ? std::max(1, by / factor_) : by;
        }
        if (choices_.feature("mixing", 40) && choices_.chance(30)) next.channels = channels_ - next.channels;
        next.planar = choices_.feature("planes", 20) && choices_.chance(50);
        draft_.line(choices_.chance(30) ? fill("border $, $", {mode(), mode()}) : "border " + mode());
        std::string value = term(next, last);
        for (int more = choices_.number({0, 1, 1, 2}); more > 0; --more)
            value += choices_.word({" + ", " - 3 * ", " ^ "}) + term(next, choices_.among(pictures_));
        value = next.type == "i32" ? value : fill("$(($) & 255)", {next.type, value});
        const bool overwrites = pictures_.size() > 1 && next.type == last.type && next.shrinks == last.shrinks &&
                                next.channels == last.channels && next.planar == last.planar && choices_.chance(50);
        draft_.line(fill("$[$] = $", {overwrites ? last.name : "let " + next.name, axes(next, Form::Ranges), value}));
        if (!overwrites) pictures_.push_back(next);
    }

    void give_back(const Picture& picture) {
        const std::string name = draft_.fresh("out");
        draft_.results.push_back(fill("$: $[$]", {name, picture.type, axes(picture, Form::Shape)}));
        draft_.line(name + " = " + picture.name);
    }

    Choices& choices_;
    int rank_;
    int channels_;
    int factor_;
    Draft draft_;
    std::vector<Picture> pictures_;
};

}  // namespace

Sample pyramid_program(Choices& choices) { return PyramidWriter(choices).write(); }

}  // namespace tegula::property
