/* A run that a request waits for, and that is not stored: all that is left of it is its samples. It gets the device as
 * a job's run does. */
#ifndef HX_REPLICAS_PASSING_RUN_H
#define HX_REPLICAS_PASSING_RUN_H

#include "replicas/replica_set.h"

typedef struct {
    hx_activity activity;

    /* Set before it is submitted. They must outlive it. */
    hx_replica_set *replica_set; /* it runs where this is, at its owner's cost, and is cancelled if this is freed */
    const hx_run_spec *spec;
    hx_run_start start;

    /* Once it has ended. */
    hx_samples samples;   /* the caller closes them */
    int32_t failed_state; /* if a replica's fault ended it, or else -1 */

    hx_run *run;
} hx_passing_run;

/* `done` is called with the activity's task. */
void hx_passing_run_submit(hx_passing_run *passing, void (*done)(hx_task *));

#endif
