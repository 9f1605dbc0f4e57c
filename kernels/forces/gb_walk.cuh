/* The walk over pairs that each pass of implicit solvent takes (gb_passes.cuh). It meets every pair once.
 *
 * A warp takes a cluster, or one of several parts of its work. It lists the clusters that it owns and whose bounding
 * boxes are within the cutoff: first a lane tests each region of 64 clusters, and then, in those that pass, a lane
 * tests each owned cluster. The list is made afresh each time, so it needs no margin and misses nothing. In a round,
 * each lane then takes an atom from one of four listed clusters, and meets it with the warp's own eight.
 *
 * Most clusters are far: they hold no excluded pair, and a cheaper formula serves them. The near ones have a list and
 * rounds of their own. */
#ifndef HX_FORCES_GB_WALK_CUH
#define HX_FORCES_GB_WALK_CUH

#include "core/bounds.cuh"
#include "core/cluster_sums.cuh"
#include "forces/gb_records.h"
#include "nonbonded/pair_formula.cuh"

constexpr int GB_WARPS = HX_TERM_THREADS / HX_WARP, ROUND_CLUSTERS = HX_WARP / HX_CLUSTER;
constexpr int GB_REGIONS = (CLUSTERS + HX_GB_REGION - 1) / HX_GB_REGION;
constexpr int GB_LIST_ROOM = 4 * HX_WARP;

/* An atom's position, and then its terms: whatever a pass needs to know of it. The position of a slot past the last
 * atom is NaN, which is within no cutoff. */
template <int term_count> struct gb_atom {
    static constexpr int QUADS = (3 + term_count + 3) / 4;
    real numbers[4 * QUADS];

    HX_METHOD real3 position() const { return hx_real3(numbers[0], numbers[1], numbers[2]); }
    HX_METHOD const real *terms() const { return numbers + 3; }
    HX_METHOD real *terms() { return numbers + 3; }

    HX_METHOD void load(const real4 *first, int stride) {
        HX_UNROLL
        for (int k = 0; k < QUADS; k++) {
            const real4 quad = first[k * stride];
            numbers[4 * k] = quad.x, numbers[4 * k + 1] = quad.y, numbers[4 * k + 2] = quad.z;
            numbers[4 * k + 3] = quad.w;
        }
    }

    HX_METHOD void store(real4 *first, int stride) const {
        HX_UNROLL
        for (int k = 0; k < QUADS; k++)
            first[k * stride] = {numbers[4 * k], numbers[4 * k + 1], numbers[4 * k + 2], numbers[4 * k + 3]};
    }
};

struct gb_pair {
    real3 d; /* from the warp's own atom to the lane's */
    real r2;
    bool meets;    /* it is within the cutoff, and no other round has it */
    bool included; /* the walk's exclusions do not hold it */
};

/* Adds a * b if the condition holds. One predicated instruction does that, and keeps a NaN out of the sum. */
HX_FN void add_if(bool condition, real &sum, real a, real b) {
#if defined(__CUDA_ARCH__) && defined(HX_SINGLE)
    asm("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p fma.rn.ftz.f32 %0, %1, %2, %0; }"
        : "+f"(sum)
        : "f"(a), "f"(b), "r"(+condition));
#else
    sum = choose(condition, hx_fma(a, b, sum), sum);
#endif
}

HX_FN void add_if(bool condition, real3 &sum, real3 a, real b) {
    add_if(condition, sum.x, a.x, b);
    add_if(condition, sum.y, a.y, b);
    add_if(condition, sum.z, a.z, b);
}

/* Byte j has bit i set if the warp's own atom i excludes the other cluster's atom j. */
struct gb_mask {
    uint32_t halves[2];
};

template <int quads> struct gb_warp_memory {
    real4 own[HX_CLUSTER][quads];
    int32_t lists[2][GB_LIST_ROOM]; /* of far clusters, and of near ones */
    gb_mask near_masks[GB_LIST_ROOM];
    gb_mask region_masks[HX_WARP + 1]; /* for each lane's cluster in the region at hand, and for the own one */
};

