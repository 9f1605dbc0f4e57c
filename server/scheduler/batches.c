#include "scheduler/batches.h"

#include "base/clock.h"
#include "scheduler/activity_cost.h"
#include "scheduler/fair_share.h"
#include "scheduler/reservation.h"
#include "scheduler/slices.h"
#include "scheduler/suspects.h"
#include "scheduler/worker_state.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Two slices may always be in flight, and more if they are expected to take less than this. */
static const double bulk_backlog_seconds = 0.004;
static const double energies_backlog_seconds = 0.050;
/* A unit of work is cut into parts if it would take longer than this, or than this share of step_seconds. */
static const double longest_part_seconds = 0.100;
static const double part_of_limit = 0.05;

/* ---- Pace ---- */

static hx_work_class class_of(const hx_activity *activity) {
    const hx_work_kind kind = activity->work.kind;
    if (kind == HX_WORK_MOVE)
        return (hx_work_class){kind, activity->work.move->cost_key};
    return (hx_work_class){kind, kind == HX_WORK_REQUEST ? activity->settings : 0};
}

static double unit_seconds(hx_resident *resident, const hx_slice *slice) {
    return hx_pace_unit_seconds(&resident->paces, slice, resident->worker->threads);
}

static int32_t affordable(double seconds_each, int32_t most) {
    return (int32_t)fmax(1, fmin(most, HX_SLICE_SECONDS / seconds_each));
}

/* ---- Batches ---- */

typedef struct {
    hx_work_kind kind;
    int count;             /* of the activities in worker->batch */
    int32_t replica_count; /* of them all */
    int32_t amount;
    double unit_cost; /* the highest of theirs */
} batch;

/* The slice that the batch would become. */
static hx_slice slice_of(const hx_worker *worker, const batch *work) {
    return (hx_slice){
        .class = class_of(worker->batch[0]),
        .amount = work->amount,
        .replica_count = work->kind == HX_WORK_ENERGIES ? 1 : work->replica_count,
        .unit_cost = work->unit_cost,
    };
}

static double batch_unit_seconds(hx_resident *resident, const batch *work) {
    const hx_slice slice = slice_of(resident->worker, work);
    return unit_seconds(resident, &slice);
}

/* How many of the batch's replicas may share a slice. */
static int32_t affordable_replicas(hx_resident *resident, const batch *work) {
    const int threads = resident->worker->threads;
    const double part_seconds = fmin(longest_part_seconds, part_of_limit * resident->worker->limit_seconds);
    const double fitting = work->replica_count * part_seconds / batch_unit_seconds(resident, work);
    return fitting >= work->replica_count ? work->replica_count : threads * (int32_t)fmax(1, fitting / threads);
}

/* Activities that there is no memory for wait for a later batch. */
static bool add_to_batch(hx_worker *worker, batch *work, hx_activity *activity) {
    const hx_part part = {activity->parted, activity->work.replica_count - activity->parted};
    const size_t replicas = (size_t)work->replica_count + (size_t)part.count;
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
        for (int32_t i = 0; i < part.count; i++)
            worker->batch_replicas[work->replica_count + i] = activity->work.replicas[part.first + i];
    if (work->kind != HX_WORK_ENERGIES)
        activity->part = part;
    work->unit_cost = fmax(work->unit_cost, hx_activity_unit_cost(activity));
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
        if (hx_activity_is_at_last_part(members[i]))
            members[i]->type->stepped(members[i], work->amount);
    return HX_OK;
}

/* Whether work of this kind has each slice to itself. */
static bool is_solitary(hx_work_kind kind) {
    return kind != HX_WORK_STEPS && kind != HX_WORK_ENERGIES && kind != HX_WORK_WAIT && kind != HX_WORK_END;
}

