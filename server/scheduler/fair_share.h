/* Users get equal shares of a device's time. The time during which any slices are in flight is divided equally between
 * their contexts, and within a slice by replicas. A user who is too far ahead of another gets no slices until that one
 * has caught up. */
#ifndef HX_SCHEDULER_FAIR_SHARE_H
#define HX_SCHEDULER_FAIR_SHARE_H

#include "scheduler/activity.h"

/* Shares out the time since the last call between the slices that were in flight. */
void hx_worker_charge(hx_worker *worker, double now);

/* Updates what the choice of slices depends on: the least share of any user with work, and the isolated run. */
void hx_worker_survey(hx_worker *worker);

/* Whether the activity wants this kind of work, is not held, and is within its user's share. */
bool hx_activity_may_work(const hx_activity *activity, hx_work_kind kind);

#endif
