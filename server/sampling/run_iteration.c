/* The end of an iteration: the one place where the device waits for the host. */
#include "base/clock.h"
#include "sampling/run_private.h"
#include "sampling/samplers/exchange.h"
#include "sampling/velocities.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

int64_t hx_run_next_sample(const hx_run *run) {
    return run->saved.iterations - run->spec.equilibration_iterations;
}

static void rewind_iteration(hx_run *run) {
    run->stage = HX_STAGE_STEPPING;
    run->steps_done = 0;
    run->moves.chains_done = 0;
    run->rows_done = 0;
    run->active_count = 0;
}

void hx_run_begin_iteration(hx_run *run) {
    rewind_iteration(run);
    for (int32_t i = 0; i < run->spec.replica_count; i++)
        hx_run_activate(run, i);
}

/* ---- The energy matrix ---- */

static hx_energy_row nearby_row(hx_run *run, int32_t replica) {
    const hx_run_spec *spec = &run->spec;
    const int32_t own = run->saved.replicas[replica].next_state;
    const int32_t first = MAX(own - spec->nearby_states, 0);
    const int32_t end = MIN(own + spec->nearby_states + 1, spec->state_count);
    double *energies = run->energies + (size_t)replica * spec->state_count;
    for (int32_t k = 0; k < spec->state_count; k++)
        energies[k] = NAN;
    return (hx_energy_row){run->replica_ids[replica], end - first, run->state_ids + first, energies + first};
}

static hx_status queue_rows(hx_run *run, int32_t first, int32_t count, hx_error *error) {
    const int32_t states = run->spec.state_count;
    if (run->spec.nearby_states == 0)
        return hx_context_energy_matrix(run->context, run->replica_ids + first, count, run->state_ids, states,
                                        run->energies + (size_t)first * states, error);
    for (int32_t i = 0; i < count; i++)
        run->rows[i] = nearby_row(run, first + i);
    return hx_context_energy_rows(run->context, run->rows, count, error);
}

hx_status hx_run_queue_energies(hx_run *run, int32_t rows, hx_error *error) {
    const hx_run_spec *spec = &run->spec;
    HX_TRY(queue_rows(run, run->rows_done, rows, error));
    run->rows_done += rows;
    if (run->rows_done < spec->replica_count)
        return HX_OK;
    HX_TRY(hx_context_report(run->context, run->replica_ids, spec->replica_count, run->reports, error));
    run->stage = HX_STAGE_MEASURED;
    return hx_context_mark(run->context, &run->mark, error);
}

/* Kept apart from the energies, because an owner polls a mark of its own after those. Were the replicas read before
 * that mark, the host would copy them all while the device stood idle, and not after it has queued the next steps. */
hx_status hx_run_queue_reading(hx_run *run, hx_error *error) {
    for (int32_t i = 0; i < run->spec.replica_count; i++)
        HX_TRY(hx_context_read(run->context, run->replica_ids[i], &run->incoming.replicas[i].data, error));
    HX_TRY(hx_context_mark(run->context, &run->read_mark, error));
    if (run->system->barostat.surface_tension != 0)
        run->mark = run->read_mark; /* the exchange needs the boxes */
    run->stage = HX_STAGE_AWAITING_ENERGIES;
    return HX_OK;
}

/* ---- Faults ---- */

void hx_run_fail(hx_run *run, int32_t replica, const hx_replica_report *report) {
    const hx_saved_replica *saved = &run->saved.replicas[replica];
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
    if (saved->retries > 0)
        (void)snprintf(retries, sizeof retries, ", after %d %s", saved->retries,
                       saved->retries == 1 ? "retry" : "retries");
    run->failed_state = saved->next_state;
    hx_fail(&run->failure, report->fault, "replica %d, in state %d, %s at step %lld%s%s%s: %s", replica,
            saved->next_state, what, (long long)report->step, run->saved.prepared ? "" : " (minimisation)", atom,
            retries, advice);
}

