#pragma once

#include <optional>

#include "ranks/cells.h"
#include "runtime/backend.h"

namespace tegula::ranks {

/// Memory that holds some cells of an array.
struct Holder {
    void* memory = nullptr;
    Region cells;
    bool on_host = false;   ///< Otherwise it is the backend's.
    runtime::Memory block;  ///< If it is known, what keeps `memory`.
};

/// Where a region starts, in elements, if it lies in one run among the cells that are held.
std::optional<std::int64_t> start_of_run(const Region& held, const Region& region);

/// Copies the cells of a region, which both hold.
void copy_cells(runtime::Backend& backend, const Holder& to, const Holder& from, const Region& region,
                int element_bytes);

}  // namespace tegula::ranks
