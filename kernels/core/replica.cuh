/* A replica's memory on the card. Sizes come from the constants that the host prints for each System.
 *
 * Arrays are in the System's order, indexed by `atom`, or in the order of the last sort, indexed by `slot`.
 *
 * An atom's position is base + drift, and is never wrapped. A sort moves the drift into the base, and steps add to the
 * drift alone. Two floats then resolve about 1e-8 nm however far the atom has wandered, with no FP64 in a step. The
 * anchor is the base's image inside the box, so anchor + drift is the position that pair and mesh kernels see. */
#ifndef HX_CORE_REPLICA_CUH
#define HX_CORE_REPLICA_CUH

#include "core/records.h"
#include "core/warp.cuh"
#include "physics/barostat.h"
#include "physics/fire.h"
#include "physics/geometry.h"

#ifdef __CUDA_ARCH__
#define HX_ARGUMENT(type) const __grid_constant__ type
#else
#define HX_ARGUMENT(type) const type
#endif
#define HX_KERNEL(...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__)
#define HX_METHOD __device__ __forceinline__

constexpr bool MIXED = sizeof(real) == 4;
constexpr int CLUSTERS = (ATOMS + HX_CLUSTER - 1) / HX_CLUSTER;
constexpr int SLOTS = CLUSTERS * HX_CLUSTER;
constexpr int FORCE_SLOTS = SLOTS + (CENTROIDS + HX_CLUSTER - 1) / HX_CLUSTER * HX_CLUSTER;
constexpr int SUPERCLUSTERS = (CLUSTERS + HX_SUPERCLUSTER - 1) / HX_SUPERCLUSTER;
constexpr int SORT_CELLS = SORT_COLUMNS_X * SORT_COLUMNS_Y * SORT_LAYERS;
constexpr int PAIR_ITEMS = CLUSTERS * PAIR_PARTS;
/* Of each component of an image in a pair list; and how many boxes an atom may then drift between two sorts. */
constexpr int IMAGE_BITS = CLUSTERS < 1 << 16 ? 5 : 4;
constexpr real FARTHEST_DRIFT = IMAGE_BITS == 5 ? (real)2.5 : 1;
constexpr int ACCUMULATORS = FORCES + HX_LAUNCH_STATES;

/* The length of an array that may be empty, or that only some Systems need. */
#define HX_LENGTH(needed, length) ((needed) && (length) > 0 ? (length) : 1)

struct alignas(4 * sizeof(real)) real4 {
    real x, y, z, w;
};

struct alignas(4 * sizeof(real)) tagged3 {
    real x, y, z;
    int32_t tag;
};

template <typename T> HX_FN real3 xyz(const T vector) {
    return hx_real3(vector.x, vector.y, vector.z);
}

HX_FN real4 with_w(real3 vector, real w) {
    return {vector.x, vector.y, vector.z, w};
}

HX_FN tagged3 with_tag(real3 vector, int32_t tag) {
    return {vector.x, vector.y, vector.z, tag};
}

HX_FN real component(real3 vector, int axis) {
    return axis == 0 ? vector.x : axis == 1 ? vector.y : vector.z;
}

HX_FN real3 times(real3 a, real3 b) {
    return hx_real3(a.x * b.x, a.y * b.y, a.z * b.z);
}

HX_FN real3 sum_over_warp(real3 vector) {
    return hx_real3(hx_warp_sum(vector.x), hx_warp_sum(vector.y), hx_warp_sum(vector.z));
}

/* A pair has r_min = the sum of two sizes, and 12 epsilon = the product of two strengths. */
struct alignas(2 * sizeof(real)) lennard_jones {
    real size, strength;
};

/* A box with its sides along the axes. */
struct bounds {
    real4 centre, half;
};

struct state {
    hx_state_header header;
    real4 particles[HX_LENGTH(true, ALCHEMICAL_ATOMS)];
    real global[HX_LENGTH(true, GLOBALS)];
    real parameters[HX_LENGTH(true, STATE_PARAMETERS)]; /* of the terms and custom pairs' atoms that vary */
};

static_assert(sizeof(hx_state_header) % alignof(real4) == 0, "the host writes a state's reals right after its header");

/* A sum in fixed point: see sums.cuh. */
struct accumulator {
    int64_t fine, whole;
    int32_t overflowed;
#if HAS_ATM
    int64_t vast[6];
#endif
};

