#include "sampling/samples.h"

#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 7 };

typedef struct {
    void **array;
    size_t row_bytes;
} column;

static void list_columns(hx_samples *samples, column columns[COLUMNS]) {
    const size_t replicas = (size_t)samples->replica_count;
    const size_t pairs = (size_t)samples->sampled_count - 1;
    columns[0] = (column){(void **)&samples->reduced_energies, replicas * samples->state_count * sizeof(double)};
    columns[1] = (column){(void **)&samples->states, replicas * sizeof(int32_t)};
    columns[2] = (column){(void **)&samples->potential_energies, replicas * sizeof(double)};
    columns[3] = (column){(void **)&samples->kinetic_energies, replicas * sizeof(double)};
    columns[4] = (column){(void **)&samples->volumes, replicas * sizeof(double)};
    columns[5] = (column){(void **)&samples->swaps_proposed, pairs * sizeof(int32_t)};
    columns[6] = (column){(void **)&samples->swaps_accepted, pairs * sizeof(int32_t)};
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

size_t hx_sample_bytes(int32_t replica_count, int32_t state_count) {
    return ((size_t)replica_count + 1) * ((size_t)state_count + 4) * sizeof(double);
}

hx_status hx_samples_reserve(hx_samples *samples, int64_t count, hx_error *error) {
    if (count <= samples->capacity)
        return HX_OK;
    const int64_t grown = samples->capacity + samples->capacity / 2;
    const int64_t capacity = count > grown ? count : grown;
    column columns[COLUMNS];
    list_columns(samples, columns);
    for (int i = 0; i < COLUMNS; i++)
        if (!resize(columns[i], capacity))
            return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for %lld samples", (long long)count);
    samples->capacity = capacity;
    return HX_OK;
}

hx_status hx_samples_append(hx_samples *samples, const hx_samples *more, hx_error *error) {
    if (more->count == 0)
        return HX_OK;
    HX_TRY(hx_samples_reserve(samples, samples->count + more->count, error));
    hx_samples source = *more;
    column from[COLUMNS];
    column to[COLUMNS];
    list_columns(&source, from);
    list_columns(samples, to);
    for (int i = 0; i < COLUMNS; i++)
        if (to[i].row_bytes)
            memcpy(bytes_of(to[i]) + samples->count * to[i].row_bytes, bytes_of(from[i]),
                   more->count * to[i].row_bytes);
    samples->count += more->count;
    return HX_OK;
}

void hx_samples_close(hx_samples *samples) {
    column columns[COLUMNS];
    list_columns(samples, columns);
    for (int i = 0; i < COLUMNS; i++)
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
