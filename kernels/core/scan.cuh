/* The scan of a counting sort. */
#ifndef HX_CORE_SCAN_CUH
#define HX_CORE_SCAN_CUH

#include "core/warp.cuh"

/* By one block, whose threads take eight counts at a time. Writes the sum before each count and then the total, and
 * leaves the counts zero. */
HX_FN void scan_counts(int32_t *counts, int32_t *starts, int length) {
    constexpr int RUN = 8;
    int before = 0;
    for (int block_start = 0; block_start < length; block_start += RUN * blockDim.x) {
        const int first = block_start + RUN * threadIdx.x;
        int own[RUN], sum = 0, total = 0;
        HX_UNROLL
        for (int k = 0; k < RUN; k++) {
            own[k] = first + k < length ? counts[first + k] : 0;
            sum += own[k];
        }
        int start = before + hx_block_exclusive_scan(sum, &total);
        HX_UNROLL
        for (int k = 0; k < RUN; k++) {
            if (first + k < length) {
                starts[first + k] = start;
                counts[first + k] = 0;
            }
            start += own[k];
        }
        before += total;
    }
    if (threadIdx.x == 0)
        starts[length] = before;
}

#endif
