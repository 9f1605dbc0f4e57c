/* What a run is to do. With the starting frame, it decides every bit of the result. */
#ifndef HX_SAMPLING_PLAN_H
#define HX_SAMPLING_PLAN_H

#include "engine/engine.h"

typedef struct {
    /* The first sampled_count states are the ladder; any others are evaluated but never sampled. */
    hx_state *const *states;
    int32_t state_count;
    int32_t sampled_count;
    int32_t replica_count; /* equals sampled_count, unless that is 1 */

    double timestep; /* ps */
    double friction; /* 1/ps */
    double constraint_tolerance;
    uint64_t seed;

    double minimize_tolerance;    /* rms force, kJ/mol/nm */
    int32_t minimize_evaluations; /* 0: no minimisation */

    int32_t steps_per_iteration;
    int64_t equilibration_iterations; /* they exchange, but yield no samples */
    int64_t iterations;               /* each yields one sample; at least 1 */

    int64_t frame_interval; /* every this many samples, the last of them has a frame; 0: none has */
    int32_t frame_atom_count;
    const int32_t *frame_atoms; /* NULL: all */

    int32_t max_retries; /* of each replica, over the whole run */
} hx_run_plan;

/* A plan that samples all these states with a replica each, at the defaults: 2 fs, 1/ps, a tolerance of 1e-5,
 * minimisation to 10 kJ/mol/nm or 1,000 evaluations, one iteration of 500 steps, no frames and 20 retries. */
hx_run_plan hx_run_plan_default(hx_state *const *states, int32_t state_count);

/* The interval that gives at most 100 frames and, if one frame allows it, 200 MB in all. */
int64_t hx_run_plan_modest_frame_interval(const hx_run_plan *plan);

/* Refuses, as HX_BAD_INPUT, a plan with a number out of range. It needs no device. */
hx_status hx_run_plan_check(const hx_run_plan *plan, hx_error *error);

#endif
