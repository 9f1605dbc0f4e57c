/* submit. A job is checked in full, on its device too, before it is stored, and is stored before it is acknowledged. */
#include "net/handlers.h"

#include "base/clock.h"
#include "jobs/submission.h"
#include "service/device_choice.h"
#include "service/footprint.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    hx_submission submission;
    hx_run_spec spec; /* that the probe is of */
    hx_probe probe;
    hx_device_choice place;
    hx_job_view view;
    bool is_key_taken; /* by the job in `view`, which may yet turn out to have this run */
    bool exists;       /* `view` is the job that has this run, and the steps left have nothing to do */
} submitting;

static bool exists(const hx_request *request) {
    return ((const submitting *)request->state)->exists;
}

static hx_status begin(hx_request *request, hx_error *error) {
    hx_submission *submission = &((submitting *)request->state)->submission;
    memcpy(submission->record.owner, request->user->name, sizeof submission->record.owner);
    return hx_submission_begin(submission, request->fields, &request->inputs, error);
}

static hx_status refuse_key(const submitting *state, hx_error *error) {
    return hx_fail_field(error, HX_CONFLICT, "key", "job %" PRId64 " has it, and was submitted with other fields",
                         state->view.record.id);
}

static hx_status find_job(hx_request *request, bool may_reuse, hx_error *error) {
    submitting *state = request->state;
    hx_store *store = request->service->store;
    const hx_job_record *asked = &state->submission.record;
    const hx_status status =
        asked->key[0] ? hx_store_find_job(store, asked->owner, asked->key, &state->view.record, error) : HX_NOT_FOUND;
    if (status != HX_NOT_FOUND || !may_reuse)
        return status;
    return hx_store_find_run(store, asked, state->submission.old_fingerprint, &state->view.record, error);
}

/* It comes as a step both before and after the run's identity is known, and refuses nothing that the identity may yet
 * show to exist. */
static hx_status look_for_job(hx_request *request, hx_error *error) {
    submitting *state = request->state;
    const hx_job_record *asked = &state->submission.record;
    const bool may_reuse = hx_as_bool(hx_field_of(request, "reuse"), false);
    const bool has_identity = asked->identity[0];
    if (state->exists)
        return HX_OK;
    const hx_status status = find_job(request, may_reuse, error);
    if (status == HX_NOT_FOUND)
        return may_reuse && !has_identity
                   ? HX_OK
                   : hx_job_check_quota(request->service, asked->owner, 1, hx_job_disk_bytes(asked), error);
    HX_TRY(status);
    state->exists = hx_submission_is_job(&state->submission, &state->view.record);
    state->is_key_taken = !state->exists;
    return state->is_key_taken && has_identity ? refuse_key(state, error) : HX_OK;
}

static hx_status find_system(hx_request *request, hx_error *error) {
    submitting *state = request->state;
    const hx_status status =
        state->exists ? HX_OK : hx_request_find_system(request, &state->submission.setup.loaded, error);
    return status == HX_NOT_FOUND && state->is_key_taken ? refuse_key(state, error) : status;
}

static hx_status read_tables(hx_request *request, hx_error *error) {
    hx_submission *submission = &((submitting *)request->state)->submission;
    return exists(request) ? HX_OK
                           : hx_request_read_tables(request, submission->setup.loaded, &submission->tables, error);
}

static hx_status choose_device(hx_request *request, hx_error *error) {
    submitting *state = request->state;
    hx_job_record *record = &state->submission.record;
    if (state->exists)
        return HX_OK;
    HX_TRY(hx_own_tables_adopt(&state->submission.tables, &state->submission.setup.loaded, error));
    HX_TRY(hx_request_choose_device(request, false, state->submission.setup.loaded, &state->place, error));
    const hx_device_info *info = hx_device_describe(request->service->devices[state->place.device_index].device);
    hx_copy_text(hx_field_of(request, "device"), record->wanted_device, sizeof record->wanted_device);
    /* "auto" is settled now, so that a run never goes on on the CPU because its GPU has gone. */
    if (!record->wanted_device[0] || strcmp(record->wanted_device, "auto") == 0)
        snprintf(record->wanted_device, sizeof record->wanted_device, "%.*s", (int)strcspn(info->name, ":"),
                 info->name);
    snprintf(record->precision, sizeof record->precision, "%s", hx_precision_name(state->place.precision));
    snprintf(record->device, sizeof record->device, "%s", info->name);
    snprintf(record->model, sizeof record->model, "%s", info->model);
    return HX_OK;
}

