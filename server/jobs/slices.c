/* What goes on the device next, how much of it, and who pays.
 *
 * Work is cut into slices of about 10 ms, by the pace of the last ones, and a context has about two in flight. The time
 * during which any are in flight is shared equally between their contexts, and within a slice by replicas. A user who
 * is ahead of another by more than a window gets no slices until that one has caught up. */
#include "jobs/worker_private.h"
#include "model/support/clock.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static const double window_seconds = 0.020;
/* Energies are usually quick and awaited, so they may go further ahead of a user's share. */
static const double energies_window_seconds = 0.250;
/* Two slices may always be in flight, and more if they are expected to take less than this. */
static const double bulk_backlog_seconds = 0.004;
static const double energies_backlog_seconds = 0.050;

static int slot_of(const hx_resident *resident, int age) {
    return (resident->first_slice + age) % HX_SLICES_IN_FLIGHT;
}

/* ---- Pace ---- */

static double unit_seconds(hx_resident *resident, hx_work_kind kind, int32_t replica_count) {
    return hx_pace_unit_seconds(&resident->paces, (hx_work_class){.kind = kind}, replica_count);
}

static hx_work_class class_of(const hx_activity *activity) {
    const hx_work_kind kind = activity->work.kind;
    const bool has_settings = kind == HX_WORK_LOCAL || kind == HX_WORK_WATER || kind == HX_WORK_REQUEST;
    return (hx_work_class){kind, has_settings ? activity->settings : 0};
}

static int32_t affordable(double seconds_each, int32_t most) {
    return (int32_t)fmax(1, fmin(most, HX_SLICE_SECONDS / seconds_each));
}

static double backlog_seconds(const hx_resident *resident) {
    double seconds = 0;
    for (int age = 0; age < resident->slice_count; age++)
        seconds += resident->slices[slot_of(resident, age)].expected_seconds;
    return seconds;
}

double hx_resident_next_finish(const hx_resident *resident) {
    const hx_slice *slice = &resident->slices[resident->first_slice];
    return slice->started + slice->expected_seconds;
}

/* ---- Shares ---- */

void hx_worker_charge(hx_worker *worker, double now) {
    const double seconds = now - worker->charged_until;
    worker->charged_until = now;
    int busy = 0;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link)
        busy += resident->slice_count > 0;
    if (busy == 0)
        return;
    worker->busy_seconds = worker->busy_seconds + seconds;
    TAILQ_FOREACH(resident, &worker->residents, link)
        if (resident->slice_count > 0)
            resident->slices[resident->first_slice].charged_seconds += seconds / busy;
}

bool hx_activity_is_held(const hx_activity *activity) {
    const hx_worker *worker = activity->resident->worker;
    const bool gives_way =
        activity->is_run && worker->soloist && (worker->soloist != activity || worker->soloist_waits);
    return (activity->held || gives_way) && !hx_activity_must_stop(activity);
}

void hx_worker_survey(hx_worker *worker) {
    hx_worker_choose_soloist(worker);
    double least = INFINITY;
    const hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        const hx_activity *activity = NULL;
        TAILQ_FOREACH(activity, &resident->activities, link) {
            if (hx_activity_is_held(activity))
                continue;
            /* Being away earns no more credit than a window. */
            activity->share->seconds = fmax(activity->share->seconds, worker->floor_seconds - window_seconds);
            least = fmin(least, activity->share->seconds);
        }
    }
    if (isfinite(least))
        worker->floor_seconds = fmax(worker->floor_seconds, least);
}

static bool may_work(const hx_activity *activity, hx_work_kind kind) {
    const double window = kind == HX_WORK_ENERGIES ? energies_window_seconds : window_seconds;
    return activity->work.kind == kind && !hx_activity_is_held(activity) &&
           activity->share->seconds <= activity->resident->worker->floor_seconds + window;
}

