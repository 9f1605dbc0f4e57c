#include "sampling/scout/flattening.h"

#include <math.h>
#include <string.h>

/* In kJ/mol. A shallower well may be the profile's noise. Surroundings may favour a well by tens of kJ/mol over vacuum.
 * A barrier that takes days at room temperature separates isomers, and must stay. */
static const double LEAST_WELL_DEPTH = 6, HIGHEST_WELL = 45, HIGHEST_BARRIER = 110;

/* Of two ways round, one that is higher by this much, in kJ/mol, is not worth the strain. */
static const double NEEDLESS_DETOUR = 25;

/* In kT. */
static const double SLOW_BARRIER = 4, LEAST_MARGIN = -0.5, MOST_MARGIN = 6, ROUNDING = 0.6;

static double at(const hx_curve *curve, int point) {
    return curve->at[(point + 2 * HX_CURVE_POINTS) % HX_CURVE_POINTS];
}

/* How far the profile rises on one side of a point before it falls below it. */
static double rise(const hx_curve *profile, int point, int side) {
    double highest = at(profile, point);
    for (int step = 1; step < HX_CURVE_POINTS; step++) {
        const double value = at(profile, point + side * step);
        if (value < at(profile, point) || (side < 0 && value == at(profile, point)))
            break;
        highest = fmax(highest, value);
    }
    return highest - at(profile, point);
}

/* In points, from a well to the next; all the way round if it is the only one. */
static int span(const hx_wells *wells, int well) {
    return (wells->bottoms[(well + 1) % wells->count] - wells->bottoms[well] + HX_CURVE_POINTS - 1) % HX_CURVE_POINTS +
           1;
}

hx_wells hx_find_wells(const hx_curve *profile) {
    hx_wells wells = {0};
    for (int point = 0; point < HX_CURVE_POINTS && wells.count < HX_MOST_WELLS; point++)
        if (profile->at[point] <= HIGHEST_WELL &&
            fmin(rise(profile, point, -1), rise(profile, point, 1)) >= LEAST_WELL_DEPTH)
            wells.bottoms[wells.count++] = point;
    for (int well = 0; well < wells.count; well++) {
        int top = wells.bottoms[well];
        for (int point = top; point < wells.bottoms[well] + span(&wells, well); point++)
            top = at(profile, point) > at(profile, top) ? point : top;
        wells.tops[well] = top % HX_CURVE_POINTS;
    }
    return wells;
}

/* The barriers that are to be lowered. */
typedef struct {
    hx_wells wells;
    bool is_open[HX_MOST_WELLS];
    double slowest;
} passes;

/* Only a torsion goes all the way round. Where it can, its highest barrier is not needed to get from well to well. */
static passes find_passes(const hx_curve *profile, const hx_motion *motion) {
    passes found = {.wells = hx_find_wells(profile)};
    const hx_wells *wells = &found.wells;
    int open_count = 0, highest = 0;
    for (int well = 0; well < wells->count && wells->count > 1; well++) {
        const double top = at(profile, wells->tops[well]);
        found.is_open[well] = top <= HIGHEST_BARRIER && (motion->kind == HX_MOTION_TORSION || well + 1 < wells->count);
        open_count += found.is_open[well];
        highest = top > at(profile, wells->tops[highest]) ? well : highest;
    }
    const int detour = open_count == wells->count ? highest : -1;
    double needed_top = 0;
    for (int well = 0; well < wells->count; well++) {
        if (!found.is_open[well] || well == detour)
            continue;
        const double top = at(profile, wells->tops[well]);
        const double higher_well =
            fmax(at(profile, wells->bottoms[well]), at(profile, wells->bottoms[well] + span(wells, well)));
        needed_top = fmax(needed_top, top);
        found.slowest = fmax(found.slowest, top - higher_well);
    }
    if (detour >= 0 && at(profile, wells->tops[detour]) > needed_top + NEEDLESS_DETOUR)
        found.is_open[detour] = false;
    return found;
}