/* All passes in one kernel share it. */
template <int quads> HX_FN gb_warp_memory<quads> &own_gb_memory(void) {
    __shared__ gb_warp_memory<quads> sm_warps[GB_WARPS];
    return *hx_warp_uniform_shared(sm_warps + hx_warp_uniform(hx_warp_in_block()));
}

HX_FN int atom_in_slot(const replica *self, int slot) {
    return SORTED ? self->atom_in[slot] : min(slot, ATOMS - 1);
}

/* Of clusters 2 k and 2 k + 1, the one that `own` may own: that of the other parity if it is earlier, else that of the
 * same. Each pair of clusters then has one owner, and all get an even share. */
HX_FN int owned_cluster(int own, int k) {
    const int unlike = 2 * k + (~own & 1);
    return unlike < own ? unlike : unlike ^ 1;
}

/* No two points in these boxes are closer than this, squared. In a periodic box, any image but the nearest is beyond a
 * face along some axis. */
HX_FN real least_distance_squared(const bounds &a, const bounds &b, const hx_pbc *pbc) {
    const real3 halves = hx_add(hx_add(xyz(a.half), xyz(b.half)), {BOUNDS_MARGIN, BOUNDS_MARGIN, BOUNDS_MARGIN});
    const real3 between = hx_sub(xyz(a.centre), xyz(b.centre));
    if (!pbc)
        return gap_squared(between, halves);
    const real3 nearest = hx_minimum_image(pbc, between);
    const real others = hx_min(pbc->ax - hx_abs(nearest.x) - halves.x,
                               hx_min(pbc->by - hx_abs(nearest.y) - halves.y, pbc->cz - hx_abs(nearest.z) - halves.z));
    return others > 0 ? hx_min(gap_squared(nearest, halves), others * others) : 0;
}

