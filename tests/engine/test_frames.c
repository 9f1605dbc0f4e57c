/* Batch evaluation, and derivatives by parameters. */
#include "engine/frames.h"
#include "suite.h"

#include <jansson.h>
#include <string.h>

/* ---- Calls ---- */

static size_t frame_length(const fixture *f) {
    return 3 * (size_t)f->system->atom_count;
}

/* The start, and after it frames that are each a little further from it. */
static double *make_frames(const fixture *f, int32_t count) {
    real3 *x = scratch(count * frame_length(f), sizeof(double));
    const int32_t atoms = f->system->atom_count;
    for (int32_t i = 0; i < count * atoms; i++) {
        const int32_t frame = i / atoms;
        x[i] = hx_add_scaled(as_vectors(f->start.positions)[i % atoms], random_vector(20, i), 0.001 * frame);
    }
    return (double *)x;
}

static hx_frame_pair *dense_pairs(int32_t frames, int32_t sets) {
    hx_frame_pair *pairs = scratch((size_t)frames * sets, sizeof *pairs);
    for (int32_t i = 0; i < frames * sets; i++)
        pairs[i] = (hx_frame_pair){i / sets, i % sets};
    return pairs;
}

/* Gives the call the rig's states, the start's box if it has none, and room for energies. */
static hx_frames_call run_call(const rig *r, hx_frames_call call) {
    call.states = r->states;
    call.one_box = !call.boxes;
    call.boxes = call.boxes ? call.boxes : &r->fixture->start.box;
    call.energies = scratch(call.count, sizeof(double));
    if (call.derivatives)
        call.du_dp = scratch(call.count * hx_derivatives_width(call.derivatives), sizeof(double));
    assert_ok(hx_context_evaluate_frames(r->context, &call, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return call;
}

static int *first_indices(int count) {
    int *indices = scratch(count, sizeof *indices);
    for (int i = 0; i < count; i++)
        indices[i] = i;
    return indices;
}

static hx_derivatives *derive(const fixture *f, int global_count, int table_count) {
    const hx_wanted_parameters wanted = {global_count, first_indices(global_count), table_count,
                                         first_indices(table_count)};
    hx_derivatives *made = NULL;
    assert_ok(hx_derivatives_create(f->system, &wanted, (const hx_state *const *)f->states, f->state_count, &made,
                                    &last_error));
    return made;
}

/* Of the start in one state: by all globals, and then by that many tables. */
static const double *du_dp_at_start(const rig *r, int32_t row, int table_count) {
    hx_derivatives *derivatives = derive(r->fixture, r->fixture->system->global_count, table_count);
    const hx_frames_call call = {.positions = r->fixture->start.positions,
                                 .pairs = &(hx_frame_pair){0, row},
                                 .count = 1,
                                 .derivatives = derivatives};
    const double *du_dp = run_call(r, call).du_dp;
    hx_derivatives_free(derivatives);
    return du_dp;
}

/* ---- Energies and du/dx ---- */

static void matches_queries(const fixture *f) {
    enum { FRAMES = 2 };
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const size_t length = frame_length(f);
    double *frames = make_frames(f, FRAMES);
    hx_box boxes[FRAMES] = {f->start.box, f->start.box};
    boxes[1].vectors[2][2] *= 1.01;
    const hx_frame_pair pairs[] = {{1, last_row(f)}, {0, 0}, {1, 0}};
    const hx_frames_call found = run_call(&device, (hx_frames_call){.positions = frames,
                                                                    .boxes = boxes,
                                                                    .pairs = pairs,
                                                                    .count = 3,
                                                                    .gradients = scratch(3 * length, sizeof(double))});
    for (int i = 0; i < 3; i++) {
        const hx_replica_data frame = {.positions = frames + pairs[i].frame * length, .box = boxes[pairs[i].frame]};
        const evaluation expected = evaluate_frame(&cpu, &frame, pairs[i].set);
        double *forces = (double *)found.gradients + i * length;
        for (size_t k = 0; k < length; k++)
            forces[k] = -forces[k];
        assert_close(phrase("pair %d's energy", i), found.energies[i], expected.energy, suite.energy);
        assert_forces(phrase("pair %d", i), f, forces, expected.forces);
    }
}

static void takes_and_gives_floats(const fixture *f) {
    const rig device = open_rig(f);
    const size_t length = frame_length(f);
    double *wide = make_frames(f, 1);
    char *narrow = (char *)scratch(length + 1, sizeof(float)) + 1;
    for (size_t k = 0; k < length; k++) {
        const float rounded = (float)wide[k];
        wide[k] = rounded;
        memcpy(narrow + k * sizeof rounded, &rounded, sizeof rounded);
    }
    hx_frames_call call = {
        .positions = wide, .pairs = dense_pairs(1, 1), .count = 1, .gradients = scratch(length, sizeof(double))};
    const hx_frames_call expected = run_call(&device, call);
    call.positions = narrow;
    call.gradients = (char *)scratch(length + 1, sizeof(float)) + 1;
    call.single_positions = call.single_gradients = true;
    assert_close("the energy", run_call(&device, call).energies[0], expected.energies[0], (allowance){0});
    for (size_t k = 0; k < length; k++) {
        const float rounded = (float)((double *)expected.gradients)[k];
        assert_memory_equal((char *)call.gradients + k * sizeof rounded, &rounded, sizeof rounded);
    }
}

/* Dense, or backwards and with derivatives, or alone: and with more pairs than go at once. */
static void repeats_to_the_bit(const fixture *f) {
    const rig device = open_rig(f);
    const int32_t sets = f->state_count, at_once = hx_context_frames_at_once(device.context);
    const int32_t frames = at_once / sets + 2, count = frames * sets;
    const size_t length = frame_length(f);
    hx_derivatives *derivatives = derive(f, f->system->global_count, f->system->parameter_table_count);
    const size_t width = hx_derivatives_width(derivatives);
    hx_frames_call call = {.positions = make_frames(f, frames), .pairs = dense_pairs(frames, sets), .count = count};
    const double *dense = run_call(&device, call).energies;

    hx_frame_pair *backwards = scratch(count, sizeof *backwards);
    for (int32_t i = 0; i < count; i++)
        backwards[i] = call.pairs[count - 1 - i];
    call.pairs = backwards;
    call.derivatives = derivatives;
    call.gradients = scratch(count * length, sizeof(double));
    const hx_frames_call all = run_call(&device, call);
    for (int32_t i = 0; i < count; i++)
        assert_close(phrase("pair %d's energy", i), all.energies[count - 1 - i], dense[i], (allowance){0});

    hx_context_release_frames(device.context);
    call.pairs = backwards + count - 2;
    call.count = 1;
    call.gradients = scratch(length, sizeof(double));
    const hx_frames_call alone = run_call(&device, call);
    hx_derivatives_free(derivatives);
    assert_memory_equal(alone.gradients, (double *)all.gradients + (count - 2) * length, length * sizeof(double));
    assert_memory_equal(alone.du_dp, all.du_dp + (count - 2) * width, width * sizeof(double));
}

static void survives_clashes(const fixture *f) {
    enum { SOUND, CLASHING, NOT_FINITE, FRAMES };
    const rig device = open_rig(f);
    const size_t length = frame_length(f), ion = first_ion(f);
    double *frames = make_frames(f, FRAMES);
    memcpy(frames + CLASHING * length + 3 * ion, frames + CLASHING * length + 3 * (ion + 1), sizeof(real3));
    frames[NOT_FINITE * length + 1] = NAN;
    hx_derivatives *derivatives = derive(f, f->system->global_count, f->system->parameter_table_count);
    const size_t width = hx_derivatives_width(derivatives);
    hx_frames_call call = {.positions = frames,
                           .pairs = dense_pairs(FRAMES, 1),
                           .count = FRAMES,
                           .gradients = scratch(FRAMES * length, sizeof(double)),
                           .derivatives = derivatives};
    const hx_frames_call first = run_call(&device, call);
    assert_true(isfinite(first.energies[SOUND]));
    assert_true(first.energies[CLASHING] == INFINITY && first.energies[NOT_FINITE] == INFINITY);
    assert_true(isnan(((double *)first.gradients)[CLASHING * length + 3 * ion]));
    assert_true(isnan(((double *)first.gradients)[NOT_FINITE * length]));
    const hx_parameter_table *particles = &f->system->forces[f->system->nonbonded_index].nonbonded.particle_table;
    assert_true(isnan(first.du_dp[CLASHING * width + f->system->global_count + particles->first_value + 3 * ion + 1]));
    assert_true(isnan(first.du_dp[NOT_FINITE * width]));

    /* The same scratch replicas then take the sound frame. */
    call.pairs = (hx_frame_pair[FRAMES]){{SOUND, 0}, {SOUND, 0}, {SOUND, 0}};
    call.gradients = scratch(FRAMES * length, sizeof(double));
    const hx_frames_call again = run_call(&device, call);
    hx_derivatives_free(derivatives);
    for (int i = 0; i < FRAMES; i++) {
        assert_close("the sound frame's energy", again.energies[i], first.energies[SOUND], (allowance){0});
        assert_memory_equal((double *)again.gradients + i * length, first.gradients, length * sizeof(double));
        assert_memory_equal(again.du_dp + i * width, first.du_dp, width * sizeof(double));
    }
}

/* ---- du/dp ---- */

/* Each entry may be off by a share of its column's rms, and of itself. */
static void assert_table(const char *what, const hx_parameter_table *table, const double *found, const double *expected,
                         double allowed) {
    for (int column = 0; column < table->column_count; column++) {
        double sum2 = 0;
        for (size_t row = 0; row < (size_t)table->row_count; row++)
            sum2 += pow(expected[row * table->column_count + column], 2);
        const allowance each = {allowed * (sqrt(sum2 / table->row_count) + 0.01), allowed};
        for (size_t row = 0, at = column; row < (size_t)table->row_count; row++, at += table->column_count)
            if (!(fabs(found[at] - expected[at]) <= each.absolute))
                assert_close(
                    phrase("%s: the derivative by %s, row %zu, %s,", what, table->name, row, table->columns[column]),
                    found[at], expected[at], each);
    }
}

/* A bond's stretch is the small difference of two floats. */
static double derivative_allowance(void) {
    return is_mixed() ? 1e-3 : 1e-8;
}

static void assert_same_du_dp(const char *what, const rig *device, const rig *cpu, int32_t row) {
    const hx_system *system = cpu->fixture->system;
    const double *expected = du_dp_at_start(cpu, row, system->parameter_table_count);
    const double *found = du_dp_at_start(device, row, system->parameter_table_count);
    const double *globals_alone = du_dp_at_start(device, row, 0);
    for (int g = 0; g < system->global_count; g++) {
        const char *name = phrase("%s: the derivative by %s", what, system->globals[g].name);
        assert_close(name, found[g], expected[g], is_mixed() ? (allowance){0.02, 1e-4} : (allowance){1e-6, 1e-9});
        assert_close(phrase("%s, without tables,", name), globals_alone[g], found[g], (allowance){1e-9, 1e-12});
    }
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        const size_t at = system->global_count + table->first_value;
        assert_table(what, table, found + at, expected + at, derivative_allowance());
    }
}

static void du_dp_match_cpu(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    assert_same_du_dp("the second state", &device, &cpu, 1 % f->state_count);
    if (suite.effort > EFFORT_LIGHT)
        assert_same_du_dp("the last state", &device, &cpu, last_row(f));
}

/* The fixture as a variant in which every `stride`th row varies, with one state: its own, shifted. */
typedef struct {
    fixture fixture;
    const double *globals;
    double *values; /* of all tables, end to end */
    hx_state *state;
} variant;

static variant *open_variant(const fixture *f, int32_t stride) {
    const hx_system *system = f->system;
    variant *v = scratch(1, sizeof *v);
    *v = (variant){*f, f->states[1 % f->state_count]->globals, scratch(system->parameter_value_count, sizeof(double)),
                   NULL};
    hx_pattern pattern;
    assert_ok(hx_pattern_open(system, &pattern, &last_error));
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        hx_state_table(f->states[0], table, v->values + table->first_value);
        for (int32_t row = 0; row < table->row_count; row += stride)
            assert_ok(hx_pattern_mark(&pattern, t, &row, 1, &last_error));
    }
    assert_ok(hx_system_vary(&pattern, &v->fixture.system, &last_error));
    hx_pattern_close(&pattern);
    v->fixture.states = &v->state;
    v->fixture.state_count = 1;
    return v;
}

