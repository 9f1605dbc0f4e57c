/* Many steps of a small System without a box, in one launch. A block takes a replica and keeps it in shared memory.
 * Every interaction is a term (term.cuh), so a step has two phases with a barrier after each: the warps share out the
 * packs of terms and the atoms' noise, and then a thread takes each constraint group. */
#include "frame.cuh"
#include "langevin.cuh"
#include "term.cuh"

struct resident_replica {
    tagged3 base[ATOMS];
    real4 drift[ATOMS];
    real4 velocity[ATOMS];
    real4 noise[ATOMS];
    int64_t wide_forces[4 * SLOTS];
    int32_t narrow_forces[HX_LENGTH(MIXED, 3 * SLOTS)];
    int32_t wide_forces_used;
    progress clock;
};

HX_FN void load_resident(resident_replica &resident, const replica *self) {
    for (int atom = threadIdx.x; atom < ATOMS; atom += RESIDENT_THREADS) {
        resident.base[atom] = self->base[atom];
        resident.drift[atom] = self->drift[atom];
        resident.velocity[atom] = self->velocity[atom];
    }
    for (int index = threadIdx.x; index < 4 * SLOTS; index += RESIDENT_THREADS) {
        resident.wide_forces[index] = 0;
        if (MIXED && index < 3 * SLOTS)
            resident.narrow_forces[index] = 0;
    }
    if (threadIdx.x == 0) {
        resident.wide_forces_used = 0;
        resident.clock = self->clock;
    }
}

HX_FN void store_resident(replica *self, resident_replica &resident, int steps) {
    for (int atom = threadIdx.x; atom < ATOMS; atom += RESIDENT_THREADS) {
        self->base[atom] = resident.base[atom];
        self->drift[atom] = resident.drift[atom];
        self->velocity[atom] = resident.velocity[atom];
    }
    if (threadIdx.x == 0) {
        advance_clock(&resident.clock, steps);
        self->clock = resident.clock;
    }
}

/* With records, it also writes the frame and the forces of the last step. */
HX_KERNEL(RESIDENT_THREADS, 1) step_resident(HX_ARGUMENT(hx_launch) launch, int32_t steps) {
    constexpr int WARPS = RESIDENT_THREADS / HX_WARP, NOISE_PACKS = (ATOMS + HX_WARP - 1) / HX_WARP;
    __shared__ resident_replica resident;
    replica *const self = own_replica(launch);
    load_resident(resident, self);
    const atom_arrays atoms = {
        resident.base,
        resident.drift,
        resident.velocity,
        {resident.narrow_forces, resident.wide_forces, &resident.wide_forces_used, NARROW_LIMIT}};
    const term_inputs terms = {launch.topology, self->current_state, &self->cell, atoms};
    step_inputs inputs = {atoms, &resident.clock, self->constants, self->clock.step, drift_limit(self->cell)};
    int phase = (int)(inputs.step % HX_SORT_PERIOD);
    __syncthreads();

    for (int left = steps; left > 0 && resident.clock.fault == NO_FAULT; left--, inputs.step++) {
        if (phase == 0) {
            for (int atom = threadIdx.x; atom < ATOMS; atom += RESIDENT_THREADS)
                rebase(resident.base[atom], resident.drift[atom]);
            __syncthreads();
        }
        phase = phase == HX_SORT_PERIOD - 1 ? 0 : phase + 1;
        for (int pack = hx_warp_in_block(); pack < TERM_PACKS + NOISE_PACKS; pack += WARPS) {
            const int atom = (pack - TERM_PACKS) * HX_WARP + hx_lane();
            if (pack < TERM_PACKS)
                add_pack_forces(term_sets(), terms, pack);
            else if (atom < ATOMS)
                resident.noise[atom] = with_w(thermostat_noise(inputs.constants, inputs.step, atom), 0);
        }
        __syncthreads();
        if (left == 1 && launch.records) {
            hx_frame_record *const record = own_record<hx_frame_record>(launch);
            write_box(record, self);
            write_positions(record, atoms);
            write_forces(frame_vectors(record), atoms, false);
            __syncthreads();
        }
        if (threadIdx.x < GROUP_THREADS)
            step_thread(
                inputs, [&](auto visit) { with_group(launch.topology, atoms, threadIdx.x, visit); },
                [&](int atom) { return xyz(resident.noise[atom]); });
        __syncthreads();
    }
    __syncthreads();
    store_resident(self, resident, steps);
}
