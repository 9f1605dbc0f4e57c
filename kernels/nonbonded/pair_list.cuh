/* The outer list of the pair kernel: for one cluster, the images of other clusters that may come within the cutoff.
 *
 * The warp that uses a list also builds it, whenever it finds that the list no longer holds. A list has every cluster
 * whose box at the last sort is within `reach` of a box around its own. It holds while the cutoff, the owner's bulge
 * out of that box and the largest bulge of any cluster add up to no more. All of this is measured in the box of the
 * last sort, so volume moves do not spoil it. Under the prolate split the owner's box is its core (bounds.cuh); to an
 * evaluation in OpenMM's split, the rest of the cluster is then one more bulge.
 *
 * Entries are in a fixed order, by image and then by cluster. The ones that matter at any step are therefore the same,
 * and in the same order, whenever the list was built. A list that does not fit is walked in pieces, and is built again
 * each time.
 */
#ifndef HX_NONBONDED_PAIR_LIST_CUH
#define HX_NONBONDED_PAIR_LIST_CUH

#include "core/bounds.cuh"

/* An entry is, from the lowest bit: an image as three signed numbers, and a cluster. */
constexpr int IMAGE_RANGE = (1 << (IMAGE_BITS - 1)) - 1;

constexpr int ENTRY_CLUSTER_SHIFT = 3 * IMAGE_BITS + 1;
static_assert(SUPERCLUSTERS * HX_SUPERCLUSTER <= 1 << (32 - ENTRY_CLUSTER_SHIFT) &&
                  CLUSTERS < 1 << (32 - ENTRY_CLUSTER_SHIFT),
              "an entry holds any cluster, and NO_ENTRY none");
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
HX_FN real3 add_image(const hx_pbc &pbc, uint32_t entry, real3 vector) {
    if (!WRAPPED)
        return vector;
    const real rows = image_along(entry, 1);
    vector = hx_add_scaled(vector, hx_real3(pbc.cx, pbc.cy, pbc.cz), image_along(entry, 2));
    return hx_real3(hx_fma(image_along(entry, 0), pbc.ax, hx_fma(rows, pbc.bx, vector.x)),
                    hx_fma(rows, pbc.by, vector.y), vector.z);
}

/* Each pair of clusters has one owner, chosen by index so that all get an even share. Runs of four choose alike, so the
 * warps of a block read the same atoms. An owner's work may be split in parts. */
HX_FN bool is_owner(int own, int other) {
    return ((own ^ other) & 4) != 0 ? own > other : own <= other;
}

/* In local MD a cluster without a free atom owns nothing, and says so in its sort_bounds. */
#ifndef HX_LOCAL_MD
#define HX_LOCAL_MD false
#endif

HX_FN bool owns(int own, int part, uint32_t entry, const bounds &other_at_sort) {
    const int other = entry_cluster(entry);
    const bool is_frozen = HX_LOCAL_MD && other_at_sort.centre.w != 0;
    return ((uint32_t)other / 8 % PAIR_PARTS == (uint32_t)part) & (is_frozen | is_owner(own, other)) &
           (other != own || entry >= make_entry(own, image_code(0, 0, 0)));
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
    hx_pbc pbc;
    real3 centre, half;
    real reach_squared;
    uint32_t *halves; /* in shared memory: an entry for the first cluster of each half that is yet to be searched */
    int half_count;
    int found; /* starts below zero, to pass over the pieces already walked */
};

HX_FN bool within_reach(const list_search &search, real3 centre, const bounds &other) {
    return !HAS_CUTOFF ||
           gap_squared(hx_sub(xyz(other.centre), centre), hx_add(xyz(other.half), search.half)) <= search.reach_squared;
}

/* Shared memory that a warp can spare while it builds a list. */
constexpr int LIST_SCRATCH = NEAR_CLUSTERS * HX_CLUSTER / 2;

/* A cluster owns only half of a supercluster: the runs unlike its own in those before it, and the runs like its own in
 * those after it. Its own supercluster has one half of each kind. In local MD any half may hold frozen clusters. */
