/* Local MD: a selection, the usual periods of steps with the kernels of kernels/methods/local_md.cu, and a clearing up.
 */
#include "engine/cuda/methods/local_md.h"

#include "engine/cuda/codegen/formulas.h"
#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/context/transfer.h"
#include "engine/cuda/driver/memory.h"
#include "engine/cuda/forces/pme/screening.h"
#include "engine/cuda/integrators/step.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    CUmodule module;
    hx_kernel choose_region, select_atoms, select_sites, list_groups, list_packs, end_move;
    hx_local_kernels in_steps;
    CUdeviceptr leaders;
    int32_t *unsent_leaders; /* until the first move queues their copy */
} local_md;

static void print_local(const hx_layout *layout, const void *unused, FILE *out) {
    (void)unused;
    hx_screening_print(layout->nonbonded, layout->precision, out);
    hx_source_print_formulas(layout, out);
    fprintf(out, "#include \"methods/local_md.cu\"\n");
    if (layout->shared_force >= 0)
        fprintf(out, "using shared_pair = pair_%d;\n", layout->shared_force);
    else
        fprintf(out, "struct shared_pair;\n");
    if (layout->cluster_pairs)
        fprintf(out, "#include \"methods/local_md_pairs.cu\"\n");
}

const hx_module_recipe hx_local_recipe = {.name = "local", .print = print_local};

#define FIND(holder, name) HX_TRY(hx_kernel_find(local->module, #name, &(holder)->name, error))

static hx_status open_local(const hx_cuda_context *context, void *self, hx_error *error) {
    local_md *local = self;
    const hx_system *system = context->layout.system;
    local->unsent_leaders = calloc(system->atom_count, sizeof(int32_t));
    if (!local->unsent_leaders)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for local MD");
    HX_TRY(hx_local_find_leaders(system, local->unsent_leaders, error));
    HX_TRY(hx_memory_allocate(&local->leaders, system->atom_count * sizeof(int32_t), error));
    HX_TRY(hx_module_open(context, &hx_local_recipe, &local->module, error));
    FIND(local, choose_region);
    FIND(local, select_atoms);
    FIND(local, select_sites);
    FIND(local, list_groups);
    FIND(local, list_packs);
    FIND(local, end_move);
    hx_local_kernels *steps = &local->in_steps;
    FIND(steps, mark_clusters);
    FIND(steps, restrain_leaders);
    FIND(steps, write_sorted_positions);
    if (context->layout.cluster_pairs)
        FIND(steps, pair_forces);
    FIND(steps, term_forces);
    FIND(steps, integrate);
    FIND(steps, integrate_constraint_blocks);
    steps->restrain_leaders.strides = true;
    steps->write_sorted_positions.strides = steps->pair_forces.strides = steps->term_forces.strides =
        steps->integrate.strides = true;
    return HX_OK;
}

static void close_local(void *self) {
    local_md *local = self;
    hx_module_close(local->module);
    hx_memory_free(&local->leaders, NULL);
    free(local->unsent_leaders);
}

const hx_extension_type hx_local_extension = {sizeof(local_md), open_local, close_local};

typedef struct {
    const local_md *local;
    hx_local_record record;
} selection;

#define LAUNCH(batch, kernel, ...) HX_TRY(hx_batch_launch(batch, &local->kernel, (hx_shape){__VA_ARGS__}, error))

static hx_status select_regions(const hx_batches *all, void *argument, hx_error *error) {
    const local_md *local = ((selection *)argument)->local;
    hx_local_record *record = &((selection *)argument)->record;
    for (const hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
        hx_layout *layout = &batch->context->layout;
        LAUNCH(batch, choose_region, .blocks = 1, .arguments = {record});
        LAUNCH(batch, select_atoms, .threads = layout->system->atom_count, .arguments = {record});
        LAUNCH(batch, select_sites, .threads = layout->system->site_count);
        LAUNCH(batch, list_groups, .threads = layout->shake_threads + layout->water_threads + layout->lone_threads);
        LAUNCH(batch, list_packs, .threads = (layout->pack_count - layout->first_stepped_pack) * HX_PACK,
               .arguments = {&layout->first_stepped_pack});
    }
    return HX_OK;
}

static hx_status begin_move(hx_cuda_context *context, local_md *local, const hx_replica_id *replicas, int32_t count,
                            const hx_local_move *move, hx_error *error) {
    if (local->unsent_leaders)
        HX_TRY(hx_cuda_upload(context, local->leaders, local->unsent_leaders,
                              context->layout.system->atom_count * sizeof(int32_t), NULL, 0, error));
    free(local->unsent_leaders);
    local->unsent_leaders = NULL;
    hx_staging_buffer *references = NULL;
    HX_TRY(hx_queue_stage(&context->queue, move->atom_count * sizeof(int32_t), 0, &references, error));
    memcpy(references->host, move->atoms, move->atom_count * sizeof(int32_t));
    selection wanted = {
        local,
        {references->device, local->leaders, move->atom_count, move->least_radius, move->most_radius, move->stiffness}};
    return hx_with_batches(context, replicas, NULL, count, true, select_regions, &wanted, error);
}

static void deliver_counts(const hx_staging_buffer *staging) {
    const hx_report_note *note = staging->note;
    memcpy(note->results, staging->host, note->count * sizeof(int32_t));
}

static hx_status end_move(hx_cuda_context *context, const local_md *local, const hx_replica_id *replicas, int32_t count,
                          int32_t *free_counts, hx_error *error) {
    for (int32_t first = 0; first < count; first += HX_MAX_BATCH_SIZE) {
        hx_batch batch = hx_plain_batch(context, replicas + first, count - first);
        hx_staging_buffer *staging = NULL;
        HX_TRY(hx_batch_records(&batch, sizeof(int32_t), sizeof(hx_report_note), &staging, error));
        LAUNCH(&batch, end_move, .blocks = 1);
        if (free_counts) {
            *(hx_report_note *)staging->note = (hx_report_note){free_counts + first, batch.size};
            staging->deliver = deliver_counts;
        }
    }
    return HX_OK;
}

hx_status hx_cuda_step_local(hx_context *base, const hx_replica_id *replicas, int32_t count, const hx_local_move *move,
                             int32_t *free_counts, hx_error *error) {
    hx_cuda_context *context = NULL;
    void *self = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    HX_TRY(hx_cuda_extension(context, HX_METHOD_LOCAL_MD, &self, error));
    local_md *local = self;
    HX_TRY(begin_move(context, local, replicas, count, move, error));
    const hx_status status = hx_cuda_queue_steps(
        context, replicas, count, (hx_step_call){.steps = move->steps, .local = &local->in_steps}, error);
    /* Steps that were only partly queued still leave lists that no global step may use. */
    hx_error later;
    const hx_status ended = end_move(context, local, replicas, count, free_counts, status == HX_OK ? error : &later);
    return status == HX_OK ? ended : status;
}
