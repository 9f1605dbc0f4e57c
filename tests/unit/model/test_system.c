/* Reading Systems and States. */
#include "checks.h"

static const char state_xml[] =
    "<State type='State' version='1'>\n"
    "<PeriodicBoxVectors><A x='3' y='0' z='0'/><B x='1' y='4' z='0'/><C x='0' y='0' z='5'/></PeriodicBoxVectors>\n"
    "<Parameters lambda='.25' MonteCarloPressure='1'/>\n"
    "<Positions><Position x='1' y='2' z='3'/>\n<Position x='-.5' y='0' z='1e-3'/></Positions>\n"
    "<Velocities><Velocity x='4' y='5' z='6'/><Velocity x='7' y='8' z='9'/></Velocities></State>";

static void check_list(hx_lists lists, int32_t index, const char *expected) {
    const char *found = "";
    for (int32_t i = lists.starts[index]; i < lists.starts[index + 1]; i++)
        found = text_of("%s%s%d", found, *found ? " " : "", lists.items[i]);
    assert_string_equal(found, expected);
}

static void check_state_refused(const char *xml, const char *words) {
    hx_frame *frame;
    hx_error error;
    check_failure(hx_frame_parse(xml, strlen(xml), &hx_default_model_limits, &frame, &error), &error, HX_BAD_INPUT,
                  words);
}

static char *particles_xml(const int *masses, int count) {
    char *xml = text_of("%s", "");
    for (int i = 0; i < count; i++)
        xml = text_of("%s<Particle mass='%d'/>", xml, masses[i]);
    return xml;
}

/* Each row is two atoms and a length in picometres. */
static char *constraints_xml(const int (*rows)[3], int count) {
    char *xml = text_of("%s", "");
    for (int i = 0; i < count; i++)
        xml = text_of("%s<Constraint p1='%d' p2='%d' d='%de-3'/>", xml, rows[i][0], rows[i][1], rows[i][2]);
    return xml;
}

TEST(constraints_are_sorted_by_solver) {
    static const int masses[] = {1, 16, 1, 1, 12, 1, 1, 1, 14, 1, 16, 2, 12, 12, 12, 12, 0, 0};
    static const int rows[][3] = {
        {0, 1, 100},   {2, 0, 160},   {1, 2, 100},   /* water, with its apex in the middle */
        {3, 4, 109},   {4, 5, 110},   {6, 4, 111},   /* methyl */
        {7, 8, 101},                                 /* amide */
        {9, 10, 100},  {10, 11, 100}, {9, 11, 160},  /* HDO */
        {12, 13, 150}, {13, 14, 150}, {14, 15, 150}, /* chain */
        {16, 17, 100},                               /* two fixed atoms */
    };
    hx_system *system =
        must_parse(system_xml(particles_xml(masses, COUNT(masses)), constraints_xml(rows, COUNT(rows)), ""));
    const hx_constraints *found = &system->constraints;
    assert_int_equal(found->water_count, 1);
    assert_memory_equal(found->waters[0].atoms, ((int32_t[]){1, 0, 2}), sizeof found->waters[0].atoms);
    assert_true(found->waters[0].leg == 0.1 && found->waters[0].base == 0.16);
    assert_int_equal(found->shake_cluster_count, 2);
    assert_true(found->shake_clusters[0].centre == 4 && found->shake_clusters[0].arm_count == 3);
    assert_true(found->shake_clusters[0].arms[2] == 6 && found->shake_clusters[0].lengths[2] == 0.111);
    assert_true(found->shake_clusters[1].centre == 8 && found->shake_clusters[1].arms[0] == 7);
    assert_int_equal(found->networks.count, 2);
    check_list(found->networks, 0, "7 8 9");
    check_list(found->networks, 1, "10 11 12");
    assert_int_equal(hx_system_degrees_of_freedom(system), 3 * 16 - 13);
    assert_int_equal(system->molecules.count, 6);
    hx_system_free(system);
}

