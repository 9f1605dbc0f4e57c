/* A query for neighbours as the engines get it: checked, and with its cells laid out. */
#ifndef HX_ENGINE_NEIGHBOUR_SEARCH_H
#define HX_ENGINE_NEIGHBOUR_SEARCH_H

#include "engine/neighbours.h"
#include "physics/nearness.h"

typedef struct {
    const hx_neighbour_query *query;
    hx_nearness rule;
    int32_t atom_count, chosen_count;
    const uint8_t *chosen; /* for each atom */
} hx_neighbour_search;

/* Room in the grid, and never less than the atom count. */
static inline int32_t hx_neighbour_buckets(int32_t atom_count) {
    return atom_count > HX_LEAST_BUCKETS ? atom_count : HX_LEAST_BUCKETS;
}

/* `crowd` is the sum of hx_cell_list_crowd over the chosen atoms. */
hx_status hx_neighbours_check_crowd(const hx_neighbour_search *search, int64_t crowd, hx_error *error);

/* Refuses a count past the query's limit. */
hx_status hx_neighbours_check_count(const hx_neighbour_search *search, int32_t pair_count, hx_error *error);

/* Gives the result the arrays that the query asks for, once its pair_count is known. */
hx_status hx_neighbours_allocate(const hx_neighbour_search *search, hx_neighbours *result, hx_error *error);

hx_status hx_cpu_neighbours(hx_context *context, const hx_neighbour_search *search, hx_neighbours *result,
                            hx_error *error);
hx_status hx_cuda_neighbours(hx_context *base, const hx_neighbour_search *search, hx_neighbours *result,
                             hx_error *error);

#endif
