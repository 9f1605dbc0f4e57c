#include "jobs/submission.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const double default_exchange_time = 1; /* ps */
static const double default_equilibration_part = 0.1;
static const double default_least_part = 0.1;
/* Past what any spec allows, yet safe to convert to an integer. */
static const double huge_count = 1e15;

static hx_status no_memory(hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the job");
}

/* Returns its hash. */
static const char *add_input(hx_submission *submission, const char *name, const void *data, size_t size) {
    char *hash = submission->hashes[submission->input_count];
    hx_hash(size ? data : "", size, hash);
    submission->inputs[submission->input_count++] = (hx_stored_input){name, hash, data, size};
    return hash;
}

static bool is_label(const hx_value *key) {
    return hx_text_equals(key, "id") || hx_text_equals(key, "key") || hx_text_equals(key, "name");
}

hx_status hx_submission_identify(hx_submission *submission, const hx_value *fields, const hx_inputs *inputs,
                                 hx_error *error) {
    hx_job_record *record = &submission->record;
    hx_copy_text(hx_find(fields, "name"), record->name, sizeof record->name);
    hx_copy_text(hx_find(fields, "key"), record->key, sizeof record->key);
    json_t *summary = json_object();
    int failures = 0;
    for (hx_input input = HX_INPUT_TABLE; input < HX_INPUT_COUNT; input++) {
        const hx_bytes bytes = inputs->bytes[input];
        const char *name = hx_input_names[input];
        if (bytes.data)
            failures |=
                json_object_set_new(summary, name, json_string(add_input(submission, name, bytes.data, bytes.size)));
    }
    for (uint32_t i = 0; i < fields->via.map.size; i++) {
        const msgpack_object_kv *entry = &fields->via.map.ptr[i];
        const hx_bytes key = hx_as_bytes(&entry->key);
        if (entry->val.type != MSGPACK_OBJECT_NIL && !is_label(&entry->key) &&
            !json_object_getn(summary, key.data, key.size))
            failures |= json_object_setn_new(summary, key.data, key.size, hx_json_from_value(&entry->val));
    }
    char *text = failures ? NULL : json_dumps(summary, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(summary);
    if (!text)
        return no_memory(error);
    hx_hash(text, strlen(text), record->fingerprint);
    free(text);
    return HX_OK;
}

static hx_status read_amount(const hx_value *fields, const char *name, bool may_be_zero, double *amount,
                             hx_error *error) {
    *amount = hx_as_real(hx_find(fields, name), *amount);
    if (*amount < 0 || (*amount == 0 && !may_be_zero))
        return hx_fail_field(error, HX_BAD_INPUT, name, "must %s", may_be_zero ? "not be negative" : "be positive");
    return HX_OK;
}

/* A time that is not zero gets at least one. */
static int64_t count_iterations(const hx_job_record *record, double time) {
    return (int64_t)fmin(huge_count, fmax(time > 0, hx_job_iterations_in(record, time)));
}

static hx_status read_times(hx_job_record *record, const hx_value *fields, hx_error *error) {
    double time = 0;
    HX_TRY(read_amount(fields, "time", false, &time, error));
    double exchange = fmin(default_exchange_time, time);
    double equilibration = 0;
    double frames = 0;
    HX_TRY(read_amount(fields, "exchange_every", false, &exchange, error));
    HX_TRY(read_amount(fields, "equilibrate", true, &equilibration, error));
    HX_TRY(read_amount(fields, "frames_every", true, &frames, error));
    const double steps = fmax(1, round(exchange / record->timestep));
    if (steps > INT32_MAX)
        return hx_fail_field(error, HX_BAD_INPUT, "exchange_every", "an iteration has at most %d steps", INT32_MAX);
    record->steps_per_iteration = (int64_t)steps;
    record->iterations = count_iterations(record, time);
    record->equilibration_iterations = hx_find(fields, "equilibrate")
                                           ? count_iterations(record, equilibration)
                                           : llround(default_equilibration_part * (double)record->iterations);
    record->frame_interval = count_iterations(record, frames);
    return HX_OK;
}

static hx_status read_target(hx_job_record *record, const hx_ladder *ladder, const hx_value *fields, hx_error *error) {
    if (!hx_find(fields, "until_error"))
        return hx_find(fields, "min_time")
                   ? hx_fail_field(error, HX_BAD_INPUT, "min_time", "it needs a target for the error")
                   : HX_OK;
    const double time = hx_as_real(hx_find(fields, "time"), 0);
    double least_time = default_least_part * time;
    HX_TRY(read_amount(fields, "until_error", false, &record->until_error, error));
    HX_TRY(read_amount(fields, "min_time", true, &least_time, error));
    if (least_time > time)
        return hx_fail_field(error, HX_BAD_INPUT, "min_time", "it is longer than the run's time");
    bool has_free_energy = ladder->count > 1;
    for (int32_t i = 1; i < ladder->count; i++)
        has_free_energy &= ladder->states[i]->temperature == ladder->states[0]->temperature;
    if (!has_free_energy)
        return hx_fail_field(error, HX_BAD_INPUT, "until_error",
                             "it needs a ladder of two or more states at one temperature");
    record->least_iterations = record->stage_iterations = MAX(1, count_iterations(record, least_time));
    return HX_OK;
}

static hx_status read_frame_atoms(hx_submission *submission, const hx_value *list, hx_error *error) {
    hx_job_record *record = &submission->record;
    record->frame_atoms = list ? (int64_t)hx_list_size(list) : record->atoms;
    if (!list)
        return HX_OK;
    int32_t *atoms = submission->setup.frame_atoms = calloc(hx_list_size(list) + 1, sizeof *atoms);
    if (!atoms)
        return no_memory(error);
    hx_copy_indices(list, atoms);
    return HX_OK;
}

static hx_status read_spec(hx_submission *submission, const hx_value *fields, const hx_limits *limits,
                           hx_error *error) {
    hx_job_record *record = &submission->record;
    const int32_t state_count = submission->setup.ladder.count;
    const hx_run_spec standard = hx_run_spec_default(NULL, 0);
    hx_dynamics dynamics = hx_dynamics_default();
    HX_TRY(hx_dynamics_read(fields, &dynamics, error));
    record->state_count = state_count;
    record->replicas = hx_as_int(hx_find(fields, "replicas"), state_count);
    record->timestep = dynamics.timestep;
    record->friction = dynamics.friction;
    record->constraint_tolerance = dynamics.constraint_tolerance;
    record->seed = (int64_t)dynamics.seed;
    record->minimize_tolerance = standard.minimize_tolerance;
    record->minimize_evaluations = hx_as_bool(hx_find(fields, "minimize"), true) ? standard.minimize_evaluations : 0;
    record->max_retries = standard.max_retries;
    HX_TRY(HX_CHECK_LIMIT(limits, replicas, record->replicas, error));
    HX_TRY(read_times(record, fields, error));
    HX_TRY(read_frame_atoms(submission, hx_find(fields, "frame_atoms"), error));
    HX_TRY(hx_run_options_read(&submission->setup.options, fields, record->steps_per_iteration, error));
    const hx_run_spec spec = hx_run_spec_of(record, &submission->setup);
    HX_TRY(hx_run_spec_check(&spec, error));
    if (!hx_find(fields, "frames_every"))
        record->frame_interval = hx_run_spec_modest_frame_interval(&spec);
    return read_target(record, &submission->setup.ladder, fields, error);
}

static void estimate_disk_use(hx_submission *submission) {
    enum { ROW_BYTES = 100, VECTORS_IN_CHECKPOINTS = 8 }; /* two, with positions and velocities in two forms */
    hx_job_record *record = &submission->record;
    const int64_t frame_bytes = record->replicas * (record->frame_atoms * (int64_t)sizeof(float[3]) + ROW_BYTES);
    record->sample_bytes = (record->replicas + 1) * (record->state_count + 4) * (int64_t)sizeof(double) +
                           (record->frame_interval > 0 ? frame_bytes / record->frame_interval : 0);
    record->fixed_bytes = VECTORS_IN_CHECKPOINTS * record->replicas * record->atoms * (int64_t)sizeof(double[3]);
    for (int i = 0; i < submission->input_count; i++)
        record->fixed_bytes += (int64_t)submission->inputs[i].size;
}

static hx_status gather_options(hx_submission *submission, const hx_value *fields, hx_error *error) {
    json_t *options = hx_run_options_to_json(&submission->setup.options, hx_find(fields, "overrides"));
    if (hx_fit_put_options(submission->setup.loaded->system, &submission->fit, options))
        submission->options = json_dumps(options, JSON_COMPACT);
    if (submission->options)
        add_input(submission, "options", submission->options, strlen(submission->options));
    json_decref(options);
    return submission->options ? HX_OK : no_memory(error);
}

static hx_status gather_inputs(hx_submission *submission, hx_error *error) {
    const hx_run_setup *setup = &submission->setup;
    hx_job_record *record = &submission->record;
    submission->states = hx_ladder_to_text(&setup->ladder);
    submission->molecules = calloc((size_t)record->atoms + 1, sizeof(int32_t));
    if (!submission->states || !submission->molecules)
        return no_memory(error);
    hx_system_label_molecules(setup->loaded->system, submission->molecules);
    add_input(submission, "molecules", submission->molecules, (size_t)record->atoms * sizeof(int32_t));
    add_input(submission, "frame_atoms", setup->frame_atoms,
              setup->frame_atoms ? (size_t)record->frame_atoms * sizeof(int32_t) : 0);
    submission->inputs[submission->input_count++] =
        (hx_stored_input){"system", setup->loaded->hash, setup->loaded->xml, setup->loaded->xml_size};
    estimate_disk_use(submission);
    return HX_OK;
}

hx_status hx_submission_prepare(hx_submission *submission, const hx_value *fields, const hx_inputs *inputs,
                                const hx_limits *limits, hx_error *error) {
    hx_run_setup *setup = &submission->setup;
    hx_job_record *record = &submission->record;
    const hx_system *system = setup->loaded->system;
    const hx_model_limits model_limits = hx_limits_for_model(limits);
    snprintf(record->system, sizeof record->system, "%s", setup->loaded->hash);
    snprintf(record->phase, sizeof record->phase, "preparation");
    record->submitted = hx_clock_time();
    record->atoms = system->atom_count;
    record->periodic = system->periodic;
    HX_TRY(hx_coordinates_read(&setup->start, system, inputs, 1, true, &model_limits, error));
    HX_TRY(hx_fit_to_start(system, &setup->start, &submission->fit, error));
    record->degrees_of_freedom = hx_fit_degrees_of_freedom(system, &submission->fit);
    HX_TRY(hx_ladder_read(system, fields, inputs, setup->start.frame, &submission->tables, &model_limits,
                          &setup->ladder, error));
    HX_TRY(read_spec(submission, fields, limits, error));
    HX_TRY(gather_options(submission, fields, error));
    return gather_inputs(submission, error);
}

void hx_submission_close(hx_submission *submission) {
    hx_own_tables_close(&submission->tables);
    hx_run_setup_close(&submission->setup);
    free(submission->options);
    free(submission->states);
    free(submission->molecules);
}
