#include "net/dispatch.h"

#include "base/build.h"
#include "base/clock.h"
#include "net/handlers.h"
#include "net/in_flight.h"
#include "net/replies.h"
#include "service/footprint.h"
#include "service/request_log.h"

#include <stdlib.h>
#include <string.h>

static const hx_handler *const handlers[HX_OP_COUNT] = {
    [HX_OP_HELLO] = &hx_handle_hello,
    [HX_OP_STATUS] = &hx_handle_status,
    [HX_OP_UPLOAD] = &hx_handle_upload,
    [HX_OP_LOAD_SYSTEM] = &hx_handle_load_system,
    [HX_OP_FREE_SYSTEM] = &hx_handle_free_system,
    [HX_OP_DEFINE_STATES] = &hx_handle_define_states,
    [HX_OP_FREE_STATES] = &hx_handle_free_states,
    [HX_OP_RESIDENT] = &hx_handle_resident,
    [HX_OP_CREATE_REPLICAS] = &hx_handle_create_replicas,
    [HX_OP_READ_REPLICAS] = &hx_handle_read_replicas,
    [HX_OP_WRITE_REPLICAS] = &hx_handle_write_replicas,
    [HX_OP_FREE_REPLICAS] = &hx_handle_free_replicas,
    [HX_OP_EVALUATE] = &hx_handle_evaluate,
    [HX_OP_ENERGY_MATRIX] = &hx_handle_energy_matrix,
    [HX_OP_STEP] = &hx_handle_step,
    [HX_OP_MINIMIZE] = &hx_handle_minimize,
    [HX_OP_EXCHANGE] = &hx_handle_exchange,
    [HX_OP_SUBMIT] = &hx_handle_submit,
    [HX_OP_WATCH] = &hx_handle_watch,
    [HX_OP_JOBS] = &hx_handle_jobs,
    [HX_OP_RESULT] = &hx_handle_result,
    [HX_OP_SURFACE] = &hx_handle_surface,
    [HX_OP_FETCH_SAMPLES] = &hx_handle_fetch_samples,
    [HX_OP_FETCH_FRAMES] = &hx_handle_fetch_frames,
    [HX_OP_FETCH_LAST] = &hx_handle_fetch_last,
    [HX_OP_FETCH_INPUT] = &hx_handle_fetch_input,
    [HX_OP_CANCEL] = &hx_handle_command,
    [HX_OP_PAUSE] = &hx_handle_command,
    [HX_OP_RESUME] = &hx_handle_command,
    [HX_OP_EXTEND] = &hx_handle_command,
    [HX_OP_DELETE] = &hx_handle_command,
    [HX_OP_USAGE] = &hx_handle_usage,
    [HX_OP_PROFILE] = &hx_handle_profile,
    [HX_OP_READ_PARAMETERS] = &hx_handle_read_parameters,
    [HX_OP_EVALUATE_FRAMES] = &hx_handle_evaluate_frames,
    [HX_OP_STEP_LOCAL] = &hx_handle_step_local,
    [HX_OP_EXCHANGE_WATER] = &hx_handle_exchange_water,
    [HX_OP_ADD_VELOCITY_FORCE] = &hx_handle_add_velocity_force,
    [HX_OP_NEIGHBOURS] = &hx_handle_search,
    [HX_OP_CLUSTERS] = &hx_handle_search,
    [HX_OP_DOWNLOAD] = &hx_handle_download,
    [HX_OP_CHOOSE_LADDER] = &hx_handle_choose_ladder,
    [HX_OP_STOP] = &hx_handle_stop,
};

static void free_request(hx_request *request) {
    hx_request_free_blocks(request);
    for (int i = 0; i < HX_INPUT_COUNT; i++)
        free(request->uploads[i]);
    hx_writer_close(&request->reply);
    hx_message_close(&request->message);
    zmq_msg_close(&request->frame);
    request->user->used.request_bytes -= request->bytes;
    hx_charge_release(&request->charge);
    request->user->used.requests--;
    request->peer->requests--;
    request->server->requests--;
    TAILQ_REMOVE(&request->server->in_flight, request, link);
    free(request);
}

/* ---- The reply ---- */

