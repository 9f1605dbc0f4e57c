/* What the host and slopes.cu both read. */
#ifndef HX_DU_DP_LAYOUT_H
#define HX_DU_DP_LAYOUT_H

#include "layout.h"

/* The second argument of each kernel. */
typedef struct {
    HX_ON_DEVICE(const int32_t) integers; /* the module's own tables */
    HX_ON_DEVICE(const real) reals;
    HX_ON_DEVICE(real) out; /* the first lane's, for this part */
    uint64_t lane_reals;    /* from one lane's to the next */
    /* Each lane's globals, and then the rows of each table that differ between states. */
    HX_ON_DEVICE(const real) states[HX_LAUNCH_LANES];
} hx_du_dp_launch;

#endif
