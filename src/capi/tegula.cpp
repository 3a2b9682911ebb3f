// The C library, over src/embed. No exception leaves it.

#include "tegula/tegula.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "embed/embed.h"
#include "embed/process.h"
#include "support/suggest.h"

using namespace tegula;

struct tegula_program {
    embed::Program program;
};

struct tegula_call {
    std::shared_ptr<const embed::Kernel> kernel;
    std::map<std::string, std::string> options;
    embed::Settings settings;
    embed::Arguments arguments;
    std::vector<std::optional<embed::View>> places;
    std::exception_ptr refusal;  ///< Of a setter, for the next plan or run to repeat.

    std::vector<embed::Tensor> results;
    std::vector<std::optional<embed::View>> filled;  ///< The places of the latest run.
    std::string schedule;
};

namespace {

constexpr int most_axes = 8;

static_assert(TEGULA_BOOL - 1 == static_cast<int>(Type::Bool) && TEGULA_C128 - 1 == static_cast<int>(Type::C128));

thread_local std::string message;
thread_local const char* last_error = "";

/// A handle that an earlier failure left null.
struct NoHandle {};

int fail(int status, const char* prefix, const char* text) noexcept {
    try {
        last_error = (message = std::string(prefix) + text).c_str();
    } catch (const std::bad_alloc&) {
        last_error = "error: not enough memory";
    }
    return status;
}

template <class Work>
int guarded(const Work& work) noexcept {
    try {
        work();
        return 0;
    } catch (const NoHandle&) {
        return *last_error != '\0' ? 2 : fail(2, "error: ", "the program or the call is NULL");
    } catch (const UsageError& error) {
        return fail(2, "", error.what());
    } catch (const Error& error) {
        return fail(1, "", error.what());
    } catch (const std::bad_alloc&) {
        return fail(1, "error: ", "not enough memory");
    } catch (const std::exception& error) {
        return fail(1, "error: ", error.what());
    }
}

template <class Work>
auto* made(const Work& work) noexcept {
    decltype(work()) result = nullptr;
    guarded([&] { result = work(); });
    return result;
}

template <class Handle>
Handle& held(Handle* handle) {
    if (handle == nullptr) throw NoHandle{};
    return *handle;
}

template <class T>
T* given(T* pointer, std::string_view what) {
    if (pointer == nullptr) throw UsageError(fmt::format("{} is NULL", what));
    return pointer;
}

template <class Work>
int setting(tegula_call* call, const Work& work) {
    return guarded([&] {
        held(call);
        try {
            work();
        } catch (...) {
            if (!call->refusal) call->refusal = std::current_exception();
            throw;
        }
    });
}

template <class Make>
int set_argument(tegula_call* call, const char* name, const Make& make) {
    return setting(call, [&] {
        const std::size_t position = call->kernel->position_of(given(name, "the argument's name"));
        call->arguments.resize(std::max(call->arguments.size(), position + 1));
        call->arguments[position] = make();
    });
}

tegula_call& ready(tegula_call* call) {
    if (held(call).refusal) std::rethrow_exception(std::exchange(call->refusal, nullptr));
    return *call;
}

embed::View view_of(const tegula_array& array, std::string_view name) {
    const auto require = [&](bool holds, std::string_view fault) {
        if (!holds) throw UsageError(fmt::format("the array for '{}' has {}", name, fault));
    };
    require(array.type >= TEGULA_BOOL && array.type <= TEGULA_C128, "an unknown type");
    require(array.rank >= 0 && array.rank <= most_axes, "a rank that is not from 0 to 8");
    require(array.rank == 0 || array.shape != nullptr, "no shape");
    require(array.memory >= TEGULA_HOST, "an unknown kind of memory");
    embed::View view{static_cast<Type>(array.type - 1), {array.shape, array.shape + array.rank}, array.data};
    require(std::ranges::none_of(view.shape, [](std::int64_t extent) { return extent < 0; }), "a negative extent");
    checked_bytes(view.type, view.shape, fmt::format("'{}'", name));
    if (array.strides != nullptr) view.strides.assign(array.strides, array.strides + array.rank);
    view.gpu = array.memory == TEGULA_HOST ? embed::on_host : array.memory - TEGULA_CUDA;
    return view;
}

std::size_t result_position(const tegula_call& call, const char* name) {
    const syntax::Declaration& kernel = call.kernel->declaration();
    if (name == nullptr && kernel.results.size() == 1) return 0;
    if (name == nullptr)
        throw UsageError(fmt::format("kernel '{}' has several results ({}); name one", kernel.name,
                                     fmt::join(kernel.results, ", ")));
    const auto found = std::ranges::find(kernel.results, name);
    if (found == kernel.results.end())
        throw UsageError(
            fmt::format("kernel '{}' has no result '{}'{}", kernel.name, name, did_you_mean(name, kernel.results)));
    return found - kernel.results.begin();
}

embed::Settings settings_from(const std::map<std::string, std::string>& options) {
    const auto text = [&](const char* name, const char* otherwise) {
        return options.contains(name) ? options.at(name) : otherwise;
    };
    const auto number = [&](const char* name, int least) -> std::optional<int> {
        if (!options.contains(name)) return std::nullopt;
        const std::string& digits = options.at(name);
        int value = 0;
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
        if (error == std::errc() && end == digits.data() + digits.size() && value >= least) return value;
        throw UsageError(
            fmt::format("the option '{}' takes a whole number, {} or more, not '{}'", name, least, digits));
    };
    const embed::Compiling compiling;
    return {text("target", "auto"), text("device", ""), number("gpu", 0), number("threads", 1).value_or(0),
            text("schedule", "")};
}

}  // namespace

