/* What comes before a run's first step: minimising, and drawing velocities. */
#ifndef HX_SAMPLING_DRIVER_MINIMIZATION_H
#define HX_SAMPLING_DRIVER_MINIMIZATION_H

#include "sampling/driver/core.h"

/* Starts from `saved`, with nothing on the device yet: at the next iteration if that is prepared. */
hx_status hx_run_begin(hx_run *run, hx_error *error);

hx_status hx_run_queue_minimization(hx_run *run, hx_part part, int32_t evaluations, hx_error *error);

/* For HX_STAGE_AWAITING_PROGRESS and HX_STAGE_AWAITING_MINIMA, once the mark is reached. */
hx_status hx_run_take_progress(hx_run *run, hx_error *error);
hx_status hx_run_take_minima(hx_run *run, hx_error *error);

#endif
