/* A run's samples for the estimators, which pass over them several times. Only a window of them is in memory. The first
 * failure is kept, and ends every pass. */
#ifndef HX_SAMPLING_ESTIMATORS_SAMPLE_SOURCE_H
#define HX_SAMPLING_ESTIMATORS_SAMPLE_SOURCE_H

#include "sampling/samples.h"

#include <stdatomic.h>

typedef struct {
    int32_t replica_count;
    int32_t state_count;
    int32_t sampled_count;
    int64_t first; /* the number of the first sample */
    int64_t count;
    size_t window_bytes; /* but a window has one sample, however large */

    /* Fills `samples`, which the source closes even on failure. NULL if the window has them all. */
    hx_status (*read)(void *context, int64_t start, int64_t count, hx_samples *samples, hx_error *error);
    /* Is told of memory before it is taken, and may refuse it. May be NULL. */
    hx_status (*charge)(void *context, double bytes, hx_error *error);
    void *context;
    const atomic_bool *is_cancelled; /* another thread may set it; may be NULL */

    hx_samples window;
    hx_error failure;
} hx_sample_source;

/* One sample's part of the arrays of hx_samples. */
typedef struct {
    const double *reduced_energies;
    const int32_t *states;
    const int32_t *swaps_proposed;
    const int32_t *swaps_accepted;
} hx_sample;

/* For samples that are all in memory, and outlive the source. */
hx_sample_source hx_sample_source_of(const hx_samples *samples);
void hx_sample_source_close(hx_sample_source *source);

/* The most that its window, and reading into it, take. */
double hx_sample_source_bytes(const hx_sample_source *source);

/* Counts from 0. The sample is valid until the next call. `stride` is the distance to the one that will be wanted next.
 * False past the last sample, and after a failure. */
bool hx_sample_source_get(hx_sample_source *source, int64_t index, int64_t stride, hx_sample *sample);

/* False after a failure, or once it is cancelled. Long loops ask this. */
bool hx_sample_source_ok(hx_sample_source *source);

/* Gives the failure, if there was one. */
hx_status hx_sample_source_status(hx_sample_source *source, hx_error *error);

hx_status hx_sample_source_charge(const hx_sample_source *source, double bytes, hx_error *error);

#endif
