/* Which activities may have made a device fail or hang and, after the restart, which suspect runs in isolation. */
#ifndef HX_SCHEDULER_SUSPECTS_H
#define HX_SCHEDULER_SUSPECTS_H

#include "scheduler/activity.h"

/* Call it with any error from the engine. `caller` is the activity that made the call, or NULL. */
void hx_worker_note_error(hx_worker *worker, hx_activity *caller, const hx_error *error);

/* A suspect neither begins nor works until no other run has work on the device, and other runs wait for it. */
void hx_worker_choose_isolated_run(hx_worker *worker);

/* Tells the loop whose work the device has, in case the worker never gets to say more. `callers` are about to call
 * the engine, for an estimated `seconds`. */
void hx_worker_publish_suspects(hx_worker *worker, hx_activity *const *callers, int count, double seconds);

#endif
