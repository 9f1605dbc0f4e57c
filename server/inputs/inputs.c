#include "inputs/inputs.h"

#include "model/whole.h"
#include "proto/requests.h"

#include <math.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

const char *const hx_input_names[HX_INPUT_COUNT] = {
    "xml",   "table", "values",    "override_values", "parameter_values",
    "pairs", "frame", "positions", "velocities",      "boxes",
};

static hx_status blame(const char *field, hx_status status, hx_error *error) {
    return status == HX_OK ? HX_OK : hx_error_blame(error, field);
}

static hx_status no_memory(hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the request's inputs");
}

/* ---- Coordinates ---- */

hx_status hx_coordinates_read_frame(hx_coordinates *coordinates, const hx_system *system, const hx_inputs *inputs,
                                    const hx_model_limits *limits, hx_error *error) {
    const hx_bytes xml = inputs->bytes[HX_INPUT_FRAME];
    if (!xml.data)
        return HX_OK;
    HX_TRY(blame("frame", hx_frame_parse(xml.data, xml.size, limits, &coordinates->frame, error), error));
    if (coordinates->frame->atom_count != system->atom_count)
        return hx_fail_field(error, HX_BAD_INPUT, "frame", "the State has %d atoms, but the System has %d",
                             coordinates->frame->atom_count, system->atom_count);
    return HX_OK;
}

/* `vectors` is how many one replica has. */
static hx_status read_array(hx_input input, const hx_inputs *inputs, int32_t vectors, int32_t count, double **copy,
                            hx_replica_array *array, hx_error *error) {
    const hx_bytes bytes = inputs->bytes[input];
    const size_t each = (size_t)vectors * sizeof(double[3]);
    if (!bytes.data)
        return HX_OK;
    if (bytes.size != each && bytes.size != each * (size_t)count)
        return hx_fail_field(error, HX_BAD_INPUT, hx_input_names[input],
                             "has %zu bytes, but %d vectors of doubles take %zu%s", bytes.size, vectors, each,
                             count > 1 ? ", once or for each replica" : "");
    *copy = malloc(bytes.size + 1);
    if (!*copy)
        return no_memory(error);
    memcpy(*copy, bytes.data, bytes.size);
    *array = (hx_replica_array){*copy, bytes.size == each ? 0 : each / sizeof(double)};
    for (size_t i = 0; i < bytes.size / sizeof(double); i++)
        if (!isfinite((*copy)[i]))
            return hx_fail_field(error, HX_BAD_INPUT, hx_input_names[input],
                                 "%s %zu of replica %zu has a number that is not finite (%g)",
                                 input == HX_INPUT_BOXES ? "vector" : "atom", i / 3 % (size_t)vectors,
                                 i / 3 / (size_t)vectors, (*copy)[i]);
    return HX_OK;
}

static hx_status check_boxes(const hx_coordinates *coordinates, const hx_system *system, int32_t count,
                             hx_error *error) {
    const bool from_frame = coordinates->frame && coordinates->frame->has_box;
    const char *field = coordinates->copies[2] ? "boxes" : from_frame ? "frame" : "system";
    hx_box *boxes = (hx_box *)coordinates->boxes.values;
    for (size_t i = 0; i < hx_replica_array_count(&coordinates->boxes, count); i++) {
        if (coordinates->copies[2] && system->periodic)
            hx_box_reduce(&boxes[i]); /* a box from XML has been reduced already */
        HX_TRY(blame(field, hx_system_check_box(system, &boxes[i], error), error));
    }
    return HX_OK;
}

/* Positions that come without boxes are made whole when they are written, in the boxes that their replicas have. */
static hx_status make_whole(const hx_coordinates *coordinates, const hx_system *system, int32_t count,
                            hx_error *error) {
    const hx_replica_array *positions = &coordinates->positions;
    for (int32_t i = 0; coordinates->boxes.values && (size_t)i < hx_replica_array_count(positions, count); i++) {
        const hx_box *box = (const hx_box *)hx_replica_values(&coordinates->boxes, i);
        HX_TRY(blame(coordinates->copies[0] ? "positions" : "frame",
                     hx_make_whole(system, box, hx_replica_values(positions, i), false, error), error));
    }
    return HX_OK;
}

