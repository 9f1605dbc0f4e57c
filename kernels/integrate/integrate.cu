/* Dynamics in a launch for each step. A thread takes a constraint group (constraint_group.cuh), or a block a constraint
 * block of networks.
 */
#include "integrate/constraint_block.cuh"
#include "integrate/langevin.cuh"

template <bool in_constraint_blocks> HX_FN void integrate_own(const hx_launch &launch) {
    replica *const self = own_replica(launch);
    const step_inputs inputs = inputs_of(self, launch);
    step_thread(
        inputs, [&](auto visit) { with_own_group<in_constraint_blocks>(launch.topology, self, inputs.atoms, visit); },
        usual_step());
    hx_await_previous_kernel(); /* even if no group moved, this kernel must not end first */
}

HX_GROUP_KERNELS(integrate)

/* One thread for each replica ends a run of steps. */
HX_KERNEL(HX_WARP) count_steps(HX_ARGUMENT(hx_launch) launch, int32_t steps) {
    if (threadIdx.x == 0)
        advance_clock(&own_replica(launch)->clock, steps);
}

/* Stands in for the sort in a System that has none: a thread for each atom. */
HX_KERNEL(HX_ATOM_THREADS) rebase_atoms(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const int atom = thread_in_replica();
    if (atom < ATOMS && !(launch.flags & HX_LAUNCH_MINIMIZING && self->fire.done))
        rebase(self->base[atom], self->drift[atom]);
    if (atom == 0)
        self->wide_forces_used = 0;
}
