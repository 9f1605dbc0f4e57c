#include "engine/cuda/methods/water_exchange.h"

#include "base/text.h"
#include "engine/cuda/codegen/formulas.h"
#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/context/sort.h"
#include "engine/cuda/driver/memory.h"
#include "engine/cuda/forces/evaluation.h"
#include "engine/cuda/forces/pme/screening.h"
#include "engine/waters.h"
#include "methods/water_records.h"

#include <string.h>

enum { BEGIN, LOCATE, ENERGIES, WEIGH, SCREEN, CHAIN, DECIDE, UNDO, KERNELS };

typedef struct {
    CUdeviceptr memory;
    int32_t batch_size;
} scratch;

typedef struct {
    hx_arena *arena;
    hx_waters waters;
    CUdeviceptr water_atoms;
    bool uploaded;
    CUmodule module;
    hx_kernel kernels[KERNELS];
    scratch scratches[HX_WORKSPACES];
} extension;

/* ---- The module ---- */

/* A bound on the size of chain_memory, which the kernels check. */
static size_t scratch_bytes(const hx_layout *layout, const hx_waters *waters) {
    const size_t number = layout->precision == HX_PRECISION_MIXED ? sizeof(float) : sizeof(double);
    const size_t for_an_atom = 10 * number, for_a_water = (5 + 12 * (size_t)waters->size) * number + 34;
    return (layout->system->atom_count * for_an_atom + waters->count * for_a_water + 16384) / 256 * 256;
}

static void print_real(const char *name, double value, FILE *out) {
    fprintf(out, "constexpr real %s = (real)%s;\n", name, hx_number_to_text(value).text);
}

void hx_water_print(const hx_layout *layout, const void *waters, FILE *out) {
    const hx_waters *found = waters;
    const hx_water_field field = hx_water_field_of(layout->system);
    fprintf(out, "constexpr int WATERS = %d, WATER_SIZE = %d, MOST_PROPOSALS = %d;\n", found->count, found->size,
            HX_WATER_MOST_PROPOSALS);
    fprintf(out, "constexpr uint64_t SCRATCH_BYTES = %zu;\n", scratch_bytes(layout, found));
    print_real("PAIR_REACH", layout->system->periodic_cutoff, out);
    print_real("FIELD_CUTOFF", field.cutoff, out);
    print_real("FIELD_CURVATURE", field.curvature, out);
    print_real("FIELD_SHIFT", field.shift, out);
    print_real("FIELD_SWITCH", field.switch_start, out);
    print_real("FIELD_INVERSE_WIDTH", field.inverse_switch_width, out);
    hx_screening_print(layout->nonbonded, layout->precision, out);
    hx_source_print_formulas(layout, out);
    if (layout->shared_force >= 0)
        fprintf(out, "#define SHARED_PAIR pair_%d\n", layout->shared_force);
    fprintf(out, "#include \"methods/water_exchange.cu\"\n");
}

static size_t table_bytes(const hx_waters *waters) {
    return (size_t)waters->count * waters->size * sizeof *waters->atoms;
}

static hx_status open_extension(const hx_cuda_context *context, void *memory, hx_error *error) {
    static const char *const names[KERNELS] = {"water_begin",  "water_locate", "water_energies", "water_weigh",
                                               "water_screen", "water_chain",  "water_decide",   "water_undo"};
    extension *self = memory;
    if (!context->layout.wrapped)
        return hx_fail(error, HX_UNSUPPORTED, "water exchange on a GPU needs the NonbondedForce to be periodic");
    HX_TRY(hx_waters_open(context->layout.system, &self->waters, &self->arena, error));
    if (self->waters.count == 0)
        return hx_fail(error, HX_BAD_INPUT, "water exchange finds no water");
    HX_TRY(hx_module_open(context, &(hx_module_recipe){"water", hx_water_print, &self->waters}, &self->module, error));
    for (int k = 0; k < KERNELS; k++)
        HX_TRY(hx_kernel_find(self->module, names[k], &self->kernels[k], error));
    HX_TRY(hx_memory_allocate(&self->water_atoms, table_bytes(&self->waters), error));
    return HX_OK;
}

static void close_extension(void *memory) {
    extension *self = memory;
    for (int w = 0; w < HX_WORKSPACES; w++)
        hx_memory_free(&self->scratches[w].memory, NULL);
    hx_memory_free(&self->water_atoms, NULL);
    hx_module_close(self->module);
    hx_arena_free(self->arena);
}

const hx_extension_type hx_water_extension = {sizeof(extension), open_extension, close_extension};

/* ---- A call ---- */

