#include "suite.h"

#include <string.h>

const char *phrase(const char *format, ...) {
    enum { BYTES = 512 };
    char *text = scratch(BYTES, 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, BYTES, format, arguments);
    va_end(arguments);
    return text;
}

static bool is_close(double found, double expected, allowance allowed) {
    return found == expected ||
           (isfinite(expected) && fabs(found - expected) <= allowed.absolute + allowed.relative * fabs(expected));
}

void assert_close(const char *what, double found, double expected, allowance allowed) {
    if (!is_close(found, expected, allowed))
        fail_msg("%s is %.12g, not %.12g: off by %.3g, where %.3g is allowed", what, found, expected, found - expected,
                 allowed.absolute + allowed.relative * fabs(expected));
}

void assert_energies(const char *what, const fixture *f, evaluation found, evaluation expected, allowance allowed) {
    /* The parts may cancel, so the total is allowed the error of its parts. */
    double size = 0;
    for (int k = 0; k < f->system->force_count; k++)
        size += fabs(expected.by_force[k]);
    bool good = is_close(found.energy, expected.energy, (allowance){allowed.absolute + allowed.relative * size, 0});
    for (int k = 0; k < f->system->force_count; k++)
        good = good && is_close(found.by_force[k], expected.by_force[k], allowed);
    if (good)
        return;
    for (int k = 0; k < f->system->force_count; k++)
        print_error("%3s %2d %-28s %20.12g, expected %20.12g\n",
                    is_close(found.by_force[k], expected.by_force[k], allowed) ? "" : "OFF", k,
                    f->system->forces[k].type, found.by_force[k], expected.by_force[k]);
    fail_msg("%s: the energy is %.12g, expected %.12g", what, found.energy, expected.energy);
}

static void print_vectors(int32_t atom, const double *found, const double *expected) {
    const real3 a = as_vectors(found)[atom], b = as_vectors(expected)[atom];
    print_error("atom %6d: %15.9g %15.9g %15.9g, expected %15.9g %15.9g %15.9g\n", atom, a.x, a.y, a.z, b.x, b.y, b.z);
}

/* An atom may also be off by `relative` of its own size. */
static void compare_vectors(const char *what, const fixture *f, const double *found, const double *expected,
                            allowance allowed) {
    enum { OUTLIER = 50, SHOWN = 6 };
    const int32_t count = f->system->atom_count;
    double *errors = scratch(count, sizeof(double)), sum2 = 0;
    int32_t worst = 0, off = 0;
    bool outlier = false;
    for (int32_t atom = 0; atom < count; atom++) {
        const real3 wanted = as_vectors(expected)[atom];
        if (isnan(wanted.x))
            continue;
        const double error = sqrt(hx_norm2(hx_sub(as_vectors(found)[atom], wanted)));
        errors[atom] = isnan(error) ? INFINITY : error;
        sum2 += errors[atom] * errors[atom];
        worst = errors[atom] > errors[worst] ? atom : worst;
        off += errors[atom] > allowed.absolute;
        outlier |= errors[atom] > OUTLIER * allowed.absolute + allowed.relative * sqrt(hx_norm2(wanted));
    }
    if (sqrt(sum2 / count) <= allowed.absolute && !outlier)
        return;
    print_vectors(worst, found, expected);
    for (int32_t atom = 0, shown = 0; atom < count && shown < SHOWN; atom++) {
        if (atom != worst && errors[atom] > allowed.absolute) {
            print_vectors(atom, found, expected);
            shown++;
        }
    }
    fail_msg("%s: rms error %.3g, where %.3g is allowed; %d of %d atoms are past that, and atom %d most, by %.3g", what,
             sqrt(sum2 / count), allowed.absolute, off, count, worst, errors[worst]);
}

void assert_vectors(const char *what, const fixture *f, const double *found, const double *expected, double allowed) {
    compare_vectors(what, f, found, expected, (allowance){allowed, 0});
}

void assert_forces(const char *what, const fixture *f, const double *found, const double *expected) {
    /* Fixed-point sums have a resolution, however weak the forces; so these count as at least 20 kJ/mol/nm. */
    const double least_force = 20;
    double sum2 = 0;
    for (int32_t i = 0; i < 3 * f->system->atom_count; i++)
        sum2 += isnan(expected[i]) ? 0 : expected[i] * expected[i];
    const double rms = fmax(sqrt(sum2 / f->system->atom_count), least_force);
    compare_vectors(phrase("%s: forces", what), f, found, expected,
                    (allowance){suite.relative_force * rms, suite.relative_force});
}

