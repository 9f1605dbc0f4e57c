/* Systems and ladders. */
#include "net/handlers.h"

#include "jobs/ensemble.h"

#include <stdlib.h>
#include <string.h>

static hx_status find_named_system(hx_request *request, hx_loaded_system **loaded, hx_error *error) {
    char hash[HX_NAME_BYTES];
    HX_TRY(hx_user_find_system(request->user, hx_copy_text(hx_field_of(request, "system"), hash, sizeof hash), loaded,
                               error));
    memcpy(request->log.system, (*loaded)->hash, HX_HASH_BYTES);
    return HX_OK;
}

/* ---- load_system ---- */

typedef struct {
    hx_loaded_system *loaded;
    char *xml;
    hx_system *system;
    int32_t *molecules;
} loading;

static bool is_found(const hx_request *request) {
    return ((const loading *)request->state)->loaded;
}

static hx_status check_loading(hx_request *request, hx_error *error) {
    loading *state = request->state;
    const bool has_xml = request->inputs.bytes[HX_INPUT_XML].data;
    HX_TRY(hx_request_check_fields(request, (const char *const[]){"masses", "molecules", NULL}, error));
    if (has_xml == (hx_field_of(request, "system") != NULL))
        return hx_fail(error, HX_BAD_REQUEST, "load_system needs either xml or system");
    return has_xml ? HX_OK : find_named_system(request, &state->loaded, error);
}

static hx_status hash_xml(hx_request *request, hx_error *error) {
    (void)error;
    const hx_bytes xml = request->inputs.bytes[HX_INPUT_XML];
    if (xml.data)
        hx_hash(xml.data, xml.size, request->log.system);
    return HX_OK;
}

static hx_status share_system(hx_request *request, hx_error *error) {
    (void)error;
    loading *state = request->state;
    if (!state->loaded)
        state->loaded = hx_system_share(request->service, request->log.system);
    return HX_OK;
}

static hx_status parse_xml(hx_request *request, hx_error *error) {
    loading *state = request->state;
    const hx_bytes xml = request->inputs.bytes[HX_INPUT_XML];
    const hx_model_limits limits = hx_limits_for_model(request->limits);
    if (state->loaded)
        return HX_OK;
    if (hx_system_parse(xml.data, xml.size, &limits, &state->system, error) != HX_OK)
        return hx_error_prefix(error, "xml");
    state->xml = request->uploads[HX_INPUT_XML];
    request->uploads[HX_INPUT_XML] = NULL;
    if (!state->xml && (state->xml = malloc(xml.size)))
        memcpy(state->xml, xml.data, xml.size);
    return state->xml ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no memory to keep the system");
}

static hx_status keep_system(hx_request *request, hx_error *error) {
    loading *state = request->state;
    if (!state->loaded) {
        const size_t size = request->inputs.bytes[HX_INPUT_XML].size;
        *state = (loading){hx_system_adopt(request->service, request->log.system, state->xml, size, state->system),
                           NULL, NULL, NULL};
    }
    if (!state->loaded)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to keep the system");
    if (hx_request_wants(request, "molecules"))
        HX_ALLOCATE(request, state->molecules, state->loaded->system->atom_count);
    HX_TRY(hx_request_allocated(request));
    return hx_user_hold_system(request->user, state->loaded, error);
}

