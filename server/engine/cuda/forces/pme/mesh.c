#include "engine/cuda/forces/pme/mesh.h"

#include "engine/cuda/forces/pme/mesh_cufft.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

typedef struct {
    CUfunction function;
    unsigned blocks_x, blocks_z; /* there is a row of blocks for each grid or group */
    unsigned threads, shared_bytes;
} kernel;

struct hx_mesh {
    hx_mesh_shape shape;
    size_t scratch_bytes;
    double decay;
    int sm;
    CUmodule module;
    kernel products;
    kernel planes_forward, convolve, planes_back, energies, columns_forward;
    hx_mesh_cufft *cufft; /* NULL if the kernels above serve; else those below do */
    kernel convert, weigh;
};

static hx_status find_kernel(const hx_mesh *mesh, const char *name, kernel shape, kernel *found, hx_error *error) {
    *found = shape;
    HX_CUDA(hx_cu.cuModuleGetFunction(&found->function, mesh->module, name));
    HX_CUDA(hx_cu.cuFuncSetAttribute(found->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     (int)shape.shared_bytes));
    return HX_OK;
}

static kernel pointwise(const hx_mesh_layout *layout, int columns) {
    return (kernel){.blocks_x = howmany(columns, HX_MESH_POINT_THREADS),
                    .blocks_z = howmany(layout->size[0], HX_MESH_THREAD_POINTS),
                    .threads = HX_MESH_POINT_THREADS};
}

static hx_status prepare_fused(hx_mesh *mesh, const hx_mesh_layout *layout, hx_error *error) {
    const hx_mesh_shape *shape = &mesh->shape;
    const kernel planes = {NULL, layout->size[0], 1, layout->plane_threads, shape->plane_shared_bytes};
    const kernel tiles = {NULL, howmany(shape->columns, layout->tile_columns), 1, shape->tile_threads,
                          shape->tile_shared_bytes};
    HX_TRY(find_kernel(mesh, "mesh_planes_forward", planes, &mesh->planes_forward, error));
    HX_TRY(find_kernel(mesh, "mesh_planes_back", planes, &mesh->planes_back, error));
    HX_TRY(find_kernel(mesh, "mesh_convolve", tiles, &mesh->convolve, error));
    HX_TRY(find_kernel(mesh, "mesh_energies", tiles, &mesh->energies, error));
    return find_kernel(mesh, "mesh_columns_forward", tiles, &mesh->columns_forward, error);
}

static hx_status prepare_library(hx_mesh *mesh, const hx_mesh_layout *layout, hx_error *error) {
    size_t work_bytes = 0;
    HX_TRY(hx_mesh_cufft_open(layout, &mesh->cufft, &work_bytes, error));
    mesh->scratch_bytes += roundup(work_bytes, 256);
    HX_TRY(
        find_kernel(mesh, "mesh_convert", pointwise(layout, layout->size[1] * layout->size[2]), &mesh->convert, error));
    return find_kernel(mesh, "mesh_weigh", pointwise(layout, mesh->shape.columns), &mesh->weigh, error);
}

static hx_status prepare(hx_mesh *mesh, const hx_mesh_options *options, const hx_mesh_layout *layout, hx_error *error) {
    mesh->shape = hx_mesh_layout_shape(layout);
    mesh->scratch_bytes = mesh->shape.work_at;
    mesh->decay = -M_PI * M_PI * M_LOG2E / (options->alpha * options->alpha);
    HX_TRY(hx_current_sm(&mesh->sm, error));
    char source[HX_MESH_SOURCE_BYTES];
    hx_compilation compilation = hx_mesh_layout_compilation(layout, mesh->sm, source);
    compilation.cache_directory = options->cache_directory;
    HX_TRY(hx_kernels_load(&compilation, &mesh->module, error));
    HX_TRY(find_kernel(mesh, "mesh_products", pointwise(layout, mesh->shape.columns), &mesh->products, error));
    return layout->fused ? prepare_fused(mesh, layout, error) : prepare_library(mesh, layout, error);
}

hx_status hx_mesh_open_with_layout(const hx_mesh_options *options, const hx_mesh_layout *layout, hx_mesh **mesh,
                                   hx_error *error) {
    *mesh = calloc(1, sizeof **mesh);
    if (!*mesh)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the PME mesh");
    const hx_status status = prepare(*mesh, options, layout, error);
    if (status != HX_OK) {
        hx_mesh_close(*mesh);
        *mesh = NULL;
    }
    return status;
}

