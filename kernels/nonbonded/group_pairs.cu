/* Runs a range of i-atoms (group_pairs.cuh), a block to each. Its warps share the clusters out between them. Each warp
 * keeps the clusters near the i-atom, queues the pairs that count, and evaluates them 32 at a time, so that a long
 * formula runs in full warps. For the energy matrix the pairs are found once and evaluated in every state. */
#include "nonbonded/group_pairs.cuh"

template <typename Run> HX_FN void with_set_of_i_atom(set_list<>, int, Run) {}

template <typename Set, typename... Rest, typename Run>
HX_FN void with_set_of_i_atom(set_list<Set, Rest...>, int i_index, Run run) {
    if (i_index < Set::END_I_ATOM)
        run(Set());
    else
        with_set_of_i_atom(set_list<Rest...>(), i_index, run);
}

HX_KERNEL(GROUP_PAIR_THREADS) group_pair_forces(HX_ARGUMENT(hx_launch) launch, int32_t first_i_atom) {
    __shared__ group_pair_memory sm_warps[GROUP_PAIR_WARPS];
    group_pair_memory &memory = *hx_warp_uniform_shared(sm_warps + hx_warp_in_block());
    const int i_index = first_i_atom + blockIdx.x;
    hx_follow_previous_kernel();
    with_set_of_i_atom(force_group_pair_sets(), i_index,
                       [&](auto set) { add_group_pair_forces<decltype(set)>(launch, memory, i_index); });
}

HX_KERNEL(GROUP_PAIR_THREADS)
group_pair_energies(HX_ARGUMENT(hx_launch) launch, int32_t first_i_atom, HX_ARGUMENT(hx_state_picks) picks) {
    __shared__ group_pair_memory sm_warps[GROUP_PAIR_WARPS];
    group_pair_memory &memory = *hx_warp_uniform_shared(sm_warps + hx_warp_in_block());
    const int i_index = first_i_atom + blockIdx.x;
    with_set_of_i_atom(energy_group_pair_sets(), i_index,
                       [&](auto set) { add_group_pair_energies<decltype(set)>(launch, picks, memory, i_index); });
}
