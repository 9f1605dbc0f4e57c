/* NonbondedForce's direct sum: the hot kernel. It knows nothing of states, and reads each replica's own parameters.
 *
 * A warp takes one cluster, and every lane holds all eight of its atoms and their forces in registers. Three stages
 * feed each other through the warp's own shared memory, with no barrier between warps:
 *
 *   cull    a lane for each entry of the outer list keeps the clusters whose present box is within the cutoff
 *   filter  four lanes for each of those keep the atoms that are within the cutoff of any of the eight
 *   round   a lane for each kept atom meets all eight, with no shuffle, branch or minimum image
 *
 * Filtering at every step misses no pair and needs no buffer, and about 58% of the pairs in a round interact. Atoms
 * reach the rounds in an order that depends on the positions and the last sort alone, so the float sums do too. */
#include "pair_filter.cuh"
#include "pair_formula.cuh"
#include "pair_list.cuh"
#include "sums.cuh"

constexpr int PAIR_THREADS = PAIR_WARPS * HX_WARP;
constexpr int NEAR_CLUSTERS = 128;
constexpr int QUEUED_ATOMS = 128;
constexpr uint32_t SKIPS_ALL = 0xff;

/* Forces are computed in the units of the narrow sums. */
template <bool for_energy> constexpr real PAIR_SCALE = for_energy ? 1 : NARROW_SCALE;

struct warp_memory {
    tagged3 near[NEAR_CLUSTERS]; /* what to add to a cluster's positions; the tag is its first slot, shifted by 8 */
    uint64_t near_masks[NEAR_CLUSTERS];
    tagged3
        queue[QUEUED_ATOMS]; /* a ring; the tag is the slot, shifted by 8, and a bit for each own atom that skips it */
    lennard_jones own_lj[HX_CLUSTER];
};

struct own_cluster {
    real4 atoms[HX_CLUSTER]; /* relative to the centre; charges times Coulomb's constant */
    real3 forces[HX_CLUSTER];
    real energy;
    int lj_count; /* only so many of the first atoms have Lennard-Jones */
};

/* ---- Cull ---- */

struct list_reader {
    const pair_list *list;
    int count, next, next_mask;
};

/* The gap between two boxes along an axis, in units a little longer than the cutoff. Clamping it to at most one unit
 * changes no answer, and lets one saturating instruction do the work. */
constexpr real GAP_UNITS = 1 / (CUTOFF * (real)1.01);

HX_FN real gap_along(real between, real other_half, real own_half_in_units) {
    const real gap = hx_fma(hx_abs(between), GAP_UNITS, -hx_fma(other_half, GAP_UNITS, own_half_in_units));
    return MIXED ? __saturatef((float)gap) : hx_max(gap, 0);
}

/* Reads on until the list ends or `near` may fill. Returns how many clusters it holds. */
HX_FN int cull(const replica *self, list_reader &reader, const bounds &own, warp_memory &memory) {
    constexpr int BATCH = 2; /* entries for each lane, so that their loads overlap */
    const hx_cell cell = self->cell;
    const real3 centre = xyz(own.centre);
    const real3 half =
        hx_scale(hx_add(xyz(own.half), hx_real3(BOUNDS_MARGIN, BOUNDS_MARGIN, BOUNDS_MARGIN)), GAP_UNITS);
    int count = 0;
    for (; reader.next < reader.count && count <= NEAR_CLUSTERS - BATCH * HX_WARP; reader.next += BATCH * HX_WARP) {
        uint32_t entries[BATCH];
        bool present[BATCH];
        bounds boxes[BATCH];
        uint64_t masks[BATCH];
        HX_UNROLL
        for (int k = 0; k < BATCH; k++) {
            const int index = reader.next + k * HX_WARP + hx_lane();
            present[k] = index < reader.count;
            entries[k] = present[k] ? reader.list->entries[index] : 0;
        }
        HX_UNROLL
        for (int k = 0; k < BATCH; k++) {
            boxes[k] = self->placed_bounds[entry_cluster(entries[k])];
            const bool has_mask = entries[k] & ENTRY_HAS_MASK;
            const int place = hx_warp_compact(has_mask, &reader.next_mask);
            masks[k] = has_mask ? reader.list->masks[place] : 0;
        }
        HX_UNROLL
        for (int k = 0; k < BATCH; k++) {
            const real3 offset = add_image(cell, entries[k], hx_negate(centre));
            const real3 between = hx_add(xyz(boxes[k].centre), offset);
            const real3 gap =
                hx_real3(gap_along(between.x, boxes[k].half.x, half.x), gap_along(between.y, boxes[k].half.y, half.y),
                         gap_along(between.z, boxes[k].half.z, half.z));
            const bool keep = present[k] & (!HAS_CUTOFF || hx_norm2(gap) < CUTOFF * GAP_UNITS * CUTOFF * GAP_UNITS);
            const int place = hx_warp_compact(keep, &count);
            const tagged3 near = with_tag(offset, entry_cluster(entries[k]) * HX_CLUSTER << 8);
            if (keep) {
                memory.near[place] = near;
                memory.near_masks[place] = masks[k];
            }
        }
    }
    return count;
}

