/* What a run is to do. With the starting frame, it decides every bit of the result. */
#ifndef HX_SAMPLING_SPEC_H
#define HX_SAMPLING_SPEC_H

#include "model/state.h"
#include "proto/run_options.h"

typedef struct hx_sampler_type hx_sampler_type;
typedef struct hx_enhancement hx_enhancement;

typedef struct {
    /* As the user's request was normalised. Those of dynamics, lengths and frames act through the fields below. Their
     * lists must outlive the run. */
    hx_run_options options;

    /* The first sampled_count states are the ladder; any others are evaluated but never sampled. */
    hx_state *const *states;
    int32_t state_count;
    int32_t sampled_count;
    int32_t replica_count; /* a multiple of sampled_count: of a ladder, each set is an independent repeat */

    /* With a switch_time, the ladder is the two end states, and these lie between them: see switching/protocol.h. */
    hx_state *const *path;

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

    /* A replica is evaluated only in the states this near to its own on the ladder, and swaps only with neighbours. Its
     * other reduced energies are NaN. 0: in all. */
    int32_t nearby_states;

    const hx_sampler_type *sampler;    /* NULL: replica exchange, or switching if the options ask for it */
    const hx_enhancement *enhancement; /* or NULL. It must outlive the run */

    bool is_profiled; /* now and then, on an engine that can; it changes no bit */
} hx_run_spec;

/* A spec that samples all these states with a replica each, at the defaults: 2 fs, 1/ps, a tolerance of 1e-5,
 * minimisation to 10 kJ/mol/nm or 1,000 evaluations, one iteration of 500 steps, no frames and 20 retries. It makes no
 * moves, and has no hidden states. */
hx_run_spec hx_run_spec_default(hx_state *const *states, int32_t state_count);

static inline int32_t hx_run_spec_repeats(const hx_run_spec *spec) {
    return spec->sampled_count > 1 ? spec->replica_count / spec->sampled_count : 1;
}

/* The interval that gives at most 100 frames and, if one frame allows it, 200 MB in all. */
int64_t hx_run_spec_modest_frame_interval(const hx_run_spec *spec);

/* Refuses, as HX_BAD_INPUT, a spec with a number out of range, or that the System does not allow. It leaves the
 * moves to hx_run_check. */
hx_status hx_run_spec_check(const hx_run_spec *spec, hx_error *error);

#endif
