/* Local MD (server/engine/local.h). A move begins by listing the groups and the packs of terms that have a free atom,
 * and every sort is followed by a list of such clusters. The kernels of a step are the usual ones, striding over those
 * lists: a thread takes a slot, a leader or a group, and a warp a pack or (in local_md_pairs.cu) a cluster.
 *
 * Forces on frozen atoms are incomplete, and are never read. */

#include "integrate/constraint_block.cuh"
#include "integrate/langevin.cuh"
#include "integrate/momentum.cuh"

#include "forces/term.cuh"
#include "nonbonded/sorted_positions.cuh"
#include "physics/local.h"

/* As HX_FOR_THREADS, with a warp for each index. */
#define HX_FOR_WARPS(index, count)                                                                                     \
    for (int index = hx_warp_uniform(thread_in_replica() / HX_WARP); index < (count);                                  \
         index += gridDim.x * blockDim.x / HX_WARP)

HX_FN hx_random_key key_of(const replica *self) {
    return {self->constants.seed, self->clock.step, self->constants.stream, self->constants.retry};
}

HX_FN real3 from_reference(const replica *self, int atom) {
    const int reference = self->local.reference;
    const real3 d = displacement(self->base[reference], self->drift[reference], self->base[atom], self->drift[atom]);
    return PERIODIC ? hx_local_shortest(&self->pbc, d) : d;
}

/* Every lane of the warp calls it. The lanes' items stay together, so that a list keeps most of its locality. */
HX_FN void append(int32_t *list, int32_t *length, bool keep, int item) {
    const uint32_t kept = hx_warp_ballot(keep);
    const int first = hx_warp_uniform(hx_lane() == 0 && kept != 0 ? atomicAdd(length, __popc(kept)) : 0);
    if (keep)
        list[first + hx_count_below(kept)] = item;
}

/* ---- Selection ---- */

/* One thread. */
HX_KERNEL(HX_WARP) choose_region(HX_ARGUMENT(hx_launch) launch, hx_local_record move) {
    replica *const self = own_replica(launch);
    if (threadIdx.x != 0)
        return;
    const hx_local_choice choice =
        hx_local_choose(key_of(self), move.reference_count, (real)move.least_radius, (real)move.most_radius);
    local_region &local = self->local;
    local.reference = move.references[choice.index];
    local.radius = choice.radius;
    local.stiffness = (real)move.stiffness;
    local.free_atoms = local.leader_count = local.group_count = local.pack_count = local.cluster_count = 0;
}

/* A thread for each atom. */
HX_KERNEL(HX_ATOM_THREADS) select_atoms(HX_ARGUMENT(hx_launch) launch, hx_local_record move) {
    replica *const self = own_replica(launch);
    local_region &local = self->local;
    const int atom = thread_in_replica(), leader = atom < ATOMS ? move.leaders[atom] : -1;
    const real thermal_energy = (real)HX_BOLTZMANN * (real)self->current_state->header.temperature;
    const bool is_free =
        leader >= 0 && leader != move.leaders[local.reference] && !self->clock.halted &&
        hx_local_frees(key_of(self), leader,
                       hx_local_restraint(from_reference(self, leader), local.radius, local.stiffness), thermal_energy);
    if (atom < ATOMS)
        local.is_free[atom] = is_free;
    append(local.leaders, &local.leader_count, is_free && leader == atom, atom);
    const int count = __popc(hx_warp_ballot(is_free));
    if (hx_lane() == 0 && count > 0)
        atomicAdd(&local.free_atoms, count);
}

/* A thread for each site, which moves and needs its force if any parent does. */
HX_KERNEL(HX_ATOM_THREADS) select_sites(HX_ARGUMENT(hx_launch) launch) {
    bool *const is_free = own_replica(launch)->local.is_free;
    if (thread_in_replica() >= SITES)
        return;
    const int32_t *const site = launch.topology.integers + SITE_INTEGERS_AT + thread_in_replica() * (2 + SITE_PARENTS);
    for (int parent = 0; parent < SITE_PARENTS; parent++)
        if (is_free[site[2 + parent]])
            is_free[site[1]] = true;
}

/* A thread for each group. */
HX_KERNEL(HX_ATOM_THREADS) list_groups(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    bool is_free = false;
    with_group(launch.topology, arrays_of(self, launch), thread_in_replica(),
               [&](auto &group) { is_free = self->local.is_free[group.atom[0]]; });
    append(self->local.groups, &self->local.group_count, is_free, thread_in_replica());
}

/* Whether this lane's term does, if the pack is of this set. An index past the atoms is a centroid. */
template <typename Set> HX_FN bool touches_free_atom(const hx_topology &topology, const bool *is_free, int pack) {
    constexpr int COLUMN = (Set::END_PACK - Set::FIRST_PACK) * HX_WARP;
    bool touches = false;
    for (int k = 0; k < Set::ARITY && pack >= Set::FIRST_PACK && pack < Set::END_PACK; k++) {
        const int atom = topology.integers[Set::ATOMS_AT + k * COLUMN + (pack - Set::FIRST_PACK) * HX_WARP + hx_lane()];
        touches = touches || atom >= ATOMS || (atom >= 0 && is_free[atom]);
    }
    return touches;
}

