/* Velocity Verlet for a System with a velocity force. A step is
 *
 *     open_step -> scan_cells -> fill_cells -> the ordinary forces -> close_step
 *
 * and a run of steps starts with anchor_atoms in place of open_step, and a close_step that does not kick. But for the
 * scan, a thread takes an atom, or a slot of the cells. It sums all of its atom's pairs, so each pair is evaluated from
 * both ends, to the same bits: no atomics are needed, and momentum is conserved. The sum is in fixed point, since the
 * order in a cell is left to chance. close_step lists the partners that it finds, and the next open_step reuses them.
 *
 * The host prints the formulas, as pair_force and body_force, and the constants that start with VELOCITY_. */
#include "core/cell_list.cuh"
#include "core/frame.cuh"
#include "integrate/langevin.cuh"

constexpr int VERLET_THREADS = 128;
constexpr int CELL_BUCKETS = ATOMS > HX_LEAST_BUCKETS ? ATOMS : HX_LEAST_BUCKETS;

/* It follows the replica in memory. Nothing in it outlasts a run of steps. */
struct verlet_scratch {
    hx_cell_grid grid;
    hx_pbc pbc; /* the grid's box */
    real thermal_energy;

    alignas(128) real4 anchor[ATOMS]; /* the base's image in the box, if pairs are periodic */
    alignas(128) hx_cell_index cell[ATOMS];
    alignas(128) int32_t ticket[ATOMS];
    alignas(128) int32_t bucket_counts[CELL_BUCKETS];
    alignas(128) int32_t bucket_starts[CELL_BUCKETS + 1];
    /* By slot. Each kick reads the velocities that the kernel before it wrote. */
    alignas(128) tagged3 point[ATOMS]; /* the tag is the atom */
    alignas(128) uint32_t row[ATOMS];
    alignas(128) real4 half_step_velocity[ATOMS];
    alignas(128) real4 velocity[ATOMS];
    alignas(128) tagged3 ordinary_force[ATOMS]; /* the tag is the number of partners, listed or not */
    alignas(128) int32_t partners[HX_LENGTH(true, VELOCITY_LISTED_PARTNERS)][ATOMS];
};
static_assert(sizeof(verlet_scratch) <= VELOCITY_SCRATCH_BYTES, "the host must leave room");

HX_FN verlet_scratch *scratch_of(replica *self) {
    return (verlet_scratch *)(self + 1);
}

/* ---- Cells ---- */

HX_FN real3 point_at(const verlet_scratch *scratch, int atom, real3 drift) {
    return hx_add(xyz(scratch->anchor[atom]), drift);
}

HX_FN void take_ticket(verlet_scratch *scratch, int atom, real3 drift) {
    if (!VELOCITY_PAIRS)
        return;
    const hx_cell_index cell =
        hx_cell_list_locate(&scratch->grid, hx_pbc_fractional(&scratch->pbc, point_at(scratch, atom, drift)));
    scratch->cell[atom] = cell;
    scratch->ticket[atom] = atomicAdd(scratch->bucket_counts + hx_cell_list_bucket(&scratch->grid, cell), 1);
}

/* This kernel and the next hold all the FP64 of a run of steps. */
HX_KERNEL(HX_ATOM_THREADS) lay_out_cells(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    verlet_scratch *const scratch = scratch_of(self);
    HX_FOR_THREADS(bucket, CELL_BUCKETS)
        scratch->bucket_counts[bucket] = 0;
    if (thread_in_replica() != 0)
        return;
    scratch->grid = hx_cell_list_lay_out(VELOCITY_PERIODIC ? self->box : nullptr, VELOCITY_CUTOFF, CELL_BUCKETS);
    const double(*box)[3] = scratch->grid.box;
    scratch->pbc = hx_pbc_make((real)box[0][0], (real)box[1][0], (real)box[1][1], (real)box[2][0], (real)box[2][1],
                               (real)box[2][2]);
    scratch->thermal_energy = (real)(HX_BOLTZMANN * self->current_state->header.temperature);
}

