/* Where a ladder's states go along a path, from the overlaps of neighbours. It knows nothing of Systems.
 *
 * Pairs that overlap too little are halved until none is left. That leaves up to twice the states that are needed, so
 * each segment is then respaced: an overlap stands for a length, lengths add along the path, and the fewest states that
 * will do are set at equal lengths. A segment that is measured and falls short is respaced again, and in the end halved
 * again. */
#ifndef HX_SAMPLING_SAMPLERS_SPACING_H
#define HX_SAMPLING_SAMPLERS_SPACING_H

#include <stdbool.h>
#include <stdint.h>

enum { HX_MOST_RUNGS = 256 };

typedef struct {
    double position; /* the path's corners are at 0, 1, 2, ..., and always have a rung */
    double overlap;  /* with the next rung, as in hx_bar; NaN until it is measured, and 1 for the last rung */
} hx_rung;

typedef struct {
    int32_t count;
    int32_t respacings;
    hx_rung rungs[HX_MOST_RUNGS];
} hx_spacing;

typedef struct {
    double overlap;  /* that all neighbours are to have; between 0 and 1 */
    int32_t most;    /* rungs: at least the corners, and at most HX_MOST_RUNGS */
    int64_t samples; /* that each overlap is measured from */
} hx_spacing_goal;

/* A rung at each corner, none of them measured. */
hx_spacing hx_spacing_of_corners(int32_t corner_count);

/* Whether this could be the spacing of such a path, with something left to measure. */
bool hx_spacing_is_valid(const hx_spacing *spacing, int32_t corner_count, const hx_spacing_goal *goal);

/* Once all overlaps are measured. Changes the rungs, or returns false if they are final. */
bool hx_spacing_refine(hx_spacing *spacing, const hx_spacing_goal *goal);

/* Once all overlaps are measured. Keeps the number of rungs, and moves all but the corners so that the longest pair is
 * as short as can be. */
void hx_spacing_even_out(hx_spacing *spacing);

/* Whether a rung and the next overlap too little although they are as near as rungs get: the energy jumps there. */
bool hx_spacing_jumps(const hx_spacing *spacing, int32_t rung, const hx_spacing_goal *goal);

/* How many standard deviations apart two equal Gaussians are that overlap by this much. */
double hx_overlap_length(double overlap);

#endif
