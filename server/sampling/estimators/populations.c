/* Exchanges quickly settle which states get the replicas that are in a well, but only transitions settle how many those
 * are. So what a run has wrong is one number for each well: the logarithm of its weight, by some d. That moves the free
 * energy between two states by d kT times the difference of the well's shares in them. A well that is nearly empty, or
 * equally full in all states, therefore does no harm. */
#include "sampling/estimators/populations.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { ENOUGH_CROSSINGS = 20 }; /* for the error bar to be trusted with the rest */

/* Errors of a free energy, in kT, that are worth a warning. The noisier the evidence, the more room it gets. */
static const double HARMFUL = 0.2;
static const double HARMFUL_DISAGREEMENT = 0.3;
static const double HARMFUL_BY_THE_SCOUT = 0.5;

static const double LARGEST_WEIGHT_ERROR = 2; /* past which d is no longer small, and its effect levels off */

/* ---- Counting ---- */

static double upwards(double from, double to) {
    const double turn = fmod(to - from, 2 * M_PI);
    return turn < 0 ? turn + 2 * M_PI : turn;
}

/* The well that begins last before the angle. `is_inside` says that the angle is clear of the barriers: a replica that
 * wavers on top of one makes no transitions. */
static int32_t well_of(const hx_slow_motion *motion, double angle, bool *is_inside) {
    int32_t well = 0;
    for (int32_t i = 1; i < motion->well_count; i++)
        if (upwards(motion->wells[i].from, angle) < upwards(motion->wells[well].from, angle))
            well = i;
    const double width = upwards(motion->wells[well].from, motion->wells[well].to);
    const double depth = upwards(motion->wells[well].from, angle);
    *is_inside = fmin(depth, width - depth) > fmin(0.2 * width, 0.3);
    return well;
}

/* Where one replica's sample is counted. */
typedef struct {
    int32_t repeat, period, state;
    int32_t half; /* -1 if it is dropped */
} sample_bins;

/* `last_well` is the one that this walker was last inside, or -1. */
static void count_angle(const hx_populations *all, int32_t motion, sample_bins bins, double angle, int8_t *last_well) {
    hx_motion_populations *counts = &all->of_motion[motion];
    const size_t wells = (size_t)all->motions[motion].well_count;
    bool is_inside = false;
    const int32_t well = well_of(&all->motions[motion], angle, &is_inside);
    counts->by_period[(bins.repeat * all->period_count + bins.period) * wells + well]++;
    if (bins.half >= 0) {
        counts->by_state[(bins.repeat * all->state_count + bins.state) * wells + well]++;
        counts->by_half[(bins.half * all->state_count + bins.state) * wells + well]++;
        counts->pooled[bins.state * wells + well]++;
    }
    if (!is_inside)
        return;
    if (bins.half >= 0 && *last_well >= 0 && *last_well != well) {
        counts->transitions++;
        counts->crossings[well]++;
        counts->crossings[*last_well]++;
    }
    *last_well = (int8_t)well;
}

static void count_samples(hx_sample_source *samples, int64_t dropped, const hx_populations *all, int8_t *last_wells) {
    const int64_t length = samples->range.length;
    hx_sample sample;
    for (int64_t index = 0; hx_sample_source_get(samples, index, 1, &sample); index++) {
        const int64_t kept = sample.number - samples->range.first - dropped;
        sample_bins bins = {.repeat = sample.repeat,
                            .period = hx_block_of(samples, index, all->period_count),
                            .half = kept < 0 ? -1 : (int32_t)(2 * kept / (length - dropped))};
        for (int32_t replica = 0; replica < samples->replica_count; replica++) {
            const size_t walker = (size_t)hx_walker_of(samples, &sample, replica);
            const float *angles = sample.angles + walker % samples->walker_count * all->motion_count;
            int8_t *last = last_wells + walker * all->motion_count;
            bins.state = sample.states[replica];
            for (int32_t motion = 0; motion < all->motion_count; motion++)
                count_angle(all, motion, bins, angles[motion], &last[motion]);
        }
    }
}

