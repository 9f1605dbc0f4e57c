#include "replicas/operation_methods.h"

#include <inttypes.h>

static int32_t calls_made(const hx_replica *replica) {
    return replica->move_step == replica->report.step ? replica->move_calls : 0;
}

/* Their random numbers are keyed by the step count and the call's number, which has a limit. */
static hx_status check_call_numbers(const hx_operation *op, int64_t calls, hx_error *error) {
    const hx_move_type *type = op->mover.move.type;
    for (int32_t i = 0; i < op->count; i++)
        if (calls_made(op->replicas[i]) + calls > type->most_calls)
            return hx_fail(error, HX_CONFLICT,
                           "replica %" PRId64 " would pass %d %ss at one step count: let it take a step first",
                           op->replicas[i]->id, type->most_calls, type->call_name);
    return HX_OK;
}

hx_status hx_stage_move(hx_operation *op, hx_run_work *work, hx_error *error) {
    const hx_move *move = &op->mover.move;
    const int64_t calls = hx_move_calls(move, move->amount);
    if (!move->type->takes_steps && op->cursor == 0 && op->activity.parted == 0)
        HX_TRY(check_call_numbers(op, calls, error));
    HX_TRY(hx_operation_ask(op, HX_WORK_MOVE, calls - op->cursor, work, error));
    work->move = move;
    return HX_OK;
}

hx_status hx_operation_queue_move(hx_operation *op, hx_error *error) {
    const hx_move *move = &op->mover.move;
    const hx_part part = op->activity.part;
    for (int32_t i = part.first; i < part.first + part.count && !move->type->takes_steps; i++) {
        hx_replica *replica = op->replicas[i];
        op->mover.numbers[i] = calls_made(replica);
        replica->move_calls = op->mover.numbers[i] + 1;
        replica->move_step = replica->report.step;
    }
    return hx_mover_queue(&op->mover, op->activity.context, &op->activity.work, part,
                          move->amount - op->cursor * move->call_size, error);
}

/* A search waits for its own result, and its cost cannot be known before the frame is seen, so a slice has only one. */
hx_status hx_stage_search(hx_operation *op, hx_run_work *work, hx_error *error) {
    return hx_operation_ask(op, HX_WORK_REQUEST, op->cursor < op->count, work, error);
}

hx_status hx_operation_search(hx_operation *op, hx_error *error) {
    hx_neighbours *result = &op->neighbours[op->cursor];
    hx_neighbour_query query = op->search;
    query.replica = op->ids[op->cursor];
    HX_TRY(hx_context_neighbours(op->activity.context, &query, result, error));
    op->listed_pairs += query.clusters ? 0 : result->pair_count;
    if (op->listed_pairs > query.max_pairs)
        return hx_fail(error, HX_LIMIT_EXCEEDED, "the replicas have more than %d pairs together: name fewer at a time",
                       query.max_pairs);
    const double bytes = query.clusters ? 0 : (double)result->pair_count * sizeof(int32_t);
    return hx_charge_add(&op->pair_charge, &op->replica_set->owner->budget, bytes, "the list of pairs", error);
}
