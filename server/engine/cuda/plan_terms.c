/* Gathers all that has a fixed list of atoms into sets of terms (kernels/term.cuh). */
#include "engine/cuda/plan.h"

#include "model/support/lists.h"

#include <stdlib.h>
#include <string.h>

/* The order of the packs. A force along a constraint changes nothing, so steps leave the first kind out. */
typedef enum { BORNE_BY_CONSTRAINTS, SAME_IN_ALL_STATES, VARYING, STAGES } stage;

static hx_term_set *add_set(hx_build *build, hx_plan *plan, hx_term_set set) {
    set.first_pack = plan->pack_count;
    set.end_pack = plan->pack_count += hx_divide_up(set.count, HX_PACK);
    const size_t column = hx_round_up(set.count, HX_PACK);
    set.atoms_at = hx_plan_add_integers(build, plan, set.arity * column, -1);
    if (set.in_state) {
        set.parameters_at = plan->state_parameter_count;
        plan->state_parameter_count += set.parameter_count * column;
    } else {
        set.parameters_at = hx_plan_add_reals(build, plan, set.parameter_count * column);
    }
    plan->term_sets[plan->term_set_count] = set;
    return &plan->term_sets[plan->term_set_count++];
}

static void set_atoms(hx_plan *plan, const hx_term_set *set, int32_t index, const int32_t *atoms, int32_t first_atom) {
    for (int k = 0; k < set->arity; k++)
        plan->integers[set->atoms_at + (size_t)k * hx_round_up(set->count, HX_PACK) + index] = first_atom + atoms[k];
}

static void set_parameters(hx_plan *plan, const hx_term_set *set, int32_t index, int first, int count,
                           const double *values) {
    for (int k = 0; k < count; k++)
        plan->reals[set->parameters_at + (size_t)(first + k) * hx_round_up(set->count, HX_PACK) + index] = values[k];
}

/* Neighbouring terms share atoms. In shared memory their atomics would collide, so there they go to different packs. */
static int32_t place_of_term(const hx_plan *plan, int32_t count, int32_t term) {
    const int32_t full_packs = count / HX_PACK;
    if (!plan->resident || term >= full_packs * HX_PACK)
        return term;
    return term % full_packs * HX_PACK + term / full_packs;
}

static void add_formula_terms(hx_build *build, hx_plan *plan, int force) {
    const hx_term_force *terms = hx_terms_of(&plan->system->forces[force]);
    const bool of_centroids = plan->system->forces[force].kind == HX_FORCE_CENTROIDS;
    const int32_t first_atom = of_centroids ? plan->system->atom_count + plan->first_centroids[force] : 0;
    if (terms->count == 0)
        return;
    const hx_term_set *set = add_set(build, plan,
                                     (hx_term_set){.kind = HX_TERMS_OF_FORMULA,
                                                   .force = force,
                                                   .count = terms->count,
                                                   .arity = terms->arity,
                                                   .parameter_count = terms->parameter_count,
                                                   .uses_box = terms->periodic});
    for (int32_t term = 0; term < terms->count; term++) {
        const int32_t index = place_of_term(plan, terms->count, term);
        set_atoms(plan, set, index, terms->atoms + (size_t)term * terms->arity, first_atom);
        if (terms->parameter_count > 0)
            set_parameters(plan, set, index, 0, terms->parameter_count,
                           terms->parameters + (size_t)term * terms->parameter_count);
    }
}

/* ---- NonbondedForce ---- */

typedef struct {
    hx_nonbonded_term *terms;
    size_t count, capacity;
} term_list;

static void append(hx_build *build, term_list *list, int32_t a, int32_t b, int32_t exception) {
    list->terms = hx_scratch_grow(build, list->terms, &list->capacity, list->count + 1, sizeof *list->terms);
    list->terms[list->count++] = (hx_nonbonded_term){{a, b}, exception};
}

