#include "net/replica_request.h"

#include "inputs/fitting.h"
#include "net/in_flight.h"
#include "replicas/refitting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Holds a reply's keys. */
enum { REPLY_OVERHEAD_BYTES = 512 };

size_t hx_operation_vector_count(const hx_operation *op) {
    return (size_t)op->replica_set->loaded->system->atom_count * 3;
}

static hx_status check_same_replica_set(const hx_request *request, const hx_operation *op, hx_error *error) {
    hx_replica_set *replica_set = op->replicas[0]->replica_set;
    const uint64_t mark = ++replica_set->marks;
    for (int32_t i = 0; i < op->count; i++) {
        hx_replica *replica = op->replicas[i];
        if (replica->replica_set != replica_set)
            return hx_fail_field(error, HX_BAD_REQUEST, "replicas",
                                 "%" PRId64 " and %" PRId64 " belong to different ladders", op->replicas[0]->id,
                                 replica->id);
        if (replica->mark == mark && request->op != HX_OP_EVALUATE)
            return hx_fail_field(error, HX_BAD_REQUEST, "replicas", "%" PRId64 " is named twice", replica->id);
        replica->mark = mark;
    }
    return HX_OK;
}

hx_status hx_take_turn(hx_request *request, hx_error *error) {
    hx_replica_request *state = request->state;
    hx_operation *op = &state->op;
    const hx_value *ids = hx_field_of(request, "replicas");
    op->count = (int32_t)hx_list_size(ids);
    if (op->count == 0)
        return hx_fail_field(error, HX_BAD_REQUEST, "replicas", "the list is empty");
    HX_ALLOCATE(request, op->replicas, op->count);
    HX_TRY(hx_request_allocated(request));
    const hx_user *owner = request->op == HX_OP_FREE_REPLICAS && request->user->is_admin ? NULL : request->user;
    for (int32_t i = 0; i < op->count; i++)
        HX_TRY(hx_replica_find(request->service, owner, hx_as_int(hx_list_item(ids, (size_t)i), 0), &op->replicas[i],
                               error));
    HX_TRY(check_same_replica_set(request, op, error));
    op->replica_set = op->asked = op->replicas[0]->replica_set;
    op->replica_set->references += 2;
    state->claim = (hx_claim){.replicas = op->replicas, .count = op->count, .on_turn = &request->task};
    state->has_claim = true;
    request->claim = &state->claim;
    request->is_suspended = !hx_claim_enqueue(op->replica_set, &state->claim);
    return HX_OK;
}

static void on_performed(hx_task *task) {
    hx_task *request = &HX_CONTAINER(task, hx_replica_request, op.activity.task)->request->task;
    request->done(request);
}

hx_status hx_perform(hx_request *request, hx_error *error) {
    (void)error;
    hx_replica_request *state = request->state;
    hx_operation *op = &state->op;
    HX_ALLOCATE(request, op->ids, op->count);
    if (op->kind != HX_OPERATION_EVALUATE) {
        HX_ALLOCATE(request, op->state_ids, MAX(op->count, op->state_count));
        HX_ALLOCATE(request, op->data, op->count);
        HX_ALLOCATE(request, op->reports, op->count);
    }
    HX_TRY(hx_request_allocated(request));
    state->request = request;
    op->activity.client = request->peer;
    hx_request_await(request, op->replica_set, &op->activity);
    hx_operation_submit(op, on_performed);
    hx_server_stay_awake(request->server);
    return HX_OK;
}

hx_status hx_request_account(hx_request *request, const hx_replica_set *replica_set, const hx_activity *activity,
                             hx_error *error) {
    memcpy(request->log.system, replica_set->loaded->hash, HX_HASH_BYTES);
    request->log.device = hx_device_describe(request->service->devices[replica_set->device_index].device)->name;
    request->log.device_seconds = activity->device_seconds;
    hx_server_stay_awake(request->server);
    return hx_activity_outcome(activity, error);
}

hx_status hx_check_performance(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    request->log.replicas = op->count;
    return hx_request_account(request, op->replica_set, &op->activity, error);
}

