/* The kernels around cuFFT's transforms. A grid's scratch holds its spectrum and, MESH_REALS_AT bytes on, its reals. */
#include "pme/mesh_spectrum.cuh"

extern "C" __global__ void __launch_bounds__(HX_MESH_POINT_THREADS) mesh_convert(const hx_mesh_arguments arguments) {
    const int grid = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    charge *charges = (charge *)arguments.charges + (size_t)grid * GRID_POINTS + column;
    real *reals = (real *)((char *)spectrum_of(arguments, grid) + MESH_REALS_AT) + column;
    if (column < NY * NZ)
        each_point([&](int x) {
            reals[x * NY * NZ] = (real)charges[x * NY * NZ];
            charges[x * NY * NZ] = 0;
        });
}

extern "C" __global__ void __launch_bounds__(HX_MESH_POINT_THREADS) mesh_weigh(const hx_mesh_arguments arguments) {
    const int grid = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= COLUMNS)
        return;
    const influence_function influence(arguments, box_of(arguments, grid), column);
    complex *values = spectrum_of(arguments, grid) + column;
    each_point([&](int kx) {
        const real weight = influence.at(kx);
        const complex value = values[kx * MESH_PITCH];
        values[kx * MESH_PITCH] = {weight * value.x, weight * value.y};
    });
}
