/* The energy terms without forces, against closed forms. */
#include "checks.h"

static const double coulomb = 138.93545764438198;

/* What OpenMM multiplies a sum over pairs by, for four atoms. */
static const double pair_weight = 2 * M_PI * 4 * 4 / 10;

static double volume_coefficient(const char *force, double global) {
    hx_system *system = must_parse(four_atoms(force));
    hx_state *state;
    hx_error error;
    assert_int_equal(hx_state_create(system, 300, 0, &global, &state, &error), HX_OK);
    const double coefficient = state->volume_coefficients[0];
    hx_state_free(state);
    hx_system_free(system);
    return coefficient;
}

static void check_state_refused(const char *force, double temperature, double global, const char *words) {
    hx_system *system = must_parse(four_atoms(force));
    hx_state *state;
    hx_error error;
    check_failure(hx_state_create(system, temperature, 0, &global, &state, &error), &error, HX_BAD_INPUT, words);
    hx_system_free(system);
}

static char *corrected(const char *energy, const char *children) {
    return pair_force_xml(energy, "useLongRangeCorrection='1'", children);
}

/* Each character of a set is an atom. */
static char *group_xml(const char *first, const char *second) {
    char *sets[2];
    for (int side = 0; side < 2; side++) {
        sets[side] = text_of("%s", "");
        for (const char *atom = side ? second : first; *atom; atom++)
            sets[side] = text_of("%s<Particle index='%c'/>", sets[side], *atom);
    }
    return text_of("<InteractionGroup><Set1>%s</Set1><Set2>%s</Set2></InteractionGroup>", sets[0], sets[1]);
}

TEST(ewald_terms_follow_the_offsets) {
    hx_system *system = must_parse(four_atoms(nonbonded_xml));
    hx_state *state;
    hx_error error;
    assert_int_equal(hx_state_create(system, 300, 0, (double[]){1}, &state, &error), HX_OK);
    hx_charge_lj particles[4], exceptions[2];
    hx_state_particles(state, particles);
    hx_state_exceptions(state, exceptions);
    assert_true(particles[0].charge == 0 && particles[1].charge == -0.5 && particles[2].charge == 0.75);
    assert_true(particles[2].sigma == 0.2 + 0.1 && particles[2].epsilon == 0);
    assert_true(exceptions[0].charge == 0 && exceptions[1].charge == 2.1 && exceptions[1].epsilon == 1.2);
    const double alpha = sqrt(-log(0.001));
    check_near(state->constant_energies[0], -coulomb * alpha / sqrt(M_PI) * (0.25 + 0.5625), 1e-14, "self energy");
    check_near(state->volume_coefficients[0], -coulomb * M_PI * 0.0625 / (2 * alpha * alpha), 1e-14, "background");
    hx_state_free(state);
    hx_system_free(system);
}

TEST(dispersion_stays_at_the_default_globals) {
    const double sigmas[] = {0.3, 0.3, 0.2 + 0.05}, epsilons[] = {1, 1, 0.5 - 0.25};
    double sum = 0;
    for (int i = 0; i < 3; i++)
        for (int j = i; j < 3; j++) {
            const double sixth = pow((sigmas[i] + sigmas[j]) / 2, 6);
            sum += 4 * sqrt(epsilons[i] * epsilons[j]) * (sixth * sixth / 9 - sixth / 3);
        }
    const char *force = edited(edited(nonbonded_xml, "method='4'", "method='2'"), "Correction='0'", "Correction='1'");
    force = edited(force, "default='0'", "default='.5'");
    check_near(volume_coefficient(force, 0), pair_weight * sum, 1e-14, "at 0");
    check_near(volume_coefficient(force, 1), pair_weight * sum, 1e-14, "at 1");
}

TEST(a_custom_correction_follows_the_globals) {
    const double pairs = (1 + 4 + 4) + (2 + 2 + 4); /* e1 e2, with each atom against itself as in OpenMM */
    check_near(volume_coefficient(corrected("g*e1*e2/r^6", ""), 3), pair_weight * pairs, 1e-12, "r^-6");
    check_near(volume_coefficient(corrected("e1*e2/r^3.5", ""), 3), pair_weight * pairs * 2, 1e-7, "r^-3.5");
    check_near(volume_coefficient(corrected("exp(-g*r)", ""), 1), pair_weight * 10 * 5 / M_E, 1e-9, "exponential");
    check_near(volume_coefficient(corrected("step(2.5 - r)/r^2", ""), 1), pair_weight * 10 * 1.5, 1e-6, "step");
    assert_true(volume_coefficient(corrected("g*e1*e2/r^6", ""), 0) == 0);
    assert_true(volume_coefficient(edited(corrected("1/r^6", ""), "method='2'", "method='1'"), 1) == 0);
}

TEST(a_correction_adds_what_the_switch_removes) {
    const char *force = edited(corrected("step(1 - r)/r^2", ""), "cutoff='1'",
                               "cutoff='1' useSwitchingFunction='1' switchingDistance='.7'");
    check_near(volume_coefficient(force, 1), pair_weight * 10 * 0.3 / 2, 1e-12, "half of the width");
}

TEST(a_correction_counts_each_pair_of_a_group_once) {
    const char *groups = text_of("<InteractionGroups>%s%s%s</InteractionGroups>", group_xml("2101", "123"),
                                 group_xml("0", "3"), group_xml("", "12"));
    const double pairs = (3 + 3 + 1 + 4 + 2 + 2) + 1; /* e1 + e2 over 01 02 03 12 13 23, and 03 again */
    check_near(volume_coefficient(corrected("3*(e1 + e2)/r^6", groups), 1), pair_weight * pairs, 1e-12, "groups");
}

TEST(impossible_states_are_refused) {
    check_state_refused(corrected("g/r^3", ""), 300, 1, "CustomNonbondedForce: the long-range correction does not");
    check_refused(four_atoms(corrected("1/r", "")), HX_BAD_INPUT, "must be finite and fall faster than 1/r^3");
    check_state_refused(corrected("g/(r^6 - 62.5)^2", ""), 300, 1, "does not converge"); /* a pole */
    check_state_refused(nonbonded_xml, 300, 2, "atom 2");
    check_state_refused(nonbonded_xml, 300, NAN, "lambda is nan");
    check_state_refused(nonbonded_xml, 0, 0, "the temperature is 0 K");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ewald_terms_follow_the_offsets),
        cmocka_unit_test(dispersion_stays_at_the_default_globals),
        cmocka_unit_test(a_custom_correction_follows_the_globals),
        cmocka_unit_test(a_correction_adds_what_the_switch_removes),
        cmocka_unit_test(a_correction_counts_each_pair_of_a_group_once),
        cmocka_unit_test(impossible_states_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
