/* The pair search. Atoms are sorted into a grid afresh for each evaluation, so that what it finds, and in which order,
 * depends on the frame alone: there is no list to go stale, to overflow or to save.
 *
 * A periodic grid covers the brick [0, ax] x [0, by] x [0, cz], which tiles space as the skewed box does, and the
 * search visits each image of the brick that is in reach. */
#ifndef HX_CPU_FORCES_PAIR_SEARCH_H
#define HX_CPU_FORCES_PAIR_SEARCH_H

#include "base/build.h"
#include "model/system.h"
#include "physics/geometry.h"

enum { HX_CLUSTER_ATOMS = 8, HX_TILE_PARTNERS = 256 };

/* A cluster of neighbouring atoms, and some of the images of atoms that may be within the cutoff of one of them. */
typedef struct {
    _Alignas(64) double x[HX_TILE_PARTNERS];
    double y[HX_TILE_PARTNERS];
    double z[HX_TILE_PARTNERS];
    int64_t barred[HX_TILE_PARTNERS]; /* bit k: the pair with atoms[k] is excluded, or is met elsewhere */
    int32_t partners[HX_TILE_PARTNERS];
    int partner_count; /* a multiple of 8, padded with barred partners */
    int atom_count;
    int32_t atoms[HX_CLUSTER_ATOMS];
    real3 points[HX_CLUSTER_ATOMS];
} hx_tile;

typedef void hx_tile_visitor(void *argument, const hx_tile *tile);

typedef struct hx_search hx_search;

/* Which pairs a search covers. */
enum {
    HX_PAIRS_WITH_LEADER = 1,     /* a leader and any other member */
    HX_PAIRS_AMONG_FOLLOWERS = 2, /* two followers */
    HX_PAIRS_ALL = 3,
};

typedef enum { HX_ROLE_ABSENT, HX_ROLE_FOLLOWER, HX_ROLE_LEADER } hx_role;

/* `roles` has an hx_role for each atom. `exclusions`, which may be NULL, must outlive the search. */
hx_search *hx_search_create(hx_build *build, int32_t atom_count, const uint8_t *roles, hx_pair_method method,
                            double cutoff, const hx_lists *exclusions);

/* The square of the cutoff, which is infinite without one. */
double hx_search_cutoff2(const hx_search *search);

void hx_search_sort(hx_search *search, const real3 *positions, const hx_pbc *pbc);

/* Each pair of the sorted frame that is within the cutoff, and not excluded, is unbarred in exactly one tile. */
void hx_search_tiles(hx_search *search, int pairs, hx_tile_visitor *visit, void *argument);

/* The same pairs, one by one; d = xi - xj. */
typedef void hx_pair_visitor(void *argument, int32_t i, int32_t j, real3 d, double r2);
void hx_search_pairs(hx_search *search, int pairs, hx_pair_visitor *visit, void *argument);

#endif
