#include "resident.h"

#include "report.h"
#include "tables.h"

static json_t *define_states(const hx_resident *resident, const char *system) {
    const hx_inputs *inputs = &resident->inputs;
    hrex_request *request = hrex_request_new(hx_client(), "define_states");
    hrex_set_text(request, "system", system);
    hrex_set_data(request, "table", inputs->ladder.bytes, inputs->ladder.size);
    hrex_set_data(request, "frame", inputs->state.bytes, inputs->state.size);
    hx_tables_send(&inputs->tables, resident->system, request);
    hx_options_send(resident->options,
                    HX_FLAGS(HX_FLAG_SET, HX_FLAG_TEMPERATURE, HX_FLAG_PRESSURE, HX_FLAG_DEVICE, HX_FLAG_PRECISION),
                    request);
    hx_session_defer_signals(true);
    json_t *ladder = hx_reply_to_json(hx_ask(request));
    hx_session_hold_ladder(hx_json_int(ladder, "ladder"));
    hx_session_defer_signals(false);
    return ladder;
}

hx_resident hx_resident_open(const hx_options *options) {
    hx_session_begin(options);
    hx_resident resident = {.options = options, .inputs = hx_inputs_read(options)};
    char hash[HREX_SYSTEM_ID_BYTES];
    hrex_value *reply = NULL;
    hx_check(hrex_load_system(hx_client(), resident.inputs.system.bytes, resident.inputs.system.size, hash, &reply));
    resident.system = hx_reply_to_json(reply);
    resident.ladder = define_states(&resident, hash);
    resident.state_count = json_array_size(json_object_get(resident.ladder, "states"));
    hx_say_device(resident.ladder);
    return resident;
}

void hx_resident_close(hx_resident *resident) {
    json_decref(resident->system);
    json_decref(resident->ladder);
    hx_inputs_close(&resident->inputs);
}

int64_t hx_resident_add_replica(const hx_resident *resident, int64_t stream) {
    hrex_request *request = hrex_request_new(hx_client(), "create_replicas");
    hrex_set_int(request, "ladder", hx_json_int(resident->ladder, "ladder"));
    hrex_set_ints(request, "states", (const int64_t[]){0}, 1);
    hrex_set_ints(request, "streams", &stream, 1);
    hrex_set_data(request, "frame", resident->inputs.state.bytes, resident->inputs.state.size);
    hx_options_send(resident->options, HX_FLAGS(HX_RUN_FLAG(timestep), HX_RUN_FLAG(constraint_tolerance)), request);
    hrex_value *reply = hx_ask(request);
    const int64_t replica = hrex_as_int(hrex_item(hrex_get(reply, "replicas"), 0), -1);
    hrex_reply_free(reply);
    return replica;
}

json_t *hx_resident_describe(const hx_resident *resident) {
    const json_t *ladder = resident->ladder;
    return json_pack("{s:s,s:s,s:s}", "device", hx_json_text(ladder, "device"), "model", hx_json_text(ladder, "model"),
                     "precision", hx_json_text(ladder, "precision"));
}
