/* Samples of a ladder with a slow two-state mode s under a fast coordinate x, drawn without an engine:
 *
 *   u_k(x, s) = (x - k spacing)^2 / 2 + s (gap + tilt k / (states - 1))
 *
 * The mode shows as one slow motion, whose angle is near -pi/2 for s = 0 and near pi/2 for s = 1. */
#ifndef HX_TESTS_SAMPLING_HIDDEN_MODE_H
#define HX_TESTS_SAMPLING_HIDDEN_MODE_H

#include "sampling/estimators/populations.h"

typedef struct {
    int32_t state_count;
    int64_t iterations; /* a tenth as many come first, unrecorded, as in a run */
    double spacing;
    double memory; /* the correlation of x from one iteration to the next */
    double gap, tilt;
    double flip_rate;   /* attempts in each iteration, for each walker */
    bool starts_wrong;  /* with s = 1 everywhere, and not in equilibrium */
    int32_t twin_count; /* hidden copies of evenly spread states; if there are any, the mode flips only in them */
    int32_t repeats;    /* 0 means 1 */
    bool has_angles;
    bool is_nearby_only; /* energies are NaN past a state's neighbours */
    uint64_t seed;
} hidden_mode_ladder;

extern const hx_slow_motion HIDDEN_MODE_MOTION;

/* `flips` may be NULL. It gets the number of those between the first sample and the last. */
hx_samples hidden_mode_samples(const hidden_mode_ladder *ladder, int64_t *flips);

/* Of s = 1, and of the last state minus the first. */
double hidden_mode_share(const hidden_mode_ladder *ladder, int32_t state);
double hidden_mode_free_energy(const hidden_mode_ladder *ladder);

#endif