static hx_state *make_state(const variant *v, const double *globals, const double *values) {
    const hx_system *system = v->fixture.system;
    hx_override *items = scratch(system->parameter_table_count, sizeof *items);
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        items[t] = (hx_override){t, HX_ALL_COLUMNS, table->row_count, NULL, values + table->first_value};
    }
    hx_state *state = NULL;
    assert_ok(hx_state_create_with(system, 300, 1, globals, &(hx_overrides){system->parameter_table_count, items},
                                   &state, &last_error));
    return state;
}

static void close_variant(variant *v) {
    hx_state *state = v->state;
    hx_system *system = v->fixture.system;
    end_test();
    hx_state_free(state);
    hx_system_free(system);
}

static bool is_whole(const char *column) {
    return strcmp(column, "periodicity") == 0 || strcmp(column, "type") == 0;
}

static void du_dp_in_own_tables(const fixture *f) {
    enum { STRIDE = 3 };
    variant *v = open_variant(f, STRIDE);
    for (int t = 0; t < f->system->parameter_table_count; t++) {
        const hx_parameter_table *table = f->system->parameter_tables[t];
        for (size_t row = 0; row < (size_t)table->row_count; row += STRIDE)
            for (int column = 0; column < table->column_count; column++)
                v->values[table->first_value + row * table->column_count + column] *=
                    is_whole(table->columns[column]) ? 1 : 1.05;
    }
    v->state = make_state(v, v->globals, v->values);
    const rig device = open_rig(&v->fixture), cpu = open_cpu_rig(&v->fixture);
    assert_same_du_dp("with its own tables", &device, &cpu, 0);
    close_variant(v);
}

