/* The stages of local MD, water exchange and the search for neighbours. */
#ifndef HX_REPLICAS_OPERATION_METHODS_H
#define HX_REPLICAS_OPERATION_METHODS_H

#include "replicas/stage.h"

hx_stage hx_stage_step_locally, hx_stage_exchange_water, hx_stage_search;

/* Each queues one unit of its stage's work, the one at the cursor. */
hx_status hx_operation_queue_local_move(hx_operation *op, hx_error *error);
hx_status hx_operation_queue_water_chain(hx_operation *op, hx_error *error);
hx_status hx_operation_search(hx_operation *op, hx_error *error);

#endif
