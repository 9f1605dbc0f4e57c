/* The collective variables of a CustomCVForce, as one block of STRUCTURE_THREADS finds them and applies their forces.
 *
 * The host prints a struct for each variable and for each force (server/engine/cuda/forces/collective.c). A variable of
 * up to 32 terms goes to one warp, so that several such run side by side. The whole block strides over any other. */
#ifndef HX_FORCES_COLLECTIVE_CUH
#define HX_FORCES_COLLECTIVE_CUH

#include "forces/structure.cuh"
#include "forces/term_atoms.cuh"
#include "physics/table.h"

/* In shared memory, by the variable's index in its force. */
struct variable_values {
    real values[MOST_VARIABLES], derivatives[MOST_VARIABLES];
    hx_structure_fit fits[MOST_VARIABLES];
};

/* Every thread of the block calls `measure`, which leaves the value for the next barrier to publish, and `push`. */

template <typename Structure> struct structure_variable {
    static constexpr int INDEX = Structure::INDEX;
    static constexpr bool VARIES = false;

    HX_FN void measure(const hx_launch &launch, const state *, variable_values *sm_found) {
        fit_structure(open_structure(launch, Structure::record()), &sm_found->fits[INDEX]);
        if (threadIdx.x == 0)
            sm_found->values[INDEX] = sm_found->fits[INDEX].value;
    }

    HX_FN void push(const hx_launch &launch, const state *, const variable_values *sm_found) {
        push_structure(open_structure(launch, Structure::record()), &sm_found->fits[INDEX],
                       sm_found->derivatives[INDEX], forces_of(own_replica(launch), launch));
    }
};

/* Atoms and parameters are stored column by column. An index past the atoms is a centroid. */
template <typename Terms> struct term_variable {
    static constexpr int INDEX = Terms::INDEX;
    static constexpr bool VARIES = Terms::VARIES, IN_ONE_WARP = Terms::COUNT <= HX_WARP;

    HX_FN bool takes_part(void) { return !IN_ONE_WARP || hx_warp_in_block() == INDEX % STRUCTURE_WARPS; }

    /* Calls visit(term, energy) for this thread's share. */
    template <bool for_energy, typename Visit>
    HX_FN void for_own_terms(const hx_launch &launch, const state *in, Visit visit) {
        const replica *const self = own_replica(launch);
        const hx_topology &topology = launch.topology;
        for (int index = IN_ONE_WARP ? hx_lane() : threadIdx.x; index < Terms::COUNT; index += STRUCTURE_THREADS) {
            term<Terms::ARITY, Terms::USES_BOX, for_energy> own;
            own.pbc = &self->pbc;
            HX_UNROLL
            for (int k = 0; k < Terms::ARITY; k++) {
                const int atom =
                    Terms::FIRST_POINT + __ldg(topology.integers + Terms::ATOMS_AT + k * Terms::COUNT + index);
                own.base[k] = self->base[atom];
                own.drift[k] = self->drift[atom];
                own.force[k] = hx_real3(0, 0, 0);
            }
            real parameter[HX_LENGTH(true, Terms::PARAMETERS)];
            HX_UNROLL
            for (int k = 0; k < Terms::PARAMETERS; k++)
                parameter[k] = __ldg(topology.reals + Terms::PARAMETERS_AT + k * Terms::COUNT + index);
            const real energy = Terms::evaluate(own, parameter, in->global, topology.reals + TABLES_AT);
            visit(own, energy);
        }
    }

    HX_FN void measure(const hx_launch &launch, const state *in, variable_values *sm_found) {
        if (!takes_part())
            return;
        real sum[1] = {0};
        for_own_terms<true>(launch, in, [&](const auto &, real energy) { sum[0] += energy; });
        if (IN_ONE_WARP)
            sum[0] = hx_warp_sum(sum[0]);
        else
            sum_over_structure_block(sum);
        if ((IN_ONE_WARP ? hx_lane() : (int)threadIdx.x) == 0)
            sm_found->values[INDEX] = sum[0];
    }

    HX_FN void push(const hx_launch &launch, const state *in, const variable_values *sm_found) {
        if (!takes_part())
            return;
        const force_sums sums = forces_of(own_replica(launch), launch);
        const real derivative = sm_found->derivatives[INDEX];
        for_own_terms<false>(launch, in, [&](const auto &own, real) {
            HX_UNROLL
            for (int k = 0; k < Terms::ARITY; k++)
                if (force_size(own.force[k]) != 0)
                    add_force(sums, own.base[k].tag, hx_scale(own.force[k], derivative));
        });
    }
};

/* The variables that a force's formula reads. */
template <typename... Variables> struct variable_list {
    static constexpr bool ANY_VARIES = (false || ... || Variables::VARIES);

    /* Those that read a global, or the others. It ends in a barrier. */
    template <bool varying> HX_FN void measure(const hx_launch &launch, const state *in, variable_values *sm_found) {
        ((Variables::VARIES == varying ? Variables::measure(launch, in, sm_found) : void()), ...);
        __syncthreads();
    }

    HX_FN void push(const hx_launch &launch, const state *in, const variable_values *sm_found) {
        ((sm_found->derivatives[Variables::INDEX] != 0 ? Variables::push(launch, in, sm_found) : void()), ...);
    }
};

/* Calls visit(force) for the one at an index. */
template <typename... Forces> struct collective_list {
    template <typename Visit> HX_FN void with_force(int index, Visit visit) {
        ((index-- == 0 ? visit(Forces()) : void()), ...);
    }
};

#endif
