/* Many steps of a small System without a box, in one launch. A block takes a replica and keeps it in shared memory.
 * Every interaction is a term (term.cuh), so a step has two phases with a barrier after each: the warps share out the
 * packs of terms and the atoms' noise, and then a thread takes each constraint group. */
#include "core/frame.cuh"
#include "forces/term.cuh"
#include "integrate/langevin.cuh"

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

/* The warps take the packs in turn, through all the sets and then the noise. */
constexpr int RESIDENT_WARPS = RESIDENT_THREADS / HX_WARP;

HX_FN int first_own_pack(int first_pack, int warp) {
    return first_pack + (uint32_t)(warp + RESIDENT_WARPS - first_pack % RESIDENT_WARPS) % RESIDENT_WARPS;
}

template <typename Set> HX_FN void add_set_forces(const term_inputs &inputs, int warp) {
    _Pragma("unroll 1") for (int pack = first_own_pack(Set::FIRST_PACK, warp); pack < Set::END_PACK;
                             pack += RESIDENT_WARPS) run_terms<Set, false>(inputs, pack);
}

template <typename... Sets> HX_FN void add_all_forces(set_list<Sets...>, const term_inputs &inputs, int warp) {
    (add_set_forces<Sets>(inputs, warp), ...);
}

/* Other warps have drawn the noise, and a barrier has followed the forces. */
struct resident_step : usual_step {
    const real4 *noises;

    HX_METHOD real3 noise(const step_inputs &, int atom) const { return xyz(noises[atom]); }

    HX_METHOD void await_forces() const {}
};

/* With records, it also writes the frame and the forces of the last step. */
HX_KERNEL(RESIDENT_THREADS, 1) step_resident(HX_ARGUMENT(hx_launch) launch, int32_t steps) {
    const int warp = hx_warp_uniform(hx_warp_in_block());
    __shared__ resident_replica sm_resident;
    resident_replica &resident = *hx_warp_uniform_shared(&sm_resident);
    replica *const self = own_replica(launch);
    load_resident(resident, self);
    const atom_arrays atoms = {
        resident.base,
        resident.drift,
        resident.velocity,
        {resident.narrow_forces, resident.wide_forces, &resident.wide_forces_used, NARROW_LIMIT}};
    const term_inputs terms = {launch.topology, self->current_state, &self->pbc, atoms};
    step_inputs inputs = {atoms, &resident.clock, self->constants, self->clock.step, drift_limit(self->pbc)};
    int phase = (int)(inputs.step % HX_SORT_PERIOD);
    __syncthreads();

    for (int left = steps; left > 0 && resident.clock.fault == NO_FAULT; left--, inputs.step++) {
        if (phase == 0) {
            for (int atom = threadIdx.x; atom < ATOMS; atom += RESIDENT_THREADS)
                rebase(resident.base[atom], resident.drift[atom]);
            __syncthreads();
        }
        phase = phase == HX_SORT_PERIOD - 1 ? 0 : phase + 1;
        add_all_forces(term_sets(), terms, warp);
        for (int atom = (first_own_pack(TERM_PACKS, warp) - TERM_PACKS) * HX_WARP + hx_lane(); atom < ATOMS;
             atom += RESIDENT_THREADS)
            resident.noise[atom] = with_w(thermostat_noise(inputs.constants, inputs.step, atom), 0);
        __syncthreads();
        if (left == 1 && launch.records) {
            hx_frame_record *const record = own_record<hx_frame_record>(launch);
            write_box(record, self);
            write_positions(record, atoms);
            write_forces(frame_vectors(record), atoms, false);
            __syncthreads();
        }
        if (warp < GROUP_THREADS / HX_WARP)
            step_thread(
                inputs, [&](auto visit) { with_group(launch.topology, atoms, threadIdx.x, visit); },
                resident_step{{}, resident.noise});
        __syncthreads();
    }
    __syncthreads();
    store_resident(self, resident, steps);
}
