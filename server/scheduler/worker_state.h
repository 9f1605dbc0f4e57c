/* The data of a worker and of its residents, for the scheduler's own files. All of it belongs to the worker's thread,
 * unless it is atomic. */
#ifndef HX_SCHEDULER_WORKER_STATE_H
#define HX_SCHEDULER_WORKER_STATE_H

#include "scheduler/gathering.h"
#include "scheduler/pace.h"
#include "scheduler/preparation.h"
#include "scheduler/worker.h"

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
    bool has_scratch; /* the context keeps scratch from evaluating frames */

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
    hx_task_queue inbox;
    hx_task wake, quit, failure_notice;
    atomic_bool wake_pending;
    atomic_bool winding_down;
    bool quitting;
    bool is_gpu;
    int threads;          /* replicas that run in parallel, and so take as long as one */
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

#endif
