/* What only an ATMForce meets. The other areas take its fixtures too. */
#include "engine/local.h"
#include "engine/water.h"
#include "model/derivatives.h"
#include "model/forces/atm.h"
#include "suite.h"

/* The start, with the first ion moved to this distance from where u1 has the methane's carbon. */
static hx_replica_data frame_with_clash(const fixture *f, double gap) {
    const hx_atm_force *atm = f->system->atm;
    const hx_replica_data frame = copy_frame(f, &f->start);
    real3 *x = as_vectors(frame.positions);
    const real3 carbon = hx_add(x[atm->displaced[0].atom], *as_vectors(atm->displaced[0].in_frame[1].fixed));
    x[first_ion(f)] = hx_add_scaled(carbon, hx_real3(0.6, 0, 0.8), gap);
    return frame;
}

/* The soft core turns a u1 of up to 1e36 into an energy and forces of ordinary size. */
static void a_clash_keeps_its_value(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const double gaps[] = {0.1, 0.03, 0.01, 4e-3, 1e-3, 0};
    for (size_t i = 0; i < sizeof gaps / sizeof *gaps; i++) {
        const char *what = phrase("at %g nm", gaps[i]);
        const hx_replica_data frame = frame_with_clash(f, gaps[i]);
        const hx_replica_id id = add_replica(&device, &frame, 0, usual_dynamics(f, 0));
        const evaluation found = evaluate(&device, id, 1), expected = evaluate_frame(&cpu, &frame, 1);
        assert_true(isfinite(expected.energy));
        assert_energies(what, f, found, expected, suite.energy);
        assert_row(what, &cpu, &frame, energy_matrix(&device, &id, 1));
        for (int32_t k = 0; k < 3 * f->system->atom_count; k++)
            assert_true(isfinite(found.forces[k]));
        if (gaps[i] < (is_mixed() ? 4e-3 : 1e-3))
            continue;
        /* A float holds the gap to 2e-7 nm, and the force goes as its 13th power. */
        const int32_t carbon = f->system->atm->displaced[0].atom;
        const allowance allowed = {0.5, is_mixed() ? 1e-5 / gaps[i] : 1e-6};
        for (int32_t k = 3 * carbon; k < 3 * carbon + 3; k++)
            assert_close(phrase("the carbon's force %s", what), found.forces[k], expected.forces[k], allowed);
    }
}

/* A launch takes the shadows of 32 replicas. */
static void many_replicas_keep_their_bits(const fixture *f) {
    enum { COUNT = 67, STEPS = 2 };
    const rig r = open_rig(f);
    hx_replica_id ids[COUNT];
    for (int32_t i = 0; i < COUNT; i++)
        ids[i] = add_replica(&r, &f->start, i % f->state_count, usual_dynamics(f, i));
    assert_ok(hx_context_step(r.context, ids, COUNT, STEPS, NULL, &last_error));
    const double *matrix = energy_matrix(&r, ids, COUNT);
    for (int32_t i = 0; i < COUNT; i += 11) {
        const hx_replica_id alone = add_replica(&r, &f->start, i % f->state_count, usual_dynamics(f, i));
        const hx_replica_data found = read_replica(&r, ids[i]), expected = run_steps(&r, alone, STEPS);
        assert_same_bits(phrase("replica %d", i), f, &found, &expected);
        assert_memory_equal(matrix + i * f->state_count, energy_matrix(&r, &alone, 1), f->state_count * sizeof *matrix);
    }
}

static void assert_refused(hx_status status, const char *method) {
    assert_int_equal(status, HX_UNSUPPORTED);
    assert_string_equal(last_error.message, phrase("%s does not take a System with an ATMForce", method));
}

static void methods_refuse_it_by_name(const fixture *f) {
    hx_derivatives *derivatives = NULL;
    assert_refused(hx_local_check(f->system, &(hx_local_move){0}, &last_error), "local MD");
    assert_refused(hx_water_check(f->system, &(hx_water_chain){0}, &last_error), "water exchange");
    assert_refused(hx_derivatives_create(f->system, &(hx_wanted_parameters){0}, NULL, 0, &derivatives, &last_error),
                   "du/dp");
}

const test_entry atm_tests[] = {
    {"atm/clash", a_clash_keeps_its_value, {"transfer-vacuum", "transfer dispersion-transfer"}},
    {"atm/many_replicas", many_replicas_keep_their_bits, {NULL, "transfer-vacuum", "transfer"}},
    {"atm/refusals", methods_refuse_it_by_name, {NULL, "transfer"}},
    {0},
};
