/* Each kind of operation is a list of stages. */
#include "replicas/operation.h"

#include "model/whole.h"
#include "replicas/operation_energies.h"
#include "replicas/operation_methods.h"
#include "sampling/velocities.h"
#include "scheduler/activity_cost.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

/* A copy of more atoms than this lets other work in before it goes on. */
enum { ATOMS_PER_COPY = 1 << 19 };

static hx_status await(hx_operation *op, hx_run_work *work, hx_error *error) {
    work->kind = HX_WORK_WAIT;
    return hx_context_mark(op->activity.context, &work->mark, error);
}

static hx_status wait_for_device(hx_operation *op, hx_run_work *work, hx_error *error) {
    return op->cursor++ == 0 ? await(op, work, error) : HX_OK;
}

/* ---- Faults ---- */

static hx_status refuse_faults(hx_operation *op, hx_run_work *work, hx_error *error) {
    (void)work;
    for (int32_t i = 0; i < op->count; i++) {
        const hx_replica_report *report = &op->replicas[i]->report;
        if (report->fault == HX_OK)
            continue;
        const char *what = report->fault == HX_BLOWN_UP        ? "blew up"
                           : report->fault == HX_BOX_TOO_SMALL ? "has a box under twice the cutoff"
                                                               : "could not meet its constraints";
        char atom[32] = "";
        if (report->atom >= 0)
            snprintf(atom, sizeof atom, ", atom %d", report->atom);
        return hx_fail(error, report->fault, "replica %" PRId64 " %s at step %" PRId64 "%s", op->replicas[i]->id, what,
                       report->step, atom);
    }
    return HX_OK;
}

/* Ends with all that was queued done, and each replica's report up to date. */
static hx_status take_reports(hx_operation *op, hx_run_work *work, hx_error *error) {
    if (op->cursor++ == 0) {
        HX_TRY(hx_context_report(op->activity.context, op->ids, op->count, op->reports, error));
        return await(op, work, error);
    }
    for (int32_t i = 0; i < op->count; i++) {
        hx_replica_report *report = &op->replicas[i]->report;
        if (report->fault == HX_OK) /* the engine forgets a fault when a replica comes back from the host */
            *report = op->reports[i];
    }
    return HX_OK;
}

/* ---- Reading and writing ---- */

typedef hx_status (*copy)(hx_operation *, int32_t replica, hx_error *);

static hx_status copy_each(hx_operation *op, copy one, hx_run_work *work, hx_error *error) {
    for (int64_t atoms = 0; op->cursor < op->count; atoms += hx_operation_system(op)->atom_count) {
        if (atoms >= ATOMS_PER_COPY)
            return await(op, work, error);
        HX_TRY(one(op, (int32_t)op->cursor++, error));
    }
    return HX_OK;
}

static hx_status read_one(hx_operation *op, int32_t i, hx_error *error) {
    op->data[i].positions = hx_operation_vectors(op, op->positions, i);
    op->data[i].velocities = hx_operation_vectors(op, op->velocities, i);
    return hx_context_read(op->activity.context, op->ids[i], &op->data[i], error);
}

static hx_status read_all(hx_operation *op, hx_run_work *work, hx_error *error) {
    return copy_each(op, read_one, work, error);
}

/* The frame that a replica is about to be given must not make its steps too long. */
static hx_status check_one(hx_operation *op, int32_t i, hx_error *error) {
    const hx_coordinates *given = &op->coordinates;
    if (i > 0 && op->kind == HX_OPERATION_CREATE && given->positions.stride == 0 && given->boxes.stride == 0)
        return HX_OK;
    hx_coordinates_view frame = {.positions = op->data[i].positions, .box = op->data[i].box};
    if (given->positions.values)
        frame.positions = hx_replica_values(&given->positions, i);
    if (given->boxes.values)
        memcpy(&frame.box, hx_replica_values(&given->boxes, i), sizeof frame.box);
    HX_TRY(hx_system_check_box(hx_operation_system(op), &frame.box, error));
    return hx_resident_check_frame(op->replica_set->resident, &frame, &op->replica_set->evictable.cost, error);
}

