/* UTF-8, which all text on the wire must be. */
#ifndef HX_PROTO_TEXT_H
#define HX_PROTO_TEXT_H

#include <stddef.h>

/* The length of the character at `text`, or 0 if it is cut short, overlong, a surrogate or out of range. */
size_t hx_utf8_character_size(const unsigned char *text, size_t available);

/* How many of the bytes, from the start, are valid UTF-8. */
size_t hx_utf8_span(const char *text, size_t size);

#endif
