#include "scheduler/residency.h"

#include "base/clock.h"
#include "engine/frames.h"
#include "scheduler/suspects.h"
#include "scheduler/worker_state.h"

#include <stdlib.h>
#include <sys/param.h>

static const double idle_context_seconds = 600;
static const double idle_scratch_seconds = 10;

/* ---- Accounts ---- */

uint64_t hx_context_cost(const hx_context_info *info, hx_occupancy size) {
    return info->fixed_bytes + (uint64_t)size.replicas * info->replica_bytes +
           (uint64_t)size.states * info->state_bytes;
}

/* The bytes that the context would take with `more` in it. A context may keep memory that it no longer needs. */
static uint64_t footprint(const hx_resident *resident, hx_occupancy more) {
    const hx_occupancy size = {resident->replica_count + more.replicas, resident->state_count + more.states};
    return MAX(hx_context_cost(&resident->info, size), resident->info.bytes_in_use);
}

uint64_t hx_worker_bytes_taken(const hx_worker *worker, const hx_resident *grown, hx_occupancy more) {
    uint64_t bytes = 0;
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link)
        if (resident->context)
            bytes += footprint(resident, resident == grown ? more : (hx_occupancy){0});
    return bytes;
}

static void publish(hx_worker *worker) {
    int32_t systems = 0;
    int32_t replicas = 0;
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        systems += resident->context != NULL;
        replicas += resident->replica_count;
    }
    worker->system_count = systems;
    worker->replica_count = replicas;
    worker->bytes_in_use = hx_worker_bytes_taken(worker, NULL, (hx_occupancy){0});
}

void hx_resident_measure(hx_resident *resident) {
    resident->info = hx_context_describe(resident->context);
    publish(resident->worker);
}

void hx_resident_account(hx_resident *resident, int32_t replicas, int32_t states) {
    if (replicas == 0 && states == 0)
        return;
    resident->replica_count += replicas;
    resident->state_count += states;
    if (replicas < 0 || states < 0) {
        resident->worker->departures++;
        resident->worker->admission_due = true;
    }
    hx_resident_measure(resident);
}

hx_context *hx_evictable_context(const hx_resident *resident, const hx_evictable *evictable) {
    return evictable->on_device ? resident->context : NULL;
}

void hx_evictable_resize(hx_resident *resident, hx_evictable *evictable, int32_t replica_count) {
    if (evictable->on_device)
        hx_resident_account(resident, replica_count - evictable->replica_count, 0);
    evictable->replica_count = replica_count;
}

void hx_evictable_release(hx_resident *resident, hx_evictable *evictable) {
    if (!evictable->on_device)
        return;
    LIST_REMOVE(evictable, link);
    evictable->on_device = false;
    hx_resident_account(resident, -evictable->replica_count, -evictable->state_count);
}

/* ---- Contexts ---- */

hx_resident *hx_resident_create(hx_worker *worker, const hx_system *system, hx_precision precision) {
    hx_resident *resident = calloc(1, sizeof *resident);
    if (resident) {
        resident->worker = worker;
        resident->system = system;
        resident->precision = precision;
        TAILQ_INIT(&resident->activities);
    }
    return resident;
}

static void close_context(hx_resident *resident) {
    hx_context_close(resident->context);
    resident->context = NULL;
    resident->slice_count = 0;
    resident->ready_methods = 0;
    resident->has_scratch = false;
    resident->worker->departures++;
    resident->worker->admission_due = true;
    TAILQ_REMOVE(&resident->worker->residents, resident, link);
    publish(resident->worker);
}

void hx_resident_destroy(hx_resident *resident) {
    if (resident->context)
        close_context(resident);
    free(resident);
}

bool hx_resident_is_empty(const hx_resident *resident) {
    return resident->context && TAILQ_EMPTY(&resident->activities) && LIST_EMPTY(&resident->evictables) &&
           !resident->preparation.is_under_way;
}

/* Frees the scratch of evaluated frames, unless an activity uses it. Says whether any was freed. */
static bool release_scratch(hx_resident *resident) {
    const hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link)
        if (activity->frames > 0)
            return false;
    if (!resident->has_scratch)
        return false;
    hx_context_release_frames(resident->context);
    resident->has_scratch = false;
    resident->worker->departures++;
    hx_resident_measure(resident);
    return true;
}

