#include "sampling/driver/schedule.h"

#include <string.h>
#include <sys/param.h>

enum { BUFFERED_CALLS = 32 }; /* of each move */

hx_status hx_run_open_moves(hx_run *run, hx_error *error) {
    const hx_move_list list = hx_moves_of_run(&run->spec);
    hx_run_moves *moves = &run->moves;
    moves->plain_steps = run->spec.steps_per_iteration;
    HX_RUN_ALLOCATE(run, moves->pending, run->walker_count * list.count);
    for (const hx_move *move = list.items; move < list.items + list.count; move++) {
        void *memory = hx_run_allocate(run, 1, hx_mover_bytes(move, run->walker_count, BUFFERED_CALLS));
        HX_TRY(hx_run_check_memory(run, error));
        moves->movers[moves->count++] = hx_mover_make(move, run->walker_count, BUFFERED_CALLS, memory);
        moves->plain_steps -= move->type->takes_steps ? (int32_t)move->amount : 0;
    }
    return hx_run_check_memory(run, error);
}

/* ---- The order ---- */

/* A stretch of plain steps, or of one move. */
typedef struct {
    int mover;      /* or HX_NONE */
    int64_t amount; /* that is left of it */
} stretch;

static stretch stretch_of_steps(const hx_run *run) {
    const hx_run_moves *moves = &run->moves;
    stretch found = {HX_NONE, moves->plain_steps - run->steps_done};
    for (int i = 0; i < moves->count && found.amount <= 0; i++)
        if (moves->movers[i].move.type->takes_steps)
            found = (stretch){i, found.amount + moves->movers[i].move.amount};
    return found;
}

/* A move between steps goes first if it is due, and ends any stretch that would span it. */
static stretch next_stretch(const hx_run *run) {
    const int64_t step = hx_run_step(run);
    stretch steps = stretch_of_steps(run);
    for (int i = 0; i < run->moves.count; i++) {
        const hx_move *move = &run->moves.movers[i].move;
        if (move->type->takes_steps)
            continue;
        const int64_t left = move->amount - (int64_t)run->moves.calls_made[i] * move->call_size;
        if (step > 0 && step % move->interval == 0 && left > 0)
            return (stretch){i, left};
        steps.amount = MIN(steps.amount, move->interval - step % move->interval);
    }
    return steps;
}

void hx_run_offer_dynamics(const hx_run *run, hx_run_work *work) {
    const stretch next = next_stretch(run);
    work->step = hx_run_step(run);
    if (next.mover == HX_NONE) {
        work->kind = HX_WORK_STEPS;
        work->amount = (int32_t)next.amount;
        return;
    }
    const hx_mover *mover = &run->moves.movers[next.mover];
    work->kind = HX_WORK_MOVE;
    work->move = &mover->move;
    work->amount = (int32_t)MIN(hx_move_calls(&mover->move, next.amount), BUFFERED_CALLS - mover->calls);
}

hx_status hx_run_queue_move(hx_run *run, hx_part part, int32_t calls, hx_error *error) {
    for (int32_t call = 0; call < calls; call++) {
        const stretch next = next_stretch(run);
        hx_mover *mover = &run->moves.movers[next.mover];
        for (int32_t i = part.first; i < part.first + part.count; i++)
            mover->numbers[i] = run->moves.calls_made[next.mover];
        HX_TRY(hx_mover_queue(mover, run->context, &run->offered, part, next.amount, error));
        if (part.first + part.count < run->active.count)
            break;
        if (mover->move.type->takes_steps)
            hx_run_stepped(run, mover->sizes[mover->calls - 1]);
        else
            run->moves.calls_made[next.mover]++;
    }
    return HX_OK;
}

/* ---- Counts ---- */

static int64_t *pending_counts(const hx_run *run, int32_t walker, int mover) {
    return run->moves.pending[walker * run->moves.count + mover];
}

bool hx_run_must_collect_moves(const hx_run *run, bool for_output) {
    for (int i = 0; i < run->moves.count; i++)
        if (run->moves.movers[i].calls >= (for_output ? 1 : BUFFERED_CALLS))
            return true;
    return false;
}

void hx_run_collect_moves(hx_run *run) {
    for (int i = 0; i < run->moves.count; i++) {
        for (int32_t index = 0; index < run->active.count; index++)
            hx_mover_count(&run->moves.movers[i], index, 0, pending_counts(run, run->active.walkers[index], i));
        run->moves.movers[i].calls = 0;
    }
}

void hx_run_forget_moves(hx_run *run, int32_t walker) {
    memset(pending_counts(run, walker, 0), 0, run->moves.count * sizeof *run->moves.pending);
}

/* Only the user's replicas count, and only in an iteration that gives a sample. */
void hx_run_count_moves(hx_run *run) {
    for (int i = 0; i < run->moves.count && hx_run_next_sample(run) >= 0; i++) {
        const char *const *names = run->moves.movers[i].move.type->counters;
        for (int counter = 0; names[counter]; counter++) {
            int64_t sum = 0;
            for (int32_t walker = 0; walker < run->walker_count; walker++)
                sum += run->saved.walkers[walker].next_replica == HX_NONE ? 0 : pending_counts(run, walker, i)[counter];
            hx_counters_add(&run->saved.counters, names[counter], sum);
        }
    }
    for (int32_t walker = 0; walker < run->walker_count; walker++)
        hx_run_forget_moves(run, walker);
}

/* ---- In a checkpoint: the calls made, then the pending counts ---- */

static size_t pending_bytes(const hx_run *run) {
    return (size_t)run->walker_count * run->moves.count * sizeof *run->moves.pending;
}

size_t hx_run_moves_bytes(const hx_run *run) {
    return sizeof run->moves.calls_made + pending_bytes(run);
}

void hx_run_save_moves(const hx_run *run, char *bytes) {
    memcpy(mempcpy(bytes, run->moves.calls_made, sizeof run->moves.calls_made), run->moves.pending, pending_bytes(run));
}

void hx_run_restore_moves(hx_run *run, const char *bytes) {
    memcpy(run->moves.calls_made, bytes, sizeof run->moves.calls_made);
    memcpy(run->moves.pending, bytes + sizeof run->moves.calls_made, pending_bytes(run));
}
