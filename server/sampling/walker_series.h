/* The named series of a run that may have hidden states. They go by walker, so that each row follows one trajectory,
 * and each repeat's walkers come together. */
#ifndef HX_SAMPLING_WALKER_SERIES_H
#define HX_SAMPLING_WALKER_SERIES_H

#include <stddef.h>
#include <stdint.h>

/* i32 [walkers]: the state that each was sampled in. Hidden ones count on from the spec's; -1: it is out of use. */
#define HX_WALKER_STATES_SERIES "walker_states"

/* f32 [walkers][slow motions], in radians, if there are such motions; NaN for a walker that is out of use. */
#define HX_MOTION_ANGLES_SERIES "motion_angles"

/* What those two take in one sample. */
static inline size_t hx_series_bytes(int64_t walkers, int64_t motions) {
    return (size_t)walkers * (sizeof(int32_t) + (size_t)motions * sizeof(float));
}

#endif
