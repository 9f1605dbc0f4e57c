/* Energies, steps, minimisation and exchange, on a client's replicas. */
#include "net/replica_request.h"

#include "model/forces/velocity_force.h"

#include <inttypes.h>
#include <sys/param.h>

static const int64_t most_steps = INT64_C(1000000000000);

#define DYNAMICS_HANDLER(plan, put)                                                                                    \
    HX_REPLICA_HANDLER(HX_LOOP(hx_take_turn), HX_LOOP(plan), HX_LOOP(hx_perform), HX_LOOP(hx_check_performance),       \
                       HX_HELPER_IF_LARGE(put))

/* ---- evaluate ---- */

static size_t force_count(const hx_operation *op) {
    return (size_t)hx_system_outer_force_count(op->replica_set->loaded->system);
}

static hx_status plan_evaluation(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    op->kind = HX_OPERATION_EVALUATE;
    HX_TRY(hx_request_check_fields(request, (const char *const[]){"forces", "by_force", NULL}, error));
    HX_TRY(hx_find_asked_ladder(request, error));
    HX_TRY(hx_read_states(request, op->count, error));
    if (op->asked != op->replica_set && !op->states)
        return hx_fail_field(error, HX_BAD_REQUEST, "states", "missing, and another ladder needs them");
    const bool forces = hx_request_wants(request, "forces");
    const bool by_force = hx_request_wants(request, "by_force");
    const size_t each = 1 + forces * hx_operation_vector_count(op) + by_force * force_count(op);
    HX_TRY(hx_check_reply_numbers(request, (double)each * op->count, error));
    HX_ALLOCATE(request, op->queries, op->count);
    HX_ALLOCATE(request, op->energies, op->count);
    if (forces)
        HX_ALLOCATE(request, op->forces, (size_t)op->count * hx_operation_vector_count(op));
    if (by_force)
        HX_ALLOCATE(request, op->by_force, (size_t)op->count * force_count(op));
    return hx_request_allocated(request);
}

static hx_status put_evaluation(hx_request *request, hx_error *error) {
    (void)error;
    const hx_operation *op = hx_operation_of(request);
    hx_put_doubles(&request->reply, "energies", op->energies, (size_t)op->count);
    hx_put_doubles(&request->reply, "by_force", op->by_force, (size_t)op->count * force_count(op));
    hx_put_doubles(&request->reply, "forces", op->forces, (size_t)op->count * hx_operation_vector_count(op));
    return HX_OK;
}

const hx_handler hx_handle_evaluate = DYNAMICS_HANDLER(plan_evaluation, put_evaluation);

/* ---- energy_matrix, step and exchange ---- */

static hx_status make_room_for_matrix(hx_request *request, hx_error *error) {
    enum { OTHER_NUMBERS = 4 };
    hx_operation *op = hx_operation_of(request);
    op->state_count = op->states ? (int32_t)hx_list_size(hx_field_of(request, "states")) : op->asked->ladder.count;
    HX_TRY(HX_CHECK_LIMIT(request->limits, states, op->state_count, error));
    HX_TRY(hx_check_reply_numbers(request, (2.0 * op->state_count + OTHER_NUMBERS) * op->count, error));
    HX_ALLOCATE(request, op->energies, (size_t)op->count * (size_t)op->state_count);
    HX_ALLOCATE(request, op->reduced_energies, (size_t)op->count * (size_t)op->state_count);
    op->nearby_states = (int32_t)MIN(hx_as_int(hx_field_of(request, "nearby_states"), 0), op->state_count);
    if (op->nearby_states > 0 && (op->states || op->asked != op->replica_set))
        return hx_fail_field(error, HX_BAD_REQUEST, "nearby_states",
                             "it is for all the states of the replicas' own ladder");
    HX_ALLOCATE(request, op->rows, op->count);
    return hx_request_allocated(request);
}

static hx_status plan_matrix(hx_request *request, hx_error *error) {
    hx_operation_of(request)->kind = HX_OPERATION_MATRIX;
    HX_TRY(hx_find_asked_ladder(request, error));
    HX_TRY(hx_read_states(request, 0, error));
    return make_room_for_matrix(request, error);
}

hx_status hx_plan_steps(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    op->kind = HX_OPERATION_STEP;
    op->steps = hx_as_int(hx_field_of(request, "steps"), 0);
    if (op->steps > most_steps)
        return hx_fail_field(error, HX_BAD_REQUEST, "steps", "at most %" PRId64, most_steps);
    HX_TRY(hx_request_check_fields(request, (const char *const[]){"energy_matrix", NULL}, error));
    if (hx_request_wants(request, "energy_matrix"))
        return make_room_for_matrix(request, error);
    if (hx_as_int(hx_field_of(request, "nearby_states"), 0) > 0)
        return hx_fail_field(error, HX_BAD_REQUEST, "nearby_states", "it needs energy_matrix among the fields");
    return HX_OK;
}

