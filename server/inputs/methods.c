#include "inputs/methods.h"

#include "scheduler/worker.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

hx_moves hx_moves_of(const hx_run_options *options) {
    hx_moves moves = {.water_proposals = (int32_t)options->water_proposals};
    moves.local = (hx_local_move){
        .atoms = options->local_atoms.indices,
        .atom_count = options->local_atoms.count,
        .least_radius = options->local_min_radius,
        .most_radius = options->local_max_radius,
        .stiffness = options->local_stiffness,
        .steps = (int32_t)options->local_move_steps,
    };
    moves.water = (hx_water_chain){
        .atoms = options->water_atoms.indices,
        .atom_count = options->water_atoms.count,
        .radius = options->water_radius,
        .proposals = (int32_t)options->water_chain_proposals,
    };
    return moves;
}

hx_status hx_moves_read(hx_moves *moves, const hx_value *fields, const char *prefix, hx_error *error) {
    hx_run_options options;
    const hx_status status = hx_run_options_read_group(&options, fields, prefix, error);
    hx_moves_complete_options(&options, 0);
    *moves = hx_moves_of(&options); /* which takes their lists */
    return status;
}

void hx_moves_close(hx_moves *moves) {
    free((void *)moves->local.atoms);
    free((void *)moves->water.atoms);
    *moves = (hx_moves){0};
}

unsigned hx_moves_methods(const hx_moves *moves) {
    return (moves->local.atoms ? HX_METHOD_BIT(HX_METHOD_LOCAL_MD) : 0) |
           (moves->water.atoms ? HX_METHOD_BIT(HX_METHOD_WATER_EXCHANGE) : 0);
}

uint64_t hx_moves_settings(const hx_moves *moves) {
    const double costs[] = {moves->local.steps,
                            moves->local.least_radius,
                            moves->local.most_radius,
                            moves->local.stiffness,
                            MIN(moves->water.proposals, moves->water_proposals),
                            moves->water.radius};
    return XXH3_64bits(costs, sizeof costs);
}

int32_t hx_nearby_states_read(const hx_value *fields) {
    const int64_t nearby = hx_as_int(hx_find(fields, "nearby_states"), 0);
    return (int32_t)MIN(nearby, HX_MOST_NEARBY_STATES);
}

/* ---- Of a run ---- */

/* The global steps that are left then keep in phase with the GPU's sorts. */
static int32_t default_local_steps(int64_t steps_per_iteration) {
    enum { QUANTUM = 25 };
    const int32_t steps = (int32_t)MAX(1, steps_per_iteration * 4 / 5);
    return steps >= QUANTUM ? steps - steps % QUANTUM : steps;
}

void hx_moves_complete_options(hx_run_options *options, int64_t steps_per_iteration) {
    if (!options->given.local_steps)
        options->local_steps = default_local_steps(steps_per_iteration);
    /* A default radius gives way to the other one. */
    if (!options->given.local_min_radius)
        options->local_min_radius = fmin(options->local_min_radius, options->local_max_radius);
    if (!options->given.local_max_radius)
        options->local_max_radius = fmax(options->local_max_radius, options->local_min_radius);
}

void hx_moves_apply_options(hx_run_spec *spec) {
    const hx_moves moves = hx_moves_of(&spec->options);
    if (moves.local.atoms) {
        spec->local = moves.local;
        spec->local_steps = (int32_t)spec->options.local_steps;
    }
    if (moves.water.atoms) {
        spec->water = moves.water;
        spec->water_proposals = moves.water_proposals;
        spec->water_interval = (int32_t)spec->options.water_every;
    }
}
