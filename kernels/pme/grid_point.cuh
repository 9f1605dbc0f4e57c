/* Where an atom falls on the PME grid. The grid is cut into tiles, and an atom belongs to the tile that holds the first
 * point of its stencil. */
#ifndef HX_PME_GRID_POINT_CUH
#define HX_PME_GRID_POINT_CUH

#include "core/replica.cuh"

struct grid_point {
    int x, y, z;
    real3 fraction;
};

HX_FN int locate_on_axis(real position, int size, real *fraction) {
    const real scaled = (position - hx_floor(position)) * (real)size;
    const int point = min((int)scaled, size - 1);
    *fraction = scaled - (real)point;
    return point;
}

HX_FN grid_point locate(const hx_pbc &pbc, real3 position) {
    const real3 lattice = hx_pbc_fractional(&pbc, position);
    grid_point point;
    point.x = locate_on_axis(lattice.x, MESH_X, &point.fraction.x);
    point.y = locate_on_axis(lattice.y, MESH_Y, &point.fraction.y);
    point.z = locate_on_axis(lattice.z, MESH_Z, &point.fraction.z);
    return point;
}

HX_FN int tile_of(const grid_point &point) {
    const uint32_t x = (uint32_t)point.x / MESH_TILE_X, y = (uint32_t)point.y / MESH_TILE_Y;
    return (x * MESH_TILES_Y + y) * MESH_TILES_Z + (uint32_t)point.z / MESH_TILE_Z;
}

#endif
