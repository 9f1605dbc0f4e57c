#include "replicas/operation_methods.h"

#include <inttypes.h>
#include <sys/param.h>

hx_status hx_stage_step_locally(hx_operation *op, hx_run_work *work, hx_error *error) {
    return hx_operation_ask(op, HX_WORK_LOCAL, op->rounds - op->cursor, work, error);
}

hx_status hx_operation_queue_local_move(hx_operation *op, hx_error *error) {
    hx_local_move move = op->moves.local;
    move.steps = (int32_t)MIN(move.steps, op->steps - op->cursor * move.steps);
    const hx_part part = op->activity.part;
    return hx_context_step_local(op->activity.context, op->ids + part.first, part.count, &move,
                                 op->free_counts + op->cursor * op->count + part.first, error);
}

static int32_t chains_made(const hx_replica *replica) {
    return replica->water_step == replica->report.step ? replica->water_chains : 0;
}

hx_status hx_stage_exchange_water(hx_operation *op, hx_run_work *work, hx_error *error) {
    for (int32_t i = 0; op->cursor == 0 && op->activity.parted == 0 && i < op->count; i++)
        if (chains_made(op->replicas[i]) + op->rounds > HX_WATER_CHAINS)
            return hx_fail(error, HX_CONFLICT,
                           "replica %" PRId64 " would pass %d chains at one step count: let it take a step first",
                           op->replicas[i]->id, HX_WATER_CHAINS);
    return hx_operation_ask(op, HX_WORK_WATER, op->rounds - op->cursor, work, error);
}

hx_status hx_operation_queue_water_chain(hx_operation *op, hx_error *error) {
    hx_water_chain chain = op->moves.water;
    chain.proposals = (int32_t)MIN(chain.proposals, op->moves.water_proposals - op->cursor * chain.proposals);
    const hx_part part = op->activity.part;
    for (int32_t i = part.first; i < part.first + part.count; i++) {
        hx_replica *replica = op->replicas[i];
        op->chain_numbers[i] = chains_made(replica);
        replica->water_chains = op->chain_numbers[i] + 1;
        replica->water_step = replica->report.step;
    }
    return hx_context_exchange_water(op->activity.context, op->ids + part.first, part.count, &chain,
                                     op->chain_numbers + part.first, op->outcomes + op->cursor * op->count + part.first,
                                     error);
}

/* A search waits for its own result, and its cost is the frame's secret, so a slice has only one. */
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
