/* Evaluations of frames that make no sense. Each leaves the context fit for one that does. */
#include "suite.h"

#include <string.h>

/* Evaluates the frame in the first state, in a matrix beside the start, and in one on its own. */
static evaluation evaluate_extreme(const fixture *f, const hx_replica_data *frame, double *matrix_entry) {
    const rig r = open_rig(f);
    const hx_replica_id sound = add_replica(&r, &f->start, 0, usual_dynamics(f, 0));
    const evaluation before = evaluate(&r, sound, 0);
    const double *alone = energy_matrix(&r, &sound, 1);
    const hx_replica_id ids[2] = {add_replica(&r, frame, 0, usual_dynamics(f, 0)), sound};
    const evaluation result = evaluate(&r, ids[0], 0);
    const double *matrix = energy_matrix(&r, ids, 2);
    for (int32_t s = 0; s < f->state_count; s++) {
        assert_true(matrix[s] > -INFINITY);
        assert_close("the sound neighbour's entry", matrix[f->state_count + s], alone[s], (allowance){0});
    }
    assert_true(result.energy > -INFINITY);
    for (int32_t i = 0; i < 3 * f->system->atom_count; i++)
        assert_false(isinf(result.forces[i]));
    const evaluation after = evaluate(&r, sound, 0);
    assert_close("the sound replica's energy", after.energy, before.energy, (allowance){0});
    assert_vectors("the sound replica's forces", f, after.forces, before.forces, 0);
    assert_healthy(&r, ids[0]);
    *matrix_entry = matrix[0];
    return result;
}

static void all_atoms_at_one_point(const fixture *f) {
    const hx_replica_data frame = copy_frame(f, &f->start);
    for (int32_t i = 0; i < 3 * f->system->atom_count; i++)
        frame.positions[i] = 0.25;
    double entry;
    assert_close("the energy", evaluate_extreme(f, &frame, &entry).energy, INFINITY, (allowance){0});
    assert_close("the matrix's entry", entry, INFINITY, (allowance){0});
}

static void huge_coordinates(const fixture *f) {
    const double sizes[] = {1e30, -1e300};
    for (int i = 0; i < 2; i++) {
        const hx_replica_data frame = copy_frame(f, &f->start);
        for (int32_t k = 0; k < 3 * f->system->atom_count; k += i ? 1 : 7)
            frame.positions[k] *= sizes[i];
        double entry;
        evaluate_extreme(f, &frame, &entry);
    }
}

/* As two ions close in, the energy is right until it is +infinity, and a force is right until it is NaN. */
static void overflow_never_wraps(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const int32_t ion = first_ion(f);
    const hx_replica_data frame = copy_frame(f, &f->start);
    real3 *x = as_vectors(frame.positions);
    const double gaps[] = {0.2, 0.14, 0.1, 0.07, 0.04, 0.02, 1e-3, 1e-5, 0};
    for (size_t i = 0; i < sizeof gaps / sizeof *gaps; i++) {
        x[ion + 1] = hx_add(x[ion], hx_real3(gaps[i], 0, 0));
        const hx_replica_id id = add_replica(&device, &frame, 0, usual_dynamics(f, 0));
        const evaluation found = evaluate(&device, id, 0), expected = evaluate_frame(&cpu, &frame, 0);
        const double energies[2] = {found.energy, energy_matrix(&device, &id, 1)[0]};
        const allowance rough = {0.1, 1e-3};
        for (int k = 0; k < 2; k++)
            if (energies[k] != INFINITY || expected.energy < 1e8)
                assert_close(phrase("the energy at %g nm%s", gaps[i], k ? ", in a matrix," : ""), energies[k],
                             expected.energy, rough);
        const double force = found.forces[3 * ion], expected_force = expected.forces[3 * ion];
        if (!isnan(force) || fabs(expected_force) < 1e8)
            assert_close(phrase("the force at %g nm", gaps[i]), force, expected_force, rough);
        assert_true(gaps[i] > 0 || found.energy == INFINITY);
    }
}

/* In the last state the ethanol has no charge and its soft core is off; and atom 3 never sees the last atom. */
static void decoupled_atoms_may_coincide(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const int32_t last = last_row(f), partners[2] = {first_ion(f), f->system->atom_count - 1};
    for (int i = 0; i < 2; i++) {
        const hx_replica_data frame = copy_frame(f, &f->start);
        real3 *x = as_vectors(frame.positions);
        const real3 shift = hx_sub(x[partners[i]], x[3]);
        for (int32_t atom = 0; atom < 9; atom++)
            x[atom] = atom == 3 ? x[partners[i]] : hx_add(x[atom], shift);
        for (int32_t row = last - 1 - i; row <= last; row++) {
            const char *what = phrase("atoms 3 and %d at one point, in state %d", partners[i], row);
            const evaluation expected = evaluate_frame(&cpu, &frame, row);
            assert_energies(what, f, expected, brute_force(f, &frame, row), (allowance){1e-5, 1e-9});
            assert_true(isfinite(expected.energy) && isfinite(expected.forces[3 * 3]));
            if (expected.energy > 1e5)
                continue;
            const evaluation found = evaluate_frame(&device, &frame, row);
            assert_energies(what, f, found, expected, suite.energy);
            assert_forces(what, f, found.forces, expected.forces);
        }
        const hx_replica_id id = add_replica(&device, &frame, last, usual_dynamics(f, 0));
        assert_row("with atoms at one point", &cpu, &frame, energy_matrix(&device, &id, 1));
    }
}

const test_entry extreme_tests[] = {
    {"extremes/one_point",
     all_atoms_at_one_point,
     {"droplet solution", "cloud brine gas-65 gbsa gb-cloud sites", "rbfe-solvent"}},
    {"extremes/huge",
     huge_coordinates,
     {"droplet solution", "swap dispersion cloud brine tables gbsa-periodic sites", "rbfe-solvent"}},
    {"extremes/overflow", overflow_never_wraps, {"droplet solution", "brine gas-33"}},
    {"extremes/decoupled", decoupled_atoms_may_coincide, {"droplet solution", "brine"}},
    {0},
};
