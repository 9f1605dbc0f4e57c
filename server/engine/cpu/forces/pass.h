/* One evaluation of a frame, and what is wanted of it: the energy in some states, perhaps the forces, and perhaps a
 * look at each batch of terms. Every kind of force adds into the sums that the pass names. */
#ifndef HX_CPU_FORCES_PASS_H
#define HX_CPU_FORCES_PASS_H

#include "base/build.h"
#include "model/state.h"
#include "physics/geometry.h"

struct hx_formula_batch;

typedef struct {
    const real3 *positions;
    const hx_box *box;
    hx_pbc pbc;
    const hx_state *const *states;
    int32_t state_count;
    double *energies; /* [state_count], added to */
    real3 *forces;    /* added to; NULL unless there is one state */
    /* If set, it sees each batch of terms or pairs once their formula has run. */
    void (*observe)(void *observer, const struct hx_formula_batch *batch);
    void *observer;
} hx_pass;

/* The caller goes on to say where the results go. */
static inline hx_pass hx_pass_begin(const real3 *positions, const hx_box *box, const hx_state *const *states,
                                    int32_t state_count) {
    const double(*v)[3] = box->vectors;
    const hx_pbc pbc = hx_pbc_make(v[0][0], v[1][0], v[1][1], v[2][0], v[2][1], v[2][2]);
    return (hx_pass){.positions = positions, .box = box, .pbc = pbc, .states = states, .state_count = state_count};
}

static inline void hx_pass_add_to_all(const hx_pass *pass, double energy) {
    for (int32_t s = 0; s < pass->state_count; s++)
        pass->energies[s] += energy;
}

static inline double hx_cpu_box_volume(const hx_box *box) {
    return box->vectors[0][0] * box->vectors[1][1] * box->vectors[2][2];
}

/* The parts of a force's energy that each state holds, and that exert no force. */
static inline void hx_pass_add_state_terms(const hx_pass *pass, int force) {
    for (int32_t s = 0; s < pass->state_count; s++) {
        const hx_state *state = pass->states[s];
        pass->energies[s] += state->constant_energies[force];
        if (state->system->periodic)
            pass->energies[s] += state->volume_coefficients[force] / hx_cpu_box_volume(pass->box);
    }
}

/* xi - xj */
static inline real3 hx_pass_displacement(const hx_pass *pass, int32_t i, int32_t j, bool periodic) {
    const real3 d = hx_sub(pass->positions[i], pass->positions[j]);
    return periodic ? hx_minimum_image(&pass->pbc, d) : d;
}

/* With d = xi - xj. */
static inline void hx_pass_add_pair_force(const hx_pass *pass, int32_t i, int32_t j, real3 d, double force_over_r) {
    pass->forces[i] = hx_add_scaled(pass->forces[i], d, force_over_r);
    pass->forces[j] = hx_add_scaled(pass->forces[j], d, -force_over_r);
}

#endif
