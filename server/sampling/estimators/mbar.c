#include "sampling/estimators/mbar.h"

#include "sampling/estimators/correlation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TRIALS = 200,
    ROUGH_ITERATIONS = 256, /* of a long run, enough for a cheap start */
};

static const double LEAST_EXPONENT = -40; /* a weight below its exponential is left out */
static const double WEAKEST_LINK = 1e-6;  /* the error across a weaker one would pass 1,000 kT */
static const double LAST_STEP = 1e-4;     /* Newton's method leaves about its square */

typedef struct {
    int32_t first, end; /* the states with any weight */
    double surprise;    /* -ln p of the sample's own state */
} weighing;

/* One replica's part of a sample. */
typedef struct {
    int32_t own; /* its state */
    const double *energies;
} replica_sample;

static replica_sample replica_in(const hx_sample_source *samples, const hx_sample *sample, int32_t replica) {
    return (replica_sample){sample->states[replica], sample->reduced_energies + (size_t)replica * samples->state_count};
}

/* Fills mbar->weights, within the range returned, with p_k of one replica's sample. */
static weighing weigh(const hx_mbar *mbar, const double *shifts, replica_sample sample) {
    const int32_t count = mbar->samples->sampled_count;
    const int32_t own = sample.own;
    const double *energies = sample.energies;
    const double level = mbar->base[own] - energies[own];
    double *weights = mbar->weights;
    double top = 0;
    for (int32_t k = 0; k < count; k++) {
        weights[k] = (mbar->base[k] - energies[k] - level) + (shifts[k] - shifts[own]);
        top = weights[k] > top ? weights[k] : top;
    }
    weighing result = {.first = count};
    double sum = 0;
    for (int32_t k = 0; k < count; k++) {
        const double exponent = weights[k] - top;
        weights[k] = 0;
        if (exponent > LEAST_EXPONENT) {
            weights[k] = exp(exponent);
            sum += weights[k];
            result.first = k < result.first ? k : result.first;
            result.end = k + 1;
        }
    }
    const double scale = 1 / sum;
    for (int32_t k = result.first; k < result.end; k++)
        weights[k] *= scale;
    result.surprise = top + log(sum);
    return result;
}

static void add_sample(const hx_mbar *mbar, replica_sample sample, double *gradient, hx_mbar_point *point) {
    const int32_t own = sample.own;
    const weighing range = weigh(mbar, point->shifts, sample);
    const double *restrict weights = mbar->weights;
    double lost = 0;
    for (int32_t i = range.first; i < range.end; i++) {
        if (weights[i] == 0)
            continue;
        if (i != own) {
            gradient[i] += weights[i];
            lost += weights[i];
        }
        double *restrict links = point->links + (size_t)i * mbar->samples->sampled_count;
        for (int32_t j = range.first; j < i; j++)
            links[j] += weights[i] * weights[j];
    }
    gradient[own] -= lost;
    point->objective += range.surprise;
}

static void evaluate(const hx_mbar *mbar, int64_t stride, hx_mbar_point *point) {
    hx_sample_source *samples = mbar->samples;
    const size_t count = (size_t)samples->sampled_count;
    point->objective = 0;
    memset(point->links, 0, count * count * sizeof(double));
    memset(point->gradients, 0, mbar->block_count * count * sizeof(double));
    hx_sample sample;
    for (int64_t iteration = 0; hx_sample_source_get(samples, iteration, stride, &sample); iteration += stride) {
        double *gradient = point->gradients + hx_block_of(samples, iteration, mbar->block_count) * count;
        for (int32_t replica = 0; replica < samples->replica_count && hx_sample_source_ok(samples); replica++)
            add_sample(mbar, replica_in(samples, &sample, replica), gradient, point);
    }
}

static double largest(const double *values, int32_t count) {
    double result = 0;
    for (int32_t i = 0; i < count; i++)
        result = fmax(result, fabs(values[i]));
    return result;
}

/* Fills mbar->step by Newton's method, with `damping` added to the Hessian's diagonal. Returns the step's length, or
 * infinity if the gradient pulls where the Hessian has no link. */
static double find_step(hx_mbar *mbar, double damping) {
    const int32_t count = mbar->samples->sampled_count;
    memcpy(mbar->hessian.links, mbar->point.links, (size_t)count * count * sizeof(double));
    for (int32_t k = 0; k < count; k++) {
        mbar->gradient[k] = 0;
        for (int32_t block = 0; block < mbar->block_count; block++)
            mbar->gradient[k] += mbar->point.gradients[(size_t)block * count + k];
        mbar->hessian.leaks[k] = damping;
        mbar->step[k] = -mbar->gradient[k];
    }
    hx_laplacian_factor(&mbar->hessian, damping > 0 ? damping / 2 : WEAKEST_LINK);
    const double imbalance = hx_laplacian_solve(&mbar->hessian, mbar->step);
    return imbalance > 100 * WEAKEST_LINK ? INFINITY : largest(mbar->step, count);
}

