/* The weighted centres that CustomCentroidBondForce acts on, a warp for each. They stand after the real atoms in
 * `base`, `drift` and the force sums, so its terms are like any others. */
#include "core/sums.cuh"

struct centroid {
    int index, first, end;
    const int32_t *atoms;
    const real *weights;
};

HX_FN centroid own_centroid(const hx_topology &topology) {
    const int32_t *const starts = topology.integers + CENTROID_STARTS_AT + blockIdx.x;
    return {(int)blockIdx.x, starts[0], starts[1], topology.integers + CENTROID_ATOMS_AT,
            topology.reals + CENTROID_WEIGHTS_AT};
}

HX_KERNEL(HX_WARP) construct_centroids(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const centroid own = own_centroid(launch.topology);
    const tagged3 base = self->base[own.atoms[own.first]];
    real3 sum = hx_real3(0, 0, 0);
    for (int item = own.first + hx_lane(); item < own.end; item += HX_WARP) {
        const int atom = own.atoms[item];
        sum = hx_add_scaled(sum, displacement(base, real4{}, self->base[atom], self->drift[atom]), own.weights[item]);
    }
    sum = sum_over_warp(sum);
    if (hx_lane() == 0) {
        self->base[ATOMS + own.index] = with_tag(xyz(base), SLOTS + own.index);
        self->drift[ATOMS + own.index] = with_w(sum, 0);
    }
}

HX_KERNEL(HX_WARP) pass_on_centroid_forces(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const centroid own = own_centroid(launch.topology);
    const force_sums sums = without_weight(forces_of(self, launch));
    const real3 force = force_to_pass_on(launch, sums, SLOTS + own.index);
    __syncwarp();
    if (hx_lane() == 0)
        empty_force(sums, SLOTS + own.index);
    for (int item = own.first + hx_lane(); item < own.end; item += HX_WARP)
        add_force(sums, self->base[own.atoms[item]].tag, hx_scale(force, own.weights[item]));
}
