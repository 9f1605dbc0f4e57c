/* What the worker's files share. All of it belongs to the worker's thread, unless it is atomic. */
#ifndef HX_SCHEDULER_WORKER_PRIVATE_H
#define HX_SCHEDULER_WORKER_PRIVATE_H

#include "base/log.h"
#include "scheduler/worker.h"

typedef TAILQ_HEAD(hx_activity_list, hx_activity) hx_activity_list;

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

/* While one is under way, the context stays open, and the activities that lack any method stay waiting. */
typedef struct {
    bool is_under_way;
    hx_method method;
    pthread_t thread;
    hx_task ended;
    hx_error error;
} hx_preparation;

/* A client whose steps were answered lately, and that is likely to ask for more. */
typedef struct {
    const void *client;
    int32_t replicas; /* that it has not asked for again */
    int32_t misses;   /* times that it was waited for in vain */
} hx_expected_client;

enum { HX_MOST_EXPECTED_CLIENTS = 256 };

typedef struct {
    int count;
    hx_expected_client clients[HX_MOST_EXPECTED_CLIENTS];
    double last_traffic;
    bool is_over; /* the wait after the last traffic */
} hx_gathering;

struct hx_resident {
    hx_worker *worker;
    const hx_system *system;
    hx_precision precision;
    TAILQ_ENTRY(hx_resident) link; /* while its context is open or opening */

    hx_context *context;
    hx_context_info info; /* as of the last time that the context was open */
    bool has_info;
    int32_t replica_count; /* that are in the context, or reserved */
    int32_t state_count;
    LIST_HEAD(, hx_evictable) evictables; /* that are on the device */
    double last_used;

    bool opening;
    bool just_opened; /* and its activities have not been considered since */
    pthread_t opener;
    hx_task opened;
    hx_context *opened_context;
    hx_error open_error;
    uint64_t refused_at; /* worker->departures + 1 when the device last had no memory for it */
    unsigned ready_methods;
    hx_preparation preparation;
    bool has_scratch; /* of frames that were evaluated */

    hx_activity_list activities; /* that have begun */
    hx_slice slices[HX_SLICES_IN_FLIGHT];
    int first_slice;
    int slice_count;
    hx_paces paces;
    hx_gathering gathering;
};

struct hx_worker {
    hx_worker_options options;
    pthread_t thread;
    hx_queue inbox;
    hx_task wake, quit, failure_notice;
    atomic_bool wake_pending;
    atomic_bool winding_down;
    bool quitting;
    bool is_gpu;
    int threads;          /* so many replicas take as long as one, by the estimate */
    double limit_seconds; /* of work that cannot be cut */
    double wait_seconds;  /* within which a user gets room */
    hx_error failure;     /* of the device */

    hx_activity_list waiting; /* for admission, oldest first */
    bool admission_due;
    uint64_t admissions;                 /* counts the passes over `waiting` */
    uint64_t memory_measured_in;         /* the last pass that asked the device what is free */
    double next_admission;               /* when it is due anyway, since something waits for memory; or 0 */
    uint64_t departures;                 /* counts the times that room was freed */
    TAILQ_HEAD(, hx_resident) residents; /* the one that has waited longest for a slice is first */

    double charged_until;
    double floor_seconds;            /* the least share of any user with work; it never falls */
    const hx_activity *isolated_run; /* only ever compared: it may have ended */
    bool isolated_run_waits;
    double last_event;
    double wake_by; /* the end of a gathering, or 0 */

    /* Room for one batch. */
    hx_activity **batch;
    size_t batch_capacity;
    hx_replica_id *batch_replicas;
    size_t batch_replica_capacity;

    _Atomic uint64_t bytes_in_use;
    _Atomic int32_t system_count, replica_count;
    _Atomic double busy_seconds, last_progress;
    _Atomic double first_awaited_since, second_awaited_since, excused_seconds;
};

/* ---- worker.c ---- */

/* Ends an activity that has begun, with `error` as its outcome if there is one. */
void hx_activity_finish(hx_activity *activity, const hx_error *error);

/* Hands back an activity that is in no list. */
void hx_activity_return(hx_activity *activity);

/* ---- suspects.c ---- */

/* Call it with any error from the engine. `caller` is the activity that made the call, or NULL. */
void hx_worker_note_error(hx_worker *worker, hx_activity *caller, const hx_error *error);

/* A suspect neither begins nor works until no other run has work on the device, and other runs wait for it. */
void hx_worker_choose_isolated_run(hx_worker *worker);

/* Tells the loop whose work the device has, in case the worker never gets to say more. `callers` are about to call
 * the engine, for an estimated `seconds`. */
