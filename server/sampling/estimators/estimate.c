#include "sampling/estimators/estimate.h"

#include "sampling/estimators/equilibration.h"
#include "sampling/estimators/overlap.h"
#include "sampling/estimators/sample_check.h"
#include "sampling/estimators/solution.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_GAPS_NAMED = 4, MOST_MOTIONS_NAMED = 8 };

static const double LEAST_OVERLAP = 0.03;
static const double LEAST_EFFECTIVE_SAMPLES = 50;

typedef struct {
    hx_sample_source *samples;
    const hx_estimate_options *options;
    hx_sample_range whole; /* before any samples are dropped */
    hx_sample_range rest;  /* without those that the options leave out */
    hx_sample_survey survey;
    hx_solution solution;
    hx_equilibration equilibration;
    double *undropped; /* [state_count]: the free energies from all the rest */
    bool is_drifting;  /* as many samples were dropped as may be, and the start still makes most of the error */
} analysis;

static hx_status no_memory(int32_t state_count, hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the free energies of %d states", state_count);
}

/* ---- Warnings ---- */

__attribute__((format(printf, 2, 3))) static void warn(hx_estimate *estimate, const char *format, ...) {
    if (estimate->warning_count == HX_ESTIMATE_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(estimate->warnings[estimate->warning_count++], HX_WARNING_BYTES, format, arguments);
    va_end(arguments);
}

static hx_status warn_of_gaps(hx_estimate *estimate, int32_t count, hx_error *error) {
    hx_overlap_link *links = calloc((size_t)count, sizeof *links);
    if (!links)
        return no_memory(count, error);
    hx_overlap_tree(estimate->overlap, estimate->state_count, count, links);
    int32_t gaps = 0;
    for (const hx_overlap_link *link = links; link < links + count - 1; link++)
        if (link->strength < LEAST_OVERLAP && ++gaps <= MOST_GAPS_NAMED)
            warn(estimate,
                 "states %d and %d barely overlap (%.2g), and no others bridge the gap: add states between them",
                 link->lower, link->upper,
                 estimate->overlap[(size_t)link->lower * estimate->state_count + link->upper]);
    if (gaps > MOST_GAPS_NAMED)
        warn(estimate, "the states fall into %d groups that barely overlap", gaps + 1);
    free(links);
    return HX_OK;
}

static void warn_of_gap_in_work(hx_estimate *estimate, int64_t switches) {
    enum { FEWEST_IN_OVERLAP = 10 };
    const double overlap = estimate->overlap[1], in_overlap = 2 * overlap * (double)switches;
    const bool is_few = in_overlap < FEWEST_IN_OVERLAP;
    if (overlap < (is_few ? 2 : 1) * LEAST_OVERLAP)
        warn(estimate,
             "the work of the forward and the reverse switches barely overlaps (%.2g): use a longer switch_time",
             overlap);
    else if (is_few)
        warn(estimate, "only about %.0f switches each way have work that the other direction shares: use more switches",
             in_overlap);
}

static void warn_of_motion(hx_estimate *estimate, const hx_slow_motion *motion, const hx_motion_populations *found) {
    char why[HX_WARNING_BYTES];
    const double first = 100 * found->shares[0], second = 100 * found->shares[1];
    const long long crossings = found->crossings[found->well];
    if (found->verdict == HX_MOTION_WELL_UNSEEN)
        (void)snprintf(why, sizeof why, "was never visited, though the scout found it in vacuum");
    else if (found->verdict == HX_MOTION_FEW_TRANSITIONS && crossings == 0)
        (void)snprintf(why, sizeof why, "was never entered or left");
    else if (found->verdict == HX_MOTION_FEW_TRANSITIONS)
        (void)snprintf(why, sizeof why, "was entered or left only %lld time%s", crossings, crossings == 1 ? "" : "s");
    else if (found->verdict == HX_MOTION_HALVES_DIFFER)
        (void)snprintf(why, sizeof why, "holds %.0f%% in the first half and %.0f%% in the second", first, second);
    else
        (void)snprintf(why, sizeof why, "holds %.0f%% in one repeat and %.0f%% in another", first, second);
    warn(estimate, "the %s of atoms %d-%d-%d-%d has not converged in state %d, where its well %d %s: run for longer",
         motion->kind, motion->atoms[0], motion->atoms[1], motion->atoms[2], motion->atoms[3], found->state,
         found->well, why);
}

static void warn_of_motions(hx_estimate *estimate) {
    const hx_populations *all = &estimate->populations;
    int unconverged = 0;
    for (int32_t i = 0; i < all->motion_count; i++)
        if (all->of_motion[i].verdict != HX_MOTION_CONVERGED && ++unconverged <= MOST_MOTIONS_NAMED)
            warn_of_motion(estimate, &all->motions[i], &all->of_motion[i]);
    if (unconverged > MOST_MOTIONS_NAMED)
        warn(estimate, "%d slow motions in all have not converged: see the result's motions", unconverged);
}

static hx_status add_warnings(const analysis *work, hx_estimate *estimate, hx_error *error) {
    const int32_t count = work->samples->sampled_count;
    if (!estimate->converged)
        warn(estimate, "MBAR did not converge: the free energies are not to be used");
    if (work->solution.untied < count)
        warn(estimate, "no sample ties state %d to state 0, so its free energy is unknown", work->solution.untied);
    if (count > 1 && estimate->effective_samples < LEAST_EFFECTIVE_SAMPLES)
        warn(estimate, "the run holds only about %.0f independent samples, so its error bar is rough: run for longer",
             estimate->effective_samples);
    if (work->is_drifting)
        warn(estimate, "the free energy drifted through the first half of the run, and may not have settled since: "
                       "run for longer");
    if (work->options->is_of_switches)
        warn_of_gap_in_work(estimate, (work->whole.length - estimate->dropped_samples) * estimate->repeat_count);
    else
        HX_TRY(warn_of_gaps(estimate, count, error));
    warn_of_motions(estimate);
    for (int32_t state = count; state < estimate->state_count; state++)
        if (work->solution.reweighted_counts[state] < LEAST_EFFECTIVE_SAMPLES)
            warn(estimate, "unsampled state %d rests on about %.0f samples: do not trust its free energy", state,
                 work->solution.reweighted_counts[state]);
    return HX_OK;
}

/* ---- Solving ---- */

static hx_status solve(analysis *work, hx_sample_range range, const double *guess, hx_error *error) {
    work->samples->range = range;
    return work->survey.is_nearby_only ? hx_solve_by_bar(work->samples, &work->solution, error)
                                       : hx_solve_by_mbar(work->samples, guess, &work->solution, error);
}

static hx_status solve_each_repeat(analysis *work, hx_sample_range kept, hx_estimate *estimate, hx_error *error) {
    const hx_solution *solution = &work->solution;
    for (int32_t repeat = 0; repeat < kept.repeat_count; repeat++) {
        const hx_sample_range one = {kept.first_repeat + repeat, 1, kept.first, kept.length};
        HX_TRY(solve(work, one, work->undropped, error));
        for (int32_t state = 0; state < estimate->state_count; state++)
            estimate->repeat_free_energies[(size_t)repeat * estimate->state_count + state] =
                isfinite(solution->variances[state]) ? solution->free_energies[state] : NAN;
    }
    return HX_OK;
}

/* Leaves the solution of all repeats together, without the samples that are dropped. */
static hx_status solve_equilibrated(analysis *work, hx_estimate *estimate, hx_error *error) {
    const hx_solution *solution = &work->solution;
    const int64_t half = work->whole.length / 2;
    const int64_t left_out = work->options->left_out < half ? work->options->left_out : half;
    work->rest = hx_sample_range_without_first(work->whole, left_out);
    HX_TRY(solve(work, work->rest, NULL, error));
    memcpy(work->undropped, solution->free_energies, estimate->state_count * sizeof(double));
    const double variance = solution->variances[work->samples->sampled_count - 1];
    const double rounding = 1e-12 / (double)work->rest.length;
    if (work->options->finds_equilibration && isfinite(variance) && variance > rounding)
        work->equilibration = hx_find_equilibration(&solution->influences, work->rest.length);
    estimate->dropped_samples = left_out + work->equilibration.dropped;
    const hx_sample_range kept = hx_sample_range_without_first(work->whole, estimate->dropped_samples);
    if (kept.repeat_count > 1)
        HX_TRY(solve_each_repeat(work, kept, estimate, error));
    return kept.repeat_count > 1 || kept.length < work->rest.length ? solve(work, kept, work->undropped, error) : HX_OK;
}

/* ---- Errors ---- */

/* Of the repeats' mean, widened by Student's t. NaN if a repeat does not determine the value, which fmax passes over.
 */
static double variance_between_repeats(const hx_estimate *estimate, int32_t state) {
    const int32_t count = estimate->repeat_count;
    if (count == 1)
        return 0;
    const double of_sum = hx_variance_from_parts(estimate->repeat_free_energies + state, count, estimate->state_count);
    return of_sum * pow(hx_student_factor(count - 1) / count, 2);
}

static void find_errors(analysis *work, hx_estimate *estimate) {
    const hx_solution *solution = &work->solution;
    const int32_t sampled = work->samples->sampled_count;
    const double kept = (double)(work->whole.length - estimate->dropped_samples) * estimate->repeat_count;
    for (int32_t state = 0; state < estimate->state_count; state++) {
        const double least = state < sampled ? hx_variance_from_transitions(&estimate->populations, state) : 0;
        const double pooled = fmax(solution->variances[state], least);
        if (state == solution->untied - 1) {
            const bool has_error = isfinite(pooled) && pooled > 1e-12 / kept;
            estimate->effective_samples = kept * (has_error ? solution->independent_variances[state] / pooled : 1);
        }
        const double variance = fmax(pooled, variance_between_repeats(estimate, state));
        const double shift = estimate->free_energies[state] - work->undropped[state];
        const double residue = isfinite(shift) ? work->equilibration.residue * shift : 0;
        estimate->errors[state] = sqrt(variance + residue * residue);
        if (state == sampled - 1)
            work->is_drifting =
                work->equilibration.dropped == work->rest.length / 2 && residue * residue > 2 * variance;
    }
}

/* ---- The whole ---- */

static hx_status analyse(analysis *work, hx_estimate *estimate, hx_error *error) {
    hx_sample_source *samples = work->samples;
    HX_TRY(hx_check_samples(samples, &work->survey, error));
    for (int32_t pair = 0; pair < samples->sampled_count - 1; pair++)
        estimate->acceptance[pair] /= fmax(work->survey.proposed[pair], 1);
    if (work->options->allows_for_slow_modes) {
        work->solution.influences.walkers = calloc((size_t)hx_sample_source_walkers(samples), sizeof(double));
        if (!work->solution.influences.walkers)
            return no_memory(samples->state_count, error);
    }
    HX_TRY(solve_equilibrated(work, estimate, error));
    estimate->estimator = work->survey.is_nearby_only ? "bar" : "mbar";
    estimate->converged = work->solution.converged;
    samples->range = work->whole;
    if (samples->motion_count > 0 && work->options->motions)
        HX_TRY(hx_count_populations(samples, work->options->motions, estimate->dropped_samples, &estimate->populations,
                                    error));
    find_errors(work, estimate);
    return add_warnings(work, estimate, error);
}

/* All arrays are rows of one allocation, which begins with the free energies. */
static hx_status allocate(analysis *work, hx_estimate *estimate, hx_error *error) {
    const size_t states = (size_t)estimate->state_count;
    double **const rows[] = {
        &estimate->free_energies,
        &estimate->errors,
        &estimate->acceptance,
        &work->survey.proposed,
        &work->undropped,
        &work->solution.variances,
        &work->solution.independent_variances,
        &work->solution.reweighted_counts,
    };
    const size_t row_count = sizeof rows / sizeof *rows;
    const size_t values = (row_count + states + estimate->repeat_count) * states;
    const double bytes = hx_sample_source_bytes(work->samples) + (double)values * sizeof(double);
    HX_TRY(hx_sample_source_charge(work->samples, bytes, error));
    double *memory = calloc(values, sizeof(double));
    if (!memory)
        return no_memory(estimate->state_count, error);
    for (size_t i = 0; i < row_count; i++)
        *rows[i] = memory + i * states;
    estimate->overlap = memory + row_count * states;
    if (estimate->repeat_count > 1)
        estimate->repeat_free_energies = estimate->overlap + states * states;
    work->survey.accepted = estimate->acceptance;
    work->solution.free_energies = estimate->free_energies;
    work->solution.overlap = estimate->overlap;
    return HX_OK;
}

hx_status hx_estimate_from_source(hx_sample_source *samples, const hx_estimate_options *options, hx_estimate *estimate,
                                  hx_error *error) {
    *estimate = (hx_estimate){.state_count = samples->state_count, .repeat_count = samples->range.repeat_count};
    if (hx_sample_source_count(samples) < 1)
        return hx_fail(error, HX_CONFLICT, "there are no samples to estimate free energies from");
    analysis work = {.samples = samples, .options = options, .whole = samples->range};
    HX_TRY(allocate(&work, estimate, error));
    const hx_status status = analyse(&work, estimate, error);
    samples->range = work.whole;
    free(work.solution.influences.walkers);
    if (status != HX_OK)
        hx_estimate_close(estimate);
    return status;
}

hx_status hx_estimate_compute(const hx_samples *samples, const hx_estimate_options *options, hx_estimate *estimate,
                              hx_error *error) {
    hx_sample_source source = hx_sample_source_of(samples);
    return hx_estimate_from_source(&source, options ? options : &(hx_estimate_options){0}, estimate, error);
}

void hx_estimate_close(hx_estimate *estimate) {
    free(estimate->free_energies);
    hx_populations_close(&estimate->populations);
    *estimate = (hx_estimate){0};
}

/* ---- Stopping at an error ---- */

/* A well that was never seen does not count: a pocket may forbid it, and then no length of run would find it. */
static bool has_unsettled_motion(const hx_populations *all) {
    for (int32_t i = 0; i < all->motion_count; i++)
        if (all->of_motion[i].verdict != HX_MOTION_CONVERGED && all->of_motion[i].verdict != HX_MOTION_WELL_UNSEEN)
            return true;
    return false;
}

bool hx_estimate_is_within(const hx_estimate *estimate, int32_t sampled_count, double target) {
    return estimate->errors[sampled_count - 1] <= target && estimate->effective_samples >= LEAST_EFFECTIVE_SAMPLES &&
           !has_unsettled_motion(&estimate->populations);
}

int64_t hx_estimate_samples_to_aim_for(const hx_estimate *estimate, int32_t sampled_count, double target,
                                       int64_t samples) {
    if (hx_estimate_is_within(estimate, sampled_count, target))
        return samples;
    const double for_error = pow(estimate->errors[sampled_count - 1] / target, 2);
    const double growth = fmax(for_error, LEAST_EFFECTIVE_SAMPLES / estimate->effective_samples);
    return (int64_t)ceil((double)samples * fmin(fmax(growth, 1.1), 2));
}
