// tegula._core, which python/tegula/_core.pyi describes.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/main.h"
#include "cli/ranks.h"
#include "embed/process.h"
#include "embed/stream.h"
#include "gil.h"
#include "ranks.h"
#include "report/page.h"
#include "syntax/modules.h"

namespace tegula::python {
namespace {

using embed::Extras;
using embed::Settings;

/// Paths and sources cross as bytes, since they need not be UTF-8.
std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Work>
auto compiling(const Work& work) {
    std::optional<decltype(work())> result;
    without_gil([&](Extras&) {
        const embed::Compiling guard;
        result.emplace(work());
    });
    return std::move(*result);
}

nb::list run(const Entry& entry, const Settings& settings, const nb::tuple& out, const nb::tuple& positional,
             const nb::dict& named) {
    Loans loans;
    const embed::Arguments arguments = loans.arguments(*entry.kernel, positional, named);
    std::vector<std::optional<embed::View>> places(out.size());
    for (std::size_t i = 0; i < places.size(); ++i)
        places[i] = loans.place(out[i], entry.kernel->declaration().results.at(i));
    std::vector<embed::Tensor> tensors;
    without_gil([&](Extras& extras) {
        extras.out = places;
        tensors = entry.kernel->run(arguments, settings, extras);
    });
    nb::list results;
    for (std::size_t i = 0; i < tensors.size(); ++i)
        results.append(i < places.size() && places[i] ? out[i] : to_python(std::move(tensors[i]), loans.like()));
    return results;
}

struct Plan {
    ir::Call call;
    driver::Options options;
    plan::Report report;
    std::optional<cluster::Forecast> forecast;  ///< For several ranks, of which `call` is then one's costliest.
    std::string name;

    template <class Print>
    nb::str text(const Print& print) const {
        return text_of(compiling([&] {
            std::optional<embed::UsingTarget> in_use;
            if (options.device.empty()) in_use.emplace(options.target);
            return print(call, options);
        }));
    }
};

Plan explain(const Entry& entry, const Settings& settings, const nb::tuple& positional, const nb::dict& named,
             int ranks) {
    Loans loans;
    const embed::Arguments arguments = loans.arguments(*entry.kernel, positional, named);
    Plan plan{.options = settings.options_for(entry.kernel->home_of(arguments))};
    without_gil([&](Extras& extras) {
        const embed::Compiling guard;
        std::optional<embed::UsingTarget> in_use;
        if (plan.options.device.empty()) in_use.emplace(plan.options.target);
        plan.call = entry.kernel->bind(arguments);
        driver::Options heard = plan.options;
        heard.warn = extras.warn;
        plan.name = plan.call.kernel.name;
        if (ranks == 1) {
            plan.report = driver::explain(plan.call, heard);
            return;
        }
        plan.forecast = cluster::forecast(plan.call, ranks, network::usual_link(heard.warn), heard);
        if (const auto& main_call = plan.forecast->cut.chosen().main_call) plan.call = *main_call;
        plan.options = cluster::within_rank(plan.options);
    });
    plan.options.warn = [](const std::string&) {};
    return plan;
}

class Stream {
public:
    Stream(const Entry& entry, const Settings& settings, const nb::tuple& positional, const nb::dict& named)
        : kernel_(entry.kernel) {
        Loans loans;
        const embed::Arguments fixed = loans.arguments(*kernel_, positional, named);
        without_gil([&](Extras&) { stream_.emplace(kernel_, fixed, settings); });
    }

    nb::list push(const nb::tuple& positional, const nb::dict& named) {
        Loans loans;
        const embed::Arguments entries = loans.arguments(*kernel_, positional, named, &stream_->streamed());
        Pieces pieces;
        without_gil([&](Extras& extras) { pieces = stream_->push(entries, extras); });
        if (!std::exchange(has_begun_, true)) like_ = nb::borrow(loans.like());
        return list_of(std::move(pieces));
    }

    nb::list flush() {
        Pieces pieces;
        without_gil([&](Extras& extras) { pieces = stream_->flush(extras); });
        return list_of(std::move(pieces));
    }

private:
    using Pieces = std::vector<std::optional<embed::Tensor>>;

    nb::list list_of(Pieces pieces) const {
        nb::list list;
        for (auto& piece : pieces) list.append(piece ? to_python(std::move(*piece), like_) : nb::none());
        return list;
    }