constexpr int HALF_SUPER = HX_SUPERCLUSTER / 2, HALVES = HX_LOCAL_MD ? 2 * SUPERCLUSTERS : SUPERCLUSTERS + 1;

HX_FN uint32_t first_of_half(uint32_t own, uint32_t half) {
    if (HX_LOCAL_MD)
        return half / 2 * HX_SUPERCLUSTER + half % 2 * 4;
    const bool is_before = half <= own / HX_SUPERCLUSTER;
    return (half - !is_before) * HX_SUPERCLUSTER + ((is_before ? ~own : own) & 4);
}

/* Sixteen lanes take each half. */
HX_FN void search_halves(const replica *self, pair_list *list, list_search &search) {
    constexpr int BATCH = 4; /* passes whose loads overlap */
    const uint32_t within = make_entry(hx_lane() % HALF_SUPER / 4 * 8 + hx_lane() % 4, 0);
    __syncwarp();
    for (int first = 0; first < search.half_count; first += 2 * BATCH) {
        uint32_t entries[BATCH];
        bounds boxes[BATCH];
        HX_UNROLL
        for (int k = 0; k < BATCH; k++) {
            const int which = first + 2 * k + hx_lane() / HALF_SUPER;
            entries[k] = which < search.half_count ? search.halves[which] + within : NO_ENTRY;
            boxes[k] = self->sort_bounds[min((int)entry_cluster(entries[k]), CLUSTERS - 1)];
        }
        HX_UNROLL
        for (int k = 0; k < BATCH; k++) {
            const int other = entry_cluster(entries[k]);
            const real3 centre = hx_negate(add_image(search.pbc, entries[k], hx_negate(search.centre)));
            const bool keep = (other < CLUSTERS) & owns(search.own, search.part, entries[k], boxes[k]) &
                              within_reach(search, centre, boxes[k]);
            const int rank = hx_warp_compact(keep, &search.found);
            if (keep && (uint32_t)rank < LIST_ENTRIES)
                list->entries[rank] = entries[k];
        }
    }
    search.half_count = 0;
    __syncwarp();
}

/* `centre` is the owner's, less the image's shift. A small box has many images with a few halves each, so they wait
 * to be searched together. */
HX_FN void search_image(const replica *self, pair_list *list, list_search &search, real3 centre, uint32_t image) {
    constexpr int BATCH = HALVES > 2 * HX_WARP ? 3 : 1;
    for (int first = 0; first < HALVES; first += BATCH * HX_WARP) {
        uint32_t starts[BATCH];
        bool near[BATCH];
        HX_UNROLL
        for (int k = 0; k < BATCH; k++) {
            const int half = first + k * HX_WARP + hx_lane();
            starts[k] = first_of_half(search.own, min(half, HALVES - 1));
            near[k] = (half < HALVES) & within_reach(search, centre, self->super_bounds[starts[k] / HX_SUPERCLUSTER]);
        }
        HX_UNROLL
        for (int k = 0; k < BATCH; k++) {
            const int rank = hx_warp_compact(near[k], &search.half_count);
            if (near[k])
                search.halves[rank] = make_entry(starts[k], image);
        }
        if (search.half_count > LIST_SCRATCH - BATCH * HX_WARP)
            search_halves(self, list, search);
    }
}

/* ---- Masks. Byte j of one has bit i set if the owner's atom i skips the other cluster's atom j. ---- */

/* Four lanes go through the excluded partners of each of the owner's atoms. */
struct partner_reader {
    int item, end;
};

/* Each lane holds the mask for one cluster, or NO_CLUSTER. */
struct cluster_mask {
    uint32_t cluster;
    uint64_t mask;
};

constexpr uint32_t NO_CLUSTER = ~0u;

HX_FN uint32_t partner_slot(const replica *self, const hx_topology &topology, int item, int end) {
    return item < end ? self->base[topology.integers[EXCLUSION_ITEMS + item]].tag : NO_CLUSTER;
}

