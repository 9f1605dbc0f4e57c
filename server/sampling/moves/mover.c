#include "sampling/moves/mover.h"

#include <sys/param.h>

static size_t outcome_bytes(const hx_move *move, int32_t replicas, int64_t calls) {
    return roundup((size_t)calls * (size_t)replicas * move->type->outcome_bytes, sizeof(int32_t));
}

size_t hx_mover_bytes(const hx_move *move, int32_t most_replicas, int64_t most_calls) {
    return outcome_bytes(move, most_replicas, most_calls) + (size_t)(most_replicas + most_calls) * sizeof(int32_t);
}

hx_mover hx_mover_make(const hx_move *move, int32_t most_replicas, int64_t most_calls, void *memory) {
    int32_t *numbers = (int32_t *)memory + outcome_bytes(move, most_replicas, most_calls) / sizeof(int32_t);
    return (hx_mover){
        .move = *move,
        .most_replicas = most_replicas,
        .numbers = numbers,
        .sizes = numbers + most_replicas,
        .outcomes = memory,
    };
}

static char *outcome_of(const hx_mover *mover, int64_t call, int32_t index) {
    return mover->outcomes + (size_t)(call * mover->most_replicas + index) * mover->move.type->outcome_bytes;
}

hx_status hx_mover_queue(hx_mover *mover, hx_context *context, const hx_run_work *work, hx_part part, int64_t amount,
                         hx_error *error) {
    const hx_move_call call = {
        .context = context,
        .replicas = work->replicas + part.first,
        .count = part.count,
        .size = (int32_t)MIN(amount, mover->move.call_size),
        .numbers = mover->numbers + part.first,
        .outcomes = outcome_of(mover, mover->calls, part.first),
    };
    HX_TRY(mover->move.type->queue(&mover->move, &call, error));
    if (part.first + part.count == work->replica_count)
        mover->sizes[mover->calls++] = call.size;
    return HX_OK;
}

void hx_mover_count(const hx_mover *mover, int32_t index, int64_t first_call, int64_t counts[HX_MOVE_COUNTERS]) {
    for (int64_t call = first_call; call < mover->calls; call++)
        mover->move.type->count(outcome_of(mover, call, index), mover->sizes[call], counts);
}
