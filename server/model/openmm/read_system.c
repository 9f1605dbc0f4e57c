/* Reads a System: each force by the reader of its class, and then the checks that need all of them. */
#include "base/lists.h"
#include "model/forces/force_kinds.h"
#include "model/links.h"
#include "model/openmm/reader.h"
#include "model/overrides.h"
#include "model/ties.h"

#include <string.h>

enum { MAX_FORCES = 4096, MAX_FORCE_GROUP = 31, INERT_WORK = 200000000 };

static const hx_force_type *type_named(const char *name, hx_force_kind *kind) {
    for (hx_force_kind tried = 0; tried < HX_FORCE_KIND_COUNT; tried++) {
        for (const hx_force_type *type = hx_force_kinds[tried]->types; type->name; type++) {
            if (strcmp(type->name, name) == 0) {
                *kind = tried;
                return type;
            }
        }
    }
    return NULL;
}

static void mark_globals_beyond_terms(hx_reader *reader, const hx_element *element) {
    const hx_keys names = hx_reader_globals(reader, element);
    for (int32_t i = 0; i < names.count; i++)
        reader->system->acts_beyond_terms[names.keys[i].value] = true;
}

void hx_read_force_as(hx_reader *reader, const hx_element *element, const hx_force_type *type, hx_force_kind kind,
                      hx_force *force) {
    hx_build *build = reader->build;
    const int version = hx_xml_whole(build, element, "version", type->newest_version > 0, INT32_MAX);
    if (version > type->newest_version) {
        hx_reader_refuse(reader, hx_scratch_format(build, "%s in XML version %d (the newest known is %d)", type->name,
                                                   version, type->newest_version));
        return;
    }
    const hx_arena *mark = build->scratch;
    const char *outer_place = build->place;
    force->kind = kind;
    build->place = force->type = type->name;
    force->name = hx_xml_find(element, "name") ? hx_keep_text(build, hx_xml_find(element, "name")) : type->name;
    if (hx_xml_find(element, "forceGroup"))
        force->group = hx_xml_whole(build, element, "forceGroup", 0, MAX_FORCE_GROUP);
    type->read(reader, element, force);
    if (kind != HX_FORCE_TERMS && kind != HX_FORCE_CENTROIDS && kind != HX_FORCE_COLLECTIVE)
        mark_globals_beyond_terms(reader, element);
    build->place = outer_place;
    hx_scratch_release(build, mark);
}

void hx_read_force(hx_reader *reader, const hx_element *element, hx_force *force) {
    const char *name = hx_xml_text(reader->build, element, "type");
    hx_force_kind kind = HX_FORCE_NO_ENERGY;
    const hx_force_type *type = type_named(name, &kind);
    if (type)
        hx_read_force_as(reader, element, type, kind, force);
    else
        hx_reader_refuse(reader, name);
}

/* OpenMM wraps each in a <Force> of its own. */
static void read_inner_forces(hx_reader *reader) {
    hx_build *build = reader->build;
    hx_system *system = reader->system;
    const hx_element *list = reader->inner_forces;
    const int count = system->force_count + list->child_count;
    build->place = "ATMForce";
    if (count > MAX_FORCES)
        hx_xml_fail(build, list, HX_LIMIT_EXCEEDED, "%d forces are past the limit of %d", count, MAX_FORCES);
    hx_force *forces = HX_KEEP(build, count, hx_force);
    system->forces = memcpy(forces, system->forces, system->force_count * sizeof *forces);
    for (const hx_element *item = list->children; item; item = item->next) {
        build->place = "ATMForce";
        hx_force *force = &system->forces[system->force_count++];
        const hx_element *element = hx_xml_child(build, item, "Force");
        hx_read_force(reader, element, force);
        if (force->type)
            mark_globals_beyond_terms(reader, element);
        force->in_atm = true;
        if (force->type && !hx_model_ops_of(force)->may_be_in_atm)
            hx_reader_refuse(reader, hx_scratch_format(build, "%s inside an ATMForce", force->type));
    }
    build->place = NULL;
}

