/* Runs take turns in the device's memory. An activity that has waited a turn for room claims it: the runs that have
 * been there longest stop at a checkpoint, and queue again.
 *
 * A turn is a third of wait_seconds. A claim usually waits for the end of other runs' turns. It is urgent if its user
 * has made none for two turns, and then cuts them short. So each user gets room within wait_seconds, and a user with
 * many waiting jobs gets no more turns than one with a single job. */
#ifndef HX_SCHEDULER_ROTATION_H
#define HX_SCHEDULER_ROTATION_H

#include "scheduler/activity.h"

/* The activity that has waited so long for memory that no run may be admitted ahead of it, or NULL. */
hx_activity *hx_worker_find_claimant(hx_worker *worker, double now);

/* Stops as few runs as will make room for the claimant, once they have had their turn. */
void hx_worker_displace_for(const hx_activity *claimant, double now);

#endif
