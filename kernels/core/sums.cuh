/* Sums between threads. They are made in fixed point, where the order of additions does not matter. */
#ifndef HX_CORE_SUMS_CUH
#define HX_CORE_SUMS_CUH

#include "core/replica.cuh"
#include "pme/mesh_records.h"

HX_FN int32_t to_int32(real value) {
    return MIXED ? __float2int_rn((float)value) : __double2int_rn(value);
}

HX_FN int64_t to_int64(real value) {
    return MIXED ? __float2ll_rn((float)value) : __double2ll_rn(value);
}

/* ---- Forces ----
 * Narrow sums are int32: they resolve 1.2e-4 kJ/mol/nm and reach 262,144, and they may wrap on the way. A share whose
 * components add up to 16,384 or more goes to the wide sum, as all do in double precision. A wide sum has room for at
 * least eight of the largest shares; a larger share is scaled down, and marks its atom. */

constexpr real NARROW_SCALE = 1 << 13;
constexpr real NARROW_LIMIT = 1 << 14;
constexpr real WIDE_SCALE = MIXED ? 1 << 24 : 1 << 28;
constexpr real WIDE_LIMIT = (real)((int64_t)1 << (MIXED ? 34 : 32));
constexpr int64_t NOT_FINITE_MARK = (int64_t)1 << 32;

/* In global or in shared memory. */
struct force_sums {
    int32_t *narrow;
    int64_t *wide;
    int32_t *wide_used;
    real narrow_limit;
#if HAS_ATM
    real weight; /* of every share; at 0, a share may be anything */
#else
    static constexpr real weight = 1;
#endif
};

HX_FN force_sums forces_of(replica *self, const hx_launch &launch) {
    const real limit = launch.flags & HX_LAUNCH_WIDE_FORCES ? 0 : NARROW_LIMIT;
    force_sums sums = {self->narrow_forces, self->wide_forces, &self->wide_forces_used, limit};
#if HAS_ATM
    sums.weight = launch.flags & HX_LAUNCH_SHADOWS ? self->shadow_weight : 1;
#endif
    return sums;
}

/* For a force that is read from the sums, and so has their weight already. */
HX_FN force_sums without_weight(force_sums sums) {
#if HAS_ATM
    sums.weight = 1;
#endif
    return sums;
}

/* A replica's atoms as bonded terms and the integrator see them, by atom. */
struct atom_arrays {
    tagged3 *base;
    real4 *drift;
    real4 *velocity;
    force_sums forces;
};

HX_FN atom_arrays arrays_of(replica *self, const hx_launch &launch) {
    return {self->base, self->drift, self->velocity, forces_of(self, launch)};
}

/* NaN if a component is. */
HX_FN real force_size(real3 force) {
    return hx_abs(force.x) + hx_abs(force.y) + hx_abs(force.z);
}

HX_FN void add_narrow(int32_t *sums, int stride, real3 scaled_force) {
    atomicAdd(sums, to_int32(scaled_force.x));
    atomicAdd(sums + stride, to_int32(scaled_force.y));
    atomicAdd(sums + 2 * stride, to_int32(scaled_force.z));
}

/* The force comes multiplied by `given_scale`, a power of two: the hot kernel has that done for nothing. */
HX_FN void add_force(const force_sums &sums, uint32_t slot, real3 force, real given_scale = 1) {
    if (HAS_ATM)
        force = sums.weight == 0 ? hx_real3(0, 0, 0) : hx_scale(force, sums.weight);
    real size = force_size(force);
    if (MIXED && __builtin_expect(size < sums.narrow_limit * given_scale, 1)) {
        add_narrow(sums.narrow + slot, FORCE_SLOTS,
                   given_scale == NARROW_SCALE ? force : hx_scale(force, NARROW_SCALE / given_scale));
        return;
    }
    force = hx_scale(force, 1 / given_scale);
    size /= given_scale;
    int64_t *const wide = sums.wide + slot;
    if (MIXED)
        atomicOr(sums.wide_used, 1);
    real scale = WIDE_SCALE;
    if (!(size < WIDE_LIMIT)) {
        hx_atomic_add64(wide + 3 * FORCE_SLOTS, size < HX_FIRE_OVERFLOW ? 1 : NOT_FINITE_MARK);
        if (!(size < HX_FIRE_OVERFLOW))
            return;
        scale = hx_div(WIDE_SCALE * WIDE_LIMIT, size);
    }
    hx_atomic_add64(wide, to_int64(force.x * scale));
    hx_atomic_add64(wide + FORCE_SLOTS, to_int64(force.y * scale));
    hx_atomic_add64(wide + 2 * FORCE_SLOTS, to_int64(force.z * scale));
}

