/* Sorting atoms into the buckets of physics/cell_list.h, and the walk over an atom's surroundings. Atomics hand out the
 * slots within a bucket, so whoever walks must not depend on the order. */
#ifndef HX_CORE_CELL_LIST_CUH
#define HX_CORE_CELL_LIST_CUH

#include "core/replica.cuh"
#include "core/scan.cuh"
#include "physics/cell_list.h"

constexpr int SCAN_THREADS = 1024;

/* Visits each slot from `first_slot` on whose atom is in the cells around `cell`. */
template <typename RowOf, typename Visit>
HX_FN void walk_cells(const hx_cell_grid &grid, const int32_t *starts, hx_cell_index around, int first_slot,
                      RowOf row_of, Visit visit) {
    const int runs = hx_cell_list_run_count(&grid, around);
    for (int index = 0; index < runs; index++) {
        const hx_cell_run run = hx_cell_list_run(&grid, starts, around, index);
        for (int slot = max(run.first, first_slot); slot < run.end; slot++)
            if (!grid.hashed || row_of(slot) == run.row)
                visit(slot);
    }
}

#endif
