/* A NonbondedForce's parameter offsets: how global parameters move its charges, sigmas and epsilons. */
#ifndef HX_MODEL_FORCES_OFFSETS_H
#define HX_MODEL_FORCES_OFFSETS_H

#include "model/state.h"

/* Offsets that cancel an epsilon can leave it a rounding error below zero, where its square root would be NaN. */
#define HX_EPSILON_ROUNDING 1e-12

void hx_add_offset(hx_charge_lj *values, const hx_offset *offset, const double *globals);

#endif
