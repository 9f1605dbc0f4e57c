/* A run's state machine: it takes in what the device has finished, and offers the next work. */
#include "base/clock.h"
#include "sampling/driver/companions.h"
#include "sampling/driver/iteration.h"
#include "sampling/driver/minimization.h"
#include "sampling/driver/output.h"
#include "sampling/driver/profile.h"
#include "sampling/driver/schedule.h"

#include <math.h>

static bool is_waiting(const hx_run *run) {
    return run->stage >= HX_STAGE_AWAITING_PROGRESS;
}

static void charge_time(hx_run *run) {
    const double now = hx_now();
    hx_run_times *seconds = &run->saved.seconds;
    const hx_run_phase phase = hx_run_current_phase(run);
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

/* The three marks were made in the order observation, output, stage. They are polled backwards and handled forwards, so
 * that none is handled before an earlier one. */
static hx_status take_results(hx_run *run, hx_error *error) {
    bool stage = false;
    bool output = false;
    bool observation = false;
    HX_TRY(is_reached(run, is_waiting(run), run->mark, &stage, error));
    HX_TRY(is_reached(run, run->output_stage == HX_OUTPUT_ON_DEVICE, run->output_mark, &output, error));
    HX_TRY(is_reached(run, run->observation_due, run->observation_mark, &observation, error));
    charge_time(run);
    if (observation)
        HX_TRY(hx_run_observe(run, error));
    if (output)
        HX_TRY(hx_run_end_output(run, error));
    if (!stage)
        return HX_OK;
    if (run->stage == HX_STAGE_AWAITING_PROGRESS)
        return hx_run_take_progress(run, error);
    if (run->stage == HX_STAGE_AWAITING_MINIMA)
        return hx_run_take_minima(run, error);
    hx_run_collect_moves(run);
    if (run->stage == HX_STAGE_AWAITING_ENERGIES)
        return hx_run_end_iteration(run, error);
    run->stage = run->steps_done < run->spec.steps_per_iteration ? HX_STAGE_STEPPING : HX_STAGE_MEASURING;
    return HX_OK;
}

static hx_run_work offer(const hx_run *run) {
    const hx_run_spec *spec = &run->spec;
    hx_run_work work = {.replicas = run->active.ids, .replica_count = run->active.count};
    if (run->stage == HX_STAGE_MINIMIZING) {
        work.kind = HX_WORK_MINIMIZE;
        work.amount = (int32_t)fmax(1, spec->minimize_evaluations - run->evaluations_done);
    } else if (run->stage == HX_STAGE_STEPPING) {
        hx_run_offer_dynamics(run, &work);
        hx_run_offer_profile(run, &work);
        hx_run_offer_companions(run, &work);
    } else {
        work.kind = HX_WORK_ENERGIES;
        work.amount = run->live.count - run->rows_done;
        work.replicas = run->live.ids + run->rows_done;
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
        HX_TRY(hx_run_await(run, HX_STAGE_AWAITING_MOVES, error));
    if (is_waiting(run)) {
        *work = (hx_run_work){.kind = HX_WORK_WAIT, .mark = run->mark};
        return HX_OK;
    }
    const bool over = run->stopping || run->failure.status != HX_OK || hx_run_current_phase(run) == HX_PHASE_FINISHED;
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

hx_status hx_run_queue(hx_run *run, hx_part part, int32_t amount, hx_error *error) {
    switch (run->offered.kind) {
    case HX_WORK_MINIMIZE:
        return hx_run_queue_minimization(run, part, amount, error);
    case HX_WORK_ENERGIES:
        return hx_run_queue_energies(run, amount, error);
    case HX_WORK_MOVE:
        return hx_run_queue_move(run, part, amount, error);
    case HX_WORK_PROFILE:
        return hx_run_queue_profile(run, error);
    default:
        HX_TRY(hx_context_step(run->context, run->offered.replicas, run->offered.replica_count, amount, NULL, error));
        hx_run_stepped(run, amount);
        return HX_OK;
    }
}

void hx_run_request_output(hx_run *run) {
    run->output_wanted |= !run->closing;
}

void hx_run_stop(hx_run *run) {
    run->stopping = true;
}

hx_run_progress hx_run_describe(const hx_run *run) {
    const int64_t samples = hx_run_next_sample(run);
    hx_run_progress progress = {
        .phase = hx_run_current_phase(run),
        .steps = hx_run_step(run),
        .total_steps = hx_run_total_steps(run),
        .samples = samples > 0 ? samples : 0,
        .failed_state = run->failed_state,
        .seconds = run->saved.seconds,
        .counters = run->saved.counters,
        .profiled_steps = run->profiler.steps,
        .profile = run->profiler.mean,
    };
    if (progress.total_steps < progress.steps)
        progress.total_steps = progress.steps;
    return progress;
}

hx_status hx_run_outcome(const hx_run *run, hx_error *error) {
    if (run->failure.status != HX_OK) {
        *error = run->failure;
        return error->status;
    }
    return hx_run_current_phase(run) == HX_PHASE_FINISHED ? HX_OK : hx_fail(error, HX_CANCELLED, "the run was stopped");
}
