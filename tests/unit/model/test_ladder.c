#include "checks.h"

static hx_system *with_barostat, *without_barostat;

static hx_status make_ladder(const hx_system *system, const char *text, size_t size, hx_ladder *ladder,
                             hx_error *error) {
    hx_table *table;
    HX_TRY(hx_table_parse(text, size, &hx_default_model_limits, &table, error));
    const hx_ladder_sources sources = {.table = table, .temperature = NAN, .pressure = NAN};
    const hx_status status = hx_ladder_create(system, &sources, ladder, error);
    hx_table_free(table);
    return status;
}

static void check_clean_result(const char *text, size_t size) {
    hx_ladder ladder = {0};
    hx_error error;
    if (make_ladder(with_barostat, text, size, &ladder, &error) != HX_OK)
        fail_msg("%s\n%s", text, error.message);
    if (ladder.count != 2 || ladder.states[0]->temperature != 300 || ladder.states[0]->globals[0] != 0 ||
        ladder.states[1]->temperature != 320.5 || ladder.states[1]->globals[0] != -0.25)
        fail_msg("misread:\n%s", text);
    hx_ladder_close(&ladder);
}

static void check_ladder_refused(const hx_system *system, const char *text, hx_status status, const char *words) {
    hx_ladder ladder;
    hx_error error;
    check_failure(make_ladder(system, text, strlen(text), &ladder, &error), &error, status, words);
}

TEST(every_way_of_saving_gives_the_same_states) {
    static const char *const files[] = {
        "temperature\tlambda\n300\t0\n320.5\t-0.25\n",
        "temperature,lambda\r\n300,0\r\n320.5,-0.25",
        "temperature;lambda\r300;0\r320,5;-0,25\r",
        "temperature\tlambda\n300\t0\n320,500\t-0,250\n",
        "  temperature    lambda\n  300   0  \n  3.205E+02\t -.25\n",
        "temperature\t\tlambda\n300\t\t\t0\n320.5\t\t-0.25\n",
        "\xef\xbb\xbf\"Temperature\", \" LAMBDA \"\n\"300\", 0\n +320.5 ,\"-0.25\"\n",
        "temperature,lambda\n300,0\n\"320,5\",\"-0,25\"\n",
        "Temperature (K)\tlambda\n300\t0\n320.5\t\u22120.25\u00a0\n",
        "Temperature [K] lambda\n300 0\n320.5 -0.25\n",
        ",temperature,lambda\n4,300,0\n7,320.5,-0.25\n",
        "\ttemperature\tlambda\nfirst\t300\t0\nlast\t320.5\t-0.25\n",
        "Unnamed: 0,temperature,lambda\n0,300,0\n1,320.5,-0.25\n",
        "   temperature  lambda\n0        300.0    0.00\n1        320.5   -0.25\n",
        "\"temperature\" \"lambda\"\n\"1\" 300 0\n\"2\" 320.5 -0.25\n",
        "Window,temperature,lambda\n1,300,0\n2,320.5,-0.25\n",
        "# made by hand\n\ntemperature lambda # units: K, none\n# 1 2\n300 0 # coupled\n\n \n320.5 -0.25\n# end\n",
        "# temperature lambda\n3.0e2 0.0e0\n3.205e2 -2.5e-1\n",
        "My first ladder\n# temperature lambda\n300 0\n320.5 -0.25\n",
        "TYK2 ladder, 2 windows,,\n,,\ntemperature,lambda,\n300,0,\n,,\n320.5,-0.25,\n,,\n",
        "2026\nExported 12 May\ntemperature\tlambda\n300\t0\n320.5\t-0.25\n",
        "temperature\tlambda\tNotes\n300\t0\tfully coupled\n320.5 -0.25\n",
        "label,temperature,lambda\nA,300,0\nB,320.5,-0.25\n",
        "temperature,lambda,notes\n300,0,\"two\nlines\"\n320.5,-0.25,x\n",
        "notes;temperature;lambda\r\n\"a \"\"b\"\";\r\n\r\n# c\";300;0\r\n;320,5;-0,25\r\n",
        "\"Temperature\n(K)\",lambda\n300,0\n320.5,-0.25\n",
        "temperature,lambda,notes\n300,0,\"open\n320.5,-0.25,\"closed\"\n",
        "temperature,lambda # a \"quote\n300,0\n320.5,-0.25 # another\"\n",
        "#####\ntemperature,lambda\n#####\n300,0\n#310,1\n#\n## 315,1\n#a remark, 2 cells\n320.5,-0.25\n",
        "label,temperature,lambda\nA,300,0\n# B,310,1\nC,320.5,-0.25\n",
        "temperature,lambda,label\n300,0,#1\n320.5,-0.25,#2\n",
        "temperature lambda\n#step 1\n300 0\n320.5 -0.25\n",
        "sep=;\n;temperature;;lambda\n;300;;0\n;320.5;;-0.25\n",
    };
    for (int i = 0; i < COUNT(files); i++)
        check_clean_result(files[i], strlen(files[i]));

    char wide[128] = "\xff\xfe";
    for (size_t i = 0; files[0][i]; i++)
        wide[2 + 2 * i] = files[0][i];
    check_clean_result(wide, 2 + 2 * strlen(files[0]));
}

