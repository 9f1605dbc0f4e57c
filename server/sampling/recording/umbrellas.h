/* Finds the biases of a ladder of umbrellas.
 *
 * A ladder is one if its states differ in bonded or external terms or in CustomCVForces, and otherwise only in
 * temperature and pressure. The bias is then each such force that reads a global which differs, and in any other force
 * the terms that have parameters of their own in each state. */
#ifndef HX_SAMPLING_RECORDING_UMBRELLAS_H
#define HX_SAMPLING_RECORDING_UMBRELLAS_H

#include "base/build.h"
#include "model/state.h"

typedef struct {
    int count; /* 0 for any other ladder */
    hx_force *forces;
} hx_umbrellas;

/* The list is kept, and points into the states' System. */
hx_umbrellas hx_find_umbrellas(hx_build *build, hx_state *const *states, int32_t state_count);

#endif
