#include "engine/cuda/forces/terms.h"

static const hx_term_force *terms_of(const hx_force *force) {
    return &force->terms;
}

static bool needs_branch(const hx_force_call *call) {
    return call->end_pack > call->first_pack;
}

hx_status hx_sum_terms(const hx_force_call *call, hx_error *error) {
    int32_t first = call->first_pack, end = call->end_pack;
    const int32_t threads = (end - first) * HX_PACK;
    if (call->wanted == HX_WANT_FORCES)
        HX_LAUNCH_IN_STEP(call->batch, term_forces, .threads = threads, .stream = call->stream,
                          .arguments = {&first, &end});
    else
        HX_LAUNCH(call->batch, term_energies, .threads = threads, .depth = call->states->list.count,
                  .stream = call->stream, .arguments = {&first, &end, (void *)call->states});
    return HX_OK;
}

const hx_force_ops hx_term_ops = {
    .terms = terms_of,
    .branch = HX_BRANCH_TERMS,
    .needs_branch = needs_branch,
    .launches = {[HX_STAGE_SUM] = hx_sum_terms},
    .takes_states = true,
};