TEST(what_is_wrong_or_ambiguous_is_named_with_its_line) {
    static const char *const cases[][2] = {
        {"", "the ladder is empty"},
        {"temperature,lambda\n", "no rows of numbers"},
        {"300 0\n310 1\n", "line 1: the numbers start without a header"},
        {"title\n\ntemperature lamda\n300 0\n", "line 3: \"lamda\" is not temperature (in K), pressure (in bar) or a "
                                                "global parameter of the System; the nearest name is \"lambda\""},
        {"temprature\n300\n", "the nearest name is \"temperature\""},
        {"Temperature (C)\n25\n", "is not temperature (in K)"},
        {"state,lambda\n5,0\n3,1\n", "\"state\" is not"},
        {"lambda\ttemperature\n-\tK\n0\t300\n", "line 2: this looks like a row of units"},
        {"lambda,pressure\n,bar\n0,1\n", "line 2: this looks like a row of units"},
        {"temperature\nK\n300\n310\n", "line 2: this looks like a row of units"},
        {"title\nlambda;temperature\n[1];[K]\n0;300\n", "line 3: this looks like a row of units"},
        {"lambda,Lambda\n0,0\n", "line 1: the column \"Lambda\" is given twice"},
        {"temperature,lambda\n300,0\n310,\n", "line 3: there is no value for lambda"},
        {"temperature\tlambda\n300\t0\n\t1\n", "line 3: there is no value for temperature"},
        {"temperature lambda\n300 0\n310\n", "line 3: the row has 1 cells, but the header has 2"},
        {"temperature,lambda\n300,0\n310,0,5\n", "line 3: the row has 3 cells"},
        {"temperature,lambda\n300,abc\n310,1\n", "line 2: lambda is \"abc\", but must be a finite number"},
        {"temperature,lambda\nabc,def\n310,1\n", "line 2: \"abc\" is not"},
        {"temperature,lambda\nnan,nan\n310,1\n", "line 2: temperature is \"nan\""},
        {"lambda\n0\n#N/A\n1\n", "line 3: lambda is \"#N/A\""},
        {"lambda\n0\n#DIV/0!\n1\n", "line 3: lambda is \"#DIV/0!\""},
        {"lambda\n0\n50%\n", "line 3: lambda is \"50%\""},
        {"pressure;lambda\n1,013;0\n", "line 2: pressure is \"1,013\", whose comma could mark decimals or thousands"},
        {",lambda\n0.5,0\n", "line 2: column 1 holds \"0.5\", but has no name"},
        {",lambda\n300,0\n310,1\n", "line 2: column 1 holds \"300\", but has no name"},
        {"\tlambda\n1\t1\n0\t1\n", "line 3: column 1 holds \"0\", but has no name"},
        {"lambda\n0 1\n1 0\n", "line 2: the row has 2 cells, but the header has 1: name each column"},
        {"temperature,lambda\n1,300,0\n2,310,0\n3,320,1\n", "line 2: the row has 3 cells"},
        {"# lambda\n0 1\n1 0\n", "without a header"},
        {"lambda,temperature\n1,300\n####,300\n", "line 3: a cell holds only \"#\" signs"},
        {"lambda,temperature\n###,###\n1,300\n", "line 2: a cell holds only \"#\" signs"},
        {"lambda\ttemperature\n1\t300\n0\t###\n", "line 3: a cell holds only \"#\" signs"},
        {"lambda temperature\n1 300\n### 300\n", "line 3: a cell holds only \"#\" signs"},
        {"lambda\n1\n####\n0\n", "line 3: a cell holds only \"#\" signs"},
        {"label,lambda\nfirst,1\n#2,0.5\nlast,0\n", "line 3: \"#2\" could start a comment or be a state's"},
        {"label,lambda\nfirst,1\nlast,0.5\nTotal:,1.5\n", "line 4: the row \"Total:\" looks like a summary"},
        {"lambda;temperature\n1;300\n#NV;300\n", "line 3: \"#NV\" could start a comment"},
        {"label,lambda\nfirst,1\nrun #2,0.5\n", "line 3: a \"#\" starts a comment, which hides"},
        {"lambda,notes\n1,\"\n0.5,\"\n0,x\n", "line 2: a quote opens here"},
        {"lambda,notes\n1,\"two\r\nlines\"\nx,y\n0,z\n", "line 4: lambda is \"x\""},
        {"temperature\n300\n\n-5\n", "line 4: the temperature is -5 K"},
        {"<?xml version='1.0' ?>\n<State/>", "this is XML"},
    };
    for (int i = 0; i < COUNT(cases); i++)
        check_ladder_refused(with_barostat, cases[i][0], HX_BAD_INPUT, cases[i][1]);
    check_ladder_refused(without_barostat, "pressure\n1\n", HX_BAD_INPUT, "the System has no barostat");
    check_ladder_refused(with_barostat, text_of("lambda\n%s", repeated("0\n", 2049)), HX_LIMIT_EXCEEDED,
                         "limit of 2048 states");
    hx_ladder ladder;
    hx_error error;
    check_failure(make_ladder(with_barostat, "PK\3\4\0\0", 6, &ladder, &error), &error, HX_BAD_INPUT, "save it as CSV");
}

