/* Every force that is a list of terms on a few atoms each. The standard ones are expressions like the custom ones. */
#include "base/lists.h"
#include "model/expression/geometry.h"
#include "model/openmm/reader.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ARITY = 32, MAX_STANDARD_PARAMETERS = 6, MAX_MAP_SIZE = 1024 };

/* A term with one measure. */
typedef struct {
    int arity;
    const char *list;
    const char *parameter_list;
    const char *variable;
    hx_measure measure;
} term_shape;

static const term_shape bond = {2, "Bonds", "PerBondParameters", "r", {HX_MEASURE_DISTANCE, {0, 1}}};
static const term_shape angle = {3, "Angles", "PerAngleParameters", "theta", {HX_MEASURE_ANGLE, {0, 1, 2}}};
static const term_shape torsion = {4, "Torsions", "PerTorsionParameters", "theta", {HX_MEASURE_DIHEDRAL, {0, 1, 2, 3}}};

typedef struct {
    const char *type;
    const term_shape *shape;
    const char *energy;
    const char *parameters[MAX_STANDARD_PARAMETERS + 1]; /* as OpenMM's API names them */
    const char *first_attribute;                         /* in the XML, if that differs */
} term_type;

static const term_type term_types[] = {
    {"HarmonicBondForce", &bond, "0.5*k*(r-length)^2", {"length", "k"}, "d"},
    {"HarmonicAngleForce", &angle, "0.5*k*(theta-angle)^2", {"angle", "k"}, "a"},
    {"PeriodicTorsionForce", &torsion, "k*(1+cos(periodicity*theta-phase))", {"periodicity", "phase", "k"}, NULL},
    {"RBTorsionForce",
     &torsion,
     "c0+x*(c1+x*(c2+x*(c3+x*(c4+x*c5)))); x=-cos(theta)",
     {"c0", "c1", "c2", "c3", "c4", "c5"},
     NULL},
    {.type = "CustomBondForce", .shape = &bond},
    {.type = "CustomAngleForce", .shape = &angle},
    {.type = "CustomTorsionForce", .shape = &torsion},
};

static const term_type *find_type(const hx_force *force) {
    const term_type *type = term_types;
    while (strcmp(type->type, force->type) != 0)
        type++;
    return type;
}

/* ---- Steps that the readers share ---- */

static void read_members(hx_reader *reader, const hx_element *list, const char *const *names, int32_t choices,
                         const char *things, hx_term_force *terms) {
    terms->count = list->child_count;
    int32_t *next = terms->atoms = HX_KEEP(reader->build, (size_t)terms->count * terms->arity, int32_t);
    for (const hx_element *item = list->children; item; item = item->next)
        for (int slot = 0; slot < terms->arity; slot++)
            *next++ = hx_xml_index(reader->build, item, names[slot], choices, things);
}

static void read_atoms(hx_reader *reader, const hx_element *list, const char *const *names, hx_term_force *terms) {
    read_members(reader, list, names, reader->system->atom_count, "atoms", terms);
}

static void read_custom_parameters(hx_reader *reader, const hx_element *names, const hx_element *list,
                                   hx_term_force *terms) {
    terms->parameter_count = names->child_count;
    terms->parameter_names = hx_reader_parameter_names(reader, names);
    terms->parameters =
        hx_reader_parameters(reader, list, hx_reader_numbered(reader, "param", names->child_count), names->child_count);
}

static void name_parameters(hx_reader *reader, const char *const *names, hx_term_force *terms) {
    while (names[terms->parameter_count])
        terms->parameter_count++;
    terms->parameter_names = hx_keep_copy(reader->build, names, terms->parameter_count, sizeof *names);
}

/* A scope with the force's globals, functions and parameters, to which the caller adds its measures. */
static hx_geometry open_geometry(hx_reader *reader, const hx_element *element, hx_term_force *terms) {
    hx_scope *scope = hx_reader_scope(reader, element);
    for (int i = 0; i < terms->parameter_count; i++)
        hx_scope_define(scope, terms->parameter_names[i], hx_graph_leaf(scope->graph, HX_OP_PARAMETER, i));
    terms->periodic = hx_xml_flag_or(reader->build, element, "usesPeriodic", false);
    return (hx_geometry){.scope = scope, .arity = terms->arity, .periodic = terms->periodic, .prefix = 'p'};
}

static void compile(hx_reader *reader, hx_geometry *geometry, hx_node_id energy, hx_term_force *terms) {
    hx_geometry_compile(geometry, energy, reader->system, terms);
    hx_reader_count_formula(reader, terms->formula);
    reader->system->periodic |= terms->periodic;
}

