#include "arrays.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace tegula::python {
namespace {

using embed::View;
using Code = nb::dlpack::dtype_code;

/// What the package's Python has to offer. It is fetched by the first call, so that the command never loads NumPy.
struct Helpers {
    nb::handle ndarray;
    nb::handle adapt;
    nb::handle wrap;
};

const Helpers& helpers() {
    // The import may let another thread in, which must not then wait for a guard while it holds the GIL.
    static Helpers known;
    if (!known.wrap) {
        const nb::module_ module = nb::module_::import_("tegula._arrays");
        const auto kept = [&](const char* name) { return nb::object(module.attr(name)).release(); };
        known = {kept("ndarray"), kept("adapt"), kept("wrap")};
    }
    return known;
}

bool is_numpy(nb::handle object) { return object.type().is(helpers().ndarray); }

Code code_of(Type type) {
    return type == Type::Bool  ? Code::Bool
           : is_signed(type)   ? Code::Int
           : is_unsigned(type) ? Code::UInt
           : is_float(type)    ? Code::Float
                               : Code::Complex;
}

/// Sets the view's type and encoding. False if kernels have nothing like it.
bool set_element(View& view, Code code, std::int64_t bits, bool swapped) {
    if (bits == 16 && (code == Code::Float || code == Code::Bfloat)) {
        view.type = Type::F32;
        view.encoding = code == Code::Bfloat ? View::Encoding::Brain
                        : swapped            ? View::Encoding::SwappedHalf
                                             : View::Encoding::Half;
        return true;
    }
    view.encoding = swapped ? View::Encoding::Swapped : View::Encoding::Native;
    for (int number = static_cast<int>(Type::C128); number >= 0; --number) {
        view.type = static_cast<Type>(number);
        if (code_of(view.type) == code && std::int64_t{8} * byte_size(view.type) == bits) return true;
    }
    return false;
}

/// The same from a format of the buffer protocol.
bool set_element(View& view, std::string_view format, std::int64_t bytes) {
    constexpr char other_order = std::endian::native == std::endian::little ? '>' : '<';
    const bool swapped = format.starts_with(other_order);
    format.remove_prefix(std::min(format.find_first_not_of("@=<>^"), format.size()));
    if (format == "Zf" || format == "Zd") return set_element(view, Code::Complex, 8 * bytes, swapped);
    if (format.size() != 1) return false;
    for (const auto& [letters, code] : {std::pair<std::string_view, Code>{"fde", Code::Float},
                                        {"bhilq", Code::Int},
                                        {"BHILQ", Code::UInt},
                                        {"?", Code::Bool}}) {
        if (letters.find(format[0]) != std::string_view::npos) return set_element(view, code, 8 * bytes, swapped);
    }
    return false;
}

Scalar float_of(double value) { return {Type::F64, std::bit_cast<std::uint64_t>(value)}; }

Scalar integer_of(nb::handle integer, const std::string& name) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
    if (overflow == 0) return Scalar::integer(Type::I64, value);
    const std::uint64_t bits = PyLong_AsUnsignedLongLong(integer.ptr());
    if (PyErr_Occurred() == nullptr) return {Type::U64, bits};
    PyErr_Clear();
    // One that rounds to the least i64 must not pass for it.
    const double rounded = PyLong_AsDouble(integer.ptr());
    if (PyErr_Occurred() == nullptr && rounded != -0x1p63) return float_of(rounded);
    PyErr_Clear();
    throw Error(fmt::format("the integer for '{}' is too large for any type", name));
}

std::string_view utf8_of(nb::handle text) {
    Py_ssize_t length = 0;
    const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &length);
    if (bytes == nullptr) throw nb::python_error();
    return {bytes, static_cast<std::size_t>(length)};
}

/// A name that Python reserves, such as `lambda`, may be written with an underscore after it.
std::size_t position_named(const embed::Kernel& kernel, std::string_view name) {
    try {
        return kernel.position_of(name);
    } catch (const UsageError&) {
        const auto& parameters = kernel.declaration().parameters;
        const auto found = std::ranges::find_if(parameters, [&](const auto& one) { return one.name + "_" == name; });
        if (found == parameters.end()) throw;
        return found - parameters.begin();
    }
}

}  // namespace

Loans::~Loans() {
    for (Py_buffer& buffer : buffers_) PyBuffer_Release(&buffer);
}

embed::Arguments Loans::arguments(const embed::Kernel& kernel, const nb::tuple& positional, const nb::dict& named,
                                  const std::vector<std::size_t>* positions) {
    const syntax::Declaration& declaration = kernel.declaration();
    const std::size_t count = declaration.parameters.size();
    const std::size_t most = positions != nullptr ? positions->size() : count;
    if (positional.size() > most) {
        throw UsageError(fmt::format("{} '{}' takes {} argument{}, but is given {}",
                                     positions != nullptr ? "the stream of" : "kernel", declaration.name, most,
                                     most == 1 ? "" : "s", positional.size()));
    }
    std::vector<nb::handle> objects(count + declaration.sizes.size());
    const auto name_at = [&](std::size_t i) -> const std::string& {
        return i < count ? declaration.parameters[i].name : declaration.sizes[i - count];
    };
    for (std::size_t i = 0; i < positional.size(); ++i)
        objects[positions != nullptr ? (*positions)[i] : i] = positional[i];
    for (const auto [key, value] : named) {
        const std::size_t i = position_named(kernel, utf8_of(key));
        if (std::exchange(objects[i], value)) throw UsageError(fmt::format("'{}' is given twice", name_at(i)));
    }
    embed::Arguments arguments(objects.size());
    bool has_array = false;
    for (std::size_t i = 0; i < objects.size(); ++i) {
        if (!objects[i]) continue;
        arguments[i] = argument(objects[i], name_at(i));
        const auto* view = std::get_if<View>(&arguments[i]);
        if (view != nullptr && !view->shape.empty() && !std::exchange(has_array, true) && !is_numpy(objects[i]))
            like_ = objects[i];
    }
    return arguments;
}