TEST(bonds_make_molecules_and_angles_do_not) {
    hx_system *system = must_parse(four_atoms(
        "<Force type='HarmonicBondForce' version='1'><Bonds><Bond p1='3' p2='0' d='.1' k='1'/></Bonds></Force>"
        "<Force type='HarmonicAngleForce' version='2' name='mine' forceGroup='7' usesPeriodic='1'><Angles>"
        "<Angle p1='0' p2='1' p3='2' a='1' k='1'/></Angles></Force>"));
    assert_int_equal(system->molecules.count, 3);
    check_list(system->molecules, 0, "0 3");
    check_list(system->molecules, 2, "2");
    assert_string_equal(system->forces[0].name, "HarmonicBondForce");
    assert_string_equal(system->forces[1].name, "mine");
    assert_true(system->forces[1].group == 7 && system->periodic && system->periodic_cutoff == 0);
    hx_system_free(system);
}

TEST(centroids_are_weighted_and_their_first_groups_are_a_molecule) {
    hx_system *system = must_parse(four_atoms(
        "<Force type='CustomCentroidBondForce' version='3' groups='2' energy='distance(g1, g2)'><PerBondParameters/>"
        "<Groups><Group><Particle p='3' weight='3'/><Particle p='0' weight='1'/></Group><Group><Particle "
        "p='1'/></Group>"
        "<Group><Particle p='2'/></Group></Groups><Bonds><Bond g1='1' g2='2'/></Bonds></Force>"));
    const hx_centroid_force *force = &system->forces[0].centroids;
    check_list(force->groups, 0, "0 3");
    assert_memory_equal(force->weights, ((double[]){0.25, 0.75, 1, 1}), 4 * sizeof(double));
    check_list(system->molecules, 0, "0 1 3");
    hx_system_free(system);
}

TEST(exceptions_become_exclusions_and_a_pinned_grid_is_kept) {
    hx_system *system = must_parse(
        four_atoms(edited(nonbonded_xml, "alpha='0' nx='0' ny='0' nz='0'", "alpha='3.5' nx='11' ny='23' nz='8'")));
    const hx_nonbonded_force *force = &system->forces[system->nonbonded_index].nonbonded;
    check_list(force->exclusions, 0, "1 3");
    check_list(force->exclusions, 2, "");
    check_list(force->exclusions, 3, "0");
    assert_memory_equal(force->grid, ((int[]){11, 23, 8}), sizeof force->grid);
    assert_true(force->ewald_alpha == 3.5 && force->switch_distance < 0);
    hx_system_free(system);
}

TEST(an_ewald_sum_too_large_for_a_mesh_is_told_to_use_pme) {
    const char *force = edited(nonbonded_xml, "method='4' cutoff='1'", "method='3' cutoff='.05'");
    check_refused(four_atoms(force), HX_LIMIT_EXCEEDED, "so use PME");
}

TEST(an_atom_is_inert_only_if_it_is_so_on_both_sides) {
    static const char *const energies[] = {"g*sqrt(e1*e2)/r",
                                           "select(step(r - g), e1*e2, e1*e2*r)",
                                           "(e1 + e2)/r",
                                           "e1/r",
                                           "select(step(r - g), e1*e2, 1)",
                                           "(e1*e2)^g"};
    for (int i = 0; i < COUNT(energies); i++) {
        hx_system *system = must_parse(four_atoms(pair_force_xml(energies[i], "", "")));
        assert_memory_equal(system->forces[0].pairs.inert, ((bool[]){false, false, false, i < 2}), 4 * sizeof(bool));
        hx_system_free(system);
    }
}

TEST(barostats_say_which_axes_move) {
    const char *force = "<Force type='MonteCarloAnisotropicBarostat' version='1' frequency='9' temperature='300' "
                        "pressurex='1' pressurey='2' pressurez='5' scalex='0' scaley='1' scalez='1'/>";
    hx_system *system = must_parse(four_atoms(text_of("%s%s", force, nonbonded_xml)));
    const hx_barostat *found = &system->barostat;
    assert_true(found->kind == HX_BAROSTAT_ANISOTROPIC && found->frequency == 9 && found->pressure == 2);
    assert_true(!found->scales[0] && found->pressure_offsets[1] == 0 && found->pressure_offsets[2] == 3);
    hx_system_free(system);

    force = "<Force type='MonteCarloMembraneBarostat' version='1' frequency='9' temperature='300' pressure='1' "
            "surfaceTension='200' xymode='0' zmode='2'/>";
    system = must_parse(four_atoms(text_of("%s%s", force, nonbonded_xml)));
    found = &system->barostat;
    assert_true(found->kind == HX_BAROSTAT_MEMBRANE && found->surface_tension == 200);
    assert_true(found->couples_xy && found->keeps_volume && found->scales[1] && !found->scales[2]);
    hx_system_free(system);
}

