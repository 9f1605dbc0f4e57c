/* Ways to estimate the variance of a sum whose terms are correlated. */
#ifndef HX_SAMPLING_ESTIMATORS_CORRELATION_H
#define HX_SAMPLING_ESTIMATORS_CORRELATION_H

#include <stddef.h>
#include <stdint.h>

enum { HX_MOST_BLOCKS = 256 }; /* few enough that a slow, faint correlation stands out from the noise of a block */

/* How many blocks a series of this length is summed into. */
int32_t hx_block_count(int64_t length);

/* For a stationary series, by Geyer's initial positive sequence of autocovariances. It centres the series in place,
 * and takes up to count^2 operations: sum a long series into blocks first. */
double hx_variance_of_sum(double *series, int32_t count);

/* From the autocovariances under a triangular window of sqrt(count) lags. It sees less of a slow correlation than
 * Geyer's, but changes smoothly with the series, so that a search for its minimum does not find a fluke. */
double hx_tapered_variance_of_sum(const double *centred, int32_t count);

/* From the series' slowest cosine wave alone. It has one degree of freedom, but is the first to see a trend. */
double hx_variance_from_drift(const double *centred, int32_t count);

/* From the scatter of independent parts of the sum, which lie `stride` apart. */
double hx_variance_from_parts(const double *parts, int32_t count, size_t stride);

/* The quantile of Student's t that holds 68%, as one standard deviation of a normal distribution does. */
double hx_student_factor(int32_t degrees_of_freedom);

#endif
