#include "engine/cuda/forces/terms.h"

static const hx_term_force *terms_of(const hx_force *force) {
    return &force->terms;
}

static bool needs_branch(const hx_force_call *call) {
    return call->end_pack > call->first_pack;
}

static hx_status sum_packs(const hx_force_call *call, int32_t first, int32_t end, hx_error *error) {
    const int32_t threads = (end - first) * HX_PACK;
    if (call->wanted == HX_WANT_FORCES)
        HX_LAUNCH_IN_STEP(call->batch, term_forces, .threads = threads, .stream = call->stream,
                          .arguments = {&first, &end});
    else
        HX_LAUNCH(call->batch, term_energies, .threads = threads, .depth = call->states->list.count,
                  .stream = call->stream, .arguments = {&first, &end, (void *)call->states});
    return HX_OK;
}

/* One launch, unless the call leaves some sets out. */
hx_status hx_sum_terms(const hx_force_call *call, hx_error *error) {
    const hx_layout *layout = &call->batch->context->layout;
    int32_t first = call->first_pack;
    for (const hx_term_set *set = layout->term_sets; set < layout->term_sets + layout->term_set_count; set++) {
        if (set->first_pack >= first && set->first_pack < call->end_pack && !hx_call_takes(call, set->force)) {
            HX_TRY(sum_packs(call, first, set->first_pack, error));
            first = set->end_pack;
        }
    }
    return sum_packs(call, first, call->end_pack, error);
}

const hx_force_ops hx_term_ops = {
    .terms = terms_of,
    .branch = HX_BRANCH_TERMS,
    .needs_branch = needs_branch,
    .launches = {[HX_STAGE_SUM] = hx_sum_terms},
    .takes_states = true,
};
