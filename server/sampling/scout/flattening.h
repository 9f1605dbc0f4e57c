/* From the free energy along each motion to a bias that lowers its barriers and leaves its wells alone.
 *
 * A replica under that bias crosses barriers often. Whenever all its motions are in wells it feels no bias, and so it
 * swaps readily with a replica of the unbiased state. A poor profile costs efficiency, and never exactness. */
#ifndef HX_SAMPLING_SCOUT_FLATTENING_H
#define HX_SAMPLING_SCOUT_FLATTENING_H

#include "model/motions/bias.h"

enum { HX_MOST_WELLS = 8 };

/* A motion's wells, in the order of their angles. Barrier i lies between well i and the next. */
typedef struct {
    int count;
    int bottoms[HX_MOST_WELLS], tops[HX_MOST_WELLS]; /* points of the curve */
} hx_wells;

/* Those that a run might visit: not too shallow, nor too far above the deepest. */
hx_wells hx_find_wells(const hx_curve *profile);

/* The highest barrier that stands between two wells, from the higher of them, by the lowest way; in kJ/mol. It is 0 for
 * one well, and barriers that keep isomers apart do not count. */
double hx_slowest_barrier(const hx_curve *profile, const hx_motion *motion);

/* Whether plain dynamics would cross that too seldom. */
bool hx_is_slow(const hx_curve *profile, const hx_motion *motion, double thermal_energy);

/* Whether a torsion gets half way round without a barrier that keeps isomers apart. */
bool hx_turns_half_way(const hx_curve *profile, const hx_motion *motion);

/* For one state: writes a bias for each motion. It is zero for those that are not slow. The barriers are lowered
 * until a biased replica would have all its motions in wells for about that share of the time, or until they are gone.
 */
void hx_flatten(const hx_motions *motions, const hx_curve *profiles, double thermal_energy, double time_in_wells,
                hx_curve *biases);

/* Water or a pocket may favour what is a barrier in vacuum, and the bias then traps its replica there. So during
 * equilibration, each time that the replica is seen, this takes back a little of the bias where it is. */
void hx_relieve_bias(hx_curve *bias, double angle, double thermal_energy);

#endif
