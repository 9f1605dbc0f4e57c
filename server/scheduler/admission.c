#include "scheduler/admission.h"

#include "base/clock.h"
#include "engine/frames.h"
#include "scheduler/activity_cost.h"
#include "scheduler/reservation.h"
#include "scheduler/rotation.h"
#include "scheduler/suspects.h"
#include "scheduler/worker_state.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* Drawing a new replica's velocities and copying it to the device. */
static const double begin_seconds_per_atom = 100e-9;

typedef enum { ADMITTED, WAITS_FOR_CONTEXT, WAITS_FOR_ROOM, REFUSED } verdict;

static verdict refuse_for_size(hx_activity *activity) {
    const hx_worker *worker = activity->resident->worker;
    const uint64_t total = worker->options.memory_bytes;
    hx_fail(&activity->outcome, HX_OUT_OF_MEMORY,
            "this needs %" PRIu64 " bytes on %s, which has %" PRIu64 " bytes for hrexd, %" PRIu64 " of them free",
            hx_context_cost(&activity->resident->info, hx_activity_demand(activity, true)),
            hx_device_describe(worker->options.device)->name, total,
            total - MIN(total, hx_worker_bytes_taken(worker, NULL, (hx_occupancy){0})));
    return REFUSED;
}

/* Other programs may have freed memory since the budget was set. The budget never shrinks: if they take more, the
 * engine's allocations fail. */
static void grow_budget(hx_worker *worker) {
    hx_worker_options *options = &worker->options;
    if (options->memory_part == 0 || worker->memory_measured_in == worker->admissions)
        return;
    worker->memory_measured_in = worker->admissions;
    const uint64_t bytes = (uint64_t)(options->memory_part * (double)hx_device_available_bytes(options->device));
    options->memory_bytes = MAX(options->memory_bytes, bytes);
}

static bool make_room(const hx_activity *activity) {
    hx_worker *worker = activity->resident->worker;
    if (!activity->resident->has_info || hx_activity_fits(activity))
        return true;
    if (!hx_activity_could_fit(activity)) /* evicting would not help */
        return false;
    while (hx_worker_make_some_room(worker, activity))
        if (hx_activity_fits(activity))
            return true;
    /* With nothing else at work, waiting would free nothing, so let the engine try the allocation. */
    return !hx_worker_is_occupied(worker);
}

static verdict try_to_begin(hx_activity *activity) {
    hx_worker *worker = activity->resident->worker;
    const double seconds = begin_seconds_per_atom * activity->new_replicas * activity->resident->system->atom_count;
    for (;;) {
        hx_worker_publish_suspects(worker, &activity, 1, seconds);
        const hx_status status = hx_activity_begin(activity, &activity->outcome);
        activity->awaited_since = 0;
        if (status == HX_OK)
            break;
        hx_worker_note_error(worker, activity, &activity->outcome);
        if (status != HX_OUT_OF_MEMORY)
            return REFUSED;
        /* The engine may run out of memory within the budget, since other programs may be using the device. */
        if (!hx_worker_make_some_room(worker, activity)) {
            activity->refused_at = worker->departures + 1;
            return hx_worker_is_occupied(worker) ? WAITS_FOR_ROOM : REFUSED;
        }
    }
    activity->outcome.status = HX_OK;
    activity->admitted = hx_now();
    /* If the device fails before it has done what a run queued to begin, that run is among the suspects. */
    hx_error ignored; /* the run's own next call will get the same error */
    if (activity->is_run && hx_context_mark(activity->context, &activity->work.mark, &ignored) == HX_OK)
        activity->work.kind = HX_WORK_WAIT;
    return ADMITTED;
}

static bool awaits_compiler(const hx_activity *activity) {
    const hx_resident *resident = activity->resident;
    return resident->opening || (resident->preparation.is_under_way && hx_activity_lacks_methods(activity));
}

/* Where the worker has little memory, a batch goes in smaller rounds than the engine would like. */
static int32_t scratch_for(const hx_activity *activity) {
    enum { SHARE_OF_MEMORY = 8 };
    const hx_resident *resident = activity->resident;
    const uint64_t fitting = resident->worker->options.memory_bytes / SHARE_OF_MEMORY / resident->info.replica_bytes;
    const int32_t wanted = MIN(activity->frames, hx_context_frames_at_once(resident->context));
    return fitting < (uint64_t)wanted ? MAX(1, (int32_t)fitting) : wanted;
}

