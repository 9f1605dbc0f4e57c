#include "proto/json.h"

#include <math.h>
#include <string.h>

/* NOLINTBEGIN(misc-no-recursion): both decoders bound the depth. */

static json_t *array_from_list(const hx_value *list) {
    json_t *array = json_array();
    for (size_t i = 0; i < hx_list_size(list); i++) {
        if (json_array_append_new(array, hx_json_from_value(hx_list_item(list, i))) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *object_from_map(const hx_value *map) {
    json_t *object = json_object();
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *entry = &map->via.map.ptr[i];
        const hx_bytes key = hx_as_bytes(&entry->key);
        if (json_object_setn_new(object, key.data ? key.data : "", key.size, hx_json_from_value(&entry->val)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

json_t *hx_json_from_value(const hx_value *value) {
    switch (value ? value->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_BOOLEAN:
        return json_boolean(value->via.boolean);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return json_integer(hx_as_int(value, INT64_MAX));
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return isfinite(value->via.f64) ? json_real(value->via.f64) : json_null();
    case MSGPACK_OBJECT_STR:
        return json_stringn(value->via.str.size ? value->via.str.ptr : "", value->via.str.size);
    case MSGPACK_OBJECT_ARRAY:
        return array_from_list(value);
    case MSGPACK_OBJECT_MAP:
        return object_from_map(value);
    default:
        return json_null();
    }
}

void hx_put_json_members(hx_writer *writer, const json_t *object) {
    const char *key = NULL;
    const json_t *member = NULL;
    json_object_foreach((json_t *)object, key, member) {
        hx_put_json(writer, key, member);
    }
}

void hx_put_json(hx_writer *writer, const char *key, const json_t *json) {
    if (json_is_object(json)) {
        hx_begin_map(writer, key);
        hx_put_json_members(writer, json);
        hx_end(writer);
    } else if (json_is_array(json)) {
        hx_begin_list(writer, key);
        for (size_t i = 0; i < json_array_size(json); i++)
            hx_put_json(writer, NULL, json_array_get(json, i));
        hx_end(writer);
    } else if (json_is_integer(json)) {
        hx_put_int(writer, key, json_integer_value(json));
    } else if (json_is_real(json)) {
        hx_put_real(writer, key, json_real_value(json));
    } else if (json_is_boolean(json)) {
        hx_put_bool(writer, key, json_is_true(json));
    } else {
        hx_put_text(writer, key, json_string_value(json));
    }
}

/* NOLINTEND(misc-no-recursion) */

json_t *hx_json_next_item(const char **cursor) {
    json_error_t outcome;
    *cursor += strspn(*cursor, "[, \t\r\n");
    json_t *item = **cursor == '{' ? json_loads(*cursor, JSON_DISABLE_EOF_CHECK, &outcome) : NULL;
    if (item)
        *cursor += outcome.position;
    return item;
}
