#include "base/clock.h"
#include "sampling/run_private.h"
#include "sampling/velocities.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void hx_run_activate(hx_run *run, int32_t replica) {
    run->active[run->active_count] = replica;
    run->active_ids[run->active_count++] = run->replica_ids[replica];
}

hx_dynamics hx_run_dynamics(const hx_run *run, int32_t replica) {
    return (hx_dynamics){
        .timestep = run->spec.timestep,
        .friction = run->spec.friction,
        .constraint_tolerance = run->spec.constraint_tolerance,
        .seed = run->spec.seed,
        .stream = (uint32_t)replica,
        .retry = (uint32_t)run->saved.replicas[replica].retries,
    };
}

int64_t hx_run_step(const hx_run *run) {
    return run->saved.iterations * run->spec.steps_per_iteration + run->steps_done;
}

int64_t hx_run_total_steps(const hx_run *run) {
    return (run->spec.equilibration_iterations + run->spec.iterations) * run->spec.steps_per_iteration;
}

hx_status hx_run_load(hx_run *run, int32_t replica, hx_error *error) {
    const hx_saved_replica *saved = &run->saved.replicas[replica];
    const hx_replica_id id = run->replica_ids[replica];
    const size_t count = (size_t)run->system->atom_count * 3;
    const double scale = sqrt(run->states[saved->next_state]->temperature / run->states[saved->state]->temperature);
    hx_replica_data data = saved->data;
    data.velocities = malloc(count * sizeof(double));
    if (!data.velocities)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a replica's velocities");
    for (size_t i = 0; i < count; i++)
        data.velocities[i] = scale * saved->data.velocities[i];
    const hx_status status = hx_context_write(run->context, id, &data, error);
    free(data.velocities);
    HX_TRY(status);
    return run->saved.iterations == 0 ? hx_context_constrain(run->context, &id, 1, error) : HX_OK;
}

/* ---- Before the first step ---- */

static bool any_motion(const double *velocities, int32_t atom_count) {
    for (size_t i = 0; i < (size_t)atom_count * 3; i++)
        if (velocities[i] != 0)
            return true;
    return false;
}

static void prepare(hx_run *run) {
    for (int32_t i = 0; i < run->spec.replica_count; i++) {
        const hx_saved_replica *replica = &run->saved.replicas[i];
        if (!any_motion(replica->data.velocities, run->system->atom_count))
            hx_draw_velocities(run->states[replica->state], run->spec.seed, (uint32_t)i, 0, replica->data.velocities);
    }
    run->saved.prepared = true;
}

hx_status hx_run_begin(hx_run *run, hx_error *error) {
    const hx_run_spec *spec = &run->spec;
    if (!run->saved.prepared && spec->minimize_evaluations == 0)
        prepare(run);
    for (int32_t i = 0; i < spec->replica_count; i++)
        HX_TRY(hx_run_load(run, i, error));
    if (run->saved.prepared) {
        hx_run_begin_iteration(run);
        return HX_OK;
    }
    /* Copies of one state share one minimum. */
    for (int32_t i = 0; i < spec->sampled_count; i++)
        hx_run_activate(run, i);
    run->stage = HX_STAGE_MINIMIZING;
    return hx_context_minimize_begin(run->context, run->active_ids, run->active_count, spec->minimize_tolerance,
                                     spec->minimize_evaluations, error);
}

static hx_status await(hx_run *run, hx_run_stage stage, hx_error *error) {
    run->stage = stage;
    return hx_context_mark(run->context, &run->mark, error);
}

static hx_status queue_minimization(hx_run *run, hx_part part, int32_t evaluations, hx_error *error) {
    HX_TRY(hx_context_minimize(run->context, run->active_ids + part.first, part.count, evaluations,
                               run->progress + part.first, error));
    if (part.first + part.count < run->active_count)
        return HX_OK;
    HX_TRY(hx_context_report(run->context, run->active_ids, run->active_count, run->reports, error));
    return await(run, HX_STAGE_AWAITING_PROGRESS, error);
}

/* Large systems often use up their evaluations at a few times the tolerance, which does no harm. */
static hx_status warn_of_poor_minimum(hx_run *run, int32_t state, const hx_minimize_progress *end, hx_error *error) {
    enum { FAR_FROM_TOLERANCE = 10 };
    if (end->rms_force <= FAR_FROM_TOLERANCE * run->spec.minimize_tolerance)
        return HX_OK;
    return hx_warnings_add(&run->gathered.warnings, error,
                           "the minimisation of state %d ended at an rms force of %.0f kJ/mol/nm, far above its "
                           "target of %g: look for clashes or strained atoms in the starting structure",
                           state, end->rms_force, run->spec.minimize_tolerance);
}

