/* The sequences of launches that sort a batch and find its forces or energies. They may be captured in a graph. */
#ifndef HX_CUDA_FORCES_EVALUATION_H
#define HX_CUDA_FORCES_EVALUATION_H

#include "engine/cuda/context/batch.h"

hx_status hx_batch_sort(const hx_batch *batch, hx_error *error);

/* Sums the forces, from `first_pack` of the terms on. One kernel must then read and clear them. */
hx_status hx_batch_forces(const hx_batch *batch, int32_t first_pack, hx_error *error);

/* Only the terms that constraints bear, which steps leave out. */
hx_status hx_batch_borne_forces(const hx_batch *batch, hx_error *error);

/* Adds each force's energy to its accumulator, and PME's to the replica's first reciprocal energy. */
hx_status hx_batch_energies(const hx_batch *batch, hx_error *error);

/* The same for the part that no state changes; PME yields the products of the charge basis. The alchemical atoms must
 * be hidden. */
hx_status hx_batch_common_energies(hx_batch *batch, hx_error *error);

/* After that, adds the rest to the accumulator of each state that a replica picks. */
hx_status hx_batch_state_energies(const hx_batch *batch, const hx_state_picks *states, hx_error *error);

/* Adds PME's energy alone to the replica's first reciprocal energy. */
hx_status hx_batch_mesh_energy(const hx_batch *batch, hx_error *error);

/* Places the atoms and centroids for an extension's kernels; under PME, if asked, it also leaves mesh_potentials. */
hx_status hx_batch_prepare_positions(const hx_batch *batch, bool with_potential, hx_error *error);

/* Adds the pair kernel's two counts to the first two states' accumulators. */
hx_status hx_batch_count_pairs(const hx_batch *batch, hx_error *error);

/* In a profiled batch, ends a phase: an hx_phase, HX_PHASES for one that holds no work, or -1 to start the clock. */
#define HX_STAMP(batch, phase)                                                                                         \
    HX_LAUNCH(batch, stamp_phase, .blocks = ((batch)->launch.flags & HX_LAUNCH_PROFILED) != 0,                         \
              .arguments = {&(int32_t){phase}})

/* Follows every change of the positions. */
hx_status hx_batch_construct_sites(const hx_batch *batch, bool is_new_frame, hx_error *error);

/* Launches the two kernels that HX_GROUP_KERNELS makes. */
#define HX_LAUNCH_ON_GROUPS(batch, kernel)                                                                             \
    do {                                                                                                               \
        const hx_layout *of = &(batch)->context->layout;                                                               \
        HX_LAUNCH(batch, kernel, .threads = of->shake_threads + of->water_threads + of->lone_threads);                 \
        HX_LAUNCH(batch, kernel##_constraint_blocks, .blocks = of->constraint_block_count);                            \
    } while (0)

#endif
