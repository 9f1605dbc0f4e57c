/* Free energies from a run's samples, with what is needed to judge them. It touches no device, and can take
 * long: call it off the loop and off the workers. docs/sampling.md gives the methods. */
#ifndef HX_SAMPLING_ESTIMATORS_ESTIMATE_H
#define HX_SAMPLING_ESTIMATORS_ESTIMATE_H

#include "sampling/estimators/populations.h"
#include "sampling/estimators/sample_source.h"

enum { HX_ESTIMATE_WARNINGS = 20, HX_WARNING_BYTES = 256 };

/* All zero uses every sample, and takes the error from their autocorrelation alone. */
typedef struct {
    int64_t left_out;         /* first samples that are dropped whatever they show, up to half of all */
    bool finds_equilibration; /* among the others */
    bool allows_for_slow_modes;
    bool is_of_switches; /* the energies are work (sampling/switching/estimate.h), so a gap has another remedy */
    const hx_slow_motion *motions; /* NULL, or as many as the source has; they must outlive the estimate */
} hx_estimate_options;

typedef struct {
    int32_t state_count;
    /* "mbar", or "bar" where the samples hold only nearby states: the sum over neighbours of Bennett's estimates. The
     * overlap of a state with a neighbour is then that of the two alone, and with any other 0. */
    const char *estimator;
    /* Each state minus the first, in units of kT: where the two share a temperature, multiply by hx_thermal_energy.
     * Standard errors allow for correlation in time and between replicas. An error is +infinity where the samples do
     * not determine the value, which is then a guess and need not be finite. */
    double *free_energies;
    double *errors;
    double *overlap;          /* [state_count][state_count]; each row sums to 1, and unsampled columns are 0 */
    double *acceptance;       /* [sampled_count - 1]: the share of swaps with the next state that were accepted */
    double effective_samples; /* how many independent iterations the run is worth, for the last sampled state */
    int64_t dropped_samples;  /* the first of each repeat, which count only in `acceptance` */
    int32_t repeat_count;
    /* [repeat_count][state_count]: from each repeat alone, and NaN where that does not determine it. NULL for one. */
    double *repeat_free_energies;
    hx_populations populations;
    bool converged;
    int warning_count;
    char warnings[HX_ESTIMATE_WARNINGS][HX_WARNING_BYTES]; /* sentences for the user; states count from 0 */
} hx_estimate;

/* Needs at least one sample. Its memory does not grow with the samples; but for "bar", which needs 176 bytes for each.
 * The size of the source's window changes no bit. On failure there is nothing to close. */
hx_status hx_estimate_from_source(hx_sample_source *samples, const hx_estimate_options *options, hx_estimate *estimate,
                                  hx_error *error);

/* The same for samples that are all in memory. NULL options are all zero. */
hx_status hx_estimate_compute(const hx_samples *samples, const hx_estimate_options *options, hx_estimate *estimate,
                              hx_error *error);
void hx_estimate_close(hx_estimate *estimate);

/* Whether a run may stop because the last sampled state's error is at most `target`, in kT. An error bar is not
 * believed if it rests on few independent samples, or while the populations of a slow motion have not settled. */
bool hx_estimate_is_within(const hx_estimate *estimate, int32_t sampled_count, double target);

/* For a run that has `samples` and is to stop at that error: how many it should have when it is next looked at, which
 * is `samples` if it may stop now, else 1.1 to 2 times as many. Looking only there makes the point at which a run stops
 * a function of its seed. */
int64_t hx_estimate_samples_to_aim_for(const hx_estimate *estimate, int32_t sampled_count, double target,
                                       int64_t samples);

#endif
