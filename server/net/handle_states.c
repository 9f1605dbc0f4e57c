/* Ladders. */
#include "net/handlers.h"

#include "base/log.h"
#include "inputs/fitting.h"
#include "net/in_flight.h"
#include "service/device_choice.h"
#include "service/footprint.h"
#include "service/system_holds.h"

#include <inttypes.h>
#include <sys/param.h>

/* ---- define_states ---- */

/* An upper bound on the states of the ladder, if that is accepted. */
static int32_t most_states(const hx_request *request, const hx_own_tables *tables) {
    const hx_bytes text = request->inputs.bytes[HX_INPUT_TABLE];
    const size_t row_bytes = MAX(1, hx_list_size(hx_field_of(request, "columns"))) * sizeof(double);
    size_t rows = request->inputs.bytes[HX_INPUT_VALUES].size / row_bytes;
    for (size_t i = 0; i < text.size; i++)
        rows += text.data[i] == '\r' || (text.data[i] == '\n' && (i == 0 || text.data[i - 1] != '\r'));
    return MAX(MAX(1, tables->state_count), (int32_t)MIN(rows, (size_t)request->limits->states));
}

hx_status hx_request_read_tables(hx_request *request, const hx_loaded_system *loaded, hx_own_tables *tables,
                                 hx_error *error) {
    HX_TRY(hx_own_tables_read(tables, loaded->system, hx_field_of(request, "overrides"),
                              request->inputs.bytes[HX_INPUT_OVERRIDE_VALUES], request->limits, error));
    const hx_system *system = tables->variant ? tables->variant : loaded->system;
    const int32_t count = most_states(request, tables);
    return hx_request_charge(request, hx_ladder_bytes(system, count) + hx_ladder_text_bytes(system, count),
                             "the ladder", error);
}

bool hx_request_has_no_tables(const hx_request *request) {
    return !hx_field_of(request, "overrides") && request->inputs.bytes[HX_INPUT_TABLE].size < HX_SMALL_BYTES;
}

hx_status hx_request_choose_device(hx_request *request, bool prefers_loaded_device, const hx_loaded_system *loaded,
                                   hx_device_choice *choice, hx_error *error) {
    char device[HX_NAME_BYTES];
    char precision[HX_NAME_BYTES];
    hx_copy_text(hx_field_of(request, "device"), device, sizeof device);
    hx_copy_text(hx_field_of(request, "precision"), precision, sizeof precision);
    const hx_device_preferences preferences = {
        .device = device[0] ? device : "auto", .system = loaded, .prefers_loaded_device = prefers_loaded_device};
    HX_TRY(hx_choose_device(request->service, &preferences, &choice->device_index, error));
    return hx_precision_named(&request->service->devices[choice->device_index], precision, &choice->precision, error);
}

typedef struct {
    hx_loaded_system *loaded;
    hx_own_tables tables;
    hx_device_choice choice;
    hx_coordinates coordinates;
    hx_ladder ladder;
    hx_replica_set *replica_set;
    hx_probe probe;
} defining;

static hx_status find_system(hx_request *request, hx_error *error) {
    HX_TRY(HX_CHECK_LIMIT(request->limits, ladders, request->user->used.ladders + 1, error));
    return hx_request_find_system(request, &((defining *)request->state)->loaded, error);
}

static hx_status read_tables(hx_request *request, hx_error *error) {
    defining *state = request->state;
    return hx_request_read_tables(request, state->loaded, &state->tables, error);
}

static hx_status choose_device(hx_request *request, hx_error *error) {
    defining *state = request->state;
    hx_resident *resident = NULL;
    HX_TRY(hx_own_tables_adopt(&state->tables, &state->loaded, error));
    HX_TRY(hx_request_choose_device(request, true, state->loaded, &state->choice, error));
    /* The resident is made now, so that clients who define ladders at the same moment choose the same device. */
    return hx_system_resident(state->loaded, state->choice.device_index, state->choice.precision, &resident, error);
}

