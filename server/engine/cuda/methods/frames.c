#include "engine/cuda/methods/frames.h"

#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/context/lifecycle.h"
#include "engine/cuda/context/members.h"
#include "engine/cuda/forces/evaluation.h"
#include "engine/cuda/forces/sites.h"
#include "engine/cuda/methods/du_dp.h"
#include "engine/matrix.h"

#include <stdlib.h>
#include <string.h>

/* A run of pairs for each scratch replica in use. */
typedef struct {
    const hx_frames_call *call;
    int32_t count;
    int32_t starts[HX_SCRATCH_REPLICAS + 1];
} frame_round;

int32_t hx_cuda_frames_at_once(const hx_context *base) {
    enum { SHARE_OF_MEMORY = 32 };
    const hx_cuda_context *context = (const hx_cuda_context *)base;
    const uint64_t fit =
        context->device->base.info.memory_bytes / SHARE_OF_MEMORY / hx_cuda_describe(base).replica_bytes;
    const int32_t most = hx_least(context->shapes.streams * context->shapes.batch_size, HX_SCRATCH_REPLICAS);
    return fit >= (uint64_t)most ? most : hx_most((int32_t)fit, 1);
}

void hx_cuda_release_frames(hx_context *base) {
    hx_cuda_context *context = (hx_cuda_context *)base;
    while (context->scratch_count > 0)
        hx_cuda_remove_replica(base, context->scratch_replicas[--context->scratch_count]);
}

static hx_state_id state_of(const hx_frames_call *call, int32_t pair) {
    return call->states[call->pairs[pair].set];
}

/* A scratch replica's state may be removed under it, since each use starts by giving it another. */
static hx_status add_scratch_replicas(hx_cuda_context *context, const frame_round *r, hx_error *error) {
    for (; context->scratch_count < r->count; context->scratch_count++)
        HX_TRY(hx_cuda_add_replica(&context->base, state_of(r->call, 0), &(hx_dynamics){.timestep = 1},
                                   &context->scratch_replicas[context->scratch_count], error));
    return HX_OK;
}

static hx_status write_frames(hx_cuda_context *context, const frame_round *r, int32_t first, hx_error *error) {
    const hx_frames_call *call = r->call;
    const size_t bytes = hx_vectors_bytes(context->layout.system->atom_count, call->single_positions);
    const size_t record_bytes = (sizeof(hx_frame_record) + bytes + 127) / 128 * 128;
    hx_batch batch = hx_plain_batch(context, context->scratch_replicas + first, r->count - first);
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(&batch, record_bytes, 0, &staging, error));
    hx_state_list list = {batch.size, {0}};
    for (int32_t batch_index = 0; batch_index < batch.size; batch_index++) {
        const int32_t pair = r->starts[first + batch_index], frame = call->pairs[pair].frame;
        hx_frame_record *record = memset((char *)staging->host + batch_index * record_bytes, 0, sizeof *record);
        memcpy(record->box, hx_frames_box(call, frame), sizeof record->box);
        memcpy(record + 1, (const char *)call->positions + frame * bytes, bytes);
        hx_cuda_replica *replica = &context->replicas[context->scratch_replicas[first + batch_index]];
        replica->state = state_of(call, pair);
        replica->needs_sort = context->layout.sorted;
        list.states[batch_index] = context->states[replica->state].memory;
    }
    HX_LAUNCH(&batch, write_scratch_frame, .blocks = 1, .arguments = {&list, &(int32_t){call->single_positions}});
    return hx_batch_construct_sites(&batch, true, error);
}

