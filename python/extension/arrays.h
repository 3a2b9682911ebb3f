#pragma once

// Python's objects as arguments, and results as Python's objects.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <forward_list>

#include "embed/embed.h"

namespace tegula::python {

namespace nb = nanobind;

/// Views of a call's objects. It keeps their memory alive and in place, and is made and destroyed under the GIL.
class Loans {
public:
    Loans() = default;
    Loans(const Loans&) = delete;
    Loans& operator=(const Loans&) = delete;
    ~Loans();

    /// `positions` says which parameters the positional arguments are for; if it is null, all in order.
    embed::Arguments arguments(const embed::Kernel& kernel, const nb::tuple& positional, const nb::dict& named,
                               const std::vector<std::size_t>* positions = nullptr);
    /// A place for a result; nothing for None.
    std::optional<embed::View> place(nb::handle object, const std::string& name);

    /// The first array among the arguments, in whose library the results are to be; null if that is NumPy.
    nb::handle like() const { return like_; }

private:
    embed::Argument argument(nb::handle object, const std::string& name);
    std::optional<embed::View> from_numpy(nb::handle array, bool writes);
    embed::Argument adapted(nb::handle object, const std::string& name, bool writes);
    embed::View from_capsule(nb::handle capsule, const std::string& name, bool writes);

    std::forward_list<Py_buffer> buffers_;
    std::vector<nb::ndarray<nb::ro>> tensors_;
    nb::handle like_;
};

/// An array of the same library as `like`, which owns the tensor's memory.
nb::object to_python(embed::Tensor tensor, nb::handle like);

/// Bytes that are not UTF-8 are replaced.
nb::str text_of(std::string_view bytes);

}  // namespace tegula::python
