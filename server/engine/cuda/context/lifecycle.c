#include "engine/cuda/context/lifecycle.h"

#include "engine/cuda/codegen/lower.h"
#include "engine/cuda/context/members.h"
#include "engine/cuda/context/transfer.h"
#include "engine/cuda/context/workspace.h"
#include "engine/cuda/driver/compiler.h"
#include "engine/cuda/driver/disposal.h"
#include "engine/cuda/driver/memory.h"
#include "engine/cuda/integrators/verlet.h"
#include "engine/cuda/tuning/tuner.h"

#include <stdlib.h>
#include <string.h>

static size_t topology_bytes(const hx_cuda_context *context) {
    return context->layout.integer_count * sizeof(int32_t) + context->layout.real_count * hx_cuda_real_bytes(context);
}

static hx_status upload_topology(hx_cuda_context *context, hx_error *error) {
    const hx_layout *layout = &context->layout;
    const size_t number = hx_cuda_real_bytes(context), integer = sizeof(int32_t);
    CUdeviceptr integers = 0;
    HX_TRY(hx_memory_allocate(&integers, topology_bytes(context), error));
    const CUdeviceptr reals = integers + layout->integer_count * integer;
    context->topology = (hx_topology){
        .inverse_masses = reals + layout->inverse_masses_at * number,
        .particles = reals + layout->particles_at * number,
        .alchemical_atoms = integers + layout->alchemical_atoms_at * integer,
        .alchemical_index = integers + layout->alchemical_index_at * integer,
        .charge_basis = reals + layout->charge_basis_at * number,
        .integers = integers,
        .reals = reals,
    };
    return hx_cuda_upload(context, integers, layout->integers, layout->integer_count * integer, layout->reals,
                          layout->real_count, error);
}

static void deliver_sizes(const hx_staging_buffer *staging) {
    memcpy(*(hx_size_record **)staging->note, staging->host, sizeof(hx_size_record));
}

static hx_status ask_sizes(hx_cuda_context *context, hx_error *error) {
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_queue_stage(&context->queue, sizeof(hx_size_record), sizeof(hx_size_record *), &staging, error));
    *(hx_size_record **)staging->note = &context->sizes;
    staging->deliver = deliver_sizes;
    const hx_kernel *kernel = &context->program.describe_sizes;
    void *arguments[] = {&staging->device};
    HX_CUDA(hx_cu.cuLaunchKernel(kernel->function, 1, 1, 1, kernel->threads, 1, 1, 0, context->queue.stream, arguments,
                                 NULL));
    hx_mark mark = 0;
    HX_TRY(hx_queue_mark(&context->queue, &mark, error));
    return hx_queue_advance(&context->queue, mark, true, error);
}

static hx_status open_mesh(const hx_cuda_context *context, const hx_pme_grid *grid, const hx_prolate_split *prolate,
                           hx_mesh **mesh, hx_error *error) {
    if (hx_pme_tile_count(grid) == 0)
        return HX_OK;
    const hx_nonbonded_force *force = context->layout.nonbonded;
    const hx_mesh_options options = {
        .size = {grid->points[0], grid->points[1], grid->points[2]},
        .wave_limits = {force->wave_limits[0], force->wave_limits[1], force->wave_limits[2]},
        .alpha = force->ewald_alpha,
        .precision = context->layout.precision,
        .cache_directory = context->device->cache_directory,
        .prolate = prolate};
    return hx_mesh_open(&options, mesh, error);
}

static hx_status open_dispersion_mesh(hx_cuda_context *context, hx_error *error) {
    const hx_dispersion_mesh *mesh = &context->layout.nonbonded->dispersion_mesh;
    const hx_mesh_options options = {.size = {mesh->grid[0], mesh->grid[1], mesh->grid[2]},
                                     .alpha = mesh->alpha,
                                     .precision = context->layout.precision,
                                     .cache_directory = context->device->cache_directory,
                                     .is_dispersion = true};
    return hx_mesh_open(&options, &context->dispersion_mesh, error);
}

