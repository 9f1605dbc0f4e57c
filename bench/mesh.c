/* Times PME's reciprocal solve on the first GPU, in mixed precision: the fused kernels against cuFFT, grid by grid.
 * Each figure is the best of several launches of a graph that holds many solves in a row. */
#include "engine/cuda/mesh_plan.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { SOLVES_PER_GRAPH = 20, LAUNCHES = 4, MAX_GRIDS = 12, BOX_REALS = 6, MAX_VARIANTS = 16 };

static const int32_t sizes[][3] = {{27, 27, 20}, {56, 56, 56}, {80, 80, 56}};
static const int counts[] = {1, 3, MAX_GRIDS};
enum { SIZE_COUNT = sizeof sizes / sizeof *sizes };

typedef struct {
    const char *name;
    hx_mesh_options options;
    hx_mesh_plan plan;
    hx_mesh *mesh;
    pthread_t opener;
    hx_error error;
} variant;

static CUcontext context;
static CUstream stream;
static CUevent started, ended;

static void *open_variant(void *argument) {
    variant *each = argument;
    hx_cu.cuCtxSetCurrent(context);
    hx_mesh_open_planned(&each->options, &each->plan, &each->mesh, &each->error);
    return NULL;
}

/* The first is cuFFT, which the others are checked against. Compiling takes most of the time, so it has threads. */
static int start_variants(const int32_t size[3], size_t shared_bytes_limit, variant *variants) {
    const hx_mesh_options options = {.size = {size[0], size[1], size[2]}, .alpha = 2.92};
    const hx_mesh_plan chosen = hx_mesh_plan_choose(&options, shared_bytes_limit);
    int count = 0;
#define VARIANT(title, ...)                                                                                            \
    {                                                                                                                  \
        hx_mesh_plan plan = chosen;                                                                                    \
        __VA_ARGS__;                                                                                                   \
        variants[count++] = (variant){.name = title, .options = options, .plan = plan};                                \
    }
#define SWAP(axis) (plan.first_radix[axis] = size[axis] / plan.first_radix[axis])
    VARIANT("cuFFT", plan.fused = false)
    VARIANT("fused", )
#define DENSE(threads) plan.tile_blocks = (threads) / hx_mesh_plan_shape(&plan).tile_threads
    VARIANT("late", plan.early = 0)
    VARIANT("1024", DENSE(1024))
    VARIANT("late 1280", plan.early = 0, DENSE(1280))
    VARIANT("tile 32", plan.tile_columns = 32)
    VARIANT("late tile 32", plan.early = 0, plan.tile_columns = 32)
    VARIANT("swap x", SWAP(0))
    VARIANT("swap y", SWAP(1))
    VARIANT("swap z", SWAP(2))
    VARIANT("swap yz", SWAP(1), SWAP(2))
    for (int i = 0; i < count; i++)
        pthread_create(&variants[i].opener, NULL, open_variant, &variants[i]);
    return count;
}

