#include "sampling/moves/water_exchange.h"

#include "engine/water.h"

#include <sys/param.h>
#include <xxhash.h>

static hx_water_chain chain_of(const hx_run_options *options, int64_t proposals) {
    return (hx_water_chain){
        .atoms = options->water_atoms.indices,
        .atom_count = options->water_atoms.count,
        .radius = options->water_radius,
        .proposals = (int32_t)proposals,
    };
}

hx_move hx_water_exchange(const hx_run_options *options) {
    const int32_t call_size = (int32_t)MIN(options->water_chain_proposals, options->water_proposals);
    const double costs[] = {call_size, options->water_radius};
    return (hx_move){
        .type = &hx_water_exchange_type,
        .options = options,
        .amount = options->water_atoms.indices ? options->water_proposals : 0,
        .call_size = call_size,
        .interval = (int32_t)options->water_every,
        .cost_key = XXH3_64bits(costs, sizeof costs),
    };
}

static hx_move of_run(const hx_run_spec *spec) {
    return hx_water_exchange(&spec->options);
}

static hx_status check(const hx_run_options *options, const hx_system *system, hx_error *error) {
    const hx_water_chain chain = chain_of(options, options->water_chain_proposals);
    return hx_water_check(system, &chain, error);
}

static hx_status check_run(const hx_run_spec *spec, hx_error *error) {
    const int64_t most = HX_WATER_CHAINS * spec->options.water_chain_proposals;
    if (spec->options.water_proposals > most)
        return hx_fail_field(error, HX_BAD_INPUT, "water_proposals", "there can be from 0 to %lld at a time",
                             (long long)most);
    return HX_OK;
}

static hx_status queue(const hx_move *move, const hx_move_call *call, hx_error *error) {
    const hx_water_chain chain = chain_of(move->options, call->size);
    return hx_context_exchange_water(call->context, call->replicas, call->count, &chain, call->numbers, call->outcomes,
                                     error);
}

static void count(const void *outcome, int32_t size, int64_t counts[HX_MOVE_COUNTERS]) {
    const hx_water_outcome *chain = outcome;
    counts[HX_WATER_EXCHANGE_PROPOSED] += size;
    counts[HX_WATER_EXCHANGE_PASSED] += chain->passed;
    counts[HX_WATER_EXCHANGE_ACCEPTED] += chain->accepted;
    counts[HX_WATER_EXCHANGE_CHAINS]++;
    counts[HX_WATER_EXCHANGE_INSIDE] += chain->inside;
}

const hx_move_type hx_water_exchange_type = {
    .name = "water exchange",
    .call_name = "water chain",
    .unit_name = "proposals",
    .method = HX_METHOD_WATER_EXCHANGE,
    .cost = {.fixed_steps = 2, .unit_scans = 1},
    .most_calls = HX_WATER_CHAINS,
    .counters =
        {
            [HX_WATER_EXCHANGE_PROPOSED] = "water_proposed",
            [HX_WATER_EXCHANGE_PASSED] = "water_passed",
            [HX_WATER_EXCHANGE_ACCEPTED] = "water_accepted",
            [HX_WATER_EXCHANGE_CHAINS] = "water_chains",
            [HX_WATER_EXCHANGE_INSIDE] = "water_inside",
        },
    .outcome_bytes = sizeof(hx_water_outcome),
    .has_options = true,
    .of_run = of_run,
    .check = check,
    .check_run = check_run,
    .queue = queue,
    .count = count,
};
