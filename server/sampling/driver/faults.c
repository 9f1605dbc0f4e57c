#include "sampling/driver/faults.h"

#include "sampling/driver/schedule.h"
#include "sampling/velocities.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_hidden(const hx_run *run, int32_t walker) {
    return run->saved.walkers[walker].next_replica == HX_NONE;
}

/* Those that count against max_retries. */
static int32_t own_retries(const hx_saved_walker *saved) {
    return saved->retries - saved->hidden_retries;
}

void hx_run_fail(hx_run *run, int32_t walker, const hx_replica_report *report) {
    const hx_saved_walker *saved = &run->saved.walkers[walker];
    const char *what = "blew up";
    const char *advice =
        run->spec.minimize_evaluations > 0 ? "try a shorter time step" : "minimise first, or try a shorter time step";
    if (report->step == 0 && run->spec.minimize_evaluations > 0)
        advice = "look for atoms that lie on top of each other";
    if (report->fault == HX_CONSTRAINTS_FAILED)
        what = "could not be brought onto its constraints";
    if (report->fault == HX_BOX_TOO_SMALL) {
        what = "shrank to less than twice the cutoff";
        advice = "use a larger box or a shorter cutoff";
    }
    char atom[32] = "";
    char retries[32] = "";
    if (report->atom >= 0)
        (void)snprintf(atom, sizeof atom, ", atom %d", report->atom);
    if (own_retries(saved) > 0)
        (void)snprintf(retries, sizeof retries, ", after %d %s", own_retries(saved),
                       own_retries(saved) == 1 ? "retry" : "retries");
    run->failed_state = saved->next_state;
    hx_fail(&run->failure, report->fault, "replica %d, in state %d, %s at step %lld%s%s%s: %s", saved->next_replica,
            saved->next_state, what, (long long)report->step, run->saved.prepared ? "" : " (minimisation)", atom,
            retries, advice);
}

static double energy_in(const hx_energy_row *row, hx_state_id state) {
    for (int32_t i = 0; i < row->state_count; i++)
        if (row->states[i] == state)
            return row->energies[i];
    return NAN;
}

/* The engine does not know of a fault that a checkpoint found, nor of an energy that overflows. */
bool hx_run_find_faults(hx_run *run) {
    bool any = false;
    for (int32_t i = 0; i < run->live.count; i++) {
        const int32_t walker = run->live.walkers[i];
        hx_replica_report *report = &run->reports[walker];
        *report = run->listed_reports[i];
        if (run->resumed_faults[walker].fault != HX_OK) {
            *report = run->resumed_faults[walker];
            run->resumed_faults[walker].fault = HX_OK;
        } else if (report->fault == HX_OK &&
                   !isfinite(energy_in(&run->rows[i], run->assigned[walker]) + report->kinetic_energy)) {
            report->fault = HX_BLOWN_UP;
            report->atom = -1;
        }
        any |= report->fault != HX_OK;
    }
    return any;
}

static hx_status retry(hx_run *run, int32_t walker, hx_error *error) {
    hx_saved_walker *saved = &run->saved.walkers[walker];
    saved->retries++;
    const hx_dynamics dynamics = hx_run_dynamics(run, walker);
    HX_TRY(hx_context_set_dynamics(run->context, run->walker_ids[walker], &dynamics, error));
    /* A strained minimum may fly apart within a few steps, long before the thermostat's noise makes a difference. */
    if (run->saved.iterations == 0 && run->spec.minimize_evaluations > 0)
        hx_draw_velocities(run->states[saved->state], dynamics.seed, dynamics.stream, dynamics.retry,
                           saved->data.velocities);
    hx_run_activate(run, walker);
    return hx_run_load(run, walker, error);
}

static hx_status record_and_retry(hx_run *run, int32_t walker, hx_error *error) {
    hx_run_output *gathered = &run->gathered;
    hx_retry *retries = reallocarray(gathered->retries, gathered->retry_count + 1, sizeof *retries);
    if (!retries)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to record a retry");
    gathered->retries = retries;
    const hx_saved_walker *saved = &run->saved.walkers[walker];
    const hx_replica_report *report = &run->reports[walker];
    retries[gathered->retry_count++] = (hx_retry){
        .replica = saved->next_replica,
        .state = saved->next_state,
        .number = own_retries(saved) + 1,
        .fault = report->fault,
        .step = report->step,
        .atom = report->atom,
    };
    return retry(run, walker, error);
}

/* Other noise cannot mend a small box, nor a start that allows no step. */
static bool could_retry_help(const hx_run *run, int32_t walker) {
    const hx_replica_report *report = &run->reports[walker];
    return report->fault != HX_BOX_TOO_SMALL && report->step > 0 && run->saved.walkers[walker].retries < UINT16_MAX;
}

static hx_status retry_or_drop(hx_run *run, int32_t walker, hx_error *error) {
    bool retries = could_retry_help(run, walker);
    HX_TRY(run->sampler->take_fault(run, walker, &retries, error));
    if (retries) {
        run->saved.walkers[walker].hidden_retries++;
        return retry(run, walker, error);
    }
    run->saved.walkers[walker].next_state = HX_NONE;
    hx_run_remove_walker(run, walker);
    return HX_OK;
}

static bool is_fatal(const hx_run *run, int32_t walker) {
    return run->reports[walker].fault != HX_OK && !is_hidden(run, walker) &&
           (!could_retry_help(run, walker) || own_retries(&run->saved.walkers[walker]) >= run->spec.max_retries);
}

hx_status hx_run_retry_or_fail(hx_run *run, hx_error *error) {
    const int32_t *first = run->live.walkers, *end = first + run->live.count;
    hx_run_rewind_iteration(run);
    for (const int32_t *walker = first; walker < end; walker++) {
        if (is_fatal(run, *walker)) {
            hx_run_fail(run, *walker, &run->reports[*walker]);
            return HX_OK;
        }
    }
    for (const int32_t *walker = first; walker < end; walker++) {
        if (run->reports[*walker].fault == HX_OK)
            continue;
        hx_run_forget_moves(run, *walker);
        HX_TRY(is_hidden(run, *walker) ? retry_or_drop(run, *walker, error) : record_and_retry(run, *walker, error));
    }
    hx_run_list_live(run);
    if (run->live.count == 0)
        hx_fail(&run->failure, HX_BLOWN_UP, "every replica blew up");
    else if (run->active.count == 0)
        hx_run_stepped(run, run->spec.steps_per_iteration);
    return HX_OK;
}
