#ifndef HX_SAMPLING_ESTIMATORS_CORRELATION_H
#define HX_SAMPLING_ESTIMATORS_CORRELATION_H

#include <stdint.h>

/* The variance of the sum of a stationary series, by Geyer's initial positive sequence of autocovariances. It centres
 * the series in place, and takes up to count^2 operations: sum a long series into blocks first. */
double hx_variance_of_sum(double *series, int32_t count);

/* How many blocks a series of this length is summed into. */
int32_t hx_block_count(int64_t length);

#endif
