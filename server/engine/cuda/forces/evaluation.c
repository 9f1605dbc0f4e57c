#include "engine/cuda/forces/evaluation.h"

static const hx_state_picks own_state = {0};

static int32_t slots_of(const hx_layout *layout) {
    return hx_round_up(layout->system->atom_count, HX_CLUSTER);
}

hx_status hx_batch_sort(const hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    const int32_t atoms = layout->system->atom_count;
    if (!layout->sorted) {
        HX_LAUNCH(batch, rebase_atoms, .threads = atoms);
        return HX_OK;
    }
    HX_LAUNCH(batch, sort_extent, .blocks = !layout->wrapped);
    HX_LAUNCH(batch, sort_count, .threads = atoms);
    HX_LAUNCH(batch, sort_scan, .blocks = 1);
    HX_LAUNCH(batch, sort_scatter, .threads = atoms);
    HX_LAUNCH(batch, sort_rank, .threads = atoms);
    HX_LAUNCH(batch, sort_finish, .threads = slots_of(layout));
    return HX_OK;
}

hx_status hx_batch_construct_sites(const hx_batch *batch, bool is_new_frame, hx_error *error) {
    int32_t is_new = is_new_frame;
    HX_LAUNCH(batch, construct_sites, .threads = batch->context->layout.system->site_count, .arguments = {&is_new});
    return HX_OK;
}

/* ---- Branches. One without a stream of its own takes the workspace's. ---- */

typedef struct {
    CUstream streams[HX_BRANCHES];

} branches;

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

static ewald_split split_for_forces(const hx_batch *batch) {
    const hx_cuda_context *context = batch->context;
    if (!(batch->launch.flags & HX_LAUNCH_PROLATE))
        return own_split(batch);
    return (ewald_split){&context->program.prolate_split, hx_pme_tile_count(&context->layout.prolate_grid),
                         context->prolate_mesh};
}

#define LAUNCH_IN_SPLIT(batch, split, kernel, ...)                                                                     \
    HX_TRY(hx_batch_launch(batch, &(split).kernels->kernel, (hx_shape){__VA_ARGS__}, error))

/* Places the atoms, and opens the branches that have work. */
static hx_status begin_evaluation(const hx_batch *batch, ewald_split split, int32_t packs, int32_t rows, branches *open,
                                  hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    const hx_workspace *workspace = batch->workspace;
    *open = (branches){0};
    if (!layout->sorted)
        return HX_OK;
    /* Frozen atoms stay placed from one step to the next, but not in PME's tiles. */
    const bool only_free = batch->local && batch->follows_step && !layout->pme;
    const hx_shape shape = {.threads = slots_of(layout),
                            .overlaps = batch->overlap >= HX_OVERLAP_SHORT && batch->follows_step};
    HX_TRY(hx_batch_launch(batch,
                           only_free ? &batch->local->write_sorted_positions : &split.kernels->write_sorted_positions,
                           shape, error));
    if (!batch->context->shapes.forks || batch->launch.flags & HX_LAUNCH_PROFILED)
        return HX_OK;
    HX_CUDA(hx_cu.cuEventRecord(workspace->fork, workspace->stream));
    const bool has_work[HX_BRANCHES] = {layout->pme, packs > 0 || layout->solvation_count > 0,
                                        rows > 0}; /* without PME, pairs take the main stream */
    for (int branch = 0; branch < HX_BRANCHES; branch++) {
        if (!has_work[branch])
            continue;
        open->streams[branch] = workspace->branches[branch];
        HX_CUDA(hx_cu.cuStreamWaitEvent(workspace->branches[branch], workspace->fork, 0));
    }
    return HX_OK;
}

static hx_status end_evaluation(const hx_batch *batch, const branches *open, hx_error *error) {
    const hx_workspace *workspace = batch->workspace;
    for (int branch = 0; branch < HX_BRANCHES; branch++) {
        if (open->streams[branch]) {
            HX_CUDA(hx_cu.cuEventRecord(workspace->joins[branch], workspace->branches[branch]));
            HX_CUDA(hx_cu.cuStreamWaitEvent(workspace->stream, workspace->joins[branch], 0));
        }
    }
    return HX_OK;
}

