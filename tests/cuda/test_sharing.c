/* What one user of a card frees must not wait for what another has queued. The stand-in holds queued work back, and
 * counts what a call makes it run. On a card, the work is long enough to be still under way. */
#include "engine/cuda/driver/driver.h"
#include "engine/engine.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77, EDGE = 4, ATOMS = EDGE * EDGE * EDGE, PERIOD = 25 };

static hx_error error;
static hx_device *device;
static hx_system *gas;
static hx_state *state;
static double positions[ATOMS][3];

/* Both are NULL on a card. */
static void (*simt_hold)(bool);
static long (*simt_work_done)(void);

typedef struct {
    hx_context *context;
    hx_state_id state;
    hx_replica_id replica;
} user;

static void check(hx_status status) {
    if (status != HX_OK)
        fail_msg("%s", error.message);
}

static hx_replica_id add_replica(const user *owner) {
    const hx_dynamics dynamics = {.timestep = 0.002, .friction = 1, .constraint_tolerance = 1e-5, .seed = 1};
    const hx_replica_data data = {.positions = *positions, .box = {{{2, 0, 0}, {0, 2, 0}, {0, 0, 2}}}};
    hx_replica_id id = 0;
    check(hx_context_add_replica(owner->context, owner->state, &dynamics, &id, &error));
    check(hx_context_write(owner->context, id, &data, &error));
    return id;
}

static user arrive(hx_step_path path) {
    user arrived = {0};
    check(hx_context_open(device, gas, &(hx_context_options){HX_PRECISION_MIXED, path}, &arrived.context, &error));
    check(hx_context_add_state(arrived.context, state, &arrived.state, &error));
    arrived.replica = add_replica(&arrived);
    return arrived;
}

static double energy_of(const user *owner, hx_replica_id replica) {
    double energy = 0;
    check(hx_context_evaluate(owner->context, &(hx_query){replica, owner->state, &energy, NULL, NULL}, 1, &error));
    check(hx_context_finish(owner->context, &error));
    return energy;
}

/* ---- Work that stays unfinished ---- */

static long work_before;

static hx_mark keep_busy(const user *owner) {
    if (simt_hold) {
        simt_hold(true);
        work_before = simt_work_done();
    }
    hx_mark mark = 0;
    check(hx_context_step(owner->context, &owner->replica, 1, simt_hold ? 1 : 400 * PERIOD, NULL, &error));
    check(hx_context_mark(owner->context, &mark, &error));
    return mark;
}

static void assert_still_busy(const user *owner, hx_mark mark) {
    bool reached = true;
    check(hx_context_poll(owner->context, mark, &reached, &error));
    assert_false(reached);
}

static int let_go(void **unused) {
    (void)unused;
    if (simt_hold)
        simt_hold(false);
    return 0;
}

/* ---- Tests ---- */

static void removing_members_waits_for_nothing(void **unused) {
    (void)unused;
    const user owner = arrive(HX_STEP_GRAPHS);
    hx_state_id other_state = 0;
    check(hx_context_add_state(owner.context, state, &other_state, &error));
    const hx_replica_id removed = add_replica(&owner);
    const double expected = energy_of(&owner, removed);
    assert_true(expected < 0);

    const hx_mark mark = keep_busy(&owner);
    double energy = 0;
    check(hx_context_evaluate(owner.context, &(hx_query){removed, other_state, &energy, NULL, NULL}, 1, &error));
    hx_context_remove_replica(owner.context, removed);
    hx_context_remove_state(owner.context, other_state);
    const hx_replica_id successor = add_replica(&owner);
    assert_still_busy(&owner, mark);
    if (simt_work_done)
        assert_int_equal(simt_work_done(), work_before);

    assert_true(energy_of(&owner, successor) == expected);
    assert_true(energy == expected);
    hx_context_close(owner.context);
}

static void growing_scratch_memory_waits_for_nobody_else(void **unused) {
    (void)unused;
    const user busy = arrive(HX_STEP_GRAPHS), growing = arrive(HX_STEP_PLAIN_LAUNCHES);
    const hx_replica_id replicas[] = {growing.replica, add_replica(&growing), add_replica(&growing)};
    check(hx_context_step(growing.context, replicas, 2, 1, NULL, &error));
    check(hx_context_finish(growing.context, &error));

    const hx_mark mark = keep_busy(&busy);
    check(hx_context_step(growing.context, replicas, 3, 1, NULL, &error));
    check(hx_context_finish(growing.context, &error));
    assert_still_busy(&busy, mark);
    hx_context_close(growing.context);
    hx_context_close(busy.context);
}

static void closing_a_context_waits_for_nobody_else(void **unused) {
    (void)unused;
    const user busy = arrive(HX_STEP_GRAPHS), leaving = arrive(HX_STEP_GRAPHS);
    energy_of(&leaving, leaving.replica);

    const hx_mark mark = keep_busy(&busy);
    hx_context_close(leaving.context);
    assert_still_busy(&busy, mark);
    hx_context_close(busy.context);
}

