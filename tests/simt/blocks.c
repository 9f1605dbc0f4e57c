/* Runs a kernel: one block at a time, with a fibre for each thread. A thread runs until it must wait, and a warp until
 * all its lanes wait at a barrier, so a missing __syncwarp or __syncthreads shows as stale data. */
#include "simt.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { LANES = 32, MAX_WARPS = 32 };

typedef struct {
    simt_fibre fibre;
    simt_index index;
    simt_collective kind; /* of the meeting that it waits for */
    unsigned mask;
    unsigned long long value;
    int meeting; /* where its result is */
} thread;

typedef struct {
    unsigned live, runnable, at_meeting, at_barrier; /* sets of lanes */
    thread lanes[LANES];
    /* Some lanes may meet again before others have read their result. */
    simt_meeting meetings[LANES];
    unsigned unread[LANES];
} warp;

SIMT_EXPORT simt_index threadIdx, blockIdx, blockDim, gridDim;
unsigned simt_lane;
void *simt_dynamic_shared;

static warp warps[MAX_WARPS];

static struct {
    const simt_launch *launch;
    simt_fibre host;
    warp *warp; /* that is running */
    unsigned warp_count, live, at_barrier;
    unsigned warp_order[MAX_WARPS];
    bool lanes_descend;
    int barrier_line, votes, counted_votes;
} block;

