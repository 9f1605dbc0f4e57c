/* The derivatives of the energy by parameters. The host cuts them into parts, and prints a struct and a kernel for each
 * (server/engine/cuda/methods/du_dp_source.c). A part writes WIDTH derivatives for each of some rows of one table: by
 * that row's own parameters, or its share of those by the globals.
 *
 * A thread takes a term or an exception. A block takes an atom, and meets all its neighbours through the search of
 * group_pairs.cuh, so each pair is evaluated from both ends. No two blocks then add to one number, and a block's own
 * sum has an order that follows from the frame alone. */
#include "methods/du_dp_records.h"
#include "nonbonded/group_pairs.cuh"
#include "physics/pair_du_dp.h"
#include "physics/spline.h"
#include "pme/grid_point.cuh"

/* One replica's parameters. */
struct parameter_source {
    const int32_t *integers;
    const real *reals, *state, *tables;

    HX_METHOD parameter_source(const hx_launch &launch, const hx_du_dp_launch &du_dp)
        : integers(du_dp.integers), reals(du_dp.reals), state(du_dp.states[blockIdx.y]),
          tables(launch.topology.reals + TABLES_AT) {}

    template <typename Table> HX_METHOD void load(int row, real *values) const {
        const int varying_index = Table::VARIES ? __ldg(integers + Table::VARYING_INDEX_AT + row) : -1;
        const real *const from = varying_index < 0 ? reals + Table::VALUES_AT + (size_t)row * Table::COLUMNS
                                                   : state + Table::STATE_AT + (size_t)varying_index * Table::COLUMNS;
        HX_UNROLL
        for (int k = 0; k < Table::COLUMNS; k++)
            values[k] = __ldg(from + k);
    }

    template <typename Table> HX_METHOD real3 charge_lj(int row) const {
        real values[3];
        load<Table>(row, values);
        return hx_real3(values[0], values[1], values[2]);
    }
};

template <typename Part> HX_FN real *du_dp_of(const hx_du_dp_launch &du_dp, int index) {
    return du_dp.out + blockIdx.y * du_dp.replica_reals + (size_t)index * Part::WIDTH;
}

/* A frame with an atom too far out to hold has no derivatives. */
HX_FN real unless_astray(const replica *self, real derivative) {
    return self->clock.astray_atom < ATOMS ? (real)__int_as_float(0x7fc00000) : derivative;
}

/* ---- Terms and exceptions ---- */

template <typename Part> HX_FN void write_term_du_dp(const hx_launch &launch, const hx_du_dp_launch &du_dp) {
    using Formula = typename Part::Formula;
    const replica *const self = own_replica(launch);
    const int index = thread_in_replica();
    if (index >= Part::COUNT)
        return;
    const parameter_source source(launch, du_dp);
    const int row = source.integers[Part::ROWS_AT + index];
    term<Part::ARITY, Part::USES_BOX, true> atoms;
    atoms.pbc = &self->pbc;
    HX_UNROLL
    for (int k = 0; k < Part::ARITY; k++) {
        const int atom = source.integers[Part::ATOMS_AT + (size_t)index * Part::ARITY + k];
        atoms.base[k] = self->base[atom];
        atoms.drift[k] = self->drift[atom];
    }
    real parameter[HX_LENGTH(true, Part::Table::COLUMNS)], derivative[Formula::DERIVATIVES];
    source.load<typename Part::Table>(row, parameter);
    Formula::evaluate(atoms, parameter, source.state, source.tables, derivative);
    HX_UNROLL
    for (int k = 0; k < Part::WIDTH; k++)
        du_dp_of<Part>(du_dp, index)[k] = unless_astray(self, derivative[Part::FIRST_DERIVATIVE + k]);
}

struct exception_formula {
    static constexpr int DERIVATIVES = 3;

    template <typename Term>
    HX_FN void evaluate(const Term &self, const real *parameter, const real *, const real *, real *derivative) {
        const real3 du_dp =
            hx_exception_du_dp(hx_real3(parameter[0], parameter[1], parameter[2]), hx_norm2(self.between(0, 1)));
        derivative[0] = du_dp.x, derivative[1] = du_dp.y, derivative[2] = du_dp.z;
    }
};

/* ---- Atoms ---- */