static int32_t pair_threads(const hx_layout *layout) {
    return layout->cluster_pairs ? slots_of(layout) / HX_CLUSTER * layout->pair_parts * HX_PACK : 0;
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

static hx_status term_forces(const hx_batch *batch, int32_t first, int32_t end, CUstream stream, hx_error *error) {
    HX_LAUNCH_IN_STEP(batch, term_forces, .threads = (end - first) * HX_PACK, .stream = stream,
                      .arguments = {&first, &end});
    return HX_OK;
}

static hx_status solvate_by_atom(const hx_batch *batch, hx_gbsa_record *force, int32_t for_energy, CUstream stream,
                                 hx_error *error) {
    const int32_t threads = batch->context->layout.system->atom_count * HX_PACK;
    HX_LAUNCH(batch, gbsa_radii, .threads = threads, .stream = stream, .arguments = {force});
    HX_LAUNCH(batch, gbsa_polarisation, .threads = threads, .stream = stream, .arguments = {force, &for_energy});
    HX_LAUNCH(batch, gbsa_screening_forces, .threads = for_energy ? 0 : threads, .stream = stream,
              .arguments = {force});
    return HX_OK;
}

static hx_status solvate_by_tile(const hx_batch *batch, hx_gbsa_record *force, int32_t for_energy, CUstream stream,
                                 hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    const int32_t slots = slots_of(layout), threads = slots / HX_CLUSTER * layout->gbsa_parts * HX_PACK;
    HX_LAUNCH(batch, gbsa_tile_screening, .threads = threads, .stream = stream, .arguments = {force});
    HX_LAUNCH(batch, gbsa_tile_radii, .threads = slots, .stream = stream, .arguments = {force, &for_energy});
    if (for_energy) {
        HX_LAUNCH(batch, gbsa_tile_energy, .threads = threads, .stream = stream, .arguments = {force});
        return HX_OK;
    }
    HX_LAUNCH(batch, gbsa_tile_polarisation, .threads = threads, .stream = stream, .arguments = {force});
    HX_LAUNCH(batch, gbsa_tile_chain, .threads = slots, .stream = stream, .arguments = {force});
    HX_LAUNCH(batch, gbsa_tile_screening_forces, .threads = threads, .stream = stream, .arguments = {force});
    return HX_OK;
}

static hx_status solvate(const hx_batch *batch, int32_t for_energy, CUstream stream, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    for (hx_gbsa_record *force = layout->solvations; force < layout->solvations + layout->solvation_count; force++)
        HX_TRY((layout->gbsa_parts > 0 ? solvate_by_tile : solvate_by_atom)(batch, force, for_energy, stream, error));
    return HX_OK;
}

hx_status hx_batch_forces(const hx_batch *batch, int32_t first_pack, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    int32_t gather_follows = true;
    branches open;
    const ewald_split split = split_for_forces(batch);
    HX_TRY(
        begin_evaluation(batch, split, layout->pack_count - first_pack, layout->first_alchemical_i_atom, &open, error));
    HX_STAMP(batch, HX_PHASE_PLACE);
    LAUNCH_IN_SPLIT(batch, split, spread_charges, .blocks = split.tiles, .overlaps = batch->overlap == HX_OVERLAP_ALL,
                    .arguments = {&gather_follows});
    HX_STAMP(batch, layout->pme ? HX_PHASE_SPREAD : -1);
    HX_LAUNCH(batch, group_pair_forces, .blocks = layout->first_alchemical_i_atom,
              .stream = open.streams[HX_BRANCH_GROUP_PAIRS]);
    HX_STAMP(batch, layout->first_alchemical_i_atom > 0 ? HX_PHASE_ROWS : -1);
    CUstream of_terms = open.streams[HX_BRANCH_TERMS];
    HX_LAUNCH(batch, construct_centroids, .blocks = layout->centroid_count, .stream = of_terms);
    HX_TRY(term_forces(batch, first_pack, layout->pack_count, of_terms, error));
    HX_LAUNCH(batch, pass_on_centroid_forces, .blocks = layout->centroid_count, .stream = of_terms);
    HX_TRY(solvate(batch, false, of_terms, error));
    if (batch->local)
        HX_TRY(hx_batch_launch(batch, &batch->local->restrain_leaders,
                               (hx_shape){.threads = layout->system->atom_count / 4 + 1, .stream = of_terms}, error));
    HX_STAMP(batch, HX_PHASE_TERMS);
    const hx_kernel *pairs = batch->local                        ? &batch->local->pair_forces
                             : batch->context->shapes.slim_pairs ? &split.kernels->slim_pair_forces
                                                                 : &split.kernels->pair_forces;
    HX_TRY(hx_batch_launch(
        batch, pairs, (hx_shape){.threads = pair_threads(layout), .stream = open.streams[HX_BRANCH_PAIRS]}, error));
    HX_STAMP(batch, layout->cluster_pairs ? HX_PHASE_PAIRS : -1);
    if (layout->pme) {
        const hx_mesh_batch grids = mesh_batch(batch, 1, false);
        HX_TRY(hx_mesh_solve(split.mesh, &grids, batch->launch.mesh_potentials, error));
        HX_STAMP(batch, HX_PHASE_MESH);
        LAUNCH_IN_SPLIT(batch, split, gather_forces, .blocks = split.tiles,
                        .overlaps = batch->overlap == HX_OVERLAP_ALL);
        HX_STAMP(batch, HX_PHASE_GATHER);
    }
    HX_TRY(end_evaluation(batch, &open, error));
    HX_LAUNCH(batch, pass_on_site_forces, .threads = layout->system->site_count);
    return HX_OK;
}

/* For work that never reaches the mesh, and so would leave its tiles full. */
static hx_status write_positions_off_grid(const hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    hx_batch off_grid = *batch;
    off_grid.launch.flags |= HX_LAUNCH_NONE_ON_GRID;
    LAUNCH_IN_SPLIT(&off_grid, split_for_forces(batch), write_sorted_positions,
                    .threads = layout->sorted ? slots_of(layout) : 0);
    return HX_OK;
}

hx_status hx_batch_borne_forces(const hx_batch *batch, hx_error *error) {
    HX_TRY(write_positions_off_grid(batch, error));
    return term_forces(batch, 0, batch->context->layout.first_felt_pack, NULL, error);
}

hx_status hx_batch_prepare_positions(const hx_batch *batch, bool with_potential, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    int32_t gather_follows = false;
    HX_LAUNCH(batch, construct_centroids, .blocks = layout->centroid_count);
    if (!layout->pme || !with_potential)
        return write_positions_off_grid(batch, error);
    LAUNCH_IN_SPLIT(batch, own_split(batch), write_sorted_positions, .threads = slots_of(layout));
    LAUNCH_IN_SPLIT(batch, own_split(batch), spread_charges, .blocks = own_split(batch).tiles,
                    .arguments = {&gather_follows});
    const hx_mesh_batch grids = mesh_batch(batch, 1, false);
    return hx_mesh_solve(batch->context->mesh, &grids, batch->launch.mesh_potentials, error);
}

hx_status hx_batch_count_pairs(const hx_batch *batch, hx_error *error) {
    HX_TRY(write_positions_off_grid(batch, error));
    LAUNCH_IN_SPLIT(batch, split_for_forces(batch), pair_counts, .threads = pair_threads(&batch->context->layout));
    return HX_OK;
}

typedef struct {
    int32_t first_pack, end_pack, first_i_atom, end_i_atom;
} energy_range;

static hx_status listed_energies(const hx_batch *batch, energy_range range, const hx_state_picks *states,
                                 const branches *open, hx_error *error) {
    HX_LAUNCH(batch, group_pair_energies, .blocks = range.end_i_atom - range.first_i_atom,
              .stream = open->streams[HX_BRANCH_GROUP_PAIRS], .arguments = {&range.first_i_atom, (void *)states});
    HX_LAUNCH(batch, term_energies, .threads = (range.end_pack - range.first_pack) * HX_PACK,
              .depth = states->list.count, .stream = open->streams[HX_BRANCH_TERMS],
              .arguments = {&range.first_pack, &range.end_pack, (void *)states});
    return HX_OK;
}

static hx_status own_energies(const hx_batch *batch, energy_range range, bool of_basis, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    int32_t gather_follows = false;
    branches open;
    HX_TRY(begin_evaluation(batch, own_split(batch), range.end_pack, range.end_i_atom, &open, error));
    if (of_basis)
        HX_LAUNCH(batch, spread_charge_basis, .blocks = own_split(batch).tiles);
    else
        LAUNCH_IN_SPLIT(batch, own_split(batch), spread_charges, .blocks = own_split(batch).tiles,
                        .arguments = {&gather_follows});
    HX_LAUNCH(batch, construct_centroids, .blocks = layout->centroid_count, .stream = open.streams[HX_BRANCH_TERMS]);
    HX_TRY(listed_energies(batch, range, &own_state, &open, error));
    HX_TRY(solvate(batch, true, open.streams[HX_BRANCH_TERMS], error));
    HX_LAUNCH(batch, pair_energies, .threads = pair_threads(layout), .stream = open.streams[HX_BRANCH_PAIRS]);
    if (layout->pme) {
        const int32_t group_size = of_basis ? layout->charge_basis_count : 1;
        const hx_mesh_batch grids = mesh_batch(batch, group_size, true);
        HX_TRY(hx_mesh_products(batch->context->mesh, &grids, group_size, error));
    }
    return end_evaluation(batch, &open, error);
}

hx_status hx_batch_energies(const hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    return own_energies(batch, (energy_range){0, layout->pack_count, 0, layout->first_alchemical_i_atom}, false, error);
}

hx_status hx_batch_common_energies(hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    batch->launch.flags |= HX_LAUNCH_ALL_ON_GRID;
    return own_energies(batch, (energy_range){0, layout->first_varying_pack, 0, layout->first_varying_i_atom}, true,
                        error);
}

hx_status hx_batch_state_energies(const hx_batch *batch, const hx_state_picks *states, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    const energy_range range = {layout->first_varying_pack, layout->pack_count, layout->first_varying_i_atom,
                                layout->i_atom_count};
    return listed_energies(batch, range, states, &(branches){0}, error);
}

hx_status hx_batch_mesh_energy(const hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    int32_t gather_follows = false;
    LAUNCH_IN_SPLIT(batch, own_split(batch), write_sorted_positions, .threads = slots_of(layout));
    LAUNCH_IN_SPLIT(batch, own_split(batch), spread_charges, .blocks = own_split(batch).tiles,
                    .arguments = {&gather_follows});
    const hx_mesh_batch grids = mesh_batch(batch, 1, true);
    return hx_mesh_products(batch->context->mesh, &grids, 1, error);
}
