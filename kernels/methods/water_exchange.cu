/* One chain of water exchange (physics/water.h), decided on the card. The host queues, in this order:
 *
 *   the full energy
 *   water_begin      a block for each replica finds the sphere's centre
 *   water_locate      a thread for each slot copies the frame, and a block bounds each supercluster; the first threads
 *                    also take a water each
 *   water_energies   a warp for each water
 *   water_weigh      a block for each replica
 *   water_screen     a warp for each proposal, as if none before it had passed: nearly always none has
 *   water_chain      a block for each replica takes the survivors in order; after one passes, its warps screen the rest
 *   a sort, and the full energy
 *   water_decide     a thread for each replica
 *   water_undo       a thread for each water
 *   a sort, which also ends the life of every pair list */
#include "methods/water_energy.cuh"

#define WATER_KERNEL(threads, name)                                                                                    \
    HX_KERNEL(threads) name(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_water_call) call)

HX_FN hx_rotation no_rotation(void) {
    return {1, {0, 0, 0}};
}

HX_FN real3 position_in_box(const replica *self, int atom) {
    return hx_add(xyz(self->anchor[self->base[atom].tag]), xyz(self->drift[atom]));
}

WATER_KERNEL(HX_REPLICA_THREADS, water_begin) {
    const replica *const self = own_replica(launch);
    const cheap_energy cheap(launch, call);
    const real3 first = position_in_box(self, call.centred_atoms[0]);
    real3 sum = hx_real3(0, 0, 0);
    for (int k = threadIdx.x; k < call.centred_count; k += HX_REPLICA_THREADS)
        sum = hx_add(sum, hx_minimum_image(&cheap.pbc, hx_sub(position_in_box(self, call.centred_atoms[k]), first)));
    sum = hx_real3(block_sum(sum.x), block_sum(sum.y), block_sum(sum.z));
    if (threadIdx.x != 0)
        return;
    chain_memory &memory = cheap.memory;
    const step_constants &constants = self->constants;
    memory.runs = self->clock.fault == NO_FAULT;
    memory.rules = {{constants.seed, self->clock.step, constants.stream, constants.retry},
                    (uint32_t)own_record<hx_water_record>(launch)->number,
                    cheap.pbc,
                    (real)call.radius};
    memory.beta = (real)(1 / (HX_BOLTZMANN * cheap.in->header.temperature));
    memory.centre = hx_add_scaled(first, sum, 1 / (real)call.centred_count);
    memory.old_energy = take_energy(launch);
}

/* Arms come from bases and drifts, so that turning a water keeps its constraints to a float's precision in the arms. */
HX_FN void locate_water(const replica *self, const cheap_energy &cheap, int water) {
    chain_memory &memory = cheap.memory;
    const int first = cheap.atom_of(water, 0);
    real3 offsets[WATER_SIZE];
    HX_UNROLL
    for (int k = 0; k < WATER_SIZE; k++) {
        const int atom = cheap.atom_of(water, k) < 0 ? first : cheap.atom_of(water, k);
        offsets[k] = hx_minimum_image(
            &cheap.pbc, displacement(self->base[first], self->drift[first], self->base[atom], self->drift[atom]));
        memory.saved[water][k] = {xyz(self->base[atom]), xyz(self->drift[atom]), xyz(self->velocity[atom])};
    }
    const real3 middle = hx_scale(hx_add(offsets[1], offsets[2]), (real)(1.0 / 3));
    HX_UNROLL
    for (int k = 0; k < WATER_SIZE; k++)
        memory.arms[water][k] = hx_sub(offsets[k], middle);
    const real3 location =
        hx_minimum_image(&cheap.pbc, hx_add(hx_sub(position_in_box(self, first), memory.centre), middle));
    memory.locations[water] = location;
    memory.censuses[0].side_of[water] = (uint8_t)hx_water_side_of(location, memory.rules.radius);
}

WATER_KERNEL(HX_ATOM_THREADS, water_locate) {
    __shared__ bounds sm_bounds[HX_SUPERCLUSTER];
    const replica *const self = own_replica(launch);
    const cheap_energy cheap(launch, call);
    chain_memory &memory = cheap.memory;
    if (!memory.runs)
        return;
    const int slot = thread_in_replica(), atom = self->atom_in[min(slot, ATOMS - 1)];
    const real3 point = position_in_box(self, atom);
    const bounds box = enclose<HX_CLUSTER>(point, point);
    if (slot < ATOMS) {
        memory.points[slot] = with_tag(point, atom);
        memory.particles[slot] = particle_in_state(launch.topology, cheap.in, atom);
    }
    if (slot % HX_CLUSTER == 0) {
        sm_bounds[threadIdx.x / HX_CLUSTER] = box;
        if (slot < ATOMS)
            memory.cluster_bounds[slot / HX_CLUSTER] = box;
    }
    __syncthreads();
    const real3 centre = xyz(sm_bounds[hx_lane()].centre), half = xyz(sm_bounds[hx_lane()].half);
    const bounds all = enclose<HX_WARP>(hx_sub(centre, half), hx_add(centre, half));
    if (threadIdx.x == 0)
        memory.super_bounds[blockIdx.x] = all;
    if (slot < WATERS)
        locate_water(self, cheap, slot);
}

