/* Finding a ladder's motions, cutting its molecules out, and biasing them. */
#include "case_files.h"
#include "check.h"
#include "engine/engine.h"
#include "model/subsystem.h"
#include "sampling/enhancement.h"
#include "sampling/scout/scout_system.h"

#include <stdlib.h>
#include <string.h>

static hx_case open_case(const char *name) {
    char folder[512];
    (void)snprintf(folder, sizeof folder, "%s/%s", HREX_CASES, name);
    hx_case loaded = {0};
    assert_ok(hx_case_open(folder, &loaded, &error));
    return loaded;
}

static hx_motions motions_of(const hx_case *loaded) {
    const hx_motion_search search = {
        .states = loaded->ladder.states, .state_count = loaded->ladder.count, .positions = loaded->frame->positions};
    hx_motions motions;
    assert_ok(hx_find_motions(&search, &motions, &error));
    return motions;
}

/* Each motion as its kind's first letter and its two middle atoms; a 2 follows where half a turn changes nothing. */
static void assert_motions(const hx_motions *motions, const char *expected) {
    char text[1024] = "";
    for (const hx_motion *motion = motions->items; motion < motions->items + motions->count; motion++)
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), "%s%c%d-%d%s", text[0] ? " " : "",
                       hx_motion_kind_name(motion->kind)[0], motion->atoms[1], motion->atoms[2],
                       motion->kind == HX_MOTION_TORSION && motion->scale == 2 ? "/2" : "");
    assert_string_equal(text, expected);
}

static void real_ladders_have_their_motions(void **unused) {
    (void)unused;
    const char *const expected[][2] = {
        /* The dichlorophenyl, two amides with their bonds to the rings, the cyclobutyl's bond, and its pucker. */
        {"rbfe-vacuum", "t4-9/2 t9-11 t11-13 t17-20 t20-22 t22-32 r33-34"},
        {"rbfe-solvent", "t4-9/2 t9-11 t11-13 t17-20 t20-22 t22-1755 r1756-1757"},
        {"alanine-rest2", "t4-6 t6-8 t8-14 t14-16"},
        {"hydration", "t5-6/2"},
        {"alanine-umbrella", ""},
        {"alanine-vacuum", ""}, /* a ladder of temperatures */
    };
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        hx_case loaded = open_case(expected[i][0]);
        const hx_motions motions = motions_of(&loaded);
        assert_motions(&motions, expected[i][1]);
        hx_case_close(&loaded);
    }
}

/* TYK2's pyridine turns about either of its two bonds, with the other's amide. Its dichlorophenyl and phenol's ring
 * have two sides that are alike, and its cyclobutyl is not flat. */
static void only_flat_rings_with_unlike_sides_flip(void **unused) {
    (void)unused;
    hx_case loaded = open_case("rbfe-vacuum");
    const hx_motions motions = motions_of(&loaded);
    hx_case_close(&loaded);
    assert_int_equal(motions.flip_count, 2);
    const int32_t pivots[] = {13, 17};
    for (int i = 0; i < 2; i++) {
        const hx_flip *flip = &motions.flips[i].flip;
        const int32_t *bond = motions.items[motions.flips[i].torsion].atoms + 1;
        assert_int_equal(flip->pivot, pivots[i]);
        assert_true(bond[0] == flip->pivot || bond[1] == flip->pivot);
        assert_int_equal(flip->far[0], flip->far[1]);
        for (int k = 0; k < flip->atom_count; k++)
            assert_int_not_equal(flip->atoms[k], bond[0] + bond[1] - flip->pivot);
    }
    loaded = open_case("hydration");
    assert_int_equal(motions_of(&loaded).flip_count, 0);
    hx_case_close(&loaded);
}

/* ---- Made-up molecules: X-A-B-Y in a plane, with a hydrogen on each of A and B that has a mass for one ---- */

typedef struct {
    double masses[2], length; /* of A and B, and between them */
    double hydrogen_masses[2];
    const char *motions;
} planar_molecule;

