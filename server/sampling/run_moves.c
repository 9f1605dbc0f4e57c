/* Local MD and water exchange within an iteration, and their counts.
 *
 * What comes next is a function of the step count and of the chains done at it, so a run makes the same moves however
 * it is sliced or resumed. Outcomes come back late: they gather in a buffer, which is emptied at the iteration's end,
 * before a checkpoint, and when it is full. */
#include "sampling/run_private.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BUFFERED_CALLS = 32 }; /* of each kind */

bool hx_run_has_moves(const hx_run *run) {
    return run->spec.local_steps > 0 || run->spec.water_proposals > 0;
}

bool hx_run_moves_init(hx_run *run) {
    hx_run_moves *moves = &run->moves;
    const size_t replicas = (size_t)run->spec.replica_count;
    if (!hx_run_has_moves(run))
        return true;
    moves->pending = calloc(replicas, sizeof *moves->pending);
    moves->numbers = calloc(replicas, sizeof *moves->numbers);
    moves->free_counts = calloc(BUFFERED_CALLS * replicas, sizeof *moves->free_counts);
    moves->outcomes = calloc(BUFFERED_CALLS * replicas, sizeof *moves->outcomes);
    return moves->pending && moves->numbers && moves->free_counts && moves->outcomes;
}

void hx_run_moves_close(hx_run_moves *moves) {
    free(moves->pending);
    free(moves->numbers);
    free(moves->free_counts);
    free(moves->outcomes);
}

/* ---- The schedule ---- */

static int32_t divide_up(int32_t count, int32_t each) {
    return (count - 1) / each + 1;
}

static int32_t chains_left(const hx_run *run) {
    const hx_run_spec *spec = &run->spec;
    const int64_t step = hx_run_step(run);
    if (spec->water_proposals == 0 || step == 0 || step % spec->water_interval != 0)
        return 0;
    return divide_up(spec->water_proposals, spec->water.proposals) - run->moves.chains_done;
}

static bool is_local(const hx_run *run) {
    return run->steps_done >= run->spec.steps_per_iteration - run->spec.local_steps;
}

/* The steps up to the next water exchange or change of kind. */
static int32_t steps_left(const hx_run *run) {
    const hx_run_spec *spec = &run->spec;
    const int32_t left = spec->steps_per_iteration - (is_local(run) ? 0 : spec->local_steps) - run->steps_done;
    if (spec->water_proposals == 0)
        return left;
    return MIN(left, spec->water_interval - (int32_t)(hx_run_step(run) % spec->water_interval));
}

void hx_run_offer_dynamics(const hx_run *run, hx_run_work *work) {
    work->step = hx_run_step(run);
    if (chains_left(run) > 0) {
        work->kind = HX_WORK_WATER;
        work->amount = MIN(chains_left(run), BUFFERED_CALLS - run->moves.water_calls);
    } else if (is_local(run)) {
        work->kind = HX_WORK_LOCAL;
        work->amount = MIN(divide_up(steps_left(run), run->spec.local.steps), BUFFERED_CALLS - run->moves.local_calls);
    } else {
        work->kind = HX_WORK_STEPS;
        work->amount = steps_left(run);
    }
}

hx_status hx_run_queue_local(hx_run *run, hx_part part, int32_t count, hx_error *error) {
    hx_run_moves *moves = &run->moves;
    for (int32_t i = 0; i < count; i++) {
        hx_local_move move = run->spec.local;
        move.steps = MIN(move.steps, steps_left(run));
        int32_t *free_counts = moves->free_counts + (size_t)moves->local_calls * run->active_count + part.first;
        HX_TRY(
            hx_context_step_local(run->context, run->active_ids + part.first, part.count, &move, free_counts, error));
        if (part.first + part.count < run->active_count)
            break;
        moves->local_calls++;
        hx_run_stepped(run, move.steps);
    }
    return HX_OK;
}

