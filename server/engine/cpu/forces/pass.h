/* One evaluation of a frame, and the kinds of force that take part in it.
 *
 * Each kind has a `create` that makes what one thread needs to evaluate one force, and an `add`. What `add` gives
 * depends on the frame and the state alone: not on earlier passes, nor on the other states in this one. */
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

static inline void hx_pass_add_to_all(const hx_pass *pass, double energy) {
    for (int32_t s = 0; s < pass->state_count; s++)
        pass->energies[s] += energy;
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

typedef struct hx_cpu_terms hx_cpu_terms;
hx_cpu_terms *hx_cpu_terms_create(hx_build *build, const hx_system *system, const hx_term_force *force);
void hx_cpu_terms_add(hx_cpu_terms *terms, const hx_pass *pass);

typedef struct hx_cpu_centroids hx_cpu_centroids;
hx_cpu_centroids *hx_cpu_centroids_create(hx_build *build, const hx_system *system, const hx_centroid_force *force);
void hx_cpu_centroids_add(hx_cpu_centroids *centroids, const hx_pass *pass);

typedef struct hx_cpu_nonbonded hx_cpu_nonbonded;
hx_cpu_nonbonded *hx_cpu_nonbonded_create(hx_build *build, const hx_system *system, const hx_nonbonded_force *force);
void hx_cpu_nonbonded_add(hx_cpu_nonbonded *nonbonded, const hx_pass *pass);

typedef struct hx_cpu_pairs hx_cpu_pairs;
hx_cpu_pairs *hx_cpu_pairs_create(hx_build *build, const hx_system *system, const hx_pair_force *force);
void hx_cpu_pairs_add(hx_cpu_pairs *pairs, const hx_pass *pass);

typedef struct hx_cpu_gbsa hx_cpu_gbsa;
hx_cpu_gbsa *hx_cpu_gbsa_create(hx_build *build, const hx_system *system, const hx_gbsa_force *force);
void hx_cpu_gbsa_add(hx_cpu_gbsa *gbsa, const hx_pass *pass);

#endif
