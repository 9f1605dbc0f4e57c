#include "engine/backend.h"
#include "engine/neighbour_search.h"

#include <stdlib.h>
#include <string.h>

/* The images that hx_are_near tries hold the nearest up to this many heights of the box. */
static const double farthest_in_skewed_box = 1.5;

static hx_status read_box(hx_context *context, hx_replica_id replica, hx_box *box, hx_error *error) {
    hx_replica_data frame = {0};
    HX_TRY(hx_context_read(context, replica, &frame, error));
    HX_TRY(hx_context_finish(context, error));
    *box = frame.box;
    return hx_system_check_box(&(hx_system){.periodic = true}, box, error);
}

static hx_status make_rule(hx_context *context, hx_neighbour_search *search, hx_error *error) {
    const hx_neighbour_query *query = search->query;
    const double distance = query->distance;
    if (!(distance >= 0 && isfinite(distance)))
        return hx_fail(error, HX_BAD_INPUT, "the distance is %g nm, but must be finite and not negative", distance);
    hx_box box = {0};
    if (query->periodic)
        HX_TRY(read_box(context, query->replica, &box, error));
    const double(*v)[3] = (const double(*)[3])box.vectors;
    const bool skewed = v[1][0] != 0 || v[2][0] != 0 || v[2][1] != 0;
    const double height = fmin(v[1][1], v[2][2]);
    if (skewed && distance >= farthest_in_skewed_box * height)
        return hx_fail(error, HX_LIMIT_EXCEEDED,
                       "the distance is %g nm, but in a triclinic box it must be below %g times b_y and c_z: %g nm",
                       distance, farthest_in_skewed_box, farthest_in_skewed_box * height);
    search->rule = (hx_nearness){
        .grid = hx_cell_list_lay_out(query->periodic ? v : NULL, distance, hx_neighbour_buckets(search->atom_count)),
        .distance_squared = distance * distance,
        .periodic = query->periodic,
        .tries_images = skewed && distance > 0.49 * height};
    return HX_OK;
}

static hx_status choose_atoms(hx_neighbour_search *search, uint8_t *chosen, hx_error *error) {
    const hx_neighbour_query *query = search->query;
    search->chosen = memset(chosen, query->atoms == NULL, search->atom_count);
    search->chosen_count = query->atoms ? 0 : search->atom_count;
    for (int32_t i = 0; query->atoms && i < query->atom_count; i++) {
        const int32_t atom = query->atoms[i];
        if (atom < 0 || atom >= search->atom_count)
            return hx_fail(error, HX_BAD_INPUT, "there is no atom %d: the System has %d, numbered from 0", atom,
                           search->atom_count);
        search->chosen_count += !chosen[atom];
        chosen[atom] = true;
    }
    return HX_OK;
}

hx_status hx_context_neighbours(hx_context *context, const hx_neighbour_query *query, hx_neighbours *result,
                                hx_error *error) {
    *result = (hx_neighbours){0};
    hx_neighbour_search search = {.query = query, .atom_count = context->system->atom_count};
    HX_TRY(make_rule(context, &search, error));
    uint8_t *chosen = malloc(search.atom_count);
    if (!chosen)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a search");
    hx_status status = choose_atoms(&search, chosen, error);
    if (status == HX_OK)
        status = context->backend->neighbours(context, &search, result, error);
    free(chosen);
    if (status != HX_OK)
        hx_neighbours_free(result);
    return status;
}

void hx_neighbours_free(hx_neighbours *result) {
    free(result->starts);
    free(result->partners);
    free(result->labels);
    *result = (hx_neighbours){0};
}

/* ---- For the engines ---- */

hx_status hx_neighbours_check_crowd(const hx_neighbour_search *search, int64_t crowd, hx_error *error) {
    const int64_t tries = (crowd - search->chosen_count) / 2;
    if (tries <= HX_MAX_TRIED_PAIRS)
        return HX_OK;
    return hx_fail(error, HX_LIMIT_EXCEEDED,
                   "the atoms are so crowded that a search within %g nm would try %lld pairs, past the limit of %d: "
                   "take a shorter distance or fewer atoms",
                   search->query->distance, (long long)tries, HX_MAX_TRIED_PAIRS);
}

hx_status hx_neighbours_check_count(const hx_neighbour_search *search, int32_t pair_count, hx_error *error) {
    const hx_neighbour_query *query = search->query;
    const bool has_own_limit = !query->clusters && query->max_pairs > 0 && query->max_pairs < HX_MAX_NEAR_PAIRS;
    const int32_t limit = has_own_limit ? query->max_pairs : HX_MAX_NEAR_PAIRS;
    if (pair_count <= limit)
        return HX_OK;
    return hx_fail(error, HX_LIMIT_EXCEEDED,
                   "the pairs within %g nm are past the limit of %d: take a shorter distance or fewer atoms",
                   query->distance, limit);
}

hx_status hx_neighbours_allocate(const hx_neighbour_search *search, hx_neighbours *result, hx_error *error) {
    if (search->query->clusters) {
        result->labels = calloc(search->atom_count, sizeof(int32_t));
    } else {
        result->starts = calloc((size_t)search->atom_count + 1, sizeof(int32_t));
        result->partners = calloc((size_t)result->pair_count + 1, sizeof(int32_t));
    }
    return result->labels || (result->starts && result->partners)
               ? HX_OK
               : hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for the neighbours");
}
