/* result: a job's settings, its warnings and the free energies from its samples. */
#include "net/handlers.h"

#include "jobs/analysis.h"
#include "jobs/estimate_json.h"
#include "jobs/stored_spec.h"
#include "jobs/surfaces.h"
#include "net/job_reading.h"
#include "sampling/image_watch.h"
#include "sampling/moves/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    hx_job_view view;
    char *states;
    hx_warnings warnings; /* the run's own */
    hx_stored_estimate estimate;
    bool is_new; /* the estimate is, and should be kept */
} reporting;

hx_status hx_put_json_text(hx_writer *writer, const char *key, char *text, hx_error *error) {
    json_t *json = json_loads(text, 0, NULL);
    hx_put_json(writer, key, json);
    json_decref(json);
    free(text);
    return json ? HX_OK : hx_fail(error, HX_STORAGE_FAILED, "JSON in the database cannot be read");
}

/* ---- From the store ---- */

static bool wants_estimate(const hx_request *request) {
    const reporting *state = request->state;
    return state->view.record.samples > 0 && hx_as_bool(hx_field_of(request, "estimate"), true);
}

static hx_status read_stored(hx_request *request, hx_store *reader, const hx_job_record *job, hx_error *error) {
    /* SQLite's, this request's, and the reply's, which doubles as it grows. */
    enum { COPIES = 4 };
    reporting *state = request->state;
    char *retries = NULL;
    state->view.record = *job;
    HX_TRY(hx_request_read_ladder(request, reader, job->id, COPIES, &state->states, error));
    HX_TRY(hx_stored_spec_report(reader, job, &request->reply, error));
    HX_TRY(hx_store_read_retries(reader, job->id, &retries, error));
    HX_TRY(hx_put_json_text(&request->reply, "retries", retries, error));
    HX_TRY(hx_store_read_warnings(reader, job->id, &state->warnings, error));
    if (!wants_estimate(request))
        return HX_OK;
    const double overlap_bytes = pow((double)job->state_count, 2) * sizeof(double);
    HX_TRY(hx_request_charge(request, COPIES * overlap_bytes, "the overlap matrix", error));
    return hx_store_read_estimate(reader, job, &state->estimate, error);
}

static hx_status gather(hx_request *request, hx_error *error) {
    return hx_request_read_job(request, read_stored, error);
}

/* ---- The estimate ---- */

static bool needs_no_analysis(const hx_request *request) {
    return ((const reporting *)request->state)->estimate.json || !wants_estimate(request);
}

static hx_status copy_estimate(hx_request *request, hx_analysis *analysis, hx_error *error) {
    reporting *state = request->state;
    const hx_estimate *estimate = &analysis->estimate;
    hx_stored_estimate *copy = &state->estimate;
    HX_TRY(hx_request_charge(request, hx_populations_json_bytes(&estimate->populations), "the populations", error));
    const size_t overlap_bytes = (size_t)estimate->state_count * (size_t)estimate->state_count * sizeof(double);
    const hx_thermal_energies thermal = hx_stored_thermal_energies(state->states);
    json_t *json = hx_estimate_to_json(estimate, analysis->motions, thermal);
    const hx_status status = hx_add_default_surfaces(analysis, state->states, json, error);
    if (analysis->protocol.moves == 0 ||
        json_object_set_new(json, "switches", hx_switch_counts_to_json(&analysis->switches, thermal)) == 0)
        copy->json = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    HX_TRY(status);
    copy->overlap = malloc(overlap_bytes);
    if (!copy->json || !copy->overlap)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the result");
    memcpy(copy->overlap, estimate->overlap, overlap_bytes);
    return HX_OK;
}

static hx_status analyse(hx_request *request, hx_error *error) {
    reporting *state = request->state;
    if (needs_no_analysis(request))
        return HX_OK;
    hx_analysis analysis = {.store = request->service->store,
                            .record = &state->view.record,
                            .is_cancelled = &request->is_stopped,
                            .budget = &request->user->budget};
    hx_status status = hx_analysis_estimate(&analysis, error);
    if (status == HX_OK)
        status = copy_estimate(request, &analysis, error);
    hx_analysis_close(&analysis);
    state->is_new = true;
    return status;
}

