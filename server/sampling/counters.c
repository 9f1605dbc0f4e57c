#include "sampling/counters.h"

#include <stdio.h>
#include <string.h>

static int64_t index_of(const hx_counters *counters, const char *name) {
    int64_t index = 0;
    while (index < counters->count && strncmp(counters->items[index].name, name, HX_COUNTER_NAME_BYTES - 1) != 0)
        index++;
    return index;
}

void hx_counters_add(hx_counters *counters, const char *name, int64_t amount) {
    const int64_t index = index_of(counters, name);
    if (amount == 0 || index == HX_MOST_COUNTERS)
        return;
    if (index == counters->count)
        (void)snprintf(counters->items[counters->count++].name, HX_COUNTER_NAME_BYTES, "%.*s",
                       HX_COUNTER_NAME_BYTES - 1, name);
    counters->items[index].value += amount;
}

int64_t hx_counters_value(const hx_counters *counters, const char *name) {
    const int64_t index = index_of(counters, name);
    return index < counters->count ? counters->items[index].value : 0;
}
