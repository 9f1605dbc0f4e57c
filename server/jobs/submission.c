#include "jobs/submission.h"

#include "base/clock.h"
#include "jobs/identity.h"
#include "jobs/respacing.h"
#include "jobs/stored_enhancement.h"
#include "jobs/stored_spec.h"
#include "sampling/moves/table.h"
#include "sampling/recording/quantity.h"
#include "sampling/recording/recorder.h"
#include "sampling/samplers/replica_exchange.h"
#include "sampling/switching/protocol.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const double default_equilibration_part = 0.1;
static const double default_least_part = 0.1;

static hx_status no_memory(hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the job");
}

static void add_input(hx_submission *submission, const char *name, const void *data, size_t size) {
    char *hash = submission->hashes[submission->input_count];
    hx_hash(size ? data : "", size, hash);
    submission->inputs[submission->input_count++] = (hx_stored_input){name, hash, data, size};
}

hx_status hx_submission_begin(hx_submission *submission, const hx_value *fields, const hx_inputs *inputs,
                              hx_error *error) {
    hx_job_record *record = &submission->record;
    hx_copy_text(hx_find(fields, "name"), record->name, sizeof record->name);
    hx_copy_text(hx_find(fields, "key"), record->key, sizeof record->key);
    for (hx_input input = HX_INPUT_TABLE; input < HX_INPUT_COUNT; input++)
        if (inputs->bytes[input].data)
            add_input(submission, hx_input_names[input], inputs->bytes[input].data, inputs->bytes[input].size);
    if (!hx_request_fingerprint(fields, submission->inputs, submission->input_count, false, record->fingerprint) ||
        !hx_request_fingerprint(fields, submission->inputs, submission->input_count, true, submission->old_fingerprint))
        return no_memory(error);
    return HX_OK;
}

/* ---- Normalising: each option gets the value that the run uses ---- */

static double in_whole_iterations(const hx_run_options *options, double time) {
    return options->exchange_every * (double)hx_iterations_in(options, time);
}

static hx_status normalise_target(hx_run_options *options, const hx_ladder *ladder, hx_error *error) {
    if (!options->given.until_error)
        return options->given.min_time
                   ? hx_fail_field(error, HX_BAD_INPUT, "min_time", "it needs a target for the error")
                   : HX_OK;
    if (!options->given.min_time)
        options->min_time = default_least_part * options->time;
    if (options->min_time > options->time)
        return hx_fail_field(error, HX_BAD_INPUT, "min_time", "it is longer than the run's time");
    if (ladder->count < 2 || ladder->states[0]->temperature != ladder->states[ladder->count - 1]->temperature)
        return hx_fail_field(error, HX_BAD_INPUT, "until_error",
                             "it needs a ladder whose first and last states are at one temperature");
    return HX_OK;
}

static hx_status normalise_times(hx_run_options *options, hx_error *error) {
    if (!options->given.exchange_every)
        options->exchange_every =
            fmin(options->exchange_every, hx_is_switching(options) ? options->switch_time : options->time);
    const double steps = hx_steps_per_iteration(options);
    if (steps > INT32_MAX)
        return hx_fail_field(error, HX_BAD_INPUT, "exchange_every", "an iteration has at most %d steps", INT32_MAX);
    options->exchange_every = options->timestep * steps;
    if (!options->given.equilibrate)
        options->equilibrate = options->exchange_every *
                               round(default_equilibration_part * (double)hx_iterations_in(options, options->time));
    if (options->given.equilibrate && !options->given.find_equilibration)
        options->find_equilibration = false;
    if (options->until_error > 0)
        options->min_time = fmax(options->min_time, options->exchange_every);
    options->time = in_whole_iterations(options, options->time);
    options->equilibrate = in_whole_iterations(options, options->equilibrate);
    options->leave_out = in_whole_iterations(options, options->leave_out);
    options->min_time = in_whole_iterations(options, options->min_time);
    options->frames_every = in_whole_iterations(options, options->frames_every);
    return HX_OK;
}

