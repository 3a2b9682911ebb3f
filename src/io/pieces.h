#pragma once

// Arrays that are read or written a few entries of their first axis at a time.

#include <functional>

#include "io/format.h"

namespace tegula::io {

/// Stores up to `count` elements, the first of which has the flat index `first`. Gives fewer only at the end.
using Filler = std::function<std::int64_t(std::byte* to, std::int64_t first, std::int64_t count)>;

/// An array of the request's type, filled in order: whole, or piece by piece if the request asks for that. Only then
/// may its length be unknown. `short_of` throws the Error for an input that ends too soon.
Array read_in_order(const Input& input, const Shape& shape, const Request& request, const Filler& fill,
                    const std::function<void(std::int64_t elements)>& short_of);

/// The shape in which a pipe's flat values fill the parameter. Throws an Error unless all other sizes are known.
Shape shape_of_pipe(const Input& input, const Request& request);

/// Warns that the input ends within a sample, or within an entry of the first axis.
void report_leftover(const Input& input, std::int64_t count, std::string_view unit, std::string_view whole,
                     const Request& request);

/// Visits the array, or else the pieces that stand for it. Gives the shape of all that it has visited.
Shape each_piece(const Array& array, const WriteOptions& options, const std::function<void(const Array&)>& visit);

/// Writes the pieces that `options.next_piece` gives. `outline` has their total length, if that is known. A format that
/// must say first what only the end shows waits in a temporary file.
void write_pieces(Output& output, const Format& format, const Array& outline, const WriteOptions& options);

}  // namespace tegula::io
