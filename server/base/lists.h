/* Packed lists of indices, and disjoint sets. The lists that these functions make are in the kept arena. */
#ifndef HX_BASE_LISTS_H
#define HX_BASE_LISTS_H

#include "base/build.h"

#include <stdint.h>

typedef struct {
    int32_t atoms[2];
} hx_atom_pair;

/* Lists of indices, packed: list i is items[starts[i]] up to items[starts[i + 1]], ascending. */
typedef struct {
    int32_t count;
    int32_t *starts;
    int32_t *items;
} hx_lists;

/* For each atom, the atoms that it is paired with. A pair that is given twice is listed twice. */
hx_lists hx_lists_of_partners(hx_build *build, int32_t atom_count, const hx_atom_pair *pairs, int32_t pair_count);

/* The indices that share a label, in order of their first index. Labels are below `label_count`; -1 is in no list. */
hx_lists hx_lists_by_label(hx_build *build, const int32_t *labels, int32_t count, int32_t label_count);

/* Disjoint sets of atoms, in scratch memory. Each atom starts alone; a set is known by its lowest atom. */
int32_t *hx_sets_create(hx_build *build, int32_t atom_count);
int32_t hx_sets_find(int32_t *sets, int32_t atom);
void hx_sets_join(int32_t *sets, int32_t a, int32_t b);

/* For qsort, on items that start with an int32_t. */
int hx_compare_indices(const void *a, const void *b);

#endif
