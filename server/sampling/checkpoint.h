/* What it takes to go on with a run, and the last frames, digest and times that can be read from it.
 * docs/sampling.md gives the layout. Whoever stores a checkpoint guards it with a checksum. */
#ifndef HX_SAMPLING_CHECKPOINT_H
#define HX_SAMPLING_CHECKPOINT_H

#include "sampling/spec.h"

typedef struct {
    /* The run at the end of its last whole iteration. It has a version, and every later release reads it. */
    void *portable;
    size_t portable_size;
    /* The replicas to the bit, part way through the next. It may be missing, and another build or card ignores it: the
     * run then goes on from the portable part, with the same statistics but other bits. */
    void *engine;
    size_t engine_size;
} hx_checkpoint;

void hx_checkpoint_close(hx_checkpoint *checkpoint);

typedef enum { HX_PHASE_MINIMIZATION, HX_PHASE_EQUILIBRATION, HX_PHASE_SAMPLING, HX_PHASE_FINISHED } hx_run_phase;

/* "minimization", "equilibration", "sampling" or "finished". */
const char *hx_run_phase_name(hx_run_phase phase);

/* By the wall clock, while the run was open, summed over resumes. */
typedef struct {
    double minimization;
    double equilibration;
    double sampling;
    double exchange; /* the host's work between a sample's energies and the next steps: a part of `sampling` */
} hx_run_times;

/* Over all replicas. */
typedef struct {
    int64_t local_moves;
    int64_t local_free_atoms; /* summed over the moves */
    int64_t water_chains;
    int64_t water_inside; /* the sphere, summed over the ends of the chains */
    int64_t water_proposed;
    int64_t water_passed;   /* the cheap energy's test */
    int64_t water_accepted; /* by the full energy too */
} hx_move_counts;

typedef struct {
    hx_replica_data data;
    int32_t state;      /* that `data` was sampled in */
    int32_t next_state; /* after the exchange that followed */
    int32_t retries;
} hx_saved_replica;

/* The portable part, unpacked. */
typedef struct {
    int32_t atom_count;
    int32_t replica_count;
    bool prepared;      /* minimised, and with velocities */
    int64_t iterations; /* that are complete, equilibration included */
    hx_run_times seconds;
    hx_move_counts moves; /* of the iterations that gave samples */
    hx_saved_replica *replicas;
    double *vectors; /* holds every replica's positions and velocities */
} hx_saved_run;

/* All zero, but for the sizes. */
hx_status hx_saved_run_init(hx_saved_run *saved, int32_t atom_count, int32_t replica_count, hx_error *error);

/* Fills the checkpoint's portable part. */
hx_status hx_saved_run_pack(const hx_saved_run *saved, hx_checkpoint *checkpoint, hx_error *error);
hx_status hx_saved_run_unpack(const void *portable, size_t size, hx_saved_run *saved, hx_error *error);
void hx_saved_run_close(hx_saved_run *saved);

enum { HX_DIGEST_BYTES = 33 };

/* A hash of each replica's positions, velocities and state, as 32 hexadecimal digits. */
void hx_saved_run_digest(const hx_saved_run *saved, char digest[HX_DIGEST_BYTES]);

#endif
