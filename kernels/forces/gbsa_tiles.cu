/* GBSAOBCForce in a sorted System without a box: the three passes of physics/gbsa.h, each meeting every pair once.
 *
 * A warp takes a cluster, or one of GBSA_PARTS parts of its work. Its lanes test the bounding boxes of the clusters
 * that it owns. In a round, each lane then takes an atom from one of four such clusters, and meets it with all eight.
 *
 * Nine pairs in ten are so far apart that a short series gives their screening. Clusters that may hold any other pair
 * go through rounds of their own, with the whole formula. Between the passes, a thread for each slot finishes the sums.
 */
#include "core/bounds.cuh"
#include "core/cluster_sums.cuh"
#include "core/sums.cuh"
#include "forces/gbsa_records.h"
#include "physics/gbsa.h"

constexpr int TILE_WARPS = HX_TERM_THREADS / HX_WARP, ROUND_CLUSTERS = HX_WARP / HX_CLUSTER;

/* Of born_sums. A screening sum is a few per nm, and has room for 8e6; a derivative by kJ/mol/nm has room for 2e9. */
constexpr real SCREENING_SCALE = (real)((int64_t)1 << 40), DERIVATIVE_SCALE = (real)((int64_t)1 << 32);

/* ---- Screening from afar. Outside each other's reach, with u = (sphere / r)^2, its force over r is
 *
 *   sphere^3 / r^6 (4/3 + 12/5 u + 24/7 u^2 + ...)
 *
 * Up to u = 1/8, the cubic below is within 2e-5 of that, and its integral within 7e-6 of the screening. */

template <bool for_force> HX_FN real4 series_of(real sphere) {
    const real square = sphere * sphere, cube = square * sphere, fifth = cube * square, seventh = fifth * square;
    return {cube * (real)(4.0 / 3 / (for_force ? 1 : 4)), fifth * (real)(2.40167684 / (for_force ? 1 : 6)),
            seventh * (real)(3.32943592 / (for_force ? 1 : 8)),
            seventh * square * (real)(5.91351763 / (for_force ? 1 : 10))};
}

HX_FN real sum_series(const real4 &series, real inverse_r2) {
    return hx_fma(hx_fma(hx_fma(series.w, inverse_r2, series.z), inverse_r2, series.y), inverse_r2, series.x);
}

/* ---- Screening at any distance: hx_gbsa_screening without a branch, so that a lane's eight pairs overlap. ---- */

HX_FN real quick_log(real x) {
    return MIXED ? __logf((float)x) : hx_log(x);
}

HX_FN hx_pair_term screening(real r2, real core, real sphere) {
    const real inverse_r = choose(r2 >= (real)1e-8, hx_rsqrt(r2), 0), r = r2 * inverse_r;
    const real inner = hx_max(core, hx_abs(r - sphere)), outer = hx_max(core, r + sphere);
    const real inverse_both = hx_div(1, inner * outer), near = outer * inverse_both, far = inner * inverse_both;
    const real squares = (near - far) * (near + far), logarithm = quick_log(inner * far) * inverse_r;
    const real ratio2 = (sphere * sphere) * (inverse_r * inverse_r);
    const real engulfed = choose(core < sphere - r, hx_div(1, core) - near, 0);
    const real integral = hx_fma(hx_fma(ratio2, (real)0.125, (real)-0.125), r * squares,
                                 hx_fma((real)0.25, logarithm, hx_fma((real)0.5, near - far, engulfed)));
    const real fall = hx_fma(hx_fma(ratio2, (real)0.125, (real)0.125), squares, logarithm * ((real)0.25 * inverse_r));
    return hx_pair_make(integral, fall * inverse_r);
}

/* ---- The walk over a cluster's pairs ---- */

/* What a pass needs of an atom. The warp's own eight are in shared memory. */
struct tile_atom {
    real4 sorted_xq; /* w is the pass's own */
    real4 values;
    real core, sphere;
};

struct tile_memory {
    tile_atom own[HX_CLUSTER];
    int stacks[2][HX_WARP + ROUND_CLUSTERS]; /* of far clusters, and of near ones */
};

/* Each pair of clusters has one owner: the later if one's number is odd and the other's even, else the earlier. */
HX_FN int owned_cluster(int own, int index) {
    const int unlike = 2 * index + (~own & 1);
    return unlike < own ? unlike : unlike - 1;
}

