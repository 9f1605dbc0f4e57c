/* An activity is what a worker schedules: a run, or a client's request. Its type says what it wants next, and queues
 * that work. */
#ifndef HX_SCHEDULER_ACTIVITY_H
#define HX_SCHEDULER_ACTIVITY_H

#include "base/task.h"
#include "sampling/run.h"
#include "scheduler/cost.h"

typedef struct hx_worker hx_worker;
typedef struct hx_activity hx_activity;

/* A System on one worker at one precision. Its context is opened when it is needed, and closed to make room. */
typedef struct hx_resident hx_resident;

/* One user's use of one device. Only that device's worker touches it. */
typedef struct {
    double seconds;
    int runs;          /* that are admitted */
    double last_claim; /* when runs last had to make room for this user; 0: never */
} hx_share;

/* States and replicas that stay in a context between activities. While no activity uses them, the worker may evict them
 * to the host's memory to make room. */
typedef struct hx_evictable hx_evictable;
struct hx_evictable {
    /* Both callbacks move everything, or on failure nothing. */
    hx_status (*restore)(hx_evictable *, hx_context *, hx_error *);
    hx_status (*evict)(hx_evictable *, hx_context *, hx_error *);
    int32_t replica_count;
    int32_t state_count;
    /* Only the worker's thread uses these. */
    bool on_device;
    int activities;
    double last_used;
    hx_cost cost; /* of the costliest frame that any of its replicas was given */
    LIST_ENTRY(hx_evictable) link;
};

/* The worker calls these on its thread. They have the contracts of their namesakes in sampling/run.h. */
typedef struct {
    /* Puts the activity's own states and replicas in the context; on failure, none of them. May be NULL. */
    hx_status (*begin)(hx_activity *, hx_error *);
    /* After HX_WORK_WAIT, the next call comes only once the mark is reached. */
    hx_status (*next)(hx_activity *, hx_run_work *, hx_error *);
    /* Queues any work but steps. If there are several activities, `joins` has accepted them, and each gets all it
     * asked. A minimisation or a move is for the activity's `part` alone, and its unit is done only with the last
     * part. */
    hx_status (*queue)(hx_activity *const *, int count, int32_t amount, hx_error *);
    /* Whether all the energies that two activities of this type want can go in one call. May be NULL. */
    bool (*joins)(const hx_activity *, const hx_activity *);
    void (*stepped)(hx_activity *, int32_t steps);
    /* Follows any begin that succeeded. The device has done all that the activity queued. May be NULL. */
    void (*end)(hx_activity *);
} hx_activity_type;

#define HX_METHOD_BIT(method) (1U << (method))

enum { HX_SLICES_IN_FLIGHT = 8, HX_ACTIVITY_EVICTABLES = 2 };

struct hx_activity {
    /* Set before it is submitted. */
    hx_task task; /* its `done` is called once the activity has ended */
    const hx_activity_type *type;
    hx_resident *resident;
    hx_share *share;
    const void *client;                               /* a request's connection; only ever compared */
    hx_evictable *evictables[HX_ACTIVITY_EVICTABLES]; /* that it needs on the device, or NULL */
    int32_t new_replicas;                             /* room that it needs until it ends */
    int32_t new_states;
    int32_t frames;    /* evaluations of frames: the worker then sets new_replicas, to the scratch for them */
    unsigned methods;  /* that must be ready before it begins, as bits */
    uint64_t settings; /* a hash of all that the cost of a unit of HX_WORK_REQUEST depends on */
    hx_workload workload;
    hx_coordinates_view frame; /* that its new replicas start from, until it begins; its positions may be NULL */
    hx_cost cost; /* zero leaves it to the worker, which goes by `frame` or by the first evictable allocation */
    bool is_run;
    bool is_probe;     /* it only finds out whether it could ever be admitted, and never begins */
    bool can_rotate;   /* it may be stopped to make room, and then resumes from its checkpoint */
    bool is_first_try; /* of a run that can rotate: it has never been on a device */

    /* Any thread may use these at any time. */
    atomic_bool stop;             /* end early, as HX_CANCELLED */
    atomic_bool held;             /* it keeps its memory, but gets no slices */
    atomic_bool suspect;          /* a run that may have failed the device, and so runs in isolation */
    atomic_bool crowded_out;      /* it waits for memory */
    _Atomic double awaited_since; /* when its work on the device last made progress; 0: it has none there */

    /* Only the worker writes these, until the activity has ended. */
    hx_context *context;
    hx_error outcome;
    _Atomic double device_seconds; /* any thread may read it */
    uint64_t replica_bytes;
    bool on_failed_device; /* it had work on the device when that failed */
    bool alone;            /* and no other activity had work there */
    hx_run_work work;
    hx_part part;            /* that is being queued */
    int32_t parted;          /* how many replicas have had the unit of work that is being done in parts */
    hx_part part_to_recheck; /* whose frames may cost far more than `cost`, until they have been looked at */
    double work_since;       /* as awaited_since, which hides it while the CPU is busy with another activity */
    double crowded_since;    /* 0: it has never waited for memory */
    double admitted;
    uint64_t considered_in;              /* which pass of admission */
    uint64_t refused_at;                 /* worker->departures + 1 when the device last had no memory for it */
    bool has_claim;                      /* no other run may take the room that it waits for */
    bool is_urgent;                      /* the claim may cut other runs' turns short */
    bool is_displaced;                   /* it must stop, to make room for a claim */
    bool is_discounted;                  /* hx_activity_could_fit counts its room as free */
    bool is_stepping;                    /* its last slice was steps, or the energies that follow them */
    int32_t stepped_replicas;            /* in that slice of steps */
    int turns;                           /* the slices that it has had to itself */
    float portions[HX_SLICES_IN_FLIGHT]; /* its part of each slice that is in flight */
    TAILQ_ENTRY(hx_activity) link;
};

typedef TAILQ_HEAD(hx_activity_list, hx_activity) hx_activity_list;

static inline bool hx_activity_is_at_last_part(const hx_activity *activity) {
    return activity->part.first + activity->part.count == activity->work.replica_count;
}

/* ---- On the worker's thread ---- */

bool hx_activity_must_stop(const hx_activity *activity);

/* Whether the activity must not begin or work now, for a reason other than its user's share. */
bool hx_activity_is_held(const hx_activity *activity);

bool hx_activity_needs(const hx_activity *activity, const hx_evictable *evictable);

/* Hands back an activity that is in no list. */
void hx_activity_return(hx_activity *activity);

#endif