/* `direction` has the globals, and then all tables. */
static double energy_along(const rig *cpu, const variant *v, const double *direction, double distance) {
    const hx_system *system = v->fixture.system;
    const size_t globals = system->global_count;
    double *moved = scratch(globals + system->parameter_value_count, sizeof(double));
    for (size_t i = 0; i < globals + system->parameter_value_count; i++)
        moved[i] = (i < globals ? v->globals[i] : v->values[i - globals]) + distance * direction[i];
    hx_state *state = make_state(v, moved, moved + globals);
    hx_state_id id;
    assert_ok(hx_context_add_state(cpu->context, state, &id, &last_error));
    const hx_frames_call call = {.positions = v->fixture.start.positions, .pairs = dense_pairs(1, 1), .count = 1};
    const double energy = run_call(&(rig){cpu->fixture, cpu->context, &id}, call).energies[0];
    hx_context_remove_state(cpu->context, id);
    hx_state_free(state);
    return energy;
}

static void assert_difference(const char *what, const rig *cpu, const variant *v, const double *du_dp,
                              const double *direction) {
    const double step = 1e-5;
    const hx_system *system = v->fixture.system;
    double found = 0, size = 1;
    for (size_t i = 0; i < system->global_count + system->parameter_value_count; i++) {
        found += direction[i] * du_dp[i];
        size += fabs(direction[i] * du_dp[i]);
    }
    const double rise = energy_along(cpu, v, direction, step) - energy_along(cpu, v, direction, -step);
    assert_close(phrase("the derivative by %s", what), found, rise / (2 * step), (allowance){1e-6 * size, 0});
}

