/* The atoms' own parameters: those that every state shares, and each state's for the atoms and terms that vary. */
#include "engine/cuda/plan.h"

#include "physics/real.h"

#include <stdlib.h>
#include <string.h>

enum { PARTICLE_REALS = 4 };

/* Lennard-Jones is least at this multiple of sigma. */
#define R_MIN_OVER_SIGMA 1.122462048309373

static void fill_particle(double *record, hx_charge_lj particle) {
    record[0] = particle.charge;
    record[1] = 0.5 * R_MIN_OVER_SIGMA * particle.sigma;
    record[2] = sqrt(12 * fmax(particle.epsilon, 0));
    record[3] = particle.epsilon != 0;
}

bool hx_plan_is_alchemical(const hx_plan *plan, int32_t atom) {
    return plan->integers[plan->alchemical_index_at + atom] >= 0;
}

void hx_plan_mark_lennard_jones(hx_plan *plan, int32_t atom, bool may_have) {
    if (may_have)
        plan->reals[plan->particles_at + (size_t)atom * PARTICLE_REALS + 3] = 1;
}

static void make_alchemical(hx_plan *plan, int32_t atom, bool may_be_charged, bool may_have_lennard_jones) {
    plan->charged = plan->charged || may_be_charged;
    hx_plan_mark_lennard_jones(plan, atom, may_have_lennard_jones);
    if (!hx_plan_is_alchemical(plan, atom)) {
        plan->integers[plan->alchemical_index_at + atom] = plan->alchemical_count;
        plan->integers[plan->alchemical_atoms_at + plan->alchemical_count++] = atom;
    }
}

static void find_alchemical_atoms(hx_build *build, hx_plan *plan) {
    const hx_nonbonded_force *force = plan->nonbonded;
    const int32_t offset_count = force ? force->particle_offset_count : 0;
    const int32_t varying_count = force ? force->particle_table.varying_count : 0;
    plan->alchemical_index_at = hx_plan_add_integers(build, plan, plan->system->atom_count, -1);
    plan->alchemical_atoms_at = hx_plan_add_integers(build, plan, (size_t)offset_count + varying_count, 0);
    for (int32_t i = 0; i < offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        make_alchemical(plan, offset->target, offset->scale.charge != 0, offset->scale.epsilon != 0);
    }
    for (int32_t i = 0; i < varying_count; i++)
        make_alchemical(plan, force->particle_table.varying_rows[i], true, true);
}

/* Charges that only offsets move are linear in the globals, so a few grids span those of every state. */
static void find_charge_basis(hx_build *build, hx_plan *plan) {
    const hx_nonbonded_force *force = plan->nonbonded;
    int *basis_of = HX_SCRATCH(build, plan->system->global_count, int);
    plan->charge_globals = HX_KEEP(build, plan->system->global_count, int);
    for (int32_t i = 0; i < force->particle_offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        if (offset->scale.charge != 0 && basis_of[offset->global] == 0) {
            plan->charge_globals[plan->charge_basis_count - 1] = offset->global;
            basis_of[offset->global] = plan->charge_basis_count++;
        }
    }
    plan->charge_basis_at = hx_plan_add_reals(build, plan, (size_t)plan->charge_basis_count * plan->alchemical_count);
    double *basis = plan->reals + plan->charge_basis_at;
    for (int32_t i = 0; i < force->particle_offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        const int32_t index = plan->integers[plan->alchemical_index_at + offset->target];
        basis[index] = force->particles[offset->target].charge;
        basis[(size_t)basis_of[offset->global] * plan->alchemical_count + index] += offset->scale.charge;
    }
}

void hx_plan_particles(hx_build *build, hx_plan *plan) {
    const hx_system *system = plan->system;
    plan->inverse_masses_at = hx_plan_add_reals(build, plan, system->atom_count);
    plan->particles_at = hx_plan_add_reals(build, plan, (size_t)system->atom_count * PARTICLE_REALS);
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        plan->reals[plan->inverse_masses_at + atom] = system->masses[atom] > 0 ? 1 / system->masses[atom] : 0;
        if (plan->nonbonded) {
            fill_particle(plan->reals + plan->particles_at + (size_t)atom * PARTICLE_REALS,
                          plan->nonbonded->particles[atom]);
            plan->charged = plan->charged || plan->nonbonded->particles[atom].charge != 0;
        }
    }
    find_alchemical_atoms(build, plan);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        if (plan->reals[plan->particles_at + (size_t)atom * PARTICLE_REALS + 3] != 0)
            plan->has_lennard_jones = true;
    plan->charge_basis_count = 1;
    if (plan->pme && plan->nonbonded->particle_table.varying_count == 0)
        find_charge_basis(build, plan);
}

