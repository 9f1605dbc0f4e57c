/* An estimate as the fields of the protocol's `result`, but for the overlap matrix. */
#ifndef HX_JOBS_ESTIMATE_JSON_H
#define HX_JOBS_ESTIMATE_JSON_H

#include "jobs/stored_ladder.h"
#include "sampling/switching/estimate.h"

/* `motions` is the list that describes the estimate's slow motions, or NULL. NULL if memory ran out. */
json_t *hx_estimate_to_json(const hx_estimate *estimate, const json_t *motions, hx_thermal_energies thermal);

/* About what that takes for the populations of slow motions, which may be most of it. */
double hx_populations_json_bytes(const hx_populations *populations);

/* The fields of a kept estimate, with those that the release which kept it did not write. For NULL, the fields of a job
 * without samples. NULL if memory ran out. */
json_t *hx_kept_estimate_to_json(const char *kept, hx_thermal_energies thermal);

/* The result's `switches`. NULL if memory ran out. */
json_t *hx_switch_counts_to_json(const hx_switch_counts *counts, hx_thermal_energies thermal);

#endif
