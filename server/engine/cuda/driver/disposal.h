/* The driver frees pinned memory, modules and cuFFT plans only after waiting for all work on the card, whoever queued
 * it. Such things therefore lie here until the card is idle, or until there are so many that one wait is small beside
 * the time that it took to make them. Each call concerns the card whose context is current, and any thread may make it.
 */
#ifndef HX_CUDA_DRIVER_DISPOSAL_H
#define HX_CUDA_DRIVER_DISPOSAL_H

#include "engine/cuda/driver/driver.h"

/* What a module counts as, since the driver does not tell its size. */
enum { HX_MODULE_BYTES = 4 << 20 };

/* Calls `dispose(thing)` now or later. No queued work may use the thing. */
void hx_disposal_defer(void (*dispose)(void *), void *thing, size_t bytes);

/* NULL is ignored. */
void hx_disposal_defer_module(CUmodule module);

/* A queue is busy while it has a mark that is not reached, and the card is idle while no queue is busy. */
void hx_disposal_note_busy_queue(void);
void hx_disposal_note_idle_queue(void);

void hx_disposal_flush_if_idle(void);
void hx_disposal_flush(void);

#endif
