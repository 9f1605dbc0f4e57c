/* Prints force_screen and energy_screen, the functions of r^2 that kernels/nonbonded/pair_formula.cuh takes from
 * Coulomb's law.
 */
#ifndef HX_CUDA_FORCES_PME_SCREENING_H
#define HX_CUDA_FORCES_PME_SCREENING_H

#include "engine/engine.h"

/* `force` may be NULL. */
void hx_screening_print(const hx_nonbonded_force *force, hx_precision precision, FILE *out);

typedef double hx_screen_function(const void *argument, double r2);

/* Prints a function like force_screen or energy_screen in single precision, for a cutoff of 1, whose error in the force
 * or the energy is `allowed`. */
void hx_screening_print_fit(const char *name, hx_screen_function *exact_screen, const void *argument, bool for_energy,
                            double allowed, FILE *out);

#endif
