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

static hx_status sum_i_atoms(const hx_force_call *call, int32_t first, int32_t end, hx_error *error) {
    if (call->wanted == HX_WANT_FORCES)
        HX_LAUNCH(call->batch, group_pair_forces, .blocks = end - first, .stream = call->stream, .arguments = {&first});
    else
        HX_LAUNCH(call->batch, group_pair_energies, .blocks = end - first, .stream = call->stream,
                  .arguments = {&first, (void *)call->states});
    return HX_OK;
}

/* One launch, unless the call leaves some sets out. */
static hx_status sum_sets(const hx_force_call *call, hx_error *error) {
    const hx_layout *layout = &call->batch->context->layout;
    int32_t first = call->first_i_atom;
    for (int s = 0; s < layout->group_pair_set_count; s++) {
        const hx_group_pair_set *set = &layout->group_pair_sets[s];
        if (set->first_i_atom >= first && set->first_i_atom < call->end_i_atom && !hx_call_takes(call, set->force)) {
            HX_TRY(sum_i_atoms(call, first, set->first_i_atom, error));
            first = set->end_i_atom;
        }
    }
    return sum_i_atoms(call, first, call->end_i_atom, error);
}

static hx_status sum_forces(const hx_force_call *call, hx_error *error) {
    if (call->wanted != HX_WANT_FORCES)
        return HX_OK;
    HX_TRY(sum_sets(call, error));
    HX_STAMP(call->batch, needs_branch(call) ? HX_PHASE_ROWS : -1);
    return HX_OK;
}

static hx_status sum_energies(const hx_force_call *call, hx_error *error) {
    return call->wanted == HX_WANT_ENERGIES ? sum_sets(call, error) : HX_OK;
}

const hx_force_ops hx_custom_pair_ops = {
    .pairs = pairs_of,
    .ask_for_sort = ask_for_sort,
    .branch = HX_BRANCH_GROUP_PAIRS,
    .needs_branch = needs_branch,
    .launches = {[HX_STAGE_START] = sum_forces, [HX_STAGE_SUM] = sum_energies},
    .takes_states = true,
};