HX_KERNEL(HX_ATOM_THREADS) anchor_atoms(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    verlet_scratch *const scratch = scratch_of(self);
    const int atom = thread_in_replica();
    if (atom >= ATOMS)
        return;
    const tagged3 base = self->base[atom];
    double position[3] = {base.x, base.y, base.z}, fractions[3];
    hx_cell_list_fractions(&scratch->grid, position, fractions);
    for (int k = 0; VELOCITY_PERIODIC && k < 3; k++)
        for (int axis = 0; axis <= k; axis++)
            position[axis] -= floor(fractions[k]) * scratch->grid.box[k][axis];
    scratch->anchor[atom] = {(real)position[0], (real)position[1], (real)position[2], 0};
    take_ticket(scratch, atom, xyz(self->drift[atom]));
}

HX_KERNEL(SCAN_THREADS) scan_cells(HX_ARGUMENT(hx_launch) launch) {
    verlet_scratch *const scratch = scratch_of(own_replica(launch));
    scan_counts(scratch->bucket_counts, scratch->bucket_starts, scratch->grid.buckets);
}

/* Without pairs, an atom's slot is its own number. */
HX_KERNEL(HX_ATOM_THREADS) fill_cells(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    verlet_scratch *const scratch = scratch_of(self);
    const int atom = thread_in_replica();
    if (atom >= ATOMS)
        return;
    int slot = atom;
    if (VELOCITY_PAIRS) {
        const hx_cell_index cell = scratch->cell[atom];
        slot = scratch->bucket_starts[hx_cell_list_bucket(&scratch->grid, cell)] + scratch->ticket[atom];
        scratch->row[slot] = cell.row;
    }
    scratch->point[slot] = with_tag(point_at(scratch, atom, xyz(self->drift[atom])), atom);
    scratch->half_step_velocity[slot] = self->velocity[atom];
}

/* ---- Forces ---- */

/* An atom in its slot, and what its forces need. */
struct verlet_atom {
    const hx_launch &launch;
    replica *self;
    verlet_scratch *scratch;
    hx_pbc pbc;
    int slot;
    tagged3 point;

    HX_METHOD verlet_atom(const hx_launch &of, int own_slot)
        : launch(of), self(own_replica(of)), scratch(scratch_of(self)), pbc(scratch->pbc), slot(own_slot),
          point(scratch->point[own_slot]) {}

    /* Exactly the opposite of what the other atom finds. */
    HX_METHOD real3 separation_from(tagged3 other) const {
        const real3 d = hx_sub(xyz(point), xyz(other));
        return VELOCITY_PERIODIC ? hx_minimum_image(&pbc, d) : d;
    }

    template <typename Visit> HX_METHOD void walk(Visit visit) const {
        constexpr real CUTOFF_SQUARED = (real)(VELOCITY_CUTOFF * VELOCITY_CUTOFF);
        if (!VELOCITY_PAIRS)
            return;
        const hx_cell_grid grid = scratch->grid;
        walk_cells(
            grid, scratch->bucket_starts, hx_cell_list_locate(&grid, hx_pbc_fractional(&pbc, xyz(point))), 0,
            [&](int other) { return scratch->row[other]; },
            [&](int other) {
                if (hx_norm2(separation_from(scratch->point[other])) < CUTOFF_SQUARED && other != slot)
                    visit(other);
            });
    }

    HX_METHOD int list_partners() const {
        int count = 0;
        walk([&](int other) {
            if (count < VELOCITY_LISTED_PARTNERS)
                scratch->partners[count][slot] = other;
            count++;
        });
        return count;
    }

    /* An atom with more than its list holds walks again. */
    template <typename Visit> HX_METHOD void for_partners(int count, Visit visit) const {
        if (count > VELOCITY_LISTED_PARTNERS)
            return walk(visit);
        for (int k = 0; k < count; k++)
            visit(scratch->partners[k][slot]);
    }

    HX_METHOD hx_velocity_moment moment(int64_t step, uint32_t purpose, uint32_t draws) const {
        const step_constants &constants = self->constants;
        return {constants.timestep, scratch->thermal_energy,
                hx_random(constants.seed, constants.stream, step, 0, purpose, constants.retry), VELOCITY_PARTS, draws};
    }

    HX_METHOD void load_parameters(int atom, real *parameter) const {
        HX_UNROLL
        for (int i = 0; i < VELOCITY_PARAMETERS; i++)
            parameter[i] = __ldg(launch.topology.reals + VELOCITY_PARAMETERS_AT + atom * VELOCITY_PARAMETERS + i);
    }

