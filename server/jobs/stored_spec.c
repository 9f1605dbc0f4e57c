#include "jobs/stored_spec.h"

#include "inputs/fitting.h"
#include "proto/requests.h"

#include <stdlib.h>

char *hx_stored_spec_text(const hx_run_options *options, const hx_value *overrides, const hx_system *system,
                          const hx_fit *fit) {
    json_t *spec = hx_run_options_to_json(options, NULL);
    const bool is_whole = (!overrides || json_object_set_new(spec, "overrides", hx_json_from_value(overrides)) == 0) &&
                          hx_fit_put_options(system, fit, spec);
    char *text = is_whole ? json_dumps(spec, JSON_COMPACT) : NULL;
    json_decref(spec);
    return text;
}

hx_status hx_stored_spec_fetch(hx_store *store, int64_t job, hx_stored_spec *spec, hx_error *error) {
    hx_error failure;
    const hx_status status = hx_store_read_input(store, job, "options", 0, SIZE_MAX, &spec->text, &failure);
    if (status == HX_OK || status == HX_NOT_FOUND)
        return HX_OK;
    *error = failure;
    return status;
}

static bool unpack(hx_stored_spec *spec) {
    json_t *json = spec->text.data ? json_loadb(spec->text.data, spec->text.size, 0, NULL) : json_object();
    if (!json)
        return false;
    hx_writer_init(&spec->packed);
    hx_put_json_members(&spec->packed, json);
    json_decref(json);
    return hx_writer_finish(&spec->packed) &&
           !hx_message_decode(&spec->fields, spec->packed.data, spec->packed.size, SIZE_MAX);
}

/* Schemas 1 and 2 kept these options only in the job's row. */
static void take_from_columns(hx_run_options *options, const hx_job_record *record) {
    const double iteration = record->timestep * (double)record->steps_per_iteration;
    options->replicas = record->replicas;
    options->time = iteration * (double)record->iterations;
    options->equilibrate = iteration * (double)record->equilibration_iterations;
    options->until_error = record->until_error;
    options->min_time = iteration * (double)record->least_iterations;
    options->timestep = record->timestep;
    options->exchange_every = iteration;
    options->friction = record->friction;
    options->constraint_tolerance = record->constraint_tolerance;
    options->seed = record->seed;
    options->minimize = record->minimize_evaluations > 0;
    options->frames_every = iteration * (double)record->frame_interval;
}

hx_status hx_stored_spec_parse(hx_stored_spec *spec, const hx_job_record *record, hx_run_options *options,
                               hx_error *error) {
    *options = hx_run_options_before();
    if (!unpack(spec))
        return hx_fail(error, HX_STORAGE_FAILED, "the stored options cannot be read");
    if (!hx_find(&spec->fields.root, "time"))
        take_from_columns(options, record);
    return hx_run_options_read(options, &spec->fields.root, error);
}

void hx_stored_spec_close(hx_stored_spec *spec) {
    hx_message_close(&spec->fields);
    hx_writer_close(&spec->packed);
    free(spec->text.data);
    *spec = (hx_stored_spec){0};
}

static hx_status read_spec(hx_store *store, const hx_job_record *record, hx_stored_spec *spec, hx_run_options *options,
                           hx_error *error) {
    *options = (hx_run_options){0};
    HX_TRY(hx_stored_spec_fetch(store, record->id, spec, error));
    return hx_stored_spec_parse(spec, record, options, error);
}

hx_status hx_stored_spec_read_options(hx_store *store, const hx_job_record *record, hx_run_options *options,
                                      hx_error *error) {
    hx_stored_spec spec = {0};
    const hx_status status = read_spec(store, record, &spec, options, error);
    hx_stored_spec_close(&spec);
    return status;
}

static hx_status put_options(hx_writer *reply, const hx_run_options *options, hx_error *error) {
    json_t *json = hx_run_options_to_json(options, NULL);
    if (!json)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the result");
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++)
        if (hx_run_option_table[i].has_column)
            json_object_del(json, hx_run_option_table[i].name);
    hx_put_json_members(reply, json);
    json_decref(json);
    return HX_OK;
}

static void put_other_members(hx_writer *reply, const msgpack_object_map *members) {
    for (uint32_t i = 0; i < members->size; i++) {
        char name[HX_NAME_BYTES];
        if (!hx_run_option_named(hx_copy_text(&members->ptr[i].key, name, sizeof name)))
            hx_put_value(reply, name, &members->ptr[i].val);
    }
}

hx_status hx_stored_spec_report(hx_store *store, const hx_job_record *record, hx_writer *reply, hx_error *error) {
    hx_stored_spec spec = {0};
    hx_run_options options;
    hx_status status = read_spec(store, record, &spec, &options, error);
    if (status == HX_OK) {
        put_other_members(reply, &spec.fields.root.via.map);
        status = put_options(reply, &options, error);
    }
    hx_run_options_close(&options);
    hx_stored_spec_close(&spec);
    return status;
}
