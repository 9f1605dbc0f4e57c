/* How many pairs of a frame's atoms an engine will find within a cutoff, from a sample of them. */
#ifndef HX_SCHEDULER_CROWDING_H
#define HX_SCHEDULER_CROWDING_H

#include "model/system.h"

typedef struct {
    const void *positions; /* [atom_count][3], at any alignment */
    bool is_single;        /* they are floats, and not doubles */
    hx_box box;
} hx_coordinates_view;

typedef struct {
    const int32_t *sets[2]; /* of atoms; both NULL for the pairs of all `sizes[0]` atoms */
    int32_t sizes[2];
    double cutoff;
    bool is_periodic;
    bool has_bounded_grid; /* the search has no more cells than atoms, so a distant atom widens them all */
    int32_t sample_size;   /* from each set */
} hx_crowding_query;

/* The share of the pairs, from 0 to 1. The same frame always gives the same share; 1 if memory ran out. */
double hx_crowding_share(const hx_coordinates_view *frame, const hx_crowding_query *query);

#endif
