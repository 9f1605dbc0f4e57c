#include "model/motions/perturbed.h"

#include "model/forces/atm.h"
#include "model/forces/collective.h"
#include "model/forces/gb_formulas.h"
#include "model/forces/structure.h"

#include <math.h>
#include <string.h>

/* So few rows of a table of terms are a restraint's, and no molecule's force field. */
enum { MOST_RESTRAINT_ROWS = 4 };

typedef struct {
    hx_build *build;
    const hx_system *system;
    hx_state *const *states;
    int32_t state_count;
    bool *varies; /* by global */
    bool *perturbed;
    bool may_be_any; /* a pair force over all atoms, or implicit solvent, reads a global that varies */
} search;

static bool reads_varying_global(const search *in, const hx_formula *formula) {
    for (int global = 0; global < in->system->global_count; global++)
        if (in->varies[global] && hx_formula_reads_global(formula, global))
            return true;
    return false;
}

static bool row_differs(const search *in, const hx_parameter_table *table, int32_t row) {
    for (int32_t k = 1; k < in->state_count && hx_row_varies(table, row); k++)
        if (memcmp(hx_state_row(in->states[0], table, row), hx_state_row(in->states[k], table, row),
                   table->column_count * sizeof(double)) != 0)
            return true;
    return false;
}

static void mark_atom_rows(search *in, const hx_parameter_table *table) {
    for (int32_t i = 0; i < table->varying_count; i++)
        in->perturbed[table->varying_rows[i]] |= row_differs(in, table, table->varying_rows[i]);
}

static void mark(search *in, const int32_t *atoms, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        in->perturbed[atoms[i]] = true;
}

/* The energy's slope in a global over its slope in a measure, at an arbitrary point that `shift` moves. */
static double slope_ratio(const search *in, const hx_term_force *terms, const hx_state *state, int global, int measure,
                          double shift) {
    const double step = 1e-5;
    double *measures = HX_SCRATCH(in->build, 2 * (size_t)terms->measure_count, double);
    double *slopes = measures + terms->measure_count;
    double *globals = HX_SCRATCH(in->build, in->system->global_count, double);
    double *scratch = HX_SCRATCH(in->build, hx_formula_scratch_size(terms->formula), double);
    for (int m = 0; m < terms->measure_count; m++)
        measures[m] = 0.913 + 0.271 * m + shift;
    memcpy(globals, state->globals, in->system->global_count * sizeof *globals);
    const hx_formula_inputs inputs = {measures, terms->parameters, globals};
    globals[global] += step;
    const double above = hx_formula_evaluate(terms->formula, &inputs, slopes, scratch), slope = slopes[measure];
    globals[global] -= 2 * step;
    const double below = hx_formula_evaluate(terms->formula, &inputs, slopes, scratch);
    return (above - below) / step / (slope + slopes[measure]);
}

/* An umbrella's energy is a function of a measure less its centre, so its slopes in the two keep their ratio. */
static bool is_umbrella(const search *in, const hx_term_force *terms) {
    enum { MOST_PROBES = 256 };
    const hx_state *state = in->states[in->state_count / 2];
    int probes = 0;
    for (int global = 0; global < in->system->global_count; global++) {
        const bool may_be_centre = in->varies[global] && hx_formula_reads_global(terms->formula, global);
        for (int m = 0; may_be_centre && m < terms->measure_count && probes++ < MOST_PROBES; m++) {
            const double here = slope_ratio(in, terms, state, global, m, 0);
            const double there = slope_ratio(in, terms, state, global, m, 0.737);
            if (here != 0 && fabs(here - there) < 1e-4 * fabs(here))
                return true;
        }
    }
    return false;
}

static void mark_terms(search *in, const hx_term_force *terms) {
    const bool all = terms->count > 0 && reads_varying_global(in, terms->formula) && !is_umbrella(in, terms);
    const bool by_row = terms->table.varying_count > MOST_RESTRAINT_ROWS;
    for (int32_t row = 0; row < terms->count && (all || by_row); row++)
        if (all || row_differs(in, &terms->table, row))
            mark(in, terms->atoms + (size_t)row * terms->arity, terms->arity);
}

