#include "engine/cuda/forces/evaluation.h"

#include "engine/cuda/forces/atm.h"
#include "engine/cuda/forces/nonbonded.h"
#include "engine/cuda/forces/terms.h"
#include "model/forces/force_kinds.h"

static const hx_state_picks own_state = {0};

/* A branch without a stream of its own takes the workspace's. */
typedef struct {
    CUstream streams[HX_BRANCHES];
} branches;

static const branches no_branches = {0};

static hx_force_call call_for(int entry, hx_force_call call, const branches *open) {
    const hx_cuda_context *context = call.batch->context;
    call.tables = context->layout.of_kind[entry];
    call.kernels = context->program.of_kind[entry];
    call.stream = open->streams[hx_force_table[entry].ops->branch];
    return call;
}

static hx_status queue_kind(int entry, hx_force_stage stage, const hx_force_call *call, const branches *open,
                            hx_error *error) {
    hx_force_launches *const launches = hx_force_table[entry].ops->launches[stage];
    const hx_force_call own = call_for(entry, *call, open);
    if (hx_is_of_shadows(call->batch) && !hx_force_kinds[hx_force_table[entry].kind]->may_be_in_atm)
        return HX_OK;
    return launches ? launches(&own, error) : HX_OK;
}

static hx_status queue_stage(hx_force_stage stage, const hx_force_call *call, const branches *open, hx_error *error) {
    for (int entry = 0; entry < hx_force_table_size; entry++)
        HX_TRY(queue_kind(entry, stage, call, open, error));
    return HX_OK;
}

static hx_status write_sorted_positions(const hx_force_call *call, hx_error *error) {
    const hx_batch *batch = call->batch;
    const hx_layout *layout = &batch->context->layout;
    if (!layout->sorted)
        return HX_OK;
    if (!hx_batch_takes_pairs(batch))
        return hx_batch_positions_off_grid(batch, error);
    /* Frozen atoms keep their sorted positions from one step to the next, but must enter PME's tiles anew. */
    const bool only_free = batch->local && batch->follows_step && !layout->pme;
    const hx_kernel *kernel =
        only_free ? &batch->local->write_sorted_positions : &hx_split_kernels_of(batch)->write_sorted_positions;
    const hx_shape shape = {.threads = hx_slot_count(layout),
                            .overlaps = batch->overlap >= HX_OVERLAP_SHORT && batch->follows_step};
    return hx_batch_launch(batch, kernel, shape, error);
}

static bool is_needed(hx_branch branch, const hx_force_call *call) {
    for (int entry = 0; entry < hx_force_table_size; entry++) {
        const hx_force_ops *ops = hx_force_table[entry].ops;
        const hx_force_call own = call_for(entry, *call, &no_branches);
        if (ops->branch == branch && ops->needs_branch && ops->needs_branch(&own))
            return true;
    }
    return false;
}

static hx_status fork_branches(const hx_force_call *call, branches *open, hx_error *error) {
    const hx_batch *batch = call->batch;
    const hx_workspace *workspace = batch->workspace;
    if (!batch->context->layout.sorted || !batch->context->shapes.forks || batch->launch.flags & HX_LAUNCH_PROFILED)
        return HX_OK;
    HX_CUDA(hx_cu.cuEventRecord(workspace->fork, workspace->stream));
    for (hx_branch branch = 0; branch < HX_BRANCHES; branch++) {
        if (!is_needed(branch, call))
            continue;
        open->streams[branch] = workspace->branches[branch];
        HX_CUDA(hx_cu.cuStreamWaitEvent(workspace->branches[branch], workspace->fork, 0));
    }
    return HX_OK;
}

static hx_status join_branches(const hx_batch *batch, const branches *open, hx_error *error) {
    const hx_workspace *workspace = batch->workspace;
    for (int branch = 0; branch < HX_BRANCHES; branch++) {
        if (open->streams[branch]) {
            HX_CUDA(hx_cu.cuEventRecord(workspace->joins[branch], workspace->branches[branch]));
            HX_CUDA(hx_cu.cuStreamWaitEvent(workspace->stream, workspace->joins[branch], 0));
        }
    }
    return HX_OK;
}

/* Steps may take the prolate split. Every energy that is reported takes the System's own, as OpenMM's does. */
static hx_batch in_own_split(const hx_batch *batch) {
    hx_batch own = *batch;
    own.launch.flags &= ~HX_LAUNCH_PROLATE;
    return own;
}

hx_batch hx_volume_move_batch(const hx_batch *stepped) {
    const hx_layout *layout = &stepped->context->layout;
    /* An ATMForce's weigh_shadows knows only OpenMM's background. */
    const bool keeps_split = layout->prolate && layout->prolate->moves_volume && !layout->system->atm;
    return keeps_split ? *stepped : in_own_split(stepped);
}

static hx_status sum_energies_in_its_split(hx_force_call call, hx_error *error) {
    branches open = no_branches;
    call.wanted = HX_WANT_ENERGIES;
    call.states = &own_state;
    HX_TRY(write_sorted_positions(&call, error));
    HX_TRY(fork_branches(&call, &open, error));
    for (hx_force_stage stage = 0; stage < HX_STAGES; stage++)
        HX_TRY(queue_stage(stage, &call, &open, error));
    return join_branches(call.batch, &open, error);
}

static hx_status sum_energies(hx_force_call call, hx_error *error) {
    const hx_batch own = in_own_split(call.batch);
    call.batch = &own;
    return sum_energies_in_its_split(call, error);
}

static hx_force_call whole_call(const hx_batch *batch) {
    const hx_layout *layout = &batch->context->layout;
    return (hx_force_call){.batch = batch,
                           .end_pack = layout->pack_count,
                           .first_i_atom = layout->first_common_i_atom,
                           .end_i_atom = layout->first_alchemical_i_atom};
}

