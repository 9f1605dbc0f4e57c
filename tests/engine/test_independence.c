/* A replica's bits depend on nothing but the replica. Each test of stepping takes another way to the end of one run. */
#include "suite.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_STEP = 22, ROW = 1, STREAM = 7 };

/* Past a whole period of 25, and two volume moves. */
static int32_t run_length(void) {
    return suite.effort == EFFORT_FULL ? 310 : 32;
}

static hx_replica_id add_at(const rig *r, int64_t step, int32_t row, hx_dynamics dynamics) {
    hx_replica_data frame = r->fixture->start;
    frame.step = step;
    return add_replica(r, &frame, row % r->fixture->state_count, dynamics);
}

static hx_replica_id add_subject(const rig *r) {
    return add_at(r, FIRST_STEP, ROW, usual_dynamics(r->fixture, STREAM));
}

static hx_replica_data run_alone(const fixture *f) {
    const rig r = open_rig(f);
    return run_steps(&r, add_subject(&r), run_length());
}

static void assert_subject(const char *what, const rig *r, hx_replica_id id, const hx_replica_data *alone) {
    assert_healthy(r, id);
    const hx_replica_data found = read_replica(r, id);
    assert_same_bits(what, r->fixture, &found, alone);
}

/* One neighbour is at another step count, with another time step; one blows up; and the subject is there twice. */
static void in_a_batch(const fixture *f) {
    const hx_replica_data alone = run_alone(f), crushed = copy_frame(f, &f->start);
    const rig r = open_rig(f);
    memset(crushed.positions, 0, (f->system->atom_count / 2) * sizeof(real3));
    hx_dynamics slower = usual_dynamics(f, 1);
    slower.timestep /= 2;
    const hx_replica_id removed = add_at(&r, 0, 0, slower);
    hx_replica_id ids[4];
    ids[2] = add_at(&r, 41, 0, slower);
    ids[1] = add_subject(&r);
    hx_context_remove_replica(r.context, removed);
    ids[3] = add_subject(&r);
    ids[0] = add_replica(&r, &crushed, 0, usual_dynamics(f, 2));
    assert_ok(hx_context_step(r.context, ids, 4, run_length(), NULL, &last_error));
    assert_subject("in a batch", &r, ids[1], &alone);
    assert_subject("in a batch, with a reused id", &r, ids[3], &alone);
    assert_healthy(&r, ids[2]);
    assert_int_equal(report_on(&r, ids[2]).step, 41 + run_length());
    assert_int_not_equal(report_on(&r, ids[0]).fault, HX_OK);
}

/* Replicas are added as it goes, so that the engine's arrays have to grow under it. */
static void in_pieces_with_queries(const fixture *f) {
    const hx_replica_data alone = run_alone(f);
    const rig r = open_rig(f);
    const hx_replica_id id = add_subject(&r);
    hx_step_probe *probe = scratch(1, sizeof *probe);
    *probe = make_probe(f);
    for (int32_t done = 0, piece = 0; done < run_length(); piece++) {
        const int32_t wanted = (int32_t[]){1, 2, 0, 1, 13, 27}[piece % 6];
        const int32_t steps = wanted < run_length() - done ? wanted : run_length() - done;
        assert_ok(hx_context_step(r.context, &id, 1, steps, piece % 2 ? probe : NULL, &last_error));
        done += steps;
        if (piece % 2)
            evaluate(&r, id, last_row(f));
        else
            energy_matrix(&r, &id, 1);
        read_replica(&r, id);
        if (piece < 20)
            add_subject(&r);
    }
    assert_subject("in pieces", &r, id, &alone);
}

/* Into a replica of another context that has a past of its own. */
static hx_replica_id move_to(const rig *to, const rig *from, hx_replica_id id) {
    const hx_context_info info = hx_context_describe(from->context);
    assert_string_equal(info.snapshot_tag, hx_context_describe(to->context).snapshot_tag);
    void *snapshot = scratch(info.snapshot_bytes, 1);
    assert_ok(hx_context_save(from->context, id, snapshot, &last_error));
    assert_ok(hx_context_finish(from->context, &last_error));

    add_subject(to);
    const hx_replica_id moved = add_at(to, 3, ROW, usual_dynamics(to->fixture, 0));
    run_steps(to, moved, 2);
    const hx_dynamics dynamics = usual_dynamics(to->fixture, STREAM);
    assert_ok(hx_context_set_dynamics(to->context, moved, &dynamics, &last_error));
    assert_ok(hx_context_restore(to->context, moved, snapshot, &last_error));
    return moved;
}

