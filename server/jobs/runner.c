#include "jobs/runner.h"

#include "base/clock.h"
#include "jobs/respacing.h"
#include "jobs/stored_enhancement.h"
#include "sampling/samplers/pilot.h"
#include "sampling/samplers/scout.h"
#include "sampling/switching/protocol.h"
#include "scheduler/activity_cost.h"
#include "service/footprint.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A stretch of profiled steps cannot be cut, so a run does without if one would take longer. */
static const double longest_profile_seconds = 1;

void hx_run_setup_close(hx_run_setup *setup) {
    hx_ladder_close(&setup->ladder);
    hx_coordinates_close(&setup->start);
    hx_checkpoint_close(&setup->checkpoint);
    hx_run_options_close(&setup->options);
    if (setup->enhancement)
        free(setup->enhancement->profiles);
    free(setup->enhancement);
    free(setup->scout);
    hx_system_release(setup->loaded);
    *setup = (hx_run_setup){0};
}

hx_run_spec hx_run_spec_of(const hx_job_record *record, const hx_run_setup *setup) {
    const hx_run_options *options = &setup->options;
    const hx_ladder sampled = hx_sampled_ladder(&setup->ladder, options);
    hx_run_spec spec = hx_run_spec_default(sampled.states, sampled.count);
    spec.path = sampled.states + sampled.count;
    spec.options = *options;
    spec.replica_count = (int32_t)(options->replicas * options->repeats);
    spec.timestep = options->timestep;
    spec.friction = options->friction;
    spec.constraint_tolerance = options->constraint_tolerance;
    spec.seed = (uint64_t)options->seed;
    spec.steps_per_iteration = (int32_t)hx_steps_per_iteration(options);
    spec.equilibration_iterations = hx_iterations_in(options, options->equilibrate);
    spec.frame_interval = hx_iterations_in(options, options->frames_every);
    spec.frame_atom_count = options->frame_atoms.count;
    spec.frame_atoms = options->frame_atoms.indices;
    spec.nearby_states = (int32_t)options->nearby_states;
    /* What no option sets, and the length, which extend and until_error change. */
    spec.minimize_tolerance = record->minimize_tolerance;
    spec.minimize_evaluations = (int32_t)record->minimize_evaluations;
    spec.max_retries = (int32_t)record->max_retries;
    spec.iterations = record->stage_iterations > 0 ? record->stage_iterations : record->iterations;
    spec.is_profiled = true;
    spec.enhancement = setup->enhancement;
    if (setup->is_pilot)
        return hx_pilot_spec(&spec);
    return setup->scout ? hx_scout_spec(&spec, &setup->scout->enhancement, setup->ladder.states) : spec;
}

static hx_run_start start_of(const hx_run_setup *setup) {
    if (setup->scout)
        return (hx_run_start){.positions = setup->scout->positions, .box = setup->loaded->system->default_box};
    hx_run_start start = {.positions = setup->start.positions.values, .velocities = setup->start.velocities.values};
    memcpy(&start.box, setup->start.boxes.values, sizeof start.box);
    return start;
}

void hx_run_setup_describe(const hx_run_setup *setup, const hx_run_spec *spec, hx_activity *activity) {
    const hx_run_start start = setup->checkpoint.portable ? (hx_run_start){0} : start_of(setup);
    hx_activity_describe_run(activity, spec, start.positions ? &start : NULL);
}

static hx_runner *runner_of(hx_activity *activity) {
    return HX_CONTAINER(activity, hx_runner, activity);
}

static hx_runner_progress publish(hx_runner *runner) {
    const hx_runner_progress progress = {
        .run = hx_is_scouting(&runner->setup) ? (hx_run_progress){.phase = HX_PHASE_SCOUTING}
                                              : hx_run_describe(runner->run),
        .device_seconds = runner->activity.device_seconds,
        .begun = runner->progress.begun > 0 ? runner->progress.begun : hx_now(),
        .replica_bytes = runner->activity.replica_bytes,
    };
    pthread_mutex_lock(&runner->mutex);
    runner->progress = progress;
    pthread_mutex_unlock(&runner->mutex);
    return progress;
}

hx_runner_progress hx_runner_describe(hx_runner *runner) {
    pthread_mutex_lock(&runner->mutex);
    const hx_runner_progress progress = runner->progress;
    pthread_mutex_unlock(&runner->mutex);
    return progress;
}

static hx_status begin(hx_activity *activity, hx_error *error) {
    hx_runner *runner = runner_of(activity);
    hx_run_setup *setup = &runner->setup;
    const double stretch_steps = (double)activity->new_replicas * hx_context_describe(activity->context).step_quantum;
    runner->spec.is_profiled &= stretch_steps * activity->cost.step_seconds <= longest_profile_seconds;
    if (setup->checkpoint.portable) {
        HX_TRY(hx_run_resume(activity->context, &runner->spec, &setup->checkpoint, &runner->run, error));
    } else {
        const hx_run_start start = start_of(setup);
        HX_TRY(hx_run_open(activity->context, &runner->spec, &start, &runner->run, error));
    }
    hx_coordinates_close(&setup->start);
    hx_checkpoint_close(&setup->checkpoint);
    setup->checkpoint = (hx_checkpoint){0};
    runner->yielded_samples = publish(runner).run.samples;
    hx_task_defer(runner->completions, &runner->on_begun);
    return HX_OK;
}

static bool has_gathered_enough(const hx_runner *runner) {
    return runner->progress.run.samples - runner->yielded_samples >= runner->most_gathered_samples;
}

