/* Water exchange: Monte Carlo moves that carry waters between a sphere about some atoms and the rest of the box.
 *
 * A chain is a fixed number of proposals, each accepted or rejected by a cheap energy: the waters' pairs, with a
 * reaction field in place of PME. The chain's end is then kept or undone by the System's full energy. The cheap chain
 * is reversible, so the whole is exact for any System. kernels/physics/water.h has the proposals and both tests.
 *
 * A water is a molecule of three atoms with mass, rigid or flexible, and up to three virtual sites, whose masses are
 * those of an oxygen and two hydrogens, repartitioned or not. */
#ifndef HX_ENGINE_WATER_H
#define HX_ENGINE_WATER_H

#include "engine/engine.h"

enum {
    HX_WATER_MOST_PROPOSALS = 1000, /* in a chain, which cannot be cut */
    HX_WATER_CHAINS = 1 << 18,      /* at one step count */
};

typedef struct {
    const int32_t *atoms; /* the sphere is about their centroid */
    int32_t atom_count;
    double radius; /* nm */
    /* More proposals take more chains. Their lengths must not depend on what they did, nor on timing. */
    int32_t proposals;
} hx_water_chain;

/* All zero for a replica that had faulted. */
typedef struct {
    int32_t passed;   /* proposals that the cheap energy accepted */
    int32_t accepted; /* the same if the full energy kept the chain, or else 0 */
    int32_t inside;   /* waters in the sphere at the end */
} hx_water_outcome;

/* Refuses numbers out of range, a System without a box or without water, and a water among the atoms. It takes time in
 * proportion to the System's size. */
hx_status hx_water_check(const hx_system *system, const hx_water_chain *chain, hx_error *error);

/* Queued. One whole chain, which has been checked, for each replica. The step count stays, and nothing is left behind.
 * Draws are keyed by the step count and by the replica's entry in `numbers`, which is below HX_WATER_CHAINS: a
 * replica's chains at one step count must have different numbers. `outcomes` is NULL, or has one entry for each
 * replica. */
hx_status hx_context_exchange_water(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                    const hx_water_chain *chain, const int32_t *numbers, hx_water_outcome *outcomes,
                                    hx_error *error);

#endif