static hx_status build_context(hx_cuda_context *context, const hx_system *system, const hx_context_options *options,
                               hx_error *error) {
    const hx_cuda_device *device = context->device;
    const hx_layout *layout = &context->layout;
    HX_TRY(hx_layout_make(system, options, &context->layout, error));
    HX_CUDA(hx_cu.cuCtxSetCurrent(device->primary));
    HX_TRY(hx_program_open(layout, device->sm, device->cache_directory, &context->program, error));
    HX_TRY(open_mesh(context, &layout->grid, NULL, &context->mesh, error));
    HX_TRY(open_mesh(context, &layout->prolate_grid, layout->prolate, &context->prolate_mesh, error));
    if (layout->ljpme)
        HX_TRY(open_dispersion_mesh(context, error));
    char hash[HX_KERNELS_HASH_BYTES];
    HX_TRY(hx_kernels_hash(hash, error));
    snprintf(context->snapshot_tag, sizeof context->snapshot_tag, "cuda %.16s %.32s %.72s %s %s", HREX_VERSION, hash,
             device->base.info.model, layout->precision == HX_PRECISION_MIXED ? "mixed" : "double",
             layout->listed ? "listed" : "searched");

    HX_TRY(hx_tuner_open(context, error));
    HX_TRY(hx_workspace_open(context, &context->workspaces[0], error));
    context->queue.stream = context->workspaces[0].stream;
    HX_TRY(upload_topology(context, error));
    HX_TRY(ask_sizes(context, error));
    if (!system->velocity_force)
        return HX_OK;
    context->sizes.replica_bytes += hx_verlet_scratch_bytes(layout);
    return hx_cuda_prepare(&context->base, HX_METHOD_VELOCITY_FORCES, error);
}

hx_status hx_cuda_open_context(hx_device *device, const hx_system *system, const hx_context_options *options,
                               hx_context **result, hx_error *error) {
    hx_cuda_context *context = calloc(1, sizeof *context);
    if (!context)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a context");
    context->base.backend = &hx_cuda_backend;
    context->device = (hx_cuda_device *)device;
    for (hx_method method = 0; method < HX_METHODS; method++)
        pthread_mutex_init(&context->extensions[method].lock, NULL);
    const hx_status status = build_context(context, system, options, error);
    if (status == HX_OK)
        *result = &context->base;
    else
        hx_cuda_close_context(&context->base);
    return status;
}

static void close_mesh(void *mesh) {
    hx_mesh_close(mesh);
}

void hx_cuda_close_context(hx_context *base) {
    hx_cuda_context *context = (hx_cuda_context *)base;
    hx_cu.cuCtxSetCurrent(context->device->primary);
    if (context->queue.stream)
        hx_cu.cuStreamSynchronize(context->queue.stream);
    for (int g = 0; g < HX_STEP_GRAPHS_KEPT; g++)
        if (context->graphs[g].executable)
            hx_cu.cuGraphExecDestroy(context->graphs[g].executable);
    for (int32_t id = 0; id < context->state_capacity; id++)
        hx_memory_free(&context->states[id].memory, NULL);
    for (int32_t id = 0; id < context->replica_capacity; id++) {
        hx_memory_free(&context->replicas[id].memory, NULL);
        hx_cuda_drop_schedule(&context->replicas[id], NULL);
    }
    CUdeviceptr topology = context->topology.integers;
    hx_memory_free(&topology, NULL);
    hx_cuda_close_extensions(context);
    hx_tuner_close(context->tuner);
    hx_queue_close(&context->queue);
    for (int w = 0; w < HX_WORKSPACES; w++)
        hx_workspace_close(&context->workspaces[w]);
    if (context->mesh)
        hx_disposal_defer(close_mesh, context->mesh, HX_MODULE_BYTES);
    if (context->prolate_mesh)
        hx_disposal_defer(close_mesh, context->prolate_mesh, HX_MODULE_BYTES);
    if (context->dispersion_mesh)
        hx_disposal_defer(close_mesh, context->dispersion_mesh, HX_MODULE_BYTES);
    hx_program_close(&context->program);
    hx_layout_close(&context->layout);
    free(context->states);
    free(context->replicas);
    free(context);
}

hx_context_info hx_cuda_describe(const hx_context *base) {
    const hx_cuda_context *context = (const hx_cuda_context *)base;
    const size_t replica_bytes = hx_workspace_replica_bytes(context);
    hx_context_info info = {
        .fixed_bytes = topology_bytes(context),
        .replica_bytes = hx_cuda_replica_bytes(context) + replica_bytes,
        .state_bytes = hx_cuda_state_bytes(context),
        .snapshot_bytes = hx_cuda_snapshot_bytes(context),
        .step_quantum = HX_SORT_PERIOD,
    };
    info.bytes_in_use = info.fixed_bytes + context->replica_count * hx_cuda_replica_bytes(context) +
                        context->state_count * info.state_bytes;
    for (int w = 0; w < HX_WORKSPACES; w++)
        info.bytes_in_use += context->workspaces[w].replica_capacity * replica_bytes;
    memcpy(info.snapshot_tag, context->snapshot_tag, sizeof info.snapshot_tag);
    return info;
}
