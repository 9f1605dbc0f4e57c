/* Constraint networks of any shape. The host packs them into constraint blocks, and a block of HX_REPLICA_THREADS takes
 * a constraint block. To the integrator and the minimiser each thread's few atoms look like any other group
 * (constraint_group.cuh), but `project` and `correct` are the work of the whole block: conjugate gradients on the
 * constraints' multipliers.
 *
 * Each thread also keeps a few constraints in registers. Atoms and constraints pass vectors to each other through one
 * buffer, which is in shared memory if it fits. An iteration so costs a few barriers, and no dependent load. */
#ifndef HX_INTEGRATE_CONSTRAINT_BLOCK_CUH
#define HX_INTEGRATE_CONSTRAINT_BLOCK_CUH

#include "integrate/constraint_group.cuh"

/* Entry 0 of the buffer is zero, and stands for no constraint. Atoms and constraints are numbered from 1. */
constexpr int BUFFER_ENTRIES =
    1 + (CONSTRAINT_BLOCK_DEPTH > EDGE_DEPTH ? CONSTRAINT_BLOCK_DEPTH : EDGE_DEPTH) * HX_REPLICA_THREADS;
constexpr bool BUFFER_IS_SHARED = BUFFER_ENTRIES * sizeof(real3) <= 44 * 1024;

HX_FN real3 *constraint_block_buffer(replica *self, int start_in_replica) {
    __shared__ real3 sm_buffer[BUFFER_IS_SHARED ? BUFFER_ENTRIES : 1];
    return BUFFER_IS_SHARED ? sm_buffer : self->constraint_block_buffers + start_in_replica;
}

/* A thread's spare ones join an atom to itself, and have no weight. */
struct constraint_edge {
    int to, from; /* entries of the buffer */
    real3 vector;
    real length2;
    real weight; /* the inverse of its diagonal element */
};

/* More than a few would not stay in registers, and would only take long to compile. */
#ifdef __CUDA_ARCH__
#define HX_FOR_EDGES(k) _Pragma("unroll (EDGE_DEPTH <= 12 ? EDGE_DEPTH : 4)") for (int k = 0; k < EDGE_DEPTH; k++)
#else
#define HX_FOR_EDGES(k) for (int k = 0; k < EDGE_DEPTH; k++)
#endif

struct constraint_block_group : group_atoms<CONSTRAINT_BLOCK_DEPTH> {
    static constexpr int MOST_ROUNDS = 200, MOST_ITERATIONS = 1000;
    static constexpr int HELD_EDGES = 4; /* of an atom: a carbon's four bonds. Any more are read from memory. */
    typedef real edge_values[EDGE_DEPTH];

    const int32_t *integers;
    real3 *buffer;
    int first_member, first_edge; /* the constraint block's, in the lists of all constraint blocks */
    int atom_count, edge_count;
    constraint_edge edges[EDGE_DEPTH];
    int held_edges[SIZE][HELD_EDGES]; /* twice the entry, plus 1 at the edge's `from` end */
    mutable int first_unsolved;       /* the lowest atom of a network that has not converged */

    HX_METHOD constraint_block_group(const hx_topology &topology, replica *self, const atom_arrays &arrays,
                                     int constraint_block)
        : integers(topology.integers) {
        const int32_t *const starts = integers + CONSTRAINT_BLOCK_STARTS_AT + 2 * constraint_block;
        first_member = starts[0];
        first_edge = starts[1];
        atom_count = starts[2] - first_member;
        edge_count = starts[3] - first_edge;
        buffer = constraint_block_buffer(self, first_member + first_edge + constraint_block);
        HX_UNROLL
        for (int k = 0; k < SIZE; k++) {
            atom[k] = own(k) < atom_count ? integers[NETWORK_ATOMS_AT + first_member + own(k)] : -1;
            HX_UNROLL
            for (int n = 0; n < HELD_EDGES; n++)
                held_edges[k][n] = n < degree(k) ? listed_edge(k, n) : 0;
        }
        fetch(arrays, 0);
        HX_FOR_EDGES(k) {
            edges[k] = own(k) < edge_count ? load_edge(topology, arrays, first_edge + own(k))
                                           : constraint_edge{0, 0, {1, 0, 0}, 1, 0};
        }
    }