/* The error's field, if this kind of request has it; else NULL. */
static const char *field_at_fault(const hx_request *request) {
    for (const hx_field *field = request->op < HX_OP_COUNT ? hx_request_types[request->op].fields : NULL;
         field && field->name; field++) {
        if (strcmp(request->error.field, field->name) == 0)
            return field->name;
    }
    return NULL;
}

/* The request's own memory is about to be freed, so the reply takes its place in the budget. */
static hx_status check_large_reply(hx_request *request, hx_error *error) {
    HX_TRY(HX_CHECK_LIMIT(request->limits, unread_bytes, request->peer->unread_bytes, error));
    const double more_bytes = (double)request->reply.size - (double)request->charge.bytes;
    const bool is_piling_up = request->peer->unread_bytes > 0 || hx_user_hoards_replies(request->user, request->limits);
    return is_piling_up && more_bytes > 0 ? hx_request_charge(request, more_bytes, "the reply", error) : HX_OK;
}

static void send_reply(hx_request *request) {
    hx_writer *reply = &request->reply;
    hx_error *error = &request->error;
    if (error->status == HX_OK && !hx_writer_finish(reply))
        hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the reply");
    if (error->status == HX_OK && reply->size > HX_SMALL_BYTES)
        check_large_reply(request, error);
    if (error->status == HX_CANCELLED && request->is_stopped)
        hx_request_fail_as_stopped(request, error);
    if (error->status != HX_OK) {
        hx_writer_close(reply);
        hx_reply_error(reply, request->id, hx_status_name(error->status), error->message, field_at_fault(request),
                       error->has_frame ? error->frame : -1);
        if (!hx_writer_finish(reply))
            return;
    }
    hx_peer_send(request->peer, request->is_delimited, reply->data, reply->size);
    reply->data = NULL;
}

static void finish(hx_request *request) {
    const hx_handler *handler = request->state ? handlers[request->op] : NULL;
    send_reply(request);
    if (handler && handler->is_logged) {
        request->log.owner = request->user->name;
        request->log.op = hx_request_types[request->op].name;
        request->log.outcome = request->error.status;
        request->log.seconds = hx_now() - request->received;
        request->log.received = hx_clock_time() - request->log.seconds;
        hx_service_log_request(request->service, &request->log);
    }
    if (handler && handler->close)
        handler->close(request);
    free_request(request);
}

/* ---- Steps ---- */

typedef struct {
    hx_build_meter meter;
    hx_request *request;
} request_meter;

static hx_status charge_for_building(hx_build_meter *meter, double bytes, hx_error *error) {
    return hx_request_charge(HX_CONTAINER(meter, request_meter, meter)->request, bytes, "the request", error);
}

/* Runs a step. What the step builds may use the bytes that were charged ahead, and a little more; past that it is
 * charged as it grows. */
static hx_status run_metered(hx_request *request, const hx_step *step) {
    const double charged_ahead = (double)(request->charge.bytes - request->bytes);
    request_meter metered = {{.granted_bytes = charged_ahead + HX_SMALL_BYTES, .ask = charge_for_building}, request};
    hx_build_set_meter(&metered.meter);
    const hx_status status = step->run(request, &request->error);
    hx_build_set_meter(NULL);
    return status;
}

static void run_step(hx_task *task) {
    hx_request *request = HX_CONTAINER(task, hx_request, task);
    const hx_step *step = request->step++;
    request->error.status = request->is_stopped && step->thread == HX_ON_HELPER
                                ? hx_request_fail_as_stopped(request, &request->error)
                                : run_metered(request, step);
}

static void proceed(hx_task *task) {
    hx_request *request = HX_CONTAINER(task, hx_request, task);
    request->is_suspended = false;
    request->activity = NULL;
    request->replica_set = NULL;
    while (request->error.status == HX_OK && request->step->run) {
        const hx_step *step = request->step;
        if (step->thread != HX_ON_LOOP && !(step->is_quick && step->is_quick(request))) {
            if (step->thread == HX_ON_STORE)
                hx_service_to_store(request->service, task);
            else
                hx_user_queue_send(step->thread == HX_ON_ANALYSIS_POOL ? &request->user->analysis_queue
                                                                       : &request->user->helper_queue,
                                   task);
            return;
        }
        run_step(task);
        if (request->is_suspended)
            return;
    }
    finish(request);
}

