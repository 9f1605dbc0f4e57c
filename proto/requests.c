#include "proto/requests.h"
#include "proto/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define FIELDS(...) (const hx_field[]){__VA_ARGS__, {0}}
#define NO_FIELDS (const hx_field[]){{0}}
#define NEEDS(name, type) {name, HX_FIELD_##type, true}
#define TAKES(name, type) {name, HX_FIELD_##type, false}

#define PLACE TAKES("device", NAME), TAKES("precision", NAME)
#define STATES TAKES("table", DATA), TAKES("columns", NAMES), TAKES("values", F64), TAKES("set", REALS_BY_NAME), \
               TAKES("temperature", REAL), TAKES("pressure", REAL)
#define COORDINATES TAKES("frame", DATA), TAKES("positions", F64), TAKES("velocities", F64), TAKES("boxes", F64)
#define DYNAMICS TAKES("timestep", REAL), TAKES("friction", REAL), TAKES("constraint_tolerance", REAL), \
                 TAKES("seed", INT)
#define PAGE TAKES("start", INT), TAKES("count", INT)

const hx_request_type hx_request_types[HX_OP_COUNT] = {
    [HX_OP_HELLO] = {"hello", NO_FIELDS},
    [HX_OP_STATUS] = {"status", NO_FIELDS},
    [HX_OP_UPLOAD] = {"upload", FIELDS(TAKES("upload", INT), TAKES("size", INT), TAKES("offset", INT),
                                       NEEDS("data", DATA))},
    [HX_OP_LOAD_SYSTEM] = {"load_system", FIELDS(TAKES("xml", DATA), TAKES("system", NAME), TAKES("fields", NAMES))},
    [HX_OP_FREE_SYSTEM] = {"free_system", FIELDS(NEEDS("system", NAME))},
    [HX_OP_DEFINE_STATES] = {"define_states", FIELDS(NEEDS("system", NAME), STATES, TAKES("frame", DATA), PLACE)},
    [HX_OP_FREE_STATES] = {"free_states", FIELDS(NEEDS("ladder", INT))},
    [HX_OP_RESIDENT] = {"resident", NO_FIELDS},
    [HX_OP_CREATE_REPLICAS] = {"create_replicas", FIELDS(NEEDS("ladder", INT), TAKES("states", INTS), COORDINATES,
                                                         DYNAMICS, TAKES("streams", INTS), TAKES("steps", INTS),
                                                         TAKES("thermalize", BOOL), TAKES("constrain", BOOL))},
    [HX_OP_READ_REPLICAS] = {"read_replicas", FIELDS(NEEDS("replicas", INTS), TAKES("fields", NAMES))},
    [HX_OP_WRITE_REPLICAS] = {"write_replicas", FIELDS(NEEDS("replicas", INTS), TAKES("states", INTS), COORDINATES,
                                                       DYNAMICS, TAKES("streams", INTS), TAKES("steps", INTS),
                                                       TAKES("thermalize", BOOL), TAKES("constrain", BOOL))},
    [HX_OP_FREE_REPLICAS] = {"free_replicas", FIELDS(NEEDS("replicas", INTS))},
    [HX_OP_EVALUATE] = {"evaluate", FIELDS(NEEDS("replicas", INTS), TAKES("ladder", INT), TAKES("states", INTS),
                                           TAKES("fields", NAMES))},
    [HX_OP_ENERGY_MATRIX] = {"energy_matrix", FIELDS(NEEDS("replicas", INTS), TAKES("ladder", INT),
                                                     TAKES("states", INTS))},
    [HX_OP_STEP] = {"step", FIELDS(NEEDS("replicas", INTS), NEEDS("steps", INT), TAKES("fields", NAMES))},
    [HX_OP_MINIMIZE] = {"minimize", FIELDS(NEEDS("replicas", INTS), TAKES("tolerance", REAL),
                                           TAKES("max_evaluations", INT))},
    [HX_OP_EXCHANGE] = {"exchange", FIELDS(NEEDS("replicas", INTS), TAKES("round", INT))},
    [HX_OP_SUBMIT] = {"submit", FIELDS(NEEDS("system", NAME), TAKES("key", NAME), TAKES("name", NAME), STATES,
                                       COORDINATES, DYNAMICS, PLACE, TAKES("replicas", INT), NEEDS("time", REAL),
                                       TAKES("equilibrate", REAL), TAKES("exchange_every", REAL),
                                       TAKES("frames_every", REAL), TAKES("frame_atoms", INTS),
                                       TAKES("minimize", BOOL), TAKES("until_error", REAL), TAKES("min_time", REAL))},
    [HX_OP_WATCH] = {"watch", FIELDS(NEEDS("job", INT), TAKES("timeout", REAL))},
    [HX_OP_JOBS] = {"jobs", FIELDS(TAKES("before", INT), TAKES("count", INT), TAKES("all", BOOL))},
    [HX_OP_RESULT] = {"result", FIELDS(NEEDS("job", INT))},
    [HX_OP_FETCH_SAMPLES] = {"fetch_samples", FIELDS(NEEDS("job", INT), PAGE)},
    [HX_OP_FETCH_FRAMES] = {"fetch_frames", FIELDS(NEEDS("job", INT), NEEDS("track", INT), PAGE)},
    [HX_OP_FETCH_LAST] = {"fetch_last", FIELDS(NEEDS("job", INT), NEEDS("track", INT))},
    [HX_OP_FETCH_INPUT] = {"fetch_input", FIELDS(NEEDS("job", INT), NEEDS("input", NAME), PAGE)},
    [HX_OP_CANCEL] = {"cancel", FIELDS(NEEDS("job", INT))},
    [HX_OP_PAUSE] = {"pause", FIELDS(NEEDS("job", INT))},
    [HX_OP_RESUME] = {"resume", FIELDS(NEEDS("job", INT))},
    [HX_OP_EXTEND] = {"extend", FIELDS(NEEDS("job", INT), NEEDS("time", REAL))},
    [HX_OP_DELETE] = {"delete", FIELDS(NEEDS("job", INT))},
    [HX_OP_USAGE] = {"usage", FIELDS(TAKES("since", REAL))},
    [HX_OP_PROFILE] = {"profile", FIELDS(NEEDS("replicas", INTS), NEEDS("steps", INT))},
};
/* clang-format on */

