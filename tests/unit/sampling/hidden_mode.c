#include "hidden_mode.h"

#include "check.h"
#include "sampling/walker_series.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WALKERS = 32, SWAPS_FOR_A_WALKER = 8 };

const hx_slow_motion HIDDEN_MODE_MOTION = {.kind = "torsion",
                                           .atoms = {4, 6, 8, 14},
                                           .well_count = 2,
                                           .wells = {{.from = -M_PI, .to = 0}, {.from = 0, .to = M_PI}}};

/* One repeat. States from the ladder's count on are the twins. */
typedef struct {
    const hidden_mode_ladder *ladder;
    unsigned short random[3];
    int32_t count;
    double centres[MOST_WALKERS], gaps[MOST_WALKERS]; /* of each state */
    int32_t walker_in[MOST_WALKERS];
    double x[MOST_WALKERS]; /* of each walker */
    int s[MOST_WALKERS];
} walkers;

static double gap_of(const hidden_mode_ladder *ladder, int32_t state) {
    return ladder->gap + ladder->tilt * state / (ladder->state_count - 1);
}

double hidden_mode_share(const hidden_mode_ladder *ladder, int32_t state) {
    return 1 / (1 + exp(gap_of(ladder, state)));
}

double hidden_mode_free_energy(const hidden_mode_ladder *ladder) {
    return log((1 - hidden_mode_share(ladder, ladder->state_count - 1)) / (1 - hidden_mode_share(ladder, 0)));
}

static double gaussian(walkers *all) {
    const double radius = sqrt(-2 * log(1 - erand48(all->random)));
    return radius * cos(2 * M_PI * erand48(all->random));
}

static walkers start(const hidden_mode_ladder *ladder, int32_t repeat) {
    const int32_t states = ladder->state_count;
    const uint64_t seed = (ladder->seed * 64 + repeat + 1) * 0x9E3779B97F4A7C15U;
    walkers all = {ladder, {seed >> 16, seed >> 32, seed >> 48}, .count = states + ladder->twin_count};
    for (int32_t k = 0; k < all.count; k++) {
        const int32_t original = k < states ? k : (k - states) * (states - 1) / (ladder->twin_count - 1);
        all.centres[k] = original * ladder->spacing;
        all.gaps[k] = gap_of(ladder, original);
        all.walker_in[k] = k;
        all.x[k] = all.centres[k] + gaussian(&all);
        all.s[k] = ladder->starts_wrong || erand48(all.random) < hidden_mode_share(ladder, original);
    }
    return all;
}

static double energy(const walkers *all, int32_t walker, int32_t state) {
    const double stretch = all->x[walker] - all->centres[state];
    return stretch * stretch / 2 + all->s[walker] * all->gaps[state];
}

/* Returns the number of flips. */
static int move(walkers *all) {
    const hidden_mode_ladder *ladder = all->ladder;
    int flips = 0;
    for (int32_t k = 0; k < all->count; k++) {
        const int32_t i = all->walker_in[k];
        all->x[i] = all->centres[k] + ladder->memory * (all->x[i] - all->centres[k]) +
                    sqrt(1 - ladder->memory * ladder->memory) * gaussian(all);
        const bool may_flip = ladder->twin_count == 0 || k >= ladder->state_count;
        if (may_flip && erand48(all->random) < ladder->flip_rate / (1 + exp((1 - 2 * all->s[i]) * all->gaps[k]))) {
            all->s[i] = !all->s[i];
            flips++;
        }
    }
    return flips;
}

static void exchange(walkers *all) {
    for (int attempt = 0; attempt < SWAPS_FOR_A_WALKER * all->count; attempt++) {
        const int32_t pair = (int32_t)(erand48(all->random) * all->count * all->count);
        const int32_t k = pair / all->count, l = pair % all->count;
        const int32_t i = all->walker_in[k], j = all->walker_in[l];
        const double work = (all->x[i] - all->x[j]) * (all->centres[k] - all->centres[l]) +
                            (all->s[i] - all->s[j]) * (all->gaps[l] - all->gaps[k]);
        if (work <= 0 || erand48(all->random) < exp(-work)) {
            all->walker_in[k] = j;
            all->walker_in[l] = i;
        }
    }
}

/* With twins, replica k is whichever walker is in state k. */
static void record(const walkers *all, int32_t repeat, int64_t n, hx_samples *samples) {
    const hidden_mode_ladder *ladder = all->ladder;
    const hx_series *walker_states = hx_samples_find(samples, HX_WALKER_STATES_SERIES);
    const hx_series *angles = hx_samples_find(samples, HX_MOTION_ANGLES_SERIES);
    for (int32_t k = 0; k < all->count; k++) {
        const int32_t i = all->walker_in[k];
        if (walker_states)
            ((int32_t *)hx_series_row(walker_states, n))[repeat * all->count + i] = k;
        if (angles)
            ((float *)hx_series_row(angles, n))[repeat * all->count + i] = (float)((all->s[i] - 0.5) * M_PI);
        if (k >= ladder->state_count)
            continue;
        const int64_t row = n * samples->replica_count + repeat * ladder->state_count + (walker_states ? k : i);
        samples->states[row] = k;
        for (int32_t l = 0; l < ladder->state_count; l++)
            samples->reduced_energies[row * ladder->state_count + l] =
                ladder->is_nearby_only && abs(l - k) > 1 ? NAN : energy(all, i, l);
    }
}

hx_samples hidden_mode_samples(const hidden_mode_ladder *ladder, int64_t *flips) {
    const int32_t states = ladder->state_count, repeats = ladder->repeats ? ladder->repeats : 1;
    const size_t walker_count = (size_t)repeats * (states + ladder->twin_count);
    hx_samples samples = hx_samples_empty(repeats * states, states, states);
    assert_ok(hx_samples_reserve(&samples, ladder->iterations, &error));
    if (ladder->twin_count > 0)
        assert_ok(hx_samples_add_series(&samples, HX_WALKER_STATES_SERIES, walker_count * sizeof(int32_t), &error));
    if (ladder->has_angles)
        assert_ok(hx_samples_add_series(&samples, HX_MOTION_ANGLES_SERIES, walker_count * sizeof(float), &error));
    samples.count = ladder->iterations;
    memset(samples.swaps_proposed, 0, samples.count * (states - 1) * sizeof(int32_t));
    memset(samples.swaps_accepted, 0, samples.count * (states - 1) * sizeof(int32_t));
    int64_t flips_seen = 0;
    for (int32_t repeat = 0; repeat < repeats; repeat++) {
        walkers all = start(ladder, repeat);
        for (int64_t n = -ladder->iterations / 10; n < ladder->iterations; n++) {
            const int flipped = move(&all);
            flips_seen += n > 0 ? flipped : 0;
            if (n >= 0)
                record(&all, repeat, n, &samples);
            exchange(&all);
        }
    }
    if (flips)
        *flips = flips_seen;
    return samples;
}
