#include "jobs/respacing.h"

#include "sampling/samplers/pilot.h"
#include "sampling/switching/protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool hx_has_even_spacing(const hx_run_options *options) {
    return strcmp(options->spacing, "even") == 0;
}

hx_status hx_respacing_complete_options(hx_run_options *options, const hx_ladder *ladder, const hx_own_tables *tables,
                                        hx_error *error) {
    if (!hx_has_even_spacing(options))
        return HX_OK;
    if (hx_is_switching(options))
        return hx_fail_field(error, HX_BAD_INPUT, "spacing", "a run that switches samples only its ladder's ends");
    if (tables->state_count > 1)
        return hx_fail_field(error, HX_UNSUPPORTED, "spacing",
                             "states with parameter tables of their own cannot move: choose a ladder for them first");
    if (ladder->count > HX_MOST_PILOTED_STATES)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, "spacing", "it moves at most %d states, and the ladder has %d",
                             HX_MOST_PILOTED_STATES, ladder->count);
    if (options->time < HX_PILOT_TIME * (1 - 1e-9) || !hx_ladder_can_move(ladder->states, ladder->count))
        (void)snprintf(options->spacing, sizeof options->spacing, "given");
    return HX_OK;
}

static hx_status make_ladder(const hx_run_spec *pilot, const double *places, hx_ladder *ladder, hx_error *error) {
    if (!(ladder->states = calloc((size_t)pilot->state_count, sizeof *ladder->states)))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the respaced ladder");
    for (; ladder->count < pilot->state_count; ladder->count++) {
        const double place = places[ladder->count];
        const int32_t below = (int32_t)place;
        HX_TRY(hx_state_between(pilot->states[below], pilot->states[below + (place > below)], place - below,
                                &ladder->states[ladder->count], error));
    }
    return HX_OK;
}

static hx_status describe_ladder(const hx_run_spec *pilot, const double *places, char **text, hx_error *error) {
    hx_ladder ladder = {0};
    hx_status status = make_ladder(pilot, places, &ladder, error);
    if (status == HX_OK && !(*text = hx_ladder_to_text(&ladder)))
        status = hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the respaced ladder");
    hx_ladder_close(&ladder);
    return status;
}

hx_status hx_respacing_conclude(const hx_run_spec *pilot, const hx_samples *samples, hx_run_output *found,
                                hx_error *error) {
    double places[HX_MOST_PILOTED_STATES];
    for (int32_t i = 0; i < pilot->state_count; i++)
        places[i] = i;
    if (samples) {
        HX_TRY(hx_pilot_places(pilot, samples, places, error));
        HX_TRY(describe_ladder(pilot, places, &found->respaced_ladder, error));
    } else {
        HX_TRY(hx_warnings_add(&found->warnings, error,
                               "the pilot blew up, so the states keep their given spacing: try a shorter time step"));
    }
    return hx_sections_add(&found->findings, HX_PLACES_FINDING, places, pilot->state_count * sizeof *places, error);
}
