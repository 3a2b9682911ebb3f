#pragma once

// A StreamIt graph as `explain` shows it.

#include "cli/table.h"
#include "driver/driver.h"

namespace tegula::streamit {
struct Compiled;
}

namespace tegula::cli {

/// A composite, or one node with its rates in items.
struct OutlineRow {
    int depth = 0;
    std::string name;
    struct Rates {
        std::int64_t pop = 0;
        std::int64_t peek = 0;
        std::int64_t push = 0;
    };
    std::optional<Rates> rates;
    std::int64_t start_firings = 0;
    std::int64_t steady_firings = 0;
    int region = 0;     ///< From 1; 0 if it has none.
    std::string place;  ///< Such as "cpu" or "host", or why it does not run.
    std::string manner;
};

std::vector<OutlineRow> outline_graph(const streamit::Compiled& graph, driver::Target target);

/// A table in which children that are alike share their lines.
std::vector<Row> outline_table(const std::vector<OutlineRow>& rows);

}  // namespace tegula::cli
