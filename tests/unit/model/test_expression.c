#include "checks.h"

#include <stdlib.h>

enum { SEEDS = 1500 };

static const point somewhere = {.x = 2, .y = 3, .z = -0.5, .a = 4, .b = 0, .g = 6};

static outcome outcome_at(const char *energy, point at) {
    hx_system *system = must_parse(expression_xml(energy));
    const outcome result = evaluate(system, at);
    hx_system_free(system);
    return result;
}

static void check_at(const char *energy, point at, double value, double derivative_in_x) {
    const outcome found = outcome_at(energy, at);
    check_near(found.energy, value, 1e-14, energy);
    check_near(found.derivatives[0], derivative_in_x, 1e-14, energy);
}

static void check(const char *energy, double value, double derivative_in_x) {
    check_at(energy, somewhere, value, derivative_in_x);
}

static int times_printed(const char *energy, const char *code) {
    hx_system *system = must_parse(expression_xml(energy));
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    hx_formula_print(system->forces[0].terms.formula, out);
    fclose(out);
    int count = 0;
    for (const char *at = text; (at = strstr(at, code)); at++)
        count++;
    free(text);
    hx_system_free(system);
    return count;
}

TEST(operators_bind_as_in_openmm) {
    check("-x^2", -4, -4);
    check("x^y^2", 512, 9 * 256);
    check("x^-1*y", 1.5, -0.75);
    check("12/x/y", 2, -1);
    check("1-x-y", -4, -1);
    check("y*-x + --x", -4, -2);
    check(" 1.e1 + .5E-1*x&#10;\t", 10.1, 0.05);
    check("step(b) + 2*delta(b) + 4*step(z) + 8*delta(z) + cube(x)", 11, 12);
}

TEST(a_definition_sees_those_after_it) {
    check("u*v; u = v + 1; v = x;", 6, 5);
    check("u; u = 5*u; u = x;;", 10, 5);
    check("g*x; g = 1.0; unused = nonsense", 2, 1);
    check("a; a = a*x", 8, 4);
    check_refused(expression_xml("v; u = x; v = u"), HX_BAD_INPUT, "\"u\" must come after its use");
}

TEST(a_branch_not_taken_leaks_no_nan) {
    check("select(b, sqrt(-x)/b, x^2)", 4, 4);
    check("y*select(step(x - b), x, (x/b)^12 - (x/b)^6)", 6, 3);
    check("select(delta(b), x, log(b*x))^2", 4, 4);
    check("min(x, x/b) + max(x, -x/b)", 4, 2);
}

TEST(powers_are_finite_at_zero) {
    check_at("(x/a)^g", (point){.a = 4, .g = 6}, 0, 0);
    check_at("(x/a)^g", (point){.a = 4, .g = 2.5}, 0, 0);
    check_at("(x/a)^g", (point){.a = 4, .g = 1}, 0, 0.25);
    check_at("x^1.5 + x^2 + x^1", (point){0}, 0, 1);
    check_at("sqrt(x^2)", (point){.x = -3}, 3, -1);
    check_at("x^g", (point){.x = -2, .g = 3}, -8, 12);
}

TEST(tables_round_clamp_and_interpolate) {
    check("steps(0.4) + 10*steps(0.5) + 100*steps(x + 7) + 1000*steps(-x)", 3413, 0);
    check("grid(x, 0) + 10*grid(b, 1) + 100*grid(9, b)", 343, 0);
    check("curve(x/4)", 0.6875, 1.125 / 4); /* 1.5 t - 0.5 t^3 */
    check("curve(x)", 0, -1.5);
    check("curve(x + 0.01) + curve(-0.01*x)", 0, 0);
    check("wave(x - 9)", 3, 0);
    check("wave(x + 2)", 0, 3);
    check("surface(x/4, y)", 0.6875 * 2.5, 1.125 / 4 * 2.5);
}

TEST(random_expressions_keep_their_value) {
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        const sample drawn = random_expression(seed);
        check_near(outcome_at(drawn.text, drawn.at).energy, drawn.value, 1e-10, drawn.text);
    }
}

TEST(derivatives_match_finite_differences) {
    const double step = 1e-7;
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        const sample drawn = random_expression(seed);
        hx_system *system = must_parse(expression_xml(drawn.text));
        for (int axis = 0; axis < 3; axis++) {
            point ahead = drawn.at, behind = drawn.at;
            *(double *[]){&ahead.x, &ahead.y, &ahead.z}[axis] += step;
            *(double *[]){&behind.x, &behind.y, &behind.z}[axis] -= step;
            const double rise = evaluate(system, ahead).energy - evaluate(system, behind).energy;
            check_near(evaluate(system, drawn.at).derivatives[axis], rise / (2 * step), 1e-5, drawn.text);
        }
        hx_system_free(system);
    }
}

