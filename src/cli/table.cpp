#include "cli/table.h"

#include <fmt/core.h>

#include <algorithm>

namespace tegula::cli {

std::string format_table(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        // A row's last cell may run on past its column.
        for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    std::string text;
    for (const Row& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            text += fmt::format("  {:<{}}", row[i], i + 1 < row.size() ? widths[i] : 0);
        }
        text += '\n';
    }
    return text;
}

}  // namespace tegula::cli
