#include "engine/cuda/context/transfer.h"

#include "engine/cuda/forces/atm.h"
#include "engine/cuda/forces/sites.h"

#include <string.h>

enum { BLOCKS_THAT_FILL_THE_BUS = 64 };

static size_t vector_bytes(int32_t atom_count) {
    return 3 * sizeof(double) * atom_count;
}

size_t hx_cuda_frame_bytes(const hx_cuda_context *context) {
    return sizeof(hx_frame_record) + 2 * vector_bytes(context->layout.system->atom_count);
}

void hx_cuda_unpack_frame(const hx_frame_record *record, int32_t atom_count, hx_box *box, double *positions,
                          double *vectors) {
    const size_t bytes = vector_bytes(atom_count);
    if (box)
        memcpy(box->vectors, record->box, sizeof record->box);
    if (positions)
        memcpy(positions, record + 1, bytes);
    if (vectors)
        memcpy(vectors, (const char *)(record + 1) + bytes, bytes);
}

hx_status hx_cuda_write(hx_context *base, hx_replica_id id, const hx_replica_data *data, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    hx_batch batch = hx_plain_batch(context, &id, 1);
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(&batch, hx_cuda_frame_bytes(context), 0, &staging, error));
    hx_frame_record *record = staging->host;
    const size_t bytes = vector_bytes(context->layout.system->atom_count);
    int32_t has_velocities = data->velocities != NULL;
    record->step = data->step;
    memcpy(record->box, data->box.vectors, sizeof record->box);
    memcpy(record->volume_steps, data->barostat.volume_steps, sizeof record->volume_steps);
    memcpy(record->attempted, data->barostat.attempted, sizeof record->attempted);
    memcpy(record->accepted, data->barostat.accepted, sizeof record->accepted);
    memcpy(record + 1, data->positions, bytes);
    if (has_velocities)
        memcpy((char *)(record + 1) + bytes, data->velocities, bytes);
    HX_LAUNCH(&batch, write_frame, .blocks = 1, .arguments = {&has_velocities});
    context->replicas[id].step = data->step;
    context->replicas[id].needs_sort = context->layout.sorted;
    return hx_batch_construct_sites(&batch, true, error);
}

/* Where a staging buffer's contents go, and how many atoms or bytes they are. */
typedef struct {
    void *to;
    size_t size;
} destination;

static void deliver_frame(const hx_staging_buffer *staging) {
    const destination *note = staging->note;
    const hx_frame_record *record = staging->host;
    hx_replica_data *data = note->to;
    hx_cuda_unpack_frame(record, (int32_t)note->size, &data->box, data->positions, data->velocities);
    data->step = record->step;
    memcpy(data->barostat.volume_steps, record->volume_steps, sizeof record->volume_steps);
    memcpy(data->barostat.attempted, record->attempted, sizeof record->attempted);
    memcpy(data->barostat.accepted, record->accepted, sizeof record->accepted);
}

hx_status hx_cuda_read(hx_context *base, hx_replica_id id, hx_replica_data *data, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    hx_batch batch = hx_plain_batch(context, &id, 1);
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(&batch, hx_cuda_frame_bytes(context), sizeof(destination), &staging, error));
    int32_t wants_positions = data->positions != NULL, wants_velocities = data->velocities != NULL;
    const int32_t blocks =
        hx_least(hx_divide_up(3 * context->layout.system->atom_count, HX_REPLICA_THREADS), BLOCKS_THAT_FILL_THE_BUS);
    HX_LAUNCH(&batch, read_frame, .blocks = blocks, .arguments = {&wants_positions, &wants_velocities});
    *(destination *)staging->note = (destination){data, context->layout.system->atom_count};
    staging->deliver = deliver_frame;
    return HX_OK;
}

/* ---- Snapshots: what the host knows of a replica, and then a range of its memory and of any shadows' ---- */

typedef struct {
    int64_t step, evaluations, needs_sort;
} snapshot_header;

size_t hx_cuda_snapshot_bytes(const hx_cuda_context *context) {
    return sizeof(snapshot_header) + hx_copies_of_a_replica(&context->layout) * context->sizes.snapshot_bytes;
}

static CUdeviceptr saved_range(const hx_cuda_context *context, const hx_cuda_replica *replica, int copy) {
    return replica->memory + copy * context->sizes.replica_bytes + context->sizes.snapshot_start;
}

