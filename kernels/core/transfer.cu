/* What passes between the host and a replica, and the changes that the host asks for. None of it is in a step, so each
 * kernel but read_frame is one block for each replica, which loops over the atoms. They read and write the host's
 * memory directly. */
#include "core/frame.cuh"
#include "core/own_state.cuh"
#include "integrate/constraint_block.cuh"
#include "integrate/momentum.cuh"

#define HX_FOR_OWN(index, count) for (int index = threadIdx.x; index < (count); index += HX_REPLICA_THREADS)

/* Positions past this, in nm, are not held to better than an atom's size. */
constexpr double FARTHEST_POSITION = MIXED ? 1e6 : 1e12;

HX_KERNEL(HX_WARP) describe_sizes(hx_size_record *record) {
    const replica *const at = (const replica *)record; /* any address will do */
    const char *const start = (const char *)&at->clock, *const end = (const char *)&at->wide_forces_used;
    if (threadIdx.x == 0)
        *record = {sizeof(replica), (uint64_t)(start - (const char *)at), (uint64_t)(end - start),
                   ACCUMULATORS * sizeof(accumulator)};
}

/* ---- Steps that several kernels share. Every thread of the block calls them. ---- */

HX_FN void scale_velocities(replica *self, real factor) {
    HX_FOR_OWN(atom, ATOMS) {
        const real4 velocity = self->velocity[atom];
        self->velocity[atom] = with_w(hx_scale(xyz(velocity), factor), velocity.w);
    }
    recount_momentum(self);
}

/* A replica that faulted may have left sums that nothing has read. */
HX_FN void clear_forces(replica *self, const hx_launch &launch) {
    HX_FOR_OWN(slot, SLOTS) {
        clear_force(forces_of(self, launch), slot, true);
    }
}

/* By one thread. */
HX_FN void refresh_constants(replica *self) {
    const hx_dynamics_record dynamics = self->dynamics;
    const double decay = exp(-dynamics.friction * dynamics.timestep);
    const double noise_scale = sqrt(HX_BOLTZMANN * self->current_state->header.temperature * (1 - decay * decay));
    self->constants = {(real)dynamics.timestep,
                       (real)(1 / dynamics.timestep),
                       (real)decay,
                       (real)noise_scale,
                       (real)dynamics.constraint_tolerance,
                       dynamics.stream,
                       dynamics.retry,
                       dynamics.seed};
}

/* ---- Settings ---- */

HX_KERNEL(HX_WARP) set_dynamics(HX_ARGUMENT(hx_launch) launch, const state *in, hx_dynamics_record dynamics) {
    replica *const self = own_replica(launch);
    if (threadIdx.x != 0)
        return;
    self->current_state = in;
    self->dynamics = dynamics;
    refresh_constants(self);
}

/* Each replica enters the list's state at its batch index: for good after a swap, or for the length of a query. */
HX_KERNEL(HX_REPLICA_THREADS)
enter_states(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_state_list) list, int32_t for_good) {
    replica *const self = own_replica(launch);
    const state *const in = list.states[blockIdx.y];
    const double warming = in->header.temperature / self->current_state->header.temperature;
    __syncthreads();
    load_parameters(self, launch.topology, in);
    if (threadIdx.x == 0) {
        self->current_state = in;
        if (for_good)
            refresh_constants(self);
    }
    if (for_good && warming != 1)
        scale_velocities(self, (real)sqrt(warming));
}

HX_KERNEL(HX_REPLICA_THREADS) show_alchemical_atoms(HX_ARGUMENT(hx_launch) launch, int32_t shown) {
    replica *const self = own_replica(launch);
    load_parameters(self, launch.topology, shown ? self->current_state : nullptr);
}

/* ---- Frames ---- */

HX_FN void read_header(replica *self, const hx_frame_record &record, int astray_atom) {
    self->clock = {record.step, NO_FAULT, false, astray_atom, {}};
    for (int k = 0; k < 3; k++) {
        for (int axis = 0; axis < 3; axis++)
            self->box[k][axis] = record.box[k][axis];
        self->volume_steps[k] = record.volume_steps[k];
        self->attempted[k] = record.attempted[k];
        self->accepted[k] = record.accepted[k];
    }
    refresh_pbc(self);
    self->fire = {};
    self->fire.done = true;
    self->work = 0;
}

