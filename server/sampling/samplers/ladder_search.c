#include "sampling/samplers/ladder_search.h"

#include "physics/random.h"
#include "sampling/estimators/bar.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum {
    VERSION = 1,
    LEAST_SAMPLES = 10,
    MOST_ENERGIES = 1 << 25, /* that a round may hold */
    MOST_ROUNDS = 1 << 16,   /* far past what any search takes */
};

size_t hx_ladder_bookmark_bytes(const hx_ladder_bookmark *bookmark) {
    return offsetof(hx_ladder_bookmark, spacing.rungs) + (size_t)bookmark->spacing.count * sizeof(hx_rung);
}

double hx_ladder_search_place(const hx_ladder_search *search, int32_t rung) {
    const double position = search->now.spacing.rungs[rung].position;
    return position + (search->corners[(int32_t)position] - (int32_t)position);
}

/* ---- Before the run ---- */

static hx_status check_goal(const hx_spacing_goal *goal, hx_error *error) {
    if (!(goal->overlap > 0 && goal->overlap < 1))
        return hx_fail_field(error, HX_BAD_INPUT, "overlap", "must lie between 0 and 1");
    if (goal->most < 2 || goal->most > HX_MOST_RUNGS)
        return hx_fail_field(error, HX_BAD_INPUT, "max_states", "must be from 2 to %d", HX_MOST_RUNGS);
    if (goal->samples < LEAST_SAMPLES)
        return hx_fail_field(error, HX_BAD_INPUT, "time", "it gives %lld samples, and an overlap takes at least %d",
                             (long long)goal->samples, LEAST_SAMPLES);
    const int32_t most_samples = MOST_ENERGIES / (goal->most * goal->most);
    if (goal->samples > most_samples)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, "time",
                             "it gives %lld samples, but %d states may have only %d each", (long long)goal->samples,
                             goal->most, most_samples);
    return HX_OK;
}

static hx_status find_corners(hx_ladder_search *search, hx_error *error) {
    for (int32_t row = 0; row < search->row_count; row++) {
        if (row + 1 < search->row_count && hx_states_equal(search->rows[row], search->rows[row + 1]))
            continue;
        if (search->corner_count == search->goal.most)
            return hx_fail_field(error, HX_BAD_INPUT, "max_states", "all rows are kept, and there are more than %d",
                                 search->goal.most);
        search->corners[search->corner_count++] = row;
    }
    if (search->corner_count < 2)
        return hx_fail_field(error, HX_BAD_INPUT, "ladder", "it needs two or more rows that differ, and %s",
                             search->row_count == 1 ? "has one row" : "all its rows are the same");
    return HX_OK;
}

static hx_status read_bookmark(hx_ladder_search *search, const void *bytes, size_t size, hx_error *error) {
    hx_ladder_bookmark *now = &search->now;
    *now = (hx_ladder_bookmark){0};
    if (size <= sizeof *now)
        memcpy(now, bytes, size);
    if (now->version == VERSION && now->round > 0 && now->round < MOST_ROUNDS &&
        hx_spacing_is_valid(&now->spacing, search->corner_count, &search->goal) &&
        size == hx_ladder_bookmark_bytes(now))
        return HX_OK;
    return hx_fail_field(error, HX_BAD_REQUEST, "search", "it is not from a reply to this request");
}

static hx_status create_state(hx_ladder_search *search, int32_t rung, hx_error *error) {
    const double position = search->now.spacing.rungs[rung].position;
    const int32_t corner = (int32_t)position;
    const hx_state *from = search->rows[search->corners[corner]];
    const hx_state *to = position > corner ? search->rows[search->corners[corner + 1]] : from;
    if (hx_state_between(from, to, position - corner, &search->states[rung], error) != HX_OK)
        return hx_error_blame_part(error, "ladder", "at row %.7g", hx_ladder_search_place(search, rung));
    return HX_OK;
}

static void spec_round(hx_ladder_search *search) {
    const hx_spacing *spacing = &search->now.spacing;
    int32_t count = 0;
    for (int32_t i = 0; i < spacing->count; i++) {
        if (isnan(spacing->rungs[i].overlap) || (i > 0 && isnan(spacing->rungs[i - 1].overlap))) {
            search->sampled_rungs[count] = i;
            search->sampled[count++] = search->states[i];
        }
    }
    const hx_random_block bits = hx_philox((hx_random_block){.x = (uint32_t)search->now.round}, search->now.seed);
    hx_run_spec *spec = &search->spec;
    spec->states = search->sampled;
    spec->state_count = spec->sampled_count = spec->replica_count = count;
    spec->seed = (uint64_t)bits.x << 32 | bits.y;
    spec->nearby_states = 1;
}

