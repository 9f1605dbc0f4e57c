/* CustomNonbondedForce. */
#include "base/lists.h"
#include "model/expression/program.h"
#include "model/forces/long_range.h"
#include "model/openmm/reader.h"

#include <stdlib.h>
#include <string.h>

static int32_t *read_set(hx_reader *reader, const hx_element *list, int32_t *size) {
    int32_t *atoms = HX_KEEP(reader->build, list->child_count, int32_t), *next = atoms;
    for (const hx_element *item = list->children; item; item = item->next)
        *next++ = hx_reader_atom(reader, item, "index");
    qsort(atoms, list->child_count, sizeof *atoms, hx_compare_indices);
    for (int32_t i = 0; i < list->child_count; i++)
        if (i == 0 || atoms[i] != atoms[*size - 1])
            atoms[(*size)++] = atoms[i];
    return atoms;
}

static void read_groups(hx_reader *reader, const hx_element *list, hx_pair_force *force) {
    static const char *const sets[] = {"Set1", "Set2"};
    force->group_count = list->child_count;
    hx_interaction_group *group = force->groups = HX_KEEP(reader->build, list->child_count, hx_interaction_group);
    for (const hx_element *item = list->children; item; item = item->next, group++)
        for (int side = 0; side < 2; side++)
            group->sets[side] = read_set(reader, hx_xml_child(reader->build, item, sets[side]), &group->sizes[side]);
}

/* ---- The expression ---- */

static void define_parameters(hx_scope *scope, const hx_pair_force *force, int side, const char *suffix) {
    for (int i = 0; i < force->parameter_count; i++)
        hx_scope_define(scope, hx_scratch_format(scope->graph->build, "%s%s", force->parameter_names[i], suffix),
                        hx_graph_leaf(scope->graph, HX_OP_PARAMETER, side * force->parameter_count + i));
}

/* A computed value is written out in place, for each of the two particles. `outer` has only globals and functions. */
static hx_node_id parse_computed_value(hx_reader *reader, const hx_scope *outer, const hx_element *element,
                                       const hx_pair_force *force, int side) {
    hx_scope scope = hx_scope_copy(outer);
    define_parameters(&scope, force, side, "");
    return hx_reader_expression(reader, &scope, element, "expression");
}

static hx_node_id parse_energy(hx_reader *reader, const hx_scope *outer, const hx_element *element,
                               const hx_pair_force *force) {
    enum { MAX_COMPUTED_VALUES = 64 };
    static const char *const suffixes[] = {"1", "2"};
    const hx_element *computed = hx_xml_optional_child(element, "ComputedValues");
    if (computed->child_count > MAX_COMPUTED_VALUES)
        hx_xml_fail(reader->build, computed, HX_LIMIT_EXCEEDED, "%d computed values are past the limit of %d",
                    computed->child_count, MAX_COMPUTED_VALUES);
    hx_scope scope = hx_scope_copy(outer);
    for (int side = 0; side < 2; side++) {
        define_parameters(&scope, force, side, suffixes[side]);
        for (const hx_element *item = computed->children; item; item = item->next) {
            const char *name = hx_xml_text(reader->build, item, "name");
            hx_scope_define(&scope, hx_scratch_format(reader->build, "%s%s", name, suffixes[side]),
                            parse_computed_value(reader, outer, item, force, side));
        }
    }
    hx_scope_define(&scope, "r", hx_graph_leaf(scope.graph, HX_OP_MEASURE, 0));
    return hx_reader_expression(reader, &scope, element, "energy");
}

/* ---- Inert atoms ---- */

/* An atom is inert if its parameters alone, on either side of the pair, show the energy to be zero. The search may
 * give up, since an inert atom that it misses only costs time. */