hx_status hx_coordinates_read(hx_coordinates *coordinates, const hx_system *system, const hx_inputs *inputs,
                              int32_t count, bool are_new, const hx_model_limits *limits, hx_error *error) {
    HX_TRY(hx_coordinates_read_frame(coordinates, system, inputs, limits, error));
    hx_frame *frame = coordinates->frame;
    if (are_new)
        coordinates->boxes.values = (double *)&system->default_box;
    if (frame) {
        coordinates->positions.values = frame->positions;
        coordinates->velocities.values = frame->velocities;
        if (frame->has_box)
            coordinates->boxes.values = (double *)&frame->box;
    }
    double **copies = coordinates->copies;
    const int32_t atoms = system->atom_count;
    HX_TRY(read_array(HX_INPUT_POSITIONS, inputs, atoms, count, &copies[0], &coordinates->positions, error));
    HX_TRY(read_array(HX_INPUT_VELOCITIES, inputs, atoms, count, &copies[1], &coordinates->velocities, error));
    HX_TRY(read_array(HX_INPUT_BOXES, inputs, 3, count, &copies[2], &coordinates->boxes, error));
    if (are_new && !coordinates->positions.values)
        return hx_fail_field(error, HX_BAD_REQUEST, "positions", "missing; give them, or a frame");
    HX_TRY(check_boxes(coordinates, system, count, error));
    return make_whole(coordinates, system, count, error);
}

void hx_coordinates_close(hx_coordinates *coordinates) {
    if (coordinates->frame)
        hx_frame_free(coordinates->frame);
    for (size_t i = 0; i < sizeof coordinates->copies / sizeof *coordinates->copies; i++)
        free(coordinates->copies[i]);
    *coordinates = (hx_coordinates){0};
}

/* ---- States ---- */

enum { MOST_NAMES = 4096 };

/* What a ladder's sources point to. */
typedef struct {
    hx_table *parsed;
    hx_table given;
    hx_global *settings;
    char (*names)[HX_NAME_BYTES]; /* the columns', then the settings' */
} ladder_parts;

static hx_status read_columns(const hx_value *columns, hx_bytes values, const hx_model_limits *limits,
                              ladder_parts *parts, hx_error *error) {
    const size_t count = hx_list_size(columns);
    const size_t row_bytes = count * sizeof(double);
    if (count == 0 || values.size == 0 || values.size % row_bytes != 0)
        return hx_fail_field(error, HX_BAD_REQUEST, "values",
                             "%zu bytes are not one or more rows of %zu columns of doubles", values.size, count);
    if (values.size / row_bytes > (size_t)limits->states)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, "values", "%zu rows are past the server's limit states = %d",
                             values.size / row_bytes, limits->states);
    hx_table *table = &parts->given;
    *table = (hx_table){.column_count = (int)count, .row_count = (int32_t)(values.size / row_bytes)};
    table->columns = calloc(count, sizeof *table->columns);
    table->values = malloc(values.size);
    if (!table->columns || !table->values)
        return no_memory(error);
    memcpy(table->values, values.data, values.size);
    for (size_t i = 0; i < count; i++)
        table->columns[i] = hx_copy_text(hx_list_item(columns, i), parts->names[i], HX_NAME_BYTES);
    for (size_t i = 0; i < values.size / sizeof(double); i++)
        if (!isfinite(table->values[i]))
            return hx_fail_field(error, HX_BAD_INPUT, "values", "%s in row %zu is not finite",
                                 table->columns[i % count], i / count);
    return HX_OK;
}

