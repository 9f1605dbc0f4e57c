/* The cut is the one that leaves the least variance in the mean of the rest (Chodera, 2016), under a tapered
 * autocovariance (Clark, Cole and Michel, 2024). The constants come from trials on ladders with a hidden two-state
 * mode, such as those of tests/unit/sampling/test_coverage.c. */
#include "sampling/estimators/equilibration.h"

#include <math.h>
#include <sys/param.h>

enum { LEAST_LENGTH = 40 }; /* of a run in which a transient can be told from noise */

static const double WORTHWHILE = 0.8; /* of the variance; some cut nearly always lowers it a little, by chance */
static const double MARGIN = 1.5;     /* the best cut comes where a transient sinks into the noise, before it ends */

static int64_t block_start(const hx_influences *influences, int64_t length, int32_t block) {
    return (block * length + influences->block_count - 1) / influences->block_count;
}

/* For each sample, in the blocks from `first` and before `end`. */
static double mean_of(const hx_influences *influences, int64_t length, int32_t first, int32_t end) {
    double sum = 0;
    for (int32_t block = first; block < end; block++)
        sum += influences->blocks[block];
    return sum / (double)(block_start(influences, length, end) - block_start(influences, length, first));
}

/* Of the mean of the samples from the block `first` on. Blocks differ in length by one sample, which must not count as
 * noise. */
static double variance_after(const hx_influences *influences, int64_t length, int32_t first) {
    const double kept = (double)(length - block_start(influences, length, first));
    const double mean = mean_of(influences, length, first, influences->block_count);
    double centred[HX_MOST_BLOCKS] = {0};
    for (int32_t block = first; block < influences->block_count; block++) {
        const int64_t size = block_start(influences, length, block + 1) - block_start(influences, length, block);
        centred[block] = influences->blocks[block] - mean * (double)size;
    }
    return hx_tapered_variance_of_sum(centred + first, influences->block_count - first) / (kept * kept);
}

/* A transient that took half the run has probably as far again to go, and a brief one hardly any way. Nor has one that
 * had died away by the last third of the blocks that are dropped. */
static double residue_after(const hx_influences *influences, int64_t length, int32_t cut) {
    const double settled = mean_of(influences, length, cut, influences->block_count);
    const double offset = fabs(mean_of(influences, length, 0, cut) - settled);
    const double late_offset = fabs(mean_of(influences, length, 2 * cut / 3, cut) - settled);
    return 3.0 * cut / influences->block_count * fmin(5 * late_offset / offset, 1);
}

hx_equilibration hx_find_equilibration(const hx_influences *influences, int64_t length) {
    const int32_t latest = length < LEAST_LENGTH ? 0 : influences->block_count / 2;
    double least = WORTHWHILE * variance_after(influences, length, 0);
    int32_t best = 0;
    for (int32_t first = 1; first <= latest; first++) {
        const double variance = variance_after(influences, length, first);
        if (variance < least) {
            least = variance;
            best = first;
        }
    }
    if (best == 0)
        return (hx_equilibration){0};
    const int32_t cut = MIN((int32_t)ceil(MARGIN * best), latest);
    return (hx_equilibration){MIN(block_start(influences, length, cut), length / 2),
                              residue_after(influences, length, cut)};
}