static void compile_custom(hx_reader *reader, hx_geometry *geometry, const hx_element *element, hx_term_force *terms) {
    compile(reader, geometry, hx_reader_expression(reader, geometry->scope, element, "energy"), terms);
}

/* The limits on expressions are for users' own, and may be set lower than these need. */
static void compile_standard(hx_reader *reader, hx_geometry *geometry, const char *energy, hx_term_force *terms) {
    geometry->scope->limits = &hx_default_model_limits;
    compile(reader, geometry, hx_scope_parse(geometry->scope, energy), terms);
}

/* ---- Bonds, angles and torsions ---- */

static const hx_element *read_shaped_terms(hx_reader *reader, const hx_element *element, const term_shape *shape,
                                           hx_force *force) {
    const hx_element *list = hx_xml_child(reader->build, element, shape->list);
    force->terms.arity = shape->arity;
    read_atoms(reader, list, hx_reader_numbered(reader, "p", shape->arity), &force->terms);
    for (int32_t i = 0; shape == &bond && i < force->terms.count; i++)
        hx_sets_join(reader->molecules, force->terms.atoms[2 * i], force->terms.atoms[2 * i + 1]);
    return list;
}

void hx_read_standard_terms(hx_reader *reader, const hx_element *element, hx_force *force) {
    const term_type *type = find_type(force);
    hx_term_force *terms = &force->terms;
    const hx_element *list = read_shaped_terms(reader, element, type->shape, force);
    name_parameters(reader, type->parameters, terms);
    const char *attributes[MAX_STANDARD_PARAMETERS + 1];
    memcpy(attributes, type->parameters, sizeof attributes);
    if (type->first_attribute)
        attributes[0] = type->first_attribute;
    terms->parameters = hx_reader_parameters(reader, list, attributes, terms->parameter_count);
    hx_geometry geometry = open_geometry(reader, element, terms);
    hx_geometry_define(&geometry, type->shape->variable, type->shape->measure);
    compile_standard(reader, &geometry, type->energy, terms);
}

void hx_read_custom_terms(hx_reader *reader, const hx_element *element, hx_force *force) {
    const term_shape *shape = find_type(force)->shape;
    const hx_element *list = read_shaped_terms(reader, element, shape, force);
    read_custom_parameters(reader, hx_xml_child(reader->build, element, shape->parameter_list), list, &force->terms);
    hx_geometry geometry = open_geometry(reader, element, &force->terms);
    hx_geometry_define(&geometry, shape->variable, shape->measure);
    compile_custom(reader, &geometry, element, &force->terms);
}

/* ---- CMAP ---- */

/* Stores a map, and returns the two parameters by which a term finds it. */
static void read_map(hx_reader *reader, const hx_element *element, double parameters[2]) {
    const int32_t size = hx_xml_whole(reader->build, element, "size", 2, MAX_MAP_SIZE), points = size + 1;
    const double *energies = hx_reader_table_values(reader, element, "e", size * size);
    double *values = HX_SCRATCH(reader->build, points * points, double);
    for (int32_t i = 0; i < points * points; i++)
        values[i] = energies[i % points % size + i / points % size * size];
    hx_tabulated map = {
        .dimensions = 2, .sizes = {points, points}, .values = values, .continuous = true, .periodic = true};
    hx_tabulated_store(reader->build, &map, &reader->tables);
    parameters[0] = (double)map.start;
    parameters[1] = size;
}

void hx_read_cmap(hx_reader *reader, const hx_element *element, hx_force *force) {
    static const char *const atoms[] = {"a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4"};
    static const char *const parameters[] = {"map_start", "map_size", NULL};
    hx_build *build = reader->build;
    const hx_element *maps = hx_xml_child(build, element, "Maps"), *list = hx_xml_child(build, element, "Torsions");
    double *found = HX_SCRATCH(build, 2 * (size_t)maps->child_count, double), *next = found;
    for (const hx_element *map = maps->children; map; map = map->next, next += 2)
        read_map(reader, map, next);

    hx_term_force *terms = &force->terms;
    terms->arity = 8;
    read_atoms(reader, list, atoms, terms);
    name_parameters(reader, parameters, terms);
    next = terms->parameters = HX_KEEP(build, 2 * (size_t)terms->count, double);
    for (const hx_element *item = list->children; item; item = item->next, next += 2)
        memcpy(next, &found[2 * hx_xml_index(build, item, "map", maps->child_count, "maps")], 2 * sizeof(double));

    hx_geometry geometry = open_geometry(reader, element, terms);
    hx_geometry_define(&geometry, "phi", (hx_measure){HX_MEASURE_DIHEDRAL, {0, 1, 2, 3}});
    hx_geometry_define(&geometry, "psi", (hx_measure){HX_MEASURE_DIHEDRAL, {4, 5, 6, 7}});
    hx_scope_add_function(geometry.scope, hx_cmap_function(&reader->system->tables));
    compile_standard(reader, &geometry, "cmap(map_start, map_size, phi, psi)", terms);
}

