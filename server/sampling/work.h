/* A piece of work for a device, as a run or a request offers it to the scheduler. */
#ifndef HX_SAMPLING_WORK_H
#define HX_SAMPLING_WORK_H

#include "engine/engine.h"

typedef struct hx_move hx_move;

typedef enum {
    HX_WORK_STEPS,    /* amount: steps of every one of `replicas` */
    HX_WORK_MINIMIZE, /* amount: force evaluations of every one of `replicas` */
    HX_WORK_MOVE,     /* amount: calls of `move`, likewise */
    HX_WORK_PROFILE,  /* amount: 1, for about a step quantum of profiled steps, likewise */
    HX_WORK_REQUEST,  /* never a run's: other work that a client asks for, in units of its own */
    HX_WORK_ENERGIES, /* amount: rows of the energy matrix, each about one evaluation of one replica */
    HX_WORK_WAIT,     /* ask again once `mark` is reached; asking sooner is harmless */
    HX_WORK_END,      /* finished, stopped or failed: see hx_run_outcome. The last output is ready */
    HX_WORK_KINDS,
} hx_work_kind;

typedef struct {
    hx_work_kind kind;
    int32_t amount;                /* the most that can be queued now; at least 1 */
    const hx_replica_id *replicas; /* valid until the next work is asked for */
    int32_t replica_count;
    int64_t step;        /* HX_WORK_STEPS: their step count, for ending a slice at a multiple of the step quantum */
    const hx_move *move; /* HX_WORK_MOVE */
    hx_mark mark;
} hx_run_work;

/* Some of the replicas of a piece of work. */
typedef struct {
    int32_t first;
    int32_t count;
} hx_part;

#endif