static hx_status check_costs(hx_operation *op, hx_run_work *work, hx_error *error) {
    const hx_coordinates *given = &op->coordinates;
    return given->positions.values || given->boxes.values ? copy_each(op, check_one, work, error) : HX_OK;
}

static hx_status write_one(hx_operation *op, int32_t i, hx_error *error) {
    const hx_coordinates *given = &op->coordinates;
    hx_replica *replica = op->replicas[i];
    hx_replica_data data = op->data[i];
    if (replica->report.fault != HX_OK)
        data.velocities = NULL;
    if (given->positions.values)
        data.positions = hx_replica_values(&given->positions, i);
    if (given->velocities.values)
        data.velocities = hx_replica_values(&given->velocities, i);
    if (given->boxes.values)
        memcpy(&data.box, hx_replica_values(&given->boxes, i), sizeof data.box);
    if (op->step_counts)
        data.step = op->step_counts[i];
    if (op->thermalize) {
        /* Drawing again, at a later step, gives other velocities. */
        const uint64_t seed = replica->dynamics.seed ^ ((uint64_t)data.step * UINT64_C(0x9e3779b97f4a7c15));
        data.velocities = hx_operation_vectors(op, op->velocities, i);
        hx_draw_velocities(op->replica_set->ladder.states[replica->state], seed, replica->dynamics.stream, 0,
                           data.velocities);
    }
    HX_TRY(hx_system_check_box(hx_operation_system(op), &data.box, error));
    if (given->positions.values && !given->boxes.values)
        HX_TRY(hx_make_whole(hx_operation_system(op), &data.box, data.positions, false, error));
    replica->report.fault = HX_OK;
    return hx_context_write(op->activity.context, op->ids[i], &data, error);
}

bool hx_operation_rewrites(const hx_operation *op) {
    const hx_coordinates *given = &op->coordinates;
    return given->positions.values || given->velocities.values || given->boxes.values || op->step_counts ||
           op->thermalize;
}

static hx_status write_all(hx_operation *op, hx_run_work *work, hx_error *error) {
    return hx_operation_rewrites(op) ? copy_each(op, write_one, work, error) : HX_OK;
}

static hx_status change_settings(hx_operation *op, hx_run_work *work, hx_error *error) {
    if (!op->coordinates.positions.values)
        HX_TRY(refuse_faults(op, work, error));
    for (int32_t i = 0; op->dynamics && i < op->count; i++) {
        HX_TRY(hx_context_set_dynamics(op->activity.context, op->ids[i], &op->dynamics[i], error));
        op->replicas[i]->dynamics = op->dynamics[i];
    }
    return op->states ? hx_operation_assign(op, op->states, error) : HX_OK;
}

static hx_status read_what_stays(hx_operation *op, hx_run_work *work, hx_error *error) {
    return hx_operation_rewrites(op) ? read_all(op, work, error) : HX_OK;
}

static hx_status wait_for_what_stays(hx_operation *op, hx_run_work *work, hx_error *error) {
    return hx_operation_rewrites(op) ? wait_for_device(op, work, error) : HX_OK;
}

static hx_status constrain(hx_operation *op, hx_run_work *work, hx_error *error) {
    (void)work;
    return op->constrain ? hx_context_constrain(op->activity.context, op->ids, op->count, error) : HX_OK;
}

static hx_status read_membrane_boxes(hx_operation *op, hx_run_work *work, hx_error *error) {
    return op->energies && hx_operation_system(op)->barostat.kind == HX_BAROSTAT_MEMBRANE ? read_all(op, work, error)
                                                                                          : HX_OK;
}

/* ---- Dynamics ---- */

static hx_status step(hx_operation *op, hx_run_work *work, hx_error *error) {
    return hx_operation_ask(op, HX_WORK_STEPS, op->steps - op->cursor, work, error);
}

/* The cursor is odd between a slice and the wait for its progress. */
static hx_status minimize(hx_operation *op, hx_run_work *work, hx_error *error) {
    if (op->cursor == 0) {
        HX_TRY(hx_context_minimize_begin(op->activity.context, op->ids, op->count, op->tolerance, op->max_evaluations,
                                         error));
        op->cursor = 2;
    }
    if (op->cursor % 2 == 1) {
        op->cursor++;
        return await(op, work, error);
    }
    int32_t left = 0;
    for (int32_t i = 0; i < op->count; i++)
        if (!op->progress[i].done)
            left = MAX(left, MAX(1, op->max_evaluations - op->progress[i].evaluations));
    return hx_operation_ask(op, HX_WORK_MINIMIZE, left, work, error);
}

