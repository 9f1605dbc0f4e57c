#include "sampling/recording/umbrellas.h"

#include "model/forces/collective.h"

#include <string.h>

typedef struct {
    hx_state *const *states;
    int32_t count;
} ladder;

static bool global_differs(ladder in, int global) {
    for (int32_t s = 1; s < in.count; s++)
        if (in.states[s]->globals[global] != in.states[0]->globals[global])
            return true;
    return false;
}

static bool table_differs(ladder in, const hx_parameter_table *table) {
    const size_t at = table->first_varying_value, count = (size_t)table->varying_count * table->column_count;
    for (int32_t s = 1; s < in.count; s++)
        for (size_t i = at; i < at + count; i++)
            if (in.states[s]->parameters[i] != in.states[0]->parameters[i])
                return true;
    return false;
}

/* A copy of the force with only its rows that vary. */
static hx_force varying_rows_of(hx_build *build, hx_force force) {
    hx_term_force *terms = (hx_term_force *)hx_variable_terms(&force);
    hx_parameter_table *table = &terms->table;
    int32_t *atoms = HX_KEEP(build, (size_t)table->varying_count * terms->arity, int32_t);
    int32_t *places = HX_KEEP(build, table->varying_count, int32_t);
    for (int32_t place = 0; place < table->varying_count; place++) {
        memcpy(atoms + (size_t)place * terms->arity, terms->atoms + (size_t)table->varying_rows[place] * terms->arity,
               terms->arity * sizeof *atoms);
        places[place] = place;
    }
    terms->atoms = atoms;
    terms->count = table->row_count = table->varying_count;
    table->varying_rows = table->varying_places = places;
    return force;
}

static bool reads_any(const hx_force *force, const int *globals, int count) {
    for (int i = 0; i < count; i++)
        if (hx_variable_reads_global(force, globals[i]))
            return true;
    return false;
}

hx_umbrellas hx_find_umbrellas(hx_build *build, hx_state *const *states, int32_t state_count) {
    const ladder in = {states, state_count};
    const hx_system *system = states[0]->system;
    int *differing = HX_SCRATCH(build, system->global_count, int), differing_count = 0;
    for (int global = 0; global < system->global_count; global++) {
        if (!global_differs(in, global))
            continue;
        if (system->acts_beyond_terms[global])
            return (hx_umbrellas){0};
        differing[differing_count++] = global;
    }
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        if (!hx_variable_terms(&system->forces[table->force]) && table_differs(in, table))
            return (hx_umbrellas){0};
    }
    hx_umbrellas found = {.forces = HX_KEEP(build, system->force_count, hx_force)};
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++) {
        const hx_term_force *terms = hx_variable_terms(force);
        if (reads_any(force, differing, differing_count))
            found.forces[found.count++] = *force;
        else if (terms && table_differs(in, &terms->table))
            found.forces[found.count++] = varying_rows_of(build, *force);
        if (found.count > 0 && found.forces[found.count - 1].in_atm)
            return (hx_umbrellas){0};
    }
    return found;
}
