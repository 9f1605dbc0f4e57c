/* The cheap energy of water exchange (physics/water.h), as one thread evaluates it. Exclusions play no part in it. */
#ifndef HX_CPU_METHODS_WATER_PAIRS_H
#define HX_CPU_METHODS_WATER_PAIRS_H

#include "base/build.h"
#include "model/state.h"

typedef struct hx_water_pairs hx_water_pairs;

hx_water_pairs *hx_water_pairs_create(hx_build *build, const hx_system *system);
void hx_water_pairs_load(hx_water_pairs *pairs, const hx_state *state);

/* The pair's energy in the state last loaded. */
double hx_water_pairs_energy(hx_water_pairs *pairs, int32_t i, int32_t j, double r2);

#endif
