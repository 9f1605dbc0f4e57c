/* Batches: the replicas that go through the same launches, on one workspace. */
#ifndef HX_CUDA_CONTEXT_BATCH_H
#define HX_CUDA_CONTEXT_BATCH_H

#include "engine/cuda/context/context.h"

/* What local MD launches within its steps. All but the first two replace their namesakes. */
typedef struct {
    hx_kernel mark_clusters, restrain_leaders, write_sorted_positions, pair_forces, term_forces, integrate,
        integrate_constraint_blocks;
} hx_local_kernels;

typedef struct {
    hx_cuda_context *context;
    hx_workspace *workspace;
    hx_launch launch;
    int32_t size;
    int32_t items[HX_MAX_BATCH_SIZE]; /* each replica's index in the caller's list */
    int64_t phase;                    /* the value of `phases` that its replicas share: see dispatch.h */
    const hx_local_kernels *local;    /* NULL, unless its steps are local MD's */
    hx_overlap overlap;               /* of the kernels of its steps */
    bool follows_step;                /* the last kernel queued was a step's last */
} hx_batch;

/* Up to HX_MAX_BATCH_SIZE replicas on the context's own stream, for kernels that use no scratch memory. */
hx_batch hx_plain_batch(hx_cuda_context *context, const hx_replica_id *replicas, int32_t count);

/* Gives the batch a record of `bytes` for each replica, in a new staging buffer. */
hx_status hx_batch_records(hx_batch *batch, size_t bytes, size_t note_bytes, hx_staging_buffer **staging,
                           hx_error *error);

typedef struct {
    int32_t blocks;     /* for each replica; or 0, and then: */
    int32_t threads;    /* for each replica; nothing is launched for none */
    int32_t depth;      /* gridDim.z; 0 means 1 */
    CUstream stream;    /* NULL: the workspace's */
    bool overlaps;      /* may start before the kernels ahead of it end: see hx_follow_previous_kernel */
    void *arguments[3]; /* after the batch's hx_launch */
} hx_shape;

hx_status hx_batch_launch(const hx_batch *batch, const hx_kernel *kernel, hx_shape shape, hx_error *error);

/* HX_LAUNCH(batch, kernel, .blocks = 1) returns from the calling function on failure. */
#define HX_LAUNCH(batch, kernel, ...)                                                                                  \
    HX_TRY(hx_batch_launch(batch, &(batch)->context->program.kernel, (hx_shape){__VA_ARGS__}, error))

/* The same for a kernel that local MD has its own version of. */
#define HX_LAUNCH_IN_STEP(batch, kernel, ...)                                                                          \
    HX_TRY(hx_batch_launch(batch, (batch)->local ? &(batch)->local->kernel : &(batch)->context->program.kernel,        \
                           (hx_shape){__VA_ARGS__}, error))

/* In a profiled batch, ends a phase: an hx_phase, HX_PHASES for one that holds no work, or -1 to start the clock. */
#define HX_STAMP(batch, phase)                                                                                         \
    HX_LAUNCH(batch, stamp_phase, .blocks = ((batch)->launch.flags & HX_LAUNCH_PROFILED) != 0,                         \
              .arguments = {&(int32_t){phase}})

#endif
