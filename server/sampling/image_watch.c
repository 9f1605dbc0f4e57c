#include "sampling/image_watch.h"

#include <math.h>
#include <stdio.h>

/* A check of a protein in a tight cell takes under a millisecond, while the device steps on. Walkers take turns. */
enum { STEPS_BETWEEN_CHECKS = 500, MOST_TURNS = 16 };

/* The tip of a side chain that now and then comes within the cutoff of an image does no harm. Half the cutoff leaves
 * no room for a water between the two. */
static const double MOST_SHARE_WITHIN_CUTOFF = 0.1, TOUCHING_PART_OF_CUTOFF = 0.5;
enum { FEWEST_CHECKS_WITHIN_CUTOFF = 3 };

static const double PM_PER_NM = 1000, MOST_NM = 1e6;
static const char CHECKS[] = "gap_checks", SUM[] = "gap_sum_pm", WITHIN_CUTOFF[] = "gap_within_cutoff",
                  CUTOFF[] = "gap_cutoff_pm", LEAST[] = "gap_least_pm";
static const char *const ATOMS[2] = {"gap_first_atom", "gap_second_atom"};

typedef struct {
    const hx_system *system;
    hx_gap_finder *finder;
} finder_request;

static void create_finder(hx_build *build, void *argument) {
    finder_request *request = argument;
    request->finder = hx_gap_finder_create(build, request->system);
}

hx_status hx_image_watch_open(hx_image_watch *watch, const hx_system *system, hx_arena **arena, hx_error *error) {
    finder_request request = {system, NULL};
    hx_arena *kept = NULL;
    HX_TRY(hx_build_run(create_finder, &request, &kept, error));
    hx_arena_adopt(arena, kept);
    *watch = (hx_image_watch){request.finder, system->periodic_cutoff};
    return HX_OK;
}

static int64_t in_pm(double distance) {
    return llround(PM_PER_NM * fmin(distance, MOST_NM));
}

static void set_counter(hx_counters *counters, const char *name, int64_t value) {
    hx_counters_add(counters, name, value - hx_counters_value(counters, name));
}

static void record(hx_counters *counters, const hx_image_gap *gap, double cutoff) {
    if (hx_counters_value(counters, CHECKS) == 0 || in_pm(gap->distance) < hx_counters_value(counters, LEAST)) {
        set_counter(counters, LEAST, in_pm(gap->distance));
        set_counter(counters, ATOMS[0], gap->atoms[0]);
        set_counter(counters, ATOMS[1], gap->atoms[1]);
    }
    set_counter(counters, CUTOFF, in_pm(cutoff));
    hx_counters_add(counters, CHECKS, 1);
    hx_counters_add(counters, SUM, in_pm(gap->distance));
    hx_counters_add(counters, WITHIN_CUTOFF, gap->distance < cutoff);
}

void hx_image_watch_observe(const hx_image_watch *watch, hx_saved_run *saved, int32_t steps_per_iteration) {
    const int64_t interval = (STEPS_BETWEEN_CHECKS - 1) / steps_per_iteration + 1, iteration = saved->iterations - 1;
    if (!watch->finder || iteration % interval != 0)
        return;
    const int32_t turns = saved->walker_count < MOST_TURNS ? saved->walker_count : MOST_TURNS;
    for (int64_t i = iteration / interval % turns; i < saved->walker_count; i += turns) {
        const hx_saved_walker *walker = &saved->walkers[i];
        hx_image_gap gap;
        if (walker->state != HX_NONE &&
            hx_find_image_gap(watch->finder, walker->data.positions, &walker->data.box, &gap))
            record(&saved->counters, &gap, watch->cutoff);
    }
}

hx_image_summary hx_summarize_image_gaps(const hx_counters *counters) {
    hx_image_summary summary = {.checks = hx_counters_value(counters, CHECKS)};
    if (summary.checks == 0)
        return summary;
    const int64_t within = hx_counters_value(counters, WITHIN_CUTOFF);
    const double cutoff = (double)hx_counters_value(counters, CUTOFF) / PM_PER_NM;
    hx_image_gap *least = &summary.least;
    least->distance = (double)hx_counters_value(counters, LEAST) / PM_PER_NM;
    for (int i = 0; i < 2; i++)
        least->atoms[i] = (int32_t)hx_counters_value(counters, ATOMS[i]);
    summary.mean = (double)hx_counters_value(counters, SUM) / PM_PER_NM / (double)summary.checks;
    summary.share_within_cutoff = (double)within / (double)summary.checks;
    const bool lingers = summary.share_within_cutoff > MOST_SHARE_WITHIN_CUTOFF &&
                         (within >= FEWEST_CHECKS_WITHIN_CUTOFF || within == summary.checks);
    if (lingers || least->distance < TOUCHING_PART_OF_CUTOFF * cutoff)
        (void)snprintf(summary.warning, sizeof summary.warning,
                       "the solute came within %.2f nm of its own periodic image (atoms %d and %d), and was within the "
                       "cutoff of %g nm in %.0f%% of the checks, so the two interact: use a larger box, unless this is "
                       "a crystal",
                       least->distance, least->atoms[0], least->atoms[1], cutoff,
                       ceil(100 * summary.share_within_cutoff));
    return summary;
}
