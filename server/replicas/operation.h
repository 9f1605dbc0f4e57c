/* What a client asks of replicas, as an activity for their worker. The caller has the replicas' turn, and provides all
 * the memory: the arrays below have an entry for each replica unless they say otherwise. */
#ifndef HX_REPLICAS_OPERATION_H
#define HX_REPLICAS_OPERATION_H

#include "engine/matrix.h"
#include "engine/neighbours.h"
#include "inputs/inputs.h"
#include "proto/run_options.h"
#include "replicas/replica_set.h"
#include "sampling/moves/mover.h"

typedef enum {
    HX_OPERATION_CREATE,
    HX_OPERATION_WRITE,
    HX_OPERATION_READ,
    HX_OPERATION_EVALUATE,
    HX_OPERATION_MATRIX,
    HX_OPERATION_STEP, /* followed by the matrix, if there is room for `energies` */
    HX_OPERATION_MINIMIZE,
    HX_OPERATION_EXCHANGE,
    HX_OPERATION_PROFILE,
    HX_OPERATION_MOVE, /* followed by the matrix, as a step is */
    HX_OPERATION_SEARCH,
} hx_operation_kind;

typedef struct {
    hx_activity activity;
    hx_operation_kind kind;
    hx_replica_set *replica_set;
    hx_replica_set *asked; /* whose states are meant by `states` */
    int32_t count;
    hx_replica **replicas;

    /* Writing: the state to move each replica to. Evaluating: the state to take it in. NULL: its own.
     * A matrix: its [state_count] columns; NULL: all. */
    int32_t *states;
    int32_t state_count;
    int32_t nearby_states; /* of a matrix over the whole of its own ladder; 0: all */

    /* Creating and writing. */
    hx_coordinates coordinates;
    hx_dynamics *dynamics; /* or NULL */
    int64_t *step_counts;  /* or NULL */
    bool thermalize;
    bool constrain;

    int64_t steps;
    double tolerance;
    int32_t max_evaluations;
    int64_t round;
    hx_run_options move_options;
    hx_mover mover;            /* with room for all its calls, whose outcomes it keeps */
    hx_neighbour_query search; /* its max_pairs is for all the replicas together */

    /* Results, each NULL if it is not wanted. A write also needs room for the vectors that it reads or draws. */
    double *positions, *velocities, *forces;
    double *energies; /* of a matrix: [count][state_count], as the next */
    double *reduced_energies;
    double *by_force;
    hx_profile profile;
    hx_neighbours *neighbours; /* the caller frees each */

    /* Room to work in. */
    hx_replica_id *ids;
    hx_state_id *state_ids; /* [count] or [state_count], whichever is more */
    hx_replica_data *data;
    hx_replica_report *reports;
    hx_query *queries;
    hx_minimize_progress *progress;
    hx_energy_row *rows; /* of a matrix */

    /* Only the worker's thread uses these. */
    int stage;
    bool is_cut_short; /* `stage` then counts the stages that tidy up */
    bool was_minimizing;
    int64_t cursor;
    int64_t listed_pairs;
    hx_charge pair_charge; /* for those; whoever takes the results releases it */
    hx_profile slice_profile;
    int32_t slice_steps; /* that it is of, until it is added in */
    bool slice_is_awaited;
} hx_operation;

/* Whether a write gives the replicas anything that hx_context_write must carry. */
bool hx_operation_rewrites(const hx_operation *operation);

/* `done` is called with the activity's task. */
void hx_operation_submit(hx_operation *operation, void (*done)(hx_task *));

#endif
