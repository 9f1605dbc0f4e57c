/* Free energies from a run's samples, with what is needed to judge them. It touches no device, and can take
 * long: call it off the loop and off the workers. */
#ifndef HX_SAMPLING_ESTIMATORS_ESTIMATE_H
#define HX_SAMPLING_ESTIMATORS_ESTIMATE_H

#include "sampling/estimators/sample_source.h"

enum { HX_ESTIMATE_WARNINGS = 8, HX_WARNING_BYTES = 256 };

typedef struct {
    int32_t state_count;
    /* "mbar", or "bar" where the samples hold only nearby states: the sum over neighbours of Bennett's estimates. The
     * overlap of a state with a neighbour is then that of the two alone, and with any other 0. */
    const char *estimator;
    /* Each state minus the first, in units of kT: where all states share a temperature, multiply by hx_thermal_energy.
     * Standard errors allow for correlation in time and between replicas. An error is +infinity where the samples do
     * not determine the value, which is then a guess and need not be finite. */
    double *free_energies;
    double *errors;
    double *overlap;          /* [state_count][state_count]; each row sums to 1, and unsampled columns are 0 */
    double *acceptance;       /* [sampled_count - 1]: the share of swaps with the next state that were accepted */
    double effective_samples; /* how many independent iterations the run is worth, for the last sampled state */
    bool converged;
    int warning_count;
    char warnings[HX_ESTIMATE_WARNINGS][HX_WARNING_BYTES]; /* sentences for the user; states count from 0 */
} hx_estimate;

/* Needs at least one sample, and reads only reduced energies, states and swap counts. `guess` is NULL, or the free
 * energies of an earlier estimate, which saves time but changes the last digits: pass NULL for a final result. */
hx_status hx_estimate_compute(const hx_samples *samples, const double *guess, hx_estimate *estimate, hx_error *error);

/* The same to the bit, in memory that does not grow with the samples; but for "bar", which needs 168 bytes for each. */
hx_status hx_estimate_from_source(hx_sample_source *samples, const double *guess, hx_estimate *estimate,
                                  hx_error *error);
void hx_estimate_close(hx_estimate *estimate);

/* Whether a run may stop because the last sampled state's error is at most `target`, in kT. An error bar that rests on
 * few independent samples is not believed. */
bool hx_estimate_is_within(const hx_estimate *estimate, int32_t sampled_count, double target);

/* For a run that has `samples` and is to stop at that error: how many it should have when it is next looked at, which
 * is `samples` if it may stop now, else 1.1 to 2 times as many. Looking only there, and with no guess, makes the point
 * at which a run stops a function of its seed. */
int64_t hx_estimate_samples_to_aim_for(const hx_estimate *estimate, int32_t sampled_count, double target,
                                       int64_t samples);

#endif
