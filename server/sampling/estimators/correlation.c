#include "sampling/estimators/correlation.h"

#include <math.h>

int32_t hx_block_count(int64_t length) {
    return length < HX_MOST_BLOCKS ? (int32_t)length : HX_MOST_BLOCKS;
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

double hx_tapered_variance_of_sum(const double *centred, int32_t count) {
    const int32_t window = (int32_t)sqrt(count);
    const double squares = lagged_products(centred, count, 0);
    double variance = squares;
    for (int32_t lag = 1; lag <= window; lag++)
        variance += 2 * (1 - lag / (window + 1.0)) * lagged_products(centred, count, lag);
    return fmax(variance, squares);
}

double hx_variance_from_drift(const double *centred, int32_t count) {
    double drift = 0;
    for (int32_t i = 0; i < count; i++)
        drift += centred[i] * cos(M_PI * (i + 0.5) / count);
    return 2 * drift * drift;
}

double hx_variance_from_parts(const double *parts, int32_t count, size_t stride) {
    double mean = 0;
    for (int32_t i = 0; i < count; i++)
        mean += parts[i * stride] / count;
    double squares = 0;
    for (int32_t i = 0; i < count; i++)
        squares += pow(parts[i * stride] - mean, 2);
    return count > 1 ? squares * count / (count - 1) : 0;
}

/* The Cornish-Fisher series at one standard deviation. It is 1.4% low for one degree of freedom, and then exact to
 * 0.1%. */
double hx_student_factor(int32_t degrees_of_freedom) {
    const double x = 1.0 / degrees_of_freedom;
    return 1 + x * (1.0 / 2 + x * (1.0 / 4 + x / 16));
}
