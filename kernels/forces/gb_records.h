/* What the host and the kernels of implicit solvent both read. */
#ifndef HX_FORCES_GB_RECORDS_H
#define HX_FORCES_GB_RECORDS_H

#include "physics/real.h"

enum {
    HX_GB_REGION = 64,         /* clusters under one outer bounding box */
    HX_GB_NONBONDED_TERMS = 3, /* an atom's charge, size and strength */
};

/* A number in either precision. A kernel that converted it would do so in FP64, and anew in each round. */
typedef struct {
    double exact;
    float single;
} hx_gb_number;

HX_FN hx_gb_number hx_gb_number_of(double value) {
    const hx_gb_number number = {value, (float)value};
    return number;
}

HX_FN real hx_gb_real(hx_gb_number number) {
    return sizeof(real) == sizeof(float) ? (real)number.single : (real)number.exact;
}

/* One GBSAOBCForce or CustomGBForce. */
typedef struct {
    int32_t index; /* among the forces */
    int32_t uses_box;
    int32_t parameters_at;
    int32_t exclusion_starts_at, exclusion_items_at;
    hx_gb_number cutoff_squared;
    hx_gb_number near_squared;                              /* atoms that are farther apart take a cheaper formula */
    hx_gb_number inverse_cutoff, prefactor, surface_energy; /* of a GBSAOBCForce */
} hx_gb_record;

#endif
