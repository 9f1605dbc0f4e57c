#include "checks.h"
#include "model/forces/atm.h"

#define STILL "<Particle d0x='0' d0y='0' d0z='0' d1x='0' d1y='0' d1z='0'/>"

static char *atm_xml(const char *energy, const char *inner) {
    return text_of("<Force type='ATMForce' version='0' energy='%s'>"
                   "<GlobalParameters><Parameter name='k' default='.5'/></GlobalParameters>"
                   "<Forces><Force>%s</Force></Forces><Particles>" STILL STILL "\n"
                   "<Particle type='fixed' d0x='0' d0y='0' d0z='-1' d1x='2' d1y='0' d1z='0'/>"
                   "<Particle type='offset' pi0='-1' pj0='-1' pi1='0' pj1='1'/></Particles></Force>",
                   energy, inner);
}

TEST(inner_forces_follow_the_outer_ones) {
    hx_system *system = must_parse(four_atoms(text_of("%s%s", atm_xml("u1", nonbonded_xml), barostat_xml)));
    assert_true(system->force_count == 3 && hx_system_outer_force_count(system) == 2);
    assert_true(system->nonbonded_index == 2 && system->forces[2].in_atm && system->periodic);
    assert_string_equal(system->parameter_tables[0]->name, "NonbondedForce");
    const double positions[12] = {1, 1, 1, 1, 5, 1};
    const double expected[HX_ATM_FRAMES][12] = {{1, 1, 1, 1, 5, 1, 0, 0, -1}, {1, 1, 1, 1, 5, 1, 2, 0, 0, 0, 4, 0}};
    for (int frame = 0; frame < HX_ATM_FRAMES; frame++) {
        double displaced[12];
        hx_atm_displace(system, frame, positions, displaced);
        for (int k = 0; k < 12; k++)
            check_near(displaced[k], expected[frame][k], 0, "a coordinate");
    }
    hx_system_free(system);
}

TEST(a_formula_in_the_difference_is_recognised) {
    static const struct {
        const char *energy;
        bool follows_difference;
    } cases[] = {
        {"k*u1 + (1-k)*u0", true},
        {"select(step(k), u0, u1) + log(1+exp(-k*s)); s = select(step(u-9), (z^k-1)/(z^k+1), u); z = 1+2*u+2*u^2;"
         "u = select(step(k), 1, -1)*(u1-(u0+k))",
         true},
        {"u0 + (u1-2*u0)^2", false},
        {"u0 + (u1-k*u0)^2", false},
        {"u0 + min(u1, 100)", false},
        {"u0*u1", false},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        hx_system *system = must_parse(four_atoms(atm_xml(cases[i].energy, nonbonded_xml)));
        if (system->atm->follows_difference != cases[i].follows_difference)
            fail_msg("%s", cases[i].energy);
        hx_system_free(system);
    }
}

TEST(a_fault_is_named_with_its_line) {
    static const char *const cases[][3] = {
        {"d1x='2'", "d1x='inf'", ", <Particle>: d1x is \"inf\", but must be a finite number"},
        {"pj1='1'", "pj1='4'", "pj1 is \"4\", but must be the index of one of the 4 atoms"},
        {"pi1='0'", "pi1='-1'", "pi1 is \"-1\""},
        {"type='offset'", "type='turned'", "type is \"turned\", but must be \"fixed\" or \"offset\""},
        {STILL, "", "the force has 3 particles, but the System has 4 atoms"},
        {"energy='u1'", "energy='u2'", "u2"},
        {"q='-.5'", "q='nan'", "NonbondedForce: line "},
    };
    const char *xml = four_atoms(atm_xml("u1", nonbonded_xml));
    for (int i = 0; i < COUNT(cases); i++)
        check_refused(edited(xml, cases[i][0], cases[i][1]), HX_BAD_INPUT, cases[i][2]);
    check_refused(edited(xml, "d1x='2'", "d1x='2e300'"), HX_LIMIT_EXCEEDED, "d1x is 2e+300 nm");
    check_refused(four_atoms(atm_xml("u1", "")), HX_BAD_INPUT, "ATMForce: line ");
}

TEST(what_it_cannot_hold_is_refused_by_name) {
    const char *plain = atm_xml("u1", nonbonded_xml);
    check_refused(four_atoms(atm_xml("u1", barostat_xml)), HX_UNSUPPORTED, "MonteCarloBarostat inside an ATMForce");
    check_refused(four_atoms(atm_xml("u1", "<Force type='DrudeForce'/>")), HX_UNSUPPORTED, "support: DrudeForce");
    check_refused(four_atoms(atm_xml("u1", plain)), HX_UNSUPPORTED, "ATMForce inside");
    check_refused(four_atoms(repeated(plain, 2)), HX_UNSUPPORTED, "more than one ATMForce");
    check_refused(four_atoms(text_of("%s%s", plain, nonbonded_xml)), HX_UNSUPPORTED, "more than one NonbondedForce");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inner_forces_follow_the_outer_ones),
        cmocka_unit_test(a_formula_in_the_difference_is_recognised),
        cmocka_unit_test(a_fault_is_named_with_its_line),
        cmocka_unit_test(what_it_cannot_hold_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
