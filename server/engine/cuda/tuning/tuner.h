/* Finds the fastest shapes for a System on the card at hand, by timing the steps that its users ask for anyway, and
 * keeps them in the kernel cache. Each size of call has shapes of its own. */
#ifndef HX_CUDA_TUNING_TUNER_H
#define HX_CUDA_TUNING_TUNER_H

#include "engine/cuda/context/batch.h"

/* Also gives the context its usual shapes. */
hx_status hx_tuner_open(hx_cuda_context *context, hx_error *error);
void hx_tuner_close(struct hx_tuner *tuner); /* or NULL */

/* What a call for steps offers to be timed. Work that is too slow for a whole sort period in a call comes in pieces,
 * and those without a sort or a volume move can be compared with each other. */
typedef enum { HX_TIMING_PERIODS, HX_TIMING_PIECE, HX_TIMING_KINDS } hx_timing_kind;

typedef struct {
    int32_t replicas, steps;
    hx_timing_kind kind; /* each has shapes of its own */
    bool can_be_timed;
} hx_tuned_call;

/* Whether a search has yet to end for such calls. */
bool hx_tuner_is_searching(const hx_cuda_context *context, int32_t replicas, hx_timing_kind kind);

/* These go around the launches of a call for steps, and set the context's shapes in between. The second follows the
 * first whatever that returns. */
hx_status hx_tuner_begin(hx_cuda_context *context, hx_tuned_call call, hx_error *error);
void hx_tuner_end(hx_cuda_context *context, bool is_queued);

#endif