WATER_KERNEL(HX_TERM_THREADS, water_energies) {
    const cheap_energy cheap(launch, call);
    const int water = thread_in_replica() / HX_WARP;
    if (water >= WATERS || !cheap.memory.runs)
        return;
    const real energy = cheap.of_water(water, cheap.memory.locations[water], no_rotation());
    if (hx_lane() == 0)
        cheap.memory.censuses[0].energies[water] = energy;
}

/* ---- Weights. Every thread of a block calls these, and takes a run of waters. ---- */

HX_FN void weigh_side(census &of, int side, real beta) {
    constexpr int RUN = (WATERS + HX_REPLICA_THREADS - 1) / HX_REPLICA_THREADS;
    const int first = threadIdx.x * RUN, end = min(first + RUN, WATERS);
    int count = 0;
    real top = -__int_as_float(0x7f800000);
    for (int water = first; water < end; water++) {
        count += of.side_of[water] == side;
        top = of.side_of[water] == side ? hx_max(top, beta * of.energies[water]) : top;
    }
    count = block_sum(count);
    top = block_max(top);
    uint64_t sum = 0;
    for (int water = first; water < end; water++) {
        sum += of.side_of[water] == side ? hx_water_weight(beta * of.energies[water], top) : 0;
        of.running_sums[side][water] = sum;
    }
    const uint64_t in_warp = hx_warp_inclusive_scan(sum), of_warp = from_each_warp(hx_warp_read(in_warp, HX_WARP - 1));
    const uint64_t before = in_warp - sum + hx_warp_sum(hx_lane() < hx_warp_in_block() ? of_warp : 0);
    for (int water = first; water < end; water++)
        of.running_sums[side][water] += before;
    if (threadIdx.x == HX_REPLICA_THREADS - 1)
        of.sides[side] = {count, top, before + sum};
}

HX_FN void weigh(census &of, real beta) {
    __syncthreads();
    for (int side = HX_OUTSIDE; side <= HX_INSIDE; side++)
        weigh_side(of, side, beta);
    __syncthreads();
}

WATER_KERNEL(HX_REPLICA_THREADS, water_weigh) {
    chain_memory &memory = cheap_energy(launch, call).memory;
    if (memory.runs)
        weigh(memory.censuses[0], memory.beta);
}

/* ---- Proposals ---- */

/* A whole warp notes whether the proposal survives the test of the moved water's own energy. */
HX_FN void screen(const cheap_energy &cheap, const census &now, int index) {
    chain_memory &memory = cheap.memory;
    const hx_water_proposal proposal = hx_water_propose(&memory.rules, index, now.sides);
    const int water = hx_water_pick(now.running_sums[proposal.source], WATERS, proposal.mark);
    const real energy = proposal.lands ? cheap.of_water(water, proposal.location, proposal.rotation) : 0;
    if (hx_lane() == 0) {
        memory.proposed_energies[index] = energy;
        memory.survives[index] = proposal.lands && memory.beta * energy < proposal.ceiling;
    }
}

WATER_KERNEL(HX_TERM_THREADS, water_screen) {
    const cheap_energy cheap(launch, call);
    const int index = thread_in_replica() / HX_WARP;
    if (index < call.proposals && cheap.memory.runs)
        screen(cheap, cheap.memory.censuses[0], index);
}

/* By one thread. Velocities turn about that of the centre of mass, as on the CPU, so the total momentum stays. */
HX_FN void carry(replica *self, const cheap_energy &cheap, int water, const hx_water_proposal &proposal) {
    chain_memory &memory = cheap.memory;
    const real4 everywhere = with_w(hx_real3((real)1e9, (real)1e9, (real)1e9), 0);
    real3 momentum = hx_real3(0, 0, 0);
    real mass = 0;
    for (int k = 0; k < 3; k++) {
        const real4 velocity = self->velocity[cheap.atom_of(water, k)];
        momentum = hx_add_scaled(momentum, xyz(velocity), 1 / velocity.w);
        mass += 1 / velocity.w;
    }
    for (int k = 0; k < WATER_SIZE && cheap.atom_of(water, k) >= 0; k++) {
        const int atom = cheap.atom_of(water, k), slot = self->base[atom].tag;
        const real3 turn = hx_rotation_change(proposal.rotation, memory.arms[water][k]);
        real4 shift = with_w(hx_sub(proposal.location, memory.locations[water]), 0), &drift = self->drift[atom];
        rebase(self->base[atom], shift);
        drift = with_w(hx_add(xyz(drift), hx_add(xyz(shift), turn)), drift.w);
        real4 &velocity = self->velocity[atom];
        const real3 relative = hx_add_scaled(xyz(velocity), momentum, -1 / mass);
        if (k < 3)
            velocity = with_w(hx_add(xyz(velocity), hx_rotation_change(proposal.rotation, relative)), velocity.w);

        memory.arms[water][k] = hx_add(memory.arms[water][k], turn);
        memory.points[slot] = with_tag(hx_add(memory.centre, hx_add(proposal.location, memory.arms[water][k])), atom);
        memory.cluster_bounds[slot / HX_CLUSTER].half = everywhere;
        memory.super_bounds[slot / HX_ATOM_THREADS].half = everywhere;
    }
    memory.locations[water] = proposal.location;
}

