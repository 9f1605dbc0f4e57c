#include "quantity.h"

#include "report.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct {
    const char *name;
    double picoseconds;
} time_units[] = {{"fs", 1e-3}, {"ps", 1}, {"ns", 1e3}, {"us", 1e6}, {"µs", 1e6}, {"μs", 1e6}, {"ms", 1e9}};

/* Returns 0 for a word that is no unit. */
static double picoseconds_in(const char *unit) {
    for (size_t i = 0; i < sizeof time_units / sizeof *time_units; i++)
        if (strcasecmp(unit, time_units[i].name) == 0)
            return time_units[i].picoseconds;
    return 0;
}

bool hx_is_time_unit(const char *word) {
    return picoseconds_in(word) > 0;
}

/* Returns what follows the number and any spaces. */
static const char *read_number(const char *flag, const char *text, double *value) {
    char *end = NULL;
    *value = strtod(text, &end);
    if (end == text || !isfinite(*value))
        hx_die_bad_input("%s: '%s' is not a finite number", flag, text);
    if (*end == ',')
        hx_die_bad_input("%s: '%s' has a comma: write decimals with a point", flag, text);
    return end + strspn(end, " ");
}

double hx_parse_number(const char *flag, const char *text, const char *unit) {
    double value = 0;
    const char *rest = read_number(flag, text, &value);
    if (*rest && !unit)
        hx_die_bad_input("%s: '%s' is not a number", flag, text);
    if (*rest && strcasecmp(rest, unit) != 0)
        hx_die_bad_input("%s: '%s' is not a number in %s", flag, text, unit);
    return value;
}

uint64_t hx_parse_integer(const char *flag, const char *text, uint64_t least, uint64_t most) {
    char *end = NULL;
    errno = 0;
    const uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || errno || value < least || value > most)
        hx_die_bad_input("%s: '%s' is not a whole number from %" PRIu64 " to %" PRIu64, flag, text, least, most);
    return value;
}

double hx_parse_time(const char *flag, const char *text) {
    double value = 0;
    const char *unit = read_number(flag, text, &value);
    if (!*unit)
        hx_die_bad_input("%s: '%s' is ambiguous without a unit: write %gfs, %gps or %gns", flag, text, value, value,
                         value);
    const double scale = picoseconds_in(unit);
    if (scale == 0)
        hx_die_bad_input("%s: '%s' is not a unit of time: use fs, ps, ns or us", flag, unit);
    if (value < 0 || !isfinite(value * scale))
        hx_die_bad_input("%s: '%s' is out of range", flag, text);
    /* Dividing gives the double that a user who wrote picoseconds would get. */
    return scale < 1 ? value / round(1 / scale) : value * scale;
}

int64_t *hx_parse_indices(const char *flag, const char *text, size_t *count) {
    enum { MOST_INDICES = 1 << 26 };
    char *words = hx_format("%s", text);
    char *rest = words;
    int64_t *indices = NULL;
    *count = 0;
    for (char *word = NULL; (word = strtok_r(rest, ", \t\r\n", &rest));) {
        const uint64_t first = hx_parse_integer(flag, strsep(&word, "-"), 0, MOST_INDICES);
        const uint64_t last = word ? hx_parse_integer(flag, word, first, MOST_INDICES) : first;
        const size_t total = *count + last - first + 1;
        if (total > MOST_INDICES)
            hx_die_bad_input("%s: more than %d atoms", flag, MOST_INDICES);
        indices = hx_must_allocate(reallocarray(indices, total, sizeof *indices));
        for (uint64_t index = first; index <= last; index++)
            indices[(*count)++] = (int64_t)index;
    }
    free(words);
    if (*count == 0)
        hx_die_bad_input("%s: no atoms are named", flag);
    return indices;
}

void hx_parse_torsion(const char *flag, const char *text, int64_t atoms[4]) {
    char *words = hx_format("%s", text);
    char *rest = words;
    int count = 0;
    for (; rest && count < 4; count++)
        atoms[count] = (int64_t)hx_parse_integer(flag, strsep(&rest, "-,"), 0, INT32_MAX);
    if (rest || count < 4)
        hx_die_bad_input("%s: '%s' is not four atoms, as in 4-6-8-14", flag, text);
    free(words);
}

double hx_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

hx_short_text hx_time_text(double picoseconds) {
    const char *unit = picoseconds >= 1e3 ? "ns" : picoseconds > 0 && picoseconds < 0.1 ? "fs" : "ps";
    hx_short_text out;
    snprintf(out.text, sizeof out.text, "%.6g %s", picoseconds / picoseconds_in(unit), unit);
    return out;
}

hx_short_text hx_duration_text(double seconds) {
    const long whole = lround(fmin(fmax(seconds, 0), 1e9));
    hx_short_text out;
    if (whole >= 3600)
        snprintf(out.text, sizeof out.text, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
    else if (whole >= 60)
        snprintf(out.text, sizeof out.text, "%ldm%02lds", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%lds", whole);
    return out;
}

hx_short_text hx_bytes_text(double bytes) {
    const bool large = bytes >= 1e9;
    hx_short_text out;
    snprintf(out.text, sizeof out.text, "%.1f %s", bytes / (large ? 1e9 : 1e6), large ? "GB" : "MB");
    return out;
}