/* Of a motion's four arrays, which lie end to end. */
static size_t row_count(const hx_populations *all) {
    return (size_t)all->repeat_count * (all->period_count + all->state_count) + 3 * (size_t)all->state_count;
}

static void turn_into_shares(double *rows, size_t count, int32_t wells) {
    for (double *row = rows; row < rows + count * wells; row += wells) {
        double total = 0;
        for (int32_t well = 0; well < wells; well++)
            total += row[well];
        for (int32_t well = 0; well < wells && total > 0; well++)
            row[well] /= total;
    }
}

/* ---- Judging ---- */

/* The standard error of d, if a two-state Markov process has made that many transitions. */
static double weight_error(int64_t crossings) {
    return LARGEST_WEIGHT_ERROR / sqrt((double)crossings + 1);
}

/* One well of one motion. Its share in a state lies `stride` after that in the state before. */
typedef struct {
    hx_motion_populations *motion;
    int32_t well, stride, state_count;
    double contrast;    /* its largest share in any state, less its smallest */
    double response;    /* the sum over the states of d share / d d */
    double *worst_harm; /* of the verdict so far, in kT */
} well_review;

/* Returns whether this is now the motion's verdict. */
static bool offer_verdict(const well_review *review, hx_motion_verdict verdict, double harm, int32_t state) {
    if (harm <= *review->worst_harm)
        return false;
    *review->worst_harm = harm;
    review->motion->verdict = verdict;
    review->motion->well = review->well;
    review->motion->state = state;
    return true;
}

/* `parts` is [part_count][state][well]: the halves, or the repeats. */
static void compare_parts(const well_review *review, const double *parts, int32_t part_count,
                          hx_motion_verdict verdict) {
    const size_t part_size = (size_t)review->state_count * review->stride;
    double squares = 0;
    for (int32_t part = 0; part < part_count; part++) {
        double excess = 0;
        for (size_t i = review->well; i < part_size; i += review->stride)
            excess += parts[part * part_size + i] - review->motion->pooled[i];
        squares += excess * excess;
    }
    const double error = sqrt(squares / (part_count * (part_count - 1.0))) / review->response;
    const double harm = review->contrast * fmin(error, LARGEST_WEIGHT_ERROR);
    if (harm < HARMFUL_DISAGREEMENT || !offer_verdict(review, verdict, harm, 0))
        return;
    double widest = -1;
    for (int32_t state = 0; state < review->state_count; state++) {
        const double *shares = parts + (size_t)state * review->stride + review->well;
        size_t least = 0, most = 0;
        for (size_t i = 0; i < part_count * part_size; i += part_size) {
            least = shares[i] < shares[least] ? i : least;
            most = shares[i] > shares[most] ? i : most;
        }
        if (shares[most] - shares[least] > widest) {
            widest = shares[most] - shares[least];
            review->motion->state = state;
            review->motion->shares[0] = shares[MIN(least, most)];
            review->motion->shares[1] = shares[MAX(least, most)];
        }
    }
}