static size_t free_bytes(void) {
    size_t available = 0, total = 0;
    assert_int_equal(hx_cu.cuMemGetInfo(&available, &total), CUDA_SUCCESS);
    return available;
}

static void an_idle_card_gets_its_memory_back(void **unused) {
    (void)unused;
    enum { MOST_REPLICAS = 4096 };
    const user owner = arrive(HX_STEP_GRAPHS);
    /* A card's pool grows by tens of megabytes at a time. */
    const size_t wanted = simt_hold ? 1 << 20 : 256 << 20, before = free_bytes();
    static hx_replica_id replicas[MOST_REPLICAS];
    int count = 0;
    while (count < MOST_REPLICAS && free_bytes() + wanted > before)
        replicas[count++] = add_replica(&owner);
    check(hx_context_finish(owner.context, &error));
    const size_t taken = before - free_bytes();
    assert_true(taken > 0);
    assert_true(hx_device_available_bytes(device) > before - taken / 2);
    while (count > 0)
        hx_context_remove_replica(owner.context, replicas[--count]);
    assert_true(free_bytes() > before - taken / 2);
    hx_context_close(owner.context);
}

/* Also run with a driver that cannot capture dependent launches, on a card without a memory pool. */
static void steps_in_a_graph_equal_plain_steps(void **unused) {
    (void)unused;
    const user users[] = {arrive(HX_STEP_GRAPHS), arrive(HX_STEP_PLAIN_LAUNCHES)};
    const double before = energy_of(&users[0], users[0].replica);
    double after[2];
    for (int i = 0; i < 2; i++) {
        check(hx_context_step(users[i].context, &users[i].replica, 1, PERIOD, NULL, &error));
        after[i] = energy_of(&users[i], users[i].replica);
        hx_context_close(users[i].context);
    }
    assert_true(after[0] != before);
    assert_true(after[0] == after[1]);
}

/* Argon on a lattice. Being periodic, it steps by the launches that graphs hold. */
static int make_gas(void **unused) {
    (void)unused;
    char *xml = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&xml, &size);
    fputs("<System type='System' version='1'><PeriodicBoxVectors><A x='2' y='0' z='0'/><B x='0' y='2' z='0'/>"
          "<C x='0' y='0' z='2'/></PeriodicBoxVectors><Particles>",
          out);
    for (int atom = 0; atom < ATOMS; atom++)
        fputs("<Particle mass='40'/>", out);
    fputs("</Particles><Constraints/><Forces><Force type='NonbondedForce' version='4' method='2' cutoff='0.8' alpha='0'"
          " dispersionCorrection='0' ewaldTolerance='.0005' exceptionsUsePeriodic='0' includeDirectSpace='1' nx='0'"
          " ny='0' nz='0' rfDielectric='78.3' switchingDistance='-1' useSwitchingFunction='0'><GlobalParameters/>"
          "<ParticleOffsets/><ExceptionOffsets/><Exceptions/><Particles>",
          out);
    for (int atom = 0; atom < ATOMS; atom++) {
        fputs("<Particle eps='1' q='0' sig='.34'/>", out);
        for (int axis = 0, rest = atom; axis < 3; axis++, rest /= EDGE)
            positions[atom][axis] = 2.0 / EDGE * (rest % EDGE);
    }
    fputs("</Particles></Force></Forces></System>", out);
    fclose(out);
    check(hx_system_parse(xml, size, &hx_default_model_limits, &gas, &error));
    free(xml);
    check(hx_state_create(gas, 300, 0, NULL, &state, &error));
    return 0;
}

int main(int argc, char **argv) {
    int gpus = 0;
    if (hx_gpu_count(&gpus, &error) == HX_OK && gpus == 0) {
        puts("skipped: this host has no GPU");
        return EXIT_SKIPPED;
    }
    check(hx_device_open("cuda", &(hx_device_options){0}, &device, &error));
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    *(void **)&simt_hold = dlsym(driver, "simt_hold");
    *(void **)&simt_work_done = dlsym(driver, "simt_work_done");
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(removing_members_waits_for_nothing, let_go),
        cmocka_unit_test_teardown(growing_scratch_memory_waits_for_nobody_else, let_go),
        cmocka_unit_test_teardown(closing_a_context_waits_for_nobody_else, let_go),
        cmocka_unit_test(an_idle_card_gets_its_memory_back),
        cmocka_unit_test(steps_in_a_graph_equal_plain_steps),
    };
    const int failures = cmocka_run_group_tests(tests, make_gas, NULL);
    hx_device_close(device);
    hx_state_free(state);
    hx_system_free(gas);
    return failures;
}