static const hx_field envelope[] = {NEEDS("op", NAME), TAKES("id", INT), {0}};

static const char *const type_descriptions[] = {
    [HX_FIELD_BOOL] = "true or false",
    [HX_FIELD_INT] = "an integer from 0 to 2^63 - 1",
    [HX_FIELD_REAL] = "a finite number",
    [HX_FIELD_NAME] = "a UTF-8 str of under 256 bytes, without control characters",
    [HX_FIELD_INTS] = "a list of integers, none negative",
    [HX_FIELD_NAMES] = "a list of names",
    [HX_FIELD_REALS_BY_NAME] = "a map from names to finite numbers",
    [HX_FIELD_DATA] = "a str, a bin or {\"upload\": id}",
    [HX_FIELD_F64] = "a bin of little-endian doubles, or {\"upload\": id}",
};

static bool is_int(const hx_value *value) {
    return hx_as_int(value, -1) >= 0;
}

static bool is_real(const hx_value *value) {
    return isfinite(hx_as_real(value, NAN));
}

static bool is_name(const hx_value *value) {
    const hx_bytes text = hx_as_bytes(value);
    if (value->type != MSGPACK_OBJECT_STR || text.size >= HX_NAME_BYTES)
        return false;
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ' || text.data[i] == '\x7f')
            return false;
    return hx_utf8_span(text.data, text.size) == text.size;
}

static bool is_upload(const hx_value *value) {
    return is_int(hx_find(value, "upload")) && value->via.map.size == 1;
}

static bool is_list_of(const hx_value *value, bool (*accepts)(const hx_value *)) {
    for (size_t i = 0; i < hx_list_size(value); i++)
        if (!accepts(hx_list_item(value, i)))
            return false;
    return value->type == MSGPACK_OBJECT_ARRAY;
}

static bool is_reals_by_name(const hx_value *value) {
    if (value->type != MSGPACK_OBJECT_MAP)
        return false;
    for (uint32_t i = 0; i < value->via.map.size; i++)
        if (!is_name(&value->via.map.ptr[i].key) || !is_real(&value->via.map.ptr[i].val))
            return false;
    return true;
}

