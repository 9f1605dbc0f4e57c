/* What the host and the kernels of structure.cuh both read. */
#ifndef HX_FORCES_STRUCTURE_RECORDS_H
#define HX_FORCES_STRUCTURE_RECORDS_H

#include "physics/real.h"

/* It lies among the topology's integers. */
typedef struct {
    int32_t force;   /* in the System */
    int32_t measure; /* an hx_structure_measure */
    int32_t count;
    int32_t atoms_at;
    /* Four reals for each atom, with its reference; then four more, with the stiffness and the reference's radius. */
    int32_t references_at;
} hx_structure_record;

#endif
