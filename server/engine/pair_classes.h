/* Atoms that a CustomNonbondedForce treats alike. */
#ifndef HX_ENGINE_PAIR_CLASSES_H
#define HX_ENGINE_PAIR_CLASSES_H

#include "base/build.h"
#include "model/system.h"

/* Class 0 holds the atoms that interact with no other. */
typedef struct {
    int32_t count;
    int32_t *of_atom;
    int32_t *weights; /* [count][count], symmetric: how many times such a pair counts */
} hx_pair_classes;

/* The result is in scratch memory. */
hx_pair_classes hx_classify_atoms(hx_build *build, int32_t atom_count, const hx_pair_force *force);

/* The same, but only the pairs with an atom whose parameters vary count; or only the others. */
hx_pair_classes hx_classify_by_table(hx_build *build, int32_t atom_count, const hx_pair_force *force, bool varying);

#endif
