/* Implicit solvent, for GBSAOBCForce (gbsa_tiles.cu) and CustomGBForce (custom_gb.cu) alike. There are three passes:
 *
 *   screening   each atom sums what the others take from it
 *   energy      the energy; or the forces at fixed Born radii, and the energy's derivatives by those
 *   chain       the forces that act through the radii
 *
 * Each is two kernels. In the first, a thread for each slot finishes the sums of the pass before, and writes the atom's
 * terms. In the second, warps walk over the pairs (gb_walk.cuh). A `Model` has the formulas for both.
 *
 * Where NonbondedForce has the same cutoff, its forces ride on the second pass, which has their distances already. */
#ifndef HX_FORCES_GB_PASSES_CUH
#define HX_FORCES_GB_PASSES_CUH

#include "core/sums.cuh"
#include "forces/gb_walk.cuh"
#include "physics/table.h"

/* What a Model's formula for one atom may read. */
template <int carried> struct gb_atom_inputs {
    const hx_gb_record &force;
    const real *parameters, *globals, *tables;
    real3 position;
    real screening;
    real du_dvalues[HX_LENGTH(true, carried)];
};

/* For sums in a round, the formulas give factors: the product costs nothing there. */
struct gb_screening {
    real of_own, of_other, factor;
};

template <int carried> struct gb_pair_energy {
    real energy, force_over_r;
    real by_own[HX_LENGTH(true, carried)], by_other[HX_LENGTH(true, carried)], factor; /* by the carried values */
};

HX_FN real quick_log(real x) {
    return MIXED ? __logf((float)x) : hx_log(x);
}

HX_FN real quick_exp(real x) {
    return MIXED ? __expf((float)x) : hx_exp(x);
}

/* ---- Each atom's sums, in fixed point. They are zero between passes. A screening sum takes shares up to 8e6, and a
 * derivative up to 1.3e8; a larger one, or a NaN, makes the atom's sums NaN. ---- */

constexpr real SCREENING_SCALE = (real)((int64_t)1 << 36), DERIVATIVE_SCALE = (real)((int64_t)1 << 32);

template <typename Scratch> HX_FN void add_to_sum(Scratch &scratch, int which, uint32_t slot, real scaled_share) {
    hx_atomic_add64(scratch.sums[which] + slot, to_int64(scaled_share));
    if (__builtin_expect(!(hx_abs(scaled_share) < (real)((int64_t)1 << 59)), 0))
        scratch.is_spoilt[slot] = true;
}

template <int count, typename Scratch> HX_FN void take_sums(Scratch &scratch, int slot, real scale, real *sums) {
    const real factor = scratch.is_spoilt[slot] ? (real)__int_as_float(0x7fc00000) : 1 / scale;
    scratch.is_spoilt[slot] = false;
    HX_UNROLL
    for (int k = 0; k < count; k++) {
        sums[k] = (real)scratch.sums[k][slot] * factor;
        scratch.sums[k][slot] = 0;
    }
}

/* ---- Atoms ---- */

template <typename Model>
HX_FN gb_atom_inputs<Model::CARRIED> inputs_of(const hx_launch &launch, const hx_gb_record &force, const state *in,
                                               int slot) {
    const replica *const self = own_replica(launch);
    const int atom = atom_in_slot(self, slot);
    const real *const reals = launch.topology.reals;
    return {force, reals + force.parameters_at + atom * Model::PARAMETERS, in->global, reals + TABLES_AT,
            hx_add(xyz(self->base[atom]), xyz(self->drift[atom]))};
}

/* The sorted position is in the box, or not, as the pair kernel needs it. Where that does not suit, positions are
 * measured from the first atom, so that it does not matter how far the System has wandered. */
HX_FN real3 position_for_pairs(const replica *self, const hx_gb_record &force, int slot) {
    if (SORTED && (force.uses_box || !WRAPPED))
        return xyz(self->sorted_xq[slot]);
    const int atom = atom_in_slot(self, slot);
    return displacement(self->base[0], {}, self->base[atom], self->drift[atom]);
}

template <int terms> HX_FN gb_atom<terms> atom_at(real3 position) {
    return {{position.x, position.y, position.z}};
}

