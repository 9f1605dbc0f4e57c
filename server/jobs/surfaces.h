/* Free-energy surfaces over what a job recorded, as the protocol gives them. They can take minutes. */
#ifndef HX_JOBS_SURFACES_H
#define HX_JOBS_SURFACES_H

#include "jobs/analysis.h"
#include "proto/codec.h"

/* Both add to the analysis's charge. `states` is the job's stored ladder. */

/* After hx_analysis_estimate, adds the list `surfaces` to a result: one over each recorded quantity, and one over the
 * first two. It adds nothing if the job recorded nothing, or was not estimated by MBAR. */
hx_status hx_add_default_surfaces(hx_analysis *analysis, const char *states, json_t *result, hx_error *error);

/* The one that the fields of a `surface` request describe. It checks them, and then runs the analysis. */
hx_status hx_requested_surface(hx_analysis *analysis, const char *states, const hx_value *fields, json_t **surface,
                               hx_error *error);

#endif