static void judge_well(const hx_populations *all, int32_t index, int32_t well, double *worst_harm) {
    const hx_slow_motion *described = &all->motions[index];
    hx_motion_populations *motion = &all->of_motion[index];
    well_review review = {motion, well, described->well_count, all->state_count, .worst_harm = worst_harm};
    double least = 1, most = 0, most_response = -1;
    int32_t most_divided = 0;
    for (int32_t state = 0; state < all->state_count; state++) {
        const double share = motion->pooled[state * review.stride + well];
        least = fmin(least, share);
        most = fmax(most, share);
        review.response += share * (1 - share);
        if (share * (1 - share) > most_response) {
            most_response = share * (1 - share);
            most_divided = state;
        }
    }
    review.contrast = most - least;
    if (most == 0) {
        /* Without the well, a state's free energy is too high by -ln(1 - share). */
        const double most_share = fmin(described->wells[well].most_share, 0.999);
        const double harm = log((1 - fmin(described->wells[well].least_share, most_share)) / (1 - most_share));
        if (harm > HARMFUL_BY_THE_SCOUT)
            offer_verdict(&review, HX_MOTION_WELL_UNSEEN, harm, described->wells[well].fullest_state);
        return;
    }
    if (motion->crossings[well] < ENOUGH_CROSSINGS)
        offer_verdict(&review, HX_MOTION_FEW_TRANSITIONS, review.contrast * weight_error(motion->crossings[well]),
                      most_divided);
    if (review.response > 0 && motion->transitions > 0)
        compare_parts(&review, motion->by_half, 2, HX_MOTION_HALVES_DIFFER);
    if (review.response > 0 && all->repeat_count > 1)
        compare_parts(&review, motion->by_state, all->repeat_count, HX_MOTION_REPEATS_DIFFER);
}

double hx_variance_from_transitions(const hx_populations *populations, int32_t state) {
    double largest = 0;
    for (int32_t index = 0; index < populations->motion_count; index++) {
        const hx_motion_populations *motion = &populations->of_motion[index];
        const int32_t wells = populations->motions[index].well_count;
        for (int32_t well = 0; well < wells; well++) {
            const double contrast = motion->pooled[state * wells + well] - motion->pooled[well];
            largest = fmax(largest, fabs(contrast) * weight_error(motion->crossings[well]));
        }
    }
    return largest * largest;
}

/* ---- The whole ---- */

static bool allocate(hx_populations *all) {
    all->of_motion = calloc((size_t)all->motion_count, sizeof *all->of_motion);
    for (int32_t index = 0; all->of_motion && index < all->motion_count; index++) {
        hx_motion_populations *motion = &all->of_motion[index];
        const size_t wells = (size_t)all->motions[index].well_count;
        if (!(motion->by_period = calloc(row_count(all) * wells, sizeof(double))))
            return false;
        motion->by_state = motion->by_period + wells * all->repeat_count * all->period_count;
        motion->by_half = motion->by_state + wells * all->repeat_count * all->state_count;
        motion->pooled = motion->by_half + wells * 2 * all->state_count;
    }
    return all->of_motion;
}

hx_status hx_count_populations(hx_sample_source *samples, const hx_slow_motion *motions, int64_t dropped,
                               hx_populations *populations, hx_error *error) {
    *populations = (hx_populations){.motion_count = samples->motion_count,
                                    .repeat_count = samples->range.repeat_count,
                                    .period_count = (int32_t)MIN(HX_POPULATION_PERIODS, samples->range.length),
                                    .state_count = samples->sampled_count,
                                    .motions = motions};
    const size_t tracks = (size_t)hx_sample_source_walkers(samples) * samples->motion_count;
    const size_t values = row_count(populations) * HX_POPULATION_WELLS * samples->motion_count;
    HX_TRY(hx_sample_source_charge(samples, (double)(tracks + values * sizeof(double)), error));
    int8_t *last_wells = allocate(populations) ? malloc(tracks) : NULL;
    if (!last_wells)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to follow %d slow motions", samples->motion_count);
    memset(last_wells, -1, tracks);
    count_samples(samples, dropped, populations, last_wells);
    free(last_wells);
    for (int32_t index = 0; index < samples->motion_count; index++) {
        turn_into_shares(populations->of_motion[index].by_period, row_count(populations), motions[index].well_count);
        double worst_harm = HARMFUL;
        for (int32_t well = 0; well < motions[index].well_count; well++)
            judge_well(populations, index, well, &worst_harm);
    }
    return hx_sample_source_status(samples, error);
}

void hx_populations_close(hx_populations *populations) {
    for (int32_t index = 0; populations->of_motion && index < populations->motion_count; index++)
        free(populations->of_motion[index].by_period);
    free(populations->of_motion);
    *populations = (hx_populations){0};
}
