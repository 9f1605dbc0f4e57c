/* Local MD and water exchange, on a client's replicas. */
#include "net/replica_request.h"

#include <inttypes.h>

enum { MOST_LOCAL_MOVES = 1 << 20 };

static const hx_system *system_of(const hx_operation *op) {
    return op->replica_set->loaded->system;
}

static hx_status refuse_velocity_force(const hx_request *request, hx_error *error) {
    if (system_of(hx_operation_of(request))->velocity_force)
        return hx_fail(error, HX_UNSUPPORTED, "%s cannot take a System with a force that depends on velocity",
                       hx_request_types[request->op].name);
    return HX_OK;
}

static int64_t rounds_for(int64_t total, int32_t each) {
    return total / each + (total % each > 0);
}

/* ---- step_local ---- */

static hx_status plan_local_steps(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    HX_TRY(refuse_velocity_force(request, error));
    HX_TRY(hx_plan_steps(request, error));
    HX_TRY(hx_moves_read(&op->moves, request->fields, "local_", error));
    op->kind = HX_OPERATION_STEP_LOCAL;
    op->rounds = rounds_for(op->steps, op->moves.local.steps);
    if (op->rounds > MOST_LOCAL_MOVES)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, "steps",
                             "they take %" PRId64 " moves, and a request has at most %d", op->rounds, MOST_LOCAL_MOVES);
    HX_ALLOCATE(request, op->free_counts, op->rounds * op->count);
    return hx_request_allocated(request);
}

static hx_status check_local_move(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    return hx_local_check(system_of(op), &op->moves.local, error);
}

static hx_status put_local_steps(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    hx_put_int(&request->reply, "moves", op->rounds);
    hx_begin_bin(&request->reply, "free_atoms", (size_t)op->count * sizeof(double));
    for (int32_t i = 0; i < op->count; i++) {
        double sum = 0;
        for (int64_t move = 0; move < op->rounds; move++)
            sum += op->free_counts[move * op->count + i];
        const double mean = op->rounds > 0 ? sum / (double)op->rounds : 0;
        hx_put_bin_part(&request->reply, &mean, sizeof mean);
    }
    return hx_put_matrix(request, error);
}

const hx_handler hx_handle_step_local =
    HX_REPLICA_HANDLER(HX_LOOP(hx_take_turn), HX_LOOP(plan_local_steps), HX_HELPER_IF_LARGE(check_local_move),
                       HX_LOOP(hx_perform), HX_LOOP(hx_check_performance), HX_HELPER_IF_LARGE(put_local_steps));

/* ---- exchange_water ---- */

static hx_status plan_water_exchange(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    HX_TRY(refuse_velocity_force(request, error));
    HX_TRY(hx_moves_read(&op->moves, request->fields, "water_", error));
    op->kind = HX_OPERATION_EXCHANGE_WATER;
    op->rounds = rounds_for(op->moves.water_proposals, op->moves.water.proposals);
    if (op->rounds > HX_WATER_CHAINS)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, "proposals",
                             "they take %" PRId64 " chains, and a request has at most %d", op->rounds, HX_WATER_CHAINS);
    HX_ALLOCATE(request, op->outcomes, op->rounds * op->count);
    HX_ALLOCATE(request, op->chain_numbers, op->count);
    return hx_request_allocated(request);
}

static hx_status check_water_chain(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    return hx_water_check(system_of(op), &op->moves.water, error);
}

static void put_totals(hx_writer *reply, const char *key, const hx_operation *op, bool of_accepted) {
    hx_begin_bin(reply, key, (size_t)op->count * sizeof(int64_t));
    for (int32_t i = 0; i < op->count; i++) {
        int64_t total = 0;
        for (int64_t chain = 0; chain < op->rounds; chain++) {
            const hx_water_outcome *outcome = &op->outcomes[chain * op->count + i];
            total += of_accepted ? outcome->accepted : outcome->passed;
        }
        hx_put_bin_part(reply, &total, sizeof total);
    }
}

static hx_status put_water_exchange(hx_request *request, hx_error *error) {
    (void)error;
    const hx_operation *op = hx_operation_of(request);
    const hx_water_outcome *last = op->outcomes + (op->rounds - 1) * op->count;
    hx_put_reports(&request->reply, op);
    put_totals(&request->reply, "passed", op, false);
    put_totals(&request->reply, "accepted", op, true);
    HX_PUT_COLUMN(&request->reply, "inside", last, inside, op->count);
    return HX_OK;
}

const hx_handler hx_handle_exchange_water =
    HX_REPLICA_HANDLER(HX_LOOP(hx_take_turn), HX_LOOP(plan_water_exchange), HX_HELPER(check_water_chain),
                       HX_LOOP(hx_perform), HX_LOOP(hx_check_performance), HX_HELPER_IF_LARGE(put_water_exchange));
