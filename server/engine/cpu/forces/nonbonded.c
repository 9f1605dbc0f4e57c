/* NonbondedForce. An atom or exception "varies" if an offset reaches it or states have their own row for it; all that
 * involves none of them is computed once for all the states of a pass. */
#include "engine/cpu/forces/direct.h"
#include "engine/cpu/forces/force_kinds.h"
#include "engine/cpu/forces/pme.h"
#include "model/forces/ljpme.h"
#include "physics/dispersion.h"

typedef struct {
    const hx_nonbonded_force *force;
    int32_t atom_count;
    hx_search *search; /* led by the atoms that vary */
    hx_direct *direct;
    hx_cpu_mesh *mesh, *dispersion_mesh; /* or NULL */
    bool dispersion_varies;
    bool exceptions_periodic;
    int32_t *exception_order; /* those that vary come last */
    int32_t fixed_exception_count;
    int charging_global_count;
    int *charging_globals; /* those that change some atom's charge */
    /* In the state last loaded: */
    hx_charge_lj *particles;
    hx_charge_lj *exceptions;
    hx_direct_atom *atoms;
    double *potentials; /* for each particle offset, at its atom */
} hx_cpu_nonbonded;

static void order_exceptions(hx_build *build, hx_cpu_nonbonded *nonbonded, const uint8_t *roles) {
    const hx_nonbonded_force *force = nonbonded->force;
    bool *varies = HX_SCRATCH(build, force->exception_count, bool);
    for (int32_t i = 0; i < force->exception_offset_count; i++)
        varies[force->exception_offsets[i].target] = true;
    for (int32_t i = 0; i < force->exception_table.varying_count; i++)
        varies[force->exception_table.varying_rows[i]] = true;
    nonbonded->exception_order = HX_KEEP(build, force->exception_count, int32_t);
    for (int32_t e = 0, last = force->exception_count; e < force->exception_count; e++) {
        const int32_t *atoms = force->exception_atoms[e].atoms;
        varies[e] |= nonbonded->mesh && (roles[atoms[0]] == HX_ROLE_LEADER || roles[atoms[1]] == HX_ROLE_LEADER);
        nonbonded->exception_order[varies[e] ? --last : nonbonded->fixed_exception_count++] = e;
    }
}

static void find_charging_globals(hx_build *build, hx_cpu_nonbonded *nonbonded, int global_count) {
    const hx_nonbonded_force *force = nonbonded->force;
    bool *charges = HX_SCRATCH(build, global_count, bool);
    for (int32_t i = 0; i < force->particle_offset_count; i++)
        charges[force->particle_offsets[i].global] |= force->particle_offsets[i].scale.charge != 0;
    nonbonded->charging_globals = HX_KEEP(build, global_count, int);
    for (int global = 0; global < global_count; global++)
        if (charges[global])
            nonbonded->charging_globals[nonbonded->charging_global_count++] = global;
}

static void *create_nonbonded(hx_build *build, const hx_system *system, const hx_force *any) {
    const hx_nonbonded_force *force = &any->nonbonded;
    const int32_t atom_count = system->atom_count;
    hx_cpu_nonbonded *nonbonded = HX_KEEP(build, 1, hx_cpu_nonbonded);
    *nonbonded = (hx_cpu_nonbonded){
        .force = force,
        .atom_count = atom_count,
        .direct = hx_direct_create(build, force),
        .mesh = force->method == HX_PME ? hx_cpu_mesh_create(build, force) : NULL,
        .dispersion_mesh = hx_is_ljpme(force) ? hx_cpu_dispersion_mesh_create(build, force) : NULL,
        .dispersion_varies = hx_dispersion_mesh_varies(force),
        .exceptions_periodic = force->exceptions_periodic && force->method >= HX_CUTOFF_PERIODIC,
        .particles = hx_keep_copy(build, force->particles, atom_count, sizeof(hx_charge_lj)),
        .exceptions = hx_keep_copy(build, force->exceptions, force->exception_count, sizeof(hx_charge_lj)),
        .atoms = HX_KEEP(build, atom_count, hx_direct_atom),
        .potentials = HX_KEEP(build, force->particle_offset_count, double),
    };
    uint8_t *roles = HX_SCRATCH(build, atom_count, uint8_t);
    for (int32_t atom = 0; atom < atom_count; atom++) {
        const hx_charge_lj particle = force->particles[atom];
        nonbonded->atoms[atom] = hx_direct_atom_make(particle);
        roles[atom] = particle.charge == 0 && particle.epsilon == 0 ? HX_ROLE_ABSENT : HX_ROLE_FOLLOWER;
    }
    for (int32_t i = 0; i < force->particle_offset_count; i++)
        roles[force->particle_offsets[i].target] = HX_ROLE_LEADER;
    for (int32_t i = 0; i < force->particle_table.varying_count; i++)
        roles[force->particle_table.varying_rows[i]] = HX_ROLE_LEADER;
    nonbonded->search = hx_search_create(build, atom_count, roles, force->method, force->cutoff, &force->exclusions);
    order_exceptions(build, nonbonded, roles);
    find_charging_globals(build, nonbonded, system->global_count);
    return nonbonded;
}

