/* What the host and the kernels of a flip both read. */
#ifndef HX_METHODS_FLIP_RECORDS_H
#define HX_METHODS_FLIP_RECORDS_H

#include "physics/flip.h"

/* One replica's, in host memory. */
typedef struct {
    int32_t number, accepted;
} hx_flip_record;

#endif
