/* The pairs of atoms that whole.h keeps in one image of the box, found once for a System. */
#ifndef HX_MODEL_LINKS_H
#define HX_MODEL_LINKS_H

#include "model/system.h"

/* Two atoms that must be in the same image of the box. */
typedef struct {
    int32_t atoms[2];
    float rest_length; /* of a constraint or harmonic bond; else 0 */
    int32_t force;     /* with `term`, the custom bond that this is; else -1 */
    int32_t term;
} hx_link;

/* A link of a lower rank is surer to be a chemical bond, and is followed first. */
enum { HX_LINK_BOND, HX_LINK_CUSTOM_BOND, HX_LINK_OTHER, HX_LINK_RANKS };

typedef struct hx_links {
    size_t starts[HX_LINK_RANKS + 1];
    hx_link *items;
} hx_links;

/* Kept; NULL if the System has none or is not periodic. It leaves out those within what lower ranks join. */
const hx_links *hx_list_links(hx_build *build, const hx_system *system);

/* The links found so far, which each kind of force adds to. */
typedef struct hx_link_list {
    hx_build *build;
    int32_t *joined; /* sets of atoms, by the ranks that are complete */
    hx_link *items;
    size_t count, capacity;
} hx_link_list;

void hx_link_list_add(hx_link_list *links, hx_link link);
void hx_link_list_add_pair(hx_link_list *links, int32_t first, int32_t second, double rest_length);

#endif
