/* Constraints of any shape, rings included. The linearised equations are solved by conjugate gradients, which cope
 * with the strong coupling in triangles that stalls SHAKE's sweeps. */
#ifndef HX_CPU_INTEGRATORS_CONSTRAINT_NETWORK_H
#define HX_CPU_INTEGRATORS_CONSTRAINT_NETWORK_H

#include "base/build.h"
#include "model/system.h"
#include "physics/real.h"

typedef struct hx_networks hx_networks;

/* `inverse_masses` must outlive the result. */
hx_networks *hx_networks_create(hx_build *build, const hx_system *system, const double *inverse_masses);

/* These two do for one of the System's networks what those of constraints.h do for all. */
bool hx_network_moves(hx_networks *networks, int32_t index, const real3 *positions, const real3 *moves,
                      double tolerance, real3 *corrections);
void hx_network_velocities(hx_networks *networks, int32_t index, const real3 *positions, double tolerance,
                           real3 *velocities);

#endif