HX_FN real3 between_atoms(const replica *self, int from, int to, bool periodic) {
    const real3 d = displacement(self->base[from], self->drift[from], self->base[to], self->drift[to]);
    return periodic ? hx_minimum_image(&self->pbc, d) : d;
}

/* Calls visit(partner, r2, weight) for this thread's share of the neighbours of the block's atom. The block's own class
 * is one that no partner has, so that the search leaves no pair to the other end. Weights are stored doubled. */
template <typename Part, typename Visit>
HX_FN void for_partners(const replica *self, const int32_t *integers, int atom, Visit visit) {
    const int own_class = integers[Part::OWN_CLASSES_AT + blockIdx.x];
    if constexpr (SORTED) {
        __shared__ group_pair_memory sm_warps[GROUP_PAIR_WARPS];
        hx_topology tables = {};
        tables.integers = integers;
        group_pair_search<Part> search(self, tables, blockIdx.x);
        search.own_class = own_class;
        search.for_pairs(*hx_warp_uniform_shared(sm_warps + hx_warp_in_block()), [&](const group_pair &pair) {
            if (pair.weight != 0 && pair.atom != atom)
                visit(pair.atom, hx_norm2(pair.d), pair.weight / 2);
        });
    } else {
        const int32_t *const starts = integers + Part::EXCLUSION_STARTS_AT + atom;
        for (int partner = threadIdx.x; partner < ATOMS; partner += GROUP_PAIR_THREADS) {
            const int partner_class = integers[Part::CLASSES_AT + partner] & ~HX_MAY_BE_EXCLUDED;
            const int weight = integers[Part::WEIGHTS_AT + own_class * Part::CLASSES + partner_class];
            const real r2 = hx_norm2(between_atoms(self, partner, atom, false));
            if (weight != 0 && partner != atom &&
                (!Part::Pair::HAS_REACH || r2 < Part::Pair::REACH * Part::Pair::REACH) &&
                !is_listed(integers + Part::EXCLUSION_ITEMS_AT, starts[0], starts[1], partner))
                visit(partner, r2, (real)weight / 2);
        }
    }
}

/* The first thread gets the sums. */
template <int count> HX_FN void sum_over_block(real (&values)[count]) {
    __shared__ real sm_sums[GROUP_PAIR_WARPS][count];
    HX_UNROLL
    for (int k = 0; k < count; k++) {
        const real sum = hx_warp_sum(values[k]);
        if (hx_lane() == 0)
            sm_sums[hx_warp_in_block()][k] = sum;
    }
    __syncthreads();
    HX_UNROLL
    for (int k = 0; k < count; k++) {
        values[k] = sm_sums[0][k];
        for (int warp = 1; threadIdx.x == 0 && warp < GROUP_PAIR_WARPS; warp++)
            values[k] += sm_sums[warp][k];
    }
}

/* Both ends take the lower atom for particle 1, so that where a formula chooses between equals, they choose alike. */
template <typename Part> HX_FN void write_pair_du_dp(const hx_launch &launch, const hx_du_dp_launch &du_dp) {
    using Pair = typename Part::Pair;
    using Table = typename Part::Table;
    constexpr int SECOND_DERIVATIVE = Part::FIRST_DERIVATIVE == 0 ? Table::COLUMNS : Part::FIRST_DERIVATIVE;
    const replica *const self = own_replica(launch);
    const parameter_source source(launch, du_dp);
    const int atom = source.integers[Part::ATOMS_AT + blockIdx.x];
    real sums[Part::WIDTH] = {};
    for_partners<Part>(self, source.integers, atom, [&](int partner, real r2, real weight) {
        const real inverse_r = hx_rsqrt_or_zero(r2), r = r2 * inverse_r;
        real parameter[HX_LENGTH(true, 2 * Table::COLUMNS)], derivative[Part::Formula::DERIVATIVES];
        source.load<Table>(min(atom, partner), parameter);
        source.load<Table>(max(atom, partner), parameter + Table::COLUMNS);
        Part::Formula::evaluate(r, parameter, source.state, source.tables, derivative);
        if (Pair::SWITCH >= 0)
            weight = hx_switched(hx_pair_make(weight, 0), r, inverse_r, Pair::SWITCH, 1 / (Pair::REACH - Pair::SWITCH))
                         .energy;
        HX_UNROLL
        for (int k = 0; k < Part::WIDTH; k++)
            sums[k] = hx_fma(
                weight, atom < partner ? derivative[Part::FIRST_DERIVATIVE + k] : derivative[SECOND_DERIVATIVE + k],
                sums[k]);
    });
    sum_over_block(sums);
    HX_UNROLL
    for (int k = 0; k < Part::WIDTH; k++)
        if (threadIdx.x == 0)
            du_dp_of<Part>(du_dp, blockIdx.x)[k] = unless_astray(self, sums[k]);
}

