#include "replicas/replica_set.h"

#include "base/build.h"
#include "base/clock.h"
#include "inputs/footprint.h"
#include "inputs/inputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Ids start from the microseconds since 1970, so an unknown one above this was given out by an earlier start. */
static const int64_t least_real_id = INT64_C(1000000000000000);

/* ---- On the worker's thread ---- */

static hx_status add_replica(const hx_ensemble *ensemble, hx_context *context, hx_replica *replica, hx_error *error) {
    return hx_context_add_replica(context, ensemble->state_ids[replica->state], &replica->dynamics, &replica->engine_id,
                                  error);
}

/* A replica pays for its snapshot from the start, so that it can always be sent to the host to make room. */
static hx_status charge_replicas(hx_ensemble *ensemble, hx_context *context, int32_t count, hx_error *error) {
    const hx_context_info info = hx_context_describe(context);
    const bool lives_on_host = strcmp(hx_ensemble_device(ensemble), "cpu") == 0;
    ensemble->replica_host_bytes = (int64_t)(info.snapshot_bytes + (lives_on_host ? info.replica_bytes : 0));
    return hx_charge_add(&ensemble->replica_charge, &ensemble->owner->budget,
                         (double)ensemble->replica_host_bytes * count, "keeping the replicas", error);
}

static void charge_only(hx_ensemble *ensemble, int32_t replica_count) {
    hx_charge_shrink(&ensemble->replica_charge, (double)ensemble->replica_host_bytes * replica_count);
}

hx_status hx_ensemble_house(hx_ensemble *ensemble, hx_replica *const *replicas, int32_t count, hx_error *error) {
    hx_context *context = hx_tenant_context(ensemble->resident, &ensemble->tenant);
    HX_TRY(charge_replicas(ensemble, context, count, error));
    for (int32_t i = 0; i < count; i++) {
        if (add_replica(ensemble, context, replicas[i], error) != HX_OK) {
            while (i-- > 0)
                hx_context_remove_replica(context, replicas[i]->engine_id);
            charge_only(ensemble, ensemble->tenant.replica_count);
            return error->status;
        }
    }
    for (int32_t i = 0; i < count; i++)
        LIST_INSERT_HEAD(&ensemble->housed, replicas[i], housed);
    hx_tenant_resize(ensemble->resident, &ensemble->tenant, ensemble->tenant.replica_count + count);
    return HX_OK;
}

void hx_ensemble_unhouse(hx_ensemble *ensemble, hx_replica *const *replicas, int32_t count) {
    hx_context *context = hx_tenant_context(ensemble->resident, &ensemble->tenant);
    for (int32_t i = 0; i < count; i++) {
        if (context)
            hx_context_remove_replica(context, replicas[i]->engine_id);
        free(replicas[i]->snapshot);
        LIST_REMOVE(replicas[i], housed);
    }
    hx_tenant_resize(ensemble->resident, &ensemble->tenant, ensemble->tenant.replica_count - count);
    charge_only(ensemble, ensemble->tenant.replica_count);
}

/* Removes the replicas before `end`, and the first `states` states. */
static void clear_out(hx_ensemble *ensemble, hx_context *context, const hx_replica *end, int32_t states) {
    for (hx_replica *replica = LIST_FIRST(&ensemble->housed); replica != end; replica = LIST_NEXT(replica, housed))
        hx_context_remove_replica(context, replica->engine_id);
    while (states-- > 0)
        hx_context_remove_state(context, ensemble->state_ids[states]);
}

static void drop_snapshots(hx_ensemble *ensemble) {
    hx_replica *replica = NULL;
    LIST_FOREACH(replica, &ensemble->housed, housed) {
        free(replica->snapshot);
        replica->snapshot = NULL;
    }
}