void hx_replica_request_close(hx_request *request) {
    hx_replica_request *state = request->state;
    hx_operation *op = &state->op;
    if (state->has_claim)
        hx_claim_give_up(op->replica_set, &state->claim);
    for (int32_t i = 0; state->owns_replicas && i < op->count; i++)
        free(op->replicas[i]);
    request->user->used.replicas -= state->reserved_replicas;
    hx_run_options_close(&op->move_options);
    hx_coordinates_close(&op->coordinates);
    hx_replica_set_release(op->asked);
    hx_replica_set_release(op->replica_set);
}

/* ---- Planning ---- */

hx_status hx_find_asked_ladder(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    const hx_value *id = hx_field_of(request, "ladder");
    hx_replica_set *asked = NULL;
    if (!id)
        return HX_OK;
    HX_TRY(hx_replica_set_find(request->service, request->user, hx_as_int(id, 0), &asked, error));
    hx_replica_set_release(op->asked);
    op->asked = asked;
    if (op->replica_set)
        HX_TRY(hx_replica_set_fit_to_match(&op->asked, op->replica_set, error));
    if (op->replica_set && op->asked->resident != op->replica_set->resident)
        return hx_fail_field(error, HX_CONFLICT, "ladder",
                             "it has another system, device or precision than the replicas");
    return HX_OK;
}

hx_status hx_read_states(hx_request *request, int32_t count, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    const hx_value *list = hx_field_of(request, "states");
    const size_t size = hx_list_size(list);
    if (!list)
        return HX_OK;
    if (size == 0 || (count > 0 && size != (size_t)count))
        return hx_fail_field(error, HX_BAD_REQUEST, "states", "the list %s",
                             size ? "needs one for each replica" : "is empty");
    HX_ALLOCATE(request, op->states, size);
    HX_TRY(hx_request_allocated(request));
    for (size_t i = 0; i < size; i++) {
        const int64_t state = hx_as_int(hx_list_item(list, i), 0);
        if (state >= op->asked->ladder.count)
            return hx_fail_field(error, HX_BAD_REQUEST, "states",
                                 "there is no state %" PRId64 "; the ladder's are 0 to %d", state,
                                 op->asked->ladder.count - 1);
        op->states[i] = (int32_t)state;
    }
    return HX_OK;
}

hx_status hx_check_reply_numbers(const hx_request *request, double numbers, hx_error *error) {
    const double bytes = numbers * sizeof(double) + REPLY_OVERHEAD_BYTES;
    if (HX_CHECK_LIMIT(request->limits, message_bytes, bytes, error) != HX_OK)
        return hx_error_prefix(error, "the reply would be too large, so name fewer %s at a time",
                               request->op == HX_OP_EVALUATE_FRAMES ? "frames" : "replicas");
    return HX_OK;
}

/* ---- Replies ---- */

void hx_put_column(hx_writer *writer, const char *key, const void *first, size_t size, size_t stride, int32_t count) {
    hx_begin_bin(writer, key, size * (size_t)count);
    for (size_t i = 0; i < (size_t)count; i++)
        hx_put_bin_part(writer, (const char *)first + i * stride, size);
}

void hx_put_doubles(hx_writer *writer, const char *key, const double *values, size_t count) {
    if (values)
        hx_put_bin(writer, key, values, count * sizeof *values);
}

void hx_put_reports(hx_writer *writer, const hx_operation *op) {
    HX_PUT_COLUMN(writer, "steps", op->reports, step, op->count);
    HX_PUT_COLUMN(writer, "kinetic_energies", op->reports, kinetic_energy, op->count);
    HX_PUT_COLUMN(writer, "volumes", op->reports, volume, op->count);
}

void hx_put_replica_states(hx_writer *writer, const hx_operation *op) {
    hx_begin_bin(writer, "states", sizeof(int32_t) * (size_t)op->count);
    for (int32_t i = 0; i < op->count; i++)
        hx_put_bin_part(writer, &op->replicas[i]->state, sizeof(int32_t));
}
