/* An activity's room on the device: how much it needs, whether that is free, and holding it from begin to finish. */
#ifndef HX_SCHEDULER_RESERVATION_H
#define HX_SCHEDULER_RESERVATION_H

#include "scheduler/residency.h"

/* All that the activity needs on the device if `whole`, or else only what is not there yet. */
hx_occupancy hx_activity_demand(const hx_activity *activity, bool whole);

/* Whether the activity fits beside all that is on the device now. */
bool hx_activity_fits(const hx_activity *activity);

/* Whether the activity would fit once all that is idle had been evicted, and the discounted runs had left. */
bool hx_activity_could_fit(const hx_activity *activity);

/* Restores the activity's evictable allocations, calls its type's `begin`, and reserves its room. */
hx_status hx_activity_begin(hx_activity *activity, hx_error *error);

/* Ends an activity that has begun, with `error` as its outcome if there is one. */
void hx_activity_finish(hx_activity *activity, const hx_error *error);

#endif
