/* GBSAOBCForce, in the three passes of physics/gbsa.h. */
#include "physics/gbsa.h"
#include "engine/cpu/forces/force_kinds.h"
#include "engine/cpu/forces/pair_search.h"

#include <string.h>

typedef struct {
    double core, sphere;
    double screening;
    hx_gbsa_term born;
    double du_dborn; /* in the Born radius */
} solvated_atom;

typedef struct {
    const hx_gbsa_force *force;
    int32_t atom_count;
    double prefactor;
    double inverse_cutoff;
    hx_search *search;
    solvated_atom *atoms;
    /* While a pass runs: */
    const hx_pass *pass;
    double energy;
} hx_cpu_gbsa;

static void *create_gbsa(hx_build *build, const hx_system *system, const hx_force *any) {
    const hx_gbsa_force *force = &any->gbsa;
    hx_cpu_gbsa *gbsa = HX_KEEP(build, 1, hx_cpu_gbsa);
    uint8_t *roles = memset(HX_SCRATCH(build, system->atom_count, uint8_t), HX_ROLE_FOLLOWER, system->atom_count);
    *gbsa = (hx_cpu_gbsa){
        .force = force,
        .atom_count = system->atom_count,
        .prefactor = hx_gbsa_prefactor(force->solute_dielectric, force->solvent_dielectric),
        .inverse_cutoff = force->method == HX_NO_CUTOFF ? 0 : 1 / force->cutoff,
        .search = hx_search_create(build, system->atom_count, roles, force->method, force->cutoff, NULL),
        .atoms = HX_KEEP(build, system->atom_count, solvated_atom),
    };
    for (int32_t i = 0; i < system->atom_count; i++) {
        gbsa->atoms[i].core = force->particles[i].radius - HX_GBSA_RADIUS_OFFSET;
        gbsa->atoms[i].sphere = gbsa->atoms[i].core * force->particles[i].scale;
    }
    return gbsa;
}

static void add_screening(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    (void)d;
    solvated_atom *atoms = ((hx_cpu_gbsa *)argument)->atoms;
    atoms[i].screening += hx_gbsa_screening(sqrt(r2), atoms[i].core, atoms[j].sphere).energy;
    atoms[j].screening += hx_gbsa_screening(sqrt(r2), atoms[j].core, atoms[i].sphere).energy;
}

static void add_polarisation(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    hx_cpu_gbsa *gbsa = argument;
    solvated_atom *a = &gbsa->atoms[i], *b = &gbsa->atoms[j];
    const double qq = gbsa->prefactor * gbsa->force->particles[i].charge * gbsa->force->particles[j].charge;
    double derivative;
    const hx_pair_term term = hx_gbsa_pair(qq, r2, a->born.value * b->born.value, gbsa->inverse_cutoff, &derivative);
    gbsa->energy += term.energy;
    a->du_dborn += derivative * b->born.value;
    b->du_dborn += derivative * a->born.value;
    if (gbsa->pass->forces)
        hx_pass_add_pair_force(gbsa->pass, i, j, d, term.force_over_r);
}

static double screening_force(const solvated_atom *atom, const solvated_atom *other, double r) {
    return atom->du_dborn * atom->born.derivative * hx_gbsa_screening(r, atom->core, other->sphere).force_over_r;
}

static void add_screening_forces(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    const hx_cpu_gbsa *gbsa = argument;
    const solvated_atom *a = &gbsa->atoms[i], *b = &gbsa->atoms[j];
    hx_pass_add_pair_force(gbsa->pass, i, j, d, screening_force(a, b, sqrt(r2)) + screening_force(b, a, sqrt(r2)));
}

static void add_gbsa(void *evaluator, const hx_pass *pass) {
    hx_cpu_gbsa *gbsa = evaluator;
    gbsa->pass = pass;
    gbsa->energy = 0;
    for (int32_t i = 0; i < gbsa->atom_count; i++)
        gbsa->atoms[i].screening = 0;
    hx_search_sort(gbsa->search, pass->positions, &pass->pbc);
    hx_search_pairs(gbsa->search, HX_PAIRS_ALL, add_screening, gbsa);
    for (int32_t i = 0; i < gbsa->atom_count; i++) {
        const hx_gbsa_particle *particle = &gbsa->force->particles[i];
        solvated_atom *atom = &gbsa->atoms[i];
        atom->born = hx_gbsa_born(atom->screening, particle->radius);
        const hx_gbsa_term self = hx_gbsa_self(gbsa->prefactor * particle->charge * particle->charge, particle->radius,
                                               atom->born.value, gbsa->force->surface_energy);
        gbsa->energy += self.value;
        atom->du_dborn = self.derivative;
    }
    hx_search_pairs(gbsa->search, HX_PAIRS_ALL, add_polarisation, gbsa);
    hx_pass_add_to_all(pass, gbsa->energy);
    if (pass->forces)
        hx_search_pairs(gbsa->search, HX_PAIRS_ALL, add_screening_forces, gbsa);
}

const hx_cpu_force_ops hx_cpu_gbsa_ops = {create_gbsa, add_gbsa};
