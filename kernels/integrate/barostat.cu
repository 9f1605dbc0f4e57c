/* A Monte Carlo volume move, decided on the card. The host queues, in this order: the energy, barostat_propose,
 * barostat_scale, the energy again, barostat_decide and barostat_restore. The first and third of these kernels are one
 * thread for each replica. */
#include "core/own_state.cuh"
#include "physics/barostat.h"
#if HAS_PROLATE
#include "pme/prolate.cuh"
#endif

HX_FN double take_trial_energy(const hx_launch &launch, const replica *self) {
#if HAS_PROLATE
    if (launch.flags & HX_LAUNCH_PROLATE)
        return take_potential_energy(launch, self) + prolate_background_shift(self);
#endif
    return take_potential_energy(launch, self);
}

HX_FN hx_random_block barostat_draw(const hx_launch &launch, const replica *self) {
    const step_constants &constants = self->constants;
    return hx_random(constants.seed, constants.stream, self->clock.step + launch.step_offset, 0, HX_RANDOM_BAROSTAT,
                     constants.retry);
}

/* BAROSTAT_AXES are those that a move may pick from, or 0 if it scales all alike. */
HX_FN void draw_move(replica *self, hx_random_block random) {
    volume_trial &trial = self->trial;
    const int chosen = BAROSTAT_AXES == 0 ? 0 : hx_volume_choose_axis(BAROSTAT_AXES, random);
    const bool in_plane = BAROSTAT_COUPLES_XY && chosen < 2;
    const int axes = BAROSTAT_AXES == 0 ? HX_AXES_ALL : in_plane ? HX_AXIS_X | HX_AXIS_Y : 1 << chosen;
    const double volume = box_volume(self);
    trial.axis = in_plane ? 0 : chosen;
    trial.move = hx_volume_propose(axes, volume, hx_volume_step(self->volume_steps[trial.axis], volume), random);
    if (BAROSTAT_KEEPS_VOLUME)
        hx_volume_hold(&trial.move);
}

HX_KERNEL(HX_WARP) barostat_propose(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    if (threadIdx.x != 0)
        return;
    volume_trial &trial = self->trial;
    const int64_t step = self->clock.step + launch.step_offset;
    trial.old_energy = take_trial_energy(launch, self);
    trial.tried = false;
    if (step == 0 || stopped_before(&self->clock, step))
        return;

    draw_move(self, barostat_draw(launch, self));
    const double scales[3] = {trial.move.scale_x, trial.move.scale_y, trial.move.scale_z};
    for (int axis = 0; axis < 3; axis++) {
        if (self->box[axis][axis] * scales[axis] < NARROWEST_BOX) {
            record_fault(&self->clock, step, -1, HX_FAULT_BOX);
            self->clock.halted = true;
            return;
        }
    }
    trial.tried = true;
    for (int vector = 0; vector < 3; vector++) {
        for (int axis = 0; axis < 3; axis++) {
            trial.old_box[vector][axis] = self->box[vector][axis];
            self->box[vector][axis] *= scales[axis];
        }
    }
    /* With the Coulomb cutoff held, the charges' large energies with themselves and within molecules cancel exactly. */
    const real coulomb_cutoff = self->coulomb_cutoff;
    refresh_pbc(self);
    if (HAS_PROLATE)
        set_coulomb_cutoff(self, coulomb_cutoff);
}

/* The anchor is the base less whole box vectors, which scale with the box. */
HX_FN void shift_component(real &base, real &drift, real &anchor, double shift, double scale) {
    const double lattice_vector = (double)base - (double)anchor;
    split_component((double)base + (double)drift + shift, base, drift);
    anchor = (real)((double)base - scale * lattice_vector);
}

