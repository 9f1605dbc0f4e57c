/* Now and then a run takes a stretch of its steps under the profiler. That gives the same bits, so when it happens may
 * depend on the clock. */
#ifndef HX_SAMPLING_DRIVER_PROFILE_H
#define HX_SAMPLING_DRIVER_PROFILE_H

#include "sampling/driver/core.h"

/* If a profile is due, turns an offer of steps into it, or into the steps that lead up to it. */
void hx_run_offer_profile(const hx_run *run, hx_run_work *work);
hx_status hx_run_queue_profile(hx_run *run, hx_error *error);

/* Once an iteration's energies are in. It is not sound if a walker has faulted, which may have cut its steps short. */
void hx_run_collect_profile(hx_run *run, bool is_sound);

#endif