static void add_slice_profile(hx_operation *op) {
    const hx_profile *slice = &op->slice_profile;
    const double weight = op->slice_steps / (double)op->steps;
    for (int phase = 0; phase < HX_PHASES; phase++)
        op->profile.microseconds[phase] += weight * slice->microseconds[phase];
    op->profile.list_builds += weight * slice->list_builds;
    op->profile.pairs_evaluated = slice->pairs_evaluated;
    op->profile.pairs_inside = slice->pairs_inside;
    op->slice_steps = 0;
}

/* A profile's steps are scheduled as a minimisation is: in slices that hold nobody else's replicas. */
static hx_status profile(hx_operation *op, hx_run_work *work, hx_error *error) {
    op->slice_is_awaited = op->slice_steps > 0 && !op->slice_is_awaited;
    if (op->slice_is_awaited)
        return await(op, work, error);
    if (op->slice_steps > 0)
        add_slice_profile(op);
    return hx_operation_ask(op, HX_WORK_MINIMIZE, op->steps - op->cursor, work, error);
}

/* ---- Ending early. The replicas live on, so they are left as a request that ran its course would leave them. ---- */

/* A minimisation keeps values of its own in the velocities until it ends. */
static hx_status end_minimization(hx_operation *op, hx_run_work *work, hx_error *error) {
    (void)work;
    if (!op->was_minimizing)
        return HX_OK;
    HX_TRY(hx_context_minimize_begin(op->activity.context, op->ids, op->count, op->tolerance, 1, error));
    return hx_context_minimize(op->activity.context, op->ids, op->count, 1, op->progress, error);
}

static hx_status admit_cancellation(hx_operation *op, hx_run_work *work, hx_error *error) {
    (void)work;
    return hx_operation_check_wanted(op, error);
}

/* ---- The activity ---- */

#define STAGES(...) ((hx_stage *const[]){__VA_ARGS__, NULL})
#define MATRIX_STAGES hx_stage_fill_matrix, read_membrane_boxes, take_reports, refuse_faults, hx_stage_reduce

static hx_stage *const *const stages[] = {
    [HX_OPERATION_CREATE] = STAGES(check_costs, write_all, constrain, take_reports, refuse_faults),
    [HX_OPERATION_WRITE] = STAGES(change_settings, read_what_stays, wait_for_what_stays, check_costs, write_all,
                                  constrain, take_reports, refuse_faults),
    [HX_OPERATION_READ] = STAGES(read_all, take_reports),
    [HX_OPERATION_EVALUATE] = STAGES(refuse_faults, hx_stage_evaluate, wait_for_device),
    [HX_OPERATION_MATRIX] = STAGES(refuse_faults, MATRIX_STAGES),
    [HX_OPERATION_STEP] = STAGES(refuse_faults, step, MATRIX_STAGES),
    [HX_OPERATION_MINIMIZE] = STAGES(refuse_faults, minimize, hx_stage_evaluate, take_reports, refuse_faults),
    [HX_OPERATION_EXCHANGE] = STAGES(refuse_faults, MATRIX_STAGES, hx_stage_swap, wait_for_device),
    [HX_OPERATION_PROFILE] = STAGES(refuse_faults, profile, take_reports, refuse_faults),
    [HX_OPERATION_MOVE] = STAGES(refuse_faults, hx_stage_move, MATRIX_STAGES),
    [HX_OPERATION_SEARCH] = STAGES(refuse_faults, hx_stage_search),
};

static hx_stage *const *const tidying_stages = STAGES(end_minimization, take_reports, admit_cancellation);

static hx_stage *current_stage(const hx_operation *op) {
    return (op->is_cut_short ? tidying_stages : stages[op->kind])[op->stage];
}