void assert_row(const char *what, const rig *cpu, const hx_replica_data *frame, const double *row) {
    /* An engine may give up on a clash, where no swap would be accepted anyway. */
    const double clash = 1e8;
    const int32_t count = cpu->fixture->state_count;
    double *expected = scratch(count, sizeof(double));
    int32_t lowest = 0;
    for (int32_t s = 0; s < count; s++) {
        expected[s] = evaluate_frame(cpu, frame, s).energy;
        lowest = expected[s] < expected[lowest] ? s : lowest;
    }
    assert_close(phrase("%s: the matrix's entry for state %d", what, lowest), row[lowest], expected[lowest],
                 suite.energy);
    for (int32_t s = 0; s < count; s++)
        if (!(expected[s] > clash && row[s] == INFINITY))
            assert_close(phrase("%s: the matrix's state %d minus state %d", what, s, lowest), row[s] - row[lowest],
                         expected[s] - expected[lowest], suite.energy_difference);
}

void assert_same_bits(const char *what, const fixture *f, const hx_replica_data *found,
                      const hx_replica_data *expected) {
    assert_close(phrase("%s: the step count", what), (double)found->step, (double)expected->step, (allowance){0});
    for (int row = 0; f->system->periodic && row < 3; row++) {
        for (int column = 0; column < 3; column++)
            assert_close(phrase("%s: box[%d][%d]", what, row, column), found->box.vectors[row][column],
                         expected->box.vectors[row][column], (allowance){0});
    }
    assert_vectors(phrase("%s: positions", what), f, found->positions, expected->positions, 0);
    assert_vectors(phrase("%s: velocities", what), f, found->velocities, expected->velocities, 0);
    assert_memory_equal(&found->barostat, &expected->barostat, sizeof found->barostat);
}

void assert_on_constraints(const fixture *f, const double *positions, double tolerance) {
    const real3 *x = as_vectors(positions);
    for (int32_t c = 0; c < f->system->constraints.count; c++) {
        const hx_constraint *constraint = &f->system->constraints.all[c];
        const int32_t i = constraint->atoms[0], j = constraint->atoms[1];
        const double length = sqrt(hx_norm2(hx_sub(x[i], x[j])));
        if (!is_close(length, constraint->length, (allowance){0, tolerance}))
            fail_msg("atoms %d and %d are %.10g apart, not %.10g", i, j, length, constraint->length);
    }
}

static real3 momentum_of(const fixture *f, const hx_replica_data *frame) {
    real3 momentum = {0, 0, 0};
    for (int32_t atom = 0; atom < f->system->atom_count; atom++)
        momentum = hx_add_scaled(momentum, as_vectors(frame->velocities)[atom], f->system->masses[atom]);
    return momentum;
}

void assert_moved_alike(const rig *device, hx_replica_id id, const rig *cpu, hx_replica_id twin, int32_t row,
                        double kinetic_energy, double allowed) {
    const fixture *f = device->fixture;
    const hx_replica_data end = read_replica(device, id), expected = read_replica(cpu, twin);
    assert_int_equal(end.step, 0);
    assert_vectors("positions", f, end.positions, expected.positions, allowed);
    assert_vectors("velocities", f, end.velocities, expected.velocities, is_mixed() ? 2e-6 : 1e-11);
    assert_on_constraints(f, end.positions, 3e-6);
    assert_close("the kinetic energy", report_on(device, id).kinetic_energy, kinetic_energy, (allowance){0, 1e-6});
    const real3 pushed = hx_sub(momentum_of(f, &end), momentum_of(f, &f->start));
    assert_close("the change of momentum", sqrt(hx_norm2(pushed)), 0, (allowance){1e-3, 0});

    hx_step_probe *probe = scratch(1, sizeof *probe);
    *probe = make_probe(f);
    assert_ok(hx_context_step(device->context, &id, 1, 1, probe, &last_error));
    assert_healthy(device, id);
    assert_forces("the next step", f, probe->forces, evaluate_frame(cpu, &end, row).forces);
}
