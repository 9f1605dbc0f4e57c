/* UTF-8, which all text on the wire must be, and the part of it that is safe to show. */
#ifndef HX_PROTO_TEXT_H
#define HX_PROTO_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* The length of the character at `text`, or 0 if it is cut short, overlong, a surrogate or out of range. */
size_t hx_utf8_character_size(const unsigned char *text, size_t available);

/* The same, and its code point. */
size_t hx_utf8_decode(const unsigned char *text, size_t available, uint32_t *code_point);

/* How many of the bytes, from the start, are valid UTF-8. */
size_t hx_utf8_span(const char *text, size_t size);

/* The same, up to the first character that could steer a terminal or reorder a line: C0, DEL, C1, the line and
 * paragraph separators, and Unicode's bidirectional controls. */
size_t hx_printable_span(const char *text, size_t size);

/* What is shown in place of a byte that ends such a span: a space for a tab or a line end, else '?'. */
char hx_printable_stand_in(char byte);

/* Replaces every such byte, in place. */
void hx_text_make_printable(char *text);

#endif
