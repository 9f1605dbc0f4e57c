/* The pair kernel of local MD, which follows local_md.cu in a System that has one. Warps stride over the clusters that
 * have a free atom, and each of those also owns its pairs with all clusters that have none. */
#define HX_LOCAL_MD true

#include "nonbonded/pair_rounds.cuh"

HX_KERNEL(PAIR_THREADS, PAIR_BLOCKS) pair_forces(HX_ARGUMENT(hx_launch) launch) {
    const local_region &local = own_replica(launch)->local;
    hx_follow_previous_kernel();
    HX_FOR_WARPS(index, hx_warp_uniform(local.cluster_count) * PAIR_PARTS) {
        const int item = index % PAIR_PARTS * CLUSTERS + hx_warp_uniform(local.clusters[index / PAIR_PARTS]);
        search_pairs(launch, item, NARROW_SCALE, [](const auto &...turn) { meet_queue<false>(turn...); });
        __syncwarp();
    }
}
