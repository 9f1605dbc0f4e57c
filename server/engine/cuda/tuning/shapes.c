#include "engine/cuda/tuning/shapes.h"

#include "core/records.h"

#include <string.h>

/* A change must gain more than two timings of the same shapes differ by. */
static const double CLEAR_GAIN = 0.985;
/* Trials are a user's own steps. Once smaller launches cost this much more, still smaller ones would waste them. */
static const double CLEAR_LOSS = 1.1;

/* More streams hide more latency; fewer replicas keep a period's work in the card's cache. */
static const int32_t groupings[][2] = {
    {1, HX_MAX_BATCH_SIZE}, {3, HX_MAX_BATCH_SIZE}, {4, HX_MAX_BATCH_SIZE}, {2, 16}, {2, 4}, {2, 2}, {3, 1}};

enum {
    GROUPINGS = sizeof groupings / sizeof *groupings,
    FIRST_OVERLAP = GROUPINGS,
    FORKS = FIRST_OVERLAP + HX_OVERLAP_ALL + 1,
    SLIM_PAIRS,
    USUAL_AGAIN,
};

bool hx_shapes_launch_alike(const hx_shapes *a, const hx_shapes *b) {
    return a->overlap == b->overlap && a->forks == b->forks && a->slim_pairs == b->slim_pairs;
}

hx_shape_search hx_shape_search_begin(const hx_shape_problem *problem, const hx_shapes *usual) {
    return (hx_shape_search){.problem = *problem, .usual = *usual, .best = *usual, .trial = *usual, .stage = -1};
}

/* False if the stage has nothing new for this problem. */
static bool make_trial(hx_shape_search *search) {
    const hx_shape_problem *problem = &search->problem;
    hx_shapes *trial = &search->trial;
    *trial = search->best;
    if (search->stage < GROUPINGS) {
        trial->streams = groupings[search->stage][0];
        trial->batch_size = groupings[search->stage][1];
        const int32_t fewest =
            trial->batch_size < HX_MAX_BATCH_SIZE ? trial->streams * trial->batch_size + 1 : trial->streams;
        return problem->groups && problem->replicas > 1 && problem->replicas >= fewest &&
               trial->batch_size > search->too_small_batch;
    }
    if (search->stage < FORKS) {
        trial->overlap = search->stage - FIRST_OVERLAP;
        return problem->can_overlap && trial->overlap != search->usual.overlap &&
               (problem->has_mesh || trial->overlap != HX_OVERLAP_ALL);
    }
    if (search->stage == FORKS) {
        trial->forks = !trial->forks;
        return problem->sorted;
    }
    if (search->stage == SLIM_PAIRS) {
        trial->slim_pairs = !trial->slim_pairs;
        return problem->has_pairs;
    }
    *trial = search->usual;
    return memcmp(&search->best, &search->usual, sizeof *trial) != 0;
}

void hx_shape_search_record(hx_shape_search *search, double time) {
    if (search->stage < 0) {
        search->best_time = time;
    } else if (search->stage == USUAL_AGAIN) {
        search->best = search->best_time < CLEAR_GAIN * time ? search->best : search->usual;
    } else if (time < CLEAR_GAIN * search->best_time) {
        search->best = search->trial;
        search->best_time = time;
    } else if (time > CLEAR_LOSS * search->best_time && search->trial.batch_size < search->best.batch_size) {
        search->too_small_batch = search->trial.batch_size;
    }
    do
        search->done = ++search->stage > USUAL_AGAIN;
    while (!search->done && !make_trial(search));
}
