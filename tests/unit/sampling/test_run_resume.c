/* However a run is cut up, stopped or extended, it yields the bits of an unbroken one. */
#include "check.h"
#include "driver.h"
#include "late_outputs.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    bench setup;
    hx_run_spec spec;
    record unbroken;
} fixture;

static int run_unbroken(void **state) {
    static const int32_t frame_atoms[] = {4, 1};
    fixture *test = *state = calloc(1, sizeof *test);
    bench_open(&test->setup, &(toy){3, "k*(r-0.1)^2/2", .barostat = true, .edge = 5, .cutoff = 0.2});
    for (int k = 0; k < 3; k++)
        bench_add_state(&test->setup, 300 + 60 * k, 1 + 0.2 * k, 5000 + 1000 * k);
    test->spec = hx_run_spec_default(test->setup.states, 3);
    test->spec.steps_per_iteration = 7;
    test->spec.equilibration_iterations = 2;
    test->spec.iterations = 12;
    test->spec.frame_interval = 3;
    test->spec.frame_atoms = frame_atoms;
    test->spec.frame_atom_count = 2;
    drive(&test->setup, &test->spec, &(habits){0}, &test->unbroken);
    return 0;
}

static int close_fixture(void **state) {
    fixture *test = *state;
    record_close(&test->unbroken);
    bench_close(&test->setup);
    free(test);
    return 0;
}

static void the_run_yields_what_was_planned(void **state) {
    const record *kept = &((fixture *)*state)->unbroken;
    assert_int_equal(kept->outcome.status, HX_OK);
    assert_int_equal(kept->samples.count, 12);
    assert_int_equal(kept->frame_count, 4);
    assert_int_equal(kept->progress.phase, HX_PHASE_FINISHED);
    assert_int_equal(kept->progress.steps, 98);
    assert_int_equal(kept->progress.total_steps, 98);
    const hx_run_times *seconds = &kept->progress.seconds;
    assert_true(seconds->minimization > 0 && seconds->equilibration > 0 && seconds->sampling > 0);
    assert_memory_not_equal(kept->samples.states, kept->samples.states + 3, 33 * sizeof(int32_t));
}

static void the_last_frame_of_each_state_is_the_checkpoints(void **state) {
    const record *kept = &((fixture *)*state)->unbroken;
    const hx_frames *frames = &kept->last_frames;
    hx_saved_run saved;
    assert_ok(hx_saved_run_unpack(kept->checkpoint.portable, kept->checkpoint.portable_size, &saved, &error));
    assert_int_equal(frames->samples[3], 11);
    for (int32_t i = 0; i < 3; i++) {
        const hx_saved_walker *replica = &saved.walkers[i];
        const int32_t slot = 3 * 3 + replica->state;
        assert_int_equal(replica->state, kept->samples.states[11 * 3 + i]);
        assert_memory_equal(&frames->boxes[slot], &replica->data.box, sizeof(hx_box));
        assert_near(pow(replica->data.box.vectors[0][0], 3), kept->samples.volumes[11 * 3 + i], 1e-9);
        assert_true(frames->positions[slot * 6 + 2] == (float)replica->data.positions[4 * 3 + 2]);
        assert_true(frames->positions[slot * 6 + 3] == (float)replica->data.positions[1 * 3]);
    }
    hx_saved_run_close(&saved);
}

static void slices_outputs_and_restarts_change_nothing(void **state) {
    fixture *test = *state;
    const habits owners[] = {
        {.slice = 1},         {.slice = 3, .output_every = 1},
        {.output_every = 3},  {.slice = 1, .restart_every = 1},
        {.restart_every = 1}, {.slice = 2, .output_every = 2, .restart_every = 5},
    };
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) {
        record kept = {0};
        drive(&test->setup, &test->spec, &owners[i], &kept);
        assert_same_records(&kept, &test->unbroken);
        record_close(&kept);
    }
}

static void another_seed_gives_another_digest(void **state) {
    fixture *test = *state;
    hx_run_spec spec = test->spec;
    spec.seed = 1;
    record kept = {0};
    drive(&test->setup, &spec, &(habits){0}, &kept);
    assert_string_not_equal(kept.digest, test->unbroken.digest);
    record_close(&kept);
}

static void an_extended_run_is_a_longer_one(void **state) {
    fixture *test = *state;
    hx_run_spec shorter = test->spec;
    shorter.iterations = 5;
    record kept = {0};
    drive(&test->setup, &shorter, &(habits){0}, &kept);
    drive(&test->setup, &shorter, &(habits){0}, &kept);
    assert_int_equal(kept.samples.count, 5);
    drive(&test->setup, &test->spec, &(habits){0}, &kept);
    assert_same_records(&kept, &test->unbroken);
    record_close(&kept);
}

/* An owner that follows each piece of work with a mark, as the worker does, gets to the next steps without them. */
static void steps_go_on_before_the_replicas_are_copied(void **state) {
    fixture *test = *state;
    hx_context *context = test->setup.context;
    hx_run *run = NULL;
    hx_run_work work;
    hx_mark of_last_piece = 0;
    assert_ok(hx_run_open(context, &test->spec, &test->setup.start, &run, &error));
    for (;;) {
        assert_ok(hx_run_next(run, &work, &error));
        assert_ok(hx_context_wait(context, work.kind == HX_WORK_WAIT ? work.mark : of_last_piece, &error));
        if (work.kind == HX_WORK_STEPS && work.step == test->spec.steps_per_iteration)
            break;
        if (work.kind != HX_WORK_WAIT) {
            assert_ok(hx_run_queue(run, (hx_part){0, work.replica_count}, work.amount, &error));
            assert_ok(hx_context_mark(context, &of_last_piece, &error));
        }
    }
    enum { OUTPUTS_OF_A_READ = 4 };
    assert_int_equal(late_outputs_pending(), OUTPUTS_OF_A_READ * test->spec.replica_count);
    hx_run_close(run);
}

