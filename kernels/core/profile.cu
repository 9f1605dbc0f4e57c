/* Times the phases of a step on the card's own clock, so that it works inside a graph. One thread does each. */
#include "core/sums.cuh"

/* Charges the time since the last stamp to a phase; a negative one only starts the clock. */
HX_KERNEL(HX_WARP) stamp_phase(HX_ARGUMENT(hx_launch) launch, int32_t phase) {
    hx_phase_clocks *const clocks = launch.phase_clocks;
    uint64_t now = 0;
#ifdef __CUDA_ARCH__
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
#endif
    if (blockIdx.y != 0 || threadIdx.x != 0)
        return;
    if (phase >= 0) {
        clocks->nanoseconds[phase] += now - clocks->last;
        clocks->stamps[phase]++;
    }
    clocks->last = now;
}

/* Clears what it reads. The first replica's record takes the clocks. */
HX_KERNEL(HX_WARP) write_profile(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    if (threadIdx.x != 0)
        return;
    hx_profile_record record = {take_accumulator(own_accumulators(launch) + FORCES),
                                take_accumulator(own_accumulators(launch) + FORCES + 1),
                                (double)self->list_builds / PAIR_ITEMS};
    self->list_builds = 0;
    if (blockIdx.y == 0) {
        record.clocks = *launch.phase_clocks;
        *launch.phase_clocks = {};
    }
    *own_record<hx_profile_record>(launch) = record;
}
