/* What the host and neighbours.cu both read. */
#ifndef HX_METHODS_NEIGHBOURS_RECORDS_H
#define HX_METHODS_NEIGHBOURS_RECORDS_H

#include "core/records.h"
#include "physics/nearness.h"

typedef struct {
    int64_t crowd; /* the sum of hx_cell_list_crowd over the atoms */
    int32_t pairs, clusters;
} hx_neighbour_totals;

/* An array has an item for each atom, unless it says otherwise. All start as zeros. */
typedef struct {
    hx_nearness rule;
    int32_t chosen_count;
    HX_ON_DEVICE(hx_neighbour_totals) totals;
    HX_ON_DEVICE(const uint8_t) chosen;
    HX_ON_DEVICE(hx_near_point) points;  /* by slot */
    HX_ON_DEVICE(int32_t) counts;        /* by bucket, and later by atom */
    HX_ON_DEVICE(int32_t) bucket_starts; /* [buckets + 1] */
    HX_ON_DEVICE(int32_t) atom_starts;   /* [atoms + 1]: of partners, or the clusters of lower atoms */
    HX_ON_DEVICE(int32_t) tickets;       /* the rank in the bucket, and later the label */
    HX_ON_DEVICE(int32_t) parents;       /* a lower atom of the cluster, or the atom itself */
    HX_ON_DEVICE(int32_t) partners;      /* [pairs] */
} hx_neighbour_launch;

#endif
