/* Cells for a distance that is known only at run time, or in a System that has no sort of its own.
 *
 * Cells are slices of the box that are at least the distance thick, so an atom's neighbours lie in the 27 around it.
 * Space without a box is cut as if it had a very large one. Atoms are sorted by bucket, and a row of cells along x has
 * consecutive buckets. Where there are more cells than buckets, each row starts at a hash of its number, and an atom is
 * told from those of other rows by that number: empty space then costs nothing, however the atoms are spread. */
#ifndef HX_PHYSICS_CELL_LIST_H
#define HX_PHYSICS_CELL_LIST_H

#include "physics/real.h"

enum { HX_CELLS_ALONG_AXIS = 1 << 15, HX_LEAST_BUCKETS = 256, HX_CELL_RUNS = 18 };

typedef struct {
    double box[3][3]; /* the real one, or the large one */
    int32_t size[3];
    int32_t buckets; /* in use */
    int32_t hashed;
} hx_cell_grid;

typedef struct {
    int32_t x;
    uint32_t row; /* z * HX_CELLS_ALONG_AXIS + y */
} hx_cell_index;

/* `box` is in reduced form, or NULL. There is room for at least HX_LEAST_BUCKETS. */
HX_FN hx_cell_grid hx_cell_list_lay_out(const double (*box)[3], double distance, int32_t room) {
    /* The margin covers the rounding of a float fraction of the most cells; the bounds, that of far-off positions. */
    const double width = fmin(fmax(1.01 * distance, 1e-4), 1e15);
    const int32_t most[3] = {room / 2 < HX_CELLS_ALONG_AXIS ? room / 2 : (int32_t)HX_CELLS_ALONG_AXIS,
                             HX_CELLS_ALONG_AXIS, HX_CELLS_ALONG_AXIS};
    hx_cell_grid grid = {{{0}}, {0}, 0, 0};
    for (int k = 0; k < 3; k++)
        for (int axis = 0; axis < 3; axis++)
            grid.box[k][axis] = box ? box[k][axis] : k == axis ? most[k] * width : 0;
    const double b_lean = grid.box[1][0] / grid.box[1][1], c_lean_y = grid.box[2][1] / grid.box[2][2];
    const double c_lean_x = grid.box[2][0] / grid.box[2][2] - b_lean * c_lean_y;
    const double heights[3] = {grid.box[0][0] / sqrt(1 + b_lean * b_lean + c_lean_x * c_lean_x),
                               grid.box[1][1] / sqrt(1 + c_lean_y * c_lean_y), grid.box[2][2]};
    int64_t cells = 1;
    for (int k = 0; k < 3; k++) {
        grid.size[k] = box ? (int32_t)fmin(fmax(heights[k] / width, 1.0), (double)most[k]) : most[k];
        cells *= grid.size[k];
    }
    grid.hashed = cells > room;
    grid.buckets = grid.hashed ? room : (int32_t)cells;
    return grid;
}

/* A position in units of the box's vectors. */
HX_FN void hx_cell_list_fractions(const hx_cell_grid *grid, const double position[3], double fractions[3]) {
    fractions[2] = position[2] / grid->box[2][2];
    fractions[1] = (position[1] - fractions[2] * grid->box[2][1]) / grid->box[1][1];
    fractions[0] = (position[0] - fractions[1] * grid->box[1][0] - fractions[2] * grid->box[2][0]) / grid->box[0][0];
}

/* Any fraction is safe. */
HX_FN int32_t hx_cell_list_slice(real fraction, int32_t size) {
    return (int32_t)hx_min(hx_max((fraction - hx_floor(fraction)) * (real)size, 0), (real)(size - 1));
}

HX_FN hx_cell_index hx_cell_list_locate(const hx_cell_grid *grid, real3 fractions) {
    const hx_cell_index cell = {hx_cell_list_slice(fractions.x, grid->size[0]),
                                (uint32_t)(hx_cell_list_slice(fractions.z, grid->size[2]) * HX_CELLS_ALONG_AXIS +
                                           hx_cell_list_slice(fractions.y, grid->size[1]))};
    return cell;
}

HX_FN int32_t hx_cell_list_bucket(const hx_cell_grid *grid, hx_cell_index cell) {
    if (!grid->hashed)
        return (int32_t)(cell.row / HX_CELLS_ALONG_AXIS * grid->size[1] + cell.row % HX_CELLS_ALONG_AXIS) *
                   grid->size[0] +
               cell.x;
    uint32_t mixed = cell.row * 0x9E3779B9U;
    mixed = (mixed ^ mixed >> 16) * 0x85EBCA6BU;
    return (int32_t)((uint64_t)mixed * (uint32_t)(grid->buckets - grid->size[0] + 1) >> 32) + cell.x;
}

/* The slots from `first` up to `end`. Those whose atom is of another row do not count. */
typedef struct {
    int32_t first, end;
    uint32_t row;
} hx_cell_run;

/* The slice that is `step` (-1, 0 or 1) from this one; -1 where a short axis would give one twice. */
HX_FN int32_t hx_cell_list_beside(int32_t slice, int step, int32_t size) {
    const int32_t other = slice + step;
    return other >= 0 && other < size ? other : size < 3 ? -1 : other < 0 ? size - 1 : 0;
}

/* The HX_CELL_RUNS runs around a cell hold each atom of the 27 cells once: first the nine rows, then the cell of each
 * that lies across the box's edge, if any. `starts` has the first slot of each bucket, and one past the last. */
HX_FN hx_cell_run hx_cell_list_run(const hx_cell_grid *grid, const int32_t *starts, hx_cell_index around, int index) {
    const int32_t last = grid->size[0] - 1;
    const int32_t y = hx_cell_list_beside((int32_t)(around.row % HX_CELLS_ALONG_AXIS), index % 3 - 1, grid->size[1]);
    const int32_t z =
        hx_cell_list_beside((int32_t)(around.row / HX_CELLS_ALONG_AXIS), index / 3 % 3 - 1, grid->size[2]);
    hx_cell_run run = {0, 0, 0};
    if (y < 0 || z < 0)
        return run;
    const bool across = index >= HX_CELL_RUNS / 2;
    const int32_t low = across ? last - around.x : around.x - (around.x > 0);
    const int32_t high = across ? low : around.x + (around.x < last);
    const hx_cell_index start = {low, (uint32_t)(z * HX_CELLS_ALONG_AXIS + y)};
    const int32_t bucket = hx_cell_list_bucket(grid, start);
    run.first = starts[bucket];
    run.end = starts[bucket + high - low + 1];
    run.row = start.row;
    return run;
}

/* How many of the runs a cell needs. */
HX_FN int hx_cell_list_run_count(const hx_cell_grid *grid, hx_cell_index around) {
    const bool at_edge = grid->size[0] >= 3 && (around.x == 0 || around.x == grid->size[0] - 1);
    return at_edge ? HX_CELL_RUNS : HX_CELL_RUNS / 2;
}

/* The atoms in those runs. */
HX_FN int64_t hx_cell_list_crowd(const hx_cell_grid *grid, const int32_t *starts, hx_cell_index around) {
    int64_t count = 0;
    for (int index = 0; index < hx_cell_list_run_count(grid, around); index++) {
        const hx_cell_run run = hx_cell_list_run(grid, starts, around, index);
        count += run.end - run.first;
    }
    return count;
}

#endif
