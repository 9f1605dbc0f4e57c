/* A System's potential energy, as one thread evaluates it. */
#ifndef HX_CPU_FORCES_POTENTIAL_H
#define HX_CPU_FORCES_POTENTIAL_H

#include "engine/cpu/forces/pass.h"

typedef struct hx_cpu_forces hx_cpu_forces;

hx_cpu_forces *hx_cpu_forces_create(hx_build *build, const hx_system *system);

/* Returns the energy, and writes the forces and, unless it is NULL, each outer force's energy. An energy that is not
 * finite is +infinity. Virtual sites must be in place. */
double hx_cpu_forces_evaluate(hx_cpu_forces *all, const real3 *positions, const hx_box *box, const hx_state *state,
                              real3 *forces, double *energy_by_force);

/* Writes the energy in each state. */
void hx_cpu_forces_energies(hx_cpu_forces *all, const real3 *positions, const hx_box *box,
                            const hx_state *const *states, int32_t state_count, double *energies);

#endif
