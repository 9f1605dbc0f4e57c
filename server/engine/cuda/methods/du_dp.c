/* Runs the parts that a call wants, and puts their results together on the host, in double precision. */
#include "engine/cuda/methods/du_dp.h"

#include "engine/cuda/driver/memory.h"
#include "engine/cuda/forces/evaluation.h"
#include "engine/cuda/methods/du_dp_layout.h"
#include "methods/du_dp_records.h"

#include <stdlib.h>
#include <string.h>

/* A batch's states and results, on the card. */
typedef struct {
    CUdeviceptr memory;
    size_t bytes;
} work_area;

typedef struct {
    hx_du_dp_layout layout;
    CUmodule module;
    hx_kernel *kernels; /* by part */
    CUdeviceptr tables; /* the layout's integers, and then its reals */
    bool uploaded;
    work_area areas[HX_WORKSPACES];
    /* The host's scratch: a row for each particle, and then for each exception. */
    hx_charge_lj *nonbonded_rows;
} du_dp_extension;

/* ---- The extension ---- */

static const hx_nonbonded_force *nonbonded_of(const hx_system *system) {
    return system->nonbonded_index < 0 ? NULL : &system->forces[system->nonbonded_index].nonbonded;
}

static hx_status open_du_dp(const hx_cuda_context *context, void *argument, hx_error *error) {
    du_dp_extension *self = argument;
    const hx_system *system = context->layout.system;
    const size_t exception_count = nonbonded_of(system) ? nonbonded_of(system)->exception_count : 0;
    HX_TRY(hx_du_dp_layout_make(&context->layout, &self->layout, error));
    self->kernels = calloc(self->layout.part_count + 1, sizeof *self->kernels);
    self->nonbonded_rows = calloc(system->atom_count + exception_count, sizeof *self->nonbonded_rows);
    if (!self->kernels || !self->nonbonded_rows)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for derivatives");
    HX_TRY(hx_module_open(context, &(hx_module_recipe){"du_dp", hx_du_dp_print, &self->layout}, &self->module, error));
    for (int p = 0; p < self->layout.part_count; p++) {
        char name[32];
        snprintf(name, sizeof name, "du_dp_%d", p);
        HX_TRY(hx_kernel_find(self->module, name, &self->kernels[p], error));
        self->kernels[p].name = "du_dp";
    }
    const hx_layout *storage = &self->layout.storage;
    HX_TRY(hx_memory_allocate(
        &self->tables,
        storage->integer_count * sizeof(int32_t) + (storage->real_count + 1) * hx_cuda_real_bytes(context), error));
    return HX_OK;
}

static void close_du_dp(void *argument) {
    du_dp_extension *self = argument;
    for (int w = 0; w < HX_WORKSPACES; w++)
        hx_memory_free(&self->areas[w].memory, NULL);
    hx_memory_free(&self->tables, NULL);
    hx_module_close(self->module);
    hx_du_dp_layout_close(&self->layout);
    free(self->kernels);
    free(self->nonbonded_rows);
}

const hx_extension_type hx_du_dp_extension = {sizeof(du_dp_extension), open_du_dp, close_du_dp};

static hx_status find_extension(hx_cuda_context *context, du_dp_extension **self, hx_error *error) {
    void *found = NULL;
    HX_TRY(hx_cuda_extension(context, HX_METHOD_DERIVATIVES, &found, error));
    *self = found;
    return HX_OK;
}

hx_status hx_du_dp_upload(hx_cuda_context *context, hx_error *error) {
    du_dp_extension *self = NULL;
    HX_TRY(find_extension(context, &self, error));
    const hx_layout *storage = &self->layout.storage;
    if (!self->uploaded && self->layout.part_count > 0)
        HX_TRY(hx_cuda_upload(context, self->tables, storage->integers, storage->integer_count * sizeof(int32_t),
                              storage->reals, storage->real_count, error));
    self->uploaded = true;
    return HX_OK;
}

/* ---- Which parts a call wants ---- */

static hx_demand demand_of(const hx_derivatives *derivatives, const hx_du_dp_part *part) {
    return part->kind == HX_DU_DP_OF_EXCEPTIONS ? derivatives->of_exceptions : derivatives->demands[part->force];
}

static bool is_of_nonbonded(const hx_du_dp_part *part) {
    return part->kind == HX_DU_DP_OF_EXCEPTIONS || part->kind == HX_DU_DP_OF_PARTICLES;
}

/* How many reals the part writes for each replica: 0 if it does not run. All of NonbondedForce's rows serve its globals
 * too. */