static hx_status take_progress(hx_run *run, hx_error *error) {
    const int32_t count = run->active_count;
    run->active_count = 0;
    run->stage = HX_STAGE_MINIMIZING;
    for (int32_t i = 0; i < count; i++) {
        if (run->reports[i].fault != HX_OK) {
            hx_run_fail(run, run->active[i], &run->reports[i]);
            return HX_OK;
        }
        if (run->progress[i].done) {
            HX_TRY(warn_of_poor_minimum(run, run->active[i], &run->progress[i], error));
        } else {
            run->evaluations_done = run->progress[i].evaluations;
            hx_run_activate(run, run->active[i]);
        }
    }
    if (run->active_count > 0)
        return HX_OK;
    for (int32_t i = 0; i < run->spec.sampled_count; i++)
        HX_TRY(hx_context_read(run->context, run->replica_ids[i], &run->incoming.replicas[i].data, error));
    return await(run, HX_STAGE_AWAITING_MINIMA, error);
}

static hx_status take_minima(hx_run *run, hx_error *error) {
    for (int32_t i = 0; i < run->spec.replica_count; i++)
        memcpy(run->saved.replicas[i].data.positions,
               run->incoming.replicas[i % run->spec.sampled_count].data.positions,
               (size_t)run->system->atom_count * 3 * sizeof(double));
    prepare(run);
    return hx_run_begin(run, error);
}

/* ---- The state machine ---- */

static bool is_waiting(const hx_run *run) {
    return run->stage >= HX_STAGE_AWAITING_PROGRESS;
}

static hx_run_phase phase_of(const hx_run *run) {
    if (!run->saved.prepared)
        return HX_PHASE_MINIMIZATION;
    if (hx_run_next_sample(run) < 0)
        return HX_PHASE_EQUILIBRATION;
    const bool between_iterations = run->stage == HX_STAGE_STEPPING && run->steps_done == 0 &&
                                    run->moves.chains_done == 0 && run->active_count == run->spec.replica_count;
    return between_iterations && hx_run_next_sample(run) >= run->spec.iterations ? HX_PHASE_FINISHED
                                                                                 : HX_PHASE_SAMPLING;
}

static void charge_time(hx_run *run) {
    const double now = hx_now();
    hx_run_times *seconds = &run->saved.seconds;
    const hx_run_phase phase = phase_of(run);
    if (phase == HX_PHASE_MINIMIZATION)
        seconds->minimization += now - run->clock;
    else if (phase == HX_PHASE_EQUILIBRATION)
        seconds->equilibration += now - run->clock;
    else if (phase == HX_PHASE_SAMPLING)
        seconds->sampling += now - run->clock;
    run->clock = now;
}

static hx_status is_reached(hx_run *run, bool wanted, hx_mark mark, bool *reached, hx_error *error) {
    *reached = false;
    return wanted ? hx_context_poll(run->context, mark, reached, error) : HX_OK;
}

/* The three marks were made in the order frame, output, stage. They are polled backwards and handled forwards, so that
 * none is handled before an earlier one. */
static hx_status take_results(hx_run *run, hx_error *error) {
    bool stage = false;
    bool output = false;
    bool frame = false;
    HX_TRY(is_reached(run, is_waiting(run), run->mark, &stage, error));
    HX_TRY(is_reached(run, run->output_stage == HX_OUTPUT_ON_DEVICE, run->output_mark, &output, error));
    HX_TRY(is_reached(run, run->frame_due, run->frame_mark, &frame, error));
    charge_time(run);
    if (frame)
        HX_TRY(hx_run_cut_frame(run, error));
    if (output)
        HX_TRY(hx_run_end_output(run, error));
    if (!stage)
        return HX_OK;
    if (run->stage == HX_STAGE_AWAITING_PROGRESS)
        return take_progress(run, error);
    if (run->stage == HX_STAGE_AWAITING_MINIMA)
        return take_minima(run, error);
    hx_run_collect_moves(run);
    if (run->stage == HX_STAGE_AWAITING_ENERGIES)
        return hx_run_end_iteration(run, error);
    run->stage = run->steps_done < run->spec.steps_per_iteration ? HX_STAGE_STEPPING : HX_STAGE_MEASURING;
    return HX_OK;
}

