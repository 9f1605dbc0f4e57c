#include "physics/pair.h"
#include "suite.h"

enum { LENNARD_JONES, SWITCHED, COULOMB, REACTION_FIELD, EWALD_DIRECT, EWALD_EXCLUDED, KIND_COUNT };

static hx_pair_term term_at(int kind, real r) {
    const real r2 = r * r, inverse_r = 1 / r;
    const hx_pair_term plain = hx_lennard_jones((real)0.25, 2, 1 / r2);
    switch (kind) {
    case LENNARD_JONES:
        return plain;
    case SWITCHED:
        return hx_switched(plain, r, inverse_r, (real)0.5, 2);
    case COULOMB:
        return hx_coulomb(3, inverse_r);
    case REACTION_FIELD:
        return hx_reaction_field(3, r2, inverse_r, (real)hx_reaction_field_curvature(1, 78),
                                 (real)hx_reaction_field_shift(1, 78));
    case EWALD_DIRECT:
        return hx_ewald_direct(3, r2, inverse_r, (real)2.5);
    default:
        return hx_ewald_excluded(3, r2, (real)2.5);
    }
}

static long double energy_at(int kind, long double r) {
    const long double plain = 2 * (powl(0.25L / r, 12) - powl(0.25L / r, 6)), t = fmaxl(0, 2 * r - 1);
    const long double energies[KIND_COUNT] = {
        plain,
        plain * (1 - 10 * powl(t, 3) + 15 * powl(t, 4) - 6 * powl(t, 5)),
        3 / r,
        3 * (1 / r + r * r * 77 / 157 - 234.0L / 157),
        3 * erfcl(2.5L * r) / r,
        -3 * erfl(2.5L * r) / r,
    };
    return energies[kind];
}

static void terms_match_their_definitions(void **state) {
    (void)state;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        for (int i = 1; i <= 200; i++) {
            const real r = (real)i / 200;
            const long double step = 1e-6L * r;
            const double energy = (double)energy_at(kind, r);
            const double force = (double)((energy_at(kind, r - step) - energy_at(kind, r + step)) / (2 * step * r));
            assert_near(term_at(kind, r).energy, energy, 20 * HX_EPSILON * (1 + fabs(energy)));
            assert_near(term_at(kind, r).force_over_r, force, (1e-8 + 30 * HX_EPSILON) * (1 + fabs(force)));
        }
    }
}

static void excluded_pair_is_smooth_at_zero(void **state) {
    (void)state;
    const hx_pair_term term = hx_ewald_excluded(1, 0, 2);
    assert_near(term.energy, -4 / sqrt(HX_PI), 8 * HX_EPSILON);
    assert_near(term.force_over_r, -32 / (3 * sqrt(HX_PI)), 16 * HX_EPSILON);
}

int run_pair_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terms_match_their_definitions),
        cmocka_unit_test(excluded_pair_is_smooth_at_zero),
    };
    return cmocka_run_group_tests_name("pair", tests, NULL, NULL);
}
