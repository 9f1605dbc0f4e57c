/* How a mesh is solved on a card. It depends on the grid, the precision and the card, and never on a batch. */
#ifndef HX_CUDA_MESH_PLAN_H
#define HX_CUDA_MESH_PLAN_H

#include "engine/cuda/compiler.h"
#include "engine/cuda/mesh.h"

typedef struct {
    int32_t size[3], wave_limits[3];
    const hx_prolate_split *prolate; /* or NULL */
    bool single;
    bool fused;         /* else cuFFT transforms, and the rest is unused */
    int first_radix[3]; /* the larger of each size's two factors */
    int plane_threads;
    int tile_columns;
} hx_mesh_plan;

/* What follows from a plan. */
typedef struct {
    int columns, pitch; /* of a spectrum's plane, in complex numbers */
    int tile_threads;
    size_t plane_shared_bytes, tile_shared_bytes;
    size_t grid_bytes;
    size_t reals_at, work_at; /* in a grid's scratch, after the spectrum; only cuFFT needs them */
} hx_mesh_shape;

hx_mesh_plan hx_mesh_plan_choose(const hx_mesh_options *options, size_t shared_bytes_limit);
hx_mesh_shape hx_mesh_plan_shape(const hx_mesh_plan *plan);

enum { HX_MESH_SOURCE_BYTES = 2048 };

/* Fills `source`, and gives a compilation that refers to it. */
hx_compilation hx_mesh_plan_compilation(const hx_mesh_plan *plan, int sm, char source[HX_MESH_SOURCE_BYTES]);

/* Like hx_mesh_open, for tests and benchmarks that insist on a plan. */
hx_status hx_mesh_open_planned(const hx_mesh_options *options, const hx_mesh_plan *plan, hx_mesh **mesh,
                               hx_error *error);

#endif
