/* ATMForce. Two shadows follow a replica in memory, `stride` bytes apart. Each is a `struct replica` that holds one
 * displaced frame, with its own sort and lists, so the usual kernels evaluate the inner forces on them. A batch of
 * shadows has those of frame 0, then those of frame 1; its accumulators follow the replicas' own.
 *
 * The shadows' energies come first. The formula's derivatives then weigh each force before it is rounded into a sum,
 * which could not hold a clash's. */
#include "core/own_state.cuh"
#include "physics/atm.h"
#include "physics/geometry.h"

/* Up to this energy, the forces of a clash are finite and follow the energy: see pair_formula.cuh. */
constexpr double REACH_OF_FORCES = MIXED ? 1e26 : 1e33;

HX_FN replica *shadow_of(replica *self, int frame, uint64_t stride) {
    return (replica *)((char *)self + (1 + frame) * stride);
}

/* A double, from the two reals that the host split it into. */
HX_FN double joined(const real *parts) {
    return (double)parts[0] + (double)parts[1];
}

/* ---- Placing the shadows ---- */

struct displacement_rule {
    int origin, destination; /* atoms, or -1 */
    const real *fixed;       /* null if the atom stays where it is in both frames */
};

HX_FN displacement_rule rule_of(const hx_topology &topology, int atom, int frame) {
    const int index = topology.integers[ATM_INDEX_AT + atom], entry = 2 * index + frame;
    if (index < 0)
        return {-1, -1, nullptr};
    const int32_t *const atoms = topology.integers + ATM_OFFSETS_AT + 2 * entry;
    return {atoms[0], atoms[1], topology.reals + ATM_FIXED_AT + 6 * entry};
}

HX_FN double coordinate(const replica *of, int atom, int axis) {
    return (double)component(xyz(of->base[atom]), axis) + (double)component(xyz(of->drift[atom]), axis);
}

HX_FN double displaced_coordinate(const replica *of, int atom, const displacement_rule &rule, int axis) {
    const double shift = rule.origin < 0 ? joined(rule.fixed + 2 * axis)
                                         : coordinate(of, rule.destination, axis) - coordinate(of, rule.origin, axis);
    return coordinate(of, atom, axis) + shift;
}

HX_FN void place_afresh(replica *self, const replica *owner, int atom, const displacement_rule &rule) {
    tagged3 base = with_tag(xyz(owner->base[atom]), atom);
    real4 drift = owner->drift[atom];
    if (rule.fixed) {
        split_component(displaced_coordinate(owner, atom, rule, 0), base.x, drift.x);
        split_component(displaced_coordinate(owner, atom, rule, 1), base.y, drift.y);
        split_component(displaced_coordinate(owner, atom, rule, 2), base.z, drift.z);
    }
    self->base[atom] = base;
    self->drift[atom] = drift;
}

/* Between two sorts a shadow keeps its bases. */
HX_FN real3 drift_from(tagged3 base, const replica *owner, int atom, const displacement_rule &rule) {
    if (!rule.fixed)
        return hx_add(hx_sub(xyz(owner->base[atom]), xyz(base)), xyz(owner->drift[atom]));
    return hx_real3((real)(displaced_coordinate(owner, atom, rule, 0) - base.x),
                    (real)(displaced_coordinate(owner, atom, rule, 1) - base.y),
                    (real)(displaced_coordinate(owner, atom, rule, 2) - base.z));
}

/* A shadow has no velocities. It keeps there how many box vectors lie between each atom's anchor and its base. */
HX_FN real4 &box_counts(replica *shadow, int atom) {
    return shadow->velocity[atom];
}

HX_FN void anchor_in_box(real4 &anchor, tagged3 base, real4 counts, const double (*box)[3]) {
    anchor.x = (real)(base.x - counts.z * box[2][0] - counts.y * box[1][0] - counts.x * box[0][0]);
    anchor.y = (real)(base.y - counts.z * box[2][1] - counts.y * box[1][1]);
    anchor.z = (real)(base.z - counts.z * box[2][2]);
}

/* A thread for each atom of each shadow. What it writes follows from the replica and the shadow's last sort alone, so
 * a query between two steps changes no bit. */
HX_KERNEL(HX_ATOM_THREADS)
place_shadows(HX_ARGUMENT(hx_launch) launch, uint64_t stride, int32_t sort_follows, int32_t has_same_box) {
    replica *const self = own_replica(launch);
    const int frame = 2 * blockIdx.y >= gridDim.y, atom = thread_in_replica();
    const replica *const owner = (const replica *)((const char *)self - (1 + frame) * stride);
    if (atom == 0) {
        self->current_state = owner->current_state;
        self->clock.astray_atom = owner->clock.astray_atom;
        self->fire.done = owner->fire.done;
        self->wide_forces_used = 0;
    }
    if (atom == 0 && !has_same_box) {
        for (int k = 0; k < 9; k++)
            self->box[k / 3][k % 3] = owner->box[k / 3][k % 3];
        refresh_pbc(self);
    }
    const bool is_afresh = !SORTED || (sort_follows && !(launch.flags & HX_LAUNCH_MINIMIZING && owner->fire.done));
    if (!is_afresh && blockIdx.x == 0)
        load_parameters(self, launch.topology, owner->current_state);
    if (atom >= ATOMS)
        return;
    const displacement_rule rule = rule_of(launch.topology, atom, frame);
    if (is_afresh) {
        place_afresh(self, owner, atom, rule);
        return;
    }
    const tagged3 base = self->base[atom];
    self->drift[atom] = with_w(drift_from(base, owner, atom, rule), 0);
    if (WRAPPED && BAROSTAT_FREQUENCY > 0 && !has_same_box)
        anchor_in_box(self->anchor[base.tag], base, box_counts(self, atom), owner->box);
}

