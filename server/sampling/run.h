/* A whole run: replica exchange over a ladder, plain dynamics of copies of one state, or another sampler's work.
 *
 * A run constrains and minimises each state, draws velocities, and then repeats iterations of steps, moves and
 * energies. Its sampler (samplers/sampler.h) ends each. It never waits for the device and stores nothing. Its owner
 * drives it, from the context's thread:
 *
 *     for (;;) {
 *         hx_run_next(run, &work, error);
 *         if (hx_run_take_output(run, &output))
 *             commit the output, then hx_run_output_close;
 *         if (work.kind == HX_WORK_END)
 *             break;
 *         if (work.kind == HX_WORK_WAIT)
 *             do something else until work.mark is reached;
 *         else
 *             hx_run_queue(run, all of work.replicas, as much of work.amount as fits a slice, error);
 *     }
 *
 * Results do not depend on the slices, on checkpoints, or on stopping and resuming. To pause, cancel or evict a run,
 * stop it, drive it to its end and close it. To go on, or to extend a finished run, resume from its last checkpoint. */
#ifndef HX_SAMPLING_RUN_H
#define HX_SAMPLING_RUN_H

#include "sampling/checkpoint.h"
#include "sampling/samples.h"
#include "sampling/spec.h"
#include "sampling/warnings.h"
#include "sampling/work.h"

typedef struct hx_run hx_run;

/* hx_run_spec_check, and the checks of the run's moves. It needs no device, and may take time in proportion to the
 * System's size. */
hx_status hx_run_check(const hx_run_spec *spec, hx_error *error);

/* The most that a run puts into its context. */
typedef struct {
    int32_t replicas;
    int32_t states;
    int32_t row_states;      /* in which one walker is evaluated */
    double step_evaluations; /* of the energy, that a step takes besides its forces, on average */
} hx_run_size;

hx_run_size hx_run_size_of(const hx_run_spec *spec);

/* Where every replica starts. Velocities are drawn afresh, unless there is one sampled state, it is not minimised, and
 * some that are not zero are given here. */
typedef struct {
    const double *positions;
    const double *velocities; /* or NULL */
    hx_box box;
} hx_run_start;

/* Both add the run's states and replicas to the context, and copy their arguments, except that the spec's hx_states,
 * its path and the atoms of its moves must outlive the run. A resumed spec may differ from the first in `iterations`
 * and `max_retries` only. A checkpoint that is damaged or does not fit the spec is HX_STORAGE_FAILED; one from a later
 * release is HX_UNSUPPORTED. */
hx_status hx_run_open(hx_context *context, const hx_run_spec *spec, const hx_run_start *start, hx_run **run,
                      hx_error *error);
hx_status hx_run_resume(hx_context *context, const hx_run_spec *spec, const hx_checkpoint *checkpoint, hx_run **run,
                        hx_error *error);

/* Takes the run off its context. Before HX_WORK_END, this waits for whatever the context has queued. */
void hx_run_close(hx_run *run);

/* ---- Work ---- */

/* Takes in what the device has finished, queues the small things that follow, and says what is next. An error from this
 * or hx_run_queue is the engine's or the allocator's, and leaves the run fit only to be closed. */
hx_status hx_run_next(hx_run *run, hx_run_work *work, hx_error *error);

/* Queues from 1 to work.amount units of the work that hx_run_next last gave, for a part of work.replicas. Unless that
 * is all of them, the work is one unit of a minimisation or of a move; the parts then come in order, and hx_run_next is
 * not called until after the last. Other work ignores `part`. */
hx_status hx_run_queue(hx_run *run, hx_part part, int32_t amount, hx_error *error);

/* In place of hx_run_queue, for an owner that has put the replicas into an hx_context_step call of its own. */
void hx_run_stepped(hx_run *run, int32_t steps);

/* ---- Control ---- */

/* Asks for an output, which is ready a slice or so later. The run goes on meanwhile. */
void hx_run_request_output(hx_run *run);

/* Asks for a last output and HX_WORK_END, without finishing the iteration. */
void hx_run_stop(hx_run *run);

/* ---- Results ---- */

/* All that is new since the last output, and the checkpoint that follows it: commit them together. It owns its memory,
 * and may go to another thread. */
typedef struct {
    hx_samples samples;
    hx_frames frames;
    int32_t retry_count;
    hx_retry *retries;
    hx_warnings warnings;
    hx_sections findings;  /* what the sampler has learned; only in the last output, and not if the run was stopped */
    char *respaced_ladder; /* only of a pilot: the JSON that replaces its job's ladder */
    hx_checkpoint checkpoint;
} hx_run_output;

/* False if none is ready. Call it after every hx_run_next. */
bool hx_run_take_output(hx_run *run, hx_run_output *output);
void hx_run_output_close(hx_run_output *output);

typedef struct {
    hx_run_phase phase;
    int64_t steps;       /* of each replica, equilibration included */
    int64_t total_steps; /* likewise, at the end */
    int64_t samples;
    int32_t failed_state; /* that the replica was in whose fault ended the run, if one did */
    hx_run_times seconds;
    hx_counters counters;   /* summed over resumes */
    int64_t profiled_steps; /* of each replica, since the run was last opened or resumed */
    hx_profile profile;     /* their mean; zero if there are none */
} hx_run_progress;

hx_run_progress hx_run_describe(const hx_run *run);

/* After HX_WORK_END: HX_OK if the run finished, HX_CANCELLED if it was stopped first, else the fault of a replica, with
 * a message that names replica, step and atom. */
hx_status hx_run_outcome(const hx_run *run, hx_error *error);

#endif
