/* The outer list of the pair kernel: for one cluster, the images of other clusters that may come within the cutoff.
 *
 * The warp that uses a list also builds it, whenever it finds that the list no longer holds. A list has every cluster
 * whose box at the last sort is within `reach` of a box around its own. It holds while the cutoff, the owner's bulge
 * out of that box and the largest bulge of any cluster add up to no more. All of this is measured in the box of the
 * last sort, so volume moves do not spoil it.
 *
 * Entries are ordered by image and then by cluster. The ones that matter at any step are therefore the same, and in the
 * same order, whenever the list was built. A list that does not fit is walked in pieces, and is built again each time.
 */
#ifndef HX_PAIR_LIST_CUH
#define HX_PAIR_LIST_CUH

#include "bounds.cuh"

/* An entry is, from the lowest bit: an image as three signed numbers, a flag for having a mask, and a cluster. */
constexpr int IMAGE_RANGE = (1 << (IMAGE_BITS - 1)) - 1;
constexpr uint32_t ENTRY_HAS_MASK = 1u << 3 * IMAGE_BITS;
constexpr int ENTRY_CLUSTER_SHIFT = 3 * IMAGE_BITS + 1;
static_assert(CLUSTERS < 1 << (32 - ENTRY_CLUSTER_SHIFT), "an entry holds any cluster, and NO_ENTRY none");
constexpr uint32_t NO_ENTRY = ~0u;

HX_FN uint32_t image_code(int x, int y, int z) {
    return (x + IMAGE_RANGE) | (y + IMAGE_RANGE) << IMAGE_BITS | (z + IMAGE_RANGE) << 2 * IMAGE_BITS;
}

HX_FN uint32_t make_entry(uint32_t cluster, uint32_t image) {
    return cluster << ENTRY_CLUSTER_SHIFT | image;
}

HX_FN uint32_t entry_cluster(uint32_t entry) {
    return entry >> ENTRY_CLUSTER_SHIFT;
}

/* The field, where it stands, becomes the units of a float: that costs less than a shift and a conversion. */
HX_FN real image_along(uint32_t entry, int axis) {
    const int power = 23 - axis * IMAGE_BITS;
    const uint32_t field = ((1 << IMAGE_BITS) - 1) << axis * IMAGE_BITS, exponent = (127 + power) << 23;
    uint32_t bits = (entry & field) | exponent;
#ifdef __CUDA_ARCH__
    asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(bits) : "r"(entry), "r"(field), "r"(exponent));
#endif
    return __uint_as_float(bits) - (float)((1 << power) + IMAGE_RANGE);
}

/* `vector` plus the entry's box vectors. */
HX_FN real3 add_image(const hx_cell &cell, uint32_t entry, real3 vector) {
    if (!WRAPPED)
        return vector;
    const real rows = image_along(entry, 1);
    vector = hx_add_scaled(vector, hx_real3(cell.cx, cell.cy, cell.cz), image_along(entry, 2));
    return hx_real3(hx_fma(image_along(entry, 0), cell.ax, hx_fma(rows, cell.bx, vector.x)),
                    hx_fma(rows, cell.by, vector.y), vector.z);
}

/* Each pair of clusters has one owner, chosen by index so that all get an even share. Runs of four choose alike, so the
 * warps of a block read the same atoms. An owner's work may be split in parts. */
HX_FN bool is_owner(int own, int other) {
    return ((own ^ other) & 4) != 0 ? own > other : own <= other;
}

HX_FN bool owns(int own, int part, int other, uint32_t image) {
    return ((uint32_t)other / 8 % PAIR_PARTS == (uint32_t)part) & is_owner(own, other) &
           (other != own || image >= image_code(0, 0, 0));
}

/* The images along one axis at which the brick, `length` long, comes within `reach` of `centre`. */
struct image_range {
    int first, last;
};

HX_FN image_range images_in_reach(real centre, real reach, real inverse_length) {
    if (!WRAPPED)
        return {0, 0};
    const real first = hx_floor((centre - reach) * inverse_length), last = hx_floor((centre + reach) * inverse_length);
    return {(int)hx_max(first, -IMAGE_RANGE), (int)hx_min(last, IMAGE_RANGE)};
}

struct list_search {
    int own, part;
    real3 half;
    real reach_squared;
    int found; /* starts below zero, to pass over the pieces already walked */
};

HX_FN bool within_reach(const list_search &search, real3 centre, const bounds &other) {
    return !HAS_CUTOFF ||
           gap_squared(hx_sub(xyz(other.centre), centre), hx_add(xyz(other.half), search.half)) <= search.reach_squared;
}

/* `centre` is the owner's, less the image's shift. */
HX_FN void search_image(const replica *self, pair_list *list, list_search &search, real3 centre, uint32_t image) {
    for (int first = 0; first < SUPERCLUSTERS; first += HX_WARP) {
        const int candidate = first + hx_lane();
        uint32_t near =
            hx_warp_ballot(candidate < SUPERCLUSTERS && within_reach(search, centre, self->super_bounds[candidate]));
        while (near != 0) {
            constexpr int BATCH = 4; /* superclusters whose loads overlap */
            int others[BATCH];
            bounds boxes[BATCH];
            HX_UNROLL
            for (int k = 0; k < BATCH; k++, near &= near - 1) {
                others[k] = near != 0 ? (first + __ffs(near) - 1) * HX_SUPERCLUSTER + hx_lane() : CLUSTERS;
                boxes[k] = self->sort_bounds[min(others[k], CLUSTERS - 1)];
            }
            HX_UNROLL
            for (int k = 0; k < BATCH; k++) {
                const bool keep = (others[k] < CLUSTERS) & owns(search.own, search.part, others[k], image) &
                                  within_reach(search, centre, boxes[k]);
                const int place = hx_warp_compact(keep, &search.found);
                if (keep && (uint32_t)place < LIST_ENTRIES)
                    list->entries[place] = make_entry(others[k], image);
            }
        }
    }
}

