/* Nonequilibrium switching: see server/engine/switching.h. For a move the host queues, in this order: the energy,
 * leave_state, the energy again, and add_work. All replicas of a batch go through those, and the ones without a move at
 * this step only clear their accumulators. leave_state is a block for each replica, whose threads share its alchemical
 * atoms. The other kernels are one thread for each replica. */
#include "core/own_state.cuh"
#include "physics/schedule.h"

struct switch_schedule {
    hx_schedule_timing timing;
    const state *states[1]; /* and one more for each move */
};

/* The state that the replica moves to before this launch's step, or null. */
HX_FN const state *next_state(const hx_launch &launch, const replica *self) {
    const switch_schedule *const schedule = self->schedule;
    const int64_t step = self->clock.step + launch.step_offset;
    if (!schedule || stopped_before(&self->clock, step) || hx_schedule_next_move(&schedule->timing, step) != step)
        return nullptr;
    const state *const *const states = schedule->states;
    return states[hx_schedule_position(&schedule->timing, step) + 1];
}

HX_FN double take_whole_energy(const hx_launch &launch, const replica *self) {
    return take_potential_energy(launch, self) + self->current_state->header.constant_energy;
}

HX_KERNEL(HX_WARP) adopt_schedule(HX_ARGUMENT(hx_launch) launch, const switch_schedule *schedule) {
    if (threadIdx.x == 0)
        own_replica(launch)->schedule = schedule;
}

HX_KERNEL(HX_TERM_THREADS) leave_state(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const state *const next = next_state(launch, self);
    if (next)
        load_parameters(self, launch.topology, next);
    if (threadIdx.x != 0)
        return;
    self->energy_before_move = take_whole_energy(launch, self);
    if (next)
        self->current_state = next;
}

HX_KERNEL(HX_WARP) add_work(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    if (threadIdx.x != 0)
        return;
    const double energy = take_whole_energy(launch, self);
    if (next_state(launch, self))
        self->work += energy - self->energy_before_move;
}

/* The record is a double. */
HX_KERNEL(HX_WARP) write_work(HX_ARGUMENT(hx_launch) launch) {
    const replica *const self = own_replica(launch);
    const double infinity = __int_as_float(0x7f800000);
    if (threadIdx.x == 0)
        *own_record<double>(launch) =
            self->clock.fault == NO_FAULT && fabs(self->work) < infinity ? self->work : infinity;
}
