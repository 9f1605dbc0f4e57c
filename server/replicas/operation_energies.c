#include "replicas/operation_energies.h"

#include "sampling/samplers/exchange.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

hx_status hx_stage_evaluate(hx_operation *op, hx_run_work *work, hx_error *error) {
    const int force_count = hx_system_outer_force_count(hx_operation_system(op));
    for (int32_t i = 0; op->cursor == 0 && i < op->count; i++)
        op->queries[i] = (hx_query){
            .replica = op->ids[i],
            .state = op->asked->state_ids[op->states ? op->states[i] : op->replicas[i]->state],
            .energy = &op->energies[i],
            .energy_by_force = op->by_force ? op->by_force + (size_t)i * (size_t)force_count : NULL,
            .forces = hx_operation_vectors(op, op->forces, i),
        };
    return hx_operation_ask(op, HX_WORK_ENERGIES, op->count - op->cursor, work, error);
}

static int32_t column_of(const hx_operation *op, int32_t column) {
    return op->states ? op->states[column] : column;
}

static bool is_evaluated(const hx_operation *op, size_t replica, int32_t column) {
    return op->nearby_states == 0 || abs(column - op->replicas[replica]->state) <= op->nearby_states;
}

static hx_energy_row row_of(const hx_operation *op, int32_t replica) {
    const int32_t own = op->replicas[replica]->state;
    const int32_t first = op->nearby_states > 0 ? MAX(0, own - op->nearby_states) : 0;
    const int32_t end = op->nearby_states > 0 ? MIN(op->state_count, own + op->nearby_states + 1) : op->state_count;
    return (hx_energy_row){op->ids[replica], end - first, op->state_ids + first,
                           op->energies + (size_t)replica * (size_t)op->state_count + first};
}

hx_status hx_stage_fill_matrix(hx_operation *op, hx_run_work *work, hx_error *error) {
    if (!op->energies)
        return HX_OK;
    for (int32_t i = 0; op->cursor == 0 && i < op->state_count; i++)
        op->state_ids[i] = op->asked->state_ids[column_of(op, i)];
    for (int32_t i = 0; op->cursor == 0 && i < op->count; i++)
        op->rows[i] = row_of(op, i);
    return hx_operation_ask(op, HX_WORK_ENERGIES, op->count - op->cursor, work, error);
}

hx_status hx_stage_reduce(hx_operation *op, hx_run_work *work, hx_error *error) {
    (void)work;
    (void)error;
    const size_t entries = op->energies ? (size_t)op->count * (size_t)op->state_count : 0;
    for (size_t i = 0; i < entries; i++) {
        const size_t replica = i / (size_t)op->state_count;
        const int32_t column = (int32_t)(i % (size_t)op->state_count);
        if (!is_evaluated(op, replica, column)) {
            op->energies[i] = op->reduced_energies[i] = NAN;
            continue;
        }
        const hx_state *state = op->asked->ladder.states[column_of(op, column)];
        const double energy = op->energies[i] + hx_surface_energy(hx_operation_system(op), &op->data[replica].box);
        op->reduced_energies[i] = hx_reduced_energy(state, energy, op->reports[replica].volume);
    }
    return HX_OK;
}

hx_status hx_stage_swap(hx_operation *op, hx_run_work *work, hx_error *error) {
    (void)work;
    int32_t *states = malloc(2 * (size_t)op->count * sizeof *states);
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
    if (op->nearby_states > 0)
        hx_exchange_neighbours(&exchange, op->count, op->nearby_states, states, states + op->count);
    else
        hx_exchange_states(&exchange, states);
    const hx_status status = hx_operation_assign(op, states, error);
    free(states);
    return status;
}

/* ---- Calls. An operation's entries are either queries or rows. ---- */

bool hx_operation_joins(const hx_activity *first, const hx_activity *other) {
    const hx_operation *a = hx_operation_in(first);
    const hx_operation *b = hx_operation_in(other);
    return a->cursor == 0 && b->cursor == 0 && !a->queries == !b->queries;
}

static size_t entry_bytes(const hx_operation *op) {
    return op->queries ? sizeof *op->queries : sizeof *op->rows;
}

static const void *take_entries(hx_operation *op, int32_t count) {
    const int64_t first = op->cursor;
    op->cursor += count;
    return op->queries ? (const void *)(op->queries + first) : op->rows + first;
}

static hx_status call_engine(const hx_operation *op, const void *entries, int32_t count, hx_error *error) {
    return op->queries ? hx_context_evaluate(op->activity.context, entries, count, error)
                       : hx_context_energy_rows(op->activity.context, entries, count, error);
}

hx_status hx_operation_queue_energies(hx_activity *const *members, int count, int32_t amount, hx_error *error) {
    hx_operation *first = hx_operation_in(members[0]);
    if (count == 1)
        return call_engine(first, take_entries(first, amount), amount, error);
    char *entries = malloc((size_t)amount * entry_bytes(first));
    if (!entries)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a batch");
    size_t filled = 0;
    for (int i = 0; i < count; i++) {
        hx_operation *op = hx_operation_in(members[i]);
        const size_t bytes = (size_t)op->count * entry_bytes(op);
        memcpy(entries + filled, take_entries(op, op->count), bytes);
        filled += bytes;
    }
    const hx_status status = call_engine(first, entries, amount, error);
    free(entries);
    return status;
}
