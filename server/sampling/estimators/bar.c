#include "sampling/estimators/bar.h"

#include "sampling/estimators/mbar.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The samples of a state and the next, as a ladder of two. */
typedef struct {
    hx_samples samples;
    int32_t *walkers; /* [count][2]; NULL if they are not wanted */
} state_pair;

/* Gives a replica's energies to the pair of which its state is the lower (side 0) or the upper one (side 1). */
static void add_to_pair(state_pair *pair, int64_t n, int32_t side, const double *energies, int32_t walker) {
    pair->samples.states[2 * n + side] = side;
    memcpy(pair->samples.reduced_energies + 2 * (2 * n + side), energies, 2 * sizeof(double));
    if (pair->walkers)
        pair->walkers[2 * n + side] = walker;
}

/* In one pass, cuts out the samples of `count` pairs of neighbours, from the states `lower` and `lower + 1` on. */
static hx_status cut_pairs(hx_sample_source *samples, int32_t lower, int32_t count, state_pair *pairs,
                           hx_error *error) {
    const int64_t total = hx_sample_source_count(samples);
    for (state_pair *pair = pairs; pair < pairs + count; pair++) {
        HX_TRY(hx_samples_reserve(&pair->samples, total, error));
        memset(pair->samples.states, -1, 2 * (size_t)total * sizeof(int32_t));
        pair->samples.count = total;
    }
    hx_sample sample;
    for (int64_t n = 0; hx_sample_source_get(samples, n, 1, &sample); n++) {
        int32_t found = 0;
        for (int32_t replica = 0; replica < samples->replica_count; replica++) {
            const int32_t state = sample.states[replica];
            const int32_t walker = hx_walker_of(samples, &sample, replica);
            const double *own = sample.reduced_energies + (size_t)replica * samples->state_count + state;
            found += state >= lower && state <= lower + count;
            if (state >= lower && state < lower + count)
                add_to_pair(&pairs[state - lower], n, 0, own, walker);
            if (state > lower && state <= lower + count)
                add_to_pair(&pairs[state - lower - 1], n, 1, own - 1, walker);
        }
        bool is_whole = found == count + 1;
        for (const state_pair *pair = pairs; pair < pairs + count; pair++)
            is_whole &= pair->samples.states[2 * n] == 0 && pair->samples.states[2 * n + 1] == 1;
        if (!is_whole)
            return hx_fail(error, HX_BAD_INPUT, "sample %lld does not have one replica in each state",
                           (long long)sample.number);
    }
    return hx_sample_source_status(samples, error);
}

/* A sample pulls by the weight that it gives to the other state. */
static void find_influences(const hx_samples *pair, double difference, double link, double *influences) {
    for (int64_t i = 0; i < 2 * pair->count; i++) {
        const double *energies = pair->reduced_energies + 2 * i;
        const double sign = pair->states[i] == 0 ? -1 : 1;
        const double weight = 1 / (1 + exp(sign * (difference - (energies[1] - energies[0]))));
        influences[i] = link > 0 ? sign * weight / link : 0;
    }
}

/* `influences` is NULL, or [pair->count][2]: how far each sample of either state moves the difference. */
static hx_status solve(const hx_samples *pair, const atomic_bool *is_cancelled, hx_bar *bar, double *influences,
                       hx_error *error) {
    hx_sample_source source = hx_sample_source_of(pair);
    source.is_cancelled = is_cancelled;
    hx_mbar mbar;
    HX_TRY(hx_mbar_solve(&source, NULL, &mbar, error));
    const double count = (double)pair->count;
    const double link = mbar.converged ? mbar.hessian.pivots[1] : 0;
    *bar = (hx_bar){
        .difference = hx_mbar_free_energy(&mbar, 1),
        .variance = link > 0 ? fmax(1 / link - 2 / count, 0) : INFINITY,
        .overlap = fmin(2 * link / count, 1),
        .converged = mbar.converged,
    };
    if (influences)
        find_influences(pair, bar->difference, link, influences);
    hx_mbar_close(&mbar);
    return HX_OK;
}

hx_status hx_bar_solve(const hx_samples *samples, int32_t lower, hx_bar *bar, hx_error *error) {
    hx_sample_source source = hx_sample_source_of(samples);
    state_pair pair = {.samples = hx_samples_empty(2, 2, 2)};
    hx_status status = cut_pairs(&source, lower, 1, &pair, error);
    if (status == HX_OK)
        status = solve(&pair.samples, NULL, bar, NULL, error);
    hx_samples_close(&pair.samples);
    return status;
}

