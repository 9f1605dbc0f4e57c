#include "engine/cuda/forces/term_layout.h"

#include "base/lists.h"
#include "engine/cuda/codegen/formulas.h"
#include "engine/cuda/codegen/particles.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"

#include <stdlib.h>
#include <string.h>

/* The order of the packs. A force along a constraint changes nothing, so steps leave the first kind out. */
typedef enum { ALONG_CONSTRAINTS, SAME_IN_ALL_STATES, VARYING, STAGES } stage;

static hx_term_set *add_set(hx_build *build, hx_layout *layout, hx_term_set set) {
    set.first_pack = layout->pack_count;
    set.end_pack = layout->pack_count += hx_divide_up(set.count, HX_PACK);
    const size_t column = hx_round_up(set.count, HX_PACK);
    set.atoms_at = hx_layout_add_integers(build, layout, set.arity * column, -1);
    if (set.in_state) {
        set.parameters_at = hx_layout_add_state_parameters(build, layout, set.parameter_count * column);
    } else {
        set.parameters_at = hx_layout_add_reals(build, layout, set.parameter_count * column);
    }
    layout->term_sets[layout->term_set_count] = set;
    return &layout->term_sets[layout->term_set_count++];
}

static void set_atoms(hx_layout *layout, const hx_term_set *set, int32_t index, const int32_t *atoms,
                      int32_t first_atom) {
    for (int k = 0; k < set->arity; k++)
        layout->integers[set->atoms_at + (size_t)k * hx_round_up(set->count, HX_PACK) + index] = first_atom + atoms[k];
}

/* One row of a table goes to the columns from `first` on. */
static void fill_term(const hx_term_set *set, int32_t index, int first, const hx_parameter_table *table, int32_t row,
                      const hx_state *state, double *columns) {
    for (int k = 0; k < table->column_count; k++)
        columns[(size_t)(first + k) * hx_round_up(set->count, HX_PACK) + index] =
            state ? hx_state_row(state, table, row)[k] : table->values[(size_t)row * table->column_count + k];
}

void hx_layout_fill_formula(const hx_layout *layout, const hx_term_set *set, const hx_state *state, double *columns) {
    const hx_force *force = &layout->system->forces[set->force];
    for (int32_t index = 0; index < set->count; index++) {
        if (set->kind == HX_TERMS_OF_FORMULA)
            fill_term(set, index, 0, &hx_terms_of(force)->table, set->rows[index], state, columns);
        for (int side = 0; set->kind == HX_TERMS_OF_CUSTOM_PAIRS && side < 2; side++) {
            const int32_t atom =
                layout->integers[set->atoms_at + (size_t)side * hx_round_up(set->count, HX_PACK) + index];
            fill_term(set, index, side * force->pairs.parameter_count, &force->pairs.table, atom, state, columns);
        }
    }
}

/* A force's terms form up to two sets: those whose parameters all states share, and those that each state holds. */
typedef struct {
    int32_t count;
    int32_t *terms;
} term_choice;

/* A second set costs a second copy of the formula's code and a half-empty pack, so a few shared terms go along with
 * those that vary. */
static term_choice choose_terms(hx_build *build, const bool *varies, int32_t count, bool in_state) {
    enum { FEW_TERMS = 8 * HX_PACK };
    int32_t varying = 0;
    for (int32_t term = 0; term < count; term++)
        varying += varies[term];
    const bool all_in_state = varying > 0 && count - varying <= hx_most(varying, FEW_TERMS);
    term_choice choice = {0, HX_SCRATCH(build, count, int32_t)};
    for (int32_t term = 0; term < count; term++)
        if ((all_in_state || varies[term]) == in_state)
            choice.terms[choice.count++] = term;
    return choice;
}

/* Neighbouring terms share atoms. In shared memory their atomics would collide, so there they go to different packs. */
static int32_t index_of_term(const hx_layout *layout, int32_t count, int32_t term) {
    const int32_t full_packs = count / HX_PACK;
    if (!layout->resident || term >= full_packs * HX_PACK)
        return term;
    return term % full_packs * HX_PACK + term / full_packs;
}

