/* The ring of a context's slices that are in flight. */
#ifndef HX_SCHEDULER_SLICES_H
#define HX_SCHEDULER_SLICES_H

#include "scheduler/activity.h"

/* The index, in `slices` and in each activity's `portions`, of the slice that is `age` places after the oldest. */
int hx_resident_slice_slot(const hx_resident *resident, int age);

/* How long the slices in flight are expected to take together. */
double hx_resident_backlog_seconds(const hx_resident *resident);

/* When the oldest slice in flight should end. */
double hx_resident_next_finish(const hx_resident *resident);

/* Charges the slices that have ended to their activities, and learns their pace. Says whether any had ended. */
bool hx_resident_retire_slices(hx_resident *resident);

#endif