/* The list of one work item of the pair kernel: see pair_list.cuh. */
struct pair_list {
    real4 centre_and_reach;
    tagged3 half_and_counts;                              /* the tag: entries, and from bit 16 masks */
    uint16_t masked_entries[HX_LENGTH(true, LIST_MASKS)]; /* where each mask's entry is */
    uint64_t masks[HX_LENGTH(true, LIST_MASKS)];
    alignas(128) uint32_t entries[HX_LENGTH(true, LIST_ENTRIES)];
};

struct step_constants {
    real timestep, inverse_timestep;
    real decay;       /* of the velocity in one step */
    real noise_scale; /* for a unit mass */
    real tolerance;
    uint32_t stream, retry;
    uint64_t seed;
};

constexpr uint64_t NO_FAULT = ~(uint64_t)0;

/* What a step changes besides the atoms. */
struct progress {
    int64_t step;
    uint64_t fault;      /* the least key of any fault: see record_fault */
    int32_t halted;      /* a fault has been seen by a kernel that ran after it */
    int32_t astray_atom; /* the first that was given a position too far out to hold, or ATOMS */
    /* The total momentum before step s is at s % 3: a step reads one, sums the next and clears the third. */
    int64_t momentum[3][3];
};

struct volume_trial {
    double old_box[3][3];
    hx_volume_move move;
    double old_energy;
    int32_t axis; /* whose tuning and pressure apply */
    int32_t tried, rejected;
};

/* What one move of local MD works on: see local_md.cu. The lists are in no order. */
struct local_region {
    int32_t reference;
    real radius, stiffness;
    int32_t free_atoms, leader_count, group_count, pack_count, cluster_count;
    int32_t groups[HX_LENGTH(true, SHAKE_THREADS + WATER_THREADS + LONE_THREADS)];
    int32_t packs[HX_LENGTH(true, TERM_PACKS)];
    int32_t clusters[HX_LENGTH(SORTED, CLUSTERS)];
    int32_t leaders[ATOMS];
    bool is_free[ATOMS];
};

struct switch_schedule; /* see switching.cu */

struct replica {
    const state *current_state;
    hx_dynamics_record dynamics;
    step_constants constants;
    const switch_schedule *schedule; /* or null */

    /* ---- A snapshot holds everything from here ---- */
    alignas(128) progress clock;
    double box[3][3];
    hx_pbc pbc;
    hx_pbc sort_pbc;                             /* at the last sort */
    real3 to_sort_frame;                         /* scales positions back to that box */
    real coulomb_cutoff, inverse_coulomb_cutoff; /* see prolate.cuh */
    double volume_steps[3];
    int32_t attempted[3], accepted[3];
    hx_fire fire;
    double work; /* of a switch */

    alignas(128) tagged3 base[ATOMS + CENTROIDS]; /* the tag is the atom's slot */
    alignas(128) real4 drift[ATOMS + CENTROIDS];
    alignas(128) real4 velocity[ATOMS];                     /* w is the inverse mass */
    alignas(128) int32_t atom_in[HX_LENGTH(SORTED, SLOTS)]; /* by slot, like the next three */
    alignas(128) real4 anchor[HX_LENGTH(SORTED, SLOTS)];    /* w is the charge */
    alignas(128) lennard_jones lj[HX_LENGTH(SORTED, SLOTS)];
    alignas(128) real pair_parameters[HX_LENGTH(true, SLOTS *SHARED_PARAMETERS)]; /* see pair_rounds.cuh */
    alignas(128) bounds sort_bounds[HX_LENGTH(SORTED, CLUSTERS)];
    alignas(128) bounds super_bounds[HX_LENGTH(SORTED, SUPERCLUSTERS)];
    /* ---- to here. The rest cannot change a result. ---- */

    alignas(128) int32_t wide_forces_used;
    int32_t largest_bulge_bits; /* a float: how far any cluster has reached out of its sort_bounds */
    uint32_t list_builds;
    real3 sort_origin, sort_extent;
    volume_trial trial;
    accumulator fire_sums[4];
    int32_t minimizer_moves;   /* it was not done before this evaluation */
    double energy_before_move; /* of a switch */

