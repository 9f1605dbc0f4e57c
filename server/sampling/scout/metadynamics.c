#include "sampling/scout/metadynamics.h"

#include <math.h>

/* A first hill's height in kT over the whole scouting time, and its width in the motion's coordinate. */
static const double HILL_HEIGHT = 2, HILL_WIDTH = 0.26;

/* The profile is the mean over this last share of the hills. */
static const double LATE_SHARE = 0.4;

/* In kJ/mol. Hills' tails alone may reach this. */
static const double LEAST_BIAS_OF_A_VISIT = 3;

/* The walker ends up seeing each profile divided by this. Rings and amines have lower barriers, and would only be bent
 * out of shape by more. */
static double bias_factor(const hx_motion *motion) {
    return motion->kind == HX_MOTION_TORSION ? 13 : motion->kind == HX_MOTION_CHAIR ? 8 : 5;
}

void hx_metadynamics_add_hills(hx_metadynamics *walker, const hx_motions *motions, const double *positions,
                               double thermal_energy) {
    const bool is_late = ++walker->hills > (1 - LATE_SHARE) * walker->planned_hills;
    /* A shorter scout must get over the same barriers, and pays with a rougher profile. */
    const double haste = HX_SCOUTING_TIME / HX_HILL_INTERVAL / walker->planned_hills;
    walker->late_hills += is_late;
    for (int m = 0; m < motions->count; m++) {
        hx_curve *bias = &walker->bias[m];
        const double centre = hx_motion_value(&motions->items[m], positions, NULL);
        const double tempering = (bias_factor(&motions->items[m]) - 1) * thermal_energy;
        const double height = haste * HILL_HEIGHT * thermal_energy * exp(-hx_curve_value(bias, centre) / tempering);
        for (int point = 0; point < HX_CURVE_POINTS; point++) {
            const double widths = remainder(hx_curve_angle(point) - centre, 2 * M_PI) / HILL_WIDTH;
            bias->at[point] += fabs(widths) < 5 ? height * exp(-widths * widths / 2) : 0;
            walker->late_sums[m].at[point] += is_late ? bias->at[point] : 0;
        }
    }
}

hx_curve hx_metadynamics_profile(const hx_metadynamics *walker, const hx_motions *motions, int motion) {
    const double factor = bias_factor(&motions->items[motion]);
    hx_curve profile = walker->late_sums[motion];
    double highest = 0;
    for (int point = 0; point < HX_CURVE_POINTS; point++)
        highest = fmax(highest, profile.at[point] /= fmax(walker->late_hills, 1));
    for (int point = 0; point < HX_CURVE_POINTS; point++)
        profile.at[point] = profile.at[point] < LEAST_BIAS_OF_A_VISIT
                                ? INFINITY
                                : (highest - profile.at[point]) * factor / (factor - 1);
    return profile;
}
