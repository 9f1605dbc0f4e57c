/* The total momentum, which steps keep count of for CMMotionRemover. */
#ifndef HX_INTEGRATE_MOMENTUM_CUH
#define HX_INTEGRATE_MOMENTUM_CUH

#include "integrate/langevin.cuh"

HX_FN double mass_of(real4 velocity) {
    return velocity.w > 0 ? 1 / (double)velocity.w : 0;
}

/* Follows any change of the velocities outside a step. Every thread of a block of HX_REPLICA_THREADS calls it. */
HX_FN void recount_momentum(replica *self) {
    if (MOMENTUM_FREQUENCY == 0)
        return;
    __syncthreads();
    double sum[3] = {0, 0, 0};
    for (int atom = threadIdx.x; atom < ATOMS; atom += HX_REPLICA_THREADS) {
        const real4 velocity = self->velocity[atom];
        sum[0] += mass_of(velocity) * velocity.x;
        sum[1] += mass_of(velocity) * velocity.y;
        sum[2] += mass_of(velocity) * velocity.z;
    }
    const int64_t step = self->clock.step;
    for (int axis = 0; axis < 3; axis++) {
        const double total = block_sum(sum[axis]);
        if (threadIdx.x < 3)
            self->clock.momentum[threadIdx.x][axis] =
                threadIdx.x == step % 3 ? __double2ll_rn(total * MOMENTUM_SCALE) : 0;
    }
}

#endif
