#include "engine/cuda/codegen/particles.h"

#include "engine/cuda/codegen/tables.h"
#include "model/forces/ljpme.h"
#include "physics/real.h"

/* Lennard-Jones is least at this multiple of sigma. */
#define R_MIN_OVER_SIGMA 1.122462048309373

void hx_layout_fill_particle(double *record, hx_charge_lj particle) {
    record[0] = particle.charge;
    record[1] = 0.5 * R_MIN_OVER_SIGMA * particle.sigma;
    record[2] = sqrt(12 * fmax(particle.epsilon, 0));
    record[3] = particle.epsilon != 0;
}

bool hx_layout_is_alchemical(const hx_layout *layout, int32_t atom) {
    return layout->integers[layout->alchemical_index_at + atom] >= 0;
}

void hx_layout_mark_lennard_jones(hx_layout *layout, int32_t atom, bool may_have) {
    if (may_have)
        layout->reals[layout->particles_at + (size_t)atom * HX_PARTICLE_REALS + 3] = 1;
}

static void make_alchemical(hx_layout *layout, int32_t atom, bool may_be_charged, bool may_have_lennard_jones) {
    layout->charged = layout->charged || may_be_charged;
    hx_layout_mark_lennard_jones(layout, atom, may_have_lennard_jones);
    if (!hx_layout_is_alchemical(layout, atom)) {
        layout->integers[layout->alchemical_index_at + atom] = layout->alchemical_count;
        layout->integers[layout->alchemical_atoms_at + layout->alchemical_count++] = atom;
    }
}

static void find_alchemical_atoms(hx_build *build, hx_layout *layout) {
    const hx_nonbonded_force *force = layout->nonbonded;
    const int32_t offset_count = force ? force->particle_offset_count : 0;
    const int32_t varying_count = force ? force->particle_table.varying_count : 0;
    layout->alchemical_index_at = hx_layout_add_integers(build, layout, layout->system->atom_count, -1);
    layout->alchemical_atoms_at = hx_layout_add_integers(build, layout, (size_t)offset_count + varying_count, 0);
    for (int32_t i = 0; i < offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        make_alchemical(layout, offset->target, offset->scale.charge != 0, offset->scale.epsilon != 0);
    }
    for (int32_t i = 0; i < varying_count; i++)
        make_alchemical(layout, force->particle_table.varying_rows[i], true, true);
}

/* Charges that only offsets move are linear in the globals, so a few grids span those of every state. */
static void find_charge_basis(hx_build *build, hx_layout *layout) {
    const hx_nonbonded_force *force = layout->nonbonded;
    int *basis_of = HX_SCRATCH(build, layout->system->global_count, int);
    layout->charge_globals = HX_KEEP(build, layout->system->global_count, int);
    for (int32_t i = 0; i < force->particle_offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        if (offset->scale.charge != 0 && basis_of[offset->global] == 0) {
            layout->charge_globals[layout->charge_basis_count - 1] = offset->global;
            basis_of[offset->global] = layout->charge_basis_count++;
        }
    }
    layout->charge_basis_at =
        hx_layout_add_reals(build, layout, (size_t)layout->charge_basis_count * layout->alchemical_count);
    double *basis = layout->reals + layout->charge_basis_at;
    for (int32_t i = 0; i < force->particle_offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        const int32_t index = layout->integers[layout->alchemical_index_at + offset->target];
        basis[index] = force->particles[offset->target].charge;
        basis[(size_t)basis_of[offset->global] * layout->alchemical_count + index] += offset->scale.charge;
    }
}

void hx_layout_particles(hx_build *build, hx_layout *layout) {
    const hx_system *system = layout->system;
    layout->inverse_masses_at = hx_layout_add_reals(build, layout, system->atom_count);
    layout->particles_at = hx_layout_add_reals(build, layout, (size_t)system->atom_count * HX_PARTICLE_REALS);
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        layout->reals[layout->inverse_masses_at + atom] = system->masses[atom] > 0 ? 1 / system->masses[atom] : 0;
        if (layout->nonbonded) {
            hx_layout_fill_particle(layout->reals + layout->particles_at + (size_t)atom * HX_PARTICLE_REALS,
                                    layout->nonbonded->particles[atom]);
            layout->charged = layout->charged || layout->nonbonded->particles[atom].charge != 0;
        }
    }
    find_alchemical_atoms(build, layout);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        if (layout->reals[layout->particles_at + (size_t)atom * HX_PARTICLE_REALS + 3] != 0)
            layout->has_lennard_jones = true;
    layout->charge_basis_count = 1;
    if (layout->pme && layout->nonbonded->particle_table.varying_count == 0)
        find_charge_basis(build, layout);
}

void hx_layout_fill_nonbonded(const hx_term_set *set, const hx_nonbonded_term *terms, const hx_charge_lj *particles,
                              const hx_charge_lj *exceptions, double *columns) {
    const size_t column = (size_t)(set->end_pack - set->first_pack) * HX_PACK;
    for (int32_t i = 0; i < set->count; i++) {
        const hx_charge_lj a = particles[terms[i].atoms[0]], b = particles[terms[i].atoms[1]];
        const hx_charge_lj mixed = {a.charge * b.charge, (a.sigma + b.sigma) / 2, sqrt(fmax(a.epsilon * b.epsilon, 0))};
        const hx_charge_lj pair = set->kind == HX_TERMS_OF_EXCEPTIONS ? exceptions[terms[i].exception] : mixed;
        const double values[] = {HX_COULOMB * pair.charge, R_MIN_OVER_SIGMA * pair.sigma, 12 * pair.epsilon,
                                 HX_COULOMB * mixed.charge};
        for (int k = 0; k < set->parameter_count - set->undoes_dispersion; k++)
            columns[k * column + i] = values[k];
        if (set->undoes_dispersion)
            columns[(set->parameter_count - 1) * column + i] = hx_dispersion_strength(a) * hx_dispersion_strength(b);
    }
}
