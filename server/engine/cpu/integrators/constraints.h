/* All of a System's constraints, as one thread solves them. Arrays have an entry for each atom. */
#ifndef HX_CPU_INTEGRATORS_CONSTRAINTS_H
#define HX_CPU_INTEGRATORS_CONSTRAINTS_H

#include "engine/cpu/integrators/constraint_network.h"

typedef struct hx_cpu_constraints hx_cpu_constraints;

/* `inverse_masses` must outlive the result. */
hx_cpu_constraints *hx_cpu_constraints_create(hx_build *build, const hx_system *system, const double *inverse_masses);

/* Writes what must be added to each move for it to end on the constraints. Returns -1, or the lowest atom of any group
 * for which that failed. */
int32_t hx_cpu_constrain_moves(hx_cpu_constraints *constraints, const real3 *positions, const real3 *moves,
                               double tolerance, real3 *corrections);

/* Takes from the velocities what the constraints forbid. */
void hx_cpu_constrain_velocities(hx_cpu_constraints *constraints, const real3 *positions, double tolerance,
                                 real3 *velocities);

#endif