static bool fits(const hx_value *value, hx_field_type type) {
    switch (type) {
    case HX_FIELD_BOOL:
        return value->type == MSGPACK_OBJECT_BOOLEAN;
    case HX_FIELD_INT:
        return is_int(value);
    case HX_FIELD_REAL:
        return is_real(value);
    case HX_FIELD_NAME:
        return is_name(value);
    case HX_FIELD_INTS:
        return is_list_of(value, is_int);
    case HX_FIELD_NAMES:
        return is_list_of(value, is_name);
    case HX_FIELD_REALS_BY_NAME:
        return is_reals_by_name(value);
    case HX_FIELD_DATA:
        return value->type == MSGPACK_OBJECT_STR || value->type == MSGPACK_OBJECT_BIN || is_upload(value);
    case HX_FIELD_F64:
        return value->type == MSGPACK_OBJECT_BIN || is_upload(value);
    }
    return false;
}

static const hx_field *find_field(const hx_field *fields, const hx_value *key) {
    for (; fields->name; fields++)
        if (hx_text_equals(key, fields->name))
            return fields;
    return NULL;
}

static void describe_unknown_field(const hx_request_type *type, const hx_value *key, char *problem, size_t capacity) {
    char name[64];
    size_t used = (size_t)snprintf(problem, capacity, "%s has no field '%s'; it takes id", type->name,
                                   hx_copy_text(key, name, sizeof name));
    for (const hx_field *field = type->fields; field->name && used < capacity; field++)
        used += (size_t)snprintf(problem + used, capacity - used, ", %s", field->name);
}

static bool check_entry(const hx_request_type *type, const msgpack_object_kv *entries, uint32_t index, char *problem,
                        size_t capacity) {
    const msgpack_object_kv *entry = &entries[index];
    const hx_field *field = find_field(envelope, &entry->key);
    if (!field)
        field = find_field(type->fields, &entry->key);
    if (!field) {
        describe_unknown_field(type, &entry->key, problem, capacity);
        return false;
    }
    for (uint32_t earlier = 0; earlier < index; earlier++) {
        if (hx_text_equals(&entries[earlier].key, field->name)) {
            snprintf(problem, capacity, "%s: given twice", field->name);
            return false;
        }
    }
    if (entry->val.type == MSGPACK_OBJECT_NIL || fits(&entry->val, field->type))
        return true;
    snprintf(problem, capacity, "%s: must be %s", field->name, type_descriptions[field->type]);
    return false;
}

static bool check_fields(const hx_request_type *type, const hx_value *request, char *problem, size_t capacity) {
    for (uint32_t i = 0; i < request->via.map.size; i++)
        if (!check_entry(type, request->via.map.ptr, i, problem, capacity))
            return false;
    for (const hx_field *field = type->fields; field->name; field++) {
        if (field->required && !hx_find(request, field->name)) {
            snprintf(problem, capacity, "%s: missing, and %s needs it", field->name, type->name);
            return false;
        }
    }
    return true;
}

bool hx_request_check(const hx_value *request, hx_op *op, char *problem, size_t capacity) {
    const hx_value *name = hx_find(request, "op");
    for (int i = 0; i < HX_OP_COUNT; i++) {
        if (hx_text_equals(name, hx_request_types[i].name)) {
            *op = (hx_op)i;
            return check_fields(&hx_request_types[i], request, problem, capacity);
        }
    }
    char text[64];
    snprintf(problem, capacity, "op: '%s' is not a request; hello lists them as capabilities",
             hx_copy_text(name, text, sizeof text));
    return false;
}

static void begin_message(hx_writer *writer, int64_t id) {
    hx_writer_init(writer);
    if (id >= 0)
        hx_put_int(writer, "id", id);
    else
        hx_put_nil(writer, "id");
}

void hx_request_begin(hx_writer *writer, hx_op op, int64_t id) {
    begin_message(writer, id);
    hx_put_text(writer, "op", hx_request_types[op].name);
}

void hx_reply_begin(hx_writer *writer, int64_t id) {
    begin_message(writer, id);
    hx_put_bool(writer, "ok", true);
}

void hx_reply_error(hx_writer *writer, int64_t id, const char *code, const char *message, const char *field) {
    begin_message(writer, id);
    hx_put_bool(writer, "ok", false);
    hx_begin_map(writer, "error");
    hx_put_text(writer, "code", code);
    hx_put_text(writer, "message", message);
    hx_put_text(writer, "field", field);
    hx_end(writer);
}
