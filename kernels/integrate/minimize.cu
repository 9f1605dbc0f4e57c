/* The minimiser (physics/fire.h). Two passes with a thread for each constraint group, and between them one thread for
 * each replica, which decides that replica's next move. */
#include "integrate/constraint_block.cuh"

enum { FIRE_POWER, FIRE_FORCE2, FIRE_ACCELERATION2, FIRE_SPEED2 };

/* Returns whether a force was not finite. */
template <typename Group>
HX_FN bool find_accelerations(const Group &group, const force_sums &sums, real3 (&accelerations)[Group::SIZE]) {
    const bool wide_used = wide_forces_used(sums);
    real size = 0;
    HX_FOR_MEMBERS(group, k) {
        accelerations[k] =
            group.inverse_mass[k] > 0 ? read_force<true>(sums, group.slot[k], wide_used) : hx_real3(0, 0, 0);
        size = hx_max(size, hx_fire_size(accelerations[k]));
    }
    size = group.largest(size);
    HX_FOR_MEMBERS(group, k) {
        accelerations[k] = hx_fire_acceleration(accelerations[k], size, group.inverse_mass[k]);
    }
    group.project(accelerations);
    return size >= HX_FIRE_OVERFLOW;
}

template <bool in_constraint_blocks> HX_FN void minimize_sum_own(const hx_launch &launch) {
    replica *const self = own_replica(launch);
    const atom_arrays atoms = arrays_of(self, launch);
    hx_fire_sums sums = {0, 0, 0, 0, false};
    with_own_group<in_constraint_blocks>(launch.topology, self, atoms, [&](auto &group) {
        real3 accelerations[sizeof group.atom / sizeof(int)];
        sums.overflowed = find_accelerations(group, atoms.forces, accelerations);
        HX_FOR_MEMBERS(group, k) {
            hx_fire_add(&sums, accelerations[k], group.velocity[k], hx_inverse_or_zero(group.inverse_mass[k]));
        }
    });
    add_warp_to_accumulator(self->fire_sums + FIRE_POWER, sums.power);
    add_warp_to_accumulator(self->fire_sums + FIRE_FORCE2, sums.force2);
    add_warp_to_accumulator(self->fire_sums + FIRE_ACCELERATION2, sums.acceleration2);
    add_warp_to_accumulator(self->fire_sums + FIRE_SPEED2, sums.speed2);
    if (sums.overflowed)
        atomicOr(&self->fire_sums[FIRE_POWER].overflowed, 1);
}

HX_GROUP_KERNELS(minimize_sum)

HX_KERNEL(HX_WARP) minimize_decide(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    if (threadIdx.x != 0)
        return;
    real totals[4];
    bool overflowed = false;
    for (int k = 0; k < 4; k++) {
        overflowed = overflowed || self->fire_sums[k].overflowed;
        self->fire_sums[k].overflowed = 0;
        totals[k] = (real)take_accumulator(self->fire_sums + k);
    }
    const hx_fire_sums sums = {totals[FIRE_POWER], totals[FIRE_FORCE2], totals[FIRE_ACCELERATION2], totals[FIRE_SPEED2],
                               overflowed};
    self->minimizer_moves = !self->fire.done;
    advance_clock(&self->clock, 0);
    if (self->clock.halted)
        self->fire.done = true;
    else if (!self->fire.done)
        hx_fire_advance(&self->fire, &sums);
}

template <bool in_constraint_blocks> HX_FN void minimize_move_own(const hx_launch &launch) {
    replica *const self = own_replica(launch);
    const atom_arrays atoms = arrays_of(self, launch);
    const hx_fire fire = self->fire;
    with_own_group<in_constraint_blocks>(launch.topology, self, atoms, [&](auto &group) {
        real3 moves[sizeof group.atom / sizeof(int)];
        find_accelerations(group, atoms.forces, moves);
        real size = 0;
        HX_FOR_MEMBERS(group, k) {
            if (group.has(k))
                clear_force(atoms.forces, group.slot[k], wide_forces_used(atoms.forces));
            moves[k] = group.inverse_mass[k] > 0 ? hx_fire_move(&fire, moves[k], group.atom[k], group.velocity + k)
                                                 : hx_real3(0, 0, 0);
            size = hx_max(size, hx_fire_size(moves[k]));
        }
        size = group.largest(size);
        HX_FOR_MEMBERS(group, k) {
            moves[k] = hx_scale(moves[k], hx_fire_limit(size));
            group.velocity[k] = hx_scale(group.velocity[k], fire.done ? 0 : hx_fire_limit(size));
        }
        if (self->minimizer_moves && (fire.done || move_group(group, moves, HX_FIRE_TOLERANCE, hx_div(1, fire.timestep),
                                                              drift_limit(self->pbc), &self->clock, self->clock.step)))
            group.store(atoms);
    });
}

HX_GROUP_KERNELS(minimize_move)
