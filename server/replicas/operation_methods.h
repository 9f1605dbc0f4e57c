/* The stages of moves and of the search for neighbours. */
#ifndef HX_REPLICAS_OPERATION_METHODS_H
#define HX_REPLICAS_OPERATION_METHODS_H

#include "replicas/stage.h"

hx_stage hx_stage_move, hx_stage_search;

/* Each queues one unit of its stage's work, the one at the cursor. */
hx_status hx_operation_queue_move(hx_operation *op, hx_error *error);
hx_status hx_operation_search(hx_operation *op, hx_error *error);

#endif
