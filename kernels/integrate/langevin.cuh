/* One LangevinMiddle step of one constraint group: kick, constrain velocities, half a drift, friction and noise, half a
 * drift, constrain positions. */
#ifndef HX_INTEGRATE_LANGEVIN_CUH
#define HX_INTEGRATE_LANGEVIN_CUH

#include "integrate/constraint_group.cuh"

/* A warp's share of the momentum, in dalton nm/ps, is far below 2^20; the total has room for 2^35. */
constexpr real MOMENTUM_SCALE = 1 << 28;

HX_FN bool removes_momentum(int64_t step) {
    return MOMENTUM_FREQUENCY > 0 && step % max(MOMENTUM_FREQUENCY, 1) == 0;
}

/* Every lane of the warp calls it. */
HX_FN void add_momentum(int64_t (&total)[3], real3 share) {
    share = sum_over_warp(share);
    if (hx_lane() < 3)
        hx_atomic_add64(total + hx_lane(), to_int64(component(share, hx_lane()) * MOMENTUM_SCALE));
}

HX_FN real3 thermostat_noise(const step_constants &constants, int64_t step, int atom) {
    return hx_gaussian3(hx_random(constants.seed, constants.stream, step, atom, HX_RANDOM_THERMOSTAT, constants.retry));
}

struct step_inputs {
    atom_arrays atoms;
    progress *clock;
    step_constants constants;
    int64_t step;
    real drift_limit;
};

HX_FN step_inputs inputs_of(replica *self, const hx_launch &launch) {
    return {arrays_of(self, launch), &self->clock, self->constants, self->clock.step + launch.step_offset,
            drift_limit(self->pbc)};
}

/* What a kernel may change in a step, by hiding these. */
struct usual_step {
    static constexpr bool HOLDS_MOMENTUM = true;

    HX_METHOD real3 noise(const step_inputs &inputs, int atom) const {
        return thermostat_noise(inputs.constants, inputs.step, atom);
    }

    /* All that needs no force comes before it. */
    HX_METHOD void await_forces() const { hx_follow_previous_kernel(); }

    HX_METHOD real3 force(int, real3 summed) const { return summed; }

    HX_METHOD bool moves(int) const { return true; }
};

/* Returns the group's momentum after the step. */
template <typename Group, typename Step>
HX_FN real3 step_group(Group &group, const step_inputs &inputs, const Step &step) {
    const step_constants &constants = inputs.constants;

    real3 mean_velocity = hx_real3(0, 0, 0);
    if (Step::HOLDS_MOMENTUM && removes_momentum(inputs.step)) {
        const int64_t *const momentum = inputs.clock->momentum[inputs.step % 3];
        mean_velocity = hx_scale(hx_real3((real)momentum[0], (real)momentum[1], (real)momentum[2]),
                                 INVERSE_TOTAL_MASS / MOMENTUM_SCALE);
    }
    real3 noises[Group::SIZE];
    HX_FOR_MEMBERS(group, k) {
        noises[k] = step.noise(inputs, max(group.atom[k], 0));
    }
    step.await_forces();
    const bool wide_used = wide_forces_used(inputs.atoms.forces);
    real3 forces[Group::SIZE];
    HX_FOR_MEMBERS(group, k) {
        forces[k] = group.has(k) ? step.force(group.atom[k], read_force(inputs.atoms.forces, group.slot[k], wide_used))
                                 : hx_real3(0, 0, 0);
    }
    HX_FOR_MEMBERS(group, k) {
        if (group.has(k))
            clear_force(inputs.atoms.forces, group.slot[k], wide_used);
        const real3 kicked = hx_add_scaled(hx_sub(group.velocity[k], mean_velocity), forces[k],
                                           constants.timestep * group.inverse_mass[k]);
        group.velocity[k] = group.inverse_mass[k] > 0 ? kicked : hx_real3(0, 0, 0);
    }
    group.project(group.velocity);

    real3 moves[Group::SIZE];
    HX_FOR_MEMBERS(group, k) {
        const real3 before = group.velocity[k];

        group.velocity[k] = hx_add_scaled(hx_scale(before, constants.decay), noises[k],
                                          constants.noise_scale * hx_sqrt(group.inverse_mass[k]));
        moves[k] = hx_scale(hx_add(before, group.velocity[k]), (real)0.5 * constants.timestep);
    }
    real3 momentum = hx_real3(0, 0, 0);
    if (!move_group(group, moves, constants.tolerance, constants.inverse_timestep, inputs.drift_limit, inputs.clock,
                    inputs.step))
        return momentum;
    HX_FOR_MEMBERS(group, k) {
        group.atom[k] = group.has(k) && !step.moves(group.atom[k]) ? -1 : group.atom[k];
    }
    group.store(inputs.atoms);
    HX_FOR_MEMBERS(group, k) {
        momentum = hx_add_scaled(momentum, group.velocity[k], hx_inverse_or_zero(group.inverse_mass[k]));
    }
    return momentum;
}

/* Whole warps call it. with_own(visit) visits the thread's group, if it has one. */
template <typename With, typename Step>
HX_FN void step_thread(const step_inputs &inputs, With with_own, const Step &step) {
    real3 momentum = hx_real3(0, 0, 0);
    const bool stopped = stopped_before(inputs.clock, inputs.step);
    with_own([&](auto &group) {
        if (!stopped)
            momentum = step_group(group, inputs, step);
    });
    if (MOMENTUM_FREQUENCY == 0 || !Step::HOLDS_MOMENTUM)
        return;
    if (removes_momentum(inputs.step + 1))
        add_momentum(inputs.clock->momentum[(inputs.step + 1) % 3], momentum);
    if (thread_in_replica() < 3)
        inputs.clock->momentum[(inputs.step + 2) % 3][threadIdx.x] = 0;
}

#endif
