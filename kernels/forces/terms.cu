/* Runs a range of packs of terms (term.cuh), a warp to a pack. For the energy matrix blockIdx.z picks the state. */
#include "forces/term.cuh"

HX_FN int own_pack(int first_pack) {
    return hx_warp_uniform(first_pack + thread_in_replica() / HX_WARP);
}

HX_KERNEL(HX_TERM_THREADS) term_forces(HX_ARGUMENT(hx_launch) launch, int32_t first_pack, int32_t end_pack) {
    const int pack = own_pack(first_pack);
    hx_follow_previous_kernel();
    if (pack < end_pack)
        run_pack(term_sets(), launch, pack);
}

/* With no states in the list, it takes the replica's own and accumulates by force. */
HX_KERNEL(HX_TERM_THREADS)
term_energies(HX_ARGUMENT(hx_launch) launch, int32_t first_pack, int32_t end_pack, HX_ARGUMENT(hx_state_picks) picks) {
    const hx_state_list &list = picks.list;
    replica *const self = own_replica(launch);
    const int pack = own_pack(first_pack);
    if (pack >= end_pack || (list.count > 0 && !(picks.wanted[blockIdx.y] >> blockIdx.z & 1)))
        return;
    const state *const in = list.count > 0 ? list.states[blockIdx.z] : self->current_state;
    int force = 0;
    const real energy = pack_energy(term_sets(), inputs_of(launch, in), pack, &force);
    add_warp_to_accumulator(own_accumulators(launch) + (list.count > 0 ? FORCES + blockIdx.z : force), energy);
}
