#include "sampling/estimators/bar.h"

#include "sampling/estimators/correlation.h"
#include "sampling/estimators/mbar.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Gives a replica's energies to the pair of which its state is the lower (side 0) or the upper one (side 1). */
static void add_to_pair(hx_samples *pair, int64_t n, int32_t side, const double *energies) {
    pair->states[2 * n + side] = side;
    memcpy(pair->reduced_energies + 2 * (2 * n + side), energies, 2 * sizeof(double));
}

/* In one pass, cuts out the samples of `count` pairs of neighbours, from the states `lower` and `lower + 1` on. */
static hx_status cut_pairs(hx_sample_source *samples, int32_t lower, int32_t count, hx_samples *pairs,
                           hx_error *error) {
    for (hx_samples *pair = pairs; pair < pairs + count; pair++) {
        HX_TRY(hx_samples_reserve(pair, samples->count, error));
        memset(pair->states, -1, 2 * (size_t)samples->count * sizeof(int32_t));
        pair->count = samples->count;
    }
    hx_sample sample;
    for (int64_t n = 0; hx_sample_source_get(samples, n, 1, &sample); n++) {
        int32_t found = 0;
        for (int32_t replica = 0; replica < samples->replica_count; replica++) {
            const int32_t state = sample.states[replica];
            const double *own = sample.reduced_energies + (size_t)replica * samples->state_count + state;
            found += state >= lower && state <= lower + count;
            if (state >= lower && state < lower + count)
                add_to_pair(&pairs[state - lower], n, 0, own);
            if (state > lower && state <= lower + count)
                add_to_pair(&pairs[state - lower - 1], n, 1, own - 1);
        }
        bool is_whole = found == count + 1;
        for (const hx_samples *pair = pairs; pair < pairs + count; pair++)
            is_whole &= pair->states[2 * n] == 0 && pair->states[2 * n + 1] == 1;
        if (!is_whole)
            return hx_fail(error, HX_BAD_INPUT, "sample %lld does not have one replica in each state",
                           (long long)samples->first + n);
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
    hx_samples pair = hx_samples_empty(2, 2, 2);
    hx_status status = cut_pairs(&source, lower, 1, &pair, error);
    if (status == HX_OK)
        status = solve(&pair, NULL, bar, NULL, error);
    hx_samples_close(&pair);
    return status;
}

/* ---- Along a ladder ---- */

typedef struct {
    int64_t count;
    int32_t block_count;
    int32_t pair_count; /* that one pass over the samples cuts out */
    hx_samples *pairs;
    double *influences; /* [count][2], of the pair at hand */
    double *from_below; /* [count]: those that its lower state's samples had on the pair before, centred */
    double *blocks;     /* [block_count]: those of all pairs so far, centred and summed */
    double *series;     /* [block_count] */
} chain;

/* Returns the covariance of this pair's estimate with the one before, were the samples independent. */
static double add_influences(chain *work) {
    double means[2] = {0};
    for (int64_t i = 0; i < 2 * work->count; i++)
        means[i % 2] += work->influences[i] / (double)work->count;
    double covariance = 0;
    for (int64_t n = 0; n < work->count; n++) {
        const double lower = work->influences[2 * n] - means[0];
        const double upper = work->influences[2 * n + 1] - means[1];
        covariance += work->from_below[n] * lower;
        work->from_below[n] = upper;
        work->blocks[n * work->block_count / work->count] += lower + upper;
    }
    return covariance;
}

static hx_status follow(hx_sample_source *samples, chain *work, hx_bar_sum *sums, hx_error *error) {
    sums[0] = (hx_bar_sum){.pair.converged = true};
    for (int32_t lower = 0, end = samples->sampled_count - 1; lower < end; lower++) {
        hx_bar_sum *sum = &sums[lower + 1];
        const int32_t index = lower % work->pair_count;
        if (index == 0)
            HX_TRY(cut_pairs(samples, lower, MIN(work->pair_count, end - lower), work->pairs, error));
        HX_TRY(solve(&work->pairs[index], samples->is_cancelled, &sum->pair, work->influences, error));
        const double covariance = add_influences(work);
        memcpy(work->series, work->blocks, work->block_count * sizeof(double));
        sum->free_energy = sum[-1].free_energy + sum->pair.difference;
        sum->independent_variance = fmax(sum[-1].independent_variance + sum->pair.variance + 2 * covariance, 0);
        sum->variance = fmax(sum->independent_variance, hx_variance_of_sum(work->series, work->block_count));
    }
    return HX_OK;
}

hx_status hx_bar_sum_neighbours(hx_sample_source *samples, hx_bar_sum *sums, hx_error *error) {
    chain work = {.count = samples->count, .block_count = hx_block_count(samples->count)};
    const size_t values = 3 * (size_t)work.count + 2 * (size_t)work.block_count;
    const double pair_bytes = (double)work.count * (double)hx_sample_bytes(2, 2);
    work.pair_count = (int32_t)fmax(1, fmin(samples->sampled_count - 1, (double)samples->window_bytes / pair_bytes));
    HX_TRY(hx_sample_source_charge(samples, work.pair_count * pair_bytes + (double)values * sizeof(double), error));
    work.influences = calloc(values, sizeof(double));
    work.pairs = calloc((size_t)work.pair_count, sizeof *work.pairs);
    hx_status status = HX_OK;
    if (work.influences && work.pairs) {
        work.from_below = work.influences + 2 * work.count;
        work.blocks = work.from_below + work.count;
        work.series = work.blocks + work.block_count;
        for (int32_t i = 0; i < work.pair_count; i++)
            work.pairs[i] = hx_samples_empty(2, 2, 2);
        status = follow(samples, &work, sums, error);
        for (int32_t i = 0; i < work.pair_count; i++)
            hx_samples_close(&work.pairs[i]);
    } else {
        status = hx_fail(error, HX_OUT_OF_MEMORY, "no memory to weigh %lld samples", (long long)work.count);
    }
    free(work.pairs);
    free(work.influences);
    return status;
}
