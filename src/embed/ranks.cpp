#include "embed/ranks.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "cluster/reshare.h"
#include "cluster/whole.h"
#include "embed/layout.h"
#include "embed/session.h"
#include "network/mpi.h"

namespace tegula::embed {
namespace {

using cluster::Box;

constexpr std::size_t most_remembered_choices = 256;

Box box_at(const Shape& origin, const Shape& shape) {
    Box box;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) box.push_back({origin[axis], origin[axis] + shape[axis]});
    return box;
}

/// The cells of `box` in the parameter's type, from a view whose first cell is that of `held`.
Array fetch_box(View view, const Box& held, const Box& box, Type type, const std::string& name) {
    if (view.strides.empty()) {
        view.strides.resize(view.shape.size());
        std::int64_t stride = element_bytes(view);
        for (std::size_t axis = view.shape.size(); axis-- > 0; stride *= view.shape[axis]) view.strides[axis] = stride;
    }
    Shape origin;
    for (std::size_t axis = 0; axis < box.size(); ++axis) {
        view.data = static_cast<std::byte*>(view.data) + (box[axis].begin - held[axis].begin) * view.strides[axis];
        origin.push_back(box[axis].begin);
    }
    view.shape = cluster::shape_of(box);
    try {
        return fetch(view, type, name);
    } catch (const Error& error) {
        if (std::ranges::count(origin, 0) == std::ssize(origin)) throw;
        throw Error(fmt::format("{} (in the block that starts at [{}])", error.message(), fmt::join(origin, ", ")));
    }
}

/// The boxes that the ranks hold of an argument, and the whole's shape.
std::pair<std::vector<Box>, Shape> locate(network::Communicator& network, const View& view, const Whereabouts& where,
                                          const std::string& name) {
    const Shape zeros(view.shape.size());
    const bool is_stacked = where.origin.empty() || where.whole.empty();
    std::vector<Box> mine = {box_at(zeros, view.shape)};
    if (!is_stacked) {
        bool fits = where.origin.size() == zeros.size() && where.whole.size() == zeros.size();
        for (std::size_t axis = 0; fits && axis < zeros.size(); ++axis)
            fits = where.origin[axis] >= 0 && where.whole[axis] >= 0 &&
                   where.origin[axis] <= where.whole[axis] - view.shape[axis];
        if (!fits) {
            throw Error(fmt::format("the part of '{}' on rank {} is [{}] at [{}], which is not within [{}]", name,
                                    network.rank(), fmt::join(view.shape, ", "), fmt::join(where.origin, ", "),
                                    fmt::join(where.whole, ", ")));
        }
        mine = {box_at(where.origin, view.shape), box_at(zeros, where.whole)};
    }
    std::vector<Box> held;
    std::int64_t rows = 0;
    for (const std::vector<Box>& theirs : cluster::all_gather_boxes(network, mine)) {
        const bool agrees = theirs.size() == mine.size() && theirs[0].size() == zeros.size() &&
                            std::equal(mine.back().begin() + (is_stacked ? 1 : 0), mine.back().end(),
                                       theirs.back().begin() + (is_stacked ? 1 : 0));
        if (!agrees) {
            throw Error(fmt::format("the parts of '{}' on ranks {} and {} are not of one array", name, network.rank(),
                                    held.size()));
        }
        Box& box = held.emplace_back(theirs[0]);
        if (is_stacked) box[0] = {rows, rows + box[0].size()};
        rows = box[0].end;
    }
    Shape whole = is_stacked ? view.shape : where.whole;
    if (is_stacked) whole[0] = rows;
    return {held, whole};
}

}  // namespace

class Ranks::Call {
public:
    Call(Ranks& ranks, const Kernel& kernel, const Arguments& arguments, const Extras& extras)
        : ranks_(ranks),
          team_(*ranks.team_),
          kernel_(kernel),
          given_(arguments),
          outlines_(arguments),
          extras_(extras) {}

