#include "engine/cpu/forces/potential.h"

#include "engine/cpu/forces/force_kinds.h"
#include "engine/cpu/forces/virtual_sites.h"

#include <string.h>

struct hx_cpu_forces {
    const hx_system *system;
    void **evaluators; /* for each force, of the type that its kind has */
};

hx_cpu_forces *hx_cpu_forces_create(hx_build *build, const hx_system *system) {
    hx_cpu_forces *all = HX_KEEP(build, 1, hx_cpu_forces);
    all->system = system;
    all->evaluators = HX_KEEP(build, system->force_count, void *);
    for (int f = 0; f < system->force_count; f++) {
        const hx_cpu_force_ops *ops = hx_cpu_force_kinds[system->forces[f].kind];
        all->evaluators[f] = ops && !system->forces[f].in_atm ? ops->create(build, system, &system->forces[f]) : NULL;
    }
    return all;
}

static void add_force(hx_cpu_forces *all, int f, const hx_pass *pass) {
    const hx_cpu_force_ops *ops = hx_cpu_force_kinds[all->system->forces[f].kind];
    if (ops)
        ops->add(all->evaluators[f], pass);
    hx_pass_add_state_terms(pass, f);
}

static double finite_or_infinity(double energy) {
    return isfinite(energy) ? energy : INFINITY;
}

double hx_cpu_forces_evaluate(hx_cpu_forces *all, const real3 *positions, const hx_box *box, const hx_state *state,
                              real3 *forces, double *energy_by_force) {
    double total = 0, energy;
    hx_pass pass = hx_pass_begin(positions, box, &state, 1);
    pass.energies = &energy;
    pass.forces = memset(forces, 0, (size_t)all->system->atom_count * sizeof *forces);
    for (int f = 0; f < all->system->force_count; f++) {
        if (all->system->forces[f].in_atm)
            continue;
        energy = 0;
        add_force(all, f, &pass);
        total += energy;
        if (energy_by_force)
            *energy_by_force++ = finite_or_infinity(energy);
    }
    hx_cpu_pass_on_site_forces(all->system, positions, forces);
    return finite_or_infinity(total);
}

void hx_cpu_forces_energies(hx_cpu_forces *all, const real3 *positions, const hx_box *box,
                            const hx_state *const *states, int32_t state_count, double *energies) {
    hx_pass pass = hx_pass_begin(positions, box, states, state_count);
    pass.energies = memset(energies, 0, (size_t)state_count * sizeof *energies);
    for (int f = 0; f < all->system->force_count; f++)
        if (!all->system->forces[f].in_atm)
            add_force(all, f, &pass);
    for (int32_t s = 0; s < state_count; s++)
        energies[s] = finite_or_infinity(energies[s]);
}
