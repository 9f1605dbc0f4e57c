/* A bin's weight is W = the sum of its samples' w. With D the states' overlap with the bin less their overlap with the
 * reference bin, a sample moves ln(W / W_reference) in two ways: by its own share of either weight, and through the
 * states' free energies, by D Hessian^-1 times its part of MBAR's gradient. The mean of that sum is 0 in every state,
 * so blocks and walkers need no correction for the states that they visited. */
#include "sampling/estimators/surface.h"

#include "sampling/estimators/influences.h"

#include <math.h>
#include <stdlib.h>

/* A bin's row of sums. Its weights are kept relative to exp(LEVEL), since bins may lie thousands of kT apart. */
enum { LEVEL, WEIGHT, SQUARES, FIRST_SHARE };

typedef struct {
    hx_mbar *mbar;
    hx_surface *surface;
    int32_t walker_count;                     /* 0 leaves slow modes out */
    size_t blocks_at, walkers_at, row_length; /* in a row, after the states' shares */
    double *rows;
    double *walker_gradients, *visits; /* [walker_count][sampled] */
    double *difference, *response;     /* [sampled]: D, and Hessian^-1 D */
    double *walker_influences;
} histogram;

int32_t hx_surface_bins(const hx_surface *surface) {
    return surface->axes[0].bin_count * (surface->axis_count > 1 ? surface->axes[1].bin_count : 1);
}

/* ---- Bins ---- */

static double value_on(const hx_surface_axis *axis, const hx_sample_source *samples, const hx_sample *sample,
                       int32_t replica) {
    return sample->variables[(size_t)replica * samples->variable_count + axis->variable];
}

static void complete_range(hx_sample_source *samples, hx_surface_axis *axis) {
    const bool has_lower = !isnan(axis->lower), has_upper = !isnan(axis->upper);
    double least = INFINITY, most = -INFINITY;
    hx_sample sample;
    for (int64_t i = 0; !(has_lower && has_upper) && hx_sample_source_get(samples, i, 1, &sample); i++) {
        for (int32_t replica = 0; sample.variables && replica < samples->replica_count; replica++) {
            const double value = value_on(axis, samples, &sample, replica);
            least = isfinite(value) ? fmin(least, value) : least;
            most = isfinite(value) ? fmax(most, value) : most;
        }
    }
    if (!has_lower)
        axis->lower = isfinite(least) ? least : 0;
    if (!has_upper)
        axis->upper = isfinite(most) ? most : 0;
    if (axis->upper > axis->lower)
        return;
    if (has_upper)
        axis->lower = axis->upper - fmax(1, fabs(axis->upper));
    else
        axis->upper = axis->lower + fmax(1, fabs(axis->lower));
}

/* -1 outside the range. The last bin has its upper edge too. */
static int32_t bin_of(const hx_surface *surface, const hx_sample_source *samples, const hx_sample *sample,
                      int32_t replica) {
    int32_t bin = 0;
    for (const hx_surface_axis *axis = surface->axes; axis < surface->axes + surface->axis_count; axis++) {
        const double share = (value_on(axis, samples, sample, replica) - axis->lower) / (axis->upper - axis->lower);
        if (!(share >= 0 && share <= 1))
            return -1;
        bin = bin * axis->bin_count + (int32_t)fmin(share * axis->bin_count, axis->bin_count - 1);
    }
    return bin;
}

/* ---- Sums ---- */

static double *row_of(const histogram *sums, int32_t bin) {
    return sums->rows + bin * sums->row_length;
}

static void scale_row(const histogram *sums, double *row, double factor) {
    for (size_t i = WEIGHT; i < sums->row_length; i++)
        row[i] *= factor;
    row[SQUARES] *= factor;
}

