#include "jobs/biased_system.h"

#include "base/build.h"
#include "sampling/scout/scout_system.h"
#include "service/system_holds.h"

#include <stdlib.h>
#include <string.h>

static hx_status no_memory(hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the System with a bias");
}

/* Equal for equal Systems: those with the same origin and motions, and the same atoms if they are a part. */
static void name_pattern(const hx_run_setup *setup, hx_biased_system *biased) {
    const hx_motions *motions = &setup->enhancement->motions;
    struct {
        double motions[HX_MOST_MOTIONS][HX_MOTION_ATOMS + 3];
        int32_t atoms[HX_MOST_MOTION_ATOMS + 1];
        char origin[HX_HASH_BYTES];
    } identity;
    memset(&identity, 0, sizeof identity);
    for (int i = 0; i < motions->count; i++) {
        const hx_motion *motion = &motions->items[i];
        double *row =
            mempcpy(identity.motions[i], (double[]){motion->kind, motion->scale, motion->offset}, sizeof(double[3]));
        for (int k = 0; k < HX_MOTION_ATOMS; k++)
            row[k] = motion->atoms[k];
    }
    if (biased->is_of_part) {
        identity.atoms[0] = motions->atom_count;
        memcpy(identity.atoms + 1, motions->atoms, motions->atom_count * sizeof(int32_t));
    }
    memcpy(identity.origin, setup->loaded->pattern, strlen(setup->loaded->pattern));
    hx_hash(&identity, sizeof identity, biased->pattern);
}

hx_status hx_biased_system_for_run(const hx_run_setup *setup, hx_biased_system *biased, hx_error *error) {
    const hx_motions *motions = &setup->enhancement->motions;
    hx_ladder *ladder = &biased->ladder;
    name_pattern(setup, biased);
    HX_TRY(hx_system_with_bias(setup->loaded->system, motions, &biased->system, error));
    if (!(ladder->states = calloc((size_t)setup->ladder.count, sizeof *ladder->states)))
        return no_memory(error);
    for (; ladder->count < setup->ladder.count; ladder->count++)
        HX_TRY(hx_state_with_bias(setup->ladder.states[ladder->count], biased->system, motions, NULL,
                                  &ladder->states[ladder->count], error));
    return HX_OK;
}

static hx_status take_scout(hx_run_setup *setup, hx_scout_system *scout, hx_biased_system *biased, hx_error *error) {
    const hx_twins *twins = &setup->enhancement->twins;
    hx_ladder *ladder = &biased->ladder;
    setup->scout = malloc(sizeof *setup->scout);
    ladder->states = calloc((size_t)twins->count, sizeof *ladder->states);
    if (!setup->scout || !ladder->states)
        return no_memory(error);
    for (; ladder->count < twins->count; ladder->count++)
        HX_TRY(hx_scout_state(scout, setup->ladder.states[twins->items[ladder->count].state], NULL,
                              &ladder->states[ladder->count], error));
    setup->scout->enhancement = *setup->enhancement;
    setup->scout->enhancement.motions = scout->motions;
    memcpy(setup->scout->positions, scout->positions, sizeof scout->positions);
    biased->is_of_part = scout->part != NULL;
    name_pattern(setup, biased);
    if (scout->part)
        hx_arena_adopt(&scout->biased->arena, scout->part->arena);
    biased->system = scout->biased;
    scout->biased = scout->part = NULL;
    return HX_OK;
}

hx_status hx_biased_system_for_scout(hx_run_setup *setup, hx_biased_system *biased, hx_error *error) {
    hx_scout_system scout;
    hx_status status = hx_scout_system_open(setup->loaded->system, &setup->enhancement->motions,
                                            setup->start.positions.values, &scout, error);
    if (status == HX_OK)
        status = take_scout(setup, &scout, biased, error);
    hx_scout_system_close(&scout);
    return status;
}

hx_status hx_biased_system_adopt(hx_biased_system *biased, hx_run_setup *setup, hx_user *owner, hx_error *error) {
    if (!biased->system)
        return HX_OK;
    hx_loaded_system *loaded = hx_system_adopt_variant(setup->loaded, biased->pattern, biased->system);
    biased->system = NULL;
    if (!loaded)
        return no_memory(error);
    for (int32_t i = 0; i < biased->ladder.count; i++)
        biased->ladder.states[i]->system = loaded->system;
    hx_ladder_close(&setup->ladder);
    hx_system_release(setup->loaded);
    setup->loaded = loaded;
    setup->ladder = biased->ladder;
    biased->ladder = (hx_ladder){0};
    /* So that its context stays open from the submission to the run, through the scout. */
    if (!biased->is_of_part)
        hx_user_keep_variant(owner, loaded);
    return HX_OK;
}

void hx_biased_system_close(hx_biased_system *biased) {
    hx_ladder_close(&biased->ladder);
    hx_system_free(biased->system);
    *biased = (hx_biased_system){0};
}
