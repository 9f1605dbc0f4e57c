#include "engine/local.h"

#include "base/lists.h"
#include "engine/backend.h"
#include "model/forces/atm.h"

#include <stdlib.h>

static const double LARGEST_RADIUS = 1e6, LARGEST_STIFFNESS = 1e9;

static int compare_with_site(const void *atom, const void *site) {
    return hx_compare_indices(atom, &((const hx_virtual_site *)site)->atom);
}

static hx_status check_references(const hx_system *system, const hx_local_move *move, hx_error *error) {
    if (move->atom_count < 1 || move->atom_count > system->atom_count)
        return hx_fail(error, HX_BAD_INPUT, "local MD needs from 1 to %d atoms to centre on, not %d",
                       system->atom_count, move->atom_count);
    for (const int32_t *atom = move->atoms; atom < move->atoms + move->atom_count; atom++) {
        if (*atom < 0 || *atom >= system->atom_count)
            return hx_fail(error, HX_BAD_INPUT, "local MD cannot centre on atom %d: the System's atoms are 0 to %d",
                           *atom, system->atom_count - 1);
        if (system->site_count > 0 &&
            bsearch(atom, system->sites, system->site_count, sizeof *system->sites, compare_with_site))
            return hx_fail(error, HX_BAD_INPUT,
                           "local MD cannot centre on atom %d: it is a virtual site, which cannot be held still",
                           *atom);
    }
    return HX_OK;
}

hx_status hx_local_check(const hx_system *system, const hx_local_move *move, hx_error *error) {
    HX_TRY(hx_refuse_atm(system, "local MD", error));
    if (system->velocity_force)
        return hx_fail(error, HX_UNSUPPORTED, "local MD does not take a System with a force that depends on velocity");
    if (move->steps < 1 || move->steps > HX_LOCAL_MOST_STEPS)
        return hx_fail(error, move->steps < 1 ? HX_BAD_INPUT : HX_LIMIT_EXCEEDED,
                       "a move of local MD takes from 1 to %d steps, not %d", HX_LOCAL_MOST_STEPS, move->steps);
    if (!(move->least_radius >= 0 && move->least_radius <= move->most_radius && move->most_radius <= LARGEST_RADIUS))
        return hx_fail(error, HX_BAD_INPUT, "local MD's radii must ascend, within 0 to %g nm; they are %g and %g",
                       LARGEST_RADIUS, move->least_radius, move->most_radius);
    if (!(move->stiffness > 0 && move->stiffness <= LARGEST_STIFFNESS))
        return hx_fail(error, HX_BAD_INPUT, "local MD's stiffness must be above 0 and at most %g kJ/mol/nm^4, not %g",
                       LARGEST_STIFFNESS, move->stiffness);
    return check_references(system, move, error);
}

typedef struct {
    const hx_system *system;
    int32_t *leaders;
} leader_search;

static void find_leaders(hx_build *build, void *argument) {
    const hx_system *system = ((leader_search *)argument)->system;
    int32_t *leaders = ((leader_search *)argument)->leaders;
    int32_t *sets = hx_sets_create(build, system->atom_count);
    for (int32_t c = 0; c < system->constraints.count; c++)
        hx_sets_join(sets, system->constraints.all[c].atoms[0], system->constraints.all[c].atoms[1]);
    /* A set's lowest atom comes first, and its entry tracks the heaviest. */
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        const int32_t lowest = hx_sets_find(sets, atom);
        if (lowest == atom || system->masses[atom] > system->masses[leaders[lowest]])
            leaders[lowest] = atom;
    }
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        leaders[atom] = system->masses[atom] > 0 ? leaders[hx_sets_find(sets, atom)] : -1;
}

hx_status hx_local_find_leaders(const hx_system *system, int32_t *leaders, hx_error *error) {
    hx_arena *arena = NULL;
    HX_TRY(hx_build_run(find_leaders, &(leader_search){system, leaders}, &arena, error));
    hx_arena_free(arena);
    return HX_OK;
}

hx_status hx_context_step_local(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                const hx_local_move *move, int32_t *free_counts, hx_error *error) {
    if (!context->backend->step_local)
        return hx_fail(error, HX_UNSUPPORTED, "this device has no local MD");
    return context->backend->step_local(context, replicas, count, move, free_counts, error);
}
