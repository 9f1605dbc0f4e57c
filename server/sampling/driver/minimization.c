#include "sampling/driver/minimization.h"

#include "sampling/driver/faults.h"
#include "sampling/velocities.h"

#include <string.h>

static bool any_motion(const double *velocities, int32_t atom_count) {
    for (size_t i = 0; i < (size_t)atom_count * 3; i++)
        if (velocities[i] != 0)
            return true;
    return false;
}

static void draw_velocities(hx_run *run) {
    for (int32_t i = 0; i < run->live.count; i++) {
        const int32_t walker = run->live.walkers[i];
        const hx_saved_walker *saved = &run->saved.walkers[walker];
        if (!any_motion(saved->data.velocities, run->system->atom_count))
            hx_draw_velocities(run->states[saved->state], run->spec.seed, (uint32_t)walker, 0, saved->data.velocities);
    }
    run->saved.prepared = true;
}

static void activate_origins(hx_run *run) {
    run->active.count = 0;
    for (int32_t i = 0; i < run->live.count; i++)
        if (run->origins[run->live.walkers[i]] == run->live.walkers[i])
            hx_run_activate(run, run->live.walkers[i]);
}

hx_status hx_run_begin(hx_run *run, hx_error *error) {
    const hx_run_spec *spec = &run->spec;
    if (!run->saved.prepared && spec->minimize_evaluations == 0)
        draw_velocities(run);
    for (int32_t i = 0; i < run->live.count; i++)
        HX_TRY(hx_run_load(run, run->live.walkers[i], error));
    if (run->saved.prepared) {
        hx_run_begin_iteration(run);
        return HX_OK;
    }
    activate_origins(run);
    run->stage = HX_STAGE_MINIMIZING;
    return hx_context_minimize_begin(run->context, run->active.ids, run->active.count, spec->minimize_tolerance,
                                     spec->minimize_evaluations, error);
}

hx_status hx_run_queue_minimization(hx_run *run, hx_part part, int32_t evaluations, hx_error *error) {
    HX_TRY(hx_context_minimize(run->context, run->active.ids + part.first, part.count, evaluations,
                               run->progress + part.first, error));
    if (part.first + part.count < run->active.count)
        return HX_OK;
    HX_TRY(hx_context_report(run->context, run->active.ids, run->active.count, run->listed_reports, error));
    return hx_run_await(run, HX_STAGE_AWAITING_PROGRESS, error);
}

/* Large systems often use up their evaluations at a few times the tolerance, which does no harm. */
static hx_status warn_of_poor_minimum(hx_run *run, int32_t walker, const hx_minimize_progress *end, hx_error *error) {
    enum { FAR_FROM_TOLERANCE = 10 };
    const hx_saved_walker *saved = &run->saved.walkers[walker];
    if (saved->replica == HX_NONE || end->rms_force <= FAR_FROM_TOLERANCE * run->spec.minimize_tolerance)
        return HX_OK;
    return hx_warnings_add(&run->gathered.warnings, error,
                           "the minimisation of state %d ended at an rms force of %.0f kJ/mol/nm, far above its "
                           "target of %g: look for clashes or strained atoms in the starting structure",
                           saved->state, end->rms_force, run->spec.minimize_tolerance);
}

static hx_status read_minima(hx_run *run, hx_error *error) {
    activate_origins(run);
    for (int32_t i = 0; i < run->active.count; i++)
        HX_TRY(hx_context_read(run->context, run->active.ids[i], &run->incoming.walkers[run->active.walkers[i]].data,
                               error));
    return hx_run_await(run, HX_STAGE_AWAITING_MINIMA, error);
}

hx_status hx_run_take_progress(hx_run *run, hx_error *error) {
    const int32_t count = run->active.count;
    run->active.count = 0;
    run->stage = HX_STAGE_MINIMIZING;
    for (int32_t i = 0; i < count; i++) {
        const int32_t walker = run->active.walkers[i];
        if (run->listed_reports[i].fault != HX_OK) {
            hx_run_fail(run, walker, &run->listed_reports[i]);
            return HX_OK;
        }
        if (run->progress[i].done) {
            HX_TRY(warn_of_poor_minimum(run, walker, &run->progress[i], error));
        } else {
            run->evaluations_done = run->progress[i].evaluations;
            hx_run_activate(run, walker);
        }
    }
    return run->active.count > 0 ? HX_OK : read_minima(run, error);
}

hx_status hx_run_take_minima(hx_run *run, hx_error *error) {
    for (int32_t i = 0; i < run->live.count; i++) {
        const int32_t walker = run->live.walkers[i];
        memcpy(run->saved.walkers[walker].data.positions, run->incoming.walkers[run->origins[walker]].data.positions,
               (size_t)run->system->atom_count * sizeof(double[3]));
    }
    draw_velocities(run);
    return hx_run_begin(run, error);
}
