/* Energies and forces of ordinary frames. */
#include "model/frame.h"
#include "suite.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* The CPU engine against brute force, and then the device against the CPU engine. */
static void assert_frame(const char *what, const rig *device, const rig *cpu, const hx_replica_data *frame,
                         int32_t row) {
    const fixture *f = device->fixture;
    const evaluation expected = evaluate_frame(cpu, frame, row), found = evaluate_frame(device, frame, row);
    assert_energies(phrase("%s, cpu against brute force", what), f, expected, brute_force(f, frame, row),
                    (allowance){1e-5, 1e-9});
    assert_energies(what, f, found, expected, suite.energy);
    assert_forces(what, f, found.forces, expected.forces);
}

static void matches_brute_force(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    for (int32_t row = 0; row < (f->system->global_count ? f->state_count : 1); row++)
        assert_frame(phrase("state %d", row), &device, &cpu, &f->start, row);
}

/* The first boxes are as narrow, and as skewed, as is allowed. */
static hx_box random_box(const fixture *f, int number) {
    const real3 size = random_vector(6, number), skew = random_vector(7, number);
    const double least = 2 * f->system->periodic_cutoff;
    const bool extreme = number < 2;
    const double a = least + fabs(size.x) / 3, b = least + fabs(size.y) / 3,
                 c = extreme ? least : least + fabs(size.z) / 3;
    if (extreme)
        return (hx_box){{{a, 0, 0}, {(number - 0.5) * a, b, 0}, {a / 2, (0.5 - number) * b, c}}};
    if (number == 2)
        return (hx_box){{{a, 0, 0}, {0, b, 0}, {0, 0, c}}};
    return (hx_box){{{a, 0, 0}, {sin(skew.x) * a / 2, b, 0}, {sin(skew.y) * a / 2, sin(skew.z) * b / 2, c}}};
}

static void in_skewed_boxes(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const int count = f->system->atom_count > 100 || suite.effort == EFFORT_LIGHT ? 4 : 12;
    for (int number = 0; number < count; number++) {
        const hx_replica_data frame = deform_into(f, random_box(f, number));
        assert_frame(phrase("box %d", number), &device, &cpu, &frame, number % f->state_count);
    }
}

/* A wide box, so that the search has many cells, most of them empty; the molecules cluster at their old images. */
static void in_a_sparse_box(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    hx_replica_data frame = f->start;
    for (int k = 0; k < 9; k++)
        frame.box.vectors[k / 3][k % 3] *= k / 3 == 1 ? 2 : 3;
    hx_box_reduce(&frame.box);
    assert_frame("a sparse box", &device, &cpu, &frame, 1);
}

static void forces_are_gradients(const fixture *f) {
    enum { ATOMS = 24 };
    const double step = 1e-6;
    const int32_t count = f->system->atom_count, row = 1 % f->state_count;
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const hx_replica_data frame = copy_frame(f, &f->start);
    const real3 *forces = as_vectors(evaluate_frame(&device, &frame, row).forces);
    real3 *x = as_vectors(frame.positions);
    for (int32_t i = 0; i < ATOMS && i < count; i++) {
        const int32_t atom = i < 2 * ATOMS / 3 || count < ATOMS ? i : count - ATOMS + i;
        const real3 origin = x[atom], direction = random_vector(8, i);
        x[atom] = hx_add_scaled(origin, direction, step);
        const double ahead = evaluate_frame(&cpu, &frame, row).energy;
        x[atom] = hx_add_scaled(origin, direction, -step);
        const double derivative = (ahead - evaluate_frame(&cpu, &frame, row).energy) / (2 * step);
        x[atom] = origin;
        const double size = sqrt(hx_norm2(direction)) * (500 + sqrt(hx_norm2(forces[atom])));
        assert_close(phrase("the force on atom %d, along a random direction,", atom), hx_dot(forces[atom], direction),
                     -derivative, (allowance){(is_mixed() ? 2e-4 : 2e-6) * size, 0});
    }
}

static void matrix_matches_evaluations(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const hx_replica_data frames[2] = {f->start,
                                       run_steps(&cpu, add_replica(&cpu, &f->start, 0, usual_dynamics(f, 0)), 5)};
    const hx_replica_id ids[2] = {add_replica(&device, &frames[0], last_row(f), usual_dynamics(f, 0)),
                                  add_replica(&device, &frames[1], 0, usual_dynamics(f, 0))};
    const double *matrix = energy_matrix(&device, ids, 2);
    for (int i = 0; i < 2; i++)
        assert_row(phrase("replica %d", i), &cpu, &frames[i], matrix + (size_t)i * f->state_count);
}

