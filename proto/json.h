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

/* Parses the text of a list of objects one item at a time, since the tree of a long list takes many times its text.
 * `cursor` starts at the list's '['. It gives a new reference; or NULL, and `cursor` then points to ']' at the list's
 * end, and to something else if the text is damaged or memory ran out. */
json_t *hx_json_next_item(const char **cursor);

#endif
