/* Making molecules whole. Many programs wrap each atom into the box by itself, but constraints, virtual sites and the
 * forces that are not periodic take their atoms' positions as they are. */
#ifndef HX_MODEL_WHOLE_H
#define HX_MODEL_WHOLE_H

#include "base/build.h"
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

/* Moves atoms by box vectors, so that linked atoms which are neighbours across a face of the box become neighbours in
 * fact. Most atoms of a molecule stay, and a frame without such atoms keeps its bits. It refuses a molecule whose bonds
 * lead to its own image, though they are not periodic. The box must be a checked one. `positions` are floats if
 * `is_single`, and need not be aligned. */
hx_status hx_make_whole(const hx_system *system, const hx_box *box, void *positions, bool is_single, hx_error *error);

#endif