static void retire_first(hx_resident *resident, double now) {
    const int slot = resident->first_slice;
    const hx_slice *slice = &resident->slices[slot];
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link) {
        const double seconds = activity->portions[slot] * slice->charged_seconds;
        activity->device_seconds = activity->device_seconds + seconds;
        activity->share->seconds += seconds;
        activity->portions[slot] = 0;
    }
    hx_pace_learn(&resident->paces, slice, now);
    resident->first_slice = slot_of(resident, 1);
    resident->slice_count--;
    resident->slices[resident->first_slice].started = now;
}

bool hx_resident_retire_slices(hx_resident *resident) {
    const int before = resident->slice_count;
    while (resident->slice_count > 0) {
        hx_error error;
        bool reached = true;
        if (hx_context_poll(resident->context, resident->slices[resident->first_slice].mark, &reached, &error) != HX_OK)
            hx_worker_note_error(resident->worker, NULL, &error);
        else if (!reached)
            break;
        const double now = hx_now();
        hx_worker_charge(resident->worker, now);
        retire_first(resident, now);
    }
    return resident->slice_count < before;
}

/* ---- Batches ---- */

typedef struct {
    hx_work_kind kind;
    int count;             /* of the activities in worker->batch */
    int32_t replica_count; /* of them all */
    int32_t amount;
} batch;

/* Activities that there is no memory for wait for a later batch. */
static bool add_to_batch(hx_worker *worker, batch *work, hx_activity *activity) {
    const size_t replicas = (size_t)work->replica_count + (size_t)activity->work.replica_count;
    if ((size_t)work->count == worker->batch_capacity) {
        hx_activity **grown = reallocarray(worker->batch, 2 * worker->batch_capacity + 16, sizeof *grown);
        if (!grown)
            return false;
        worker->batch = grown;
        worker->batch_capacity = 2 * worker->batch_capacity + 16;
    }
    if (replicas > worker->batch_replica_capacity) {
        hx_replica_id *grown = reallocarray(worker->batch_replicas, 2 * replicas, sizeof *grown);
        if (!grown)
            return false;
        worker->batch_replicas = grown;
        worker->batch_replica_capacity = 2 * replicas;
    }
    if (work->kind == HX_WORK_STEPS)
        for (int32_t i = 0; i < activity->work.replica_count; i++)
            worker->batch_replicas[work->replica_count + i] = activity->work.replicas[i];
    worker->batch[work->count++] = activity;
    work->replica_count = (int32_t)replicas;
    return true;
}

static hx_status queue_batch(hx_resident *resident, const batch *work, hx_error *error) {
    hx_activity *const *members = resident->worker->batch;
    if (work->kind != HX_WORK_STEPS)
        return members[0]->type->queue(members, work->count, work->amount, error);
    HX_TRY(hx_context_step(resident->context, resident->worker->batch_replicas, work->replica_count, work->amount, NULL,
                           error));
    for (int i = 0; i < work->count; i++)
        members[i]->type->stepped(members[i], work->amount);
    return HX_OK;
}

static void launch(hx_resident *resident, const batch *work) {
    hx_worker *worker = resident->worker;
    const int slot = slot_of(resident, resident->slice_count);
    const int32_t width = work->kind == HX_WORK_ENERGIES ? 1 : work->replica_count;
    hx_slice *slice = &resident->slices[slot];
    *slice = (hx_slice){
        .class = class_of(worker->batch[0]), .amount = work->amount, .replica_count = width, .started = hx_now()};
    slice->expected_seconds = work->amount * hx_pace_unit_seconds(&resident->paces, slice->class, width);
    hx_worker_charge(worker, slice->started);
    for (int i = 0; i < work->count; i++) {
        hx_activity *member = worker->batch[i];
        member->portions[slot] = (float)member->work.replica_count / (float)work->replica_count;
        if (work->kind != HX_WORK_ENERGIES) {
            member->is_stepping = work->kind == HX_WORK_STEPS;
            member->stepped_replicas = member->work.replica_count;
        }
    }
    hx_error error;
    if (queue_batch(resident, work, &error) == HX_OK &&
        hx_context_mark(resident->context, &slice->mark, &error) == HX_OK) {
        resident->slice_count++;
        return;
    }
    for (int i = 0; i < work->count; i++)
        hx_activity_finish(worker->batch[i], &error);
}

