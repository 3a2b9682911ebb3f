#include "ranks.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "embed/ranks.h"
#include "gil.h"

namespace tegula::python {
namespace {

using Places = std::map<std::string, std::pair<Shape, Shape>>;

class Ranks {
public:
    explicit Ranks(int fortran_handle) {
        without_gil([&](embed::Extras&) { ranks_.emplace(fortran_handle); });
    }

    /// [(result, origin, the whole's shape)]
    nb::list run(const Entry& entry, const embed::Settings& settings, const nb::tuple& out, const nb::tuple& positional,
                 const nb::dict& named, const Places& parts, bool gives_parts) {
        Loans loans;
        embed::Arguments arguments;
        std::vector<std::optional<embed::View>> places(out.size());
        try {
            arguments = loans.arguments(*entry.kernel, positional, named);
            for (std::size_t i = 0; i < places.size(); ++i)
                places[i] = loans.place(out[i], entry.kernel->declaration().results.at(i));
        } catch (...) {
            // The others are about to wait for this rank.
            without_gil([&, failure = std::current_exception()](embed::Extras&) { ranks_->fail(failure); });
        }
        std::map<std::string, embed::Whereabouts> whereabouts;
        for (const auto& [name, where] : parts) whereabouts[name] = {where.first, where.second};
        std::vector<embed::Ranks::Share> shares;
        without_gil([&](embed::Extras& extras) {
            extras.out = places;
            shares = ranks_->run(*entry.kernel, arguments, whereabouts, gives_parts, settings, extras);
        });
        nb::list results;
        for (std::size_t i = 0; i < shares.size(); ++i) {
            const nb::object value = i < places.size() && places[i]
                                         ? nb::borrow(out[i])
                                         : to_python(std::move(shares[i].tensor), loans.like());
            results.append(nb::make_tuple(value, shares[i].whereabouts.origin, shares[i].whereabouts.whole));
        }
        return results;
    }

private:
    std::optional<embed::Ranks> ranks_;
};

}  // namespace

void define_ranks(nb::module_& module) {
    nb::class_<Ranks>(module, "Ranks").def(nb::init<int>()).def("run", &Ranks::run);
}

}  // namespace tegula::python
