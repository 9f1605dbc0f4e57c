/* Reads a NonbondedForce. */
#include "model/forces/ljpme.h"
#include "model/forces/long_range.h"
#include "model/forces/pme_grid.h"
#include "model/openmm/reader.h"

#include <string.h>

enum { EWALD_METHOD = 3, LJPME_METHOD = 5 };

/* ---- The PME grid ---- */

static double read_tolerance(hx_reader *reader, const hx_element *element) {
    const double tolerance = hx_xml_positive(reader->build, element, "ewaldTolerance");
    if (tolerance >= 0.5)
        hx_xml_fail(reader->build, element, HX_BAD_INPUT, "ewaldTolerance is %g, but must be below 0.5", tolerance);
    return tolerance;
}

static double alpha_for(double tolerance, double cutoff) {
    return 1 / cutoff * sqrt(-log(2 * tolerance));
}

static void derive_mesh(hx_reader *reader, const hx_element *element, hx_nonbonded_force *force) {
    force->ewald_tolerance = read_tolerance(reader, element);
    force->ewald_alpha = alpha_for(force->ewald_tolerance, force->cutoff);
    const hx_box *box = &reader->system->default_box;
    const hx_mesh_size size =
        hx_mesh_size_for(force, (const double[]){box->vectors[0][0], box->vectors[1][1], box->vectors[2][2]});
    hx_mesh_resize(force, &size);
}

static void read_mesh(hx_reader *reader, const hx_element *element, hx_nonbonded_force *force) {
    static const char *const sizes[] = {"nx", "ny", "nz"};
    if (force->is_ewald_sum || hx_xml_number_or(reader->build, element, "alpha", 0) == 0) {
        derive_mesh(reader, element, force);
    } else {
        force->ewald_alpha = hx_xml_positive(reader->build, element, "alpha");
        for (int axis = 0; axis < 3; axis++)
            force->grid[axis] = hx_xml_whole(reader->build, element, sizes[axis], HX_LEAST_GRID_SIZE, INT32_MAX);
    }
    const hx_mesh_size size = hx_mesh_size_of(force);
    hx_error error;
    if (hx_mesh_size_check(&size, &error) != HX_OK)
        hx_xml_fail(reader->build, element, error.status, "%s", error.message);
}

/* After the particles. */
static void read_dispersion_mesh(hx_reader *reader, const hx_element *element, hx_nonbonded_force *force) {
    static const char *const sizes[] = {"ljnx", "ljny", "ljnz"};
    hx_dispersion_mesh *mesh = &force->dispersion_mesh;
    if (hx_xml_number_or(reader->build, element, "ljAlpha", 0) == 0) {
        const hx_box *box = &reader->system->default_box;
        mesh->tolerance = read_tolerance(reader, element);
        mesh->alpha = alpha_for(mesh->tolerance, force->cutoff);
        hx_dispersion_mesh_resize(mesh, (const double[]){box->vectors[0][0], box->vectors[1][1], box->vectors[2][2]});
    } else {
        mesh->alpha = hx_xml_positive(reader->build, element, "ljAlpha");
        for (int axis = 0; axis < 3; axis++)
            mesh->grid[axis] = hx_xml_whole(reader->build, element, sizes[axis], HX_LEAST_GRID_SIZE, INT32_MAX);
    }
    hx_error error;
    if (hx_dispersion_mesh_check(mesh, &error) != HX_OK)
        hx_xml_fail(reader->build, element, error.status, "%s", error.message);
    for (int32_t atom = 0; atom < reader->system->atom_count; atom++)
        mesh->square_sum += pow(hx_dispersion_strength(force->particles[atom]), 2);
}

/* ---- Parameters ---- */

static hx_charge_lj *read_charge_lj(hx_build *build, const hx_element *list) {
    hx_charge_lj *values = HX_KEEP(build, list->child_count, hx_charge_lj), *next = values;
    for (const hx_element *item = list->children; item; item = item->next, next++) {
        next->charge = hx_xml_number(build, item, "q");
        next->sigma = hx_xml_not_negative(build, item, "sig");
        next->epsilon = hx_xml_not_negative(build, item, "eps");
    }
    return values;
}

