/* The MBAR equations (Shirts and Chodera, 2008), for samples that are spread evenly over the sampled states.
 *
 * With p_k(x) = exp(f_k - u_k(x)) / sum_j exp(f_j - u_j(x)), the free energies f minimise the convex function
 * -sum_n ln p_{state of n}(x_n). Its gradient is the weight that each state gains from the samples of others, less what
 * it loses to them, and its Hessian is the Laplacian of the links sum_n p_i(x_n) p_j(x_n). */
#ifndef HX_SAMPLING_ESTIMATORS_MBAR_H
#define HX_SAMPLING_ESTIMATORS_MBAR_H

#include "sampling/estimators/laplacian.h"
#include "sampling/estimators/sample_source.h"

/* The sums at one value of the free energies. Arrays span the sampled states. */
typedef struct {
    double *shifts; /* f - base */
    double objective;
    double *links;     /* [sampled][sampled], below the diagonal */
    double *gradients; /* [block_count][sampled]: the part that each block of iterations adds */
} hx_mbar_point;

typedef struct {
    hx_sample_source *samples;
    int32_t block_count;
    double per_state; /* samples */
    double *base;     /* a first guess, kept apart from the shifts so that a huge offset costs them no precision */
    hx_mbar_point point;
    hx_laplacian hessian; /* at `point`, factored */
    bool converged;
    hx_mbar_point trial;
    double *gradient, *step, *weights, *memory;
} hx_mbar;

/* What hx_mbar_solve allocates. */
double hx_mbar_bytes(int32_t sampled_count, int64_t sample_count);

/* The samples must be valid, and outlive `mbar`. `guess` is NULL, or free energies that are close, which saves time but
 * changes the last digits. On failure there is nothing to close. */
hx_status hx_mbar_solve(hx_sample_source *samples, const double *guess, hx_mbar *mbar, hx_error *error);
void hx_mbar_close(hx_mbar *mbar);

/* Of a sampled state, minus that of the first. */
double hx_mbar_free_energy(const hx_mbar *mbar, int32_t state);

/* Adds to two arrays of [walkers][sampled]: each walker's part of the gradient, and its samples in each state. The
 * caller then asks the source whether it failed. */
void hx_mbar_sum_by_walker(hx_mbar *mbar, double *gradients, double *visits);

/* The logarithm of one replica's weight, but for a constant, in an ensemble where it has this reduced energy. It leaves
 * the sample's p_k in mbar->weights. */
double hx_mbar_log_weight(const hx_mbar *mbar, const hx_sample *sample, int32_t replica, double energy);

/* Reweights all samples to a state that was not sampled, and returns its free energy on the scale of base + shifts.
 * Fills its overlap with each sampled state, and the share of its weight in each block. The caller then asks
 * the source whether it failed. */
double hx_mbar_reweight(hx_mbar *mbar, int32_t state, double *overlap, double *block_weights, double *effective_count);

#endif
