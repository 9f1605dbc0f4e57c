#include "jobs/reload.h"

#include "base/log.h"
#include "inputs/fitting.h"
#include "jobs/biased_system.h"
#include "jobs/job_run.h"
#include "jobs/respacing.h"
#include "jobs/stored_enhancement.h"
#include "jobs/stored_spec.h"
#include "sampling/switching/protocol.h"
#include "service/device_choice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct hx_reload {
    hx_piece inputs[HX_INPUT_COUNT];
    char *states;
    bool is_respaced;
    hx_piece path;
    hx_stored_spec spec;
    hx_piece frame_atoms;
    hx_system *system;
    hx_own_tables tables;
    hx_fit fit;
    hx_biased_system biased;
} hx_reload;

/* What was accepted once is accepted again, whatever the limits are now. */
static hx_limits widest_limits(void) {
    hx_limits limits;
    for (const hx_limit_spec *spec = hx_limit_specs; spec->name; spec++)
        *hx_limit_field(&limits, spec) = spec->most;
    return limits;
}

static hx_model_limits widest_model_limits(void) {
    const hx_limits limits = widest_limits();
    return hx_limits_for_model(&limits);
}

static hx_status read_optional(hx_job *job, const char *name, hx_piece *piece) {
    hx_error error;
    const hx_status status = hx_store_read_input(job->service->store, job->draft.id, name, 0, SIZE_MAX, piece, &error);
    if (status == HX_OK || status == HX_NOT_FOUND)
        return HX_OK;
    job->error = error;
    return status;
}

hx_status hx_job_recover(hx_job *job, hx_checkpoint *checkpoint) {
    int damaged = 0;
    HX_TRY(hx_store_recover(job->service->store, &job->draft, checkpoint, &damaged, &job->error));
    if (damaged > 0)
        hx_warn("job %" PRId64 ": its last %s damaged, so it goes back to sample %" PRId64, job->draft.id,
                damaged == 1 ? "checkpoint is" : "checkpoints are", job->draft.samples);
    return HX_OK;
}

/* Profiles that are missing or damaged are scouted again, unless the run has gone on from them. */
static hx_status read_profiles(hx_job *job, hx_enhancement *enhancement) {
    hx_piece profiles;
    hx_error error;
    hx_status status =
        hx_store_read_finding(job->service->store, job->draft.id, HX_PROFILES_FINDING, &profiles, &error);
    if (status == HX_OK && profiles.size == hx_enhancement_profile_bytes(enhancement)) {
        enhancement->profiles = (hx_motion_profile *)profiles.data;
        return HX_OK;
    }
    free(profiles.data);
    if (status != HX_OK && status != HX_NOT_FOUND && status != HX_DAMAGED) {
        job->error = error;
        return status;
    }
    if (!job->setup.checkpoint.portable)
        return HX_OK;
    return hx_fail(&job->error, HX_DAMAGED, "what the scout of job %" PRId64 " found is damaged: submit it again",
                   job->draft.id);
}

static hx_status read_enhancement(hx_job *job) {
    hx_piece text = {0};
    HX_TRY(read_optional(job, HX_ENHANCEMENT_INPUT, &text));
    if (!text.data)
        return HX_OK;
    hx_enhancement *enhancement = job->setup.enhancement = calloc(1, sizeof *enhancement);
    const hx_status status = enhancement ? hx_enhancement_from_text(text.data, text.size, enhancement, &job->error)
                                         : hx_fail(&job->error, HX_OUT_OF_MEMORY, "no memory to read the job back");
    free(text.data);
    return status == HX_OK && hx_enhancement_needs_scout(enhancement) ? read_profiles(job, enhancement) : status;
}

/* A pilot whose finding is damaged has still stored its ladder. */
static hx_status look_for_places(hx_job *job) {
    hx_piece places;
    hx_error error;
    const hx_status status =
        hx_store_read_finding(job->service->store, job->draft.id, HX_PLACES_FINDING, &places, &error);
    free(places.data);
    job->reload->is_respaced = status != HX_NOT_FOUND;
    if (status == HX_OK || status == HX_NOT_FOUND || status == HX_DAMAGED)
        return HX_OK;
    job->error = error;
    return status;
}

