/* Plays a run's owner on the CPU engine, and keeps all that the run yields. */
#ifndef HX_TESTS_SAMPLING_DRIVER_H
#define HX_TESTS_SAMPLING_DRIVER_H

#include "sampling/run.h"

enum { MOST_ATOMS = 80, MOST_STATES = 8, MOST_RETRIES = 256 };

/* Diatomic molecules in a cube, which do not see each other. Their bonds have an energy in r and the global `k`. */
typedef struct {
    int molecules;
    const char *bond_energy;
    bool barostat;
    double edge;
    double cutoff; /* of a pair force that is zero, but makes the System periodic; 0: none */
    int waters;    /* rigid and ideal, after the other molecules */
} toy;

typedef struct {
    hx_system *system;
    hx_device *device;
    hx_context *context;
    hx_state *states[MOST_STATES];
    int32_t state_count;
    double positions[MOST_ATOMS][3];
    hx_run_start start;
} bench;

void bench_open(bench *setup, const toy *description);
void bench_open_system(bench *setup, hx_system *system); /* takes it, and leaves the positions to the caller */
void bench_add_state(bench *setup, double temperature, double pressure, double k);
void bench_close(bench *setup);

typedef struct {
    int32_t slice;     /* the most work queued at once; 0: all that is offered */
    int output_every;  /* pieces of work between outputs; 0: only the last */
    int restart_every; /* pieces of work after which the run is stopped, closed and resumed; 0: never */
    int stop_after;    /* pieces of work after which it is stopped for good; 0: never */
} habits;

typedef struct {
    hx_samples samples;
    int64_t frame_count;
    uint64_t frame_hash;
    hx_frames last_frames; /* of the last output that had any */
    int32_t retry_count;
    hx_retry retries[MOST_RETRIES];
    int warning_count;
    hx_sections findings;
    hx_checkpoint checkpoint;
    hx_run_progress progress;
    hx_error outcome;
    char digest[HX_DIGEST_BYTES];
} record;

/* Starts a run, or resumes it if the record (zero at first) has a checkpoint. */
void drive(bench *setup, const hx_run_spec *spec, const habits *owner, record *kept);
void assert_same_records(const record *a, const record *b);
void record_close(record *kept);

#endif