static void read_forces(hx_reader *reader, const hx_element *list) {
    hx_build *build = reader->build;
    hx_system *system = reader->system;
    if (list->child_count > MAX_FORCES)
        hx_xml_fail(build, list, HX_LIMIT_EXCEEDED, "%d forces are past the limit of %d", list->child_count,
                    MAX_FORCES);
    system->forces = HX_KEEP(build, list->child_count, hx_force);
    system->globals = HX_SCRATCH(build, HX_MAX_GLOBALS, hx_global);
    system->acts_beyond_terms = HX_KEEP(build, HX_MAX_GLOBALS, bool);
    for (const hx_element *item = list->children; item; item = item->next)
        hx_read_force(reader, item, &system->forces[system->force_count++]);
    if (system->atm)
        read_inner_forces(reader);
    hx_read_velocity_forces(reader, list);
    if (system->atm && system->velocity_force)
        hx_reader_refuse(reader, "a velocity force beside an ATMForce");
    system->globals = hx_keep_copy(build, system->globals, system->global_count, sizeof(hx_global));
}

static void check_whole(hx_reader *reader) {
    const hx_system *system = reader->system;
    if (reader->refusals[0]) /* each entry is "; name;", and neighbours share their ";" */
        hx_build_fail(reader->build, HX_UNSUPPORTED, "the System uses what hrexd does not support: %.*s",
                      (int)strlen(reader->refusals) - 3, reader->refusals + 2);
    if (hx_barostat_acts(&system->barostat) && !system->periodic)
        hx_build_fail(reader->build, HX_BAD_INPUT, "the System has a barostat, but none of its forces is periodic");
    hx_error error;
    if (hx_system_check_box(system, &system->default_box, &error) != HX_OK)
        hx_build_fail(reader->build, error.status, "the System's default box: %s", error.message);
}

static void list_molecules(hx_reader *reader) {
    const int32_t count = reader->system->atom_count;
    for (int32_t atom = 0; atom < count; atom++)
        reader->molecules[atom] = hx_sets_find(reader->molecules, atom);
    reader->system->molecules = hx_lists_by_label(reader->build, reader->molecules, count, count);
}

typedef struct {
    const char *xml;
    size_t size;
    hx_reader reader;
} request;

static void read_system(hx_build *build, void *argument) {
    request *job = argument;
    const hx_element *root = hx_xml_parse(build, job->xml, job->size, "System");
    if (hx_xml_number_or(build, root, "version", 1) != 1)
        hx_xml_fail(build, root, HX_UNSUPPORTED, "only version 1 of a System is supported");
    hx_reader *reader = &job->reader;
    reader->build = build;
    hx_system *system = reader->system = HX_KEEP(build, 1, hx_system);
    reader->tables.tables = &system->tables;
    system->nonbonded_index = -1;
    system->default_box = hx_xml_box(build, hx_xml_child(build, root, "PeriodicBoxVectors"));
    hx_read_particles(reader, hx_xml_child(build, root, "Particles"));
    hx_read_constraints(reader, hx_xml_child(build, root, "Constraints"));
    read_forces(reader, hx_xml_child(build, root, "Forces"));
    check_whole(reader);
    system->sizing_box = system->default_box;
    list_molecules(reader);
    hx_list_parameter_tables(build, system);
    system->tie_to_space = hx_find_tie_to_space(build, system);
    system->links = hx_list_links(build, system);
}

hx_status hx_system_parse(const char *xml, size_t size, const hx_model_limits *limits, hx_system **system,
                          hx_error *error) {
    request job = {.xml = xml, .size = size, .reader = {.limits = limits, .inert_work_left = INERT_WORK}};
    hx_arena *arena;
    *system = NULL;
    HX_TRY(hx_build_run(read_system, &job, &arena, error));
    job.reader.system->arena = arena;
    *system = job.reader.system;
    return HX_OK;
}

void hx_system_free(hx_system *system) {
    if (system)
        hx_arena_free(system->arena);
}
