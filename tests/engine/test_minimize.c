#include "model/frame.h"
#include "suite.h"

/* Minimises, and checks the outcome on the CPU. */
static hx_replica_data assert_minimises(const rig *device, const hx_replica_data *frame, int32_t row, double tolerance,
                                        int32_t max_evaluations) {
    const fixture *f = device->fixture;
    const rig cpu = open_cpu_rig(f);
    const hx_replica_id id = add_replica(device, frame, row, usual_dynamics(f, 0));
    const hx_minimize_progress progress = minimize(device, id, tolerance, max_evaluations);
    if (!(progress.rms_force <= tolerance))
        fail_msg("the rms force is still %g after %d evaluations", progress.rms_force, progress.evaluations);
    const hx_replica_data end = read_replica(device, id);
    assert_int_equal(end.step, frame->step);
    assert_close("the kinetic energy", report_on(device, id).kinetic_energy, 0, (allowance){0});
    assert_close("the box", end.box.vectors[2][2], frame->box.vectors[2][2],
                 (allowance){f->system->periodic ? 0 : 1e9, 0});
    assert_on_constraints(f, end.positions, is_mixed() ? 4e-6 : 1.01e-6);

    /* What the constraints leave of the forces, by way of what they leave of the accelerations. */
    const evaluation result = evaluate_frame(&cpu, &end, row);
    hx_replica_data pushed = copy_frame(f, &end);
    const double *masses = f->system->masses;
    for (int32_t i = 0; i < 3 * f->system->atom_count; i++)
        pushed.velocities[i] = masses[i / 3] > 0 ? result.forces[i] / masses[i / 3] : 0;
    const hx_replica_id twin = add_replica(&cpu, &pushed, row, usual_dynamics(f, 0));
    assert_ok(hx_context_constrain(cpu.context, &twin, 1, &last_error));
    pushed = read_replica(&cpu, twin);
    double sum2 = 0, components = 0;
    for (int32_t i = 0; i < 3 * f->system->atom_count; i++) {
        sum2 += pow(masses[i / 3] * pushed.velocities[i], 2);
        components += masses[i / 3] > 0;
    }
    assert_close("the reported rms force", progress.rms_force, sqrt(sum2 / components), (allowance){0.05, 0.01});
    assert_true(result.energy < evaluate_frame(&cpu, frame, row).energy);

    hx_minimize_progress *later = scratch(1, sizeof *later);
    assert_ok(hx_context_minimize(device->context, &id, 1, 2, later, &last_error));
    const hx_replica_data again = read_replica(device, id);
    assert_same_bits("after it was done", f, &again, &end);
    assert_true(later->done && later->evaluations == progress.evaluations);
    run_steps(device, id, 10);
    return end;
}

static double usual_tolerance(void) {
    return suite.effort == EFFORT_LIGHT ? 50 : 10;
}

static void converges(const fixture *f) {
    const rig device = open_rig(f);
    assert_minimises(&device, &f->start, f->state_count / 2, usual_tolerance(), 1000);
}

static void converges_tightly(const fixture *f) {
    const rig device = open_rig(f);
    assert_minimises(&device, &f->start, 0, 0.5, 10000);
}

/* Two ions are at one point, and so are the first two waters. */
static void parts_atoms_that_coincide(const fixture *f) {
    const rig device = open_rig(f);
    const hx_replica_data frame = copy_frame(f, &f->start);
    real3 *x = as_vectors(frame.positions);
    const int32_t ion = first_ion(f);
    x[ion + 1] = x[ion];
    const hx_rigid_water *waters = f->system->constraints.waters;
    for (int k = 0; k < 3; k++)
        x[waters[1].atoms[k]] = x[waters[0].atoms[k]];
    x = as_vectors(assert_minimises(&device, &frame, 0, 5 * usual_tolerance(), 1000).positions);
    assert_true(hx_norm2(hx_sub(x[ion], x[ion + 1])) > 0.2 * 0.2);
    assert_true(hx_norm2(hx_sub(x[waters[0].atoms[0]], x[waters[1].atoms[0]])) > 0.2 * 0.2);
}

/* The last state's solute has passed through the solvent, and the first's does not. */
static void recouples_a_decoupled_frame(const fixture *f) {
    const rig device = open_rig(f);
    const hx_replica_id id = add_replica(&device, &f->start, last_row(f), usual_dynamics(f, 0));
    const hx_replica_data decoupled = run_steps(&device, id, suite.effort == EFFORT_FULL ? 5000 : 300);
    assert_minimises(&device, &decoupled, 0, 2 * usual_tolerance(), 1000);
}

static void starts_from_a_raw_structure(const fixture *f) {
    const rig device = open_rig(f);
    size_t size;
    const char *xml = read_case_file(f->name, "raw-state.xml.gz", &size);
    hx_frame *raw;
    assert_ok(hx_frame_parse(xml, size, &hx_default_model_limits, &raw, &last_error));
    const hx_replica_data frame = copy_frame(
        f, &(hx_replica_data){.positions = raw->positions, .velocities = f->start.velocities, .box = raw->box});
    hx_frame_free(raw);
    assert_minimises(&device, &frame, last_row(f), suite.effort == EFFORT_FULL ? 10 : 100, 1000);
}

const test_entry minimize_tests[] = {
    {"minimize/converges",
     converges,
     {"droplet solution", "brine restrained sites networks structure variables", "rbfe-solvent hydration"}},
    {"minimize/tightly", converges_tightly, {NULL, "droplet rbfe-vacuum"}},
    {"minimize/coincident", parts_atoms_that_coincide, {"droplet", "solution cloud"}},
    {"minimize/recoupled", recouples_a_decoupled_frame, {NULL, "solution", "hydration rbfe-solvent"}},
    {"minimize/raw", starts_from_a_raw_structure, {NULL, "rbfe-solvent"}},
    {0},
};
