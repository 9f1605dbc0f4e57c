/* CustomNonbondedForce, as group pairs (kernels/nonbonded/group_pairs.cu). In a listed System its pairs are terms, and
 * one force over all atoms may run in NonbondedForce's pair kernel. */
#include "engine/cuda/forces/force.h"

static const hx_pair_force *pairs_of(const hx_force *force) {
    return &force->pairs;
}

static void ask_for_sort(hx_layout *layout, const hx_force *force) {
    layout->sorted = true;
    layout->wrapped = layout->wrapped || force->pairs.method == HX_CUTOFF_PERIODIC;
}

static bool needs_branch(const hx_force_call *call) {
    return call->end_i_atom > call->first_i_atom;
}

static hx_status sum_forces(const hx_force_call *call, hx_error *error) {
    if (call->wanted != HX_WANT_FORCES)
        return HX_OK;
    HX_LAUNCH(call->batch, group_pair_forces, .blocks = call->end_i_atom, .stream = call->stream);
    HX_STAMP(call->batch, call->end_i_atom > 0 ? HX_PHASE_ROWS : -1);
    return HX_OK;
}

static hx_status sum_energies(const hx_force_call *call, hx_error *error) {
    int32_t first = call->first_i_atom;
    if (call->wanted == HX_WANT_ENERGIES)
        HX_LAUNCH(call->batch, group_pair_energies, .blocks = call->end_i_atom - first, .stream = call->stream,
                  .arguments = {&first, (void *)call->states});
    return HX_OK;
}

const hx_force_ops hx_custom_pair_ops = {
    .pairs = pairs_of,
    .ask_for_sort = ask_for_sort,
    .branch = HX_BRANCH_GROUP_PAIRS,
    .needs_branch = needs_branch,
    .launches = {[HX_STAGE_START] = sum_forces, [HX_STAGE_SUM] = sum_energies},
    .takes_states = true,
};
