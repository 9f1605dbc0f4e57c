/* The error bar linearises MBAR: each block of iterations moves the free energies by -Hessian^-1 times its part of the
 * gradient. These influences form a time series that includes all replicas, and the variance of its sum is the answer.
 */
#include "sampling/estimators/estimate.h"

#include "sampling/estimators/bar.h"
#include "sampling/estimators/correlation.h"
#include "sampling/estimators/mbar.h"
#include "sampling/estimators/overlap.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double LEAST_OVERLAP = 0.03;
static const double LEAST_EFFECTIVE_SAMPLES = 50;

typedef struct {
    hx_mbar mbar;
    double per_state;   /* samples */
    double *influences; /* [block_count][sampled_count] */
    double *series;     /* [block_count] */
    double *vector;     /* [sampled_count] */
    double *reach;      /* [sampled_count]: 1 where samples tie the state to the first */
} analysis;

__attribute__((format(printf, 2, 3))) static void warn(hx_estimate *estimate, const char *format, ...) {
    if (estimate->warning_count == HX_ESTIMATE_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(estimate->warnings[estimate->warning_count++], HX_WARNING_BYTES, format, arguments);
    va_end(arguments);
}

/* How far from its own state a replica was evaluated, as the first sample shows: state_count if in all. */
static int32_t find_nearby(hx_sample_source *samples) {
    int32_t nearby = samples->state_count;
    hx_sample first;
    if (samples->sampled_count < samples->state_count || !hx_sample_source_get(samples, 0, 1, &first))
        return nearby;
    for (int32_t replica = 0; replica < samples->replica_count; replica++)
        for (int32_t k = 0; k < samples->state_count; k++) {
            const int64_t distance = llabs((int64_t)k - first.states[replica]);
            if (isnan(first.reduced_energies[(size_t)replica * samples->state_count + k]) && distance > 1 &&
                distance <= nearby)
                nearby = (int32_t)distance - 1;
        }
    return nearby;
}

/* Samples may have come from a damaged file, and their states become indices. */
static bool is_possible(const hx_sample_source *samples, const hx_sample *sample, int32_t replica, int32_t nearby) {
    const int32_t own = sample->states[replica];
    const double *energies = sample->reduced_energies + (size_t)replica * samples->state_count;
    bool valid = own >= 0 && own < samples->sampled_count && isfinite(energies[own]);
    for (int32_t k = 0; valid && k < samples->state_count; k++)
        valid = abs(k - own) <= nearby ? energies[k] > -INFINITY : isnan(energies[k]);
    return valid;
}

/* The first pass, which also counts the swaps. `proposed` and `acceptance` start at zero. */
static hx_status check_samples(hx_sample_source *samples, int32_t nearby, double *proposed, double *acceptance,
                               hx_error *error) {
    const int32_t pairs = samples->sampled_count - 1;
    hx_sample sample;
    for (int64_t iteration = 0; hx_sample_source_get(samples, iteration, 1, &sample); iteration++) {
        for (int32_t replica = 0; replica < samples->replica_count; replica++)
            if (!is_possible(samples, &sample, replica, nearby))
                return hx_fail(error, HX_BAD_INPUT, "sample %lld of replica %d has a state or an energy that cannot be",
                               (long long)samples->first + iteration, replica);
        for (int32_t pair = 0; pair < pairs; pair++) {
            proposed[pair] += sample.swaps_proposed[pair];
            acceptance[pair] += sample.swaps_accepted[pair];
        }
    }
    for (int32_t pair = 0; pair < pairs; pair++)
        acceptance[pair] = proposed[pair] > 0 ? acceptance[pair] / proposed[pair] : 0;
    return hx_sample_source_status(samples, error);
}

static double effective_samples(int64_t count, double independent_variance, double variance) {
    const double rounding = 1e-12 / (double)count;
    return (double)count * (variance > rounding ? independent_variance / variance : 1);
}

static void find_influences(analysis *work) {
    const hx_mbar *mbar = &work->mbar;
    const size_t count = (size_t)mbar->samples->sampled_count;
    for (size_t i = 0; i < mbar->block_count * count; i++)
        work->influences[i] = -mbar->point.gradients[i];
    for (int32_t block = 0; block < mbar->block_count && hx_sample_source_ok(mbar->samples); block++)
        hx_laplacian_solve(&mbar->hessian, work->influences + block * count);
    hx_laplacian_reach(&mbar->hessian, work->reach);
}

/* MBAR's own variance, for independent samples. Where states barely overlap it is the larger of the two, since the rare
 * samples that would show the spread have not been drawn. */
static double independent_variance(analysis *work, int32_t state) {
    memset(work->vector, 0, work->mbar.samples->sampled_count * sizeof(double));
    work->vector[state] = 1;
    hx_laplacian_solve(&work->mbar.hessian, work->vector);
    return fmax(work->vector[state] - 2 / work->per_state, 0);
}

static void estimate_sampled(analysis *work, int32_t state, hx_estimate *estimate) {
    const hx_mbar *mbar = &work->mbar;
    const int32_t count = mbar->samples->sampled_count;
    for (int32_t block = 0; block < mbar->block_count; block++)
        work->series[block] = work->influences[(size_t)block * count + state];
    const double independent = independent_variance(work, state);
    const double variance = fmax(independent, hx_variance_of_sum(work->series, mbar->block_count));
    const bool known = state == 0 || (mbar->converged && work->reach[state] == 1);
    estimate->free_energies[state] = hx_mbar_free_energy(mbar, state);
    estimate->errors[state] = known ? sqrt(variance) : INFINITY;
    estimate->effective_samples = effective_samples(mbar->samples->count, independent, variance);

    double *overlap = estimate->overlap + (size_t)state * estimate->state_count;
    double elsewhere = 0;
    for (int32_t k = 0; k < count; k++) {
        const size_t link = k < state ? (size_t)state * count + k : (size_t)k * count + state;
        overlap[k] = mbar->point.links[link] / work->per_state;
        elsewhere += overlap[k];
    }
    overlap[state] = fmax(1 - elsewhere, 0);
}

static void estimate_unsampled(analysis *work, int32_t state, hx_estimate *estimate) {
    hx_mbar *mbar = &work->mbar;
    const hx_sample_source *samples = mbar->samples;
    double *overlap = estimate->overlap + (size_t)state * estimate->state_count;
    double effective_count = 0;
    estimate->free_energies[state] =
        hx_mbar_reweight(mbar, state, overlap, work->series, &effective_count) - mbar->point.shifts[0];
    /* Blocks differ in length by one iteration, which must not count as noise. */
    for (int64_t iteration = 0; iteration < samples->count; iteration++)
        work->series[hx_mbar_block_of(mbar, iteration)] -= 1 / (double)samples->count;
    double reach = 0;
    for (int32_t k = 0; k < samples->sampled_count; k++) {
        reach += overlap[k] * work->reach[k];
        for (int32_t block = 0; block < mbar->block_count; block++)
            work->series[block] -= overlap[k] * work->influences[(size_t)block * samples->sampled_count + k];
    }
    const bool known = mbar->converged && reach > 0.5 && mbar->block_count > 1;
    estimate->errors[state] = known ? sqrt(hx_variance_of_sum(work->series, mbar->block_count)) : INFINITY;
    if (effective_count < LEAST_EFFECTIVE_SAMPLES)
        warn(estimate, "unsampled state %d rests on about %.0f samples: do not trust its free energy", state,
             effective_count);
}

static hx_status no_memory(int32_t state_count, hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the free energies of %d states", state_count);
}

static hx_status warn_of_gaps(hx_estimate *estimate, int32_t count, hx_error *error) {
    hx_overlap_link *links = calloc((size_t)count, sizeof *links);
    if (!links)
        return no_memory(count, error);
    hx_overlap_tree(estimate->overlap, estimate->state_count, count, links);
    int32_t gaps = 0;
    for (const hx_overlap_link *link = links; link < links + count - 1; link++)
        if (link->strength < LEAST_OVERLAP && ++gaps <= HX_ESTIMATE_WARNINGS / 2)
            warn(estimate,
                 "states %d and %d barely overlap (%.2g), and no others bridge the gap: add states between them",
                 link->lower, link->upper,
                 estimate->overlap[(size_t)link->lower * estimate->state_count + link->upper]);
    if (gaps > HX_ESTIMATE_WARNINGS / 2)
        warn(estimate, "the states fall into %d groups that barely overlap", gaps + 1);
    free(links);
    return HX_OK;
}

/* `untied` is the first state that no sample ties to state 0, or `count`. */
static hx_status warn_of_ladder(hx_estimate *estimate, int32_t count, int32_t untied, hx_error *error) {
    if (!estimate->converged)
        warn(estimate, "MBAR did not converge: the free energies are not to be used");
    if (untied < count)
        warn(estimate, "no sample ties state %d to state 0, so its free energy is unknown", untied);
    if (count > 1 && estimate->effective_samples < LEAST_EFFECTIVE_SAMPLES)
        warn(estimate, "the run holds only about %.0f independent samples, so its error bar is rough: run for longer",
             estimate->effective_samples);
    return warn_of_gaps(estimate, count, error);
}

static hx_status analyse(analysis *work, hx_estimate *estimate, hx_error *error) {
    hx_sample_source *samples = work->mbar.samples;
    const size_t sampled = (size_t)samples->sampled_count;
    const size_t blocks = (size_t)work->mbar.block_count;
    work->influences = calloc((blocks + 2) * sampled + blocks, sizeof(double));
    if (!work->influences)
        return no_memory(samples->state_count, error);
    work->vector = work->influences + blocks * sampled;
    work->reach = work->vector + sampled;
    work->series = work->reach + sampled;

    estimate->converged = work->mbar.converged;
    find_influences(work);
    for (int32_t state = 0; state < samples->sampled_count && hx_sample_source_ok(samples); state++)
        estimate_sampled(work, state, estimate);
    int32_t untied = 1;
    while (untied < samples->sampled_count && work->reach[untied] == 1)
        untied++;
    HX_TRY(warn_of_ladder(estimate, samples->sampled_count, untied, error));
    for (int32_t state = samples->sampled_count; state < samples->state_count; state++)
        estimate_unsampled(work, state, estimate);
    return hx_sample_source_status(samples, error);
}

static hx_status estimate_by_mbar(hx_sample_source *samples, const double *guess, hx_estimate *estimate,
                                  hx_error *error) {
    analysis work = {.per_state = (double)samples->count * samples->replica_count / samples->sampled_count};
    estimate->estimator = "mbar";
    const double influence_bytes =
        (hx_block_count(samples->count) + 2.0) * (samples->sampled_count + 1) * sizeof(double);
    HX_TRY(hx_sample_source_charge(samples, hx_mbar_bytes(samples->sampled_count, samples->count) + influence_bytes,
                                   error));
    HX_TRY(hx_mbar_solve(samples, guess, &work.mbar, error));
    const hx_status status = analyse(&work, estimate, error);
    free(work.influences);
    hx_mbar_close(&work.mbar);
    return status;
}

/* MBAR would take an energy that was not evaluated for an impossible one, and be biased. */
static hx_status estimate_by_bar(hx_sample_source *samples, hx_estimate *estimate, hx_error *error) {
    const int32_t count = samples->state_count;
    hx_bar_sum *sums = calloc(count, sizeof *sums);
    hx_status status = sums ? hx_bar_sum_neighbours(samples, sums, error) : no_memory(count, error);
    int32_t untied = count;
    estimate->estimator = "bar";
    estimate->converged = true;
    for (int32_t state = count - 1; status == HX_OK && state >= 0; state--) {
        const hx_bar_sum *sum = &sums[state];
        estimate->converged &= sum->pair.converged;
        estimate->free_energies[state] = sum->free_energy;
        estimate->errors[state] = sqrt(sum->variance);
        untied = isinf(sum->variance) ? state : untied;
        double *diagonal = estimate->overlap + (size_t)state * count + state;
        const double below = sum->pair.overlap / 2;
        const double above = state + 1 < count ? sums[state + 1].pair.overlap / 2 : 0;
        *diagonal = 1 - below - above;
        if (state > 0)
            diagonal[-1] = diagonal[-count] = below;
    }
    if (status == HX_OK) {
        const hx_bar_sum *last = &sums[untied - 1];
        estimate->effective_samples = effective_samples(samples->count, last->independent_variance, last->variance);
        status = warn_of_ladder(estimate, count, untied, error);
    }
    free(sums);
    return status;
}

hx_status hx_estimate_from_source(hx_sample_source *samples, const double *guess, hx_estimate *estimate,
                                  hx_error *error) {
    const size_t states = (size_t)samples->state_count;
    const size_t values = (states + 4) * states;
    *estimate = (hx_estimate){.state_count = samples->state_count};
    if (samples->count < 1)
        return hx_fail(error, HX_CONFLICT, "there are no samples to estimate free energies from");
    HX_TRY(hx_sample_source_charge(samples, hx_sample_source_bytes(samples) + (double)values * sizeof(double), error));
    estimate->free_energies = calloc(values, sizeof(double));
    if (!estimate->free_energies)
        return no_memory(samples->state_count, error);
    estimate->errors = estimate->free_energies + states;
    estimate->acceptance = estimate->errors + states;
    double *proposed = estimate->acceptance + states;
    estimate->overlap = proposed + states;
    const int32_t nearby = find_nearby(samples);
    hx_status status = check_samples(samples, nearby, proposed, estimate->acceptance, error);
    if (status == HX_OK)
        status = nearby < samples->state_count ? estimate_by_bar(samples, estimate, error)
                                               : estimate_by_mbar(samples, guess, estimate, error);
    if (status != HX_OK)
        hx_estimate_close(estimate);
    return status;
}

hx_status hx_estimate_compute(const hx_samples *samples, const double *guess, hx_estimate *estimate, hx_error *error) {
    hx_sample_source source = hx_sample_source_of(samples);
    return hx_estimate_from_source(&source, guess, estimate, error);
}

void hx_estimate_close(hx_estimate *estimate) {
    free(estimate->free_energies);
    *estimate = (hx_estimate){0};
}

bool hx_estimate_is_within(const hx_estimate *estimate, int32_t sampled_count, double target) {
    return estimate->errors[sampled_count - 1] <= target && estimate->effective_samples >= LEAST_EFFECTIVE_SAMPLES;
}

int64_t hx_estimate_samples_to_aim_for(const hx_estimate *estimate, int32_t sampled_count, double target,
                                       int64_t samples) {
    if (hx_estimate_is_within(estimate, sampled_count, target))
        return samples;
    const double for_error = pow(estimate->errors[sampled_count - 1] / target, 2);
    const double growth = fmax(for_error, LEAST_EFFECTIVE_SAMPLES / estimate->effective_samples);
    return (int64_t)ceil((double)samples * fmin(fmax(growth, 1.1), 2));
}
