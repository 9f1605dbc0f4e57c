/* Records the quantities of a run's option `record` with each sample. A run reads its walkers' frames after every
 * iteration anyway, so the host measures them, in double precision, while the device goes on. */
#ifndef HX_SAMPLING_RECORDING_RECORDER_H
#define HX_SAMPLING_RECORDING_RECORDER_H

#include "engine/engine.h"
#include "sampling/samples.h"
#include "sampling/spec.h"

typedef struct hx_recorder hx_recorder;

/* Unless `record` was given, fills it with the System's collective variables, as many as fit. The number of
 * replicas must be complete. */
void hx_recording_complete_options(hx_run_options *options, const hx_system *system);

/* Refuses what is not in the System, a name that is given twice, and more work than a worker may do between slices. */
hx_status hx_recording_check(const hx_run_spec *spec, hx_error *error);

/* NULL if there is nothing to record. `arena` adopts its memory. The spec's states must outlive it. */
hx_status hx_recorder_open(const hx_run_spec *spec, hx_arena **arena, hx_recorder **recorder, hx_error *error);

/* Gives the samples its series, unless they have them. */
hx_status hx_recorder_add_series(const hx_recorder *recorder, hx_samples *samples, hx_error *error);

/* Completes one replica's part of the last sample. */
void hx_recorder_record(const hx_recorder *recorder, const hx_samples *samples, int32_t replica,
                        const hx_replica_data *frame);

#endif
