/* What the scout works on: the molecules that have motions, alone in vacuum and under a bias. */
#ifndef HX_SAMPLING_SCOUT_SCOUT_SYSTEM_H
#define HX_SAMPLING_SCOUT_SCOUT_SYSTEM_H

#include "model/motions/bias.h"

typedef struct {
    hx_system *part;    /* NULL if the user's System is nothing more than those molecules in vacuum */
    hx_system *biased;  /* the one to open a context on; without a part, it is just like the run's own */
    hx_motions motions; /* with its atoms' numbers */
    double positions[HX_MOST_MOTION_ATOMS * 3];
} hx_scout_system;

/* Whether the scout needs no subsystem. */
bool hx_scout_takes_whole(const hx_system *system, const hx_motions *motions);

/* `system` must outlive it. One that is half open is safe to close. */
hx_status hx_scout_system_open(const hx_system *system, const hx_motions *motions, const double *positions,
                               hx_scout_system *scout, hx_error *error);
void hx_scout_system_close(hx_scout_system *scout);

/* A walker's state, from one of the user's and a bias for each motion. */
hx_status hx_scout_state(const hx_scout_system *scout, const hx_state *state, const hx_curve *biases, hx_state **result,
                         hx_error *error);

#endif