static bool is_wanted(const hx_resident *resident) {
    const hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->worker->waiting, link)
        if (activity->resident == resident)
            return true;
    return false;
}

void hx_worker_close_idle_contexts(hx_worker *worker, double now) {
    for (hx_resident *resident = TAILQ_FIRST(&worker->residents), *next; resident; resident = next) {
        next = TAILQ_NEXT(resident, link);
        if (now - resident->last_used > idle_scratch_seconds)
            release_scratch(resident);
        if (hx_resident_is_empty(resident) && now - resident->last_used > idle_context_seconds && !is_wanted(resident))
            close_context(resident);
    }
}

/* On a thread of its own, since it may compile for seconds. */
static void *open_context(void *argument) {
    hx_resident *resident = argument;
    const hx_context_options options = {.precision = resident->precision};
    hx_error error = {0};
    resident->opened_context = NULL;
    if (hx_context_open(resident->worker->options.device, resident->system, &options, &resident->opened_context,
                        &error) == HX_OK)
        error.status = HX_OK;
    resident->open_error = error;
    hx_task_queue_push(&resident->worker->inbox, &resident->opened);
    return NULL;
}

void hx_resident_refuse_waiting(hx_resident *resident, unsigned methods, const hx_error *error) {
    for (hx_activity *activity = TAILQ_FIRST(&resident->worker->waiting), *next; activity; activity = next) {
        next = TAILQ_NEXT(activity, link);
        if (activity->resident == resident && (activity->methods & methods) == methods) {
            TAILQ_REMOVE(&resident->worker->waiting, activity, link);
            activity->outcome = *error;
            hx_activity_return(activity);
        }
    }
}

static void on_opened(hx_task *task) {
    hx_resident *resident = HX_CONTAINER(task, hx_resident, opened);
    hx_worker *worker = resident->worker;
    pthread_join(resident->opener, NULL);
    worker->admission_due = true;
    if (resident->open_error.status != HX_OK)
        hx_worker_note_error(worker, NULL, &resident->open_error);
    resident->opening = false;
    if (resident->open_error.status == HX_OK) {
        resident->context = resident->opened_context;
        resident->info = hx_context_describe(resident->context);
        resident->has_info = true;
        resident->just_opened = true;
        resident->last_used = hx_now();
        publish(worker);
        return;
    }
    TAILQ_REMOVE(&worker->residents, resident, link);
    const bool crowded = resident->open_error.status == HX_OUT_OF_MEMORY;
    if (crowded && hx_worker_make_some_room(worker, NULL))
        return;
    if (crowded && hx_worker_is_occupied(worker))
        resident->refused_at = worker->departures + 1;
    else
        hx_resident_refuse_waiting(resident, 0, &resident->open_error);
}

hx_status hx_resident_start_opening(hx_resident *resident, hx_error *error) {
    resident->opened.work = on_opened;
    if (pthread_create(&resident->opener, NULL, open_context, resident) != 0)
        return hx_fail(error, HX_OUT_OF_MEMORY, "cannot start a thread to prepare the system");
    resident->opening = true;
    TAILQ_INSERT_HEAD(&resident->worker->residents, resident, link);
    return HX_OK;
}

/* ---- Making room ---- */

bool hx_worker_is_occupied(const hx_worker *worker) {
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link)
        if (resident->opening || resident->preparation.is_under_way || !TAILQ_EMPTY(&resident->activities))
            return true;
    return false;
}

bool hx_worker_make_some_room(hx_worker *worker, const hx_activity *newcomer) {
    hx_resident *host = NULL;
    hx_evictable *oldest = NULL;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        if (hx_resident_is_empty(resident) && !resident->just_opened && (!newcomer || newcomer->resident != resident)) {
            close_context(resident);
            return true;
        }
        if (release_scratch(resident))
            return true;
        hx_evictable *evictable = NULL;
        LIST_FOREACH(evictable, &resident->evictables, link) {
            if (evictable->activities == 0 && !hx_activity_needs(newcomer, evictable) &&
                (!oldest || evictable->last_used < oldest->last_used)) {
                oldest = evictable;
                host = resident;
            }
        }
    }
    if (!oldest)
        return false;
    hx_error error;
    if (oldest->evict(oldest, host->context, &error) != HX_OK) {
        hx_worker_note_error(worker, NULL, &error);
        return false;
    }
    hx_evictable_release(host, oldest);
    return true;
}
