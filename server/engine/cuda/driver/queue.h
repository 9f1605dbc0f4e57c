/* A context's stream, its marks, and the pinned host memory through which work on it takes inputs and gives results. */
#ifndef HX_CUDA_DRIVER_QUEUE_H
#define HX_CUDA_DRIVER_QUEUE_H

#include "engine/cuda/driver/driver.h"
#include "engine/engine.h"

typedef struct hx_staging_buffer hx_staging_buffer;
typedef void hx_delivery(const hx_staging_buffer *staging);

/* Memory that the card and the host both reach. It stays valid until a mark after its making is reached; `deliver`
 * then runs, if it has been set, and copies results to where they are wanted. */
struct hx_staging_buffer {
    void *host;
    CUdeviceptr device;
    hx_delivery *deliver;
    void *note; /* zeroed ordinary memory, for whatever `deliver` needs to know */

    hx_staging_buffer *next;
    hx_mark mark;
    int size_class;
};

typedef struct hx_milestone hx_milestone;

enum { HX_STAGING_CLASSES = 48 };

typedef struct {
    CUstream stream;
    hx_mark last_made, last_reached;
    hx_milestone *first_milestone, *last_milestone, *spare_milestones;
    hx_staging_buffer *first_buffer, *last_buffer, *spare_buffers[HX_STAGING_CLASSES];
    size_t spare_bytes;
} hx_queue;

/* The stream stays the caller's. Closing drops what was not delivered; the stream must be idle. */
void hx_queue_close(hx_queue *queue);

hx_status hx_queue_stage(hx_queue *queue, size_t bytes, size_t note_bytes, hx_staging_buffer **result, hx_error *error);
hx_status hx_queue_mark(hx_queue *queue, hx_mark *mark, hx_error *error);

/* Delivers all that has been reached, up to `mark`. */
hx_status hx_queue_advance(hx_queue *queue, hx_mark mark, bool waits, hx_error *error);

#endif
