/* The sampled atoms are put in cells of about a cutoff, and the pairs that share a cell stand for all near pairs. */
#include "scheduler/crowding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

typedef struct {
    const hx_coordinates_view *frame;
    const hx_crowding_query *query;
    double widths[3];
} cell_list;

/* A periodic atom is brought into the brick that tiles space as the box does. */
static void read_position(const cell_list *cells, int side, int32_t item, double position[3]) {
    const hx_coordinates_view *frame = cells->frame;
    const size_t atom = (size_t)(cells->query->sets[side] ? cells->query->sets[side][item] : item);
    if (frame->is_single) {
        float single[3];
        memcpy(single, (const char *)frame->positions + atom * sizeof single, sizeof single);
        for (int axis = 0; axis < 3; axis++)
            position[axis] = single[axis];
    } else {
        memcpy(position, (const char *)frame->positions + atom * sizeof(double[3]), sizeof(double[3]));
    }
    for (int axis = 2; cells->query->is_periodic && axis >= 0; axis--) {
        const double images = floor(position[axis] / frame->box.vectors[axis][axis]);
        for (int k = 0; k <= axis; k++)
            position[k] -= images * frame->box.vectors[axis][k];
    }
}

static double bounded_width(const cell_list *cells) {
    const int side = cells->query->sizes[1] > cells->query->sizes[0];
    const int32_t count = cells->query->sizes[side];
    double low[3] = {INFINITY, INFINITY, INFINITY};
    double high[3] = {-INFINITY, -INFINITY, -INFINITY};
    for (int32_t item = 0; item < count; item++) {
        double position[3];
        read_position(cells, side, item, position);
        for (int axis = 0; axis < 3; axis++) {
            low[axis] = MIN(position[axis], low[axis]);
            high[axis] = MAX(position[axis], high[axis]);
        }
    }
    /* The volume that holds one atom, in three dimensions or, if the atoms are spread along fewer, in those. */
    const double x = high[0] - low[0], y = high[1] - low[1], z = high[2] - low[2];
    return fmax(cbrt(x * y * z / count),
                fmax(sqrt(fmax(x * y, fmax(y * z, x * z)) / count), fmax(x, fmax(y, z)) / count));
}

/* Returns the ratio of all near pairs to those that share a cell, where the density is even. */
static double choose_widths(cell_list *cells) {
    const hx_crowding_query *query = cells->query;
    const double least = fmax(query->cutoff, query->has_bounded_grid ? bounded_width(cells) : 0);
    double ratio = 4 * M_PI / 3;
    for (int axis = 0; axis < 3; axis++) {
        const double edge = cells->frame->box.vectors[axis][axis];
        cells->widths[axis] = query->is_periodic ? edge / fmax(1, floor(edge / least)) : least;
        ratio *= least / cells->widths[axis];
    }
    return fmax(1, ratio);
}

static int compare_keys(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* One atom from each of `count` equal stretches of the set. A key is a hash of its cell, with the side in bit 0. */
static void sample_cells(const cell_list *cells, int side, int32_t count, uint64_t *keys) {
    const int64_t size = cells->query->sizes[side];
    for (int32_t i = 0; i < count; i++) {
        const int64_t first = size * i / count;
        const uint64_t length = (uint64_t)(size * (i + 1) / count - first);
        double cell[3];
        read_position(cells, side, (int32_t)(first + (int64_t)(XXH3_64bits_withSeed(&i, sizeof i, side) % length)),
                      cell);
        for (int axis = 0; axis < 3; axis++)
            cell[axis] = floor(cell[axis] / cells->widths[axis]) + 0.0; /* which turns -0 into 0 */
        keys[i] = XXH3_64bits(cell, sizeof cell) << 1 | (uint64_t)side;
    }
}

double hx_crowding_share(const hx_coordinates_view *frame, const hx_crowding_query *query) {
    const bool has_two_sets = query->sets[0];
    const int32_t counts[2] = {MIN(query->sample_size, query->sizes[0]),
                               has_two_sets ? MIN(query->sample_size, query->sizes[1]) : 0};
    const double sampled_pairs = counts[0] * (has_two_sets ? counts[1] : (counts[0] - 1) / 2.0);
    const int32_t total = counts[0] + counts[1];
    uint64_t *keys = sampled_pairs > 0 ? malloc((size_t)total * sizeof *keys) : NULL;
    if (!keys)
        return 1;
    cell_list cells = {.frame = frame, .query = query};
    const double ratio = choose_widths(&cells);
    sample_cells(&cells, 0, counts[0], keys);
    sample_cells(&cells, 1, counts[1], keys + counts[0]);
    qsort(keys, (size_t)total, sizeof *keys, compare_keys);
    double pairs = 0;
    for (int32_t i = 0, earlier = 0; i < total; i++) {
        if (i > 0 && keys[i] >> 1 != keys[i - 1] >> 1)
            earlier = 0;
        const bool is_second = keys[i] & 1;
        pairs += is_second || !has_two_sets ? earlier : 0;
        earlier += !is_second;
    }
    free(keys);
    return fmin(1, ratio * pairs / sampled_pairs);
}
