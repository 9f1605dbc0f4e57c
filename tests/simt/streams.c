/* Streams, events and graphs. All work is a node that waits for at most two others. It runs when it is queued; in a
 * shuffled run, only when the host waits for something that depends on it, which exposes a missing dependency. */
#include "simt.h"

#include <stdlib.h>
#include <time.h>

typedef struct node {
    struct node *after[2]; /* each holds a reference */
    void (*run)(void *);   /* NULL for a join */
    void *data;
    int references;
    bool captured;          /* it belongs to a graph, and runs at each launch */
    unsigned long pass;     /* in which it last ran; 0 before that */
    struct node *waiter;    /* the way back, during a traversal */
    struct timespec ran_at; /* for events */
} node;

struct CUgraph_st {
    node *last;
    CUstream origin; /* while capturing */
    size_t work_count;
};

struct CUgraphExec_st {
    node *last;
};

struct CUstream_st {
    CUstream next;
    node *last;
    CUgraph capture;
    node *last_captured;
};

struct CUevent_st {
    node *last;
    CUgraph capture;
    bool timed;
};

static CUstream streams;
static _Thread_local int open_captures;
static bool is_held;
static long work_done;

void simt_hold(bool held) {
    SIMT_LOCKED;
    is_held = held;
}

long simt_work_done(void) {
    SIMT_LOCKED;
    return work_done;
}

static node *hold(node *held) {
    if (held)
        held->references++;
    return held;
}

/* Chains are long, so neither this nor `traverse` recurses. */
static void drop(node *dropped) {
    node *doomed = dropped && --dropped->references == 0 ? dropped : NULL;
    if (doomed)
        doomed->waiter = NULL;
    while (doomed) {
        node *next = doomed->waiter;
        for (int i = 0; i < 2; i++) {
            if (doomed->after[i] && --doomed->after[i]->references == 0) {
                doomed->after[i]->waiter = next;
                next = doomed->after[i];
            }
        }
        free(doomed->data);
        free(doomed);
        doomed = next;
    }
}

static void replace(node **slot, node *with) {
    hold(with);
    drop(*slot);
    *slot = with;
}

static node *unfinished_dependency(const node *waiter, unsigned long pass) {
    const unsigned first = simt_random(2);
    for (unsigned i = 0; i < 2; i++) {
        node *dependency = waiter->after[i ^ first];
        if (dependency && dependency->pass != pass)
            return dependency;
    }
    return NULL;
}

static void execute(node *ready) {
    work_done += ready->run != NULL;
    if (ready->run)
        ready->run(ready->data);
    if (!ready->captured) {
        clock_gettime(CLOCK_MONOTONIC, &ready->ran_at);
        replace(&ready->after[0], NULL);
        replace(&ready->after[1], NULL);
    }
}

/* Visits what `last` depends on, in an order that they allow, and gives the number of them that are work. */
static size_t traverse(node *last, unsigned long pass, bool run) {
    if (!last || last->pass == pass)
        return 0;
    size_t work_count = 0;
    last->waiter = NULL;
    for (node *at = last; at;) {
        node *dependency = unfinished_dependency(at, pass);
        if (dependency) {
            dependency->waiter = at;
            at = dependency;
            continue;
        }
        at->pass = pass;
        work_count += at->run != NULL;
        if (run)
            execute(at);
        at = at->waiter;
    }
    return work_count;
}

enum { QUEUED_PASS = 1 };

static unsigned long next_graph_pass(void) {
    static unsigned long pass = QUEUED_PASS;
    return ++pass;
}

static CUresult finish(node *last) {
    traverse(last, QUEUED_PASS, true);
    return CUDA_SUCCESS;
}

static CUresult query(node *last) {
    return last && last->pass != QUEUED_PASS && (is_held || simt_random(2)) ? CUDA_ERROR_NOT_READY : finish(last);
}

static void append(CUstream stream, node *also_after, void (*run)(void *), void *data) {
    node **last = stream->capture ? &stream->last_captured : &stream->last;
    node *added = simt_allocate(sizeof *added);
    *added = (node){.after = {*last, hold(also_after)}, .run = run, .data = data, .captured = stream->capture};
    *last = hold(added);
    if (stream->capture)
        stream->capture->work_count += run != NULL;
    else if (!simt_configuration()->shuffled && !is_held)
        finish(added);
}