    void locate_parts(const std::map<std::string, Whereabouts>& parts, bool gives_parts) {
        std::string manner = gives_parts ? "parts" : "whole";
        for (const auto& entry : parts) manner += " " + entry.first;
        team_.require_same(manner, "arguments as parts, or ask for their results in different ways");
        for (const auto& [name, where] : parts) {
            auto* view = std::get_if<View>(&outlines_.at(kernel_.position_of(name)));
            if (view == nullptr || view->shape.empty())
                throw UsageError(fmt::format("the part of '{}' must be an array with at least one axis", name));
            std::tie(held_[name], view->shape) = locate(team_.network(), *view, where, name);
        }
    }

    void run(const Settings& settings) {
        const driver::Options asked = settings.options_for(kernel_.home_of(given_));
        driver::Options options = team_.settle(asked, settings.names_gpu() || kernel_.home_of(given_) != on_host);
        options.warn = extras_.warn;
        const UsingTarget in_use(options.target);
        const Binder binder(kernel_, outlines_, true);
        std::optional<Compiling> compiling(std::in_place);
        ir::Call call = binder.call();
        check_places(call);
        NamedArrays defaults = take_arrays(binder, call);
        team_.require_same(cluster::outline_text(call) + settings.pins() + borders_of(binder),
                           "kernels, shapes, numbers or schedules");
        const ranks::Split split(call);
        const std::string key =
            fmt::format("{} {} {} {}", binder.key(), settings.pins(), name_of(options.target), options.device);
        ranks::Runner runner(split, choice_for(key, split, options), team_.network(), cluster::within_rank(options));
        compiling.reset();

        for (const auto& [name, array] : defaults) runner.set_parameter(name, array);
        fill(binder, runner);
        constexpr std::chrono::milliseconds time_between_polls(50);
        auto next_poll = std::chrono::steady_clock::now() + time_between_polls;
        runner.run(
            [&](double) {
                if (!extras_.poll || std::chrono::steady_clock::now() < next_poll) return;
                extras_.poll();
                next_poll = std::chrono::steady_clock::now() + time_between_polls;
            },
            false);
        for (const std::string& name : kernel_.declaration().results) results_.push_back(runner.result(name));
    }

    std::vector<Share> take_results(bool gives_parts) {
        std::vector<Share> shares;
        std::set<const std::byte*> taken;
        for (std::size_t i = 0; i < results_.size(); ++i) {
            const ranks::Part part = std::move(results_[i]);
            const std::string purpose = fmt::format("the result '{}'", kernel_.declaration().results[i]);
            Array values = gives_parts ? part.values : cluster::gather_everywhere(team_.network(), part, purpose);
            Share& share = shares.emplace_back(Share{{values.type, values.shape}, {{}, part.whole}});
            for (const ranks::Cells& cells : part.region)
                share.whereabouts.origin.push_back(gives_parts ? cells.hull().begin : 0);
            if (i < extras_.out.size() && extras_.out[i]) {
                deliver(values, *extras_.out[i]);
                continue;
            }
            // A result is its holder's alone, and has an address even if it is empty.
            if (!values.data || !taken.insert(values.data.get()).second) {
                const Array copy = Array::zeros(values.type, values.shape, purpose);
                std::copy_n(values.data.get(), values.bytes(), copy.data.get());
                values = copy;
            }
            share.tensor = deliver(values, kernel_.home_of(given_));
        }
        return shares;
    }

private:
    static std::string borders_of(const Binder& binder) {
        std::string text;
        for (const Binder::Bound& bound : binder.bound()) text += bound.border != nullptr ? " " + *bound.border : "";
        return text;
    }

    void check_places(const ir::Call& call) const {
        std::vector<Tensor> results;
        for (const ir::Result& result : call.kernel.results) {
            const Array outline = ir::outline_of(call.kernel, call.arguments, result.var);
            results.push_back({outline.type, outline.shape});
        }
        embed::check_places(kernel_.declaration(), results, extras_.out);
    }

