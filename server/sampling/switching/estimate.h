/* The free energy from a run's switches, by Bennett's acceptance ratio over Crooks's relation.
 *
 * The work of a switch takes the place of a frame's energy in the other end state. The frames that switches started
 * from are then a ladder of two, and the usual estimate serves: its error allows for the correlation of those frames,
 * for repeats and slow motions, and for poor overlap. */
#ifndef HX_SAMPLING_SWITCHING_ESTIMATE_H
#define HX_SAMPLING_SWITCHING_ESTIMATE_H

#include "sampling/estimators/estimate.h"
#include "sampling/switching/protocol.h"

/* Over all repeats. */
typedef struct {
    int64_t ended;                   /* in each direction */
    int64_t used;                    /* of those, all but the first that were dropped as equilibration */
    int64_t blown_up;                /* of those used, in both directions together */
    double mean_work[HX_END_STATES]; /* in kT, forward and reverse, of those used that did not blow up; or NaN */
} hx_switch_counts;

/* As hx_estimate_from_source, but that `effective_samples` counts pairs of switches, `overlap` is that of the two
 * directions' work, and there is no acceptance. Its memory grows with the switches. Until one has ended, all is NaN. */
hx_status hx_estimate_from_switches(hx_sample_source *samples, const hx_switch_protocol *protocol,
                                    const hx_estimate_options *options, hx_estimate *estimate, hx_switch_counts *counts,
                                    hx_error *error);

#endif
