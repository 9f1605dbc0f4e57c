/* Companions are replicas of a sampler's that step along with the walkers, in the same calls. They are not minimised,
 * sampled, moved or retried, and their frames never come to the host. Only the engine part of a checkpoint keeps them,
 * so a run that goes on from the portable part alone has none. */
#ifndef HX_SAMPLING_DRIVER_COMPANIONS_H
#define HX_SAMPLING_DRIVER_COMPANIONS_H

#include "sampling/driver/core.h"

hx_status hx_run_open_companions(hx_run *run, int32_t count, hx_error *error);

/* For a sampler's end_iteration: makes a companion a copy of what `saved` has of a walker, with noise of its own. One
 * that is in the context already keeps its replica, and so its place in the engine's batches. */
hx_status hx_run_start_companion(hx_run *run, int32_t index, int32_t walker, hx_error *error);

/* Takes it out of the context, if it is there. */
void hx_run_stop_companion(hx_run *run, int32_t index, hx_companion_stage stage);

/* Adds those that step now to an offer of steps. */
void hx_run_offer_companions(const hx_run *run, hx_run_work *work);

/* For the engine part of a checkpoint. It has those that are not idle, and `count` is their number. */
int32_t hx_run_companions_to_save(const hx_run *run);
size_t hx_run_companions_bytes(const hx_run *run, int32_t count);
hx_status hx_run_save_companions(hx_run *run, char *bytes, hx_error *error);
hx_status hx_run_restore_companions(hx_run *run, const char *bytes, int32_t count, hx_error *error);

#endif
