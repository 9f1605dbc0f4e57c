/* What a run holds, and the small operations on its walkers and states. The rest of the driver, and the samplers, are
 * built on this. */
#ifndef HX_SAMPLING_DRIVER_CORE_H
#define HX_SAMPLING_DRIVER_CORE_H

#include "sampling/image_watch.h"
#include "sampling/moves/mover.h"
#include "sampling/moves/table.h"
#include "sampling/samplers/sampler.h"

typedef enum {
    HX_STAGE_MINIMIZING,
    HX_STAGE_STEPPING,
    HX_STAGE_MEASURING,
    HX_STAGE_MEASURED, /* lasts until the next call of hx_run_next */
    /* In these the run waits for `mark`, and no output begins. */
    HX_STAGE_AWAITING_PROGRESS,
    HX_STAGE_AWAITING_MINIMA,
    HX_STAGE_AWAITING_MOVES,
    HX_STAGE_AWAITING_ENERGIES,
} hx_run_stage;

typedef enum { HX_OUTPUT_NONE, HX_OUTPUT_ON_DEVICE, HX_OUTPUT_READY } hx_output_stage;

/* For schedule.c. */
typedef struct {
    int count;
    hx_mover movers[HX_MOST_MOVE_TYPES];
    int32_t calls_made[HX_MOST_MOVE_TYPES]; /* at this step count */
    int32_t plain_steps;                    /* at the start of each iteration, before the steps that moves take */
    int64_t (*pending)[HX_MOVE_COUNTERS];   /* [walkers][count]: the counts of this iteration */
} hx_run_moves;

/* For profile.c. */
typedef struct {
    /* From the end of the first iteration since the run was opened. */
    double began;
    int64_t first_step;
    bool is_new; /* it had no samples */
    int32_t quantum;

    int32_t stretches;
    int32_t pending_steps; /* of the one that has not been collected */
    hx_profile pending;
    int64_t steps;
    hx_profile mean;
} hx_run_profiler;

/* For companions.c. */
typedef enum { HX_COMPANION_IDLE, HX_COMPANION_STEPPING, HX_COMPANION_FAULTED } hx_companion_stage;

typedef struct {
    hx_companion_stage stage;
    hx_replica_id id;   /* while it is stepping */
    int64_t first_step; /* unless it is idle */
} hx_companion;

typedef struct {
    int32_t count;
    hx_companion *items;
    bool wait;              /* at the iteration's end, while walkers are retried */
    hx_replica_id *offered; /* the active walkers, and then those that step with them */
    void *sampler_data;     /* for a sampler that builds on another, which has the run's */
} hx_run_companions;

typedef struct {
    int32_t count;
    int32_t *walkers; /* ascending */
    hx_replica_id *ids;
} hx_walker_list;

typedef struct {
    hx_state *state; /* NULL: there is none */
    hx_state_id id;
} hx_replaced_state;

struct hx_run {
    hx_arena *arena; /* has all the arrays that last as long as the run */
    bool lacks_memory;
    hx_context *context;
    const hx_system *system;
    hx_run_spec spec;
    const hx_sampler_type *sampler;
    void *sampler_data;

    /* The spec's states, then the sampler's own. Each is NULL until it is in the context. */
    int32_t state_count;
    hx_state **states;
    hx_state_id *state_ids;
    hx_replaced_state *replaced; /* each state's predecessor, which queued work may still name */

    int32_t walker_count;
    hx_replica_id *walker_ids; /* HX_NONE while a walker is out of use */
    hx_state_id *assigned;     /* the state that the context has each walker in */
    int32_t *origins;          /* the walker whose minimum each starts from; only those are minimised */
    hx_walker_list live;       /* all that are in use */
    hx_walker_list active;     /* those being minimised or stepped: all, unless some have converged or are retried */

    hx_run_stage stage;
    hx_run_work offered;
    hx_mark mark;
    int32_t evaluations_done;
    int32_t steps_done; /* of this iteration, by the active walkers */
    int32_t rows_done;  /* of the energy matrix */
    bool stopping;
    bool closing; /* the last output has been asked for */
    bool ended;
    hx_error failure;
    int32_t failed_state;
    double clock; /* when time was last charged to a phase */

