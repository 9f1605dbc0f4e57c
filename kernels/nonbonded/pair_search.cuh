/* The first two stages of the pair kernel (pair_rounds.cuh): from a cluster's outer list to the atoms that it must
 * meet. */
#ifndef HX_NONBONDED_PAIR_SEARCH_CUH
#define HX_NONBONDED_PAIR_SEARCH_CUH

#include "nonbonded/pair_filter.cuh"
#include "nonbonded/pair_list.cuh"

/* A cull may keep a warp's worth more than NEAR_CLUSTERS; those wait for the next turn. One more entry pads the queue.
 */
constexpr int PADDING_CLUSTER = NEAR_CLUSTERS + HX_WARP;

constexpr int NOT_KEPT = 255;
static_assert(PADDING_CLUSTER < NOT_KEPT, "an index fits a byte");

struct warp_memory {
    real4 own[HX_CLUSTER]; /* relative to the cluster's centre, with charges in the units of the sums */
    lennard_jones own_lj[HX_CLUSTER];
    union {
        real own_parameters[HX_CLUSTER][HX_LENGTH(true, SHARED_PARAMETERS)];
        uint32_t own_rows[HX_CLUSTER]; /* where each one's type starts in the table of Lennard-Jones coefficients */
    };
    tagged3 near[PADDING_CLUSTER + 1]; /* what to add to a cluster's positions; the tag is its first slot */
    uint64_t near_masks[PADDING_CLUSTER + 1];
    filter_operands operands;
    union {
        uint16_t queue[NEAR_CLUSTERS * HX_CLUSTER]; /* 8 * an index in `near` + an atom of that cluster */
        uint8_t ranks[NEAR_CLUSTERS * HX_CLUSTER];  /* in `near`, of each entry in a cull; or NOT_KEPT */
        uint32_t list_scratch[LIST_SCRATCH];
    };
};

/* ---- Cull ---- */

/* Entries that each lane has in flight: a list in water takes one such batch. */
constexpr int CULL_BATCH = MIXED ? 6 : 3;

struct list_reader {
    const pair_list *list;
    int count, mask_count, next;
};

struct entry_mask {
    uint32_t index;
    uint64_t mask;
};

HX_FN entry_mask fetch_mask(const list_reader &reader, int first) {
    const int which = first + hx_lane();
    return which < reader.mask_count ? entry_mask{reader.list->masked_entries[which], reader.list->masks[which]}
                                     : entry_mask{1u << 16, 0};
}

/* The gap between two boxes along an axis, in units a little longer than the cutoff. Clamping it to at most one unit
 * changes no answer, and lets one saturating instruction do the work. */
constexpr real GAP_UNITS = 1 / (CUTOFF * (real)1.01);

HX_FN real gap_along(real between, real other_half, real own_half_in_units) {
    const real outside = hx_abs(between) - other_half;
#if defined(__CUDA_ARCH__) && defined(HX_SINGLE)
    float gap;
    asm("fma.rn.ftz.sat.f32 %0, %1, %2, %3;" : "=f"(gap) : "f"(outside), "f"(GAP_UNITS), "f"(-own_half_in_units));
    return gap;
#else
    return hx_max(hx_fma(outside, GAP_UNITS, -own_half_in_units), 0);
#endif
}

/* What lies past the list's end is stale, but names some cluster, so it can be fetched before the count is known. */
HX_FN void fetch_entries(const pair_list *list, int first, uint32_t (&entries)[CULL_BATCH]) {
    HX_UNROLL
    for (int k = 0; k < CULL_BATCH; k++)
        entries[k] = list->entries[min(first + k * HX_WARP, LIST_ENTRIES - HX_WARP) + hx_lane()];
}

/* Adds to `near` those of the next `batch` entries of each lane whose boxes are within the cutoff, until it is full.
 * There is no branch, so that all loads are in flight at once. The few masks then look for their entries. */
template <int batch>
HX_FN void cull(const replica *self, const uint32_t (&entries)[CULL_BATCH], list_reader &reader, const bounds &own,
                warp_memory &memory, int &near_count) {
    const hx_pbc pbc = self->pbc;
    const real3 half = hx_scale(widened(xyz(own.half), BOUNDS_MARGIN), GAP_UNITS);
    const int left = reader.count - reader.next - hx_lane();
    real3 centres[batch], halves[batch];
    const int first_entry = reader.next;
    entry_mask masked = fetch_mask(reader, 0);
    HX_UNROLL
    for (int k = 0; k < batch; k++) {
        const bounds &box = culling_bounds(self)[entry_cluster(entries[k])];
        centres[k] = xyz(box.centre);
        halves[k] = xyz(box.half);
    }
    HX_UNROLL
    for (int k = 0; k < batch; k++) {
        const real3 offset = add_image(pbc, entries[k], hx_negate(xyz(own.centre)));
        const real3 between = hx_add(centres[k], offset);
        const real3 gap = hx_real3(gap_along(between.x, halves[k].x, half.x), gap_along(between.y, halves[k].y, half.y),
                                   gap_along(between.z, halves[k].z, half.z));
        const bool has_room = k == 0 || near_count < NEAR_CLUSTERS;
        const bool keep =
            has_room & (k * HX_WARP < left) & (!HAS_CUTOFF || hx_norm2(gap) < CUTOFF * GAP_UNITS * CUTOFF * GAP_UNITS);
        const int rank = hx_warp_compact(keep, &near_count);
        const tagged3 near = with_tag(offset, entry_cluster(entries[k]) * HX_CLUSTER);
        if (keep) {
            memory.near[rank] = near;
            memory.near_masks[rank] = 0;
        }
        memory.ranks[k * HX_WARP + hx_lane()] = (uint8_t)(keep ? rank : NOT_KEPT);
        reader.next += has_room ? HX_WARP : 0;
    }
    __syncwarp();
    for (int next = HX_WARP;; next += HX_WARP) {
        const uint32_t index = masked.index - first_entry;
        const int rank = index < batch * HX_WARP ? memory.ranks[index] : NOT_KEPT;
        if (rank != NOT_KEPT)
            memory.near_masks[rank] = masked.mask;
        if (next >= reader.mask_count)
            break;
        masked = fetch_mask(reader, next);
    }
}

