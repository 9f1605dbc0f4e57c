#include "engine/backend.h"

hx_status hx_context_evaluate_frames(hx_context *context, const hx_frames_call *call, hx_error *error) {
    return call->count > 0 ? context->backend->evaluate_frames(context, call, error) : HX_OK;
}

int32_t hx_context_frames_at_once(const hx_context *context) {
    return context->backend->frames_at_once(context);
}

void hx_context_release_frames(hx_context *context) {
    if (context->backend->release_frames)
        context->backend->release_frames(context);
}

int32_t hx_frames_run_length(const hx_frames_call *call, int32_t first, int32_t threads, int32_t least) {
    const int32_t share = (call->count - 1) / threads + 1;
    const int32_t longest = call->gradients || call->du_dp ? 1 : share > least ? share : least;
    const hx_frame_pair *pairs = call->pairs + first;
    int32_t length = 1;
    while (length < longest && first + length < call->count && pairs[length].frame == pairs[0].frame)
        length++;
    return length;
}