static hx_status prepare(hx_request *request, hx_error *error) {
    submitting *state = request->state;
    return state->exists
               ? HX_OK
               : hx_submission_prepare(&state->submission, request->fields, &request->inputs, request->limits, error);
}

static hx_status adopt_fit(hx_request *request, hx_error *error) {
    hx_submission *submission = &((submitting *)request->state)->submission;
    return exists(request)
               ? HX_OK
               : hx_fit_adopt(&submission->fit, &submission->setup.loaded, &submission->setup.ladder, error);
}

static bool needs_no_bias(const hx_request *request) {
    return exists(request) || !hx_enhancement_needs_scout(((submitting *)request->state)->submission.setup.enhancement);
}

/* So that the kernels which the probe compiles are those that the run will most likely use. */
static hx_status add_bias(hx_request *request, hx_error *error) {
    hx_submission *submission = &((submitting *)request->state)->submission;
    return needs_no_bias(request) ? HX_OK : hx_biased_system_for_run(&submission->setup, &submission->biased, error);
}

static hx_status try_device(hx_request *request, hx_error *error) {
    submitting *state = request->state;
    const hx_job_record *record = &state->submission.record;
    hx_resident *resident = NULL;
    if (state->exists)
        return HX_OK;
    HX_TRY(hx_biased_system_adopt(&state->submission.biased, &state->submission.setup, request->user, error));
    hx_activity *probe = &state->probe.activity;
    state->spec = hx_run_spec_of(record, &state->submission.setup);
    hx_run_setup_describe(&state->submission.setup, &state->spec, probe);
    HX_TRY(hx_run_check_bytes(request->user, record, state->submission.setup.loaded->system, probe->new_states, error));
    HX_TRY(hx_system_resident(state->submission.setup.loaded, state->place.device_index, state->place.precision,
                              &resident, error));
    hx_request_probe(request, &state->probe, resident, probe->new_replicas, probe->new_states);
    return HX_OK;
}

static hx_status store_job(hx_request *request, hx_error *error) {
    submitting *state = request->state;
    hx_submission *submission = &state->submission;
    HX_TRY(hx_activity_outcome(&state->probe.activity, error));
    HX_TRY(look_for_job(request, error)); /* again: a retry may have passed this request */
    if (state->exists)
        return HX_OK;
    submission->record.preparation_seconds = hx_now() - request->received;
    HX_TRY(hx_store_add_job(request->service->store, &submission->record, submission->states, submission->inputs,
                            submission->input_count, error));
    state->view.record = submission->record;
    return HX_OK;
}

static void put_conditions(hx_writer *reply, const hx_ladder *ladder, int64_t count) {
    hx_begin_list(reply, "states");
    for (int32_t i = 0; i < count; i++) {
        const hx_state *state = ladder->states[i];
        hx_begin_map(reply, NULL);
        hx_put_real(reply, "temperature", state->temperature);
        if (hx_barostat_acts(&state->system->barostat))
            hx_put_real(reply, "pressure", state->pressure);
        else
            hx_put_nil(reply, "pressure");
        hx_end(reply);
    }
    hx_end(reply);
}

static hx_status acknowledge(hx_request *request, hx_error *error) {
    (void)error;
    submitting *state = request->state;
    if (!state->exists) {
        put_conditions(&request->reply, &state->submission.setup.ladder, state->submission.record.state_count);
        hx_jobs_add(request->service, &state->submission.record, &state->submission.setup);
    }
    hx_jobs_view(request->service, state->view.record.id, &state->view);
    hx_put_job(&request->reply, &state->view, request->user);
    hx_put_bool(&request->reply, "existing", state->exists);
    return HX_OK;
}

static void close_submitting(hx_request *request) {
    hx_submission_close(&((submitting *)request->state)->submission);
}

const hx_handler hx_handle_submit = {
    .steps = HX_STEPS(HX_HELPER_IF_LARGE(begin), HX_STORE(look_for_job), HX_LOOP(find_system),
                      {HX_ON_HELPER, read_tables, hx_request_has_no_tables}, HX_LOOP(choose_device),
                      {HX_ON_HELPER, prepare, exists}, {HX_ON_STORE, look_for_job, exists}, HX_LOOP(adopt_fit),
                      {HX_ON_HELPER, add_bias, needs_no_bias}, HX_LOOP(try_device), {HX_ON_STORE, store_job, exists},
                      HX_LOOP(acknowledge)),
    .state_bytes = sizeof(submitting),
    .close = close_submitting,
    .is_logged = true,
};
