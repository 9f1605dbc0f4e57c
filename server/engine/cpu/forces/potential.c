#include "engine/cpu/forces/potential.h"

#include "engine/cpu/forces/virtual_sites.h"

#include <string.h>

struct hx_cpu_forces {
    const hx_system *system;
    void **evaluators; /* for each force, of the type that its kind has */
};

static void *create_evaluator(hx_build *build, const hx_system *system, const hx_force *force) {
    switch (force->kind) {
    case HX_FORCE_TERMS:
        return hx_cpu_terms_create(build, system, &force->terms);
    case HX_FORCE_NONBONDED:
        return hx_cpu_nonbonded_create(build, system, &force->nonbonded);
    case HX_FORCE_PAIRS:
        return hx_cpu_pairs_create(build, system, &force->pairs);
    case HX_FORCE_CENTROIDS:
        return hx_cpu_centroids_create(build, system, &force->centroids);
    case HX_FORCE_GBSA:
        return hx_cpu_gbsa_create(build, system, &force->gbsa);
    case HX_FORCE_NO_ENERGY:
        break;
    }
    return NULL;
}

hx_cpu_forces *hx_cpu_forces_create(hx_build *build, const hx_system *system) {
    hx_cpu_forces *all = HX_KEEP(build, 1, hx_cpu_forces);
    all->system = system;
    all->evaluators = HX_KEEP(build, system->force_count, void *);
    for (int f = 0; f < system->force_count; f++)
        all->evaluators[f] = create_evaluator(build, system, &system->forces[f]);
    return all;
}

static void add_force(hx_cpu_forces *all, int f, const hx_pass *pass) {
    switch (all->system->forces[f].kind) {
    case HX_FORCE_TERMS:
        hx_cpu_terms_add(all->evaluators[f], pass);
        break;
    case HX_FORCE_NONBONDED:
        hx_cpu_nonbonded_add(all->evaluators[f], pass);
        break;
    case HX_FORCE_PAIRS:
        hx_cpu_pairs_add(all->evaluators[f], pass);
        break;
    case HX_FORCE_CENTROIDS:
        hx_cpu_centroids_add(all->evaluators[f], pass);
        break;
    case HX_FORCE_GBSA:
        hx_cpu_gbsa_add(all->evaluators[f], pass);
        break;
    case HX_FORCE_NO_ENERGY:
        break;
    }
    for (int32_t s = 0; s < pass->state_count; s++) {
        pass->energies[s] += pass->states[s]->constant_energies[f];
        if (all->system->periodic)
            pass->energies[s] += pass->states[s]->volume_coefficients[f] / hx_cpu_box_volume(pass->box);
    }
}

static hx_pass begin_pass(const real3 *positions, const hx_box *box, const hx_state *const *states, int32_t count) {
    const double(*v)[3] = box->vectors;
    const hx_pbc pbc = hx_pbc_make(v[0][0], v[1][0], v[1][1], v[2][0], v[2][1], v[2][2]);
    return (hx_pass){.positions = positions, .box = box, .pbc = pbc, .states = states, .state_count = count};
}

static double finite_or_infinity(double energy) {
    return isfinite(energy) ? energy : INFINITY;
}

double hx_cpu_forces_evaluate(hx_cpu_forces *all, const real3 *positions, const hx_box *box, const hx_state *state,
                              real3 *forces, double *energy_by_force) {
    double total = 0, energy;
    hx_pass pass = begin_pass(positions, box, &state, 1);
    pass.energies = &energy;
    pass.forces = memset(forces, 0, (size_t)all->system->atom_count * sizeof *forces);
    for (int f = 0; f < all->system->force_count; f++) {
        energy = 0;
        add_force(all, f, &pass);
        total += energy;
        if (energy_by_force)
            energy_by_force[f] = finite_or_infinity(energy);
    }
    hx_cpu_pass_on_site_forces(all->system, positions, forces);
    return finite_or_infinity(total);
}

void hx_cpu_forces_energies(hx_cpu_forces *all, const real3 *positions, const hx_box *box,
                            const hx_state *const *states, int32_t state_count, double *energies) {
    hx_pass pass = begin_pass(positions, box, states, state_count);
    pass.energies = memset(energies, 0, (size_t)state_count * sizeof *energies);
    for (int f = 0; f < all->system->force_count; f++)
        add_force(all, f, &pass);
    for (int32_t s = 0; s < state_count; s++)
        energies[s] = finite_or_infinity(energies[s]);
}
