/* Starts every evaluation in a sorted System. A thread for each slot writes the atom's present position, clears its
 * force, and enters it in its PME tile; each run of eight lanes finds its cluster's bounding box. */
#ifndef HX_NONBONDED_SORTED_POSITIONS_CUH
#define HX_NONBONDED_SORTED_POSITIONS_CUH

#include "core/bounds.cuh"
#include "core/sums.cuh"
#include "pme/grid_point.cuh"

/* The lanes that share a tile take their entries in it with one atomic. The order in a tile changes no result. */
HX_FN void enter_tile(replica *self, const hx_pbc &pbc, int slot, real3 position, bool charged) {
    const int tile = charged ? tile_of(locate(pbc, position)) : -1;
    const uint32_t peers = __match_any_sync(HX_ALL_LANES, tile);
    const int leader = __ffs(peers) - 1;
    int first = 0;
    if (charged && hx_lane() == leader)
        first = atomicAdd(self->tile_counts + tile, __popc(peers));
    const int rank = hx_warp_read(first, leader) + hx_count_below(peers);
    if (charged && rank < MESH_TILE_CAPACITY)
        self->tile_slots[tile * MESH_TILE_CAPACITY + rank] = slot;
}

/* Whole warps call it. */
HX_FN void write_sorted_slot(const hx_launch &launch, int slot) {
    replica *const self = own_replica(launch);

    const int source = min(slot, ATOMS - 1), cluster = source / HX_CLUSTER;
    const int atom = self->atom_in[source];
    const real4 anchor = self->anchor[source];
    const bool has_lennard_jones = !PROLATE || self->lj[source].strength != 0;
    const real charge = PROLATE ? mark_lennard_jones(anchor.w, has_lennard_jones) : anchor.w;
    const real slack = has_lennard_jones ? 0 : core_slack(self);
    const bounds at_sort = self->sort_bounds[cluster];
    const real3 to_sort_frame = self->to_sort_frame;
    /* A stale value only costs an atomic. */
    const real known_bulge = __int_as_float(self->largest_bulge_bits);
    const hx_pbc pbc = self->pbc;
    hx_follow_previous_kernel(); /* which, if this one overlaps it, has changed only the drifts */
    const real3 position = hx_add(xyz(anchor), xyz(self->drift[atom]));
    const bounds box = enclose<HX_CLUSTER>(position, position);
    const bounds core = PROLATE ? enclose<HX_CLUSTER>(widened(position, slack), widened(position, -slack)) : box;

    if (slot < SLOTS) {
        self->sorted_xq[slot] = with_w(position, slot < ATOMS ? charge : 0);
        clear_narrow(self->narrow_forces, slot);
    }
    if (slot < SLOTS && slot % HX_CLUSTER == 0) {
        self->current_bounds[cluster] = box;
        if (PROLATE)
            self->core_bounds[cluster] = core;
        const real own_bulge = bulge(scaled(box, to_sort_frame), xyz(at_sort.centre), xyz(at_sort.half));
        if (own_bulge > known_bulge)
            atomicMax(&self->largest_bulge_bits, __float_as_int((float)own_bulge));
    }
    if (thread_in_replica() == 0)
        self->wide_forces_used = 0;
    if (PME && !(launch.flags & HX_LAUNCH_NONE_ON_GRID)) {
        const bool charged = anchor.w != 0 || launch.flags & HX_LAUNCH_ALL_ON_GRID;
        enter_tile(self, pbc, slot, position, slot < ATOMS && charged);
        if (slot < HX_MESH_BOX_REALS)
            launch.mesh_boxes[HX_MESH_BOX_REALS * blockIdx.y + slot] =
                slot < 6 ? (&self->pbc.ax)[slot] : self->coulomb_cutoff;
    }
}

#endif