/* Completes the reports with the faults that the engine does not know of. */
static bool find_faults(hx_run *run) {
    bool any = false;
    for (int32_t i = 0; i < run->spec.replica_count; i++) {
        hx_replica_report *report = &run->reports[i];
        const double energy = run->energies[(size_t)i * run->spec.state_count + run->saved.replicas[i].next_state];
        if (run->resumed_faults[i].fault != HX_OK) {
            *report = run->resumed_faults[i];
            run->resumed_faults[i].fault = HX_OK;
        } else if (report->fault == HX_OK && !isfinite(energy + report->kinetic_energy)) {
            report->fault = HX_BLOWN_UP;
            report->atom = -1;
        }
        any |= report->fault != HX_OK;
    }
    return any;
}

static hx_status retry(hx_run *run, int32_t replica, hx_error *error) {
    hx_run_output *gathered = &run->gathered;
    hx_retry *retries = reallocarray(gathered->retries, gathered->retry_count + 1, sizeof *retries);
    if (!retries)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to record a retry");
    gathered->retries = retries;
    hx_saved_replica *saved = &run->saved.replicas[replica];
    const hx_replica_report *report = &run->reports[replica];
    retries[gathered->retry_count++] = (hx_retry){
        .replica = replica,
        .state = saved->next_state,
        .number = ++saved->retries,
        .fault = report->fault,
        .step = report->step,
        .atom = report->atom,
    };
    const hx_dynamics dynamics = hx_run_dynamics(run, replica);
    HX_TRY(hx_context_set_dynamics(run->context, run->replica_ids[replica], &dynamics, error));
    /* A strained minimum may fly apart within a few steps, long before the thermostat's noise makes a difference. */
    if (run->saved.iterations == 0 && run->spec.minimize_evaluations > 0)
        hx_draw_velocities(run->states[saved->state], dynamics.seed, dynamics.stream, dynamics.retry,
                           saved->data.velocities);
    hx_run_activate(run, replica);
    hx_run_forget_moves(run, replica);
    return hx_run_load(run, replica, error);
}

/* Other noise cannot mend a small box, nor a start that allows no step. */
static bool may_retry(const hx_run *run, int32_t replica) {
    const hx_replica_report *report = &run->reports[replica];
    return report->fault != HX_BOX_TOO_SMALL && report->step > 0 &&
           run->saved.replicas[replica].retries < run->spec.max_retries;
}

/* The faulty replicas go through the iteration again, while the others wait at its end. */
static hx_status retry_or_fail(hx_run *run, hx_error *error) {
    rewind_iteration(run);
    for (int32_t i = 0; i < run->spec.replica_count; i++) {
        if (run->reports[i].fault != HX_OK && !may_retry(run, i)) {
            hx_run_fail(run, i, &run->reports[i]);
            return HX_OK;
        }
    }
    for (int32_t i = 0; i < run->spec.replica_count; i++)
        if (run->reports[i].fault != HX_OK)
            HX_TRY(retry(run, i, error));
    return HX_OK;
}

/* ---- Samples and exchanges. They are written past the end of the gathered samples, and counted unless the run is
 * equilibrating. ---- */

static void write_sample(hx_run *run) {
    const hx_run_spec *spec = &run->spec;
    hx_samples *samples = &run->gathered.samples;
    const bool has_surface = run->system->barostat.surface_tension != 0;
    for (int32_t i = 0; i < spec->replica_count; i++) {
        const size_t row = (size_t)samples->count * spec->replica_count + i;
        const double *energies = run->energies + (size_t)i * spec->state_count;
        const double surface = has_surface ? hx_surface_energy(run->system, &run->incoming.replicas[i].data.box) : 0;
        const hx_replica_report *report = &run->reports[i];
        const int32_t state = run->saved.replicas[i].next_state;
        for (int32_t k = 0; k < spec->state_count; k++)
            samples->reduced_energies[row * spec->state_count + k] =
                hx_reduced_energy(run->states[k], energies[k] + surface, report->volume);
        samples->states[row] = run->next_states[i] = state;
        samples->potential_energies[row] = energies[state];
        samples->kinetic_energies[row] = report->kinetic_energy;
        samples->volumes[row] = report->volume;
    }
}

