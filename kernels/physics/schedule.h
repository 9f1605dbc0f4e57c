/* When a switch moves from one state to the next: see server/engine/switching.h. */
#ifndef HX_PHYSICS_SCHEDULE_H
#define HX_PHYSICS_SCHEDULE_H

#include "physics/real.h"

typedef struct {
    int64_t first_step;
    int32_t interval; /* steps from one move to the next */
    int32_t moves;
} hx_schedule_timing;

/* Of the step counts below `step`, how many lie in the middle of an interval. */
HX_FN int64_t hx_schedule_middles_before(const hx_schedule_timing *timing, int64_t step) {
    return (step + timing->interval - 1 - timing->interval / 2) / timing->interval;
}

/* How many moves a replica with this step count has made, which is the index of the state that it is in. */
HX_FN int32_t hx_schedule_position(const hx_schedule_timing *timing, int64_t step) {
    const int64_t made =
        hx_schedule_middles_before(timing, step) - hx_schedule_middles_before(timing, timing->first_step);
    return made < 0 ? 0 : made > timing->moves ? timing->moves : (int32_t)made;
}

/* The count of the first step from `step` on that begins with a move, or -1 if no move is left. */
HX_FN int64_t hx_schedule_next_move(const hx_schedule_timing *timing, int64_t step) {
    const int32_t position = hx_schedule_position(timing, step);
    const int64_t middle = hx_schedule_middles_before(timing, timing->first_step) + position;
    return position == timing->moves ? -1 : middle * timing->interval + timing->interval / 2;
}

#endif
