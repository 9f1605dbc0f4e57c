/* Numbers and times as users type and read them. A parser that fails names `flag` and ends the program. */
#ifndef HX_CLI_QUANTITY_H
#define HX_CLI_QUANTITY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A finite number, which may be followed by `unit` unless that is NULL. */
double hx_parse_number(const char *flag, const char *text, const char *unit);

uint64_t hx_parse_integer(const char *flag, const char *text, uint64_t least, uint64_t most);

/* Such as "5ns" or "5 ns". Returns picoseconds, never negative. */
double hx_parse_time(const char *flag, const char *text);

bool hx_is_time_unit(const char *word);

/* Such as "0-42,57". Returns the indices in the order given, for the caller to free. */
int64_t *hx_parse_indices(const char *flag, const char *text, size_t *count);

/* Four indices, such as "4-6-8-14". */
void hx_parse_torsion(const char *flag, const char *text, int64_t atoms[4]);

/* Seconds on a clock that never goes back. */
double hx_now(void);

typedef struct {
    char text[48];
} hx_short_text;

hx_short_text hx_time_text(double picoseconds);
hx_short_text hx_duration_text(double seconds);
hx_short_text hx_bytes_text(double bytes);

#endif
