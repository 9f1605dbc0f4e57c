/* The state that a replica is in: its parameters in the sorted arrays, and its potential energy. */
#ifndef HX_CORE_OWN_STATE_CUH
#define HX_CORE_OWN_STATE_CUH

#include "core/sums.cuh"

/* Gives the sorted arrays the parameters of a state, or with none takes the alchemical atoms out. A whole block calls
 * it. */
HX_FN void load_parameters(replica *self, const hx_topology &topology, const state *in) {
    for (int index = threadIdx.x; index < (SORTED ? ALCHEMICAL_ATOMS : 0); index += blockDim.x) {
        const int slot = self->base[topology.alchemical_atoms[index]].tag;
        const real4 particle = in ? in->particles[index] : real4{0, 0, 0, 0};
        self->anchor[slot].w = particle.x;
        self->lj[slot] = {particle.y, particle.z};
    }
    load_shared_parameters(self, topology, in);
}

/* By one thread, after an evaluation of the energy. It clears the replica's accumulators. The state's constant energy
 * is left out. */
HX_FN double take_potential_energy(const hx_launch &launch, const replica *self) {
    return take_energy(launch) + (PERIODIC ? self->current_state->header.volume_coefficient / box_volume(self) : 0);
}

#endif
