/* CustomCVForce, a block for each force. The block finds the variables (collective.cuh), one thread evaluates the
 * formula, and the block then applies each variable's forces, scaled by the energy's derivative in it. So a force takes
 * one launch and needs no sums of its own. */
#include "forces/collective.cuh"

template <typename Force>
HX_FN real collective_energy(const hx_launch &launch, const state *in, const real *values, real *derivatives) {
    return Force::formula(values, in->global, launch.topology.reals + TABLES_AT, derivatives);
}

HX_KERNEL(STRUCTURE_THREADS) collective_forces(HX_ARGUMENT(hx_launch) launch) {
    __shared__ variable_values sm_found;
    const state *const in = own_replica(launch)->current_state;
    collective_force_list::with_force(blockIdx.x, [&](auto force) {
        using Force = decltype(force);
        Force::variables::template measure<false>(launch, in, &sm_found);
        if (Force::variables::ANY_VARIES)
            Force::variables::template measure<true>(launch, in, &sm_found);
        if (threadIdx.x == 0)
            collective_energy<Force>(launch, in, sm_found.values, sm_found.derivatives);
        __syncthreads();
        Force::variables::push(launch, in, &sm_found);
    });
}

/* With no states in the list, it takes the replica's own and accumulates by force. Variables that read no global are
 * found once for all states; if there are no others, each state has a thread. */
HX_KERNEL(STRUCTURE_THREADS) collective_energies(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_state_picks) picks) {
    __shared__ variable_values sm_found;
    const hx_state_list &list = picks.list;
    const state *const own = own_replica(launch)->current_state;
    const uint64_t wanted = list.count > 0 ? picks.wanted[blockIdx.y] : 1;
    collective_force_list::with_force(blockIdx.x, [&](auto force) {
        using Force = decltype(force);
        const auto state_at = [&](int k) { return list.count > 0 ? list.states[k] : own; };
        const auto add_energy = [&](int k) {
            real unused[MOST_VARIABLES];
            add_to_accumulator(own_accumulators(launch) + (list.count > 0 ? FORCES + k : Force::FORCE),
                               collective_energy<Force>(launch, state_at(k), sm_found.values, unused));
        };
        Force::variables::template measure<false>(launch, own, &sm_found);
        if constexpr (Force::variables::ANY_VARIES) {
            for (int k = 0; k < HX_LAUNCH_STATES; k++) {
                if (!(wanted >> k & 1))
                    continue;
                Force::variables::template measure<true>(launch, state_at(k), &sm_found);
                if (threadIdx.x == 0)
                    add_energy(k);
                __syncthreads();
            }
        } else if (threadIdx.x < HX_LAUNCH_STATES && wanted >> threadIdx.x & 1) {
            add_energy(threadIdx.x);
        }
    });
}