hx_status hx_ladder_search_open(hx_ladder_search *search, const hx_ladder_search_settings *settings,
                                const void *bookmark, size_t bookmark_bytes, hx_error *error) {
    *search = (hx_ladder_search){
        .goal = {settings->overlap, settings->max_states, settings->run.iterations},
        .rows = settings->run.states,
        .row_count = settings->run.state_count,
        .spec = settings->run,
    };
    HX_TRY(check_goal(&search->goal, error));
    HX_TRY(find_corners(search, error));
    search->now = (hx_ladder_bookmark){VERSION, 0, settings->run.seed, hx_spacing_of_corners(search->corner_count)};
    if (bookmark)
        HX_TRY(read_bookmark(search, bookmark, bookmark_bytes, error));
    for (int32_t i = 0; i < search->now.spacing.count; i++)
        HX_TRY(create_state(search, i, error));
    spec_round(search);
    return hx_run_spec_check(&search->spec, error);
}

void hx_ladder_search_close(hx_ladder_search *search) {
    for (int32_t i = 0; i < HX_MOST_RUNGS; i++) {
        hx_state_free(search->states[i]);
        search->states[i] = NULL;
    }
}

/* ---- After it ---- */

hx_status hx_ladder_search_blame(const hx_ladder_search *search, int32_t state, hx_error *error) {
    const double place = hx_ladder_search_place(search, search->sampled_rungs[state]);
    const int32_t row = (int32_t)place;
    if (place == row)
        return hx_error_prefix(error, "row %d cannot be sampled", row);
    return hx_error_prefix(error, "the state %.4g%% of the way from row %d to row %d cannot be sampled",
                           100 * (place - row), row, row + 1);
}

__attribute__((format(printf, 2, 3))) static void warn(hx_ladder_search *search, const char *format, ...) {
    if (search->warning_count == HX_LADDER_WARNINGS)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(search->warnings[search->warning_count++], HX_WARNING_BYTES, format, arguments);
    va_end(arguments);
}

static void warn_of_ladder(hx_ladder_search *search) {
    const hx_spacing *spacing = &search->now.spacing;
    const int32_t repeats = search->row_count - search->corner_count;
    double least = search->goal.overlap;
    for (int32_t i = 0; i + 1 < spacing->count; i++)
        if (!hx_spacing_jumps(spacing, i, &search->goal))
            least = fmin(least, spacing->rungs[i].overlap);
    if (least < search->goal.overlap)
        warn(search, "with the %d states allowed, neighbours overlap by as little as %.3f, not %g: allow more",
             search->goal.most, least, search->goal.overlap);
    if (repeats > 0)
        warn(search, "%d %s the same as the row before, and left out", repeats, repeats == 1 ? "row is" : "rows are");
    for (int32_t i = 0; i + 1 < spacing->count; i++)
        if (hx_spacing_jumps(spacing, i, &search->goal))
            warn(search,
                 "states %d and %d overlap by only %.3f, although they are all but the same: the energy jumps or "
                 "clashes there, and no more states would help",
                 i, i + 1, spacing->rungs[i].overlap);
}

hx_status hx_ladder_search_conclude(hx_ladder_search *search, const hx_samples *samples, hx_error *error) {
    hx_spacing *spacing = &search->now.spacing;
    for (int32_t i = 0; i + 1 < search->spec.state_count; i++) {
        hx_rung *rung = &spacing->rungs[search->sampled_rungs[i]];
        if (!isnan(rung->overlap))
            continue;
        hx_bar bar;
        HX_TRY(hx_bar_solve(samples, i, &bar, error));
        rung->overlap = bar.overlap;
    }
    search->is_reached = true;
    for (int32_t i = 0; i < spacing->count; i++)
        search->is_reached &= spacing->rungs[i].overlap >= search->goal.overlap;
    search->next = search->now;
    search->next.round++;
    search->is_done = !hx_spacing_refine(&search->next.spacing, &search->goal);
    if (search->is_done)
        warn_of_ladder(search);
    return HX_OK;
}
