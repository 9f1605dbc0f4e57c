#include "sampling/estimators/influences.h"

#include <math.h>
#include <string.h>

/* Each of three estimates is blind to something, so the largest counts. Autocovariances lose a mode that lasts for a
 * good part of the run in their noise. The walkers show it, since each stays in its own well, but they do not show what
 * all of them share. A common start is such a thing, and shows as a drift. */
double hx_influences_variance(const hx_influences *influences) {
    double series[HX_MOST_BLOCKS];
    memcpy(series, influences->blocks, sizeof series);
    const double in_time = hx_variance_of_sum(series, influences->block_count);
    if (influences->walker_count == 0)
        return in_time;
    const double between_walkers = hx_variance_from_parts(influences->walkers, influences->walker_count, 1);
    return fmax(in_time, fmax(between_walkers, hx_variance_from_drift(series, influences->block_count)));
}