static void across_a_snapshot(const fixture *f) {
    enum { BEFORE = 11 };
    const hx_replica_data alone = run_alone(f);
    const rig first = open_rig(f), second = open_rig(f);
    const hx_replica_id id = add_subject(&first);
    run_steps(&first, id, BEFORE);
    const hx_replica_id moved = move_to(&second, &first, id);
    run_steps(&second, moved, run_length() - BEFORE);
    assert_subject("restored", &second, moved, &alone);

    hx_replica_data start = f->start;
    start.step = FIRST_STEP;
    assert_ok(hx_context_write(second.context, moved, &start, &last_error));
    run_steps(&second, moved, run_length());
    assert_subject("written over", &second, moved, &alone);
}

static void noise_has_three_keys(const fixture *f) {
    const rig r = open_rig(f);
    hx_dynamics variants[5];
    double speeds[5];
    for (int i = 0; i < 5; i++)
        variants[i] = usual_dynamics(f, STREAM);
    variants[1].seed += 1;
    variants[2].seed += (uint64_t)1 << 40;
    variants[3].stream += 1;
    variants[4].retry += 1;
    for (int i = 0; i < 5; i++) {
        speeds[i] = run_steps(&r, add_at(&r, 1, ROW, variants[i]), 1).velocities[0];
        for (int j = 0; j < i; j++)
            assert_true(speeds[i] != speeds[j]);
    }
}

static void minimising_in_pieces(const fixture *f) {
    enum { EVALUATIONS = 16, BEFORE = 7 };
    const rig first = open_rig(f), second = open_rig(f);
    const hx_replica_id lone = add_subject(&first);
    const hx_minimize_progress expected = minimize(&first, lone, 0, EVALUATIONS);
    const hx_replica_data alone = read_replica(&first, lone);

    const hx_replica_id ids[2] = {add_at(&first, 0, 0, usual_dynamics(f, 0)), add_subject(&first)};
    hx_minimize_progress *progress = scratch(2, sizeof *progress);
    assert_ok(hx_context_minimize_begin(first.context, ids, 1, 0, 3, &last_error));
    assert_ok(hx_context_minimize_begin(first.context, ids + 1, 1, 0, EVALUATIONS, &last_error));
    assert_ok(hx_context_minimize(first.context, ids, 2, BEFORE, progress, &last_error));
    evaluate(&first, ids[1], 0);
    assert_true(progress[0].done && progress[0].evaluations == 3);
    assert_true(!progress[1].done && progress[1].evaluations == BEFORE);

    const hx_replica_id moved = move_to(&second, &first, ids[1]);
    assert_ok(hx_context_minimize(second.context, &moved, 1, EVALUATIONS, progress, &last_error));
    assert_subject("minimised in pieces", &second, moved, &alone);
    assert_int_equal(progress[0].evaluations, EVALUATIONS);
    assert_close("the rms force", progress[0].rms_force, expected.rms_force, (allowance){0});
}

static void matrix_entries_stand_alone(const fixture *f) {
    const rig r = open_rig(f);
    const int32_t last = last_row(f);
    const hx_replica_id ids[2] = {add_at(&r, 0, last, usual_dynamics(f, 0)), add_subject(&r)};
    run_steps(&r, ids[0], 2);
    const double *whole = energy_matrix(&r, ids, 2);
    const hx_state_id states[3] = {r.states[last], r.states[0], r.states[last]};
    double *part = scratch(4, sizeof(double));
    assert_ok(hx_context_energy_matrix(r.context, ids + 1, 1, states, 3, part, &last_error));
    assert_ok(hx_context_energy_matrix(r.context, ids, 1, states + 1, 1, part + 3, &last_error));
    assert_ok(hx_context_finish(r.context, &last_error));
    const double *row = whole + f->state_count, expected[4] = {row[last], row[0], row[last], whole[0]};
    for (int i = 0; i < 4; i++)
        assert_close(phrase("entry %d", i), part[i], expected[i], (allowance){0});
}