hx_status hx_mesh_open(const hx_mesh_options *options, hx_mesh **mesh, hx_error *error) {
    int shared_bytes_limit = 0;
    *mesh = NULL;
    HX_TRY(hx_current_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &shared_bytes_limit, error));
    const hx_mesh_layout layout = hx_mesh_layout_choose(options, (size_t)shared_bytes_limit);
    return hx_mesh_open_with_layout(options, &layout, mesh, error);
}

void hx_mesh_close(hx_mesh *mesh) {
    if (!mesh)
        return;
    hx_mesh_cufft_close(mesh->cufft);
    if (mesh->module)
        hx_cu.cuModuleUnload(mesh->module);
    free(mesh);
}

size_t hx_mesh_scratch_bytes(const hx_mesh *mesh) {
    return mesh->scratch_bytes;
}

/* One request, as its launches see it. */
typedef struct {
    hx_mesh_arguments arguments;
    CUstream stream;
    bool overlap;
} call;

static call describe_call(const hx_mesh *mesh, const hx_mesh_batch *batch, CUdeviceptr potentials, int group_size) {
    return (call){.stream = batch->stream,
                  .arguments = {.charges = batch->charges,
                                .potentials = potentials,
                                .scratch = batch->scratch,
                                .scratch_stride = mesh->scratch_bytes,
                                .boxes = batch->boxes,
                                .box_stride = batch->box_stride,
                                .energies = batch->energies,
                                .energy_stride = batch->energy_stride,
                                .decay = mesh->decay,
                                .group_size = group_size}};
}

static hx_status launch(const kernel *launched, int rows, call *request, hx_error *error) {
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {
        launched->blocks_x, rows,     launched->blocks_z, launched->threads, 1, 1, launched->shared_bytes,
        request->stream,    &overlap, request->overlap};
    HX_CUDA(hx_cu.cuLaunchKernelEx(&config, launched->function, (void *[]){&request->arguments}, NULL));
    return HX_OK;
}

static hx_status transform_forward(hx_mesh *mesh, int count, call *request, hx_error *error) {
    if (!mesh->cufft) {
        HX_TRY(launch(&mesh->planes_forward, count, request, error));
        return launch(&mesh->columns_forward, count, request, error);
    }
    HX_TRY(launch(&mesh->convert, count, request, error));
    for (int grid = 0; grid < count; grid++)
        HX_TRY(hx_mesh_cufft_forward(mesh->cufft, request->arguments.scratch + grid * mesh->scratch_bytes,
                                     request->stream, error));
    return HX_OK;
}

static hx_status solve_by_library(hx_mesh *mesh, int count, call *request, hx_error *error) {
    const hx_mesh_arguments *arguments = &request->arguments;
    HX_TRY(transform_forward(mesh, count, request, error));
    if (arguments->energies)
        HX_TRY(launch(&mesh->products, count, request, error));
    HX_TRY(launch(&mesh->weigh, count, request, error));
    for (int grid = 0; grid < count; grid++)
        HX_TRY(hx_mesh_cufft_back(mesh->cufft, arguments->scratch + grid * mesh->scratch_bytes,
                                  arguments->potentials + grid * mesh->shape.grid_bytes, request->stream, error));
    return HX_OK;
}

hx_status hx_mesh_solve(hx_mesh *mesh, const hx_mesh_batch *batch, CUdeviceptr potentials, hx_error *error) {
    call request = describe_call(mesh, batch, potentials, 1);
    if (mesh->cufft)
        return solve_by_library(mesh, batch->count, &request, error);
    request.overlap = batch->overlap && mesh->sm >= 90;
    HX_TRY(launch(&mesh->planes_forward, batch->count, &request, error));
    HX_TRY(launch(&mesh->convolve, batch->count, &request, error));
    return launch(&mesh->planes_back, batch->count, &request, error);
}

hx_status hx_mesh_products(hx_mesh *mesh, const hx_mesh_batch *batch, int32_t group_size, hx_error *error) {
    call request = describe_call(mesh, batch, 0, group_size);
    if (!mesh->cufft && group_size == 1) {
        HX_TRY(launch(&mesh->planes_forward, batch->count, &request, error));
        return launch(&mesh->energies, batch->count, &request, error);
    }
    HX_TRY(transform_forward(mesh, batch->count, &request, error));
    return launch(&mesh->products, batch->count / group_size, &request, error);
}