static void mark_nonbonded(search *in, const hx_nonbonded_force *force) {
    for (int32_t i = 0; i < force->particle_offset_count; i++)
        in->perturbed[force->particle_offsets[i].target] |= in->varies[force->particle_offsets[i].global];
    for (int32_t i = 0; i < force->exception_offset_count; i++)
        if (in->varies[force->exception_offsets[i].global])
            mark(in, force->exception_atoms[force->exception_offsets[i].target].atoms, 2);
    mark_atom_rows(in, &force->particle_table);
}

/* Of an interaction group, the smaller set is the solute and the larger its surroundings. */
static void mark_pairs(search *in, const hx_pair_force *pairs) {
    mark_atom_rows(in, &pairs->table);
    if (!reads_varying_global(in, pairs->formula))
        return;
    in->may_be_any |= pairs->group_count == 0;
    for (const hx_interaction_group *group = pairs->groups; group < pairs->groups + pairs->group_count; group++) {
        const int smaller = group->sizes[1] < group->sizes[0];
        mark(in, group->sets[smaller], group->sizes[smaller]);
    }
}

static void mark_implicit_solvent(search *in, const hx_custom_gb_force *gb) {
    for (int global = 0; global < in->system->global_count; global++)
        in->may_be_any |= in->varies[global] && hx_gb_reads_global(gb->formulas, global);
}

/* The force's formula is to its variables what a term's is to its measures. Centroids mark no atom here either. */
static void mark_collective(search *in, const hx_collective_force *collective) {
    const hx_term_force as_term = {.formula = collective->formula, .measure_count = collective->variable_count};
    const bool all = reads_varying_global(in, collective->formula) && !is_umbrella(in, &as_term);
    for (int v = 0; v < collective->variable_count; v++) {
        const hx_force *force = &collective->variables[v].force;
        if (!collective->variables[v].is_read)
            continue;
        if (all && force->kind == HX_FORCE_STRUCTURE)
            mark(in, force->structure->atoms, force->structure->count);
        else if (all && force->kind == HX_FORCE_TERMS)
            mark(in, force->terms.atoms, force->terms.count * force->terms.arity);
        else if (force->kind == HX_FORCE_TERMS)
            mark_terms(in, &force->terms);
    }
}

static void mark_displaced(search *in, const hx_atm_force *atm) {
    for (int32_t i = 0; i < atm->displaced_count; i++)
        in->perturbed[atm->displaced[i].atom] = true;
}

bool *hx_find_perturbed_atoms(hx_build *build, hx_state *const *states, int32_t state_count) {
    const hx_system *system = states[0]->system;
    search in = {.build = build,
                 .system = system,
                 .states = states,
                 .state_count = state_count,
                 .varies = HX_SCRATCH(build, system->global_count, bool),
                 .perturbed = HX_SCRATCH(build, system->atom_count, bool)};
    for (int32_t k = 1; k < state_count; k++)
        for (int global = 0; global < system->global_count; global++)
            in.varies[global] |= states[k]->globals[global] != states[0]->globals[global];
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++) {
        if (force->kind == HX_FORCE_NONBONDED)
            mark_nonbonded(&in, &force->nonbonded);
        else if (force->kind == HX_FORCE_PAIRS)
            mark_pairs(&in, &force->pairs);
        else if (force->kind == HX_FORCE_CUSTOM_GB)
            mark_implicit_solvent(&in, &force->custom_gb);
    }
    if (system->atm && reads_varying_global(&in, system->atm->formula))
        mark_displaced(&in, system->atm);
    /* Beside a change of charges or sizes, other terms that change are restraints, and would bring in the receptor. */
    const bool has_any = memchr(in.perturbed, true, system->atom_count);
    for (const hx_force *force = system->forces; force < system->forces + system->force_count && !has_any; force++) {
        if (force->kind == HX_FORCE_TERMS)
            mark_terms(&in, &force->terms);
        else if (force->kind == HX_FORCE_COLLECTIVE)
            mark_collective(&in, force->collective);
    }
    if (in.may_be_any && !memchr(in.perturbed, true, system->atom_count))
        memset(in.perturbed, true, system->atom_count);
    return in.perturbed;
}
