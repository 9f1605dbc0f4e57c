/* How long a context's work takes, by the slices that it has done. */
#ifndef HX_SCHEDULER_PACE_H
#define HX_SCHEDULER_PACE_H

#include "scheduler/activity.h"

#define HX_SLICE_SECONDS 0.010

/* Work whose units cost alike. */
typedef struct {
    hx_work_kind kind;
    uint64_t settings;
} hx_work_class;

/* Work that is queued on the device, in the units of its kind. */
typedef struct {
    hx_mark mark;
    hx_work_class class;
    int32_t amount;
    int32_t replica_count;
    bool is_solitary; /* no other activity could have shared it */
    double unit_cost; /* the estimate for one unit of one replica */
    double expected_seconds;
    double started; /* when it was queued, or when the one before it was seen to end */
    double charged_seconds;
} hx_slice;

/* What a unit of one class of work took lately, by the wall clock. */
typedef struct {
    hx_work_class class;
    double seconds; /* 0: the entry is free */
    int32_t replica_count;
    double unit_cost;
    double learnt;
} hx_pace;

enum { HX_PACES_KEPT = 32 };

typedef struct {
    hx_pace known[HX_PACES_KEPT];
} hx_paces;

/* The expected time of one unit of a slice, from its class, replicas and unit cost. Before any pace is learnt, that is
 * the cost estimate, but at least HX_SLICE_SECONDS. */
double hx_pace_unit_seconds(hx_paces *paces, const hx_slice *slice, int threads);
void hx_pace_learn(hx_paces *paces, const hx_slice *slice, double now);

#endif
