/* Systems. */
#include "net/handlers.h"

#include "base/log.h"
#include "model/fit.h"
#include "model/forces/velocity_force.h"
#include "service/footprint.h"
#include "service/system_holds.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

hx_status hx_request_find_system(hx_request *request, hx_loaded_system **loaded, hx_error *error) {
    char hash[HX_NAME_BYTES];
    HX_TRY(hx_user_find_system(request->user, hx_copy_text(hx_field_of(request, "system"), hash, sizeof hash), loaded,
                               error));
    memcpy(request->log.system, (*loaded)->hash, HX_HASH_BYTES);
    return HX_OK;
}

/* ---- load_system and add_velocity_force ---- */

typedef struct {
    hx_loaded_system *loaded;
    hx_loaded_system *before; /* a force was added */
    char *xml;
    hx_system *system;
    int32_t *molecules;
    bool must_mend; /* jobs have stored this System, and their copy is damaged */
} loading;

static bool is_found(const hx_request *request) {
    return ((const loading *)request->state)->loaded;
}

static const char *const descriptions[] = {"masses", "molecules", NULL};

static hx_status check_loading(hx_request *request, hx_error *error) {
    loading *state = request->state;
    const bool has_xml = request->inputs.bytes[HX_INPUT_XML].data;
    HX_TRY(hx_request_check_fields(request, descriptions, error));
    if (has_xml == (hx_field_of(request, "system") != NULL))
        return hx_fail(error, HX_BAD_REQUEST, "load_system needs either xml or system");
    return has_xml ? HX_OK : hx_request_find_system(request, &state->loaded, error);
}

static hx_status hash_xml(hx_request *request, hx_error *error) {
    (void)error;
    const hx_bytes xml = request->inputs.bytes[HX_INPUT_XML];
    if (xml.data)
        hx_hash(xml.data, xml.size, request->log.system);
    return HX_OK;
}

static bool has_no_xml(const hx_request *request) {
    return !request->inputs.bytes[HX_INPUT_XML].data;
}

/* Loading a System does not depend on the store, so a failure to check or mend the stored copy is no error. */
static hx_status check_stored_copy(hx_request *request, hx_error *error) {
    (void)error;
    hx_store *reader = NULL;
    hx_error ignored;
    if (has_no_xml(request) || hx_store_borrow_reader(request->service->store, &reader, &ignored) != HX_OK)
        return HX_OK;
    ((loading *)request->state)->must_mend = hx_store_input_is_damaged(reader, request->log.system);
    hx_store_return_reader(request->service->store, reader);
    return HX_OK;
}

static bool needs_no_mending(const hx_request *request) {
    return !((const loading *)request->state)->must_mend;
}

static hx_status mend_stored_copy(hx_request *request, hx_error *error) {
    (void)error;
    const hx_bytes xml = request->inputs.bytes[HX_INPUT_XML];
    hx_error failure;
    if (needs_no_mending(request))
        return HX_OK;
    const hx_status status =
        hx_store_mend_input(request->service->store, request->log.system, xml.data, xml.size, &failure);
    hx_warn("the stored System %s was damaged; %s", request->log.system,
            status == HX_OK ? "an upload has mended it" : failure.message);
    return HX_OK;
}

static hx_status check_adding(hx_request *request, hx_error *error) {
    HX_TRY(hx_request_check_fields(request, descriptions, error));
    return hx_request_find_system(request, &((loading *)request->state)->before, error);
}

static hx_status add_force(hx_request *request, hx_error *error) {
    const hx_loaded_system *before = ((loading *)request->state)->before;
    HX_TRY(hx_request_charge(request, hx_xml_parsing_bytes(before->xml_size), "the new System", error));
    HX_TRY(hx_request_write_velocity_force(request, before, error));
    return hash_xml(request, error);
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
        return state->before ? error->status : hx_error_blame(error, "xml");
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
        state->loaded = hx_system_adopt(request->service, request->log.system, state->xml, size, state->system);
        state->xml = NULL;
        state->system = NULL;
    }
    if (!state->loaded)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to keep the system");
    if (hx_request_wants(request, "molecules"))
        HX_ALLOCATE(request, state->molecules, state->loaded->system->atom_count);
    HX_TRY(hx_request_allocated(request));
    return hx_user_hold_system(request->user, state->loaded, error);
}

