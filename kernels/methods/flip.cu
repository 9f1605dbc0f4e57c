/* One flip of a ring (physics/flip.h), decided on the card. Both kernels are one warp for each replica, with a lane for
 * each atom that turns. The host queues the full energy, flip_propose, a sort, the full energy and flip_decide. */
#include "core/sums.cuh"
#include "methods/flip_records.h"

static_assert(HX_FLIP_ATOMS == HX_WARP, "a lane for each atom");

HX_FN real3 from_pivot(const replica *self, const hx_flip &flip, int atom) {
    return displacement(self->base[flip.pivot], self->drift[flip.pivot], self->base[atom], self->drift[atom]);
}

HX_FN void turn(replica *self, const hx_flip &flip) {
    const bool has_atom = hx_lane() < flip.atom_count;
    const int atom = has_atom ? flip.atoms[hx_lane()] : flip.pivot;
    const real3 axis = hx_add(from_pivot(self, flip, flip.far[0]), from_pivot(self, flip, flip.far[1]));
    const real3 shift = hx_half_turn_change(axis, from_pivot(self, flip, atom));
    const real4 drift = self->drift[atom], velocity = self->velocity[atom];
    const real mass = has_atom ? 1 / velocity.w : 0;
    const real3 momentum = sum_over_warp(hx_scale(xyz(velocity), mass));
    const real3 relative = hx_add_scaled(xyz(velocity), momentum, -1 / hx_warp_sum(mass));
    __syncwarp();
    if (!has_atom)
        return;
    self->drift[atom] = with_w(hx_add(xyz(drift), shift), drift.w);
    self->velocity[atom] = with_w(hx_add(xyz(velocity), hx_half_turn_change(axis, relative)), velocity.w);
}

HX_KERNEL(HX_WARP) flip_propose(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_flip) flip) {
    replica *const self = own_replica(launch);
    if (hx_lane() == 0)
        self->trial.old_energy = take_energy(launch);
    if (self->clock.fault == NO_FAULT)
        turn(self, flip);
}

HX_KERNEL(HX_WARP) flip_decide(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_flip) flip) {
    replica *const self = own_replica(launch);
    const bool has_turned = self->clock.fault == NO_FAULT;
    bool is_refused = false;
    if (hx_lane() == 0) {
        const step_constants &constants = self->constants;
        const hx_random_key key = {constants.seed, self->clock.step, constants.stream, constants.retry};
        const double change = take_energy(launch) - self->trial.old_energy;
        hx_flip_record *const record = own_record<hx_flip_record>(launch);
        is_refused = !hx_flip_accepts(key, record->number, change, self->current_state->header.temperature);
        record->accepted = has_turned && !is_refused;
    }
    if (hx_warp_ballot(is_refused) != 0 && has_turned)
        turn(self, flip);
}