static void check_state(const hx_system *system, hx_ladder_sources sources, double temperature, double pressure,
                        double lambda) {
    hx_ladder ladder;
    hx_error error;
    assert_int_equal(hx_ladder_create(system, &sources, &ladder, &error), HX_OK);
    assert_int_equal(ladder.count, 1);
    check_near(ladder.states[0]->temperature, temperature, 0, "temperature");
    check_near(ladder.states[0]->pressure, pressure, 0, "pressure");
    check_near(ladder.states[0]->globals[0], lambda, 0, "lambda");
    hx_ladder_close(&ladder);
}

static hx_ladder_fault fault_of(hx_ladder_sources sources) {
    hx_ladder ladder;
    hx_error error;
    assert_int_equal(hx_ladder_create(without_barostat, &sources, &ladder, &error), HX_BAD_INPUT);
    return hx_ladder_find_fault(without_barostat, sources, ladder.failed_at);
}

TEST(a_fault_is_traced_to_its_source) {
    const hx_table good = {1, (const char *[]){"temperature"}, 2, (double[]){300, 310}, NULL, NULL};
    const hx_table cold = {1, (const char *[]){"temperature"}, 2, (double[]){300, -1}, NULL, NULL};
    const hx_table misnamed = {1, (const char *[]){"warmth"}, 2, (double[]){300, 310}, NULL, NULL};
    const hx_ladder_sources plain = {.table = &good, .temperature = NAN, .pressure = NAN};
    hx_ladder_sources sources = plain;
    sources.table = &cold;
    assert_int_equal(fault_of(sources), HX_LADDER_FAULT_IN_TABLE);
    sources.table = &misnamed;
    assert_int_equal(fault_of(sources), HX_LADDER_FAULT_IN_TABLE);
    sources = plain;
    sources.setting_count = 1;
    sources.settings = &(hx_global){"unknown", 1};
    assert_int_equal(fault_of(sources), HX_LADDER_FAULT_IN_SETTINGS);
    sources.pressure = 1;
    assert_int_equal(fault_of(sources), HX_LADDER_FAULT_ELSEWHERE);
}

