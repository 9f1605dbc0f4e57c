#include "sampling/spec.h"

#include "model/forces/velocity_force.h"

#include <math.h>

enum { MOST_FRAMES = 100, MOST_FRAME_BYTES = 200000000, MOST_REPLICAS = 65535, MOST_RETRIES = 65535 };

/* Far past any real run, and within the range of the random counter. */
static const double MOST_STEPS = 1e12;

hx_run_spec hx_run_spec_default(hx_state *const *states, int32_t state_count) {
    const hx_run_options options = hx_run_options_default();
    return (hx_run_spec){
        .options = options,
        .states = states,
        .state_count = state_count,
        .sampled_count = state_count,
        .replica_count = state_count,
        .timestep = options.timestep,
        .friction = options.friction,
        .constraint_tolerance = options.constraint_tolerance,
        .minimize_tolerance = 10,
        .minimize_evaluations = 1000,
        .steps_per_iteration = 500,
        .iterations = 1,
        .max_retries = 20,
    };
}

int64_t hx_run_spec_modest_frame_interval(const hx_run_spec *spec) {
    const int32_t atoms = spec->frame_atoms ? spec->frame_atom_count : spec->states[0]->system->atom_count;
    const double frame_bytes = 3.0 * sizeof(float) * atoms * spec->replica_count;
    const int64_t frames = (int64_t)fmax(1, fmin(MOST_FRAMES, MOST_FRAME_BYTES / frame_bytes));
    return spec->iterations > frames ? (spec->iterations - 1) / frames + 1 : 1;
}

static hx_status check_frames(const hx_run_spec *spec, hx_error *error) {
    const int32_t atom_count = spec->states[0]->system->atom_count;
    if (spec->frame_interval < 0)
        return hx_fail(error, HX_BAD_INPUT, "the interval between frames must not be negative");
    if (!spec->frame_atoms)
        return HX_OK;
    if (spec->frame_atom_count < 1 || spec->frame_atom_count > atom_count)
        return hx_fail(error, HX_BAD_INPUT, "frames must have from 1 to %d atoms", atom_count);
    for (int32_t i = 0; i < spec->frame_atom_count; i++)
        if (spec->frame_atoms[i] < 0 || spec->frame_atoms[i] >= atom_count)
            return hx_fail(error, HX_BAD_INPUT, "frames cannot have atom %d: the System's atoms are 0 to %d",
                           spec->frame_atoms[i], atom_count - 1);
    return HX_OK;
}

hx_status hx_run_spec_check(const hx_run_spec *spec, hx_error *error) {
    const double steps =
        ((double)spec->equilibration_iterations + (double)spec->iterations) * spec->steps_per_iteration;
    const struct {
        bool holds;
        const char *rule;
    } rules[] = {
        {spec->sampled_count >= 1 && spec->sampled_count <= spec->state_count, "a run needs a state to sample"},
        {spec->replica_count >= 1 && spec->replica_count <= MOST_REPLICAS, "a run has from 1 to 65,535 replicas"},
        {spec->sampled_count <= 1 || spec->replica_count % spec->sampled_count == 0,
         "a run with a ladder has one replica for each state"},
        {isfinite(spec->timestep) && spec->timestep > 0, "the time step must be positive"},
        {isfinite(spec->friction) && spec->friction >= 0, "the friction must not be negative"},
        {spec->constraint_tolerance > 0 && spec->constraint_tolerance < 1,
         "the constraint tolerance must be between 0 and 1"},
        {isfinite(spec->minimize_tolerance) && spec->minimize_tolerance >= 0 && spec->minimize_evaluations >= 0,
         "the minimiser's tolerance and number of evaluations must not be negative"},
        {spec->steps_per_iteration >= 1, "there must be at least one step between exchanges"},
        {spec->equilibration_iterations >= 0, "the time of equilibration must not be negative"},
        {spec->iterations >= 1, "a run must sample for at least one iteration"},
        {steps <= MOST_STEPS, "a run has at most 1e12 steps"},
        {spec->max_retries >= 0 && spec->max_retries <= MOST_RETRIES, "a replica may have from 0 to 65,535 retries"},
        {spec->nearby_states >= 0, "the number of nearby states must not be negative"},
        {spec->nearby_states == 0 || spec->sampled_count == spec->state_count,
         "a run that evaluates only nearby states must sample them all"},
    };
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (!rules[i].holds)
            return hx_fail(error, HX_BAD_INPUT, "%s", rules[i].rule);
    if (spec->state_count > 1)
        HX_TRY(hx_system_check_equilibrium(spec->states[0]->system, "replica exchange", error));
    return check_frames(spec, error);
}