static size_t reals_of(const hx_derivatives *derivatives, const hx_du_dp_part *part) {
    const hx_demand demand = demand_of(derivatives, part);
    const bool by_table = demand.table_at != HX_NOT_WANTED;
    const bool runs = part->for_globals ? demand.by_globals && !(by_table && is_of_nonbonded(part)) : by_table;
    return runs ? (size_t)part->count * part->width : 0;
}

/* ---- Results ---- */

typedef struct {
    du_dp_extension *extension;
    const hx_derivatives *derivatives;
    bool mixed;
    size_t replica_reals;
    int32_t batch_size;
    int32_t sets[HX_MAX_BATCH_SIZE];
    double volumes[HX_MAX_BATCH_SIZE];
    double *rows[HX_MAX_BATCH_SIZE];
} du_dp_note;

static double real_at(const void *reals, size_t index, bool mixed) {
    return mixed ? ((const float *)reals)[index] : ((const double *)reals)[index];
}

static void add_by_globals(const du_dp_note *note, const hx_du_dp_part *part, const void *reals, size_t at,
                           double *row) {
    const int32_t *globals = note->extension->layout.derived[part->force].globals;
    for (int k = 0; k < part->width; k++) {
        const ptrdiff_t column = note->derivatives->global_places[globals[k]];
        for (size_t i = 0; column != HX_NOT_WANTED && i < (size_t)part->count; i++)
            row[column] += real_at(reals, at + i * part->width + k, note->mixed);
    }
}

static void copy_rows(const du_dp_note *note, const hx_du_dp_part *part, const void *reals, size_t at, double *table) {
    const int32_t *rows = note->extension->layout.storage.integers + part->rows_at;
    for (int32_t i = 0; i < part->count; i++)
        for (int k = 0; k < part->width; k++)
            table[(size_t)rows[i] * part->width + k] = real_at(reals, at++, note->mixed);
}

static void deliver_replica(const du_dp_note *note, const void *reals, int32_t batch_index) {
    const hx_du_dp_layout *layout = &note->extension->layout;
    const hx_derivatives *derivatives = note->derivatives;
    hx_charge_lj *scratch = note->extension->nonbonded_rows;
    const hx_nonbonded_du_dp nonbonded = {scratch, scratch + derivatives->system->atom_count};
    double *row = memset(note->rows[batch_index], 0, derivatives->width * sizeof *row);
    size_t at = batch_index * note->replica_reals;
    for (const hx_du_dp_part *part = layout->parts; part < layout->parts + layout->part_count; part++) {
        if (reals_of(derivatives, part) == 0)
            continue;
        if (is_of_nonbonded(part))
            copy_rows(
                note, part, reals, at,
                (double *)(part->kind == HX_DU_DP_OF_PARTICLES ? nonbonded.by_particles : nonbonded.by_exceptions));
        else if (part->for_globals)
            add_by_globals(note, part, reals, at, row);
        else
            copy_rows(note, part, reals, at, row + demand_of(derivatives, part).table_at);
        at += reals_of(derivatives, part);
    }
    hx_derivatives_finish(derivatives, note->sets[batch_index], note->volumes[batch_index], &nonbonded, row);
}

static void deliver_du_dp(const hx_staging_buffer *staging) {
    const du_dp_note *note = staging->note;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++)
        deliver_replica(note, staging->host, batch_index);
}

/* ---- States ---- */

static void put_reals(void *reals, size_t at, const double *values, size_t count, bool mixed) {
    for (size_t i = 0; i < count; i++) {
        if (mixed)
            ((float *)reals)[at + i] = (float)values[i];
        else
            ((double *)reals)[at + i] = values[i];
    }
}

static void fill_state(const du_dp_note *note, const hx_state *state, void *reals, size_t at) {
    const hx_du_dp_layout *layout = &note->extension->layout;
    const hx_nonbonded_force *nonbonded = nonbonded_of(state->system);
    hx_charge_lj *with_offsets = note->extension->nonbonded_rows;
    put_reals(reals, at, state->globals, state->system->global_count, note->mixed);
    for (const hx_du_dp_table *of = layout->tables; of < layout->tables + layout->table_count; of++) {
        const bool has_offsets = of->table->force == state->system->nonbonded_index;
        const size_t columns = of->table->column_count;
        if (of->varying_count > 0 && has_offsets)
            (of->table == &nonbonded->particle_table ? hx_state_particles : hx_state_exceptions)(state, with_offsets);
        for (int32_t i = 0; i < of->varying_count; i++) {
            const int32_t row = of->varying_rows[i];
            put_reals(reals, at + of->state_at + i * columns,
                      has_offsets ? (const double *)&with_offsets[row] : hx_state_row(state, of->table, row), columns,
                      note->mixed);
        }
    }
}