    HX_FN hx_mover mover(int atom, real4 velocity) { return {atom, xyz(velocity), hx_inverse_or_zero(velocity.w)}; }

    /* NaN if a pair's force is too large, or is not a number. */
    HX_METHOD real3 pair_forces(const real4 *velocities, int partner_count, int64_t step) const {
        const hx_velocity_moment now = moment(step, HX_RANDOM_PAIR_FORCE, VELOCITY_PAIR_DRAWS);
        const hx_mover own = mover(point.tag, velocities[slot]);
        uint64_t sum[3] = {0, 0, 0};
        real scale = 1 / WIDE_SCALE;
        for_partners(partner_count, [&](int other_slot) {
            const tagged3 other_point = scratch->point[other_slot];
            const hx_mover other = mover(other_point.tag, velocities[other_slot]);
            const bool leads = own.atom < other.atom;
            const real sign = leads ? 1 : -1;
            real measure[HX_PAIR_MEASURES + VELOCITY_PARTS * HX_PART_RANDOM_NUMBERS];
            real parameter[HX_LENGTH(true, 2 * VELOCITY_PARAMETERS)];
            hx_pair_measures(&now, leads ? own : other, leads ? other : own,
                             hx_scale(separation_from(other_point), sign), measure, 1);
            load_parameters(min(own.atom, other.atom), parameter);
            load_parameters(max(own.atom, other.atom), parameter + VELOCITY_PARAMETERS);
            const real3 force = pair_force(measure, parameter, self->current_state->global);
            if (!(force_size(force) < WIDE_LIMIT))
                scale = (real)__int_as_float(0x7fc00000);
            HX_UNROLL
            for (int axis = 0; axis < 3; axis++)
                sum[axis] += (uint64_t)to_int64(component(force, axis) * (sign * WIDE_SCALE));
        });
        return hx_scale(hx_real3((real)(int64_t)sum[0], (real)(int64_t)sum[1], (real)(int64_t)sum[2]), scale);
    }

    HX_METHOD real3 body_forces(real4 velocity, int64_t step) const {
        const hx_velocity_moment now = moment(step, HX_RANDOM_BODY_FORCE, VELOCITY_BODY_DRAWS);
        const int atom = point.tag;
        real measure[HX_BODY_MEASURES + VELOCITY_PARTS * HX_PART_RANDOM_NUMBERS];
        real parameter[HX_LENGTH(true, VELOCITY_PARAMETERS)];
        hx_body_measures(&now, mover(atom, velocity), hx_add(xyz(self->base[atom]), xyz(self->drift[atom])), measure,
                         1);
        load_parameters(atom, parameter);
        return velocity.w > 0 ? body_force(measure, parameter, self->current_state->global) : hx_real3(0, 0, 0);
    }

    /* With the random numbers of `step`. */
    HX_METHOD real3 all_forces(const real4 *velocities, tagged3 ordinary, int64_t step) const {
        return hx_add(hx_add(xyz(ordinary), pair_forces(velocities, ordinary.tag, step)),
                      body_forces(velocities[slot], step));
    }

    /* Half a step's. A force that no step could survive is a fault of `step`, and leaves the velocity as it was. */
    HX_METHOD bool kick(real4 &velocity, real3 force, int64_t step) const {
        const bool bearable = force_size(force) < WIDE_LIMIT;
        if (velocity.w > 0 && !bearable)
            record_fault(&self->clock, step, point.tag, HX_FAULT_BLOWN_UP);
        else if (velocity.w > 0)
            velocity = with_w(hx_add_scaled(xyz(velocity), force, (real)0.5 * self->constants.timestep * velocity.w),
                              velocity.w);
        return bearable || velocity.w == 0;
    }
};

/* ---- Steps ---- */

HX_FN void write_probe(const hx_launch &launch, const replica *self, int atom, real3 force) {
    hx_frame_record *const record = own_record<hx_frame_record>(launch);
    for (int axis = 0; axis < 3; axis++) {
        frame_positions(record)[3 * atom + axis] =
            (double)component(xyz(self->base[atom]), axis) + (double)component(xyz(self->drift[atom]), axis);
        frame_vectors(record)[3 * atom + axis] = component(force, axis);
        for (int k = 0; atom == 0 && k < 3; k++)
            record->box[k][axis] = self->box[k][axis];
    }
}