static bool has_place(const hx_resident *resident, double most_seconds) {
    return resident->slice_count < 2 ||
           (resident->slice_count < HX_SLICES_IN_FLIGHT && backlog_seconds(resident) < most_seconds);
}

static bool wants_energies(const hx_activity *activity) {
    return may_work(activity, HX_WORK_ENERGIES);
}

/* Work that shares its slices with nobody's. */
static bool is_solitary(hx_work_kind kind) {
    return kind != HX_WORK_STEPS && kind != HX_WORK_ENERGIES && kind != HX_WORK_WAIT && kind != HX_WORK_END;
}

static bool wants_solitary_work(const hx_activity *activity) {
    return is_solitary(activity->work.kind) && may_work(activity, activity->work.kind);
}

/* Of those that are ready, the first in line of the user with the least share. */
static hx_activity *most_deserving(hx_resident *resident, bool (*is_ready)(const hx_activity *)) {
    hx_activity *best = NULL;
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link)
        if (is_ready(activity) && (!best || activity->share->seconds < best->share->seconds))
            best = activity;
    return best;
}

/* Clients' requests that come while others' energies are all that runs can go together once those are done. */
static bool should_let_energies_gather(const hx_resident *resident, const hx_activity *first) {
    const int slot = resident->first_slice;
    return !first->is_run && resident->slice_count == 1 && resident->slices[slot].class.kind == HX_WORK_ENERGIES &&
           first->portions[slot] == 0;
}

bool hx_resident_queue_energies(hx_resident *resident) {
    hx_activity *first = most_deserving(resident, wants_energies);
    batch work = {.kind = HX_WORK_ENERGIES};
    if (!first || !has_place(resident, energies_backlog_seconds) || should_let_energies_gather(resident, first) ||
        !add_to_batch(resident->worker, &work, first))
        return false;
    const int32_t most = affordable(unit_seconds(resident, HX_WORK_ENERGIES, 1), INT32_MAX);
    work.amount = MIN(first->work.amount, most);
    hx_activity *other = NULL;
    TAILQ_FOREACH(other, &resident->activities, link)
        if (other != first && other->type == first->type && first->type->joins && may_work(other, HX_WORK_ENERGIES) &&
            other->work.amount <= most - work.amount && first->type->joins(first, other) &&
            add_to_batch(resident->worker, &work, other))
            work.amount += other->work.amount;
    launch(resident, &work);
    return true;
}

/* Ends a slice where the engine likes it, if such a step is in reach or not far past. */
static int32_t align(int32_t amount, int32_t most, int64_t step, int32_t quantum) {
    if (amount == most || quantum <= 1)
        return amount;
    const int32_t excess = (int32_t)((step + amount) % quantum);
    if (excess < amount)
        return amount - excess;
    const int32_t to_boundary = amount + quantum - excess;
    if (to_boundary > 2 * amount)
        return amount;
    return MIN(to_boundary, most);
}

/* Steps that were launched apart would stay apart, taking turns in the context. So a batch waits for those that are
 * about to step again: runs in an exchange, and clients that have just been answered. */
static bool should_gather(hx_resident *resident, const batch *work, bool has_run) {
    const hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link)
        if (activity->is_stepping && (activity->is_run || !has_run) && !hx_activity_is_held(activity) &&
            (activity->work.kind == HX_WORK_WAIT || may_work(activity, HX_WORK_ENERGIES)))
            return true;
    const double seconds = work->amount * unit_seconds(resident, HX_WORK_STEPS, work->replica_count);
    const double end = has_run ? 0 : hx_gathering_end(&resident->gathering, seconds);
    if (end == 0)
        return false;
    hx_worker *worker = resident->worker;
    worker->wake_by = worker->wake_by > 0 ? fmin(worker->wake_by, end) : end;
    return true;
}