HX_FN bool wide_forces_used(const force_sums &sums) {
    return !MIXED || *sums.wide_used;
}

/* NaN where a share was not finite, or was scaled down and more than its direction matters. */
template <bool direction_suffices = false> HX_FN real3 read_force(const force_sums &sums, int slot, bool wide_used) {
    real3 force = hx_real3(0, 0, 0);
    if (MIXED) {
        const int32_t *narrow = sums.narrow + slot;
        force = hx_scale(hx_real3((real)narrow[0], (real)narrow[FORCE_SLOTS], (real)narrow[2 * FORCE_SLOTS]),
                         1 / NARROW_SCALE);
    }
    if (wide_used) {
        const int64_t *wide = sums.wide + slot;
        const bool spoilt = wide[3 * FORCE_SLOTS] >= (direction_suffices ? NOT_FINITE_MARK : 1);
        const real scale = spoilt ? (real)__int_as_float(0x7fc00000) : 1 / WIDE_SCALE;
        force =
            hx_add_scaled(force, hx_real3((real)wide[0], (real)wide[FORCE_SLOTS], (real)wide[2 * FORCE_SLOTS]), scale);
    }
    return force;
}

HX_FN void clear_narrow(int32_t *narrow, int slot) {
    if (MIXED)
        narrow[slot] = narrow[FORCE_SLOTS + slot] = narrow[2 * FORCE_SLOTS + slot] = 0;
}

/* Each evaluation's last reader clears the sums. In a sorted System write_sorted_positions clears the narrow ones, in
 * order. */
HX_FN void clear_force(const force_sums &sums, int slot, bool wide_used) {
    if (!SORTED)
        clear_narrow(sums.narrow, slot);
    if (wide_used) {
        HX_UNROLL
        for (int k = 0; k < 4; k++)
            sums.wide[k * FORCE_SLOTS + slot] = 0;
    }
}

/* For what stands for other atoms: a virtual site or a centroid. */
HX_FN real3 force_to_pass_on(const hx_launch &launch, const force_sums &sums, int slot) {
    return launch.flags & HX_LAUNCH_MINIMIZING ? read_force<true>(sums, slot, true) : read_force(sums, slot, true);
}

HX_FN void empty_force(const force_sums &sums, int slot) {
    clear_narrow(sums.narrow, slot);
    clear_force(sums, slot, true);
}

/* ---- Energies and other totals ----
 * The fine part resolves 1e-9 and takes shares below 2^15, of which it has room for 2^18. A larger share leaves its
 * whole number in the other part, so that clashes up to 1.7e13 kJ/mol keep their value. */

constexpr real FINE_SCALE = 1 << 30;
constexpr real FINE_LIMIT = 1 << 15;
constexpr real WHOLE_LIMIT = (real)((int64_t)1 << 44);

#if HAS_ATM
/* An ATMForce's soft core needs the value of a worse clash. Each vast part takes the shares of 14 powers of two, and
 * keeps 32 bits of the least. */
constexpr int VAST_POWERS = 14, LEAST_VAST_POWER = 44;

HX_FN real vast_unit(int part, int sign) {
    return __int_as_float((127 + sign * (LEAST_VAST_POWER - 32 + VAST_POWERS * part)) << 23);
}

