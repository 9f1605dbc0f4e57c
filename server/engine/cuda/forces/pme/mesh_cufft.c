#include "engine/cuda/forces/pme/mesh_cufft.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

enum { FORWARD, BACK, DIRECTIONS };

struct hx_mesh_cufft {
    hx_mesh_shape shape;
    bool single;
    int plan_count;
    cufftHandle plans[DIRECTIONS];
    pthread_mutex_t aiming; /* a plan holds its stream and work area */
};

hx_status hx_mesh_cufft_open(const hx_mesh_layout *layout, hx_mesh_cufft **opened, size_t *work_bytes,
                             hx_error *error) {
    static const cufftType types[][DIRECTIONS] = {{CUFFT_D2Z, CUFFT_Z2D}, {CUFFT_R2C, CUFFT_C2R}};
    hx_mesh_cufft *cufft = *opened = malloc(sizeof *cufft);
    if (!cufft)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a cuFFT plan");
    *cufft = (hx_mesh_cufft){hx_mesh_layout_shape(layout), layout->single, .aiming = PTHREAD_MUTEX_INITIALIZER};
    HX_TRY(hx_cufft_load(error));
    *work_bytes = 0;
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        int size[3] = {layout->size[0], layout->size[1], layout->size[2]};
        size_t bytes = 0;
        HX_CUFFT(hx_cu.cufftCreate(&cufft->plans[direction]));
        cufft->plan_count++;
        HX_CUFFT(hx_cu.cufftSetAutoAllocation(cufft->plans[direction], 0));
        HX_CUFFT(hx_cu.cufftMakePlanMany(cufft->plans[direction], 3, size, NULL, 1, 0, NULL, 1, 0,
                                         types[layout->single][direction], 1, &bytes));
        *work_bytes = MAX(*work_bytes, bytes);
    }
    return HX_OK;
}

void hx_mesh_cufft_close(hx_mesh_cufft *cufft) {
    for (int i = 0; cufft && i < cufft->plan_count; i++)
        hx_cu.cufftDestroy(cufft->plans[i]);
    free(cufft);
}

static void *as_pointer(CUdeviceptr address) {
    return (void *)(uintptr_t)address;
}

static cufftResult execute(const hx_mesh_cufft *cufft, int direction, void *reals, void *spectrum) {
    const cufftHandle plan = cufft->plans[direction];
    if (direction == FORWARD)
        return cufft->single ? hx_cu.cufftExecR2C(plan, reals, spectrum) : hx_cu.cufftExecD2Z(plan, reals, spectrum);
    return cufft->single ? hx_cu.cufftExecC2R(plan, spectrum, reals) : hx_cu.cufftExecZ2D(plan, spectrum, reals);
}

static hx_status transform(hx_mesh_cufft *cufft, int direction, CUdeviceptr scratch, CUdeviceptr reals, CUstream stream,
                           hx_error *error) {
    pthread_mutex_lock(&cufft->aiming);
    cufftResult result = hx_cu.cufftSetStream(cufft->plans[direction], stream);
    if (result == CUFFT_SUCCESS)
        result = hx_cu.cufftSetWorkArea(cufft->plans[direction], as_pointer(scratch + cufft->shape.work_at));
    if (result == CUFFT_SUCCESS)
        result = execute(cufft, direction, as_pointer(reals), as_pointer(scratch));
    pthread_mutex_unlock(&cufft->aiming);
    return hx_cufft_check(result, "the mesh's transform", error);
}

hx_status hx_mesh_cufft_forward(hx_mesh_cufft *cufft, CUdeviceptr scratch, CUstream stream, hx_error *error) {
    return transform(cufft, FORWARD, scratch, scratch + cufft->shape.reals_at, stream, error);
}

hx_status hx_mesh_cufft_back(hx_mesh_cufft *cufft, CUdeviceptr scratch, CUdeviceptr potential, CUstream stream,
                             hx_error *error) {
    /* cuFFT wants even its reals aligned like complex numbers, which every other grid of an odd size is not. */
    if (cufft->shape.grid_bytes % (cufft->single ? 2 * sizeof(float) : 2 * sizeof(double)) == 0)
        return transform(cufft, BACK, scratch, potential, stream, error);
    const CUdeviceptr reals = scratch + cufft->shape.reals_at;
    HX_TRY(transform(cufft, BACK, scratch, reals, stream, error));
    HX_CUDA(hx_cu.cuMemcpyDtoDAsync(potential, reals, cufft->shape.grid_bytes, stream));
    return HX_OK;
}