TEST(each_source_overrides_the_ones_below_it) {
    hx_ladder_sources sources = {.temperature = NAN, .pressure = NAN};
    check_state(without_barostat, sources, 300, 0, 0);
    check_state(with_barostat, sources, 310, 1.5, 0);
    const hx_frame frame = {.parameter_count = 2,
                            .parameters = (hx_global[]){{"other", 9}, {"lambda", 0.1}},
                            .temperature = NAN,
                            .pressure = NAN};
    sources.frame = &frame;
    check_state(with_barostat, sources, 310, 1.5, 0.1);
    sources = (hx_ladder_sources){NULL, 1, (hx_global[]){{"lambda", 0.2}}, &frame, 280, 2, 0, NULL};
    check_state(with_barostat, sources, 280, 2, 0.2);
    sources.table = &(hx_table){.column_count = 3,
                                .columns = (const char *[]){"pressure", "lambda", "temperature"},
                                .row_count = 1,
                                .values = (double[]){3, 0.3, 290}};
    check_state(with_barostat, sources, 290, 3, 0.3);

    hx_ladder ladder;
    hx_error error;
    check_failure(hx_ladder_create(without_barostat, &sources, &ladder, &error), &error, HX_BAD_INPUT, "no barostat");
    sources.settings = (hx_global[]){{"lambd", 0.2}};
    check_failure(hx_ladder_create(with_barostat, &sources, &ladder, &error), &error, HX_BAD_INPUT,
                  "\"lambd\" is not a global parameter of the System; the nearest name is \"lambda\"");
}

TEST(a_thermostat_gives_the_temperature) {
    static const char thermostat[] = "<Force type='AndersenThermostat' version='1' frequency='1' temperature='277'/>";
    hx_system *alone = must_parse(four_atoms(text_of("%s%s", thermostat, nonbonded_xml)));
    hx_system *both = must_parse(four_atoms(text_of("%s%s%s", thermostat, nonbonded_xml, barostat_xml)));
    hx_ladder_sources sources = {.temperature = NAN, .pressure = NAN};
    check_state(alone, sources, 277, 0, 0);
    check_state(both, sources, 277, 1.5, 0);
    hx_frame frame = {.parameters = (hx_global[]){{"AndersenTemperature", 285}, {"MonteCarloTemperature", 320}},
                      .temperature = 333,
                      .pressure = NAN};
    sources.frame = &frame;
    check_state(alone, sources, 333, 0, 0);
    frame.parameter_count = 2;
    check_state(both, sources, 285, 1.5, 0);
    check_state(with_barostat, sources, 320, 1.5, 0);
    sources.temperature = 290;
    check_state(both, sources, 290, 1.5, 0);
    hx_system_free(alone);
    hx_system_free(both);
    check_refused(four_atoms(text_of("%s%s", thermostat, edited(thermostat, "277", "300"))), HX_BAD_INPUT,
                  "the temperature is 300 K, but an earlier thermostat's is 277 K");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_gives_the_same_states),
        cmocka_unit_test(what_is_wrong_or_ambiguous_is_named_with_its_line),
        cmocka_unit_test(a_fault_is_traced_to_its_source),
        cmocka_unit_test(each_source_overrides_the_ones_below_it),
        cmocka_unit_test(a_thermostat_gives_the_temperature),
    };
    with_barostat = must_parse(four_atoms(text_of("%s%s", nonbonded_xml, barostat_xml)));
    without_barostat = must_parse(four_atoms(nonbonded_xml));
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hx_system_free(with_barostat);
    hx_system_free(without_barostat);
    return failures;
}
