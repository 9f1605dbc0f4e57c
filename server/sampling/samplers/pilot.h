/* The pilot of a run with even spacing: a short run of the user's ladder, whose overlaps say where its states should
 * go. The run then starts afresh in those states, so its samples are exact whatever the pilot found.
 *
 * States move only along the ladder's straight stretches. Its corners stay, since a short cut could lead through a
 * state that the ladder goes around on purpose, such as one with charges on a soft core. */
#ifndef HX_SAMPLING_SAMPLERS_PILOT_H
#define HX_SAMPLING_SAMPLERS_PILOT_H

#include "sampling/samples.h"
#include "sampling/spec.h"

enum { HX_MOST_PILOTED_STATES = 64 };

/* In ps, with its equilibration. */
#define HX_PILOT_TIME 20.0

/* Whether any state lies straight between its neighbours. They must all have the same parameter tables. */
bool hx_ladder_can_move(hx_state *const *states, int32_t count);

hx_run_spec hx_pilot_spec(const hx_run_spec *run);

/* Where each state goes: 1.25 is a quarter of the way from the pilot's state 1 to its state 2. */
hx_status hx_pilot_places(const hx_run_spec *pilot, const hx_samples *samples, double *places, hx_error *error);

#endif