static void add_nonbonded_set(hx_build *build, hx_plan *plan, hx_term_kind kind, stage when, const term_list *list) {
    if (list->count == 0)
        return;
    const int32_t count = (int32_t)list->count;
    const bool corrects = kind == HX_TERMS_OF_EXCEPTIONS && plan->pme;
    hx_term_set *set = add_set(build, plan,
                               (hx_term_set){.kind = kind,
                                             .force = plan->system->nonbonded_index,
                                             .count = count,
                                             .arity = 2,
                                             .parameter_count = kind == HX_TERMS_OF_EXCLUSIONS ? 1 : 3 + corrects,
                                             .uses_box = plan->wrapped && plan->nonbonded->exceptions_periodic,
                                             .in_state = when == VARYING});
    hx_nonbonded_term *terms =
        set->in_state ? HX_KEEP(build, count, hx_nonbonded_term) : HX_SCRATCH(build, count, hx_nonbonded_term);
    for (int32_t term = 0; term < count; term++) {
        const int32_t index = kind == HX_TERMS_OF_NONBONDED_PAIRS ? term : place_of_term(plan, count, term);
        terms[index] = list->terms[term];
        set_atoms(plan, set, index, terms[index].atoms, 0);
    }
    if (set->in_state)
        set->nonbonded = terms;
    else
        hx_plan_fill_nonbonded(set, terms, plan->nonbonded->particles, plan->nonbonded->exceptions,
                               plan->reals + set->parameters_at);
}

typedef struct {
    term_list exceptions[STAGES], exclusions[STAGES], pairs[STAGES];
} nonbonded_lists;

static void sort_exceptions(hx_build *build, const hx_plan *plan, nonbonded_lists *lists) {
    const hx_nonbonded_force *force = plan->nonbonded;
    const hx_constraints *constraints = &plan->system->constraints;
    hx_atom_pair *constrained = HX_SCRATCH(build, constraints->count, hx_atom_pair);
    for (int32_t i = 0; i < constraints->count; i++)
        constrained[i] = (hx_atom_pair){{constraints->all[i].atoms[0], constraints->all[i].atoms[1]}};
    const hx_lists partners = hx_lists_of_partners(build, plan->system->atom_count, constrained, constraints->count);
    bool *has_offset = HX_SCRATCH(build, force->exception_count, bool);
    for (int32_t i = 0; i < force->exception_offset_count; i++) {
        const hx_charge_lj scale = force->exception_offsets[i].scale;
        if (scale.charge != 0 || scale.sigma != 0 || scale.epsilon != 0)
            has_offset[force->exception_offsets[i].target] = true;
    }

    for (int32_t i = 0; i < force->exception_count; i++) {
        const int32_t a = force->exception_atoms[i].atoms[0], b = force->exception_atoms[i].atoms[1];
        const bool correction_varies = plan->pme && (hx_plan_is_alchemical(plan, a) || hx_plan_is_alchemical(plan, b));
        const stage when = has_offset[i] || correction_varies ? VARYING : SAME_IN_ALL_STATES;
        const bool borne = when != VARYING && !force->exceptions_periodic && hx_list_holds(&partners, a, b);
        if (has_offset[i] || force->exceptions[i].charge != 0 || force->exceptions[i].epsilon != 0)
            append(build, &lists->exceptions[when], a, b, i);
        else if (correction_varies || (plan->pme && force->particles[a].charge * force->particles[b].charge != 0))
            append(build, &lists->exclusions[borne ? BORNE_BY_CONSTRAINTS : when], a, b, i);
    }
}

/* Pairs go diagonal by diagonal, so that the lanes of a pack add to different atoms. */
static void list_nonbonded_pairs(hx_build *build, const hx_plan *plan, nonbonded_lists *lists) {
    const hx_nonbonded_force *force = plan->nonbonded;
    for (int32_t apart = 1; apart < plan->system->atom_count; apart++) {
        for (int32_t a = 0, b = apart; b < plan->system->atom_count; a++, b++) {
            const hx_charge_lj first = force->particles[a], second = force->particles[b];
            const bool varies = hx_plan_is_alchemical(plan, a) || hx_plan_is_alchemical(plan, b);
            const bool acts = varies || first.charge * second.charge != 0 || first.epsilon * second.epsilon != 0;
            if (acts && !hx_list_holds(&force->exclusions, a, b))
                append(build, &lists->pairs[varies ? VARYING : SAME_IN_ALL_STATES], a, b, -1);
        }
    }
}

/* ---- CustomNonbondedForce in a listed System ---- */

