/* The free energies of one range of samples, with their variances: by MBAR, or by BAR between neighbours. */
#ifndef HX_SAMPLING_ESTIMATORS_SOLUTION_H
#define HX_SAMPLING_ESTIMATORS_SOLUTION_H

#include "sampling/estimators/influences.h"
#include "sampling/estimators/sample_source.h"

/* The caller owns the arrays, which span all states, and may solve into them again. */
typedef struct {
    double *free_energies; /* each state minus the first, in kT */
    double *variances;     /* +infinity where the samples do not determine the value */
    /* Of a sampled state, were the samples independent. */
    double *independent_variances;
    /* Of an unsampled state: the number of samples that its weight is spread over. */
    double *reweighted_counts;
    double *overlap; /* [state_count][state_count] */
    /* On the last sampled state. The caller sets `walkers` to room for the source's walkers, or to NULL for variances
     * that leave out slow modes. */
    hx_influences influences;
    bool converged;
    int32_t untied; /* the first state that no sample ties to state 0, or sampled_count */
} hx_solution;

/* The samples must have passed hx_check_samples. `guess` is as for hx_mbar_solve. */
hx_status hx_solve_by_mbar(hx_sample_source *samples, const double *guess, hx_solution *solution, hx_error *error);

/* For samples with only nearby states. MBAR would take an energy that was not evaluated for an impossible one. */
hx_status hx_solve_by_bar(hx_sample_source *samples, hx_solution *solution, hx_error *error);

#endif