static void launch(hx_resident *resident, const batch *work) {
    hx_worker *worker = resident->worker;
    const int slot = hx_resident_slice_slot(resident, resident->slice_count);
    hx_slice *slice = &resident->slices[slot];
    *slice = slice_of(worker, work);
    slice->is_solitary = is_solitary(work->kind) || worker->batch[0]->parted > 0;
    slice->started = hx_now();
    slice->expected_seconds = work->amount * unit_seconds(resident, slice);
    hx_worker_charge(worker, slice->started);
    hx_worker_publish_suspects(worker, worker->batch, work->count, slice->unit_cost);
    for (int i = 0; i < work->count; i++) {
        hx_activity *member = worker->batch[i];
        const int32_t replicas = work->kind == HX_WORK_ENERGIES ? member->work.replica_count : member->part.count;
        member->portions[slot] = (float)replicas / (float)work->replica_count;
        if (work->kind != HX_WORK_ENERGIES) {
            member->is_stepping = work->kind == HX_WORK_STEPS;
            member->stepped_replicas = member->work.replica_count;
            member->parted = hx_activity_is_at_last_part(member) ? 0 : member->part.first + member->part.count;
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

static bool has_free_slot(const hx_resident *resident, double most_seconds) {
    return resident->slice_count < 2 ||
           (resident->slice_count < HX_SLICES_IN_FLIGHT && hx_resident_backlog_seconds(resident) < most_seconds);
}

static bool wants_energies(const hx_activity *activity) {
    return hx_activity_may_work(activity, HX_WORK_ENERGIES);
}

static bool wants_solitary_work(const hx_activity *activity) {
    return (is_solitary(activity->work.kind) || activity->parted > 0) &&
           hx_activity_may_work(activity, activity->work.kind);
}

static bool wants_steps(const hx_activity *activity) {
    return activity->parted == 0 && hx_activity_may_work(activity, HX_WORK_STEPS);
}

/* The first ready activity of the user who has had the least device time. */
static hx_activity *most_deserving(hx_resident *resident, bool (*is_ready)(const hx_activity *)) {
    hx_activity *best = NULL;
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link)
        if (is_ready(activity) && (!best || activity->share->seconds < best->share->seconds))
            best = activity;
    return best;
}

/* While the only slice in flight is another client's energies, new requests for energies wait for it, and can then
 * share one call. */
static bool should_let_energies_gather(const hx_resident *resident, const hx_activity *first) {
    const int slot = resident->first_slice;
    return !first->is_run && resident->slice_count == 1 && resident->slices[slot].class.kind == HX_WORK_ENERGIES &&
           first->portions[slot] == 0;
}

bool hx_resident_queue_energies(hx_resident *resident) {
    hx_activity *first = most_deserving(resident, wants_energies);
    batch work = {.kind = HX_WORK_ENERGIES};
    if (!first || !has_free_slot(resident, energies_backlog_seconds) || should_let_energies_gather(resident, first) ||
        !add_to_batch(resident->worker, &work, first))
        return false;
    const int32_t most = affordable(batch_unit_seconds(resident, &work), INT32_MAX);
    work.amount = MIN(first->work.amount, most);
    hx_activity *other = NULL;
    TAILQ_FOREACH(other, &resident->activities, link)
        if (other != first && other->type == first->type && first->type->joins &&
            hx_activity_may_work(other, HX_WORK_ENERGIES) && other->work.amount <= most - work.amount &&
            hx_activity_unit_cost(other) <= 2 * hx_activity_unit_cost(first) && first->type->joins(first, other) &&
            add_to_batch(resident->worker, &work, other))
            work.amount += other->work.amount;
    launch(resident, &work);
    return true;
}

/* Rounds `amount` so that the slice ends at a multiple of the engine's quantum, unless that would more than double
 * it. */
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
            (activity->work.kind == HX_WORK_WAIT || hx_activity_may_work(activity, HX_WORK_ENERGIES)))
            return true;
    const double seconds = work->amount * batch_unit_seconds(resident, work);
    const double end = has_run ? 0 : hx_gathering_end(&resident->gathering, seconds);
    if (end == 0)
        return false;
    hx_worker *worker = resident->worker;
    worker->wake_by = worker->wake_by > 0 ? fmin(worker->wake_by, end) : end;
    return true;
}

/* The period, in steps, with which the engine's quanta and the barostat's moves repeat together. */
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
        if (!activity->is_run || !wants_steps(activity))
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

static void send_to_back(hx_activity *activity) {
    TAILQ_REMOVE(&activity->resident->activities, activity, link);
    TAILQ_INSERT_TAIL(&activity->resident->activities, activity, link);
}