static hx_status describe_system(hx_request *request, hx_error *error) {
    (void)error;
    const loading *state = request->state;
    const hx_system *system = state->loaded->system;
    hx_writer *reply = &request->reply;
    hx_put_text(reply, "system", state->loaded->hash);
    hx_put_int(reply, "atoms", system->atom_count);
    hx_put_bool(reply, "periodic", system->periodic);
    hx_put_bool(reply, "barostat", system->barostat.kind != HX_BAROSTAT_NONE);
    hx_put_bin(reply, "default_box", &system->default_box, sizeof system->default_box);
    hx_put_int(reply, "degrees_of_freedom", hx_system_degrees_of_freedom(system));
    if (hx_request_wants(request, "masses"))
        hx_put_bin(reply, "masses", system->masses, (size_t)system->atom_count * sizeof(double));
    if (state->molecules) {
        hx_system_label_molecules(system, state->molecules);
        hx_put_bin(reply, "molecules", state->molecules, (size_t)system->atom_count * sizeof(int32_t));
    }
    hx_begin_map(reply, "parameters");
    for (int i = 0; i < system->global_count; i++)
        hx_put_real(reply, system->globals[i].name, system->globals[i].default_value);
    hx_end(reply);
    hx_begin_list(reply, "forces");
    for (int i = 0; i < system->force_count; i++) {
        hx_begin_map(reply, NULL);
        hx_put_text(reply, "type", system->forces[i].type);
        hx_put_text(reply, "name", system->forces[i].name);
        hx_put_int(reply, "group", system->forces[i].group);
        hx_end(reply);
    }
    return HX_OK;
}

static void close_loading(hx_request *request) {
    loading *state = request->state;
    hx_system_release(state->loaded);
    if (state->system)
        hx_system_free(state->system);
    free(state->xml);
}

const hx_handler hx_handle_load_system = {
    .steps = HX_STEPS(HX_LOOP(check_loading), HX_HELPER_IF_LARGE(hash_xml), HX_LOOP(share_system),
                      {HX_ON_HELPER, parse_xml, is_found}, HX_LOOP(keep_system), HX_HELPER_IF_LARGE(describe_system)),
    .state_bytes = sizeof(loading),
    .close = close_loading,
    .is_logged = true,
};

static hx_status free_system(hx_request *request, hx_error *error) {
    hx_loaded_system *loaded = NULL;
    HX_TRY(find_named_system(request, &loaded, error));
    hx_user_drop_system(request->user, loaded);
    hx_system_release(loaded);
    return HX_OK;
}

const hx_handler hx_handle_free_system = {.steps = HX_STEPS(HX_LOOP(free_system)), .is_logged = true};

/* ---- define_states ---- */

hx_status hx_request_place(hx_request *request, bool wants_company, hx_loaded_system **loaded, hx_place *place,
                           hx_error *error) {
    char device[HX_NAME_BYTES];
    char precision[HX_NAME_BYTES];
    hx_copy_text(hx_field_of(request, "device"), device, sizeof device);
    hx_copy_text(hx_field_of(request, "precision"), precision, sizeof precision);
    HX_TRY(find_named_system(request, loaded, error));
    const hx_placement wishes = {
        .device = device[0] ? device : "auto", .system = *loaded, .wants_company = wants_company};
    HX_TRY(hx_service_place(request->service, &wishes, &place->station, error));
    return hx_precision_named(&request->service->stations[place->station], precision, &place->precision, error);
}

typedef struct {
    hx_loaded_system *loaded;
    hx_place place;
    hx_coordinates coordinates;
    hx_ladder ladder;
    hx_ensemble *ensemble;
    hx_probe probe;
} defining;

static hx_status choose_place(hx_request *request, hx_error *error) {
    defining *state = request->state;
    hx_resident *resident = NULL;
    HX_TRY(HX_CHECK_LIMIT(request->limits, ladders, request->user->used.ladders + 1, error));
    HX_TRY(hx_request_place(request, true, &state->loaded, &state->place, error));
    /* Now, so that clients who define ladders at the same moment end up together. */
    return hx_system_resident(state->loaded, state->place.station, state->place.precision, &resident, error);
}

