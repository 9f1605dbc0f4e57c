/* Chooses a ladder along the straight segments between some rows, a round at a time (spacing.h says how).
 *
 * A round is one ordinary run, of all the states that have a neighbour whose overlap with them is not known yet. Each
 * round starts afresh from the user's frame, so all that passes to the next is a bookmark of a few hundred bytes:
 *
 *     hx_ladder_search_open(&search, &settings, the last round's bookmark or nothing, error);
 *     carry out search.spec, as run.h says;
 *     hx_ladder_search_conclude(&search, &samples, error);
 *
 * Neither call touches a device, and both may take a while: keep them off the loop and off the workers. */
#ifndef HX_SAMPLING_SAMPLERS_LADDER_SEARCH_H
#define HX_SAMPLING_SAMPLERS_LADDER_SEARCH_H

#include "sampling/estimators/estimate.h"
#include "sampling/samplers/spacing.h"
#include "sampling/spec.h"

typedef struct {
    hx_run_spec run; /* its states are the rows, which must outlive the search; each round keeps the rest */
    double overlap;
    int32_t max_states;
} hx_ladder_search_settings;

/* Its first hx_ladder_bookmark_bytes go to the client, and come back with the request for the next round. */
typedef struct {
    int32_t version;
    int32_t round; /* from 0 */
    uint64_t seed;
    hx_spacing spacing;
} hx_ladder_bookmark;

size_t hx_ladder_bookmark_bytes(const hx_ladder_bookmark *bookmark);

enum { HX_LADDER_WARNINGS = 8 };

typedef struct {
    hx_spacing_goal goal;
    hx_state *const *rows;
    int32_t row_count;
    int32_t corner_count;
    int32_t corners[HX_MOST_RUNGS]; /* the rows that differ from the next */

    hx_ladder_bookmark now;          /* the ladder of this round; once concluded, with all its overlaps */
    hx_state *states[HX_MOST_RUNGS]; /* of its rungs */
    hx_run_spec spec;                /* which points into the search */
    hx_state *sampled[HX_MOST_RUNGS];
    int32_t sampled_rungs[HX_MOST_RUNGS];

    /* Once concluded. */
    bool is_done;
    bool is_reached; /* all neighbours overlap by the target */
    hx_ladder_bookmark next;
    int warning_count;
    char warnings[HX_LADDER_WARNINGS][HX_WARNING_BYTES];
} hx_ladder_search;

/* A bookmark brings its own seed. Close the search whether or not this succeeds. */
hx_status hx_ladder_search_open(hx_ladder_search *search, const hx_ladder_search_settings *settings,
                                const void *bookmark, size_t bookmark_bytes, hx_error *error);
hx_status hx_ladder_search_conclude(hx_ladder_search *search, const hx_samples *samples, hx_error *error);

/* Harmless on one that is all zero. */
void hx_ladder_search_close(hx_ladder_search *search);

/* Where a rung is: 1.25 is a quarter of the way from row 1 to row 2. */
double hx_ladder_search_place(const hx_ladder_search *search, int32_t rung);

/* For a round that failed in this state of its spec: says in `error` where on the path that is. */
hx_status hx_ladder_search_blame(const hx_ladder_search *search, int32_t state, hx_error *error);

#endif
