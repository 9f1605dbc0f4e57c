/* What the files of a run share: run_open.c builds it, run.c is its state machine, run_iteration.c ends an iteration,
 * run_moves.c and run_profile.c put other work among its steps, and run_output.c makes and reads checkpoints. */
#ifndef HX_SAMPLING_RUN_PRIVATE_H
#define HX_SAMPLING_RUN_PRIVATE_H

#include "engine/matrix.h"
#include "sampling/run.h"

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

typedef struct {
    int32_t chains_done;     /* at this step count */
    hx_move_counts *pending; /* [replica_count]: of this iteration */
    int32_t *numbers;        /* [replica_count] */
    /* The calls that have not been collected, and their outcomes as [call][active_count]. */
    int32_t local_calls, water_calls;
    int32_t *free_counts;
    hx_water_outcome *outcomes;
} hx_run_moves;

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

struct hx_run {
    hx_context *context;
    const hx_system *system;
    hx_run_spec spec;
    hx_state **states;    /* the spec's copy */
    int32_t *frame_atoms; /* likewise */
    hx_state_id *state_ids;
    hx_replica_id *replica_ids;
    int32_t states_added;
    int32_t replicas_added;

    hx_run_stage stage;
    hx_run_work offered;
    hx_mark mark;
    int32_t evaluations_done;
    int32_t steps_done; /* of this iteration, by the active replicas */
    int32_t rows_done;  /* of the energy matrix */
    bool stopping;
    bool closing; /* the last output has been asked for */
    bool ended;
    hx_error failure;
    int32_t failed_state;
    double clock; /* when time was last charged to a phase */

    /* The replicas that are being minimised or stepped: all, unless some have converged or some are being retried. */
    int32_t active_count;
    int32_t *active;
    hx_replica_id *active_ids;

    /* The last whole iteration is what a retry returns to, what a trajectory frame is cut from, and the portable part
     * of a checkpoint. The next is read into `incoming` while the host exchanges, and they change places if it was
     * good. Then the replicas' data in `saved` is not there until `read_mark`. */
    hx_saved_run saved;
    hx_saved_run incoming;
    hx_mark read_mark;
    bool frame_due;
    hx_mark frame_mark; /* the read_mark of the frame that is due */

    hx_run_moves moves;
    hx_run_profiler profiler;

    double *energies; /* [replica_count][state_count] */
    hx_energy_row *rows;
    int32_t *occupants;
    hx_replica_report *reports;
    hx_minimize_progress *progress;
    hx_replica_report *resumed_faults; /* faults that a checkpoint found part way through this iteration */
    int32_t *next_states;
    hx_replica_id *moved_ids;
    hx_state_id *moved_to;

    hx_run_output gathered; /* since the last output */
    hx_run_output output;
    hx_output_stage output_stage;
    bool output_wanted;
    hx_mark output_mark;
};

/* ---- run.c ---- */

void hx_run_activate(hx_run *run, int32_t replica);
hx_dynamics hx_run_dynamics(const hx_run *run, int32_t replica);

/* The step count of the active replicas, and what it will be at the run's end. */
int64_t hx_run_step(const hx_run *run);
int64_t hx_run_total_steps(const hx_run *run);

/* Puts a replica back to what `saved` has. */
hx_status hx_run_load(hx_run *run, int32_t replica, hx_error *error);

/* Starts from `saved`, with nothing on the device yet. */
hx_status hx_run_begin(hx_run *run, hx_error *error);

/* ---- run_iteration.c ---- */

void hx_run_begin_iteration(hx_run *run);
hx_status hx_run_queue_energies(hx_run *run, int32_t rows, hx_error *error);
hx_status hx_run_queue_reading(hx_run *run, hx_error *error);

/* Once the energies are in: retries, fails, or records a sample and exchanges. */
hx_status hx_run_end_iteration(hx_run *run, hx_error *error);
hx_status hx_run_cut_frame(hx_run *run, hx_error *error);
void hx_run_fail(hx_run *run, int32_t replica, const hx_replica_report *report);

/* The number of the next sample; negative during equilibration. */
int64_t hx_run_next_sample(const hx_run *run);

/* ---- run_moves.c ---- */

bool hx_run_has_moves(const hx_run *run);

/* False if memory ran out. */
bool hx_run_moves_init(hx_run *run);
void hx_run_moves_close(hx_run_moves *moves);

/* Steps, local moves or chains, whichever are next. */
void hx_run_offer_dynamics(const hx_run *run, hx_run_work *work);
hx_status hx_run_queue_local(hx_run *run, hx_part part, int32_t count, hx_error *error);
hx_status hx_run_queue_water(hx_run *run, hx_part part, int32_t count, hx_error *error);

/* Collecting takes the outcomes of all calls, which must be done, into the replicas' pending counts. A retry forgets a
 * replica's, and the end of an iteration counts them all. */
bool hx_run_must_collect_moves(const hx_run *run, bool for_output);
void hx_run_collect_moves(hx_run *run);
void hx_run_forget_moves(hx_run *run, int32_t replica);
void hx_run_count_moves(hx_run *run);

/* A run without moves saves nothing. */
size_t hx_run_moves_bytes(const hx_run *run);
void hx_run_save_moves(const hx_run *run, char *bytes);
void hx_run_restore_moves(hx_run *run, const char *bytes);

/* ---- run_profile.c ---- */

/* If a profile is due, turns an offer of steps into it, or into the steps that lead up to it. */
void hx_run_offer_profile(const hx_run *run, hx_run_work *work);
hx_status hx_run_queue_profile(hx_run *run, hx_error *error);

/* Once an iteration's energies are in. It is not sound if a replica has faulted, which may have cut its steps short. */
void hx_run_collect_profile(hx_run *run, bool is_sound);

/* ---- run_output.c ---- */

/* Empties `gathered`, without freeing it. */
void hx_run_begin_gathering(hx_run *run);
hx_status hx_run_begin_output(hx_run *run, hx_error *error);
hx_status hx_run_end_output(hx_run *run, hx_error *error);

/* Whether the engine part suits this context and goes with `saved`. */
bool hx_run_can_restore(const hx_run *run, const hx_checkpoint *checkpoint);
hx_status hx_run_restore(hx_run *run, const hx_checkpoint *checkpoint, hx_error *error);

#endif
