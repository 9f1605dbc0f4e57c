/* One System's compiled kernels, and how each is launched. */
#ifndef HX_CUDA_PROGRAM_H
#define HX_CUDA_PROGRAM_H

#include "engine/cuda/driver.h"
#include "engine/cuda/source.h"

/* X(name, module). A kernel that the System does not need is not compiled. */
/* clang-format off */
#define HX_KERNELS(X)                                                                                         \
    X(pair_forces, PAIRS) X(pair_energies, PAIRS) X(step_resident, PAIRS)                                     \
    X(term_forces, TERMS) X(term_energies, TERMS) X(row_forces, TERMS) X(row_energies, TERMS)                 \
    X(integrate, MOTION) X(count_steps, MOTION) X(rebase_atoms, MOTION)                                       \
    X(minimize_sum, MOTION) X(minimize_decide, MOTION) X(minimize_move, MOTION)                               \
    X(integrate_bundles, MOTION) X(minimize_sum_bundles, MOTION) X(minimize_move_bundles, MOTION)             \
    X(describe_sizes, MOTION) X(set_dynamics, MOTION) X(enter_states, MOTION) X(show_alchemical_atoms, MOTION) \
    X(write_frame, MOTION) X(read_frame, MOTION) X(adopt_snapshot, MOTION) X(constrain, MOTION)               \
    X(write_report, MOTION) X(write_energies, MOTION) X(read_forces, MOTION)                                  \
    X(sort_extent, SPACE) X(sort_count, SPACE) X(sort_scan, SPACE) X(sort_scatter, SPACE) X(sort_rank, SPACE) \
    X(sort_finish, SPACE) X(place_atoms, SPACE)                                                               \
    X(spread_charges, SPACE) X(spread_charge_basis, SPACE) X(gather_forces, SPACE)                            \
    X(place_sites, SPACE) X(pass_on_site_forces, SPACE) X(place_centroids, SPACE)                             \
    X(pass_on_centroid_forces, SPACE) X(gbsa_radii, SPACE) X(gbsa_polarisation, SPACE)                        \
    X(gbsa_screening_forces, SPACE)                                                                           \
    X(barostat_propose, SPACE) X(barostat_scale, SPACE) X(barostat_decide, SPACE) X(barostat_restore, SPACE)
/* clang-format on */

typedef struct {
    const char *name;
    CUfunction function; /* NULL if it was not compiled */
    int threads;         /* in a block: its launch bound */
} hx_kernel;

#define HX_KERNEL_MEMBER(name, module) hx_kernel name;

typedef struct {
    CUmodule modules[HX_MODULES];
    HX_KERNELS(HX_KERNEL_MEMBER)
} hx_program;

/* Loads into the calling thread's CUDA context. A half-built program is safe to close. */
hx_status hx_program_open(const hx_plan *plan, int sm, const char *cache_directory, hx_program *program,
                          hx_error *error);
void hx_program_close(hx_program *program);

#endif
