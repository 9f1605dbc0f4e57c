/* Finds the free energy along each motion of a molecule, roughly, by well-tempered metadynamics on all of them at once.
 * One walker's hills are kept here; its owner steps it under `bias`. */
#ifndef HX_SAMPLING_SCOUT_METADYNAMICS_H
#define HX_SAMPLING_SCOUT_METADYNAMICS_H

#include "model/motions/bias.h"

/* In ps: the time between a walker's hills, and how long it takes to get over barriers of up to about 110 kJ/mol.
 * It can be hurried, with higher hills. */
#define HX_HILL_INTERVAL 0.2
#define HX_SCOUTING_TIME 150.0
#define HX_LEAST_SCOUTING_TIME 40.0

typedef struct {
    hx_curve bias[HX_MOST_MOTIONS];
    hx_curve late_sums[HX_MOST_MOTIONS]; /* of the bias, over the last hills */
    int32_t hills, planned_hills, late_hills;
} hx_metadynamics;

/* `positions` are the walker's, in vacuum, and `thermal_energy` its kT. */
void hx_metadynamics_add_hills(hx_metadynamics *walker, const hx_motions *motions, const double *positions,
                               double thermal_energy);

/* The free energy along one motion, from its least value. Where the walker never came it is +infinity. */
hx_curve hx_metadynamics_profile(const hx_metadynamics *walker, const hx_motions *motions, int motion);

#endif