    alignas(128) real4 sorted_xq[HX_LENGTH(SORTED, SLOTS)]; /* anchor + drift, and the charge */
    alignas(128) bounds current_bounds[HX_LENGTH(SORTED, CLUSTERS)];
    alignas(128) bounds core_bounds[HX_LENGTH(HAS_PROLATE, CLUSTERS)];     /* see core_slack */
    alignas(128) int32_t narrow_forces[HX_LENGTH(MIXED, 3 * FORCE_SLOTS)]; /* [axis][slot] */
    alignas(128) int64_t wide_forces[4 * FORCE_SLOTS];                     /* [axis, or overflow][slot] */
    /* Each kind of force's replica_scratch: see server/engine/cuda/forces/force.h. */
    HX_KINDS_SCRATCH

    real3 constraint_block_buffers[HX_LENGTH(true, NETWORK_ATOMS + EDGES + CONSTRAINT_BLOCKS)];
    alignas(128) int32_t tile_counts[HX_LENGTH(PME, MOST_TILES)];
    alignas(128) int32_t tile_slots[HX_LENGTH(PME, MOST_TILE_SLOTS)];
    alignas(128) int32_t cell_counts[HX_LENGTH(SORTED, SORT_CELLS)];
    union {
        struct {
            int32_t cell_starts[HX_LENGTH(SORTED, SORT_CELLS + 1)];
            uint32_t cell_of[HX_LENGTH(SORTED, ATOMS)], ticket[HX_LENGTH(SORTED, ATOMS)];
            uint32_t height[HX_LENGTH(SORTED, ATOMS)];
            uint64_t keys[HX_LENGTH(SORTED, ATOMS)];
        } sort;
        struct {
            tagged3 base[HX_LENGTH(BAROSTAT_FREQUENCY > 0, ATOMS)];
            real4 drift[HX_LENGTH(BAROSTAT_FREQUENCY > 0, ATOMS)];
            real4 anchor[HX_LENGTH(BAROSTAT_FREQUENCY > 0, ATOMS)];
        } before_trial;
    };
    alignas(128) local_region local;
    alignas(128) pair_list lists[HX_LENGTH(CLUSTER_PAIRS, PAIR_ITEMS)];
};

HX_FN replica *own_replica(const hx_launch &launch) {
    return launch.replicas[blockIdx.y];
}

