#include "model/motions/bond_graph.h"

#include "base/lists.h"

#include <math.h>

/* In nm. The longest covalent bonds have 0.23. */
static const double SHORTEST_BOND = 0.06, LONGEST_BOND = 0.26;

/* In kJ/mol/nm^2, against stretching. Force fields' bonds have twice this or more, and a pair of opposite charges in
 * contact has a third. A spring that is harmonic is no such pair, and may be softer. */
static const double LEAST_STIFFNESS = 4e4, LEAST_HARMONIC_STIFFNESS = 2e3;

/* A side of a triangle that is so much longer than both others holds an angle, as a Urey-Bradley term does. */
static const double ANGLE_SIDE = 1.25;

enum { MOST_BONDS_OF_AN_ATOM = 12, BISECTIONS = 14 };

typedef struct {
    hx_build *build;
    hx_atom_pair *pairs;
    double *lengths;
    size_t count, pair_capacity, length_capacity;
} bond_list;

static void add_bond(bond_list *list, const int32_t atoms[2], double length) {
    if (atoms[0] == atoms[1] || length < SHORTEST_BOND || length > LONGEST_BOND)
        return;
    list->pairs = hx_scratch_grow(list->build, list->pairs, &list->pair_capacity, list->count + 1, sizeof *list->pairs);
    list->lengths =
        hx_scratch_grow(list->build, list->lengths, &list->length_capacity, list->count + 1, sizeof *list->lengths);
    list->pairs[list->count] = (hx_atom_pair){{atoms[0], atoms[1]}};
    list->lengths[list->count++] = length;
}

typedef struct {
    const hx_formula *formula;
    hx_formula_inputs inputs;
    double *scratch;
} pair_term;

static double slope_at(pair_term term, double distance) {
    double slope = 0;
    term.inputs.measures = &distance;
    hx_formula_evaluate(term.formula, &term.inputs, &slope, term.scratch);
    return slope;
}

/* 0 unless the term has a stiff minimum at a bond's length, which tells a bond from a 1-4 pair or a restraint. */
static double rest_length(pair_term term) {
    const double probe = 0.03;
    double low = SHORTEST_BOND, high = LONGEST_BOND;
    if (!(slope_at(term, low) < 0 && slope_at(term, high) > 0))
        return 0;
    for (int i = 0; i < BISECTIONS; i++)
        *(slope_at(term, (low + high) / 2) < 0 ? &low : &high) = (low + high) / 2;
    const double stretching = slope_at(term, low + probe) / probe, squeezing = -slope_at(term, low - probe) / probe;
    const bool is_harmonic = fabs(stretching - squeezing) < 0.01 * stretching;
    return stretching >= (is_harmonic ? LEAST_HARMONIC_STIFFNESS : LEAST_STIFFNESS) ? low : 0;
}

static void add_terms(bond_list *list, const hx_state *state, const hx_term_force *terms) {
    if (terms->arity != 2 || terms->measure_count != 1 || terms->measures[0].kind != HX_MEASURE_DISTANCE)
        return;
    pair_term term = {.formula = terms->formula,
                      .inputs.globals = state->globals,
                      .scratch = HX_SCRATCH(list->build, hx_formula_scratch_size(terms->formula), double)};
    for (int32_t row = 0; row < terms->count; row++) {
        term.inputs.parameters = terms->parameter_count > 0 ? hx_state_row(state, &terms->table, row) : NULL;
        add_bond(list, terms->atoms + 2 * (size_t)row, rest_length(term));
    }
}

static int32_t find_item(const hx_lists *lists, int32_t list, int32_t item) {
    for (int32_t i = lists->starts[list]; i < lists->starts[list + 1]; i++)
        if (lists->items[i] == item)
            return i;
    return -1;
}

double hx_bond_length(const hx_bond_graph *graph, int32_t a, int32_t b) {
    const int32_t item = find_item(&graph->neighbours, a, b);
    return item < 0 ? 0 : graph->lengths[item];
}

/* A pair that is listed twice is found at its first item, which gets the lesser length. */
static hx_bond_graph make_graph(const bond_list *list, int32_t atom_count) {
    hx_bond_graph graph = {.neighbours =
                               hx_lists_of_partners(list->build, atom_count, list->pairs, (int32_t)list->count),
                           .lengths = HX_KEEP(list->build, 2 * list->count, double)};
    for (size_t i = 0; i < list->count; i++) {
        for (int end = 0; end < 2; end++) {
            const int32_t *atoms = list->pairs[i].atoms;
            double *length = graph.lengths + find_item(&graph.neighbours, atoms[end], atoms[!end]);
            *length = *length > 0 ? fmin(*length, list->lengths[i]) : list->lengths[i];
        }
    }
    return graph;
}

static bool holds_an_angle(const hx_bond_graph *graph, int32_t a, int32_t b) {
    for (int n = 0; n < hx_bond_count(graph, a); n++) {
        const int32_t apex = hx_bonded_atom(graph, a, n);
        const double other = hx_bond_length(graph, apex, b);
        if (other > 0 && hx_bond_length(graph, a, b) > ANGLE_SIDE * fmax(other, hx_bond_length(graph, a, apex)))
            return true;
    }
    return false;
}