static char *molecule_xml(const planar_molecule *molecule) {
    char *xml = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&xml, &size);
    (void)fprintf(
        out,
        "<System type='System' version='1'><PeriodicBoxVectors><A x='2' y='0' z='0'/><B x='0' y='2' z='0'/>"
        "<C x='0' y='0' z='2'/></PeriodicBoxVectors><Particles><Particle mass='35'/><Particle mass='%g'/>"
        "<Particle mass='%g'/><Particle mass='35'/><Particle mass='%g'/><Particle mass='%g'/></Particles>"
        "<Constraints/><Forces><Force type='CustomBondForce' version='3' energy='(1+g)*1e5*(r-d)^2'>"
        "<GlobalParameters><Parameter name='g' default='0'/></GlobalParameters>"
        "<PerBondParameters><Parameter name='d'/></PerBondParameters><Bonds><Bond p1='0' p2='1' param1='.17'/>"
        "<Bond p1='1' p2='2' param1='%g'/><Bond p1='2' p2='3' param1='.17'/>",
        molecule->masses[0], molecule->masses[1], molecule->hydrogen_masses[0], molecule->hydrogen_masses[1],
        molecule->length);
    for (int end = 0; end < 2; end++)
        if (molecule->hydrogen_masses[end] > 0)
            (void)fprintf(out, "<Bond p1='%d' p2='%d' param1='.105'/>", 1 + end, 4 + end);
    (void)fprintf(out, "</Bonds></Force></Forces></System>");
    (void)fclose(out);
    return xml;
}

/* Searches a ladder that takes the System's one global from 0 to 1, and frees `xml`. */
static hx_status find_in_xml(char *xml, hx_motion_search search, hx_motions *motions, hx_error *failure) {
    hx_system *system = NULL;
    hx_state *states[2];
    assert_ok(hx_system_parse(xml, strlen(xml), &hx_default_model_limits, &system, &error));
    for (int k = 0; k < 2; k++)
        assert_ok(hx_state_create(system, 300, 0, (double[]){k}, &states[k], &error));
    search.states = states;
    search.state_count = 2;
    const hx_status status = hx_find_motions(&search, motions, failure);
    hx_state_free(states[0]);
    hx_state_free(states[1]);
    hx_system_free(system);
    free(xml);
    return status;
}

static const double planar_positions[] = {-0.09, 0.14,  0, 0,     0,     0, 0.14, 0,    0,
                                          0.23,  -0.14, 0, -0.05, -0.09, 0, 0.19, 0.09, 0};

static hx_status find_in(const planar_molecule *molecule, const int32_t given[4], hx_motions *motions,
                         hx_error *failure) {
    const hx_motion_search search = {
        .positions = planar_positions, .given_count = given != NULL, .given = (const int32_t(*)[4])given};
    return find_in_xml(molecule_xml(molecule), search, motions, failure);
}

static const planar_molecule alkene = {{12.011, 12.011}, 0.137, {1.008, 1.008}, ""};

static void double_bonds_have_no_motion(void **unused) {
    (void)unused;
    const planar_molecule molecules[] = {
        alkene,
        {{9.995, 9.995}, 0.134, {3.024, 3.024}, ""},       /* the same, with heavy hydrogens */
        {{12.011, 14.007}, 0.131, {1.008, 0}, ""},         /* an imine */
        {{12.011, 12.011}, 0.146, {1.008, 1.008}, "t1-2"}, /* a diene's single bond */
        {{9.995, 11.991}, 0.1335, {3.024, 3.024}, "t1-2"}, /* an amide, whose nitrogen is left with a carbon's mass */
        {{12.011, 15.999}, 0.132, {1.008, 0}, "t1-2"},     /* an ester */
    };
    for (size_t i = 0; i < sizeof molecules / sizeof *molecules; i++) {
        hx_motions motions;
        assert_ok(find_in(&molecules[i], NULL, &motions, &error));
        assert_motions(&motions, molecules[i].motions);
    }
}

static void given_torsions_are_taken_or_refused(void **unused) {
    (void)unused;
    hx_motions motions;
    hx_error failure;
    assert_ok(find_in(&alkene, (int32_t[]){4, 1, 2, 3}, &motions, &error));
    assert_motions(&motions, "t1-2");
    const int32_t thrice[][4] = {{4, 1, 2, 3}, {3, 2, 1, 4}, {4, 1, 2, 3}};
    const hx_motion_search search = {.positions = planar_positions, .given_count = 3, .given = thrice};
    assert_ok(find_in_xml(molecule_xml(&alkene), search, &motions, &error));
    assert_motions(&motions, "t1-2");
    assert_int_equal(find_in(&alkene, (int32_t[]){0, 2, 1, 3}, &motions, &failure), HX_BAD_INPUT);
    assert_non_null(strstr(failure.message, "0-2-1-3 is not a chain"));
    assert_int_equal(find_in(&alkene, (int32_t[]){0, 1, 2, 6}, &motions, &failure), HX_BAD_INPUT);
    assert_non_null(strstr(failure.message, "atom 6"));
}

