/* NonbondedForce's direct sum: the hot kernel. It knows nothing of states, and reads each replica's own parameters.
 *
 * A warp takes one cluster through three stages, which pass their results on in the warp's own shared memory:
 *
 *   cull    a lane for each entry of the outer list keeps the clusters whose present box is within the cutoff
 *   filter  four lanes for each of those keep the atoms that are within the cutoff of any of the cluster's eight
 *   rounds  every lane holds all eight and their forces in registers, and meets them with one kept atom at a time,
 *           with no shuffle, branch or minimum image
 *
 * Filtering at every step misses no pair and needs no buffer, and over half of the pairs in a round interact. Atoms
 * reach the rounds in an order that depends on the positions and the last sort alone, so the float sums do too. A
 * cluster with more than NEAR_CLUSTERS neighbours takes several turns through the stages.
 *
 * One CustomNonbondedForce over all atoms may share the rounds, if it has the same cutoff and exclusions and reads no
 * global: the host prints it as `shared_pair`. If it is Lennard-Jones by atom type, a table stands in for its formula.
 *
 * Under the prolate split (prolate.cuh) the cull takes the clusters' cores (bounds.cuh), the filter keeps an atom
 * without Lennard-Jones only within the Coulomb cutoff, and the rounds take lengths in units of that. */

#ifndef HX_NONBONDED_PAIR_ROUNDS_CUH
#define HX_NONBONDED_PAIR_ROUNDS_CUH

#include "core/cluster_sums.cuh"
#include "forces/term.cuh"
#include "nonbonded/pair_search.cuh"

constexpr int PAIR_THREADS = PAIR_WARPS * HX_WARP;

struct own_cluster {
    real4 atoms[HX_CLUSTER];
    real3 forces[HX_CLUSTER]; /* that each exerts, and so the opposite of what it feels */
    real energy, shared_energy;
    uint32_t absent; /* a bit for each slot past the last atom */
    const real *tables;
    real scale, cutoff2; /* the rounds' units in a nanometre, and the squared cutoff in them */
};

/* What a lane takes into a round. */
struct other_atom {
    uint32_t slot, skips;
    real3 offset;
    real4 sorted_xq;
    lennard_jones lj;
    real parameters[HX_LENGTH(true, SHARED_PARAMETERS)];
};

HX_FN other_atom fetch_atom(const replica *self, const warp_memory &memory, int first) {
    const uint32_t item = memory.queue[first + hx_lane()];
    const tagged3 near = memory.near[item / HX_CLUSTER];
    const uint32_t slot = near.tag | item % HX_CLUSTER;
    other_atom other = {slot, ((const uint8_t *)memory.near_masks)[item], xyz(near), self->sorted_xq[slot],
                        self->lj[slot]};
    HX_UNROLL
    for (int k = 0; k < SHARED_PARAMETERS; k++)
        other.parameters[k] = self->pair_parameters[slot * SHARED_PARAMETERS + k];
    return other;
}

template <typename Pair>
HX_FN hx_pair_term shared_term(const own_cluster &own, const real *own_parameters, const other_atom &other, real r2) {
    real parameter[HX_LENGTH(true, 2 * SHARED_PARAMETERS)];
    HX_UNROLL
    for (int k = 0; k < SHARED_PARAMETERS; k++) {
        parameter[k] = own_parameters[k];
        parameter[SHARED_PARAMETERS + k] = other.parameters[k];
    }
    return custom_pair<Pair>(r2, parameter, nullptr, own.tables);
}

/* Zero unless r2 is inside the cutoff and the pair is not skipped. */
HX_FN real value_if(real value, real r2, real cutoff2, uint32_t skipped) {
    return choose(skipped == 0 && (!HAS_CUTOFF || r2 < cutoff2), value, 0);
}

/* Adds value * d to both sums if r2 is inside the cutoff and the pair is not skipped. Predicated instructions do that
 * for the price of one comparison, and keep a NaN outside the cutoff out of the sums. */
