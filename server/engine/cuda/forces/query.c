#include "engine/cuda/forces/query.h"

#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/context/transfer.h"
#include "engine/cuda/forces/evaluation.h"

#include <stdlib.h>

typedef struct {
    int32_t batch_size;
    size_t record_bytes;
    hx_query queries[HX_MAX_BATCH_SIZE];
    const hx_state *states[HX_MAX_BATCH_SIZE];
} query_note;

double hx_state_energy(const hx_state *state, int force, double volume) {
    return state->constant_energies[force] + (volume > 0 ? state->volume_coefficients[force] / volume : 0);
}

/* The record is as write_energies leaves it. */
static void deliver_energies(const hx_staging_buffer *staging) {
    const query_note *note = staging->note;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++) {
        const hx_query *query = &note->queries[batch_index];
        const hx_system *system = note->states[batch_index]->system;
        const double *record = (const double *)staging->host + batch_index * note->record_bytes / sizeof(double);
        double total = 0, *by_force = query->energy_by_force;
        for (int force = 0; force < system->force_count; force++) {
            if (system->forces[force].in_atm)
                continue;
            const double reciprocal = force == system->nonbonded_index ? record[1 + system->force_count] : 0;
            const double energy =
                record[1 + force] + reciprocal + hx_state_energy(note->states[batch_index], force, record[0]);
            total += energy;
            if (by_force)
                *by_force++ = isfinite(energy) ? energy : INFINITY;
        }
        if (query->energy)
            *query->energy = isfinite(total) ? total : INFINITY;
    }
}

static void deliver_forces(const hx_staging_buffer *staging) {
    const query_note *note = staging->note;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++) {
        const void *record = (const char *)staging->host + batch_index * note->record_bytes;
        hx_cuda_unpack_frame(record, note->states[batch_index]->system->atom_count, NULL, NULL,
                             note->queries[batch_index].forces);
    }
}

static hx_status expect(hx_batch *batch, const hx_query *queries, size_t record_bytes, hx_delivery *deliver,
                        hx_error *error) {
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(batch, record_bytes, sizeof(query_note), &staging, error));
    query_note *note = staging->note;
    note->batch_size = batch->size;
    note->record_bytes = record_bytes;
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
        note->queries[batch_index] = queries[batch->items[batch_index]];
        note->states[batch_index] = batch->context->states[note->queries[batch_index].state].state;
    }
    staging->deliver = deliver;
    return HX_OK;
}

static hx_status evaluate_batch(hx_batch *batch, const hx_query *queries, hx_error *error) {
    const hx_cuda_context *context = batch->context;
    hx_state_list wanted = {batch->size, {0}}, own = wanted;
    bool visits = false, wants_energies = false, wants_forces = false;
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
        const hx_query *query = &queries[batch->items[batch_index]];
        wanted.states[batch_index] = context->states[query->state].memory;
        own.states[batch_index] = context->states[context->replicas[query->replica].state].memory;
        visits = visits || wanted.states[batch_index] != own.states[batch_index];
        wants_energies = wants_energies || query->energy || query->energy_by_force;
        wants_forces = wants_forces || query->forces;
    }
    /* All that can fail for want of memory comes first, so that no replica is left in the wrong state. */
    hx_batch for_forces = *batch;
    for_forces.launch.flags = HX_LAUNCH_WIDE_FORCES;
    if (wants_energies)
        HX_TRY(expect(batch, queries, (context->layout.system->force_count + 2) * sizeof(double), deliver_energies,
                      error));
    if (wants_forces)
        HX_TRY(expect(&for_forces, queries, hx_cuda_frame_bytes(context), deliver_forces, error));

    int32_t no = false, products = 1, states = 0;
    HX_LAUNCH(batch, enter_states, .blocks = visits, .arguments = {&wanted, &no});
    if (wants_energies) {
        HX_TRY(hx_batch_energies(batch, error));
        HX_LAUNCH(batch, write_energies, .blocks = 1, .arguments = {&products, &states});
    }
    if (wants_forces) {
        HX_TRY(hx_batch_forces(&for_forces, 0, error));
        HX_LAUNCH(&for_forces, read_forces, .blocks = 1, .arguments = {&no});
    }
    HX_LAUNCH(batch, enter_states, .blocks = visits, .arguments = {&own, &no});
    return HX_OK;
}

static hx_status evaluate_batches(const hx_batches *all, void *queries, hx_error *error) {
    for (int32_t b = 0; b < all->count; b++)
        HX_TRY(evaluate_batch(&all->batches[b], queries, error));
    return HX_OK;
}

hx_status hx_cuda_evaluate(hx_context *base, const hx_query *queries, int32_t count, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    hx_replica_id *replicas = calloc(count + 1, sizeof *replicas);
    int64_t *turns = calloc(count + 1, sizeof *turns), *named = calloc(context->replica_capacity + 1, sizeof *named);
    hx_status status = HX_OK;
    if (replicas && turns && named) {
        /* A replica is in one state at a time, so its queries take turns. */
        bool repeats = false;
        for (int32_t i = 0; i < count; i++) {
            replicas[i] = queries[i].replica;
            turns[i] = named[replicas[i]]++;
            repeats = repeats || turns[i] > 0;
        }
        status = hx_with_batches(context, replicas, turns, count, repeats, evaluate_batches, (void *)queries, error);
    } else {
        status = hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for %d queries", count);
    }
    free(replicas);
    free(turns);
    free(named);
    return status;
}