/* Stops where the lanes are full. The reader then repeats some partners, which does no harm. */
HX_FN cluster_mask gather_masks(const replica *self, const hx_topology &topology, int own, partner_reader &reader) {
    cluster_mask held = {NO_CLUSTER, 0};
    int count = 0;
    uint32_t next = partner_slot(self, topology, reader.item, reader.end);
    for (; hx_warp_any(reader.item < reader.end); reader.item += 4) {
        const uint32_t slot = next, cluster = slot / HX_CLUSTER;
        next = partner_slot(self, topology, reader.item + 4, reader.end);
        const uint64_t bit = (uint64_t)1 << (slot % HX_CLUSTER * HX_CLUSTER + hx_lane() / 4);
        for (uint32_t left = hx_warp_ballot(slot != NO_CLUSTER && (HX_LOCAL_MD || is_owner(own, cluster)));
             left != 0;) {
            const uint32_t chosen = hx_warp_read(cluster, __ffs(left) - 1);
            const bool is_new = !hx_warp_any(held.cluster == chosen);
            if (is_new && count == HX_WARP)
                return held;
            held.cluster = is_new && hx_lane() == count ? chosen : held.cluster;
            count += is_new;
            const uint64_t share = cluster == chosen ? bit : 0;
            const uint64_t bits = (uint64_t)hx_warp_or((uint32_t)(share >> 32)) << 32 | hx_warp_or((uint32_t)share);
            held.mask |= held.cluster == chosen ? bits : 0;
            left &= ~hx_warp_ballot(cluster == chosen);
        }
    }
    return held;
}

/* Each lane asks for one entry. */
HX_FN uint64_t find_mask(const cluster_mask &held, uint32_t entry) {
    const uint32_t lowest = hx_warp_least(entry_cluster(entry)),
                   highest = ~hx_warp_least(entry == NO_ENTRY ? ~0u : ~entry_cluster(entry));
    int holder = -1;
    for (uint32_t left = hx_warp_ballot(held.cluster >= lowest && held.cluster <= highest); left != 0; left &= left - 1)
        holder = hx_warp_read(held.cluster, __ffs(left) - 1) == entry_cluster(entry) ? __ffs(left) - 1 : holder;
    const uint64_t mask = hx_warp_read(held.mask, max(holder, 0));
    return holder < 0 ? 0 : mask;
}

struct list_piece {
    int count, mask_count;
    bool is_last;
};

/* Cuts the piece short where its masks do not fit. The partners are read once, unless they are in too many clusters. */
HX_FN list_piece add_masks(const replica *self, const hx_topology &topology, pair_list *list, int own, int count) {
    constexpr uint64_t SELF_AND_REPEATS = 0x80c0e0f0f8fcfeffUL;
    const int own_slot = own * HX_CLUSTER + hx_lane() / 4;
    const int32_t *const starts = topology.integers + EXCLUSION_STARTS + self->atom_in[own_slot];
    const partner_reader all = {starts[0] + hx_lane() % 4, own_slot < ATOMS ? starts[1] : 0};
    cluster_mask held = {};
    int mask_count = 0;
    bool holds_all = false;
    uint32_t next_entry = hx_lane() < count ? list->entries[hx_lane()] : NO_ENTRY;
    for (int first = 0; first < count; first += HX_WARP) {
        const int index = first + hx_lane(), masks_before = mask_count;
        const uint32_t entry = next_entry;
        next_entry = index + HX_WARP < count ? list->entries[index + HX_WARP] : NO_ENTRY;
        uint64_t mask = entry == make_entry(own, image_code(0, 0, 0)) ? SELF_AND_REPEATS : 0;
        partner_reader reader = all;
        for (bool is_first = true, more = true; more; is_first = false) {
            if (!holds_all)
                held = gather_masks(self, topology, own, reader);
            more = !holds_all && hx_warp_any(reader.item < reader.end);
            holds_all = is_first && !more;
            mask |= find_mask(held, entry);
        }
        const int rank = hx_warp_compact(mask != 0, &mask_count);
        if (mask_count > LIST_MASKS)
            return {first, masks_before};
        if (mask != 0) {
            list->masks[rank] = mask;
            list->masked_entries[rank] = (uint16_t)index;
        }
    }
    return {count, mask_count};
}

/* ---- A whole list ---- */

