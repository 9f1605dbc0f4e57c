/* The trials of launch shapes, on a made-up card whose events hold the time at which they were recorded. */
#include "engine/cuda/tuning/tuner.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

enum { REPLICAS = 220 };

static float clock_milliseconds;

static CUresult create_event(CUevent *event, unsigned flags) {
    (void)flags;
    float *time = calloc(1, sizeof *time);
    *event = (CUevent)time;
    return CUDA_SUCCESS;
}

static CUresult destroy_event(CUevent event) {
    free(event);
    return CUDA_SUCCESS;
}

static CUresult record_event(CUevent event, CUstream stream) {
    (void)stream;
    *(float *)event = clock_milliseconds;
    return CUDA_SUCCESS;
}

static CUresult query_event(CUevent event) {
    (void)event;
    return CUDA_SUCCESS;
}

static CUresult time_between(float *milliseconds, CUevent start, CUevent end) {
    *milliseconds = *(float *)end - *(float *)start;
    return CUDA_SUCCESS;
}

static CUresult memory_left(size_t *available, size_t *total) {
    *available = *total = (size_t)1 << 36;
    return CUDA_SUCCESS;
}

/* Three streams are a little faster than others, and batches of under 16 are far slower. */
static hx_shapes make_call(hx_cuda_context *context, hx_timing_kind kind) {
    const int32_t steps = kind == HX_TIMING_PERIODS ? HX_SORT_PERIOD : 5;
    hx_error error;
    assert_int_equal(hx_tuner_begin(context, (hx_tuned_call){REPLICAS, steps, kind, true}, &error), HX_OK);
    const hx_shapes shapes = context->shapes;
    clock_milliseconds += (float)steps * (shapes.batch_size < 16 ? 100.0f : shapes.streams == 3 ? 19.0f : 20.0f);
    hx_tuner_end(context, true);
    return shapes;
}

/* As the scheduler does, which has two calls under way before it learns how slow the first was. */
static void a_search_ends_though_slow_trials_are_followed_by_pieces(void **unused) {
    (void)unused;
    hx_cu = (hx_cuda_functions){.cuEventCreate = create_event,
                                .cuEventDestroy = destroy_event,
                                .cuEventRecord = record_event,
                                .cuEventQuery = query_event,
                                .cuEventElapsedTime = time_between,
                                .cuMemGetInfo = memory_left};
    static hx_system system = {.atom_count = 2000};
    static hx_cuda_device device;
    static hx_cuda_context context = {.device = &device, .layout.system = &system};
    hx_error error;
    assert_int_equal(hx_tuner_open(&context, &error), HX_OK);
    int slow_calls = 0;
    for (int call = 0; call < 60; call++)
        if (make_call(&context, HX_TIMING_PERIODS).batch_size < 16 && ++slow_calls % 2 == 0)
            make_call(&context, HX_TIMING_PIECE);
    assert_false(hx_tuner_is_searching(&context, REPLICAS, HX_TIMING_PERIODS));
    assert_int_equal(slow_calls, 4);
    assert_int_equal(make_call(&context, HX_TIMING_PERIODS).streams, 3);
    hx_tuner_close(context.tuner);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_search_ends_though_slow_trials_are_followed_by_pieces)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
