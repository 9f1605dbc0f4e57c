/* Masses and virtual sites. */
#include "base/lists.h"
#include "model/openmm/reader.h"

#include <string.h>

typedef struct {
    const char *name;
    hx_site_kind kind;
    int parent_count; /* 0: as many as the element names */
    const char *weights[3];
} site_type;

static const site_type site_types[] = {
    {"TwoParticleAverageSite", HX_SITE_AVERAGE, 2, {"w1", "w2"}},
    {"ThreeParticleAverageSite", HX_SITE_AVERAGE, 3, {"w1", "w2", "w3"}},
    {"OutOfPlaneSite", HX_SITE_OUT_OF_PLANE, 3, {"w12", "w13", "wc"}},
    {"LocalCoordinatesSite", HX_SITE_LOCAL_COORDINATES, 0, {NULL}},
};

static const site_type *find_type(const hx_element *element) {
    for (size_t i = 0; i < sizeof site_types / sizeof *site_types; i++)
        if (strcmp(site_types[i].name, element->name) == 0)
            return &site_types[i];
    return NULL;
}

static void read_numbered(hx_reader *reader, const hx_element *element, const char *prefix, int count, double *values) {
    for (int i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s%d", prefix, i + 1);
        values[i] = hx_xml_number(reader->build, element, name);
    }
}

/* `parents` are the names of one more attribute than a site may have. */
static void read_site(hx_reader *reader, const hx_element *element, const site_type *type, const char **parents,
                      hx_virtual_site *site) {
    site->kind = type->kind;
    site->parent_count = type->parent_count ? type->parent_count : 2;
    for (; !type->parent_count && hx_xml_find(element, parents[site->parent_count]); site->parent_count++)
        if (site->parent_count == HX_SITE_PARENTS)
            hx_xml_fail(reader->build, element, HX_LIMIT_EXCEEDED, "the site is past the limit of %d parents",
                        HX_SITE_PARENTS);
    for (int i = 0; i < site->parent_count; i++) {
        site->parents[i] = hx_reader_atom(reader, element, parents[i]);
        hx_sets_join(reader->molecules, site->atom, site->parents[i]);
    }
    for (int i = 0; i < type->parent_count; i++)
        site->weights[i] = hx_xml_number(reader->build, element, type->weights[i]);
    if (site->kind == HX_SITE_LOCAL_COORDINATES) {
        read_numbered(reader, element, "wo", site->parent_count, site->weights);
        read_numbered(reader, element, "wx", site->parent_count, site->x_weights);
        read_numbered(reader, element, "wy", site->parent_count, site->y_weights);
        read_numbered(reader, element, "pos", 3, site->position);
    }
}

static void refuse_nested_sites(hx_reader *reader, const bool *is_site) {
    const hx_system *system = reader->system;
    bool nested = false;
    for (const hx_virtual_site *site = system->sites; site < system->sites + system->site_count; site++)
        for (int i = 0; i < site->parent_count; i++)
            nested |= is_site[site->parents[i]];
    if (nested)
        hx_reader_refuse(reader, "a virtual site that depends on another virtual site");
}

void hx_read_particles(hx_reader *reader, const hx_element *list) {
    hx_build *build = reader->build;
    hx_system *system = reader->system;
    system->atom_count = hx_xml_atom_count(build, list, reader->limits);
    system->masses = HX_KEEP(build, system->atom_count, double);
    reader->molecules = hx_sets_create(build, system->atom_count);
    int32_t site_count = 0;
    for (const hx_element *item = list->children; item; item = item->next)
        site_count += item->children != NULL;
    system->sites = HX_KEEP(build, site_count, hx_virtual_site);

    const char **parents = hx_reader_numbered(reader, "p", HX_SITE_PARENTS + 1);
    bool *is_site = HX_SCRATCH(build, system->atom_count, bool);
    int32_t atom = 0;
    for (const hx_element *item = list->children; item; item = item->next, atom++) {
        system->masses[atom] = hx_xml_not_negative(build, item, "mass");
        if (!item->children)
            continue;
        if (system->masses[atom] != 0)
            hx_xml_fail(build, item, HX_BAD_INPUT, "atom %d is a virtual site, so its mass must be 0", atom);
        const site_type *type = find_type(item->children);
        if (!type) {
            hx_reader_refuse(reader, item->children->name);
            continue;
        }
        is_site[atom] = true;
        system->sites[system->site_count].atom = atom;
        read_site(reader, item->children, type, parents, &system->sites[system->site_count++]);
    }
    refuse_nested_sites(reader, is_site);
}