static void load_state(hx_cpu_nonbonded *nonbonded, const hx_state *state) {
    const hx_nonbonded_force *force = nonbonded->force;
    if (force->particle_offset_count > 0 || force->particle_table.varying_count > 0)
        hx_state_particles(state, nonbonded->particles);
    if (force->exception_offset_count > 0 || force->exception_table.varying_count > 0)
        hx_state_exceptions(state, nonbonded->exceptions);
    for (int32_t i = 0; i < force->particle_offset_count; i++) {
        const int32_t atom = force->particle_offsets[i].target;
        nonbonded->atoms[atom] = hx_direct_atom_make(nonbonded->particles[atom]);
    }
    for (int32_t i = 0; i < force->particle_table.varying_count; i++) {
        const int32_t atom = force->particle_table.varying_rows[i];
        nonbonded->atoms[atom] = hx_direct_atom_make(nonbonded->particles[atom]);
    }
}

/* An exception has no cutoff, switch or reaction field. Under PME, its pair is also taken out of the meshes' sums. */
static double add_exceptions(const hx_cpu_nonbonded *nonbonded, const hx_pass *pass, int32_t first, int32_t end) {
    const hx_nonbonded_force *force = nonbonded->force;
    double energy = 0;
    for (int32_t place = first; place < end; place++) {
        const int32_t e = nonbonded->exception_order[place];
        const int32_t i = force->exception_atoms[e].atoms[0], j = force->exception_atoms[e].atoms[1];
        const hx_charge_lj exception = nonbonded->exceptions[e];
        const double on_mesh = nonbonded->mesh ? nonbonded->atoms[i].charge * nonbonded->atoms[j].charge : 0;
        const double c6 = nonbonded->dispersion_mesh ? hx_dispersion_strength(nonbonded->particles[i]) *
                                                           hx_dispersion_strength(nonbonded->particles[j])
                                                     : 0;
        if (exception.charge == 0 && exception.epsilon == 0 && on_mesh == 0 && c6 == 0)
            continue;
        const real3 d = hx_pass_displacement(pass, i, j, nonbonded->exceptions_periodic);
        const double r2 = hx_norm2(d);
        hx_pair_term term = {0, 0};
        if (on_mesh != 0)
            term = hx_ewald_excluded(on_mesh, r2, force->ewald_alpha);
        if (c6 != 0)
            term = hx_pair_add(term, hx_dispersion_excluded(c6, r2, force->dispersion_mesh.alpha));
        if (exception.charge != 0)
            term = hx_pair_add(term, hx_coulomb(HX_COULOMB * exception.charge, hx_rsqrt(r2)));
        if (exception.epsilon != 0)
            term = hx_pair_add(term, hx_lennard_jones(exception.sigma, 4 * exception.epsilon, 1 / r2));
        energy += term.energy;
        if (pass->forces)
            hx_pass_add_pair_force(pass, i, j, d, term.force_over_r);
    }
    return energy;
}

static double solve_mesh(hx_cpu_nonbonded *nonbonded, const hx_pass *pass, const hx_charge_lj *particles) {
    hx_cpu_mesh_begin(nonbonded->mesh, &pass->pbc);
    for (int32_t atom = 0; atom < nonbonded->atom_count; atom++)
        if (particles[atom].charge != 0)
            hx_cpu_mesh_spread(nonbonded->mesh, pass->positions[atom], particles[atom].charge);
    return hx_cpu_mesh_solve(nonbonded->mesh);
}

/* For the one state, which is loaded. */
static void add_mesh_forces(hx_cpu_nonbonded *nonbonded, const hx_pass *pass) {
    pass->energies[0] += solve_mesh(nonbonded, pass, nonbonded->particles);
    for (int32_t atom = 0; atom < nonbonded->atom_count; atom++) {
        const double charge = nonbonded->particles[atom].charge;
        if (charge == 0)
            continue;
        real3 gradient;
        hx_cpu_mesh_potential(nonbonded->mesh, pass->positions[atom], &gradient);
        pass->forces[atom] = hx_add_scaled(pass->forces[atom], gradient, -charge);
    }
}

/* Adds the energy of each state's offsets of charge in the mesh's potential: times half of a global, unless it is -1.
 */