static hx_status check_torsions(const hx_run_options *options, const hx_system *system, hx_error *error) {
    const int32_t *atoms = options->torsions.indices;
    if (atoms && strcmp(options->sampling, "auto") != 0)
        return hx_fail_field(error, HX_BAD_INPUT, "torsions", "%s sampling does nothing with them", options->sampling);
    for (int32_t i = 0; i < options->torsions.count; i++) {
        if (atoms[i] >= system->atom_count)
            return hx_fail_field(error, HX_BAD_INPUT, "torsions", "there is no atom %d: the System's are 0 to %d",
                                 atoms[i], system->atom_count - 1);
        for (int32_t earlier = i - i % HX_TORSION_ATOMS; earlier < i; earlier++)
            if (atoms[earlier] == atoms[i])
                return hx_fail_field(error, HX_BAD_INPUT, "torsions", "one has atom %d twice", atoms[i]);
    }
    return HX_OK;
}

/* All but the default of frames_every, which takes a spec that has been checked. */
static hx_status normalise(hx_run_options *options, const hx_ladder *ladder, hx_error *error) {
    const int32_t sampled_count = hx_sampled_ladder(ladder, options).count;
    if (!options->given.replicas)
        options->replicas = sampled_count;
    if (ladder->count > 1 && options->replicas != sampled_count)
        return hx_fail_field(error, HX_BAD_INPUT, "replicas", "a run with a ladder has one replica for each state");
    if (ladder->count == 1 && options->repeats > 1)
        return hx_fail_field(error, HX_BAD_INPUT, "repeats", "it needs a ladder; a single state takes replicas");
    if (ladder->count == 1 && options->torsions.count > 0)
        return hx_fail_field(error, HX_BAD_INPUT, "torsions", "it needs a ladder; a single state is plain dynamics");
    if (!options->given.seed)
        options->seed = (int64_t)hx_dynamics_default().seed;
    options->nearby_states = MIN(options->nearby_states, HX_MOST_NEARBY_STATES);
    HX_TRY(check_torsions(options, ladder->states[0]->system, error));
    HX_TRY(normalise_target(options, ladder, error));
    HX_TRY(normalise_times(options, error));
    hx_recording_complete_options(options, ladder->states[0]->system);
    hx_moves_complete_options(options, (int64_t)hx_steps_per_iteration(options));
    return hx_switch_options_complete(options, ladder, error);
}

static hx_status check_switch_limits(const hx_run_setup *setup, const hx_limits *limits, hx_error *error) {
    const hx_run_options *options = &setup->options;
    const int32_t moves = hx_switch_protocol_of(options).moves;
    if (HX_CHECK_LIMIT(limits, replicas, options->replicas * options->repeats + hx_switches_at_once(options), error))
        return hx_error_blame_part(error, "switch_every", "each switch that is under way is a replica");
    if (HX_CHECK_LIMIT(limits, states, moves + 1, error) ||
        HX_CHECK_LIMIT(limits, table_bytes, hx_ladder_table_bytes(setup->loaded->system, moves + 1), error))
        return hx_error_blame_part(error, "switch_hold", "each move of a switch has a state");
    return HX_OK;
}

static hx_status make_switch_path(hx_submission *submission, const hx_limits *limits, hx_error *error) {
    hx_run_setup *setup = &submission->setup;
    HX_TRY(check_switch_limits(setup, limits, error));
    if (!(submission->path = hx_ladder_to_text(&setup->ladder)))
        return no_memory(error);
    add_input(submission, HX_PATH_INPUT, submission->path, strlen(submission->path));
    return hx_ladder_to_switch_path(&setup->ladder, &setup->options, error);
}