    /// Gives the call its complex scalars, and takes from it the arrays that are defaults.
    NamedArrays take_arrays(const Binder& binder, ir::Call& call) const {
        const auto& parameters = kernel_.declaration().parameters;
        for (std::size_t i = 0; i < parameters.size(); ++i) {
            const Binder::Bound& bound = binder.bound()[i];
            if (bound.array != nullptr && bound.array->shape.empty())
                call.arguments[parameters[i].name] = fetch(*bound.array, bound.type, parameters[i].name);
        }
        NamedArrays defaults;
        for (auto& [name, array] : call.arguments) {
            if (array.shape.empty() || !array.data) continue;
            defaults[name] = array;
            array.data.reset();
        }
        return defaults;
    }

    ranks::Choice choice_for(const std::string& key, const ranks::Split& split, const driver::Options& options) {
        std::map<std::string, ranks::Choice>& choices = ranks_.choices_;
        const auto known = choices.find(key);
        // Ranks that loaded their programs in different ways may remember different things.
        const std::vector<std::string> remembered =
            team_.network().all_gather(known != choices.end() ? cluster::schedule_of(known->second) : "");
        if (known != choices.end() && std::ranges::count(remembered, remembered[0]) == std::ssize(remembered))
            return known->second;
        const cluster::Team::Agreed agreed = team_.choose(split, options);
        for (const plan::DroppedPin& dropped : agreed.report.dropped_pins) {
            if (extras_.warn) extras_.warn(describe(dropped));
        }
        if (choices.size() == most_remembered_choices) choices.clear();
        return choices[key] = agreed.choice;
    }

    void fill(const Binder& binder, ranks::Runner& runner) {
        const auto& parameters = kernel_.declaration().parameters;
        for (std::size_t i = 0; i < parameters.size(); ++i) {
            const Binder::Bound& bound = binder.bound()[i];
            if (bound.array == nullptr || bound.array->shape.empty()) continue;
            const std::string& name = parameters[i].name;
            const View& view = std::get<View>(given_[i]);
            const auto boxes = held_.find(name);
            const Box held = boxes != held_.end() ? boxes->second[team_.network().rank()]
                                                  : box_at(Shape(view.shape.size()), view.shape);
            const auto read = [&](const Box& box) { return fetch_box(view, held, box, bound.type, name); };
            if (boxes == held_.end()) {
                cluster::fill_part(runner.parameter(name), read);
            } else {
                cluster::reshare(team_.network(), boxes->second, read, runner.parameter(name), name);
            }
        }
    }

    Ranks& ranks_;
    cluster::Team& team_;
    const Kernel& kernel_;
    const Arguments& given_;
    Arguments outlines_;  ///< With the whole's shape in place of a part's.
    const Extras& extras_;
    std::map<std::string, std::vector<Box>> held_;
    std::vector<ranks::Part> results_;
};

Ranks::Ranks(int fortran_handle) : network_(network::adopt_mpi(fortran_handle)) {
    network_->together([&] { team_.emplace(*network_); });
}

std::vector<Ranks::Share> Ranks::run(const Kernel& kernel, const Arguments& arguments,
                                     const std::map<std::string, Whereabouts>& parts, bool gives_parts,
                                     const Settings& settings, const Extras& extras) {
    const std::lock_guard lock(mutex_);
    const DefaultFloats floats;
    std::vector<Share> shares;
    network_->together([&] {
        if (gives_parts && !extras.out.empty())
            throw UsageError("results that come as parts cannot fill the arrays of out");
        Call call(*this, kernel, arguments, extras);
        call.locate_parts(parts, gives_parts);
        call.run(settings);
        shares = call.take_results(gives_parts);
    });
    return shares;
}

void Ranks::fail(const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    network_->together([&] { std::rethrow_exception(failure); });
}

}  // namespace tegula::embed
