/* Refusing work for its cost, in words that say what to change. */
#include "scheduler/cost.h"

#include <stdio.h>

/* A move is many steps by design, and is allowed this many times a step's limit. */
static const double move_allowance = 2;

enum { LONG_EXPRESSION = 500, TEXT_BYTES = 400 };

static void explain(const hx_cost_item *item, int32_t atoms, char text[TEXT_BYTES]) {
    const char *force = item->force;
    if (item->operations > LONG_EXPRESSION) {
        snprintf(text, TEXT_BYTES,
                 "the expression of the %s has %d operations, and is evaluated %.2g times. Shorten or tabulate it, or "
                 "apply it to fewer atoms",
                 force, item->operations, item->count);
        return;
    }
    switch (item->cause) {
    case HX_COST_ATOMS:
        snprintf(text, TEXT_BYTES, "each force passes over all %d atoms. Use fewer atoms, forces or interaction groups",
                 atoms);
        break;
    case HX_COST_TERMS:
        snprintf(text, TEXT_BYTES, "there are %.2g terms in the %s. Use a smaller System", item->count, force);
        break;
    case HX_COST_ALL_PAIRS:
        snprintf(text, TEXT_BYTES,
                 "the %s has no cutoff (NoCutoff), so it meets %.2g pairs of atoms. Give it a cutoff, as PME, "
                 "CutoffPeriodic and CutoffNonPeriodic do",
                 force, item->count);
        break;
    case HX_COST_NEAR_PAIRS:
        snprintf(text, TEXT_BYTES,
                 "the %s has about %.2g pairs of atoms to try for its cutoff of %g nm, %.0f for each atom. Check that "
                 "the positions, box and cutoff are in nm, that the atoms are not crowded or on top of each other, and "
                 "that none is far from the rest; or shorten the cutoff",
                 force, item->count, item->cutoff, 2 * item->count / atoms);
        break;
    case HX_COST_PAIRS_DESPITE_CUTOFF:
        snprintf(text, TEXT_BYTES,
                 "the %s meets all %.2g pairs of atoms despite its cutoff. Make it periodic if the other pair forces "
                 "are, and only then",
                 force, item->count);
        break;
    case HX_COST_PME_GRID:
        snprintf(text, TEXT_BYTES,
                 "the PME grid has %.2g points. Use a smaller grid whose sizes have small factors, a larger "
                 "ewaldTolerance or a longer cutoff, and check that the box is in nm",
                 item->count);
        break;
    case HX_COST_EWALD_GRID:
        snprintf(text, TEXT_BYTES, "the Ewald sum needs a grid of %.2g points for its waves. Use PME", item->count);
        break;
    }
}

static hx_status refuse(const hx_cost_model *model, const char *work, double seconds, double limit, const char *remedy,
                        hx_error *error) {
    return hx_fail(
        error, HX_LIMIT_EXCEEDED,
        "%s would take about %.3g s on %s, and cannot be cut to let other users' work in; this server allows "
        "%g s (step_seconds): %s. A private daemon has no such limit",
        work, seconds, model->device, limit, remedy);
}

static hx_status check_move(const hx_cost_model *model, const hx_system *system, const hx_cost *cost,
                            const hx_move *move, hx_error *error) {
    const hx_move_type *type = move->type;
    const double seconds = hx_cost_of_move(model, system, cost, move), limit = move_allowance * model->limit_seconds;
    char work[TEXT_BYTES], remedy[TEXT_BYTES];
    if (seconds <= limit)
        return HX_OK;
    snprintf(work, sizeof work, "a %s of %d %s", type->call_name, move->call_size, type->unit_name);
    snprintf(remedy, sizeof remedy, "use fewer %s in each %s", type->unit_name, type->call_name);
    return refuse(model, work, seconds, limit, remedy, error);
}

hx_status hx_cost_check(const hx_cost_model *model, const hx_system *system, const hx_cost *cost,
                        const hx_workload *workload, hx_error *error) {
    const double limit = model->limit_seconds;
    const double row = hx_cost_of_row(cost, workload);
    char text[TEXT_BYTES];
    if (cost->step_seconds > limit) {
        explain(&cost->largest, system->atom_count, text);
        return refuse(model, "one step", cost->step_seconds, limit, text, error);
    }
    if (row > limit) {
        snprintf(text, sizeof text, "evaluating one frame in %d states", workload->row_states);
        return refuse(model, text, row, limit, "use fewer states at a time, or only the nearby ones (nearby_states)",
                      error);
    }
    if (workload->profiled_replicas * cost->step_seconds > limit) {
        snprintf(text, sizeof text, "profiling one step of %d replicas", workload->profiled_replicas);
        return refuse(model, text, workload->profiled_replicas * cost->step_seconds, limit, "name fewer replicas",
                      error);
    }
    for (int i = 0; i < workload->moves.count; i++)
        HX_TRY(check_move(model, system, cost, &workload->moves.items[i], error));
    return HX_OK;
}