static void put_parameter_tables(hx_writer *reply, const hx_system *system) {
    hx_begin_list(reply, "parameter_tables");
    for (int i = 0; i < system->parameter_table_count; i++) {
        const hx_parameter_table *table = system->parameter_tables[i];
        hx_begin_map(reply, NULL);
        hx_put_text(reply, "name", table->name);
        hx_put_int(reply, "force", table->force);
        hx_put_int(reply, "rows", table->row_count);
        hx_begin_list(reply, "columns");
        for (int column = 0; column < table->column_count; column++)
            hx_put_text(reply, NULL, table->columns[column]);
        hx_end(reply);
        hx_end(reply);
    }
    hx_end(reply);
}

static hx_status describe_system(hx_request *request, hx_error *error) {
    (void)error;
    const loading *state = request->state;
    const hx_system *system = state->loaded->system;
    hx_writer *reply = &request->reply;
    hx_put_text(reply, "system", state->loaded->hash);
    hx_put_int(reply, "atoms", system->atom_count);
    hx_put_bool(reply, "periodic", system->periodic);
    hx_put_bool(reply, "barostat", hx_barostat_acts(&system->barostat));
    hx_put_bool(reply, "velocity_force", system->velocity_force);
    hx_put_bool(reply, "thermostat", system->velocity_force && system->velocity_force->thermostat);
    hx_put_bin(reply, "default_box", &system->default_box, sizeof system->default_box);
    const hx_fit fit = hx_fit_for(system, NULL);
    hx_put_int(reply, "degrees_of_freedom", hx_fit_degrees_of_freedom(system, &fit));
    char note[HX_ERROR_MESSAGE_BYTES];
    hx_begin_list(reply, "notes");
    if (hx_describe_free_centre(system, note))
        hx_put_text(reply, NULL, note);
    hx_end(reply);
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
    put_parameter_tables(reply, system);
    hx_begin_list(reply, "forces");
    for (int i = 0; i < system->force_count && !system->forces[i].in_atm; i++) {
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
    hx_system_release(state->before);
    if (state->system)
        hx_system_free(state->system);
    free(state->xml);
}

#define LOADING_HANDLER(...)                                                                                           \
    {                                                                                                                  \
        .steps =                                                                                                       \
            HX_STEPS(__VA_ARGS__, {HX_ON_HELPER, check_stored_copy, has_no_xml},                                       \
                     {HX_ON_STORE, mend_stored_copy, needs_no_mending}, HX_LOOP(share_system),                         \
                     {HX_ON_HELPER, parse_xml, is_found}, HX_LOOP(keep_system), HX_HELPER_IF_LARGE(describe_system)),  \
        .state_bytes = sizeof(loading), .close = close_loading, .is_logged = true                                      \
    }

const hx_handler hx_handle_load_system = LOADING_HANDLER(HX_LOOP(check_loading), HX_HELPER_IF_LARGE(hash_xml));
const hx_handler hx_handle_add_velocity_force = LOADING_HANDLER(HX_LOOP(check_adding), HX_HELPER(add_force));

/* ---- read_parameters and free_system ---- */

static hx_status put_parameters(hx_request *request, const hx_system *system, hx_error *error) {
    char name[HX_NAME_BYTES];
    int index = 0;
    if (hx_system_find_table(system, hx_copy_text(hx_field_of(request, "table"), name, sizeof name), &index, error) !=
        HX_OK)
        return hx_error_blame(error, "table");
    const hx_parameter_table *table = system->parameter_tables[index];
    const int64_t row_bytes = table->column_count * (int64_t)sizeof(double);
    const hx_page part = hx_request_page(request, table->row_count, MAX(1, row_bytes));
    hx_put_page(&request->reply, part, table->row_count);
    hx_put_bin(&request->reply, "values", part.count > 0 ? table->values + part.start * table->column_count : NULL,
               (size_t)(part.count * row_bytes));
    return HX_OK;
}

static hx_status read_parameters(hx_request *request, hx_error *error) {
    hx_loaded_system *loaded = NULL;
    HX_TRY(hx_request_find_system(request, &loaded, error));
    const hx_status status = put_parameters(request, loaded->system, error);
    hx_system_release(loaded);
    return status;
}

const hx_handler hx_handle_read_parameters = {.steps = HX_STEPS(HX_LOOP(read_parameters))};

static hx_status free_system(hx_request *request, hx_error *error) {
    hx_loaded_system *loaded = NULL;
    HX_TRY(hx_request_find_system(request, &loaded, error));
    hx_user_drop_system(request->user, loaded);
    hx_system_release(loaded);
    return HX_OK;
}

const hx_handler hx_handle_free_system = {.steps = HX_STEPS(HX_LOOP(free_system)), .is_logged = true};
