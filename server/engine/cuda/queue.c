#include "engine/cuda/queue.h"

#include "engine/cuda/disposal.h"

#include <stdlib.h>

/* Pinning memory takes far longer than a small request does, so parcels are kept for reuse, up to a bound. */
enum { SMALLEST_CLASS = 12, MOST_SPARE_BYTES = 256 << 20 };

struct hx_milestone {
    hx_milestone *next;
    CUevent event;
};

static size_t bytes_of(const hx_parcel *parcel) {
    return (size_t)1 << parcel->size_class;
}

static void free_parcels(void *first) {
    for (hx_parcel *parcel = first, *next = NULL; parcel; parcel = next) {
        next = parcel->next;
        if (parcel->host)
            hx_cu.cuMemFreeHost(parcel->host);
        free(parcel->note);
        free(parcel);
    }
}

static void discard_parcels(hx_parcel *first) {
    size_t bytes = 0;
    for (const hx_parcel *parcel = first; parcel; parcel = parcel->next)
        bytes += parcel->host ? bytes_of(parcel) : 0;
    if (bytes > 0)
        hx_disposal_defer(free_parcels, first, bytes);
    else
        free_parcels(first);
}

static void free_milestones(hx_milestone *milestone) {
    for (hx_milestone *next = NULL; milestone; milestone = next) {
        next = milestone->next;
        if (milestone->event)
            hx_cu.cuEventDestroy(milestone->event);
        free(milestone);
    }
}

void hx_queue_close(hx_queue *queue) {
    if (queue->first_milestone)
        hx_disposal_note_idle_queue();
    discard_parcels(queue->first_parcel);
    for (int size_class = 0; size_class < HX_PARCEL_CLASSES; size_class++)
        discard_parcels(queue->spare_parcels[size_class]);
    free_milestones(queue->first_milestone);
    free_milestones(queue->spare_milestones);
    *queue = (hx_queue){0};
}

static hx_status pin(hx_parcel *parcel, hx_error *error) {
    HX_CUDA(hx_cu.cuMemHostAlloc(&parcel->host, bytes_of(parcel), CU_MEMHOSTALLOC_DEVICEMAP));
    HX_CUDA(hx_cu.cuMemHostGetDevicePointer(&parcel->device, parcel->host, 0));
    return HX_OK;
}

hx_status hx_queue_parcel(hx_queue *queue, size_t bytes, size_t note_bytes, hx_parcel **result, hx_error *error) {
    int size_class = SMALLEST_CLASS;
    while (((size_t)1 << size_class) < bytes)
        size_class++;
    hx_parcel *parcel = queue->spare_parcels[size_class];
    if (parcel) {
        queue->spare_parcels[size_class] = parcel->next;
        queue->spare_bytes -= bytes_of(parcel);
    } else if (!(parcel = calloc(1, sizeof *parcel))) {
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a transfer");
    }
    *parcel = (hx_parcel){.host = parcel->host,
                          .device = parcel->device,
                          .note = calloc(1, note_bytes + 1),
                          .mark = queue->last_made + 1,
                          .size_class = size_class};
    hx_status status = parcel->note ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a transfer");
    if (status == HX_OK && !parcel->host)
        status = pin(parcel, error);
    if (status != HX_OK) {
        discard_parcels(parcel);
        return status;
    }
    *(queue->first_parcel ? &queue->last_parcel->next : &queue->first_parcel) = parcel;
    *result = queue->last_parcel = parcel;
    return HX_OK;
}

hx_status hx_queue_mark(hx_queue *queue, hx_mark *mark, hx_error *error) {
    if (!queue->spare_milestones && !(queue->spare_milestones = calloc(1, sizeof(hx_milestone))))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a mark");
    hx_milestone *milestone = queue->spare_milestones;
    if (!milestone->event)
        HX_CUDA(hx_cu.cuEventCreate(&milestone->event, CU_EVENT_DISABLE_TIMING));
    HX_CUDA(hx_cu.cuEventRecord(milestone->event, queue->stream));
    queue->spare_milestones = milestone->next;
    milestone->next = NULL;
    if (!queue->first_milestone)
        hx_disposal_note_busy_queue();
    *(queue->first_milestone ? &queue->last_milestone->next : &queue->first_milestone) = milestone;
    queue->last_milestone = milestone;
    *mark = ++queue->last_made;
    return HX_OK;
}

/* The largest spares make room, so that a few large transfers do not leave every later small one to pin afresh. */
static void keep_spare(hx_queue *queue, hx_parcel *parcel) {
    parcel->next = queue->spare_parcels[parcel->size_class];
    queue->spare_parcels[parcel->size_class] = parcel;
    queue->spare_bytes += bytes_of(parcel);
    for (hx_parcel **largest = &queue->spare_parcels[HX_PARCEL_CLASSES - 1]; queue->spare_bytes > MOST_SPARE_BYTES;) {
        while (!*largest)
            largest--;
        hx_parcel *surplus = *largest;
        *largest = surplus->next;
        surplus->next = NULL;
        queue->spare_bytes -= bytes_of(surplus);
        discard_parcels(surplus);
    }
}

static void deliver_parcels(hx_queue *queue) {
    while (queue->first_parcel && queue->first_parcel->mark <= queue->last_reached) {
        hx_parcel *parcel = queue->first_parcel;
        queue->first_parcel = parcel->next;
        if (parcel->deliver)
            parcel->deliver(parcel);
        free(parcel->note);
        parcel->note = NULL;
        keep_spare(queue, parcel);
    }
}

hx_status hx_queue_advance(hx_queue *queue, hx_mark mark, bool waits, hx_error *error) {
    while (queue->last_reached < mark && queue->first_milestone) {
        hx_milestone *milestone = queue->first_milestone;
        const CUresult result =
            waits ? hx_cu.cuEventSynchronize(milestone->event) : hx_cu.cuEventQuery(milestone->event);
        if (result == CUDA_ERROR_NOT_READY)
            break;
        HX_TRY(hx_cuda_check(result, "work on the card", error));
        queue->first_milestone = milestone->next;
        milestone->next = queue->spare_milestones;
        queue->spare_milestones = milestone;
        queue->last_reached++;
        if (!queue->first_milestone)
            hx_disposal_note_idle_queue();
        deliver_parcels(queue);
    }
    return HX_OK;
}