static hx_status move_in(hx_tenant *tenant, hx_context *context, hx_error *error) {
    hx_ensemble *ensemble = HX_CONTAINER(tenant, hx_ensemble, tenant);
    for (int32_t i = 0; i < ensemble->ladder.count; i++) {
        if (hx_context_add_state(context, ensemble->ladder.states[i], &ensemble->state_ids[i], error) != HX_OK) {
            clear_out(ensemble, context, LIST_FIRST(&ensemble->housed), i);
            return error->status;
        }
    }
    hx_replica *replica = NULL;
    LIST_FOREACH(replica, &ensemble->housed, housed) {
        const bool added = add_replica(ensemble, context, replica, error) == HX_OK;
        if (!added || hx_context_restore(context, replica->engine_id, replica->snapshot, error) != HX_OK) {
            clear_out(ensemble, context, added ? LIST_NEXT(replica, housed) : replica, ensemble->ladder.count);
            return error->status;
        }
    }
    drop_snapshots(ensemble);
    return HX_OK;
}

static hx_status save_replicas(hx_ensemble *ensemble, hx_context *context, hx_error *error) {
    const size_t bytes = hx_context_describe(context).snapshot_bytes;
    hx_replica *replica = NULL;
    LIST_FOREACH(replica, &ensemble->housed, housed) {
        replica->snapshot = malloc(bytes);
        if (!replica->snapshot)
            return hx_fail(error, HX_OUT_OF_MEMORY, "no memory on the host for an idle replica");
        HX_TRY(hx_context_save(context, replica->engine_id, replica->snapshot, error));
    }
    return HX_OK;
}

static hx_status move_out(hx_tenant *tenant, hx_context *context, hx_error *error) {
    hx_ensemble *ensemble = HX_CONTAINER(tenant, hx_ensemble, tenant);
    const hx_status saved = save_replicas(ensemble, context, error);
    if (hx_context_finish(context, error) != HX_OK || saved != HX_OK) {
        drop_snapshots(ensemble);
        return error->status;
    }
    clear_out(ensemble, context, NULL, ensemble->ladder.count);
    return HX_OK;
}

static void vacate(hx_task *task) {
    hx_ensemble *ensemble = HX_CONTAINER(task, hx_ensemble, disposal);
    hx_context *context = hx_tenant_context(ensemble->resident, &ensemble->tenant);
    if (context)
        clear_out(ensemble, context, NULL, ensemble->ladder.count);
    hx_tenant_leave(ensemble->resident, &ensemble->tenant);
    for (hx_replica *replica = LIST_FIRST(&ensemble->housed), *next; replica; replica = next) {
        next = LIST_NEXT(replica, housed);
        free(replica->snapshot);
        free(replica);
    }
    hx_charge_release(&ensemble->replica_charge);
}

/* ---- On the loop ---- */

static hx_status charge_ladder(hx_user *owner, const hx_loaded_system *loaded, int32_t state_count, hx_charge *charge,
                               hx_error *error) {
    HX_TRY(hx_charge_add(charge, &owner->budget, hx_ladder_bytes(loaded->system, state_count), "the ladder", error));
    const hx_status status = hx_user_charge_system(owner, loaded, error);
    if (status != HX_OK)
        hx_charge_release(charge);
    return status;
}

hx_status hx_ensemble_create(hx_user *owner, hx_loaded_system *loaded, int station, hx_precision precision,
                             hx_ladder *ladder, hx_ensemble **ensemble, hx_error *error) {
    hx_resident *resident = NULL;
    HX_TRY(HX_CHECK_LIMIT(&loaded->service->config->limits, ladders, owner->used.ladders + 1, error));
    const int64_t table_bytes = hx_ladder_table_bytes(loaded->system, ladder->count);
    HX_TRY(HX_CHECK_LIMIT(&loaded->service->config->limits, table_bytes, owner->used.table_bytes + table_bytes, error));
    HX_TRY(hx_system_resident(loaded, station, precision, &resident, error));
    hx_ensemble *created = calloc(1, sizeof *created + (size_t)ladder->count * sizeof(hx_state_id));
    if (!created)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a ladder");
    if (charge_ladder(owner, loaded, ladder->count, &created->charge, error) != HX_OK) {
        free(created);
        return error->status;
    }
    created->owner = owner;
    created->loaded = loaded;
    created->station = station;
    created->resident = resident;
    created->ladder = *ladder;
    created->references = 1;
    created->tenant = (hx_tenant){.move_in = move_in, .move_out = move_out, .state_count = ladder->count};
    TAILQ_INIT(&created->replicas);
    TAILQ_INIT(&created->claims);
    *ladder = (hx_ladder){0};
    loaded->references++;
    loaded->service->stations[station].load++;
    owner->used.ladders++;
    owner->used.table_bytes += table_bytes;
    *ensemble = created;
    return HX_OK;
}

