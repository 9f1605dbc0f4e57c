#include "engine/cpu/forces/cell_list.h"

#include <string.h>

/* Cells are thin along a row, so that atoms which follow each other in it are close. */
enum { CELLS_PER_ROW_WIDTH = 4, ATOMS_PER_CUBE = 8, SPARE_CELLS = 4096 };

hx_grid hx_grid_create(hx_build *build, int32_t atom_count, const uint8_t *labels, uint8_t label) {
    hx_grid grid = {0};
    for (int32_t atom = 0; atom < atom_count; atom++)
        grid.count += labels[atom] == label;
    grid.members = HX_KEEP(build, grid.count, int32_t);
    for (int32_t atom = 0, member = 0; atom < atom_count; atom++)
        if (labels[atom] == label)
            grid.members[member++] = atom;
    grid.cell_capacity = grid.count ? 2 * grid.count + SPARE_CELLS : 0;
    grid.cell_starts = HX_KEEP(build, grid.cell_capacity + 2, int32_t);
    grid.atoms = HX_KEEP(build, grid.count, int32_t);
    grid.points = HX_KEEP(build, grid.count, real3);
    grid.member_points = HX_KEEP(build, grid.count, real3);
    grid.member_cells = HX_KEEP(build, grid.count, int32_t);
    return grid;
}

hx_bounds hx_bounds_of(const real3 *points, int32_t count) {
    hx_bounds bounds = {points[0], points[0]};
    for (int32_t i = 1; i < count; i++) {
        const real3 p = points[i];
        bounds.low = hx_real3(hx_min(p.x, bounds.low.x), hx_min(p.y, bounds.low.y), hx_min(p.z, bounds.low.z));
        bounds.high = hx_real3(hx_max(p.x, bounds.high.x), hx_max(p.y, bounds.high.y), hx_max(p.z, bounds.high.z));
    }
    return bounds;
}

/* The clamps matter only for coordinates so large that rounding has lost their place in the box. */
static real3 wrap_into_brick(const hx_pbc *pbc, real3 p) {
    p = hx_add_scaled(p, hx_real3(pbc->cx, pbc->cy, pbc->cz), -floor(p.z * pbc->inverse.z));
    p = hx_add_scaled(p, hx_real3(pbc->bx, pbc->by, 0), -floor(p.y * pbc->inverse.y));
    p.x -= pbc->ax * floor(p.x * pbc->inverse.x);
    return hx_real3(hx_min(hx_max(p.x, 0), pbc->ax), hx_min(hx_max(p.y, 0), pbc->by), hx_min(hx_max(p.z, 0), pbc->cz));
}

static double cells_across(double extent, double width) {
    return hx_max(floor(extent / width + 0.5), 1);
}

static hx_grid_axis make_axis(double origin, double extent, double width) {
    const double size = cells_across(extent, width);
    return (hx_grid_axis){origin, extent / size, size / extent, (int32_t)size};
}

static void lay_out(hx_grid *grid, hx_bounds bounds, double cutoff) {
    const real3 span = hx_sub(bounds.high, bounds.low);
    const real3 extent = {hx_max(span.x, cutoff), hx_max(span.y, cutoff), hx_max(span.z, cutoff)};
    const double volume = extent.x * extent.y * extent.z;
    double width = hx_min(cbrt(ATOMS_PER_CUBE * volume / grid->count), 0.6 * cutoff);
    /* The second test is of the precision that is left for placing atoms in cells. */
    if (!(volume < 1e30 && hx_norm2(bounds.low) < 1e18 && width > 0)) {
        grid->x = grid->y = grid->z = (hx_grid_axis){.origin = -INFINITY, .width = NAN, .size = 1};
        return;
    }
    while (cells_across(extent.x, width / CELLS_PER_ROW_WIDTH) * cells_across(extent.y, width) *
               cells_across(extent.z, width) >
           grid->cell_capacity)
        width *= 1.25;
    grid->x = make_axis(bounds.low.x, extent.x, width / CELLS_PER_ROW_WIDTH);
    grid->y = make_axis(bounds.low.y, extent.y, width);
    grid->z = make_axis(bounds.low.z, extent.z, width);
}

void hx_grid_sort(hx_grid *grid, const real3 *positions, const hx_pbc *pbc, double cutoff) {
    if (grid->count == 0)
        return;
    for (int32_t i = 0; i < grid->count; i++)
        grid->member_points[i] = pbc ? wrap_into_brick(pbc, positions[grid->members[i]]) : positions[grid->members[i]];
    lay_out(grid, hx_bounds_of(grid->member_points, grid->count), cutoff);

    /* A counting sort. Filling a cell moves its entry on by one place, to where the next cell's start belongs. */
    const int32_t cell_count = grid->x.size * grid->y.size * grid->z.size;
    int32_t *starts = grid->cell_starts;
    memset(starts, 0, ((size_t)cell_count + 2) * sizeof *starts);
    for (int32_t i = 0; i < grid->count; i++) {
        const real3 p = grid->member_points[i];
        const int32_t row = hx_grid_index(&grid->z, p.z) * grid->y.size + hx_grid_index(&grid->y, p.y);
        grid->member_cells[i] = row * grid->x.size + hx_grid_index(&grid->x, p.x);
        starts[grid->member_cells[i] + 2]++;
    }
    for (int32_t index = 2; index <= cell_count; index++)
        starts[index] += starts[index - 1];
    for (int32_t i = 0; i < grid->count; i++) {
        const int32_t slot = starts[grid->member_cells[i] + 1]++;
        grid->atoms[slot] = grid->members[i];
        grid->points[slot] = grid->member_points[i];
    }
}
