/* The search for launch shapes, on made-up times. */
#include "engine/cuda/tuning/shapes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static const hx_shapes usual = {.streams = 2, .batch_size = 64, .forks = true};
static const hx_shape_problem ladder = {11, true, true, true, true, true};

typedef double timing(const hx_shapes *shapes, int trial);

static hx_shapes search(const hx_shape_problem *problem, timing *time_of, int *trials) {
    hx_shape_search search = hx_shape_search_begin(problem, &usual);
    for (*trials = 0; !search.done; ++*trials) {
        assert_in_range(*trials, 0, 20);
        assert_in_range(search.trial.streams, 1, problem->replicas > 1 ? HX_WORKSPACES : usual.streams);
        assert_true(problem->can_overlap || search.trial.overlap == HX_OVERLAP_NONE);
        hx_shape_search_record(&search, time_of(&search.trial, *trials));
    }
    return search.best;
}

static double each_change_counts(const hx_shapes *shapes, int trial) {
    (void)trial;
    return 100 - 10 * (shapes->batch_size == 2) - 3 * shapes->overlap - 5 * shapes->slim_pairs - 4 * shapes->forks;
}

static void it_combines_the_changes_that_gain(void **unused) {
    (void)unused;
    int trials = 0;
    const hx_shapes best = search(&ladder, each_change_counts, &trials);
    assert_memory_equal(&best, (&(hx_shapes){2, 2, HX_OVERLAP_ALL, true, true}), sizeof best);
}

static void it_tries_only_what_could_matter(void **unused) {
    (void)unused;
    int trials = 0;
    const hx_shapes best = search(&(hx_shape_problem){1, true, true, true, true, false}, each_change_counts, &trials);
    assert_memory_equal(&best, (&(hx_shapes){2, 64, HX_OVERLAP_NONE, true, true}), sizeof best);
    assert_int_equal(trials, 4);
}

static double noise(const hx_shapes *shapes, int trial) {
    (void)shapes;
    return 100 - 0.5 * (trial % 3);
}

static double busy_at_first(const hx_shapes *shapes, int trial) {
    return trial < 2 ? 300 : shapes->streams == 2 && shapes->batch_size == 64 ? 100 : 110;
}

static void disturbances_leave_the_usual_shapes(void **unused) {
    (void)unused;
    int trials = 0;
    hx_shapes best = search(&ladder, noise, &trials);
    assert_memory_equal(&best, &usual, sizeof best);
    best = search(&ladder, busy_at_first, &trials);
    assert_memory_equal(&best, &usual, sizeof best);
}

static int32_t smallest_batch_tried;

static double launches_cost(const hx_shapes *shapes, int trial) {
    if (trial == 0 || shapes->batch_size < smallest_batch_tried)
        smallest_batch_tried = shapes->batch_size;
    return 100 + 100.0 / shapes->batch_size;
}

static void it_stops_shrinking_launches_once_that_loses(void **unused) {
    (void)unused;
    int trials = 0;
    const hx_shapes best = search(&(hx_shape_problem){48, true, true, true, true, true}, launches_cost, &trials);
    assert_memory_equal(&best, &usual, sizeof best);
    assert_int_equal(smallest_batch_tried, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_combines_the_changes_that_gain),
                                       cmocka_unit_test(it_tries_only_what_could_matter),
                                       cmocka_unit_test(it_stops_shrinking_launches_once_that_loses),
                                       cmocka_unit_test(disturbances_leave_the_usual_shapes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
