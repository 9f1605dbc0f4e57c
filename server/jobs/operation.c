/* Each kind of operation is a list of stages. A stage queues what it can; it then asks for work or a mark, and is
 * called again, or leaves the work as HX_WORK_END, and the next stage follows. */
#include "jobs/operation.h"

#include "sampling/exchange.h"
#include "sampling/velocities.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A copy of more atoms than this lets other work in before it goes on. */
enum { ATOMS_PER_COPY = 1 << 19 };

typedef hx_status (*stage)(hx_operation *, hx_run_work *, hx_error *);

/* The rows of several operations' matrices, which one call fills. */
typedef struct hx_shared_rows {
    int references;
    double energies[];
} hx_shared_rows;

static hx_operation *operation_of(const hx_activity *activity) {
    return HX_CONTAINER(activity, hx_operation, activity);
}

static const hx_system *system_of(const hx_operation *op) {
    return op->ensemble->loaded->system;
}

static double *vectors_of(const hx_operation *op, double *array, int64_t replica) {
    return array ? array + (size_t)replica * (size_t)system_of(op)->atom_count * 3 : NULL;
}

static hx_status await(hx_operation *op, hx_run_work *work, hx_error *error) {
    work->kind = HX_WORK_WAIT;
    return hx_context_mark(op->activity.context, &work->mark, error);
}

static hx_status wait_for_device(hx_operation *op, hx_run_work *work, hx_error *error) {
    return op->cursor++ == 0 ? await(op, work, error) : HX_OK;
}

static hx_status check_wanted(const hx_operation *op, hx_error *error) {
    if (hx_activity_must_stop(&op->activity))
        return hx_fail(error, HX_CANCELLED, "the server is stopping");
    for (int32_t i = 0; i < op->count; i++)
        if (op->replicas[i]->withdrawn)
            return hx_fail(error, HX_CANCELLED, "replica %" PRId64 " was freed meanwhile", op->replicas[i]->id);
    return HX_OK;
}

static hx_status ask(hx_operation *op, hx_work_kind kind, int64_t amount, hx_run_work *work, hx_error *error) {
    if (amount <= 0)
        return HX_OK;
    *work = (hx_run_work){
        .kind = kind,
        .amount = (int32_t)MIN(amount, INT32_MAX),
        .replicas = op->ids,
        .replica_count = op->count,
        .step = op->replicas[0]->report.step + op->cursor,
    };
    return check_wanted(op, error);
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
    for (int64_t atoms = 0; op->cursor < op->count; atoms += system_of(op)->atom_count) {
        if (atoms >= ATOMS_PER_COPY)
            return await(op, work, error);
        HX_TRY(one(op, (int32_t)op->cursor++, error));
    }
    return HX_OK;
}

static hx_status read_one(hx_operation *op, int32_t i, hx_error *error) {
    op->data[i].positions = vectors_of(op, op->positions, i);
    op->data[i].velocities = vectors_of(op, op->velocities, i);
    return hx_context_read(op->activity.context, op->ids[i], &op->data[i], error);
}

static hx_status read_all(hx_operation *op, hx_run_work *work, hx_error *error) {
    return copy_each(op, read_one, work, error);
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
        data.velocities = vectors_of(op, op->velocities, i);
        hx_draw_velocities(op->ensemble->ladder.states[replica->state], seed, replica->dynamics.stream,
                           data.velocities);
    }
    HX_TRY(hx_system_check_box(system_of(op), &data.box, error));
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

static hx_status move_to_states(hx_operation *op, const int32_t *states, hx_error *error) {
    for (int32_t i = 0; i < op->count; i++)
        op->state_ids[i] = op->ensemble->state_ids[states[i]];
    HX_TRY(hx_context_assign(op->activity.context, op->ids, op->state_ids, op->count, error));
    for (int32_t i = 0; i < op->count; i++)
        op->replicas[i]->state = states[i];
    return HX_OK;
}

