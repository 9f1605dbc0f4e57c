#include "engine/host_force.h"

#include "engine/cpu/forces/force_kinds.h"

hx_host_force hx_host_force_create(hx_build *build, const hx_system *system, const hx_force *force) {
    return (hx_host_force){force->kind, hx_cpu_force_kinds[force->kind]->create(build, system, force)};
}

double hx_host_force_energy(hx_host_force force, const hx_state *state, const double *positions, const hx_box *box) {
    double energy = 0;
    hx_pass pass = hx_pass_begin((const real3 *)positions, box, &state, 1);
    pass.energies = &energy;
    hx_cpu_force_kinds[force.kind]->add(force.evaluator, &pass);
    return energy;
}