    /* The last whole iteration is what a retry returns to, what a trajectory frame is cut from, and the portable part
     * of a checkpoint. The next is read into `incoming` while the host exchanges, and they change places if it was
     * good. Then the walkers' data in `saved` is not there until `read_mark`. */
    hx_saved_run saved;
    hx_saved_run incoming;
    hx_mark read_mark;
    bool observation_due;
    hx_mark observation_mark; /* the read_mark of the iteration that is to be observed */

    hx_run_moves moves;
    hx_run_companions companions;
    hx_run_profiler profiler;
    hx_image_watch image_watch;

    hx_energy_row *rows;               /* in the order of `live` */
    hx_replica_report *listed_reports; /* in the order of the list that they were asked for */
    hx_minimize_progress *progress;    /* likewise */
    hx_replica_report *reports;        /* by walker, at the end of an iteration */
    hx_replica_report *resumed_faults; /* that a checkpoint found part way through this iteration */
    hx_replica_id *moved_ids;
    hx_state_id *moved_to;

    hx_run_output gathered; /* since the last output */
    hx_run_output output;
    hx_output_stage output_stage;
    bool output_wanted;
    hx_mark output_mark;
};

/* Zeroed, and freed with the run. It notes a failure, so that a list of these needs one hx_run_check_memory. */
void *hx_run_allocate(hx_run *run, size_t count, size_t size);
#define HX_RUN_ALLOCATE(run, array, count) ((array) = hx_run_allocate(run, (size_t)(count), sizeof *(array)))
hx_status hx_run_check_memory(const hx_run *run, hx_error *error);

static inline hx_status hx_run_refuse_checkpoint(hx_error *error) {
    return hx_fail(error, HX_STORAGE_FAILED, "the checkpoint does not belong to this run");
}

/* ---- Time ---- */

/* The step count of the active walkers, and what it will be at the run's end. */
static inline int64_t hx_run_step(const hx_run *run) {
    return run->saved.iterations * run->spec.steps_per_iteration + run->steps_done;
}

static inline int64_t hx_run_total_steps(const hx_run *run) {
    return (run->spec.equilibration_iterations + run->spec.iterations) * run->spec.steps_per_iteration;
}

/* The number of the next sample; negative during equilibration. */
static inline int64_t hx_run_next_sample(const hx_run *run) {
    return run->saved.iterations - run->spec.equilibration_iterations;
}

hx_run_phase hx_run_current_phase(const hx_run *run);

/* Goes to a stage that waits for all that has been queued. */
hx_status hx_run_await(hx_run *run, hx_run_stage stage, hx_error *error);

/* Back to the iteration's first step: with no walker active, or with all. */
void hx_run_rewind_iteration(hx_run *run);
void hx_run_begin_iteration(hx_run *run);

/* ---- States ---- */

/* Takes `state` in any case, as one of the sampler's own. Walkers that are in its predecessor move to it at the end of
 * the iteration. Call it at most once an iteration for each index. */
hx_status hx_run_set_state(hx_run *run, int32_t index, hx_state *state, hx_error *error);

/* ---- Walkers ---- */

hx_dynamics hx_run_dynamics(const hx_run *run, int32_t walker);
void hx_run_activate(hx_run *run, int32_t walker);

/* Fills run->live from the walkers that are in the context. */
void hx_run_list_live(hx_run *run);

/* Puts a walker into the context, with no data yet; and takes one out. */
hx_status hx_run_add_walker(hx_run *run, int32_t walker, int32_t state, hx_error *error);
void hx_run_remove_walker(hx_run *run, int32_t walker);

/* Puts a walker back to what `saved` has. */
hx_status hx_run_load(hx_run *run, int32_t walker, hx_error *error);

/* For a sampler's end_iteration: brings an unused walker into use, as a copy of what `saved` has of another. */
hx_status hx_run_clone_walker(hx_run *run, int32_t walker, int32_t original, int32_t state, hx_error *error);

#endif
