#include "engine/cuda/codegen/state_layout.h"

#include "engine/cuda/codegen/particles.h"
#include "engine/cuda/forces/force.h"
#include "engine/cuda/forces/term_layout.h"

#include <stdlib.h>
#include <string.h>

/* As `struct state` in kernels/core/replica.cuh, where no array is empty. */
static size_t globals_at(const hx_layout *layout) {
    return (size_t)HX_PARTICLE_REALS * hx_most(1, layout->alchemical_count);
}

static size_t parameters_at(const hx_layout *layout) {
    return globals_at(layout) + hx_most(1, layout->system->global_count);
}

size_t hx_layout_state_size(const hx_layout *layout) {
    return parameters_at(layout) + layout->state_parameter_count;
}

static hx_status fill_nonbonded_state(const hx_layout *layout, const hx_state *state, double *reals, hx_error *error) {
    hx_charge_lj *particles =
        malloc(((size_t)layout->system->atom_count + layout->nonbonded->exception_count) * sizeof *particles);
    if (!particles)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a state's parameters");
    hx_charge_lj *exceptions = particles + layout->system->atom_count;
    hx_state_particles(state, particles);
    hx_state_exceptions(state, exceptions);
    for (int32_t i = 0; i < layout->alchemical_count; i++)
        hx_layout_fill_particle(reals + (size_t)i * HX_PARTICLE_REALS,
                                particles[layout->integers[layout->alchemical_atoms_at + i]]);
    for (int s = 0; s < layout->term_set_count; s++) {
        const hx_term_set *set = &layout->term_sets[s];
        if (set->nonbonded)
            hx_layout_fill_nonbonded(set, set->nonbonded, particles, exceptions,
                                     reals + parameters_at(layout) + set->parameters_at);
    }
    free(particles);
    return HX_OK;
}

static void fill_pair_tables(const hx_layout *layout, const hx_state *state, double *parameters) {
    for (int f = 0; layout->sorted && f < layout->system->force_count; f++) {
        const hx_parameter_table *table = &layout->system->forces[f].pairs.table;
        if (hx_pairs_of(&layout->system->forces[f]) && table->varying_count > 0)
            memcpy(parameters + layout->varying_atoms[f].in_state_at, state->parameters + table->first_varying_value,
                   (size_t)table->varying_count * table->column_count * sizeof *parameters);
    }
}

hx_status hx_layout_fill_state(const hx_layout *layout, const hx_state *state, double *reals, hx_error *error) {
    memset(reals, 0, hx_layout_state_size(layout) * sizeof *reals);
    for (int global = 0; global < layout->system->global_count; global++)
        reals[globals_at(layout) + global] = state->globals[global];
    double *parameters = reals + parameters_at(layout);
    fill_pair_tables(layout, state, parameters);
    for (int entry = 0; entry < hx_force_table_size; entry++)
        if (hx_force_table[entry].ops->fill_state)
            hx_force_table[entry].ops->fill_state(layout->of_kind[entry], state, parameters);
    bool nonbonded_varies = layout->alchemical_count > 0;
    for (const hx_term_set *set = layout->term_sets; set < layout->term_sets + layout->term_set_count; set++) {
        if (set->nonbonded)
            nonbonded_varies = true;
        else if (set->in_state)
            hx_layout_fill_formula(layout, set, state, parameters + set->parameters_at);
    }
    return nonbonded_varies ? fill_nonbonded_state(layout, state, reals, error) : HX_OK;
}