template <bool is_near, typename Pass>
HX_FN void run_round(Pass &pass, const tile_memory &memory, int own, int other, real cutoff_squared) {
    const int slot = other * HX_CLUSTER + hx_lane() % HX_CLUSTER;
    const int partners = is_near && other == own ? slot % HX_CLUSTER : HX_CLUSTER;
    const tile_atom atom = pass.fetch(slot);
    typename Pass::share share = {};
    HX_UNROLL
    for (int i = 0; i < HX_CLUSTER; i++) {
        const real3 d = hx_sub(xyz(atom.sorted_xq), xyz(memory.own[i].sorted_xq));
        const real r2 = hx_norm2(d);
        pass.template meet<is_near>(i, memory.own[i], atom, d, r2, (i < partners) & (r2 < cutoff_squared), share);
    }
    pass.add_share(slot, share);
}

/* Empties the stack as far as it has whole rounds, or altogether. */
template <bool is_near, typename Pass>
HX_FN void run_rounds(Pass &pass, const tile_memory &memory, int own, real cutoff_squared, int &count,
                      bool to_the_end) {
    while (count >= (to_the_end ? 1 : ROUND_CLUSTERS)) {
        const int rank = count - 1 - hx_lane() / HX_CLUSTER;
        if (rank >= 0)
            run_round<is_near>(pass, memory, own, memory.stacks[is_near][rank], cutoff_squared);
        count = max(count - ROUND_CLUSTERS, 0);
        __syncwarp();
    }
}

/* The owner itself is always near, whatever `near_squared` is. */
template <typename Pass>
HX_FN void walk_tiles(Pass &pass, const replica *self, const hx_gbsa_record &force, real near_squared) {
    __shared__ tile_memory sm_warps[TILE_WARPS];
    tile_memory &memory = *hx_warp_uniform_shared(sm_warps + hx_warp_uniform(hx_warp_in_block()));
    const int item = blockIdx.x * TILE_WARPS + hx_warp_uniform(hx_warp_in_block()), own = item / GBSA_PARTS;
    if (own >= CLUSTERS)
        return;
    if (hx_lane() < HX_CLUSTER)
        memory.own[hx_lane()] = pass.fetch(own * HX_CLUSTER + hx_lane());
    const real cutoff_squared = (real)force.cutoff_squared;
    int near_count = 0, far_count = 0;
    for (int first = item % GBSA_PARTS; first <= CLUSTERS / 2; first += HX_WARP * GBSA_PARTS) {
        const int other = owned_cluster(own, first + hx_lane() * GBSA_PARTS);
        const bounds &own_box = self->current_bounds[own], &box = self->current_bounds[min(other, CLUSTERS - 1)];
        const real3 halves =
            hx_add(hx_add(xyz(box.half), xyz(own_box.half)), {BOUNDS_MARGIN, BOUNDS_MARGIN, BOUNDS_MARGIN});
        const real gap2 = gap_squared(hx_sub(xyz(box.centre), xyz(own_box.centre)), halves);
        const bool is_kept = other < CLUSTERS && gap2 < cutoff_squared, is_near = other == own || gap2 < near_squared;
        const int near_rank = hx_warp_compact(is_kept && is_near, &near_count);
        const int far_rank = hx_warp_compact(is_kept && !is_near, &far_count);
        if (is_kept)
            memory.stacks[is_near][is_near ? near_rank : far_rank] = other;
        __syncwarp();

        const bool is_last = first + HX_WARP * GBSA_PARTS > CLUSTERS / 2;
        if (is_last) { /* far clusters fill the last near round */
            const int moved = min(-near_count & (ROUND_CLUSTERS - 1), far_count);
            far_count -= moved;
            if (hx_lane() < moved)
                memory.stacks[true][near_count + hx_lane()] = memory.stacks[false][far_count + hx_lane()];
            near_count += moved;
            __syncwarp();
        }
        run_rounds<true>(pass, memory, own, cutoff_squared, near_count, is_last);
        run_rounds<false>(pass, memory, own, cutoff_squared, far_count, is_last);
    }
    pass.finish(own * HX_CLUSTER + hx_lane() / LANES_OF_AN_ATOM, hx_lane() % LANES_OF_AN_ATOM == 0);
}

/* The series is not exact enough for double precision. */
HX_FN real screening_near_squared(const hx_gbsa_record &force) {
    return MIXED ? (real)force.near_squared : (real)1e30;
}

/* Charge, radius, core and sphere. A slot past the last atom neither screens nor has a charge. */
HX_FN real4 particle_in_slot(const hx_launch &launch, const hx_gbsa_record &force, int slot) {
    const real4 particle =
        ((const real4 *)(launch.topology.reals + force.particles_at))[own_replica(launch)->atom_in[slot]];
    return slot < ATOMS ? particle : real4{0, particle.y, particle.z, 0};
}

