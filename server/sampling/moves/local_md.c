#include "sampling/moves/local_md.h"

#include "engine/local.h"

#include <math.h>
#include <sys/param.h>
#include <xxhash.h>

static hx_local_move settings_of(const hx_run_options *options, int64_t steps) {
    return (hx_local_move){
        .atoms = options->local_atoms.indices,
        .atom_count = options->local_atoms.count,
        .least_radius = options->local_min_radius,
        .most_radius = options->local_max_radius,
        .stiffness = options->local_stiffness,
        .steps = (int32_t)steps,
    };
}

/* The global steps that are left then keep in phase with the GPU's sorts. */
static int64_t default_steps(int64_t steps_per_iteration) {
    enum { QUANTUM = 25 };
    const int64_t steps = MAX(1, steps_per_iteration * 4 / 5);
    return steps >= QUANTUM ? steps - steps % QUANTUM : steps;
}

static void complete(hx_run_options *options, int64_t steps_per_iteration) {
    if (!options->given.local_steps)
        options->local_steps = default_steps(steps_per_iteration);
    /* A default radius gives way to the other one. */
    if (!options->given.local_min_radius)
        options->local_min_radius = fmin(options->local_min_radius, options->local_max_radius);
    if (!options->given.local_max_radius)
        options->local_max_radius = fmax(options->local_max_radius, options->local_min_radius);
}

hx_move hx_local_md(const hx_run_options *options, int64_t steps) {
    const double costs[] = {(double)options->local_move_steps, options->local_min_radius, options->local_max_radius,
                            options->local_stiffness};
    return (hx_move){
        .type = &hx_local_md_type,
        .options = options,
        .amount = steps,
        .call_size = (int32_t)MAX(1, MIN(options->local_move_steps, steps)),
        .cost_key = XXH3_64bits(costs, sizeof costs),
    };
}

static hx_move of_run(const hx_run_spec *spec) {
    const hx_run_options *options = &spec->options;
    return hx_local_md(options, options->local_atoms.indices ? options->local_steps : 0);
}

static hx_status check(const hx_run_options *options, const hx_system *system, hx_error *error) {
    const hx_local_move settings = settings_of(options, options->local_move_steps);
    return hx_local_check(system, &settings, error);
}

static hx_status check_run(const hx_run_spec *spec, hx_error *error) {
    if (spec->options.local_steps >= spec->steps_per_iteration)
        return hx_fail_field(error, HX_BAD_INPUT, "local_steps",
                             "an iteration has %d steps, and some must be left for the atoms that local moves "
                             "freeze",
                             spec->steps_per_iteration);
    return HX_OK;
}

static hx_status queue(const hx_move *move, const hx_move_call *call, hx_error *error) {
    const hx_local_move settings = settings_of(move->options, call->size);
    return hx_context_step_local(call->context, call->replicas, call->count, &settings, call->outcomes, error);
}

static void count(const void *outcome, int32_t size, int64_t counts[HX_MOVE_COUNTERS]) {
    (void)size;
    counts[HX_LOCAL_MD_MOVES]++;
    counts[HX_LOCAL_MD_FREE_ATOMS] += *(const int32_t *)outcome;
}

const hx_move_type hx_local_md_type = {
    .name = "local MD",
    .call_name = "local move",
    .unit_name = "steps",
    .method = HX_METHOD_LOCAL_MD,
    .cost = {.unit_steps = 1, .gpu_share = 0.5},
    .takes_steps = true,
    .counters = {[HX_LOCAL_MD_MOVES] = "local_moves", [HX_LOCAL_MD_FREE_ATOMS] = "local_free_atoms"},
    .outcome_bytes = sizeof(int32_t),
    .complete = complete,
    .has_options = true,
    .of_run = of_run,
    .check = check,
    .check_run = check_run,
    .queue = queue,
    .count = count,
};