/* The job's row repeats some options for queries, and has the run's length, which may change. */
static void fill_columns(hx_job_record *record, const hx_run_options *options) {
    const hx_run_spec standard = hx_run_spec_default(NULL, 0);
    record->replicas = options->replicas * options->repeats;
    record->timestep = options->timestep;
    record->friction = options->friction;
    record->constraint_tolerance = options->constraint_tolerance;
    record->seed = options->seed;
    record->minimize_tolerance = standard.minimize_tolerance;
    record->minimize_evaluations = options->minimize ? standard.minimize_evaluations : 0;
    record->max_retries = standard.max_retries;
    record->steps_per_iteration = (int64_t)hx_steps_per_iteration(options);
    record->equilibration_iterations = hx_iterations_in(options, options->equilibrate);
    record->iterations = hx_iterations_in(options, options->time);
    record->frame_interval = hx_iterations_in(options, options->frames_every);
    record->frame_atoms = options->frame_atoms.indices ? options->frame_atoms.count : record->atoms;
    record->until_error = options->until_error;
    record->least_iterations = hx_iterations_in(options, options->min_time);
}

static hx_status choose_enhancement(hx_submission *submission, const hx_run_spec *spec, const hx_limits *limits,
                                    hx_error *error) {
    hx_run_setup *setup = &submission->setup;
    if (strcmp(setup->options.sampling, "auto") != 0)
        return HX_OK;
    const hx_motion_search search = {
        .states = spec->states,
        .state_count = spec->sampled_count,
        .positions = setup->start.positions.values,
        .given_count = setup->options.torsions.count / HX_TORSION_ATOMS,
        .given = (const int32_t(*)[HX_TORSION_ATOMS])setup->options.torsions.indices,
    };
    hx_enhancement chosen;
    const int64_t spare_replicas = limits->replicas - spec->replica_count - hx_switches_at_once(&setup->options);
    HX_TRY(hx_enhancement_choose(spec, &search, spare_replicas, &chosen, error));
    submission->record.hidden_replicas = (int64_t)hx_run_spec_repeats(spec) * hx_enhancement_hidden_states(&chosen);
    if (submission->record.hidden_replicas == 0)
        return HX_OK;
    setup->enhancement = malloc(sizeof chosen);
    submission->enhancement = hx_enhancement_to_text(&chosen);
    if (setup->enhancement)
        *setup->enhancement = chosen;
    if (!setup->enhancement || !submission->enhancement)
        return no_memory(error);
    add_input(submission, HX_ENHANCEMENT_INPUT, submission->enhancement, strlen(submission->enhancement));
    return HX_OK;
}

static hx_status read_spec(hx_submission *submission, const hx_value *fields, const hx_limits *limits,
                           hx_error *error) {
    hx_job_record *record = &submission->record;
    hx_run_options *options = &submission->setup.options;
    *options = hx_run_options_default();
    HX_TRY(hx_run_options_read(options, fields, error));
    HX_TRY(normalise(options, &submission->setup.ladder, error));
    HX_TRY(hx_respacing_complete_options(options, &submission->setup.ladder, &submission->tables, error));
    if (hx_is_switching(options))
        HX_TRY(make_switch_path(submission, limits, error));
    record->state_count = hx_sampled_ladder(&submission->setup.ladder, options).count;
    fill_columns(record, options);
    HX_TRY(HX_CHECK_LIMIT(limits, replicas, record->replicas, error));
    const hx_run_spec spec = hx_run_spec_of(record, &submission->setup);
    HX_TRY(hx_run_check(&spec, error));
    HX_TRY(hx_recording_check(&spec, error));
    if (!options->given.frames_every) {
        record->frame_interval = hx_run_spec_modest_frame_interval(&spec);
        options->frames_every = options->exchange_every * (double)record->frame_interval;
    }
    HX_TRY(choose_enhancement(submission, &spec, limits, error));
    record->hidden_replicas += hx_switches_at_once(options);
    record->stage_iterations = record->least_iterations; /* only now: the checks are of the whole run */
    return HX_OK;
}

