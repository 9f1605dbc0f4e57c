/* Finds how many of a run's first samples still remember its start. */
#ifndef HX_SAMPLING_ESTIMATORS_EQUILIBRATION_H
#define HX_SAMPLING_ESTIMATORS_EQUILIBRATION_H

#include "sampling/estimators/influences.h"

typedef struct {
    int64_t dropped; /* at most half; usually none, if the run began in equilibrium */
    /* What the start may still add to the error of a free energy, as a multiple of how far the dropping moved it. */
    double residue;
} hx_equilibration;

/* From the influences of `length` samples on the last state's free energy. */
hx_equilibration hx_find_equilibration(const hx_influences *influences, int64_t length);

#endif