void simt_fault(const char *format, ...) {
    if (block.launch)
        fprintf(stderr, "simt: kernel %s, block (%u, %u, %u), thread (%u, %u, %u): ", block.launch->kernel->name,
                blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

static void shuffle(unsigned *order, size_t count) {
    for (unsigned i = 0; i < count; i++) {
        const unsigned other = i - simt_random(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

static void choose_thread_order(void) {
    shuffle(block.warp_order, block.warp_count);
    block.lanes_descend = simt_random(2);
}

/* Resumes the next thread that can run, or else the host. */
static void pass_on(simt_fibre *suspended) {
    for (unsigned i = 0; !block.warp->runnable; i++) {
        if (i == block.warp_count) {
            simt_fibre_switch(suspended, block.host);
            return;
        }
        block.warp = &warps[block.warp_order[i]];
    }
    const unsigned runnable = block.warp->runnable;
    simt_lane = (unsigned)(block.lanes_descend ? LANES - 1 - __builtin_clz(runnable) : __builtin_ctz(runnable));
    block.warp->runnable &= ~(1U << simt_lane);
    thread *next = &block.warp->lanes[simt_lane];
    threadIdx = next->index;
    if (suspended != &next->fibre)
        simt_fibre_switch(suspended, next->fibre);
}

static bool all_have_come(const warp *own, const thread *asker) {
    const unsigned members = asker->mask & own->live;
    if (members & ~own->at_meeting)
        return false;
    for (unsigned rest = members; rest; rest &= rest - 1) {
        const thread *member = &own->lanes[__builtin_ctz(rest)];
        if (member->mask != asker->mask)
            return false;
        if (member->kind != asker->kind)
            simt_fault("divergent collective: lanes of mask %08x are in different kinds of warp function", asker->mask);
    }
    return true;
}

static void try_meeting(warp *own, const thread *asker) {
    if (!all_have_come(own, asker))
        return;
    const unsigned members = asker->mask & own->live;
    int slot = 0;
    while (own->unread[slot])
        slot++;
    simt_meeting *meeting = &own->meetings[slot];
    unsigned ballot = 0;
    for (int lane = 0; lane < LANES; lane++) {
        meeting->values[lane] = SIMT_GARBAGE;
        if (members >> lane & 1) {
            meeting->values[lane] = own->lanes[lane].value;
            ballot |= (unsigned)(own->lanes[lane].value != 0) << lane;
            own->lanes[lane].meeting = slot;
        }
    }
    meeting->members = own->unread[slot] = members;
    meeting->ballot = ballot;
    own->at_meeting &= ~members;
    own->runnable |= members;
}

const simt_meeting *simt_meet(simt_collective kind, unsigned mask, unsigned long long value) {
    warp *own = block.warp;
    thread *self = &own->lanes[simt_lane];
    const unsigned bit = 1U << simt_lane;
    if (!(mask & bit))
        simt_fault("the mask %08x of a warp function lacks the calling lane", mask);
    self->kind = kind;
    self->mask = mask;
    self->value = value;
    own->at_meeting |= bit;
    try_meeting(own, self);
    pass_on(&self->fibre);
    own->unread[self->meeting] &= ~bit;
    return &own->meetings[self->meeting];
}

static void try_barrier(void) {
    if (block.at_barrier == 0 || block.at_barrier < block.live)
        return;
    for (unsigned i = 0; i < block.warp_count; i++) {
        warps[i].runnable = warps[i].at_barrier;
        warps[i].at_barrier = 0;
    }
    block.counted_votes = block.votes;
    block.votes = 0;
    block.at_barrier = 0;
    choose_thread_order();
    block.warp = &warps[block.warp_order[0]];
}

int simt_barrier(int line, int vote) {
    thread *self = &block.warp->lanes[simt_lane];
    if (block.at_barrier > 0 && line != block.barrier_line)
        simt_fault("divergent barrier: threads wait at lines %d and %d", block.barrier_line, line);
    block.barrier_line = line;
    block.votes += vote;
    block.at_barrier++;
    block.warp->at_barrier |= 1U << simt_lane;
    try_barrier();
    pass_on(&self->fibre);
    return block.counted_votes;
}

/* Those who wait for a thread stop waiting when it exits. */
static void exit_thread(void) {
    warp *own = block.warp;
    thread *self = &own->lanes[simt_lane];
    own->live &= ~(1U << simt_lane);
    block.live--;
    for (unsigned rest = own->at_meeting; rest; rest &= (rest - 1) & own->at_meeting)
        try_meeting(own, &own->lanes[__builtin_ctz(rest)]);
    try_barrier();
    pass_on(&self->fibre);
}

static void serve_threads(void) {
    for (;;) {
        block.launch->kernel->call(block.launch->arguments);
        exit_thread();
    }
}

static simt_index unflatten(unsigned flat, simt_index extent) {
    return (simt_index){flat % extent.x, flat / extent.x % extent.y, flat / extent.x / extent.y};
}

static void report_deadlock(void) {
    unsigned stuck = 0;
    while (!warps[stuck].at_meeting)
        stuck++;
    const thread *waiter = &warps[stuck].lanes[__builtin_ctz(warps[stuck].at_meeting)];
    threadIdx = waiter->index;
    simt_fault("deadlock: it waits in a warp function for lanes %08x, of which %08x are at a barrier", waiter->mask,
               waiter->mask & warps[stuck].at_barrier);
}

static void run_block(unsigned threads) {
    const simt_module_contents *module = block.launch->module;
    simt_spoil(module->shared_begin, (size_t)(module->shared_end - module->shared_begin));
    simt_spoil(simt_dynamic_shared, block.launch->shared_bytes);
    for (unsigned i = 0; i < block.warp_count; i++) {
        const unsigned lanes = threads - i * LANES;
        warps[i].live = warps[i].runnable = lanes >= LANES ? ~0U : (1U << lanes) - 1;
    }
    block.live = threads;
    choose_thread_order();
    block.warp = &warps[block.warp_order[0]];
    pass_on(&block.host);
    if (block.live > 0)
        report_deadlock();
}

void simt_run(const simt_launch *launch) {
    block.launch = launch;
    gridDim = launch->grid;
    blockDim = launch->block;
    const unsigned threads = blockDim.x * blockDim.y * blockDim.z, blocks = gridDim.x * gridDim.y * gridDim.z;
    block.warp_count = (threads + LANES - 1) / LANES;
    for (unsigned i = 0; i < threads; i++) {
        thread *each = &warps[i / LANES].lanes[i % LANES];
        each->index = unflatten(i, blockDim);
        if (!each->fibre)
            each->fibre = simt_fibre_create(serve_threads);
    }
    simt_dynamic_shared = launch->shared_bytes ? simt_allocate(launch->shared_bytes) : NULL;
    unsigned *order = simt_allocate(blocks * sizeof *order);
    shuffle(order, blocks);
    for (unsigned i = 0; i < blocks; i++) {
        blockIdx = unflatten(order[i], gridDim);
        run_block(threads);
    }
    free(order);
    free(simt_dynamic_shared);
    block.launch = NULL;
}