static hx_status change_settings(hx_operation *op, hx_run_work *work, hx_error *error) {
    if (!op->coordinates.positions.values)
        HX_TRY(refuse_faults(op, work, error));
    for (int32_t i = 0; op->dynamics && i < op->count; i++) {
        HX_TRY(hx_context_set_dynamics(op->activity.context, op->ids[i], &op->dynamics[i], error));
        op->replicas[i]->dynamics = op->dynamics[i];
    }
    return op->states ? move_to_states(op, op->states, error) : HX_OK;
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

/* ---- Energies ---- */

static hx_status evaluate(hx_operation *op, hx_run_work *work, hx_error *error) {
    const int force_count = system_of(op)->force_count;
    for (int32_t i = 0; op->cursor == 0 && i < op->count; i++)
        op->queries[i] = (hx_query){
            .replica = op->ids[i],
            .state = op->asked->state_ids[op->states ? op->states[i] : op->replicas[i]->state],
            .energy = &op->energies[i],
            .energy_by_force = op->by_force ? op->by_force + (size_t)i * (size_t)force_count : NULL,
            .forces = vectors_of(op, op->forces, i),
        };
    return ask(op, HX_WORK_ENERGIES, op->count - op->cursor, work, error);
}

static int32_t column_of(const hx_operation *op, int32_t column) {
    return op->states ? op->states[column] : column;
}

static hx_status fill_matrix(hx_operation *op, hx_run_work *work, hx_error *error) {
    if (!op->energies)
        return HX_OK;
    for (int32_t i = 0; op->cursor == 0 && i < op->state_count; i++)
        op->state_ids[i] = op->asked->state_ids[column_of(op, i)];
    return ask(op, HX_WORK_ENERGIES, op->count - op->cursor, work, error);
}

static hx_status read_membrane_boxes(hx_operation *op, hx_run_work *work, hx_error *error) {
    return op->energies && system_of(op)->barostat.kind == HX_BAROSTAT_MEMBRANE ? read_all(op, work, error) : HX_OK;
}

static hx_status reduce(hx_operation *op, hx_run_work *work, hx_error *error) {
    (void)work;
    (void)error;
    const size_t entries = op->energies ? (size_t)op->count * (size_t)op->state_count : 0;
    if (op->shared)
        memcpy(op->energies, op->shared->energies + op->shared_offset, entries * sizeof(double));
    for (size_t i = 0; i < entries; i++) {
        const size_t replica = i / (size_t)op->state_count;
        const hx_state *state = op->asked->ladder.states[column_of(op, (int32_t)(i % (size_t)op->state_count))];
        const double energy = op->energies[i] + hx_surface_energy(system_of(op), &op->data[replica].box);
        op->reduced_energies[i] = hx_reduced_energy(state, energy, op->reports[replica].volume);
    }
    return HX_OK;
}

static hx_status swap(hx_operation *op, hx_run_work *work, hx_error *error) {
    (void)work;
    int32_t *states = malloc((size_t)op->count * sizeof *states);
    if (!states)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for an exchange");
    for (int32_t i = 0; i < op->count; i++)
        states[i] = op->replicas[i]->state;
    const hx_exchange exchange = {
        .replica_count = op->count,
        .state_count = op->state_count,
        .reduced_energies = op->reduced_energies,
        .seed = op->replicas[0]->dynamics.seed,
        .round = (uint64_t)op->round,
    };
    hx_exchange_states(&exchange, states);
    const hx_status status = move_to_states(op, states, error);
    free(states);
    return status;
}

/* ---- Dynamics ---- */

static hx_status step(hx_operation *op, hx_run_work *work, hx_error *error) {
    return ask(op, HX_WORK_STEPS, op->steps - op->cursor, work, error);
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
    return ask(op, HX_WORK_MINIMIZE, left, work, error);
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

/* Its steps are scheduled as a minimisation is: in slices that hold nobody else's replicas. */
static hx_status profile(hx_operation *op, hx_run_work *work, hx_error *error) {
    op->slice_is_awaited = op->slice_steps > 0 && !op->slice_is_awaited;
    if (op->slice_is_awaited)
        return await(op, work, error);
    if (op->slice_steps > 0)
        add_slice_profile(op);
    return ask(op, HX_WORK_MINIMIZE, op->steps - op->cursor, work, error);
}

/* ---- The activity ---- */

#define STAGES(...) ((const stage[]){__VA_ARGS__, NULL})
#define MATRIX_STAGES fill_matrix, read_membrane_boxes, take_reports, refuse_faults, reduce

static const stage *const stages[] = {
    [HX_OPERATION_CREATE] = STAGES(write_all, constrain, take_reports, refuse_faults),
    [HX_OPERATION_WRITE] = STAGES(change_settings, read_what_stays, wait_for_what_stays, write_all, constrain,
                                  take_reports, refuse_faults),
    [HX_OPERATION_READ] = STAGES(read_all, take_reports),
    [HX_OPERATION_EVALUATE] = STAGES(refuse_faults, evaluate, wait_for_device),
    [HX_OPERATION_MATRIX] = STAGES(refuse_faults, MATRIX_STAGES),
    [HX_OPERATION_STEP] = STAGES(refuse_faults, step, MATRIX_STAGES),
    [HX_OPERATION_MINIMIZE] = STAGES(refuse_faults, minimize, evaluate, take_reports, refuse_faults),
    [HX_OPERATION_EXCHANGE] = STAGES(refuse_faults, MATRIX_STAGES, swap, wait_for_device),
    [HX_OPERATION_PROFILE] = STAGES(refuse_faults, profile, take_reports, refuse_faults),
};

static stage current_stage(const hx_operation *op) {
    return stages[op->kind][op->stage];
}

static hx_status begin(hx_activity *activity, hx_error *error) {
    hx_operation *op = operation_of(activity);
    if (op->kind == HX_OPERATION_CREATE) {
        HX_TRY(hx_ensemble_house(op->ensemble, op->replicas, op->count, error));
        activity->new_replicas = 0; /* they are the tenant's now */
    }
    for (int32_t i = 0; i < op->count; i++)
        op->ids[i] = op->replicas[i]->engine_id;
    return HX_OK;
}

static hx_status next(hx_activity *activity, hx_run_work *work, hx_error *error) {
    hx_operation *op = operation_of(activity);
    for (*work = (hx_run_work){.kind = HX_WORK_END}; current_stage(op); op->stage++, op->cursor = 0) {
        HX_TRY(current_stage(op)(op, work, error));
        if (work->kind != HX_WORK_END)
            break;
    }
    return HX_OK;
}

/* Clients that each have their own ladder still share a call, if the states are alike. */
static bool have_like_columns(const hx_operation *a, const hx_operation *b) {
    const size_t bytes = (size_t)system_of(a)->global_count * sizeof(double);
    for (int32_t i = 0; a->state_count == b->state_count && i < a->state_count; i++) {
        const hx_state *first = a->asked->ladder.states[column_of(a, i)];
        const hx_state *second = b->asked->ladder.states[column_of(b, i)];
        if (first != second && bytes > 0 && memcmp(first->globals, second->globals, bytes) != 0)
            return false;
    }
    return a->state_count == b->state_count;
}

static bool joins(const hx_activity *first, const hx_activity *other) {
    const hx_operation *a = operation_of(first);
    const hx_operation *b = operation_of(other);
    return a->cursor == 0 && b->cursor == 0 && current_stage(a) == current_stage(b) &&
           (current_stage(a) == evaluate || have_like_columns(a, b));
}

static hx_status evaluate_together(hx_activity *const *members, int count, int32_t total, hx_error *error) {
    hx_query *queries = malloc((size_t)total * sizeof *queries);
    if (!queries)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a batch");
    for (int32_t i = 0, filled = 0; i < count; i++) {
        hx_operation *op = operation_of(members[i]);
        memcpy(queries + filled, op->queries, (size_t)op->count * sizeof *queries);
        op->cursor = op->count;
        filled += op->count;
    }
    const hx_status status = hx_context_evaluate(members[0]->context, queries, total, error);
    free(queries);
    return status;
}

static hx_status fill_together(hx_activity *const *members, int count, int32_t total, hx_error *error) {
    const hx_operation *first = operation_of(members[0]);
    hx_replica_id *ids = malloc((size_t)total * sizeof *ids);
    hx_shared_rows *rows = malloc(sizeof *rows + (size_t)total * (size_t)first->state_count * sizeof(double));
    if (!ids || !rows) {
        free(ids);
        free(rows);
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a batch");
    }
    rows->references = count;
    int32_t filled = 0;
    do {
        hx_operation *op = operation_of(members[--count]);
        memcpy(ids + filled, op->ids, (size_t)op->count * sizeof *ids);
        op->shared = rows;
        op->shared_offset = (size_t)filled * (size_t)first->state_count;
        op->cursor = op->count;
        filled += op->count;
    } while (count > 0);
    const hx_status status = hx_context_energy_matrix(members[0]->context, ids, total, first->state_ids,
                                                      first->state_count, rows->energies, error);
    free(ids);
    return status;
}

static hx_status queue(hx_activity *const *members, int count, int32_t amount, hx_error *error) {
    hx_operation *op = operation_of(members[0]);
    hx_context *context = op->activity.context;
    if (count > 1)
        return (current_stage(op) == evaluate ? evaluate_together : fill_together)(members, count, amount, error);
    if (current_stage(op) == minimize) {
        op->cursor++;
        return hx_context_minimize(context, op->ids, op->count, amount, op->progress, error);
    }
    const int64_t first = op->cursor;
    op->cursor += amount;
    if (current_stage(op) == profile) {
        op->slice_steps = amount;
        return hx_context_profile(context, op->ids, op->count, amount, &op->slice_profile, error);
    }
    if (current_stage(op) == evaluate)
        return hx_context_evaluate(context, op->queries + first, amount, error);
    return hx_context_energy_matrix(context, op->ids + first, amount, op->state_ids, op->state_count,
                                    op->energies + first * op->state_count, error);
}

static void stepped(hx_activity *activity, int32_t steps) {
    operation_of(activity)->cursor += steps;
}

static void end(hx_activity *activity) {
    hx_operation *op = operation_of(activity);
    if (op->shared && --op->shared->references == 0)
        free(op->shared);
    if (op->kind == HX_OPERATION_CREATE && activity->outcome.status != HX_OK)
        hx_ensemble_unhouse(op->ensemble, op->replicas, op->count);
}

void hx_operation_submit(hx_operation *op, void (*done)(hx_task *)) {
    static const hx_activity_type type = {begin, next, queue, joins, stepped, end};
    hx_activity *activity = &op->activity;
    activity->task.done = done;
    activity->type = &type;
    activity->resident = op->ensemble->resident;
    activity->share = &op->ensemble->owner->shares[op->ensemble->station];
    activity->tenants[0] = &op->ensemble->tenant;
    activity->tenants[1] = op->asked != op->ensemble ? &op->asked->tenant : NULL;
    activity->new_replicas = op->kind == HX_OPERATION_CREATE ? op->count : 0;
    hx_worker_submit(activity);
}