/* Leaves out the pairs of molecules that are too large, or that have an atom with too many bonds to be one. */
static void keep_small_molecules(bond_list *list, int32_t atom_count, int32_t listings, int32_t most_atoms) {
    int32_t *sets = hx_sets_create(list->build, atom_count);
    int32_t *sizes = HX_SCRATCH(list->build, atom_count, int32_t),
            *bonds = HX_SCRATCH(list->build, atom_count, int32_t);
    for (const hx_atom_pair *pair = list->pairs; pair < list->pairs + list->count; pair++) {
        hx_sets_join(sets, pair->atoms[0], pair->atoms[1]);
        bonds[pair->atoms[0]]++;
        bonds[pair->atoms[1]]++;
    }
    for (int32_t atom = 0; atom < atom_count; atom++) {
        int32_t *size = &sizes[hx_sets_find(sets, atom)];
        *size = bonds[atom] > listings * MOST_BONDS_OF_AN_ATOM || *size > most_atoms ? most_atoms + 1 : *size + 1;
    }
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        list->pairs[kept] = list->pairs[i];
        list->lengths[kept] = list->lengths[i];
        kept += sizes[hx_sets_find(sets, list->pairs[i].atoms[0])] <= most_atoms;
    }
    list->count = kept;
}

static void add_angles(hx_bond_graph *graph, const hx_term_force *terms) {
    for (const hx_measure *measure = terms->measures; measure < terms->measures + terms->measure_count; measure++) {
        for (int32_t row = 0; row < terms->count && measure->kind == HX_MEASURE_ANGLE; row++) {
            const int32_t *atoms = terms->atoms + (size_t)row * terms->arity, centre = atoms[measure->slots[1]];
            const int32_t a = find_item(&graph->neighbours, centre, atoms[measure->slots[0]]);
            const int32_t b = find_item(&graph->neighbours, centre, atoms[measure->slots[2]]);
            if (a < 0 || b < 0)
                continue;
            graph->angles[a] |= 1U << (b - graph->neighbours.starts[centre]) % 32;
            graph->angles[b] |= 1U << (a - graph->neighbours.starts[centre]) % 32;
        }
    }
}

/* Where no term holds an angle of a bond at all, constraints may do so. */
bool hx_coexist(const hx_bond_graph *graph, int32_t a, int32_t centre, int32_t b) {
    const int32_t to_a = find_item(&graph->neighbours, centre, a), to_b = find_item(&graph->neighbours, centre, b);
    return graph->angles[to_a] == 0 || graph->angles[to_b] == 0 ||
           (graph->angles[to_a] >> (to_b - graph->neighbours.starts[centre]) % 32 & 1);
}

hx_bond_graph hx_find_bonds(hx_build *build, hx_state *const *states, int32_t state_count, int32_t most_atoms) {
    const hx_system *system = states[0]->system;
    bond_list all = {.build = build}, chemical = {.build = build};
    for (int32_t i = 0; i < system->constraints.count; i++)
        add_bond(&all, system->constraints.all[i].atoms, system->constraints.all[i].length);
    for (int32_t k = 0; k < state_count; k++)
        for (int f = 0; f < system->force_count; f++)
            if (system->forces[f].kind == HX_FORCE_TERMS)
                add_terms(&all, states[k], &system->forces[f].terms);
    keep_small_molecules(&all, system->atom_count, state_count + 1, most_atoms);

    const hx_bond_graph graph = make_graph(&all, system->atom_count);
    for (int32_t a = 0; a < system->atom_count; a++) {
        for (int32_t item = graph.neighbours.starts[a]; item < graph.neighbours.starts[a + 1]; item++) {
            const int32_t b = graph.neighbours.items[item];
            if (a < b && !holds_an_angle(&graph, a, b))
                add_bond(&chemical, (int32_t[]){a, b}, graph.lengths[item]);
        }
    }
    hx_bond_graph bonds = make_graph(&chemical, system->atom_count);
    bonds.angles = HX_KEEP(build, 2 * chemical.count, uint32_t);
    for (int f = 0; f < system->force_count; f++)
        if (system->forces[f].kind == HX_FORCE_TERMS)
            add_angles(&bonds, &system->forces[f].terms);
    return bonds;
}

static bool close_ring(const hx_bond_graph *graph, int32_t *path, int length, int size, int64_t *tries) {
    const int32_t end = path[length - 1], before = path[length - 2];
    if (length == size)
        return hx_bond_length(graph, end, path[0]) > 0 && hx_coexist(graph, before, end, path[0]) &&
               hx_coexist(graph, end, path[0], path[1]);
    for (int n = 0; n < hx_bond_count(graph, end) && --*tries > 0; n++) {
        path[length] = hx_bonded_atom(graph, end, n);
        bool may_follow = hx_coexist(graph, before, end, path[length]);
        for (int i = 0; i < length; i++)
            may_follow &= path[i] != path[length];
        if (may_follow && close_ring(graph, path, length + 1, size, tries))
            return true;
    }
    return false;
}

int hx_smallest_ring(const hx_bond_graph *graph, int32_t a, int32_t b, int32_t ring[HX_LARGEST_RING], int64_t *tries) {
    ring[0] = a;
    ring[1] = b;
    for (int size = 3; size <= HX_LARGEST_RING; size++)
        if (close_ring(graph, ring, 2, size, tries))
            return size;
    return 0;
}
