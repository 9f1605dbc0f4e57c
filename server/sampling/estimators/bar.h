/* Bennett's acceptance ratio between a sampled state and the next: MBAR on those two, from their own samples alone. */
#ifndef HX_SAMPLING_ESTIMATORS_BAR_H
#define HX_SAMPLING_ESTIMATORS_BAR_H

#include "sampling/estimators/influences.h"
#include "sampling/estimators/sample_source.h"

typedef struct {
    double difference; /* the upper state's free energy minus the lower's, in kT */
    double variance;   /* of that, were the samples independent; +infinity if none ties the two states */
    double overlap;    /* from 0 to 1: twice the off-diagonal entry of the two states' overlap matrix */
    bool converged;
} hx_bar;

/* Refuses samples that do not have one replica in each of the two states. */
hx_status hx_bar_solve(const hx_samples *samples, int32_t lower, hx_bar *bar, hx_error *error);

/* A state against the first, by way of all the neighbours between them. */
typedef struct {
    hx_bar pair; /* of this state and the one before; for the first, without any overlap */
    double free_energy;
    double independent_variance; /* which allows for neighbouring pairs sharing a state's samples */
    double variance;             /* which allows for correlation in time and between replicas too, and is never less */
} hx_bar_sum;

/* Fills sums[samples->sampled_count]. `influences` start at zero, and end as those on the last state. */
hx_status hx_bar_sum_neighbours(hx_sample_source *samples, hx_bar_sum *sums, hx_influences *influences,
                                hx_error *error);

#endif
