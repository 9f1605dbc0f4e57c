/* Prints force_screen and energy_screen, the functions of r^2 that kernels/pair_formula.cuh takes from Coulomb's law.
 */
#ifndef HX_CUDA_SCREENING_H
#define HX_CUDA_SCREENING_H

#include "engine/engine.h"

/* `force` may be NULL. */
void hx_screening_print(const hx_nonbonded_force *force, hx_precision precision, FILE *out);

#endif