HX_FN void drift_atom(replica *self, const hx_launch &launch, int atom, real4 velocity, int64_t step) {
    real3 removed = hx_real3(0, 0, 0);
    if (removes_momentum(step) && velocity.w > 0) {
        const int64_t *const momentum = self->clock.momentum[step % 3];
        removed = hx_scale(hx_real3((real)momentum[0], (real)momentum[1], (real)momentum[2]),
                           INVERSE_TOTAL_MASS / MOMENTUM_SCALE);
    }
    lone_group alone;
    alone.atom[0] = atom;
    alone.drift[0] = xyz(self->drift[atom]);
    alone.velocity[0] = hx_sub(xyz(velocity), removed);
    alone.inverse_mass[0] = velocity.w;
    const real3 moves[1] = {hx_scale(alone.velocity[0], self->constants.timestep)};
    if (move_group(alone, moves, 0, 0, drift_limit(self->pbc), &self->clock, step))
        alone.store(arrays_of(self, launch));
}

/* The first kick and the drift. The atoms of a replica that has stopped still take their tickets. */
HX_KERNEL(VERLET_THREADS) open_step(HX_ARGUMENT(hx_launch) launch, int32_t probed) {
    if (thread_in_replica() >= ATOMS)
        return;
    const verlet_atom own(launch, thread_in_replica());
    replica *const self = own.self;
    const int atom = own.point.tag;
    const int64_t step = self->clock.step + launch.step_offset;
    if (!stopped_before(&self->clock, step)) {
        const real3 force = own.all_forces(own.scratch->velocity, own.scratch->ordinary_force[own.slot], step);
        if (probed)
            write_probe(launch, self, atom, force);
        real4 velocity = own.scratch->velocity[own.slot];
        if (own.kick(velocity, force, step))
            drift_atom(self, launch, atom, velocity, step);
    }
    take_ticket(own.scratch, atom, xyz(self->drift[atom]));
}

/* Whole warps call it. Each share is rounded by itself, since the warp's atoms are left to chance. */
HX_FN void count_momentum(progress *clock, int64_t next_step, real4 velocity) {
    if (removes_momentum(next_step)) {
        const real3 share = hx_scale(xyz(velocity), hx_inverse_or_zero(velocity.w) * MOMENTUM_SCALE);
        for (int axis = 0; axis < 3; axis++) {
            const uint64_t of_warp = hx_warp_sum((uint64_t)to_int64(component(share, axis)));
            if (hx_lane() == 0)
                hx_atomic_add64(clock->momentum[next_step % 3] + axis, (int64_t)of_warp);
        }
    }
    if (MOMENTUM_FREQUENCY > 0 && thread_in_replica() < 3)
        clock->momentum[(next_step + 1) % 3][threadIdx.x] = 0;
}

/* Takes the ordinary forces and lists the partners, and then gives the second kick. */
HX_KERNEL(VERLET_THREADS) close_step(HX_ARGUMENT(hx_launch) launch, int32_t kicks) {
    replica *const self = own_replica(launch);
    const int64_t step = self->clock.step + launch.step_offset;
    real4 velocity = {0, 0, 0, 0};
    if (thread_in_replica() < ATOMS) {
        const verlet_atom own(launch, thread_in_replica());
        const force_sums sums = forces_of(self, launch);
        const bool wide_used = wide_forces_used(sums), stopped = stopped_before(&self->clock, step);
        const int force_slot = self->base[own.point.tag].tag;
        const tagged3 ordinary = with_tag(read_force(sums, force_slot, wide_used), stopped ? 0 : own.list_partners());
        clear_force(sums, force_slot, wide_used);
        velocity = own.scratch->half_step_velocity[own.slot];
        if (kicks && !stopped &&
            own.kick(velocity, own.all_forces(own.scratch->half_step_velocity, ordinary, step + 1), step))
            self->velocity[own.point.tag] = velocity;
        own.scratch->velocity[own.slot] = velocity;
        own.scratch->ordinary_force[own.slot] = ordinary;
    }
    if (kicks)
        count_momentum(&self->clock, step + 1, velocity);
}
