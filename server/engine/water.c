#include "engine/water.h"

#include "engine/backend.h"
#include "engine/waters.h"
#include "model/forces/atm.h"

static const double LEAST_RADIUS = 0.01, LARGEST_RADIUS = 1000;

static hx_status check_atoms(const hx_system *system, const hx_waters *waters, const hx_water_chain *chain,
                             hx_error *error) {
    if (waters->count == 0)
        return hx_fail(error, HX_BAD_INPUT,
                       "water exchange finds no water: no molecule has just three atoms with mass, of 18 to 22 dalton");
    for (const int32_t *atom = chain->atoms; atom < chain->atoms + chain->atom_count; atom++) {
        if (*atom < 0 || *atom >= system->atom_count)
            return hx_fail(error, HX_BAD_INPUT,
                           "water exchange cannot centre on atom %d: the System's atoms are 0 to %d", *atom,
                           system->atom_count - 1);
        if (waters->water_of[*atom] >= 0)
            return hx_fail(error, HX_BAD_INPUT,
                           "water exchange cannot centre on atom %d: it is in a water, which moves", *atom);
    }
    return HX_OK;
}

hx_status hx_water_check(const hx_system *system, const hx_water_chain *chain, hx_error *error) {
    HX_TRY(hx_refuse_atm(system, "water exchange", error));
    if (system->velocity_force)
        return hx_fail(error, HX_UNSUPPORTED,
                       "water exchange does not take a System with a force that depends on velocity");
    if (!(system->periodic && system->periodic_cutoff > 0))
        return hx_fail(error, HX_BAD_INPUT, "water exchange needs a System with a periodic nonbonded force");
    if (chain->proposals < 1 || chain->proposals > HX_WATER_MOST_PROPOSALS)
        return hx_fail(error, chain->proposals < 1 ? HX_BAD_INPUT : HX_LIMIT_EXCEEDED,
                       "a chain of water exchange takes from 1 to %d proposals, not %d", HX_WATER_MOST_PROPOSALS,
                       chain->proposals);
    if (!(chain->radius >= LEAST_RADIUS && chain->radius <= LARGEST_RADIUS))
        return hx_fail(error, HX_BAD_INPUT, "water exchange's radius must be from %g to %g nm, not %g", LEAST_RADIUS,
                       LARGEST_RADIUS, chain->radius);
    if (chain->atom_count < 1 || chain->atom_count > system->atom_count)
        return hx_fail(error, HX_BAD_INPUT, "water exchange needs from 1 to %d atoms to centre on, not %d",
                       system->atom_count, chain->atom_count);
    hx_waters waters;
    hx_arena *arena = NULL;
    HX_TRY(hx_waters_open(system, &waters, &arena, error));
    const hx_status status = check_atoms(system, &waters, chain, error);
    hx_arena_free(arena);
    return status;
}

hx_status hx_context_exchange_water(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                    const hx_water_chain *chain, const int32_t *numbers, hx_water_outcome *outcomes,
                                    hx_error *error) {
    if (!context->backend->exchange_water)
        return hx_fail(error, HX_UNSUPPORTED, "this device has no water exchange");
    return context->backend->exchange_water(context, replicas, count, chain, numbers, outcomes, error);
}