/* The whole block writes the census that a survivor would leave, and makes its move if it passes. */
HX_FN bool try_survivor(replica *self, const cheap_energy &cheap, const census &now, census &next, int index) {
    chain_memory &memory = cheap.memory;
    const hx_water_proposal proposal = hx_water_propose(&memory.rules, index, now.sides);
    const int moved = hx_water_pick(now.running_sums[proposal.source], WATERS, proposal.mark);
    const int destination = 1 - proposal.source;
    for (int water = threadIdx.x; water < WATERS; water += HX_REPLICA_THREADS) {
        next.side_of[water] = water == moved ? (uint8_t)destination : now.side_of[water];
        next.energies[water] = water == moved
                                   ? memory.proposed_energies[index]
                                   : now.energies[water] -
                                         cheap.of_two_waters(moved, memory.locations[moved], no_rotation(), water) +
                                         cheap.of_two_waters(moved, proposal.location, proposal.rotation, water);
    }
    weigh(next, memory.beta);
    const bool passes = hx_water_log_sum(&next.sides[destination]) < proposal.ceiling;
    if (passes && threadIdx.x == 0) {
        carry(self, cheap, moved, proposal);
        memory.cheap_change += next.energies[moved] - now.energies[moved];
    }
    __syncthreads();
    return passes;
}

/* From `first` on, or else `end`. */
HX_FN int next_survivor(const chain_memory &memory, int first, int end) {
    int index = first + threadIdx.x;
    while (index < end && !memory.survives[index])
        index += HX_REPLICA_THREADS;
    return hx_warp_min(from_each_warp(hx_warp_min(min(index, end))));
}

WATER_KERNEL(HX_REPLICA_THREADS, water_chain) {
    const cheap_energy cheap(launch, call);
    chain_memory &memory = cheap.memory;
    if (!memory.runs)
        return;
    if (threadIdx.x == 0) {
        memory.cheap_change = 0;
        memory.inside_before = memory.censuses[0].sides[HX_INSIDE].count;
    }
    int passed = 0;
    for (int first = 0, screened = call.proposals; first < call.proposals;) {
        const census &now = memory.censuses[passed % 2];
        if (first == screened) {
            screened = min(first + REPLICA_WARPS, call.proposals);
            if (first + hx_warp_in_block() < screened)
                screen(cheap, now, first + hx_warp_in_block());
            __syncthreads();
        }
        const int survivor = next_survivor(memory, first, screened);
        first = min(survivor + 1, screened);
        if (survivor < screened &&
            try_survivor(own_replica(launch), cheap, now, memory.censuses[1 - passed % 2], survivor)) {
            passed++;
            screened = first;
        }
    }
    if (threadIdx.x == 0) {
        memory.passed = passed;
        memory.inside_after = memory.censuses[passed % 2].sides[HX_INSIDE].count;
    }
}

/* ---- The full energy's verdict ---- */

WATER_KERNEL(HX_WARP, water_decide) {
    if (threadIdx.x != 0)
        return;
    const cheap_energy cheap(launch, call);
    chain_memory &memory = cheap.memory;
    const double change = take_energy(launch) - memory.old_energy;
    memory.undone = memory.runs && memory.passed > 0 &&
                    !hx_water_keeps(&memory.rules, change, memory.cheap_change, cheap.in->header.temperature);
    hx_water_record *const record = own_record<hx_water_record>(launch);
    if (memory.runs)
        *record = {0, memory.passed, memory.undone ? 0 : memory.passed,
                   memory.undone ? memory.inside_before : memory.inside_after};
}

WATER_KERNEL(HX_TERM_THREADS, water_undo) {
    replica *const self = own_replica(launch);
    const cheap_energy cheap(launch, call);
    const int water = thread_in_replica();
    if (water >= WATERS || !cheap.memory.undone)
        return;
    for (int k = 0; k < WATER_SIZE && cheap.atom_of(water, k) >= 0; k++) {
        const int atom = cheap.atom_of(water, k);
        const saved_atom saved = cheap.memory.saved[water][k];
        self->base[atom] = with_tag(saved.base, self->base[atom].tag);
        self->drift[atom] = with_w(saved.drift, self->drift[atom].w);
        self->velocity[atom] = with_w(saved.velocity, self->velocity[atom].w);
    }
}