/* Many times in one call, among evaluations of another frame, so that a race would show. */
static void evaluations_repeat(const fixture *f) {
    const int count = (int[]){6, 60, 600}[suite.effort], calls = suite.effort == EFFORT_FULL ? 34 : 1;
    const rig r = open_rig(f);
    const hx_replica_id ids[3] = {add_subject(&r), add_at(&r, 0, 0, usual_dynamics(f, 0)), add_subject(&r)};
    run_steps(&r, ids[1], 1);
    const evaluation expected = evaluate(&r, ids[0], 0);
    hx_query *queries = scratch(count, sizeof *queries);
    for (int i = 0; i < count; i++)
        queries[i] = (hx_query){ids[i % 2 ? 1 : i % 4], r.states[i % 2 ? last_row(f) : 0], scratch(1, sizeof(double)),
                                NULL, scratch(f->system->atom_count, sizeof(real3))};
    for (int call = 0; call < calls; call++) {
        assert_ok(hx_context_evaluate(r.context, queries, count, &last_error));
        assert_ok(hx_context_finish(r.context, &last_error));
        for (int i = 0; i < count; i += 2) {
            assert_close("a repeated energy", *queries[i].energy, expected.energy, (allowance){0});
            if (memcmp(queries[i].forces, expected.forces, f->system->atom_count * sizeof(real3)) != 0)
                assert_vectors("repeated forces", f, queries[i].forces, expected.forces, 0);
        }
    }
}

static void marks_are_reached_in_order(const fixture *f) {
    const rig r = open_rig(f);
    const hx_replica_id id = add_subject(&r);
    hx_replica_report *reports = scratch(2, sizeof *reports);
    hx_mark marks[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(hx_context_step(r.context, &id, 1, 2, NULL, &last_error));
        assert_ok(hx_context_report(r.context, &id, 1, &reports[i], &last_error));
        assert_ok(hx_context_mark(r.context, &marks[i], &last_error));
    }
    for (bool reached = false; !reached;)
        assert_ok(hx_context_poll(r.context, marks[1], &reached, &last_error));
    assert_int_equal(reports[0].step, FIRST_STEP + 2);
    assert_int_equal(reports[1].step, FIRST_STEP + 4);
    assert_ok(hx_context_wait(r.context, marks[0], &last_error));
    const hx_context_info info = hx_context_describe(r.context);
    assert_true(info.replica_bytes > 0 && info.bytes_in_use >= info.replica_bytes && info.step_quantum > 0);
}

/* In a periodic System, the pairs that the profile counts are also those of a plain count. */
static void while_profiled(const fixture *f) {
    const hx_replica_data alone = run_alone(f);
    const rig r = open_rig(f);
    const hx_replica_id id = add_subject(&r);
    hx_profile *profile = scratch(1, sizeof *profile);
    const hx_status status = hx_context_profile(r.context, &id, 1, run_length(), profile, &last_error);
    if (strcmp(hx_device_describe(suite.device)->name, "cpu") == 0) {
        assert_int_equal(status, HX_UNSUPPORTED);
        return;
    }
    assert_ok(status);
    assert_subject("in a profile", &r, id, &alone);
    if (!f->system->periodic)
        return;
    const hx_nonbonded_force *force = &f->system->forces[f->system->nonbonded_index].nonbonded;
    const hx_pbc pbc = pbc_of(&alone.box);
    const real3 *x = as_vectors(alone.positions);
    double inside = 0;
    for (int32_t i = 0; i < f->system->atom_count; i++) {
        for (int32_t j = 0; j < f->system->atom_count; j++)
            inside += j != i && hx_norm2(hx_minimum_image(&pbc, hx_sub(x[i], x[j]))) < force->cutoff * force->cutoff
                          ? 0.5
                          : 0;
        for (int32_t k = force->exclusions.starts[i]; k < force->exclusions.starts[i + 1]; k++)
            inside -= hx_norm2(hx_minimum_image(&pbc, hx_sub(x[i], x[force->exclusions.items[k]]))) <
                              force->cutoff * force->cutoff
                          ? 0.5
                          : 0;
    }
    /* One pair may be within rounding of the cutoff. */
    assert_close("pairs inside the cutoff", profile->pairs_inside, inside, (allowance){1, 0});
    assert_true(profile->pairs_evaluated > profile->pairs_inside && profile->list_builds >= 1.0 / run_length());
}

