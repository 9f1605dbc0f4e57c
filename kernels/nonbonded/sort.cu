/* Orders a replica's atoms so that each run of eight is compact in space: a cluster.
 *
 * The box is cut into upright columns about as wide as a cluster, and the order snakes through them: up one column and
 * down the next, along one row and back along the next. A cluster that spans two columns is then still compact, and no
 * column needs padding. It is a counting sort into cells (layers of a column), with a thread for each atom in every
 * pass but the scan. Atomics hand out slots within a cell, and sort_rank makes up for their disorder. */
#include "core/bounds.cuh"
#include "core/scan.cuh"

/* A replica that has stopped keeps its bits, however many more launches it sits through. */
HX_FN bool skips_sort(const replica *self, const hx_launch &launch) {
    return launch.flags & HX_LAUNCH_MINIMIZING && self->fire.done;
}

/* The image in the brick from the origin to (ax, by, cz). Atoms can be many boxes away, so this takes doubles. */
HX_FN real3 wrapped(const replica *self, tagged3 base) {
    if (!WRAPPED)
        return xyz(base);
    const double(*box)[3] = self->box;
    const real3 inverse = self->pbc.inverse;
    const double layers = hx_floor(base.z * inverse.z);
    double y = base.y - layers * box[2][1];
    const double rows = hx_floor((real)y * inverse.y);
    double x = base.x - layers * box[2][0] - rows * box[1][0];
    const double columns = hx_floor((real)x * inverse.x);
    y -= rows * box[1][1];
    x -= columns * box[0][0];
    return hx_real3((real)x, (real)y, (real)(base.z - layers * box[2][2]));
}

/* One block finds the space that the atoms of a System without a box take up. */
HX_KERNEL(HX_REPLICA_THREADS) sort_extent(HX_ARGUMENT(hx_launch) launch) {
    __shared__ bounds sm_bounds[HX_REPLICA_THREADS / HX_WARP];
    replica *const self = own_replica(launch);
    real3 low = hx_add(xyz(self->base[0]), xyz(self->drift[0])), high = low;
    for (int atom = threadIdx.x; atom < ATOMS; atom += HX_REPLICA_THREADS) {
        const real3 position = hx_add(xyz(self->base[atom]), xyz(self->drift[atom]));
        low = hx_real3(hx_min(low.x, position.x), hx_min(low.y, position.y), hx_min(low.z, position.z));
        high = hx_real3(hx_max(high.x, position.x), hx_max(high.y, position.y), hx_max(high.z, position.z));
    }
    const bounds of_warp = enclose<HX_WARP>(low, high);
    if (hx_lane() == 0)
        sm_bounds[hx_warp_in_block()] = of_warp;
    __syncthreads();
    const bounds part = sm_bounds[hx_lane() % (HX_REPLICA_THREADS / HX_WARP)];
    const bounds all =
        enclose<HX_WARP>(hx_sub(xyz(part.centre), xyz(part.half)), hx_add(xyz(part.centre), xyz(part.half)));
    if (threadIdx.x == 0) {
        self->sort_origin = hx_sub(xyz(all.centre), xyz(all.half));
        self->sort_extent = hx_add_scaled(hx_real3(BOUNDS_MARGIN, BOUNDS_MARGIN, BOUNDS_MARGIN), xyz(all.half), 2);
    }
}

HX_FN uint32_t bin_of(real fraction, uint32_t count) {
    return min((uint32_t)(hx_min(hx_max(fraction, 0), 1) * (real)count), count - 1);
}

HX_KERNEL(HX_ATOM_THREADS) sort_count(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const int atom = thread_in_replica();
    if (atom >= ATOMS || skips_sort(self, launch))
        return;
    tagged3 base = self->base[atom];
    real4 drift = self->drift[atom];
    rebase(base, drift);
    self->base[atom] = base;
    self->drift[atom] = drift;

    const real3 extent = self->sort_extent;
    const real3 fraction = WRAPPED ? times(wrapped(self, base), self->pbc.inverse)
                                   : times(hx_sub(xyz(base), self->sort_origin),
                                           hx_real3(hx_div(1, extent.x), hx_div(1, extent.y), hx_div(1, extent.z)));
    constexpr uint32_t HEIGHTS = 1 << 24;
    const uint32_t row = bin_of(fraction.y, SORT_COLUMNS_Y), along = bin_of(fraction.x, SORT_COLUMNS_X);
    const uint32_t column = row * SORT_COLUMNS_X + (row % 2 ? SORT_COLUMNS_X - 1 - along : along);
    const uint32_t upward = bin_of(fraction.z, HEIGHTS);
    const uint32_t height = column % 2 ? HEIGHTS - 1 - upward : upward;
    const uint32_t cell = column * SORT_LAYERS + __umulhi(height << 8, SORT_LAYERS);
    self->sort.cell_of[atom] = cell;
    self->sort.height[atom] = height;
    self->sort.ticket[atom] = atomicAdd(self->cell_counts + cell, 1);
}

