/* A worker is the thread that drives one device. It admits activities (runs, and clients' requests) when there is room
 * for them, and gives them the device in slices: fairly between users, and together where they share a System. */
#ifndef HX_SCHEDULER_WORKER_H
#define HX_SCHEDULER_WORKER_H

#include "base/task.h"
#include "config/config.h"
#include "sampling/run.h"
#include "scheduler/cost.h"

typedef struct hx_worker hx_worker;
typedef struct hx_activity hx_activity;

/* A System on one worker at one precision. Its context is opened when it is needed, and closed to make room. */
typedef struct hx_resident hx_resident;

/* One user's account with one worker, which alone touches it. */
typedef struct {
    double seconds;
    int runs;          /* that are admitted */
    double last_claim; /* when runs last had to make room for this user; 0: never */
} hx_share;

/* What stays in a context between activities. While no activity uses it, it may be sent to the host to make room. */
typedef struct hx_evictable hx_evictable;
struct hx_evictable {
    /* Each is all or nothing. */
    hx_status (*restore)(hx_evictable *, hx_context *, hx_error *);
    hx_status (*evict)(hx_evictable *, hx_context *, hx_error *);
    int32_t replica_count;
    int32_t state_count;
    /* The worker's own. */
    bool on_device;
    int activities;
    double last_used;
    hx_cost cost; /* of the costliest frame that any of its replicas was given */
    LIST_ENTRY(hx_evictable) link;
};

/* The worker calls these on its thread. They have the contracts of their namesakes in sampling/run.h. */
typedef struct {
    /* On failure, it leaves nothing in the context. May be NULL. */
    hx_status (*begin)(hx_activity *, hx_error *);
    /* After HX_WORK_WAIT, the next call comes only once the mark is reached. */
    hx_status (*next)(hx_activity *, hx_run_work *, hx_error *);
    /* Any work but steps. If there are several activities, `joins` has accepted them, and each gets all it asked.
     * A minimisation or a move is for the activity's `part` alone, and its unit is done only with the last part. */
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
    uint64_t settings; /* a hash of all that the cost of a move, or of a unit of HX_WORK_REQUEST, depends on */
    hx_workload workload;
    hx_coordinates_view frame; /* that its new replicas start from, until it begins; its positions may be NULL */
    hx_cost cost; /* zero leaves it to the worker, which goes by `frame` or by the first evictable allocation */
    bool is_run;
    bool is_probe;     /* it only finds out whether it could ever be admitted, and never begins */
    bool can_rotate;   /* if it is stopped to make room, it comes back and goes on from its checkpoint */
    bool is_first_try; /* of a run that can rotate: it has never been on a device */

    /* Any thread may use these at any time. */
    atomic_bool stop;             /* end early, as HX_CANCELLED */
    atomic_bool held;             /* keep its place, but give it no work */
    atomic_bool suspect;          /* a run that no other run may work beside */
    atomic_bool crowded_out;      /* it waits for memory */
    _Atomic double awaited_since; /* when the device was last seen to get on with its work; 0: it has none there */

    /* The worker's, until it has ended. */
    hx_context *context;
    hx_error outcome;
    _Atomic double device_seconds; /* any thread may read it */
    uint64_t replica_bytes;
    bool on_failed_device; /* it had work on the device when that failed */
    bool alone;            /* and nothing else had */
    hx_run_work work;
    hx_part part;            /* that is being queued */
    int32_t parted;          /* the replicas that have had a unit of work that the rest have yet to get */
    hx_part part_to_recheck; /* whose frames may cost far more than `cost`, until they have been looked at */
    double work_since;       /* as awaited_since, which hides it while the CPU is busy with another activity */
    double crowded_since;    /* 0: it has never waited for memory */
    double admitted;
    uint64_t considered_in;              /* which pass of admission */
    uint64_t refused_at;                 /* as a resident's */
    bool has_claim;                      /* to the room that it waits for */
    bool is_urgent;                      /* the claim may cut other runs' turns short */
    bool is_displaced;                   /* by a claim: it stops */
    bool is_discounted;                  /* its room counts as free, in a reckoning of what could fit */
    bool is_stepping;                    /* its last slice was steps, or the energies that follow them */
    int32_t stepped_replicas;            /* in that slice of steps */
    int turns;                           /* the slices that it has had to itself */
    float portions[HX_SLICES_IN_FLIGHT]; /* its part of each slice that is in flight */
    TAILQ_ENTRY(hx_activity) link;
};

