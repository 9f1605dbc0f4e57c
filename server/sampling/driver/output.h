/* A run's outputs, and the engine part of its checkpoints. */
#ifndef HX_SAMPLING_DRIVER_OUTPUT_H
#define HX_SAMPLING_DRIVER_OUTPUT_H

#include "sampling/driver/core.h"

/* Empties `gathered`, without freeing it. */
void hx_run_begin_gathering(hx_run *run);
hx_status hx_run_begin_output(hx_run *run, hx_error *error);
hx_status hx_run_end_output(hx_run *run, hx_error *error);

/* Whether the engine part suits this context and goes with `saved`. */
bool hx_run_can_restore(const hx_run *run, const hx_checkpoint *checkpoint);
hx_status hx_run_restore(hx_run *run, const hx_checkpoint *checkpoint, hx_error *error);

#endif
