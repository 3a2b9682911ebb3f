#pragma once

// A plan as a page to look at. It holds no script and no id, and refers to nothing outside itself.

#include "driver/driver.h"
#include "report/markup.h"

namespace tegula::report {

/// Calls that run one after another, as the parts of a StreamIt program do.
struct Subject {
    struct Part {
        ir::Call call;
        driver::Options options;
    };
    std::string title;
    std::vector<Part> parts;
    std::optional<plan::Report> whole;  ///< Of all the parts. It is needed unless there is just one.
    Table streams;                      ///< A StreamIt program's filters, if it is one.
};

/// A whole HTML file. The calls are planned on the same terms as by driver::explain.
/// `planned`, if it is given, gets the plan's report, which spares its caller a second search.
std::string document(const Subject& subject, plan::Report* planned = nullptr);
std::string document(const ir::Call& call, const driver::Options& options);

/// The same as one element for a notebook, whose styles reach nothing outside it.
std::string fragment(const ir::Call& call, const driver::Options& options);

}  // namespace tegula::report
