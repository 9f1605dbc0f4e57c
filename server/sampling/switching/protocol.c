#include "sampling/switching/protocol.h"

#include <math.h>
#include <stdlib.h>

/* A move costs two evaluations of the energy, and its state takes memory. Without a box many steps may take one launch,
 * which a move also cuts in two. */
enum { USUAL_HOLD = 25, HOLD_WITHOUT_BOX = 50, MOST_MOVES_BY_DEFAULT = 1000 };

/* By default a tenth of the steps are the end states' own, and as many again their twins'. */
enum { USUAL_OVERLAPPING = 10 };

static const double MOST_SWITCH_STEPS = 1e9;

static double iterations_in(const hx_run_options *options, double time) {
    return fmax(1, round(time / options->exchange_every));
}

static double switch_steps(const hx_run_options *options) {
    return iterations_in(options, options->switch_time) * round(options->exchange_every / options->timestep);
}

hx_switch_protocol hx_switch_protocol_of(const hx_run_options *options) {
    const int64_t duration = (int64_t)iterations_in(options, options->switch_time);
    const int64_t spacing = (int64_t)iterations_in(options, options->switch_every);
    return (hx_switch_protocol){
        .duration = duration,
        .spacing = spacing,
        .overlapping = (duration + spacing - 1) / spacing,
        .hold = (int32_t)options->switch_hold,
        .moves = (int32_t)((int64_t)switch_steps(options) / options->switch_hold),
    };
}

int64_t hx_switches_at_once(const hx_run_options *options) {
    return hx_is_switching(options) ? HX_END_STATES * options->repeats * hx_switch_protocol_of(options).overlapping : 0;
}

/* ---- Options ---- */

static hx_status check_ladder(const hx_ladder *ladder, hx_error *error) {
    const hx_state *first = ladder->states[0];
    if (ladder->count < HX_END_STATES)
        return hx_fail_field(error, HX_BAD_INPUT, "switch_time", "it needs a ladder, which is the path of a switch");
    if (first->system->velocity_force)
        return hx_fail_field(error, HX_UNSUPPORTED, "switch_time",
                             "switching cannot take a System with a force that depends on velocity");
    for (int32_t i = 1; i < ladder->count; i++)
        if (ladder->states[i]->temperature != first->temperature || ladder->states[i]->pressure != first->pressure)
            return hx_fail_field(error, HX_BAD_INPUT, "switch_time",
                                 "a switch keeps its temperature and pressure, but states 0 and %d differ in those", i);
    return HX_OK;
}

static hx_status check_other_options(const hx_run_options *options, hx_error *error) {
    if (options->local_atoms.count > 0)
        return hx_fail_field(error, HX_BAD_INPUT, "local_atoms", "a run with switch_time cannot take local MD");
    if (options->nearby_states > 0)
        return hx_fail_field(error, HX_BAD_INPUT, "nearby_states",
                             "a run with switch_time samples only the end states");
    if (iterations_in(options, options->time) < iterations_in(options, options->switch_time) + 2)
        return hx_fail_field(error, HX_BAD_INPUT, "switch_time",
                             "no switch would end: the run's time of %g ps must be at least two iterations longer",
                             options->time);
    if (switch_steps(options) > MOST_SWITCH_STEPS)
        return hx_fail_field(error, HX_BAD_INPUT, "switch_time", "a switch has at most 1e9 steps");
    if (options->given.switch_hold && (double)options->switch_hold > switch_steps(options))
        return hx_fail_field(error, HX_BAD_INPUT, "switch_hold", "a whole switch has only %.0f steps",
                             switch_steps(options));
    return HX_OK;
}

hx_status hx_switch_options_complete(hx_run_options *options, const hx_ladder *ladder, hx_error *error) {
    if (!hx_is_switching(options)) {
        const char *stray = options->given.switch_every  ? "switch_every"
                            : options->given.switch_hold ? "switch_hold"
                                                         : NULL;
        return stray ? hx_fail_field(error, HX_BAD_INPUT, stray, "it needs switch_time") : HX_OK;
    }
    HX_TRY(check_ladder(ladder, error));
    HX_TRY(check_other_options(options, error));
    const double steps = switch_steps(options);
    if (!options->given.switch_every)
        options->switch_every = options->switch_time / USUAL_OVERLAPPING;
    if (options->switch_every > options->time)
        return hx_fail_field(error, HX_BAD_INPUT, "switch_every", "it is longer than the run's time");
    const double hold = ladder->states[0]->system->periodic ? USUAL_HOLD : HOLD_WITHOUT_BOX;
    if (!options->given.switch_hold)
        options->switch_hold = (int64_t)fmin(steps, hold * ceil(steps / (hold * MOST_MOVES_BY_DEFAULT)));
    options->switch_time = options->exchange_every * iterations_in(options, options->switch_time);
    options->switch_every = options->exchange_every * iterations_in(options, options->switch_every);
    return HX_OK;
}

/* ---- The path ---- */

static hx_status add_to_path(hx_ladder *path, const hx_ladder *ladder, int32_t move, int32_t moves, hx_error *error) {
    const int64_t along = (int64_t)move * (ladder->count - 1); /* in rows, times the moves */
    const int32_t lower = move == moves ? ladder->count - 2 : (int32_t)(along / moves);
    const double share = (double)(along - (int64_t)lower * moves) / moves;
    if (hx_state_between(ladder->states[lower], ladder->states[lower + 1], share, &path->states[path->count], error))
        return hx_error_blame_part(error, "switch_time", "on the way from state %d to state %d", lower, lower + 1);
    path->count++;
    return HX_OK;
}

hx_status hx_ladder_to_switch_path(hx_ladder *ladder, const hx_run_options *options, hx_error *error) {
    const int32_t moves = hx_switch_protocol_of(options).moves;
    hx_ladder path = {.states = calloc((size_t)moves + 1, sizeof *path.states)};
    if (!path.states)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the states of a switch");
    hx_status status = add_to_path(&path, ladder, 0, moves, error);
    for (int32_t i = 0; status == HX_OK && i < moves; i++)
        status = add_to_path(&path, ladder, i == 0 ? moves : i, moves, error);
    if (status != HX_OK) {
        hx_ladder_close(&path);
        return status;
    }
    hx_ladder_close(ladder);
    *ladder = path;
    return HX_OK;
}
