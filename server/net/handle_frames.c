/* evaluate_frames. The engine reads the frames where they arrived, and writes du/dx into the reply. */
#include "net/replica_request.h"

#include "inputs/fitting.h"
#include "model/whole.h"
#include "net/in_flight.h"
#include "replicas/frame_batch.h"
#include "replicas/refitting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_WANTED = 4096 };

typedef struct {
    hx_request *request;
    hx_frame_batch batch;
    int32_t frame_count;
    hx_box *boxes;
    hx_frame_pair *pairs;
    hx_wanted_parameters wanted;
    hx_shared_derivatives *shared; /* NULL without du/dp */
    bool is_shared_new;
} evaluating;

static const hx_system *system_of(const evaluating *state) {
    return state->batch.replica_set->loaded->system;
}

/* ---- What is asked for ---- */

static hx_status count_frames(hx_request *request, hx_error *error) {
    evaluating *state = request->state;
    hx_frames_call *call = &state->batch.call;
    const hx_bytes positions = request->inputs.bytes[HX_INPUT_POSITIONS];
    const hx_bytes boxes = request->inputs.bytes[HX_INPUT_BOXES];
    const int32_t atoms = system_of(state)->atom_count;
    call->positions = positions.data;
    call->single_positions = hx_as_bool(hx_field_of(request, "single_positions"), false);
    const size_t frame_bytes = hx_vectors_bytes(atoms, call->single_positions);
    const size_t frames = positions.size / frame_bytes;
    if (frames == 0 || positions.size % frame_bytes != 0)
        return hx_fail_field(error, HX_BAD_INPUT, "positions",
                             "%zu bytes are not one or more frames of %d vectors of %s", positions.size, atoms,
                             call->single_positions ? "floats" : "doubles");
    if (frames > INT32_MAX)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, "positions", "a request has at most %d frames", INT32_MAX);
    if (boxes.data && boxes.size != sizeof(hx_box) && boxes.size != frames * sizeof(hx_box))
        return hx_fail_field(error, HX_BAD_INPUT, "boxes",
                             "has %zu bytes, but a box takes %zu, once or for each of %zu frames", boxes.size,
                             sizeof(hx_box), frames);
    state->frame_count = (int32_t)frames;
    call->one_box = boxes.size <= sizeof(hx_box);
    return HX_OK;
}

static size_t dense_state_count(const hx_request *request) {
    const hx_value *states = hx_field_of(request, "states");
    return states ? hx_list_size(states) : (size_t)((evaluating *)request->state)->batch.replica_set->ladder.count;
}

static hx_status count_pairs(hx_request *request, hx_error *error) {
    evaluating *state = request->state;
    const hx_bytes pairs = request->inputs.bytes[HX_INPUT_PAIRS];
    if (pairs.data && hx_field_of(request, "states"))
        return hx_fail_field(error, HX_BAD_REQUEST, "pairs", "give either them or states");
    if (pairs.data && (pairs.size == 0 || pairs.size % sizeof(hx_frame_pair) != 0))
        return hx_fail_field(error, HX_BAD_REQUEST, "pairs", "%zu bytes are not one or more pairs of 32-bit integers",
                             pairs.size);
    const size_t count =
        pairs.data ? pairs.size / sizeof(hx_frame_pair) : (size_t)state->frame_count * dense_state_count(request);
    if (count == 0)
        return hx_fail_field(error, HX_BAD_REQUEST, "states", "the list is empty");
    HX_TRY(hx_check_reply_numbers(request, (double)count, error));
    state->batch.call.count = (int32_t)count;
    return HX_OK;
}

static hx_status find_global(const hx_system *system, const char *name, int *global, hx_error *error) {
    *global = hx_system_find_global(system, name);
    return *global >= 0 ? HX_OK : hx_fail(error, HX_BAD_INPUT, "the System has no global parameter '%s'", name);
}

static hx_status find_each(hx_request *request, const char *field,
                           hx_status (*find)(const hx_system *, const char *, int *, hx_error *), int *indices,
                           hx_error *error) {
    const hx_value *names = hx_field_of(request, field);
    char name[HX_NAME_BYTES];
    for (size_t i = 0; i < hx_list_size(names); i++)
        if (find(system_of(request->state), hx_copy_text(hx_list_item(names, i), name, sizeof name), &indices[i],
                 error) != HX_OK)
            return hx_error_blame(error, field);
    return HX_OK;
}

