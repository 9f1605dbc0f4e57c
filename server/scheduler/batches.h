/* What goes on the device next, and how much of it.
 *
 * Work is cut into slices of about 10 ms, by the pace of the last ones, and a context has about two in flight. Where
 * even one unit of work for all of an activity's replicas would take long, the replicas get it in parts, a slice for
 * each. */
#ifndef HX_SCHEDULER_BATCHES_H
#define HX_SCHEDULER_BATCHES_H

#include "scheduler/activity.h"

/* Each queues one slice at most, and says whether it did. Bulk work is all but energies: steps, minimisation, moves. */
bool hx_resident_queue_energies(hx_resident *resident);
bool hx_resident_queue_bulk(hx_resident *resident);

#endif