/* The CPU engine's, in the System itself, along a random direction for each column. Zeros stay, but for charges. */
static void du_dp_match_differences(const fixture *f) {
    const hx_system *system = f->system;
    const size_t width = system->global_count + system->parameter_value_count;
    const rig plain = open_cpu_rig(f);
    const double *du_dp = du_dp_at_start(&plain, 1 % f->state_count, system->parameter_table_count);
    variant *v = open_variant(f, 1);
    v->state = make_state(v, v->globals, v->values);
    const rig cpu = open_cpu_rig(&v->fixture);
    for (int g = 0; g < system->global_count; g++) {
        double *direction = scratch(width, sizeof(double));
        direction[g] = 1;
        assert_difference(system->globals[g].name, &cpu, v, du_dp, direction);
    }
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        for (int column = 0; column < table->column_count; column++) {
            const char *name = table->columns[column];
            double *direction = scratch(width, sizeof(double));
            for (int32_t row = 0; row < table->row_count && !is_whole(name); row++) {
                const size_t at = table->first_value + (size_t)row * table->column_count + column;
                const double scale = strncmp(name, "charge", strlen("charge")) == 0 ? 0.3 : v->values[at];
                direction[system->global_count + at] = scale * random_vector(21, (int32_t)at).x;
            }
            assert_difference(phrase("%s, %s", table->name, name), &cpu, v, du_dp, direction);
        }
    }
    close_variant(v);
}

