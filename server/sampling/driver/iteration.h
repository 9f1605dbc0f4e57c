/* The end of an iteration: the one place where the device waits for the host. */
#ifndef HX_SAMPLING_DRIVER_ITERATION_H
#define HX_SAMPLING_DRIVER_ITERATION_H

#include "sampling/driver/core.h"

hx_status hx_run_queue_energies(hx_run *run, int32_t rows, hx_error *error);
hx_status hx_run_queue_reading(hx_run *run, hx_error *error);

/* Once the energies are in: retries, fails, or hands over to the sampler and begins the next iteration. */
hx_status hx_run_end_iteration(hx_run *run, hx_error *error);

/* Once that iteration's data is in `saved`: cuts its frame if it has one, and lets the sampler look. */
hx_status hx_run_observe(hx_run *run, hx_error *error);

#endif