/* A sort must follow before any evaluation. */
template <typename Position> HX_FN void load_frame(const hx_launch &launch, bool has_velocities) {
    __shared__ int32_t sm_first_astray;
    replica *const self = own_replica(launch);
    hx_frame_record *const record = own_record<hx_frame_record>(launch);
    if (threadIdx.x == 0)
        sm_first_astray = ATOMS;
    __syncthreads();
    HX_FOR_OWN(index, 3 * ATOMS) {
        const int atom = index / 3, axis = index % 3;
        const double position = ((const Position *)frame_positions(record))[index];
        const real inverse_mass = launch.topology.inverse_masses[atom];
        const real speed = has_velocities ? (real)frame_vectors(record)[index] : 0;
        const bool astray = !(fabs(position) <= FARTHEST_POSITION);
        if (astray)
            atomicMin(&sm_first_astray, atom);
        split_component(astray ? 0 : position, (&self->base[atom].x)[axis], (&self->drift[atom].x)[axis]);
        (&self->velocity[atom].x)[axis] = inverse_mass > 0 ? speed : 0;
        if (axis == 0) {
            self->base[atom].tag = atom;
            self->velocity[atom].w = inverse_mass;
        }
    }
    clear_forces(self, launch);
    __syncthreads();
    if (threadIdx.x == 0) {
        const hx_frame_record header = *record;
        read_header(self, header, sm_first_astray);
    }
    recount_momentum(self);
}

HX_KERNEL(HX_REPLICA_THREADS) write_frame(HX_ARGUMENT(hx_launch) launch, int32_t has_velocities) {
    load_frame<double>(launch, has_velocities);
}

/* For batch evaluation: the record ends with its positions, and each replica takes the list's state at its batch index.
 */
HX_KERNEL(HX_REPLICA_THREADS)
write_scratch_frame(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_state_list) list, int32_t in_floats) {
    if (threadIdx.x == 0)
        own_replica(launch)->current_state = list.states[blockIdx.y];
    if (in_floats)
        load_frame<float>(launch, false);
    else
        load_frame<double>(launch, false);
}

/* Runs read every replica at each exchange, and one block does not fill the bus, so any number may share the work. */
HX_KERNEL(HX_REPLICA_THREADS)
read_frame(HX_ARGUMENT(hx_launch) launch, int32_t wants_positions, int32_t wants_velocities) {
    replica *const self = own_replica(launch);
    hx_frame_record *const record = own_record<hx_frame_record>(launch);
    if (thread_in_replica() < 3) {
        record->volume_steps[threadIdx.x] = self->volume_steps[threadIdx.x];
        record->attempted[threadIdx.x] = self->attempted[threadIdx.x];
        record->accepted[threadIdx.x] = self->accepted[threadIdx.x];
    }
    if (thread_in_replica() == 0)
        record->step = self->clock.step;
    write_box(record, self);
    if (wants_positions)
        write_positions(record, arrays_of(self, launch));
    if (wants_velocities)
        write_components(frame_vectors(record),
                         [&](int atom, int axis) { return component(xyz(self->velocity[atom]), axis); });
}

/* Follows the copy of a snapshot into the replica. */
HX_KERNEL(HX_REPLICA_THREADS) adopt_snapshot(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    load_parameters(self, launch.topology, self->current_state);
    clear_forces(self, launch);
    HX_FOR_OWN(item, CLUSTER_PAIRS ? PAIR_ITEMS : 0) {
        self->lists[item].centre_and_reach.w = 0;
    }
    if (threadIdx.x == 0)
        self->largest_bulge_bits = 0;
}

/* ---- Constraints outside a step ---- */

/* With evaluations to spend, it also starts a minimisation. */
HX_KERNEL(HX_REPLICA_THREADS)
constrain(HX_ARGUMENT(hx_launch) launch, double force_tolerance, int32_t max_evaluations) {
    replica *const self = own_replica(launch);
    const atom_arrays atoms = arrays_of(self, launch);
    const auto for_groups = [&](auto visit) {
        HX_FOR_OWN(thread, GROUP_THREADS) {
            with_group(launch.topology, atoms, thread, visit);
        }
        if constexpr (CONSTRAINT_BLOCKS > 0) {
            for (int constraint_block = 0; constraint_block < CONSTRAINT_BLOCKS; constraint_block++) {
                constraint_block_group group(launch.topology, self, atoms, constraint_block);
                visit(group);
            }
        }
        __syncthreads();
    };
    if (!self->clock.halted) {
        for_groups([&](auto &group) {
            const real3 no_moves[sizeof group.atom / sizeof(int)] = {};
            if (move_group(group, no_moves, HX_FIRE_TOLERANCE, 0, drift_limit(self->pbc), &self->clock,
                           self->clock.step))
                group.store(atoms);
        });
        for_groups([&](auto &group) {
            group.project(group.velocity);
            HX_FOR_MEMBERS(group, k) {
                if (max_evaluations >= 0)
                    group.velocity[k] = hx_real3(0, 0, 0);
            }
            group.store(atoms);
        });
    }
    recount_momentum(self);
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    advance_clock(&self->clock, 0);
    if (max_evaluations >= 0) {
        self->fire = hx_fire_begin((real)force_tolerance, max_evaluations, MOVING_ATOMS);
        self->fire.done = self->clock.halted;
    }
}