static hx_status queue_energies(hx_cuda_context *context, const frame_round *r, hx_error *error) {
    const int32_t first = r->starts[0], count = r->starts[r->count] - first;
    hx_state_id *states = malloc(count * sizeof *states);
    if (!states)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for %d pairs", count);
    for (int32_t i = 0; i < count; i++)
        states[i] = state_of(r->call, first + i);
    hx_energy_row rows[HX_SCRATCH_REPLICAS];
    for (int32_t i = 0; i < r->count; i++)
        rows[i] = (hx_energy_row){context->scratch_replicas[i], r->starts[i + 1] - r->starts[i],
                                  states + (r->starts[i] - first), r->call->energies + r->starts[i]};
    const hx_status status = hx_context_energy_rows(&context->base, rows, r->count, error);
    free(states);
    return status;
}

typedef struct {
    int32_t batch_size;
    size_t bytes;
    char *to[HX_MAX_BATCH_SIZE];
} gradient_note;

static void deliver_gradients(const hx_staging_buffer *staging) {
    const gradient_note *note = staging->note;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++)
        memcpy(note->to[batch_index], (const char *)staging->host + batch_index * note->bytes, note->bytes);
}

static hx_status queue_gradients(hx_batch batch, const hx_frames_call *call, const int32_t *pairs, hx_error *error) {
    const size_t bytes = hx_vectors_bytes(batch.context->layout.system->atom_count, call->single_gradients);
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(&batch, bytes, sizeof(gradient_note), &staging, error));
    gradient_note *note = staging->note;
    note->batch_size = batch.size;
    note->bytes = bytes;
    for (int32_t batch_index = 0; batch_index < batch.size; batch_index++)
        note->to[batch_index] = (char *)call->gradients + pairs[batch_index] * bytes;
    staging->deliver = deliver_gradients;
    batch.launch.flags = HX_LAUNCH_WIDE_FORCES;
    HX_TRY(hx_batch_forces(&batch, 0, error));
    HX_LAUNCH(&batch, read_gradients, .blocks = 1, .arguments = {&(int32_t){call->single_gradients}});
    return HX_OK;
}

static hx_status queue_derivatives(const hx_batches *all, void *argument, hx_error *error) {
    const frame_round *r = argument;
    for (const hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
        int32_t pairs[HX_MAX_BATCH_SIZE] = {0};
        for (int32_t batch_index = 0; batch_index < batch->size; batch_index++)
            pairs[batch_index] = r->starts[batch->items[batch_index]];
        if (r->call->gradients)
            HX_TRY(queue_gradients(*batch, r->call, pairs, error));
        if (r->call->du_dp)
            HX_TRY(hx_du_dp_queue(batch, r->call, pairs, error));
    }
    return HX_OK;
}

static hx_status queue_round(hx_cuda_context *context, frame_round *r, hx_error *error) {
    HX_TRY(add_scratch_replicas(context, r, error));
    for (int32_t first = 0; first < r->count; first += HX_MAX_BATCH_SIZE)
        HX_TRY(write_frames(context, r, first, error));
    if (r->call->energies)
        HX_TRY(queue_energies(context, r, error));
    if (!r->call->gradients && !r->call->du_dp)
        return HX_OK;
    return hx_with_batches(context, context->scratch_replicas, NULL, r->count, false, queue_derivatives, r, error);
}

/* A replica takes a launch's worth of states at once, unless each needs the pairs or the mesh to itself. */
static int32_t shortest_run(const hx_layout *layout) {
    const bool has_own_charges = layout->pme && layout->nonbonded->particle_table.varying_count > 0;
    return layout->varies_widely || has_own_charges ? 1 : HX_LAUNCH_STATES;
}

hx_status hx_cuda_evaluate_frames(hx_context *base, const hx_frames_call *call, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    if (call->du_dp)
        HX_TRY(hx_du_dp_upload(context, error));
    const int32_t at_once = hx_cuda_frames_at_once(base);
    for (int32_t next = 0; next < call->count;) {
        frame_round r = {.call = call, .starts = {next}};
        while (r.count < at_once && next < call->count)
            r.starts[++r.count] = next += hx_frames_run_length(call, next, at_once, shortest_run(&context->layout));
        HX_TRY(queue_round(context, &r, error));
    }
    return HX_OK;
}