static void add_sample(const histogram *sums, const hx_sample *sample, int32_t replica, int32_t block) {
    static const double headroom = 30; /* so that a row is seldom scaled */
    const hx_sample_source *samples = sums->mbar->samples;
    const hx_surface *surface = sums->surface;
    const int32_t bin = bin_of(surface, samples, sample, replica);
    if (bin < 0)
        return;
    surface->counts[bin]++;
    const double energy = surface->state == HX_WITHOUT_UMBRELLAS
                              ? sample->unbiased_energies[replica]
                              : sample->reduced_energies[(size_t)replica * samples->state_count + surface->state];
    const double exponent = hx_mbar_log_weight(sums->mbar, sample, replica, energy);
    if (!isfinite(exponent))
        return;
    double *row = row_of(sums, bin);
    if (row[WEIGHT] == 0 || exponent > row[LEVEL] + headroom) {
        scale_row(sums, row, row[WEIGHT] == 0 ? 0 : exp(row[LEVEL] - exponent));
        row[LEVEL] = exponent;
    }
    const double weight = exp(exponent - row[LEVEL]);
    row[WEIGHT] += weight;
    row[SQUARES] += weight * weight;
    for (int32_t k = 0; k < samples->sampled_count; k++)
        row[FIRST_SHARE + k] += weight * sums->mbar->weights[k];
    row[sums->blocks_at + block] += weight;
    if (sums->walker_count > 0)
        row[sums->walkers_at + hx_walker_of(samples, sample, replica)] += weight;
}

/* Leaves each row's weight at 1, or at 0 if it has none. */
static void sum_samples(const histogram *sums) {
    hx_sample_source *samples = sums->mbar->samples;
    const bool is_unbiased = sums->surface->state == HX_WITHOUT_UMBRELLAS;
    hx_sample sample;
    for (int64_t index = 0; hx_sample_source_get(samples, index, 1, &sample); index++) {
        if (!sample.variables || (is_unbiased && !sample.unbiased_energies))
            hx_fail(&samples->failure, HX_DAMAGED, "sample %lld lacks its recorded values", (long long)sample.number);
        for (int32_t replica = 0; hx_sample_source_ok(samples) && replica < samples->replica_count; replica++)
            add_sample(sums, &sample, replica, hx_block_of(samples, index, sums->mbar->block_count));
    }
    for (int32_t bin = 0; bin < hx_surface_bins(sums->surface); bin++) {
        double *row = row_of(sums, bin);
        sums->surface->free_energies[bin] = row[WEIGHT] > 0 ? -row[LEVEL] - log(row[WEIGHT]) : INFINITY;
        if (row[WEIGHT] > 0)
            scale_row(sums, row, 1 / row[WEIGHT]);
    }
    if (sums->walker_count > 0)
        hx_mbar_sum_by_walker(sums->mbar, sums->walker_gradients, sums->visits);
}

/* ---- Errors ---- */

/* A bin that is lowest by the luck of a few heavy samples would pass its error on to all the others. */
static int32_t choose_reference(const histogram *sums) {
    enum { STANDARD_ERRORS = 3 };
    int32_t best = -1;
    double lowest = INFINITY;
    for (int32_t bin = 0; bin < hx_surface_bins(sums->surface); bin++) {
        const double bound = sums->surface->free_energies[bin] + STANDARD_ERRORS * sqrt(row_of(sums, bin)[SQUARES]);
        best = bound < lowest ? bin : best;
        lowest = fmin(lowest, bound);
    }
    return best;
}

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The larger of MBAR's own variance, which takes the samples to be independent, and what their scatter shows. */
static double variance_of(const histogram *sums, const double *row, const double *reference) {
    static const double most_imbalance = 1e-3; /* of the weight, in states that no samples tie together */
    const hx_mbar *mbar = sums->mbar;
    const size_t count = (size_t)mbar->samples->sampled_count;
    for (size_t k = 0; k < count; k++)
        sums->response[k] = sums->difference[k] = row[FIRST_SHARE + k] - reference[FIRST_SHARE + k];
    if (!mbar->converged || hx_laplacian_solve(&mbar->hessian, sums->response) > most_imbalance)
        return INFINITY;
    hx_influences influences = {
        .block_count = mbar->block_count, .walker_count = sums->walker_count, .walkers = sums->walker_influences};
    for (size_t block = 0; block < (size_t)mbar->block_count; block++)
        influences.blocks[block] = row[sums->blocks_at + block] - reference[sums->blocks_at + block] +
                                   dot(sums->response, mbar->point.gradients + block * count, count);
    for (size_t walker = 0; walker < (size_t)sums->walker_count; walker++)
        influences.walkers[walker] = row[sums->walkers_at + walker] - reference[sums->walkers_at + walker] +
                                     dot(sums->response, sums->walker_gradients + walker * count, count);
    const double independent = row[SQUARES] + reference[SQUARES] + dot(sums->difference, sums->response, count);
    return fmax(independent, hx_influences_variance(&influences));
}

