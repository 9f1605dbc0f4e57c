/* One System's compiled kernels, and how each is launched. */
#ifndef HX_CUDA_CODEGEN_PROGRAM_H
#define HX_CUDA_CODEGEN_PROGRAM_H

#include "engine/cuda/codegen/source.h"
#include "engine/cuda/driver/driver.h"

/* X(name, file) */
/* clang-format off */
#define HX_KERNELS(X)                                                                                        \
    X(step_resident, single_launch)                                                                          \
    X(term_forces, terms) X(term_energies, terms)                                                            \
    X(group_pair_forces, group_pairs) X(group_pair_energies, group_pairs)                                    \
    X(count_steps, integrate) X(rebase_atoms, integrate) X(integrate, integrate)                             \
    X(integrate_constraint_blocks, integrate)                                                                \
    X(minimize_decide, minimize) X(minimize_sum, minimize) X(minimize_sum_constraint_blocks, minimize)       \
    X(minimize_move, minimize) X(minimize_move_constraint_blocks, minimize)                                  \
    X(describe_sizes, transfer) X(set_dynamics, transfer) X(enter_states, transfer)                          \
    X(show_alchemical_atoms, transfer) X(write_frame, transfer) X(read_frame, transfer)                      \
    X(adopt_snapshot, transfer) X(constrain, transfer) X(write_report, transfer) X(write_energies, transfer) \
    X(read_forces, transfer) X(write_scratch_frame, transfer) X(read_gradients, transfer)                    \
    X(stamp_phase, profile) X(write_profile, profile)                                                        \
    X(sort_extent, sort) X(sort_count, sort) X(sort_scan, sort) X(sort_scatter, sort) X(sort_rank, sort)     \
    X(sort_finish, sort)                                                                                     \
    X(spread_charge_basis, spread_gather)                                                                    \
    X(spread_dispersion, dispersion) X(gather_dispersion, dispersion)                                        \
    X(barostat_propose, barostat) X(barostat_scale, barostat) X(barostat_decide, barostat)                   \
    X(barostat_restore, barostat)                                                                            \
    X(place_shadows, atm) X(count_shadows_boxes, atm) X(weigh_shadows, atm) X(collect_shadow_forces, atm)    \
    X(construct_sites, sites) X(pass_on_site_forces, sites)

/* Those that there are twice under the prolate split. */
#define HX_SPLIT_KERNELS(X)                                                \
    X(write_sorted_positions, sorted_positions) X(pair_energies, pairs)    \
    X(pair_forces, pairs) X(slim_pair_forces, pairs) X(pair_counts, pairs) \
    X(spread_charges, spread_gather) X(gather_forces, spread_gather)
/* clang-format on */

typedef struct {
    const char *name;
    CUfunction function; /* NULL if it was not compiled */
    int threads;         /* in a block: its launch bound */

    bool strides; /* it loops over a list that is seldom full, and so gets fewer blocks than are asked for */
} hx_kernel;

hx_status hx_kernel_find(CUmodule module, const char *name, hx_kernel *kernel, hx_error *error);

#define HX_KERNEL_MEMBER(name, file) hx_kernel name;

typedef struct {
    HX_SPLIT_KERNELS(HX_KERNEL_MEMBER)
} hx_split_kernels;

enum { HX_MOST_FORCE_KERNELS = 8 };

typedef struct {
    CUmodule modules[HX_MODULES];
    hx_kernel of_kind[HX_MOST_FORCE_KINDS][HX_MOST_FORCE_KERNELS]; /* in the order of hx_force_table */
    hx_split_kernels own_split, prolate_split;
    HX_KERNELS(HX_KERNEL_MEMBER)
} hx_program;

/* Loads into the calling thread's CUDA context. A half-built program is safe to close. */
hx_status hx_program_open(const hx_layout *layout, int sm, const char *cache_directory, hx_program *program,
                          hx_error *error);
void hx_program_close(hx_program *program);

#endif
