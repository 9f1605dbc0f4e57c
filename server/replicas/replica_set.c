#include "replicas/replica_set.h"

#include "base/build.h"
#include "base/clock.h"
#include "inputs/inputs.h"
#include "scheduler/residency.h"
#include "service/footprint.h"
#include "service/system_holds.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Ids start from the microseconds since 1970, so an unknown one above this was given out by an earlier start. */
static const int64_t least_real_id = INT64_C(1000000000000000);

/* ---- On the worker's thread ---- */

static hx_status add_replica(const hx_replica_set *replica_set, hx_context *context, hx_replica *replica,
                             hx_error *error) {
    return hx_context_add_replica(context, replica_set->state_ids[replica->state], &replica->dynamics,
                                  &replica->engine_id, error);
}

/* A replica pays for its snapshot from the start, so that it can always be sent to the host to make room. */
static hx_status charge_replicas(hx_replica_set *replica_set, hx_context *context, int32_t count, hx_error *error) {
    const hx_context_info info = hx_context_describe(context);
    const bool lives_on_host = strcmp(hx_replica_set_device(replica_set), "cpu") == 0;
    replica_set->replica_host_bytes = (int64_t)(info.snapshot_bytes + (lives_on_host ? info.replica_bytes : 0));
    return hx_charge_add(&replica_set->replica_charge, &replica_set->owner->budget,
                         (double)replica_set->replica_host_bytes * count, "keeping the replicas", error);
}

static void charge_only(hx_replica_set *replica_set, int32_t replica_count) {
    hx_charge_shrink(&replica_set->replica_charge, (double)replica_set->replica_host_bytes * replica_count);
}

hx_status hx_replica_set_add_replicas(hx_replica_set *replica_set, hx_replica *const *replicas, int32_t count,
                                      hx_error *error) {
    hx_context *context = hx_evictable_context(replica_set->resident, &replica_set->evictable);
    HX_TRY(charge_replicas(replica_set, context, count, error));
    for (int32_t i = 0; i < count; i++) {
        if (add_replica(replica_set, context, replicas[i], error) != HX_OK) {
            while (i-- > 0)
                hx_context_remove_replica(context, replicas[i]->engine_id);
            charge_only(replica_set, replica_set->evictable.replica_count);
            return error->status;
        }
    }
    for (int32_t i = 0; i < count; i++)
        LIST_INSERT_HEAD(&replica_set->allocated, replicas[i], allocated);
    hx_evictable_resize(replica_set->resident, &replica_set->evictable, replica_set->evictable.replica_count + count);
    return HX_OK;
}

void hx_replica_set_remove_replicas(hx_replica_set *replica_set, hx_replica *const *replicas, int32_t count) {
    hx_context *context = hx_evictable_context(replica_set->resident, &replica_set->evictable);
    for (int32_t i = 0; i < count; i++) {
        if (context)
            hx_context_remove_replica(context, replicas[i]->engine_id);
        free(replicas[i]->snapshot);
        LIST_REMOVE(replicas[i], allocated);
    }
    hx_evictable_resize(replica_set->resident, &replica_set->evictable, replica_set->evictable.replica_count - count);
    charge_only(replica_set, replica_set->evictable.replica_count);
}

/* Removes the replicas before `end`, and the first `states` states. */
static void clear_out(hx_replica_set *replica_set, hx_context *context, const hx_replica *end, int32_t states) {
    for (hx_replica *replica = LIST_FIRST(&replica_set->allocated); replica != end;
         replica = LIST_NEXT(replica, allocated))
        hx_context_remove_replica(context, replica->engine_id);
    while (states-- > 0)
        hx_context_remove_state(context, replica_set->state_ids[states]);
}

static void drop_snapshots(hx_replica_set *replica_set) {
    hx_replica *replica = NULL;
    LIST_FOREACH(replica, &replica_set->allocated, allocated) {
        free(replica->snapshot);
        replica->snapshot = NULL;
    }
}

static hx_status restore(hx_evictable *evictable, hx_context *context, hx_error *error) {
    hx_replica_set *replica_set = HX_CONTAINER(evictable, hx_replica_set, evictable);
    for (int32_t i = 0; i < replica_set->ladder.count; i++) {
        if (hx_context_add_state(context, replica_set->ladder.states[i], &replica_set->state_ids[i], error) != HX_OK) {
            clear_out(replica_set, context, LIST_FIRST(&replica_set->allocated), i);
            return error->status;
        }
    }
    hx_replica *replica = NULL;
    LIST_FOREACH(replica, &replica_set->allocated, allocated) {
        const bool added = add_replica(replica_set, context, replica, error) == HX_OK;
        if (!added || hx_context_restore(context, replica->engine_id, replica->snapshot, error) != HX_OK) {
            clear_out(replica_set, context, added ? LIST_NEXT(replica, allocated) : replica, replica_set->ladder.count);
            return error->status;
        }
    }
    drop_snapshots(replica_set);
    return HX_OK;
}

