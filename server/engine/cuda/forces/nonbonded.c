#include "engine/cuda/forces/nonbonded.h"

#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/forces/pme/grid_layout.h"
#include "physics/dispersion.h"

static void *lay_out(hx_build *build, hx_layout *layout, hx_force_kind kind) {
    (void)build, (void)kind;
    if (layout->pme)
        hx_layout_pme(layout);
    return NULL;
}

static void print_constants(const hx_layout *layout, const void *tables, FILE *out) {
    (void)tables;
    const hx_nonbonded_force *force = layout->nonbonded;
    const bool has_cutoff = force && force->method != HX_NO_CUTOFF;
    const bool switched = has_cutoff && force->switch_distance >= 0;
    HX_PRINT_CONSTANTS("bool", out, {"HAS_CUTOFF", has_cutoff}, {"SWITCHED", switched}, {"LJPME", layout->ljpme});
    hx_print_number("real", "CUTOFF", has_cutoff ? force->cutoff : 1e15, out);
    hx_print_number("real", "SWITCH_DISTANCE", switched ? force->switch_distance : 0, out);
    hx_print_number("real", "EWALD_ALPHA", layout->pme ? force->ewald_alpha : 0, out);
    const double alpha = layout->ljpme ? force->dispersion_mesh.alpha : 0;
    hx_print_number("real", "DISPERSION_ALPHA", alpha, out);
    hx_print_number("real", "DISPERSION_AT_CUTOFF",
                    layout->ljpme ? hx_dispersion_direct(1, force->cutoff * force->cutoff, alpha).energy : 0, out);
}

/* One split of Coulomb's law: the System's own, or the prolate one. */
typedef struct {
    const hx_split_kernels *kernels;
    int32_t tiles;
    hx_mesh *mesh;
} ewald_split;

static ewald_split own_split(const hx_batch *batch) {
    const hx_cuda_context *context = batch->context;
    return (ewald_split){&context->program.own_split, hx_pme_tile_count(&context->layout.grid), context->mesh};
}

static ewald_split split_of(const hx_batch *batch) {
    const hx_cuda_context *context = batch->context;
    if (!(batch->launch.flags & HX_LAUNCH_PROLATE))
        return own_split(batch);
    return (ewald_split){&context->program.prolate_split, hx_pme_tile_count(&context->layout.prolate_grid),
                         context->prolate_mesh};
}

#define LAUNCH_IN_SPLIT(batch, split, kernel, ...)                                                                     \
    HX_TRY(hx_batch_launch(batch, &(split).kernels->kernel, (hx_shape){__VA_ARGS__}, error))

static int32_t pair_threads(const hx_layout *layout) {
    return layout->cluster_pairs ? hx_slot_count(layout) / HX_CLUSTER * layout->pair_parts * HX_PACK : 0;
}

static hx_mesh_batch mesh_batch(const hx_batch *batch, int32_t grids_per_replica, bool with_energies) {
    return (hx_mesh_batch){
        .count = batch->size * grids_per_replica,
        .charges = batch->launch.mesh_charges,
        .scratch = batch->workspace->mesh_scratch,
        .boxes = batch->launch.mesh_boxes,
        .box_stride = HX_MESH_BOX_REALS * hx_cuda_real_bytes(batch->context),
        .energies = with_energies ? batch->launch.mesh_energies : 0,
        .energy_stride = HX_MESH_PRODUCTS * sizeof(int64_t),
        .stream = batch->workspace->stream,
        .overlap = batch->overlap >= HX_OVERLAP_SHORT,
    };
}

const hx_split_kernels *hx_split_kernels_of(const hx_batch *batch) {
    return split_of(batch).kernels;
}

/* ---- Within an evaluation ---- */

/* PME takes the workspace's stream; without it, the pair kernel does. */
static bool needs_branch(const hx_force_call *call) {
    return call->batch->context->layout.pme && hx_batch_takes_pairs(call->batch) && !call->skips_hot_kernel;
}

static hx_status spread(const hx_force_call *call, hx_error *error) {
    const hx_batch *batch = call->batch;
    const ewald_split split = split_of(batch);
    int32_t gather_follows = call->wanted == HX_WANT_FORCES;
    if (!hx_batch_takes_pairs(batch))
        return HX_OK;
    if (call->of_charge_basis)
        HX_LAUNCH(batch, spread_charge_basis, .blocks = split.tiles);
    else
        LAUNCH_IN_SPLIT(batch, split, spread_charges, .blocks = split.tiles,
                        .overlaps = gather_follows && batch->overlap == HX_OVERLAP_ALL, .arguments = {&gather_follows});
    if (call->wanted == HX_WANT_FORCES)
        HX_STAMP(batch, batch->context->layout.pme ? HX_PHASE_SPREAD : -1);
    return HX_OK;
}

