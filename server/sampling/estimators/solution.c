/* MBAR's variances come from its linearisation: any part of the samples moves the free energies by -Hessian^-1 times
 * its part of the gradient. */
#include "sampling/estimators/solution.h"

#include "sampling/estimators/bar.h"
#include "sampling/estimators/mbar.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static hx_status no_memory(int32_t state_count, hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the free energies of %d states", state_count);
}

static void clear(const hx_sample_source *samples, hx_solution *solution) {
    double *walkers = solution->influences.walkers;
    solution->influences = (hx_influences){.block_count = hx_block_count(samples->range.length),
                                           .walker_count = walkers ? hx_sample_source_walkers(samples) : 0,
                                           .walkers = walkers};
    if (walkers)
        memset(walkers, 0, solution->influences.walker_count * sizeof(double));
}

/* ---- MBAR ---- */

/* The arrays' rows span the sampled states. */
typedef struct {
    hx_mbar mbar;
    int32_t walker_count;
    double *block_influences;  /* [block_count] rows */
    double *walker_influences; /* [walker_count] rows */
    double *visits;            /* [walker_count] rows */
    double *vector;
    double *reach; /* 1 where samples tie the state to the first */
} linearisation;

/* Turns rows of the gradient into influences, in place. */
static void solve_rows(const hx_mbar *mbar, double *rows, int32_t row_count) {
    const size_t count = (size_t)mbar->samples->sampled_count;
    for (size_t i = 0; i < row_count * count; i++)
        rows[i] = -rows[i];
    for (int32_t row = 0; row < row_count && hx_sample_source_ok(mbar->samples); row++)
        hx_laplacian_solve(&mbar->hessian, rows + row * count);
}

static void find_influences(linearisation *work) {
    hx_mbar *mbar = &work->mbar;
    const size_t count = (size_t)mbar->samples->sampled_count;
    memcpy(work->block_influences, mbar->point.gradients, mbar->block_count * count * sizeof(double));
    solve_rows(mbar, work->block_influences, mbar->block_count);
    if (work->walker_count > 0)
        hx_mbar_sum_by_walker(mbar, work->walker_influences, work->visits);
    solve_rows(mbar, work->walker_influences, work->walker_count);
    hx_laplacian_reach(&mbar->hessian, work->reach);
}

/* On average a sample of `state` raises its free energy by 1 / per_state, one of state 0 lowers it by as much, and any
 * other leaves it alone. Those means cancel in each iteration, but not in each walker. */
static void select_influences(const linearisation *work, int32_t state, hx_influences *influences) {
    const size_t count = (size_t)work->mbar.samples->sampled_count;
    for (int32_t block = 0; block < influences->block_count; block++)
        influences->blocks[block] = work->block_influences[block * count + state];
    for (int32_t walker = 0; walker < influences->walker_count; walker++) {
        const double *visits = work->visits + walker * count;
        influences->walkers[walker] =
            work->walker_influences[walker * count + state] - (visits[state] - visits[0]) / work->mbar.per_state;
    }
}

/* MBAR's own variance. Where states barely overlap it is the largest of the estimates, since the rare samples that
 * would show the spread have not been drawn. */
static double independent_variance(linearisation *work, int32_t state) {
    memset(work->vector, 0, work->mbar.samples->sampled_count * sizeof(double));
    work->vector[state] = 1;
    hx_laplacian_solve(&work->mbar.hessian, work->vector);
    return fmax(work->vector[state] - 2 / work->mbar.per_state, 0);
}

static void solve_sampled(linearisation *work, int32_t state, hx_solution *solution) {
    const hx_mbar *mbar = &work->mbar;
    const int32_t count = mbar->samples->sampled_count;
    select_influences(work, state, &solution->influences);
    const double independent = independent_variance(work, state);
    const bool known = state == 0 || (mbar->converged && work->reach[state] == 1);
    solution->free_energies[state] = hx_mbar_free_energy(mbar, state);
    solution->independent_variances[state] = independent;
    solution->variances[state] = known ? fmax(independent, hx_influences_variance(&solution->influences)) : INFINITY;

    double *overlap = solution->overlap + (size_t)state * mbar->samples->state_count;
    double elsewhere = 0;
    for (int32_t k = 0; k < count; k++) {
        const size_t link = k < state ? (size_t)state * count + k : (size_t)k * count + state;
        overlap[k] = mbar->point.links[link] / mbar->per_state;
        elsewhere += overlap[k];
    }
    overlap[state] = fmax(1 - elsewhere, 0);
}

