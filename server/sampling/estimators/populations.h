/* Follows each slow motion through a run: which of its wells the replicas were in, how often they changed, and whether
 * that has settled well enough for the free energies. */
#ifndef HX_SAMPLING_ESTIMATORS_POPULATIONS_H
#define HX_SAMPLING_ESTIMATORS_POPULATIONS_H

#include "sampling/estimators/sample_source.h"

enum { HX_POPULATION_WELLS = 8, HX_POPULATION_PERIODS = 20 };

/* What the scout found of a motion. */
typedef struct {
    const char *kind;
    int32_t atoms[4];
    int32_t well_count;
    struct {
        double from, to; /* radians, upwards and through pi; the wells tile the circle */
        /* The well's share of the population, by the scout, at the ladder's two ends; or 0 if unknown. */
        double least_share, most_share;
        int32_t fullest_state;
    } wells[HX_POPULATION_WELLS];
} hx_slow_motion;

typedef enum {
    HX_MOTION_CONVERGED,
    HX_MOTION_WELL_UNSEEN, /* the scout found a well that matters, and no replica was ever in it */
    HX_MOTION_FEW_TRANSITIONS,
    HX_MOTION_HALVES_DIFFER,
    HX_MOTION_REPEATS_DIFFER,
} hx_motion_verdict;

/* Arrays hold shares, which sum to 1 over the wells. All but `by_period` leave out the dropped samples. */
typedef struct {
    double *by_period; /* [repeat][period][well]: over all states, in equal parts of the whole run */
    double *by_state;  /* [repeat][state][well] */
    double *by_half;   /* [2][state][well]: over all repeats */
    double *pooled;    /* [state][well] */
    int64_t transitions;
    int64_t crossings[HX_POPULATION_WELLS]; /* the transitions into or out of each well */

    hx_motion_verdict verdict;
    /* Unless it has converged: where that shows most, and the well's two shares there that disagree. */
    int32_t well, state;
    double shares[2];
} hx_motion_populations;

/* All zero is empty. */
typedef struct {
    int32_t motion_count, repeat_count, period_count, state_count;
    const hx_slow_motion *motions;
    hx_motion_populations *of_motion;
} hx_populations;

/* One pass over checked samples, of which each repeat's first `dropped` are not in the estimate. `motions` has
 * samples->motion_count entries, and must outlive the result. Close that even on failure. */
hx_status hx_count_populations(hx_sample_source *samples, const hx_slow_motion *motions, int64_t dropped,
                               hx_populations *populations, hx_error *error);
void hx_populations_close(hx_populations *populations);

/* The least variance of a state's free energy, in kT^2, that so few transitions allow. */
double hx_variance_from_transitions(const hx_populations *populations, int32_t state);

#endif
