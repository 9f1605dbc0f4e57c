/* A measure of a group of atoms as a whole (physics/structure.h), by one block whose threads stride over the group.
 * The group is in the System's order and is summed by a fixed tree, so a sort changes no bit. */
#ifndef HX_FORCES_STRUCTURE_CUH
#define HX_FORCES_STRUCTURE_CUH

#include "core/sums.cuh"
#include "forces/structure_records.h"
#include "physics/structure.h"

/* So many blocks on an SM leave one few enough registers to start as soon as a block of the pair kernel has ended. */
constexpr int STRUCTURE_THREADS = 256, STRUCTURE_BLOCKS = MIXED ? 4 : 2;
constexpr int STRUCTURE_WARPS = STRUCTURE_THREADS / HX_WARP;

/* Every thread of the block calls it, and gets the sums. */
template <int count> HX_FN void sum_over_structure_block(real (&shares)[count]) {
    __shared__ real sm_shares[count][STRUCTURE_WARPS];
    __syncthreads(); /* an earlier call may still be reading */
    HX_UNROLL
    for (int k = 0; k < count; k++) {
        const real of_warp = hx_warp_sum(shares[k]);
        if (hx_lane() == 0)
            sm_shares[k][hx_warp_in_block()] = of_warp;
    }
    __syncthreads();
    HX_UNROLL
    for (int k = 0; k < count; k++)
        shares[k] = hx_warp_sum<STRUCTURE_WARPS>(sm_shares[k][hx_lane() % STRUCTURE_WARPS]);
}

struct structure_group {
    const replica *self;
    hx_structure_measure measure;
    int count;
    const int32_t *atoms;
    const real4 *references;
    real stiffness, radius;
    tagged3 origin; /* the first atom's base */

    HX_METHOD real3 position(int atom) const {
        return displacement(origin, real4{}, self->base[atom], self->drift[atom]);
    }

    /* Calls visit(atom, reference) for this thread's share. Four at a time, their loads overlap. */
    template <typename Visit> HX_METHOD void for_own_atoms(Visit visit) const {
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
        for (int item = threadIdx.x; item < count; item += STRUCTURE_THREADS)
            visit(__ldg(atoms + item), xyz(references[item]));
    }
};

HX_FN structure_group open_structure(const hx_launch &launch, const hx_structure_record &record) {
    const replica *const self = own_replica(launch);
    const int32_t *const atoms = launch.topology.integers + record.atoms_at;
    const real4 *const references = (const real4 *)(launch.topology.reals + record.references_at);
    const real4 constants = references[record.count];
    return {self,         (hx_structure_measure)record.measure,
            record.count, atoms,
            references,   constants.x,
            constants.y,  self->base[atoms[0]]};
}

/* Every thread of the block calls it. `sm_fit` is in shared memory, and all may read it afterwards. */
HX_FN void fit_structure(const structure_group &group, hx_structure_fit *sm_fit) {
    hx_structure_sums sums = {};
    group.for_own_atoms([&](int atom, real3 reference) { hx_structure_add(&sums, group.position(atom), reference); });
    real shares[3 * HX_MOMENTS];
    HX_UNROLL
    for (int k = 0; k < 3 * HX_MOMENTS; k++)
        shares[k] = component(sums.moments[k / 3], k % 3);
    sum_over_structure_block(shares);
    if (threadIdx.x == 0) {
        HX_UNROLL
        for (int k = 0; k < HX_MOMENTS; k++)
            sums.moments[k] = hx_real3(shares[3 * k], shares[3 * k + 1], shares[3 * k + 2]);
        *sm_fit = hx_structure_fit_of(group.measure, &sums, group.count, group.stiffness);
    }
    __syncthreads();
    if (group.measure == HX_STRUCTURE_ORIENTATION)
        return;
    real squares[1] = {0};
    group.for_own_atoms([&](int atom, real3 reference) {
        squares[0] += hx_norm2(hx_structure_misfit(sm_fit, group.position(atom), reference));
    });
    sum_over_structure_block(squares);
    if (threadIdx.x == 0)
        hx_structure_finish(sm_fit, squares[0], group.count, group.radius);
    __syncthreads();
}

/* `derivative` is the energy's in the measure. */
HX_FN void push_structure(const structure_group &group, const hx_structure_fit *fit, real derivative,
                          const force_sums &sums) {
    group.for_own_atoms([&](int atom, real3 reference) {
        const real3 gradient = group.measure == HX_STRUCTURE_ORIENTATION
                                   ? hx_orientation_gradient(fit, reference)
                                   : hx_misfit_gradient(fit, group.position(atom), reference);
        add_force(sums, group.self->base[atom].tag, hx_scale(gradient, -derivative));
    });
}

#endif