static hx_status read_stored(hx_job *job) {
    hx_store *store = job->service->store;
    hx_reload *reload = job->reload;
    const int64_t id = job->draft.id;
    HX_TRY(hx_job_recover(job, &job->setup.checkpoint));
    HX_TRY(hx_store_read_states(store, id, &reload->states, &job->error));
    if (!job->setup.loaded)
        HX_TRY(hx_store_read_input(store, id, "system", 0, SIZE_MAX, &reload->inputs[HX_INPUT_XML], &job->error));
    for (hx_input input = HX_INPUT_FRAME; !job->setup.checkpoint.portable && input < HX_INPUT_COUNT; input++)
        HX_TRY(read_optional(job, hx_input_names[input], &reload->inputs[input]));
    HX_TRY(read_optional(job, "override_values", &reload->inputs[HX_INPUT_OVERRIDE_VALUES]));
    HX_TRY(read_optional(job, "frame_atoms", &reload->frame_atoms));
    HX_TRY(read_optional(job, HX_PATH_INPUT, &reload->path));
    HX_TRY(read_enhancement(job));
    HX_TRY(look_for_places(job));
    return hx_stored_spec_fetch(store, id, &reload->spec, &job->error);
}

static void read_on_store_thread(hx_task *async_call) {
    read_stored(hx_job_of(async_call));
}

static void parse_system(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    const hx_piece *xml = &job->reload->inputs[HX_INPUT_XML];
    const hx_model_limits limits = widest_model_limits();
    hx_system_parse(xml->data, xml->size, &limits, &job->reload->system, &job->error);
}

/* The spec of a job of schema 1 or 2 lacks them. */
static void adopt_frame_atoms(hx_piece *input, hx_atom_list *atoms) {
    if (atoms->indices || input->size == 0)
        return;
    *atoms = (hx_atom_list){(int32_t)(input->size / sizeof(int32_t)), (int32_t *)input->data};
    *input = (hx_piece){0};
}

static void read_options(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    hx_reload *reload = job->reload;
    const hx_piece *values = &reload->inputs[HX_INPUT_OVERRIDE_VALUES];
    const hx_limits limits = widest_limits();
    if (hx_stored_spec_parse(&reload->spec, &job->draft, &job->setup.options, &job->error) != HX_OK)
        return;
    adopt_frame_atoms(&reload->frame_atoms, &job->setup.options.frame_atoms);
    job->setup.is_pilot =
        hx_has_even_spacing(&job->setup.options) && !reload->is_respaced && !job->setup.checkpoint.portable;
    hx_own_tables_read(&reload->tables, job->setup.loaded->system, hx_find(&reload->spec.fields.root, "overrides"),
                       (hx_bytes){values->data, values->size}, &limits, &job->error);
}

static hx_status build_ladder(hx_job *job) {
    hx_run_setup *setup = &job->setup;
    const hx_system *system = setup->loaded->system;
    const hx_reload *reload = job->reload;
    if (!hx_is_switching(&setup->options))
        return hx_ladder_from_json(system, reload->states, &reload->tables, &setup->ladder, &job->error);
    char *path = strndup(reload->path.data ? reload->path.data : "", reload->path.size);
    const hx_status status = path ? hx_ladder_from_json(system, path, &reload->tables, &setup->ladder, &job->error)
                                  : hx_fail(&job->error, HX_OUT_OF_MEMORY, "no memory to read the job back");
    free(path);
    return status == HX_OK ? hx_ladder_to_switch_path(&setup->ladder, &setup->options, &job->error) : status;
}

static void build_states(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    hx_run_setup *setup = &job->setup;
    const hx_system *system = setup->loaded->system;
    const hx_piece *options = &job->reload->spec.text;
    if (hx_fit_from_options(system, options->data, options->size, &job->reload->fit, &job->error) != HX_OK ||
        build_ladder(job) != HX_OK || setup->checkpoint.portable)
        return;
    const hx_model_limits limits = widest_model_limits();
    hx_inputs inputs = {0};
    for (hx_input input = HX_INPUT_FRAME; input < HX_INPUT_COUNT; input++)
        inputs.bytes[input] = (hx_bytes){job->reload->inputs[input].data, job->reload->inputs[input].size};
    hx_coordinates_read(&setup->start, system, &inputs, 1, true, &limits, &job->error);
}