HX_FN real take_born_sum(replica *self, int slot, real scale) {
    const int64_t sum = self->born_sums[slot];
    self->born_sums[slot] = 0;
    return (real)sum * (1 / scale);
}

/* ---- The first pass: screening sums, and from them the Born radii ---- */

struct screening_pass {
    typedef real share;
    const hx_launch &launch;
    const hx_gbsa_record &force;
    real sums[HX_CLUSTER];

    HX_METHOD tile_atom fetch(int slot) const {
        const real4 particle = particle_in_slot(launch, force, slot);
        return {own_replica(launch)->sorted_xq[slot], series_of<false>(particle.w), particle.z, particle.w};
    }

    template <bool is_near>
    HX_METHOD void meet(int i, const tile_atom &own, const tile_atom &other, real3, real r2, bool meets, real &sum) {
        if (is_near) {
            sums[i] += choose(meets, screening(r2, own.core, other.sphere).energy, 0);
            sum += choose(meets, screening(r2, other.core, own.sphere).energy, 0);
            return;
        }
        const real inverse_r2 = hx_div(1, r2), inverse_r4 = choose(meets, inverse_r2 * inverse_r2, 0);
        sums[i] = hx_fma(sum_series(other.values, inverse_r2), inverse_r4, sums[i]);
        sum = hx_fma(sum_series(own.values, inverse_r2), inverse_r4, sum);
    }

    HX_METHOD void add_share(int slot, real sum) const {
        hx_atomic_add64(own_replica(launch)->born_sums + slot, to_int64(sum * SCREENING_SCALE));
    }

    HX_METHOD void finish(int slot, bool leads) {
        const real sum = sum_by_atom(sums);
        if (leads)
            add_share(slot, sum);
    }
};

HX_KERNEL(HX_TERM_THREADS) gbsa_tile_screening(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gbsa_record) force) {
    screening_pass pass = {launch, force, {}};
    walk_tiles(pass, own_replica(launch), force, screening_near_squared(force));
}

/* An atom's own energy needs only its own radius, so it is accumulated here. */
HX_KERNEL(HX_TERM_THREADS)
gbsa_tile_radii(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gbsa_record) force, int32_t for_energy) {
    replica *const self = own_replica(launch);
    const int slot = thread_in_replica();
    real energy = 0;
    if (slot < SLOTS) {
        const real4 particle = particle_in_slot(launch, force, slot);
        const hx_gbsa_term born = hx_gbsa_born(take_born_sum(self, slot, SCREENING_SCALE), particle.y);
        const hx_gbsa_term alone = hx_gbsa_self(particle.x * particle.x * (real)force.prefactor, particle.y, born.value,
                                                (real)force.surface_energy);
        self->solvated[slot] = {particle.x, born.value, born.derivative, alone.derivative};
        energy = slot < ATOMS ? alone.value : 0;
    }
    if (for_energy)
        add_warp_to_accumulator(own_accumulators(launch) + force.index, energy);
}

/* ---- The second pass: polarisation at fixed radii. It is hx_gbsa_pair, with its divisions done for each atom. ---- */

constexpr double LOG2_E = 1.44269504088896340736;

template <bool for_energy> struct polarisation_pass {
    struct share {
        real3 force;
        real derivative; /* -2 times the Born radius times the energy's derivative by it */
    };
    const hx_launch &launch;
    const hx_gbsa_record &force;
    real3 forces[HX_CLUSTER]; /* that each exerts */
    real derivatives[HX_CLUSTER], energy;

    HX_METHOD tile_atom fetch(int slot) const {
        const real4 solvated = own_replica(launch)->solvated[slot];
        const real charge = solvated.x, born = solvated.y, inverse_born = hx_div(1, born);
        return {with_w(xyz(own_replica(launch)->sorted_xq[slot]), charge),
                {born, inverse_born, charge * (real)force.prefactor, inverse_born * (real)(-0.25 * LOG2_E)}};
    }

    template <bool>
    HX_METHOD void meet(int i, const tile_atom &own, const tile_atom &other, real3 d, real r2, bool meets, share &sum) {
        const real product = own.values.x * other.values.x, qq = choose(meets, own.sorted_xq.w * other.values.z, 0);
        const real overlap = hx_exp2(r2 * (own.values.y * other.values.w));
        const real inverse_distance = hx_rsqrt(hx_fma(product, overlap, r2));
        if (for_energy) {
            energy = hx_fma(qq, inverse_distance - (real)force.inverse_cutoff, energy);
            return;
        }
        const real steepness = (qq * inverse_distance) * (inverse_distance * inverse_distance);
        const real overlapping = steepness * overlap, force_over_r = hx_fma((real)-0.25, overlapping, steepness);
        const real width = hx_fma((real)0.25, r2, product);
        derivatives[i] = hx_fma(overlapping, width, derivatives[i]);
        sum.derivative = hx_fma(overlapping, width, sum.derivative);
        forces[i] = hx_add_scaled(forces[i], d, force_over_r);
        sum.force = hx_add_scaled(sum.force, d, force_over_r);
    }

    HX_METHOD void add_share(int slot, const share &sum) const {
        if (for_energy)
            return;
        add_force(forces_of(own_replica(launch), launch), slot, sum.force);
        hx_atomic_add64(own_replica(launch)->born_sums + slot, to_int64(sum.derivative * DERIVATIVE_SCALE));
    }

    HX_METHOD void finish(int slot, bool leads) {
        if (for_energy) {
            add_warp_to_accumulator(own_accumulators(launch) + force.index, energy);
            return;
        }
        const share sum = {hx_negate(sum_by_atom(forces)), sum_by_atom(derivatives)};
        if (leads)
            add_share(slot, sum);
    }
};