    std::shared_ptr<const embed::Kernel> kernel_;
    std::optional<embed::Stream> stream_;
    bool has_begun_ = false;
    nb::object like_;
};

/// (the file's comment, [(entry, name, is_kernel, signature, comment, parameters, results)])
nb::tuple contents_of(const embed::Program& program) {
    nb::list functions;
    for (const auto& kernel : program.functions()) {
        const syntax::Declaration& declared = kernel->declaration();
        nb::list parameters;
        for (const auto& parameter : declared.parameters) {
            parameters.append(
                nb::make_tuple(text_of(parameter.name), text_of(parameter.type_text), text_of(parameter.default_text)));
        }
        functions.append(nb::make_tuple(Entry{kernel}, text_of(declared.name), declared.is_kernel,
                                        text_of(declared.text), text_of(declared.comment), parameters,
                                        declared.results));
    }
    return nb::make_tuple(text_of(program.comment()), functions);
}

int run_command(const std::vector<nb::bytes>& words) {
    std::vector<std::string> texts(words.size());
    std::vector<char*> pointers(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = (texts[i] = string_of(words[i])).data();
    return cli::run_command(static_cast<int>(words.size()), pointers.data());
}

void translate(const std::exception_ptr& failure, void* /*payload*/) {
    try {
        std::rethrow_exception(failure);
    } catch (const Error& error) {
        const char* name = dynamic_cast<const UsageError*>(&error) != nullptr ? "UsageError" : "Error";
        PyErr_SetObject(nb::module_::import_("tegula._errors").attr(name).ptr(), text_of(error.what()).ptr());
    }
}

void define_programs(nb::module_& module) {
    module.def("read_source", [](const nb::bytes& path) {
        const std::string text = compiling([name = string_of(path)] { return syntax::read_source(name); });
        return nb::bytes(text.data(), text.size());
    });
    module.def("parse", [](const nb::bytes& text, const nb::bytes& name) {
        const SourceFile source{string_of(name), string_of(text)};
        return contents_of(compiling([&] { return embed::Program::parse(source.text, source.name); }));
    });
    module.def("standard", [](const std::string& name) {
        return contents_of(compiling([&] { return embed::Program::standard(name); }));
    });
    nb::class_<Settings>(module, "Settings")
        .def(
            "__init__",
            [](Settings* self, const std::string& target, const nb::bytes& device, std::optional<int> gpu, int threads,
               const std::string& schedule) {
                new (self) Settings(compiling(
                    [&, file = string_of(device)] { return Settings(target, file, gpu, threads, schedule); }));
            },
            nb::arg("target"), nb::arg("device"), nb::arg("gpu").none(), nb::arg("threads"), nb::arg("schedule"));
    nb::class_<Entry>(module, "Entry").def("run", run).def("explain", explain);
    nb::class_<Stream>(module, "Stream")
        .def(nb::init<const Entry&, const Settings&, const nb::tuple&, const nb::dict&>())
        .def("push", &Stream::push)
        .def("flush", &Stream::flush);
}

void define_plans(nb::module_& module) {
    const auto document = [](const ir::Call& call, const driver::Options& options) {
        return report::document(call, options);
    };
    nb::class_<Plan>(module, "Plan")
        .def("text",
             [](const Plan& plan) {
                 return text_of(plan.forecast ? cli::describe_forecast(plan.name, *plan.forecast)
                                              : cli::describe_plan(plan.name, plan.report));
             })
        .def("json",
             [](const Plan& plan) {
                 return text_of(plan.forecast ? cli::forecast_json(*plan.forecast) : cli::explain_json(plan.report));
             })
        .def("source", [](const Plan& plan) { return plan.text(driver::generated_source); })
        .def("fragment", [](const Plan& plan) { return plan.text(report::fragment); })
        .def("document", [=](const Plan& plan) { return plan.text(document); });
}

}  // namespace
}  // namespace tegula::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
    using namespace tegula;
    using namespace tegula::python;
    // Kernels live in modules and in daemon threads until the process ends.
    nb::set_leak_warnings(false);
    nb::register_exception_translator(translate);
    module.attr("version") = TEGULA_VERSION;
    define_programs(module);
    define_plans(module);
    define_ranks(module);
    module.def("run_command", run_command);
    module.def("release", [] { without_gil([](embed::Extras&) { embed::release(); }); });
    module.def("statistics", [] {
        const embed::Statistics counts = embed::statistics();
        return nb::make_tuple(counts.plans, counts.modules, counts.compilations, counts.conversions);
    });
}