static __device__ __noinline__ void add_past_whole_limit(accumulator *sum, real share) {
    if (!(hx_abs(share) < (real)1e38)) {
        atomicOr(&sum->overflowed, 1);
        return;
    }
    const int part = ((__float_as_int((float)share) >> 23 & 0xff) - 127 - LEAST_VAST_POWER) / VAST_POWERS;
    hx_atomic_add64(sum->vast + part, to_int64(share * vast_unit(part, -1)));
}

HX_FN double with_vast_parts(const accumulator &sum, double total) {
    HX_UNROLL
    for (int part = 0; part < 6; part++)
        total += (double)sum.vast[part] * (double)vast_unit(part, 1);
    return total;
}
#else
HX_FN void add_past_whole_limit(accumulator *sum, real) {
    atomicOr(&sum->overflowed, 1);
}

HX_FN double with_vast_parts(const accumulator &, double total) {
    return total;
}
#endif

HX_FN void add_to_accumulator(accumulator *sum, real share) {
    if (!(hx_abs(share) < WHOLE_LIMIT)) {
        add_past_whole_limit(sum, share);
        return;
    }
    if (hx_abs(share) >= FINE_LIMIT) {
        const real whole = hx_rint(share);
        hx_atomic_add64(&sum->whole, to_int64(whole));
        share -= whole;
    }
    hx_atomic_add64(&sum->fine, to_int64(share * FINE_SCALE));
}

/* Every lane of the warp calls it. */
HX_FN void add_warp_to_accumulator(accumulator *sum, real share) {
    share = hx_warp_sum(share);
    if (hx_lane() == 0 && share != 0)
        add_to_accumulator(sum, share);
}

/* Clears the accumulator. An overflow gives +infinity. */
HX_FN double take_accumulator(accumulator *sum) {
    const accumulator value = *sum;
    *sum = {};
    const double total = (double)value.whole + (double)value.fine * (1.0 / (double)FINE_SCALE);
    return value.overflowed ? (double)__int_as_float(0x7f800000) : with_vast_parts(value, total);
}

/* A replica has an accumulator for each force, and then one for each state of a launch. */
HX_FN accumulator *own_accumulators(const hx_launch &launch) {
    return launch.accumulators + blockIdx.y * ACCUMULATORS;
}

/* Clears one of the replica's reciprocal energies. */
HX_FN double take_mesh_energy(const hx_launch &launch, int product, int member = blockIdx.y) {
    if (!PME)
        return 0;
    int64_t *const sum = launch.mesh_energies + member * HX_MESH_PRODUCTS + product;
    const double energy = (double)*sum / (double)((int64_t)1 << HX_MESH_ENERGY_BITS);
    *sum = 0;
    return energy;
}

/* Clears the replica's accumulators. Terms that depend on the state and the box alone are left out. */
HX_FN double take_energy(const hx_launch &launch) {
    double energy = take_mesh_energy(launch, 0);
    for (int force = 0; force < FORCES; force++)
        energy += take_accumulator(own_accumulators(launch) + force);
    return energy;
}

/* ---- Within one block of HX_REPLICA_THREADS, by a fixed tree. Every thread calls these, and gets the result. ---- */

constexpr int REPLICA_WARPS = HX_REPLICA_THREADS / HX_WARP;

/* Lane k gets warp k's value, and so on round. */
template <typename T> HX_FN T from_each_warp(T value) {
    __shared__ T sm_values[REPLICA_WARPS];
    __syncthreads(); /* an earlier call may still be reading */
    if (hx_lane() == 0)
        sm_values[hx_warp_in_block()] = value;
    __syncthreads();
    return sm_values[hx_lane() % REPLICA_WARPS];
}

template <typename T> HX_FN T block_sum(T share) {
    return hx_warp_sum<REPLICA_WARPS>(from_each_warp(hx_warp_sum(share)));
}

HX_FN real block_max(real value) {
    return hx_warp_max<REPLICA_WARPS>(from_each_warp(hx_warp_max(value)));
}

#endif