embed::Argument Loans::argument(nb::handle object, const std::string& name) {
    PyObject* raw = object.ptr();
    if (object.is_none()) return {};
    if (PyFloat_CheckExact(raw)) return embed::Number{float_of(PyFloat_AsDouble(raw))};
    if (PyBool_Check(raw)) return embed::Number{Scalar::boolean(raw == Py_True)};
    if (PyLong_Check(raw)) return embed::Number{integer_of(object, name)};
    if (PyUnicode_Check(raw)) return std::string(utf8_of(object));
    if (PyComplex_CheckExact(raw))
        return embed::Number{float_of(PyComplex_RealAsDouble(raw)), PyComplex_ImagAsDouble(raw)};
    if (auto view = is_numpy(object) ? from_numpy(object, false) : std::nullopt) return std::move(*view);
    return adapted(object, name, false);
}

std::optional<View> Loans::place(nb::handle object, const std::string& name) {
    if (object.is_none()) return std::nullopt;
    if (auto view = is_numpy(object) ? from_numpy(object, true) : std::nullopt) return view;
    return std::get<View>(adapted(object, name, true));
}

std::optional<View> Loans::from_numpy(nb::handle array, bool writes) {
    Py_buffer& buffer = buffers_.emplace_front();
    if (PyObject_GetBuffer(array.ptr(), &buffer, writes ? PyBUF_RECORDS : PyBUF_RECORDS_RO) != 0) {
        PyErr_Clear();
        buffers_.pop_front();
        return std::nullopt;
    }
    View view{.shape = {buffer.shape, buffer.shape + buffer.ndim},
              .data = buffer.buf,
              .strides = {buffer.strides, buffer.strides + buffer.ndim}};
    if (!set_element(view, buffer.format, buffer.itemsize)) return std::nullopt;
    return view;
}

embed::Argument Loans::adapted(nb::handle object, const std::string& name, bool writes) {
    const nb::object plain = helpers().adapt(object, text_of(name), writes);
    if (plain.is_none()) return {};
    if (!is_numpy(plain)) return from_capsule(plain, name, writes);
    if (auto view = from_numpy(plain, writes)) return std::move(*view);
    throw Error(fmt::format("the array for '{}' does not give access to its memory", name));
}

View Loans::from_capsule(nb::handle capsule, const std::string& name, bool writes) {
    nb::ndarray<> writable;
    nb::ndarray<nb::ro>& tensor = tensors_.emplace_back();
    if (writes ? !nb::try_cast(capsule, writable, false) : !nb::try_cast(capsule, tensor, false))
        throw Error(fmt::format("the array for '{}' {}", name, writes ? "is read-only" : "is no DLPack tensor"));
    if (writes) tensor = nb::ndarray<nb::ro>(writable);
    const nb::dlpack::dtype element = tensor.dtype();
    const bool is_on_gpu =
        tensor.device_type() == nb::device::cuda::value || tensor.device_type() == nb::device::cuda_managed::value;
    View view{.shape = {tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim()},
              .data = const_cast<void*>(tensor.data()),
              .gpu = is_on_gpu ? tensor.device_id() : embed::on_host};
    if (element.lanes != 1 || !set_element(view, static_cast<Code>(element.code), element.bits, false))
        throw Error(fmt::format("the array for '{}' has elements of a type that kernels do not take", name));
    for (std::size_t axis = 0; axis < tensor.ndim(); ++axis)
        view.strides.push_back(tensor.stride(axis) * (element.bits / 8));
    return view;
}

nb::object to_python(embed::Tensor tensor, nb::handle like) {
    using Memory = std::shared_ptr<void>;
    void* data = tensor.memory.get();
    const nb::capsule owner(new Memory(std::move(tensor.memory)),
                            [](void* memory) noexcept { delete static_cast<Memory*>(memory); });
    const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
    const nb::dlpack::dtype element{static_cast<std::uint8_t>(code_of(tensor.type)),
                                    static_cast<std::uint8_t>(8 * byte_size(tensor.type)), 1};
    if (!like && tensor.gpu == embed::on_host) {
        const nb::object array =
            nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), owner, nullptr, element).cast();
        return shape.empty() ? array[nb::tuple()] : array;
    }
    const int device = tensor.gpu == embed::on_host ? nb::device::cpu::value : nb::device::cuda::value;
    nb::ndarray<nb::array_api> exported(data, shape.size(), shape.data(), owner, nullptr, element, device,
                                        std::max(tensor.gpu, 0));
    return helpers().wrap(exported.cast(), like ? like : nb::none());
}

nb::str text_of(std::string_view bytes) {
    PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
    if (text == nullptr) throw nb::python_error();
    return nb::steal<nb::str>(text);
}

}  // namespace tegula::python