static void refer_to_lowest(const histogram *sums) {
    hx_surface *surface = sums->surface;
    const int32_t reference = surface->reference = choose_reference(sums);
    const double zero = reference < 0 ? 0 : surface->free_energies[reference];
    for (int32_t bin = 0; bin < hx_surface_bins(surface) && hx_sample_source_ok(sums->mbar->samples); bin++) {
        surface->free_energies[bin] -= zero;
        if (!isfinite(surface->free_energies[bin]))
            surface->errors[bin] = INFINITY;
        else if (bin != reference)
            surface->errors[bin] = sqrt(variance_of(sums, row_of(sums, bin), row_of(sums, reference)));
    }
}

/* ---- The whole ---- */

static hx_status allocate(histogram *sums, hx_error *error) {
    hx_sample_source *samples = sums->mbar->samples;
    hx_surface *surface = sums->surface;
    const size_t bins = hx_surface_bins(surface), count = samples->sampled_count, walkers = sums->walker_count;
    sums->blocks_at = FIRST_SHARE + count;
    sums->walkers_at = sums->blocks_at + sums->mbar->block_count;
    sums->row_length = sums->walkers_at + walkers;
    const size_t values = bins * sums->row_length + 2 * (walkers + 1) * count + walkers;
    HX_TRY(hx_sample_source_charge(samples, 3.0 * (double)bins * sizeof(double), error));
    HX_TRY(hx_sample_source_charge_scratch(samples, (double)values * sizeof(double), error));
    sums->rows = calloc(values, sizeof(double));
    surface->free_energies = calloc(3 * bins, sizeof(double));
    if (!sums->rows || !surface->free_energies)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a surface of %zu bins", bins);
    surface->errors = surface->free_energies + bins;
    surface->counts = surface->errors + bins;
    sums->walker_gradients = sums->rows + bins * sums->row_length;
    sums->visits = sums->walker_gradients + walkers * count;
    sums->difference = sums->visits + walkers * count;
    sums->response = sums->difference + count;
    sums->walker_influences = sums->response + count;
    return HX_OK;
}

hx_status hx_surface_estimate(hx_mbar *mbar, hx_surface *surface, hx_error *error) {
    hx_sample_source *samples = mbar->samples;
    histogram sums = {mbar, surface,
                      .walker_count = surface->allows_for_slow_modes ? hx_sample_source_walkers(samples) : 0};
    hx_status status = allocate(&sums, error);
    if (status == HX_OK) {
        for (int axis = 0; axis < surface->axis_count; axis++)
            complete_range(samples, &surface->axes[axis]);
        sum_samples(&sums);
        refer_to_lowest(&sums);
        status = hx_sample_source_status(samples, error);
    }
    free(sums.rows);
    if (status != HX_OK)
        hx_surface_close(surface);
    return status;
}

void hx_surface_close(hx_surface *surface) {
    free(surface->free_energies);
    surface->free_energies = surface->errors = surface->counts = NULL;
}