HX_FN void accumulate(real3 &own_sum, real3 &other_sum, real3 d, real value, real r2, real cutoff2, uint32_t skipped) {
#if defined(__CUDA_ARCH__) && defined(HX_SINGLE)
    asm("{\n"
        ".reg .pred meets, inside;\n"
        "setp.eq.u32 meets, %12, 0;\n"
        "setp.lt.and.ftz.f32 inside, %10, %11, meets;\n"
        "@inside fma.rn.ftz.f32 %0, %6, %9, %0;\n"
        "@inside fma.rn.ftz.f32 %1, %7, %9, %1;\n"
        "@inside fma.rn.ftz.f32 %2, %8, %9, %2;\n"
        "@inside fma.rn.ftz.f32 %3, %6, %9, %3;\n"
        "@inside fma.rn.ftz.f32 %4, %7, %9, %4;\n"
        "@inside fma.rn.ftz.f32 %5, %8, %9, %5;\n"
        "}"
        : "+f"(own_sum.x), "+f"(own_sum.y), "+f"(own_sum.z), "+f"(other_sum.x), "+f"(other_sum.y), "+f"(other_sum.z)
        : "f"(d.x), "f"(d.y), "f"(d.z), "f"(value), "f"(r2), "f"(cutoff2), "r"(skipped));
#else
    value = value_if(value, r2, cutoff2, skipped);
    own_sum = hx_add_scaled(own_sum, d, value);
    other_sum = hx_add_scaled(other_sum, d, value);
#endif
}

template <bool for_energy, bool has_lj>
HX_FN real nonbonded_value(const own_cluster &own, real r2, real qq, lennard_jones own_lj, lennard_jones other_lj) {
    const real strength = own_lj.strength * other_lj.strength;
#ifdef HX_PROLATE
    const real r_min = hx_fma(other_lj.size, own.scale, own_lj.size);
    return for_energy ? prolate_pair_energy<has_lj>(r2, qq, r_min, strength, own.scale)
                      : prolate_pair_force<has_lj>(r2, qq, r_min, strength, own.scale);
#else
    const real value = pair_value<for_energy, has_lj>(r2, qq, own_lj.size + other_lj.size, strength);
    return LJPME && has_lj ? value + dispersion_value<for_energy>(r2, own_lj.size, other_lj.size, strength) : value;
#endif
}

HX_FN real length_scale(const replica *self) {
    return PROLATE ? self->inverse_coulomb_cutoff : 1;
}

template <bool for_energy, int lj_count>
HX_FN real3 meet_cluster(own_cluster &own, const warp_memory &memory, const other_atom &other, real3 position) {
    /* Slots past the last atom have no charge or Lennard-Jones, but a formula may be anything. */
    const uint32_t skips = SHARED_FORCE < 0 ? other.skips : other.slot < ATOMS ? other.skips | own.absent : ~0u;
    real3 force = hx_real3(0, 0, 0);
    HX_UNROLL
    for (int i = HX_CLUSTER - 1; i >= 0; i--) {
        const real3 d = hx_sub(position, xyz(own.atoms[i]));
        const real r2 = softened_square<for_energy>(d), qq = own.atoms[i].w * other.sorted_xq.w;
        const bool has_lj = HAS_LENNARD_JONES && i < lj_count;
        const real cutoff2 = PROLATE && !has_lj ? 1 : own.cutoff2;
        real value = has_lj ? nonbonded_value<for_energy, true>(own, r2, qq, memory.own_lj[i], other.lj)
                            : nonbonded_value<for_energy, false>(own, r2, qq, {}, {});
        real shared_energy = 0;
        if constexpr (PAIR_TYPES > 0) {
            const auto *const column = (const lennard_jones_coefficients *)own.tables + to_int32(other.parameters[0]);
            if (i < lj_count && for_energy)
                shared_energy = typed_energy<shared_pair>(r2, load_coefficients(column + memory.own_rows[i]));
            else if (i < lj_count)
                value = add_typed_force<shared_pair>(value, r2, load_coefficients(column + memory.own_rows[i]),
                                                     NARROW_SCALE);
        } else if constexpr (SHARED_FORCE >= 0) {
            const hx_pair_term shared = shared_term<shared_pair>(own, memory.own_parameters[i], other, r2);
            shared_energy = shared.energy;
            value = for_energy ? value : hx_fma(shared.force_over_r, NARROW_SCALE, value);
        }
        if (!for_energy && i == HX_CLUSTER - 1) {
            value = value_if(value, r2, cutoff2, skips & 1 << i);
            own.forces[i] = hx_add_scaled(own.forces[i], d, value);
            force = hx_scale(d, value);
        } else if (!for_energy) {
            accumulate(own.forces[i], force, d, value, r2, cutoff2, skips & 1 << i);
        } else {
            own.energy += value_if(value, r2, cutoff2, skips & 1 << i);
            const bool hidden = is_hidden(memory.own_parameters[i]) | is_hidden(other.parameters);
            if (SHARED_FORCE >= 0)
                own.shared_energy += value_if(shared_energy, r2, cutoff2, (skips & 1 << i) | hidden);
        }
    }
    return force;
}