CUresult simt_enqueue(CUstream stream, void (*run)(void *), void *data) {
    SIMT_LOCKED;
    if (!stream)
        simt_fault("work on the default stream would serialise the card");
    if (!simt_has_context()) {
        free(data);
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    append(stream, NULL, run, data);
    return CUDA_SUCCESS;
}

CUresult simt_enqueue_release(CUstream stream, void (*run)(void *), void *data) {
    SIMT_LOCKED;
    if (stream != CU_STREAM_PER_THREAD)
        return simt_enqueue(stream, run, data);
    const CUresult allowed = simt_check_thread();
    if (allowed == CUDA_SUCCESS)
        run(data);
    free(data);
    return allowed;
}

bool simt_is_capturing(CUstream stream) {
    return stream && stream->capture;
}

CUresult simt_check_thread(void) {
    if (!simt_has_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    return open_captures > 0 ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    SIMT_LOCKED;
    const CUresult allowed = simt_check_thread();
    for (CUstream each = streams; each && allowed == CUDA_SUCCESS; each = each->next)
        finish(each->last);
    return allowed;
}

/* ---- Streams ---- */

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    SIMT_LOCKED;
    (void)flags;
    if (!simt_has_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    *stream = simt_allocate(sizeof **stream);
    (*stream)->next = streams;
    streams = *stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    (void)priority;
    return cuStreamCreate(stream, flags);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    SIMT_LOCKED;
    for (CUstream *link = &streams; *link; link = &(*link)->next) {
        if (*link == stream) {
            *link = stream->next;
            finish(stream->last);
            drop(stream->last);
            free(stream);
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamSynchronize(CUstream stream) {
    SIMT_LOCKED;
    if (stream == CU_STREAM_PER_THREAD)
        return simt_check_thread();
    return stream->capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : finish(stream->last);
}

CUresult cuStreamQuery(CUstream stream) {
    SIMT_LOCKED;
    return stream->capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : query(stream->last);
}

static bool is_open(CUgraph capture) {
    for (CUstream each = streams; each; each = each->next)
        if (each->capture == capture)
            return true;
    return false;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    SIMT_LOCKED;
    if (flags != 0 || (event->capture && !is_open(event->capture)))
        return CUDA_ERROR_INVALID_VALUE;
    if (stream->capture && event->last && event->capture != stream->capture)
        return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
    if (event->capture)
        stream->capture = event->capture;
    append(stream, event->last, NULL, NULL);
    return CUDA_SUCCESS;
}

/* ---- Events ---- */

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    if (!simt_has_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    *event = simt_allocate(sizeof **event);
    (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    SIMT_LOCKED;
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    drop(event->last);
    free(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    SIMT_LOCKED;
    append(stream, NULL, NULL, NULL);
    event->capture = stream->capture;
    replace(&event->last, stream->capture ? stream->last_captured : stream->last);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    SIMT_LOCKED;
    return event->capture ? CUDA_ERROR_CAPTURED_EVENT : query(event->last);
}

CUresult cuEventSynchronize(CUevent event) {
    SIMT_LOCKED;
    return event->capture ? CUDA_ERROR_CAPTURED_EVENT : finish(event->last);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    SIMT_LOCKED;
    if (!start->timed || !end->timed || !start->last || !end->last)
        return CUDA_ERROR_INVALID_HANDLE;
    if (start->last->pass != QUEUED_PASS || end->last->pass != QUEUED_PASS)
        return CUDA_ERROR_NOT_READY;
    const struct timespec from = start->last->ran_at, to = end->last->ran_at;
    *milliseconds = 1e3F * (float)(to.tv_sec - from.tv_sec) + 1e-6F * (float)(to.tv_nsec - from.tv_nsec);
    return CUDA_SUCCESS;
}

/* ---- Graphs ---- */

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
    SIMT_LOCKED;
    if (stream->capture || mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = simt_allocate(sizeof *stream->capture);
    stream->capture->origin = stream;
    open_captures++;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    SIMT_LOCKED;
    CUgraph captured = stream->capture;
    *graph = NULL;
    if (!captured || captured->origin != stream)
        return CUDA_ERROR_ILLEGAL_STATE;
    open_captures--;
    captured->last = hold(stream->last_captured);
    for (CUstream each = streams; each; each = each->next) {
        if (each->capture == captured) {
            each->capture = NULL;
            replace(&each->last_captured, NULL);
        }
    }
    if (traverse(captured->last, next_graph_pass(), false) != captured->work_count) {
        cuGraphDestroy(captured);
        return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    }
    *graph = captured;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    SIMT_LOCKED;
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    drop(graph->last);
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    SIMT_LOCKED;
    (void)flags;
    *executable = simt_allocate(sizeof **executable);
    (*executable)->last = hold(graph->last);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    SIMT_LOCKED;
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    drop(executable->last);
    free(executable);
    return CUDA_SUCCESS;
}

static void replay(void *data) {
    const struct CUgraphExec_st *launched = data;
    traverse(launched->last, next_graph_pass(), true);
    drop(launched->last);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    SIMT_LOCKED;
    if (stream->capture)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    CUgraphExec launched = simt_allocate(sizeof *launched);
    launched->last = hold(executable->last);
    append(stream, NULL, replay, launched);
    return CUDA_SUCCESS;
}