static hx_status finish_forces(const hx_force_call *call, hx_error *error) {
    const hx_batch *batch = call->batch;
    const hx_layout *layout = &batch->context->layout;
    const ewald_split split = split_of(batch);
    const hx_kernel *pairs = batch->local                        ? &batch->local->pair_forces
                             : batch->context->shapes.slim_pairs ? &split.kernels->slim_pair_forces
                                                                 : &split.kernels->pair_forces;
    const int32_t threads = layout->pair_forces_in_gb ? 0 : pair_threads(layout);
    HX_TRY(hx_batch_launch(batch, pairs, (hx_shape){.threads = threads, .stream = call->stream}, error));
    HX_STAMP(batch, layout->cluster_pairs ? HX_PHASE_PAIRS : -1);
    if (!layout->pme)
        return HX_OK;
    const hx_mesh_batch grids = mesh_batch(batch, 1, false);
    HX_TRY(hx_mesh_solve(split.mesh, &grids, batch->launch.mesh_potentials, error));
    HX_STAMP(batch, HX_PHASE_MESH);
    LAUNCH_IN_SPLIT(batch, split, gather_forces, .blocks = split.tiles, .overlaps = batch->overlap == HX_OVERLAP_ALL);
    HX_STAMP(batch, HX_PHASE_GATHER);
    return HX_OK;
}

static hx_status finish_energies(const hx_force_call *call, hx_error *error) {
    const hx_batch *batch = call->batch;
    const hx_layout *layout = &batch->context->layout;
    const ewald_split split = split_of(batch);
    if (!call->skips_hot_kernel)
        LAUNCH_IN_SPLIT(batch, split, pair_energies, .threads = pair_threads(layout), .stream = call->stream);
    if (!layout->pme)
        return HX_OK;
    const int32_t group_size = call->of_charge_basis ? layout->charge_basis_count : 1;
    const hx_mesh_batch grids = mesh_batch(batch, group_size, true);
    return hx_mesh_products(split.mesh, &grids, group_size, error);
}

/* LJPME's second mesh follows the first. Its energy joins the replica's first reciprocal energy. */
static hx_status sum_dispersion(const hx_force_call *call, hx_error *error) {
    const hx_batch *batch = call->batch;
    const int32_t threads = batch->context->layout.system->atom_count * HX_DISPERSION_LANES;
    hx_mesh_batch grids = mesh_batch(batch, 1, call->wanted == HX_WANT_ENERGIES);
    grids.overlap = false;
    HX_LAUNCH(batch, spread_dispersion, .threads = threads);
    if (call->wanted == HX_WANT_ENERGIES)
        return hx_mesh_products(batch->context->dispersion_mesh, &grids, 1, error);
    HX_STAMP(batch, HX_PHASE_SPREAD);
    HX_TRY(hx_mesh_solve(batch->context->dispersion_mesh, &grids, batch->launch.mesh_potentials, error));
    HX_STAMP(batch, HX_PHASE_MESH);
    HX_LAUNCH(batch, gather_dispersion, .threads = threads);
    HX_STAMP(batch, HX_PHASE_GATHER);
    return HX_OK;
}

static hx_status finish(const hx_force_call *call, hx_error *error) {
    if (!hx_batch_takes_pairs(call->batch))
        return HX_OK;
    HX_TRY(call->wanted == HX_WANT_FORCES ? finish_forces(call, error) : finish_energies(call, error));
    return call->batch->context->layout.ljpme ? sum_dispersion(call, error) : HX_OK;
}

const hx_force_ops hx_nonbonded_ops = {
    .lay_out = lay_out,
    .print_constants = print_constants,
    .branch = HX_BRANCH_PAIRS,
    .needs_branch = needs_branch,
    .launches = {[HX_STAGE_START] = spread, [HX_STAGE_FINISH] = finish},
};

/* ---- On their own ---- */

hx_status hx_batch_positions_off_grid(const hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    hx_batch off_grid = *batch;
    off_grid.launch.flags |= HX_LAUNCH_NONE_ON_GRID;
    LAUNCH_IN_SPLIT(&off_grid, split_of(batch), write_sorted_positions,
                    .threads = layout->sorted ? hx_slot_count(layout) : 0);
    return HX_OK;
}

hx_status hx_batch_count_pairs(const hx_batch *batch, hx_error *error) {
    HX_TRY(hx_batch_positions_off_grid(batch, error));
    LAUNCH_IN_SPLIT(batch, split_of(batch), pair_counts, .threads = pair_threads(&batch->context->layout));
    return HX_OK;
}

static hx_status fill_grid(const hx_batch *batch, hx_error *error) {
    const ewald_split split = own_split(batch);
    int32_t gather_follows = false;
    LAUNCH_IN_SPLIT(batch, split, write_sorted_positions, .threads = hx_slot_count(&batch->context->layout));
    LAUNCH_IN_SPLIT(batch, split, spread_charges, .blocks = split.tiles, .arguments = {&gather_follows});
    return HX_OK;
}

hx_status hx_batch_mesh_potential(const hx_batch *batch, hx_error *error) {
    HX_TRY(fill_grid(batch, error));
    const hx_mesh_batch grids = mesh_batch(batch, 1, false);
    return hx_mesh_solve(batch->context->mesh, &grids, batch->launch.mesh_potentials, error);
}

hx_status hx_batch_mesh_energy(const hx_batch *batch, hx_error *error) {
    HX_TRY(fill_grid(batch, error));
    const hx_mesh_batch grids = mesh_batch(batch, 1, true);
    return hx_mesh_products(batch->context->mesh, &grids, 1, error);
}
