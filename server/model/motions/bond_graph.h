/* The chemical bonds of a System, which its XML does not name: they are told by their length and their stiffness. */
#ifndef HX_MODEL_MOTIONS_BOND_GRAPH_H
#define HX_MODEL_MOTIONS_BOND_GRAPH_H

#include "base/build.h"
#include "model/state.h"

typedef struct {
    hx_lists neighbours; /* of each atom */
    double *lengths;     /* for each of neighbours.items: the rest length, in the state where it is shortest */
    uint32_t *angles;    /* likewise: a bit for each of the atom's bonds with which a term holds this one's angle */
} hx_bond_graph;

/* The bonds that any of the states has, in `build`'s memory. Only atoms in molecules of up to `most_atoms` get any. */
hx_bond_graph hx_find_bonds(hx_build *build, hx_state *const *states, int32_t state_count, int32_t most_atoms);

static inline int hx_bond_count(const hx_bond_graph *graph, int32_t atom) {
    return graph->neighbours.starts[atom + 1] - graph->neighbours.starts[atom];
}

static inline int32_t hx_bonded_atom(const hx_bond_graph *graph, int32_t atom, int which) {
    return graph->neighbours.items[graph->neighbours.starts[atom] + which];
}

/* 0 if the two are not bonded. */
double hx_bond_length(const hx_bond_graph *graph, int32_t a, int32_t b);

/* Whether two neighbours of `centre` belong to one molecule. In a hybrid topology, an old group and the new one that
 * takes its place do not: no term holds their angle. */
bool hx_coexist(const hx_bond_graph *graph, int32_t a, int32_t centre, int32_t b);

enum { HX_LARGEST_RING = 7 };

/* Writes the atoms of the smallest ring through the bond from a to b, in order and starting with those two. Returns
 * their number, or 0 if there is no ring of up to HX_LARGEST_RING. Each step along a bond takes one of
 * `*tries`; if none is left afterwards, a ring may have been missed. */
int hx_smallest_ring(const hx_bond_graph *graph, int32_t a, int32_t b, int32_t ring[HX_LARGEST_RING], int64_t *tries);

#endif
