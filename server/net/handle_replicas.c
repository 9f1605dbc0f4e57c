/* Creating, writing, reading and freeing replicas. */
#include "net/replica_request.h"

#include "inputs/fitting.h"
#include "replicas/refitting.h"

#include <inttypes.h>
#include <stdlib.h>

static const int64_t most_step_count = INT64_C(1000000000000);

/* ---- What creating and writing share ---- */

static hx_status check_list(const hx_request *request, const char *name, int64_t most, hx_error *error) {
    const hx_value *list = hx_field_of(request, name);
    if (list && hx_list_size(list) != (size_t)hx_operation_of(request)->count)
        return hx_fail_field(error, HX_BAD_REQUEST, name, "the list needs one for each replica");
    for (size_t i = 0; i < hx_list_size(list); i++)
        if (hx_as_int(hx_list_item(list, i), 0) > most)
            return hx_fail_field(error, HX_BAD_REQUEST, name, "each is at most %" PRId64, most);
    return HX_OK;
}

static hx_status read_settings(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    const hx_value *steps = hx_field_of(request, "steps");
    const hx_value *streams = hx_field_of(request, "streams");
    HX_TRY(check_list(request, "steps", most_step_count, error));
    HX_TRY(check_list(request, "streams", UINT32_MAX, error));
    op->thermalize = hx_as_bool(hx_field_of(request, "thermalize"), false);
    op->constrain = hx_as_bool(hx_field_of(request, "constrain"), false);
    if (op->thermalize && hx_field_of(request, "velocities"))
        return hx_fail_field(error, HX_BAD_REQUEST, "thermalize", "it would replace the velocities that are given");
    HX_ALLOCATE(request, op->dynamics, op->count);
    if (steps)
        HX_ALLOCATE(request, op->step_counts, op->count);
    HX_TRY(hx_request_allocated(request));
    for (int32_t i = 0; i < op->count; i++) {
        op->dynamics[i] = op->replicas[i]->dynamics;
        op->dynamics[i].stream = (uint32_t)hx_as_int(hx_list_item(streams, (size_t)i), op->dynamics[i].stream);
        HX_TRY(hx_dynamics_read(request->fields, &op->dynamics[i], error));
        if (steps)
            op->step_counts[i] = hx_as_int(hx_list_item(steps, (size_t)i), 0);
    }
    return HX_OK;
}

static hx_status read_coordinates(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    const hx_model_limits limits = hx_limits_for_model(request->limits);
    return hx_coordinates_read(&op->coordinates, op->replica_set->loaded->system, &request->inputs, op->count,
                               op->kind == HX_OPERATION_CREATE, &limits, error);
}

/* ---- create_replicas ---- */

static hx_status make_replicas(hx_request *request, hx_error *error) {
    hx_replica_request *state = request->state;
    hx_operation *op = &state->op;
    HX_ALLOCATE(request, op->replicas, op->count);
    HX_TRY(hx_request_allocated(request));
    state->owns_replicas = true;
    const hx_dynamics dynamics = hx_dynamics_default();
    for (int32_t i = 0; i < op->count; i++) {
        hx_replica *replica = op->replicas[i] = calloc(1, sizeof *replica);
        if (!replica)
            return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a replica");
        replica->id = request->service->next_id++;
        replica->replica_set = op->replica_set;
        replica->state = op->states ? op->states[i] : i;
        replica->dynamics = dynamics;
        replica->dynamics.stream = (uint32_t)i;
    }
    return HX_OK;
}

static hx_status plan_creation(hx_request *request, hx_error *error) {
    hx_replica_request *state = request->state;
    hx_operation *op = &state->op;
    op->kind = HX_OPERATION_CREATE;
    HX_TRY(hx_find_asked_ladder(request, error));
    op->replica_set = op->asked;
    op->replica_set->references++;
    HX_TRY(hx_read_states(request, 0, error));
    op->count = op->states ? (int32_t)hx_list_size(hx_field_of(request, "states")) : op->replica_set->ladder.count;
    HX_TRY(HX_CHECK_LIMIT(request->limits, replicas, request->user->used.replicas + op->count, error));
    state->reserved_replicas = op->count;
    request->user->used.replicas += op->count;
    HX_TRY(make_replicas(request, error));
    HX_TRY(read_settings(request, error));
    for (int32_t i = 0; i < op->count; i++)
        op->replicas[i]->dynamics = op->dynamics[i];
    if (op->thermalize)
        HX_ALLOCATE(request, op->velocities, (size_t)op->count * hx_operation_vector_count(op));
    return hx_request_allocated(request);
}

static hx_status fit_ladder(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    const hx_replica_array *boxes = &op->coordinates.boxes;
    HX_TRY(hx_replica_set_fit_to_replicas(&op->replica_set, boxes->values, hx_replica_array_count(boxes, op->count),
                                          error));
    op->replica_set->references++;
    hx_replica_set_release(op->asked);
    op->asked = op->replica_set;
    for (int32_t i = 0; i < op->count; i++)
        op->replicas[i]->replica_set = op->replica_set;
    return HX_OK;
}

static hx_status publish_replicas(hx_request *request, hx_error *error) {
    hx_replica_request *state = request->state;
    const hx_operation *op = &state->op;
    state->owns_replicas = false; /* the replica set frees them */
    if (hx_replica_set_is_replaced(op->replica_set))
        return hx_fail(error, HX_CONFLICT, "another request has meanwhile fitted the ladder to other boxes: try again");
    hx_put_int(&request->reply, "seed", (int64_t)op->dynamics[0].seed);
    hx_begin_list(&request->reply, "replicas");
    for (int32_t i = 0; i < op->count; i++) {
        HX_TRY(hx_replica_publish(op->replicas[i], error));
        hx_put_int(&request->reply, NULL, op->replicas[i]->id);
    }
    return HX_OK;
}

