/* Fails each allocation in turn. The sanitizers see what a failure leaks. */
#include "checks.h"

static int allocations_left = -1;

void *__real_calloc(size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size) {
    return allocations_left-- == 0 ? NULL : __real_calloc(count, size);
}

static hx_status load(const char *xml, hx_error *error) {
    static const char text[] = "g,lambda\n1,0\n2,1\n";
    hx_system *system = NULL;
    hx_table *table = NULL;
    hx_ladder ladder = {0};
    hx_status status = hx_system_parse(xml, strlen(xml), &hx_default_model_limits, &system, error);
    if (status == HX_OK)
        status = hx_table_parse(text, strlen(text), &hx_default_model_limits, &table, error);
    if (status == HX_OK)
        status = hx_ladder_create(system, &(hx_ladder_sources){.table = table, .temperature = NAN, .pressure = NAN},
                                  &ladder, error);
    hx_ladder_close(&ladder);
    hx_table_free(table);
    hx_system_free(system);
    return status;
}

TEST(running_out_of_memory_is_an_ordinary_error) {
    const char *xml =
        four_atoms(text_of("%s%s", nonbonded_xml, pair_force_xml("g*e1*e2/r^6", "useLongRangeCorrection='1'", "")));
    int failures = 0;
    for (;; failures++) {
        hx_error error;
        allocations_left = failures;
        const hx_status status = load(xml, &error);
        if (allocations_left >= 0) {
            allocations_left = -1;
            assert_int_equal(status, HX_OK);
            break;
        }
        check_failure(status, &error, HX_OUT_OF_MEMORY, "out of memory");
    }
    assert_true(failures >= 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_out_of_memory_is_an_ordinary_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
