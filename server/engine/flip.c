#include "engine/flip.h"

#include "engine/backend.h"

hx_status hx_context_flip(hx_context *context, const hx_replica_id *replicas, int32_t count, const hx_flip *flip,
                          int32_t number, int32_t *accepted, hx_error *error) {
    return context->backend->flip(context, replicas, count, flip, number, accepted, error);
}