TEST(batches_give_the_same_bits) {
    for (int index = 0; index < PRINTED_COUNT; index++) {
        const sample drawn = printed_expression(index);
        hx_system *system = must_parse(expression_xml(drawn.text));
        const hx_formula *formula = system->forces[0].terms.formula;
        const int count = 1 + index % HX_FORMULA_BATCH;
        double measures[3][HX_FORMULA_BATCH] = {{0}}, parameters[2][HX_FORMULA_BATCH] = {{0}};
        double energies[HX_FORMULA_BATCH], derivatives[3][HX_FORMULA_BATCH] = {{0}};
        outcome expected[HX_FORMULA_BATCH];
        for (int item = 0; item < count; item++) {
            point at = drawn.at;
            at.x += 1e-9 * item;
            double own[3] = {0};
            measures_at(system, at, own);
            for (int m = 0; m < 3; m++)
                measures[m][item] = own[m];
            parameters[0][item] = at.a;
            parameters[1][item] = at.b += 1e-9 * item;
            expected[item] = evaluate(system, at);
        }
        double *scratch = malloc(hx_formula_scratch_size(formula) * sizeof energies);
        const hx_formula_inputs inputs = {(double *)measures, (double *)parameters, &drawn.at.g};
        hx_formula_evaluate_batch(formula, &inputs, count, energies, (double *)derivatives, scratch);
        for (int item = 0; item < count; item++) {
            const outcome found = outcome_of(
                system, energies[item], (double[]){derivatives[0][item], derivatives[1][item], derivatives[2][item]});
            assert_memory_equal(&found, &expected[item], sizeof found);
        }
        free(scratch);
        hx_system_free(system);
    }
}

TEST(printed_code_is_lean) {
    const char *lennard_jones = "4*a*((b/x)^12 - (b/x)^6) + a/x + x/3";
    assert_int_equal(times_printed(lennard_jones, "hx_div"), 1);
    assert_int_equal(times_printed(lennard_jones, "hx_pow"), 0);
    assert_in_range(times_printed(lennard_jones, "const real"), 1, 24);
    assert_int_equal(times_printed("(a + x^6)^(1/6) + x^(-3/2) + y^(2/3)", "hx_pow"), 0);
    assert_int_equal(times_printed("x^a", "hx_pow"), 1);
    assert_int_equal(times_printed("exp(x*y) + a*exp(y*x)", "hx_exp"), 1);
    assert_int_equal(times_printed("x*(0.1 + 0.2)", "(real)0.30000000000000004"), 2);
}

TEST(a_formula_knows_the_globals_that_it_reads) {
    const char *energies[] = {"g*x", "0*g + x", "g*x; g = 2"};
    for (int i = 0; i < COUNT(energies); i++) {
        hx_system *system = must_parse(expression_xml(energies[i]));
        assert_int_equal(hx_formula_reads_global(system->forces[0].terms.formula, 0), i == 0);
        hx_system_free(system);
    }
}

TEST(shared_and_long_expressions_stay_cheap) {
    check(text_of("u%s; u = x", repeated("; u = (u*u)/(u + u) + u/2", 400)), 2, 1); /* 5^400 leaves as a tree */
    check(text_of("x%s", repeated("+y+x", 15000)), 75002, 15001);
    check(text_of("u^2%s; u = x", repeated("; u = (u^1.5)^(2/3)", 3000)), 4, 4);
}

TEST(limits_are_named) {
    check_refused(expression_xml(repeated("(", 30000)), HX_LIMIT_EXCEEDED, "limit of 200 levels");
    check_refused(expression_xml(repeated("-", 30000)), HX_LIMIT_EXCEEDED, "limit of 200 levels");
    check_refused(expression_xml(repeated("x^", 30000)), HX_LIMIT_EXCEEDED, "limit of 200 levels");
    check_refused(expression_xml(repeated("x+", 40000)), HX_LIMIT_EXCEEDED, "limit of 65536");
    check_refused(expression_xml(text_of("u%s;u=x*y*z", repeated(";u=surface(u,u)", 3000))), HX_LIMIT_EXCEEDED,
                  "limit of 100000 operations");
}

TEST(mistakes_are_named) {
    static const char *const cases[][2] = {
        {"", "CustomExternalForce: line 7, energy: expected a value at the end"},
        {"x*(y+1", "expected \")\" at the end of \"x*(y+1\""},
        {"x**2", "expected a value before \"*2\""},
        {"2x", "expected an operator before \"x\""},
        {"1.2.3", "expected a finite number"},
        {"1e999", "expected a finite number"},
        {"k_spring*x; k_sprng = 1", "unknown variable \"k_spring\"; the nearest is \"k_sprng\""},
        {"ln(x)", "unknown function \"ln\""},
        {"min(x)", "min takes 2 arguments, not 1"},
        {"sin(x,x,x,x,x,x,x,x,x,x,x,x,x,x)", "sin takes 1 argument, not 14"},
        {"x; y + 1", "must read name = value"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        check_refused(expression_xml(cases[i][0]), HX_BAD_INPUT, cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_openmm),
        cmocka_unit_test(a_definition_sees_those_after_it),
        cmocka_unit_test(a_branch_not_taken_leaks_no_nan),
        cmocka_unit_test(powers_are_finite_at_zero),
        cmocka_unit_test(tables_round_clamp_and_interpolate),
        cmocka_unit_test(random_expressions_keep_their_value),
        cmocka_unit_test(derivatives_match_finite_differences),
        cmocka_unit_test(batches_give_the_same_bits),
        cmocka_unit_test(printed_code_is_lean),
        cmocka_unit_test(a_formula_knows_the_globals_that_it_reads),
        cmocka_unit_test(shared_and_long_expressions_stay_cheap),
        cmocka_unit_test(limits_are_named),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