/* A System up to the end of its last particle. */
static void print_oxygens(int count, FILE *out) {
    (void)fprintf(out, "<System type='System' version='1'><PeriodicBoxVectors><A x='2' y='0' z='0'/>"
                       "<B x='0' y='2' z='0'/><C x='0' y='0' z='2'/></PeriodicBoxVectors><Particles>");
    for (int atom = 0; atom < count; atom++)
        (void)fprintf(out, "<Particle mass='16'/>");
}

/* Every path from a loose end into the knot would have to be tried to see that it closes no ring. */
static void a_dense_network_is_left_out(void **unused) {
    (void)unused;
    enum { KNOT = 17, ATOMS = 2 * KNOT };
    char *xml = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&xml, &size);
    print_oxygens(ATOMS, out);
    (void)fprintf(out, "</Particles><Constraints/><Forces><Force type='CustomBondForce' version='3' "
                       "energy='(1+g)*1e5*(r-0.2)^2'><GlobalParameters><Parameter name='g' default='0'/>"
                       "</GlobalParameters><PerBondParameters/><Bonds>");
    for (int atom = KNOT; atom < ATOMS; atom++) {
        (void)fprintf(out, "<Bond p1='%d' p2='%d'/>", atom - KNOT, atom);
        for (int other = KNOT; other < atom; other++)
            (void)fprintf(out, "<Bond p1='%d' p2='%d'/>", other, atom);
    }
    (void)fprintf(out, "</Bonds></Force></Forces></System>");
    (void)fclose(out);
    static const double positions[3 * ATOMS];
    hx_motions motions;
    assert_ok(find_in_xml(xml, (hx_motion_search){.positions = positions}, &motions, &error));
    assert_int_equal(motions.count, 0);
    assert_int_equal(motions.left_out, 1);
}

/* ---- A chain of four beside free atoms, and one more force with the global g ---- */

#define GLOBAL_G "<GlobalParameters><Parameter name='g' default='0'/></GlobalParameters>"
#define TORSION(energy, globals)                                                                                       \
    "<Force type='CustomTorsionForce' version='3' energy='" energy "'>" globals                                        \
    "<PerTorsionParameters/><Torsions><Torsion p1='0' p2='1' p3='2' p4='3'/></Torsions></Force>"
#define FIXED_TORSION(energy) TORSION(energy, "<GlobalParameters/>")
#define ALSO_OF_FREE_ATOMS                                                                                             \
    "<Force type='HarmonicBondForce' version='2'><Bonds><Bond p1='0' p2='3' d='1' k='1'/>"                             \
    "<Bond p1='4' p2='5' d='1' k='1'/></Bonds></Force>"
#define GYRATION                                                                                                       \
    "<Force type='RGForce' version='0'><Particles><Particle index='0'/><Particle index='3'/></Particles></Force>"
#define COLLECTIVE(energy, x, y)                                                                                       \
    "<Force type='CustomCVForce' version='0' energy='" energy "'>" GLOBAL_G                                            \
    "<CollectiveVariables><CollectiveVariable name='x'>" x "</CollectiveVariable><CollectiveVariable name='y'>" y      \
    "</CollectiveVariable></CollectiveVariables><Functions/></Force>"
#define IMPLICIT_SOLVENT(energy)                                                                                       \
    "<Force type='CustomGBForce' version='2' method='0' cutoff='1'>" GLOBAL_G                                          \
    "<PerParticleParameters/><ComputedValues><Value name='I' expression='1/r' type='2'/></ComputedValues>"             \
    "<EnergyTerms><Term expression='" energy "' type='0'/></EnergyTerms><Particles><Particle/><Particle/><Particle/>"  \
    "<Particle/><Particle/><Particle/></Particles><Exclusions/><Functions/></Force>"

static char *chain_xml(int atom_count, const char *force) {
    char *xml = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&xml, &size);
    print_oxygens(atom_count, out);
    (void)fprintf(out,
                  "</Particles><Constraints><Constraint p1='0' p2='1' d='.166'/><Constraint p1='1' p2='2' d='.14'/>"
                  "<Constraint p1='2' p2='3' d='.166'/></Constraints><Forces>%s</Forces></System>",
                  force);
    (void)fclose(out);
    return xml;
}

