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

void hx_read_custom_nonbonded(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_build *build = reader->build;
    hx_pair_force *pairs = &force->pairs;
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

    const hx_scope *scope = hx_reader_scope(reader, element);
    const hx_node_id energy = parse_energy(reader, scope, element, pairs);
    pairs->formula = hx_formula_compile(scope->graph, energy, &(hx_measure_leaf){0, true}, 1, reader->system);
    hx_reader_count_formula(reader, pairs->formula);

    hx_atom_classes classes = hx_find_atom_classes(build, reader->system->atom_count, pairs);
    find_inert_atoms(reader, scope->graph, energy, &classes, pairs);
    if (pairs->long_range_correction)
        pairs->long_range = hx_long_range_prepare(build, reader->system, pairs, &classes);
}