const hx_handler hx_handle_create_replicas =
    HX_REPLICA_HANDLER(HX_LOOP(plan_creation), HX_HELPER_IF_LARGE(read_coordinates), HX_LOOP(fit_ladder),
                       HX_LOOP(hx_perform), HX_LOOP(hx_check_performance), HX_LOOP(publish_replicas));

/* ---- write_replicas ---- */

static hx_status plan_writing(hx_request *request, hx_error *error) {
    hx_operation *op = hx_operation_of(request);
    op->kind = HX_OPERATION_WRITE;
    HX_TRY(hx_read_states(request, op->count, error));
    return read_settings(request, error);
}

static hx_status check_mesh(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    const hx_replica_array *boxes = &op->coordinates.boxes;
    return hx_replica_set_check_mesh(op->replica_set, boxes->values, hx_replica_array_count(boxes, op->count), error);
}

static hx_status make_room_for_what_stays(hx_request *request, hx_error *error) {
    (void)error;
    hx_operation *op = hx_operation_of(request);
    const size_t numbers = (size_t)op->count * hx_operation_vector_count(op);
    if (hx_operation_rewrites(op) && !op->coordinates.positions.values)
        HX_ALLOCATE(request, op->positions, numbers);
    if (hx_operation_rewrites(op) && (!op->coordinates.velocities.values || op->thermalize))
        HX_ALLOCATE(request, op->velocities, numbers);
    return hx_request_allocated(request);
}

const hx_handler hx_handle_write_replicas = HX_REPLICA_HANDLER(
    HX_LOOP(hx_take_turn), HX_LOOP(plan_writing), HX_HELPER_IF_LARGE(read_coordinates), HX_LOOP(check_mesh),
    HX_LOOP(make_room_for_what_stays), HX_LOOP(hx_perform), HX_LOOP(hx_check_performance));

/* ---- read_replicas ---- */

static hx_status plan_reading(hx_request *request, hx_error *error) {
    enum { OTHER_NUMBERS = 13 };
    hx_operation *op = hx_operation_of(request);
    op->kind = HX_OPERATION_READ;
    HX_TRY(hx_request_check_fields(request, (const char *const[]){"positions", "velocities", NULL}, error));
    const bool positions = !hx_field_of(request, "fields") || hx_request_wants(request, "positions");
    const bool velocities = !hx_field_of(request, "fields") || hx_request_wants(request, "velocities");
    const size_t numbers = (size_t)op->count * hx_operation_vector_count(op);
    HX_TRY(
        hx_check_reply_numbers(request, (double)numbers * (positions + velocities) + OTHER_NUMBERS * op->count, error));
    if (positions)
        HX_ALLOCATE(request, op->positions, numbers);
    if (velocities)
        HX_ALLOCATE(request, op->velocities, numbers);
    return hx_request_allocated(request);
}

static hx_status put_replicas(hx_request *request, hx_error *error) {
    (void)error;
    const hx_operation *op = hx_operation_of(request);
    hx_writer *reply = &request->reply;
    hx_put_reports(reply, op);
    hx_put_replica_states(reply, op);
    HX_PUT_COLUMN(reply, "boxes", op->data, box, op->count);
    hx_put_doubles(reply, "positions", op->positions, (size_t)op->count * hx_operation_vector_count(op));
    hx_put_doubles(reply, "velocities", op->velocities, (size_t)op->count * hx_operation_vector_count(op));
    return HX_OK;
}

const hx_handler hx_handle_read_replicas =
    HX_REPLICA_HANDLER(HX_LOOP(hx_take_turn), HX_LOOP(plan_reading), HX_LOOP(hx_perform), HX_LOOP(hx_check_performance),
                       HX_HELPER_IF_LARGE(put_replicas));

/* ---- free_replicas ---- */

/* Withdrawing replicas ends the steps that are under way, so this request soon gets their turn. */
static hx_status withdraw_replicas(hx_request *request, hx_error *error) {
    const hx_operation *op = hx_operation_of(request);
    HX_TRY(hx_take_turn(request, error));
    for (int32_t i = 0; i < op->count; i++)
        hx_replica_withdraw(op->replicas[i]);
    return HX_OK;
}

static void unhouse(hx_task *task) {
    hx_replica_request *state = HX_CONTAINER(task, hx_replica_request, removal);
    hx_replica_set_remove_replicas(state->op.replica_set, state->op.replicas, state->op.count);
    state->owns_replicas = true;
}

static void on_unhoused(hx_task *task) {
    hx_task *request = &HX_CONTAINER(task, hx_replica_request, removal)->request->task;
    request->done(request);
}

static hx_status remove_replicas(hx_request *request, hx_error *error) {
    (void)error;
    hx_replica_request *state = request->state;
    state->request = request;
    state->removal = (hx_task){.work = unhouse, .done = on_unhoused};
    request->log.replicas = state->op.count;
    request->is_suspended = true;
    hx_worker_send(request->service->devices[state->op.replica_set->device_index].worker, &state->removal);
    return HX_OK;
}

const hx_handler hx_handle_free_replicas = HX_REPLICA_HANDLER(HX_LOOP(withdraw_replicas), HX_LOOP(remove_replicas));