TEST(all_that_is_lacking_is_named_in_one_message) {
    const char *forces =
        text_of("<Force type='CustomHbondForce'/><Force type='DrudeForce'/><Force type='CustomHbondForce'/>"
                "<Force type='HarmonicBondForce' version='9'/>%s%s%s",
                edited(nonbonded_xml, "Space='1'", "Space='0'"), barostat_xml, barostat_xml);
    check_refused(edited(four_atoms(forces), "<Particle mass='12'/>", "<Particle mass='0'><SymmetrySite/></Particle>"),
                  HX_UNSUPPORTED,
                  "support: SymmetrySite; CustomHbondForce; DrudeForce; HarmonicBondForce in XML version 9 (the newest "
                  "known is 2); NonbondedForce with includeDirectSpace off; more than one barostat");
    check_refused(four_atoms(repeated(nonbonded_xml, 2)), HX_UNSUPPORTED, "more than one NonbondedForce");
    check_refused(four_atoms(edited(barostat_xml, "/>", " rigidScaling='0'/>")), HX_UNSUPPORTED, "rigidScaling");
}

TEST(a_bad_value_is_named_with_its_line) {
    static const char *const cases[][3] = {
        {"q='-.5'", "q='nan'", "NonbondedForce: line 11, <Particle>: q is \"nan\", but must be a finite number"},
        {"q='-.5'", "q='0,5'", "q is \"0,5\""},
        {"q='-.5'", "q='0x10'", "q is \"0x10\""},
        {"q='-.5'", "", "the attribute q is missing"},
        {"eps='.5'", "eps='-.5'", "eps is \"-.5\", but must be zero or more"},
        {"p1='3'", "p1='4'", "line 12, <Exception>: p1 is \"4\", but must be the index of one of the 4 atoms"},
        {"p1='3'", "p1='1'", "line 13, <Exception>: the pair of atoms 0 and 1 is given twice"},
        {"p1='3'", "p1='0'", "p1 and p2 are both atom 0"},
        {"exception='1'", "exception='2'", "one of the 2 exceptions"},
        {"parameter='lambda'", "parameter='mu'", "\"mu\" is not one of the force's global parameters"},
        {"<Particle q='0' sig='1' eps='0'/>", "", "the force has 3 particles, but the System has 4 atoms"},
        {"Function='0' switchingDistance='.8'", "Function='1' switchingDistance='1'", "below the cutoff"},
        {"mass='12'", "mass='-1'", "line 4, <Particle>: mass is \"-1\""},
        {"<A x='3' y='0'", "<A x='3' y='1'", "no reduced form"},
        {"</Exceptions>", "</Exception>", "line 13: this is not the XML of an OpenMM System: mismatched tag"},
        {"<System ", "<!DOCTYPE a [<!ENTITY b 'c'>]><System ", "DOCTYPE"},
    };
    const char *xml = four_atoms(nonbonded_xml);
    for (int i = 0; i < COUNT(cases); i++)
        check_refused(edited(xml, cases[i][0], cases[i][1]), HX_BAD_INPUT, cases[i][2]);
    check_refused(edited(xml, "cutoff='1'", "cutoff='1.6'"), HX_BOX_TOO_SMALL, "less than twice the cutoff of 1.6 nm");
    check_refused(edited(xml, "<A x='3'", "<A x='1e30'"), HX_LIMIT_EXCEEDED, "PME grid");
    check_refused(four_atoms(barostat_xml), HX_BAD_INPUT, "none of its forces is periodic");
    const char *pairs = pair_force_xml("r", "", "");
    check_refused(four_atoms(text_of("%s%s", pairs, edited(pairs, "default='1'", "default='2'"))), HX_BAD_INPUT,
                  "the default of g is 2 here, but 1 earlier");
    check_refused(system_xml(particles_xml((int[]){1, 0}, 2), "<Constraint p1='0' p2='1' d='1'/>", ""), HX_BAD_INPUT,
                  "atom 1 has no mass");
}

TEST(a_file_cut_anywhere_is_refused) {
    const char *xml = four_atoms(nonbonded_xml);
    for (int size = (int)(strstr(xml, "<Periodic") - xml); size < (int)strlen(xml) - 1; size++)
        check_refused(text_of("%.*s", size, xml), HX_BAD_INPUT, "truncated");
    check_refused(repeated("<a>", 500000), HX_BAD_INPUT, "nested");
}

