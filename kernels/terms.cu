/* Runs a range of packs of terms (term.cuh), a warp to a pack. For the energy matrix blockIdx.z picks the state. */
#include "term.cuh"

HX_FN int own_pack(int first_pack) {
    return hx_warp_uniform(first_pack + thread_in_replica() / HX_WARP);
}

HX_KERNEL(HX_TERM_THREADS) term_forces(HX_ARGUMENT(hx_launch) launch, int32_t first_pack, int32_t end_pack) {
    __shared__ int32_t sm_windows[HX_TERM_THREADS / HX_WARP][3 * HX_TERM_WINDOW];
    replica *const self = own_replica(launch);
    const int pack = own_pack(first_pack);
    if (pack >= end_pack)
        return;
    int32_t *const sm_sums = sm_windows[hx_warp_in_block()];
    const force_window window = {MIXED ? sm_sums : nullptr, launch.topology.integers[TERM_WINDOWS_AT + pack]};
    for (int k = hx_lane(); MIXED && k < 3 * HX_TERM_WINDOW; k += HX_WARP)
        sm_sums[k] = 0;
    __syncwarp();
    add_pack_forces(term_sets(), {launch.topology, self->current_state, &self->cell, arrays_of(self, launch), window},
                    pack);
    __syncwarp();
    for (int k = hx_lane(); MIXED && k < HX_TERM_WINDOW; k += HX_WARP) {
        const int32_t x = sm_sums[k], y = sm_sums[HX_TERM_WINDOW + k], z = sm_sums[2 * HX_TERM_WINDOW + k];
        if ((x | y | z) == 0)
            continue;
        int32_t *const sums = self->narrow_forces + self->base[window.first_atom + k].tag;
        atomicAdd(sums, x);
        atomicAdd(sums + FORCE_SLOTS, y);
        atomicAdd(sums + 2 * FORCE_SLOTS, z);
    }
}

/* With no states in the list, it takes the replica's own and tallies by force. */
HX_KERNEL(HX_TERM_THREADS)
term_energies(HX_ARGUMENT(hx_launch) launch, int32_t first_pack, int32_t end_pack, HX_ARGUMENT(hx_state_list) list) {
    replica *const self = own_replica(launch);
    const int pack = own_pack(first_pack);
    if (pack >= end_pack)
        return;
    const state *const in = list.count > 0 ? list.states[blockIdx.z] : self->current_state;
    int force = 0;
    const real energy =
        pack_energy(term_sets(), {launch.topology, in, &self->cell, arrays_of(self, launch)}, pack, &force);
    add_warp_to_tally(own_tallies(launch) + (list.count > 0 ? FORCES + blockIdx.z : force), energy);
}