double hx_slowest_barrier(const hx_curve *profile, const hx_motion *motion) {
    return find_passes(profile, motion).slowest;
}

bool hx_is_slow(const hx_curve *profile, const hx_motion *motion, double thermal_energy) {
    return hx_slowest_barrier(profile, motion) >= SLOW_BARRIER * thermal_energy;
}

bool hx_turns_half_way(const hx_curve *profile, const hx_motion *motion) {
    int longest = 0;
    for (int point = 0, stretch = 0; point < 2 * HX_CURVE_POINTS; point++) {
        stretch = at(profile, point) <= HIGHEST_BARRIER ? stretch + 1 : 0;
        longest = stretch > longest ? stretch : longest;
    }
    return motion->scale == 2 || longest > HX_CURVE_POINTS / 2 + 1;
}

/* ln(1 + exp(x)), which must not overflow in a cold state. */
static double rounded_ramp(double x) {
    return x > 100 ? x : log1p(exp(x));
}

/* Takes off whatever stands more than `margin` above the straight line between two wells' bottoms. */
static hx_curve lower_barriers(const hx_curve *profile, const passes *over, double margin, double thermal_energy) {
    const double rounding = ROUNDING * thermal_energy;
    hx_curve bias = {{0}};
    for (int well = 0; well < over->wells.count; well++) {
        const int first = over->wells.bottoms[well], points = span(&over->wells, well);
        const double start = at(profile, first), slope = (at(profile, first + points) - start) / points;
        for (int step = 0; step < points && over->is_open[well]; step++) {
            const double excess = at(profile, first + step) - (start + slope * step) - margin;
            bias.at[(first + step) % HX_CURVE_POINTS] =
                -rounding * (rounded_ramp(excess / rounding) - rounded_ramp(-margin / rounding));
        }
    }
    return bias;
}

/* The mean of exp(bias / kT) under the bias. */
static double share_in_wells(const hx_curve *profile, const hx_curve *bias, double thermal_energy) {
    double unbiased = 0, biased = 0;
    for (int point = 0; point < HX_CURVE_POINTS; point++) {
        unbiased += exp(-profile->at[point] / thermal_energy);
        biased += exp(-(profile->at[point] + bias->at[point]) / thermal_energy);
    }
    return unbiased / biased;
}

/* The more slow motions there are, the more of each barrier must stay. */
void hx_flatten(const hx_motions *motions, const hx_curve *profiles, double thermal_energy, double time_in_wells,
                hx_curve *biases) {
    enum { BISECTIONS = 8 };
    double low = LEAST_MARGIN * thermal_energy, high = MOST_MARGIN * thermal_energy;
    memset(biases, 0, motions->count * sizeof *biases);
    for (int i = 0; i < BISECTIONS; i++) {
        const double margin = (low + high) / 2;
        double share = 1;
        for (int m = 0; m < motions->count; m++) {
            if (!hx_is_slow(&profiles[m], &motions->items[m], thermal_energy))
                continue;
            const passes over = find_passes(&profiles[m], &motions->items[m]);
            biases[m] = lower_barriers(&profiles[m], &over, margin, thermal_energy);
            share *= share_in_wells(&profiles[m], &biases[m], thermal_energy);
        }
        *(share < time_in_wells ? &low : &high) = margin;
    }
}

void hx_relieve_bias(hx_curve *bias, double angle, double thermal_energy) {
    const double height = 0.15 * thermal_energy, width = 0.3;
    if (hx_curve_value(bias, angle) > -thermal_energy)
        return;
    for (int point = 0; point < HX_CURVE_POINTS; point++) {
        const double widths = remainder(hx_curve_angle(point) - angle, 2 * M_PI) / width;
        bias->at[point] = fmin(bias->at[point] + height * exp(-widths * widths / 2), fmax(bias->at[point], 0));
    }
}