/* ---- Filter ---- */

/* Takes the eight clusters from `first` on. Each lane has atoms k and k + 4 of its cluster. */
HX_FN void filter(const replica *self, const own_cluster &own, const pair_filter &test, int first, int count,
                  warp_memory &memory, int &queue_end) {
    constexpr int HALF = HX_CLUSTER / 2;
    const int index = first + hx_lane() / HALF, k = hx_lane() % HALF;
    const int source = min(index, count - 1);
    const tagged3 near = memory.near[source];
    const uint8_t *const masks = (const uint8_t *)(memory.near_masks + source) + k;
    const uint32_t tag = near.tag + (k << 8);
    const real4 *const placed = self->placed + (tag >> 8);
    const tagged3 low = with_tag(hx_add(xyz(placed[0]), xyz(near)), tag + masks[0]);
    const tagged3 high = with_tag(hx_add(xyz(placed[HALF]), xyz(near)), tag + (HALF << 8) + masks[HALF]);

    const two_answers inside = HAS_CUTOFF ? test.passes(own.atoms, xyz(low), xyz(high)) : two_answers{true, true};
    const bool keep_low = index < count && inside.first, keep_high = index < count && inside.second;
    const uint32_t lows = hx_warp_ballot(keep_low), highs = hx_warp_ballot(keep_high);
    /* A cluster's atoms stay together, so that a round's atomics touch few sectors. */
    const uint32_t place = queue_end + hx_count_below(lows) + hx_count_below(highs);
    queue_end += __popc(lows) + __popc(highs);
    if (keep_low)
        memory.queue[place % QUEUED_ATOMS] = low;
    if (keep_high)
        memory.queue[(place + keep_low) % QUEUED_ATOMS] = high;
}

/* Fills the last round with the cluster's own atoms, skipped. */
HX_FN void pad_queue(int cluster, warp_memory &memory, int &queue_end) {
    const int padding = -queue_end & (HX_WARP - 1);
    const uint32_t slot = cluster * HX_CLUSTER + hx_lane() % HX_CLUSTER;
    if (hx_lane() < padding)
        memory.queue[(uint32_t)(queue_end + hx_lane()) % QUEUED_ATOMS] =
            with_tag(hx_real3(0, 0, 0), slot << 8 | SKIPS_ALL);
    queue_end += padding;
}

/* ---- Round ---- */

/* Adds value * d to both sums if r2 is inside the cutoff and the pair is not skipped. Predicated instructions do that
 * for the price of one comparison, and keep a NaN outside the cutoff out of the sums. */