/* What parsing the inputs takes, or copying them to where they are aligned. */
static double reading_bytes(const hx_inputs *inputs) {
    double bytes = 0;
    for (hx_input input = 0; input < HX_INPUT_COUNT; input++) {
        const size_t size = inputs->bytes[input].size;
        const bool is_text = input == HX_INPUT_XML || input == HX_INPUT_FRAME || input == HX_INPUT_TABLE;
        bytes += is_text ? hx_xml_parsing_bytes(size) : (double)size;
    }
    return bytes;
}

/* Uses up every upload that is named, even after one has failed. */
static hx_status gather_inputs(hx_request *request) {
    hx_status status = HX_OK;
    double uploaded = 0;
    for (hx_input input = 0; input < HX_INPUT_COUNT; input++) {
        const hx_value *value = hx_field_of(request, hx_input_names[input]);
        hx_bytes *bytes = &request->inputs.bytes[input];
        if (value && value->type != MSGPACK_OBJECT_MAP) {
            *bytes = hx_as_bytes(value);
            bytes->data = bytes->size ? bytes->data : "";
        } else if (value) {
            const int64_t id = hx_as_int(hx_find(value, "upload"), 0);
            if (hx_upload_take(request, id, &request->uploads[input], &bytes->size, &request->error) != HX_OK)
                status = hx_error_blame(&request->error, hx_input_names[input]);
            bytes->data = request->uploads[input];
            uploaded += (double)bytes->size;
        }
    }
    HX_TRY(status);
    HX_TRY(hx_request_reserve(request, uploaded));
    return hx_request_charge(request, reading_bytes(&request->inputs), "reading the request's inputs", &request->error);
}

static hx_status decode(hx_request *request, const hx_error *refusal) {
    hx_error *error = &request->error;
    const size_t size = zmq_msg_size(&request->frame);
    const char *problem = hx_message_decode(&request->message, zmq_msg_data(&request->frame), size, HX_REQUEST_VALUES);
    request->fields = &request->message.root;
    request->id = hx_as_int(hx_field_of(request, "id"), -1);
    if (refusal->status != HX_OK) {
        *error = *refusal;
        return error->status;
    }
    HX_TRY(HX_CHECK_LIMIT(request->limits, message_bytes, size, error));
    if (problem)
        return hx_fail(error, HX_BAD_REQUEST, "the request cannot be read: %s", problem);
    hx_request_fault fault;
    if (!hx_request_check(request->fields, &request->op, &fault))
        return fault.field ? hx_fail_field(error, HX_BAD_REQUEST, fault.field, "%s", fault.problem)
                           : hx_fail(error, HX_BAD_REQUEST, "%s", fault.problem);
    HX_TRY(HX_CHECK_LIMIT(request->limits, requests, request->user->used.requests, error));
    HX_TRY(hx_request_reserve(request, (double)size));
    HX_TRY(hx_request_charge(request, (double)(request->message.value_count * sizeof(hx_value)), "the request", error));
    request->state = hx_request_allocate(request, 1, handlers[request->op]->state_bytes);
    HX_TRY(hx_request_allocated(request));
    request->step = handlers[request->op]->steps;
    hx_reply_begin(&request->reply, request->id);
    return gather_inputs(request);
}

void hx_request_start(hx_server *server, hx_peer *peer, bool is_delimited, zmq_msg_t *frame, const hx_error *refusal) {
    hx_request *request = calloc(1, sizeof *request);
    if (!request)
        return;
    request->op = HX_OP_COUNT; /* until it is known */
    request->server = server;
    request->service = server->service;
    request->limits = &server->service->config->limits;
    request->peer = peer;
    request->user = peer->user;
    request->serial = server->service->next_id++;
    request->is_delimited = is_delimited;
    request->received = peer->last_heard;
    request->task = (hx_task){.work = run_step, .done = proceed};
    zmq_msg_init(&request->frame);
    zmq_msg_move(&request->frame, frame);
    peer->requests++;
    peer->user->used.requests++;
    server->requests++;
    TAILQ_INSERT_TAIL(&server->in_flight, request, link);
    if (decode(request, refusal) == HX_OK && peer->is_gone)
        hx_request_stop(request, NULL);
    proceed(&request->task);
}