static bool has_nothing_to_keep(const hx_request *request) {
    return !((const reporting *)request->state)->is_new;
}

/* It can be made again, so a failure does not matter. */
static hx_status keep_estimate(hx_request *request, hx_error *error) {
    (void)error;
    const reporting *state = request->state;
    hx_error ignored;
    if (state->is_new)
        hx_store_keep_estimate(request->service->store, &state->view.record, &state->estimate, &ignored);
    return HX_OK;
}

/* ---- The reply ---- */

static void add_warnings(const reporting *state, json_t *estimate) {
    const hx_job_record *job = &state->view.record;
    json_t *warnings = json_object_get(estimate, "warnings");
    const json_t *reached = json_object_get(estimate, "delta_g_error");
    if (state->estimate.json && job->status == HX_JOB_DONE && job->until_error > 0 &&
        (!json_is_number(reached) || json_number_value(reached) > job->until_error))
        json_array_append_new(
            warnings, json_sprintf("the time ran out before the error bar came down to %g kJ/mol", job->until_error));
    for (int i = 0; i < state->warnings.count; i++)
        json_array_append_new(warnings, json_string(state->warnings.sentences[i]));
    const hx_image_summary gaps = hx_summarize_image_gaps(&job->counters);
    if (gaps.warning[0])
        json_array_append_new(warnings, json_string(gaps.warning));
    if (job->retries > 0)
        json_array_append_new(warnings,
                              json_sprintf("a replica blew up and was retried %" PRId64 " time%s, which can bias the "
                                           "sampling: see the result's retries, and try a shorter time step",
                                           job->retries, job->retries == 1 ? "" : "s"));
}

static void put_overlap(hx_writer *reply, const double *overlap, int64_t count) {
    if (!overlap) {
        hx_put_nil(reply, "overlap");
        return;
    }
    hx_begin_list(reply, "overlap");
    for (const double *row = overlap; row < overlap + count * count; row += count) {
        hx_begin_list(reply, NULL);
        for (int64_t i = 0; i < count; i++) {
            if (isfinite(row[i]))
                hx_put_real(reply, NULL, row[i]);
            else
                hx_put_nil(reply, NULL);
        }
        hx_end(reply);
    }
    hx_end(reply);
}

static hx_status put_states(hx_writer *reply, const char *states, int64_t count, hx_error *error) {
    const char *end = states + strlen(states);
    hx_begin_list(reply, "states");
    for (int64_t i = 0; i < count; i++) {
        json_t *state = hx_next_stored_state(&states, end);
        if (!state)
            return hx_fail(error, HX_STORAGE_FAILED, "the stored states cannot be read");
        hx_put_json(reply, NULL, state);
        json_decref(state);
    }
    hx_end(reply);
    return HX_OK;
}

static hx_status put_findings(hx_request *request, hx_error *error) {
    const reporting *state = request->state;
    hx_writer *reply = &request->reply;
    json_t *estimate = hx_kept_estimate_to_json(state->estimate.json, hx_stored_thermal_energies(state->states));
    if (!estimate)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the result");
    add_warnings(state, estimate);
    hx_put_json_members(reply, estimate);
    json_decref(estimate);
    put_overlap(reply, state->estimate.overlap, state->view.record.state_count);
    return put_states(reply, state->states, state->view.record.state_count, error);
}