static void a_ladder_acts_through_collective_variables_and_implicit_solvent(void **unused) {
    (void)unused;
    const char *const expected[][2] = {
        {COLLECTIVE("g*x", FIXED_TORSION("cos(theta)"), GYRATION), "t1-2"},
        {COLLECTIVE("g*(y-0.1)^2", FIXED_TORSION("theta"), GYRATION), "t1-2"}, /* a restraint that is released */
        {COLLECTIVE("x", TORSION("g*cos(theta)", GLOBAL_G), GYRATION), "t1-2"},
        {COLLECTIVE("y", TORSION("g*cos(theta)", GLOBAL_G), GYRATION), ""},
        {COLLECTIVE("x+50*(y-g)^2", FIXED_TORSION("cos(theta)"), GYRATION), ""}, /* umbrellas */
        {COLLECTIVE("x", TORSION("-cos(theta-g)", GLOBAL_G), GYRATION), ""},
        {IMPLICIT_SOLVENT("g*I"), "t1-2"},
        {IMPLICIT_SOLVENT("I"), ""},
    };
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        hx_motions motions;
        const hx_motion_search search = {.positions = planar_positions};
        assert_ok(find_in_xml(chain_xml(6, expected[i][0]), search, &motions, &error));
        assert_motions(&motions, expected[i][1]);
    }
}

static hx_system *chain_with(int atom_count, const char *force) {
    char *xml = chain_xml(atom_count, force);
    hx_system *system = NULL;
    assert_ok(hx_system_parse(xml, strlen(xml), &hx_default_model_limits, &system, &error));
    free(xml);
    return system;
}

static void a_complex_that_switches_keeps_its_twins(void **unused) {
    (void)unused;
    enum { ATOMS = 10001 };
    static double positions[3 * ATOMS];
    memcpy(positions, planar_positions, sizeof planar_positions);
    hx_system *system = chain_with(ATOMS, TORSION("g*cos(theta)", GLOBAL_G));
    hx_state *states[2];
    for (int k = 0; k < 2; k++)
        assert_ok(hx_state_create(system, 300, 0, (double[]){k}, &states[k], &error));
    const hx_motion_search search = {.states = states, .state_count = 2, .positions = positions};
    hx_run_spec spec = hx_run_spec_default(states, 2);
    spec.iterations = 1000;
    for (int switches = 0; switches < 2; switches++) {
        hx_enhancement chosen;
        spec.options.switch_time = switches;
        assert_ok(hx_enhancement_choose(&spec, &search, 100, &chosen, &error));
        assert_int_equal(chosen.twins.count, 2);
        assert_int_equal(chosen.most_bridges, switches ? 0 : 3);
        assert_int_equal(chosen.twins_give_way, !switches);
    }
    hx_state_free(states[0]);
    hx_state_free(states[1]);
    hx_system_free(system);
}

/* ---- Energies ---- */

static double energy_of(const hx_state *state, const double *positions) {
    hx_device *device = NULL;
    hx_context *context = NULL;
    hx_query query = {.energy = &(double){0}};
    const hx_replica_data frame = {.positions = (double *)positions, .box = state->system->default_box};
    assert_ok(hx_device_open("cpu", &(hx_device_options){.threads = 1}, &device, &error));
    assert_ok(hx_context_open(device, state->system, &(hx_context_options){.precision = HX_PRECISION_DOUBLE}, &context,
                              &error));
    assert_ok(hx_context_add_state(context, state, &query.state, &error));
    assert_ok(hx_context_add_replica(
        context, query.state, &(hx_dynamics){.timestep = 0.002, .constraint_tolerance = 1e-5}, &query.replica, &error));
    assert_ok(hx_context_write(context, query.replica, &frame, &error));
    assert_ok(hx_context_evaluate(context, &query, 1, &error));
    assert_ok(hx_context_finish(context, &error));
    hx_context_close(context);
    hx_device_close(device);
    return *query.energy;
}

