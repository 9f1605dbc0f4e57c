/* cuFFT's three-dimensional real transforms of packed arrays, as plain sums along each axis. */
#include "simt.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_PLANS = 256, WORK_BYTES = 1000 };

typedef struct {
    bool used;
    size_t size[3], batch;
    cufftType type;
    CUstream stream;
    void *work, *in, *out;
} transform;

static transform plans[MAX_PLANS];

static bool is_single(cufftType type) {
    return type == CUFFT_R2C || type == CUFFT_C2R;
}

static double load(const transform *job, size_t index) {
    return is_single(job->type) ? ((const float *)job->in)[index] : ((const double *)job->in)[index];
}

static void store(const transform *job, size_t index, double value) {
    if (is_single(job->type))
        ((float *)job->out)[index] = (float)value;
    else
        ((double *)job->out)[index] = value;
}

static void transform_axis(double complex *grid, size_t points, size_t length, size_t stride, double sign) {
    double complex *roots = simt_allocate(2 * length * sizeof *roots), *line = roots + length;
    for (size_t k = 0; k < length; k++)
        roots[k] = cexp(sign * 2 * M_PI * I * (double)k / (double)length);
    for (size_t start = 0; start < points; start++) {
        if (start / stride % length != 0)
            continue;
        for (size_t k = 0; k < length; k++) {
            line[k] = 0;
            for (size_t j = 0; j < length; j++)
                line[k] += grid[start + j * stride] * roots[j * k % length];
        }
        for (size_t k = 0; k < length; k++)
            grid[start + k * stride] = line[k];
    }
    free(roots);
}

static void transform_grid(const transform *job, size_t member, double complex *grid) {
    const size_t nz = job->size[2], kept = nz / 2 + 1, rows = job->size[0] * job->size[1], points = rows * nz;
    const bool forward = job->type == CUFFT_R2C || job->type == CUFFT_D2Z;
    for (size_t i = 0; i < points; i++) {
        const size_t z = i % nz, half = 2 * ((member * rows + i / nz) * kept + z);
        if (forward)
            grid[i] = load(job, member * points + i);
        else /* a term that is not stored is the conjugate of one that is */
            grid[i] = z >= kept ? 0 : (load(job, half) + I * load(job, half + 1)) * (z == 0 || 2 * z == nz ? 1 : 2);
    }
    transform_axis(grid, points, nz, 1, forward ? -1 : 1);
    transform_axis(grid, points, job->size[1], nz, forward ? -1 : 1);
    transform_axis(grid, points, job->size[0], job->size[1] * nz, forward ? -1 : 1);
    for (size_t i = 0; i < points; i++) {
        const size_t z = i % nz, half = 2 * ((member * rows + i / nz) * kept + z);
        if (!forward) {
            store(job, member * points + i, creal(grid[i]));
        } else if (z < kept) {
            store(job, half, creal(grid[i]));
            store(job, half + 1, cimag(grid[i]));
        }
    }
}

static void run_transform(void *data) {
    const transform *job = data;
    const size_t rows = job->size[0] * job->size[1];
    double complex *grid = simt_allocate(rows * job->size[2] * sizeof *grid);
    for (size_t member = 0; member < job->batch; member++)
        transform_grid(job, member, grid);
    free(grid);
    /* cuFFT overwrites its work area, and the input of an inverse transform. */
    simt_spoil(job->work, WORK_BYTES);
    if (job->type == CUFFT_C2R || job->type == CUFFT_Z2D)
        simt_spoil(job->in, job->batch * rows * (job->size[2] / 2 + 1) * (is_single(job->type) ? 8 : 16));
}

static cufftResult execute(cufftHandle plan, cufftType type, void *in, void *out) {
    const size_t alignment = is_single(type) ? 8 : 16;
    if (plans[plan].type != type || !plans[plan].work || (uintptr_t)in % alignment || (uintptr_t)out % alignment)
        return CUFFT_EXEC_FAILED;
    transform *job = simt_allocate(sizeof *job);
    *job = plans[plan];
    job->in = in;
    job->out = out;
    return simt_enqueue(job->stream, run_transform, job) == CUDA_SUCCESS ? CUFFT_SUCCESS : CUFFT_EXEC_FAILED;
}

cufftResult cufftCreate(cufftHandle *plan) {
    for (*plan = 0; *plan < MAX_PLANS; ++*plan)
        if (!__atomic_test_and_set(&plans[*plan].used, __ATOMIC_ACQUIRE))
            return CUFFT_SUCCESS;
    return CUFFT_ALLOC_FAILED;
}

cufftResult cufftDestroy(cufftHandle plan) {
    plans[plan].work = NULL;
    __atomic_clear(&plans[plan].used, __ATOMIC_RELEASE);
    return CUFFT_SUCCESS;
}

cufftResult cufftSetAutoAllocation(cufftHandle plan, int enabled) {
    return plans[plan].used && !enabled ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): cuFFT's signature */
cufftResult cufftMakePlanMany(cufftHandle plan, int rank, int *sizes, int *in_sizes, int in_stride, int in_distance,
                              int *out_sizes, int out_stride, int out_distance, cufftType type, int batch,
                              size_t *work_bytes) {
    (void)in_stride, (void)in_distance, (void)out_stride, (void)out_distance;
    if (rank != 3 || in_sizes || out_sizes)
        return CUFFT_INVALID_PLAN;
    for (int axis = 0; axis < rank; axis++)
        plans[plan].size[axis] = (size_t)sizes[axis];
    plans[plan].batch = (size_t)batch;
    plans[plan].type = type;
    *work_bytes = WORK_BYTES;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetWorkArea(cufftHandle plan, void *work) {
    plans[plan].work = work;
    return CUFFT_SUCCESS;
}

cufftResult cufftSetStream(cufftHandle plan, CUstream stream) {
    plans[plan].stream = stream;
    return CUFFT_SUCCESS;
}

cufftResult cufftExecR2C(cufftHandle plan, float *in, cufftComplex *out) {
    return execute(plan, CUFFT_R2C, in, out);
}

cufftResult cufftExecC2R(cufftHandle plan, cufftComplex *in, float *out) {
    return execute(plan, CUFFT_C2R, in, out);
}

cufftResult cufftExecD2Z(cufftHandle plan, double *in, cufftDoubleComplex *out) {
    return execute(plan, CUFFT_D2Z, in, out);
}

cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex *in, double *out) {
    return execute(plan, CUFFT_Z2D, in, out);
}
