/* What the engine asks of each kind of force. The table is read while a System is lowered and while launches are
 * queued or captured, so it costs nothing in a step. Any operation may be NULL. */
#ifndef HX_CUDA_FORCES_FORCE_H
#define HX_CUDA_FORCES_FORCE_H

#include "engine/cuda/context/batch.h"
#include <stdio.h>

typedef enum { HX_WANT_FORCES, HX_WANT_ENERGIES } hx_wanted;

/* One evaluation of a batch. */
typedef struct {
    const hx_batch *batch;
    hx_wanted wanted;
    int32_t first_pack, end_pack;     /* which terms */
    int32_t first_i_atom, end_i_atom; /* which group pairs */
    const hx_state_picks *states;     /* of energies; an empty list is each replica's own state */
    bool of_charge_basis;             /* PME yields the products of the charge basis, and not one energy */
    bool skips_hot_kernel;            /* of energies: the displaced atoms' group pairs stand in for it */

    /* Those of the kind that is called: */
    const void *tables;       /* what its lay_out returned */
    const hx_kernel *kernels; /* in the order of its hx_force_kernels */
    CUstream stream;          /* of its branch; NULL is the workspace's */
} hx_force_call;

static inline bool hx_is_of_shadows(const hx_batch *batch) {
    return batch->launch.flags & HX_LAUNCH_SHADOWS;
}

/* An ATMForce's inner forces act on the shadows (atm.h), and all others on the replicas themselves. */
static inline bool hx_call_takes(const hx_force_call *call, int force) {
    return call->batch->context->layout.system->forces[force].in_atm == hx_is_of_shadows(call->batch);
}

/* The same for the hot kernel and PME. */
static inline bool hx_batch_takes_pairs(const hx_batch *batch) {
    return batch->context->layout.pairs_in_atm == hx_is_of_shadows(batch);
}

typedef hx_status hx_force_launches(const hx_force_call *call, hx_error *error);

/* Launches one of the kind's own kernels on its stream, and returns from the calling function on failure. */
#define HX_LAUNCH_OWN(call, kernel, ...)                                                                               \
    HX_TRY(hx_batch_launch((call)->batch, &(call)->kernels[kernel], (hx_shape){.stream = (call)->stream, __VA_ARGS__}, \
                           error))

typedef struct {
    const char *file; /* under kernels/ */
    const char *names[HX_MOST_FORCE_KERNELS];
} hx_force_kernels;

/* An evaluation queues one stage for all kinds, in the table's order, before the next stage. */
typedef enum {
    HX_STAGE_START,  /* work that should reach the card first */
    HX_STAGE_POINTS, /* points that are made from atoms, and that terms act on */
    HX_STAGE_SUM,    /* the forces or energies: most kinds need no other stage */
    HX_STAGE_FINISH, /* the pair kernel and the mesh, which the rest overlaps */
    HX_STAGES
} hx_force_stage;

typedef struct {
    /* ---- The layout ---- */
    const hx_term_force *(*terms)(const hx_force *force); /* formula terms, for the shared kernel of terms */
    const hx_pair_force *(*pairs)(const hx_force *force); /* a formula over pairs, for the shared kernels of pairs */
    /* Sets `sorted` and `wrapped` if the force needs them. A listed System is not asked. */
    void (*ask_for_sort)(hx_layout *layout, const hx_force *force);
    /* Lowers all the System's forces of this kind, which may be none. The result is the `tables` of later calls. */
    void *(*lay_out)(hx_build *build, hx_layout *layout, hx_force_kind kind);
    /* Writes its share of a state's parameters, if it took any with hx_layout_add_state_parameters. */
    void (*fill_state)(const void *tables, const hx_state *state, double *parameters);

    /* ---- The source ---- */
    void (*print_constants)(const hx_layout *layout, const void *tables, FILE *out);
    /* What only its own kernels need. It comes just before their file. */
    void (*print_formulas)(const hx_layout *layout, const void *tables, FILE *out);
    const char *replica_scratch; /* members of `struct replica`: zero at first, and in no snapshot */
    /* Its own kernels, or NULL if this System needs none. A kind with this operation rules out the single launch. */
    const hx_force_kernels *(*kernels)(const hx_layout *layout, const void *tables);

    /* ---- The launches ---- */
    hx_branch branch;
    bool (*needs_branch)(const hx_force_call *call); /* a branch that no kind needs runs on the workspace's stream */
    hx_force_launches *launches[HX_STAGES];
    bool takes_states; /* its HX_STAGE_SUM gives the energy in `states`; other kinds are the same in every state */
} hx_force_ops;

typedef struct {
    hx_force_kind kind;
    const hx_force_ops *ops;
} hx_force_entry;

extern const hx_force_entry hx_force_table[];
extern const int hx_force_table_size;

/* A force without energy has operations that are all NULL. */
const hx_force_ops *hx_force_ops_of(const hx_force *force);

/* These give NULL for a force that has none. */
const hx_term_force *hx_terms_of(const hx_force *force);
const hx_pair_force *hx_pairs_of(const hx_force *force);

/* The kernels that this System needs for an entry of the table, or NULL. */
const hx_force_kernels *hx_force_kernels_of(const hx_layout *layout, int entry);

#endif
