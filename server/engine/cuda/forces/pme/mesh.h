/* The reciprocal part of PME, for many grids at once: from spread charges to potentials and energies.
 *
 * Grids are [nx][ny][nz], one after another with no padding. Charges are in fixed point, `real` is float in mixed
 * precision, and both are laid out in kernels/pme/mesh_records.h. Splines have order 5 and OpenMM's moduli. A grid's
 * results never depend on the others in a call. A mesh holds no buffer that a call writes, so many streams may use it
 * at once, and a call may be captured in a graph. All functions need the device's CUDA context to be current. */
#ifndef HX_CUDA_FORCES_PME_MESH_H
#define HX_CUDA_FORCES_PME_MESH_H

#include "engine/cuda/driver/driver.h"
#include "engine/cuda/forces/pme/prolate_split.h"
#include "engine/engine.h"
#include "pme/mesh_records.h"

#include <stdbool.h>

typedef struct hx_mesh hx_mesh;

typedef struct {
    int32_t size[3];
    int32_t wave_limits[3]; /* if not 0, waves from this number up on the axis are left out */
    double alpha;           /* 1/nm */
    hx_precision precision;
    const char *cache_directory;     /* for its kernels; may be NULL */
    const hx_prolate_split *prolate; /* if not NULL, it takes the place of alpha and of the splines */
    bool is_dispersion;              /* it sums LJPME's r^-6 term, and not Coulomb's */
} hx_mesh_options;

hx_status hx_mesh_open(const hx_mesh_options *options, hx_mesh **mesh, hx_error *error);
void hx_mesh_close(hx_mesh *mesh);

/* What a call needs in `scratch` for each grid: a multiple of 256. */
size_t hx_mesh_scratch_bytes(const hx_mesh *mesh);

/* `charges`, `potentials` and `scratch` start at a multiple of a grid's bytes from an allocation's start. */
typedef struct {
    int32_t count;       /* of grids: 1 to 65,535 */
    CUdeviceptr charges; /* left all zero */
    CUdeviceptr scratch;
    CUdeviceptr boxes;    /* reals: ax, bx, by, cx, cy, cz; and for a prolate split the Coulomb cutoff */
    size_t box_stride;    /* bytes */
    CUdeviceptr energies; /* int64 in kJ/mol times 2^HX_MESH_ENERGY_BITS, added to atomically */
    size_t energy_stride; /* bytes */
    CUstream stream;
    /* From sm_90 on, each of a solve's kernels may start while the one before it ends, and the last calls
     * hx_release_next_kernel. That saves latency, but waiting blocks take room from other streams. */
    bool overlap;
} hx_mesh_batch;

/* Writes `real` grids such that half the sum of charge times potential is the reciprocal energy, in kJ/mol. Each grid
 * has a box, and unless `energies` is 0 an energy; the potential has the same bits either way. */
hx_status hx_mesh_solve(hx_mesh *mesh, const hx_mesh_batch *batch, CUdeviceptr potentials, hx_error *error);

/* Takes the grids in groups of `group_size`, at most HX_MESH_MAX_GROUP; `count` is a multiple of it. Each group has one
 * box and, at its energy's address, a row of integers. For grids a <= b of the group, the integer at b (b + 1) / 2 + a
 * gains E_ab = 1/2 sum(influence Re(S_a conj(S_b))). The charges sum(c_a Q_a) then have the energy
 * sum(c_a^2 E_aa) + 2 sum(c_a c_b E_ab, a < b). */
hx_status hx_mesh_products(hx_mesh *mesh, const hx_mesh_batch *batch, int32_t group_size, hx_error *error);

#endif
