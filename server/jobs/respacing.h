/* A job with even spacing: its pilot (sampling/samplers/pilot.h) comes first, and gives the job another ladder. */
#ifndef HX_JOBS_RESPACING_H
#define HX_JOBS_RESPACING_H

#include "inputs/inputs.h"
#include "sampling/run.h"

/* The finding that says that the pilot has run: an f64 for each state, as from hx_pilot_places. */
#define HX_PLACES_FINDING "places"

bool hx_has_even_spacing(const hx_run_options *options);

/* Refuses even spacing where it has no meaning. Where no state could move, or the run is shorter than its pilot, the
 * spacing becomes the given one. */
hx_status hx_respacing_complete_options(hx_run_options *options, const hx_ladder *ladder, const hx_own_tables *tables,
                                        hx_error *error);

/* Makes what is to be stored of a pilot that has finished. Without `samples` it has blown up: the states then stay, and
 * it is left to the run to fail if the System is at fault. Close `found` whether or not this succeeds. */
hx_status hx_respacing_conclude(const hx_run_spec *pilot, const hx_samples *samples, hx_run_output *found,
                                hx_error *error);

#endif
