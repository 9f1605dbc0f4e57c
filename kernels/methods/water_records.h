/* What the host and the kernels of water exchange both read. */
#ifndef HX_METHODS_WATER_RECORDS_H
#define HX_METHODS_WATER_RECORDS_H

#include "core/records.h"

/* Each kernel's second argument. */
typedef struct {
    HX_ON_DEVICE(char) scratch;                /* SCRATCH_BYTES for each replica */
    HX_ON_DEVICE(const int32_t) water_atoms;   /* [WATERS][WATER_SIZE] */
    HX_ON_DEVICE(const int32_t) centred_atoms; /* in host memory */
    int32_t centred_count, proposals;
    double radius;
} hx_water_call;

/* One replica's, in host memory. */
typedef struct {
    int32_t number;
    int32_t passed, accepted, inside;
} hx_water_record;

#endif
