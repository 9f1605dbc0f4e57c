/* ATMForce. Each replica has two shadows, which hold its displaced frames: see kernels/forces/atm.cu. The launches that
 * evaluate the inner forces on them are in evaluation.c. */
#ifndef HX_CUDA_FORCES_ATM_H
#define HX_CUDA_FORCES_ATM_H

#include "engine/cuda/context/batch.h"

/* The shadows of a batch, which has at most hx_largest_batch replicas. Their accumulators, reciprocal energies and
 * records follow the batch's own. */
hx_batch hx_shadow_batch(const hx_batch *batch);

/* Gives the shadows their replicas' present positions, boxes and states. A sort may follow, and must if the frame is
 * new. */
hx_status hx_batch_place_shadows(const hx_batch *batch, bool sort_follows, hx_error *error);

/* Takes the shadows' energies. They yield the ATMForce's energy, or else the weights of the shadows' forces. */
hx_status hx_batch_weigh_shadows(const hx_batch *batch, bool for_energy, hx_error *error);

/* Moves the shadows' forces into their replicas' sums. */
hx_status hx_batch_collect_shadow_forces(const hx_batch *batch, hx_error *error);

#endif