    /* Which of the constraint block's atoms, or constraints, is this thread's k-th. */
    HX_METHOD static int own(int k) { return threadIdx.x + k * HX_REPLICA_THREADS; }

    HX_METHOD int degree(int k) const {
        const int32_t *const starts = integers + ATOM_EDGE_STARTS_AT + first_member + own(k);
        return has(k) ? starts[1] - starts[0] : 0;
    }

    HX_METHOD int listed_edge(int k, int n) const {
        const int item = integers[ATOM_EDGE_STARTS_AT + first_member + own(k)] + n;
        return integers[ATOM_EDGES_AT + item] + 2 * (1 - first_edge);
    }

    HX_METHOD constraint_edge load_edge(const hx_topology &topology, const atom_arrays &arrays, int edge) const {
        const int32_t *const members = integers + EDGES_AT + 3 * edge;
        const int to = integers[NETWORK_ATOMS_AT + members[0]], from = integers[NETWORK_ATOMS_AT + members[1]];
        const real3 vector = displacement(arrays.base[from], arrays.drift[from], arrays.base[to], arrays.drift[to]);
        const real length = topology.reals[EDGE_LENGTHS_AT + edge];
        return {1 + members[0] - first_member, 1 + members[1] - first_member, vector, length * length,
                hx_div(1, hx_norm2(vector) * (topology.inverse_masses[to] + topology.inverse_masses[from]))};
    }

    HX_METHOD int lowest_atom() const { return first_unsolved; }

    HX_METHOD real largest(real value) const { return block_max(value); }

    /* ---- Between atoms and constraints. A barrier must lie between the buffer's last readers and a writer. ---- */

    HX_METHOD void write_atoms(const real3 (&vectors)[SIZE]) const {
        HX_UNROLL
        for (int k = 0; k < SIZE; k++)
            if (has(k))
                buffer[1 + own(k)] = vectors[k];
        if (threadIdx.x == 0)
            buffer[0] = hx_real3(0, 0, 0);
        __syncthreads();
    }

    HX_METHOD real3 across(int k) const { return hx_sub(buffer[edges[k].to], buffer[edges[k].from]); }

    HX_METHOD real3 add_impulse(real3 sum, int listed) const {
        return hx_add_scaled(sum, buffer[listed >> 1], listed & 1 ? -1 : 1);
    }

    /* What impulses along the constraints do to the thread's atoms. Returns their share of impulses . A impulses. */
    HX_METHOD real respond(const edge_values &impulses, real3 (&responses)[SIZE]) const {
        HX_FOR_EDGES(k) {
            if (own(k) < edge_count)
                buffer[1 + own(k)] = hx_scale(edges[k].vector, impulses[k]);
        }
        __syncthreads();
        real curvature = 0;
        HX_UNROLL
        for (int k = 0; k < SIZE; k++) {
            real3 sum = hx_real3(0, 0, 0);
            HX_UNROLL
            for (int n = 0; n < HELD_EDGES; n++)
                sum = add_impulse(sum, held_edges[k][n]);
            for (int n = HELD_EDGES; MOST_EDGES_OF_AN_ATOM > HELD_EDGES && n < degree(k); n++)
                sum = add_impulse(sum, listed_edge(k, n));
            responses[k] = hx_scale(sum, inverse_mass[k]);
            curvature += hx_dot(responses[k], sum);
        }
        return curvature;
    }

    /* ---- The solver ---- */

    /* Over the constraint's squared length; a NaN counts as huge. */
    HX_METHOD real relative(const edge_values &residuals, int k) const {
        return hx_min(hx_div(hx_abs(residuals[k]), edges[k].length2), HX_FIRE_OVERFLOW);
    }

    HX_METHOD real worst_of(const edge_values &residuals) const {
        real worst = 0;
        HX_FOR_EDGES(k) {
            worst = hx_max(worst, relative(residuals, k));
        }
        return block_max(worst);
    }