/* Byte j of a mask has bit i set if the owner's atom i skips the other cluster's atom j. Each lane asks for one entry.
 * The lanes fetch 32 excluded partners at a time, four for each of the owner's atoms, and pass them round. */
HX_FN uint64_t exclusion_mask(const replica *self, const hx_topology &topology, int own, uint32_t entry) {
    constexpr uint64_t SELF_AND_REPEATS = 0x80c0e0f0f8fcfeffUL;
    const int own_slot = own * HX_CLUSTER + hx_lane() / 4;
    const int32_t *const starts = topology.integers + EXCLUSION_STARTS + self->atom_in[own_slot];
    const int end = own_slot < ATOMS ? starts[1] : 0;
    uint64_t mask = entry == make_entry(own, image_code(0, 0, 0)) ? SELF_AND_REPEATS : 0;
    const uint32_t lowest = hx_warp_min(entry_cluster(entry)),
                   highest = hx_warp_max(entry == NO_ENTRY ? 0 : entry_cluster(entry));
    for (int item = starts[0] + hx_lane() % 4; hx_warp_any(item < end); item += 4) {
        const int partner = item < end ? self->base[topology.integers[EXCLUSION_ITEMS + item]].tag : -1;
        const uint32_t cluster = (uint32_t)partner / HX_CLUSTER;
        const bool may_match = cluster >= lowest && cluster <= highest && is_owner(own, cluster);
        for (uint32_t left = hx_warp_ballot(may_match); left != 0; left &= left - 1) {
            const int lane = __ffs(left) - 1;
            const uint32_t slot = hx_warp_read(partner, lane);
            if (slot / HX_CLUSTER == entry_cluster(entry))
                mask |= (uint64_t)1 << (slot % HX_CLUSTER * HX_CLUSTER + lane / 4);
        }
    }
    return mask;
}

/* Flags the entries that have masks, and stores those in the same order. Returns how many entries that leaves. */
HX_FN int add_masks(const replica *self, const hx_topology &topology, pair_list *list, int own, int count) {
    int mask_count = 0;
    for (int first = 0; first < count; first += HX_WARP) {
        const int index = first + hx_lane();
        const uint32_t entry = index < count ? list->entries[index] : NO_ENTRY;
        const uint64_t mask = exclusion_mask(self, topology, own, entry);
        const int place = hx_warp_compact(mask != 0, &mask_count);
        if (mask_count > LIST_MASKS)
            return first;
        if (mask != 0) {
            list->masks[place] = mask;
            list->entries[index] = entry | ENTRY_HAS_MASK;
        }
    }
    return count;
}

struct list_piece {
    int count;
    bool is_last;
};

/* Makes `list` hold the piece that follows the first `skipped` entries: nearly always the whole. */
HX_FN list_piece build_list(replica *self, const hx_topology &topology, pair_list *list, int item,
                            const bounds &present, int skipped) {
    const bounds box = scaled(present, self->to_sort_frame);
    const real reach = reach_in_sort_frame(self, CUTOFF) + LIST_SKIN;
    const hx_cell cell = self->sort_cell;
    list_search search = {item % CLUSTERS, item / CLUSTERS, xyz(box.half), reach * reach, -skipped};
    const real3 span = hx_add(search.half, hx_real3(reach, reach, reach));
    __syncwarp(); /* the last piece has been read */
    const image_range layers = images_in_reach(box.centre.z, span.z, cell.inverse.z);
    for (int z = layers.first; z <= layers.last; z++) {
        const real3 in_layer = hx_add_scaled(xyz(box.centre), hx_real3(cell.cx, cell.cy, cell.cz), (real)-z);
        const image_range rows = images_in_reach(in_layer.y, span.y, cell.inverse.y);
        for (int y = rows.first; y <= rows.last; y++) {
            const real3 in_row = hx_add_scaled(in_layer, hx_real3(cell.bx, cell.by, 0), (real)-y);
            const image_range columns = images_in_reach(in_row.x, span.x, cell.inverse.x);
            for (int x = columns.first; x <= columns.last; x++) {
                const real3 centre = hx_real3(hx_fma((real)-x, cell.ax, in_row.x), in_row.y, in_row.z);
                search_image(self, list, search, centre, image_code(x, y, z));
            }
        }
    }
    __syncwarp();
    const int count = add_masks(self, topology, list, search.own, min(search.found, LIST_ENTRIES));
    const bool is_last = count == search.found;
    if (hx_lane() == 0) {
        list->centre_and_reach = with_w(xyz(box.centre), is_last && skipped == 0 ? reach : 0);
        list->half_and_count = with_tag(search.half, count);
        atomicAdd(&self->list_builds, 1);
    }
    __syncwarp();
    return {count, is_last};
}

/* The whole list, if it still holds; or else an empty piece that is not the last. */
HX_FN list_piece kept_list(const replica *self, const pair_list *list, const bounds &present) {
    const real4 centre_and_reach = list->centre_and_reach;
    const tagged3 half_and_count = list->half_and_count;
    const real own_bulge = bulge(scaled(present, self->to_sort_frame), xyz(centre_and_reach), xyz(half_and_count));
    const bool holds = hx_warp_all(HAS_CUTOFF ? reach_in_sort_frame(self, CUTOFF) + own_bulge <= centre_and_reach.w
                                              : centre_and_reach.w > 0);
    return {hx_warp_uniform(holds ? half_and_count.tag : 0), holds};
}

#endif
