#pragma once

#include "io/convert.h"
#include "io/input.h"
#include "io/request.h"

namespace tegula::io {

/// How a file holds an array's elements, one after another.
struct Encoding {
    Type type = Type::F32;
    Shape shape;
    bool half = false;  ///< 16-bit floats, for which `type` is F32.
    bool big_endian = false;
    bool column_major = false;
    Rescale rescale;
};

/// The bytes of one element in the file.
int stored_size(const Encoding& encoding);

/// An argument that is still in its file, which is known to be long enough.
struct StoredArray {
    std::string file;
    std::int64_t start = 0;  ///< In bytes.
    Encoding encoding;       ///< With the parameter's shape.
    std::string name;        ///< Of the parameter.
    Type type = Type::F32;   ///< Likewise.
};

/// Fills `part` with some of the array's elements, which `input` gives in the file's order. `index_in_whole` turns a
/// flat index of the part into one of the array, for the message about a value that does not fit.
void read_some_elements(Input& input, const StoredArray& stored, const Array& part,
                        const std::function<std::int64_t(std::int64_t)>& index_in_whole);

/// The value of a 16-bit float.
float from_half(unsigned bits);

/// Reads the elements that come next into the parameter's type and rank, with no second copy of them.
/// A file that is too short is refused before any memory is taken.
Array read_elements(Input& input, const Encoding& encoding, Layout layout, const Request& request);

}  // namespace tegula::io
