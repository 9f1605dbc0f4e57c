#include "model/links.h"

#include "model/forces/force_kinds.h"

void hx_link_list_add(hx_link_list *links, hx_link link) {
    if (hx_sets_find(links->joined, link.atoms[0]) == hx_sets_find(links->joined, link.atoms[1]))
        return;
    links->items = hx_scratch_grow(links->build, links->items, &links->capacity, links->count + 1, sizeof link);
    links->items[links->count++] = link;
}

void hx_link_list_add_pair(hx_link_list *links, int32_t first, int32_t second, double rest_length) {
    hx_link_list_add(links, (hx_link){{first, second}, (float)rest_length, -1, 0});
}

static void add_rigid_parts(hx_link_list *links, const hx_system *system) {
    for (int32_t i = 0; i < system->constraints.count; i++) {
        const hx_constraint *constraint = &system->constraints.all[i];
        hx_link_list_add_pair(links, constraint->atoms[0], constraint->atoms[1], constraint->length);
    }
    for (const hx_virtual_site *site = system->sites; site < system->sites + system->site_count; site++) {
        hx_link_list_add_pair(links, site->parents[0], site->atom, 0);
        for (int i = 1; i < site->parent_count; i++)
            hx_link_list_add_pair(links, site->parents[0], site->parents[i], 0);
    }
}

static void add_rank(hx_link_list *links, const hx_system *system, int rank) {
    if (rank == HX_LINK_BOND)
        add_rigid_parts(links, system);
    for (int32_t f = 0; f < system->force_count; f++) {
        const hx_force *force = &system->forces[f];
        if (hx_model_ops_of(force)->add_links)
            hx_model_ops_of(force)->add_links(links, system, f, rank);
    }
}

const hx_links *hx_list_links(hx_build *build, const hx_system *system) {
    if (!system->periodic)
        return NULL;
    hx_link_list found = {.build = build, .joined = hx_sets_create(build, system->atom_count)};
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
