/* The pair kernel (pair_rounds.cuh), with a warp for each cluster, or for each part of its work. */
#include "nonbonded/pair_rounds.cuh"

HX_KERNEL(PAIR_THREADS, PAIR_BLOCKS) pair_forces(HX_ARGUMENT(hx_launch) launch) {
    /* They are computed in the units of the narrow sums. */
    search_pairs(launch, warp_in_replica(), NARROW_SCALE, [](const auto &...turn) { meet_queue<false>(turn...); });
}

/* For a card whose shared memory holds few warps: smaller blocks fill it better, and registers are to spare. */
constexpr int SLIM_WARPS = (PAIR_WARPS + 1) / 2, SLIM_THREADS = SLIM_WARPS * HX_WARP, SLIM_BLOCKS = 8;

HX_KERNEL(SLIM_THREADS, SLIM_BLOCKS) slim_pair_forces(HX_ARGUMENT(hx_launch) launch) {
    search_pairs<SLIM_WARPS>(launch, warp_in_replica<SLIM_WARPS>(), NARROW_SCALE,
                             [](const auto &...turn) { meet_queue<false>(turn...); });
}

HX_KERNEL(PAIR_THREADS, PAIR_BLOCKS) pair_energies(HX_ARGUMENT(hx_launch) launch) {
    search_pairs(launch, warp_in_replica(), 1, [](const auto &...turn) { meet_queue<true>(turn...); });
}

HX_FN bool interact(const replica *self, const warp_memory &memory, int i, const other_atom &other) {
    const real units = length_scale(self);
    const real3 position = hx_scale(hx_add(xyz(other.sorted_xq), other.offset), units);
    const real cutoff = PROLATE && memory.own_lj[i].strength * other.lj.strength == 0 ? 1 : CUTOFF * units;
    return !(other.skips & 1 << i) && hx_norm2(hx_sub(position, xyz(memory.own[i]))) < cutoff * cutoff;
}

/* For a profile: accumulators the pairs that the rounds take, and those of them that interact. */
HX_KERNEL(PAIR_THREADS) pair_counts(HX_ARGUMENT(hx_launch) launch) {
    search_pairs(launch, warp_in_replica(), 1,
                 [](const hx_launch &launch, int cluster, int, const warp_memory &memory, int length) {
                     const replica *const self = own_replica(launch);
                     int evaluated = 0, inside = 0;
                     for (int first = 0; first < length; first += HX_WARP) {
                         const other_atom other = fetch_atom(self, memory, first);
                         for (int i = 0; i < HX_CLUSTER; i++, evaluated++)
                             inside += other.slot < ATOMS && cluster * HX_CLUSTER + i < ATOMS &&
                                       interact(self, memory, i, other);
                     }
                     add_warp_to_accumulator(own_accumulators(launch) + FORCES, (real)evaluated);
                     add_warp_to_accumulator(own_accumulators(launch) + FORCES + 1, (real)inside);
                 });
}
