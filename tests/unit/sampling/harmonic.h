/* Samples of one-dimensional harmonic states, u_k(x) = stiffness^k (x - k spacing)^2 / 2, drawn without an engine. */
#ifndef HX_TESTS_SAMPLING_HARMONIC_H
#define HX_TESTS_SAMPLING_HARMONIC_H

#include "sampling/samples.h"

typedef struct {
    int32_t state_count;
    int32_t sampled_count;
    int64_t iterations;
    double spacing;
    double stiffness;
    double memory; /* the correlation of a replica's displacement from one iteration to the next */
    bool exchanges;
    uint64_t seed;
    int32_t nearby; /* as in a run's spec */
} harmonic_ladder;

hx_samples harmonic_samples(const harmonic_ladder *ladder);
double harmonic_free_energy(const harmonic_ladder *ladder, int32_t state);

#endif
