/* Who gets room on the device. An activity begins only once its memory is reserved. To make room, idle tenants go to
 * the host and empty contexts close, the longest unused first. */
#include "jobs/worker_private.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

static const double idle_context_seconds = 600;

typedef enum { ADMITTED, WAITS_FOR_CONTEXT, WAITS_FOR_ROOM, REFUSED } verdict;

typedef struct {
    int32_t replicas;
    int32_t states;
} demand;

/* ---- Accounts ---- */

static uint64_t cost(const hx_context_info *info, demand size) {
    return info->fixed_bytes + (uint64_t)size.replicas * info->replica_bytes +
           (uint64_t)size.states * info->state_bytes;
}

/* With `more` in it. A context may keep memory that it no longer needs. */
static uint64_t footprint(const hx_resident *resident, demand more) {
    const demand size = {resident->replica_count + more.replicas, resident->state_count + more.states};
    return MAX(cost(&resident->info, size), resident->info.bytes_in_use);
}

/* On the whole device, with `more` in `grown`. */
static uint64_t bytes_taken(const hx_worker *worker, const hx_resident *grown, demand more) {
    uint64_t bytes = 0;
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link)
        if (resident->context)
            bytes += footprint(resident, resident == grown ? more : (demand){0});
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
    worker->bytes_in_use = bytes_taken(worker, NULL, (demand){0});
}

static void account(hx_resident *resident, int32_t replicas, int32_t states) {
    if (replicas == 0 && states == 0)
        return;
    resident->replica_count += replicas;
    resident->state_count += states;
    resident->info = hx_context_describe(resident->context);
    if (replicas < 0 || states < 0) {
        resident->worker->departures++;
        resident->worker->admission_due = true;
    }
    publish(resident->worker);
}

hx_context *hx_tenant_context(const hx_resident *resident, const hx_tenant *tenant) {
    return tenant->on_device ? resident->context : NULL;
}

void hx_tenant_resize(hx_resident *resident, hx_tenant *tenant, int32_t replica_count) {
    if (tenant->on_device)
        account(resident, replica_count - tenant->replica_count, 0);
    tenant->replica_count = replica_count;
}

