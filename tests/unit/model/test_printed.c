/* The code that print_formulas.c wrote, against the bytecode. */
#include "checks.h"

double run_double(int index, const double *measure, const double *parameter, const double *global, const double *tables,
                  double *derivative);
float run_single(int index, const float *measure, const float *parameter, const float *global, const float *tables,
                 float *derivative);

static outcome in_double(int index, const hx_system *system, point at) {
    double measures[3], derivatives[3];
    measures_at(system, at, measures);
    const double energy =
        run_double(index, measures, (double[]){at.a, at.b}, &at.g, system->tables.values, derivatives);
    return outcome_of(system, energy, derivatives);
}

static outcome in_single(int index, const hx_system *system, point at) {
    double measures[3] = {0};
    float derivatives[3] = {0}, tables[128];
    assert_in_range(system->tables.count, 1, COUNT(tables));
    for (size_t i = 0; i < system->tables.count; i++)
        tables[i] = (float)system->tables.values[i];
    measures_at(system, at, measures);
    const float energy = run_single(index, (float[]){measures[0], measures[1], measures[2]}, (float[]){at.a, at.b},
                                    (float[]){at.g}, tables, derivatives);
    return outcome_of(system, energy, (double[]){derivatives[0], derivatives[1], derivatives[2]});
}

static void compare(outcome (*run)(int, const hx_system *, point), double tolerance) {
    for (int index = 0; index < PRINTED_COUNT; index++) {
        const sample drawn = printed_expression(index);
        hx_system *system = must_parse(expression_xml(drawn.text));
        const outcome found = run(index, system, drawn.at), expected = evaluate(system, drawn.at);
        check_near(found.energy, expected.energy, tolerance, drawn.text);
        for (int axis = 0; axis < 3; axis++)
            check_near(found.derivatives[axis], expected.derivatives[axis], tolerance, drawn.text);
        hx_system_free(system);
    }
}

TEST(double_precision_matches) {
    compare(in_double, 1e-13);
}

TEST(single_precision_matches) {
    compare(in_single, 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(double_precision_matches),
        cmocka_unit_test(single_precision_matches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