/* ---- Along a ladder ---- */

typedef struct {
    hx_sample_source *samples;
    int64_t count;
    int32_t pair_count; /* that one pass over the samples cuts out */
    state_pair *pairs;
    double *influences;        /* [count][2], of the pair at hand */
    double *from_below;        /* [count]: those that its lower state's samples had on the pair before, centred */
    hx_influences *cumulative; /* those of all pairs so far, centred and summed */
} chain;

/* Returns the covariance of this pair's estimate with the one before, were the samples independent. */
static double add_influences(chain *work, const int32_t *walkers) {
    hx_influences *sums = work->cumulative;
    double means[2] = {0};
    for (int64_t i = 0; i < 2 * work->count; i++)
        means[i % 2] += work->influences[i] / (double)work->count;
    double covariance = 0;
    for (int64_t n = 0; n < work->count; n++) {
        const double lower = work->influences[2 * n] - means[0];
        const double upper = work->influences[2 * n + 1] - means[1];
        covariance += work->from_below[n] * lower;
        work->from_below[n] = upper;
        sums->blocks[hx_block_of(work->samples, n, sums->block_count)] += lower + upper;
        if (walkers) {
            sums->walkers[walkers[2 * n]] += lower;
            sums->walkers[walkers[2 * n + 1]] += upper;
        }
    }
    return covariance;
}

static hx_status follow(chain *work, hx_bar_sum *sums, hx_error *error) {
    hx_sample_source *samples = work->samples;
    sums[0] = (hx_bar_sum){.pair.converged = true};
    for (int32_t lower = 0, end = samples->sampled_count - 1; lower < end; lower++) {
        hx_bar_sum *sum = &sums[lower + 1];
        const int32_t index = lower % work->pair_count;
        if (index == 0)
            HX_TRY(cut_pairs(samples, lower, MIN(work->pair_count, end - lower), work->pairs, error));
        HX_TRY(solve(&work->pairs[index].samples, samples->is_cancelled, &sum->pair, work->influences, error));
        const double covariance = add_influences(work, work->pairs[index].walkers);
        sum->free_energy = sum[-1].free_energy + sum->pair.difference;
        sum->independent_variance = fmax(sum[-1].independent_variance + sum->pair.variance + 2 * covariance, 0);
        sum->variance = fmax(sum->independent_variance, hx_influences_variance(work->cumulative));
    }
    return HX_OK;
}

hx_status hx_bar_sum_neighbours(hx_sample_source *samples, hx_bar_sum *sums, hx_influences *influences,
                                hx_error *error) {
    chain work = {.samples = samples, .count = hx_sample_source_count(samples), .cumulative = influences};
    const size_t values = 3 * (size_t)work.count;
    const size_t walkers = influences->walker_count > 0 ? 2 * (size_t)work.count : 0;
    const double pair_bytes = (double)(work.count * hx_sample_bytes(2, 2) + walkers * sizeof(int32_t));
    work.pair_count = (int32_t)fmax(1, fmin(samples->sampled_count - 1, (double)samples->window_bytes / pair_bytes));
    HX_TRY(hx_sample_source_charge_scratch(samples, work.pair_count * pair_bytes + (double)values * sizeof(double),
                                           error));
    work.influences = calloc(values, sizeof(double));
    work.pairs = calloc((size_t)work.pair_count, sizeof *work.pairs);
    int32_t *all_walkers = calloc(work.pair_count * walkers + 1, sizeof(int32_t));
    hx_status status = HX_OK;
    if (work.influences && work.pairs && all_walkers) {
        work.from_below = work.influences + 2 * work.count;
        for (int32_t i = 0; i < work.pair_count; i++)
            work.pairs[i] = (state_pair){hx_samples_empty(2, 2, 2), walkers > 0 ? all_walkers + i * walkers : NULL};
        status = follow(&work, sums, error);
        for (int32_t i = 0; i < work.pair_count; i++)
            hx_samples_close(&work.pairs[i].samples);
    } else {
        status = hx_fail(error, HX_OUT_OF_MEMORY, "no memory to weigh %lld samples", (long long)work.count);
    }
    free(all_walkers);
    free(work.pairs);
    free(work.influences);
    return status;
}
