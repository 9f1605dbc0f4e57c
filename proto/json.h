/* Converts between messages and JSON. */
#ifndef HX_PROTO_JSON_H
#define HX_PROTO_JSON_H

#include "proto/codec.h"

#include <jansson.h>

/* A new reference, or NULL if memory ran out. What JSON cannot hold (a bin, a number that is not finite) is null. */
json_t *hx_json_from_value(const hx_value *value);

/* NULL is written as nil. */
void hx_put_json(hx_writer *writer, const char *key, const json_t *json);

/* Writes an object's members into the map that is open. */
void hx_put_json_members(hx_writer *writer, const json_t *object);

#endif