static void add_formula_terms(hx_build *build, hx_layout *layout, int force, bool in_state) {
    const hx_term_force *terms = hx_terms_of(&layout->system->forces[force]);
    const int32_t first_atom = layout->first_points[force];
    bool *varies = HX_SCRATCH(build, terms->count, bool);
    for (int32_t i = 0; i < terms->table.varying_count; i++)
        varies[terms->table.varying_rows[i]] = true;
    const term_choice choice = choose_terms(build, varies, terms->count, in_state);
    if (choice.count == 0)
        return;
    int32_t *rows = HX_KEEP(build, choice.count, int32_t);
    const hx_term_set *set = add_set(build, layout,
                                     (hx_term_set){.kind = HX_TERMS_OF_FORMULA,
                                                   .force = force,
                                                   .count = choice.count,
                                                   .arity = terms->arity,
                                                   .parameter_count = terms->parameter_count,
                                                   .uses_box = terms->periodic,
                                                   .in_state = in_state,
                                                   .rows = rows});
    for (int32_t term = 0; term < choice.count; term++) {
        const int32_t index = index_of_term(layout, choice.count, term);
        rows[index] = choice.terms[term];
        set_atoms(layout, set, index, terms->atoms + (size_t)rows[index] * terms->arity, first_atom);
    }
    if (!in_state)
        hx_layout_fill_formula(layout, set, NULL, layout->reals + set->parameters_at);
}

/* ---- NonbondedForce ---- */

static bool list_holds(const hx_lists *lists, int32_t list, int32_t item) {
    for (int32_t i = lists->starts[list]; i < lists->starts[list + 1]; i++)
        if (lists->items[i] == item)
            return true;
    return false;
}

typedef struct {
    hx_nonbonded_term *terms;
    size_t count, capacity;
} term_list;

static void append(hx_build *build, term_list *list, int32_t a, int32_t b, int32_t exception) {
    list->terms = hx_scratch_grow(build, list->terms, &list->capacity, list->count + 1, sizeof *list->terms);
    list->terms[list->count++] = (hx_nonbonded_term){{a, b}, exception};
}

static void add_nonbonded_set(hx_build *build, hx_layout *layout, hx_term_kind kind, stage when,
                              const term_list *list) {
    if (list->count == 0)
        return;
    const int32_t count = (int32_t)list->count;
    const bool corrects = kind == HX_TERMS_OF_EXCEPTIONS && layout->pme;
    hx_term_set *set =
        add_set(build, layout,
                (hx_term_set){.kind = kind,
                              .force = layout->system->nonbonded_index,
                              .count = count,
                              .arity = 2,
                              .parameter_count = (kind == HX_TERMS_OF_EXCLUSIONS ? 1 : 3 + corrects) + layout->ljpme,
                              .undoes_dispersion = layout->ljpme,
                              .uses_box = layout->wrapped && layout->nonbonded->exceptions_periodic,
                              .in_state = when == VARYING});
    hx_nonbonded_term *terms =
        set->in_state ? HX_KEEP(build, count, hx_nonbonded_term) : HX_SCRATCH(build, count, hx_nonbonded_term);
    for (int32_t term = 0; term < count; term++) {
        const int32_t index = kind == HX_TERMS_OF_NONBONDED_PAIRS ? term : index_of_term(layout, count, term);
        terms[index] = list->terms[term];
        set_atoms(layout, set, index, terms[index].atoms, 0);
    }
    if (set->in_state)
        set->nonbonded = terms;
    else
        hx_layout_fill_nonbonded(set, terms, layout->nonbonded->particles, layout->nonbonded->exceptions,
                                 layout->reals + set->parameters_at);
}

typedef struct {
    term_list exceptions[STAGES], exclusions[STAGES], pairs[STAGES];
} nonbonded_lists;