static hx_status read_states(hx_request *request, hx_error *error) {
    defining *state = request->state;
    const hx_system *system = state->loaded->system;
    const hx_model_limits limits = hx_limits_for_model(request->limits);
    HX_TRY(hx_coordinates_read_frame(&state->coordinates, system, &request->inputs, &limits, error));
    HX_TRY(hx_ladder_read(system, request->fields, &request->inputs, state->coordinates.frame, &limits, &state->ladder,
                          error));
    json_t *states = hx_ladder_to_json(&state->ladder);
    if (!states)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to describe the states");
    hx_put_json(&request->reply, "states", states);
    json_decref(states);
    return HX_OK;
}

static hx_status prepare_device(hx_request *request, hx_error *error) {
    defining *state = request->state;
    HX_TRY(hx_ensemble_create(request->user, state->loaded, state->place.station, state->place.precision,
                              &state->ladder, &state->ensemble, error));
    hx_request_probe(request, &state->probe, state->ensemble->resident, 0, state->ensemble->ladder.count);
    return HX_OK;
}

static hx_status publish_ladder(hx_request *request, hx_error *error) {
    defining *state = request->state;
    const hx_device_info *info = hx_device_describe(request->service->stations[state->place.station].device);
    request->log.device = info->name;
    HX_TRY(hx_activity_outcome(&state->probe.activity, error));
    HX_TRY(hx_ensemble_publish(state->ensemble, error));
    hx_put_int(&request->reply, "ladder", state->ensemble->id);
    hx_put_text(&request->reply, "device", info->name);
    hx_put_text(&request->reply, "model", info->model);
    hx_put_text(&request->reply, "precision", hx_precision_name(state->place.precision));
    return HX_OK;
}

static void close_defining(hx_request *request) {
    defining *state = request->state;
    hx_ensemble_release(state->ensemble);
    hx_ladder_close(&state->ladder);
    hx_coordinates_close(&state->coordinates);
    hx_system_release(state->loaded);
}

const hx_handler hx_handle_define_states = {
    .steps = HX_STEPS(HX_LOOP(choose_place), HX_HELPER(read_states), HX_LOOP(prepare_device), HX_LOOP(publish_ladder)),
    .state_bytes = sizeof(defining),
    .close = close_defining,
    .is_logged = true,
};

static hx_status free_states(hx_request *request, hx_error *error) {
    hx_ensemble *ensemble = NULL;
    HX_TRY(hx_ensemble_find(request->service, request->user, hx_as_int(hx_field_of(request, "ladder"), 0), &ensemble,
                            error));
    hx_ensemble_withdraw(ensemble);
    hx_ensemble_release(ensemble);
    return HX_OK;
}

const hx_handler hx_handle_free_states = {.steps = HX_STEPS(HX_LOOP(free_states)), .is_logged = true};

/* ---- resident ---- */

static void put_ladder(hx_writer *reply, const hx_service *service, const hx_ensemble *ensemble) {
    hx_begin_map(reply, NULL);
    hx_put_int(reply, "ladder", ensemble->id);
    hx_put_text(reply, "system", ensemble->loaded->hash);
    hx_put_text(reply, "device", hx_device_describe(service->stations[ensemble->station].device)->name);
    hx_begin_list(reply, "replicas");
    const hx_replica *replica = NULL;
    TAILQ_FOREACH(replica, &ensemble->replicas, listed)
        hx_put_int(reply, NULL, replica->id);
    hx_end(reply);
    hx_end(reply);
}

static hx_status list_holdings(hx_request *request, hx_error *error) {
    (void)error;
    hx_begin_list(&request->reply, "systems");
    const hx_system_hold *hold = NULL;
    TAILQ_FOREACH(hold, &request->user->systems, link)
        hx_put_text(&request->reply, NULL, hold->loaded->hash);
    hx_end(&request->reply);
    hx_begin_list(&request->reply, "ladders");
    const hx_ensemble *ensemble = NULL;
    TAILQ_FOREACH(ensemble, &request->user->ensembles, link)
        put_ladder(&request->reply, request->service, ensemble);
    return HX_OK;
}

const hx_handler hx_handle_resident = {.steps = HX_STEPS(HX_LOOP(list_holdings))};