/* ---- External, compound and centroid forces ---- */

void hx_read_external(hx_reader *reader, const hx_element *element, hx_force *force) {
    static const char *const atoms[] = {"index"};
    const hx_element *list = hx_xml_child(reader->build, element, "Particles");
    force->terms.arity = 1;
    read_atoms(reader, list, atoms, &force->terms);
    read_custom_parameters(reader, hx_xml_child(reader->build, element, "PerParticleParameters"), list, &force->terms);
    hx_geometry geometry = open_geometry(reader, element, &force->terms);
    hx_geometry_add_external(&geometry);
    compile_custom(reader, &geometry, element, &force->terms);
}

/* Bonds between atoms or groups: `things` is also the attribute that holds their number in a bond. */
static void read_compound_bonds(hx_reader *reader, const hx_element *element, const char *things, int32_t choices,
                                hx_term_force *terms) {
    const char prefix[] = {things[0], '\0'};
    const hx_element *list = hx_xml_child(reader->build, element, "Bonds");
    terms->arity = hx_xml_whole(reader->build, element, things, 1, INT32_MAX);
    if (terms->arity > MAX_ARITY)
        hx_xml_fail(reader->build, element, HX_LIMIT_EXCEEDED, "%d %s in a bond are past the limit of %d", terms->arity,
                    things, MAX_ARITY);
    read_members(reader, list, hx_reader_numbered(reader, prefix, terms->arity), choices, things, terms);
    read_custom_parameters(reader, hx_xml_child(reader->build, element, "PerBondParameters"), list, terms);
    hx_geometry geometry = open_geometry(reader, element, terms);
    geometry.prefix = prefix[0];
    hx_geometry_add_compound(&geometry);
    compile_custom(reader, &geometry, element, terms);
}

void hx_read_compound(hx_reader *reader, const hx_element *element, hx_force *force) {
    read_compound_bonds(reader, element, "particles", reader->system->atom_count, &force->terms);
}

typedef struct {
    int32_t atom;
    double weight;
} group_member;

/* Without weights, a group's centre is its centre of mass. */
static void read_group(hx_reader *reader, const hx_element *group, int32_t *atoms, double *weights) {
    group_member *members = HX_SCRATCH(reader->build, group->child_count, group_member), *next = members;
    double total = 0;
    for (const hx_element *item = group->children; item; item = item->next, next++) {
        next->atom = hx_reader_atom(reader, item, "p");
        next->weight = hx_xml_number_or(reader->build, item, "weight", reader->system->masses[next->atom]);
        total += next->weight;
    }
    qsort(members, group->child_count, sizeof *members, hx_compare_indices);
    bool finite = total != 0;
    for (int32_t i = 0; finite && i < group->child_count; i++) {
        atoms[i] = members[i].atom;
        weights[i] = members[i].weight / total;
        finite = isfinite(weights[i]);
    }
    if (!finite)
        hx_xml_fail(reader->build, group, HX_BAD_INPUT, "the group's weights add up to 0");
}

/* OpenMM makes one molecule of the first groups of a force with bonds, as many as a bond takes. */
static void join_groups(hx_reader *reader, const hx_centroid_force *centroids) {
    const hx_lists *groups = &centroids->groups;
    if (centroids->terms.count == 0 || centroids->terms.arity < 2)
        return;
    const int32_t joined = centroids->terms.arity < groups->count ? centroids->terms.arity : groups->count;
    for (int32_t i = 0; i < groups->starts[joined]; i++)
        hx_sets_join(reader->molecules, groups->items[0], groups->items[i]);
}

void hx_read_centroids(hx_reader *reader, const hx_element *element, hx_force *force) {
    const hx_element *list = hx_xml_child(reader->build, element, "Groups");
    hx_centroid_force *centroids = &force->centroids;
    hx_lists *groups = &centroids->groups;
    groups->starts = HX_KEEP(reader->build, list->child_count + 1, int32_t);
    for (const hx_element *group = list->children; group; group = group->next, groups->count++)
        groups->starts[groups->count + 1] = groups->starts[groups->count] + group->child_count;
    groups->items = HX_KEEP(reader->build, groups->starts[groups->count], int32_t);
    centroids->weights = HX_KEEP(reader->build, groups->starts[groups->count], double);
    const int32_t *start = groups->starts;
    for (const hx_element *group = list->children; group; group = group->next, start++)
        read_group(reader, group, groups->items + *start, centroids->weights + *start);
    read_compound_bonds(reader, element, "groups", groups->count, &centroids->terms);
    join_groups(reader, centroids);
}
