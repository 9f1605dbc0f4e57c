/* A sample's influence is how far it moves a free energy, to first order. The estimate's error is the sum of all the
 * influences, and the variance of that sum is judged from partial sums. */
#ifndef HX_SAMPLING_ESTIMATORS_INFLUENCES_H
#define HX_SAMPLING_ESTIMATORS_INFLUENCES_H

#include "sampling/estimators/correlation.h"

/* On one free energy. */
typedef struct {
    int32_t block_count;
    double blocks[HX_MOST_BLOCKS]; /* summed over each stretch of time, with all its replicas and repeats */
    int32_t walker_count;          /* 0 leaves slow modes out of the variance */
    double *walkers; /* summed over each trajectory, less the mean influence of the states that it was in */
} hx_influences;

double hx_influences_variance(const hx_influences *influences);

#endif