static void add_offset_energies(hx_cpu_nonbonded *nonbonded, const hx_pass *pass, int global) {
    const hx_nonbonded_force *force = nonbonded->force;
    const hx_offset *offsets = force->particle_offsets;
    real3 unused;
    for (int32_t i = 0; i < force->particle_offset_count; i++)
        nonbonded->potentials[i] = hx_cpu_mesh_potential(nonbonded->mesh, pass->positions[offsets[i].target], &unused);
    for (int32_t s = 0; s < pass->state_count; s++) {
        const double *globals = pass->states[s]->globals;
        double energy = 0;
        for (int32_t i = 0; i < force->particle_offset_count; i++)
            energy += globals[offsets[i].global] * offsets[i].scale.charge * nonbonded->potentials[i];
        pass->energies[s] += global < 0 ? energy : energy * globals[global] / 2;
    }
}

/* Where charges vary by offsets alone, the mesh's energy is quadratic in the globals, so one solution for the base
 * charges and one for each global serve any number of states. */
static void add_mesh_energies(hx_cpu_nonbonded *nonbonded, const hx_pass *pass) {
    const hx_nonbonded_force *force = nonbonded->force;
    hx_pass_add_to_all(pass, solve_mesh(nonbonded, pass, force->particles));
    add_offset_energies(nonbonded, pass, -1);
    for (int g = 0; g < nonbonded->charging_global_count; g++) {
        hx_cpu_mesh_begin(nonbonded->mesh, &pass->pbc);
        for (int32_t i = 0; i < force->particle_offset_count; i++) {
            const hx_offset *offset = &force->particle_offsets[i];
            if (offset->global == nonbonded->charging_globals[g])
                hx_cpu_mesh_spread(nonbonded->mesh, pass->positions[offset->target], offset->scale.charge);
        }
        hx_cpu_mesh_solve(nonbonded->mesh);
        add_offset_energies(nonbonded, pass, nonbonded->charging_globals[g]);
    }
}

/* In the state that is loaded. */
static double add_dispersion_mesh(const hx_cpu_nonbonded *nonbonded, const hx_pass *pass) {
    hx_cpu_mesh *mesh = nonbonded->dispersion_mesh;
    hx_cpu_mesh_begin(mesh, &pass->pbc);
    for (int32_t atom = 0; atom < nonbonded->atom_count; atom++)
        if (nonbonded->particles[atom].epsilon != 0)
            hx_cpu_mesh_spread(mesh, pass->positions[atom], hx_dispersion_strength(nonbonded->particles[atom]));
    const double energy = hx_cpu_mesh_solve(mesh);
    for (int32_t atom = 0; pass->forces && atom < nonbonded->atom_count; atom++) {
        const double strength = hx_dispersion_strength(nonbonded->particles[atom]);
        if (strength == 0)
            continue;
        real3 gradient;
        hx_cpu_mesh_potential(mesh, pass->positions[atom], &gradient);
        pass->forces[atom] = hx_add_scaled(pass->forces[atom], gradient, -strength);
    }
    return energy;
}

static double add_direct(const hx_cpu_nonbonded *nonbonded, const hx_pass *pass, int pairs) {
    return hx_direct_add(nonbonded->direct, nonbonded->search, pairs, nonbonded->atoms, pass->forces);
}

static void add_nonbonded(void *evaluator, const hx_pass *pass) {
    hx_cpu_nonbonded *nonbonded = evaluator;
    const int32_t fixed = nonbonded->fixed_exception_count, all = nonbonded->force->exception_count;
    const bool mesh_in_states = nonbonded->mesh && !pass->forces && nonbonded->force->particle_table.varying_count > 0;
    hx_search_sort(nonbonded->search, pass->positions, &pass->pbc);
    hx_pass_add_to_all(pass, add_direct(nonbonded, pass, HX_PAIRS_AMONG_FOLLOWERS));
    hx_pass_add_to_all(pass, add_exceptions(nonbonded, pass, 0, fixed));
    for (int32_t s = 0; s < pass->state_count; s++) {
        load_state(nonbonded, pass->states[s]);
        pass->energies[s] += add_direct(nonbonded, pass, HX_PAIRS_WITH_LEADER);
        pass->energies[s] += add_exceptions(nonbonded, pass, fixed, all);
        if (mesh_in_states)
            pass->energies[s] += solve_mesh(nonbonded, pass, nonbonded->particles);
        if (nonbonded->dispersion_varies)
            pass->energies[s] += add_dispersion_mesh(nonbonded, pass);
    }
    if (nonbonded->dispersion_mesh && !nonbonded->dispersion_varies)
        hx_pass_add_to_all(pass, add_dispersion_mesh(nonbonded, pass));
    if (nonbonded->mesh && pass->forces)
        add_mesh_forces(nonbonded, pass);
    else if (nonbonded->mesh && !mesh_in_states)
        add_mesh_energies(nonbonded, pass);
}

const hx_cpu_force_ops hx_cpu_nonbonded_ops = {create_nonbonded, add_nonbonded};