static hx_status save_replicas(hx_replica_set *replica_set, hx_context *context, hx_error *error) {
    const size_t bytes = hx_context_describe(context).snapshot_bytes;
    hx_replica *replica = NULL;
    LIST_FOREACH(replica, &replica_set->allocated, allocated) {
        replica->snapshot = malloc(bytes);
        if (!replica->snapshot)
            return hx_fail(error, HX_OUT_OF_MEMORY, "no memory on the host for an idle replica");
        HX_TRY(hx_context_save(context, replica->engine_id, replica->snapshot, error));
    }
    return HX_OK;
}

static hx_status evict(hx_evictable *evictable, hx_context *context, hx_error *error) {
    hx_replica_set *replica_set = HX_CONTAINER(evictable, hx_replica_set, evictable);
    const hx_status saved = save_replicas(replica_set, context, error);
    if (hx_context_finish(context, error) != HX_OK || saved != HX_OK) {
        drop_snapshots(replica_set);
        return error->status;
    }
    clear_out(replica_set, context, NULL, replica_set->ladder.count);
    return HX_OK;
}

static void vacate(hx_task *task) {
    hx_replica_set *replica_set = HX_CONTAINER(task, hx_replica_set, disposal);
    hx_context *context = hx_evictable_context(replica_set->resident, &replica_set->evictable);
    if (context)
        clear_out(replica_set, context, NULL, replica_set->ladder.count);
    hx_evictable_release(replica_set->resident, &replica_set->evictable);
    for (hx_replica *replica = LIST_FIRST(&replica_set->allocated), *next; replica; replica = next) {
        next = LIST_NEXT(replica, allocated);
        free(replica->snapshot);
        free(replica);
    }
    hx_charge_release(&replica_set->replica_charge);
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

hx_status hx_replica_set_create(hx_user *owner, hx_loaded_system *loaded, int device_index, hx_precision precision,
                                hx_ladder *ladder, hx_replica_set **replica_set, hx_error *error) {
    hx_resident *resident = NULL;
    HX_TRY(HX_CHECK_LIMIT(&loaded->service->config->limits, ladders, owner->used.ladders + 1, error));
    const int64_t table_bytes = hx_ladder_table_bytes(loaded->system, ladder->count);
    HX_TRY(HX_CHECK_LIMIT(&loaded->service->config->limits, table_bytes, owner->used.table_bytes + table_bytes, error));
    HX_TRY(hx_system_resident(loaded, device_index, precision, &resident, error));
    hx_replica_set *created = calloc(1, sizeof *created + (size_t)ladder->count * sizeof(hx_state_id));
    if (!created)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a ladder");
    if (charge_ladder(owner, loaded, ladder->count, &created->charge, error) != HX_OK) {
        free(created);
        return error->status;
    }
    created->owner = owner;
    created->loaded = loaded;
    created->device_index = device_index;
    created->resident = resident;
    created->ladder = *ladder;
    created->references = 1;
    created->evictable = (hx_evictable){.restore = restore, .evict = evict, .state_count = ladder->count};
    TAILQ_INIT(&created->replicas);
    TAILQ_INIT(&created->claims);
    *ladder = (hx_ladder){0};
    loaded->references++;
    loaded->service->devices[device_index].load++;
    owner->used.ladders++;
    owner->used.table_bytes += table_bytes;
    *replica_set = created;
    return HX_OK;
}

hx_status hx_replica_set_publish(hx_replica_set *replica_set, hx_error *error) {
    hx_service *service = replica_set->loaded->service;
    replica_set->id = service->next_id++;
    if (!hx_index_add(&service->replica_sets, replica_set))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a ladder");
    TAILQ_INSERT_TAIL(&replica_set->owner->replica_sets, replica_set, link);
    replica_set->references++;
    return HX_OK;
}

static bool is_from_earlier_start(const hx_service *service, int64_t id) {
    return id >= least_real_id && id < service->first_id;
}

hx_status hx_replica_set_find(hx_service *service, const hx_user *user, int64_t id, hx_replica_set **replica_set,
                              hx_error *error) {
    hx_replica_set *found = hx_index_find(&service->replica_sets, id);
    if (!found)
        return hx_fail_field(error, HX_NOT_FOUND, "ladder", "there is no ladder %" PRId64 "%s", id,
                             is_from_earlier_start(service, id) ? "; the daemon has restarted since it was defined"
                                                                : "");
    if (user && found->owner != user)
        return hx_fail_field(error, HX_FORBIDDEN, "ladder", "%" PRId64 " belongs to another user", id);
    found->references++;
    *replica_set = found;
    return HX_OK;
}

const char *hx_replica_set_device(const hx_replica_set *replica_set) {
    return hx_device_describe(replica_set->loaded->service->devices[replica_set->device_index].device)->name;
}

int64_t hx_replica_set_host_bytes(const hx_replica_set *replica_set) {
    const int64_t derivative_bytes = replica_set->derivatives ? replica_set->derivatives->charge.bytes : 0;
    return replica_set->charge.bytes + replica_set->replica_count * replica_set->replica_host_bytes + derivative_bytes;
}

double hx_replica_set_idle_seconds(const hx_replica_set *replica_set) {
    const bool is_in_use = replica_set->references > 1; /* the first is its owner's */
    return is_in_use ? 0 : hx_now() - replica_set->last_used;
}

hx_status hx_replica_set_keep_derivatives(hx_replica_set *replica_set, hx_shared_derivatives *shared, hx_error *error) {
    hx_shared_derivatives_release(replica_set->derivatives);
    replica_set->derivatives = NULL;
    HX_TRY(hx_charge_add(&shared->charge, &replica_set->owner->budget,
                         (double)hx_arena_bytes(shared->derivatives->arena), "keeping the derivatives", error));
    replica_set->derivatives = shared;
    shared->references++;
    return HX_OK;
}

void hx_replica_set_submit(hx_replica_set *replica_set, hx_activity *activity) {
    activity->resident = replica_set->resident;
    activity->share = &replica_set->owner->shares[replica_set->device_index];
    activity->evictables[0] = &replica_set->evictable;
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
    hx_replica_set *replica_set = HX_CONTAINER(task, hx_replica_set, disposal);
    hx_shared_derivatives_release(replica_set->derivatives);
    hx_ladder_close(&replica_set->ladder);
    hx_charge_release(&replica_set->charge);
    hx_user_release_system(replica_set->owner, replica_set->loaded);
    hx_system_release(replica_set->loaded);
    free(replica_set);
}

void hx_replica_set_release(hx_replica_set *replica_set) {
    if (!replica_set)
        return;
    replica_set->last_used = hx_now();
    if (--replica_set->references > 0)
        return;
    hx_device_slot *slot = &replica_set->loaded->service->devices[replica_set->device_index];
    slot->load--;
    replica_set->owner->used.ladders--;
    replica_set->owner->used.table_bytes -=
        hx_ladder_table_bytes(replica_set->loaded->system, replica_set->ladder.count);
    replica_set->disposal = (hx_task){.work = vacate, .done = on_vacated};
    hx_worker_send(slot->worker, &replica_set->disposal);
}

void hx_replica_set_withdraw(hx_replica_set *replica_set) {
    while (!TAILQ_EMPTY(&replica_set->replicas))
        hx_replica_withdraw(TAILQ_FIRST(&replica_set->replicas));
    replica_set->withdrawn = true;
    hx_index_remove(&replica_set->loaded->service->replica_sets, replica_set);
    TAILQ_REMOVE(&replica_set->owner->replica_sets, replica_set, link);
    hx_replica_set_release(replica_set);
}

hx_status hx_replica_find(hx_service *service, const hx_user *user, int64_t id, hx_replica **replica, hx_error *error) {
    *replica = hx_index_find(&service->replicas, id);
    if (!*replica && is_from_earlier_start(service, id))
        return hx_fail_field(error, HX_REPLICA_LOST, "replicas", "%" PRId64 " was lost when the daemon restarted", id);
    if (!*replica)
        return hx_fail_field(error, HX_NOT_FOUND, "replicas", "there is no replica %" PRId64, id);
    if (user && (*replica)->replica_set->owner != user)
        return hx_fail_field(error, HX_FORBIDDEN, "replicas", "%" PRId64 " belongs to another user", id);
    return HX_OK;
}

hx_status hx_replica_publish(hx_replica *replica, hx_error *error) {
    hx_replica_set *replica_set = replica->replica_set;
    if (replica_set->withdrawn)
        return hx_fail(error, HX_CANCELLED, "the ladder was freed meanwhile");
    if (!hx_index_add(&replica_set->loaded->service->replicas, replica))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a replica");
    TAILQ_INSERT_TAIL(&replica_set->replicas, replica, listed);
    replica_set->replica_count++;
    replica_set->owner->used.replicas++;
    return HX_OK;
}

void hx_replica_withdraw(hx_replica *replica) {
    hx_replica_set *replica_set = replica->replica_set;
    replica->withdrawn = true;
    hx_index_remove(&replica_set->loaded->service->replicas, replica);
    TAILQ_REMOVE(&replica_set->replicas, replica, listed);
    replica_set->replica_count--;
    replica_set->owner->used.replicas--;
}