void hx_worker_publish_suspects(hx_worker *worker, hx_activity *const *callers, int count, double seconds);

/* ---- residency.c ---- */

typedef struct {
    int32_t replicas;
    int32_t states;
} hx_occupancy;

uint64_t hx_context_cost(const hx_context_info *info, hx_occupancy size);

/* On the whole device, with `more` in `grown`. */
uint64_t hx_worker_bytes_taken(const hx_worker *worker, const hx_resident *grown, hx_occupancy more);

/* Says that the context has gained so many, or lost them. */
void hx_resident_account(hx_resident *resident, int32_t replicas, int32_t states);

/* Says that the context's own memory may have changed. */
void hx_resident_measure(hx_resident *resident);

/* Ends its waiting activities that need all of these methods. */
void hx_resident_refuse_waiting(hx_resident *resident, unsigned methods, const hx_error *error);

/* Its waiting activities are considered again, or refused, once the context has opened or failed to. */
hx_status hx_resident_start_opening(hx_resident *resident, hx_error *error);

/* Whether its context is open, with nothing in it. */
bool hx_resident_is_empty(const hx_resident *resident);

/* Whether anything is under way that will free room when it ends. */
bool hx_worker_is_occupied(const hx_worker *worker);

bool hx_activity_needs(const hx_activity *activity, const hx_evictable *evictable);

/* Sends away the one thing that has been idle longest, and that `newcomer` (or NULL) does not need. */
bool hx_worker_make_some_room(hx_worker *worker, const hx_activity *newcomer);

void hx_worker_close_idle_contexts(hx_worker *worker, double now);

/* ---- preparation.c ---- */

bool hx_activity_lacks_methods(const hx_activity *activity);

/* Of one method that it lacks. The waiting activities are considered again, or refused, once that has ended. */
hx_status hx_activity_start_preparing(const hx_activity *activity, hx_error *error);

/* ---- admission.c ---- */

/* Begins the waiting activities that fit, and ends those that never will. */
void hx_worker_admit(hx_worker *worker);

/* Gives up the room of an activity that has ended. */
void hx_activity_vacate(hx_activity *activity);

/* Whether it would fit once all that is idle had been sent away, and the discounted runs had left. */
bool hx_activity_could_fit(const hx_activity *activity);

/* ---- rotation.c ---- */

/* The waiting activity that no run may pass any more, or NULL. */
hx_activity *hx_worker_find_claimant(hx_worker *worker, double now);

/* Stops as few runs as will make room for it, once they have had their turn. */
void hx_worker_displace_for(const hx_activity *claimant, double now);

/* ---- activity_cost.c ---- */

/* Settles the cost of an activity that is about to be admitted, and refuses it if that is too high. */
hx_status hx_activity_settle_cost(hx_activity *activity, hx_error *error);

/* For one unit of its present work, for one replica. */
double hx_activity_unit_cost(const hx_activity *activity);

/* Estimates its cost anew from the frames of its `part_to_recheck`, if it has one, and refuses it if that has become
 * too high. */
hx_status hx_activity_revise_cost(hx_activity *activity, hx_error *error);

/* ---- gathering.c ---- */

void hx_gathering_note_answer(hx_gathering *gathering, const void *client, int32_t replicas);
void hx_gathering_note_arrival(hx_gathering *gathering, const void *client, int32_t replicas);

/* Until when steps that will take this long should wait for other clients; 0: they may go. */
double hx_gathering_end(hx_gathering *gathering, double step_seconds);

/* ---- pace.c ---- */

/* For a slice of which the class, the replicas and the unit's cost are known. With nothing learnt yet it is the
 * estimate, but a whole slice's time at least. */
double hx_pace_unit_seconds(hx_paces *paces, const hx_slice *slice, int threads);
void hx_pace_learn(hx_paces *paces, const hx_slice *slice, double now);

/* ---- slices.c ---- */

/* Shares out the time since the last call between the slices that were in flight. */
void hx_worker_charge(hx_worker *worker, double now);

/* Finds what the choice of slices depends on: the least share, and the suspect that runs alone. */
void hx_worker_survey(hx_worker *worker);

/* Whether it must not begin or work now, for a reason other than its share. */
bool hx_activity_is_held(const hx_activity *activity);

/* These say whether they did anything. */
bool hx_resident_retire_slices(hx_resident *resident);
bool hx_resident_queue_energies(hx_resident *resident);
bool hx_resident_queue_bulk(hx_resident *resident);

/* When the oldest slice in flight should end. */
double hx_resident_next_finish(const hx_resident *resident);

#endif