/* One block. It also starts the new sort's frame of reference. */
HX_KERNEL(HX_REPLICA_THREADS) sort_scan(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    if (skips_sort(self, launch))
        return;
    scan_counts(self->cell_counts, self->sort.cell_starts, SORT_CELLS);
    if (threadIdx.x == 0) {
        self->sort_pbc = self->pbc;
        self->to_sort_frame = hx_real3(1, 1, 1);
        self->largest_bulge_bits = 0;
        self->local.cluster_count = 0;
    }
}

HX_FN uint64_t sort_key(const replica *self, int atom) {
    return (uint64_t)self->sort.height[atom] << 32 | (uint32_t)atom;
}

HX_KERNEL(HX_ATOM_THREADS) sort_scatter(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const int atom = thread_in_replica();
    if (atom < ATOMS && !skips_sort(self, launch))
        self->sort.keys[self->sort.cell_starts[self->sort.cell_of[atom]] + self->sort.ticket[atom]] =
            sort_key(self, atom);
}

HX_KERNEL(HX_ATOM_THREADS) sort_rank(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const int atom = thread_in_replica();
    if (atom >= ATOMS || skips_sort(self, launch))
        return;
    const uint64_t key = sort_key(self, atom);
    const int cell = self->sort.cell_of[atom];
    const int first = self->sort.cell_starts[cell], end = self->sort.cell_starts[cell + 1];
    int slot = first;
    for (int other = first; other < end; other++)
        slot += self->sort.keys[other] < key;
    self->atom_in[slot] = atom;
}

/* Atoms with Lennard-Jones go first in their cluster, so that the pair kernel can leave it out for the rest. */
HX_FN int slot_within_cluster(int slot, bool has_lj) {
    const int first_lane = hx_lane() & ~(HX_CLUSTER - 1);
    const uint32_t with_lj = hx_warp_ballot(has_lj) >> first_lane & 0xff;
    const int position = slot % HX_CLUSTER;
    const int before = __popc(with_lj & ((1u << position) - 1));
    return slot - position + (has_lj ? before : __popc(with_lj) + position - before);
}

/* A thread for each slot and a block for each supercluster. Slots past the last atom repeat it, with no parameters. */
HX_KERNEL(HX_ATOM_THREADS) sort_finish(HX_ARGUMENT(hx_launch) launch) {
    __shared__ bounds sm_bounds[HX_SUPERCLUSTER];
    replica *const self = own_replica(launch);
    if (skips_sort(self, launch))
        return;
    const int unsorted = thread_in_replica(), cluster = unsorted / HX_CLUSTER;
    const bool is_atom = unsorted < ATOMS;
    const int atom = self->atom_in[min(unsorted, ATOMS - 1)];
    const real3 anchor = wrapped(self, self->base[atom]);
    const real4 particle = is_atom ? particle_in_state(launch.topology, self->current_state, atom) : real4{0, 0, 0, 0};
    const int slot = slot_within_cluster(unsorted, is_atom && launch.topology.particles[atom].w != 0);
    const bounds box = enclose<HX_CLUSTER>(anchor, anchor);
    if (unsorted % HX_CLUSTER == 0)
        sm_bounds[threadIdx.x / HX_CLUSTER] = box;
    __syncthreads();

    if (unsorted < SLOTS) {
        self->atom_in[slot] = atom;
        self->anchor[slot] = with_w(anchor, particle.x);
        self->lj[slot] = {particle.y, particle.z};
        for (int k = 0; k < SHARED_PARAMETERS; k++)
            self->pair_parameters[slot * SHARED_PARAMETERS + k] =
                pair_parameters_in_state<shared_table>(launch.topology, self->current_state, atom)[k];
        if (is_atom)
            self->base[atom].tag = slot;
        if (unsorted % HX_CLUSTER == 0)
            self->sort_bounds[cluster] = box;
        for (int part = unsorted % HX_CLUSTER; CLUSTER_PAIRS && part < PAIR_PARTS; part += HX_CLUSTER)
            self->lists[part * CLUSTERS + cluster].centre_and_reach.w = 0;
    }
    if (threadIdx.x < HX_WARP) {
        const real3 centre = xyz(sm_bounds[threadIdx.x].centre), half = xyz(sm_bounds[threadIdx.x].half);
        const bounds all = enclose<HX_WARP>(hx_sub(centre, half), hx_add(centre, half));
        if (threadIdx.x == 0)
            self->super_bounds[blockIdx.x] = all;
    }
}