static void find_inert_atoms(hx_reader *reader, const hx_graph *graph, hx_node_id energy, hx_atom_classes *classes,
                             hx_pair_force *force) {
    const int count = force->parameter_count;
    const int32_t *uses = hx_graph_count_uses(graph, &energy, 1);
    double *values = HX_SCRATCH(reader->build, energy + 1, double);
    double *row = HX_SCRATCH(reader->build, 3 * count, double); /* unknown, the class's, unknown */
    for (int i = 0; i < 3 * count; i++)
        row[i] = NAN;
    classes->inert = HX_SCRATCH(reader->build, classes->rows.count, bool);
    for (int32_t c = 0; c < classes->rows.count && reader->inert_work_left > 0; c++) {
        memcpy(row + count, classes->rows.keys[c].bytes, count * sizeof *row);
        classes->inert[c] = true;
        for (int side = 0; side < 2 && classes->inert[c]; side++) {
            hx_graph_deduce(graph, uses, energy, &(hx_formula_inputs){.parameters = row + side * count}, values);
            classes->inert[c] = values[energy] == 0;
            reader->inert_work_left -= energy + 1;
        }
    }
    force->inert = HX_KEEP(reader->build, reader->system->atom_count, bool);
    for (int32_t atom = 0; atom < reader->system->atom_count; atom++)
        force->inert[atom] = classes->inert[classes->of_atom[atom]];
}

/* ---- The force ---- */

static void read_settings(hx_reader *reader, const hx_element *element, hx_pair_force *pairs) {
    hx_build *build = reader->build;
    pairs->method = (hx_pair_method)hx_xml_whole(build, element, "method", HX_NO_CUTOFF, HX_CUTOFF_PERIODIC);
    pairs->cutoff = hx_reader_cutoff(reader, element, pairs->method);
    pairs->switch_distance = hx_reader_switch_distance(reader, element, pairs->method, pairs->cutoff);
    pairs->long_range_correction =
        pairs->method == HX_CUTOFF_PERIODIC && hx_xml_flag_or(build, element, "useLongRangeCorrection", false);

    const hx_element *names = hx_xml_child(build, element, "PerParticleParameters");
    pairs->parameter_count = names->child_count;
    pairs->parameter_names = hx_reader_parameter_names(reader, names);
    pairs->parameters =
        hx_reader_parameters(reader, hx_reader_particles(reader, element),
                             hx_reader_numbered(reader, "param", names->child_count), names->child_count);
    hx_reader_atom_pairs(reader, hx_xml_child(build, element, "Exclusions"), &pairs->exclusions);
    read_groups(reader, hx_xml_optional_child(element, "InteractionGroups"), pairs);
}

void hx_read_custom_nonbonded(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_build *build = reader->build;
    hx_pair_force *pairs = &force->pairs;
    read_settings(reader, element, pairs);
    const hx_scope *scope = hx_reader_scope(reader, element);
    const hx_node_id energy = parse_energy(reader, scope, element, pairs);
    pairs->formula = hx_formula_compile(scope->graph, energy, &(hx_measure_leaf){0, true}, 1, reader->system);
    hx_reader_count_formula(reader, pairs->formula);

    hx_atom_classes classes = hx_find_atom_classes(build, reader->system->atom_count, pairs);
    find_inert_atoms(reader, scope->graph, energy, &classes, pairs);
    if (pairs->long_range_correction)
        pairs->long_range = hx_long_range_prepare(build, reader->system, pairs, &classes);
}

/* ---- The force as listed terms ---- */

static bool holds(const int32_t *atoms, int32_t count, int32_t atom) {
    return count > 0 && bsearch(&atom, atoms, count, sizeof atom, hx_compare_indices);
}

static void list_pair(const hx_pair_force *pairs, int32_t first, int32_t second, hx_term_force *terms) {
    const size_t term = terms->count++, width = pairs->parameter_count;
    for (int side = 0; side < 2; side++) {
        const int32_t atom = terms->atoms[2 * term + side] = side == 0 ? first : second;
        for (size_t k = 0; k < width; k++)
            terms->parameters[(2 * term + side) * width + k] = pairs->parameters[atom * width + k];
    }
}