/* Newton's method in a trust region. The step that shows convergence is taken without summing again. */
static bool descend(hx_mbar *mbar, int64_t stride) {
    const int32_t count = mbar->samples->sampled_count;
    double trust = 4;
    evaluate(mbar, stride, &mbar->point);
    for (int trial = 0; trial < MAX_TRIALS && hx_sample_source_ok(mbar->samples); trial++) {
        double length = find_step(mbar, 0);
        if (length < LAST_STEP) {
            for (int32_t k = 0; k < count; k++)
                mbar->point.shifts[k] += mbar->step[k];
            return true;
        }
        if (length > trust)
            length = find_step(mbar, largest(mbar->gradient, count) / trust);
        for (int32_t k = 0; k < count; k++)
            mbar->trial.shifts[k] = mbar->point.shifts[k] + mbar->step[k];
        evaluate(mbar, stride, &mbar->trial);
        const double rounding = 1e-12 * (1 + mbar->point.objective);
        if (mbar->trial.objective <= mbar->point.objective + rounding) {
            const hx_mbar_point old = mbar->point;
            mbar->point = mbar->trial;
            mbar->trial = old;
            trust = fmax(trust, 4 * length);
        } else {
            trust = fmin(trust, length) / 4;
        }
    }
    find_step(mbar, 0);
    return false;
}

/* least[i][j] is the least work of moving a sample of state i to state j. */
static void find_least_work(hx_sample_source *samples, double *least) {
    const size_t count = (size_t)samples->sampled_count;
    for (size_t i = 0; i < count * count; i++)
        least[i] = INFINITY;
    hx_sample sample;
    for (int64_t iteration = 0; hx_sample_source_get(samples, iteration, 1, &sample); iteration++) {
        for (int32_t replica = 0; replica < samples->replica_count; replica++) {
            const replica_sample part = replica_in(samples, &sample, replica);
            double *row = least + part.own * count;
            for (size_t k = 0; k < count; k++) {
                const double work = part.energies[k] - part.energies[part.own];
                row[k] = work < row[k] ? work : row[k];
            }
        }
    }
}

static double halfway(double forward, double reverse) {
    if (isinf(forward))
        return isinf(reverse) ? 0 : -reverse;
    return isinf(reverse) ? forward : forward / 2 - reverse / 2;
}

/* The difference of two states lies about halfway between the least work forward and the most work back. Those pairs
 * where the two are closest form a spanning tree, so the ladder's order does not matter. */
static void guess_base(hx_mbar *mbar) {
    const int32_t count = mbar->samples->sampled_count;
    const double placed = -1;
    double *least = mbar->trial.links;
    double *gaps = mbar->step;
    find_least_work(mbar->samples, least);
    for (int32_t k = 0; k < count; k++)
        gaps[k] = INFINITY;
    for (int32_t newest = 0; newest >= 0;) {
        gaps[newest] = placed;
        int32_t next = -1;
        for (int32_t k = 0; k < count; k++) {
            if (gaps[k] == placed)
                continue;
            const double forward = least[(size_t)newest * count + k];
            const double reverse = least[(size_t)k * count + newest];
            if (fabs(forward + reverse) <= gaps[k]) {
                gaps[k] = fabs(forward + reverse);
                mbar->base[k] = mbar->base[newest] + halfway(forward, reverse);
            }
            if (next < 0 || gaps[k] < gaps[next])
                next = k;
        }
        newest = next;
    }
}

/* A guess from few samples can be wild where states barely overlap; the tree's is never far off. */
static bool adopt_guess(hx_mbar *mbar, const double *guess) {
    const int32_t count = mbar->samples->sampled_count;
    for (int32_t k = 0; k < count; k++)
        if (!(fabs(guess[k] - mbar->base[k]) < 100))
            return false;
    for (int32_t k = 0; k < count; k++)
        mbar->point.shifts[k] = guess[k] - mbar->base[k];
    return true;
}

static hx_status allocate(hx_mbar *mbar, hx_error *error) {
    const size_t count = (size_t)mbar->samples->sampled_count;
    const struct {
        double **array;
        size_t rows;
    } parts[] = {
        {&mbar->base, 1},
        {&mbar->gradient, 1},
        {&mbar->step, 1},
        {&mbar->weights, 1},
        {&mbar->hessian.leaks, 1},
        {&mbar->hessian.pivots, 1},
        {&mbar->hessian.links, count},
        {&mbar->point.shifts, 1},
        {&mbar->point.links, count},
        {&mbar->point.gradients, (size_t)mbar->block_count},
        {&mbar->trial.shifts, 1},
        {&mbar->trial.links, count},
        {&mbar->trial.gradients, (size_t)mbar->block_count},
    };
    const size_t part_count = sizeof parts / sizeof *parts;
    size_t rows = 0;
    for (size_t i = 0; i < part_count; i++)
        rows += parts[i].rows;
    double *next = mbar->memory = calloc(rows * count, sizeof(double));
    if (!next)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for MBAR on %zu states", count);
    for (size_t i = 0; i < part_count; i++) {
        *parts[i].array = next;
        next += parts[i].rows * count;
    }
    return HX_OK;
}