/* `target` is "particle" or "exception". Offsets of one target stay in the XML's order. */
static hx_offset *read_offsets(hx_build *build, const hx_element *list, const hx_keys *globals, const char *target,
                               int32_t target_count) {
    const char *things = hx_scratch_format(build, "%ss", target);
    int32_t *starts = HX_SCRATCH(build, list->child_count ? target_count + 1 : 0, int32_t);
    for (const hx_element *item = list->children; item; item = item->next)
        starts[hx_xml_index(build, item, target, target_count, things) + 1]++;
    for (int32_t i = 0; list->child_count && i < target_count; i++)
        starts[i + 1] += starts[i];

    hx_offset *offsets = HX_KEEP(build, list->child_count, hx_offset);
    for (const hx_element *item = list->children; item; item = item->next) {
        const char *name = hx_xml_text(build, item, "parameter");
        const int32_t entry = hx_keys_find(globals, name, strlen(name));
        if (entry < 0)
            hx_xml_fail(build, item, HX_BAD_INPUT, "\"%.80s\" is not one of the force's global parameters", name);
        const int32_t index = hx_xml_index(build, item, target, target_count, things);
        offsets[starts[index]++] = (hx_offset){
            .target = index,
            .global = globals->keys[entry].value,
            .scale = {hx_xml_number(build, item, "q"), hx_xml_number(build, item, "sig"),
                      hx_xml_number(build, item, "eps")},
        };
    }
    return offsets;
}

static void read_parameters(hx_reader *reader, const hx_element *element, hx_nonbonded_force *force) {
    hx_build *build = reader->build;
    const int32_t atom_count = reader->system->atom_count;
    force->particles = read_charge_lj(build, hx_reader_particles(reader, element));
    for (int32_t atom = 0; atom < atom_count; atom++) {
        force->charge_sum += force->particles[atom].charge;
        force->charge_square_sum += force->particles[atom].charge * force->particles[atom].charge;
    }

    const hx_element *list = hx_xml_child(build, element, "Exceptions");
    force->exception_count = list->child_count;
    force->exception_atoms = hx_reader_atom_pairs(reader, list, &force->exclusions);
    force->exceptions = read_charge_lj(build, list);

    const hx_keys globals = hx_reader_globals(reader, element);
    list = hx_xml_optional_child(element, "ParticleOffsets");
    force->particle_offset_count = list->child_count;
    force->particle_offsets = read_offsets(build, list, &globals, "particle", atom_count);
    list = hx_xml_optional_child(element, "ExceptionOffsets");
    force->exception_offset_count = list->child_count;
    force->exception_offsets = read_offsets(build, list, &globals, "exception", force->exception_count);
}

/* ---- Forces ---- */

static bool refuses_options(hx_reader *reader, const hx_element *element) {
    const bool second = reader->system->nonbonded_index >= 0;
    const bool reciprocal_only = !hx_xml_flag_or(reader->build, element, "includeDirectSpace", true);
    if (reciprocal_only)
        hx_reader_refuse(reader, "NonbondedForce with includeDirectSpace off");
    if (second)
        hx_reader_refuse(reader, "more than one NonbondedForce");
    return reciprocal_only || second;
}

void hx_read_nonbonded(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_build *build = reader->build;
    const int method = hx_xml_whole(build, element, "method", 0, LJPME_METHOD);
    if (refuses_options(reader, element))
        return;
    reader->system->nonbonded_index = (int)(force - reader->system->forces);
    hx_nonbonded_force *nonbonded = &force->nonbonded;
    nonbonded->method = method >= EWALD_METHOD ? HX_PME : (hx_pair_method)method;
    nonbonded->cutoff = hx_reader_cutoff(reader, element, nonbonded->method);
    /* As in OpenMM, LJPME's mesh takes the place of the switch and of the dispersion correction. */
    const bool is_ljpme = method == LJPME_METHOD;
    nonbonded->switch_distance =
        is_ljpme ? -1 : hx_reader_switch_distance(reader, element, nonbonded->method, nonbonded->cutoff);
    const bool reaction_field = nonbonded->method != HX_NO_CUTOFF && nonbonded->method != HX_PME;
    nonbonded->reaction_field_dielectric =
        (reaction_field ? hx_xml_not_negative : hx_xml_number)(build, element, "rfDielectric");
    const bool periodic = nonbonded->method >= HX_CUTOFF_PERIODIC;
    nonbonded->dispersion_correction =
        periodic && !is_ljpme && hx_xml_number(build, element, "dispersionCorrection") != 0;
    nonbonded->exceptions_periodic = periodic && hx_xml_flag_or(build, element, "exceptionsUsePeriodic", false);
    nonbonded->is_ewald_sum = method == EWALD_METHOD;
    if (nonbonded->method == HX_PME)
        read_mesh(reader, element, nonbonded);
    read_parameters(reader, element, nonbonded);
    if (is_ljpme)
        read_dispersion_mesh(reader, element, nonbonded);
    if (nonbonded->dispersion_correction)
        nonbonded->dispersion_coefficient = hx_dispersion_coefficient(build, reader->system, nonbonded);
}
