/* Local MD and water exchange, on a client's replicas. */
#include "inputs/run_options.h"
#include "net/replica_request.h"
#include "sampling/moves/local_md.h"
#include "sampling/moves/table.h"
#include "sampling/moves/water_exchange.h"

#include <inttypes.h>

/* Of a move that takes steps, in one request. */
enum { MOST_CALLS = 1 << 20 };

/* The request's fields are the options that begin with `prefix`, named without it. */
static hx_status read_options(hx_request *request, const char *prefix, hx_error *error) {
    hx_run_options *options = &hx_operation_of(request)->move_options;
    HX_TRY(hx_run_options_read_group(options, request->fields, prefix, error));
    hx_moves_complete_options(options, 0);
    return HX_OK;
}

static hx_status plan_move(hx_request *request, const hx_move *move, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    const hx_move_type *type = move->type;
    const int64_t calls = hx_move_calls(move, move->amount);
    const int32_t most_calls = type->takes_steps ? MOST_CALLS : type->most_calls;
    char *memory = NULL;
    if (calls > most_calls)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, type->unit_name,
                             "they take %" PRId64 " %ss, and a request has at most %d", calls, type->call_name,
                             most_calls);
    HX_ALLOCATE(request, memory, hx_mover_bytes(move, op->count, calls));
    HX_TRY(hx_request_allocated(request));
    op->kind = HX_OPERATION_MOVE;
    op->mover = hx_mover_make(move, op->count, calls, memory);
    return HX_OK;
}

static hx_status check_move(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    return hx_move_check(&op->mover.move, op->replica_set->loaded->system, error);
}

/* One replica's, over the calls from `first_call` on. */
static int64_t count_of(const hx_operation *op, int32_t replica, int counter, int64_t first_call) {
    int64_t counts[HX_MOVE_COUNTERS] = {0};
    hx_mover_count(&op->mover, replica, first_call, counts);
    return counts[counter];
}

/* ---- step_local ---- */

static hx_status plan_local_steps(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    HX_TRY(hx_plan_steps(request, error));
    HX_TRY(read_options(request, "local_", error));
    const hx_move move = hx_local_md(&op->move_options, op->steps);
    return plan_move(request, &move, error);
}

static hx_status put_local_steps(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    const int64_t calls = op->mover.calls;
    hx_put_int(&request->reply, "moves", calls);
    hx_begin_bin(&request->reply, "free_atoms", (size_t)op->count * sizeof(double));
    for (int32_t i = 0; i < op->count; i++) {
        const double mean = calls > 0 ? (double)count_of(op, i, HX_LOCAL_MD_FREE_ATOMS, 0) / (double)calls : 0;
        hx_put_bin_part(&request->reply, &mean, sizeof mean);
    }
    return hx_put_matrix(request, error);
}

const hx_handler hx_handle_step_local =
    HX_REPLICA_HANDLER(HX_LOOP(hx_take_turn), HX_LOOP(plan_local_steps), HX_HELPER_IF_LARGE(check_move),
                       HX_LOOP(hx_perform), HX_LOOP(hx_check_performance), HX_HELPER_IF_LARGE(put_local_steps));

/* ---- exchange_water ---- */

static hx_status plan_water_exchange(hx_request *request, hx_error *error) {
    HX_TRY(read_options(request, "water_", error));
    const hx_move move = hx_water_exchange(&hx_operation_of(request)->move_options);
    return plan_move(request, &move, error);
}

static void put_totals(hx_writer *reply, const char *key, const hx_operation *op, int counter) {
    hx_begin_bin(reply, key, (size_t)op->count * sizeof(int64_t));
    for (int32_t i = 0; i < op->count; i++) {
        const int64_t total = count_of(op, i, counter, 0);
        hx_put_bin_part(reply, &total, sizeof total);
    }
}

static hx_status put_water_exchange(hx_request *request, hx_error *error) {
    (void)error;
    const hx_operation *op = hx_operation_of(request);
    hx_writer *reply = &request->reply;
    hx_put_reports(reply, op);
    put_totals(reply, "passed", op, HX_WATER_EXCHANGE_PASSED);
    put_totals(reply, "accepted", op, HX_WATER_EXCHANGE_ACCEPTED);
    hx_begin_bin(reply, "inside", (size_t)op->count * sizeof(int32_t));
    for (int32_t i = 0; i < op->count; i++) {
        const int32_t at_the_end = (int32_t)count_of(op, i, HX_WATER_EXCHANGE_INSIDE, op->mover.calls - 1);
        hx_put_bin_part(reply, &at_the_end, sizeof at_the_end);
    }
    return HX_OK;
}

const hx_handler hx_handle_exchange_water =
    HX_REPLICA_HANDLER(HX_LOOP(hx_take_turn), HX_LOOP(plan_water_exchange), HX_HELPER(check_move), HX_LOOP(hx_perform),
                       HX_LOOP(hx_check_performance), HX_HELPER_IF_LARGE(put_water_exchange));