void hx_tenant_leave(hx_resident *resident, hx_tenant *tenant) {
    if (!tenant->on_device)
        return;
    LIST_REMOVE(tenant, link);
    tenant->on_device = false;
    account(resident, -tenant->replica_count, -tenant->state_count);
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

static bool is_empty(const hx_resident *resident) {
    return resident->context && TAILQ_EMPTY(&resident->activities) && LIST_EMPTY(&resident->tenants);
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
        if (is_empty(resident) && now - resident->last_used > idle_context_seconds && !is_wanted(resident))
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
    hx_queue_push(&resident->worker->inbox, &resident->opened);
    return NULL;
}

static bool make_some_room(hx_worker *worker, const hx_activity *newcomer);
static bool has_other_activities(const hx_worker *worker);

static void refuse_all(hx_resident *resident) {
    for (hx_activity *activity = TAILQ_FIRST(&resident->worker->waiting), *next; activity; activity = next) {
        next = TAILQ_NEXT(activity, link);
        if (activity->resident == resident) {
            TAILQ_REMOVE(&resident->worker->waiting, activity, link);
            activity->outcome = resident->open_error;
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
    if (crowded && make_some_room(worker, NULL))
        return;
    if (crowded && has_other_activities(worker))
        resident->refused_at = worker->departures + 1;
    else
        refuse_all(resident);
}

static verdict start_opening(hx_activity *activity) {
    hx_resident *resident = activity->resident;
    resident->opened.work = on_opened;
    if (pthread_create(&resident->opener, NULL, open_context, resident) != 0) {
        hx_fail(&activity->outcome, HX_OUT_OF_MEMORY, "cannot start a thread to prepare the system");
        return REFUSED;
    }
    resident->opening = true;
    TAILQ_INSERT_HEAD(&resident->worker->residents, resident, link);
    return WAITS_FOR_CONTEXT;
}

/* ---- Making room ---- */

static bool has_other_activities(const hx_worker *worker) {
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link)
        if (resident->opening || !TAILQ_EMPTY(&resident->activities))
            return true;
    return false;
}

static bool needs_tenant(const hx_activity *activity, const hx_tenant *tenant) {
    return activity && (activity->tenants[0] == tenant || activity->tenants[1] == tenant);
}

/* Sends away the one thing that has been idle longest, and that `newcomer` (or NULL) does not need. */
static bool make_some_room(hx_worker *worker, const hx_activity *newcomer) {
    hx_resident *host = NULL;
    hx_tenant *oldest = NULL;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        if (is_empty(resident) && !resident->just_opened && (!newcomer || newcomer->resident != resident)) {
            close_context(resident);
            return true;
        }
        hx_tenant *tenant = NULL;
        LIST_FOREACH(tenant, &resident->tenants, link) {
            if (tenant->activities == 0 && !needs_tenant(newcomer, tenant) &&
                (!oldest || tenant->last_used < oldest->last_used)) {
                oldest = tenant;
                host = resident;
            }
        }
    }
    if (!oldest)
        return false;
    hx_error error;
    if (oldest->move_out(oldest, host->context, &error) != HX_OK) {
        hx_worker_note_error(worker, NULL, &error);
        return false;
    }
    hx_tenant_leave(host, oldest);
    return true;
}

/* ---- Admission ---- */

/* All that the activity needs on the device, or only what is not there yet. */
static demand demand_of(const hx_activity *activity, bool whole) {
    demand size = {activity->new_replicas, activity->new_states};
    for (int i = 0; i < HX_ACTIVITY_TENANTS; i++) {
        const hx_tenant *tenant = activity->tenants[i];
        if (tenant && (whole || !tenant->on_device)) {
            size.replicas += tenant->replica_count;
            size.states += tenant->state_count;
        }
    }
    return size;
}

static verdict refuse_for_size(hx_activity *activity) {
    const hx_worker *worker = activity->resident->worker;
    const uint64_t total = worker->options.memory_bytes;
    hx_fail(&activity->outcome, HX_OUT_OF_MEMORY,
            "this needs %" PRIu64 " bytes on %s, which has %" PRIu64 " bytes for hrexd, %" PRIu64 " of them free",
            cost(&activity->resident->info, demand_of(activity, true)),
            hx_device_describe(worker->options.device)->name, total,
            total - MIN(total, bytes_taken(worker, NULL, (demand){0})));
    return REFUSED;
}

static hx_status begin(hx_activity *activity, hx_error *error) {
    hx_resident *resident = activity->resident;
    for (int i = 0; i < HX_ACTIVITY_TENANTS; i++) {
        hx_tenant *tenant = activity->tenants[i];
        if (tenant && !tenant->on_device) {
            HX_TRY(tenant->move_in(tenant, resident->context, error));
            tenant->on_device = true;
            LIST_INSERT_HEAD(&resident->tenants, tenant, link);
            account(resident, tenant->replica_count, tenant->state_count);
        }
    }
    activity->context = resident->context;
    HX_TRY(activity->type->begin(activity, error));
    for (int i = 0; i < HX_ACTIVITY_TENANTS; i++)
        if (activity->tenants[i])
            activity->tenants[i]->activities++;
    account(resident, activity->new_replicas, activity->new_states);
    activity->share->runs += activity->is_run;
    return HX_OK;
}

void hx_activity_vacate(hx_activity *activity) {
    hx_resident *resident = activity->resident;
    resident->last_used = hx_now();
    for (int i = 0; i < HX_ACTIVITY_TENANTS; i++) {
        if (activity->tenants[i]) {
            activity->tenants[i]->activities--;
            activity->tenants[i]->last_used = resident->last_used;
        }
    }
    activity->share->runs -= activity->is_run;
    account(resident, -activity->new_replicas, -activity->new_states);
    resident->worker->admission_due |= !TAILQ_EMPTY(&resident->worker->waiting);
}

static bool fits(const hx_activity *activity) {
    const hx_resident *resident = activity->resident;
    const demand more = demand_of(activity, false);
    if (!resident->context)
        return bytes_taken(resident->worker, NULL, more) + cost(&resident->info, more) <=
               resident->worker->options.memory_bytes;
    return (more.replicas == 0 && more.states == 0) ||
           bytes_taken(resident->worker, resident, more) <= resident->worker->options.memory_bytes;
}

/* Whether sending away all that is idle would be enough. If not, it had better stay. */
static bool could_fit(const hx_activity *activity) {
    const hx_worker *worker = activity->resident->worker;
    uint64_t bytes = activity->resident->context ? 0 : cost(&activity->resident->info, demand_of(activity, false));
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        const bool is_own = resident == activity->resident;
        if (!is_own && TAILQ_EMPTY(&resident->activities))
            continue;
        demand size = is_own ? demand_of(activity, false) : (demand){0};
        size.replicas += resident->replica_count;
        size.states += resident->state_count;
        const hx_tenant *tenant = NULL;
        LIST_FOREACH(tenant, &resident->tenants, link) {
            if (tenant->activities == 0 && !needs_tenant(activity, tenant)) {
                size.replicas -= tenant->replica_count;
                size.states -= tenant->state_count;
            }
        }
        bytes += cost(&resident->info, size);
    }
    return bytes <= worker->options.memory_bytes;
}

