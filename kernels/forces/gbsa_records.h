/* What the host and the kernels of GBSA both read. */
#ifndef HX_FORCES_GBSA_RECORDS_H
#define HX_FORCES_GBSA_RECORDS_H

#include "physics/real.h"

/* One GBSAOBCForce. */
typedef struct {
    int32_t index; /* among the forces */
    int32_t particles_at;
    int32_t uses_box;
    double cutoff_squared, inverse_cutoff, prefactor, surface_energy;
    double near_squared; /* atoms that are farther apart screen each other by a series */
} hx_gbsa_record;

#endif
