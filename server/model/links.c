/* The links of whole.h, found once for a System. */
#include "base/lists.h"
#include "model/whole.h"

#include <string.h>

typedef struct {
    hx_build *build;
    int32_t *joined; /* sets of atoms, by the ranks that are complete */
    hx_link *items;
    size_t count, capacity;
} gathering;

static void add(gathering *links, hx_link link) {
    if (hx_sets_find(links->joined, link.atoms[0]) == hx_sets_find(links->joined, link.atoms[1]))
        return;
    links->items = hx_scratch_grow(links->build, links->items, &links->capacity, links->count + 1, sizeof link);
    links->items[links->count++] = link;
}

static void add_pair(gathering *links, int32_t first, int32_t second, double rest_length) {
    add(links, (hx_link){{first, second}, (float)rest_length, -1, 0});
}

static int rank_of(const hx_force *force) {
    if (strcmp(force->type, "HarmonicBondForce") == 0)
        return HX_LINK_BOND;
    return strcmp(force->type, "CustomBondForce") == 0 ? HX_LINK_CUSTOM_BOND : HX_LINK_OTHER;
}

/* A term links each of its atoms to the next. */
static void add_terms(gathering *links, const hx_term_force *terms, int32_t force, int rank) {
    for (int32_t term = 0; term < terms->count; term++) {
        const int32_t *atoms = terms->atoms + (size_t)term * terms->arity;
        const double rest_length = rank == HX_LINK_BOND ? terms->parameters[(size_t)term * terms->parameter_count] : 0;
        for (int slot = 1; slot < terms->arity; slot++)
            add(links, (hx_link){{atoms[slot - 1], atoms[slot]},
                                 (float)rest_length,
                                 rank == HX_LINK_CUSTOM_BOND ? force : -1,
                                 term});
    }
}

static void add_rigid_parts(gathering *links, const hx_system *system) {
    for (int32_t i = 0; i < system->constraints.count; i++) {
        const hx_constraint *constraint = &system->constraints.all[i];
        add_pair(links, constraint->atoms[0], constraint->atoms[1], constraint->length);
    }
    for (const hx_virtual_site *site = system->sites; site < system->sites + system->site_count; site++) {
        add_pair(links, site->parents[0], site->atom, 0);
        for (int i = 1; i < site->parent_count; i++)
            add_pair(links, site->parents[0], site->parents[i], 0);
    }
}

/* An exception between two molecules does not say that they are neighbours. */
static void add_exceptions(gathering *links, const hx_system *system, const hx_nonbonded_force *force) {
    const hx_lists *molecules = &system->molecules;
    int32_t *molecule_of = HX_SCRATCH(links->build, system->atom_count, int32_t);
    for (int32_t molecule = 0; molecule < molecules->count; molecule++)
        for (int32_t item = molecules->starts[molecule]; item < molecules->starts[molecule + 1]; item++)
            molecule_of[molecules->items[item]] = molecule;
    for (int32_t i = 0; i < force->exception_count; i++) {
        const int32_t *atoms = force->exception_atoms[i].atoms;
        if (molecule_of[atoms[0]] == molecule_of[atoms[1]])
            add_pair(links, atoms[0], atoms[1], 0);
    }
}

static void add_rank(gathering *links, const hx_system *system, int rank) {
    if (rank == HX_LINK_BOND)
        add_rigid_parts(links, system);
    for (int32_t f = 0; f < system->force_count; f++) {
        const hx_force *force = &system->forces[f];
        if (force->kind == HX_FORCE_TERMS && !force->terms.periodic && rank_of(force) == rank)
            add_terms(links, &force->terms, f, rank);
        if (force->kind == HX_FORCE_NONBONDED && !force->nonbonded.exceptions_periodic && rank == HX_LINK_OTHER)
            add_exceptions(links, system, &force->nonbonded);
    }
}

const hx_links *hx_list_links(hx_build *build, const hx_system *system) {
    if (!system->periodic)
        return NULL;
    gathering found = {.build = build, .joined = hx_sets_create(build, system->atom_count)};
    hx_links *links = HX_KEEP(build, 1, hx_links);
    for (int rank = 0; rank < HX_LINK_RANKS; rank++) {
        add_rank(&found, system, rank);
        links->starts[rank + 1] = found.count;
        for (size_t i = links->starts[rank]; i < found.count; i++)
            hx_sets_join(found.joined, found.items[i].atoms[0], found.items[i].atoms[1]);
    }
    if (found.count == 0)
        return NULL;
    links->items = hx_keep_copy(build, found.items, found.count, sizeof *found.items);
    return links;
}
