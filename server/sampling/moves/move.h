/* A move changes replicas by other means than plain steps, and keeps their distribution. It has an amount (steps, or
 * proposals), which the engine does in calls that cannot be cut. Each type of move has a file here that fills in an
 * hx_move_type, a line in table.c, and its options in proto/run_options.def. Runs, requests, the scheduler and the
 * store know moves only through this. */
#ifndef HX_SAMPLING_MOVES_MOVE_H
#define HX_SAMPLING_MOVES_MOVE_H

#include "sampling/spec.h"
#include "sampling/work.h"

enum { HX_MOVE_COUNTERS = 6 };

/* One call of the engine, for some replicas. */
typedef struct {
    hx_context *context;
    const hx_replica_id *replicas;
    int32_t count;
    int32_t size;           /* its share of the move's amount */
    const int32_t *numbers; /* for each replica: how many calls it has had at this step count */
    void *outcomes;         /* for each replica */
} hx_move_call;

/* Of one call for one replica. */
typedef struct {
    double fixed_steps; /* in evaluations of all forces */
    double unit_steps;  /* likewise, for each unit of its size */
    double gpu_share;   /* of unit_steps, that a GPU takes */
    double unit_scans;  /* for each unit: passes over all atoms, each with a few distances */
} hx_move_cost;

typedef struct {
    /* For messages: "water exchange", "water chain", "proposals". */
    const char *name, *call_name, *unit_name;

    hx_method method;
    hx_move_cost cost;

    /* Its units are steps, which advance the step count, and in a run they are the last of each iteration. Any other
     * move comes between two steps. */
    bool takes_steps;
    int32_t most_calls; /* of one that takes no steps, at one step count */

    const char *counters[HX_MOVE_COUNTERS + 1]; /* their names, up to a NULL */
    size_t outcome_bytes;

    /* Users ask for it by options. Default sampling adds any other move, which needs neither check below. */
    bool has_options;

    /* Fills in the defaults that depend on other options. May be NULL. */
    void (*complete)(hx_run_options *options, int64_t steps_per_iteration);

    /* The move that a run makes. Its amount is 0 if there is none. */
    hx_move (*of_run)(const hx_run_spec *spec);

    /* Refuses settings that are out of range, or that the System does not allow. */
    hx_status (*check)(const hx_run_options *options, const hx_system *system, hx_error *error);

    /* Refuses an amount that does not fit a run's iterations. */
    hx_status (*check_run)(const hx_run_spec *spec, hx_error *error);

    hx_status (*queue)(const hx_move *move, const hx_move_call *call, hx_error *error);

    /* Adds one replica's outcome of one call to its counters. */
    void (*count)(const void *outcome, int32_t size, int64_t counts[HX_MOVE_COUNTERS]);
} hx_move_type;

struct hx_move {
    const hx_move_type *type;
    const hx_run_options *options;     /* they have its settings, and must outlive it */
    const hx_enhancement *enhancement; /* likewise, for one that default sampling adds */
    int64_t amount;
    int32_t call_size; /* of every call but the last; at least 1 */
    int32_t interval;  /* in a run, if it takes no steps: it comes at each positive multiple of this step count */
    uint64_t cost_key; /* equal for moves whose calls cost the same */
};

static inline int64_t hx_move_calls(const hx_move *move, int64_t amount) {
    return amount / move->call_size + (amount % move->call_size > 0);
}

#endif