static bool make_room(const hx_activity *activity) {
    hx_worker *worker = activity->resident->worker;
    if (!activity->resident->has_info || fits(activity))
        return true;
    if (!could_fit(activity))
        return false;
    while (make_some_room(worker, activity))
        if (fits(activity))
            return true;
    /* With nothing else at work, waiting would free nothing: the engine has the last word. */
    return !has_other_activities(worker);
}

static verdict try_to_begin(hx_activity *activity) {
    hx_worker *worker = activity->resident->worker;
    while (begin(activity, &activity->outcome) != HX_OK) {
        hx_worker_note_error(worker, activity, &activity->outcome);
        if (activity->outcome.status != HX_OUT_OF_MEMORY)
            return REFUSED;
        /* The engine knows better than the accounts: other programs may be using the device. */
        if (!make_some_room(worker, activity))
            return has_other_activities(worker) ? WAITS_FOR_ROOM : REFUSED;
    }
    activity->outcome.status = HX_OK;
    /* If the device fails before it has done what a run queued to begin, that run is among the suspects. */
    hx_error ignored; /* the run's own next call will meet it */
    if (activity->is_run && hx_context_mark(activity->context, &activity->work.mark, &ignored) == HX_OK)
        activity->work.kind = HX_WORK_WAIT;
    return ADMITTED;
}

static verdict judge(hx_activity *activity, bool may_take_room) {
    hx_resident *resident = activity->resident;
    hx_worker *worker = resident->worker;
    if (resident->opening)
        return WAITS_FOR_CONTEXT;
    if (worker->failure.status != HX_OK) {
        activity->outcome = worker->failure;
        return REFUSED;
    }
    if (hx_activity_must_stop(activity)) {
        hx_fail(&activity->outcome, HX_CANCELLED, "the server is stopping");
        return REFUSED;
    }
    activity->replica_bytes = resident->info.replica_bytes;
    if (resident->has_info && cost(&resident->info, demand_of(activity, true)) > worker->options.memory_bytes)
        return refuse_for_size(activity);
    const bool device_is_full = !resident->context && resident->refused_at == worker->departures + 1;
    if (activity->is_probe && (resident->has_info || device_is_full))
        return ADMITTED;
    if (!may_take_room || (device_is_full && has_other_activities(worker)) || !make_room(activity))
        return WAITS_FOR_ROOM;
    return resident->context ? try_to_begin(activity) : start_opening(activity);
}

static verdict consider(hx_activity *activity, bool may_take_room) {
    const verdict outcome = judge(activity, may_take_room);
    activity->crowded_out = outcome == WAITS_FOR_ROOM;
    if (outcome == WAITS_FOR_CONTEXT || outcome == WAITS_FOR_ROOM)
        return outcome;
    TAILQ_REMOVE(&activity->resident->worker->waiting, activity, link);
    if (outcome == ADMITTED && !activity->is_probe)
        TAILQ_INSERT_TAIL(&activity->resident->activities, activity, link);
    else
        hx_activity_return(activity);
    return outcome;
}

/* The oldest run of the users who have the fewest on the device, of those that do not wait for their context. */
static hx_activity *next_run(hx_worker *worker) {
    hx_activity *best = NULL;
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &worker->waiting, link)
        if (activity->is_run && !activity->resident->opening && !hx_activity_is_held(activity) &&
            (!best || activity->share->runs < best->share->runs))
            best = activity;
    return best;
}

/* No run passes one that waits for room, or a large one might wait for ever. Requests are short, and may. */
void hx_worker_admit(hx_worker *worker) {
    hx_worker_choose_soloist(worker);
    for (hx_activity *activity = TAILQ_FIRST(&worker->waiting), *next; activity; activity = next) {
        next = TAILQ_NEXT(activity, link);
        if (!activity->is_run)
            consider(activity, true);
    }
    hx_activity *run = next_run(worker);
    while (run && consider(run, true) != WAITS_FOR_ROOM)
        run = next_run(worker);
    for (hx_activity *activity = run ? TAILQ_FIRST(&worker->waiting) : NULL, *next; activity; activity = next) {
        next = TAILQ_NEXT(activity, link);
        if (activity->is_run)
            consider(activity, false);
    }
    worker->admission_due = false;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        worker->admission_due |= resident->just_opened && is_empty(resident) && !TAILQ_EMPTY(&worker->waiting);
        resident->just_opened = false;
    }
}