HX_KERNEL(HX_TERM_THREADS) gbsa_tile_energy(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gbsa_record) force) {
    polarisation_pass<true> pass = {launch, force, {}, {}, 0};
    walk_tiles(pass, own_replica(launch), force, 0);
}

HX_KERNEL(HX_TERM_THREADS) gbsa_tile_polarisation(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gbsa_record) force) {
    polarisation_pass<false> pass = {launch, force, {}, {}, 0};
    walk_tiles(pass, own_replica(launch), force, 0);
}

/* Leaves the energy's derivative by each screening sum, with the atom's core and sphere. */
HX_KERNEL(HX_TERM_THREADS) gbsa_tile_chain(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gbsa_record) force) {
    replica *const self = own_replica(launch);
    const int slot = thread_in_replica();
    if (slot >= SLOTS)
        return;
    const real4 particle = particle_in_slot(launch, force, slot), solvated = self->solvated[slot];
    const real in_born =
        hx_fma(take_born_sum(self, slot, DERIVATIVE_SCALE), hx_div((real)-0.5, solvated.y), solvated.w);
    self->solvated[slot] = {slot < ATOMS ? in_born * solvated.z : 0, particle.z, particle.w, 0};
}

/* ---- The third pass: the forces that act through the radii ---- */

struct screening_force_pass {
    typedef real3 share;
    const hx_launch &launch;
    real3 forces[HX_CLUSTER]; /* that each exerts */

    HX_METHOD tile_atom fetch(int slot) const {
        const real4 solvated = own_replica(launch)->solvated[slot];
        return {with_w(xyz(own_replica(launch)->sorted_xq[slot]), solvated.x), series_of<true>(solvated.z), solvated.y,
                solvated.z};
    }

    template <bool is_near>
    HX_METHOD void meet(int i, const tile_atom &own, const tile_atom &other, real3 d, real r2, bool meets, real3 &sum) {
        real force_over_r;
        if (is_near) {
            force_over_r = hx_fma(own.sorted_xq.w, screening(r2, own.core, other.sphere).force_over_r,
                                  other.sorted_xq.w * screening(r2, other.core, own.sphere).force_over_r);
        } else {
            const real inverse_r2 = hx_div(1, r2);
            force_over_r = inverse_r2 * inverse_r2 * inverse_r2 *
                           hx_fma(own.sorted_xq.w, sum_series(other.values, inverse_r2),
                                  other.sorted_xq.w * sum_series(own.values, inverse_r2));
        }
        force_over_r = choose(meets, force_over_r, 0);
        forces[i] = hx_add_scaled(forces[i], d, force_over_r);
        sum = hx_add_scaled(sum, d, force_over_r);
    }

    HX_METHOD void add_share(int slot, real3 sum) const {
        add_force(forces_of(own_replica(launch), launch), slot, sum);
    }

    HX_METHOD void finish(int slot, bool leads) {
        const real3 sum = hx_negate(sum_by_atom(forces));
        if (leads)
            add_share(slot, sum);
    }
};

HX_KERNEL(HX_TERM_THREADS)
gbsa_tile_screening_forces(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_gbsa_record) force) {
    screening_force_pass pass = {launch, {}};
    walk_tiles(pass, own_replica(launch), force, screening_near_squared(force));
}