static void put_settings(hx_writer *reply, const hx_job_record *job) {
    const double iteration = job->timestep * (double)job->steps_per_iteration;
    hx_put_int(reply, "seed", job->seed);
    hx_put_real(reply, "timestep", job->timestep);
    hx_put_real(reply, "friction", job->friction);
    hx_put_real(reply, "constraint_tolerance", job->constraint_tolerance);
    hx_put_bool(reply, "minimize", job->minimize_evaluations > 0);
    hx_put_real(reply, "time", iteration * (double)job->iterations);
    hx_put_real(reply, "equilibrate", iteration * (double)job->equilibration_iterations);
    hx_put_real(reply, "exchange_every", iteration);
    hx_put_real(reply, "frames_every", iteration * (double)job->frame_interval);
    hx_put_positive_or_nil(reply, "until_error", job->until_error);
    hx_put_positive_or_nil(reply, "min_time", iteration * (double)job->least_iterations);
    hx_put_int(reply, "steps_per_iteration", job->steps_per_iteration);
    hx_put_bool(reply, "periodic", job->periodic);
    hx_put_int(reply, "degrees_of_freedom", job->degrees_of_freedom);
}

static void put_moves(hx_writer *reply, const hx_counters *counters) {
    hx_begin_map(reply, "moves");
    for (const hx_move_type *const *type = hx_move_types; *type; type++) {
        const bool was_made = hx_counters_value(counters, (*type)->counters[0]) > 0;
        for (const char *const *name = (*type)->counters; *name && ((*type)->has_options || was_made); name++)
            hx_put_int(reply, *name, hx_counters_value(counters, *name));
    }
    hx_end(reply);
}

static void put_hidden_states(hx_writer *reply, const hx_counters *counters) {
    hx_begin_map(reply, "hidden_states");
    hx_put_int(reply, "twins", hx_counters_value(counters, "twins") - hx_counters_value(counters, "retired_twins"));
    hx_put_int(reply, "bridges", hx_counters_value(counters, "bridges"));
    hx_put_int(reply, "retries", hx_counters_value(counters, "hidden_retries"));
    hx_put_int(reply, "given_up", hx_counters_value(counters, "hidden_given_up"));
    hx_end(reply);
}

static hx_status put_result(hx_request *request, hx_error *error) {
    (void)error;
    hx_job_view *view = &((reporting *)request->state)->view;
    const hx_job_record *job = &view->record;
    hx_writer *reply = &request->reply;
    hx_job_view present;
    if (hx_jobs_view(request->service, job->id, &present) && present.record.samples == job->samples)
        *view = present;
    hx_put_job(reply, view, request->user);
    put_settings(reply, job);
    hx_put_text(reply, "digest", job->digest[0] ? job->digest : NULL);
    hx_put_int(reply, "frames", job->frames);
    hx_put_real(reply, "device_seconds", job->device_seconds);
    hx_put_int(reply, "replica_bytes", job->replica_bytes);
    put_moves(reply, &job->counters);
    put_hidden_states(reply, &job->counters);
    hx_begin_map(reply, "step_microseconds");
    for (hx_phase phase = 0; job->step_timings.steps > 0 && phase < HX_PHASES; phase++)
        hx_put_real(reply, hx_phase_name(phase), job->step_timings.microseconds[phase]);
    hx_end(reply);
    hx_begin_map(reply, "timings");
    hx_put_real(reply, "preparation", job->preparation_seconds);
    hx_put_real(reply, "scouting", job->scouting_seconds);
    hx_put_real(reply, "minimization", job->minimization_seconds);
    hx_put_real(reply, "equilibration", job->equilibration_seconds);
    hx_put_real(reply, "sampling", job->sampling_seconds);
    hx_put_real(reply, "exchange", job->exchange_seconds);
    hx_put_real(reply, "storage", job->storage_seconds);
    return HX_OK;
}

static void close_reporting(hx_request *request) {
    reporting *state = request->state;
    free(state->states);
    hx_warnings_close(&state->warnings);
    hx_stored_estimate_close(&state->estimate);
}

const hx_handler hx_handle_result = {
    .steps = HX_STEPS(HX_HELPER(gather), {HX_ON_ANALYSIS_POOL, analyse, needs_no_analysis},
                      {HX_ON_STORE, keep_estimate, has_nothing_to_keep}, HX_HELPER(put_findings), HX_LOOP(put_result)),
    .state_bytes = sizeof(reporting),
    .close = close_reporting,
};
