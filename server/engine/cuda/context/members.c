#include "engine/cuda/context/members.h"

#include "engine/cuda/codegen/state_layout.h"
#include "engine/cuda/context/batch.h"
#include "engine/cuda/driver/memory.h"

#include <stdlib.h>
#include <string.h>

/* Finds a free entry of a table whose entries start with their device pointer, and gives it `bytes` of the card. */
static hx_status claim_entry(void **table, int32_t *capacity, size_t entry_size, size_t bytes, int32_t *id,
                             hx_error *error) {
    for (*id = 0; *id < *capacity && *(CUdeviceptr *)((char *)*table + *id * entry_size); ++*id)
        continue;
    if (*id == *capacity) {
        const int32_t larger = 2 * *capacity + 16;
        char *grown = realloc(*table, larger * entry_size);
        if (!grown)
            return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for another replica or state");
        memset(grown + *capacity * entry_size, 0, (larger - *capacity) * entry_size);
        *table = grown;
        *capacity = larger;
    }
    return hx_memory_allocate((CUdeviceptr *)((char *)*table + *id * entry_size), bytes, error);
}

/* Queued work may still use the memory. The context's stream comes after all of it, whichever stream it runs on. */
static void release(hx_cuda_context *context, CUdeviceptr *memory, int32_t *count) {
    hx_cu.cuCtxSetCurrent(context->device->primary);
    hx_memory_free(memory, context->queue.stream);
    --*count;
}

size_t hx_cuda_state_bytes(const hx_cuda_context *context) {
    return sizeof(hx_state_header) + hx_layout_state_size(&context->layout) * hx_cuda_real_bytes(context);
}

size_t hx_cuda_replica_bytes(const hx_cuda_context *context) {
    return hx_copies_of_a_replica(&context->layout) * context->sizes.replica_bytes;
}

static hx_status upload_state(hx_cuda_context *context, const hx_cuda_state *entry, hx_error *error) {
    const hx_state *state = entry->state;
    hx_state_header header = {
        .temperature = state->temperature, .pressure = state->pressure, .net_charge = state->net_charge};
    for (int force = 0; force < state->system->force_count; force++) {
        if (state->system->forces[force].in_atm)
            continue;
        header.volume_coefficient += state->volume_coefficients[force];
        header.constant_energy += state->constant_energies[force];
    }
    const size_t count = hx_layout_state_size(&context->layout);
    double *reals = malloc(count * sizeof *reals);
    if (!reals)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a state's parameters");
    hx_status status = hx_layout_fill_state(&context->layout, state, reals, error);
    if (status == HX_OK)
        status = hx_cuda_upload(context, entry->memory, &header, sizeof header, reals, count, error);
    free(reals);
    return status;
}

hx_status hx_cuda_add_state(hx_context *base, const hx_state *state, hx_state_id *id, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    void *table = context->states;
    hx_status status =
        claim_entry(&table, &context->state_capacity, sizeof(hx_cuda_state), hx_cuda_state_bytes(context), id, error);
    context->states = table;
    if (status != HX_OK)
        return status;
    context->state_count++;
    context->states[*id].state = state;
    status = upload_state(context, &context->states[*id], error);
    if (status != HX_OK)
        hx_cuda_remove_state(base, *id);
    return status;
}

void hx_cuda_remove_state(hx_context *base, hx_state_id id) {
    hx_cuda_context *context = (hx_cuda_context *)base;
    release(context, &context->states[id].memory, &context->state_count);
}

hx_status hx_cuda_set_dynamics(hx_context *base, hx_replica_id id, const hx_dynamics *dynamics, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    hx_cuda_replica *replica = &context->replicas[id];
    hx_dynamics_record record = {dynamics->timestep, dynamics->friction, dynamics->constraint_tolerance,
                                 dynamics->seed,     dynamics->stream,   dynamics->retry};
    const hx_batch batch = hx_plain_batch(context, &id, 1);
    replica->seed = dynamics->seed;
    HX_LAUNCH(&batch, set_dynamics, .blocks = 1, .arguments = {&context->states[replica->state].memory, &record});
    return HX_OK;
}

hx_status hx_cuda_add_replica(hx_context *base, hx_state_id state, const hx_dynamics *dynamics, hx_replica_id *id,
                              hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    void *table = context->replicas;
    hx_status status = claim_entry(&table, &context->replica_capacity, sizeof(hx_cuda_replica),
                                   hx_cuda_replica_bytes(context), id, error);
    context->replicas = table;
    if (status != HX_OK)
        return status;
    context->replica_count++;
    hx_cuda_replica *replica = &context->replicas[*id];
    *replica = (hx_cuda_replica){.memory = replica->memory, .state = state};
    status =
        hx_cuda_check(hx_cu.cuMemsetD8Async(replica->memory, 0, hx_cuda_replica_bytes(context), context->queue.stream),
                      "clearing a replica", error);
    if (status == HX_OK)
        status = hx_cuda_set_dynamics(base, *id, dynamics, error);
    if (status != HX_OK)
        hx_cuda_remove_replica(base, *id);
    return status;
}

void hx_cuda_drop_schedule(hx_cuda_replica *replica, CUstream stream) {
    if (replica->schedule)
        hx_memory_free(&replica->schedule->memory, stream);
    free(replica->schedule);
    replica->schedule = NULL;
}

void hx_cuda_remove_replica(hx_context *base, hx_replica_id id) {
    hx_cuda_context *context = (hx_cuda_context *)base;
    release(context, &context->replicas[id].memory, &context->replica_count);
    hx_cuda_drop_schedule(&context->replicas[id], context->queue.stream);
}

hx_status hx_cuda_assign(hx_context *base, const hx_replica_id *replicas, const hx_state_id *states, int32_t count,
                         hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    int32_t for_good = true;
    for (int32_t first = 0; first < count; first += HX_MAX_BATCH_SIZE) {
        const hx_batch batch = hx_plain_batch(context, replicas + first, count - first);
        hx_state_list list = {batch.size, {0}};
        for (int32_t batch_index = 0; batch_index < batch.size; batch_index++) {
            list.states[batch_index] = context->states[states[first + batch_index]].memory;
            context->replicas[replicas[first + batch_index]].state = states[first + batch_index];
        }
        HX_LAUNCH(&batch, enter_states, .blocks = 1, .arguments = {&list, &for_good});
    }
    return HX_OK;
}