static hx_status check_one_in_each_state(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    bool *is_taken = hx_request_allocate(request, (size_t)op->state_count, sizeof *is_taken);
    HX_TRY(hx_request_allocated(request));
    for (int32_t i = 0; i < op->count; i++) {
        if (op->count != op->state_count || is_taken[op->replicas[i]->state])
            return hx_fail_field(error, HX_CONFLICT, "nearby_states",
                                 "an exchange with it needs one replica in each state");
        is_taken[op->replicas[i]->state] = true;
    }
    return HX_OK;
}

static hx_status plan_exchange(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    op->kind = HX_OPERATION_EXCHANGE;
    HX_TRY(hx_system_check_equilibrium(op->replica_set->loaded->system, "an exchange", error));
    op->round = hx_as_int(hx_field_of(request, "round"), op->replica_set->exchanges++);
    /* An exchange takes time in the square of its replicas, on the worker's thread. */
    HX_TRY(HX_CHECK_LIMIT(request->limits, states, op->count, error));
    HX_TRY(make_room_for_matrix(request, error));
    return op->nearby_states > 0 ? check_one_in_each_state(request, error) : HX_OK;
}

hx_status hx_put_matrix(hx_request *request, hx_error *error) {
    (void)error;
    const hx_operation *op = hx_operation_of(request);
    const size_t entries = (size_t)op->count * (size_t)op->state_count;
    hx_put_reports(&request->reply, op);
    if (op->kind == HX_OPERATION_EXCHANGE)
        hx_put_replica_states(&request->reply, op);
    hx_put_doubles(&request->reply, "energies", op->energies, entries);
    hx_put_doubles(&request->reply, "reduced_energies", op->reduced_energies, entries);
    return HX_OK;
}

const hx_handler hx_handle_energy_matrix = DYNAMICS_HANDLER(plan_matrix, hx_put_matrix);
const hx_handler hx_handle_step = DYNAMICS_HANDLER(hx_plan_steps, hx_put_matrix);
const hx_handler hx_handle_exchange = DYNAMICS_HANDLER(plan_exchange, hx_put_matrix);

/* ---- profile ---- */

static hx_status plan_profile(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    HX_TRY(hx_plan_steps(request, error));
    op->kind = HX_OPERATION_PROFILE;
    return op->steps > 0 ? HX_OK : hx_fail_field(error, HX_BAD_REQUEST, "steps", "at least 1");
}

static hx_status put_profile(hx_request *request, hx_error *error) {
    (void)error;
    const hx_operation *op = hx_operation_of(request);
    hx_put_reports(&request->reply, op);
    hx_put_real(&request->reply, "pairs_evaluated", op->profile.pairs_evaluated);
    hx_put_real(&request->reply, "pairs_inside", op->profile.pairs_inside);
    hx_put_real(&request->reply, "list_builds", op->profile.list_builds);
    hx_begin_map(&request->reply, "microseconds");
    for (hx_phase phase = 0; phase < HX_PHASES; phase++)
        hx_put_real(&request->reply, hx_phase_name(phase), op->profile.microseconds[phase]);
    return HX_OK;
}

const hx_handler hx_handle_profile = DYNAMICS_HANDLER(plan_profile, put_profile);

/* ---- minimize ---- */

static hx_status plan_minimization(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    const hx_run_spec standard = hx_run_spec_default(NULL, 0);
    const int64_t evaluations = hx_as_int(hx_field_of(request, "max_evaluations"), standard.minimize_evaluations);
    op->kind = HX_OPERATION_MINIMIZE;
    op->tolerance = hx_as_real(hx_field_of(request, "tolerance"), standard.minimize_tolerance);
    if (op->tolerance < 0)
        return hx_fail_field(error, HX_BAD_INPUT, "tolerance", "must not be negative");
    if (evaluations < 1 || evaluations > INT32_MAX)
        return hx_fail_field(error, HX_BAD_INPUT, "max_evaluations", "must be from 1 to %d", INT32_MAX);
    op->max_evaluations = (int32_t)evaluations;
    HX_ALLOCATE(request, op->progress, op->count);
    HX_ALLOCATE(request, op->queries, op->count);
    HX_ALLOCATE(request, op->energies, op->count);
    return hx_request_allocated(request);
}

static hx_status put_minima(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    HX_PUT_COLUMN(&request->reply, "rms_forces", op->progress, rms_force, op->count);
    HX_PUT_COLUMN(&request->reply, "evaluations", op->progress, evaluations, op->count);
    return put_evaluation(request, error);
}

const hx_handler hx_handle_minimize = DYNAMICS_HANDLER(plan_minimization, put_minima);
