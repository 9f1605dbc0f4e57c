/* NonbondedForce: the pair kernel and PME, which are one module so that they overlap. */
#ifndef HX_CUDA_FORCES_NONBONDED_H
#define HX_CUDA_FORCES_NONBONDED_H

#include "engine/cuda/forces/force.h"

/* Those of the Ewald split that the batch takes. */
const hx_split_kernels *hx_split_kernels_of(const hx_batch *batch);

/* Writes the sorted positions for work that never reaches the mesh, and so would leave its tiles full. */
hx_status hx_batch_positions_off_grid(const hx_batch *batch, hx_error *error);

/* Writes the sorted positions, and PME's mesh_potentials. */
hx_status hx_batch_mesh_potential(const hx_batch *batch, hx_error *error);

/* Adds PME's energy alone to the replica's first reciprocal energy. */
hx_status hx_batch_mesh_energy(const hx_batch *batch, hx_error *error);

/* Adds the pair kernel's two counts to the first two states' accumulators. */
hx_status hx_batch_count_pairs(const hx_batch *batch, hx_error *error);

#endif
