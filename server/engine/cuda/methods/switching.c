#include "engine/cuda/methods/switching.h"

#include "engine/cuda/context/members.h"
#include "engine/cuda/context/transfer.h"
#include "engine/cuda/driver/memory.h"
#include "engine/cuda/forces/evaluation.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    CUmodule module;
    hx_kernel adopt_schedule, leave_state, add_work, write_work;
} switching;

static void print_switching(const hx_layout *layout, const void *unused, FILE *out) {
    (void)layout, (void)unused;
    fprintf(out, "#include \"methods/switching.cu\"\n");
}

const hx_module_recipe hx_switching_recipe = {.name = "switching", .print = print_switching};

#define FIND(name) HX_TRY(hx_kernel_find(kernels->module, #name, &kernels->name, error))

static hx_status open_switching(const hx_cuda_context *context, void *self, hx_error *error) {
    switching *kernels = self;
    HX_TRY(hx_module_open(context, &hx_switching_recipe, &kernels->module, error));
    FIND(adopt_schedule);
    FIND(leave_state);
    FIND(add_work);
    FIND(write_work);
    return HX_OK;
}

static void close_switching(void *self) {
    hx_module_close(((switching *)self)->module);
}

const hx_extension_type hx_switching_extension = {sizeof(switching), open_switching, close_switching};

/* The extension must be open. */
#define LAUNCH(batch, kernel, ...)                                                                                     \
    HX_TRY(hx_batch_launch(batch, &((switching *)(batch)->context->extensions[HX_METHOD_SWITCHING].self)->kernel,      \
                           (hx_shape){.blocks = 1, __VA_ARGS__}, error))

static hx_status enter(hx_context *base, hx_cuda_context **context, hx_error *error) {
    HX_TRY(hx_cuda_enter(base, context, error));
    return hx_cuda_prepare(base, HX_METHOD_SWITCHING, error);
}

/* ---- Schedules ---- */

/* As struct switch_schedule. */
typedef struct {
    hx_schedule_timing timing;
    CUdeviceptr states[];
} schedule_record;

static size_t record_bytes(const hx_schedule_timing *timing) {
    return sizeof(schedule_record) + ((size_t)timing->moves + 1) * sizeof(CUdeviceptr);
}

/* A replica that makes one switch after another keeps its memory. */
static hx_status reserve(hx_cuda_context *context, hx_cuda_replica *replica, const hx_schedule_timing *timing,
                         hx_error *error) {
    if (replica->schedule && replica->schedule->timing.moves == timing->moves)
        return HX_OK;
    hx_cuda_schedule *fresh = calloc(1, sizeof *fresh + ((size_t)timing->moves + 1) * sizeof(hx_state_id));
    if (!fresh)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a schedule");
    if (hx_memory_allocate(&fresh->memory, record_bytes(timing), error) != HX_OK) {
        free(fresh);
        return error->status;
    }
    hx_cuda_drop_schedule(replica, context->queue.stream);
    replica->schedule = fresh;
    return HX_OK;
}

hx_status hx_cuda_set_schedule(hx_context *base, hx_replica_id id, const hx_schedule *schedule, hx_error *error) {
    const hx_schedule_timing *timing = &schedule->timing;
    hx_cuda_context *context = NULL;
    hx_staging_buffer *staging = NULL;
    HX_TRY(enter(base, &context, error));
    HX_TRY(hx_queue_stage(&context->queue, record_bytes(timing), 0, &staging, error));
    hx_cuda_replica *replica = &context->replicas[id];
    HX_TRY(reserve(context, replica, timing, error));
    schedule_record *record = staging->host;
    record->timing = replica->schedule->timing = *timing;
    for (int32_t i = 0; i <= timing->moves; i++) {
        replica->schedule->states[i] = schedule->states[i];
        record->states[i] = context->states[schedule->states[i]].memory;
    }
    HX_CUDA(hx_cu.cuMemcpyHtoDAsync(replica->schedule->memory, record, record_bytes(timing), context->queue.stream));
    const hx_batch batch = hx_plain_batch(context, &id, 1);
    LAUNCH(&batch, adopt_schedule, .arguments = {&replica->schedule->memory});
    return hx_cuda_assign(base, &id, &schedule->states[hx_schedule_position(timing, replica->step)], 1, error);
}

void hx_cuda_follow_schedule(hx_cuda_replica *replica) {
    replica->state = replica->schedule->states[hx_schedule_position(&replica->schedule->timing, replica->step)];
}

/* ---- Moves ---- */

int32_t hx_batch_next_switch_move(const hx_batch *batch, const hx_replica_id *replicas, int32_t first, int32_t end) {
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
        const hx_cuda_replica *replica = &batch->context->replicas[replicas[batch->items[batch_index]]];
        const int64_t step =
            replica->schedule ? hx_schedule_next_move(&replica->schedule->timing, replica->step + first) : -1;
        if (step >= 0 && step - replica->step < end)
            end = (int32_t)(step - replica->step);
    }
    return end;
}

hx_status hx_batch_switch_move(const hx_batch *batch, hx_error *error) {
    HX_TRY(hx_batch_energies(batch, error));
    LAUNCH(batch, leave_state);
    HX_TRY(hx_batch_energies(batch, error));
    LAUNCH(batch, add_work);
    return HX_OK;
}

/* ---- The work ---- */

static void deliver_work(const hx_staging_buffer *staging) {
    const hx_report_note *note = staging->note;
    memcpy(note->results, staging->host, note->count * sizeof(double));
}

hx_status hx_cuda_read_work(hx_context *base, const hx_replica_id *replicas, int32_t count, double *work,
                            hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(enter(base, &context, error));
    for (int32_t first = 0; first < count; first += HX_MAX_BATCH_SIZE) {
        hx_batch batch = hx_plain_batch(context, replicas + first, count - first);
        hx_staging_buffer *staging = NULL;
        HX_TRY(hx_batch_records(&batch, sizeof(double), sizeof(hx_report_note), &staging, error));
        LAUNCH(&batch, write_work);
        *(hx_report_note *)staging->note = (hx_report_note){work + first, batch.size};
        staging->deliver = deliver_work;
    }
    return HX_OK;
}
