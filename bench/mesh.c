/* Times PME's reciprocal solve on the first GPU, in mixed precision: the fused kernels against cuFFT, grid by grid.
 * Each figure is the best of several launches of a graph that holds many solves in a row. */
#include "engine/cuda/forces/pme/mesh_layout.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SOLVES_PER_GRAPH = 20, LAUNCHES = 4, MAX_GRIDS = 12, BOX_REALS = 6 };

static const int32_t sizes[][3] = {{27, 27, 20}, {56, 56, 56}, {80, 80, 56}};
static const int counts[] = {1, 3, MAX_GRIDS};
enum { SIZE_COUNT = sizeof sizes / sizeof *sizes };

static CUstream stream;
static CUevent started, ended;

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

/* cuFFT goes first, and gives what is expected. */
static hx_status check(hx_mesh *mesh, bool fused, workload *work, hx_error *error) {
    hx_mesh_batch batch = work->batch;
    batch.count = MAX_GRIDS;
    batch.overlap = true;
    HX_CUDA(hx_cu.cuMemcpyHtoDAsync(batch.charges, work->charges, work->points * sizeof(int32_t), stream));
    HX_TRY(hx_mesh_solve(mesh, &batch, work->potentials, error));
    float *result = fused ? work->found : work->expected;
    HX_CUDA(hx_cu.cuMemcpyDtoHAsync(result, work->potentials, work->points * sizeof(float), stream));
    HX_CUDA(hx_cu.cuStreamSynchronize(stream));
    double squared_error = 0, squared_size = 0;
    for (size_t i = 0; i < work->points; i++) {
        squared_error += pow(result[i] - work->expected[i], 2);
        squared_size += pow(work->expected[i], 2);
    }
    const double relative = sqrt(squared_error / squared_size);
    return relative < 1e-6 ? HX_OK : hx_fail(error, HX_INTERNAL, "the fused kernels differ from cuFFT by %g", relative);
}

static hx_status measure(const int32_t size[3], bool fused, int shared_bytes_limit, workload *work, hx_error *error) {
    const hx_mesh_options options = {.size = {size[0], size[1], size[2]}, .alpha = 2.92};
    hx_mesh_layout layout = hx_mesh_layout_choose(&options, (size_t)shared_bytes_limit);
    layout.fused &= fused;
    hx_mesh *mesh;
    HX_TRY(hx_mesh_open_with_layout(&options, &layout, &mesh, error));
    HX_CUDA(hx_cu.cuMemAlloc(&work->batch.scratch, MAX_GRIDS * hx_mesh_scratch_bytes(mesh)));
    HX_TRY(check(mesh, fused, work, error));
    printf("  %-8s", layout.fused ? "fused" : "cuFFT");
    for (int overlap = 0; overlap <= layout.fused; overlap++) {
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
            double microseconds = 0;
            work->batch.count = counts[i];
            work->batch.overlap = overlap;
            HX_TRY(time_solves(mesh, &work->batch, work->potentials, &microseconds, error));
            printf("%8.2f", microseconds);
        }
    }
    printf("\n");
    HX_CUDA(hx_cu.cuMemFree(work->batch.scratch));
    hx_mesh_close(mesh);
    return HX_OK;
}

static hx_status open_card(int *shared_bytes_limit, hx_error *error) {
    char name[96];
    CUcontext context;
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
    static workload workloads[SIZE_COUNT];
    int shared_bytes_limit = 0;
    HX_TRY(open_card(&shared_bytes_limit, error));
    for (int i = 0; i < SIZE_COUNT; i++) {
        printf("%d x %d x %d\n", sizes[i][0], sizes[i][1], sizes[i][2]);
        HX_TRY(prepare(&workloads[i], sizes[i], error));
        HX_TRY(measure(sizes[i], false, shared_bytes_limit, &workloads[i], error));
        HX_TRY(measure(sizes[i], true, shared_bytes_limit, &workloads[i], error));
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
