/* A job's run, or the pilot or scout that comes before it, as an activity for a worker. It hands the loop an output
 * every few seconds, and one at its end. */
#ifndef HX_JOBS_RUNNER_H
#define HX_JOBS_RUNNER_H

#include "inputs/inputs.h"
#include "inputs/run_options.h"
#include "sampling/enhancement.h"
#include "service/systems.h"

/* The stored input with the user's whole ladder, if the job switches. Its own ladder then has only the end states. */
#define HX_PATH_INPUT "path"

/* What a scout has in place of its run's own, with the atoms numbered as in its System. */
typedef struct {
    hx_enhancement enhancement;
    double positions[HX_MOST_MOTION_ATOMS * 3];
} hx_scout_setup;

/* All that a run needs to begin or go on. */
typedef struct {
    hx_loaded_system *loaded;
    hx_ladder ladder; /* or the path of its switches */
    hx_run_options options;
    hx_enhancement *enhancement; /* or NULL */
    hx_scout_setup *scout; /* NULL, unless this is the setup of the run's scout, whose System and ladder it then has */
    bool is_pilot;
    hx_checkpoint checkpoint; /* if it has none, */
    hx_coordinates start;     /* it begins here */
} hx_run_setup;

/* A pilot and a scout are both in the phase of scouting, and queue their job again when they end. */
static inline bool hx_is_scouting(const hx_run_setup *setup) {
    return setup->is_pilot || setup->scout;
}

/* On the loop. */
void hx_run_setup_close(hx_run_setup *setup);

hx_run_spec hx_run_spec_of(const hx_job_record *record, const hx_run_setup *setup);

/* Gives the run's activity, or its probe, the room and the methods that it needs, and what its cost depends on. */
void hx_run_setup_describe(const hx_run_setup *setup, const hx_run_spec *spec, hx_activity *activity);

typedef struct {
    hx_run_progress run;
    double device_seconds;
    double begun; /* by hx_now; 0: not yet */
    uint64_t replica_bytes;
} hx_runner_progress;

typedef struct {
    bool has_output;
    hx_run_output output;
    hx_runner_progress progress;
    bool is_large; /* the run should wait until it is stored, or its outputs could outgrow the host's memory */
} hx_yield;

typedef struct {
    hx_activity activity;
    hx_completion_queue *completions;
    hx_run_setup setup;
    hx_run_spec spec;
    int device_index;
    void *job;

    /* Set their `done` before it is submitted. */
    hx_task on_begun;
    hx_task on_yield;

    _Atomic double
        next_output;   /* by hx_now. The worker makes it infinite, and the loop sets it once `periodic` is free */
    hx_yield periodic; /* the loop's, from on_yield on */
    hx_yield last;     /* the loop's, once the activity has ended */

    hx_run *run;
    int64_t most_gathered_samples;
    int64_t yielded_samples; /* how many the run had at its last output */
    pthread_mutex_t mutex;
    hx_runner_progress progress;
} hx_runner;

/* Takes the setup if it succeeds. NULL if memory ran out. */
hx_runner *hx_runner_create(const hx_job_record *record, hx_run_setup *setup, hx_completion_queue *completions);
void hx_runner_free(hx_runner *runner);

hx_runner_progress hx_runner_describe(hx_runner *runner);
void hx_yield_close(hx_yield *yield);

#endif