typedef struct {
    extension *self;
    hx_water_call shared;
    const int32_t *numbers;
    hx_water_outcome *outcomes;
} call;

typedef struct {
    int32_t batch_size;
    hx_water_outcome *outcomes[HX_MAX_BATCH_SIZE];
} outcome_note;

static void deliver_outcomes(const hx_staging_buffer *staging) {
    const outcome_note *note = staging->note;
    const hx_water_record *records = staging->host;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++)
        *note->outcomes[batch_index] =
            (hx_water_outcome){records[batch_index].passed, records[batch_index].accepted, records[batch_index].inside};
}

static scratch *scratch_of(extension *self, const hx_batch *batch) {
    return &self->scratches[batch->workspace - batch->context->workspaces];
}

static hx_status reserve_scratch(extension *self, const hx_batch *batch, hx_error *error) {
    scratch *own = scratch_of(self, batch);
    if (batch->size <= own->batch_size)
        return HX_OK;
    hx_memory_free(&own->memory, batch->workspace->stream);
    own->batch_size = 0;
    HX_TRY(
        hx_memory_allocate(&own->memory, batch->size * scratch_bytes(&batch->context->layout, &self->waters), error));
    own->batch_size = batch->size;
    return HX_OK;
}

static hx_status attach_records(hx_batch *batch, const call *c, hx_error *error) {
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(batch, sizeof(hx_water_record), sizeof(outcome_note), &staging, error));
    outcome_note *note = staging->note;
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
        ((hx_water_record *)staging->host)[batch_index] =
            (hx_water_record){.number = c->numbers[batch->items[batch_index]]};
        if (c->outcomes)
            note->outcomes[note->batch_size++] = &c->outcomes[batch->items[batch_index]];
    }
    staging->deliver = deliver_outcomes;
    return HX_OK;
}

static hx_status queue_chain(const hx_batch *batch, const call *c, hx_error *error) {
    hx_water_call shared = c->shared;
    shared.scratch = scratch_of(c->self, batch)->memory;
    const int32_t waters = c->self->waters.count;
    const hx_shape shapes[KERNELS] = {
        [BEGIN] = {.blocks = 1},
        [LOCATE] = {.threads = batch->context->layout.system->atom_count},
        [ENERGIES] = {.threads = waters * HX_PACK},
        [WEIGH] = {.blocks = 1},
        [SCREEN] = {.threads = shared.proposals * HX_PACK},
        [CHAIN] = {.blocks = 1},
        [DECIDE] = {.blocks = 1},
        [UNDO] = {.threads = waters},
    };
    for (int k = 0; k < KERNELS; k++) {
        hx_shape shape = shapes[k];
        shape.arguments[0] = &shared;
        if (k == BEGIN || k == DECIDE)
            HX_TRY(hx_batch_energies(batch, error));
        HX_TRY(hx_batch_launch(batch, &c->self->kernels[k], shape, error));
        if (k == CHAIN || k == UNDO)
            HX_TRY(hx_batch_sort(batch, error));
    }
    return HX_OK;
}

static hx_status queue_chains(const hx_batches *all, void *argument, hx_error *error) {
    const call *c = argument;
    for (hx_batch *batch = all->batches; batch < all->batches + all->count; batch++)
        HX_TRY(reserve_scratch(c->self, batch, error));
    for (hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
        HX_TRY(attach_records(batch, c, error));
        HX_TRY(queue_chain(batch, c, error));
    }
    return HX_OK;
}

hx_status hx_cuda_exchange_water(hx_context *base, const hx_replica_id *replicas, int32_t count,
                                 const hx_water_chain *chain, const int32_t *numbers, hx_water_outcome *outcomes,
                                 hx_error *error) {
    hx_cuda_context *context = NULL;
    void *opened = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    HX_TRY(hx_cuda_extension(context, HX_METHOD_WATER_EXCHANGE, &opened, error));
    extension *self = opened;
    if (!self->uploaded)
        HX_TRY(
            hx_cuda_upload(context, self->water_atoms, self->waters.atoms, table_bytes(&self->waters), NULL, 0, error));
    self->uploaded = true;
    hx_staging_buffer *atoms = NULL;
    HX_TRY(hx_queue_stage(&context->queue, chain->atom_count * sizeof *chain->atoms, 0, &atoms, error));
    memcpy(atoms->host, chain->atoms, chain->atom_count * sizeof *chain->atoms);
    const hx_water_call shared = {
        0, self->water_atoms, atoms->device, chain->atom_count, chain->proposals, chain->radius};
    return hx_with_batches(context, replicas, NULL, count, false, queue_chains,
                           &(call){self, shared, numbers, outcomes}, error);
}
