/* Which of a ladder's states get a twin, and how far each twin departs from its state. */
#ifndef HX_SAMPLING_SCOUT_TWINS_H
#define HX_SAMPLING_SCOUT_TWINS_H

#include "model/motions/bias.h"

enum { HX_MOST_TWINS = 24 };

typedef struct {
    int32_t state;        /* on the user's ladder */
    double heat;          /* its temperature over that state's */
    double time_in_wells; /* see hx_flatten */
} hx_twin;

typedef struct {
    int count;
    hx_twin items[HX_MOST_TWINS];
    bool in_vacuum; /* the scout's profiles are the run's own, so no bias needs relief */
} hx_twins;

/* Whether the System has over 10,000 atoms, or a molecule of over 1,000. Hidden states are dear there. */
bool hx_is_complex(const hx_system *system);

/* A run then costs under 3 times as much as a plain one in vacuum, twice in water, and 1.3 times in a complex. */
hx_twins hx_choose_twins(const hx_system *system, const hx_motions *motions, int32_t state_count);

/* The bridges (enhancement.h) that the same budgets leave room for. */
int32_t hx_most_bridges(const hx_system *system, int32_t state_count);

/* The scout has a walker for each twin, and `profiles` are theirs, as [twin][motion]. This takes out some of their
 * noise, by averaging over the walkers of one state and of its neighbours. */
void hx_pooled_profiles(const hx_twins *twins, int motion_count, const hx_curve *profiles, int twin, hx_curve *pooled);

/* A twin's state in the run's System, from its state on the ladder and a bias for each motion. */
hx_status hx_twin_state(const hx_twin *twin, const hx_state *state, const hx_system *biased, const hx_motions *motions,
                        const hx_curve *biases, hx_state **result, hx_error *error);

#endif