/* A client's successive requests usually want the same derivatives, so the replica set keeps the last ones. */
static hx_status find_derivatives(hx_request *request, hx_error *error) {
    evaluating *state = request->state;
    const size_t globals = hx_list_size(hx_field_of(request, "globals"));
    const size_t count = globals + hx_list_size(hx_field_of(request, "tables"));
    if (count == 0)
        return HX_OK;
    if (count > MOST_WANTED)
        return hx_fail(error, HX_LIMIT_EXCEEDED, "globals and tables have at most %d names together", MOST_WANTED);
    int *indices = hx_request_allocate(request, count, sizeof *indices);
    HX_TRY(hx_request_allocated(request));
    HX_TRY(find_each(request, "globals", find_global, indices, error));
    HX_TRY(find_each(request, "tables", hx_system_find_table, indices + globals, error));
    state->wanted = (hx_wanted_parameters){(int)globals, indices, (int)(count - globals), indices + globals};
    const uint64_t wanted = XXH3_64bits_withSeed(indices, count * sizeof *indices, globals);
    hx_shared_derivatives *last = state->batch.replica_set->derivatives;
    state->is_shared_new = !last || last->wanted != wanted;
    state->shared = state->is_shared_new ? calloc(1, sizeof *state->shared) : last;
    if (!state->shared)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the derivatives");
    state->shared->references++;
    state->shared->wanted = wanted;
    return HX_OK;
}

static hx_status plan(hx_request *request, hx_error *error) {
    evaluating *state = request->state;
    HX_TRY(hx_request_check_fields(request, (const char *const[]){"gradients", NULL}, error));
    HX_TRY(hx_replica_set_find(request->service, request->user, hx_as_int(hx_field_of(request, "ladder"), 0),
                               &state->batch.replica_set, error));
    state->batch.call.single_gradients = hx_as_bool(hx_field_of(request, "single_gradients"), false);
    HX_TRY(count_frames(request, error));
    HX_TRY(count_pairs(request, error));
    const hx_bytes boxes = request->inputs.bytes[HX_INPUT_BOXES];
    HX_TRY(boxes.data
               ? hx_replica_set_fit_to_frames(&state->batch.replica_set, boxes.data, boxes.size / sizeof(hx_box), error)
               : hx_replica_set_fit_to_frames(&state->batch.replica_set, &system_of(state)->default_box, 1, error));
    return find_derivatives(request, error);
}

static bool has_derivatives_ready(const hx_request *request) {
    return !((const evaluating *)request->state)->is_shared_new;
}

static hx_status differentiate(hx_request *request, hx_error *error) {
    const evaluating *state = request->state;
    const hx_ladder *ladder = &state->batch.replica_set->ladder;
    return state->is_shared_new
               ? hx_derivatives_create(system_of(state), &state->wanted, (const hx_state *const *)ladder->states,
                                       ladder->count, &state->shared->derivatives, error)
               : HX_OK;
}

/* ---- Memory ---- */

static size_t gradient_bytes(const hx_request *request) {
    const hx_frame_batch *batch = &((const evaluating *)request->state)->batch;
    return hx_request_wants(request, "gradients") ? (size_t)batch->call.count * hx_frame_batch_gradient_bytes(batch)
                                                  : 0;
}

static size_t du_dp_count(const evaluating *state) {
    return state->shared ? (size_t)state->batch.call.count * hx_derivatives_width(state->shared->derivatives) : 0;
}

static hx_status make_room(hx_request *request, hx_error *error) {
    evaluating *state = request->state;
    hx_frames_call *call = &state->batch.call;
    if (state->is_shared_new)
        HX_TRY(hx_replica_set_keep_derivatives(state->batch.replica_set, state->shared, error));
    const double gradients = (double)gradient_bytes(request);
    HX_TRY(
        hx_check_reply_numbers(request, call->count + gradients / sizeof(double) + (double)du_dp_count(state), error));
    HX_TRY(hx_request_reserve(request, gradients));
    call->boxes = HX_ALLOCATE(request, state->boxes, call->one_box ? 1 : state->frame_count);
    call->pairs = HX_ALLOCATE(request, state->pairs, call->count);
    HX_ALLOCATE(request, call->energies, call->count);
    if (state->shared) {
        call->derivatives = state->shared->derivatives;
        HX_ALLOCATE(request, call->du_dp, du_dp_count(state));
    }
    return hx_request_allocated(request);
}

static hx_status read_boxes(const hx_request *request, hx_error *error) {
    const evaluating *state = request->state;
    const hx_bytes given = request->inputs.bytes[HX_INPUT_BOXES];
    state->boxes[0] = system_of(state)->default_box;
    if (!given.data)
        return hx_system_check_box(system_of(state), state->boxes, error);
    memcpy(state->boxes, given.data, given.size);
    for (size_t i = 0; i < given.size / sizeof(hx_box); i++) {
        hx_box_reduce(&state->boxes[i]);
        if (hx_system_check_box(system_of(state), &state->boxes[i], error) != HX_OK)
            return hx_error_blame_frame(error, "boxes", (int64_t)i);
    }
    return HX_OK;
}