static void solve_unsampled(linearisation *work, int32_t state, hx_solution *solution) {
    hx_mbar *mbar = &work->mbar;
    const hx_sample_source *samples = mbar->samples;
    const int64_t total = hx_sample_source_count(samples);
    double *overlap = solution->overlap + (size_t)state * samples->state_count;
    double series[HX_MOST_BLOCKS];
    solution->free_energies[state] =
        hx_mbar_reweight(mbar, state, overlap, series, &solution->reweighted_counts[state]) - mbar->point.shifts[0];
    /* Blocks differ in length by one iteration, which must not count as noise. */
    for (int64_t index = 0; index < total; index++)
        series[hx_block_of(samples, index, mbar->block_count)] -= 1 / (double)total;
    double reach = 0;
    for (int32_t k = 0; k < samples->sampled_count; k++) {
        reach += overlap[k] * work->reach[k];
        for (int32_t block = 0; block < mbar->block_count; block++)
            series[block] -= overlap[k] * work->block_influences[(size_t)block * samples->sampled_count + k];
    }
    const bool known = mbar->converged && reach > 0.5 && mbar->block_count > 1;
    solution->variances[state] = known ? hx_variance_of_sum(series, mbar->block_count) : INFINITY;
}

static hx_status linearise(linearisation *work, hx_solution *solution, hx_error *error) {
    hx_sample_source *samples = work->mbar.samples;
    find_influences(work);
    for (int32_t state = 0; state < samples->sampled_count && hx_sample_source_ok(samples); state++)
        solve_sampled(work, state, solution);
    for (int32_t state = samples->sampled_count; state < samples->state_count; state++)
        solve_unsampled(work, state, solution);
    solution->converged = work->mbar.converged;
    solution->untied = 1;
    while (solution->untied < samples->sampled_count && work->reach[solution->untied] == 1)
        solution->untied++;
    return hx_sample_source_status(samples, error);
}

hx_status hx_solve_by_mbar(hx_sample_source *samples, const double *guess, hx_solution *solution, hx_error *error) {
    clear(samples, solution);
    linearisation work = {.walker_count = solution->influences.walker_count};
    const size_t count = (size_t)samples->sampled_count;
    const size_t blocks = (size_t)solution->influences.block_count;
    const size_t values = (blocks + 2 * (size_t)work.walker_count + 2) * count;
    const double solver_bytes = hx_mbar_bytes(samples->sampled_count, samples->range.length);
    HX_TRY(hx_sample_source_charge_scratch(samples, solver_bytes + (double)values * sizeof(double), error));
    work.block_influences = calloc(values, sizeof(double));
    if (!work.block_influences)
        return no_memory(samples->state_count, error);
    work.walker_influences = work.block_influences + blocks * count;
    work.visits = work.walker_influences + work.walker_count * count;
    work.vector = work.visits + work.walker_count * count;
    work.reach = work.vector + count;
    hx_status status = hx_mbar_solve(samples, guess, &work.mbar, error);
    if (status == HX_OK) {
        status = linearise(&work, solution, error);
        hx_mbar_close(&work.mbar);
    }
    free(work.block_influences);
    return status;
}

/* ---- BAR ---- */

hx_status hx_solve_by_bar(hx_sample_source *samples, hx_solution *solution, hx_error *error) {
    clear(samples, solution);
    const int32_t count = samples->state_count;
    hx_bar_sum *sums = calloc(count, sizeof *sums);
    if (!sums)
        return no_memory(count, error);
    const hx_status status = hx_bar_sum_neighbours(samples, sums, &solution->influences, error);
    solution->untied = count;
    solution->converged = true;
    for (int32_t state = count - 1; status == HX_OK && state >= 0; state--) {
        const hx_bar_sum *sum = &sums[state];
        solution->converged &= sum->pair.converged;
        solution->free_energies[state] = sum->free_energy;
        solution->variances[state] = sum->variance;
        solution->independent_variances[state] = sum->independent_variance;
        if (isinf(sum->variance))
            solution->untied = state;
        double *diagonal = solution->overlap + (size_t)state * count + state;
        const double below = sum->pair.overlap / 2;
        const double above = state + 1 < count ? sums[state + 1].pair.overlap / 2 : 0;
        *diagonal = 1 - below - above;
        if (state > 0)
            diagonal[-1] = diagonal[-count] = below;
    }
    free(sums);
    return status;
}