void hx_plan_fill_nonbonded(const hx_term_set *set, const hx_nonbonded_term *terms, const hx_charge_lj *particles,
                            const hx_charge_lj *exceptions, double *columns) {
    const size_t column = (size_t)(set->end_pack - set->first_pack) * HX_PACK;
    for (int32_t i = 0; i < set->count; i++) {
        const hx_charge_lj a = particles[terms[i].atoms[0]], b = particles[terms[i].atoms[1]];
        const hx_charge_lj mixed = {a.charge * b.charge, (a.sigma + b.sigma) / 2, sqrt(fmax(a.epsilon * b.epsilon, 0))};
        const hx_charge_lj pair = set->kind == HX_TERMS_OF_EXCEPTIONS ? exceptions[terms[i].exception] : mixed;
        const double values[] = {HX_COULOMB * pair.charge, R_MIN_OVER_SIGMA * pair.sigma, 12 * pair.epsilon,
                                 HX_COULOMB * mixed.charge};
        for (int k = 0; k < set->parameter_count; k++)
            columns[k * column + i] = values[k];
    }
}

/* As `struct state` in kernels/replica.cuh, where no array is empty. */
static size_t globals_at(const hx_plan *plan) {
    return (size_t)PARTICLE_REALS * hx_most(1, plan->alchemical_count);
}

static size_t parameters_at(const hx_plan *plan) {
    return globals_at(plan) + hx_most(1, plan->system->global_count);
}

size_t hx_plan_add_state_parameters(hx_build *build, hx_plan *plan, size_t count) {
    if (plan->state_parameter_count + count > INT32_MAX)
        hx_build_fail(build, HX_LIMIT_EXCEEDED, "a state has more parameters than the cuda engine can index");
    plan->state_parameter_count += count;
    return plan->state_parameter_count - count;
}

size_t hx_plan_state_size(const hx_plan *plan) {
    return parameters_at(plan) + plan->state_parameter_count;
}

static hx_status fill_nonbonded_state(const hx_plan *plan, const hx_state *state, double *reals, hx_error *error) {
    hx_charge_lj *particles =
        malloc(((size_t)plan->system->atom_count + plan->nonbonded->exception_count) * sizeof *particles);
    if (!particles)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a state's parameters");
    hx_charge_lj *exceptions = particles + plan->system->atom_count;
    hx_state_particles(state, particles);
    hx_state_exceptions(state, exceptions);
    for (int32_t i = 0; i < plan->alchemical_count; i++)
        fill_particle(reals + (size_t)i * PARTICLE_REALS, particles[plan->integers[plan->alchemical_atoms_at + i]]);
    for (int s = 0; s < plan->term_set_count; s++) {
        const hx_term_set *set = &plan->term_sets[s];
        if (set->nonbonded)
            hx_plan_fill_nonbonded(set, set->nonbonded, particles, exceptions,
                                   reals + parameters_at(plan) + set->parameters_at);
    }
    free(particles);
    return HX_OK;
}

static void fill_pair_tables(const hx_plan *plan, const hx_state *state, double *parameters) {
    for (int f = 0; plan->sorted && f < plan->system->force_count; f++) {
        const hx_parameter_table *table = &plan->system->forces[f].pairs.table;
        if (plan->system->forces[f].kind == HX_FORCE_PAIRS && table->varying_count > 0)
            memcpy(parameters + plan->varying_atoms[f].in_state_at, state->parameters + table->first_varying_value,
                   (size_t)table->varying_count * table->column_count * sizeof *parameters);
    }
}

hx_status hx_plan_fill_state(const hx_plan *plan, const hx_state *state, double *reals, hx_error *error) {
    memset(reals, 0, hx_plan_state_size(plan) * sizeof *reals);
    for (int global = 0; global < plan->system->global_count; global++)
        reals[globals_at(plan) + global] = state->globals[global];
    double *parameters = reals + parameters_at(plan);
    fill_pair_tables(plan, state, parameters);
    bool nonbonded_varies = plan->alchemical_count > 0;
    for (const hx_term_set *set = plan->term_sets; set < plan->term_sets + plan->term_set_count; set++) {
        if (set->nonbonded)
            nonbonded_varies = true;
        else if (set->in_state)
            hx_plan_fill_formula(plan, set, state, parameters + set->parameters_at);
    }
    return nonbonded_varies ? fill_nonbonded_state(plan, state, reals, error) : HX_OK;
}
