#include "sampling/scout/scout_system.h"

#include "base/lists.h"
#include "model/subsystem.h"

#include <stdlib.h>
#include <string.h>

bool hx_scout_takes_whole(const hx_system *system, const hx_motions *motions) {
    return !system->periodic && motions->atom_count == system->atom_count;
}

static int32_t number_in_part(const hx_motions *motions, int32_t atom) {
    const int32_t *found = bsearch(&atom, motions->atoms, motions->atom_count, sizeof atom, hx_compare_indices);
    return (int32_t)(found - motions->atoms);
}

hx_status hx_scout_system_open(const hx_system *system, const hx_motions *motions, const double *positions,
                               hx_scout_system *scout, hx_error *error) {
    *scout = (hx_scout_system){.motions = *motions};
    for (int32_t i = 0; i < motions->atom_count; i++) {
        scout->motions.atoms[i] = i;
        memcpy(scout->positions + 3 * (size_t)i, positions + 3 * (size_t)motions->atoms[i], 3 * sizeof(double));
    }
    for (hx_motion *motion = scout->motions.items; motion < scout->motions.items + motions->count; motion++)
        for (int k = 0; k < HX_MOTION_ATOMS; k++)
            motion->atoms[k] = number_in_part(motions, motion->atoms[k]);
    if (!hx_scout_takes_whole(system, motions))
        HX_TRY(hx_subsystem_make(system, motions->atoms, motions->atom_count, &scout->part, error));
    return hx_system_with_bias(scout->part ? scout->part : system, &scout->motions, &scout->biased, error);
}

void hx_scout_system_close(hx_scout_system *scout) {
    hx_system_free(scout->biased);
    hx_system_free(scout->part);
    scout->biased = scout->part = NULL;
}

hx_status hx_scout_state(const hx_scout_system *scout, const hx_state *state, const hx_curve *biases, hx_state **result,
                         hx_error *error) {
    hx_state *of_part = NULL;
    hx_status status = scout->part ? hx_subsystem_state(scout->part, state, &of_part, error) : HX_OK;
    if (status == HX_OK)
        status = hx_state_with_bias(of_part ? of_part : state, scout->biased, &scout->motions, biases, result, error);
    hx_state_free(of_part);
    return status;
}
