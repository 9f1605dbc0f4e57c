/* Constraint groups: a SHAKE cluster of X-H bonds, a rigid water, or a lone atom (constraint_block.cuh has the rest).
 * One thread takes a whole group, in registers.
 *
 * SHAKE clusters come first, then waters, then lone atoms, and each kind starts a new warp. A kind's atoms and shapes
 * are stored column by column; atom -1 fills unused arms and spare threads. */
#ifndef HX_INTEGRATE_CONSTRAINT_GROUP_CUH
#define HX_INTEGRATE_CONSTRAINT_GROUP_CUH

#include "core/sums.cuh"
#include "physics/settle.h"
#include "physics/shake.h"

constexpr int GROUP_THREADS = SHAKE_THREADS + WATER_THREADS + LONE_THREADS;

#define HX_FOR_MEMBERS(group, k) HX_UNROLL for (int k = 0; k < group.SIZE; k++)

template <int size> struct group_atoms {
    static constexpr int SIZE = size;
    int atom[SIZE];
    int slot[SIZE];
    real3 drift[SIZE];
    real3 velocity[SIZE];
    real inverse_mass[SIZE];
    real3 offsets[HX_LENGTH(true, SIZE - 1)]; /* from the first atom to each other */

    HX_METHOD bool has(int k) const { return atom[k] >= 0; }

    /* Where it has no atom it repeats `stand_in`, without its mass. */
    HX_METHOD void fetch(const atom_arrays &arrays, int stand_in) {
        const tagged3 first_base = arrays.base[stand_in];
        const real4 first_drift = arrays.drift[stand_in];
        HX_UNROLL
        for (int k = 0; k < SIZE; k++) {
            const int source = has(k) ? atom[k] : stand_in;
            const tagged3 base = arrays.base[source];
            const real4 own_drift = arrays.drift[source], motion = arrays.velocity[source];
            slot[k] = base.tag;
            drift[k] = xyz(own_drift);
            velocity[k] = xyz(motion);
            inverse_mass[k] = has(k) ? motion.w : 0;
            if (k > 0)
                offsets[k - 1] = displacement(first_base, first_drift, base, own_drift);
        }
    }

    /* False for a spare thread. */
    HX_METHOD bool load(const int32_t *atoms, int column, const atom_arrays &arrays) {
        HX_UNROLL
        for (int k = 0; k < SIZE; k++)
            atom[k] = __ldg(atoms + k * column);
        if (has(0))
            fetch(arrays, atom[0]);
        return has(0);
    }

    /* Over all the threads that share the group. */
    HX_METHOD real largest(real value) const { return value; }

    HX_METHOD void store(const atom_arrays &arrays) const {
        HX_UNROLL
        for (int k = 0; k < SIZE; k++) {
            if (has(k)) {
                arrays.drift[atom[k]] = with_w(drift[k], 0);
                arrays.velocity[atom[k]] = with_w(velocity[k], inverse_mass[k]);
            }
        }
    }

    HX_METHOD int lowest_atom() const {
        int lowest = atom[0];
        HX_UNROLL
        for (int k = 1; k < SIZE; k++)
            lowest = has(k) ? min(lowest, atom[k]) : lowest;
        return lowest;
    }
};

/* Each kind has `project`, which takes from velocities what the constraints forbid, and `correct`, which finds what to
 * add to moves so that they end on the constraints. */

struct shake_group : group_atoms<HX_SHAKE_ARMS + 1> {
    hx_shake_shape shape;

    HX_METHOD bool load(const hx_topology &topology, const atom_arrays &arrays, int index) {
        HX_FOR_ARMS(k) {
            shape.lengths[k] = __ldg(topology.reals + SHAKE_LENGTHS_AT + k * SHAKE_THREADS + index);
        }
        if (!group_atoms::load(topology.integers + SHAKE_ATOMS_AT + index, SHAKE_THREADS, arrays))
            return false;
        HX_UNROLL
        for (int k = 0; k < SIZE; k++)
            shape.inverse_masses[k] = inverse_mass[k];
        return true;
    }

    HX_METHOD void project(real3 (&vectors)[SIZE]) const { hx_shake_velocities(&shape, offsets, vectors); }

    HX_METHOD bool correct(const real3 (&moves)[SIZE], real tolerance, real3 (&corrections)[SIZE]) const {
        return hx_shake_moves(&shape, offsets, moves, tolerance, corrections);
    }
};

struct water_group : group_atoms<3> {
    hx_water_shape shape;

