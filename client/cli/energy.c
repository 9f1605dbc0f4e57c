/* hrex energy: one frame, in the first state and then in all. */
#include "commands.h"
#include "report.h"
#include "resident.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The energies of a reply, with null for each that overflowed. */
static json_t *energy_list(const hrex_value *reply, const char *field, size_t count) {
    double *energies = hx_reply_array(reply, field, count * sizeof *energies);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, isfinite(energies[i]) ? json_real(energies[i]) : json_null());
    free(energies);
    return list;
}

#define FORCE_LINE "%.17g %.17g %.17g\n"

/* An hx_recogniser: each whole line is as write_forces gives it, and they are not all of short numbers. */
static bool is_forces_file(const char *start, size_t size) {
    enum { LONGEST_TYPED_LINE = 40 };
    bool has_long_line = false;
    for (const char *line = start, *end = NULL; (end = memchr(line, '\n', size - (line - start))); line = end + 1) {
        char *rest = NULL, again[128];
        const double x = strtod(line, &rest), y = strtod(rest, &rest), z = strtod(rest, &rest);
        const int length = snprintf(again, sizeof again, FORCE_LINE, x, y, z);
        if (strncmp(line, again, length) != 0)
            return false;
        has_long_line = has_long_line || length > LONGEST_TYPED_LINE;
    }
    return has_long_line;
}

static void write_forces(const hx_options *options, const hrex_value *reply, size_t atom_count) {
    double(*forces)[3] = hx_reply_array(reply, "forces", atom_count * sizeof *forces);
    hx_output output = hx_output_open(options, HX_FLAG_FORCES, is_forces_file);
    for (size_t atom = 0; atom < atom_count; atom++)
        fprintf(output.stream, FORCE_LINE, forces[atom][0], forces[atom][1], forces[atom][2]);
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
        write_forces(options, reply, hx_json_int(system, "atoms"));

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
    hx_resident resident = hx_resident_open(options);
    const int64_t replica = hx_resident_add_replica(&resident, 0);
    json_t *result = hx_resident_describe(&resident);
    evaluate(options, resident.system, replica, result);
    if (hx_has(options, HX_FLAG_LADDER) || hx_has(options, HX_FLAG_TABLES))
        json_object_set_new(result, "energies", evaluate_ladder(replica, resident.state_count));
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(result));
    else
        print_result(result);
    json_decref(result);
    hx_resident_close(&resident);
}
