/* Drives one move, for a run or for a request: it cuts the amount into calls, and keeps their outcomes. Those come back
 * late, so they gather here until the owner has seen a mark that follows the calls. */
#ifndef HX_SAMPLING_MOVES_MOVER_H
#define HX_SAMPLING_MOVES_MOVER_H

#include "sampling/moves/move.h"

typedef struct {
    hx_move move;
    int32_t most_replicas;
    int64_t calls;    /* whose outcomes it holds; the owner sets it to 0 once it has counted them */
    int32_t *numbers; /* [most_replicas]: hx_move_call's, which the owner sets before each call */
    int32_t *sizes;   /* of each call */
    char *outcomes;   /* [calls][most_replicas] */
} hx_mover;

/* The memory that it takes to hold so many calls. The owner provides and frees it. */
size_t hx_mover_bytes(const hx_move *move, int32_t most_replicas, int64_t most_calls);
hx_mover hx_mover_make(const hx_move *move, int32_t most_replicas, int64_t most_calls, void *memory);

/* Queues the next call, of up to `amount` units, for a part of work->replicas. It counts as made with the last part. */
hx_status hx_mover_queue(hx_mover *mover, hx_context *context, const hx_run_work *work, hx_part part, int64_t amount,
                         hx_error *error);

/* Adds the outcomes of the calls from `first_call` on, for the replica at this index of the work. */
void hx_mover_count(const hx_mover *mover, int32_t index, int64_t first_call, int64_t counts[HX_MOVE_COUNTERS]);

#endif