template <typename... Sets>
HX_FN bool touches_free_atom(set_list<Sets...>, const hx_topology &topology, const bool *is_free, int pack) {
    return (touches_free_atom<Sets>(topology, is_free, pack) || ...);
}

/* A warp for each pack that steps use. */
HX_KERNEL(HX_TERM_THREADS) list_packs(HX_ARGUMENT(hx_launch) launch, int32_t first_pack) {
    local_region &local = own_replica(launch)->local;
    const int pack = first_pack + thread_in_replica() / HX_WARP;
    if (hx_warp_any(touches_free_atom(term_sets(), launch.topology, local.is_free, pack)) && hx_lane() == 0)
        local.packs[atomicAdd(&local.pack_count, 1)] = pack;
}

/* Empties what frozen atoms have gathered, and has the pair lists built anew. */
HX_FN void reset_slot(replica *self, const hx_launch &launch, int slot) {
    clear_force(forces_of(self, launch), slot, true);
    for (int part = slot % HX_CLUSTER; CLUSTER_PAIRS && part < PAIR_PARTS; part += HX_CLUSTER)
        self->lists[part * CLUSTERS + slot / HX_CLUSTER].centre_and_reach.w = 0;
}

/* A thread for each slot. It starts a move's steps, and follows each of its sorts. */
HX_KERNEL(HX_ATOM_THREADS) mark_clusters(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const int slot = thread_in_replica(), cluster = slot / HX_CLUSTER;
    if (!SORTED)
        return;
    const uint32_t free_lanes = hx_warp_ballot(slot < ATOMS && self->local.is_free[self->atom_in[slot]]);
    const bool is_active = (free_lanes >> hx_lane() & 0xff) != 0, leads = slot < SLOTS && slot % HX_CLUSTER == 0;
    append(self->local.clusters, &self->local.cluster_count, leads && is_active, cluster);
    if (leads)
        self->sort_bounds[cluster].centre.w = is_active ? 0 : 1;
    if (slot < SLOTS)
        reset_slot(self, launch, slot);
}

/* ---- A step ---- */

HX_KERNEL(HX_ATOM_THREADS) write_sorted_positions(HX_ARGUMENT(hx_launch) launch) {
    const local_region &local = own_replica(launch)->local;
    const int slots = local.cluster_count * HX_CLUSTER;
    HX_FOR_THREADS(index, (slots + HX_WARP - 1) / HX_WARP * HX_WARP) {
        write_sorted_slot(launch,
                          index < slots ? local.clusters[index / HX_CLUSTER] * HX_CLUSTER + index % HX_CLUSTER : SLOTS);
    }
    hx_await_previous_kernel();
}

HX_KERNEL(HX_TERM_THREADS) term_forces(HX_ARGUMENT(hx_launch) launch, int32_t, int32_t) {
    const local_region &local = own_replica(launch)->local;
    hx_follow_previous_kernel();
    HX_FOR_WARPS(index, local.pack_count) {
        run_pack(term_sets(), launch, hx_warp_uniform(local.packs[index]));
        __syncwarp();
    }
}

HX_KERNEL(HX_TERM_THREADS) restrain_leaders(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const local_region &local = self->local;
    HX_FOR_THREADS(index, local.leader_count) {
        const int atom = local.leaders[index];
        const real3 force = hx_local_restraint_force(from_reference(self, atom), local.radius, local.stiffness);
        if (force_size(force) != 0)
            add_force(forces_of(self, launch), self->base[atom].tag, force);
    }
}

/* A constraint block's networks are solved together, so the frozen ones among them take a step without forces, and
 * forget it. */
template <bool in_constraint_blocks> struct local_step : usual_step {
    static constexpr bool HOLDS_MOMENTUM = false;
    const bool *is_free;

    HX_METHOD bool moves(int atom) const { return !in_constraint_blocks || is_free[atom]; }

    HX_METHOD real3 force(int atom, real3 summed) const { return moves(atom) ? summed : hx_real3(0, 0, 0); }
};

template <bool in_constraint_blocks> HX_FN void integrate_own(const hx_launch &launch) {
    replica *const self = own_replica(launch);
    const step_inputs inputs = inputs_of(self, launch);
    const auto with_own = [&](auto visit) {
        if constexpr (in_constraint_blocks) {
            with_own_group<in_constraint_blocks>(launch.topology, self, inputs.atoms, visit);
        } else {
            HX_FOR_THREADS(index, self->local.group_count) {
                with_group(launch.topology, inputs.atoms, self->local.groups[index], visit);
            }
        }
    };
    step_thread(inputs, with_own, local_step<in_constraint_blocks>{{}, self->local.is_free});
    hx_await_previous_kernel();
}

HX_GROUP_KERNELS(integrate)

/* One block leaves the replica fit for global steps. The record gets the number of free atoms. */
HX_KERNEL(HX_REPLICA_THREADS) end_move(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    HX_FOR_THREADS(slot, SLOTS) {
        reset_slot(self, launch, slot);
    }
    recount_momentum(self);
    if (threadIdx.x == 0)
        *own_record<int32_t>(launch) = self->local.free_atoms;
}