/* Places an ATMForce's shadows, and finds the weights of their forces. Where those follow from u1 - u0, most of what
 * the two frames share is left out. */
static hx_status prepare_shadows(const hx_batch *batch, const hx_batch *shadows, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    hx_force_call call = whole_call(shadows);
    if (layout->pairs_by_difference) {
        call.first_pack = layout->first_stepped_pack;
        call.first_i_atom = 0;
        call.skips_hot_kernel = true;
    }
    HX_TRY(hx_batch_place_shadows(batch, false, error));
    HX_TRY(sum_energies(call, error));
    HX_TRY(hx_batch_weigh_shadows(batch, false, error));
    HX_STAMP(batch, HX_PHASE_ROWS);
    return HX_OK;
}

static hx_status sum_forces(const hx_batch *batch, int32_t first_pack, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    hx_force_call call = whole_call(batch);
    call.wanted = HX_WANT_FORCES;
    call.first_pack = first_pack;
    branches open = no_branches;
    HX_TRY(write_sorted_positions(&call, error));
    HX_TRY(fork_branches(&call, &open, error));
    HX_STAMP(batch, HX_PHASE_PLACE);
    for (hx_force_stage stage = 0; stage < HX_STAGE_FINISH; stage++)
        HX_TRY(queue_stage(stage, &call, &open, error));
    if (batch->local) {
        const hx_shape shape = {.threads = layout->system->atom_count / 4 + 1, .stream = open.streams[HX_BRANCH_TERMS]};
        HX_TRY(hx_batch_launch(batch, &batch->local->restrain_leaders, shape, error));
    }
    HX_STAMP(batch, HX_PHASE_TERMS);
    HX_TRY(queue_stage(HX_STAGE_FINISH, &call, &open, error));
    return join_branches(batch, &open, error);
}

static hx_status sum_terms_before(const hx_batch *batch, int32_t end_pack, hx_error *error) {
    HX_TRY(hx_batch_positions_off_grid(batch, error));
    return hx_sum_terms(&(hx_force_call){.batch = batch, .wanted = HX_WANT_FORCES, .end_pack = end_pack}, error);
}

typedef hx_status force_sum(const hx_batch *batch, int32_t pack, hx_error *error);

static hx_status with_shadows(force_sum *sum, const hx_batch *batch, int32_t pack, hx_error *error) {
    HX_TRY(sum(batch, pack, error));
    if (!batch->context->layout.system->atm)
        return HX_OK;
    const hx_batch shadows = hx_shadow_batch(batch);
    HX_TRY(prepare_shadows(batch, &shadows, error));
    HX_TRY(sum(&shadows, pack, error));
    return hx_batch_collect_shadow_forces(batch, error);
}

hx_status hx_batch_forces(const hx_batch *batch, int32_t first_pack, hx_error *error) {
    HX_TRY(with_shadows(sum_forces, batch, first_pack, error));
    HX_LAUNCH(batch, pass_on_site_forces, .threads = batch->context->layout.system->site_count);
    return HX_OK;
}

hx_status hx_batch_constrained_forces(const hx_batch *batch, hx_error *error) {
    return with_shadows(sum_terms_before, batch, batch->context->layout.first_stepped_pack, error);
}

hx_status hx_batch_prepare_positions(const hx_batch *batch, bool with_potential, hx_error *error) {
    HX_TRY(queue_stage(HX_STAGE_POINTS, &(hx_force_call){.batch = batch, .wanted = HX_WANT_ENERGIES}, &no_branches,
                       error));
    return batch->context->layout.pme && with_potential ? hx_batch_mesh_potential(batch, error)
                                                        : hx_batch_positions_off_grid(batch, error);
}

hx_status hx_batch_energies(const hx_batch *batch, hx_error *error) {
    HX_TRY(sum_energies(whole_call(batch), error));
    if (!batch->context->layout.system->atm)
        return HX_OK;
    const hx_batch shadows = hx_shadow_batch(batch);
    HX_TRY(hx_batch_place_shadows(batch, false, error));
    HX_TRY(sum_energies(whole_call(&shadows), error));
    return hx_batch_weigh_shadows(batch, true, error);
}

hx_status hx_batch_volume_move_energies(const hx_batch *batch, hx_error *error) {
    if (!(batch->launch.flags & HX_LAUNCH_PROLATE))
        return hx_batch_energies(batch, error);
    hx_force_call call = whole_call(batch);
    call.first_pack = batch->context->layout.first_stepped_pack;
    return sum_energies_in_its_split(call, error);
}

hx_status hx_batch_common_energies(hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    batch->launch.flags |= HX_LAUNCH_ALL_ON_GRID;
    hx_force_call call = whole_call(batch);
    call.end_pack = layout->first_varying_pack;
    call.end_i_atom = layout->first_varying_i_atom;
    call.of_charge_basis = true;
    return sum_energies(call, error);
}

hx_status hx_batch_state_energies(const hx_batch *batch, const hx_state_picks *states, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    const hx_force_call call = {.batch = batch,
                                .wanted = HX_WANT_ENERGIES,
                                .first_pack = layout->first_varying_pack,
                                .end_pack = layout->pack_count,
                                .first_i_atom = layout->first_varying_i_atom,
                                .end_i_atom = layout->i_atom_count,
                                .states = states};
    for (int entry = 0; entry < hx_force_table_size; entry++)
        if (hx_force_table[entry].ops->takes_states)
            HX_TRY(queue_kind(entry, HX_STAGE_SUM, &call, &no_branches, error));
    return HX_OK;
}