/* As after an upgrade. The engine may then round differently, but this system is not chaotic. */
static void the_portable_part_alone_goes_on(void **state) {
    fixture *test = *state;
    for (int stop_after = 1; stop_after < 110; stop_after += 9) {
        record kept = {0};
        drive(&test->setup, &test->spec, &(habits){.slice = 3, .stop_after = stop_after}, &kept);
        ((char *)kept.checkpoint.engine)[0] ^= 1;
        drive(&test->setup, &test->spec, &(habits){0}, &kept);
        assert_int_equal(kept.samples.count, 12);
        assert_int_equal(kept.frame_count, 4);
        for (int i = 0; i < 36; i++) {
            assert_near(kept.samples.kinetic_energies[i], test->unbroken.samples.kinetic_energies[i], 1e-5);
            assert_near(kept.samples.volumes[i], test->unbroken.samples.volumes[i], 1e-5);
        }
        record_close(&kept);
    }
}

static hx_status try_resume(fixture *test, const hx_run_spec *spec, const hx_checkpoint *checkpoint) {
    hx_run *run = NULL;
    hx_error error;
    const hx_status status = hx_run_resume(test->setup.context, spec, checkpoint, &run, &error);
    hx_run_close(run);
    return status;
}

static void a_wrong_checkpoint_is_refused(void **state) {
    fixture *test = *state;
    hx_checkpoint checkpoint = test->unbroken.checkpoint;
    assert_int_equal(try_resume(test, &test->spec, &checkpoint), HX_OK);
    for (checkpoint.portable_size = 0; checkpoint.portable_size < test->unbroken.checkpoint.portable_size;
         checkpoint.portable_size += 8)
        assert_int_equal(try_resume(test, &test->spec, &checkpoint), HX_STORAGE_FAILED);

    hx_run_spec other = test->spec;
    other.steps_per_iteration = 14;
    assert_int_equal(try_resume(test, &other, &checkpoint), HX_STORAGE_FAILED);
    other = test->spec;
    other.sampled_count = 1;
    assert_int_equal(try_resume(test, &other, &checkpoint), HX_STORAGE_FAILED);

    char *version = (char *)checkpoint.portable + 8;
    *version = 4;
    assert_int_equal(try_resume(test, &test->spec, &checkpoint), HX_UNSUPPORTED);
    *version = 3;
}

/* Written from docs/sampling.md: every later release must pass this. */
static void versions_1_and_2_stay_readable(void **unused) {
    (void)unused;
    struct {
        char magic[8];
        int32_t header[4];
        int64_t iterations;
        double seconds[4];
        int32_t states[2];
        int64_t retries, step;
        double box[9], volume_steps[3];
        int32_t attempted[3], accepted[3];
        double vectors[6];
        int64_t counts[7]; /* only in version 2 */
    } stored = {"hrexckpt",
                {1, 1, 1, 1},
                4,
                {1, 2, 3, 0.5},
                {0, 0},
                2,
                40,
                {3, 0, 0, 1, 4, 0, 0, 0, 5},
                {0.25},
                {7},
                {3},
                {1, 2, 3, 4, 5, 6},
                {11, 12, 13, 14, 15, 16, 17}};
    hx_saved_run saved;
    assert_ok(hx_saved_run_unpack(&stored, sizeof stored - sizeof stored.counts, &saved, &error));
    const hx_replica_data *data = &saved.walkers[0].data;
    assert_true(saved.prepared && saved.iterations == 4 && saved.seconds.sampling == 3 &&
                saved.walkers[0].retries == 2);
    assert_true(data->step == 40 && data->box.vectors[1][0] == 1 && data->positions[2] == 3 &&
                data->velocities[0] == 4);
    assert_true(data->barostat.volume_steps[0] == 0.25 && data->barostat.attempted[0] == 7);
    assert_int_equal(data->barostat.accepted[0], 3);
    hx_saved_run_close(&saved);

    const char *const names[] = {"local_moves",    "local_free_atoms", "water_chains",  "water_inside",
                                 "water_proposed", "water_passed",     "water_accepted"};
    stored.header[0] = 2;
    assert_ok(hx_saved_run_unpack(&stored, sizeof stored, &saved, &error));
    assert_true(saved.walkers[0].data.velocities[2] == 6);
    for (int i = 0; i < 7; i++)
        assert_int_equal(hx_counters_value(&saved.counters, names[i]), 11 + i);
    hx_saved_run_close(&saved);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_run_yields_what_was_planned),
        cmocka_unit_test(the_last_frame_of_each_state_is_the_checkpoints),
        cmocka_unit_test(slices_outputs_and_restarts_change_nothing),
        cmocka_unit_test(another_seed_gives_another_digest),
        cmocka_unit_test(an_extended_run_is_a_longer_one),
        cmocka_unit_test(steps_go_on_before_the_replicas_are_copied),
        cmocka_unit_test(the_portable_part_alone_goes_on),
        cmocka_unit_test(a_wrong_checkpoint_is_refused),
        cmocka_unit_test(versions_1_and_2_stay_readable),
    };
    return cmocka_run_group_tests(tests, run_unbroken, close_fixture);
}