/* `Pass` has TERMS and EXCLUDES, a `share` that is summed for the lane's atom, and the methods that are called here. */
template <typename Model, typename Pass> struct gb_walk {
    using atom = gb_atom<Pass::TERMS>;

    Pass &pass;
    const replica *self;
    const int32_t *exclusion_starts, *exclusion_items;
    gb_warp_memory<Model::QUADS> &memory;
    int own, part;
    real cutoff_squared, near_squared;
    bool uses_box;
    hx_pbc pbc;

    int counts[2];            /* in the two lists */
    int found;                /* for all parts */
    int next_region;          /* the first that has not been tested */
    uint32_t regions_left;    /* a bit for each of the last 32 that passed, and is yet to be listed */
    uint32_t partner_regions; /* a bit for each region, modulo 32, that holds an excluded partner */

    HX_METHOD real distance_squared_to(const bounds &box) const {
        return least_distance_squared(box, Model::scratch(self).cluster_bounds[own],
                                      PERIODIC && uses_box ? &pbc : nullptr);
    }

    /* ---- Exclusions. Four lanes go through the partners of each of the own atoms. ---- */

    template <typename Visit> HX_METHOD void for_partners(Visit visit) const {
        constexpr int BATCH = 4; /* whose loads overlap */
        const int slot = own * HX_CLUSTER + hx_lane() / LANES_OF_AN_ATOM;
        const int32_t *const starts = exclusion_starts + atom_in_slot(self, slot);
        const int end = slot < ATOMS ? starts[1] : 0;
        for (int item = starts[0] + hx_lane() % LANES_OF_AN_ATOM; item < end; item += BATCH * LANES_OF_AN_ATOM) {
            uint32_t slots[BATCH]; /* past the end, the last partner comes again */
            HX_UNROLL
            for (int k = 0; k < BATCH; k++)
                slots[k] = self->base[exclusion_items[min(item + k * LANES_OF_AN_ATOM, end - 1)]].tag;
            HX_UNROLL
            for (int k = 0; k < BATCH; k++)
                visit(slots[k]);
        }
    }

    HX_METHOD void find_partner_regions() {
        uint32_t regions = 0;
        for_partners([&](uint32_t slot) { regions |= 1u << slot / (HX_CLUSTER * HX_GB_REGION) % HX_WARP; });
        partner_regions = hx_warp_or(regions) | 1u << own / HX_GB_REGION % HX_WARP;
    }

    /* Returns the mask of the lane's cluster. */
    HX_METHOD gb_mask gather_masks(int region) {
        memory.region_masks[hx_lane()] = memory.region_masks[hx_lane() + 1] = {};
        __syncwarp();
        for_partners([&](uint32_t slot) {
            const int cluster = slot / HX_CLUSTER, bit = slot % HX_CLUSTER * HX_CLUSTER + hx_lane() / LANES_OF_AN_ATOM;
            if (cluster / HX_GB_REGION != region || (cluster != own && cluster != owned_cluster(own, cluster / 2)))
                return;
            gb_mask &mask = memory.region_masks[cluster == own ? HX_WARP : cluster % HX_GB_REGION / 2];
            atomicOr(mask.halves + bit / 32, 1u << bit % 32);
        });
        __syncwarp();
        return memory.region_masks[hx_lane()];
    }

    /* ---- The lists ---- */

    HX_METHOD void list_region(int region) {
        const int other = owned_cluster(own, region * HX_WARP + hx_lane());
        const real distance_squared =
            distance_squared_to(Model::scratch(self).cluster_bounds[min(other, CLUSTERS - 1)]);
        const bool is_found = other < CLUSTERS && other != own && distance_squared < cutoff_squared;
        const bool is_kept = ((uint32_t)hx_warp_compact(is_found, &found) % Model::PARTS == (uint32_t)part) & is_found;
        gb_mask mask = {};
        if (Pass::EXCLUDES && partner_regions >> region % HX_WARP & 1)
            mask = gather_masks(region);
        const bool is_near = distance_squared < near_squared || (mask.halves[0] | mask.halves[1]) != 0;
        const int near_rank = hx_warp_compact(is_kept && is_near, &counts[true]);
        const int far_rank = hx_warp_compact(is_kept && !is_near, &counts[false]);
        if (is_kept)
            memory.lists[is_near][is_near ? near_rank : far_rank] = other;
        if (Pass::EXCLUDES && is_kept && is_near)
            memory.near_masks[near_rank] = mask;
        if (region == own / HX_GB_REGION && part == Model::PARTS - 1) { /* the own cluster is always near */
            memory.lists[true][counts[true]] = own;
            if (Pass::EXCLUDES)
                memory.near_masks[counts[true]] = memory.region_masks[HX_WARP];
            counts[true]++;
        }
        __syncwarp();
    }

    /* Returns false if it stopped for want of room. */
    HX_METHOD bool fill_lists() {
        for (;;) {
            for (; regions_left == 0 && next_region < GB_REGIONS; next_region += HX_WARP) {
                const int region = next_region + hx_lane();
                const bounds &box = Model::scratch(self).region_bounds[min(region, GB_REGIONS - 1)];
                const bool passes = region == own / HX_GB_REGION || distance_squared_to(box) < cutoff_squared;
                regions_left = hx_warp_ballot(region < GB_REGIONS && passes);
            }
            if (regions_left == 0)
                return true;
            if (max(counts[true], counts[false]) + HX_WARP / Model::PARTS + 2 + ROUND_CLUSTERS > GB_LIST_ROOM)
                return false;
            list_region(next_region - HX_WARP + __ffs(regions_left) - 1);
            regions_left &= regions_left - 1;
        }
    }

    HX_METHOD void fill_last_near_round() {
        const int moved = min(-counts[true] & (ROUND_CLUSTERS - 1), counts[false]);
        counts[false] -= moved;
        if (hx_lane() < moved) {
            memory.lists[true][counts[true] + hx_lane()] = memory.lists[false][counts[false] + hx_lane()];
            if (Pass::EXCLUDES)
                memory.near_masks[counts[true] + hx_lane()] = {};
        }
        counts[true] += moved;
        __syncwarp();
    }

    /* ---- The rounds ---- */

    template <bool is_near> HX_METHOD void run_round(int rank) {
        const int cluster = memory.lists[is_near][rank], j = hx_lane() % HX_CLUSTER;
        const uint32_t slot = cluster * HX_CLUSTER + j;
        const int partners = is_near && cluster == own ? j : HX_CLUSTER;
        const uint32_t excluded = is_near && Pass::EXCLUDES ? ((const uint8_t *)(memory.near_masks + rank))[j] : 0;
        atom other;
        other.load(Model::scratch(self).atoms[0] + slot, SLOTS);
        typename Pass::share share = {};
        HX_UNROLL
        for (int i = 0; i < HX_CLUSTER; i++) {
            atom mine;
            mine.load(memory.own[i], 1);
            real3 d = hx_sub(other.position(), mine.position());
            if (PERIODIC)
                d = choose(uses_box, hx_minimum_image(&pbc, d), d);
            const real r2 = softened_square<false>(d);
            const gb_pair pair = {d, r2, (bool)((i < partners) & (r2 < cutoff_squared)), !(excluded & 1 << i)};
            pass.template meet<is_near>(i, mine.terms(), other.terms(), pair, share);
        }
        pass.add_share(slot, share);
    }

    /* Empties the list as far as it has whole rounds, or altogether. */
    template <bool is_near> HX_METHOD void run_rounds(bool to_the_end) {
        const int count = counts[is_near];
        counts[is_near] = to_the_end ? 0 : count % ROUND_CLUSTERS;
        for (int rank = counts[is_near] + hx_lane() / HX_CLUSTER; rank < count; rank += ROUND_CLUSTERS)
            run_round<is_near>(rank);
        __syncwarp();
    }

    HX_METHOD void run() {
        for (int k = hx_lane(); k < HX_CLUSTER * atom::QUADS; k += HX_WARP)
            memory.own[k % HX_CLUSTER][k / HX_CLUSTER] =
                Model::scratch(self).atoms[k / HX_CLUSTER][own * HX_CLUSTER + k % HX_CLUSTER];
        if (Pass::EXCLUDES)
            find_partner_regions();
        for (bool is_last = false; !is_last;) {
            is_last = fill_lists();
            if (is_last)
                fill_last_near_round();
            run_rounds<true>(is_last);
            run_rounds<false>(is_last);
        }
        pass.finish(own * HX_CLUSTER + hx_lane() / LANES_OF_AN_ATOM, hx_lane() % LANES_OF_AN_ATOM == 0);
    }
};

/* Clusters within sqrt(near_squared) are near. The exclusions are lists in the topology's integers. */
template <typename Model, typename Pass>
HX_FN void walk_pairs(Pass &pass, const hx_launch &launch, const hx_gb_record &force, real near_squared,
                      int exclusion_starts_at, int exclusion_items_at) {
    const replica *const self = own_replica(launch);
    const int item = blockIdx.x * GB_WARPS + hx_warp_uniform(hx_warp_in_block());
    if (item >= CLUSTERS * Model::PARTS)
        return;
    gb_walk<Model, Pass> walk = {pass,
                                 self,
                                 launch.topology.integers + exclusion_starts_at,
                                 launch.topology.integers + exclusion_items_at,
                                 own_gb_memory<Model::QUADS>(),
                                 item / Model::PARTS,
                                 item % Model::PARTS,
                                 hx_gb_real(force.cutoff_squared),
                                 near_squared,
                                 force.uses_box != 0,
                                 self->pbc};
    walk.run();
}

#endif
