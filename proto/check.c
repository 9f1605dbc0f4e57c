/* Checks a request against the table. */
#include "proto/requests.h"
#include "proto/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const hx_field envelope[] = {{"op", HX_FIELD_NAME, true, NULL}, {"id", HX_FIELD_INT, false, NULL}, {0}};

static const char *const type_descriptions[] = {
    [HX_FIELD_BOOL] = "true or false",
    [HX_FIELD_INT] = "an integer from 0 to 2^63 - 1",
    [HX_FIELD_REAL] = "a finite number",
    [HX_FIELD_NAME] = "a UTF-8 str of under 256 bytes, without control characters, bidirectional ones included",
    [HX_FIELD_INTS] = "a list of integers, none negative",
    [HX_FIELD_QUADRUPLES] = "a list of lists of four integers, none negative",
    [HX_FIELD_NAMES] = "a list of names",
    [HX_FIELD_REALS_BY_NAME] = "a map from names to finite numbers",
    [HX_FIELD_DATA] = "a str, a bin or {\"upload\": id}",
    [HX_FIELD_F64] = "a bin of little-endian doubles, or {\"upload\": id}",
    [HX_FIELD_NUMBERS] = "a bin of little-endian numbers, or {\"upload\": id}",
    [HX_FIELD_STR] = "a UTF-8 str without a NUL",
    [HX_FIELD_VECTOR] = "a list of three, for x, y and z, each a UTF-8 str without a NUL",
    [HX_FIELD_MAPS] = "a list of maps",
};

static bool is_int(const hx_value *value) {
    return hx_as_int(value, -1) >= 0;
}

static bool is_real(const hx_value *value) {
    return isfinite(hx_as_real(value, NAN));
}

static bool is_name(const hx_value *value) {
    const hx_bytes text = hx_as_bytes(value);
    return value->type == MSGPACK_OBJECT_STR && text.size < HX_NAME_BYTES &&
           hx_printable_span(text.data, text.size) == text.size;
}

static bool is_str(const hx_value *value) {
    const hx_bytes text = hx_as_bytes(value);
    return value->type == MSGPACK_OBJECT_STR &&
           (text.size == 0 || (!memchr(text.data, 0, text.size) && hx_utf8_span(text.data, text.size) == text.size));
}

static bool is_str_or_nil(const hx_value *value) {
    return !value || value->type == MSGPACK_OBJECT_NIL || is_str(value);
}

static bool is_map(const hx_value *value) {
    return value && value->type == MSGPACK_OBJECT_MAP;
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

static bool is_quadruple(const hx_value *value) {
    return hx_list_size(value) == 4 && is_list_of(value, is_int);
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
    case HX_FIELD_QUADRUPLES:
        return is_list_of(value, is_quadruple);
    case HX_FIELD_NAMES:
        return is_list_of(value, is_name);
    case HX_FIELD_REALS_BY_NAME:
        return is_reals_by_name(value);
    case HX_FIELD_DATA:
        return value->type == MSGPACK_OBJECT_STR || value->type == MSGPACK_OBJECT_BIN || is_upload(value);
    case HX_FIELD_F64:
    case HX_FIELD_NUMBERS:
        return value->type == MSGPACK_OBJECT_BIN || is_upload(value);
    case HX_FIELD_STR:
        return is_str(value);
    case HX_FIELD_VECTOR:
        return hx_list_size(value) == 3 && is_list_of(value, is_str_or_nil);
    case HX_FIELD_MAPS:
        return is_list_of(value, is_map);
    }
    return false;
}

static const hx_field *find_field(const hx_field *fields, const hx_value *key) {
    for (; fields->name; fields++)
        if (hx_text_equals(key, fields->name))
            return fields;
    return NULL;
}

/* What a map must be like. */
typedef struct {
    const char *name;
    const hx_field *fields;
    const hx_field *envelope; /* further fields, or NULL */
} schema;

static void describe_unknown_field(schema type, const hx_value *key, char *problem, size_t capacity) {
    char name[64];
    size_t used = (size_t)snprintf(problem, capacity, "%s has no field '%s'; it takes%s", type.name,
                                   hx_copy_text(key, name, sizeof name), type.envelope ? " id" : "");
    for (const hx_field *field = type.fields; field->name && used < capacity; field++)
        used += (size_t)snprintf(problem + used, capacity - used, "%s %s",
                                 type.envelope || field > type.fields ? "," : "", field->name);
}

/* Returns false, so that a failure is one statement. */
__attribute__((format(printf, 3, 4))) static bool refuse(hx_request_fault *fault, const char *field, const char *format,
                                                         ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->problem, sizeof fault->problem, format, arguments);
    va_end(arguments);
    fault->field = field;
    return false;
}

static bool check_entry(schema type, const msgpack_object_kv *entries, uint32_t index, hx_request_fault *fault) {
    const msgpack_object_kv *entry = &entries[index];
    const hx_field *field = type.envelope ? find_field(type.envelope, &entry->key) : NULL;
    if (!field)
        field = find_field(type.fields, &entry->key);
    if (!field) {
        describe_unknown_field(type, &entry->key, fault->problem, sizeof fault->problem);
        fault->field = NULL;
        return false;
    }
    for (uint32_t earlier = 0; earlier < index; earlier++) {
        if (hx_text_equals(&entries[earlier].key, field->name))
            return refuse(fault, field->name, "given twice");
    }
    if (entry->val.type == MSGPACK_OBJECT_NIL || fits(&entry->val, field->type))
        return true;
    return refuse(fault, field->name, "must be %s", type_descriptions[field->type]);
}

static bool check_fields(schema type, const hx_value *request, hx_request_fault *fault) {
    for (uint32_t i = 0; i < request->via.map.size; i++)
        if (!check_entry(type, request->via.map.ptr, i, fault))
            return false;
    for (const hx_field *field = type.fields; field->name; field++) {
        if (field->required && !hx_find(request, field->name))
            return refuse(fault, field->name, "missing, and %s needs it", type.name);
    }
    return true;
}

static bool check_members(const hx_field *fields, const hx_value *request, hx_request_fault *fault) {
    for (const hx_field *field = fields; field->name; field++) {
        const hx_value *maps = field->members ? hx_find(request, field->name) : NULL;
        for (size_t i = 0; i < hx_list_size(maps); i++) {
            hx_request_fault inner;
            if (!check_fields((schema){"it", field->members, NULL}, hx_list_item(maps, i), &inner))
                return refuse(fault, field->name, "entry %zu: %s%s%s", i, inner.field ? inner.field : "",
                              inner.field ? ": " : "", inner.problem);
        }
    }
    return true;
}

bool hx_request_check(const hx_value *request, hx_op *op, hx_request_fault *fault) {
    const hx_value *name = hx_find(request, "op");
    for (int i = 0; i < HX_OP_COUNT; i++) {
        if (hx_text_equals(name, hx_request_types[i].name)) {
            *op = (hx_op)i;
            const schema type = {hx_request_types[i].name, hx_request_types[i].fields, envelope};
            return check_fields(type, request, fault) && check_members(type.fields, request, fault);
        }
    }
    char text[64];
    return refuse(fault, "op", "'%s' is not a request; hello lists them as capabilities",
                  hx_copy_text(name, text, sizeof text));
}