static void add_custom_pairs(hx_build *build, hx_plan *plan, int force) {
    const hx_pair_force *pairs = &plan->system->forces[force].pairs;
    const int32_t atom_count = plan->system->atom_count;
    const hx_pair_classes classes = hx_classify_atoms(build, atom_count, pairs);
    term_list list = {0};
    for (int32_t apart = 1; apart < atom_count; apart++) {
        for (int32_t a = 0, b = apart; b < atom_count; a++, b++) {
            const int32_t weight = classes.weights[classes.of_atom[a] * classes.count + classes.of_atom[b]];
            for (int32_t repeat = 0; repeat < weight && !hx_list_holds(&pairs->exclusions, a, b); repeat++)
                append(build, &list, a, b, -1);
        }
    }
    if (list.count == 0)
        return;
    const int each = pairs->parameter_count;
    const hx_term_set *set = add_set(build, plan,
                                     (hx_term_set){.kind = HX_TERMS_OF_CUSTOM_PAIRS,
                                                   .force = force,
                                                   .count = (int32_t)list.count,
                                                   .arity = 2,
                                                   .parameter_count = 2 * each});
    for (int32_t term = 0; term < set->count; term++) {
        const int32_t *atoms = list.terms[term].atoms;
        set_atoms(plan, set, term, atoms, 0);
        for (int k = 0; k < 2 && each > 0; k++)
            set_parameters(plan, set, term, k * each, each, pairs->parameters + (size_t)atoms[k] * each);
    }
}

static void add_stage(hx_build *build, hx_plan *plan, stage when, const nonbonded_lists *lists) {
    const hx_system *system = plan->system;
    for (int f = 0; f < system->force_count && when != BORNE_BY_CONSTRAINTS; f++) {
        const hx_force *force = &system->forces[f];
        if (hx_terms_of(force) && hx_formula_varies(system, hx_terms_of(force)->formula) == (when == VARYING))
            add_formula_terms(build, plan, f);
        if (force->kind == HX_FORCE_PAIRS && plan->listed &&
            hx_formula_varies(system, force->pairs.formula) == (when == VARYING))
            add_custom_pairs(build, plan, f);
    }
    add_nonbonded_set(build, plan, HX_TERMS_OF_EXCEPTIONS, when, &lists->exceptions[when]);
    add_nonbonded_set(build, plan, HX_TERMS_OF_EXCLUSIONS, when, &lists->exclusions[when]);
    add_nonbonded_set(build, plan, HX_TERMS_OF_NONBONDED_PAIRS, when, &lists->pairs[when]);
}

/* Centres each pack's window (kernels/term.cuh) on the median of its terms' second atoms. */
static void place_windows(hx_build *build, hx_plan *plan) {
    plan->term_windows_at = hx_plan_add_integers(build, plan, plan->pack_count, 0);
    for (const hx_term_set *set = plan->term_sets; set < plan->term_sets + plan->term_set_count; set++) {
        const size_t column_at = set->atoms_at + (set->arity > 1 ? hx_round_up(set->count, HX_PACK) : 0);
        for (int32_t first = 0; first < set->count; first += HX_PACK) {
            const int32_t count = hx_least(set->count - first, HX_PACK);
            int32_t atoms[HX_PACK];
            memcpy(atoms, plan->integers + column_at + first, count * sizeof *atoms);
            qsort(atoms, count, sizeof *atoms, hx_compare_indices);
            plan->integers[plan->term_windows_at + set->first_pack + first / HX_PACK] =
                atoms[count / 2] - HX_TERM_WINDOW / 2;
        }
    }
}

void hx_plan_terms(hx_build *build, hx_plan *plan) {
    plan->term_sets = HX_KEEP(build, (size_t)plan->system->force_count + (size_t)STAGES * 3, hx_term_set);
    nonbonded_lists lists = {0};
    if (plan->nonbonded)
        sort_exceptions(build, plan, &lists);
    if (plan->nonbonded && plan->listed)
        list_nonbonded_pairs(build, plan, &lists);
    add_stage(build, plan, BORNE_BY_CONSTRAINTS, &lists);
    plan->first_felt_pack = plan->pack_count;
    add_stage(build, plan, SAME_IN_ALL_STATES, &lists);
    plan->first_varying_pack = plan->pack_count;
    add_stage(build, plan, VARYING, &lists);
    place_windows(build, plan);
}
