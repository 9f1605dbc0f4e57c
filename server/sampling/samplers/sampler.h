/* A sampler decides what a run's iterations are for. The driver (sampling/driver/) minimises, steps, moves, evaluates,
 * retries and checkpoints the run's walkers, and calls these hooks, which use driver/core.h. */
#ifndef HX_SAMPLING_SAMPLERS_SAMPLER_H
#define HX_SAMPLING_SAMPLERS_SAMPLER_H

#include "engine/matrix.h"
#include "sampling/run.h"

typedef struct {
    int32_t walkers;
    int32_t own_states; /* they are numbered after the spec's */
    int32_t row_states; /* the most in which one walker is evaluated */
    /* See driver/companions.h. */
    int32_t companions;
    int32_t companion_states;     /* that the sampler puts into the context itself */
    double companion_evaluations; /* of the energy, that one of their steps takes besides its forces, on average */
} hx_sampler_size;

struct hx_sampler_type {
    hx_sampler_size (*size)(const hx_run_spec *spec);

    /* Makes run->sampler_data, with hx_run_allocate, and sets run->origins. */
    hx_status (*open)(hx_run *run, hx_error *error);

    /* Takes out what `open` put into the context, even if that failed. No replica is left by then. May be NULL. */
    void (*close)(hx_run *run);

    /* One of these follows `open`, and makes the sampler's own states. `start` also gives walkers their first states
     * and replicas' numbers, in run->saved. `restore` finds those there, and checks them. */
    hx_status (*start)(hx_run *run, hx_error *error);
    hx_status (*restore)(hx_run *run, const hx_sections *sections, hx_error *error);

    /* What `restore` will need. A sampler without these two cannot be resumed. */
    hx_status (*save)(const hx_run *run, hx_sections *sections, hx_error *error);

    /* The work that ends an iteration, for one walker: the states to evaluate it in, among which is its own. */
    hx_energy_row (*next_row)(hx_run *run, int32_t walker);

    /* The energies and reports are in, and no walker has a fault. It records a sample in run->gathered, if it has one,
     * and sets the walkers' next states in run->incoming. The device waits meanwhile. */
    hx_status (*end_iteration)(hx_run *run, hx_error *error);
    bool needs_frames; /* `end_iteration` reads the walkers' data in run->incoming, and must wait for it */

    /* That iteration's data has reached run->saved, and the device has gone on. May be NULL. */
    void (*observe)(hx_run *run);

    /* A walker has a fault in one of the sampler's own states. It is retried, or taken out of use if `*retries` is
     * false on return. On entry that says whether a retry could help. */
    hx_status (*take_fault)(hx_run *run, int32_t walker, bool *retries, hx_error *error);

    /* Only with companions. The first follows each time that one is written or restored. The second queues what
     * `end_iteration` needs to know of them. */
    hx_status (*direct_companion)(hx_run *run, int32_t index, hx_error *error);
    hx_status (*measure_companions)(hx_run *run, hx_error *error);

    /* The run has finished or failed: adds what it has learned to run->gathered.findings. NULL if all is in the
     * samples, which the estimators read from the store. */
    hx_status (*estimate)(hx_run *run, hx_error *error);
};

#endif
