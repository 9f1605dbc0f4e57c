/* Batch evaluation: frames that belong to no replica, each in any states, with derivatives. */
#ifndef HX_ENGINE_FRAMES_H
#define HX_ENGINE_FRAMES_H

#include "engine/engine.h"
#include "model/derivatives.h"

typedef struct {
    int32_t frame; /* an index into the call's frames */
    int32_t set;   /* and one into its states */
} hx_frame_pair;

typedef struct {
    const void *positions; /* [frame][atom_count][3], at any alignment. Only the frames that pairs name are read. */
    bool single_positions; /* they are floats, and not doubles */
    const hx_box *boxes;   /* [frame], checked */
    bool one_box;          /* the first serves all frames */
    const hx_state_id *states;
    const hx_frame_pair *pairs; /* where only energies are wanted, a run of pairs with one frame shares most work */
    int32_t count;

    /* Results, by pair; each may be NULL. An energy that overflows, or whose frame is not finite, is +infinity, and its
     * derivatives then mean nothing. A derivative that overflows is NaN. */
    double *energies;
    void *gradients;       /* [pair][atom_count][3]: du/dx, which is minus the force, at any alignment */
    bool single_gradients; /* they are floats, and not doubles */
    double *du_dp;         /* [pair][hx_derivatives_width]: du/dp */
    /* With derivatives. Its states are those of `states`, in that order, and it stays valid as long as the results. */
    const hx_derivatives *derivatives;
} hx_frames_call;

/* Queued. A pair's bits depend on its frame and its state alone. Derivatives need HX_METHOD_DERIVATIVES; the rest needs
 * no method. Pinned host memory grows with the frames and results of the calls that are in flight. */
hx_status hx_context_evaluate_frames(hx_context *context, const hx_frames_call *call, hx_error *error);

/* Frames pass through scratch replicas, which the context keeps for the next call and counts in bytes_in_use. There
 * are this many at most, each of replica_bytes, and a call uses no more than it has pairs. It goes fastest with a
 * multiple of this many frames (or pairs, if it wants derivatives). */
int32_t hx_context_frames_at_once(const hx_context *context);

/* Frees the scratch replicas, after waiting for all queued work. */
void hx_context_release_frames(hx_context *context);

/* ---- For the engines ---- */

/* How many pairs, from `first` on, one evaluation of its frame serves. A call with few frames has its runs cut,
 * to no less than `least`, so that it keeps `threads` busy. */
int32_t hx_frames_run_length(const hx_frames_call *call, int32_t first, int32_t threads, int32_t least);

static inline const hx_box *hx_frames_box(const hx_frames_call *call, int32_t frame) {
    return &call->boxes[call->one_box ? 0 : frame];
}

static inline size_t hx_vectors_bytes(int32_t atom_count, bool single) {
    return 3 * (size_t)atom_count * (single ? sizeof(float) : sizeof(double));
}

#endif
