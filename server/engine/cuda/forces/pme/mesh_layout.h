/* How a mesh is solved on a card. It depends on the grid, the precision and the card, and never on a batch. */
#ifndef HX_CUDA_FORCES_PME_MESH_LAYOUT_H
#define HX_CUDA_FORCES_PME_MESH_LAYOUT_H

#include "engine/cuda/driver/compiler.h"
#include "engine/cuda/forces/pme/mesh.h"

typedef struct {
    int32_t size[3], wave_limits[3];
    const hx_prolate_split *prolate; /* or NULL */
    bool is_dispersion;
    bool single;
    bool fused;         /* else cuFFT transforms, and the rest is unused */
    int first_radix[3]; /* the larger of each size's two factors */
    int plane_threads;
    int tile_columns;
} hx_mesh_layout;

/* What follows from a layout. */
typedef struct {
    int columns, pitch; /* of a spectrum's plane, in complex numbers */
    int tile_threads;
    size_t plane_shared_bytes, tile_shared_bytes;
    size_t grid_bytes;
    size_t reals_at, work_at; /* in a grid's scratch, after the spectrum; only cuFFT needs them */
} hx_mesh_shape;

hx_mesh_layout hx_mesh_layout_choose(const hx_mesh_options *options, size_t shared_bytes_limit);
hx_mesh_shape hx_mesh_layout_shape(const hx_mesh_layout *layout);

enum { HX_MESH_SOURCE_BYTES = 2048 };

/* Fills `source`, and gives a compilation that refers to it. */
hx_compilation hx_mesh_layout_compilation(const hx_mesh_layout *layout, int sm, char source[HX_MESH_SOURCE_BYTES]);

/* Like hx_mesh_open, with a given layout: bench/mesh.c compares them. */
hx_status hx_mesh_open_with_layout(const hx_mesh_options *options, const hx_mesh_layout *layout, hx_mesh **mesh,
                                   hx_error *error);

#endif