static verdict judge(hx_activity *activity, bool may_take_room) {
    hx_resident *resident = activity->resident;
    hx_worker *worker = resident->worker;
    if (awaits_compiler(activity))
        return WAITS_FOR_CONTEXT;
    if (worker->failure.status != HX_OK) {
        activity->outcome = worker->failure;
        return REFUSED;
    }
    if (hx_activity_must_stop(activity)) {
        hx_fail(&activity->outcome, HX_CANCELLED, "the server is stopping");
        return REFUSED;
    }
    if (hx_activity_settle_cost(activity, &activity->outcome) != HX_OK)
        return REFUSED;
    if (resident->context && hx_activity_lacks_methods(activity))
        return hx_activity_start_preparing(activity, &activity->outcome) == HX_OK ? WAITS_FOR_CONTEXT : REFUSED;
    if (resident->context && activity->frames > 0)
        activity->new_replicas = scratch_for(activity);
    activity->replica_bytes = resident->info.replica_bytes;
    if (resident->has_info && !hx_activity_fits(activity))
        grow_budget(worker);
    if (resident->has_info &&
        hx_context_cost(&resident->info, hx_activity_demand(activity, true)) > worker->options.memory_bytes)
        return refuse_for_size(activity);
    const bool device_is_full = !resident->context && resident->refused_at == worker->departures + 1;
    if (activity->is_probe && (resident->has_info || device_is_full))
        return ADMITTED;
    /* `departures` does not count memory that other programs free, so each timed pass tries again. */
    const bool was_refused = activity->refused_at == worker->departures + 1 && hx_now() < worker->next_admission;
    if (!may_take_room || ((device_is_full || was_refused) && hx_worker_is_occupied(worker)) || !make_room(activity))
        return WAITS_FOR_ROOM;
    if (resident->context)
        return try_to_begin(activity);
    return hx_resident_start_opening(resident, &activity->outcome) == HX_OK ? WAITS_FOR_CONTEXT : REFUSED;
}

static verdict consider(hx_activity *activity, bool may_take_room) {
    const verdict outcome = judge(activity, may_take_room);
    activity->considered_in = activity->resident->worker->admissions;
    activity->crowded_out = outcome == WAITS_FOR_ROOM;
    if (outcome == WAITS_FOR_ROOM && activity->crowded_since == 0)
        activity->crowded_since = hx_now();
    if (outcome == WAITS_FOR_CONTEXT || outcome == WAITS_FOR_ROOM)
        return outcome;
    TAILQ_REMOVE(&activity->resident->worker->waiting, activity, link);
    if (outcome == ADMITTED && !activity->is_probe)
        TAILQ_INSERT_TAIL(&activity->resident->activities, activity, link);
    else
        hx_activity_return(activity);
    return outcome;
}

/* Says whether a claimant is left, for which the room must be kept. */
static bool serve_claims(hx_worker *worker, double now) {
    for (hx_activity *claimant; (claimant = hx_worker_find_claimant(worker, now));) {
        const verdict outcome = consider(claimant, true);
        if (outcome == WAITS_FOR_ROOM)
            hx_worker_displace_for(claimant, now);
        if (outcome == WAITS_FOR_ROOM || outcome == WAITS_FOR_CONTEXT)
            return true;
    }
    return false;
}

/* Of the runs that this pass has yet to consider, the oldest of the users who have the fewest on the device. */
static hx_activity *next_run(hx_worker *worker) {
    hx_activity *best = NULL;
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &worker->waiting, link)
        if (activity->is_run && activity->considered_in != worker->admissions && !hx_activity_is_held(activity) &&
            (!best || activity->share->runs < best->share->runs))
            best = activity;
    return best;
}

static void plan_next_admission(hx_worker *worker, double now) {
    enum { PASSES_IN_A_WAIT = 40 };
    bool is_crowded = false;
    const hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &worker->waiting, link)
        is_crowded |= activity->crowded_since > 0;
    if (!is_crowded || now >= worker->next_admission)
        worker->next_admission = is_crowded ? now + fmin(1, worker->wait_seconds / PASSES_IN_A_WAIT) : 0;
}

/* Activities that fit go ahead of one that does not, until that one has waited long enough to claim its room. Requests
 * are usually short, and go ahead even of a claim. */
void hx_worker_admit(hx_worker *worker) {
    const double now = hx_now();
    worker->admissions++;
    hx_worker_choose_isolated_run(worker);
    for (hx_activity *activity = TAILQ_FIRST(&worker->waiting), *next; activity; activity = next) {
        next = TAILQ_NEXT(activity, link);
        if (!activity->is_run)
            consider(activity, true);
    }
    const bool is_claimed = serve_claims(worker, now);
    for (hx_activity *run; (run = next_run(worker));)
        consider(run, !is_claimed);
    plan_next_admission(worker, now);
    worker->admission_due = false;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        worker->admission_due |=
            resident->just_opened && hx_resident_is_empty(resident) && !TAILQ_EMPTY(&worker->waiting);
        resident->just_opened = false;
    }
}
