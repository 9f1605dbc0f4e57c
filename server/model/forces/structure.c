/* Reads the measures of a whole group. None changes when all atoms move together, and a subsystem leaves them out. */
#include "model/forces/structure.h"

#include "model/forces/force_kinds.h"
#include "model/openmm/reader.h"

#include <stdlib.h>

/* A short RGForce can stand for every atom, so the XML's size does not bound the groups'. */
static void count_members(hx_reader *reader, const hx_element *element, int32_t count) {
    enum { SPARE_MEMBERS = 1 << 20, MEMBERS_FOR_AN_ATOM = 4 };
    const long long most = SPARE_MEMBERS + (long long)MEMBERS_FOR_AN_ATOM * reader->system->atom_count;
    reader->structure_members += count;
    if (reader->structure_members > most)
        hx_xml_fail(reader->build, element, HX_LIMIT_EXCEEDED,
                    "the groups of RMSD, radius of gyration and orientation are past the limit of %lld atoms in all",
                    most);
}

/* An empty list means every atom. */
static hx_structure_force *read_group(hx_reader *reader, const hx_element *element, hx_structure_measure measure) {
    hx_build *build = reader->build;
    const hx_element *list = hx_xml_child(build, element, "Particles"), *item = list->children;
    const int32_t count = item ? list->child_count : reader->system->atom_count;
    count_members(reader, element, count);
    int32_t *atoms = HX_KEEP(build, count, int32_t);
    for (int32_t i = 0; i < count; i++) {
        atoms[i] = item ? hx_reader_atom(reader, item, "index") : i;
        item = item ? item->next : NULL;
    }
    qsort(atoms, count, sizeof *atoms, hx_compare_indices);
    for (int32_t i = 1; i < count; i++)
        if (atoms[i] == atoms[i - 1])
            hx_xml_fail(build, list, HX_BAD_INPUT, "atom %d is given twice", atoms[i]);
    const hx_structure_force structure = {measure, count, atoms, .references = HX_KEEP(build, count, real3)};
    return hx_keep_copy(build, &structure, 1, sizeof structure);
}

static void read_references(hx_reader *reader, const hx_element *element, hx_structure_force *structure) {
    static const double farthest = 1e6; /* nm; the fit squares sums of products of coordinates, in floats */
    hx_build *build = reader->build;
    const hx_element *list = hx_xml_child(build, element, "ReferencePositions");
    if (list->child_count != reader->system->atom_count)
        hx_xml_fail(build, list, HX_BAD_INPUT, "the force has %d reference positions, but the System has %d atoms",
                    list->child_count, reader->system->atom_count);
    real3 centre = hx_real3(0, 0, 0);
    const hx_element *position = list->children;
    for (int32_t atom = 0, item = 0; item < structure->count; atom++, position = position->next) {
        if (atom != structure->atoms[item])
            continue;
        double vector[3];
        hx_xml_vector(build, position, vector);
        const real3 reference = structure->references[item++] = hx_real3(vector[0], vector[1], vector[2]);
        if (hx_norm2(reference) > farthest * farthest)
            hx_xml_fail(build, position, HX_BAD_INPUT, "the position is over %g nm from the origin", farthest);
        centre = hx_add_scaled(centre, reference, 1.0 / structure->count);
    }
    double squares = 0;
    for (real3 *reference = structure->references; reference < structure->references + structure->count; reference++) {
        *reference = hx_sub(*reference, centre);
        squares += hx_norm2(*reference);
    }
    structure->radius = sqrt(squares / structure->count);
}

static void read_gyration(hx_reader *reader, const hx_element *element, hx_force *force) {
    force->structure = read_group(reader, element, HX_STRUCTURE_GYRATION);
}

static void read_rmsd(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_structure_force *structure = read_group(reader, element, HX_STRUCTURE_RMSD);
    read_references(reader, element, structure);
    force->structure = structure;
}

static bool lies_along_a_line(const hx_structure_force *structure) {
    static const double least_width = 1e-6; /* as a share of the length */
    real3 axis = hx_real3(0, 0, 0);
    for (int32_t item = 0; item < structure->count; item++)
        if (hx_norm2(structure->references[item]) > hx_norm2(axis))
            axis = structure->references[item];
    for (int32_t item = 0; item < structure->count; item++)
        if (sqrt(hx_norm2(hx_cross(axis, structure->references[item]))) > least_width * hx_norm2(axis))
            return false;
    return true;
}

static void read_orientation(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_structure_force *structure = read_group(reader, element, HX_STRUCTURE_ORIENTATION);
    read_references(reader, element, structure);
    structure->stiffness = hx_xml_number(reader->build, element, "k");
    if (lies_along_a_line(structure))
        hx_xml_fail(reader->build, element, HX_BAD_INPUT,
                    "the reference positions of its %d particles lie along one line, so they define no orientation",
                    structure->count);
    force->structure = structure;
}

static int list_loads(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]) {
    (void)system;
    loads[0] = (hx_force_load){HX_LOAD_TERMS, force->structure->count, .weight = on_gpu ? HX_ONE_BLOCK_WEIGHT : 1};
    return 1;
}

static const hx_force_type types[] = {
    {"OrientationRestraintForce", 0, read_orientation},
    {"RMSDForce", 0, read_rmsd},
    {"RGForce", 0, read_gyration},
    {0},
};

const hx_model_force_ops hx_model_structure_ops = {
    .types = types,
    .list_loads = list_loads,
};