typedef struct {
    hx_device *device; /* it must outlive the worker */
    uint64_t memory_bytes;
    double memory_part; /* unless 0, memory_bytes grows to this part of what other programs leave of the device */
    hx_completion_queue *completions;
    void (*on_failure)(void *context, const hx_error *error); /* on the loop, once, if the device is poisoned */
    void *context;
} hx_worker_options;

hx_status hx_worker_start(const hx_worker_options *options, hx_worker **worker, hx_error *error);

/* Its activities must have ended, and its residents be closed. */
void hx_worker_stop(hx_worker *worker);

/* ---- From the loop ---- */

void hx_worker_submit(hx_activity *activity);

/* Call it before any activity is submitted. A private daemon's worker refuses no cost and rotates no run. */
void hx_worker_configure(hx_worker *worker, const hx_config *config);

/* Runs task->work on the worker's thread, between slices. */
void hx_worker_send(hx_worker *worker, hx_task *task);

/* Call it after changing an activity's flags. */
void hx_worker_wake(hx_worker *worker);

/* Stops every activity, present and future. */
void hx_worker_wind_down(hx_worker *worker);

typedef struct {
    uint64_t bytes_in_use;
    int32_t systems;
    int32_t replicas;
    double busy_seconds;
    double stalled_seconds;      /* since the worker last idled, or since it saw the oldest work on the device get on */
    double excused_seconds;      /* of those, which the work on the device may well need */
    double second_awaited_since; /* the second earliest awaited_since of any activity, or infinity */
} hx_worker_figures;

hx_worker_figures hx_worker_describe(hx_worker *worker);

/* NULL if memory ran out. The System must outlive it. */
hx_resident *hx_resident_create(hx_worker *worker, const hx_system *system, hx_precision precision);

/* ---- On any thread ---- */

hx_cost_model hx_worker_cost_model(const hx_worker *worker, hx_precision precision);

/* Estimates what a frame costs, and keeps that in `costliest` if it is the most so far. */
void hx_resident_weigh_frame(const hx_resident *resident, const hx_coordinates_view *frame, hx_cost *costliest);

/* The same, but it refuses a frame whose steps would be too long, and then leaves `costliest` as it was. */
hx_status hx_resident_check_frame(const hx_resident *resident, const hx_coordinates_view *frame, hx_cost *costliest,
                                  hx_error *error);

/* Sets the workload and the frame of a run, or of its probe. `start` is NULL for a run that resumes. */
void hx_activity_describe_run(hx_activity *activity, const hx_run_spec *plan, const hx_run_start *start);

static inline bool hx_activity_is_at_last_part(const hx_activity *activity) {
    return activity->part.first + activity->part.count == activity->work.replica_count;
}

/* ---- On the worker's thread ---- */

bool hx_activity_must_stop(const hx_activity *activity);

/* It must have no activities and no evictable allocations. */
void hx_resident_destroy(hx_resident *resident);

/* The context that the evictable allocation is in, or NULL while it is on the host. */
hx_context *hx_evictable_context(const hx_resident *resident, const hx_evictable *evictable);

/* Says that an evictable allocation has gained or lost replicas. */
void hx_evictable_resize(hx_resident *resident, hx_evictable *evictable, int32_t replica_count);

/* Says that an evictable allocation has taken all it had out of the context, for good. */
void hx_evictable_release(hx_resident *resident, hx_evictable *evictable);

#endif