hx_status hx_run_queue_water(hx_run *run, hx_part part, int32_t count, hx_error *error) {
    hx_run_moves *moves = &run->moves;
    for (int32_t i = 0; i < count; i++) {
        hx_water_chain chain = run->spec.water;
        chain.proposals = MIN(chain.proposals, run->spec.water_proposals - moves->chains_done * chain.proposals);
        for (int32_t n = part.first; n < part.first + part.count; n++) {
            moves->numbers[n] = moves->chains_done;
            moves->pending[run->active[n]].water_proposed += chain.proposals;
        }
        hx_water_outcome *outcomes = moves->outcomes + (size_t)moves->water_calls * run->active_count + part.first;
        HX_TRY(hx_context_exchange_water(run->context, run->active_ids + part.first, part.count, &chain,
                                         moves->numbers + part.first, outcomes, error));
        if (part.first + part.count < run->active_count)
            break;
        moves->water_calls++;
        moves->chains_done++;
    }
    return HX_OK;
}

/* ---- Counts ---- */

bool hx_run_must_collect_moves(const hx_run *run, bool for_output) {
    return MAX(run->moves.local_calls, run->moves.water_calls) >= (for_output ? 1 : BUFFERED_CALLS);
}

void hx_run_collect_moves(hx_run *run) {
    hx_run_moves *moves = &run->moves;
    for (size_t i = 0; i < (size_t)moves->local_calls * run->active_count; i++) {
        hx_move_counts *counts = &moves->pending[run->active[i % run->active_count]];
        counts->local_moves++;
        counts->local_free_atoms += moves->free_counts[i];
    }
    for (size_t i = 0; i < (size_t)moves->water_calls * run->active_count; i++) {
        hx_move_counts *counts = &moves->pending[run->active[i % run->active_count]];
        counts->water_chains++;
        counts->water_inside += moves->outcomes[i].inside;
        counts->water_passed += moves->outcomes[i].passed;
        counts->water_accepted += moves->outcomes[i].accepted;
    }
    moves->local_calls = moves->water_calls = 0;
}

void hx_run_forget_moves(hx_run *run, int32_t replica) {
    if (hx_run_has_moves(run))
        run->moves.pending[replica] = (hx_move_counts){0};
}

void hx_run_count_moves(hx_run *run) {
    hx_move_counts *total = &run->saved.moves;
    for (int32_t i = 0; hx_run_has_moves(run) && i < run->spec.replica_count; i++) {
        const hx_move_counts *counts = &run->moves.pending[i];
        if (hx_run_next_sample(run) >= 0) {
            total->local_moves += counts->local_moves;
            total->local_free_atoms += counts->local_free_atoms;
            total->water_chains += counts->water_chains;
            total->water_inside += counts->water_inside;
            total->water_proposed += counts->water_proposed;
            total->water_passed += counts->water_passed;
            total->water_accepted += counts->water_accepted;
        }
        hx_run_forget_moves(run, i);
    }
}

/* ---- In the engine part of a checkpoint: the chains done, then each replica's pending counts ---- */

size_t hx_run_moves_bytes(const hx_run *run) {
    return hx_run_has_moves(run) ? sizeof(int32_t) + run->spec.replica_count * sizeof(hx_move_counts) : 0;
}

void hx_run_save_moves(const hx_run *run, char *bytes) {
    if (!hx_run_has_moves(run))
        return;
    memcpy(bytes, &run->moves.chains_done, sizeof(int32_t));
    memcpy(bytes + sizeof(int32_t), run->moves.pending, run->spec.replica_count * sizeof(hx_move_counts));
}

void hx_run_restore_moves(hx_run *run, const char *bytes) {
    if (!hx_run_has_moves(run))
        return;
    memcpy(&run->moves.chains_done, bytes, sizeof(int32_t));
    memcpy(run->moves.pending, bytes + sizeof(int32_t), run->spec.replica_count * sizeof(hx_move_counts));
}