    /* Changes `vectors` so that each constraint's difference in them, times its own vector, grows by its residual. */
    HX_METHOD void solve(edge_values &residuals, real goal, real3 (&vectors)[SIZE]) const {
        edge_values directions = {};
        real last_size = 1;
        for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
            real size = 0;
            HX_FOR_EDGES(k) {
                size = hx_fma(residuals[k] * residuals[k], edges[k].weight, size);
            }
            size = block_sum(size);
            HX_FOR_EDGES(k) {
                directions[k] = hx_fma(residuals[k], edges[k].weight, hx_div(size, last_size) * directions[k]);
            }
            last_size = size;
            real3 responses[SIZE];
            const real curvature = block_sum(respond(directions, responses));
            /* Redundant constraints have directions in which nothing responds. */
            if (!(curvature > (MIXED ? (real)1e-5 : (real)1e-9) * size))
                return;
            const real stride = hx_div(size, curvature);
            write_atoms(responses);
            HX_UNROLL
            for (int k = 0; k < SIZE; k++)
                vectors[k] = hx_add_scaled(vectors[k], responses[k], stride);
            bool is_short = false;
            HX_FOR_EDGES(k) {
                residuals[k] = hx_fma(-stride, hx_dot(edges[k].vector, across(k)), residuals[k]);
                is_short |= !(hx_abs(residuals[k]) <= goal * edges[k].length2);
            }
            if (!__syncthreads_or(is_short))
                return;
        }
    }

    HX_METHOD void project(real3 (&vectors)[SIZE]) const {
        edge_values residuals;
        __syncthreads();
        write_atoms(vectors);
        HX_FOR_EDGES(k) {
            residuals[k] = -hx_dot(edges[k].vector, across(k));
        }
        solve(residuals, (MIXED ? (real)2e-6 : (real)1e-10) * worst_of(residuals), vectors);
    }

    /* The equations are linear only to about a tenth, so each round solves them no better than that. */
    HX_METHOD bool correct(const real3 (&moves)[SIZE], real tolerance, real3 (&corrections)[SIZE]) const {
        tolerance = hx_max(tolerance, 4 * HX_EPSILON);
        HX_UNROLL
        for (int k = 0; k < SIZE; k++)
            corrections[k] = hx_real3(0, 0, 0);
        edge_values residuals;
        real worst = 0;
        __syncthreads();
        for (int round = 0;; round++) {
            real3 corrected[SIZE];
            HX_UNROLL
            for (int k = 0; k < SIZE; k++)
                corrected[k] = hx_add(moves[k], corrections[k]);
            write_atoms(corrected);
            HX_FOR_EDGES(k) {
                const real3 vector = edges[k].vector, change = across(k);
                const real old_error = hx_norm2(vector) - edges[k].length2;
                residuals[k] = (real)-0.5 * (old_error + hx_dot(change, hx_add_scaled(change, vector, 2)));
            }
            worst = worst_of(residuals);
            if (round > 0 && worst <= tolerance)
                return true;
            if (worst >= HX_FIRE_OVERFLOW || round == MOST_ROUNDS)
                break;
            solve(residuals, (real)0.1 * worst, corrections);
        }
        /* One network that fails spoils the sums of its whole constraint block, so the worst of them takes the blame.
         */
        int lowest = ATOMS;
        HX_FOR_EDGES(k) {
            if (own(k) < edge_count && relative(residuals, k) == worst)
                lowest = min(lowest, integers[EDGES_AT + 3 * (first_edge + own(k)) + 2]);
        }
        first_unsolved = -(int)block_max((real)-lowest);
        return false;
    }
};

#undef HX_FOR_EDGES

/* Visits the threads' groups: small ones, or with `in_constraint_blocks` the block's constraint block. */
template <bool in_constraint_blocks, typename Visit>
HX_FN void with_own_group(const hx_topology &topology, replica *self, const atom_arrays &arrays, Visit visit) {
    if constexpr (in_constraint_blocks) {
        constraint_block_group group(topology, self, arrays, blockIdx.x);
        visit(group);
    } else {
        with_group(topology, arrays, thread_in_replica(), visit);
    }
}

/* Makes the kernels `name` and `name`_constraint_blocks from name_own<in_constraint_blocks>. */
#define HX_GROUP_KERNELS(name)                                                                                         \
    HX_KERNEL(HX_GROUP_THREADS) name(HX_ARGUMENT(hx_launch) launch) {                                                  \
        name##_own<false>(launch);                                                                                     \
    }                                                                                                                  \
    HX_KERNEL(HX_REPLICA_THREADS) name##_constraint_blocks(HX_ARGUMENT(hx_launch) launch) {                            \
        if constexpr (CONSTRAINT_BLOCKS > 0)                                                                           \
            name##_own<(CONSTRAINT_BLOCKS > 0)>(launch);                                                               \
    }

#endif
