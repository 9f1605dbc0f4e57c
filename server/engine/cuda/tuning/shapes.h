/* How a call's steps are launched, and the search for the fastest way. None of it changes a bit of any result. */
#ifndef HX_CUDA_TUNING_SHAPES_H
#define HX_CUDA_TUNING_SHAPES_H

#include <stdbool.h>
#include <stdint.h>

enum { HX_WORKSPACES = 6 };

/* Which kernels may start before those ahead of them end. It needs sm_90. */
typedef enum {
    HX_OVERLAP_NONE,
    HX_OVERLAP_SHORT, /* sorted positions, the mesh and integrating */
    HX_OVERLAP_ALL,   /* spreading and gathering too */
} hx_overlap;

/* The cache holds these as they are. */
typedef struct {
    int32_t streams;
    int32_t batch_size; /* the most replicas in a launch */
    int32_t overlap;    /* an hx_overlap */
    int32_t forks;      /* pairs, terms and group pairs have streams of their own */
    int32_t slim_pairs; /* the pair kernel's blocks have half the warps, with more registers */
} hx_shapes;

/* Whether they give a batch the same launches. */
bool hx_shapes_launch_alike(const hx_shapes *a, const hx_shapes *b);

/* What makes a change worth trying. */
typedef struct {
    int32_t replicas;
    bool groups, sorted, has_pairs, has_mesh, can_overlap;
} hx_shape_problem;

/* It tries one change after another, each on the best so far, and last the usual shapes again: if something else had
 * the card when they were first timed, they may yet win. */
typedef struct {
    hx_shape_problem problem;
    hx_shapes usual, best, trial;
    double best_time;
    int32_t too_small_batch; /* or 0 */
    int stage;
    bool done;
} hx_shape_search;

hx_shape_search hx_shape_search_begin(const hx_shape_problem *problem, const hx_shapes *usual);

/* Takes the time of `trial`, and moves on to the next, or to `done`. */
void hx_shape_search_record(hx_shape_search *search, double time);

#endif
