/* What is on the device, and what it takes. To make room, idle scratch is freed, empty contexts close, and
 * idle evictable allocations go to the host, the longest unused first. */
#ifndef HX_SCHEDULER_RESIDENCY_H
#define HX_SCHEDULER_RESIDENCY_H

#include "scheduler/activity.h"

/* ---- From the loop ---- */

/* NULL if memory ran out. The System must outlive the resident. */
hx_resident *hx_resident_create(hx_worker *worker, const hx_system *system, hx_precision precision);

/* ---- On the worker's thread ---- */

/* The resident must have no activities and no evictable allocations. */
void hx_resident_destroy(hx_resident *resident);

/* The context that the evictable allocation is in, or NULL while it is on the host. */
hx_context *hx_evictable_context(const hx_resident *resident, const hx_evictable *evictable);

/* Says that an evictable allocation has gained or lost replicas. */
void hx_evictable_resize(hx_resident *resident, hx_evictable *evictable, int32_t replica_count);

/* Says that an evictable allocation has taken all it had out of the context, for good. */
void hx_evictable_release(hx_resident *resident, hx_evictable *evictable);

/* ---- For the rest of the scheduler ---- */

typedef struct {
    int32_t replicas;
    int32_t states;
} hx_occupancy;

uint64_t hx_context_cost(const hx_context_info *info, hx_occupancy size);

/* The bytes that all open contexts would take, with `more` added to `grown`, which may be NULL. */
uint64_t hx_worker_bytes_taken(const hx_worker *worker, const hx_resident *grown, hx_occupancy more);

/* Records that the context has gained so many replicas and states, or lost them. */
void hx_resident_account(hx_resident *resident, int32_t replicas, int32_t states);

/* Asks the context again how much memory it takes. */
void hx_resident_measure(hx_resident *resident);

/* Ends the resident's waiting activities that need all of these methods. */
void hx_resident_refuse_waiting(hx_resident *resident, unsigned methods, const hx_error *error);

/* Opens the context on another thread. The resident's waiting activities are then considered again, or refused. */
hx_status hx_resident_start_opening(hx_resident *resident, hx_error *error);

/* Whether the context is open, with nothing in it. */
bool hx_resident_is_empty(const hx_resident *resident);

/* Whether anything is under way that will free room when it ends. */
bool hx_worker_is_occupied(const hx_worker *worker);

/* Frees one idle thing that `newcomer` (or NULL) does not need: an empty context, scratch, or the least recently used
 * evictable allocation. False if nothing was freed. */
bool hx_worker_make_some_room(hx_worker *worker, const hx_activity *newcomer);

void hx_worker_close_idle_contexts(hx_worker *worker, double now);

#endif