static void sort_exceptions(hx_build *build, const hx_layout *layout, nonbonded_lists *lists) {
    const hx_nonbonded_force *force = layout->nonbonded;
    const hx_constraints *constraints = &layout->system->constraints;
    hx_atom_pair *constrained = HX_SCRATCH(build, constraints->count, hx_atom_pair);
    for (int32_t i = 0; i < constraints->count; i++)
        constrained[i] = (hx_atom_pair){{constraints->all[i].atoms[0], constraints->all[i].atoms[1]}};
    const hx_lists partners = hx_lists_of_partners(build, layout->system->atom_count, constrained, constraints->count);
    bool *varies = HX_SCRATCH(build, force->exception_count, bool);
    for (int32_t i = 0; i < force->exception_offset_count; i++) {
        const hx_charge_lj scale = force->exception_offsets[i].scale;
        if (scale.charge != 0 || scale.sigma != 0 || scale.epsilon != 0)
            varies[force->exception_offsets[i].target] = true;
    }
    for (int32_t i = 0; i < force->exception_table.varying_count; i++)
        varies[force->exception_table.varying_rows[i]] = true;

    for (int32_t i = 0; i < force->exception_count; i++) {
        const int32_t a = force->exception_atoms[i].atoms[0], b = force->exception_atoms[i].atoms[1];
        const bool correction_varies =
            layout->pme && (hx_layout_is_alchemical(layout, a) || hx_layout_is_alchemical(layout, b));
        const stage when = varies[i] || correction_varies ? VARYING : SAME_IN_ALL_STATES;
        const bool is_constrained = when != VARYING && !force->exceptions_periodic && list_holds(&partners, a, b) &&
                                    (!layout->pairs_in_atm || hx_atm_moves_alike(layout->system->atm, a, b));
        const bool is_on_mesh = (layout->pme && force->particles[a].charge * force->particles[b].charge != 0) ||
                                (layout->ljpme && force->particles[a].epsilon * force->particles[b].epsilon != 0);
        if (varies[i] || force->exceptions[i].charge != 0 || force->exceptions[i].epsilon != 0)
            append(build, &lists->exceptions[when], a, b, i);
        else if (correction_varies || is_on_mesh)
            append(build, &lists->exclusions[is_constrained ? ALONG_CONSTRAINTS : when], a, b, i);
    }
}

/* Pairs go diagonal by diagonal, so that the lanes of a pack add to different atoms. */
static void list_nonbonded_pairs(hx_build *build, const hx_layout *layout, nonbonded_lists *lists) {
    const hx_nonbonded_force *force = layout->nonbonded;
    for (int32_t apart = 1; apart < layout->system->atom_count; apart++) {
        for (int32_t a = 0, b = apart; b < layout->system->atom_count; a++, b++) {
            const hx_charge_lj first = force->particles[a], second = force->particles[b];
            const bool varies = hx_layout_is_alchemical(layout, a) || hx_layout_is_alchemical(layout, b);
            const bool acts = varies || first.charge * second.charge != 0 || first.epsilon * second.epsilon != 0;
            if (acts && !list_holds(&force->exclusions, a, b))
                append(build, &lists->pairs[varies ? VARYING : SAME_IN_ALL_STATES], a, b, -1);
        }
    }
}

/* ---- CustomNonbondedForce in a listed System ---- */

static term_list list_custom_pairs(hx_build *build, int32_t atom_count, const hx_pair_force *pairs) {
    const hx_pair_classes classes = hx_classify_atoms(build, atom_count, pairs);
    term_list list = {0};
    for (int32_t apart = 1; apart < atom_count; apart++) {
        for (int32_t a = 0, b = apart; b < atom_count; a++, b++) {
            const int32_t weight = classes.weights[classes.of_atom[a] * classes.count + classes.of_atom[b]];
            for (int32_t repeat = 0; repeat < weight && !list_holds(&pairs->exclusions, a, b); repeat++)
                append(build, &list, a, b, -1);
        }
    }
    return list;
}

