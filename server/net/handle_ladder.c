/* choose_ladder: one round of a search (samplers/ladder_search.h). The server keeps nothing between rounds. */
#include "net/handlers.h"

#include "inputs/fitting.h"
#include "net/in_flight.h"
#include "net/ladder_reply.h"
#include "net/replica_request.h"
#include "replicas/passing_run.h"
#include "replicas/refitting.h"
#include "service/footprint.h"

#include <math.h>
#include <string.h>

static const double default_overlap = 0.667;
static const double default_time = 100;          /* ps */
static const double default_exchange_time = 0.5; /* ps */
static const double default_equilibration_part = 0.2;
static const double huge_count = 1e15; /* past what any spec allows, yet safe to convert to an integer */
enum { DEFAULT_MAX_STATES = 48, DEFAULT_LEAST_SAMPLES = 100 };

typedef struct {
    hx_request *request;
    hx_coordinates start;
    hx_ladder_search search;
    hx_passing_run round;
    int32_t reserved_replicas;
} choosing;

static hx_status find_rows(hx_request *request, hx_error *error) {
    choosing *state = request->state;
    state->request = request;
    return hx_replica_set_find(request->service, request->user, hx_as_int(hx_field_of(request, "ladder"), 0),
                               &state->round.replica_set, error);
}

static hx_status read_start(hx_request *request, hx_error *error) {
    choosing *state = request->state;
    const hx_model_limits limits = hx_limits_for_model(request->limits);
    return hx_coordinates_read(&state->start, state->round.replica_set->loaded->system, &request->inputs, 1, true,
                               &limits, error);
}

static hx_status fit_rows(hx_request *request, hx_error *error) {
    choosing *state = request->state;
    return hx_replica_set_fit_to_frames(&state->round.replica_set, state->start.boxes.values, 1, error);
}

static hx_status read_times(const hx_request *request, hx_run_spec *spec, hx_error *error) {
    const double time = hx_as_real(hx_field_of(request, "time"), default_time);
    const double exchange =
        hx_as_real(hx_field_of(request, "exchange_every"), fmin(default_exchange_time, time / DEFAULT_LEAST_SAMPLES));
    const double equilibration = hx_as_real(hx_field_of(request, "equilibrate"), default_equilibration_part * time);
    if (time <= 0 || exchange <= 0)
        return hx_fail_field(error, HX_BAD_INPUT, time <= 0 ? "time" : "exchange_every", "must be positive");
    if (equilibration < 0)
        return hx_fail_field(error, HX_BAD_INPUT, "equilibrate", "must not be negative");
    const double steps = fmax(1, round(exchange / spec->timestep));
    if (steps > INT32_MAX)
        return hx_fail_field(error, HX_BAD_INPUT, "exchange_every", "an iteration has at most %d steps", INT32_MAX);
    spec->steps_per_iteration = (int32_t)steps;
    spec->iterations = llround(fmin(huge_count, time / (steps * spec->timestep)));
    spec->equilibration_iterations = llround(fmin(huge_count, equilibration / (steps * spec->timestep)));
    return HX_OK;
}

static hx_status read_settings(const hx_request *request, const hx_ladder *rows, hx_ladder_search_settings *settings,
                               hx_error *error) {
    const int64_t most = hx_as_int(hx_field_of(request, "max_states"),
                                   (int64_t)fmin(DEFAULT_MAX_STATES, (double)request->limits->states));
    hx_dynamics dynamics = hx_dynamics_default();
    HX_TRY(hx_dynamics_read(request->fields, &dynamics, error));
    if (HX_CHECK_LIMIT(request->limits, states, most, error) != HX_OK)
        return hx_error_blame(error, "max_states");
    *settings = (hx_ladder_search_settings){
        .run = hx_run_spec_default(rows->states, rows->count),
        .overlap = hx_as_real(hx_field_of(request, "overlap"), default_overlap),
        .max_states = (int32_t)fmin((double)most, INT32_MAX),
    };
    hx_run_spec *spec = &settings->run;
    spec->timestep = dynamics.timestep;
    spec->friction = dynamics.friction;
    spec->constraint_tolerance = dynamics.constraint_tolerance;
    spec->seed = dynamics.seed;
    if (!hx_as_bool(hx_field_of(request, "minimize"), true))
        spec->minimize_evaluations = 0;
    return read_times(request, spec, error);
}

static hx_status plan_round(hx_request *request, hx_error *error) {
    choosing *state = request->state;
    const hx_ladder *rows = &state->round.replica_set->ladder;
    const hx_bytes bookmark = hx_as_bytes(hx_field_of(request, "search"));
    hx_ladder_search_settings settings;
    HX_TRY(read_settings(request, rows, &settings, error));
    if (hx_field_of(request, "search") && !bookmark.data)
        return hx_fail_field(error, HX_BAD_REQUEST, "search", "it must be the bin of the last reply");
    return hx_ladder_search_open(&state->search, &settings, bookmark.data, bookmark.size, error);
}

static void on_sampled(hx_task *task) {
    hx_task *request = &HX_CONTAINER(task, choosing, round.activity.task)->request->task;
    request->done(request);
}

static hx_status sample(hx_request *request, hx_error *error) {
    choosing *state = request->state;
    hx_passing_run *round = &state->round;
    const int32_t replicas = state->search.spec.replica_count;
    HX_TRY(HX_CHECK_LIMIT(request->limits, replicas, request->user->used.replicas + replicas, error));
    const hx_run_spec *spec = &state->search.spec;
    const double sample_bytes = (double)spec->iterations * (replicas + 1) * (spec->state_count + 4) * sizeof(double);
    const double state_bytes = hx_ladder_bytes(round->replica_set->loaded->system, spec->state_count);
    /* MBAR copies the samples. */
    HX_TRY(hx_request_charge(request, state_bytes + 3 * sample_bytes, "a round of the search", error));
    request->user->used.replicas += state->reserved_replicas = replicas;
    round->spec = spec;
    round->start.positions = state->start.positions.values;
    memcpy(&round->start.box, state->start.boxes.values, sizeof round->start.box);
    hx_request_await(request, round->replica_set, &round->activity);
    hx_passing_run_submit(round, on_sampled);
    return HX_OK;
}

static hx_status check_round(hx_request *request, hx_error *error) {
    const choosing *state = request->state;
    const hx_passing_run *round = &state->round;
    request->log.replicas = round->spec->replica_count;
    const hx_status status = hx_request_account(request, round->replica_set, &round->activity, error);
    return round->failed_state < 0 ? status : hx_ladder_search_blame(&state->search, round->failed_state, error);
}

static hx_status conclude(hx_request *request, hx_error *error) {
    choosing *state = request->state;
    HX_TRY(hx_ladder_search_conclude(&state->search, &state->round.samples, error));
    return hx_put_ladder_search(request, &state->search, state->start.frame, error);
}

static void close_choosing(hx_request *request) {
    choosing *state = request->state;
    request->user->used.replicas -= state->reserved_replicas;
    hx_samples_close(&state->round.samples);
    hx_ladder_search_close(&state->search);
    hx_coordinates_close(&state->start);
    hx_replica_set_release(state->round.replica_set);
}

const hx_handler hx_handle_choose_ladder = {
    .steps = HX_STEPS(HX_LOOP(find_rows), HX_HELPER(read_start), HX_LOOP(fit_rows), HX_HELPER(plan_round),
                      HX_LOOP(sample), HX_LOOP(check_round), HX_HELPER(conclude)),
    .state_bytes = sizeof(choosing),
    .close = close_choosing,
    .is_logged = true,
};
