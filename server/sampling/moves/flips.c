#include "sampling/moves/flips.h"

#include "engine/flip.h"
#include "sampling/enhancement.h"

enum { PROPOSED, ACCEPTED };

/* An attempt costs about four steps. A GPU sorts every 25, and so right after each. */
enum { STEPS_FOR_A_RING = 500 };

static hx_move of_run(const hx_run_spec *spec) {
    const hx_flip *flips[HX_MOST_FLIPS];
    const int count = hx_enhancement_flips(spec->enhancement, flips);
    return (hx_move){
        .type = &hx_flips_type,
        .enhancement = spec->enhancement,
        .amount = count,
        .call_size = 1,
        .interval = STEPS_FOR_A_RING * count,
    };
}

static hx_status queue(const hx_move *move, const hx_move_call *call, hx_error *error) {
    const hx_flip *flips[HX_MOST_FLIPS];
    const int32_t ring = call->numbers[0];
    hx_enhancement_flips(move->enhancement, flips);
    return hx_context_flip(call->context, call->replicas, call->count, flips[ring], ring, call->outcomes, error);
}

static void count(const void *outcome, int32_t size, int64_t counts[HX_MOVE_COUNTERS]) {
    counts[PROPOSED] += size;
    counts[ACCEPTED] += *(const int32_t *)outcome;
}

const hx_move_type hx_flips_type = {
    .name = "flips of rings",
    .call_name = "flip",
    .unit_name = "rings",
    .method = HX_METHOD_FLIPS,
    .cost = {.fixed_steps = 3},
    .most_calls = HX_MOST_FLIPS,
    .counters = {[PROPOSED] = "flips_proposed", [ACCEPTED] = "flips_accepted"},
    .outcome_bytes = sizeof(int32_t),
    .of_run = of_run,
    .queue = queue,
    .count = count,
};