static hx_status read_sources(const hx_value *fields, const hx_inputs *inputs, const hx_model_limits *limits,
                              ladder_parts *parts, hx_ladder_sources *sources, hx_error *error) {
    const hx_value *columns = hx_find(fields, "columns");
    const hx_value *set = hx_find(fields, "set");
    const size_t column_count = hx_list_size(columns);
    const size_t setting_count = set ? set->via.map.size : 0;
    if (column_count + setting_count > MOST_NAMES)
        return hx_fail(error, HX_LIMIT_EXCEEDED, "columns and set have at most %d names together", MOST_NAMES);
    parts->names = calloc(column_count + setting_count + 1, sizeof *parts->names);
    parts->settings = calloc(setting_count + 1, sizeof *parts->settings);
    if (!parts->names || !parts->settings)
        return no_memory(error);
    for (size_t i = 0; i < setting_count; i++) {
        const msgpack_object_kv *entry = &set->via.map.ptr[i];
        parts->settings[i].name = hx_copy_text(&entry->key, parts->names[column_count + i], HX_NAME_BYTES);
        parts->settings[i].default_value = hx_as_real(&entry->val, 0);
    }
    sources->settings = parts->settings;
    sources->setting_count = (int)setting_count;

    const hx_bytes text = inputs->bytes[HX_INPUT_TABLE];
    const bool has_columns = columns || inputs->bytes[HX_INPUT_VALUES].data;
    if (text.data && has_columns)
        return hx_fail_field(error, HX_BAD_REQUEST, "table", "give either it, or columns and values");
    if (has_columns)
        HX_TRY(read_columns(columns, inputs->bytes[HX_INPUT_VALUES], limits, parts, error));
    if (text.data)
        HX_TRY(blame("table", hx_table_parse(text.data, text.size, limits, &parts->parsed, error), error));
    sources->table = has_columns ? &parts->given : parts->parsed;
    return HX_OK;
}

static hx_status blame_source(const hx_system *system, hx_ladder_sources sources, const hx_ladder *failed, bool is_text,
                              hx_error *error) {
    const hx_ladder_fault fault = hx_ladder_find_fault(system, sources, failed->failed_at);
    if (fault == HX_LADDER_FAULT_IN_TABLE)
        return hx_error_blame(error, is_text ? "table" : "columns");
    return fault == HX_LADDER_FAULT_IN_SETTINGS ? hx_error_blame(error, "set") : error->status;
}

hx_status hx_ladder_read(const hx_system *system, const hx_value *fields, const hx_inputs *inputs,
                         const hx_frame *frame, const hx_own_tables *tables, const hx_model_limits *limits,
                         hx_ladder *ladder, hx_error *error) {
    ladder_parts parts = {0};
    hx_ladder_sources sources = {
        .frame = frame,
        .temperature = hx_as_real(hx_find(fields, "temperature"), NAN),
        .pressure = hx_as_real(hx_find(fields, "pressure"), NAN),
        .override_count = tables->state_count,
        .overrides = tables->states,
    };
    hx_status status = read_sources(fields, inputs, limits, &parts, &sources, error);
    const int32_t count = sources.table ? sources.table->row_count : tables->state_count;
    if (status == HX_OK)
        status = hx_limit_check("table_bytes", tables->most_bytes, (double)hx_ladder_table_bytes(system, count), error);
    if (status == HX_OK && hx_ladder_create(system, &sources, ladder, error) != HX_OK)
        status = blame_source(system, sources, ladder, parts.parsed, error);
    if (parts.parsed)
        hx_table_free(parts.parsed);
    free(parts.given.columns);
    free(parts.given.values);
    free(parts.settings);
    free(parts.names);
    return status;
}

int64_t hx_ladder_table_bytes(const hx_system *system, int32_t state_count) {
    return (int64_t)(system->varying_value_count * sizeof(double)) * state_count;
}

static json_t *state_to_json(const hx_state *state) {
    const hx_system *system = state->system;
    json_t *parameters = json_object();
    int failures = 0;
    for (int i = 0; i < system->global_count; i++)
        failures |= json_object_set_new(parameters, system->globals[i].name, json_real(state->globals[i]));
    json_t *pressure = hx_barostat_acts(&system->barostat) ? json_real(state->pressure) : json_null();
    json_t *json =
        json_pack("{sf so so}", "temperature", state->temperature, "pressure", pressure, "parameters", parameters);
    if (!failures)
        return json;
    json_decref(json);
    return NULL;
}