/* The next round's atoms are on their way during this one. */
template <bool for_energy, int lj_count>
HX_FN void run_rounds(const replica *self, const force_sums &sums, own_cluster &own, const warp_memory &memory,
                      other_atom next, int length) {
    for (int done = HX_WARP; done < length + HX_WARP; done += HX_WARP) {
        const other_atom other = next;
        const real3 position = hx_scale(hx_add(xyz(other.sorted_xq), other.offset), own.scale);

        next = fetch_atom(self, memory, done < length ? done : 0);
        const real3 force = meet_cluster<for_energy, lj_count>(own, memory, other, position);
        if (!for_energy)
            add_force(sums, other.slot, force, NARROW_SCALE);
    }
}

HX_FN void add_own_forces(const force_sums &sums, int cluster, real3 (&forces)[HX_CLUSTER]) {
    const real3 force = sum_by_atom(forces);
    if (hx_lane() % LANES_OF_AN_ATOM == 0)
        add_force(sums, cluster * HX_CLUSTER + hx_lane() / LANES_OF_AN_ATOM, hx_negate(force), NARROW_SCALE);
}

/* The rounds are compiled for a few numbers of atoms with Lennard-Jones. In water, four clusters in five have at most
 * three oxygens, and nearly all at most four. With three versions the kernel fills an H100's instruction cache, so a
 * small System, whose other kernels run beside it most of the time, gets two. The choice changes no bit. */
constexpr bool IS_SMALL_SYSTEM = ATOMS < 10000;
constexpr int FEW_LJ = IS_SMALL_SYSTEM ? 4 : 3, MORE_LJ = 5;

/* Only the first `lj_count` atoms have Lennard-Jones. */
template <bool for_energy>
HX_FN void meet_queue(const hx_launch &launch, int cluster, int lj_count, const warp_memory &memory, int length) {
    replica *const self = own_replica(launch);
    force_sums sums = forces_of(self, launch);
    sums.narrow_limit = hx_warp_uniform(sums.narrow_limit);
    const other_atom first = fetch_atom(self, memory, 0);
    own_cluster own = {};
    own.absent = ~0u << min(ATOMS - cluster * HX_CLUSTER, (int)HX_CLUSTER);
    own.scale = length_scale(self);
    own.cutoff2 = CUTOFF * CUTOFF * own.scale * own.scale;
    own.tables = launch.topology.reals + (PAIR_TYPES > 0 ? PAIR_COEFFICIENTS_AT : TABLES_AT);
    HX_UNROLL
    for (int i = 0; i < HX_CLUSTER; i++)
        own.atoms[i] = memory.own[i];
    if constexpr (!HAS_LENNARD_JONES && PAIR_TYPES == 0)
        run_rounds<for_energy, 0>(self, sums, own, memory, first, length);
    else if (lj_count <= FEW_LJ)
        run_rounds<for_energy, FEW_LJ>(self, sums, own, memory, first, length);
    else if (!IS_SMALL_SYSTEM && lj_count <= MORE_LJ)
        run_rounds<for_energy, MORE_LJ>(self, sums, own, memory, first, length);
    else
        run_rounds<for_energy, HX_CLUSTER>(self, sums, own, memory, first, length);
    /* stage_cluster gives the parameters the units of a force, which has one more length. */
    if (for_energy && NONBONDED_FORCE >= 0)
        add_warp_to_accumulator(own_accumulators(launch) + NONBONDED_FORCE, own.energy / own.scale);
    if (for_energy && SHARED_FORCE >= 0)
        add_warp_to_accumulator(own_accumulators(launch) + SHARED_FORCE, own.shared_energy);
    if (!for_energy)
        add_own_forces(sums, cluster, own.forces);
}

