/* A client's frames, evaluated in the states of a ladder, as an activity for its worker. The caller provides all the
 * memory. */
#ifndef HX_REPLICAS_FRAME_BATCH_H
#define HX_REPLICAS_FRAME_BATCH_H

#include "engine/frames.h"
#include "replicas/replica_set.h"

typedef struct {
    hx_activity activity;
    hx_replica_set *replica_set;
    hx_frames_call call; /* the whole of it, but for `states` */
    int32_t groups_left;

    /* Only the worker's thread uses these. */
    int32_t queued;
    bool is_awaited;
} hx_frame_batch;

/* On any thread, once the call is complete, and before it is submitted. It also finds the costliest frame. */
void hx_frame_batch_count_groups(hx_frame_batch *batch);

/* `done` is called with the activity's task. */
void hx_frame_batch_submit(hx_frame_batch *batch, void (*done)(hx_task *));

/* The bytes of one pair's du/dx, if they are wanted. */
size_t hx_frame_batch_gradient_bytes(const hx_frame_batch *batch);

#endif
