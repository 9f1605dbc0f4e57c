/* Frames, snapshots and reports, between the host and a replica. */
#ifndef HX_CUDA_CONTEXT_TRANSFER_H
#define HX_CUDA_CONTEXT_TRANSFER_H

#include "engine/cuda/context/context.h"

hx_status hx_cuda_write(hx_context *base, hx_replica_id id, const hx_replica_data *data, hx_error *error);
hx_status hx_cuda_read(hx_context *base, hx_replica_id id, hx_replica_data *data, hx_error *error);
hx_status hx_cuda_save(hx_context *base, hx_replica_id id, void *snapshot, hx_error *error);
hx_status hx_cuda_restore(hx_context *base, hx_replica_id id, const void *snapshot, hx_error *error);
hx_status hx_cuda_report(hx_context *base, const hx_replica_id *replicas, int32_t count, hx_replica_report *reports,
                         hx_error *error);

size_t hx_cuda_snapshot_bytes(const hx_cuda_context *context);

size_t hx_cuda_frame_bytes(const hx_cuda_context *context);

/* Copies a frame record's arrays to those that are not NULL. */
void hx_cuda_unpack_frame(const hx_frame_record *record, int32_t atom_count, hx_box *box, double *positions,
                          double *vectors);

/* Queues an hx_report_record for each replica. `deliver` finds an hx_report_note in its staging buffer. */
typedef struct {
    void *results;
    int32_t count;
} hx_report_note;

hx_status hx_cuda_queue_reports(hx_cuda_context *context, const hx_replica_id *replicas, hx_report_note note,
                                hx_delivery *deliver, hx_error *error);

#endif
