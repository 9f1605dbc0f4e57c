#include "sampling/samples.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COMMON_COLUMNS = 7, MOST_COLUMNS = COMMON_COLUMNS + HX_MOST_SERIES };

typedef struct {
    void **array;
    size_t row_bytes;
} column;

/* Returns their number. */
static int list_columns(hx_samples *samples, column columns[MOST_COLUMNS]) {
    const size_t replicas = (size_t)samples->replica_count;
    const size_t pairs = (size_t)samples->sampled_count - 1;
    columns[0] = (column){(void **)&samples->reduced_energies, replicas * samples->state_count * sizeof(double)};
    columns[1] = (column){(void **)&samples->states, replicas * sizeof(int32_t)};
    columns[2] = (column){(void **)&samples->potential_energies, replicas * sizeof(double)};
    columns[3] = (column){(void **)&samples->kinetic_energies, replicas * sizeof(double)};
    columns[4] = (column){(void **)&samples->volumes, replicas * sizeof(double)};
    columns[5] = (column){(void **)&samples->swaps_proposed, pairs * sizeof(int32_t)};
    columns[6] = (column){(void **)&samples->swaps_accepted, pairs * sizeof(int32_t)};
    for (int i = 0; i < samples->series_count; i++)
        columns[COMMON_COLUMNS + i] = (column){&samples->series[i].data, samples->series[i].row_bytes};
    return COMMON_COLUMNS + samples->series_count;
}

/* Leaves the array as it was on failure. It is copied as bytes, since its real type is not void *. */
static bool resize(column target, int64_t rows) {
    void *array = NULL;
    memcpy(&array, target.array, sizeof array);
    array = reallocarray(array, (size_t)rows, target.row_bytes ? target.row_bytes : 1);
    if (array)
        memcpy(target.array, &array, sizeof array);
    return array != NULL;
}

static char *bytes_of(column source) {
    char *bytes = NULL;
    memcpy(&bytes, source.array, sizeof bytes);
    return bytes;
}

hx_samples hx_samples_empty(int32_t replica_count, int32_t state_count, int32_t sampled_count) {
    return (hx_samples){.replica_count = replica_count, .state_count = state_count, .sampled_count = sampled_count};
}

hx_status hx_samples_add_series(hx_samples *samples, const char *name, size_t row_bytes, hx_error *error) {
    if (samples->series_count == HX_MOST_SERIES)
        return hx_fail(error, HX_UNSUPPORTED, "samples can have at most %d named series", HX_MOST_SERIES);
    hx_series *series = &samples->series[samples->series_count];
    *series = (hx_series){.row_bytes = row_bytes};
    (void)snprintf(series->name, sizeof series->name, "%s", name);
    if (samples->capacity > 0 && !resize((column){&series->data, row_bytes}, samples->capacity))
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the series %s", name);
    samples->series_count++;
    return HX_OK;
}

const hx_series *hx_samples_find(const hx_samples *samples, const char *name) {
    for (int i = 0; i < samples->series_count; i++)
        if (strcmp(samples->series[i].name, name) == 0)
            return &samples->series[i];
    return NULL;
}

size_t hx_sample_bytes(int32_t replica_count, int32_t state_count) {
    return ((size_t)replica_count + 1) * ((size_t)state_count + 4) * sizeof(double);
}

hx_status hx_samples_reserve(hx_samples *samples, int64_t count, hx_error *error) {
    if (count <= samples->capacity)
        return HX_OK;
    const int64_t grown = samples->capacity + samples->capacity / 2;
    const int64_t capacity = count > grown ? count : grown;
    column columns[MOST_COLUMNS];
    const int column_count = list_columns(samples, columns);
    for (int i = 0; i < column_count; i++)
        if (!resize(columns[i], capacity))
            return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for %lld samples", (long long)count);
    samples->capacity = capacity;
    return HX_OK;
}

void hx_samples_close(hx_samples *samples) {
    column columns[MOST_COLUMNS];
    const int column_count = list_columns(samples, columns);
    for (int i = 0; i < column_count; i++)
        free(bytes_of(columns[i]));
    *samples = hx_samples_empty(samples->replica_count, samples->state_count, samples->sampled_count);
}

hx_status hx_frames_grow(hx_frames *frames, hx_error *error) {
    const size_t tracks = (size_t)frames->track_count;
    const column columns[] = {
        {(void **)&frames->samples, sizeof(int64_t)},
        {(void **)&frames->boxes, tracks * sizeof(hx_box)},
        {(void **)&frames->positions, tracks * frames->atom_count * 3 * sizeof(float)},
    };
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
        if (!resize(columns[i], frames->count + 1))
            return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a trajectory frame");
    return HX_OK;
}

void hx_frames_close(hx_frames *frames) {
    free(frames->samples);
    free(frames->boxes);
    free(frames->positions);
    *frames = (hx_frames){.track_count = frames->track_count, .atom_count = frames->atom_count};
}