/* ---- What is stored ---- */

static void estimate_disk_use(hx_submission *submission) {
    enum { ROW_BYTES = 100, VECTORS_IN_CHECKPOINTS = 8 }; /* two, with positions and velocities in two forms */
    hx_job_record *record = &submission->record;
    const int64_t frame_bytes = record->replicas * (record->frame_atoms * (int64_t)sizeof(float[3]) + ROW_BYTES);
    record->sample_bytes = (record->replicas + 1) * (record->state_count + 4) * (int64_t)sizeof(double) +
                           (record->frame_interval > 0 ? frame_bytes / record->frame_interval : 0);
    const int quantities = submission->setup.options.record.count;
    record->sample_bytes +=
        (int64_t)hx_recorded_bytes(record->replicas, quantities) + (quantities > 0 ? 2 * ROW_BYTES : 0);
    const int64_t walkers = record->replicas + record->hidden_replicas;
    const hx_enhancement *enhancement = submission->setup.enhancement;
    record->fixed_bytes = VECTORS_IN_CHECKPOINTS * walkers * record->atoms * (int64_t)sizeof(double[3]);
    if (enhancement) { /* its series, and a curve for each motion in two checkpoints and the scout's finding */
        const int64_t motions = enhancement->motions.count;
        record->sample_bytes += (int64_t)hx_series_bytes(walkers, motions) + (motions > 0 ? 2 : 1) * (int64_t)ROW_BYTES;
        record->fixed_bytes += 3 * record->hidden_replicas * motions * (int64_t)sizeof(hx_curve);
    }
    if (submission->path)
        record->sample_bytes += record->replicas * (int64_t)sizeof(double) + ROW_BYTES;
    for (int i = 0; i < submission->input_count; i++)
        record->fixed_bytes += (int64_t)submission->inputs[i].size;
}

static hx_status gather_inputs(hx_submission *submission, const hx_value *fields, hx_error *error) {
    const hx_run_setup *setup = &submission->setup;
    hx_job_record *record = &submission->record;
    const hx_atom_list *frame_atoms = &setup->options.frame_atoms;
    submission->spec =
        hx_stored_spec_text(&setup->options, hx_find(fields, "overrides"), setup->loaded->system, &submission->fit);
    const hx_ladder sampled = hx_sampled_ladder(&setup->ladder, &setup->options);
    submission->states = hx_ladder_to_text(&sampled);
    submission->molecules = calloc((size_t)record->atoms + 1, sizeof(int32_t));
    if (!submission->spec || !submission->states || !submission->molecules)
        return no_memory(error);
    hx_system_label_molecules(setup->loaded->system, submission->molecules);
    add_input(submission, "molecules", submission->molecules, (size_t)record->atoms * sizeof(int32_t));
    add_input(submission, "frame_atoms", frame_atoms->indices, (size_t)frame_atoms->count * sizeof(int32_t));
    add_input(submission, "options", submission->spec, strlen(submission->spec));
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
    HX_TRY(gather_inputs(submission, fields, error));
    const char *states = submission->path ? submission->path : submission->states;
    return hx_run_identify(record, setup, states, &submission->tables, &submission->fit) ? HX_OK : no_memory(error);
}

bool hx_submission_is_job(const hx_submission *submission, const hx_job_record *job) {
    const hx_job_record *asked = &submission->record;
    if (strcmp(job->fingerprint, asked->fingerprint) == 0)
        return true;
    return job->identity[0] ? strcmp(job->identity, asked->identity) == 0
                            : strcmp(job->fingerprint, submission->old_fingerprint) == 0;
}

void hx_submission_close(hx_submission *submission) {
    hx_biased_system_close(&submission->biased);
    hx_own_tables_close(&submission->tables);
    hx_run_setup_close(&submission->setup);
    free(submission->enhancement);
    free(submission->spec);
    free(submission->path);
    free(submission->states);
    free(submission->molecules);
}