TEST(a_file_saved_by_another_editor_is_read) {
    const char *xml = four_atoms(nonbonded_xml);
    hx_system_free(must_parse(text_of("\xef\xbb\xbf%s", xml)));
    check_refused(text_of("\r\n\n %s", edited(xml, "mass='12'", "mass=''")), HX_BAD_INPUT, "line 6, <Particle>");
}

TEST(the_atom_limit_is_named) {
    hx_model_limits limits = hx_default_model_limits;
    limits.atoms = 3;
    const char *xml = four_atoms("");
    hx_system *system;
    hx_error error;
    check_failure(hx_system_parse(xml, strlen(xml), &limits, &system, &error), &error, HX_LIMIT_EXCEEDED,
                  "4 atoms are past the limit of 3");
}

TEST(a_state_gives_its_frame) {
    hx_frame *frame;
    hx_error error;
    assert_int_equal(hx_frame_parse(state_xml, strlen(state_xml), &hx_default_model_limits, &frame, &error), HX_OK);
    assert_int_equal(frame->atom_count, 2);
    assert_memory_equal(frame->positions, ((double[]){1, 2, 3, -0.5, 0, 1e-3}), 6 * sizeof(double));
    assert_true(frame->velocities[5] == 9 && frame->has_box && frame->box.vectors[1][0] == 1);
    assert_true(frame->parameter_count == 2 && frame->parameters[0].default_value == 0.25);
    assert_string_equal(frame->parameters[0].name, "lambda");
    frame->positions[4] = NAN;
    check_failure(hx_check_finite_vectors(frame->positions, 2, "positions", &error), &error, HX_BAD_INPUT,
                  "positions: y of atom 1 is NaN");
    hx_frame_free(frame);
    check_state_refused(edited(state_xml, "z='1e-3'", "z='NaN'"), "line 5, <Position>: z is \"NaN\"");
    check_state_refused(edited(state_xml, "<Velocity x='4' y='5' z='6'/>", ""), "1 velocities for 2 positions");
    check_state_refused("<State type='State' version='1'/>", "getPositions=True");
}

TEST(a_file_of_the_wrong_kind_gets_advice) {
    check_refused(state_xml, HX_BAD_INPUT, "give the System first and the State second");
    check_state_refused(four_atoms(""), "give the System first and the State second");
    check_state_refused("TITLE     ligand\nHETATM    1  C1  UNK     1",
                        "a PDB file, not a serialized OpenMM State. Load");
    check_state_refused("OpenMM Binary Checkpoint\n", "a binary OpenMM checkpoint");
    check_state_refused("\x89HDF\r\n", "openmmtools checkpoint");
    check_state_refused(" \n", "empty");
    check_refused("<ForceField><AtomTypes/></ForceField>", HX_BAD_INPUT, "XML of a ForceField, not a serialized");
}

TEST(messages_are_always_text) {
    hx_error error;
    hx_fail(&error, HX_BAD_INPUT, "%s", "\xce\xbb \xce \x1b[2J \xed\xa0\x80 \xf0\x9f");
    assert_string_equal(error.message, "\xce\xbb ? ?[2J ??? ??");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constraints_are_sorted_by_solver),
        cmocka_unit_test(bonds_make_molecules_and_angles_do_not),
        cmocka_unit_test(centroids_are_weighted_and_their_first_groups_are_a_molecule),
        cmocka_unit_test(exceptions_become_exclusions_and_a_pinned_grid_is_kept),
        cmocka_unit_test(an_ewald_sum_too_large_for_a_mesh_is_told_to_use_pme),
        cmocka_unit_test(an_atom_is_inert_only_if_it_is_so_on_both_sides),
        cmocka_unit_test(barostats_say_which_axes_move),
        cmocka_unit_test(all_that_is_lacking_is_named_in_one_message),
        cmocka_unit_test(a_bad_value_is_named_with_its_line),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(a_file_saved_by_another_editor_is_read),
        cmocka_unit_test(the_atom_limit_is_named),
        cmocka_unit_test(a_state_gives_its_frame),
        cmocka_unit_test(a_file_of_the_wrong_kind_gets_advice),
        cmocka_unit_test(messages_are_always_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
