/* A replica that faults says why, where and when, stops, and can be written again. */
#include "physics/random.h"
#include "suite.h"

static void assert_fault(const rig *r, hx_replica_id id, hx_status fault, int32_t atom, int64_t step) {
    const hx_replica_report report = report_on(r, id);
    if (report.fault != fault || report.atom != atom || report.step != step)
        fail_msg("%s at step %ld, atom %d; expected %s at step %ld, atom %d", hx_status_name(report.fault), report.step,
                 report.atom, hx_status_name(fault), step, atom);
}

static void assert_stops_until_written(const rig *r, hx_replica_id id) {
    const hx_replica_report first = report_on(r, id);
    assert_ok(hx_context_step(r->context, &id, 1, 3, NULL, &last_error));
    assert_fault(r, id, first.fault, first.atom, first.step);
    assert_ok(hx_context_write(r->context, id, &r->fixture->start, &last_error));
    assert_int_equal(run_steps(r, id, 2).step, 2);
}

static void a_clash_blows_up(const fixture *f) {
    const rig r = open_rig(f);
    const int32_t ion = first_ion(f);
    const double gaps[] = {0, 0.01};
    for (int i = 0; i < 2; i++) {
        hx_replica_data frame = copy_frame(f, &f->start);
        frame.step = 3;
        as_vectors(frame.positions)[ion + 1] = hx_add(as_vectors(frame.positions)[ion], hx_real3(0, gaps[i], 0));
        const hx_replica_id id = add_replica(&r, &frame, 0, usual_dynamics(f, 0));
        assert_ok(hx_context_step(r.context, &id, 1, 30, NULL, &last_error));
        assert_fault(&r, id, HX_BLOWN_UP, ion, 3);
        assert_stops_until_written(&r, id);
    }
}

static void huge_numbers_blow_up(const fixture *f) {
    const rig r = open_rig(f);
    const int32_t ion = first_ion(f);
    for (int i = 0; i < 2; i++) {
        hx_replica_data frame = copy_frame(f, &f->start);
        frame.step = 1;
        (i ? frame.velocities : frame.positions)[3 * ion] = 1e30;
        const hx_replica_id id = add_replica(&r, &frame, 0, usual_dynamics(f, 0));
        assert_ok(hx_context_step(r.context, &id, 1, 5, NULL, &last_error));
        /* In a box, a position so far out may be that of another atom. */
        const int32_t atom = report_on(&r, id).atom;
        assert_fault(&r, id, HX_BLOWN_UP, i == 0 && f->system->periodic && atom >= 0 && atom < ion ? atom : ion, 1);
        assert_stops_until_written(&r, id);
    }
}

/* At step 0 any removal of momentum is due, and throws all the other atoms too. */
static void the_atom_that_flies_is_named(const fixture *f) {
    const rig r = open_rig(f);
    const hx_constraints *constraints = &f->system->constraints;
    for (int i = 0; i < 2 * constraints->water_count; i += 9) {
        const int32_t atom = constraints->waters[i / 2].atoms[0];
        hx_replica_data frame = copy_frame(f, &f->start);
        frame.step = 0;
        as_vectors(frame.velocities)[atom] = hx_real3(1e6, 1e6, 1e6);
        const hx_replica_id id = add_replica(&r, &frame, 0, usual_dynamics(f, 0));
        if (i % 2)
            assert_ok(hx_context_constrain(r.context, &id, 1, &last_error));
        assert_ok(hx_context_step(r.context, &id, 1, 2, NULL, &last_error));
        assert_fault(&r, id, HX_BLOWN_UP, atom, 0);
    }
}