const char* tegula_version() { return TEGULA_VERSION; }

const char* tegula_error() { return last_error; }

tegula_program* tegula_load(const char* path) {
    return made([&] { return new tegula_program{embed::Program::load(given(path, "the path"))}; });
}

tegula_program* tegula_parse(const char* source, const char* name) {
    return made([&] {
        return new tegula_program{
            embed::Program::parse(given(source, "the source"), name != nullptr ? name : "source.teg")};
    });
}

void tegula_free_program(tegula_program* program) { delete program; }

tegula_call* tegula_new_call(const tegula_program* program, const char* kernel) {
    return made([&] { return new tegula_call{held(program).program.find(kernel != nullptr ? kernel : "")}; });
}

void tegula_free_call(tegula_call* call) { delete call; }

int tegula_set_option(tegula_call* call, const char* name, const char* value) {
    return setting(call, [&] {
        const std::vector<std::string> known = {"target", "device", "gpu", "threads", "schedule"};
        if (std::ranges::count(known, given(name, "the option's name")) == 0)
            throw UsageError(fmt::format("unknown option '{}'; there are {}", name, fmt::join(known, ", ")));
        std::map<std::string, std::string> options = call->options;
        options.erase(name);
        if (value != nullptr) options[name] = value;
        call->settings = settings_from(options);
        call->options = std::move(options);
    });
}

int tegula_set_int(tegula_call* call, const char* name, int64_t value) {
    return set_argument(call, name, [&] { return embed::Number{Scalar::integer(Type::I64, value)}; });
}

int tegula_set_float(tegula_call* call, const char* name, double value) {
    return set_argument(call, name, [&] { return embed::Number{{Type::F64, std::bit_cast<std::uint64_t>(value)}}; });
}

int tegula_set_border(tegula_call* call, const char* name, const char* mode) {
    return set_argument(call, name, [&] { return std::string(given(mode, "the border mode")); });
}

int tegula_set_array(tegula_call* call, const char* name, const tegula_array* array) {
    return set_argument(call, name, [&] { return view_of(*given(array, "the array"), name); });
}

int tegula_set_result(tegula_call* call, const char* name, const tegula_array* array) {
    return setting(call, [&] {
        const std::vector<std::string>& names = call->kernel->declaration().results;
        const std::size_t position = result_position(*call, name);
        call->places.resize(names.size());
        std::optional<embed::View> place;
        if (array != nullptr) place = view_of(*array, names[position]);
        if (place && place->data == nullptr && std::ranges::count(place->shape, 0) == 0)
            throw UsageError(fmt::format("the array for '{}' has no data", names[position]));
        call->places[position] = std::move(place);
    });
}

int tegula_plan(tegula_call* call) {
    return guarded([&] {
        held(call).results.clear();
        call->filled.clear();
        call->results = ready(call).kernel->prepare(call->arguments, call->settings);
    });
}

const char* tegula_explain(tegula_call* call, double* seconds) {
    return made([&] {
        const embed::Kernel& kernel = *ready(call).kernel;
        const ir::Call bound = kernel.bind(call->arguments);
        const embed::Compiling compiling;
        const plan::Report report = driver::explain(bound, call->settings.options_for(kernel.home_of(call->arguments)));
        if (seconds != nullptr) *seconds = report.predicted_seconds;
        return (call->schedule = report.schedule).c_str();
    });
}

int tegula_run(tegula_call* call) {
    return guarded([&] {
        // The latest results may be this run's arguments.
        const std::vector<embed::Tensor> earlier = std::exchange(held(call).results, {});
        call->filled = ready(call).places;
        call->results = call->kernel->run(call->arguments, call->settings, {call->filled});
    });
}

int tegula_get_result(const tegula_call* call, const char* name, tegula_array* array) {
    return guarded([&] {
        const std::size_t position = result_position(held(call), name);
        if (call->results.empty()) throw UsageError("the call has no results until a plan or a run succeeds");
        const embed::Tensor& result = call->results[position];
        const embed::View* place =
            position < call->filled.size() && call->filled[position] ? &*call->filled[position] : nullptr;
        const int gpu = place != nullptr ? place->gpu : result.gpu;
        *given(array, "the array") = {place != nullptr ? place->data : result.memory.get(),
                                      static_cast<std::int32_t>(result.type) + 1,
                                      static_cast<std::int32_t>(result.shape.size()),
                                      result.shape.data(),
                                      place != nullptr && !place->strides.empty() ? place->strides.data() : nullptr,
                                      gpu == embed::on_host ? TEGULA_HOST : TEGULA_CUDA + gpu};
    });
}

void tegula_release() { guarded(embed::release); }