/* After a sort: a thread for each atom of each shadow. */
HX_KERNEL(HX_ATOM_THREADS) count_shadows_boxes(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const int atom = thread_in_replica();
    if (atom >= ATOMS)
        return;
    const tagged3 base = self->base[atom];
    const real3 counts = hx_pbc_fractional(&self->pbc, hx_sub(xyz(base), xyz(self->anchor[base.tag])));
    box_counts(self, atom) = {hx_rint(counts.x), hx_rint(counts.y), hx_rint(counts.z), 0};
}

/* ---- The formula ---- */

/* Clears a shadow's accumulators. Every lane of the warp calls it. */
HX_FN double take_shadow_energy(const hx_launch &launch, const replica *self, int frame) {
    const int member = (1 + frame) * gridDim.y + blockIdx.y;
    double energy = 0;
    for (int force = hx_lane(); force < FORCES; force += HX_WARP)
        energy += take_accumulator(launch.accumulators + member * ACCUMULATORS + force);
    if (hx_lane() == 0) {
        const real *const in_state = self->current_state->parameters + ATM_STATE_TERMS_AT;
        energy += take_mesh_energy(launch, 0, member) + joined(in_state) +
                  (PERIODIC ? joined(in_state + 2) / box_volume(self) : 0);
    }
    return hx_warp_sum(energy);
}

/* A warp for each replica turns u0 and u1 into the ATMForce's energy, or else into the shadows' weights. */
HX_KERNEL(HX_WARP) weigh_shadows(HX_ARGUMENT(hx_launch) launch, uint64_t stride, int32_t for_energy) {
    replica *const self = own_replica(launch);
    const double u[2] = {hx_atm_bounded(take_shadow_energy(launch, self, 0)),
                         hx_atm_bounded(take_shadow_energy(launch, self, 1))};
    if (hx_lane() != 0)
        return;
    double weights[2];
    const double energy = in_double::atm_formula(u, self->current_state->global, weights);
    if (!for_energy) {
        for (int frame = 0; frame < 2; frame++)
            shadow_of(self, frame, stride)->shadow_weight =
                (real)hx_atm_weight(u[frame], weights[frame], REACH_OF_FORCES);
        return;
    }
    accumulator *const sum = own_accumulators(launch) + ATM_FORCE;
    const real most = (real)energy;
    add_to_accumulator(sum, most);
    add_to_accumulator(sum, (real)(energy - (double)most));
    if (hx_atm_overflows(u[0], weights[0]) || hx_atm_overflows(u[1], weights[1]))
        sum->overflowed = 1;
}

/* ---- Forces ---- */

/* Adds one slot's integers to another's, or subtracts them. The marks of an overflow always add. */
HX_FN void hand_on(const force_sums &from, int from_slot, const force_sums &to, int to_slot, bool is_opposite) {
    for (int axis = 0; MIXED && axis < 3; axis++) {
        const uint32_t share = from.narrow[axis * FORCE_SLOTS + from_slot];
        atomicAdd(to.narrow + axis * FORCE_SLOTS + to_slot, (int32_t)(is_opposite ? 0 - share : share));
    }
    for (int row = 0; wide_forces_used(from) && row < 4; row++) {
        const uint64_t share = from.wide[row * FORCE_SLOTS + from_slot];
        if (share != 0)
            hx_atomic_add64(to.wide + row * FORCE_SLOTS + to_slot,
                            (int64_t)(is_opposite && row < 3 ? 0 - share : share));
    }
}

/* A thread for each atom of each replica; blockIdx.z is the frame. A displacement that follows two atoms hands them the
 * displaced atom's force too. */
HX_KERNEL(HX_ATOM_THREADS) collect_shadow_forces(HX_ARGUMENT(hx_launch) launch, uint64_t stride) {
    replica *const self = own_replica(launch), *const shadow = shadow_of(self, blockIdx.z, stride);
    const int atom = thread_in_replica();
    if (atom >= ATOMS)
        return;
    const force_sums from = forces_of(shadow, launch), to = forces_of(self, launch);
    const int slot = shadow->base[atom].tag;
    const displacement_rule rule = rule_of(launch.topology, atom, blockIdx.z);
    hand_on(from, slot, to, self->base[atom].tag, false);
    if (rule.origin >= 0) {
        hand_on(from, slot, to, self->base[rule.destination].tag, false);
        hand_on(from, slot, to, self->base[rule.origin].tag, true);
    }
    clear_force(from, slot, wide_forces_used(from));
    if (MIXED && atom == 0 && wide_forces_used(from))
        atomicOr(to.wide_used, 1);
}
