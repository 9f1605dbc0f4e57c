#include "sampling/estimators/correlation.h"

#include <math.h>

enum { MAX_BLOCKS = 256 }; /* few enough that a slow, faint correlation stands out from the noise of a block */

int32_t hx_block_count(int64_t length) {
    return length < MAX_BLOCKS ? (int32_t)length : MAX_BLOCKS;
}

static double lagged_products(const double *series, int32_t count, int32_t lag) {
    double sum = 0;
    for (int32_t i = lag; i < count; i++)
        sum += series[i] * series[i - lag];
    return sum;
}

double hx_variance_of_sum(double *series, int32_t count) {
    double mean = 0;
    for (int32_t i = 0; i < count; i++)
        mean += series[i] / count;
    for (int32_t i = 0; i < count; i++)
        series[i] -= mean;

    const double squares = lagged_products(series, count, 0);
    double variance = -squares;
    int32_t lag = 0;
    for (; lag < count / 2; lag += 2) {
        const double pair = lagged_products(series, count, lag) + lagged_products(series, count, lag + 1);
        if (pair <= 0)
            break;
        variance += 2 * pair;
    }
    /* Centring took variance / count from each of the 2 lag - 1 terms; this matters most when the series is short. */
    const double kept = fmax(1 - (2.0 * lag - 1) / count, 0.25);
    return lag == 0 ? squares : fmax(variance, 0) / kept;
}
