/* What a System's work will cost on a device, estimated before any of it is done. Work that cannot be cut into short
 * slices would hold up every other user, and is refused. Any thread may call these. */
#ifndef HX_SCHEDULER_COST_H
#define HX_SCHEDULER_COST_H

#include "sampling/moves/table.h"
#include "scheduler/crowding.h"

typedef struct {
    const char *device; /* its name */
    bool is_gpu;
    bool is_double;
    double limit_seconds; /* of work that cannot be cut */
} hx_cost_model;

typedef enum {
    HX_COST_ATOMS,
    HX_COST_TERMS,
    HX_COST_ALL_PAIRS,
    HX_COST_NEAR_PAIRS,
    HX_COST_PAIRS_DESPITE_CUTOFF,
    HX_COST_PME_GRID,
    HX_COST_EWALD_GRID,
} hx_cost_cause;

typedef struct {
    hx_cost_cause cause;
    const char *force; /* its type, or NULL */
    double count;      /* of atoms, terms, pairs or points */
    double cutoff;
    int32_t operations; /* of the force's expression, or 0 */
    double seconds;
} hx_cost_item;

/* Of one replica. */
typedef struct {
    double step_seconds;  /* one evaluation of the forces */
    double row_seconds;   /* what a row of the energy matrix adds to that, */
    double state_seconds; /* and what each of its states adds */
    hx_cost_item largest; /* of a step's parts */
} hx_cost;

/* The largest pieces of an activity's work that cannot be cut; 0 for those that it has none of. */
typedef struct {
    int32_t row_states;        /* in which one frame is evaluated */
    hx_move_list moves;        /* one call of each */
    double step_evaluations;   /* of the energy, that a step takes besides its forces, on average */
    int32_t profiled_replicas; /* whose steps are timed together */
} hx_workload;

static inline int32_t hx_row_states(int32_t state_count, int32_t nearby_states) {
    return nearby_states > 0 && nearby_states < state_count / 2 ? 2 * nearby_states + 1 : state_count;
}

/* Without a frame it is a lower bound, with no pair inside any cutoff. It takes a few milliseconds at most, and for the
 * CPU a pass over the atoms too. */
hx_cost hx_cost_estimate(const hx_cost_model *model, const hx_system *system, const hx_coordinates_view *frame);

double hx_cost_of_row(const hx_cost *cost, const hx_workload *workload);

/* Of one call. */
double hx_cost_of_move(const hx_cost_model *model, const hx_system *system, const hx_cost *cost, const hx_move *move);

/* Refuses, as HX_LIMIT_EXCEEDED, with the cause and the remedy. */
hx_status hx_cost_check(const hx_cost_model *model, const hx_system *system, const hx_cost *cost,
                        const hx_workload *workload, hx_error *error);

#endif
