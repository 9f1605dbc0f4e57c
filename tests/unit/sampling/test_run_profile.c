/* When a run profiles itself. The linker's --wrap gives the CPU engine a GPU's step quantum and profiler, and the run a
 * clock that goes by the work done. */
#include "check.h"
#include "driver.h"

enum { QUANTUM = 25 };
static const double STEP_SECONDS = 1e-3;
static const double SLOWDOWN = 4;

static struct {
    bool has_profiler;
    double now, profiled_seconds;
    int64_t step;
    int stretches;
} card;

hx_context_info __real_hx_context_describe(const hx_context *context);
hx_status __real_hx_context_step(hx_context *, const hx_replica_id *, int32_t, int32_t, hx_step_probe *, hx_error *);

double __wrap_hx_now(void) {
    return 1 + card.now;
}

hx_context_info __wrap_hx_context_describe(const hx_context *context) {
    hx_context_info info = __real_hx_context_describe(context);
    info.step_quantum = QUANTUM;
    return info;
}

hx_status __wrap_hx_context_step(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                                 hx_step_probe *probes, hx_error *error) {
    card.now += steps * STEP_SECONDS;
    card.step += steps;
    return __real_hx_context_step(context, replicas, count, steps, probes, error);
}

hx_status __wrap_hx_context_profile(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                                    hx_profile *profile, hx_error *error) {
    if (!card.has_profiler)
        return hx_fail(error, HX_UNSUPPORTED, "there is no profiler");
    assert_int_equal(steps, QUANTUM);
    assert_int_equal(card.step % QUANTUM, 0);
    *profile = (hx_profile){.microseconds[HX_PHASE_PAIRS] = ++card.stretches, .pairs_inside = 7};
    card.profiled_seconds += SLOWDOWN * steps * STEP_SECONDS;
    card.now += (SLOWDOWN - 1) * steps * STEP_SECONDS;
    return __wrap_hx_context_step(context, replicas, count, steps, NULL, error);
}

static record run_for(int64_t iterations, bool is_profiled, bool has_profiler) {
    bench setup;
    bench_open(&setup, &(toy){.molecules = 1, .bond_energy = "k*r^2/2", .edge = 5});
    bench_add_state(&setup, 300, 0, 100);
    hx_run_spec spec = hx_run_spec_default(setup.states, 1);
    spec.steps_per_iteration = 1010;
    spec.iterations = iterations;
    spec.is_profiled = is_profiled;
    card = (__typeof__(card)){.has_profiler = has_profiler};
    record kept = {0};
    drive(&setup, &spec, &(habits){.slice = 333}, &kept);
    bench_close(&setup);
    return kept;
}

static void profiles_are_cheap_and_change_nothing(void **unused) {
    (void)unused;
    record profiled = run_for(220, true, true);
    assert_int_equal(card.stretches, 3);
    assert_true(card.profiled_seconds < 0.002 * card.now);
    assert_int_equal(profiled.progress.profiled_steps, 3 * QUANTUM);
    assert_near(profiled.progress.profile.microseconds[HX_PHASE_PAIRS], 2, 1e-12);
    assert_near(profiled.progress.profile.pairs_inside, 7, 1e-12);
    for (int is_profiled = 0; is_profiled < 2; is_profiled++) {
        record plain = run_for(220, is_profiled, !is_profiled);
        assert_int_equal(plain.progress.profiled_steps, 0);
        assert_same_records(&plain, &profiled);
        record_close(&plain);
    }
    record_close(&profiled);
}

static void a_run_too_short_to_afford_one_has_none(void **unused) {
    (void)unused;
    record kept = run_for(45, true, true);
    assert_int_equal(card.stretches, 0);
    record_close(&kept);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(profiles_are_cheap_and_change_nothing),
        cmocka_unit_test(a_run_too_short_to_afford_one_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
