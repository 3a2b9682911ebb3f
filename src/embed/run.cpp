// One call, from the caller's arrays to its results.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "embed/layout.h"
#include "embed/session.h"

namespace tegula::embed {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_polls = 50ms;

driver::Value in_place(const View& view) {
    // An empty array may have no address, and a job takes that for a missing argument.
    alignas(16) static std::byte nothing;
    return {view.type, view.shape, {view.data != nullptr ? view.data : &nothing, [](void*) {}}};
}

/// A job while it has a caller's arrays.
class Visit {
public:
    Visit(Session& session, Session::Ready& ready, const syntax::Declaration& kernel, const Extras& extras)
        : session_(session), ready_(ready), job_(*ready.job), kernel_(kernel), extras_(extras) {}
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() {
        try {
            // Kernels that are still queued use the caller's arrays.
            if (!finished_) session_.machine().backend().finish();
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the error in flight says more
        }
        job_.release();
    }

    void pass_arrays(const Binder& binder) {
        for (const auto& [name, value] : ready_.array_defaults) job_.lend_argument(name, value);
        for (std::size_t i = 0; i < kernel_.parameters.size(); ++i) {
            const Binder::Bound& bound = binder.bound()[i];
            if (bound.array != nullptr) pass(kernel_.parameters[i].name, *bound.array, bound.type);
        }
        for (std::size_t i = 0; i < extras_.out.size(); ++i) {
            if (is_offered(i)) job_.offer_result(kernel_.results[i], in_place(*extras_.out[i]));
        }
    }

    void run() {
        next_poll_ = std::chrono::steady_clock::now() + time_between_polls;
        job_.run([this](double) {
            if (!extras_.poll || std::chrono::steady_clock::now() < next_poll_) return;
            extras_.poll();
            next_poll_ = std::chrono::steady_clock::now() + time_between_polls;
        });
        finished_ = true;
    }

    std::vector<Tensor> take_results(int home) {
        std::vector<Tensor> results = ready_.results;
        // A place may overlap an argument in which a later result still lies, so none is filled before all are taken.
        std::vector<std::pair<Array, const View*>> deliveries;
        for (std::size_t i = 0; i < results.size(); ++i) {
            if (is_offered(i)) continue;
            driver::Value value = job_.take_result(kernel_.results[i]);
            if (i < extras_.out.size() && extras_.out[i]) {
                deliveries.emplace_back(session_.machine().download(value), &*extras_.out[i]);
            } else if (session_.holds(home)) {
                results[i] = session_.hand_over(std::move(value));
            } else {
                results[i] = deliver(session_.machine().download(value), home);
            }
        }
        for (const auto& [array, place] : deliveries) deliver(array, *place);
        return results;
    }

private:
    bool is_offered(std::size_t result) const {
        return result < extras_.out.size() && extras_.out[result] && session_.holds(extras_.out[result]->gpu) &&
               is_contiguous(*extras_.out[result]);
    }

    bool is_overwritten(const View& view) const {
        for (std::size_t i = 0; i < extras_.out.size(); ++i) {
            if (is_offered(i) && extras_.out[i]->data == view.data && extras_.out[i]->type == view.type &&
                extras_.out[i]->shape == view.shape)
                return true;
        }
        return false;
    }

    void pass(const std::string& name, const View& view, Type type) {
        driver::Machine& machine = session_.machine();
        if (view.data == nullptr && std::ranges::count(view.shape, 0) == 0)
            throw UsageError(fmt::format("kernel '{}' needs a value for '{}'", kernel_.name, name));
        const bool plain = is_plain(view, type);
        if (plain && session_.holds(view.gpu)) {
            return is_overwritten(view) ? job_.give_argument(name, in_place(view))
                                        : job_.lend_argument(name, in_place(view));
        }
        if (!view.shape.empty()) count_conversion();
        driver::Value copy = machine.allocate(type, view.shape, fmt::format("a copy of '{}'", name));
        if (view.gpu == on_host && session_.holds(on_host)) {
            convert(view, type, copy.memory.get(), name);
        } else if (view.gpu == on_host && plain) {
            machine.backend().upload(copy.memory.get(), view.data, copy.bytes());
        } else {
            machine.backend().upload(copy.memory.get(), fetch(view, type, name).data.get(), copy.bytes());
        }
        job_.give_argument(name, std::move(copy));
    }

    Session& session_;
    Session::Ready& ready_;
    driver::ResidentJob& job_;
    const syntax::Declaration& kernel_;
    const Extras& extras_;
    std::chrono::steady_clock::time_point next_poll_;
    bool finished_ = false;
};

void pass_on_warnings(Session& session, const Extras& extras) {
    for (const std::string& warning : session.take_warnings()) {
        if (extras.warn) extras.warn(warning);
    }
}

}  // namespace

void check_places(const syntax::Declaration& kernel, const std::vector<Tensor>& results,
                  std::span<const std::optional<View>> places) {
    if (places.size() > results.size())
        throw UsageError(fmt::format("kernel '{}' is given more arrays to fill than it has results", kernel.name));
    for (std::size_t i = 0; i < places.size(); ++i) {
        if (!places[i]) continue;
        const View& place = *places[i];
        const auto refuse = [&](const std::string& fault) {
            return Error(fmt::format("the array for the result '{}' must be {}", kernel.results[i], fault));
        };
        if (place.encoding != View::Encoding::Native)
            throw refuse(fmt::format("{}, in this machine's byte order", type_name(results[i].type)));
        if (place.type != results[i].type || place.shape != results[i].shape) {
            throw refuse(fmt::format("{}, but is {}", format_type(results[i].type, results[i].shape),
                                     format_type(place.type, place.shape)));
        }
        if (place.gpu != on_host && !is_contiguous(place)) throw refuse("contiguous, since it is on a GPU");
    }
}

std::vector<Tensor> Kernel::run(const Arguments& arguments, const Settings& settings, const Extras& extras) const {
    const DefaultFloats floats;
    const Binder binder(*this, arguments, true);
    const int home = home_of(arguments);
    const driver::Options options = settings.options_for(home);
    const Lease session(options);
    Session::Ready& ready = session->ready(*this, binder, settings, options.schedule);
    pass_on_warnings(*session, extras);
    check_places(declaration_, ready.results, extras.out);
    Visit visit(*session, ready, declaration_, extras);
    visit.pass_arrays(binder);
    visit.run();
    return visit.take_results(home);
}

std::vector<Tensor> Kernel::prepare(const Arguments& arguments, const Settings& settings, const Extras& extras) const {
    const DefaultFloats floats;
    const Binder binder(*this, arguments, false);
    const driver::Options options = settings.options_for(home_of(arguments));
    const Lease session(options);
    const Session::Ready& ready = session->ready(*this, binder, settings, options.schedule);
    pass_on_warnings(*session, extras);
    return ready.results;
}

}  // namespace tegula::embed
