/* Some of a System's atoms, sorted into cells. Cells along x make a row, and a row's atoms are contiguous. */
#ifndef HX_CPU_FORCES_CELL_LIST_H
#define HX_CPU_FORCES_CELL_LIST_H

#include "base/build.h"
#include "physics/geometry.h"

typedef struct {
    double origin;
    double width; /* of a cell */
    double inverse_width;
    int32_t size;
} hx_grid_axis;

typedef struct {
    int32_t count;
    int32_t *members;
    int32_t cell_capacity;
    hx_grid_axis x, y, z;
    int32_t *cell_starts; /* slots of cell (z * y.size + y) * x.size + x, and one past the last */
    int32_t *atoms;       /* by slot */
    real3 *points;        /* by slot; in the brick, if there is a box */
    real3 *member_points;
    int32_t *member_cells;
} hx_grid;

/* The cell list holds the atoms whose label is `label`. */
hx_grid hx_grid_create(hx_build *build, int32_t atom_count, const uint8_t *labels, uint8_t label);

/* `pbc` is NULL without a box, and the cutoff may be infinite. Any coordinates are safe. */
void hx_grid_sort(hx_grid *grid, const real3 *positions, const hx_pbc *pbc, double cutoff);

/* The nearest cell; the first for NaN. */
static inline int32_t hx_grid_index(const hx_grid_axis *axis, double coordinate) {
    return (int32_t)hx_min(hx_max((coordinate - axis->origin) * axis->inverse_width, 0), axis->size - 1);
}

typedef struct {
    real3 low, high;
} hx_bounds;

/* The bounding box of at least one point. */
hx_bounds hx_bounds_of(const real3 *points, int32_t count);

#endif