static void a_restore_clears_a_fault(const fixture *f) {
    const rig r = open_rig(f);
    const hx_replica_id id = add_replica(&r, &f->start, 0, usual_dynamics(f, 0));
    void *snapshot = scratch(hx_context_describe(r.context).snapshot_bytes, 1);
    assert_ok(hx_context_save(r.context, id, snapshot, &last_error));
    const hx_replica_data expected = run_steps(&r, id, 3);

    hx_dynamics dynamics = usual_dynamics(f, 0);
    dynamics.timestep = 0.1;
    assert_ok(hx_context_set_dynamics(r.context, id, &dynamics, &last_error));
    assert_ok(hx_context_step(r.context, &id, 1, 20, NULL, &last_error));
    const hx_replica_report report = report_on(&r, id);
    assert_true(report.fault == HX_BLOWN_UP || report.fault == HX_CONSTRAINTS_FAILED);
    assert_in_range(report.step, 3, 22);
    assert_in_range(report.atom, 0, f->system->atom_count - 1);

    dynamics = usual_dynamics(f, 0);
    assert_ok(hx_context_set_dynamics(r.context, id, &dynamics, &last_error));
    assert_ok(hx_context_restore(r.context, id, snapshot, &last_error));
    const hx_replica_data found = run_steps(&r, id, 3);
    assert_same_bits("after a fault", f, &found, &expected);
}

/* The ends of one constraint are put at one point, from which no direction leads out. */
static void constraints_can_fail(const fixture *f) {
    const rig r = open_rig(f);
    const hx_constraints *constraints = &f->system->constraints;
    const int32_t picks[2] = {0, constraints->count / 2};
    for (int i = 0; i < 2; i++) {
        const hx_replica_data frame = copy_frame(f, &f->start);
        real3 *x = as_vectors(frame.positions);
        int32_t lowest = constraints->all[picks[i]].atoms[0];
        for (int32_t c = constraints->count - 1; c >= 0; c--)
            lowest = constraints->all[c].atoms[1] == lowest ? constraints->all[c].atoms[0] : lowest;
        x[constraints->all[picks[i]].atoms[1]] = x[constraints->all[picks[i]].atoms[0]];
        const hx_replica_id id = add_replica(&r, &frame, 0, usual_dynamics(f, 0));
        assert_ok(hx_context_constrain(r.context, &id, 1, &last_error));
        assert_fault(&r, id, HX_CONSTRAINTS_FAILED, lowest, 0);
        assert_stops_until_written(&r, id);
    }
}

static void the_box_can_get_too_small(const fixture *f) {
    const rig r = open_rig(f);
    hx_replica_data frame = f->start;
    frame.box.vectors[2][2] = 2 * f->system->periodic_cutoff + 1e-6;
    frame.step = f->system->barostat.frequency;
    hx_dynamics dynamics = usual_dynamics(f, 0);
    while (hx_uniform_double(hx_random(dynamics.seed, dynamics.stream, frame.step, 0, HX_RANDOM_BAROSTAT, 0).x) > 0.4)
        dynamics.stream++;
    const hx_replica_id id = add_replica(&r, &frame, 0, dynamics);
    assert_ok(hx_context_step(r.context, &id, 1, 30, NULL, &last_error));
    assert_fault(&r, id, HX_BOX_TOO_SMALL, -1, frame.step);
    const hx_replica_data kept = read_replica(&r, id);
    assert_memory_equal(&kept.box, &frame.box, sizeof kept.box);
    assert_vectors("the positions that are kept", f, kept.positions, frame.positions, 1e-6);
    assert_stops_until_written(&r, id);
}

static void what_does_not_apply_is_refused(const fixture *f) {
    hx_context *context = NULL;
    const hx_context_options single = {suite.options.precision, HX_STEP_SINGLE_LAUNCH};
    assert_int_equal(hx_context_open(suite.device, f->system, &single, &context, &last_error), HX_UNSUPPORTED);
    const hx_context_options mixed = {HX_PRECISION_MIXED, HX_STEP_FASTEST};
    assert_int_equal(hx_context_open(suite.cpu, f->system, &mixed, &context, &last_error), HX_NO_DEVICE);
}

const test_entry fault_tests[] = {
    {"steps/clash", a_clash_blows_up, {"droplet solution", "cloud gas-33"}},
    {"steps/huge", huge_numbers_blow_up, {"droplet solution", "brine"}},
    {"steps/flying_atom", the_atom_that_flies_is_named, {"solution", "droplet"}},
    {"steps/restore_after_fault", a_restore_clears_a_fault, {"droplet solution", "networks"}},
    {"steps/constraints_fail", constraints_can_fail, {"droplet solution", "networks"}},
    {"steps/box_too_small", the_box_can_get_too_small, {"solution", "brine"}},
    {"steps/refusals", what_does_not_apply_is_refused, {"solution"}},
    {0},
};
