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

/* The context must have fewer workspaces than the device has threads. */
hx_status hx_cpu_add_workspace(hx_cpu_context *cpu, hx_error *error);

#endif
