#include "replicas/refitting.h"

#include "inputs/fitting.h"
#include "service/system_holds.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A barostat may stretch a replica's box this far, and a client write it back. PME's error is then three times the
 * tolerance. */
static const double most_stretch_of_replicas = 1.25;

static hx_precision precision_of(const hx_replica_set *replica_set) {
    return replica_set->resident == replica_set->loaded->residents[replica_set->device_index][HX_PRECISION_MIXED]
               ? HX_PRECISION_MIXED
               : HX_PRECISION_DOUBLE;
}

static hx_status copy_states(const hx_ladder *from, const hx_system *system, hx_ladder *copy, hx_error *error) {
    copy->states = calloc((size_t)from->count, sizeof *copy->states);
    if (!copy->states)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a ladder");
    for (; copy->count < from->count; copy->count++)
        HX_TRY(hx_state_copy(from->states[copy->count], system, &copy->states[copy->count], error));
    return HX_OK;
}

static hx_status copy_replica_set(const hx_replica_set *from, const hx_fit *fit, hx_replica_set **copy,
                                  hx_error *error) {
    hx_loaded_system *fitted = NULL;
    hx_ladder ladder = {0};
    HX_TRY(hx_system_find_fitted(hx_system_unfitted(from->loaded), fit, &fitted, error));
    hx_status status = copy_states(&from->ladder, fitted->system, &ladder, error);
    if (status == HX_OK)
        status =
            hx_replica_set_create(from->owner, fitted, from->device_index, precision_of(from), &ladder, copy, error);
    if (status == HX_OK)
        hx_user_keep_variant(from->owner, fitted);
    hx_ladder_close(&ladder);
    hx_system_release(fitted);
    return status;
}

bool hx_replica_set_is_replaced(const hx_replica_set *replica_set) {
    return !replica_set->withdrawn &&
           hx_index_find(&replica_set->loaded->service->replica_sets, replica_set->id) != replica_set;
}

/* Gives the old set's id to its successor. Requests that hold the old set finish with it. */
static hx_status replace(hx_replica_set *old, hx_replica_set *successor, hx_error *error) {
    void **index = &old->loaded->service->replica_sets;
    successor->id = old->id;
    successor->exchanges = old->exchanges;
    hx_index_remove(index, old);
    const bool is_added = hx_index_add(index, successor);
    if (is_added) {
        TAILQ_INSERT_AFTER(&old->owner->replica_sets, old, successor, link);
        successor->references++;
    }
    TAILQ_REMOVE(&old->owner->replica_sets, old, link);
    hx_replica_set_release(old);
    return is_added ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a ladder");
}

static hx_status refit(hx_replica_set **replica_set, const hx_fit *fit, bool is_for_good, hx_error *error) {
    hx_replica_set *old = *replica_set, *copy = NULL;
    if (hx_system_has_fit(old->loaded->system, fit))
        return HX_OK;
    HX_TRY(copy_replica_set(old, fit, &copy, error));
    *replica_set = copy;
    const hx_status status = is_for_good ? replace(old, copy, error) : HX_OK;
    hx_replica_set_release(old);
    return status;
}

static bool may_be_replaced(const hx_replica_set *replica_set) {
    return TAILQ_EMPTY(&replica_set->replicas) && !replica_set->withdrawn && !hx_replica_set_is_replaced(replica_set);
}

static hx_status refit_to_edges(hx_replica_set **replica_set, const double edges[3], hx_error *error) {
    const hx_system *system = (*replica_set)->loaded->system;
    hx_fit fit = hx_fit_of(system);
    HX_TRY(hx_fit_to_edges(system, edges, &fit, error));
    return refit(replica_set, &fit, may_be_replaced(*replica_set), error);
}

hx_status hx_replica_set_fit_to_frames(hx_replica_set **replica_set, const void *boxes, size_t count, hx_error *error) {
    const hx_system *system = (*replica_set)->loaded->system;
    double edges[3];
    hx_longest_edges(boxes, count, edges);
    if (fmin(edges[0], fmin(edges[1], edges[2])) == 0 || hx_mesh_suffices(system, edges, hx_mesh_stretch(system)))
        return HX_OK;
    return refit_to_edges(replica_set, edges, error);
}

hx_status hx_replica_set_check_mesh(const hx_replica_set *replica_set, const void *boxes, size_t count,
                                    hx_error *error) {
    double edges[3];
    hx_longest_edges(boxes, count, edges);
    if (hx_mesh_suffices(replica_set->loaded->system, edges, most_stretch_of_replicas))
        return HX_OK;
    return hx_fail(error, HX_CONFLICT,
                   "a box of %g by %g by %g nm needs a finer PME grid than the one that this ladder's replicas have: "
                   "define another ladder, and create its replicas with that box",
                   edges[0], edges[1], edges[2]);
}

hx_status hx_replica_set_fit_to_replicas(hx_replica_set **replica_set, const void *boxes, size_t count,
                                         hx_error *error) {
    hx_replica_set *held = *replica_set;
    if (hx_replica_set_is_replaced(held)) {
        HX_TRY(hx_replica_set_find(held->loaded->service, held->owner, held->id, replica_set, error));
        hx_replica_set_release(held);
    }
    if (!may_be_replaced(*replica_set))
        return hx_replica_set_check_mesh(*replica_set, boxes, count, error);
    double edges[3];
    hx_longest_edges(boxes, count, edges);
    return refit_to_edges(replica_set, edges, error);
}

hx_status hx_replica_set_fit_to_match(hx_replica_set **replica_set, const hx_replica_set *other, hx_error *error) {
    const hx_replica_set *own = *replica_set;
    const hx_fit wanted = hx_fit_of(other->loaded->system);
    hx_fit fit = hx_fit_of(own->loaded->system);
    fit.mesh = wanted.mesh;
    memcpy(fit.edges, wanted.edges, sizeof fit.edges);
    const bool can_match = hx_system_unfitted(own->loaded) == hx_system_unfitted(other->loaded) &&
                           hx_system_has_fit(other->loaded->system, &fit) && own->device_index == other->device_index &&
                           precision_of(own) == precision_of(other);
    return can_match ? refit(replica_set, &fit, false, error) : HX_OK;
}