hx_status hx_ensemble_publish(hx_ensemble *ensemble, hx_error *error) {
    hx_service *service = ensemble->loaded->service;
    ensemble->id = service->next_id++;
    if (!hx_index_add(&service->ensembles, ensemble))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a ladder");
    TAILQ_INSERT_TAIL(&ensemble->owner->ensembles, ensemble, link);
    ensemble->references++;
    return HX_OK;
}

static bool is_from_earlier_start(const hx_service *service, int64_t id) {
    return id >= least_real_id && id < service->first_id;
}

hx_status hx_ensemble_find(hx_service *service, const hx_user *user, int64_t id, hx_ensemble **ensemble,
                           hx_error *error) {
    hx_ensemble *found = hx_index_find(&service->ensembles, id);
    if (!found)
        return hx_fail(error, HX_NOT_FOUND, "ladder: there is no ladder %" PRId64 "%s", id,
                       is_from_earlier_start(service, id) ? "; the daemon has restarted since it was defined" : "");
    if (user && found->owner != user)
        return hx_fail(error, HX_FORBIDDEN, "ladder: %" PRId64 " belongs to another user", id);
    found->references++;
    *ensemble = found;
    return HX_OK;
}

const char *hx_ensemble_device(const hx_ensemble *ensemble) {
    return hx_device_describe(ensemble->loaded->service->stations[ensemble->station].device)->name;
}

int64_t hx_ensemble_host_bytes(const hx_ensemble *ensemble) {
    const int64_t derivative_bytes = ensemble->derivatives ? ensemble->derivatives->charge.bytes : 0;
    return ensemble->charge.bytes + ensemble->replica_count * ensemble->replica_host_bytes + derivative_bytes;
}

double hx_ensemble_idle_seconds(const hx_ensemble *ensemble) {
    const bool is_in_use = ensemble->references > 1; /* the first is its owner's */
    return is_in_use ? 0 : hx_now() - ensemble->last_used;
}

hx_status hx_ensemble_keep_derivatives(hx_ensemble *ensemble, hx_shared_derivatives *shared, hx_error *error) {
    hx_shared_derivatives_release(ensemble->derivatives);
    ensemble->derivatives = NULL;
    HX_TRY(hx_charge_add(&shared->charge, &ensemble->owner->budget, (double)hx_arena_bytes(shared->derivatives->arena),
                         "keeping the derivatives", error));
    ensemble->derivatives = shared;
    shared->references++;
    return HX_OK;
}

void hx_ensemble_submit(hx_ensemble *ensemble, hx_activity *activity) {
    activity->resident = ensemble->resident;
    activity->share = &ensemble->owner->shares[ensemble->station];
    activity->tenants[0] = &ensemble->tenant;
    hx_worker_submit(activity);
}

void hx_shared_derivatives_release(hx_shared_derivatives *shared) {
    if (!shared || --shared->references > 0)
        return;
    if (shared->derivatives)
        hx_derivatives_free(shared->derivatives);
    hx_charge_release(&shared->charge);
    free(shared);
}

static void on_vacated(hx_task *task) {
    hx_ensemble *ensemble = HX_CONTAINER(task, hx_ensemble, disposal);
    hx_shared_derivatives_release(ensemble->derivatives);
    hx_ladder_close(&ensemble->ladder);
    hx_charge_release(&ensemble->charge);
    hx_user_release_system(ensemble->owner, ensemble->loaded);
    hx_system_release(ensemble->loaded);
    free(ensemble);
}

