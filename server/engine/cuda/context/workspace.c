#include "engine/cuda/context/workspace.h"

#include "engine/cuda/driver/memory.h"

#include <sys/param.h>

static hx_status open_stream(bool urgent, CUstream *stream, CUevent *event, hx_error *error) {
    int least = 0, greatest = 0;
    HX_CUDA(hx_cu.cuCtxGetStreamPriorityRange(&least, &greatest));
    HX_CUDA(hx_cu.cuStreamCreateWithPriority(stream, CU_STREAM_NON_BLOCKING, urgent ? greatest : least));
    HX_CUDA(hx_cu.cuEventCreate(event, CU_EVENT_DISABLE_TIMING));
    return HX_OK;
}

/* The pair kernel has the most blocks and nothing waiting on it but the end of the step, so its stream has the lowest
 * priority.
 */
hx_status hx_workspace_open(hx_cuda_context *context, hx_workspace *workspace, hx_error *error) {
    HX_TRY(open_stream(true, &workspace->stream, &workspace->done, error));
    HX_CUDA(hx_cu.cuEventCreate(&workspace->fork, CU_EVENT_DISABLE_TIMING));
    for (int branch = 0; branch < HX_BRANCHES && context->layout.sorted; branch++)
        HX_TRY(open_stream(branch != HX_BRANCH_PAIRS, &workspace->branches[branch], &workspace->joins[branch], error));
    return HX_OK;
}

static void close_stream(CUstream stream, CUevent event) {
    if (stream)
        hx_cu.cuStreamDestroy(stream);
    if (event)
        hx_cu.cuEventDestroy(event);
}

void hx_workspace_close(hx_workspace *workspace) {
    hx_memory_free(&workspace->memory, workspace->stream);
    close_stream(workspace->stream, workspace->done);
    close_stream(NULL, workspace->fork);
    for (int branch = 0; branch < HX_BRANCHES; branch++)
        close_stream(workspace->branches[branch], workspace->joins[branch]);
    *workspace = (hx_workspace){0};
}

enum { PHASE_CLOCKS, ACCUMULATORS, MESH_ENERGIES, MESH_BOXES, MESH_CHARGES, MESH_POTENTIALS, MESH_SCRATCH, PARTS };

static size_t grid_bytes(const hx_cuda_context *context, const hx_pme_grid *grid) {
    return (size_t)grid->points[0] * grid->points[1] * grid->points[2] * hx_cuda_real_bytes(context);
}

/* Writes where each part starts, and after them the total. */
static void lay_out(const hx_cuda_context *context, int32_t batch_size, size_t starts[PARTS + 1]) {
    const hx_layout *layout = &context->layout;
    size_t bytes[PARTS] = {[PHASE_CLOCKS] = sizeof(hx_phase_clocks), [ACCUMULATORS] = context->sizes.accumulator_bytes};
    if (layout->pme) {
        const int grids = layout->charge_basis_count <= HX_MESH_MAX_GROUP ? layout->charge_basis_count : 1;
        bytes[MESH_ENERGIES] = HX_MESH_PRODUCTS * sizeof(int64_t);
        const size_t own = grid_bytes(context, &layout->grid), prolate = grid_bytes(context, &layout->prolate_grid);
        bytes[MESH_BOXES] = HX_MESH_BOX_REALS * hx_cuda_real_bytes(context);
        bytes[MESH_CHARGES] = MAX(grids * own, prolate);
        bytes[MESH_POTENTIALS] = MAX(own, prolate);
        bytes[MESH_SCRATCH] = MAX(grids * hx_mesh_scratch_bytes(context->mesh),
                                  layout->prolate ? hx_mesh_scratch_bytes(context->prolate_mesh) : 0);
    }
    if (layout->ljpme) { /* its second mesh takes the same memory, after the first */
        const int *points = layout->nonbonded->dispersion_mesh.grid;
        const size_t grid = grid_bytes(context, &(hx_pme_grid){.points = {points[0], points[1], points[2]}});
        bytes[MESH_CHARGES] = MAX(bytes[MESH_CHARGES], grid);
        bytes[MESH_POTENTIALS] = MAX(bytes[MESH_POTENTIALS], grid);
        bytes[MESH_SCRATCH] = MAX(bytes[MESH_SCRATCH], hx_mesh_scratch_bytes(context->dispersion_mesh));
    }
    /* An ATMForce's shadows have sums beside their replicas'. Only one of the two uses the mesh. */
    bytes[ACCUMULATORS] *= hx_copies_of_a_replica(layout);
    bytes[MESH_ENERGIES] *= hx_copies_of_a_replica(layout);
    for (int part = MESH_BOXES; layout->pairs_in_atm && part < PARTS; part++)
        bytes[part] *= HX_ATM_FRAMES;
    starts[0] = 0;
    for (int part = 0; part < PARTS; part++)
        starts[part + 1] = starts[part] + (bytes[part] * batch_size + 255) / 256 * 256;
}

size_t hx_workspace_replica_bytes(const hx_cuda_context *context) {
    size_t starts[PARTS + 1];
    lay_out(context, 1, starts);
    return starts[PARTS];
}

hx_status hx_workspace_release(hx_workspace *workspace, hx_error *error) {
    workspace->replica_capacity = 0;
    return hx_cuda_check(hx_memory_free(&workspace->memory, workspace->stream), "freeing scratch memory", error);
}

hx_status hx_workspace_reserve(hx_cuda_context *context, hx_workspace *workspace, int32_t batch_size, hx_error *error) {
    if (!workspace->stream)
        HX_TRY(hx_workspace_open(context, workspace, error));
    if (batch_size <= workspace->replica_capacity)
        return HX_OK;
    HX_TRY(hx_workspace_release(workspace, error));
    size_t starts[PARTS + 1];
    lay_out(context, batch_size, starts);
    HX_TRY(hx_memory_allocate(&workspace->memory, starts[PARTS], error));
    HX_CUDA(hx_cu.cuMemsetD8Async(workspace->memory, 0, starts[PARTS], workspace->stream));
    workspace->replica_capacity = batch_size;
    workspace->launch = (hx_launch){
        .topology = context->topology,
        .phase_clocks = workspace->memory + starts[PHASE_CLOCKS],
        .accumulators = workspace->memory + starts[ACCUMULATORS],
        .mesh_energies = workspace->memory + starts[MESH_ENERGIES],
        .mesh_boxes = workspace->memory + starts[MESH_BOXES],
        .mesh_charges = workspace->memory + starts[MESH_CHARGES],
        .mesh_potentials = workspace->memory + starts[MESH_POTENTIALS],
    };
    workspace->mesh_scratch = workspace->memory + starts[MESH_SCRATCH];
    return HX_OK;
}
