/* The first pass over a run's samples. They may have come from a damaged file, and their states become indices. */
#ifndef HX_SAMPLING_ESTIMATORS_SAMPLE_CHECK_H
#define HX_SAMPLING_ESTIMATORS_SAMPLE_CHECK_H

#include "sampling/estimators/sample_source.h"

typedef struct {
    bool is_nearby_only; /* replicas were not evaluated in all states */
    /* [sampled_count - 1] each, which the caller owns and zeroes: the swaps of each state with the next */
    double *proposed, *accepted;
} hx_sample_survey;

/* Refuses a sample that cannot be. */
hx_status hx_check_samples(hx_sample_source *samples, hx_sample_survey *survey, hx_error *error);

#endif
