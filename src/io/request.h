#pragma once

// What a reader knows of the parameter that it fills, and how what it finds is fitted to that.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/geometry.h"
#include "support/array.h"

namespace tegula::io {

/// Hears what is worth saying but stops nothing.
struct Notices {
    std::function<void(const std::string&)> note = [](const std::string&) {};
    std::function<void(const std::string&)> warn = [](const std::string&) {};
};

struct Axis {
    std::string text;                    ///< As the program writes it.
    std::optional<std::int64_t> extent;  ///< If it is known already.
};

/// The first extent of what comes down a pipe.
constexpr std::int64_t unknown_length = -1;

/// Takes an array a few entries of its first axis at a time. An exception from either function ends the reading.
struct Pieces {
    /// Hears the type and shape, and says how many entries a piece should have.
    std::function<std::int64_t(const Array& outline)> open;
    std::function<void(Array piece)> take;
    int stop = -1;  ///< A descriptor. Once it is readable, a pipe seems to have ended.
};

struct StoredArray;

struct Request {
    std::string name;
    Type type = Type::F32;
    std::vector<Axis> axes;
    /// The caller stated some of the extents, and so means data of another shape to be cut to them.
    bool sizes_given = false;
    /// The array needs no data.
    bool shape_only = false;
    Notices notices;
    /// Hears where the voxels of a scan lie.
    std::function<void(const Geometry&)> place = [](const Geometry&) {};
    /// Hears a sound's samples a second.
    std::function<void(std::int64_t)> hear_rate = [](std::int64_t) {};
    const Pieces* pieces = nullptr;
    /// If set, an array whose elements lie one after another in a plain file is left there, and this hears where.
    std::function<void(const StoredArray&)> leave;

    /// Such as "'u' is f32[H, W] with W = 4".
    std::string describe() const;
    /// The shape, if every extent is known.
    std::optional<Shape> shape() const;
    /// Zeros of the parameter's type, or no data if `shape_only`. A lack of memory is told with `source`.
    Array make(Shape shape, const std::string& source = "") const;
};

/// How much the shape in which values are stored says.
enum class Layout : std::uint8_t {
    Shaped,  ///< It is the array's own.
    List,    ///< Likewise, but one axis may be a flat list.
    Table,   ///< Rows and columns, whatever the array's rank.
    Flat,    ///< Nothing: it is a count.
};

/// The shape that stored values take in the parameter: always of its rank and of their count. Extents that merely
/// disagree with other arguments are left for the checker, which knows where each size comes from.
/// `source` names the values in an Error.
Shape fit_shape(const Shape& stored, Layout layout, const Request& request, const std::string& source);

}  // namespace tegula::io