static void add_custom_pairs(hx_build *build, hx_layout *layout, int force, bool in_state) {
    const hx_pair_force *pairs = &layout->system->forces[force].pairs;
    const term_list list = list_custom_pairs(build, layout->system->atom_count, pairs);
    bool *varies = HX_SCRATCH(build, list.count, bool);
    for (size_t i = 0; i < list.count; i++)
        varies[i] = hx_row_varies(&pairs->table, list.terms[i].atoms[0]) ||
                    hx_row_varies(&pairs->table, list.terms[i].atoms[1]);
    const term_choice choice = choose_terms(build, varies, (int32_t)list.count, in_state);
    if (choice.count == 0)
        return;
    const hx_term_set *set = add_set(build, layout,
                                     (hx_term_set){.kind = HX_TERMS_OF_CUSTOM_PAIRS,
                                                   .force = force,
                                                   .count = choice.count,
                                                   .arity = 2,
                                                   .parameter_count = 2 * pairs->parameter_count,
                                                   .in_state = in_state});
    for (int32_t term = 0; term < set->count; term++)
        set_atoms(layout, set, term, list.terms[choice.terms[term]].atoms, 0);
    if (!in_state)
        hx_layout_fill_formula(layout, set, NULL, layout->reals + set->parameters_at);
}

static void add_formula_force(hx_build *build, hx_layout *layout, int f, stage when) {
    const hx_force *force = &layout->system->forces[f];
    const hx_term_force *terms = hx_terms_of(force);
    if (!terms && !(hx_pairs_of(force) && layout->listed))
        return;
    void (*const add)(hx_build *, hx_layout *, int, bool) = terms ? add_formula_terms : add_custom_pairs;
    if (hx_formula_varies(layout->system, terms ? terms->formula : force->pairs.formula) == (when == VARYING))
        add(build, layout, f, false);
    if (when == VARYING && (terms ? &terms->table : &force->pairs.table)->varying_count > 0)
        add(build, layout, f, true);
}

static void add_stage(hx_build *build, hx_layout *layout, stage when, const nonbonded_lists *lists) {
    for (int f = 0; f < layout->system->force_count && when != ALONG_CONSTRAINTS; f++)
        add_formula_force(build, layout, f, when);
    add_nonbonded_set(build, layout, HX_TERMS_OF_EXCEPTIONS, when, &lists->exceptions[when]);
    add_nonbonded_set(build, layout, HX_TERMS_OF_EXCLUSIONS, when, &lists->exclusions[when]);
    add_nonbonded_set(build, layout, HX_TERMS_OF_NONBONDED_PAIRS, when, &lists->pairs[when]);
}

/* Centres each pack's window (kernels/forces/term.cuh) on the median of its terms' second atoms. */
static void centre_windows(hx_build *build, hx_layout *layout) {
    layout->term_windows_at = hx_layout_add_integers(build, layout, layout->pack_count, 0);
    for (const hx_term_set *set = layout->term_sets; set < layout->term_sets + layout->term_set_count; set++) {
        const size_t column_at = set->atoms_at + (set->arity > 1 ? hx_round_up(set->count, HX_PACK) : 0);
        for (int32_t first = 0; first < set->count; first += HX_PACK) {
            const int32_t count = hx_least(set->count - first, HX_PACK);
            int32_t atoms[HX_PACK];
            memcpy(atoms, layout->integers + column_at + first, count * sizeof *atoms);
            qsort(atoms, count, sizeof *atoms, hx_compare_indices);
            layout->integers[layout->term_windows_at + set->first_pack + first / HX_PACK] =
                atoms[count / 2] - HX_TERM_WINDOW / 2;
        }
    }
}

void hx_layout_terms(hx_build *build, hx_layout *layout) {
    layout->term_sets = HX_KEEP(build, 2 * (size_t)layout->system->force_count + (size_t)STAGES * 3, hx_term_set);
    nonbonded_lists lists = {0};
    if (layout->nonbonded)
        sort_exceptions(build, layout, &lists);
    if (layout->nonbonded && layout->listed)
        list_nonbonded_pairs(build, layout, &lists);
    add_stage(build, layout, ALONG_CONSTRAINTS, &lists);
    layout->first_stepped_pack = layout->pack_count;
    add_stage(build, layout, SAME_IN_ALL_STATES, &lists);
    layout->first_varying_pack = layout->pack_count;
    add_stage(build, layout, VARYING, &lists);
    centre_windows(build, layout);
}