/* After this many steps, the engine's quanta and the barostat's moves fall as they did. */
static int32_t cycle_of(const hx_resident *resident) {
    enum { MOST_QUANTA = 25 };
    const int32_t quantum = resident->info.step_quantum;
    const int frequency = resident->system->barostat.frequency;
    for (int32_t quanta = 1; quantum > 1 && frequency > 0 && quanta <= MOST_QUANTA; quanta++)
        if (quanta * quantum % frequency == 0)
            return quanta * quantum;
    return quantum > 1 ? quantum : 1;
}

/* Replicas share launches only at the same point of the cycle. Runs that step together stay so, once they have met. */
static bool are_runs_out_of_phase(const hx_resident *resident, int32_t cycle) {
    int64_t phase = -1;
    const hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link) {
        if (!activity->is_run || !may_work(activity, HX_WORK_STEPS))
            continue;
        if (phase >= 0 && activity->work.step % cycle != phase)
            return true;
        phase = activity->work.step % cycle;
    }
    return false;
}

/* Runs that are out of phase meet at the cycle's start. */
static int32_t steps_allowed(const hx_activity *activity, bool is_meeting, int32_t cycle) {
    const int32_t to_start = (int32_t)((cycle - activity->work.step % cycle) % cycle);
    return is_meeting && activity->is_run ? MIN(to_start, activity->work.amount) : activity->work.amount;
}

static bool queue_steps(hx_resident *resident) {
    const int32_t cycle = cycle_of(resident);
    const bool is_meeting = are_runs_out_of_phase(resident, cycle);
    batch work = {.kind = HX_WORK_STEPS, .amount = INT32_MAX};
    bool has_run = false;
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link) {
        const int32_t allowed = may_work(activity, HX_WORK_STEPS) ? steps_allowed(activity, is_meeting, cycle) : 0;
        if (allowed > 0 && add_to_batch(resident->worker, &work, activity)) {
            work.amount = MIN(work.amount, allowed);
            has_run |= activity->is_run;
        }
    }
    if (work.count == 0 || should_gather(resident, &work, has_run))
        return false;
    const int32_t amount = affordable(unit_seconds(resident, HX_WORK_STEPS, work.replica_count), work.amount);
    work.amount = align(amount, work.amount, resident->worker->batch[0]->work.step, resident->info.step_quantum);
    launch(resident, &work);
    return true;
}

/* A few slices in a row let short requests end one after another, so that their replies overlap the next one's work. */
static void take_turn(hx_activity *activity) {
    enum { SLICES_IN_A_ROW = 4 };
    activity->turns = (activity->turns + 1) % SLICES_IN_A_ROW;
    if (activity->turns == 0) {
        TAILQ_REMOVE(&activity->resident->activities, activity, link);
        TAILQ_INSERT_TAIL(&activity->resident->activities, activity, link);
    }
}

static bool queue_solitary_work(hx_resident *resident) {
    hx_activity *activity = most_deserving(resident, wants_solitary_work);
    if (!activity)
        return false;
    batch work = {.kind = activity->work.kind};
    if (!add_to_batch(resident->worker, &work, activity))
        return false;
    const double seconds_each = hx_pace_unit_seconds(&resident->paces, class_of(activity), work.replica_count);
    work.amount = affordable(seconds_each, activity->work.amount);
    if (activity->frames > 0)
        work.amount = align(work.amount, activity->work.amount, 0, activity->new_replicas);
    take_turn(activity);
    launch(resident, &work);
    return true;
}

bool hx_resident_queue_bulk(hx_resident *resident) {
    if (!has_place(resident, bulk_backlog_seconds))
        return false;
    const hx_slice *last = &resident->slices[slot_of(resident, resident->slice_count + HX_SLICES_IN_FLIGHT - 1)];
    if (is_solitary(last->class.kind))
        return queue_steps(resident) || queue_solitary_work(resident);
    return queue_solitary_work(resident) || queue_steps(resident);
}