/* In the request's own message or upload, which nothing else reads. */
static hx_status make_frames_whole(const evaluating *state, hx_error *error) {
    const hx_frames_call *call = &state->batch.call;
    const size_t frame_bytes = hx_vectors_bytes(system_of(state)->atom_count, call->single_positions);
    for (int32_t i = 0; i < state->frame_count; i++)
        if (hx_make_whole(system_of(state), &state->boxes[call->one_box ? 0 : i],
                          (char *)call->positions + (size_t)i * frame_bytes, call->single_positions, error) != HX_OK)
            return hx_error_blame_frame(error, "positions", (int64_t)i);
    return HX_OK;
}

static hx_status list_pairs(const hx_request *request, hx_error *error) {
    evaluating *state = request->state;
    const hx_bytes given = request->inputs.bytes[HX_INPUT_PAIRS];
    const hx_value *states = hx_field_of(request, "states");
    const int32_t width = (int32_t)dense_state_count(request);
    const int32_t sets = state->batch.replica_set->ladder.count;
    if (given.data)
        memcpy(state->pairs, given.data, given.size);
    for (int32_t i = 0; i < state->batch.call.count; i++) {
        hx_frame_pair *pair = &state->pairs[i];
        const int64_t set = given.data ? pair->set : hx_as_int(hx_list_item(states, (size_t)(i % width)), i % width);
        if (set < 0 || set >= sets)
            return hx_fail_field(error, HX_BAD_REQUEST, given.data ? "pairs" : "states",
                                 "there is no state %" PRId64 "; the ladder's are 0 to %d", set, sets - 1);
        if (!given.data)
            *pair = (hx_frame_pair){i / width, (int32_t)set};
        if (pair->frame < 0 || pair->frame >= state->frame_count)
            return hx_fail_field(error, HX_BAD_REQUEST, "pairs", "there is no frame %d; the request's are 0 to %d",
                                 pair->frame, state->frame_count - 1);
    }
    return HX_OK;
}

/* Clearing the reply here also spares the worker its page faults. */
static hx_status fill_in(hx_request *request, hx_error *error) {
    hx_frame_batch *batch = &((evaluating *)request->state)->batch;
    hx_frames_call *call = &batch->call;
    HX_TRY(read_boxes(request, error));
    HX_TRY(make_frames_whole(request->state, error));
    HX_TRY(list_pairs(request, error));
    hx_put_int(&request->reply, "count", call->count);
    if (gradient_bytes(request) > 0)
        call->gradients = hx_put_blank_bin(&request->reply, "gradients", gradient_bytes(request));
    hx_frame_batch_count_groups(batch);
    return request->reply.failed ? hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the reply") : HX_OK;
}

/* ---- The work ---- */

static void on_evaluated(hx_task *task) {
    hx_task *request = &HX_CONTAINER(task, evaluating, batch.activity.task)->request->task;
    request->done(request);
}

static hx_status evaluate(hx_request *request, hx_error *error) {
    (void)error;
    evaluating *state = request->state;
    state->request = request;
    hx_request_await(request, state->batch.replica_set, &state->batch.activity);
    hx_frame_batch_submit(&state->batch, on_evaluated);
    hx_server_stay_awake(request->server);
    return HX_OK;
}

static hx_status check_evaluation(hx_request *request, hx_error *error) {
    const hx_frame_batch *batch = &((evaluating *)request->state)->batch;
    return hx_request_account(request, batch->replica_set, &batch->activity, error);
}

static bool has_little_to_copy(const hx_request *request) {
    const evaluating *state = request->state;
    return ((size_t)state->batch.call.count + du_dp_count(state)) * sizeof(double) < HX_SMALL_BYTES;
}

static hx_status put_results(hx_request *request, hx_error *error) {
    (void)error;
    const evaluating *state = request->state;
    hx_put_doubles(&request->reply, "energies", state->batch.call.energies, (size_t)state->batch.call.count);
    hx_put_doubles(&request->reply, "parameter_gradients", state->batch.call.du_dp, du_dp_count(state));
    return HX_OK;
}

static void close_evaluating(hx_request *request) {
    evaluating *state = request->state;
    hx_shared_derivatives_release(state->shared);
    hx_replica_set_release(state->batch.replica_set);
}

const hx_handler hx_handle_evaluate_frames = {
    .steps = HX_STEPS(HX_LOOP(plan), {HX_ON_HELPER, differentiate, has_derivatives_ready}, HX_LOOP(make_room),
                      HX_HELPER_IF_LARGE(fill_in), HX_LOOP(evaluate), HX_LOOP(check_evaluation),
                      {HX_ON_HELPER, put_results, has_little_to_copy}),
    .state_bytes = sizeof(evaluating),
    .close = close_evaluating,
    .is_logged = true,
};
