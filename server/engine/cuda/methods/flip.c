#include "engine/cuda/methods/flip.h"

#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/context/sort.h"
#include "engine/cuda/forces/evaluation.h"
#include "engine/cuda/forces/sites.h"
#include "methods/flip_records.h"

typedef struct {
    CUmodule module;
    hx_kernel propose, decide;
} extension;

static void print_module(const hx_layout *layout, const void *argument, FILE *out) {
    (void)layout, (void)argument;
    fprintf(out, "#include \"methods/flip.cu\"\n");
}

const hx_module_recipe hx_flip_recipe = {"flip", print_module, NULL};

static hx_status open_extension(const hx_cuda_context *context, void *memory, hx_error *error) {
    extension *self = memory;
    HX_TRY(hx_module_open(context, &hx_flip_recipe, &self->module, error));
    HX_TRY(hx_kernel_find(self->module, "flip_propose", &self->propose, error));
    return hx_kernel_find(self->module, "flip_decide", &self->decide, error);
}

static void close_extension(void *memory) {
    hx_module_close(((extension *)memory)->module);
}

const hx_extension_type hx_flip_extension = {sizeof(extension), open_extension, close_extension};

/* ---- A call ---- */

typedef struct {
    const extension *self;
    hx_flip flip;
    int32_t number;
    int32_t *accepted;
} call;

typedef struct {
    int32_t batch_size;
    int32_t *accepted[HX_MAX_BATCH_SIZE];
} verdict_note;

static void deliver_verdicts(const hx_staging_buffer *staging) {
    const verdict_note *note = staging->note;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++)
        *note->accepted[batch_index] = ((const hx_flip_record *)staging->host)[batch_index].accepted;
}

static hx_status attach_records(hx_batch *batch, const call *c, hx_error *error) {
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(batch, sizeof(hx_flip_record), sizeof(verdict_note), &staging, error));
    verdict_note *note = staging->note;
    for (note->batch_size = 0; note->batch_size < batch->size; note->batch_size++) {
        ((hx_flip_record *)staging->host)[note->batch_size] = (hx_flip_record){.number = c->number};
        note->accepted[note->batch_size] = &c->accepted[batch->items[note->batch_size]];
    }
    staging->deliver = deliver_verdicts;
    return HX_OK;
}

/* Without the sort, the clusters of the atoms that turned would be long, and every pair list slow to make. One that
 * turns back is left to the next step's sort. */
static hx_status queue_flips(const hx_batches *all, void *argument, hx_error *error) {
    call *c = argument;
    const hx_shape shape = {.blocks = 1, .arguments = {&c->flip}};
    for (hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
        HX_TRY(attach_records(batch, c, error));
        HX_TRY(hx_batch_energies(batch, error));
        HX_TRY(hx_batch_launch(batch, &c->self->propose, shape, error));
        HX_TRY(hx_batch_construct_sites(batch, false, error));
        HX_TRY(hx_batch_sort(batch, error));
        HX_TRY(hx_batch_energies(batch, error));
        HX_TRY(hx_batch_launch(batch, &c->self->decide, shape, error));
        HX_TRY(hx_batch_construct_sites(batch, false, error));
    }
    return HX_OK;
}

hx_status hx_cuda_flip(hx_context *base, const hx_replica_id *replicas, int32_t count, const hx_flip *flip,
                       int32_t number, int32_t *accepted, hx_error *error) {
    hx_cuda_context *context = NULL;
    void *self = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    HX_TRY(hx_cuda_extension(context, HX_METHOD_FLIPS, &self, error));
    return hx_with_batches(context, replicas, NULL, count, false, queue_flips, &(call){self, *flip, number, accepted},
                           error);
}
