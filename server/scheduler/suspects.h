/* Which activities may have made a device fail or hang and, after the restart, which suspect runs in isolation. */
#ifndef HX_SCHEDULER_SUSPECTS_H
#define HX_SCHEDULER_SUSPECTS_H

#include "scheduler/activity.h"

/* Notes a failure of the device, if the error is one. Call it with every error from the engine. `caller` is the
 * activity that made the call, or NULL. */
void hx_worker_note_error(hx_worker *worker, hx_activity *caller, const hx_error *error);

/* A suspect neither begins nor works until no other run has work on the device, and other runs wait for it. */
void hx_worker_choose_isolated_run(hx_worker *worker);

/* Publishes which activities have work on the device, so that the loop can blame them if the worker hangs. `callers`
 * are about to call the engine, for an estimated `seconds`. */
void hx_worker_publish_suspects(hx_worker *worker, hx_activity *const *callers, int count, double seconds);

#endif