/* ---- Results ---- */

/* The removal of momentum shares one atom's speed among all, so the lowest at fault may be a bystander. Constraints may
 * swing a light partner even faster, but give it less energy. Every thread of the block calls it. */
HX_FN int blame_flying_atom(const replica *self, int lowest_at_fault) {
    real own_most = 0; /* of the square root of twice a kinetic energy */
    int own_atom = ATOMS;
    HX_FOR_OWN(atom, ATOMS) {
        const real4 velocity = self->velocity[atom];
        const real speed = hx_fire_size(xyz(velocity)), weighted = speed * hx_sqrt(hx_inverse_or_zero(velocity.w));
        if (speed * self->constants.timestep > LONGEST_CONSTRAINED_MOVE && weighted > own_most) {
            own_most = weighted;
            own_atom = atom;
        }
    }
    const real most = block_max(own_most);
    const int atom = ATOMS - (int)block_max(own_most == most ? (real)(ATOMS - own_atom) : 0);
    return atom < ATOMS ? atom : lowest_at_fault;
}

HX_KERNEL(HX_REPLICA_THREADS) write_report(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    double twice_kinetic = 0;
    HX_FOR_OWN(atom, ATOMS) {
        const real4 velocity = self->velocity[atom];
        twice_kinetic += hx_norm2(xyz(velocity)) * hx_inverse_or_zero(velocity.w);
    }
    twice_kinetic = block_sum(twice_kinetic);
    const uint64_t fault = self->clock.fault;
    const bool faulted = fault != NO_FAULT;
    const int32_t kind = faulted ? (int32_t)(fault % (1 << FAULT_STEP_SHIFT) >> FAULT_KIND_SHIFT) : HX_FAULT_NONE;
    int atom = faulted ? (int)(fault % (1 << FAULT_KIND_SHIFT)) - 1 : -1;
    if (kind == HX_FAULT_BLOWN_UP)
        atom = blame_flying_atom(self, atom);
    if (threadIdx.x != 0)
        return;
    *own_record<hx_report_record>(launch) = {kind,
                                             atom,
                                             self->clock.step,
                                             twice_kinetic / 2,
                                             box_volume(self),
                                             self->fire.rms_force,
                                             self->fire.evaluations,
                                             self->fire.done || faulted};
}

/* The record is doubles: the volume, each force's accumulator, the reciprocal energies, and each state's accumulator.
 */
HX_KERNEL(HX_TERM_THREADS) write_energies(HX_ARGUMENT(hx_launch) launch, int32_t products, int32_t states) {
    const replica *const self = own_replica(launch);
    double *const out = own_record<double>(launch);
    const double spoilt = self->clock.astray_atom < ATOMS ? (double)__int_as_float(0x7f800000) : 0;
    if (threadIdx.x == 0)
        out[0] = box_volume(self);
    for (int k = threadIdx.x; k < FORCES + states; k += HX_TERM_THREADS)
        out[1 + k + (k < FORCES ? 0 : products)] = take_accumulator(own_accumulators(launch) + k) + spoilt;
    if ((int)threadIdx.x < products)
        out[1 + FORCES + threadIdx.x] = take_mesh_energy(launch, threadIdx.x);
}

/* The record is a frame. A probe also gets the positions, adds the forces to those there, and leaves them for the step.
 */
HX_KERNEL(HX_REPLICA_THREADS) read_forces(HX_ARGUMENT(hx_launch) launch, int32_t is_probe) {
    replica *const self = own_replica(launch);
    hx_frame_record *const record = own_record<hx_frame_record>(launch);
    const atom_arrays atoms = arrays_of(self, launch);
    write_forces(frame_vectors(record), atoms, is_probe);
    if (is_probe) {
        write_box(record, self);
        write_positions(record, atoms);
    } else {
        __syncthreads();
        clear_forces(self, launch);
    }
}

/* The record is du/dx, [atom][3], and nothing else. */
HX_KERNEL(HX_REPLICA_THREADS) read_gradients(HX_ARGUMENT(hx_launch) launch, int32_t in_floats) {
    replica *const self = own_replica(launch);
    const force_sums sums = forces_of(self, launch);
    const real sign = self->clock.astray_atom < ATOMS ? (real)__int_as_float(0x7fc00000) : -1;
    HX_FOR_OWN(index, 3 * ATOMS) {
        const real derivative = sign * component(read_force(sums, self->base[index / 3].tag, true), index % 3);
        if (in_floats)
            own_record<float>(launch)[index] = (float)derivative;
        else
            own_record<double>(launch)[index] = derivative;
    }
    __syncthreads();
    clear_forces(self, launch);
}