/* Replicas in one state share its copy. */
static hx_status upload_states(const hx_batch *batch, const du_dp_note *note, CUdeviceptr to, hx_du_dp_launch *launch,
                               hx_error *error) {
    const size_t count = note->extension->layout.state_reals, bytes = count * hx_cuda_real_bytes(batch->context);
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_queue_stage(&batch->context->queue, batch->size * bytes, 0, &staging, error));
    size_t copies = 0;
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
        int32_t first = 0;
        while (note->sets[first] != note->sets[batch_index])
            first++;
        launch->states[batch_index] = first < batch_index ? launch->states[first] : to + copies * bytes;
        if (first == batch_index)
            fill_state(note, note->derivatives->states[note->sets[batch_index]], staging->host, copies++ * count);
    }
    if (bytes > 0)
        HX_CUDA(hx_cu.cuMemcpyHtoDAsync(to, staging->host, copies * bytes, batch->workspace->stream));
    return HX_OK;
}

/* ---- A batch ---- */

static hx_status reserve(work_area *area, size_t bytes, CUstream stream, hx_error *error) {
    if (bytes <= area->bytes)
        return HX_OK;
    hx_memory_free(&area->memory, stream);
    area->bytes = 0;
    HX_TRY(hx_memory_allocate(&area->memory, bytes, error));
    area->bytes = bytes;
    return HX_OK;
}

static hx_status launch_parts(const hx_batch *batch, const du_dp_note *note, hx_du_dp_launch launch, hx_error *error) {
    const hx_du_dp_layout *layout = &note->extension->layout;
    const int nonbonded = note->derivatives->system->nonbonded_index;
    HX_TRY(hx_batch_prepare_positions(batch, nonbonded >= 0 && hx_is_demanded(note->derivatives->demands[nonbonded]),
                                      error));
    for (int p = 0; p < layout->part_count; p++) {
        const hx_du_dp_part *part = &layout->parts[p];
        const size_t reals = reals_of(note->derivatives, part);
        const hx_shape shape = {
            .blocks = part->arity > 0 ? 0 : part->count, .threads = part->count, .arguments = {&launch}};
        if (reals > 0)
            HX_TRY(hx_batch_launch(batch, &note->extension->kernels[p], shape, error));
        launch.out += reals * hx_cuda_real_bytes(batch->context);
    }
    return HX_OK;
}

static du_dp_note describe_batch(du_dp_extension *self, const hx_batch *batch, const hx_frames_call *call,
                                 const int32_t *pairs) {
    const hx_layout *layout = &batch->context->layout;
    du_dp_note note = {.extension = self,
                       .derivatives = call->derivatives,
                       .mixed = layout->precision == HX_PRECISION_MIXED,
                       .batch_size = batch->size};
    for (int p = 0; p < self->layout.part_count; p++)
        note.replica_reals += reals_of(call->derivatives, &self->layout.parts[p]);
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
        const hx_frame_pair pair = call->pairs[pairs[batch_index]];
        const double(*box)[3] = hx_frames_box(call, pair.frame)->vectors;
        note.sets[batch_index] = pair.set;
        note.volumes[batch_index] = layout->system->periodic ? box[0][0] * box[1][1] * box[2][2] : 0;
        note.rows[batch_index] = call->du_dp + pairs[batch_index] * call->derivatives->width;
    }
    return note;
}

hx_status hx_du_dp_queue(const hx_batch *batch, const hx_frames_call *call, const int32_t *pairs, hx_error *error) {
    hx_cuda_context *context = batch->context;
    du_dp_extension *self = NULL;
    HX_TRY(find_extension(context, &self, error));
    const du_dp_note note = describe_batch(self, batch, call, pairs);
    const size_t bytes_per_real = batch->size * hx_cuda_real_bytes(context),
                 out_bytes = note.replica_reals * bytes_per_real;
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_queue_stage(&context->queue, out_bytes, sizeof note, &staging, error));
    if (out_bytes > 0) {
        work_area *area = &self->areas[batch->workspace - context->workspaces];
        HX_TRY(reserve(area, out_bytes + self->layout.state_reals * bytes_per_real, batch->workspace->stream, error));
        hx_du_dp_launch launch = {.integers = self->tables,
                                  .reals = self->tables + self->layout.storage.integer_count * sizeof(int32_t),
                                  .out = area->memory,
                                  .replica_reals = note.replica_reals};
        HX_TRY(upload_states(batch, &note, area->memory + out_bytes, &launch, error));
        HX_TRY(launch_parts(batch, &note, launch, error));
        HX_CUDA(hx_cu.cuMemcpyDtoHAsync(staging->host, area->memory, out_bytes, batch->workspace->stream));
    }
    *(du_dp_note *)staging->note = note;
    staging->deliver = deliver_du_dp;
    return HX_OK;
}
