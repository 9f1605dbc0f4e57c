#include "checks.h"
#include "model/expression/lennard_jones_form.h"

/* For a pair whose parameters `e` are 2 and 8. */
static bool recognise(const char *energy, hx_lennard_jones_form *form) {
    hx_system *system = must_parse(four_atoms(pair_force_xml(energy, "", "")));
    const bool found = hx_formula_is_lennard_jones(system->forces[0].pairs.formula, (double[]){2, 8}, form);
    hx_system_free(system);
    return found;
}

static void force_fields_forms_are_recognised(void **unused) {
    (void)unused;
    const struct {
        const char *energy;
        double c12, c6;
    } cases[] = {
        {"4*eps*((s/r)^12-(s/r)^6); eps=sqrt(e1*e2); s=0.5", 16.0 / 4096, 16.0 / 64},
        {"(e1/r6)^2-e2/r6; r6=r^6", 4, 8},
        {"x*(x-2)*e1; x=(1/r)^6", 2, 4},
        {"e1*e2/r^12", 16, 0},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        hx_lennard_jones_form form;
        assert_true(recognise(cases[i].energy, &form));
        check_near(form.c12, cases[i].c12, 1e-14, cases[i].energy);
        check_near(form.c6, cases[i].c6, 1e-14, cases[i].energy);
    }
}

static void what_only_looks_alike_is_not(void **unused) {
    (void)unused;
    const char *const energies[] = {
        "e1/r^12-e2/r^6+1e-9",        "e1/r^12-e2/r^6+1e-9/r^4", "g*(e1/r^12-e2/r^6)", "e1/(r^6+1e-9)^2-e2/r^6",
        "step(r-0.05)*e1/r^12-1/r^6", "min(1e6, e1/r^12)",       "e1/r^9-e2/r^6",
    };
    for (int i = 0; i < COUNT(energies); i++)
        assert_false(recognise(energies[i], &(hx_lennard_jones_form){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(force_fields_forms_are_recognised),
        cmocka_unit_test(what_only_looks_alike_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