HX_FN void accumulate(real3 &own_sum, real3 &other_sum, real3 d, real value, real r2, uint32_t skipped) {
#if defined(__CUDA_ARCH__) && defined(HX_SINGLE)
    asm("{\n"
        ".reg .pred meets, inside;\n"
        "setp.eq.u32 meets, %12, 0;\n"
        "setp.lt.and.ftz.f32 inside, %10, %11, meets;\n"
        "@inside fma.rn.ftz.f32 %0, %6, %9, %0;\n"
        "@inside fma.rn.ftz.f32 %1, %7, %9, %1;\n"
        "@inside fma.rn.ftz.f32 %2, %8, %9, %2;\n"
        "@inside fma.rn.ftz.f32 %3, %6, %9, %3;\n"
        "@inside fma.rn.ftz.f32 %4, %7, %9, %4;\n"
        "@inside fma.rn.ftz.f32 %5, %8, %9, %5;\n"
        "}"
        : "+f"(own_sum.x), "+f"(own_sum.y), "+f"(own_sum.z), "+f"(other_sum.x), "+f"(other_sum.y), "+f"(other_sum.z)
        : "f"(d.x), "f"(d.y), "f"(d.z), "f"(value), "f"(r2), "f"(CUTOFF * CUTOFF), "r"(skipped));
#else
    if (skipped == 0 && r2 < CUTOFF * CUTOFF) {
        own_sum = hx_add_scaled(own_sum, d, value);
        other_sum = hx_add_scaled(other_sum, d, value);
    }
#endif
}

template <bool for_energy, int lj_count>
HX_FN real3 meet_cluster(own_cluster &own, const warp_memory &memory, real4 atom, lennard_jones lj, uint32_t tag) {
    real3 reaction = hx_real3(0, 0, 0);
    HX_UNROLL
    for (int i = HX_CLUSTER - 1; i >= 0; i--) { /* Lennard-Jones last: its parameters are still on their way */
        const real3 d = hx_sub(xyz(own.atoms[i]), xyz(atom));
        const real r2 = softened_square<for_energy>(d), qq = own.atoms[i].w * atom.w;
        const real value = i < lj_count ? pair_value<for_energy, true>(r2, qq, memory.own_lj[i].size + lj.size,
                                                                       memory.own_lj[i].strength * lj.strength)
                                        : pair_value<for_energy, false>(r2, qq, 0, 0);
        if (!for_energy)
            accumulate(own.forces[i], reaction, d, value, r2, tag & 1 << i);
        else if (!(tag & 1 << i) && r2 < CUTOFF * CUTOFF)
            own.energy += value;
    }
    return hx_negate(reaction);
}

/* Runs a round for every 32 atoms in the queue. */
template <bool for_energy, int lj_count>
HX_FN void run_rounds(const replica *self, const force_sums &sums, own_cluster &own, const warp_memory &memory,
                      int &queue_start, int queue_end) {
    do {
        const tagged3 queued = memory.queue[(uint32_t)queue_start % QUEUED_ATOMS + hx_lane()];
        const uint32_t slot = (uint32_t)queued.tag >> 8;
        const real4 atom = with_w(xyz(queued), self->placed[slot].w);
        const real3 force = meet_cluster<for_energy, lj_count>(own, memory, atom, self->lj[slot], queued.tag);
        if (!for_energy)
            add_force(sums, slot, force, NARROW_SCALE);
        queue_start += HX_WARP;
    } while (queue_end - queue_start >= HX_WARP);
}

/* In water, nine clusters in ten have at most three oxygens. */
template <bool for_energy>
HX_FN void drain_queue(const replica *self, const force_sums &sums, own_cluster &own, const warp_memory &memory,
                       int &queue_start, int queue_end) {
    if (queue_end - queue_start < HX_WARP)
        return;
    if (own.lj_count <= 3)
        run_rounds<for_energy, 3>(self, sums, own, memory, queue_start, queue_end);
    else if (own.lj_count <= 5)
        run_rounds<for_energy, 5>(self, sums, own, memory, queue_start, queue_end);
    else
        run_rounds<for_energy, HX_CLUSTER>(self, sums, own, memory, queue_start, queue_end);
}

/* ---- The whole ---- */

/* Halves the number of sums that a lane holds, and adds its partner's share of the half that it keeps. */
template <int count> HX_FN void fold_forces(real3 (&forces)[HX_CLUSTER], int distance) {
    const bool upper = hx_lane() & distance;
    HX_UNROLL
    for (int i = 0; i < count; i++) {
        const real3 kept = upper ? forces[i + count] : forces[i], given = upper ? forces[i] : forces[i + count];
        forces[i] = hx_add(kept, hx_real3(hx_warp_xor(given.x, distance), hx_warp_xor(given.y, distance),
                                          hx_warp_xor(given.z, distance)));
    }
}

