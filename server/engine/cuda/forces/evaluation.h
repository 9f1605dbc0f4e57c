/* The sequences of launches that find a batch's forces or energies. They may be captured in a graph. */
#ifndef HX_CUDA_FORCES_EVALUATION_H
#define HX_CUDA_FORCES_EVALUATION_H

#include "engine/cuda/context/batch.h"

/* Sums the forces, from `first_pack` of the terms on. One kernel must then read and clear them. */
hx_status hx_batch_forces(const hx_batch *batch, int32_t first_pack, hx_error *error);

/* Only the terms between two atoms at a constrained distance, which steps leave out. */
hx_status hx_batch_constrained_forces(const hx_batch *batch, hx_error *error);

/* Adds each force's energy to its accumulator, and PME's to the replica's first reciprocal energy. */
hx_status hx_batch_energies(const hx_batch *batch, hx_error *error);

/* The batch in the Ewald split of its volume moves: that of its steps, where this gives as good a pressure. */
hx_batch hx_volume_move_batch(const hx_batch *stepped);

/* Like hx_batch_energies, for such a batch. In the prolate split they lack the terms along constraints. */
hx_status hx_batch_volume_move_energies(const hx_batch *batch, hx_error *error);

/* Like hx_batch_energies, for the part that no state changes; PME yields the products of the charge basis. The
 * alchemical atoms must be hidden. This call and the next leave an ATMForce out: the caller makes them for its shadows
 * too. */
hx_status hx_batch_common_energies(hx_batch *batch, hx_error *error);

/* After that, adds the rest to the accumulator of each state that a replica picks. */
hx_status hx_batch_state_energies(const hx_batch *batch, const hx_state_picks *states, hx_error *error);

/* Writes the sorted positions and the centroids for an extension's kernels; under PME, if asked, it also leaves
 * mesh_potentials. */
hx_status hx_batch_prepare_positions(const hx_batch *batch, bool with_potential, hx_error *error);

#endif
