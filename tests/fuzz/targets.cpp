#include "fuzz/targets.h"

#include <stdexcept>
#include <vector>

#include "io/format.h"
#include "io/literal.h"
#include "streamit/program.h"
#include "syntax/program.h"

namespace tegula::fuzz {
namespace {

void require(bool promise, const std::string& broken) {
    if (!promise) throw std::logic_error(broken);
}

/// Parameters of each kind of type, with sizes known and unknown.
const std::vector<io::Request>& requests() {
    static const std::vector<io::Request> all = {
        {"a", Type::F64, {}},
        {"a", Type::F32, {{"N"}}},
        {"a", Type::U64, {{"N"}}},
        {"a", Type::F64, {{"H"}, {"W"}}},
        {"a", Type::C64, {{"H"}, {"W"}}},
        {"a", Type::I8, {{"H", 2}, {"W", 3}}, true},
        {"a", Type::Bool, {{"D"}, {"H", 2}, {"W", 2}}, true},
    };
    return all;
}

template <class Read>
bool try_requests(Read read) {
    bool accepted = false;
    for (const io::Request& request : requests()) {
        try {
            const Array array = read(request);
            require(array.type == request.type && array.shape.size() == request.axes.size() && array.data,
                    "an array is not of its parameter's type and rank");
            for (std::int64_t i = 0; array.type == Type::Bool && i < array.size(); ++i) {
                require(array.as<std::uint8_t>()[i] <= 1, "a bool is neither 0 nor 1");
            }
            accepted = true;
        } catch (const Error& error) {
            require(error.message().find('\n') == std::string::npos, "a message has several lines: " + error.message());
            require(!error.message().starts_with("not enough memory"), "a small file asked for all the memory");
        }
    }
    return accepted;
}

bool try_file(const std::string& name, const std::string& bytes) {
    const io::Format& format = *io::locate(name).format;
    return try_requests([&](const io::Request& request) {
        io::Input input(name, bytes);
        return format.read(input, format, request);
    });
}

}  // namespace

bool try_source(const std::string& bytes) {
    try {
        syntax::Program::parse(bytes, "no-such-folder/fuzz.teg").check();
        return true;
    } catch (const Error& error) {
        require(!error.message().starts_with("internal fault"), error.message());
        return false;
    }
}

bool try_streamit(const std::string& bytes) {
    constexpr std::int64_t most_steps = 2'000'000;
    try {
        const auto program = streamit::Program::parse({{"no-such-folder/fuzz.str", bytes}});
        for (const std::string& root : program.roots())
            program.compile(root, {.gpu = bytes.size() % 2 == 0}, most_steps);
        return true;
    } catch (const Error& error) {
        require(std::string_view(error.what()).starts_with("no-such-folder/fuzz.str:"), error.what());
        return false;
    }
}

bool try_npy(const std::string& bytes) { return try_file("fuzz.npy", bytes); }

bool try_text(const std::string& bytes) {
    const bool as_file = try_file(bytes.size() % 2 == 0 ? "fuzz.csv" : "fuzz.txt", bytes);
    const bool as_value = try_requests([&](const io::Request& request) { return io::parse_literal(bytes, request); });
    return as_file || as_value;
}

}  // namespace tegula::fuzz