/* A block of HX_REPLICA_THREADS finds the boxes of a region and of its clusters. */
template <typename Scratch> HX_FN void write_gb_bounds(Scratch &scratch, int slot, real3 position) {
    static_assert(HX_GB_REGION * HX_CLUSTER == HX_REPLICA_THREADS, "a block is a region");
    __shared__ bounds sm_bounds[REPLICA_WARPS];
    const bounds of_cluster = enclose<HX_CLUSTER>(position, position), of_warp = enclose<HX_WARP>(position, position);
    if (slot < SLOTS && slot % HX_CLUSTER == 0)
        scratch.cluster_bounds[slot / HX_CLUSTER] = of_cluster;
    if (hx_lane() == 0)
        sm_bounds[hx_warp_in_block()] = of_warp;
    __syncthreads();
    if (hx_warp_in_block() > 0)
        return;
    const real3 centre = xyz(sm_bounds[hx_lane() % REPLICA_WARPS].centre);
    const real3 half = xyz(sm_bounds[hx_lane() % REPLICA_WARPS].half);
    const bounds of_region = enclose<REPLICA_WARPS>(hx_sub(centre, half), hx_add(centre, half));
    if (hx_lane() == 0)
        scratch.region_bounds[blockIdx.x] = of_region;
}

/* Starts an evaluation: in the replica's own state if `picks` is empty, and else in the one that it wants in this turn.
 * A replica that wants no more is left without a state, and sits the evaluation out. */
template <typename Model>
HX_FN void gb_begin(Model, const hx_launch &launch, const hx_gb_record &force, const hx_state_picks &picks, int turn) {
    replica *const self = own_replica(launch);
    auto &scratch = Model::scratch(self);
    uint64_t wanted = picks.wanted[blockIdx.y];
    for (int k = 0; k < turn; k++)
        wanted &= wanted - 1;
    const int picked = __ffsll((long long)wanted) - 1;
    const state *const in = picks.list.count == 0 ? self->current_state
                            : picked >= 0         ? picks.list.states[picked]
                                                  : nullptr;
    const int slot = thread_in_replica();
    if (slot == 0) {
        scratch.in = in;
        scratch.accumulator = picks.list.count == 0 ? force.index : FORCES + picked;
    }
    if (!in)
        return;
    const real3 position = position_for_pairs(self, force, min(slot, SLOTS - 1));
    if (slot < SLOTS) {
        const real none = __int_as_float(0x7fc00000);
        auto atom = atom_at<Model::SCREENING_TERMS>(slot < ATOMS ? position : hx_real3(none, none, none));
        Model::screening_terms(inputs_of<Model>(launch, force, in, slot), atom.terms());
        atom.store(scratch.atoms[0] + slot, SLOTS);
    }
    write_gb_bounds(scratch, slot, position);
}

/* After the model's own terms for the second pass come NonbondedForce's charge, size and strength. */
template <typename Model>
constexpr int TERMS_WITH_NONBONDED = Model::ENERGY_TERMS + (Model::TAKES_NONBONDED ? HX_GB_NONBONDED_TERMS : 0);

template <typename Model>
HX_FN void gb_energy_terms(Model, const hx_launch &launch, const hx_gb_record &force, bool for_energy) {
    replica *const self = own_replica(launch);
    auto &scratch = Model::scratch(self);
    const int slot = thread_in_replica();
    if (!scratch.in)
        return;
    real energy = 0;
    if (slot < SLOTS) {
        auto inputs = inputs_of<Model>(launch, force, scratch.in, slot);
        take_sums<1>(scratch, slot, SCREENING_SCALE, &inputs.screening);
        scratch.screening[slot] = inputs.screening;
        auto atom = atom_at<TERMS_WITH_NONBONDED<Model>>(xyz(scratch.atoms[0][slot]));
        energy = Model::energy_terms(inputs, atom.terms());
        if constexpr (Model::TAKES_NONBONDED) {
            real *const nonbonded = atom.terms() + Model::ENERGY_TERMS;
            nonbonded[0] = self->sorted_xq[slot].w;
            nonbonded[1] = self->lj[slot].size;
            nonbonded[2] = self->lj[slot].strength;
        }
        atom.store(scratch.atoms[0] + slot, SLOTS);
    }
    if (for_energy)
        add_warp_to_accumulator(own_accumulators(launch) + scratch.accumulator, slot < ATOMS ? energy : 0);
}

template <typename Model> HX_FN void gb_chain_terms(Model, const hx_launch &launch, const hx_gb_record &force) {
    replica *const self = own_replica(launch);
    auto &scratch = Model::scratch(self);
    const int slot = thread_in_replica();
    if (slot >= SLOTS)
        return;
    auto inputs = inputs_of<Model>(launch, force, scratch.in, slot);
    inputs.screening = scratch.screening[slot];
    take_sums<Model::CARRIED>(scratch, slot, DERIVATIVE_SCALE, inputs.du_dvalues);
    auto atom = atom_at<Model::CHAIN_TERMS>(xyz(scratch.atoms[0][slot]));
    const real3 own_force = Model::chain_terms(inputs, atom.terms());
    atom.store(scratch.atoms[0] + slot, SLOTS);
    if (Model::READS_POSITIONS && slot < ATOMS)
        add_force(forces_of(self, launch), slot, own_force);
}

/* ---- Pairs. The forces that a pass holds for the warp's own atoms are those that they exert. ---- */