HX_FN int thread_in_replica(void) {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

/* Shares the indices among all the threads that work on a replica. */
#define HX_FOR_THREADS(index, count)                                                                                   \
    for (int index = thread_in_replica(); index < (count); index += gridDim.x * blockDim.x)

template <typename Record> HX_FN Record *own_record(const hx_launch &launch) {
    return (Record *)(launch.records + blockIdx.y * launch.record_bytes);
}

/* Charge, size and strength. With no state, an alchemical atom has none of them. */
HX_FN real4 particle_in_state(const hx_topology &topology, const state *in, int atom) {
    const int index = ALCHEMICAL_ATOMS > 0 ? topology.alchemical_index[atom] : -1;
    if (index < 0)
        return topology.particles[atom];
    return in ? in->particles[index] : real4{0, 0, 0, 0};
}

/* An atom's parameters in a CustomNonbondedForce. `Table` is the force's printed struct, or shared_table. */
template <typename Table>
HX_FN const real *pair_parameters_in_state(const hx_topology &topology, const state *in, int atom) {
    const int varying_index = Table::VARYING > 0 ? __ldg(topology.integers + Table::VARYING_INDEX_AT + atom) : -1;
    return varying_index < 0 ? topology.reals + Table::PARAMETERS_AT + atom * Table::PARAMETERS
                             : in->parameters + Table::IN_STATE_AT + varying_index * Table::PARAMETERS;
}

/* Gives the sorted arrays a state's parameters for the hot kernel's custom force. With no state, a NaN hides each atom
 * that varies from its energy: no numbers are sure to switch a formula off. A whole block calls it. */
HX_FN void load_shared_parameters(replica *self, const hx_topology &topology, const state *in) {
    for (int varying_index = threadIdx.x; varying_index < shared_table::VARYING; varying_index += blockDim.x) {
        const int slot = self->base[topology.integers[shared_table::VARYING_AT + varying_index]].tag;
        for (int k = 0; k < SHARED_PARAMETERS; k++)
            self->pair_parameters[slot * SHARED_PARAMETERS + k] =
                in ? in->parameters[shared_table::IN_STATE_AT + varying_index * SHARED_PARAMETERS + k]
                   : (real)__int_as_float(0x7fc00000);
    }
}

HX_FN bool is_hidden(const real *shared_parameters) {
    return shared_table::VARYING > 0 && isnan(shared_parameters[0]);
}

/* Under the prolate split, the last bit of a charge in sorted_xq tells the pair search whether the atom has
 * Lennard-Jones. */
HX_FN real mark_lennard_jones(real charge, bool has_it) {
    return __uint_as_float((__float_as_uint((float)charge) & ~1u) | has_it);
}

HX_FN bool has_only_charge(real4 sorted_xq) {
    return PROLATE && (__float_as_uint((float)sorted_xq.w) & 1) == 0;
}

/* From one atom to another, as exactly as the difference of two bases allows. */
HX_FN real3 displacement(tagged3 from_base, real4 from_drift, tagged3 to_base, real4 to_drift) {
    return hx_add(hx_sub(xyz(to_base), xyz(from_base)), hx_sub(xyz(to_drift), xyz(from_drift)));
}

/* Moves as much of the drift into the base as fits, without changing their sum (Knuth's two-sum). */
HX_FN void rebase_component(real &base, real &drift) {
    const real sum = base + drift;
    const real from_drift = sum - base;
    drift = (base - (sum - from_drift)) + (drift - from_drift);
    base = sum;
}

HX_FN void rebase(tagged3 &base, real4 &drift) {
    rebase_component(base.x, drift.x);
    rebase_component(base.y, drift.y);
    rebase_component(base.z, drift.z);
}

HX_FN void split_component(double position, real &base, real &drift) {
    base = (real)position;
    drift = (real)(position - (double)base);
}

HX_FN double box_volume(const replica *self) {
    return PERIODIC ? self->box[0][0] * self->box[1][1] * self->box[2][2] : 0;
}

HX_FN void set_coulomb_cutoff(replica *self, real cutoff) {
    self->coulomb_cutoff = hx_min(cutoff, CUTOFF);
    self->inverse_coulomb_cutoff = 1 / self->coulomb_cutoff;
}

/* Follows a change of `box`. */
HX_FN void refresh_pbc(replica *self) {
    const double(*box)[3] = self->box;
    if (!PERIODIC) {
        self->pbc = hx_pbc_make(1, 0, 1, 0, 0, 1);
    } else {
        self->pbc = hx_pbc_make((real)box[0][0], (real)box[1][0], (real)box[1][1], (real)box[2][0], (real)box[2][1],
                                (real)box[2][2]);
    }
    const hx_pbc &sorted = self->sort_pbc;
    self->to_sort_frame = times(hx_real3(sorted.ax, sorted.by, sorted.cz), self->pbc.inverse);
#if HAS_PROLATE
    const hx_pbc &pbc = self->pbc;
    const real b = hx_sqrt(hx_norm2(hx_real3(pbc.bx, pbc.by, 0))), c = hx_sqrt(hx_norm2({pbc.cx, pbc.cy, pbc.cz}));
    const real spacing = hx_max(pbc.ax / PROLATE_MESH_X, hx_max(b / PROLATE_MESH_Y, c / PROLATE_MESH_Z));
    set_coulomb_cutoff(self, hx_max(spacing / PROLATE_SPACING, LEAST_COULOMB_CUTOFF));
#endif
}

/* ---- Faults. Keys order them by step, kind and atom, so the one that is kept does not depend on timing. ---- */

constexpr int FAULT_KIND_SHIFT = 22, FAULT_STEP_SHIFT = 24; /* room for 10^12 steps */

HX_FN void record_fault(progress *clock, int64_t step, int atom, int kind) {
    const uint64_t key = (uint64_t)step << FAULT_STEP_SHIFT | kind << FAULT_KIND_SHIFT | (atom + 1);
    atomicMin((unsigned long long *)&clock->fault, (unsigned long long)key);
}

/* Other threads may be recording a fault of this very step; they do not change the answer. */
HX_FN bool stopped_before(const progress *clock, int64_t step) {
    const uint64_t fault = clock->fault;
    return clock->halted || (fault != NO_FAULT && (int64_t)(fault >> FAULT_STEP_SHIFT) < step);
}

/* By one thread, after the steps are done. */
HX_FN void advance_clock(progress *clock, int steps) {
    clock->halted = clock->fault != NO_FAULT;
    clock->step = clock->halted ? (int64_t)(clock->fault >> FAULT_STEP_SHIFT) : clock->step + steps;
}

#endif