HX_FN void shift_atom(replica *self, int atom, const double (&centre)[3]) {
    const hx_volume_move move = self->trial.move;
    tagged3 base = self->base[atom];
    real4 drift = self->drift[atom], anchor = SORTED ? self->anchor[base.tag] : real4{};
    self->before_trial.base[atom] = base;
    self->before_trial.drift[atom] = drift;
    self->before_trial.anchor[atom] = anchor;
    shift_component(base.x, drift.x, anchor.x, (move.scale_x - 1) * centre[0], move.scale_x);
    shift_component(base.y, drift.y, anchor.y, (move.scale_y - 1) * centre[1], move.scale_y);
    shift_component(base.z, drift.z, anchor.z, (move.scale_z - 1) * centre[2], move.scale_z);
    self->base[atom] = base;
    self->drift[atom] = drift;
    if (SORTED)
        self->anchor[base.tag] = anchor;
}

HX_FN void sum_positions(const replica *self, const int32_t *atoms, int first, int end, int stride, double (&sum)[3]) {
    sum[0] = sum[1] = sum[2] = 0;
    for (int item = first; item < end; item += stride) {
        const tagged3 base = self->base[atoms[item]];
        const real4 drift = self->drift[atoms[item]];
        sum[0] += (double)base.x + (double)drift.x;
        sum[1] += (double)base.y + (double)drift.y;
        sum[2] += (double)base.z + (double)drift.z;
    }
}

/* Moves each molecule as one. The large ones come first and get a block each; the rest get a few lanes each. */
HX_KERNEL(HX_REPLICA_THREADS) barostat_scale(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const bool is_large = (int)blockIdx.x < LARGE_MOLECULES;
    const int among_small = (thread_in_replica() - LARGE_MOLECULES * HX_REPLICA_THREADS) / HX_MOLECULE_LANES;
    const int molecule = is_large ? blockIdx.x : min(LARGE_MOLECULES + among_small, MOLECULES);
    const int32_t *const starts = launch.topology.integers + MOLECULE_STARTS_AT + molecule;
    const int32_t *const atoms = launch.topology.integers + MOLECULE_ATOMS_AT;
    const int stride = is_large ? HX_REPLICA_THREADS : HX_MOLECULE_LANES;
    const int first = starts[0] + threadIdx.x % stride, end = starts[molecule < MOLECULES];
    if (!self->trial.tried)
        return;
    double centre[3];
    sum_positions(self, atoms, first, end, stride, centre);
    const double share = 1.0 / max(end - starts[0], 1);
    HX_UNROLL
    for (int axis = 0; axis < 3; axis++)
        centre[axis] = (is_large ? block_sum(centre[axis]) : hx_warp_sum<HX_MOLECULE_LANES>(centre[axis])) * share;
    for (int item = first; item < end; item += stride)
        shift_atom(self, atoms[item], centre);
}

HX_KERNEL(HX_WARP) barostat_decide(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    if (threadIdx.x != 0)
        return;
    volume_trial &trial = self->trial;
    const double change = take_trial_energy(launch, self) - trial.old_energy;
    trial.rejected = false;
    if (!trial.tried)
        return;
    const double surface_work =
        hx_volume_surface_work(&trial.move, SURFACE_TENSION, trial.old_box[0][0] * trial.old_box[1][1]);
    const double offset = trial.axis == 0 ? PRESSURE_OFFSET_X : trial.axis == 1 ? PRESSURE_OFFSET_Y : PRESSURE_OFFSET_Z;
    const hx_state_header &in = self->current_state->header;
    trial.rejected = !hx_volume_accept(&trial.move, change + surface_work, in.pressure + offset, in.temperature,
                                       MOLECULES, barostat_draw(launch, self));
    hx_volume_adapt(&trial.move, !trial.rejected, self->volume_steps + trial.axis, self->attempted + trial.axis,
                    self->accepted + trial.axis);
    for (int k = 0; k < 9 && trial.rejected; k++)
        self->box[k / 3][k % 3] = trial.old_box[k / 3][k % 3];
    refresh_pbc(self);
}

/* A thread for each atom. */
HX_KERNEL(HX_ATOM_THREADS) barostat_restore(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const int atom = thread_in_replica();
    if (atom >= ATOMS || !self->trial.rejected)
        return;
    const tagged3 base = self->before_trial.base[atom];
    self->base[atom] = base;
    self->drift[atom] = self->before_trial.drift[atom];
    if (SORTED)
        self->anchor[base.tag] = self->before_trial.anchor[atom];
}