/* Water's hydrogens have no epsilon, in NonbondedForce or in the soft core's sqrt(e1*e2). */
static void roots_are_flat_at_zero(const fixture *f) {
    const hx_system *system = f->system;
    const rig device = open_rig(f);
    const double *du_dp = du_dp_at_start(&device, 0, system->parameter_table_count);
    int zeros = 0;
    for (size_t i = 0; i < system->global_count + system->parameter_value_count; i++)
        assert_true(isfinite(du_dp[i]));
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        const hx_force *force = &system->forces[table->force];
        if (force->kind != HX_FORCE_PAIRS && table != &force->nonbonded.particle_table)
            continue;
        const size_t column = force->kind == HX_FORCE_PAIRS ? 1 : 2;
        for (size_t at = column; at < (size_t)table->row_count * table->column_count; at += table->column_count) {
            zeros += table->values[at] == 0;
            assert_true(table->values[at] != 0 || du_dp[system->global_count + table->first_value + at] == 0);
        }
    }
    assert_true(zeros > 0);
}

static void matches_timemachine(const fixture *f) {
    const hx_system *system = f->system;
    const rig device = open_rig(f);
    size_t size;
    json_t *json = json_loads(read_case_file(f->name, "expected.json", &size), 0, NULL);
    const json_t *potentials = json_object_get(json, "potentials");
    assert_int_equal(json_array_size(potentials), system->parameter_table_count);
    double *expected = scratch(system->parameter_value_count, sizeof(double)), *next = expected;
    for (int t = 0; t < system->parameter_table_count; t++) {
        const json_t *rows = json_object_get(json_array_get(potentials, t), "du_dp");
        for (int32_t row = 0; row < system->parameter_tables[t]->row_count; row++)
            for (int column = 0; column < system->parameter_tables[t]->column_count; column++)
                *next++ = json_number_value(json_array_get(json_array_get(rows, row), column));
    }
    json_decref(json);
    const double *found = du_dp_at_start(&device, 0, system->parameter_table_count);
    for (int t = 0; t < system->parameter_table_count; t++) {
        const hx_parameter_table *table = system->parameter_tables[t];
        assert_table("against tmd", table, found + table->first_value, expected + table->first_value,
                     derivative_allowance());
    }
}

static void assert_refused(const fixture *f, hx_wanted_parameters wanted, const char *cause) {
    hx_derivatives *made = NULL;
    assert_int_equal(
        hx_derivatives_create(f->system, &wanted, (const hx_state *const *)f->states, 1, &made, &last_error),
        HX_BAD_INPUT);
    assert_null(made);
    assert_non_null(strstr(last_error.message, cause));
}

static void refuses_by_name(const fixture *f) {
    assert_refused(f, (hx_wanted_parameters){.global_count = 2, .globals = (int[]){1, 1}}, f->system->globals[1].name);
    assert_refused(f, (hx_wanted_parameters){.table_count = 2, .tables = (int[]){0, 0}},
                   f->system->parameter_tables[0]->name);
    assert_refused(f, (hx_wanted_parameters){.table_count = 1, .tables = (int[]){99}}, "99");
}

#define OTHER_FORCES "cloud all-pairs many-groups restrained tables centroids sites sites-vacuum gas-1 gas-32"

const test_entry frame_tests[] = {
    {"frames/queries",
     matches_queries,
     {"droplet solution", "transfer dispersion brine gbsa " OTHER_FORCES, "hydration rbfe-solvent"}},
    {"frames/floats", takes_and_gives_floats, {"droplet", "solution"}},
    {"frames/bits", repeats_to_the_bit, {"droplet", "solution brine sites"}},
    {"frames/clashes", survives_clashes, {"droplet", "solution brine"}},
    {"frames/cpu", du_dp_match_cpu, {"droplet solution", "brine rbfe-vacuum " OTHER_FORCES, "hydration rbfe-solvent"}},
    {"frames/own_tables", du_dp_in_own_tables, {NULL, "droplet solution brine"}},
    {"frames/differences", du_dp_match_differences, {NULL, "droplet solution brine " OTHER_FORCES}},
    {"frames/roots", roots_are_flat_at_zero, {"droplet", "solution"}},
    {"frames/timemachine", matches_timemachine, {NULL, "timemachine"}},
    {"frames/refusals", refuses_by_name, {"droplet"}},
    {0},
};
