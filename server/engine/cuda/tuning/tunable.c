#include "engine/cuda/tuning/tunable.h"

#include <stdio.h>
#include <stdlib.h>

int32_t hx_tunable(const char *name, int32_t usual) {
    char variable[64];
    snprintf(variable, sizeof variable, "HREX_TUNE_%s", name);
    const char *text = getenv(variable);
    return text ? (int32_t)strtol(text, NULL, 10) : usual;
}