static void deliver_bytes(const hx_staging_buffer *staging) {
    const destination *note = staging->note;
    memcpy(note->to, staging->host, note->size);
}

hx_status hx_cuda_save(hx_context *base, hx_replica_id id, void *snapshot, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    const hx_cuda_replica *replica = &context->replicas[id];
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_queue_stage(&context->queue, hx_cuda_snapshot_bytes(context), sizeof(destination), &staging, error));
    snapshot_header *header = staging->host;
    *header = (snapshot_header){replica->step, replica->evaluations, replica->needs_sort};
    const size_t bytes = context->sizes.snapshot_bytes;
    for (int copy = 0; copy < hx_copies_of_a_replica(&context->layout); copy++)
        HX_CUDA(hx_cu.cuMemcpyDtoHAsync((char *)(header + 1) + copy * bytes, saved_range(context, replica, copy), bytes,
                                        context->queue.stream));
    *(destination *)staging->note = (destination){snapshot, hx_cuda_snapshot_bytes(context)};
    staging->deliver = deliver_bytes;
    return HX_OK;
}

hx_status hx_cuda_restore(hx_context *base, hx_replica_id id, const void *snapshot, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    hx_cuda_replica *replica = &context->replicas[id];
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_queue_stage(&context->queue, hx_cuda_snapshot_bytes(context), 0, &staging, error));
    const snapshot_header *header = memcpy(staging->host, snapshot, hx_cuda_snapshot_bytes(context));
    const size_t bytes = context->sizes.snapshot_bytes;
    for (int copy = 0; copy < hx_copies_of_a_replica(&context->layout); copy++)
        HX_CUDA(hx_cu.cuMemcpyHtoDAsync(saved_range(context, replica, copy), (const char *)(header + 1) + copy * bytes,
                                        bytes, context->queue.stream));
    replica->step = header->step;
    replica->evaluations = header->evaluations;
    replica->needs_sort = header->needs_sort;
    const hx_batch batch = hx_plain_batch(context, &id, 1);
    HX_LAUNCH(&batch, adopt_snapshot, .blocks = 1);
    if (!context->layout.system->atm)
        return HX_OK;
    const hx_batch shadows = hx_shadow_batch(&batch);
    HX_TRY(hx_batch_place_shadows(&batch, false, error));
    HX_LAUNCH(&shadows, adopt_snapshot, .blocks = 1);
    return HX_OK;
}

/* ---- Reports ---- */

hx_status hx_cuda_queue_reports(hx_cuda_context *context, const hx_replica_id *replicas, hx_report_note note,
                                hx_delivery *deliver, hx_error *error) {
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_queue_stage(&context->queue, note.count * sizeof(hx_report_record), sizeof note, &staging, error));
    for (int32_t first = 0; first < note.count; first += HX_MAX_BATCH_SIZE) {
        hx_batch batch = hx_plain_batch(context, replicas + first, note.count - first);
        batch.launch.record_bytes = sizeof(hx_report_record);
        batch.launch.records = staging->device + first * sizeof(hx_report_record);
        HX_LAUNCH(&batch, write_report, .blocks = 1);
    }
    *(hx_report_note *)staging->note = note;
    staging->deliver = deliver;
    return HX_OK;
}

static void deliver_reports(const hx_staging_buffer *staging) {
    static const hx_status faults[] = {[HX_FAULT_NONE] = HX_OK,
                                       [HX_FAULT_BLOWN_UP] = HX_BLOWN_UP,
                                       [HX_FAULT_CONSTRAINTS] = HX_CONSTRAINTS_FAILED,
                                       [HX_FAULT_BOX] = HX_BOX_TOO_SMALL};
    const hx_report_note *note = staging->note;
    const hx_report_record *record = staging->host;
    for (int32_t i = 0; i < note->count; i++, record++)
        ((hx_replica_report *)note->results)[i] = (hx_replica_report){faults[record->fault], record->atom, record->step,
                                                                      record->kinetic_energy, record->volume};
}

hx_status hx_cuda_report(hx_context *base, const hx_replica_id *replicas, int32_t count, hx_replica_report *reports,
                         hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    return hx_cuda_queue_reports(context, replicas, (hx_report_note){reports, count}, deliver_reports, error);
}
