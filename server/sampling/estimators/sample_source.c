#include "sampling/estimators/sample_source.h"

#include <sys/param.h>

enum { USUAL_WINDOW_BYTES = 64 << 20 };

hx_sample_source hx_sample_source_of(const hx_samples *samples) {
    return (hx_sample_source){
        .replica_count = samples->replica_count,
        .state_count = samples->state_count,
        .sampled_count = samples->sampled_count,
        .first = samples->first,
        .count = samples->count,
        .window_bytes = USUAL_WINDOW_BYTES,
        .window = *samples,
    };
}

void hx_sample_source_close(hx_sample_source *source) {
    if (source->read)
        hx_samples_close(&source->window);
}

static size_t sample_bytes(const hx_sample_source *source) {
    return hx_sample_bytes(source->replica_count, source->state_count);
}

static int64_t window_count(const hx_sample_source *source) {
    return MIN(source->count, MAX(1, (int64_t)(source->window_bytes / sample_bytes(source))));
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

static bool move_window(hx_sample_source *source, int64_t index, int64_t stride) {
    const int64_t fitting = window_count(source);
    const int64_t count = stride > 1 && fitting < source->count ? 1 : MIN(fitting, source->count - index);
    hx_samples_close(&source->window);
    return source->read(source->context, source->first + index, count, &source->window, &source->failure) == HX_OK;
}

bool hx_sample_source_get(hx_sample_source *source, int64_t index, int64_t stride, hx_sample *sample) {
    const hx_samples *window = &source->window;
    const int64_t number = source->first + index;
    if (index >= source->count || !hx_sample_source_ok(source))
        return false;
    if ((number < window->first || number >= window->first + window->count) && !move_window(source, index, stride))
        return false;
    const int64_t row = number - window->first;
    const int64_t pairs = source->sampled_count - 1;
    *sample = (hx_sample){
        .reduced_energies = window->reduced_energies + row * source->replica_count * source->state_count,
        .states = window->states + row * source->replica_count,
        .swaps_proposed = window->swaps_proposed ? window->swaps_proposed + row * pairs : NULL,
        .swaps_accepted = window->swaps_accepted ? window->swaps_accepted + row * pairs : NULL,
    };
    return true;
}
