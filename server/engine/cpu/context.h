/* The CPU engine's device and context. Every call does its work before it returns, so every mark is reached. */
#ifndef HX_ENGINE_CPU_CONTEXT_H
#define HX_ENGINE_CPU_CONTEXT_H

#include "base/parallel_for.h"
#include "engine/backend.h"
#include "engine/cpu/replica.h"

typedef struct {
    hx_device base;
    int thread_count;
    hx_parallel_pool *pool;
} hx_cpu_device;

/* Pointers by id; NULL where an id is free. */
typedef struct {
    void **items;
    int32_t capacity;
    int32_t count;
    int32_t first_free; /* no lower id is free */
} hx_cpu_slots;

typedef struct {
    hx_context base;
    hx_cpu_device *device;
    const hx_system *system;
    hx_cpu_slots states;
    hx_cpu_slots replicas;
    int workspace_count; /* grows with the replicas, up to the device's threads */
    hx_cpu_workspace workspaces[];
} hx_cpu_context;

/* There must be fewer than the device's threads. */
hx_status hx_cpu_add_workspace(hx_cpu_context *cpu, hx_error *error);

/* frames.c */
hx_status hx_cpu_evaluate_frames(hx_context *context, const hx_frames_call *call, hx_error *error);
int32_t hx_cpu_frames_at_once(const hx_context *context);

/* The calls that are shared out over the threads, in calls.c. */
hx_status hx_cpu_call_constrain(hx_context *context, const hx_replica_id *replicas, int32_t count, hx_error *error);
hx_status hx_cpu_call_step(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                           hx_step_probe *probes, hx_error *error);
hx_status hx_cpu_call_minimize_begin(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                     double tolerance, int32_t max_evaluations, hx_error *error);
hx_status hx_cpu_call_minimize(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t evaluations,
                               hx_minimize_progress *progress, hx_error *error);
hx_status hx_cpu_call_evaluate(hx_context *context, const hx_query *queries, int32_t count, hx_error *error);
hx_status hx_cpu_call_energy_rows(hx_context *context, const hx_energy_row *rows, int32_t count, hx_error *error);

#endif