double hx_mbar_bytes(int32_t sampled_count, int64_t sample_count) {
    return (3.0 * sampled_count + 2 * hx_block_count(sample_count) + 8) * sampled_count * sizeof(double);
}

hx_status hx_mbar_solve(hx_sample_source *samples, const double *guess, hx_mbar *mbar, hx_error *error) {
    *mbar = (hx_mbar){
        .samples = samples,
        .block_count = hx_block_count(samples->range.length),
        .per_state = (double)hx_sample_source_count(samples) * samples->replica_count / samples->sampled_count,
        .hessian = {.size = samples->sampled_count, .is_cancelled = samples->is_cancelled},
    };
    HX_TRY(allocate(mbar, error));
    guess_base(mbar);
    const bool warm = guess && adopt_guess(mbar, guess);
    const int64_t stride = hx_sample_source_count(samples) / ROUGH_ITERATIONS;
    if (!warm && stride >= 8 && !descend(mbar, stride))
        memset(mbar->point.shifts, 0, samples->sampled_count * sizeof(double));
    mbar->converged = descend(mbar, 1);
    const hx_status status = hx_sample_source_status(samples, error);
    if (status != HX_OK)
        hx_mbar_close(mbar);
    return status;
}

double hx_mbar_free_energy(const hx_mbar *mbar, int32_t state) {
    return mbar->base[state] + (mbar->point.shifts[state] - mbar->point.shifts[0]);
}

void hx_mbar_close(hx_mbar *mbar) {
    free(mbar->memory);
    *mbar = (hx_mbar){0};
}

void hx_mbar_sum_by_walker(hx_mbar *mbar, double *gradients, double *visits) {
    hx_sample_source *samples = mbar->samples;
    hx_sample sample;
    for (int64_t index = 0; hx_sample_source_get(samples, index, 1, &sample); index++) {
        for (int32_t replica = 0; replica < samples->replica_count; replica++) {
            const replica_sample part = replica_in(samples, &sample, replica);
            const size_t row = (size_t)hx_walker_of(samples, &sample, replica) * samples->sampled_count;
            const weighing range = weigh(mbar, mbar->point.shifts, part);
            for (int32_t k = range.first; k < range.end; k++) {
                const double given = k == part.own ? 0 : mbar->weights[k];
                gradients[row + k] += given;
                gradients[row + part.own] -= given;
            }
            visits[row + part.own]++;
        }
    }
}

/* ln of exp(-energy) / sum_j exp(f_j - u_j), which leaves the sample's p_k in mbar->weights. */
static double log_weight(const hx_mbar *mbar, double energy, replica_sample sample, weighing *range) {
    const int32_t own = sample.own;
    const double *energies = sample.energies;
    *range = weigh(mbar, mbar->point.shifts, sample);
    return energies[own] - energy - mbar->base[own] - mbar->point.shifts[own] - range->surprise;
}

double hx_mbar_log_weight(const hx_mbar *mbar, const hx_sample *sample, int32_t replica, double energy) {
    weighing range;
    return log_weight(mbar, energy, replica_in(mbar->samples, sample, replica), &range);
}

static void scale(double *values, int32_t count, double factor) {
    for (int32_t i = 0; i < count; i++)
        values[i] *= factor;
}

double hx_mbar_reweight(hx_mbar *mbar, int32_t state, double *overlap, double *block_weights, double *effective_count) {
    hx_sample_source *samples = mbar->samples;
    memset(overlap, 0, samples->sampled_count * sizeof(double));
    memset(block_weights, 0, mbar->block_count * sizeof(double));
    double top = -INFINITY;
    double sum = 0;
    double squares = 0;
    hx_sample sample;
    for (int64_t i = 0; hx_sample_source_get(samples, i / samples->replica_count, 1, &sample); i++) {
        weighing range;
        const replica_sample part = replica_in(samples, &sample, (int32_t)(i % samples->replica_count));
        const double exponent = log_weight(mbar, part.energies[state], part, &range);
        if (!isfinite(exponent))
            continue;
        if (exponent > top) {
            const double factor = exp(top - exponent);
            scale(overlap, samples->sampled_count, factor);
            scale(block_weights, mbar->block_count, factor);
            sum *= factor;
            squares *= factor * factor;
            top = exponent;
        }
        const double weight = exp(exponent - top);
        sum += weight;
        squares += weight * weight;
        block_weights[hx_block_of(samples, i / samples->replica_count, mbar->block_count)] += weight;
        for (int32_t k = range.first; k < range.end; k++)
            overlap[k] += weight * mbar->weights[k];
    }
    *effective_count = 0;
    if (sum == 0)
        return INFINITY;
    scale(overlap, samples->sampled_count, 1 / sum);
    scale(block_weights, mbar->block_count, 1 / sum);
    *effective_count = sum * sum / squares;
    return log(mbar->per_state / sum) - top;
}
