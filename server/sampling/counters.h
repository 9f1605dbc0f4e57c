/* What a run counts, by name. Checkpoints and the database keep names and values, and know none of the names. */
#ifndef HX_SAMPLING_COUNTERS_H
#define HX_SAMPLING_COUNTERS_H

#include <stdint.h>

enum { HX_COUNTER_NAME_BYTES = 24, HX_MOST_COUNTERS = 24 };

typedef struct {
    char name[HX_COUNTER_NAME_BYTES];
    int64_t value;
} hx_counter;

/* All zero is an empty list. */
typedef struct {
    int64_t count;
    hx_counter items[HX_MOST_COUNTERS];
} hx_counters;

/* A counter is listed once something has been added to it. Names past HX_MOST_COUNTERS are dropped. */
void hx_counters_add(hx_counters *counters, const char *name, int64_t amount);

/* 0 if it is not listed. */
int64_t hx_counters_value(const hx_counters *counters, const char *name);

#endif