static hx_status next(hx_activity *activity, hx_run_work *work, hx_error *error) {
    hx_runner *runner = runner_of(activity);
    if (hx_activity_must_stop(activity))
        hx_run_stop(runner->run);
    if (hx_now() >= runner->next_output || (isfinite(runner->next_output) && has_gathered_enough(runner))) {
        runner->next_output = INFINITY;
        hx_run_request_output(runner->run);
    }
    HX_TRY(hx_run_next(runner->run, work, error));
    const hx_runner_progress progress = publish(runner);
    activity->can_rotate = progress.run.phase != HX_PHASE_MINIMIZATION; /* which no checkpoint keeps */
    hx_run_output output;
    if (hx_run_take_output(runner->run, &output)) {
        const bool is_last = work->kind == HX_WORK_END;
        *(is_last ? &runner->last : &runner->periodic) =
            (hx_yield){true, output, progress, has_gathered_enough(runner)};
        runner->yielded_samples = progress.run.samples;
        if (!is_last)
            hx_task_defer(runner->completions, &runner->on_yield);
    }
    return work->kind == HX_WORK_END ? hx_run_outcome(runner->run, error) : HX_OK;
}

static hx_status describe_motions(const hx_run_setup *setup, hx_sections *findings, hx_error *error) {
    hx_enhancement scouted = *setup->enhancement;
    const size_t bytes = hx_enhancement_profile_bytes(&scouted);
    char *text = NULL;
    scouted.profiles = malloc(bytes);
    if (scouted.profiles && hx_sections_copy(findings, HX_PROFILES_FINDING, scouted.profiles, bytes))
        text = hx_describe_slow_motions(&scouted, setup->ladder.states);
    const hx_status status = text ? hx_sections_add(findings, HX_MOTIONS_FINDING, text, strlen(text), error)
                                  : hx_fail(error, HX_OUT_OF_MEMORY, "no memory to describe the slow motions");
    free(scouted.profiles);
    free(text);
    return status;
}

/* A scout that blows up has what it found until then, and leaves it to the run to fail if the System is at fault. */
static hx_status conclude_scout(const hx_runner *runner, hx_run_output *output, hx_error *error) {
    return output->findings.size > 0 ? describe_motions(&runner->setup, &output->findings, error)
                                     : hx_run_outcome(runner->run, error);
}

/* The pilot's samples and checkpoint are not the job's. */
static hx_status conclude_pilot(const hx_runner *runner, hx_run_output *output, hx_error *error) {
    hx_run_output own = *output;
    *output = (hx_run_output){0};
    hx_status status = hx_run_outcome(runner->run, error);
    if (status != HX_CANCELLED)
        status = hx_respacing_conclude(&runner->spec, status == HX_OK ? &own.samples : NULL, output, error);
    hx_run_output_close(&own);
    return status;
}

/* The one output of a pilot or a scout is what it found. One that is stopped has none, and starts again later. */
static hx_status next_of_scouting(hx_activity *activity, hx_run_work *work, hx_error *error) {
    hx_runner *runner = runner_of(activity);
    if (hx_activity_must_stop(activity))
        hx_run_stop(runner->run);
    HX_TRY(hx_run_next(runner->run, work, error));
    const hx_runner_progress progress = publish(runner);
    hx_run_output output;
    if (!hx_run_take_output(runner->run, &output))
        return HX_OK;
    const hx_status status = (runner->setup.is_pilot ? conclude_pilot : conclude_scout)(runner, &output, error);
    if (status == HX_OK)
        runner->last = (hx_yield){true, output, progress, false};
    else
        hx_run_output_close(&output);
    return status;
}

static hx_status queue(hx_activity *const *members, int count, int32_t amount, hx_error *error) {
    (void)count;
    return hx_run_queue(runner_of(members[0])->run, members[0]->part, amount, error);
}

static void stepped(hx_activity *activity, int32_t steps) {
    hx_run_stepped(runner_of(activity)->run, steps);
}

static void end(hx_activity *activity) {
    hx_runner *runner = runner_of(activity);
    runner->last.progress = publish(runner);
    hx_run_close(runner->run);
}

hx_runner *hx_runner_create(const hx_job_record *record, hx_run_setup *setup, hx_completion_queue *completions) {
    static const hx_activity_type type = {begin, next, queue, NULL, stepped, end};
    static const hx_activity_type scouting_type = {begin, next_of_scouting, queue, NULL, stepped, end};
    hx_runner *runner = calloc(1, sizeof *runner);
    if (!runner)
        return NULL;
    runner->completions = completions;
    runner->setup = *setup;
    *setup = (hx_run_setup){0};
    runner->spec = hx_run_spec_of(record, &runner->setup);
    runner->next_output = INFINITY;
    runner->most_gathered_samples =
        (int64_t)ceil(hx_run_gathering_bytes(record) / fmax(1, (double)record->sample_bytes));
    runner->activity.type = hx_is_scouting(&runner->setup) ? &scouting_type : &type;
    runner->activity.is_run = true;
    runner->activity.is_first_try =
        record->started == 0 || strcmp(record->phase, hx_run_phase_name(HX_PHASE_SCOUTING)) == 0;
    hx_run_setup_describe(&runner->setup, &runner->spec, &runner->activity);
    runner->activity.suspect = record->suspect_until > 0;
    pthread_mutex_init(&runner->mutex, NULL);
    return runner;
}

void hx_yield_close(hx_yield *yield) {
    if (yield->has_output)
        hx_run_output_close(&yield->output);
    yield->has_output = false;
}

void hx_runner_free(hx_runner *runner) {
    hx_yield_close(&runner->periodic);
    hx_yield_close(&runner->last);
    hx_run_setup_close(&runner->setup);
    pthread_mutex_destroy(&runner->mutex);
    free(runner);
}
