/* hrex energy: one frame, in the first state and then in all. */
#include "commands.h"
#include "report.h"
#include "session.h"

#include <math.h>
#include <stdlib.h>

static json_t *define_states(const hx_options *options, const hx_inputs *inputs, const char *system) {
    hrex_request *request = hrex_request_new(hx_client(), "define_states");
    hrex_set_text(request, "system", system);
    hrex_set_data(request, "table", inputs->ladder.bytes, inputs->ladder.size);
    hrex_set_data(request, "frame", inputs->state.bytes, inputs->state.size);
    hx_options_send(options, HX_WITH(SET) | HX_WITH(DEVICE) | HX_WITH(PRECISION), request);
    hx_session_defer_signals(true);
    json_t *ladder = hx_reply_to_json(hx_ask(request));
    hx_session_hold_ladder(hx_json_int(ladder, "ladder"));
    hx_session_defer_signals(false);
    return ladder;
}

static int64_t create_replica(const hx_inputs *inputs, int64_t ladder) {
    hrex_request *request = hrex_request_new(hx_client(), "create_replicas");
    hrex_set_int(request, "ladder", ladder);
    hrex_set_ints(request, "states", (const int64_t[]){0}, 1);
    hrex_set_data(request, "frame", inputs->state.bytes, inputs->state.size);
    hrex_value *reply = hx_ask(request);
    const int64_t replica = hrex_as_int(hrex_item(hrex_get(reply, "replicas"), 0), -1);
    hrex_reply_free(reply);
    return replica;
}

/* The energies of a reply, with null for each that overflowed. */
static json_t *energy_list(const hrex_value *reply, const char *field, size_t count) {
    double *energies = hx_reply_array(reply, field, count * sizeof *energies);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, isfinite(energies[i]) ? json_real(energies[i]) : json_null());
    free(energies);
    return list;
}

static void write_forces(const char *path, const hrex_value *reply, size_t atom_count) {
    double(*forces)[3] = hx_reply_array(reply, "forces", atom_count * sizeof *forces);
    hx_output output = hx_output_open(hx_format("%s", path));
    for (size_t atom = 0; atom < atom_count; atom++)
        fprintf(output.stream, "%.17g %.17g %.17g\n", forces[atom][0], forces[atom][1], forces[atom][2]);
    hx_output_close(&output);
    free(forces);
}

static void evaluate(const hx_options *options, const json_t *system, int64_t replica, json_t *result) {
    const char *forces_path = options->text[HX_FLAG_FORCES];
    hrex_request *request = hrex_request_new(hx_client(), "evaluate");
    hrex_set_ints(request, "replicas", &replica, 1);
    hrex_set_texts(request, "fields", (const char *[]){"by_force", "forces"}, forces_path ? 2 : 1);
    hrex_value *reply = hx_ask(request);
    if (forces_path)
        write_forces(forces_path, reply, hx_json_int(system, "atoms"));

    const json_t *forces = json_object_get(system, "forces");
    json_t *total = energy_list(reply, "energies", 1);
    json_t *shares = energy_list(reply, "by_force", json_array_size(forces));
    json_t *by_force = json_array();
    for (size_t i = 0; i < json_array_size(forces); i++)
        json_array_append_new(
            by_force, json_pack("[s,O]", hx_json_text(json_array_get(forces, i), "type"), json_array_get(shares, i)));
    json_object_set(result, "energy", json_array_get(total, 0));
    json_object_set_new(result, "by_force", by_force);
    json_decref(total);
    json_decref(shares);
    hrex_reply_free(reply);
}

static json_t *evaluate_ladder(int64_t replica, size_t state_count) {
    hrex_request *request = hrex_request_new(hx_client(), "energy_matrix");
    hrex_set_ints(request, "replicas", &replica, 1);
    hrex_value *reply = hx_ask(request);
    json_t *energies = energy_list(reply, "energies", state_count);
    hrex_reply_free(reply);
    return energies;
}

static void print_energy(const char *label, const json_t *energy) {
    if (json_is_number(energy))
        printf("%-28s %18.6f kJ/mol\n", label, json_number_value(energy));
    else
        printf("%-28s %18s\n", label, "overflow");
}

static void print_result(const json_t *result) {
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach(json_object_get(result, "by_force"), i, item) {
        print_energy(json_string_value(json_array_get(item, 0)), json_array_get(item, 1));
    }
    print_energy("Total", json_object_get(result, "energy"));
    json_array_foreach(json_object_get(result, "energies"), i, item) {
        char label[32];
        snprintf(label, sizeof label, "State %zu", i);
        if (i == 0)
            putchar('\n');
        print_energy(label, item);
    }
}

void hx_command_energy(const hx_options *options) {
    hx_session_begin(options);
    hx_inputs inputs = hx_inputs_read(options);
    char hash[HREX_SYSTEM_ID_BYTES];
    hrex_value *reply = NULL;
    hx_check(hrex_load_system(hx_client(), inputs.system.bytes, inputs.system.size, hash, &reply));
    json_t *system = hx_reply_to_json(reply);
    json_t *ladder = define_states(options, &inputs, hash);
    hx_say_device(ladder);
    const int64_t replica = create_replica(&inputs, hx_json_int(ladder, "ladder"));

    json_t *result = json_pack("{s:s,s:s,s:s}", "device", hx_json_text(ladder, "device"), "model",
                               hx_json_text(ladder, "model"), "precision", hx_json_text(ladder, "precision"));
    evaluate(options, system, replica, result);
    if (inputs.ladder.bytes)
        json_object_set_new(result, "energies",
                            evaluate_ladder(replica, json_array_size(json_object_get(ladder, "states"))));
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(result));
    else
        print_result(result);
    json_decref(result);
    json_decref(ladder);
    json_decref(system);
    hx_inputs_close(&inputs);
}