/* Returns how many of the cluster's first atoms may have Lennard-Jones. */
HX_FN int stage_cluster(const replica *self, int cluster, real3 centre, real scale, warp_memory &memory) {
    const int i = hx_lane() % HX_CLUSTER;
    const real4 atom = self->sorted_xq[cluster * HX_CLUSTER + i];
    const lennard_jones lj = self->lj[cluster * HX_CLUSTER + i];
    const int type = PAIR_TYPES > 0 ? to_int32(self->pair_parameters[cluster * HX_CLUSTER + i]) : 0;
    if (hx_lane() < HX_CLUSTER) {
        const real units = length_scale(self);
        memory.own[i] =
            with_w(hx_scale(hx_sub(xyz(atom), centre), units), atom.w * ((real)HX_COULOMB * scale * units * units));
        memory.own_lj[i] = {lj.size * units, lj.strength * (scale * units)};
        if (PAIR_TYPES > 0)
            memory.own_rows[i] = type * PAIR_TYPES;
        for (int k = 0; PAIR_TYPES == 0 && k < SHARED_PARAMETERS; k++)
            memory.own_parameters[i][k] = self->pair_parameters[(cluster * HX_CLUSTER + i) * SHARED_PARAMETERS + k];
    }
    /* Were one branch the atom's only use, the compiler would load it there, after the wait for the list. */
    if (hx_lane() >= HX_WARP - HX_CLUSTER)
        memory.operands.set(i, hx_sub(xyz(atom), centre));
    if (hx_lane() == 0) {
        memory.near[PADDING_CLUSTER] = with_tag(hx_negate(centre), cluster * HX_CLUSTER);
        memory.near_masks[PADDING_CLUSTER] = ~(uint64_t)0;
    }
    return HX_WARP - __clz(hx_warp_ballot(PAIR_TYPES > 0 ? type != 0 : lj.strength != 0) & 0xff);
}

template <int warps = PAIR_WARPS> HX_FN int warp_in_replica(void) {
    return blockIdx.x * warps + hx_warp_uniform(hx_warp_in_block());
}

/* Calls meet(launch, cluster, lj_count, memory, length) with each turn's queue. */
template <int warps = PAIR_WARPS, typename Meet>
HX_FN void search_pairs(const hx_launch &launch, int item, real scale, Meet meet) {
    __shared__ warp_memory sm_warps[warps];

    warp_memory &memory = *hx_warp_uniform_shared(sm_warps + hx_warp_uniform(hx_warp_in_block()));
    replica *const self = own_replica(launch);
    hx_follow_previous_kernel();
    if (item >= PAIR_ITEMS)
        return;
    const int cluster = (uint32_t)item % CLUSTERS;
    pair_list *const list = self->lists + item;
    uint32_t entries[CULL_BATCH];
    fetch_entries(list, 0, entries);
    prefetch_later_list(launch, item);
    bounds box = culling_bounds(self)[cluster];
    list_piece piece = kept_list(self, list, box);
    const int lj_count = stage_cluster(self, cluster, xyz(box.centre), scale, memory);

    list_reader reader = {list, piece.count, piece.mask_count, 0};
    int near_count = 0, walked = 0;
    for (;;) {
        if (reader.next >= reader.count && !piece.is_last) {
            walked += piece.count;
            piece = build_list(self, launch.topology, list, item, box, walked, memory.list_scratch);
            reader = {list, piece.count, piece.mask_count, 0};
            fetch_entries(list, 0, entries);
        }
        if (reader.count - reader.next > 2 * HX_WARP)
            cull<CULL_BATCH>(self, entries, reader, box, memory, near_count);
        else
            cull<2>(self, entries, reader, box, memory, near_count);
        const bool exhausted = reader.next >= reader.count && piece.is_last;
        if (near_count >= (exhausted ? 1 : NEAR_CLUSTERS)) {
            __syncwarp();
            const int length = filter(self, box, min(near_count, NEAR_CLUSTERS), memory);
            __syncwarp();
            if (length > 0)
                meet(launch, cluster, lj_count, memory, length);
            near_count = keep_surplus(memory, near_count);
        }
        if (exhausted && near_count == 0)
            return;
        /* Reading these again leaves their registers to the rounds. */
        __syncwarp();
        box = culling_bounds(self)[cluster];
        fetch_entries(list, reader.next, entries);
    }
}

#endif