static hx_status begin(hx_activity *activity, hx_error *error) {
    hx_operation *op = hx_operation_in(activity);
    if (op->kind == HX_OPERATION_CREATE) {
        HX_TRY(hx_replica_set_add_replicas(op->replica_set, op->replicas, op->count, error));
        activity->new_replicas = 0; /* the replica set accounts for them from here on */
    }
    for (int32_t i = 0; i < op->count; i++)
        op->ids[i] = op->replicas[i]->engine_id;
    return HX_OK;
}

static hx_status run_stages(hx_operation *op, hx_run_work *work, hx_error *error) {
    for (*work = (hx_run_work){.kind = HX_WORK_END}; current_stage(op); op->stage++, op->cursor = 0) {
        HX_TRY(current_stage(op)(op, work, error));
        if (work->kind != HX_WORK_END)
            break;
    }
    return HX_OK;
}

static hx_status next(hx_activity *activity, hx_run_work *work, hx_error *error) {
    hx_operation *op = hx_operation_in(activity);
    const hx_status status = run_stages(op, work, error);
    if (status != HX_CANCELLED || op->is_cut_short || !op->reports)
        return status;
    op->was_minimizing = current_stage(op) == minimize;
    op->is_cut_short = true;
    op->stage = 0;
    op->cursor = 0;
    return run_stages(op, work, error);
}

static hx_status queue_each(hx_operation *op, hx_status (*one)(hx_operation *, hx_error *), int32_t amount,
                            hx_error *error) {
    for (; amount > 0; amount--, op->cursor += hx_activity_is_at_last_part(&op->activity))
        HX_TRY(one(op, error));
    return HX_OK;
}

static hx_status queue(hx_activity *const *members, int count, int32_t amount, hx_error *error) {
    hx_operation *op = hx_operation_in(members[0]);
    hx_context *context = op->activity.context;
    const hx_part part = op->activity.part;
    if (op->activity.work.kind == HX_WORK_ENERGIES)
        return hx_operation_queue_energies(members, count, amount, error);
    switch (op->kind) {
    case HX_OPERATION_MOVE:
        return queue_each(op, hx_operation_queue_move, amount, error);
    case HX_OPERATION_SEARCH:
        return queue_each(op, hx_operation_search, amount, error);
    case HX_OPERATION_PROFILE:
        op->cursor += amount;
        op->slice_steps = amount;
        return hx_context_profile(context, op->ids, op->count, amount, &op->slice_profile, error);
    default:
        op->cursor += hx_activity_is_at_last_part(&op->activity);
        return hx_context_minimize(context, op->ids + part.first, part.count, amount, op->progress + part.first, error);
    }
}

static void stepped(hx_activity *activity, int32_t steps) {
    hx_operation_in(activity)->cursor += steps;
}

static void end(hx_activity *activity) {
    hx_operation *op = hx_operation_in(activity);
    if (op->kind == HX_OPERATION_CREATE && activity->outcome.status != HX_OK)
        hx_replica_set_remove_replicas(op->replica_set, op->replicas, op->count);
}

static hx_workload workload_of(const hx_operation *op) {
    return (hx_workload){
        .row_states = op->rows ? hx_row_states(op->state_count, op->nearby_states) : 0,
        .moves = {.count = op->kind == HX_OPERATION_MOVE, .items = {op->mover.move}},
        .profiled_replicas = op->kind == HX_OPERATION_PROFILE ? op->count : 0,
    };
}

void hx_operation_submit(hx_operation *op, void (*done)(hx_task *)) {
    static const hx_activity_type type = {begin, next, queue, hx_operation_joins, stepped, end};
    hx_activity *activity = &op->activity;
    activity->task.done = done;
    activity->type = &type;
    activity->evictables[1] = op->asked != op->replica_set ? &op->asked->evictable : NULL;
    activity->new_replicas = op->kind == HX_OPERATION_CREATE ? op->count : 0;
    if (op->kind == HX_OPERATION_SEARCH)
        activity->methods = HX_METHOD_BIT(HX_METHOD_NEIGHBOURS);
    if (op->kind == HX_OPERATION_MOVE)
        activity->methods = HX_METHOD_BIT(op->mover.move.type->method);
    activity->workload = workload_of(op);
    hx_replica_set_submit(op->replica_set, activity);
}