static hx_status time_solves(hx_mesh *mesh, const hx_mesh_batch *batch, CUdeviceptr potentials, double *microseconds,
                             hx_error *error) {
    CUgraph graph;
    CUgraphExec executable;
    HX_CUDA(hx_cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (int i = 0; i < SOLVES_PER_GRAPH; i++)
        HX_TRY(hx_mesh_solve(mesh, batch, potentials, error));
    HX_CUDA(hx_cu.cuStreamEndCapture(stream, &graph));
    HX_CUDA(hx_cu.cuGraphInstantiateWithFlags(&executable, graph, 0));
    *microseconds = INFINITY;
    for (int i = 0; i < LAUNCHES; i++) {
        float milliseconds;
        HX_CUDA(hx_cu.cuGraphLaunch(executable, stream)); /* keeps the card busy while the host queues the rest */
        HX_CUDA(hx_cu.cuEventRecord(started, stream));
        HX_CUDA(hx_cu.cuGraphLaunch(executable, stream));
        HX_CUDA(hx_cu.cuEventRecord(ended, stream));
        HX_CUDA(hx_cu.cuEventSynchronize(ended));
        HX_CUDA(hx_cu.cuEventElapsedTime(&milliseconds, started, ended));
        *microseconds = fmin(*microseconds, 1000 * milliseconds / SOLVES_PER_GRAPH);
    }
    HX_CUDA(hx_cu.cuGraphExecDestroy(executable));
    HX_CUDA(hx_cu.cuGraphDestroy(graph));
    return HX_OK;
}

/* One size's data. */
typedef struct {
    size_t points; /* in all grids */
    int32_t *charges;
    float *expected, *found;
    hx_mesh_batch batch;
    CUdeviceptr potentials;
} workload;

static hx_status prepare(workload *work, const int32_t size[3], hx_error *error) {
    const float box[BOX_REALS] = {0.11F * size[0], 0, 0.11F * size[1], 0, 0, 0.11F * size[2]};
    *work = (workload){.points = (size_t)MAX_GRIDS * size[0] * size[1] * size[2],
                       .batch = {.stream = stream, .box_stride = 256}};
    work->charges = calloc(3 * work->points, sizeof *work->charges);
    if (!work->charges)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the grids");
    work->expected = (float *)(work->charges + work->points);
    work->found = work->expected + work->points;
    for (size_t i = 0; i < work->points; i++)
        work->charges[i] = (int32_t)(mrand48() / 512);
    HX_CUDA(hx_cu.cuMemAlloc(&work->batch.charges, work->points * sizeof(int32_t)));
    HX_CUDA(hx_cu.cuMemAlloc(&work->potentials, work->points * sizeof(float)));
    HX_CUDA(hx_cu.cuMemAlloc(&work->batch.boxes, MAX_GRIDS * work->batch.box_stride));
    for (int grid = 0; grid < MAX_GRIDS; grid++)
        HX_CUDA(hx_cu.cuMemcpyHtoDAsync(work->batch.boxes + grid * work->batch.box_stride, box, sizeof box, stream));
    return HX_OK;
}

static hx_status check(const variant *each, workload *work, hx_error *error) {
    hx_mesh_batch batch = work->batch;
    batch.count = MAX_GRIDS;
    batch.overlap = true;
    HX_CUDA(hx_cu.cuMemcpyHtoDAsync(batch.charges, work->charges, work->points * sizeof(int32_t), stream));
    HX_TRY(hx_mesh_solve(each->mesh, &batch, work->potentials, error));
    float *result = each->plan.fused ? work->found : work->expected;
    HX_CUDA(hx_cu.cuMemcpyDtoHAsync(result, work->potentials, work->points * sizeof(float), stream));
    HX_CUDA(hx_cu.cuStreamSynchronize(stream));
    double squared_error = 0, squared_size = 0;
    for (size_t i = 0; i < work->points; i++) {
        squared_error += pow(result[i] - work->expected[i], 2);
        squared_size += pow(work->expected[i], 2);
    }
    const double relative = sqrt(squared_error / squared_size);
    return relative < 1e-6 ? HX_OK : hx_fail(error, HX_INTERNAL, "%s differs from cuFFT by %g", each->name, relative);
}

static hx_status measure(variant *each, workload *work, hx_error *error) {
    if (!each->mesh)
        return hx_fail(error, each->error.status, "%s: %s", each->name, each->error.message);
    HX_CUDA(hx_cu.cuMemAlloc(&work->batch.scratch, MAX_GRIDS * hx_mesh_scratch_bytes(each->mesh)));
    HX_TRY(check(each, work, error));
    printf("  %-18s", each->name);
    for (int overlap = 0; overlap <= each->plan.fused; overlap++) {
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
            double microseconds = 0;
            work->batch.count = counts[i];
            work->batch.overlap = overlap;
            HX_TRY(time_solves(each->mesh, &work->batch, work->potentials, &microseconds, error));
            printf("%8.2f", microseconds);
        }
    }
    printf("\n");
    HX_CUDA(hx_cu.cuMemFree(work->batch.scratch));
    hx_mesh_close(each->mesh);
    return HX_OK;
}

static hx_status open_card(int *shared_bytes_limit, hx_error *error) {
    char name[96];
    HX_TRY(hx_driver_load(error));
    HX_CUDA(hx_cu.cuDeviceGetName(name, sizeof name, 0));
    HX_CUDA(hx_cu.cuDevicePrimaryCtxRetain(&context, 0));
    HX_CUDA(hx_cu.cuCtxSetCurrent(context));
    HX_CUDA(hx_cu.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    HX_CUDA(hx_cu.cuEventCreate(&started, CU_EVENT_DEFAULT));
    HX_CUDA(hx_cu.cuEventCreate(&ended, CU_EVENT_DEFAULT));
    printf("%s: microseconds to solve 1, 3 and 12 grids; then the same with overlapping launches\n", name);
    return hx_current_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, shared_bytes_limit, error);
}

static hx_status run(hx_error *error) {
    static variant variants[SIZE_COUNT][MAX_VARIANTS];
    static workload workloads[SIZE_COUNT];
    int shared_bytes_limit = 0, variant_count = 0;
    HX_TRY(open_card(&shared_bytes_limit, error));
    for (int size = 0; size < SIZE_COUNT; size++)
        variant_count = start_variants(sizes[size], (size_t)shared_bytes_limit, variants[size]);
    for (int i = 0; i < SIZE_COUNT * variant_count; i++)
        pthread_join(variants[i / variant_count][i % variant_count].opener, NULL);
    for (int size = 0; size < SIZE_COUNT; size++) {
        printf("%d x %d x %d\n", sizes[size][0], sizes[size][1], sizes[size][2]);
        HX_TRY(prepare(&workloads[size], sizes[size], error));
        for (int i = 0; i < variant_count; i++)
            HX_TRY(measure(&variants[size][i], &workloads[size], error));
    }
    return HX_OK;
}

int main(void) {
    hx_error error;
    if (run(&error) == HX_OK)
        return 0;
    fprintf(stderr, "bench_mesh: %s\n", error.message);
    return 1;
}