/* Makes `list` hold the piece that follows the first `skipped` entries: nearly always the whole. */
HX_FN list_piece build_list(replica *self, const hx_topology &topology, pair_list *list, int item,
                            const bounds &present, int skipped, uint32_t *scratch) {
    const bounds box = scaled(present, self->to_sort_frame);
    const real reach = reach_in_sort_frame(self, CUTOFF) + LIST_SKIN;
    const hx_pbc pbc = self->sort_pbc;
    list_search search = {item % CLUSTERS, item / CLUSTERS, pbc, xyz(box.centre), xyz(box.half),
                          reach * reach,   scratch,         0,   -skipped};
    const real3 span = widened(search.half, reach);
    __syncwarp(); /* the last piece has been read */
    const image_range layers = images_in_reach(box.centre.z, span.z, pbc.inverse.z);
    for (int z = layers.first; z <= layers.last; z++) {
        const real3 in_layer = hx_add_scaled(xyz(box.centre), hx_real3(pbc.cx, pbc.cy, pbc.cz), (real)-z);
        const image_range rows = images_in_reach(in_layer.y, span.y, pbc.inverse.y);
        for (int y = rows.first; y <= rows.last; y++) {
            const real3 in_row = hx_add_scaled(in_layer, hx_real3(pbc.bx, pbc.by, 0), (real)-y);
            const image_range columns = images_in_reach(in_row.x, span.x, pbc.inverse.x);
            for (int x = columns.first; x <= columns.last; x++) {
                const real3 centre = hx_real3(hx_fma((real)-x, pbc.ax, in_row.x), in_row.y, in_row.z);
                search_image(self, list, search, centre, image_code(x, y, z));
            }
        }
    }
    search_halves(self, list, search);
    list_piece piece = add_masks(self, topology, list, search.own, min(search.found, LIST_ENTRIES));
    piece.is_last = piece.count == search.found;
    if (hx_lane() == 0) {
        list->centre_and_reach = with_w(xyz(box.centre), piece.is_last && skipped == 0 ? reach : 0);
        list->half_and_counts = with_tag(search.half, piece.count | piece.mask_count << 16);
        atomicAdd(&self->list_builds, 1);
    }
    __syncwarp();
    return piece;
}

/* The whole list, if it still holds; or else an empty piece that is not the last. */
HX_FN list_piece kept_list(const replica *self, const pair_list *list, const bounds &present) {
    const real4 centre_and_reach = list->centre_and_reach;
    const tagged3 half_and_counts = list->half_and_counts;
    const real own_bulge = bulge(scaled(present, self->to_sort_frame), xyz(centre_and_reach), xyz(half_and_counts));
    const bool holds = hx_warp_all(HAS_CUTOFF ? reach_in_sort_frame(self, CUTOFF) + own_bulge <= centre_and_reach.w
                                              : centre_and_reach.w > 0);
    const int counts = hx_warp_uniform(holds ? half_and_counts.tag : 0);
    return {counts & 0xffff, counts >> 16, holds};
}

/* A warp can do nothing until it has its list, and a large batch's lists do not stay in the cache. So each warp asks
 * for the list of one that starts a little after it ends. */
HX_FN void prefetch_later_list(const hx_launch &launch, uint32_t item) {
#ifdef __CUDA_ARCH__
    constexpr uint32_t WARPS_AHEAD = 3000, LINE = 128, HEADER_LINES = 2;
    constexpr uint32_t LINES = HEADER_LINES + (LIST_ENTRIES < 6 * HX_WARP ? LIST_ENTRIES / HX_WARP : 6);
    const uint32_t lane = blockIdx.y + (item + WARPS_AHEAD) / PAIR_ITEMS;
    if (HX_LOCAL_MD || lane >= gridDim.y || hx_lane() >= LINES)
        return;
    const pair_list *const list = launch.replicas[lane]->lists + (item + WARPS_AHEAD) % PAIR_ITEMS;
    const char *const start =
        hx_lane() < HEADER_LINES ? (const char *)list : (const char *)list->entries - HEADER_LINES * LINE;
    asm volatile("prefetch.global.L2 [%0];" ::"l"(start + hx_lane() * LINE));
#endif
}

#endif