template <typename Model> struct gb_screening_pass {
    static constexpr int TERMS = Model::SCREENING_TERMS;
    static constexpr bool EXCLUDES = Model::SCREENING_EXCLUDES;
    typedef real share;
    const hx_launch &launch;
    real sums[HX_CLUSTER];

    template <bool is_near> HX_METHOD void meet(int i, const real *own, const real *other, gb_pair pair, real &sum) {
        const gb_screening both =
            Model::template screening<is_near>(pair, own, other, launch.topology.reals + TABLES_AT);
        add_if(pair.meets, sums[i], both.of_own, both.factor);
        add_if(pair.meets, sum, both.of_other, both.factor);
    }

    HX_METHOD void add_share(int slot, real sum) const {
        add_to_sum(Model::scratch(own_replica(launch)), 0, slot, sum * SCREENING_SCALE);
    }

    HX_METHOD void finish(int slot, bool leads) {
        const real sum = sum_by_atom(sums);
        if (leads)
            add_share(slot, sum);
    }
};

template <typename Model> struct gb_energy_pass {
    static constexpr int TERMS = Model::ENERGY_TERMS;
    static constexpr bool EXCLUDES = Model::ENERGY_EXCLUDES;
    typedef real share;
    const hx_launch &launch;
    const hx_gb_record &force;
    real energy;

    template <bool> HX_METHOD void meet(int, const real *own, const real *other, gb_pair pair, real &sum) const {
        const real *const tables = launch.topology.reals + TABLES_AT;
        add_if(pair.meets, sum, Model::pair_energy(force, pair, own, other, tables).energy, 1);
    }

    HX_METHOD void add_share(int, real sum) { energy += sum; }

    HX_METHOD void finish(int, bool) const {
        add_warp_to_accumulator(own_accumulators(launch) + Model::scratch(own_replica(launch)).accumulator, energy);
    }
};

template <typename Model> struct gb_force_pass {
    static constexpr int TERMS = TERMS_WITH_NONBONDED<Model>, CARRIED = Model::CARRIED;
    static constexpr bool EXCLUDES = Model::ENERGY_EXCLUDES || Model::TAKES_NONBONDED;
    struct share {
        real3 force;
        real derivatives[HX_LENGTH(true, CARRIED)];
    };
    const hx_launch &launch;
    const hx_gb_record &force;
    force_sums sums;
    real3 forces[HX_CLUSTER];
    real derivatives[HX_LENGTH(true, CARRIED)][HX_CLUSTER];

    template <bool is_near> HX_METHOD void meet(int i, const real *own, const real *other, gb_pair pair, share &sum) {
        const gb_pair_energy<CARRIED> term =
            Model::pair_energy(force, pair, own, other, launch.topology.reals + TABLES_AT);
        real force_over_r = term.force_over_r;
        if constexpr (Model::TAKES_NONBONDED) {
            const real *const a = own + Model::ENERGY_TERMS, *const b = other + Model::ENERGY_TERMS;
            const real both =
                add_pair_force(force_over_r, pair.r2, a[0] * (b[0] * (real)HX_COULOMB), a[1] + b[1], a[2] * b[2]);
            force_over_r = is_near ? choose(pair.included, both, force_over_r) : both;
        }
        add_if(pair.meets, forces[i], pair.d, force_over_r);
        add_if(pair.meets, sum.force, pair.d, force_over_r);
        HX_UNROLL
        for (int k = 0; k < CARRIED; k++) {
            add_if(pair.meets, derivatives[k][i], term.by_own[k], term.factor);
            add_if(pair.meets, sum.derivatives[k], term.by_other[k], term.factor);
        }
    }

    HX_METHOD void add_share(int slot, const share &sum) const {
        add_force(sums, slot, sum.force);
        HX_UNROLL
        for (int k = 0; k < CARRIED; k++)
            add_to_sum(Model::scratch(own_replica(launch)), k, slot, sum.derivatives[k] * DERIVATIVE_SCALE);
    }

    HX_METHOD void finish(int slot, bool leads) {
        share sum = {hx_negate(sum_by_atom(forces))};
        HX_UNROLL
        for (int k = 0; k < CARRIED; k++)
            sum.derivatives[k] = sum_by_atom(derivatives[k]);
        if (leads)
            add_share(slot, sum);
    }
};