static void a_ligand_cut_out_of_water_is_the_vacuum_leg(void **unused) {
    (void)unused;
    hx_case solvent = open_case("rbfe-solvent"), vacuum = open_case("rbfe-vacuum");
    const hx_motions motions = motions_of(&solvent);
    hx_scout_system scout;
    assert_ok(hx_scout_system_open(solvent.system, &motions, solvent.frame->positions, &scout, &error));
    assert_int_equal(scout.biased->atom_count, vacuum.system->atom_count);
    assert_int_equal(scout.biased->constraints.count, vacuum.system->constraints.count);
    for (int32_t k = 0; k < solvent.ladder.count; k += 3) {
        hx_state *state = NULL;
        assert_ok(hx_scout_state(&scout, solvent.ladder.states[k], NULL, &state, &error));
        assert_near(energy_of(state, scout.positions), energy_of(vacuum.ladder.states[k], scout.positions), 1e-8);
        hx_state_free(state);
    }
    hx_scout_system_close(&scout);
    hx_case_close(&solvent);
    hx_case_close(&vacuum);
}

/* The chain is trans, so cos(theta) is -1. */
static void a_cut_out_keeps_a_collective_force_whose_terms_it_has(void **unused) {
    (void)unused;
    const struct {
        const char *force;
        double energy;
    } expected[] = {
        {COLLECTIVE("g*x^3", FIXED_TORSION("2*cos(theta)"), GYRATION), -24},
        {COLLECTIVE("x*y", TORSION("g*cos(theta)", GLOBAL_G), FIXED_TORSION("5")), -15},
        {COLLECTIVE("x+y", FIXED_TORSION("cos(theta)"), ALSO_OF_FREE_ATOMS), 0},
        {COLLECTIVE("x+y", FIXED_TORSION("cos(theta)"), GYRATION), 0},
    };
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        hx_system *system = chain_with(6, expected[i].force), *part = NULL;
        hx_state *state = NULL, *of_part = NULL;
        assert_ok(hx_state_create(system, 300, 0, (double[]){3}, &state, &error));
        assert_ok(hx_subsystem_make(system, (int32_t[]){0, 1, 2, 3}, 4, &part, &error));
        assert_ok(hx_subsystem_state(part, state, &of_part, &error));
        assert_near(energy_of(of_part, planar_positions), expected[i].energy, 1e-9);
        hx_state_free(of_part);
        hx_state_free(state);
        hx_system_free(part);
        hx_system_free(system);
    }
}

static double some_waves(int motion, double angle) {
    return motion + 20 * cos(2 * angle + motion) - 3 * sin(5 * angle) + 0.5 * cos(16 * angle - 1);
}

static void a_bias_adds_its_curves_and_no_bias_nothing(void **unused) {
    (void)unused;
    hx_case loaded = open_case("rbfe-solvent");
    hx_motions motions = motions_of(&loaded);
    motions.items[2] = (hx_motion){HX_MOTION_CHAIR, {4, 9, 11, 13, 18, 17}, 2.0 / 3, 0};
    const double *positions = loaded.frame->positions;
    hx_curve curves[HX_MOST_MOTIONS];
    double expected = 0;
    for (int m = 0; m < motions.count; m++) {
        for (int point = 0; point < HX_CURVE_POINTS; point++)
            curves[m].at[point] = some_waves(m, hx_curve_angle(point));
        expected += some_waves(m, hx_motion_value(&motions.items[m], positions, &loaded.system->default_box));
    }
    hx_system *biased = NULL;
    hx_state *with = NULL, *without = NULL;
    assert_ok(hx_system_with_bias(loaded.system, &motions, &biased, &error));
    assert_ok(hx_state_with_bias(loaded.ladder.states[4], biased, &motions, curves, &with, &error));
    assert_ok(hx_state_with_bias(with, biased, &motions, NULL, &without, &error));
    const double own = energy_of(loaded.ladder.states[4], positions);
    assert_near(energy_of(without, positions), own, 0);
    assert_near(energy_of(with, positions), own + expected, 1e-7);
    hx_state_free(with);
    hx_state_free(without);
    hx_system_free(biased);
    hx_case_close(&loaded);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_ladders_have_their_motions),
        cmocka_unit_test(only_flat_rings_with_unlike_sides_flip),
        cmocka_unit_test(double_bonds_have_no_motion),
        cmocka_unit_test(given_torsions_are_taken_or_refused),
        cmocka_unit_test(a_dense_network_is_left_out),
        cmocka_unit_test(a_ladder_acts_through_collective_variables_and_implicit_solvent),
        cmocka_unit_test(a_complex_that_switches_keeps_its_twins),
        cmocka_unit_test(a_ligand_cut_out_of_water_is_the_vacuum_leg),
        cmocka_unit_test(a_cut_out_keeps_a_collective_force_whose_terms_it_has),
        cmocka_unit_test(a_bias_adds_its_curves_and_no_bias_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