/* Lists that last a step and come in pieces, tiles that overflow, and other launch shapes. */
static void however_it_is_tuned(const fixture *f) {
    static const char *const settings[][2] = {{"HREX_TUNE_SKIN_PM", "0"},     {"HREX_TUNE_LIST_ENTRIES", "32"},
                                              {"HREX_TUNE_LIST_MASKS", "32"}, {"HREX_TUNE_TILE_CAPACITY", "8"},
                                              {"HREX_TUNE_TILE_X", "5"},      {"HREX_TUNE_MESH_THREADS", "64"},
                                              {"HREX_TUNE_PAIR_WARPS", "2"},  {"HREX_TUNE_BRANCHES", "0"},
                                              {"HREX_TUNE_SLIM_PAIRS", "1"},  {"HREX_TUNE_OVERLAP", "2"}};
    enum { SETTINGS = sizeof settings / sizeof *settings };
    const hx_replica_data usual = run_alone(f);
    for (int i = 0; i < SETTINGS; i++)
        setenv(settings[i][0], settings[i][1], 1);
    const rig r = open_rig(f);
    for (int i = 0; i < SETTINGS; i++)
        unsetenv(settings[i][0]);
    const hx_replica_data tuned = run_steps(&r, add_subject(&r), run_length());
    assert_same_bits("with other tuning", f, &tuned, &usual);
}

/* Enough calls for the engine to try every launch shape; a second context starts with what the first has found. */
static void search_in_calls_of(const fixture *f, int32_t steps) {
    enum { REPLICAS = 5, CALLS = 100 };
    hx_replica_data ends[3];
    for (int pass = 0; pass < 3; pass++) {
        setenv("HREX_TUNE_SEARCH", pass > 0 ? "1" : "0", 1);
        const rig r = open_rig(f);
        unsetenv("HREX_TUNE_SEARCH");
        hx_replica_id ids[REPLICAS];
        for (uint32_t i = 0; i < REPLICAS; i++)
            ids[i] = add_replica(&r, &f->start, 0, usual_dynamics(f, i));
        for (int call = 0; call < CALLS; call++) {
            assert_ok(hx_context_step(r.context, ids, REPLICAS, steps, NULL, &last_error));
            assert_ok(hx_context_finish(r.context, &last_error));
        }
        ends[pass] = read_replica(&r, ids[REPLICAS - 1]);
        assert_same_bits("with a search for shapes", f, &ends[pass], &ends[0]);
    }
}

static void while_shapes_are_searched(const fixture *f) {
    search_in_calls_of(f, 25);
    search_in_calls_of(f, 9); /* as slow work comes */
}

#define CASES "rbfe-vacuum rbfe-solvent rbfe-solvent@5e-4"

const test_entry independence_tests[] = {
    {"steps/marks", marks_are_reached_in_order, {"droplet"}},
    {"steps/noise_keys", noise_has_three_keys, {"droplet", "solution"}},
    {"steps/bits_in_batch",
     in_a_batch,
     {"droplet solution", "brine cloud gb-cloud structure-box variables-box", "transfer " CASES}},
    {"steps/bits_in_pieces",
     in_pieces_with_queries,
     {"droplet solution", "brine gbsa gb-cloud structure-box variables", "transfer swap dispersion " CASES}},
    {"steps/bits_restored",
     across_a_snapshot,
     {"droplet solution", "brine networks gb-brine", "transfer transfer-vacuum " CASES}},
    {"steps/bits_when_tuned", however_it_is_tuned, {"solution", NULL, "rbfe-solvent@5e-4"}},
    {"steps/bits_while_searching", while_shapes_are_searched, {NULL, NULL, "solution rbfe-solvent@5e-4"}},
    {"steps/bits_profiled", while_profiled, {"droplet solution gas-33", NULL, "rbfe-solvent"}},
    {"minimize/bits", minimising_in_pieces, {"droplet solution", "networks", "transfer " CASES}},
    {"energy/bits_of_matrix", matrix_entries_stand_alone, {"droplet solution", "brine gb variables-box", CASES}},
    {"energy/bits_repeat", evaluations_repeat, {"solution", "droplet", "rbfe-solvent"}},
    {0},
};