static hx_status exchange(hx_run *run, hx_error *error) {
    const hx_run_spec *spec = &run->spec;
    const hx_samples *samples = &run->gathered.samples;
    const size_t pairs = (size_t)spec->sampled_count - 1;
    if (pairs == 0)
        return HX_OK;
    const hx_exchange attempts = {
        .replica_count = spec->replica_count,
        .state_count = spec->state_count,
        .reduced_energies = samples->reduced_energies + samples->count * spec->replica_count * spec->state_count,
        .seed = spec->seed,
        .round = (uint64_t)run->saved.iterations,
        .proposed = memset(samples->swaps_proposed + samples->count * pairs, 0, pairs * sizeof(int32_t)),
        .accepted = memset(samples->swaps_accepted + samples->count * pairs, 0, pairs * sizeof(int32_t)),
    };
    if (spec->nearby_states > 0)
        hx_exchange_neighbours(&attempts, spec->nearby_states, run->next_states, run->occupants);
    else
        hx_exchange_states(&attempts, run->next_states);
    int32_t moved = 0;
    for (int32_t i = 0; i < spec->replica_count; i++)
        if (run->next_states[i] != run->saved.replicas[i].next_state) {
            run->moved_ids[moved] = run->replica_ids[i];
            run->moved_to[moved++] = run->state_ids[run->next_states[i]];
        }
    return moved > 0 ? hx_context_assign(run->context, run->moved_ids, run->moved_to, moved, error) : HX_OK;
}

static void adopt_incoming(hx_run *run) {
    const hx_saved_run old = run->saved;
    run->saved.replicas = run->incoming.replicas;
    run->saved.vectors = run->incoming.vectors;
    run->saved.iterations++;
    run->incoming = old;
    for (int32_t i = 0; i < run->spec.replica_count; i++) {
        hx_saved_replica *replica = &run->saved.replicas[i];
        replica->state = old.replicas[i].next_state;
        replica->next_state = run->next_states[i];
        replica->retries = old.replicas[i].retries;
    }
}

hx_status hx_run_end_iteration(hx_run *run, hx_error *error) {
    const bool has_faults = find_faults(run);
    hx_run_collect_profile(run, !has_faults);
    if (has_faults)
        return retry_or_fail(run, error);
    hx_samples *samples = &run->gathered.samples;
    HX_TRY(hx_samples_reserve(samples, samples->count + 1, error));
    write_sample(run);
    HX_TRY(exchange(run, error));
    hx_run_count_moves(run);
    adopt_incoming(run);
    hx_run_begin_iteration(run);
    const int64_t taken = hx_run_next_sample(run);
    if (taken > 0) {
        samples->count++;
        run->frame_due = run->spec.frame_interval > 0 && taken % run->spec.frame_interval == 0;
        run->frame_mark = run->read_mark;
        run->saved.seconds.exchange += hx_now() - run->clock;
    }
    return HX_OK;
}

hx_status hx_run_cut_frame(hx_run *run, hx_error *error) {
    hx_frames *frames = &run->gathered.frames;
    HX_TRY(hx_frames_grow(frames, error));
    for (int32_t i = 0; i < frames->track_count; i++) {
        const hx_saved_replica *replica = &run->saved.replicas[i];
        const size_t slot =
            (size_t)frames->count * frames->track_count + (run->spec.sampled_count > 1 ? replica->state : i);
        float *positions = frames->positions + slot * frames->atom_count * 3;
        frames->boxes[slot] = replica->data.box;
        for (size_t n = 0; n < (size_t)frames->atom_count; n++) {
            const size_t atom = run->frame_atoms ? (size_t)run->frame_atoms[n] : n;
            for (int axis = 0; axis < 3; axis++)
                positions[3 * n + axis] = (float)replica->data.positions[3 * atom + axis];
        }
    }
    frames->samples[frames->count++] = hx_run_next_sample(run) - 1;
    run->frame_due = false;
    return HX_OK;
}