json_t *hx_ladder_to_json(const hx_ladder *ladder) {
    json_t *list = json_array();
    for (int32_t i = 0; i < ladder->count; i++) {
        if (json_array_append_new(list, state_to_json(ladder->states[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

char *hx_ladder_to_text(const hx_ladder *ladder) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    bool is_whole = true;
    for (int32_t i = 0; is_whole && i < ladder->count; i++) {
        json_t *state = state_to_json(ladder->states[i]);
        is_whole = fputc(i == 0 ? '[' : ',', stream) != EOF && json_dumpf(state, stream, JSON_COMPACT) == 0;
        json_decref(state);
    }
    is_whole &= fputc(']', stream) != EOF;
    if (fclose(stream) == 0 && is_whole)
        return text;
    free(text);
    return NULL;
}

static hx_status state_from_json(const hx_system *system, const json_t *json, hx_overrides own, double *globals,
                                 hx_state **state, hx_error *error) {
    const json_t *parameters = json_object_get(json, "parameters");
    for (int i = 0; i < system->global_count; i++) {
        const json_t *value = json_object_get(parameters, system->globals[i].name);
        globals[i] = value ? json_number_value(value) : system->globals[i].default_value;
    }
    return hx_state_create_with(system, json_number_value(json_object_get(json, "temperature")),
                                json_number_value(json_object_get(json, "pressure")), globals, &own, state, error);
}

static hx_status unreadable_states(hx_error *error) {
    return hx_fail(error, HX_STORAGE_FAILED, "the stored states cannot be read");
}

static hx_status append_state(const hx_system *system, const json_t *json, const hx_own_tables *tables, double *globals,
                              hx_ladder *ladder, hx_error *error) {
    const int32_t index = tables->state_count > 1 ? ladder->count : 0;
    if (tables->states && index >= tables->state_count)
        return unreadable_states(error);
    hx_state **states = reallocarray(ladder->states, (size_t)ladder->count + 1, sizeof *states);
    if (!states)
        return no_memory(error);
    ladder->states = states;
    HX_TRY(state_from_json(system, json, tables->states ? tables->states[index] : (hx_overrides){0}, globals,
                           &states[ladder->count], error));
    ladder->count++;
    return HX_OK;
}

hx_status hx_ladder_from_json(const hx_system *system, const char *text, const hx_own_tables *tables, hx_ladder *ladder,
                              hx_error *error) {
    *ladder = (hx_ladder){0};
    double *globals = calloc((size_t)system->global_count + 1, sizeof *globals);
    hx_status status = globals ? HX_OK : no_memory(error);
    for (json_t *item; status == HX_OK && (item = hx_json_next_item(&text)); json_decref(item))
        status = append_state(system, item, tables, globals, ladder, error);
    free(globals);
    HX_TRY(status);
    const bool has_all = ladder->count > 0 && (tables->state_count <= 1 || tables->state_count == ladder->count);
    return *text == ']' && has_all ? HX_OK : unreadable_states(error);
}

/* ---- Dynamics ---- */

hx_dynamics hx_dynamics_default(void) {
    const hx_run_options options = hx_run_options_default();
    uint64_t seed = 0;
    randombytes_buf(&seed, sizeof seed);
    return (hx_dynamics){
        .timestep = options.timestep,
        .friction = options.friction,
        .constraint_tolerance = options.constraint_tolerance,
        .seed = seed >> 11, /* a reader of JSON may hold it in a double */
    };
}

hx_status hx_dynamics_read(const hx_value *fields, hx_dynamics *dynamics, hx_error *error) {
    hx_run_options options = {
        .timestep = dynamics->timestep,
        .friction = dynamics->friction,
        .constraint_tolerance = dynamics->constraint_tolerance,
        .seed = (int64_t)dynamics->seed,
    };
    HX_TRY(hx_run_options_read_one(&options, HX_RUN_OPTION_timestep, fields, error));
    HX_TRY(hx_run_options_read_one(&options, HX_RUN_OPTION_friction, fields, error));
    HX_TRY(hx_run_options_read_one(&options, HX_RUN_OPTION_constraint_tolerance, fields, error));
    HX_TRY(hx_run_options_read_one(&options, HX_RUN_OPTION_seed, fields, error));
    dynamics->timestep = options.timestep;
    dynamics->friction = options.friction;
    dynamics->constraint_tolerance = options.constraint_tolerance;
    dynamics->seed = (uint64_t)options.seed;
    return HX_OK;
}
