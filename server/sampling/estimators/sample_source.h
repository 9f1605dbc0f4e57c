/* A run's samples for the estimators, which pass over them several times. Only a window of them is in memory. The first
 * failure is kept, and ends every pass. */
#ifndef HX_SAMPLING_ESTIMATORS_SAMPLE_SOURCE_H
#define HX_SAMPLING_ESTIMATORS_SAMPLE_SOURCE_H

#include "sampling/samples.h"

#include <stdatomic.h>

/* The same samples of each of some repeats. */
typedef struct {
    int32_t first_repeat, repeat_count;
    int64_t first, length;
} hx_sample_range;

static inline hx_sample_range hx_sample_range_without_first(hx_sample_range range, int64_t count) {
    range.first += count;
    range.length -= count;
    return range;
}

typedef struct {
    int32_t replica_count; /* of one repeat */
    int32_t state_count;
    int32_t sampled_count;
    /* Of one repeat. A walker is a continuous trajectory: it changes its replica number when it passes through a hidden
     * state. Without hidden states, the walkers are the replicas. */
    int32_t walker_count;
    int32_t motion_count;
    int32_t variable_count; /* that were recorded */
    bool has_unbiased_energies;
    int32_t repeat_count;  /* that the samples hold side by side */
    hx_sample_range range; /* what a pass covers; it may be narrowed between passes */
    size_t window_bytes;   /* but a window has one sample, however large */

    /* Fills `samples`, which the source closes even on failure. NULL if the window has them all. */
    hx_status (*read)(void *context, int64_t start, int64_t count, hx_samples *samples, hx_error *error);
    /* Is told of memory before it is taken, and may refuse it. May be NULL. */
    hx_status (*charge)(void *context, double bytes, hx_error *error);
    void *context;
    const atomic_bool *is_cancelled; /* another thread may set it; may be NULL */

    hx_samples window;
    double scratch_bytes; /* the most that has been charged as scratch */
    hx_error failure;
} hx_sample_source;

/* One repeat's part of one sample. */
typedef struct {
    int32_t repeat; /* from the first of the range */
    int64_t number; /* within the run */
    const double *reduced_energies;
    const int32_t *states;
    const int32_t *swaps_proposed; /* of all repeats */
    const int32_t *swaps_accepted;
    const int32_t *walker_states;    /* [walker_count]; NULL if the walkers are the replicas */
    const float *angles;             /* [walker_count][motion_count]: each slow motion's coordinate */
    const double *variables;         /* [replica_count][variable_count], or NULL */
    const double *unbiased_energies; /* [replica_count], or NULL: reduced, and without the umbrellas */
} hx_sample;

/* For samples that are all in memory, and outlive the source. To read them in windows, make it from a first window and
 * then set `read` and the range's length. */
hx_sample_source hx_sample_source_of(const hx_samples *samples);
void hx_sample_source_close(hx_sample_source *source);

/* Of all the repeats in the range. */
static inline int64_t hx_sample_source_count(const hx_sample_source *source) {
    return source->range.length * source->range.repeat_count;
}

static inline int32_t hx_sample_source_walkers(const hx_sample_source *source) {
    return source->walker_count * source->range.repeat_count;
}

/* Below hx_sample_source_walkers. */
int32_t hx_walker_of(const hx_sample_source *source, const hx_sample *sample, int32_t replica);

/* Which of `block_count` equal stretches of time a sample lies in. The repeats share the blocks. */
static inline int32_t hx_block_of(const hx_sample_source *source, int64_t index, int32_t block_count) {
    return (int32_t)(index / source->range.repeat_count * block_count / source->range.length);
}

/* The most that its window, and reading into it, take. */
double hx_sample_source_bytes(const hx_sample_source *source);

/* Counts from 0, through the repeats of one sample and then the next. The sample is valid until the next call. `stride`
 * is the distance to the one that will be wanted next. False past the last sample, and after a failure. */
bool hx_sample_source_get(hx_sample_source *source, int64_t index, int64_t stride, hx_sample *sample);

/* False after a failure, or once it is cancelled. Long loops ask this. */
bool hx_sample_source_ok(hx_sample_source *source);

/* Gives the failure, if there was one. */
hx_status hx_sample_source_status(hx_sample_source *source, hx_error *error);

hx_status hx_sample_source_charge(const hx_sample_source *source, double bytes, hx_error *error);

/* For memory that is freed before the next such call, so that only the largest amount counts. */
hx_status hx_sample_source_charge_scratch(hx_sample_source *source, double bytes, hx_error *error);

#endif