/* A pilot takes the run's System, and so shares its kernels. It comes first, for the scout to see the final states. */
static void add_bias(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    if (hx_enhancement_needs_scout(job->setup.enhancement) && !job->setup.is_pilot)
        hx_biased_system_for_scout(&job->setup, &job->reload->biased, &job->error);
    else
        hx_biased_system_for_run(&job->setup, &job->reload->biased, &job->error);
}

static void finish(hx_job *job) {
    for (int i = 0; i < HX_INPUT_COUNT; i++)
        free(job->reload->inputs[i].data);
    hx_biased_system_close(&job->reload->biased);
    hx_own_tables_close(&job->reload->tables);
    if (job->reload->system)
        hx_system_free(job->reload->system);
    hx_stored_spec_close(&job->reload->spec);
    free(job->reload->frame_atoms.data);
    free(job->reload->states);
    free(job->reload->path.data);
    free(job->reload);
    job->reload = NULL;
    job->owner->job_queue.is_reloading = false;
    if (job->error.status != HX_OK)
        hx_job_handle_error(job);
    else if (!job->service->is_stopping)
        hx_job_start(job);
    hx_run_setup_close(&job->setup);
}

static void on_bias_added(hx_job *job) {
    if (job->error.status == HX_OK)
        hx_biased_system_adopt(&job->reload->biased, &job->setup, job->owner, &job->error);
    finish(job);
}

static void on_states_built(hx_job *job) {
    const hx_enhancement *enhancement = job->setup.enhancement;
    if (job->error.status == HX_OK &&
        hx_fit_adopt(&job->reload->fit, &job->setup.loaded, &job->setup.ladder, &job->error) == HX_OK &&
        (hx_enhancement_needs_scout(enhancement) || hx_enhancement_has_bias(enhancement)))
        hx_job_to_helper(job, add_bias, on_bias_added);
    else
        finish(job);
}

static void on_options_read(hx_job *job) {
    if (job->error.status == HX_OK &&
        hx_own_tables_adopt(&job->reload->tables, &job->setup.loaded, &job->error) == HX_OK)
        hx_job_to_helper(job, build_states, on_states_built);
    else
        finish(job);
}

static void on_parsed(hx_job *job) {
    hx_piece *xml = &job->reload->inputs[HX_INPUT_XML];
    if (job->error.status == HX_OK && !job->setup.loaded) {
        job->setup.loaded =
            hx_system_adopt(job->service, job->record.system, xml->data, xml->size, job->reload->system);
        xml->data = NULL;
        job->reload->system = NULL;
        if (!job->setup.loaded)
            hx_fail(&job->error, HX_OUT_OF_MEMORY, "no memory for the job's system");
    }
    if (job->error.status == HX_OK)
        hx_job_to_helper(job, read_options, on_options_read);
    else
        on_options_read(job);
}

static void on_read(hx_job *job) {
    job->record = job->draft;
    if (job->error.status == HX_OK && !job->setup.loaded)
        hx_job_to_helper(job, parse_system, on_parsed);
    else
        on_parsed(job);
}

void hx_job_reload(hx_job *job) {
    const hx_device_preferences preferences = {.device = job->record.wanted_device};
    int device_index = 0;
    if (hx_choose_device(job->service, &preferences, &device_index, &job->error) == HX_OK &&
        !(job->reload = calloc(1, sizeof *job->reload)))
        hx_fail(&job->error, HX_OUT_OF_MEMORY, "no memory to read the job back");
    if (!job->reload) {
        hx_job_handle_error(job);
        return;
    }
    job->owner->job_queue.is_reloading = true;
    job->setup.loaded = hx_system_share(job->service, job->record.system);
    job->draft = job->record;
    hx_job_to_store(job, read_on_store_thread, on_read);
}