void hx_ensemble_release(hx_ensemble *ensemble) {
    if (!ensemble)
        return;
    ensemble->last_used = hx_now();
    if (--ensemble->references > 0)
        return;
    hx_station *station = &ensemble->loaded->service->stations[ensemble->station];
    station->load--;
    ensemble->owner->used.ladders--;
    ensemble->owner->used.table_bytes -= hx_ladder_table_bytes(ensemble->loaded->system, ensemble->ladder.count);
    ensemble->disposal = (hx_task){.work = vacate, .done = on_vacated};
    hx_worker_send(station->worker, &ensemble->disposal);
}

void hx_ensemble_withdraw(hx_ensemble *ensemble) {
    while (!TAILQ_EMPTY(&ensemble->replicas))
        hx_replica_withdraw(TAILQ_FIRST(&ensemble->replicas));
    ensemble->withdrawn = true;
    hx_index_remove(&ensemble->loaded->service->ensembles, ensemble);
    TAILQ_REMOVE(&ensemble->owner->ensembles, ensemble, link);
    hx_ensemble_release(ensemble);
}

hx_status hx_replica_find(hx_service *service, const hx_user *user, int64_t id, hx_replica **replica, hx_error *error) {
    *replica = hx_index_find(&service->replicas, id);
    if (!*replica && is_from_earlier_start(service, id))
        return hx_fail(error, HX_REPLICA_LOST, "replicas: %" PRId64 " was lost when the daemon restarted", id);
    if (!*replica)
        return hx_fail(error, HX_NOT_FOUND, "replicas: there is no replica %" PRId64, id);
    if (user && (*replica)->ensemble->owner != user)
        return hx_fail(error, HX_FORBIDDEN, "replicas: %" PRId64 " belongs to another user", id);
    return HX_OK;
}

hx_status hx_replica_publish(hx_replica *replica, hx_error *error) {
    hx_ensemble *ensemble = replica->ensemble;
    if (ensemble->withdrawn)
        return hx_fail(error, HX_CANCELLED, "the ladder was freed meanwhile");
    if (!hx_index_add(&ensemble->loaded->service->replicas, replica))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a replica");
    TAILQ_INSERT_TAIL(&ensemble->replicas, replica, listed);
    ensemble->replica_count++;
    ensemble->owner->used.replicas++;
    return HX_OK;
}

void hx_replica_withdraw(hx_replica *replica) {
    hx_ensemble *ensemble = replica->ensemble;
    replica->withdrawn = true;
    hx_index_remove(&ensemble->loaded->service->replicas, replica);
    TAILQ_REMOVE(&ensemble->replicas, replica, listed);
    ensemble->replica_count--;
    ensemble->owner->used.replicas--;
}

/* ---- Claims ---- */

/* Gives their turn to all whose turn has come. `newest` is not told. */
static void grant_turns(hx_ensemble *ensemble, const hx_claim *newest) {
    const uint64_t mark = ++ensemble->marks;
    hx_claim *claim = NULL;
    TAILQ_FOREACH(claim, &ensemble->claims, link) {
        bool is_free = !claim->has_turn;
        for (int32_t i = 0; is_free && i < claim->count; i++)
            is_free = claim->replicas[i]->mark != mark;
        for (int32_t i = 0; i < claim->count; i++)
            claim->replicas[i]->mark = mark;
        claim->has_turn |= is_free;
        if (is_free && claim != newest)
            hx_home_defer(&ensemble->loaded->service->home, claim->on_turn);
    }
}

bool hx_claim_stake(hx_ensemble *ensemble, hx_claim *claim) {
    TAILQ_INSERT_TAIL(&ensemble->claims, claim, link);
    grant_turns(ensemble, claim);
    return claim->has_turn;
}

bool hx_claim_cut_short(hx_service *service, hx_claim *claim) {
    if (claim->has_turn)
        return false;
    claim->has_turn = true;
    hx_home_defer(&service->home, claim->on_turn);
    return true;
}

void hx_claim_give_up(hx_ensemble *ensemble, hx_claim *claim) {
    TAILQ_REMOVE(&ensemble->claims, claim, link);
    grant_turns(ensemble, NULL);
}
