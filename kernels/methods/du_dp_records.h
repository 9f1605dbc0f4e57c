/* What the host and du_dp.cu both read. */
#ifndef HX_METHODS_DU_DP_RECORDS_H
#define HX_METHODS_DU_DP_RECORDS_H

#include "core/records.h"

/* The second argument of each kernel. */
typedef struct {
    HX_ON_DEVICE(const int32_t) integers; /* the module's own tables */
    HX_ON_DEVICE(const real) reals;
    HX_ON_DEVICE(real) out; /* the first replica's, for this part */
    uint64_t replica_reals; /* from one replica's to the next */
    /* Each replica's globals, and then the rows of each table that differ between states. */
    HX_ON_DEVICE(const real) states[HX_MAX_BATCH_SIZE];
} hx_du_dp_launch;

#endif