HX_FN void add_own_forces(const force_sums &sums, int cluster, real3 (&forces)[HX_CLUSTER]) {
    fold_forces<4>(forces, 16);
    fold_forces<2>(forces, 8);
    fold_forces<1>(forces, 4);
    const real3 force = hx_real3(hx_warp_sum<4>(forces[0].x), hx_warp_sum<4>(forces[0].y), hx_warp_sum<4>(forces[0].z));
    if (hx_lane() % 4 == 0)
        add_force(sums, cluster * HX_CLUSTER + hx_lane() / 4, force, NARROW_SCALE);
}

HX_FN own_cluster load_cluster(const replica *self, int cluster, real3 centre, real scale, warp_memory &memory) {
    own_cluster own;
    const lennard_jones lj = self->lj[cluster * HX_CLUSTER + hx_lane() % HX_CLUSTER];
    HX_UNROLL
    for (int i = 0; i < HX_CLUSTER; i++) {
        const real4 atom = self->placed[cluster * HX_CLUSTER + i];
        own.atoms[i] = with_w(hx_sub(xyz(atom), centre), atom.w * ((real)HX_COULOMB * scale));
        own.forces[i] = hx_real3(0, 0, 0);
    }
    if (hx_lane() < HX_CLUSTER)
        memory.own_lj[hx_lane()] = {lj.size, lj.strength * scale};
    own.lj_count = HX_WARP - __clz(hx_warp_ballot(lj.strength != 0) & 0xff);
    own.energy = 0;
    return own;
}

template <bool for_energy> HX_FN void sum_pairs(const hx_launch &launch) {
    __shared__ warp_memory sm_warps[PAIR_WARPS];
    /* The shuffle tells the compiler that the whole warp agrees, which frees registers and spares checks for
     * divergence. */
    const int warp = hx_warp_read(hx_warp_in_block(), 0);
    warp_memory &memory = sm_warps[warp];
    replica *const self = own_replica(launch);
    const int item = blockIdx.x * PAIR_WARPS + warp;
    if (item >= PAIR_ITEMS)
        return;
    const int cluster = item % CLUSTERS;
    const bounds &box = self->placed_bounds[cluster];
    const force_sums sums = forces_of(self, launch);
    own_cluster own = load_cluster(self, cluster, xyz(box.centre), PAIR_SCALE<for_energy>, memory);
    const pair_filter test(self->placed + cluster * HX_CLUSTER, own.atoms, xyz(box.centre), xyz(box.half));

    int queue_start = 0, queue_end = 0, walked = 0;
    list_piece piece;
    do {
        piece = next_piece(self, launch.topology, self->lists + item, item, box, walked);
        walked += piece.count;
        list_reader reader = {self->lists + item, piece.count, 0, 0};
        do {
            const int count = cull(self, reader, box, memory);
            const bool last_batch = piece.is_last && reader.next >= reader.count;
            __syncwarp();
            int first = 0;
            do {
                if (count > 0)
                    filter(self, own, test, first, count, memory, queue_end);
                first += HX_CLUSTER;
                if (last_batch && first >= count)
                    pad_queue(cluster, memory, queue_end);
                __syncwarp();
                drain_queue<for_energy>(self, sums, own, memory, queue_start, queue_end);
                __syncwarp();
            } while (first < count);
        } while (reader.next < reader.count);
    } while (!piece.is_last);

    if (for_energy)
        add_warp_to_tally(own_tallies(launch) + NONBONDED_FORCE, own.energy);
    else
        add_own_forces(sums, cluster, own.forces);
}

HX_KERNEL(PAIR_THREADS, PAIR_BLOCKS) pair_forces(HX_ARGUMENT(hx_launch) launch) {
    sum_pairs<false>(launch);
}

HX_KERNEL(PAIR_THREADS, PAIR_BLOCKS) pair_energies(HX_ARGUMENT(hx_launch) launch) {
    sum_pairs<true>(launch);
}