/* Narrows a batch of one activity to one unit for so many replicas. */
static void cut_part(hx_worker *worker, batch *work, int32_t replicas) {
    work->replica_count = worker->batch[0]->part.count = MIN(replicas, work->replica_count);
    work->amount = 1;
}

/* Where all that want steps would take too long together: one step of the most deserving, and of others that fit. */
static bool queue_narrow_step(hx_resident *resident, int32_t most_replicas) {
    hx_worker *worker = resident->worker;
    hx_activity *first = most_deserving(resident, wants_steps);
    batch work = {.kind = HX_WORK_STEPS};
    if (!add_to_batch(worker, &work, first))
        return false;
    cut_part(worker, &work, most_replicas);
    hx_activity *other = NULL;
    TAILQ_FOREACH(other, &resident->activities, link)
        if (other != first && wants_steps(other) && other->work.replica_count <= most_replicas - work.replica_count)
            add_to_batch(worker, &work, other);
    for (int i = 0; i < work.count; i++)
        send_to_back(worker->batch[i]);
    launch(resident, &work);
    return true;
}

static bool queue_steps(hx_resident *resident) {
    const int32_t cycle = cycle_of(resident);
    const bool is_meeting = are_runs_out_of_phase(resident, cycle);
    batch work = {.kind = HX_WORK_STEPS, .amount = INT32_MAX};
    bool has_run = false;
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &resident->activities, link) {
        const int32_t allowed = wants_steps(activity) ? steps_allowed(activity, is_meeting, cycle) : 0;
        if (allowed > 0 && add_to_batch(resident->worker, &work, activity)) {
            work.amount = MIN(work.amount, allowed);
            has_run |= activity->is_run;
        }
    }
    if (work.count == 0 || should_gather(resident, &work, has_run))
        return false;
    const int32_t most_replicas = affordable_replicas(resident, &work);
    if (most_replicas < work.replica_count)
        return queue_narrow_step(resident, most_replicas);
    const int32_t amount = affordable(batch_unit_seconds(resident, &work), work.amount);
    work.amount = align(amount, work.amount, resident->worker->batch[0]->work.step, resident->info.step_quantum);
    launch(resident, &work);
    return true;
}

/* A few slices in a row let short requests end one after another, so that their replies overlap the next one's work. */
static void take_turn(hx_activity *activity) {
    enum { SLICES_IN_A_ROW = 4 };
    activity->turns = (activity->turns + 1) % SLICES_IN_A_ROW;
    if (activity->turns == 0)
        send_to_back(activity);
}

static bool has_parts(const hx_activity *activity) {
    const hx_work_kind kind = activity->work.kind;
    if (activity->workload.profiled_replicas > 0)
        return false;
    return kind == HX_WORK_STEPS || kind == HX_WORK_MINIMIZE || kind == HX_WORK_MOVE;
}

static bool queue_solitary_work(hx_resident *resident) {
    hx_activity *activity = most_deserving(resident, wants_solitary_work);
    if (!activity)
        return false;
    batch work = {.kind = activity->work.kind};
    if (!add_to_batch(resident->worker, &work, activity))
        return false;
    work.amount = affordable(batch_unit_seconds(resident, &work), activity->work.amount);
    const int32_t most_replicas = has_parts(activity) ? affordable_replicas(resident, &work) : work.replica_count;
    if (activity->parted > 0 || most_replicas < work.replica_count)
        cut_part(resident->worker, &work, most_replicas);
    if (activity->frames > 0)
        work.amount = align(work.amount, activity->work.amount, 0, activity->new_replicas);
    take_turn(activity);
    launch(resident, &work);
    return true;
}

bool hx_resident_queue_bulk(hx_resident *resident) {
    if (!has_free_slot(resident, bulk_backlog_seconds))
        return false;
    const hx_slice *last =
        &resident->slices[hx_resident_slice_slot(resident, resident->slice_count + HX_SLICES_IN_FLIGHT - 1)];
    if (last->is_solitary)
        return queue_steps(resident) || queue_solitary_work(resident);
    return queue_solitary_work(resident) || queue_steps(resident);
}
