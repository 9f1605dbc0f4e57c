#include "model/forces/atm.h"

#include "model/forces/force_kinds.h"
#include "model/openmm/reader.h"

#include <stdlib.h>
#include <string.h>

bool hx_atm_moves_alike(const hx_atm_force *atm, int32_t a, int32_t b) {
    const hx_displaced_atom *first =
        bsearch(&a, atm->displaced, atm->displaced_count, sizeof *first, hx_compare_indices);
    const hx_displaced_atom *second =
        bsearch(&b, atm->displaced, atm->displaced_count, sizeof *second, hx_compare_indices);
    if (!first || !second)
        return first == second;
    return hx_displacements_equal(&first->in_frame[0], &second->in_frame[0]) &&
           hx_displacements_equal(&first->in_frame[1], &second->in_frame[1]);
}

void hx_atm_displace(const hx_system *system, int frame, const double *positions, double *displaced) {
    const hx_atm_force *atm = system->atm;
    memcpy(displaced, positions, 3 * (size_t)system->atom_count * sizeof *displaced);
    for (const hx_displaced_atom *moved = atm->displaced; moved < atm->displaced + atm->displaced_count; moved++) {
        const hx_displacement *by = &moved->in_frame[frame];
        for (int axis = 0; axis < 3; axis++)
            displaced[3 * (size_t)moved->atom + axis] +=
                by->origin < 0
                    ? by->fixed[axis]
                    : positions[3 * (size_t)by->destination + axis] - positions[3 * (size_t)by->origin + axis];
    }
}

hx_status hx_refuse_atm(const hx_system *system, const char *method, hx_error *error) {
    return system->atm ? hx_fail(error, HX_UNSUPPORTED, "%s does not take a System with an ATMForce", method) : HX_OK;
}

/* The scheduler counts each inner force in both frames. */
static int list_loads(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]) {
    enum { PASSES_OVER_A_FRAME = 3 };
    (void)force, (void)on_gpu;
    loads[0] = (hx_force_load){HX_LOAD_ATOMS, system->atom_count, .weight = HX_ATM_FRAMES * PASSES_OVER_A_FRAME};
    loads[1] = (hx_force_load){HX_LOAD_TERMS, 1, HX_ATM_FRAMES, system->atm->formula, .varying_share = 1};
    return 2;
}

static const hx_force_type types[] = {
    {"ATMForce", 0, hx_read_atm},
    {0},
};

const hx_model_force_ops hx_model_atm_ops = {
    .types = types,
    .list_loads = list_loads,
};
