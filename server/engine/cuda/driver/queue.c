#include "engine/cuda/driver/queue.h"

#include "engine/cuda/driver/disposal.h"

#include <stdlib.h>

/* Pinning memory takes far longer than a small request does, so staging buffers are kept for reuse, up to a bound. */
enum { SMALLEST_CLASS = 12, MOST_SPARE_BYTES = 256 << 20 };

struct hx_milestone {
    hx_milestone *next;
    CUevent event;
};

static size_t bytes_of(const hx_staging_buffer *staging) {
    return (size_t)1 << staging->size_class;
}

static void free_buffers(void *first) {
    for (hx_staging_buffer *staging = first, *next = NULL; staging; staging = next) {
        next = staging->next;
        if (staging->host)
            hx_cu.cuMemFreeHost(staging->host);
        free(staging->note);
        free(staging);
    }
}

static void discard_buffers(hx_staging_buffer *first) {
    size_t bytes = 0;
    for (const hx_staging_buffer *staging = first; staging; staging = staging->next)
        bytes += staging->host ? bytes_of(staging) : 0;
    if (bytes > 0)
        hx_disposal_defer(free_buffers, first, bytes);
    else
        free_buffers(first);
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
    discard_buffers(queue->first_buffer);
    for (int size_class = 0; size_class < HX_STAGING_CLASSES; size_class++)
        discard_buffers(queue->spare_buffers[size_class]);
    free_milestones(queue->first_milestone);
    free_milestones(queue->spare_milestones);
    *queue = (hx_queue){0};
}

static hx_status pin(hx_staging_buffer *staging, hx_error *error) {
    HX_CUDA(hx_cu.cuMemHostAlloc(&staging->host, bytes_of(staging), CU_MEMHOSTALLOC_DEVICEMAP));
    HX_CUDA(hx_cu.cuMemHostGetDevicePointer(&staging->device, staging->host, 0));
    return HX_OK;
}

hx_status hx_queue_stage(hx_queue *queue, size_t bytes, size_t note_bytes, hx_staging_buffer **result,
                         hx_error *error) {
    int size_class = SMALLEST_CLASS;
    while (((size_t)1 << size_class) < bytes)
        size_class++;
    hx_staging_buffer *staging = queue->spare_buffers[size_class];
    if (staging) {
        queue->spare_buffers[size_class] = staging->next;
        queue->spare_bytes -= bytes_of(staging);
    } else if (!(staging = calloc(1, sizeof *staging))) {
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a transfer");
    }
    *staging = (hx_staging_buffer){.host = staging->host,
                                   .device = staging->device,
                                   .note = calloc(1, note_bytes + 1),
                                   .mark = queue->last_made + 1,
                                   .size_class = size_class};
    hx_status status = staging->note ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a transfer");
    if (status == HX_OK && !staging->host)
        status = pin(staging, error);
    if (status != HX_OK) {
        discard_buffers(staging);
        return status;
    }
    *(queue->first_buffer ? &queue->last_buffer->next : &queue->first_buffer) = staging;
    *result = queue->last_buffer = staging;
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
static void keep_spare(hx_queue *queue, hx_staging_buffer *staging) {
    staging->next = queue->spare_buffers[staging->size_class];
    queue->spare_buffers[staging->size_class] = staging;
    queue->spare_bytes += bytes_of(staging);
    for (hx_staging_buffer **largest = &queue->spare_buffers[HX_STAGING_CLASSES - 1];
         queue->spare_bytes > MOST_SPARE_BYTES;) {
        while (!*largest)
            largest--;
        hx_staging_buffer *surplus = *largest;
        *largest = surplus->next;
        surplus->next = NULL;
        queue->spare_bytes -= bytes_of(surplus);
        discard_buffers(surplus);
    }
}

static void deliver_buffers(hx_queue *queue) {
    while (queue->first_buffer && queue->first_buffer->mark <= queue->last_reached) {
        hx_staging_buffer *staging = queue->first_buffer;
        queue->first_buffer = staging->next;
        if (staging->deliver)
            staging->deliver(staging);
        free(staging->note);
        staging->note = NULL;
        keep_spare(queue, staging);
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
        deliver_buffers(queue);
    }
    return HX_OK;
}