    HX_METHOD bool load(const hx_topology &topology, const atom_arrays &arrays, int index) {
        const real *const column = topology.reals + WATER_SHAPES_AT + index;
        shape = {__ldg(column), __ldg(column + WATER_THREADS), __ldg(column + 2 * WATER_THREADS),
                 __ldg(column + 3 * WATER_THREADS), __ldg(column + 4 * WATER_THREADS)};
        return group_atoms::load(topology.integers + WATER_ATOMS_AT + index, WATER_THREADS, arrays);
    }

    HX_METHOD void project(real3 (&vectors)[SIZE]) const { hx_settle_velocities(&shape, offsets, vectors); }

    HX_METHOD bool correct(const real3 (&moves)[SIZE], real, real3 (&corrections)[SIZE]) const {
        return hx_settle_moves(&shape, offsets, moves, corrections);
    }
};

struct lone_group : group_atoms<1> {
    HX_METHOD bool load(const hx_topology &topology, const atom_arrays &arrays, int index) {
        return group_atoms::load(topology.integers + LONE_ATOMS_AT + index, LONE_THREADS, arrays);
    }

    HX_METHOD void project(real3 (&)[SIZE]) const {}

    HX_METHOD bool correct(const real3 (&)[SIZE], real, real3 (&corrections)[SIZE]) const {
        corrections[0] = hx_real3(0, 0, 0);
        return true;
    }
};

template <typename Group, typename Visit>
HX_FN void visit_group(const hx_topology &topology, const atom_arrays &arrays, int index, Visit &visit) {
    Group group;
    if (group.load(topology, arrays, index))
        visit(group);
}

/* Calls visit(group), unless the thread is a spare one. */
template <typename Visit>
HX_FN void with_group(const hx_topology &topology, const atom_arrays &arrays, int thread, Visit visit) {
    if (thread < SHAKE_THREADS) {
        if constexpr (SHAKE_THREADS > 0)
            visit_group<shake_group>(topology, arrays, thread, visit);
    } else if (thread < SHAKE_THREADS + WATER_THREADS) {
        if constexpr (WATER_THREADS > 0)
            visit_group<water_group>(topology, arrays, thread - SHAKE_THREADS, visit);
    } else if (thread < GROUP_THREADS) {
        if constexpr (LONE_THREADS > 0)
            visit_group<lone_group>(topology, arrays, thread - SHAKE_THREADS - WATER_THREADS, visit);
    }
}

/* An atom that drifts farther than this between two sorts has blown up. Pair lists rely on the bound in a box. */
HX_FN real drift_limit(const hx_pbc &pbc) {
    return WRAPPED ? FARTHEST_DRIFT * hx_min(pbc.ax, hx_min(pbc.by, pbc.cz)) : 1000;
}

/* Constraints that fail after a longer move than this, in nm, are a symptom and not the cause. */
constexpr real LONGEST_CONSTRAINED_MOVE = (real)0.5;

/* Makes the moves, on the constraints, and adds what those take to the velocities. A group that cannot is left where it
 * was, so positions stay finite. Returns whether it moved. */
template <typename Group>
HX_FN bool move_group(Group &group, const real3 (&moves)[Group::SIZE], real tolerance, real inverse_timestep,
                      real limit, progress *clock, int64_t step) {
    real3 corrections[Group::SIZE];
    const bool converged = group.correct(moves, tolerance, corrections);
    const int astray = clock->astray_atom;
    int runaway = ATOMS;
    HX_FOR_MEMBERS(group, k) {
        const real3 free_drift = hx_add(group.drift[k], moves[k]);
        const bool flung = !converged && hx_norm2(moves[k]) > LONGEST_CONSTRAINED_MOVE * LONGEST_CONSTRAINED_MOVE;
        if (group.has(k) && (flung || group.atom[k] == astray || !(hx_norm2(free_drift) < limit * limit)))
            runaway = min(runaway, group.atom[k]);
        group.drift[k] = hx_add(group.drift[k], hx_add(moves[k], corrections[k]));
        group.velocity[k] = hx_add_scaled(group.velocity[k], corrections[k], inverse_timestep);
    }
    if (runaway < ATOMS)
        record_fault(clock, step, runaway, HX_FAULT_BLOWN_UP);
    else if (!converged)
        record_fault(clock, step, group.lowest_atom(), HX_FAULT_CONSTRAINTS);
    return runaway == ATOMS && converged;
}

#endif
