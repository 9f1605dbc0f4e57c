#include "engine/cuda/driver/disposal.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_CARDS = 64, MOST_DEFERRED_BYTES = 256 << 20 };

typedef struct deferred {
    struct deferred *next;
    void (*dispose)(void *);
    void *thing;
} deferred;

typedef struct {
    deferred *first;
    size_t bytes;
    int busy_queues;
} backlog;

/* By card and not by hx_device, since several of those may share a card. */
static backlog backlogs[MAX_CARDS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* NULL if there is none, as after the card has failed: nothing is deferred then. */
static backlog *current_backlog(void) {
    CUdevice card = 0;
    return hx_cu.cuCtxGetDevice(&card) == CUDA_SUCCESS && card >= 0 && card < MAX_CARDS ? &backlogs[card] : NULL;
}

static void flush(backlog *waiting, bool even_if_busy) {
    if (!waiting)
        return;
    deferred *each = NULL;
    pthread_mutex_lock(&lock);
    if (even_if_busy || waiting->busy_queues == 0 || waiting->bytes > MOST_DEFERRED_BYTES) {
        each = waiting->first;
        waiting->first = NULL;
        waiting->bytes = 0;
    }
    pthread_mutex_unlock(&lock);
    for (deferred *next = NULL; each; each = next) {
        next = each->next;
        each->dispose(each->thing);
        free(each);
    }
}

void hx_disposal_flush_if_idle(void) {
    flush(current_backlog(), false);
}

void hx_disposal_flush(void) {
    flush(current_backlog(), true);
}

void hx_disposal_defer(void (*dispose)(void *), void *thing, size_t bytes) {
    backlog *waiting = current_backlog();
    deferred *added = waiting ? malloc(sizeof *added) : NULL;
    if (!added) {
        dispose(thing);
        return;
    }
    pthread_mutex_lock(&lock);
    *added = (deferred){waiting->first, dispose, thing};
    waiting->first = added;
    waiting->bytes += bytes;
    pthread_mutex_unlock(&lock);
    flush(waiting, false);
}

static void unload_module(void *module) {
    hx_cu.cuModuleUnload(module);
}

void hx_disposal_defer_module(CUmodule module) {
    if (module)
        hx_disposal_defer(unload_module, module, HX_MODULE_BYTES);
}

static void count_busy_queues(int change) {
    backlog *waiting = current_backlog();
    pthread_mutex_lock(&lock);
    if (waiting)
        waiting->busy_queues += change;
    pthread_mutex_unlock(&lock);
}

void hx_disposal_note_busy_queue(void) {
    count_busy_queues(1);
}

void hx_disposal_note_idle_queue(void) {
    count_busy_queues(-1);
}