template <typename Model> struct gb_chain_pass {
    static constexpr int TERMS = Model::CHAIN_TERMS;
    static constexpr bool EXCLUDES = Model::SCREENING_EXCLUDES;
    typedef real3 share;
    const hx_launch &launch;
    force_sums sums;
    real3 forces[HX_CLUSTER];

    template <bool is_near> HX_METHOD void meet(int i, const real *own, const real *other, gb_pair pair, real3 &sum) {
        const real force_over_r =
            Model::template chain_force<is_near>(pair, own, other, launch.topology.reals + TABLES_AT);
        add_if(pair.meets, forces[i], pair.d, force_over_r);
        add_if(pair.meets, sum, pair.d, force_over_r);
    }

    HX_METHOD void add_share(int slot, real3 sum) const { add_force(sums, slot, sum); }

    HX_METHOD void finish(int slot, bool leads) {
        const real3 sum = hx_negate(sum_by_atom(forces));
        if (leads)
            add_share(slot, sum);
    }
};

/* The compiler would otherwise derive the limit afresh in each round. */
HX_FN force_sums forces_for_rounds(const hx_launch &launch) {
    force_sums sums = forces_of(own_replica(launch), launch);
    sums.narrow_limit = hx_warp_uniform(sums.narrow_limit);
    return sums;
}

template <typename Model> HX_FN void gb_screening_pairs(Model, const hx_launch &launch, const hx_gb_record &force) {
    gb_screening_pass<Model> pass = {launch, {}};
    if (Model::scratch(own_replica(launch)).in)
        walk_pairs<Model>(pass, launch, force, hx_gb_real(force.near_squared), force.exclusion_starts_at,
                          force.exclusion_items_at);
}

template <typename Model> HX_FN void gb_energy_pairs(Model, const hx_launch &launch, const hx_gb_record &force) {
    gb_energy_pass<Model> pass = {launch, force, 0};
    if (Model::scratch(own_replica(launch)).in)
        walk_pairs<Model>(pass, launch, force, 0, force.exclusion_starts_at, force.exclusion_items_at);
}

template <typename Model> HX_FN void gb_force_pairs(Model, const hx_launch &launch, const hx_gb_record &force) {
    gb_force_pass<Model> pass = {launch, force, forces_for_rounds(launch), {}, {}};
    walk_pairs<Model>(pass, launch, force, 0, Model::TAKES_NONBONDED ? EXCLUSION_STARTS : force.exclusion_starts_at,
                      Model::TAKES_NONBONDED ? EXCLUSION_ITEMS : force.exclusion_items_at);
}

template <typename Model> HX_FN void gb_chain_pairs(Model, const hx_launch &launch, const hx_gb_record &force) {
    gb_chain_pass<Model> pass = {launch, forces_for_rounds(launch), {}};
    walk_pairs<Model>(pass, launch, force, hx_gb_real(force.near_squared), force.exclusion_starts_at,
                      force.exclusion_items_at);
}

/* ---- A kind's kernels. `with_model(force, f)` calls f with the force's Model. `blocks` has, for each pass of a step,
 * how many blocks an SM must hold, which bounds their registers; 0 leaves that to the compiler. ---- */

#define HX_GB_KERNEL(threads, blocks, name, with_model, stage, parameters, ...)                                        \
    HX_KERNEL(threads, blocks) name parameters {                                                                       \
        hx_follow_previous_kernel();                                                                                   \
        with_model(force, [&](auto model) { stage(model, __VA_ARGS__); });                                             \
    }

#define HX_GB_USUAL HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gb_record) force

#define HX_GB_KERNELS(kind, with_model, blocks)                                                                        \
    HX_GB_KERNEL(HX_REPLICA_THREADS, 0, kind##_begin, with_model, gb_begin,                                            \
                 (HX_GB_USUAL, HX_ARGUMENT(hx_state_picks) picks, int32_t turn), launch, force, picks, turn)           \
    HX_GB_KERNEL(HX_TERM_THREADS, blocks.screening, kind##_screening_pairs, with_model, gb_screening_pairs,            \
                 (HX_GB_USUAL), launch, force)                                                                         \
    HX_GB_KERNEL(HX_TERM_THREADS, 0, kind##_energy_terms, with_model, gb_energy_terms,                                 \
                 (HX_GB_USUAL, int32_t for_energy), launch, force, for_energy)                                         \
    HX_GB_KERNEL(HX_TERM_THREADS, 0, kind##_energy_pairs, with_model, gb_energy_pairs, (HX_GB_USUAL), launch, force)   \
    HX_GB_KERNEL(HX_TERM_THREADS, blocks.forces, kind##_force_pairs, with_model, gb_force_pairs, (HX_GB_USUAL),        \
                 launch, force)                                                                                        \
    HX_GB_KERNEL(HX_TERM_THREADS, 0, kind##_chain_terms, with_model, gb_chain_terms, (HX_GB_USUAL), launch, force)     \
    HX_GB_KERNEL(HX_TERM_THREADS, blocks.chain, kind##_chain_pairs, with_model, gb_chain_pairs, (HX_GB_USUAL), launch, \
                 force)

struct gb_blocks {
    int screening, forces, chain;
};

#endif
