#include "sampling/estimators/sample_source.h"

#include "sampling/recording/quantity.h"
#include "sampling/walker_series.h"

#include <sys/param.h>

enum { USUAL_WINDOW_BYTES = 64 << 20 };

static size_t row_bytes(const hx_samples *samples, const char *name) {
    const hx_series *series = hx_samples_find(samples, name);
    return series ? series->row_bytes : 0;
}

/* The copies of plain dynamics, which has one state, count as one repeat. */
hx_sample_source hx_sample_source_of(const hx_samples *samples) {
    const int32_t repeats = samples->sampled_count > 1 ? samples->replica_count / samples->sampled_count : 1;
    const size_t listed = row_bytes(samples, HX_WALKER_STATES_SERIES) / sizeof(int32_t);
    const size_t walkers = listed >= (size_t)samples->replica_count ? listed : (size_t)samples->replica_count;
    return (hx_sample_source){
        .replica_count = samples->replica_count / repeats,
        .state_count = samples->state_count,
        .sampled_count = samples->sampled_count,
        .walker_count = (int32_t)(walkers / repeats),
        .motion_count = (int32_t)(row_bytes(samples, HX_MOTION_ANGLES_SERIES) / sizeof(float) / walkers),
        .variable_count = (int32_t)(row_bytes(samples, HX_VARIABLES_SERIES) / sizeof(double) / samples->replica_count),
        .has_unbiased_energies = row_bytes(samples, HX_UNBIASED_SERIES) > 0,
        .repeat_count = repeats,
        .range = {.repeat_count = repeats, .first = samples->first, .length = samples->count},
        .window_bytes = USUAL_WINDOW_BYTES,
        .window = *samples,
    };
}

void hx_sample_source_close(hx_sample_source *source) {
    if (source->read)
        hx_samples_close(&source->window);
}

int32_t hx_walker_of(const hx_sample_source *source, const hx_sample *sample, int32_t replica) {
    const int32_t first = sample->repeat * source->walker_count;
    for (int32_t walker = 0; sample->walker_states && walker < source->walker_count; walker++)
        if (sample->walker_states[walker] == sample->states[replica])
            return first + walker;
    return first + replica;
}

static size_t sample_bytes(const hx_sample_source *source) {
    return hx_sample_bytes(source->repeat_count * source->replica_count, source->state_count) +
           hx_series_bytes((int64_t)source->repeat_count * source->walker_count, source->motion_count) +
           hx_recorded_bytes((int64_t)source->repeat_count * source->replica_count, source->variable_count);
}

static int64_t window_count(const hx_sample_source *source) {
    return MIN(source->range.length, MAX(1, (int64_t)(source->window_bytes / sample_bytes(source))));
}

double hx_sample_source_bytes(const hx_sample_source *source) {
    return source->read ? (double)(window_count(source) + 1) * (double)sample_bytes(source) : 0;
}

bool hx_sample_source_ok(hx_sample_source *source) {
    if (source->is_cancelled && *source->is_cancelled && source->failure.status == HX_OK)
        hx_fail(&source->failure, HX_CANCELLED, "the analysis was stopped");
    return source->failure.status == HX_OK;
}

hx_status hx_sample_source_status(hx_sample_source *source, hx_error *error) {
    if (!hx_sample_source_ok(source))
        *error = source->failure;
    return source->failure.status;
}

hx_status hx_sample_source_charge(const hx_sample_source *source, double bytes, hx_error *error) {
    return source->charge ? source->charge(source->context, bytes, error) : HX_OK;
}

hx_status hx_sample_source_charge_scratch(hx_sample_source *source, double bytes, hx_error *error) {
    if (bytes <= source->scratch_bytes)
        return HX_OK;
    HX_TRY(hx_sample_source_charge(source, bytes - source->scratch_bytes, error));
    source->scratch_bytes = bytes;
    return HX_OK;
}

static bool move_window(hx_sample_source *source, int64_t number, int64_t stride) {
    const int64_t fitting = window_count(source);
    const int64_t left = source->range.first + source->range.length - number;
    const int64_t count = stride > 1 && fitting < source->range.length ? 1 : MIN(fitting, left);
    hx_samples_close(&source->window);
    return source->read(source->context, number, count, &source->window, &source->failure) == HX_OK;
}

/* One repeat's part of a row of a series. NULL if there is no such series. */
static const void *repeats_part(const hx_sample_source *source, const char *name, size_t repeat_bytes, int64_t row,
                                int32_t repeat) {
    const hx_series *series = hx_samples_find(&source->window, name);
    if (!series || series->row_bytes != repeat_bytes * source->repeat_count)
        return NULL;
    return (const char *)hx_series_row(series, row) + repeat_bytes * repeat;
}

bool hx_sample_source_get(hx_sample_source *source, int64_t index, int64_t stride, hx_sample *sample) {
    if (index >= hx_sample_source_count(source) || !hx_sample_source_ok(source))
        return false;
    const hx_samples *window = &source->window;
    const int32_t repeat = source->range.first_repeat + (int32_t)(index % source->range.repeat_count);
    const int64_t number = source->range.first + index / source->range.repeat_count;
    if ((number < window->first || number >= window->first + window->count) && !move_window(source, number, stride))
        return false;
    const int64_t row = number - window->first;
    const int64_t first_replica = (row * source->repeat_count + repeat) * source->replica_count;
    const int64_t pairs = source->sampled_count - 1;
    const size_t walkers = source->walker_count, column_bytes = source->replica_count * sizeof(double);
    *sample = (hx_sample){
        .repeat = repeat - source->range.first_repeat,
        .number = number,
        .reduced_energies = window->reduced_energies + first_replica * source->state_count,
        .states = window->states + first_replica,
        .swaps_proposed = window->swaps_proposed ? window->swaps_proposed + row * pairs : NULL,
        .swaps_accepted = window->swaps_accepted ? window->swaps_accepted + row * pairs : NULL,
        .walker_states = repeats_part(source, HX_WALKER_STATES_SERIES, walkers * sizeof(int32_t), row, repeat),
        .angles =
            repeats_part(source, HX_MOTION_ANGLES_SERIES, walkers * source->motion_count * sizeof(float), row, repeat),
        .variables = repeats_part(source, HX_VARIABLES_SERIES, column_bytes * source->variable_count, row, repeat),
        .unbiased_energies = repeats_part(source, HX_UNBIASED_SERIES, column_bytes, row, repeat),
    };
    return true;
}
