#include "scheduler/reservation.h"

#include "base/clock.h"
#include "scheduler/slices.h"
#include "scheduler/suspects.h"
#include "scheduler/worker_state.h"

hx_occupancy hx_activity_demand(const hx_activity *activity, bool whole) {
    hx_occupancy size = {activity->new_replicas, activity->new_states};
    for (int i = 0; i < HX_ACTIVITY_EVICTABLES; i++) {
        const hx_evictable *evictable = activity->evictables[i];
        if (evictable && (whole || !evictable->on_device)) {
            size.replicas += evictable->replica_count;
            size.states += evictable->state_count;
        }
    }
    return size;
}

bool hx_activity_fits(const hx_activity *activity) {
    const hx_resident *resident = activity->resident;
    const hx_occupancy more = hx_activity_demand(activity, false);
    if (!resident->context)
        return hx_worker_bytes_taken(resident->worker, NULL, more) + hx_context_cost(&resident->info, more) <=
               resident->worker->options.memory_bytes;
    return (more.replicas == 0 && more.states == 0) ||
           hx_worker_bytes_taken(resident->worker, resident, more) <= resident->worker->options.memory_bytes;
}

bool hx_activity_could_fit(const hx_activity *activity) {
    const hx_worker *worker = activity->resident->worker;
    const bool is_listed = activity->resident->context || activity->resident->opening;
    uint64_t bytes = is_listed ? 0 : hx_context_cost(&activity->resident->info, hx_activity_demand(activity, false));
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        const bool is_own = resident == activity->resident;
        hx_occupancy size = is_own ? hx_activity_demand(activity, false) : (hx_occupancy){0};
        size.replicas += resident->replica_count;
        size.states += resident->state_count;
        bool stays_open = is_own;
        const hx_activity *other = NULL;
        TAILQ_FOREACH(other, &resident->activities, link) {
            stays_open |= !other->is_discounted;
            size.replicas -= other->is_discounted ? other->new_replicas : 0;
            size.states -= other->is_discounted ? other->new_states : 0;
        }
        if (!stays_open)
            continue;
        const hx_evictable *evictable = NULL;
        LIST_FOREACH(evictable, &resident->evictables, link) {
            if (evictable->activities == 0 && !hx_activity_needs(activity, evictable)) {
                size.replicas -= evictable->replica_count;
                size.states -= evictable->state_count;
            }
        }
        bytes += hx_context_cost(&resident->info, size);
    }
    return bytes <= worker->options.memory_bytes;
}

hx_status hx_activity_begin(hx_activity *activity, hx_error *error) {
    hx_resident *resident = activity->resident;
    for (int i = 0; i < HX_ACTIVITY_EVICTABLES; i++) {
        hx_evictable *evictable = activity->evictables[i];
        if (evictable && !evictable->on_device) {
            HX_TRY(evictable->restore(evictable, resident->context, error));
            evictable->on_device = true;
            LIST_INSERT_HEAD(&resident->evictables, evictable, link);
            hx_resident_account(resident, evictable->replica_count, evictable->state_count);
        }
    }
    activity->context = resident->context;
    if (activity->type->begin)
        HX_TRY(activity->type->begin(activity, error));
    for (int i = 0; i < HX_ACTIVITY_EVICTABLES; i++)
        if (activity->evictables[i])
            activity->evictables[i]->activities++;
    hx_resident_account(resident, activity->new_replicas, activity->new_states);
    activity->share->runs += activity->is_run;
    resident->has_scratch |= activity->frames > 0;
    return HX_OK;
}

static void release_room(hx_activity *activity) {
    hx_resident *resident = activity->resident;
    resident->last_used = hx_now();
    for (int i = 0; i < HX_ACTIVITY_EVICTABLES; i++) {
        if (activity->evictables[i]) {
            activity->evictables[i]->activities--;
            activity->evictables[i]->last_used = resident->last_used;
        }
    }
    activity->share->runs -= activity->is_run;
    hx_resident_account(resident, -activity->new_replicas, -activity->new_states);
    resident->worker->admission_due |= !TAILQ_EMPTY(&resident->worker->waiting);
}

void hx_activity_finish(hx_activity *activity, const hx_error *error) {
    hx_resident *resident = activity->resident;
    if (error) {
        activity->outcome = *error;
        hx_worker_note_error(resident->worker, activity, error);
        hx_error later;
        if (hx_context_finish(resident->context, &later) != HX_OK)
            hx_worker_note_error(resident->worker, activity, &later);
    }
    hx_resident_retire_slices(resident);
    if (!activity->is_run && activity->is_stepping)
        hx_gathering_note_answer(&resident->gathering, activity->client, activity->stepped_replicas);
    TAILQ_REMOVE(&resident->activities, activity, link);
    if (activity->type->end)
        activity->type->end(activity);
    activity->awaited_since = 0;
    release_room(activity);
    hx_activity_return(activity);
}