static hx_run_work offer(const hx_run *run) {
    const hx_run_spec *spec = &run->spec;
    hx_run_work work = {.replicas = run->active_ids, .replica_count = run->active_count};
    if (run->stage == HX_STAGE_MINIMIZING) {
        work.kind = HX_WORK_MINIMIZE;
        work.amount = (int32_t)fmax(1, spec->minimize_evaluations - run->evaluations_done);
    } else if (run->stage == HX_STAGE_STEPPING) {
        hx_run_offer_dynamics(run, &work);
        hx_run_offer_profile(run, &work);
    } else {
        work.kind = HX_WORK_ENERGIES;
        work.amount = spec->replica_count - run->rows_done;
        work.replicas = run->replica_ids + run->rows_done;
        work.replica_count = work.amount;
    }
    return work;
}

hx_status hx_run_next(hx_run *run, hx_run_work *work, hx_error *error) {
    *work = (hx_run_work){.kind = HX_WORK_END};
    if (run->ended)
        return HX_OK;
    if (run->stage == HX_STAGE_MEASURED)
        HX_TRY(hx_run_queue_reading(run, error));
    HX_TRY(take_results(run, error));
    if (!is_waiting(run) && hx_run_must_collect_moves(run, run->output_wanted || run->stopping))
        HX_TRY(await(run, HX_STAGE_AWAITING_MOVES, error));
    if (is_waiting(run)) {
        *work = (hx_run_work){.kind = HX_WORK_WAIT, .mark = run->mark};
        return HX_OK;
    }
    const bool over = run->stopping || run->failure.status != HX_OK || phase_of(run) == HX_PHASE_FINISHED;
    if (over && !run->closing)
        run->output_wanted = true;
    run->closing = over;
    if (run->output_wanted && run->output_stage == HX_OUTPUT_NONE)
        HX_TRY(hx_run_begin_output(run, error));
    if (!over)
        *work = run->offered = offer(run);
    else if (run->output_wanted || run->output_stage == HX_OUTPUT_ON_DEVICE)
        *work = (hx_run_work){.kind = HX_WORK_WAIT, .mark = run->output_mark};
    else
        run->ended = true;
    return HX_OK;
}

hx_status hx_run_queue(hx_run *run, int32_t amount, hx_error *error) {
    return hx_run_queue_part(run, (hx_part){0, run->active_count}, amount, error);
}

hx_status hx_run_queue_part(hx_run *run, hx_part part, int32_t amount, hx_error *error) {
    switch (run->offered.kind) {
    case HX_WORK_MINIMIZE:
        return queue_minimization(run, part, amount, error);
    case HX_WORK_ENERGIES:
        return hx_run_queue_energies(run, amount, error);
    case HX_WORK_LOCAL:
        return hx_run_queue_local(run, part, amount, error);
    case HX_WORK_WATER:
        return hx_run_queue_water(run, part, amount, error);
    case HX_WORK_PROFILE:
        return hx_run_queue_profile(run, error);
    default:
        HX_TRY(hx_context_step(run->context, run->active_ids, run->active_count, amount, NULL, error));
        hx_run_stepped(run, amount);
        return HX_OK;
    }
}

void hx_run_stepped(hx_run *run, int32_t steps) {
    run->steps_done += steps;
    run->moves.chains_done = 0;
    if (run->steps_done == run->spec.steps_per_iteration)
        run->stage = HX_STAGE_MEASURING;
}

void hx_run_request_output(hx_run *run) {
    run->output_wanted |= !run->closing;
}

void hx_run_stop(hx_run *run) {
    run->stopping = true;
}

void hx_run_set_iterations(hx_run *run, int64_t iterations) {
    run->spec.iterations = iterations;
}

hx_run_progress hx_run_describe(const hx_run *run) {
    const hx_run_spec *spec = &run->spec;
    const int64_t samples = hx_run_next_sample(run);
    hx_run_progress progress = {
        .phase = phase_of(run),
        .steps = hx_run_step(run),
        .total_steps = hx_run_total_steps(run),
        .samples = samples > 0 ? samples : 0,
        .failed_state = run->failed_state,
        .seconds = run->saved.seconds,
        .moves = run->saved.moves,
        .profiled_steps = run->profiler.steps,
        .profile = run->profiler.mean,
    };
    if (progress.total_steps < progress.steps)
        progress.total_steps = progress.steps;
    for (int32_t i = 0; i < spec->replica_count; i++)
        progress.retries += run->saved.replicas[i].retries;
    return progress;
}

hx_status hx_run_outcome(const hx_run *run, hx_error *error) {
    if (run->failure.status != HX_OK) {
        *error = run->failure;
        return error->status;
    }
    return phase_of(run) == HX_PHASE_FINISHED ? HX_OK : hx_fail(error, HX_CANCELLED, "the run was stopped");
}
