#include "suite.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, MOST_TESTS = 1024 };

static const char usage[] =
    "usage: test_engine [--device cpu|cuda[:N]] [--precision mixed|double] [--path fastest|plain|graphs|single]\n"
    "                   [--effort light|normal|full] [--cache DIR] [--cases DIR] [--on FIXTURES] [PATTERN]\n"
    "Tests are named area/test/fixture, and PATTERN picks among them with * and ?. --on replaces every test's own\n"
    "fixtures with those that it lists, between spaces: recipes, or folders of the cases.\n";

suite_settings suite = {.effort = EFFORT_NORMAL, .cases = HREX_CASES};

typedef struct {
    const char *device, *cache, *fixtures;
    int precision;
} arguments;

static _Noreturn void refuse(void) {
    fputs(usage, stderr);
    exit(2);
}

static int choice(const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], optarg) == 0)
            return i;
    refuse();
}

static arguments parse_arguments(int argc, char **argv) {
    static const struct option options[] = {
        {"device", 1, NULL, 'd'}, {"precision", 1, NULL, 'p'}, {"path", 1, NULL, 's'}, {"effort", 1, NULL, 'e'},
        {"cache", 1, NULL, 'k'},  {"cases", 1, NULL, 'c'},     {"on", 1, NULL, 'o'},   {0},
    };
    arguments given = {.device = "cpu", .precision = -1};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (letter == 'd')
            given.device = optarg;
        else if (letter == 'p')
            given.precision = choice((const char *[]){"mixed", "double", NULL});
        else if (letter == 's')
            suite.options.path = choice((const char *[]){"fastest", "plain", "graphs", "single", NULL});
        else if (letter == 'e')
            suite.effort = choice((const char *[]){"light", "normal", "full", NULL});
        else if (letter == 'k')
            given.cache = optarg;
        else if (letter == 'c')
            suite.cases = optarg;
        else if (letter == 'o')
            given.fixtures = optarg;
        else
            refuse();
    }
    if (optind < argc)
        cmocka_set_test_filter(argv[optind]);
    return given;
}

typedef struct {
    const test_entry *entry;
    char name[96];
} test_case;

static test_case cases[MOST_TESTS];
static struct CMUnitTest tests[MOST_TESTS];
static size_t test_count;

static void run_case(void **state) {
    const test_case *test = *state;
    const char *name = strrchr(test->name, '/') + 1;
    test->entry->run(strcmp(name, "own") == 0 ? NULL : find_fixture(name));
}

static int end_case(void **state) {
    (void)state;
    end_test();
    return 0;
}

static void add_cases(const test_entry *entry, const char *fixtures) {
    for (const char *word = fixtures; word && *word; test_count++) {
        assert_true(test_count < MOST_TESTS);
        const int length = (int)strcspn(word, " ");
        test_case *test = &cases[test_count];
        test->entry = entry;
        snprintf(test->name, sizeof test->name, "%s/%.*s", entry->name, length, word);
        tests[test_count] = (struct CMUnitTest){test->name, run_case, NULL, end_case, test};
        word += length + strspn(word + length, " ");
    }
}

static void list_tests(const char *fixtures) {
    const test_entry *const areas[] = {energy_tests,       step_tests,      barostat_tests,       minimize_tests,
                                       independence_tests, extreme_tests,   fault_tests,          memory_tests,
                                       frame_tests,        local_tests,     water_tests,          flip_tests,
                                       table_tests,        neighbour_tests, velocity_force_tests, large_tests,
                                       ewald_split_tests,  contract_tests,  switching_tests,      atm_tests};
    for (size_t area = 0; area < sizeof areas / sizeof *areas; area++) {
        for (const test_entry *entry = areas[area]; entry->name; entry++) {
            add_cases(entry, fixtures);
            for (effort_level level = EFFORT_LIGHT; !fixtures && level <= suite.effort; level++)
                add_cases(entry, entry->fixtures[level]);
        }
    }
}

int main(int argc, char **argv) {
    const arguments given = parse_arguments(argc, argv);
    int gpus = 0;
    if (strncmp(given.device, "cuda", strlen("cuda")) == 0 && hx_gpu_count(&gpus, &last_error) == HX_OK && gpus == 0) {
        puts("skipped: this host has no GPU");
        return SKIPPED;
    }
    /* Three threads, so that work is shared out unevenly even on a small host. */
    if (hx_device_open(given.device, &(hx_device_options){given.cache, 3}, &suite.device, &last_error) != HX_OK ||
        hx_device_open("cpu", &(hx_device_options){0}, &suite.cpu, &last_error) != HX_OK) {
        fprintf(stderr, "%s\n", last_error.message);
        return 1;
    }
    suite.options.precision =
        given.precision < 0 ? hx_device_describe(suite.device)->default_precision : (hx_precision)given.precision;
    suite.energy = is_mixed() ? (allowance){0.02, 2e-5} : (allowance){0.002, 2e-6};
    suite.energy_difference = is_mixed() ? (allowance){0.05, 1e-4} : (allowance){0.01, 1e-5};
    suite.relative_force = is_mixed() ? 1e-4 : 2e-5;

    list_tests(given.fixtures);
    const int failures = _cmocka_run_group_tests("engine", tests, test_count, NULL, NULL);
    free_fixtures();
    hx_device_close(suite.cpu);
    hx_device_close(suite.device);
    return failures != 0;
}
