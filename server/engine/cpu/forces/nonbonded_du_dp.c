/* The derivatives of NonbondedForce by its particles' and exceptions' parameters (physics/pair_du_dp.h). */
#include "engine/cpu/forces/du_dp.h"
#include "engine/cpu/forces/pair_search.h"
#include "engine/cpu/forces/pme.h"
#include "engine/pair_rule.h"

#include <string.h>

struct hx_cpu_nonbonded_du_dp {
    const hx_nonbonded_force *force;
    int32_t atom_count;
    bool wants_exceptions;
    hx_pair_rule rule;
    hx_search *search; /* led by the atoms whose derivatives are wanted; NULL if there are none */
    hx_cpu_mesh *mesh; /* or NULL */
    hx_nonbonded_du_dp found;
    /* In the state of the pass: */
    hx_charge_lj *particles, *exceptions;
    double *roots; /* of the particles' epsilons */
    real3 *sums;
};

hx_cpu_nonbonded_du_dp *hx_cpu_nonbonded_du_dp_create(hx_build *build, const hx_derivatives *derivatives) {
    const hx_system *system = derivatives->system;
    const hx_nonbonded_force *force = &system->forces[system->nonbonded_index].nonbonded;
    const hx_demand demand = derivatives->demands[system->nonbonded_index];
    const int32_t atom_count = system->atom_count;
    hx_cpu_nonbonded_du_dp *made = HX_KEEP(build, 1, hx_cpu_nonbonded_du_dp);
    *made = (hx_cpu_nonbonded_du_dp){
        .force = force,
        .atom_count = atom_count,
        .wants_exceptions = hx_is_demanded(derivatives->of_exceptions),
        .rule = hx_pair_rule_of(force),
        .found = {HX_KEEP(build, atom_count, hx_charge_lj), HX_KEEP(build, force->exception_count, hx_charge_lj)},
        .particles = HX_KEEP(build, atom_count, hx_charge_lj),
        .exceptions = HX_KEEP(build, force->exception_count, hx_charge_lj),
        .roots = HX_KEEP(build, atom_count, double),
        .sums = HX_KEEP(build, atom_count, real3),
    };
    if (!hx_is_demanded(demand))
        return made;
    uint8_t *roles = HX_SCRATCH(build, atom_count, uint8_t);
    memset(roles, demand.table_at == HX_NOT_WANTED ? HX_ROLE_FOLLOWER : HX_ROLE_LEADER, atom_count);
    for (int32_t i = 0; i < force->particle_offset_count; i++)
        roles[force->particle_offsets[i].target] = HX_ROLE_LEADER;
    made->search = hx_search_create(build, atom_count, roles, force->method, force->cutoff, &force->exclusions);
    made->mesh = force->method == HX_PME ? hx_cpu_mesh_create(build, force) : NULL;
    return made;
}

static hx_charge_lj as_parameters(real3 du_dp) {
    return (hx_charge_lj){du_dp.x, du_dp.y, du_dp.z};
}

static double exception_r2(const hx_nonbonded_force *force, const hx_pass *pass, int32_t exception) {
    const int32_t *atoms = force->exception_atoms[exception].atoms;
    const bool periodic = force->exceptions_periodic && force->method >= HX_CUTOFF_PERIODIC;
    return hx_norm2(hx_pass_displacement(pass, atoms[0], atoms[1], periodic));
}

static void add_pair(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    (void)d;
    hx_cpu_nonbonded_du_dp *of = argument;
    const hx_charge_lj *particles = of->particles;
    const real3 du_dp = hx_pair_du_dp(&of->rule, (particles[i].sigma + particles[j].sigma) / 2, r2);
    of->sums[i] = hx_add_partner(of->sums[i], du_dp, particles[j].charge, of->roots[j]);
    of->sums[j] = hx_add_partner(of->sums[j], du_dp, particles[i].charge, of->roots[i]);
}

static void add_mesh(hx_cpu_nonbonded_du_dp *of, const hx_pass *pass) {
    hx_cpu_mesh_begin(of->mesh, &pass->pbc);
    for (int32_t atom = 0; atom < of->atom_count; atom++)
        hx_cpu_mesh_spread(of->mesh, pass->positions[atom], of->particles[atom].charge);
    hx_cpu_mesh_solve(of->mesh);
    real3 unused;
    for (int32_t atom = 0; atom < of->atom_count; atom++)
        of->sums[atom].x += hx_cpu_mesh_potential(of->mesh, pass->positions[atom], &unused);
    for (int32_t e = 0; e < of->force->exception_count; e++) {
        const int32_t *atoms = of->force->exception_atoms[e].atoms;
        const double of_unit_charge = hx_excluded_potential(1, exception_r2(of->force, pass, e), of->rule.alpha);
        for (int side = 0; side < 2; side++)
            of->sums[atoms[side]].x += of_unit_charge * of->particles[atoms[1 - side]].charge;
    }
}

static void find_by_particles(hx_cpu_nonbonded_du_dp *of, const hx_pass *pass) {
    hx_state_particles(pass->states[0], of->particles);
    for (int32_t atom = 0; atom < of->atom_count; atom++) {
        of->roots[atom] = sqrt(of->particles[atom].epsilon);
        of->sums[atom] = hx_real3(0, 0, 0);
    }
    hx_search_sort(of->search, pass->positions, &pass->pbc);
    hx_search_pairs(of->search, HX_PAIRS_WITH_LEADER, add_pair, of);
    if (of->mesh)
        add_mesh(of, pass);
    for (int32_t atom = 0; atom < of->atom_count; atom++)
        of->found.by_particles[atom] = as_parameters(
            hx_particle_du_dp(of->sums[atom], of->particles[atom].charge, of->roots[atom], of->rule.alpha));
}

static void find_by_exceptions(hx_cpu_nonbonded_du_dp *of, const hx_pass *pass) {
    hx_state_exceptions(pass->states[0], of->exceptions);
    for (int32_t e = 0; e < of->force->exception_count; e++) {
        const hx_charge_lj exception = of->exceptions[e];
        of->found.by_exceptions[e] = as_parameters(hx_exception_du_dp(
            hx_real3(exception.charge, exception.sigma, exception.epsilon), exception_r2(of->force, pass, e)));
    }
}

const hx_nonbonded_du_dp *hx_cpu_nonbonded_du_dp_find(hx_cpu_nonbonded_du_dp *nonbonded, const hx_pass *pass) {
    if (nonbonded->search)
        find_by_particles(nonbonded, pass);
    if (nonbonded->wants_exceptions)
        find_by_exceptions(nonbonded, pass);
    return &nonbonded->found;
}
