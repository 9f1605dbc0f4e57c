/* The CUDA engine's own view of a device and a context. */
#ifndef HX_CUDA_CONTEXT_CONTEXT_H
#define HX_CUDA_CONTEXT_CONTEXT_H

#include "core/records.h"
#include "engine/backend.h"
#include "engine/cuda/codegen/program.h"
#include "engine/cuda/driver/queue.h"
#include "engine/cuda/forces/pme/mesh.h"
#include "engine/cuda/tuning/shapes.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    hx_device base;
    CUdevice handle;
    CUcontext primary;
    int sm;
    bool graphs_can_overlap; /* the card has dependent launches, and the driver can capture them into graphs */
    char *cache_directory;
    _Atomic(const void *) last_stepped; /* the context: see tuner.c */
} hx_cuda_device;

typedef struct {
    CUdeviceptr memory; /* 0: the id is free */
    const hx_state *state;
} hx_cuda_state;

/* See methods/switching.h. */
typedef struct {
    CUdeviceptr memory;
    hx_schedule_timing timing;
    hx_state_id states[];
} hx_cuda_schedule;

typedef struct {
    CUdeviceptr memory; /* 0: the id is free */
    hx_state_id state;
    hx_cuda_schedule *schedule; /* or NULL */
    uint64_t seed;
    bool needs_sort; /* it was written, and not used since */
    /* The host's copies of two counts, which say when to sort and to try a volume move. They keep counting after a
     * fault has stopped the replica, which then needs neither. */
    int64_t step;
    int64_t evaluations;
} hx_cuda_replica;

/* The independent parts of a force evaluation run side by side. */
typedef enum { HX_BRANCH_PAIRS, HX_BRANCH_TERMS, HX_BRANCH_GROUP_PAIRS, HX_BRANCHES } hx_branch;

/* A stream, and the scratch memory of the replicas that go through its launches together. While one workspace waits on
 * a short kernel, another keeps the card busy. */
typedef struct {
    CUstream stream;
    CUevent done;
    CUstream branches[HX_BRANCHES];
    CUevent fork, joins[HX_BRANCHES];
    int32_t replica_capacity;
    CUdeviceptr memory;
    hx_launch launch; /* with the topology and the pointers into `memory` */
    CUdeviceptr mesh_scratch;
} hx_workspace;

/* The CUDA graph of one sort period of steps, and the launches that it stands for. */
typedef struct {
    const hx_workspace *workspace;
    int32_t batch_size;
    uint32_t volume_moves, switch_moves; /* a bit for each step */
    hx_shapes shapes;
    hx_launch launch;
    CUgraphExec executable; /* NULL if these steps have been asked for just once */
    uint64_t last_used;
} hx_step_graph;

typedef struct hx_extension_type hx_extension_type;

/* See extension.h. */
typedef struct {
    pthread_mutex_t lock; /* held while it opens */
    void *self;
} hx_extension;

enum { HX_STEP_GRAPHS_KEPT = 32, HX_SCRATCH_REPLICAS = 2 * HX_MAX_BATCH_SIZE };

typedef struct {
    hx_context base;
    hx_cuda_device *device;
    hx_layout layout;
    hx_program program;
    hx_mesh *mesh, *prolate_mesh, *dispersion_mesh; /* or NULL */
    hx_queue queue;                                 /* its stream is the first workspace's */
    hx_topology topology;
    hx_size_record sizes;
    char snapshot_tag[sizeof((hx_context_info *)0)->snapshot_tag];

    hx_cuda_state *states;
    hx_cuda_replica *replicas;
    int32_t state_capacity, replica_capacity, state_count, replica_count;
    hx_replica_id scratch_replicas[HX_SCRATCH_REPLICAS]; /* see frames.c */
    int32_t scratch_count;

    hx_shapes shapes; /* the tuner's choice during a call for steps, and otherwise the usual ones */
    struct hx_tuner *tuner;

    hx_workspace workspaces[HX_WORKSPACES];
    hx_step_graph graphs[HX_STEP_GRAPHS_KEPT];
    uint64_t graph_clock;

    hx_extension extensions[HX_METHODS];
} hx_cuda_context;

extern const hx_backend hx_cuda_backend;

/* Every call starts here: it makes the device current on this thread. */
hx_status hx_cuda_enter(hx_context *base, hx_cuda_context **context, hx_error *error);

size_t hx_cuda_real_bytes(const hx_cuda_context *context);

hx_status hx_cuda_mark(hx_context *base, hx_mark *mark, hx_error *error);
hx_status hx_cuda_poll(hx_context *base, hx_mark mark, bool *reached, hx_error *error);
hx_status hx_cuda_wait(hx_context *base, hx_mark mark, hx_error *error);

/* Queues a copy of `header`, and after it of `values` in the context's precision. */
hx_status hx_cuda_upload(hx_cuda_context *context, CUdeviceptr to, const void *header, size_t header_bytes,
                         const double *values, size_t count, hx_error *error);

#endif
