/* A worker is the thread that drives one device. It admits activities (runs, and clients' requests) when there is room
 * for them, and gives them the device in slices: fairly between users, and together where they share a System. */
#ifndef HX_SCHEDULER_WORKER_H
#define HX_SCHEDULER_WORKER_H

#include "config/config.h"
#include "scheduler/activity.h"

/* Called on the loop, once, if the device is poisoned. */
typedef void hx_failure_handler(void *context, const hx_error *error);

typedef struct {
    hx_device *device; /* it must outlive the worker */
    uint64_t memory_bytes;
    double memory_part; /* unless 0, memory_bytes grows to this part of what other programs leave of the device */
    hx_completion_queue *completions;
    hx_failure_handler *on_failure;
    void *context;
} hx_worker_options;

hx_status hx_worker_start(const hx_worker_options *options, hx_worker **worker, hx_error *error);

/* The worker's activities must have ended, and its residents be destroyed. */
void hx_worker_stop(hx_worker *worker);

/* ---- From the loop ---- */

void hx_worker_submit(hx_activity *activity);

/* Applies the settings, before any activity is submitted. A private daemon's worker refuses no cost and rotates no
 * run. */
void hx_worker_configure(hx_worker *worker, const hx_config *config);

/* Runs task->work on the worker's thread, between slices. */
void hx_worker_send(hx_worker *worker, hx_task *task);

/* Has the worker look at its activities again. Call it after changing one's flags. */
void hx_worker_wake(hx_worker *worker);

/* Stops every activity, present and future. */
void hx_worker_wind_down(hx_worker *worker);

typedef struct {
    uint64_t bytes_in_use;
    int32_t systems;
    int32_t replicas;
    double busy_seconds;
    double stalled_seconds;      /* since the worker last idled, or saw its oldest work make progress */
    double excused_seconds;      /* of stalled_seconds, what the work on the device may need by its estimate */
    double second_awaited_since; /* the second earliest awaited_since of any activity, or infinity */
} hx_worker_figures;

hx_worker_figures hx_worker_describe(hx_worker *worker);

#endif