/* Brings the clusters that did not fit this turn to the front. */
HX_FN int keep_surplus(warp_memory &memory, int near_count) {
    const int surplus = near_count - NEAR_CLUSTERS;
    __syncwarp();
    if (hx_lane() < surplus) {
        memory.near[hx_lane()] = memory.near[NEAR_CLUSTERS + hx_lane()];
        memory.near_masks[hx_lane()] = memory.near_masks[NEAR_CLUSTERS + hx_lane()];
    }
    return max(surplus, 0);
}

/* ---- Filter ---- */

constexpr int HALF_CLUSTER = HX_CLUSTER / 2;

/* Four lanes take a cluster, each its atoms k and k + 4. */
struct atom_couple {
    real3 offset;
    real4 low, high;
};

HX_FN atom_couple fetch_couple(const replica *self, const warp_memory &memory, int first, int near_count) {
    const tagged3 near = memory.near[min(first + hx_lane() / HALF_CLUSTER, near_count - 1)];
    const real4 *const sorted_xq = self->sorted_xq + (uint32_t)(near.tag | hx_lane() % HALF_CLUSTER);
    return {xyz(near), sorted_xq[0], sorted_xq[HALF_CLUSTER]};
}

HX_FN void filter_couple(const pair_filter &test, const atom_couple &couple, int first, int near_count,
                         warp_memory &memory, int &length) {
    const filtered_atom low = {hx_add(xyz(couple.low), couple.offset), has_only_charge(couple.low)},
                        high = {hx_add(xyz(couple.high), couple.offset), has_only_charge(couple.high)};
    const two_answers inside = HAS_CUTOFF ? test.passes(low, high) : two_answers{true, true};
    const bool present = hx_lane() / HALF_CLUSTER < near_count - first;
    const bool keep_low = present & inside.first, keep_high = present & inside.second;
    const uint32_t lows = hx_warp_ballot(keep_low), highs = hx_warp_ballot(keep_high);
    /* A cluster's atoms stay together, so that a round's atomics touch few sectors. */
    uint16_t *const entry = memory.queue + length + hx_count_below(lows) + hx_count_below(highs);
    uint16_t *const next_entry = keep_low ? entry + 1 : entry;
    const int item = first * HX_CLUSTER + hx_lane() / HALF_CLUSTER * HX_CLUSTER + hx_lane() % HALF_CLUSTER;
    length += __popc(lows) + __popc(highs);
    if (keep_low)
        *entry = (uint16_t)item;
    if (keep_high)
        *next_entry = (uint16_t)(item + HALF_CLUSTER);
}

/* Queues the atoms of the first `near_count` clusters that pass, padded to whole rounds. Returns how many passed. */
HX_FN int filter(const replica *self, const bounds &own, int near_count, warp_memory &memory) {
    /* Couples that each lane has in flight. Under the prolate split, four were 1% faster than three on an H200. */
    constexpr int BATCH = PROLATE ? 4 : MIXED ? 3 : 1;
    const pair_filter test(memory.operands, PROLATE ? widened(xyz(own.half), core_slack(self)) : xyz(own.half),
                           PROLATE ? self->coulomb_cutoff : CUTOFF);
    int length = 0;
    for (int first = 0; first < near_count; first += BATCH * HX_CLUSTER) {
        atom_couple couples[BATCH];
        HX_UNROLL
        for (int k = 0; k < BATCH; k++)
            couples[k] = fetch_couple(self, memory, first + k * HX_CLUSTER, near_count);
        HX_UNROLL
        for (int k = 0; k < BATCH; k++)
            filter_couple(test, couples[k], first + k * HX_CLUSTER, near_count, memory, length);
    }
    if (hx_lane() < (-length & (HX_WARP - 1)))
        memory.queue[length + hx_lane()] = PADDING_CLUSTER * HX_CLUSTER + hx_lane() % HX_CLUSTER;
    return length;
}

#endif
