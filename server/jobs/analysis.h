/* The part of a run's result that comes from its samples. It takes up to seconds. */
#ifndef HX_JOBS_ANALYSIS_H
#define HX_JOBS_ANALYSIS_H

#include "sampling/samples.h"

#include <jansson.h>

/* Gives a JSON object, as text that the caller frees, with the protocol's fields from free_energies to warnings.
 * `states` is the protocol's list. There may be no samples. */
hx_status hx_analyse(const hx_samples *samples, const json_t *states, char **analysis, hx_error *error);

/* kT, or NaN where temperatures differ. */
double hx_common_thermal_energy(const json_t *states);

#endif