HX_FN real spline_weight(real fraction, int point) {
    real weights[HX_SPLINE_ORDER], weight = 0;
    hx_spline_weights(fraction, weights);
    HX_UNROLL
    for (int k = 0; k < HX_SPLINE_ORDER; k++)
        weight = k == point ? weights[k] : weight;
    return weight;
}

/* This thread's share of the mesh's potential at an atom: a point of its stencil. */
HX_FN real mesh_potential(const hx_launch &launch, const replica *self, int atom) {
    constexpr int ORDER = HX_SPLINE_ORDER;
    const real *const grid = launch.mesh_potentials + (size_t)blockIdx.y * MESH_X * MESH_Y * MESH_Z;
    const grid_point first = locate(self->pbc, xyz(self->sorted_xq[self->base[atom].tag]));
    real potential = 0;
    for (int point = threadIdx.x; point < ORDER * ORDER * ORDER; point += GROUP_PAIR_THREADS) {
        const int x = point / (ORDER * ORDER), y = point / ORDER % ORDER, z = point % ORDER;
        const real weight = spline_weight(first.fraction.x, x) * spline_weight(first.fraction.y, y) *
                            spline_weight(first.fraction.z, z);
        const int at = ((first.x + x) % MESH_X * MESH_Y + (first.y + y) % MESH_Y) * MESH_Z + (first.z + z) % MESH_Z;
        potential = hx_fma(weight, grid[at], potential);
    }
    return potential;
}

template <typename Part> HX_FN void write_particle_du_dp(const hx_launch &launch, const hx_du_dp_launch &du_dp) {
    using Pair = typename Part::Pair;
    using Table = typename Part::Table;
    const replica *const self = own_replica(launch);
    const parameter_source source(launch, du_dp);
    const int atom = source.integers[Part::ATOMS_AT + blockIdx.x];
    const real3 own = source.charge_lj<Table>(atom);
    const hx_pair_rule rule = {Part::ALPHA, Part::CURVATURE, Part::SHIFT, Pair::SWITCH, Part::INVERSE_SWITCH_WIDTH};
    real3 total = hx_real3(0, 0, 0);
    for_partners<Part>(self, source.integers, atom, [&](int partner, real r2, real) {
        const real3 other = source.charge_lj<Table>(partner);
        total = hx_add_partner(total, hx_pair_du_dp(&rule, (own.y + other.y) / 2, r2), other.x, hx_sqrt(other.z));
    });
    if constexpr (PME) {
        const int32_t *const starts = source.integers + Part::EXCLUSION_STARTS_AT + atom;
        for (int item = starts[0] + threadIdx.x; item < starts[1]; item += GROUP_PAIR_THREADS) {
            const int partner = source.integers[Part::EXCLUSION_ITEMS_AT + item];
            const real r2 = hx_norm2(between_atoms(self, partner, atom, Part::EXCEPTIONS_USE_BOX));
            total.x += hx_excluded_potential(source.charge_lj<Table>(partner).x, r2, rule.alpha);
        }
        total.x += mesh_potential(launch, self, atom);
    }
    real sums[3] = {total.x, total.y, total.z};
    sum_over_block(sums);
    const real3 result = hx_particle_du_dp(hx_real3(sums[0], sums[1], sums[2]), own.x, hx_sqrt(own.z), rule.alpha);
    for (int k = 0; threadIdx.x == 0 && k < 3; k++)
        du_dp_of<Part>(du_dp, blockIdx.x)[k] = unless_astray(self, component(result, k));
}

#define HX_DU_DP_KERNEL(number, write)                                                                                 \
    HX_KERNEL(GROUP_PAIR_THREADS) du_dp_##number(HX_ARGUMENT(hx_launch) launch, HX_ARGUMENT(hx_du_dp_launch) du_dp) {  \
        write<part_##number>(launch, du_dp);                                                                           \
    }
