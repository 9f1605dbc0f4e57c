/* The scout, as a sampler: each of its states has a walker that does metadynamics (scout/metadynamics.h) on the
 * enhancement's motions. It records no samples, and its finding is HX_PROFILES_FINDING. */
#ifndef HX_SAMPLING_SAMPLERS_SCOUT_H
#define HX_SAMPLING_SAMPLERS_SCOUT_H

#include "sampling/enhancement.h"

/* The scout of a run. `enhancement` is the run's, but with its atoms numbered as in the scout's System, and `states`
 * are that System's, one for each twin. */
hx_run_spec hx_scout_spec(const hx_run_spec *run, const hx_enhancement *enhancement, hx_state *const *states);

#endif
