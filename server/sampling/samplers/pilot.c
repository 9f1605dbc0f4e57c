#include "sampling/samplers/pilot.h"

#include "sampling/estimators/bar.h"
#include "sampling/samplers/spacing.h"

#include <math.h>

/* They give a pair's length to a tenth or so. */
enum { EQUILIBRATION_ITERATIONS = 20, SAMPLED_ITERATIONS = 60 };

/* The pilot's noise must not be the run's. */
static const uint64_t SEED_MASK = 0x70696C6F74696E67U;

/* Of the way between a state's neighbours. It allows for a table that was written with few digits. */
static const double STRAIGHTNESS = 1e-4;

/* ---- Corners ---- */

static double coordinate(const hx_state *state, int axis) {
    return axis == 0 ? state->temperature : axis == 1 ? state->pressure : state->globals[axis - 2];
}

static bool is_corner(hx_state *const *states, int32_t count, int32_t index) {
    if (index == 0 || index == count - 1)
        return true;
    double least_share = INFINITY, greatest_share = -INFINITY;
    for (int axis = 0; axis < 2 + states[0]->system->global_count; axis++) {
        const double before = coordinate(states[index - 1], axis), own = coordinate(states[index], axis);
        const double span = coordinate(states[index + 1], axis) - before;
        if (span == 0 && own != before)
            return true;
        if (span != 0) {
            least_share = fmin(least_share, (own - before) / span);
            greatest_share = fmax(greatest_share, (own - before) / span);
        }
    }
    return !(least_share > 0 && greatest_share < 1 && fabs(greatest_share - least_share) <= STRAIGHTNESS);
}

bool hx_ladder_can_move(hx_state *const *states, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        if (!is_corner(states, count, i))
            return true;
    return false;
}

/* ---- The run ---- */

hx_run_spec hx_pilot_spec(const hx_run_spec *run) {
    const double steps = HX_PILOT_TIME / (EQUILIBRATION_ITERATIONS + SAMPLED_ITERATIONS) / run->timestep;
    hx_run_spec spec = hx_run_spec_default(run->states, run->sampled_count);
    spec.timestep = run->timestep;
    spec.friction = run->friction;
    spec.constraint_tolerance = run->constraint_tolerance;
    spec.minimize_tolerance = run->minimize_tolerance;
    spec.minimize_evaluations = run->minimize_evaluations;
    spec.seed = run->seed ^ SEED_MASK;
    spec.steps_per_iteration = (int32_t)fmax(1, fmin(INT32_MAX, round(steps)));
    spec.equilibration_iterations = EQUILIBRATION_ITERATIONS;
    spec.iterations = SAMPLED_ITERATIONS;
    spec.nearby_states = 1;
    return spec;
}

hx_status hx_pilot_places(const hx_run_spec *pilot, const hx_samples *samples, double *places, hx_error *error) {
    const int32_t count = pilot->state_count;
    int32_t corners[HX_MOST_PILOTED_STATES + 1] = {0}, corner_count = 0;
    for (int32_t i = 0; i < count; i++)
        if (is_corner(pilot->states, count, i))
            corners[corner_count++] = i;
    corners[corner_count] = count;
    hx_spacing spacing = {.count = count};
    for (int32_t i = 0, corner = 0; i < count; i++) {
        hx_bar bar = {.overlap = 1};
        if (i + 1 < count)
            HX_TRY(hx_bar_solve(samples, i, &bar, error));
        corner += i == corners[corner + 1];
        const double share = (double)(i - corners[corner]) / (corners[corner + 1] - corners[corner]);
        spacing.rungs[i] = (hx_rung){corner + share, bar.overlap};
    }
    hx_spacing_even_out(&spacing);
    for (int32_t i = 0; i < count; i++) {
        const double position = spacing.rungs[i].position;
        const int32_t corner = (int32_t)position;
        places[i] = corners[corner] + (position - corner) * (corners[corner + 1] - corners[corner]);
    }
    return HX_OK;
}
