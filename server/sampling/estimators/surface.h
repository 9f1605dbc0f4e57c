/* The free energy over one or two recorded quantities: a histogram of all states' samples, with MBAR's weights.
 * docs/methods/collective-variables.md gives the method. */
#ifndef HX_SAMPLING_ESTIMATORS_SURFACE_H
#define HX_SAMPLING_ESTIMATORS_SURFACE_H

#include "sampling/estimators/mbar.h"

enum { HX_SURFACE_AXES = 2, HX_MOST_SURFACE_BINS = 40000, HX_WITHOUT_UMBRELLAS = -1 };

typedef struct {
    int32_t variable; /* among the source's */
    int32_t bin_count;
    double lower, upper; /* one that is NaN is set from the samples */
} hx_surface_axis;

typedef struct {
    /* The caller sets these. */
    int axis_count;
    hx_surface_axis axes[HX_SURFACE_AXES];
    int32_t state;              /* that it is of; HX_WITHOUT_UMBRELLAS needs the source's unbiased energies */
    bool allows_for_slow_modes; /* as in hx_estimate_options */

    /* By bin, with the last axis as the fastest index. */
    double *free_energies; /* in kT, less the reference's; +infinity without a sample */
    double *errors;        /* of that difference; +infinity where the samples do not determine it */
    double *counts;        /* of samples */
    int32_t reference;     /* the lowest bin that is well sampled; -1 if all are empty */
} hx_surface;

int32_t hx_surface_bins(const hx_surface *surface);

/* From the range of samples that `mbar` was solved for. On failure there is nothing to close. */
hx_status hx_surface_estimate(hx_mbar *mbar, hx_surface *surface, hx_error *error);
void hx_surface_close(hx_surface *surface);

#endif
