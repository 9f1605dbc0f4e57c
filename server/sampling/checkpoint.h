/* What it takes to go on with a run, and the last frames, digest and times that can be read from it.
 * docs/sampling.md gives the layout. Whoever stores a checkpoint guards it with a checksum. */
#ifndef HX_SAMPLING_CHECKPOINT_H
#define HX_SAMPLING_CHECKPOINT_H

#include "engine/engine.h"
#include "sampling/counters.h"
#include "sampling/sections.h"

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

typedef enum {
    HX_PHASE_SCOUTING,
    HX_PHASE_MINIMIZATION,
    HX_PHASE_EQUILIBRATION,
    HX_PHASE_SAMPLING,
    HX_PHASE_FINISHED,
} hx_run_phase;

/* "scouting", "minimization", "equilibration", "sampling" or "finished". */
const char *hx_run_phase_name(hx_run_phase phase);

/* By the wall clock, while the run was open, summed over resumes. */
typedef struct {
    double minimization;
    double equilibration;
    double sampling;
    double exchange; /* the host's work between a sample's energies and the next steps: a part of `sampling` */
} hx_run_times;

enum { HX_NONE = -1 };

/* A walker is one trajectory, with noise of its own: a replica of the engine. While it is in one of the user's states
 * it carries the number of one of the user's replicas. In a hidden state it has none. */
typedef struct {
    hx_replica_data data;
    int32_t state, replica;           /* when `data` was sampled; with no state, there is no data */
    int32_t next_state, next_replica; /* after the exchange that followed; with no state, the walker is out of use */
    int32_t retries;
    int32_t hidden_retries; /* those of them that came in hidden states */
} hx_saved_walker;

/* For a walker that has a replica's number: the track (samples.h) that its data belongs to. */
static inline int32_t hx_walker_track(const hx_saved_walker *walker, int32_t sampled_count) {
    return sampled_count > 1 ? walker->replica / sampled_count * sampled_count + walker->state : walker->replica;
}

/* The portable part, unpacked. */
typedef struct {
    int32_t atom_count;
    int32_t walker_count;
    bool prepared;      /* minimised, and with velocities */
    int64_t iterations; /* that are complete, equilibration included */
    hx_run_times seconds;
    hx_counters counters;
    hx_saved_walker *walkers;
    double *vectors;      /* holds every walker's positions and velocities */
    hx_sections sections; /* the sampler's own */

    /* Only hx_saved_run_unpack sets these. */
    int32_t replica_count;
    int32_t *walker_of; /* each replica, when it was sampled */
} hx_saved_run;

/* All zero but for the sizes, with walkers that are out of use. */
hx_status hx_saved_run_init(hx_saved_run *saved, int32_t atom_count, int32_t walker_count, hx_error *error);

/* Fills the checkpoint's portable part. */
hx_status hx_saved_run_pack(const hx_saved_run *saved, hx_checkpoint *checkpoint, hx_error *error);
hx_status hx_saved_run_unpack(const void *portable, size_t size, hx_saved_run *saved, hx_error *error);
void hx_saved_run_close(hx_saved_run *saved);

enum { HX_DIGEST_BYTES = 33 };

/* Of an unpacked run: a hash of each replica's positions, velocities and state, as 32 hexadecimal digits. */
void hx_saved_run_digest(const hx_saved_run *saved, char digest[HX_DIGEST_BYTES]);

#endif