/* A pair whose atoms are both in both sets is listed once. */
static void list_group(const hx_pair_force *pairs, const hx_interaction_group *group, hx_term_force *terms) {
    const int32_t *starts = pairs->exclusions.starts;
    for (const int32_t *i = group->sets[0]; i < group->sets[0] + group->sizes[0]; i++) {
        const bool is_in_both = holds(group->sets[1], group->sizes[1], *i);
        for (const int32_t *j = group->sets[1]; j < group->sets[1] + group->sizes[1]; j++) {
            const bool is_repeat = is_in_both && *j <= *i && holds(group->sets[0], group->sizes[0], *j);
            if (!is_repeat && !holds(pairs->exclusions.items + starts[*i], starts[*i + 1] - starts[*i], *j))
                list_pair(pairs, *i, *j, terms);
        }
    }
}

static void list_pairs(hx_reader *reader, const hx_element *element, hx_pair_force *pairs, hx_term_force *terms) {
    enum { MOST_NUMBERS = 1 << 22 };
    hx_build *build = reader->build;
    const int32_t atom_count = reader->system->atom_count;
    if (pairs->group_count == 0) {
        int32_t *all = HX_SCRATCH(build, atom_count, int32_t);
        for (int32_t atom = 0; atom < atom_count; atom++)
            all[atom] = atom;
        pairs->groups = HX_SCRATCH(build, pairs->group_count = 1, hx_interaction_group);
        pairs->groups[0] = (hx_interaction_group){{atom_count, atom_count}, {all, all}};
    }
    double room = 0;
    for (const hx_interaction_group *group = pairs->groups; group < pairs->groups + pairs->group_count; group++)
        room += (double)group->sizes[0] * group->sizes[1];
    terms->arity = 2;
    terms->parameter_count = 2 * pairs->parameter_count;
    reader->listed_pair_size += room * (terms->arity + terms->parameter_count);
    if (reader->listed_pair_size > MOST_NUMBERS)
        hx_xml_fail(build, element, HX_LIMIT_EXCEEDED,
                    "as a collective variable its %.0f pairs are each listed, which is past the limit of %d atoms and "
                    "parameters in such lists: give it smaller interaction groups",
                    room, MOST_NUMBERS);
    terms->atoms = HX_KEEP(build, (size_t)room * terms->arity, int32_t);
    terms->parameters = HX_KEEP(build, (size_t)room * terms->parameter_count, double);
    for (const hx_interaction_group *group = pairs->groups; group < pairs->groups + pairs->group_count; group++)
        list_group(pairs, group, terms);
}

static hx_node_id cut_off(hx_graph *graph, const hx_pair_force *pairs, hx_node_id energy) {
    hx_scope scope = {.graph = graph, .limits = &hx_default_model_limits};
    hx_scope_define(&scope, "energy", energy);
    hx_scope_define(&scope, "r", hx_graph_leaf(graph, HX_OP_MEASURE, 0));
    hx_scope_define(&scope, "cutoff", hx_graph_constant(graph, pairs->cutoff));
    hx_scope_define(&scope, "start", hx_graph_constant(graph, pairs->switch_distance));
    return hx_scope_parse(&scope, pairs->switch_distance < 0
                                      ? "select(step(r-cutoff), 0, energy)"
                                      : "select(step(r-cutoff), 0, energy*(1+t^3*(t*(15-6*t)-10)));"
                                        "t=max(0, (r-start)/(cutoff-start))");
}

void hx_read_listed_pairs(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_pair_force pairs = {0};
    read_settings(reader, element, &pairs);
    if (pairs.long_range_correction)
        hx_reader_refuse(reader, "a long-range correction in a collective variable");
    hx_term_force *terms = &force->terms;
    list_pairs(reader, element, &pairs, terms);
    terms->periodic = pairs.method == HX_CUTOFF_PERIODIC;
    terms->measure_count = 1;
    terms->measures = hx_keep_copy(reader->build, &(hx_measure){HX_MEASURE_DISTANCE, {0, 1}}, 1, sizeof(hx_measure));
    const hx_scope *scope = hx_reader_scope(reader, element);
    hx_node_id energy = parse_energy(reader, scope, element, &pairs);
    if (pairs.method != HX_NO_CUTOFF)
        energy = cut_off(scope->graph, &pairs, energy);
    terms->formula = hx_formula_compile(scope->graph, energy, &(hx_measure_leaf){0, true}, 1, reader->system);
    hx_reader_count_formula(reader, terms->formula);
}