static void reads_back_what_was_written(const fixture *f) {
    const rig device = open_rig(f);
    hx_replica_data frame = copy_frame(f, &f->start);
    frame.step = ((int64_t)1 << 40) + 3;
    frame.barostat = (hx_barostat_tuning){{0.125, 0.25, 0.5}, {4, 5, 6}, {1, 2, 3}};
    const hx_replica_id id = add_replica(&device, &frame, 0, usual_dynamics(f, 0));
    const hx_replica_data found = read_replica(&device, id);
    assert_vectors("positions", f, found.positions, frame.positions, is_mixed() ? 1e-7 : 1e-12);
    assert_vectors("velocities", f, found.velocities, frame.velocities, is_mixed() ? 1e-6 : 1e-12);
    assert_int_equal(found.step, frame.step);
    if (f->system->periodic)
        assert_memory_equal(&found.box, &frame.box, sizeof found.box);
    if (f->system->barostat.kind != HX_BAROSTAT_NONE)
        assert_memory_equal(&found.barostat, &frame.barostat, sizeof found.barostat);

    frame.velocities = NULL;
    assert_ok(hx_context_write(device.context, id, &frame, &last_error));
    assert_close("the kinetic energy without velocities", report_on(&device, id).kinetic_energy, 0, (allowance){0});
}

/* ---- The cases, against what OpenMM gave ---- */

static double *read_expected_forces(const fixture *f) {
    size_t size;
    char *text = read_case_file(f->name, "forces.txt.gz", &size);
    double *forces = scratch(f->system->atom_count, sizeof(real3));
    for (int32_t i = 0; i < 3 * f->system->atom_count; i++)
        forces[i] = strtod(text, &text);
    return forces;
}

/* The row of the ladder at which the expected forces were computed. */
static int32_t expected_row(const fixture *f, json_t *parameters) {
    for (int32_t row = 0; row < f->state_count; row++) {
        bool same = true;
        for (int g = 0; g < f->system->global_count; g++) {
            const json_t *value = json_object_get(parameters, f->system->globals[g].name);
            same = same && (!value || fabs(json_number_value(value) - f->states[row]->globals[g]) < 1e-12);
        }
        if (same)
            return row;
    }
    fail_msg("no state has the expected parameters");
    return -1;
}

static void matches_openmm(const fixture *f) {
    size_t size;
    const rig device = open_rig(f);
    const char *xml = read_case_file(f->name, "state.xml.gz", &size);
    hx_frame *saved;
    assert_ok(hx_frame_parse(xml, size, &hx_default_model_limits, &saved, &last_error));
    const hx_replica_id id = add_replica(
        &device, &(hx_replica_data){.positions = saved->positions, .box = f->start.box}, 0, usual_dynamics(f, 0));
    hx_frame_free(saved);

    json_t *json = json_loads(read_case_file(f->name, "expected.json", &size), 0, NULL);
    const int32_t row = expected_row(f, json_object_get(json, "parameters"));
    const evaluation expected = {json_number_value(json_object_get(json, "energy")),
                                 scratch(f->system->force_count, sizeof(double)), read_expected_forces(f)};
    for (int k = 0; k < f->system->force_count; k++)
        expected.by_force[k] =
            json_number_value(json_array_get(json_array_get(json_object_get(json, "by_force"), k), 1));
    double *energies = scratch(f->state_count, sizeof(double));
    for (int32_t s = 0; s < f->state_count; s++)
        energies[s] = json_number_value(json_array_get(json_object_get(json, "energies"), s));
    json_decref(json);

    const evaluation found = evaluate(&device, id, row);
    assert_energies("against OpenMM", f, found, expected, suite.energy);
    assert_close("the energy", found.energy, expected.energy, suite.energy);
    assert_forces("against OpenMM", f, found.forces, expected.forces);
    const double *matrix = energy_matrix(&device, &id, 1);
    assert_close("the matrix's own entry", matrix[row], expected.energy, suite.energy);
    for (int32_t s = 1; s < f->state_count; s++)
        assert_close(phrase("state %d minus state 0", s), matrix[s] - matrix[0], energies[s] - energies[0],
                     suite.energy_difference);
}

#define OTHER_FORCES                                                                                                   \
    "all-pairs restrained tables centroids gbsa gbsa-periodic gbsa-droplet gbsa-cloud gb gb-cloud gb-brine typed "     \
    "typed-cloud sites "                                                                                               \
    "sites-vacuum"

const test_entry energy_tests[] = {
    {"energy/reads_back", reads_back_what_was_written, {"solution droplet", "sites"}},
    {"energy/brute_force",
     matches_brute_force,
     {"droplet brine solution hermits", "cloud many-groups gas-1 vapour-1 vapour-32 vapour-33 " OTHER_FORCES,
      "gbsa-hermits"}},
    {"energy/skewed_boxes",
     in_skewed_boxes,
     {"gas-33 brine solution", "gas-1 gas-31 gas-32 gas-65 all-pairs plasma gbsa-periodic"}},
    {"energy/sparse_box", in_a_sparse_box, {"brine", "gas-65"}},
    {"energy/slopes",
     forces_are_gradients,
     {"droplet solution",
      "transfer swap dispersion brine cloud gas-32 structure structure-box variables variables-box " OTHER_FORCES}},
    {"energy/matrix",
     matrix_matches_evaluations,
     {"droplet brine solution", "transfer transfer-typed transfer-vacuum transfer-born swap swap-custom dispersion "
                                "dispersion-transfer cloud gas-33 structure "
                                "structure-box variables variables-box " OTHER_FORCES}},
    {"energy/openmm",
     matches_openmm,
     {NULL, "alanine-vacuum alanine-umbrella hydration-vacuum rbfe-vacuum lj-switch reaction-field triclinic-charged "
            "alanine-rest2 hydration rbfe-solvent villin-gbn2"}},
    {0},
};
