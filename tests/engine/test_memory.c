/* Fails each of the CPU engine's allocations in turn. The sanitizers see what a failure leaks. */
#include "engine/frames.h"
#include "suite.h"

#include <stdatomic.h>

enum { NEVER = -1, REPLICAS = 2 };

static atomic_long allocations_left = NEVER;

void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size) {
    return allocations_left-- == 0 ? NULL : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *old, size_t count, size_t size) {
    return allocations_left-- == 0 ? NULL : __real_reallocarray(old, count, size);
}

typedef struct {
    const fixture *fixture;
    hx_device *device;
    hx_context *context;
    hx_state_id state;
    hx_replica_id replicas[REPLICAS];
    double energies[REPLICAS];
    int failures;
} attempt;

/* The call must fail cleanly if it meets the failing allocation, and then work. */
#define assert_survives(a, call)                                                                                       \
    do {                                                                                                               \
        const hx_status status = (call);                                                                               \
        if (status != HX_OK) {                                                                                         \
            assert_int_equal(status, HX_OUT_OF_MEMORY);                                                                \
            (a)->failures++;                                                                                           \
            assert_ok(call);                                                                                           \
        }                                                                                                              \
    } while (0)

static void set_up(attempt *a) {
    const fixture *f = a->fixture;
    const hx_context_options options = {.precision = HX_PRECISION_DOUBLE};
    assert_survives(a, hx_device_open("cpu", &(hx_device_options){.threads = 2}, &a->device, &last_error));
    assert_survives(a, hx_context_open(a->device, f->system, &options, &a->context, &last_error));
    assert_survives(a, hx_context_add_state(a->context, f->states[0], &a->state, &last_error));
    for (int i = 0; i < REPLICAS; i++) {
        const hx_dynamics dynamics = usual_dynamics(f, i);
        assert_survives(a, hx_context_add_replica(a->context, a->state, &dynamics, &a->replicas[i], &last_error));
        assert_survives(a, hx_context_write(a->context, a->replicas[i], &f->start, &last_error));
    }
}

static void differentiate(attempt *a) {
    const fixture *f = a->fixture;
    const int *table = &(int){f->system->parameter_table_count - 1};
    const hx_wanted_parameters wanted = {f->system->global_count > 0, &(int){0}, 1, table};
    hx_derivatives *derivatives = NULL;
    assert_survives(
        a, hx_derivatives_create(f->system, &wanted, (const hx_state *const *)f->states, 1, &derivatives, &last_error));
    const hx_frames_call call = {.positions = f->start.positions,
                                 .boxes = &f->start.box,
                                 .states = &a->state,
                                 .pairs = &(hx_frame_pair){0, 0},
                                 .count = 1,
                                 .du_dp = test_malloc((hx_derivatives_width(derivatives) + 1) * sizeof(double)),
                                 .derivatives = derivatives};
    assert_survives(a, hx_context_evaluate_frames(a->context, &call, &last_error));
    test_free(call.du_dp);
    hx_derivatives_free(derivatives);
}

static attempt run_failing_at(const fixture *f, long allocation) {
    attempt a = {.fixture = f};
    allocations_left = allocation;
    set_up(&a);
    assert_survives(&a, hx_context_step(a.context, a.replicas, REPLICAS, 1, NULL, &last_error));
    assert_survives(&a,
                    hx_context_energy_matrix(a.context, a.replicas, REPLICAS, &a.state, 1, a.energies, &last_error));
    differentiate(&a);
    assert_survives(&a, hx_context_finish(a.context, &last_error));
    hx_context_close(a.context);
    hx_device_close(a.device);
    return a;
}

static void a_failed_call_can_be_repeated(const fixture *f) {
    const attempt expected = run_failing_at(f, NEVER);
    const long allocations = NEVER - allocations_left;
    assert_true(allocations >= 8);
    for (long allocation = 0; allocation < allocations; allocation++) {
        const attempt found = run_failing_at(f, allocation);
        assert_int_equal(found.failures, 1);
        assert_memory_equal(found.energies, expected.energies, sizeof found.energies);
    }
}

const test_entry memory_tests[] = {
    {"memory/failed_call",
     a_failed_call_can_be_repeated,
     {NULL, "gas-32 droplet gbsa centroids networks sites-vacuum"}},
    {0},
};