/* One at a time, since the JSON of a whole ladder takes many times the reply's bytes. */
static hx_status put_states(hx_writer *reply, const hx_ladder *ladder, hx_error *error) {
    hx_begin_list(reply, "states");
    for (int32_t i = 0; i < ladder->count; i++) {
        json_t *one = hx_ladder_to_json(&(hx_ladder){.count = 1, .states = &ladder->states[i]});
        if (!one)
            return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to describe the states");
        hx_put_json(reply, NULL, json_array_get(one, 0));
        json_decref(one);
    }
    hx_end(reply);
    return HX_OK;
}

static hx_status read_states(hx_request *request, hx_error *error) {
    defining *state = request->state;
    const hx_system *system = state->loaded->system;
    const hx_model_limits limits = hx_limits_for_model(request->limits);
    HX_TRY(hx_coordinates_read_frame(&state->coordinates, system, &request->inputs, &limits, error));
    HX_TRY(hx_ladder_read(system, request->fields, &request->inputs, state->coordinates.frame, &state->tables, &limits,
                          &state->ladder, error));
    return put_states(&request->reply, &state->ladder, error);
}

static hx_status prepare_device(hx_request *request, hx_error *error) {
    defining *state = request->state;
    hx_fit fit;
    HX_TRY(hx_fit_to_start(state->loaded->system, &state->coordinates, &fit, error));
    HX_TRY(hx_fit_adopt(&fit, &state->loaded, &state->ladder, error));
    /* The replica set pays for the states from here on. */
    hx_charge_shrink(&request->charge, (double)request->bytes + (double)request->reply.size);
    HX_TRY(hx_replica_set_create(request->user, state->loaded, state->choice.device_index, state->choice.precision,
                                 &state->ladder, &state->replica_set, error));
    hx_request_probe(request, &state->probe, state->replica_set->resident, 0, state->replica_set->ladder.count);
    return HX_OK;
}

static hx_status publish_ladder(hx_request *request, hx_error *error) {
    defining *state = request->state;
    const hx_device_info *info = hx_device_describe(request->service->devices[state->choice.device_index].device);
    request->log.device = info->name;
    HX_TRY(hx_activity_outcome(&state->probe.activity, error));
    HX_TRY(hx_replica_set_publish(state->replica_set, error));
    hx_user_keep_variant(request->user, state->loaded);
    hx_put_int(&request->reply, "ladder", state->replica_set->id);
    hx_put_text(&request->reply, "device", info->name);
    hx_put_text(&request->reply, "model", info->model);
    hx_put_text(&request->reply, "precision", hx_precision_name(state->choice.precision));
    return HX_OK;
}

static void close_defining(hx_request *request) {
    defining *state = request->state;
    hx_replica_set_release(state->replica_set);
    hx_ladder_close(&state->ladder);
    hx_own_tables_close(&state->tables);
    hx_coordinates_close(&state->coordinates);
    hx_system_release(state->loaded);
}

const hx_handler hx_handle_define_states = {
    .steps = HX_STEPS(HX_LOOP(find_system), {HX_ON_HELPER, read_tables, hx_request_has_no_tables},
                      HX_LOOP(choose_device), HX_HELPER(read_states), HX_LOOP(prepare_device), HX_LOOP(publish_ladder)),
    .state_bytes = sizeof(defining),
    .close = close_defining,
    .is_logged = true,
};

static hx_status free_states(hx_request *request, hx_error *error) {
    hx_replica_set *replica_set = NULL;
    const hx_user *user = request->user;
    HX_TRY(hx_replica_set_find(request->service, user->is_admin ? NULL : user,
                               hx_as_int(hx_field_of(request, "ladder"), 0), &replica_set, error));
    if (replica_set->owner != user) {
        hx_log("%s frees ladder %" PRId64 " of %s", user->name, replica_set->id, replica_set->owner->name);
        hx_requests_stop_on(request->server, replica_set, user);
    }
    hx_replica_set_withdraw(replica_set);
    hx_replica_set_release(replica_set);
    return HX_OK;
}

const hx_handler hx_handle_free_states = {.steps = HX_STEPS(HX_LOOP(free_states)), .is_logged = true};
