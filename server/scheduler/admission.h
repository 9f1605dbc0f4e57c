/* Which waiting activities get room on the device. An activity begins only once its memory is reserved. */
#ifndef HX_SCHEDULER_ADMISSION_H
#define HX_SCHEDULER_ADMISSION_H

#include "scheduler/activity.h"

/* Begins the waiting activities that fit, and ends those that never will. */
void hx_worker_admit(hx_worker *worker);

#endif
