/* What a run records. Each is a set of plain arrays, with the iteration as the slowest index. */
#ifndef HX_SAMPLING_SAMPLES_H
#define HX_SAMPLING_SAMPLES_H

#include "model/system.h"

enum { HX_SERIES_NAME_BYTES = 24, HX_MOST_SERIES = 8 };

/* One quantity, with a row for each sample. */
typedef struct {
    char name[HX_SERIES_NAME_BYTES];
    size_t row_bytes;
    void *data;
} hx_series;

/* Sample n is taken after the steps of the n-th iteration that follows equilibration, and before its exchange. */
typedef struct {
    int32_t replica_count;
    int32_t state_count;
    int32_t sampled_count;
    int64_t first; /* the number, from 0, of the first sample here */
    int64_t count;
    int64_t capacity;
    /* [count][replica_count][state_count]: (U + pV) / kT. It may be +infinity, and is NaN where a run that evaluates
     * only nearby states did not look. */
    double *reduced_energies;
    int32_t *states;            /* [count][replica_count] */
    double *potential_energies; /* [count][replica_count], each in its own state */
    double *kinetic_energies;   /* [count][replica_count] */
    double *volumes;            /* [count][replica_count] */
    int32_t *swaps_proposed;    /* [count][sampled_count - 1]: between a state and the next */
    int32_t *swaps_accepted;    /* likewise */
    /* What a sampler records besides. The store and the protocol carry them by name, and know none of the names. */
    int series_count;
    hx_series series[HX_MOST_SERIES];
} hx_samples;

/* An empty set, which holds no memory yet. */
hx_samples hx_samples_empty(int32_t replica_count, int32_t state_count, int32_t sampled_count);

/* Gives the samples one more series, with room for as many rows as they have room for. */
hx_status hx_samples_add_series(hx_samples *samples, const char *name, size_t row_bytes, hx_error *error);

/* NULL if they have none of this name. */
const hx_series *hx_samples_find(const hx_samples *samples, const char *name);

static inline void *hx_series_row(const hx_series *series, int64_t row) {
    return (char *)series->data + (size_t)row * series->row_bytes;
}

/* What one sample takes, at most, without its named series. */
size_t hx_sample_bytes(int32_t replica_count, int32_t state_count);

/* Makes room for `count` samples in all. */
hx_status hx_samples_reserve(hx_samples *samples, int64_t count, hx_error *error);

void hx_samples_close(hx_samples *samples);

/* A track follows one state of a ladder, in one repeat, or one copy in plain dynamics. Positions are not wrapped into
 * the box, so molecules that began whole stay whole. */
typedef struct {
    int32_t track_count; /* the number of replicas */
    int32_t atom_count;  /* of those chosen */
    int64_t count;
    int64_t *samples; /* [count]: the sample that each frame belongs to */
    hx_box *boxes;    /* [count][track_count] */
    float *positions; /* [count][track_count][atom_count][3] */
} hx_frames;

/* Makes room for one more frame, without counting it. */
hx_status hx_frames_grow(hx_frames *frames, hx_error *error);
void hx_frames_close(hx_frames *frames);

/* A replica faulted, and went back to the start of its iteration with fresh noise. */
typedef struct {
    int32_t replica;
    int32_t state;
    int32_t number; /* from 1, for each replica */
    hx_status fault;
    int64_t step;
    int32_t atom; /* or -1 */
} hx_retry;

#endif
